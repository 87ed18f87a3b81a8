// Points as rows of WORDS 16-byte words, padded with zeros. VALUE_BYTES is 2 for half-precision
// codes, and 4 or 8 for the points themselves.
// An integer distance is the leading 32 bits of a squared distance.
#pragma once
#include <cuda_fp16.h>

#include "compute/cuda/common.cuh"

#define CODED (VALUE_BYTES == 2)

#if CODED
typedef float Real;
typedef uint4 Word;

DEVICE float add_squares(float sum, u32 x, u32 y) {
    half2 first, second;
    memcpy(&first, &x, sizeof x);
    memcpy(&second, &y, sizeof y);
    float2 a = __half22float2(first), b = __half22float2(second);
    return sum + (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}
#elif VALUE_BYTES == 4
typedef float Real;
typedef float4 Word;
#else
typedef double Real;
typedef double2 Word;
#endif

DEVICE Real add_squares(Real sum, Real x, Real y) { return sum + (x - y) * (x - y); }

DEVICE Real add_squares(Real sum, const Word& x, const Word& y) {
    sum = add_squares(add_squares(sum, x.x, y.x), x.y, y.y);
#if VALUE_BYTES < 8
    sum = add_squares(add_squares(sum, x.z, y.z), x.w, y.w);
#endif
    return sum;
}

constexpr int TEAM = WORDS > 4 ? 8 : WORDS > 2 ? 4 : WORDS;  // Lanes that read a row together.

DEVICE const Word* row_of(const Word* rows, u32 point) { return rows + (i64)point * WORDS; }

// `factors` are the squared lengths of codes. For other rows they scale distances, or are null.
DEVICE Real factor_of(const Real* factors, u32 point) {
    return !CODED && factors ? factors[point] : 1;
}

// As in space.py: these keep the order of the numbers, and the whole range of a double.
DEVICE int leading_bits(float value) { return __float_as_uint(value); }
DEVICE int leading_bits(double value) { return __double_as_longlong(value) >> 32; }

DEVICE int int_distance_of(Real square) { return leading_bits(square); }

// A float with a number's sign and place in the order, though not with a double's value.
DEVICE float ordered_float(Real value) { return __uint_as_float(leading_bits(value)); }

// Each lane names a pair of points, and gets their squared distance before any factors.
// ONE_QUERY promises that all lanes name the same `query`.
template <bool ONE_QUERY>
DEVICE Real square_between(const Word* query_set, u32 query, const Word* base, u32 point) {
    u32 query_ids[TEAM], points[TEAM];
    Real sums[TEAM] = {};
    UNROLL for (int t = 0; t < TEAM; t++) {
        query_ids[t] = ONE_QUERY ? query : __shfl_sync(ALL, query, t, TEAM);
        points[t] = __shfl_sync(ALL, point, t, TEAM);
    }
    UNROLL_BY(1) for (int word = lane() % TEAM; word < WORDS; word += TEAM) {
        UNROLL for (int t = 0; t < TEAM; t++) {
            Word x = __ldg(row_of(query_set, query_ids[t]) + word);
            sums[t] = add_squares(sums[t], x, __ldg(row_of(base, points[t]) + word));
        }
    }
    return deal_sums(sums);
}
