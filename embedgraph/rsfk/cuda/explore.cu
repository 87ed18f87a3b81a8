// Neighbour exploring, with a warp for each point. It reads other lists only from a snapshot.
#include "rsfk/cuda/lists.cuh"
#include "rsfk/cuda/space.cuh"

constexpr int SEEN_BITS = 10;

// A filter that forgets when two points share a slot, which only costs a repeated distance.
DEVICE bool is_new(u32* seen, u32 point) {
    return atomicExch(seen + (point * 0x9E3779B9u >> (32 - SEEN_BITS)), point) != point;
}

// Offers points[i] the j-th neighbour of its k-th, for each (k, j) of `paths`. Its list is row i of
// `lists`, or its own row if `in_place`. Adds the distances that were computed to `computed`.
KERNEL(BLOCK) explore(
    const Word* base, const Real* base_factors, const i64* __restrict__ snapshot, int length,
    const uint2* __restrict__ paths, int path_count, const u32* points, int count, i64* lists,
    bool in_place, u64* computed
) {
    __shared__ u32 all_seen[WARPS][1 << SEEN_BITS], queues[WARPS][2 * WARP];
    u32 *seen = all_seen[threadIdx.x / WARP], *queue = queues[threadIdx.x / WARP];
    if (warp_number() >= count) return;
    u32 point = points[warp_number()];
    const i64* neighbours = snapshot + (i64)point * length;
    i64* list = lists + (in_place ? point : warp_number()) * length;
    int limit = limit_of(list, length), waiting = 0, total = 0;

    for (int slot = lane(); slot < 1 << SEEN_BITS; slot += WARP) seen[slot] = NO_ID;
    __syncwarp();
    for (int at = lane(); at < length; at += WARP) is_new(seen, (u32)neighbours[at]);
    __syncwarp();
    for (int first = 0; first < path_count || waiting; first += WARP) {
        u32 found = NO_ID;
        if (first + lane() < path_count) {
            uint2 path = paths[first + lane()];
            u32 neighbour = neighbours[path.x];
            if (neighbour != NO_ID) found = snapshot[(i64)neighbour * length + path.y];
        }
        bool is_fresh = found != NO_ID && found != point && is_new(seen, found);
        u32 fresh = __ballot_sync(ALL, is_fresh);
        if (is_fresh) queue[waiting + count_below(fresh, lane())] = found;
        waiting += __popc(fresh);
        __syncwarp();
        if (waiting < WARP && first < path_count) continue;

        int taken = min(waiting, WARP);
        waiting -= taken;
        total += taken;
        u32 other = lane() < taken ? queue[waiting + lane()] : point;
        __syncwarp();
        Real factor = factor_of(base_factors, point) * factor_of(base_factors, other);
        int int_distance = int_distance_of(square_between<true>(base, point, base, other) * factor);
        u32 offers = __ballot_sync(ALL, lane() < taken && int_distance < limit);
        if (!offers) continue;
        offers &= __ballot_sync(ALL, lowest_bit(__match_any_sync(ALL, other)) == lane());
        limit = insert(list, length, limit, offers, int_distance, other);
    }
    if (computed && lane() == 0) atomicAdd(computed, (u64)total);
}
