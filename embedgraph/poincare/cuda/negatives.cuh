// The twin of negatives.py: a warp draws 32 nodes at a time, and keeps the allowed ones in order.
#pragma once
#include "compute/cuda/common.cuh"

struct Sampler {
    const u32* targets;  // The source's, ascending.
    int target_count;
    u32 source;
    const u64* table;
    u32 node_count;
    const u32* lightest_first;
    const double* cumulative;
    int drawable_count;

    DEVICE bool allows(u32 node, const u32* negatives, int filled) const {
        i64 place = first_at_least(targets, 0, target_count, node);
        bool is_allowed = node != source && !(place < target_count && targets[place] == node);
        for (int i = 0; i < filled; i++) is_allowed &= negatives[i] != node;
        return is_allowed;
    }

    // The last place in `lightest_first`, from `heaviest` down, of a node that is allowed.
    DEVICE int heaviest_allowed(int heaviest, const u32* negatives, int filled) const {
        for (;; heaviest -= WARP) {
            u32 node = lightest_first[max(heaviest - lane(), 0)];
            u32 allowed = __ballot_sync(ALL, allows(node, negatives, filled));
            if (allowed) return heaviest - lowest_bit(allowed);
        }
    }

    // Fills `negatives`, which is in shared memory. There are at least `wanted` to be had.
    DEVICE void draw(u64 key, int wanted, u32* negatives) const {
        int filled = 0, heaviest = drawable_count - 1, patience = wanted / 4 + 2;
        for (u64 round = 0; filled < wanted; round++) {
            u64 bits = random_bits(key, round * WARP + lane());
            u32 node;
            if (round < (u64)patience) {
                node = draw_one(table, 0, node_count, bits);
            } else {  // Leaving out heavier nodes that are ruled out keeps the distribution.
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
