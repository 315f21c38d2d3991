#include "schedule/long_rows.h"

/* The records of the input in a full run, or UINT64_MAX if that overflows. */
static uint64_t run_span(const run_geometry *geometry, int level) {
    uint64_t span = geometry->run;
    for (int l = 0; l < level; l++)
        span = product((uint64_t[]){span, geometry->fan_in}, 0, 2);
    return span;
}

int long_rows_levels(const run_geometry *geometry, uint64_t length) {
    int levels = 1;
    while (run_span(geometry, levels) < length)
        levels++;
    return levels;
}

uint64_t run_count(const long_row_set *set, const row_class *rows, int level) {
    return divide_up(rows->length, run_span(&set->geometry, level));
}

uint64_t run_length(const sort_task *task, const long_row_set *set, const row_class *rows, int level,
                    uint64_t run) {
    const uint64_t span = run_span(&set->geometry, level);
    return min_u64(task->top, min_u64(span, rows->length - run * span));
}

uint64_t segment_length(const long_row_set *set, int level) {
    return level == 0 ? set->geometry.run : set->geometry.slab;
}

uint64_t run_slabs(const sort_task *task, const long_row_set *set, const row_class *rows, int level,
                   uint64_t run) {
    return divide_up(run_length(task, set, rows, level, run), set->geometry.slab);
}

/* How many items a run has. Only a bundle's last run can have fewer than its first. */
static uint64_t items_in_run(const sort_task *task, const long_row_set *set, const row_class *rows,
                             spill_kind kind, int level, uint64_t run) {
    return kind == SPILL_CUTS
               ? set->width *
                     max_u64(1, divide_up(run_slabs(task, set, rows, level + 1, run), slabs_in_share(set)))
               : divide_up(run_length(task, set, rows, level, run), segment_length(set, level));
}

static uint64_t items_in_bundle(const sort_task *task, const long_row_set *set, const row_class *rows,
                                spill_kind kind, int level) {
    const uint64_t last = run_count(set, rows, kind == SPILL_CUTS ? level + 1 : level) - 1;
    return last * items_in_run(task, set, rows, kind, level, 0) +
           items_in_run(task, set, rows, kind, level, last);
}

void long_rows_number_items(const sort_task *task, long_row_set *set) {
    for (spill_kind kind = 0; kind < SPILL_KINDS; kind++) {
        for (int level = 0; level < set->levels; level++) {
            uint64_t items = 0;
            for (row_class *rows = set->classes; rows < set->classes + set->class_count; rows++) {
                rows->first_item[kind][level] = items;
                items += rows->bundles * items_in_bundle(task, set, rows, kind, level);
            }
            set->item_count[kind][level] = items;
        }
    }
}

row_bundle long_rows_bundle(const sort_task *task, const long_row_set *set, const row_class *rows,
                            uint64_t number) {
    box starts = task->shape;
    starts.count[task->axis] = 1;
    const box grid = box_tiles(&starts, set->geometry.sides),
              tile = box_tile(&grid, set->geometry.sides, number);
    box area = box_intersect(&tile, &starts);
    area.start[task->axis] = rows->first_element;
    area.count[task->axis] = rows->length;
    return (row_bundle){rows, number, area, product(area.count, 0, task->axis),
                        product(area.count, task->axis + 1, area.dims)};
}

uint64_t spill_item(const sort_task *task, const long_row_set *set, spill_kind kind, int level,
                    const spill_place *place) {
    const row_class *rows = place->bundle.rows;
    return rows->first_item[kind][level] +
           place->bundle.number * items_in_bundle(task, set, rows, kind, level) +
           place->run * items_in_run(task, set, rows, kind, level, 0) + place->number;
}

spill_place spill_place_of(const sort_task *task, const long_row_set *set, spill_kind kind, int level,
                           uint64_t item) {
    size_t low = 0;
    for (size_t high = set->class_count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(set->classes[middle].first_item[kind][level] <= item ? &low : &high) = middle;
    }
    const row_class *rows = &set->classes[low];
    const uint64_t per_bundle = items_in_bundle(task, set, rows, kind, level);
    const uint64_t per_run = items_in_run(task, set, rows, kind, level, 0);
    item -= rows->first_item[kind][level];
    return (spill_place){long_rows_bundle(task, set, rows, item / per_bundle), item % per_bundle / per_run,
                         item % per_bundle % per_run};
}

uint64_t long_rows_held_records(const long_row_set *set) {
    return set->geometry.on_gpu ? set->geometry.slab : set->geometry.run;
}
