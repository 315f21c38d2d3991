#include "job/process.h"

#include <unistd.h>

#include "batch/device.h"
#include "runtime/gpu_choice.h"
#include "runtime/nodes.h"
#include "runtime/progress.h"

void process_add_result(process_state *process, const file_result *result) {
    KEEPING_MESSAGE;
    pthread_mutex_lock(&process->lock);
    process->lost_results |= result_pack(result, &process->results) != STATUS_OK;
    pthread_mutex_unlock(&process->lock);
}

rank_result process_describe(const process_state *process) {
    const gpu_facts *gpu = device_gpu();
    rank_result rank = {.rank = process->world.rank,
                        .local_rank = process->world.local_rank,
                        .threads = process->share.threads,
                        .gpu_started = gpu != NULL,
                        .gpu = gpu ? *gpu : (gpu_facts){0},
                        .mapped_bytes = mapped_writes_total(),
                        .memory_budget = process->share.memory,
                        .peak_memory = peak_memory_bytes() + counter_value(COUNTER_HELPER_MEMORY)};
    gethostname(rank.host, sizeof rank.host - 1);
    snprintf(rank.visible_device, sizeof rank.visible_device, "%s", gpu_choice_visible_device());
    for (int t = 0; t < process->share.threads; t++)
        if (*process->buffers[t].method && (!*rank.method || process->buffers[t].used_gpu))
            memcpy(rank.method, process->buffers[t].method, sizeof rank.method);
    for (traffic_kind k = 0; k < TRAFFIC_KINDS; k++)
        rank.traffic[k] = traffic_total(k);
    for (counter c = 0; c < COUNTER_KINDS; c++)
        rank.counters[c] = counter_value(c);
    for (stage s = 0; s < STAGE_COUNT; s++)
        rank.stage_seconds[s] = stage_seconds(s);
    return rank;
}

static status list_folders(pool *owner, const text_list *paths, text_list *folders) {
    text_list all = {0};
    for (size_t i = 0; i < paths->count; i++)
        TRY(text_list_add(owner, &all, path_folder(owner, paths->items[i])));
    text_list_sort(&all);
    for (size_t i = 0; i < all.count; i++)
        if (i == 0 || strcmp(all.items[i - 1], all.items[i]) != 0)
            TRY(text_list_add(owner, folders, all.items[i]));
    return STATUS_OK;
}

status check_folders_are_shared(const process_state *process) {
    SCOPED_POOL(scope);
    const rank_group *world = &process->world;
    text_list folders = {0};
    TOGETHER(world, world->size > 1 ? list_folders(&scope, &process->outputs, &folders) : STATUS_OK);
    for (size_t i = ranks_min(world, folders.count); folders.items && i-- > 0;)
        TRY(nodes_check_shared(world, folders.items[i]));
    return STATUS_OK;
}

status say_once(const rank_group *world, status outcome) {
    if (outcome != STATUS_OK && outcome != STATUS_STOPPED && is_root(world))
        say("%s", status_message());
    return outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
}
