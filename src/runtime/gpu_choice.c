#include "runtime/gpu_choice.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum { MOST_DEVICE_FILES = 64, LONGEST_ENTRY = 128, RANKS_AT_ONCE = 64 };
#define VARIABLE_NAME "CUDA_VISIBLE_DEVICES"

static struct {
    const char *listed;                                 /* the variable as the launcher set it */
    char setting[sizeof VARIABLE_NAME + LONGEST_ENTRY]; /* "NAME=ENTRY", for the chosen entry */
    int position;                                       /* for which it was chosen */
} choice;

static void choose_entry(int position) {
    choice.position = position;
    int count = 1;
    for (const char *comma = choice.listed; (comma = strchr(comma, ',')); comma++)
        count++;
    const char *entry = choice.listed;
    for (int skipped = 0; skipped < position % count; skipped++)
        entry += strcspn(entry, ",") + 1;
    snprintf(choice.setting, sizeof choice.setting, VARIABLE_NAME "=%.*s", (int)strcspn(entry, ","), entry);
}

void gpu_choice_prepare(void) {
    const char *listed = getenv(VARIABLE_NAME);
    choice.listed = listed ? listed : "";
    choose_entry(launcher_local_rank() < 0 ? 0 : launcher_local_rank());
    /* The environment now points into our buffer, which can change later without a call to setenv. */
    if (strstr(choice.listed, "MIG-") && strchr(choice.listed, ','))
        putenv(choice.setting);
}

/* Where Slurm confines tasks with cgroups, each finds "0,1" in the variable, but may open other devices. */
static uint64_t identify_visible_gpus(void) {
    uint64_t allowed = 0;
    for (int n = 0; n < MOST_DEVICE_FILES; n++) {
        char path[32];
        snprintf(path, sizeof path, "/dev/nvidia%d", n);
        allowed |= (uint64_t)(access(path, R_OK | W_OK) == 0) << n;
    }
    return XXH3_64bits_withSeed(choice.listed, strlen(choice.listed), allowed);
}

static int count_earlier_peers(const rank_group *world) {
    const uint64_t mine = identify_visible_gpus();
    int peers = 0;
    for (int first = 0; first < world->local_size; first += RANKS_AT_ONCE) {
        uint64_t seen[RANKS_AT_ONCE];
        for (int i = 0; i < RANKS_AT_ONCE; i++)
            seen[i] = first + i == world->local_rank ? mine : 0;
        ranks_sum_on_node(world, seen, RANKS_AT_ONCE);
        for (int i = 0; i < RANKS_AT_ONCE && first + i < world->local_rank; i++)
            peers += seen[i] == mine;
    }
    return peers;
}

int gpu_choice_settle(const rank_group *world) {
    /* Tasks that work alone cannot compare what they see, but the launcher has numbered them. */
    const int position = world->size > 1 ? count_earlier_peers(world) : choice.position;
    /* MPI's threads may be reading the environment by now, so it is written only if need be. */
    if (position != choice.position)
        choose_entry(position);
    return position;
}

const char *gpu_choice_visible_device(void) {
    return choice.setting + sizeof VARIABLE_NAME;
}
