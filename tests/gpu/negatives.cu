#include "poincare/cuda/negatives.cuh"

// Each warp draws a row of negatives for node 0.
KERNEL(WARP) draw_many(
    const u32* targets, int target_count, const u64* table, u32 node_count,
    const u32* lightest_first, const double* cumulative, int drawable_count, int wanted, u32* drawn
) {
    Sampler sampler{targets, target_count, 0, table, node_count, lightest_first, cumulative, drawable_count};
    sampler.draw(random_bits(5, blockIdx.x), wanted, drawn + blockIdx.x * wanted);
}
