// From the points as given to their padded rows, and from those to half-precision codes.
#include "rsfk/cuda/space.cuh"

constexpr int WIDTH = WORDS * sizeof(Word) / sizeof(Real);
constexpr int REALS = 0, UNSIGNED_BYTES = 1;  // Or else signed bytes.

// Non-negative floats are in the order of their bits.
DEVICE void raise_to(float* most, float value) { atomicMax((u32*)most, __float_as_uint(value)); }

KERNEL(BLOCK) pad_rows(const void* given, int kind, int count, int dimension, Real* rows) {
    i64 at = thread_number(), from = at / WIDTH * dimension + at % WIDTH;
    if (at >= (i64)count * WIDTH) return;
    if (at % WIDTH >= dimension) rows[at] = 0;
    else if (kind == REALS) rows[at] = ((const Real*)given)[from];
    else if (kind == UNSIGNED_BYTES) rows[at] = ((const unsigned char*)given)[from];
    else rows[at] = ((const signed char*)given)[from];
}

// Raises `largest` to the leading bits of the greatest coordinate of a centred point, as a double.
KERNEL(BLOCK) measure_extent(const Real* rows, int count, const Real* centre, u32* largest) {
    Real own = 0;
    for (i64 row = warp_number(); row < count; row += warp_count()) {
        for (int c = lane(); c < WIDTH; c += WARP) {
            Real centred = rows[row * WIDTH + c] - centre[c];
            own = max(own, max(centred, -centred));
        }
    }
    atomicMax(largest, (u32)leading_bits((double)own));
}

// Raises figures[0] to the greatest squared error of a code, and figures[1] to its squared length.
KERNEL(BLOCK) encode(
    const Real* rows, int count, const Real* centre, double scale, half* codes, int code_width,
    float* lengths, float* figures
) {
    float worst = 0, longest = 0;
    for (i64 row = warp_number(); row < count; row += warp_count()) {
        float error = 0, length = 0;
        for (int c = lane(); c < code_width; c += WARP) {
            float scaled = c < WIDTH ? (rows[row * WIDTH + c] - centre[c]) * (Real)scale : 0;
            half code = __float2half(scaled);
            float value = __half2float(code);
            codes[row * code_width + c] = code;
            error += (value - scaled) * (value - scaled);
            length += value * value;
        }
        length = sum_lanes(length);
        worst = max(worst, sum_lanes(error));
        longest = max(longest, length);
        if (lane() == 0) lengths[row] = length;
    }
    if (lane() == 0) {
        raise_to(figures, worst);
        raise_to(figures + 1, longest);
    }
}
