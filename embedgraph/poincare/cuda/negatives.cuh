// The GPU's version of negatives.py. A warp draws 32 nodes at a time, and keeps the allowed ones in
// the order in which they were drawn.
#pragma once
#include "compute/cuda/common.cuh"

// Draws the negatives of one source. The tables are those of the Sampler in negatives.py.
struct Sampler {
    const u32* targets;  // The source's targets, in ascending order.
    int target_count;
    u32 source;
    const u64* table;  // The alias table of the nodes' weights, or null if all are equal.
    u32 node_count;
    const u32* lightest_first;
    const double* cumulative;
    int drawable_count;

    // Tells whether `node` differs from the source, its targets and the first `filled` negatives.
    DEVICE bool allows(u32 node, const u32* negatives, int filled) const {
        i64 place = first_at_least(targets, 0, target_count, node);
        bool is_allowed = node != source && !(place < target_count && targets[place] == node);
        for (int i = 0; i < filled; i++) is_allowed &= negatives[i] != node;
        return is_allowed;
    }

    // Returns the highest index in `lightest_first`, up to `heaviest`, whose node is allowed.
    DEVICE int heaviest_allowed(int heaviest, const u32* negatives, int filled) const {
        for (;; heaviest -= WARP) {
            u32 node = lightest_first[max(heaviest - lane(), 0)];
            u32 allowed = __ballot_sync(ALL, allows(node, negatives, filled));
            if (allowed) return heaviest - lowest_bit(allowed);
        }
    }

    // Writes `wanted` distinct negatives into `negatives`, which is in shared memory. The caller
    // must ensure that so many exist.
    DEVICE void draw(u64 key, int wanted, u32* negatives) const {
        int filled = 0, heaviest = drawable_count - 1, patience = wanted / 4 + 2;
        for (u64 round = 0; filled < wanted; round++) {
            u64 bits = random_bits(key, round * WARP + lane());
            u32 node;
            if (round < (u64)patience) {
                node = draw_one(table, 0, node_count, bits);
            } else {
                // Plain rejection is too slow. Leaving out the nodes that are heavier than every
                // allowed one keeps the distribution the same.
                heaviest = heaviest_allowed(heaviest, negatives, filled);
                double mass = (bits >> 11) * 0x1p-53 * cumulative[heaviest];
                node = lightest_first[first_at_least(cumulative, 0, heaviest, mass)];
            }
            bool is_first = lowest_bit(__match_any_sync(ALL, node)) == lane();
            bool is_kept = allows(node, negatives, filled) && is_first;
            u32 kept = __ballot_sync(ALL, is_kept);
            int place = filled + count_below(kept, lane());
            if (is_kept && place < wanted) negatives[place] = node;
            filled += __popc(kept);
            __syncwarp();
        }
    }
};
