#include "rsfk/cuda/lists.cuh"

KERNEL(BLOCK) empty_lists(i64* lists, i64 total) {
    if (thread_number() < total) lists[thread_number()] = EMPTY;
}

// A warp for each of `count` lists. `parts` holds `part_count` such sets of lists.
KERNEL(BLOCK) merge_lists(i64* lists, int count, int length, const i64* parts, int part_count) {
    i64 row = warp_number();
    if (row >= count) return;
    i64* list = lists + row * length;
    int limit = limit_of(list, length);
    for (i64 part = 0; part < part_count; part++) {
        const i64* offered = parts + (part * count + row) * length;
        for (int first = 0; first < length; first += WARP) {
            i64 entry = first + lane() < length ? offered[first + lane()] : EMPTY;
            u32 offers = __ballot_sync(ALL, int_distance_in(entry) < limit);
            if (!offers) break;
            limit = insert(list, length, limit, offers, int_distance_in(entry), (u32)entry);
        }
    }
}
