// All pairs between queries and members, tile by tile. Codes go through the tensor cores, as
// |a|^2 + |b|^2 - 2 a.b; other rows are subtracted, so that nothing cancels.
//
// A warp owns the lists of its queries, and members' lists are never written, so there are no locks.
// Both ways of a pair are computed: that costs less than handing the result to the other's warp.
#include <mma.h>

#include "rsfk/cuda/lists.cuh"
#include "rsfk/cuda/space.cuh"

constexpr int SIDE = 16;  // Of a tensor-core tile, and the queries whose results are held at once.
constexpr int STRIPS = CODED ? 2 : 1;  // Of SIDE queries, for each warp.
constexpr int QUERIES = WARPS * STRIPS * SIDE, MEMBERS = 64;
constexpr int CHUNK = WORDS < 16 ? WORDS : 16;  // Words of a row in shared memory at a time.
// Both strides put the rows that are read together in different banks.
constexpr int STRIDE = CHUNK | 1, RESULT_STRIDE = MEMBERS + 4;
// Blocks that a processor's registers must hold. The shared memory of sm_75 holds only one or two.
#if CODED && __CUDA_ARCH__ >= 800
constexpr int RESIDENT_BLOCKS = WORDS > CHUNK ? 3 : 4;
#else
constexpr int RESIDENT_BLOCKS = 2;
#endif

// `part` picks one of several sets of lists, where blocks share queries.
struct Task { int start, stop, query_start, query_stop, part; };

// Some consecutive places of an order, which is null if the points are in their own.
struct Run {
    const u32* order;
    int start, count;

    // Past the end, the last point stands in.
    DEVICE u32 operator[](int at) const {
        int place = start + min(at, count - 1);
        return order ? __ldg(order + place) : place;
    }
};

template <int ROWS>
DEVICE void stage(const Word* rows, Run points, int first_word, Word* staged) {
    UNROLL_BY(8) for (int turn = 0; turn < (ROWS * CHUNK + BLOCK - 1) / BLOCK; turn++) {
        int at = turn * BLOCK + threadIdx.x, row = at / CHUNK, word = at % CHUNK;
        if (row < ROWS && first_word + word < WORDS) {
            staged[row * STRIDE + word] = __ldg(row_of(rows, points[row]) + first_word + word);
        }
    }
}

#if CODED
using namespace nvcuda::wmma;

struct Sums {
    fragment<accumulator, SIDE, SIDE, SIDE, float> tiles[STRIPS][MEMBERS / SIDE];

    DEVICE Sums() {
        UNROLL for (int s = 0; s < STRIPS; s++) {
            UNROLL for (int m = 0; m < MEMBERS / SIDE; m++) fill_fragment(tiles[s][m], 0.f);
        }
    }

    DEVICE void add(const Word* query_ids, const Word* members, int words) {
        for (int word = 0; word < words; word += 2) {
            fragment<matrix_a, SIDE, SIDE, SIDE, half, row_major> a[STRIPS];
            fragment<matrix_b, SIDE, SIDE, SIDE, half, col_major> b;
            UNROLL for (int s = 0; s < STRIPS; s++) {
                load_matrix_sync(a[s], (const half*)(query_ids + s * SIDE * STRIDE + word), 8 * STRIDE);
            }
            UNROLL for (int m = 0; m < MEMBERS / SIDE; m++) {
                load_matrix_sync(b, (const half*)(members + m * SIDE * STRIDE + word), 8 * STRIDE);
                UNROLL for (int s = 0; s < STRIPS; s++) mma_sync(tiles[s][m], a[s], b, tiles[s][m]);
            }
        }
    }

    DEVICE void store(int strip, Real, const Real*, float* results) const {
        UNROLL for (int m = 0; m < MEMBERS / SIDE; m++) {
            store_matrix_sync(results + m * SIDE, tiles[strip][m], RESULT_STRIDE, mem_row_major);
        }
    }
};

// A pair's integer distance is `int_distance_from(term_of(...))`, which rises with the term.
DEVICE float term_of(float product, Real member_length) { return member_length - 2 * product; }
DEVICE int int_distance_from(float term, Real own_length) {
    return max(int_distance_of(term + own_length), 0);
}
DEVICE Real term_factor(const Real* lengths, u32 point) { return lengths[point]; }
#else
struct Sums {
    Real squares[SIDE][MEMBERS / WARP] = {};

    DEVICE void add(const Word* query_ids, const Word* members, int words) {
        UNROLL_BY(1) for (int word = 0; word < words; word++) {
            Word first = members[lane() * STRIDE + word];
            Word second = members[(WARP + lane()) * STRIDE + word];
            UNROLL for (int row = 0; row < SIDE; row++) {
                Word x = query_ids[row * STRIDE + word];
                squares[row][0] = add_squares(squares[row][0], x, first);
                squares[row][1] = add_squares(squares[row][1], x, second);
            }
        }
    }

    DEVICE void store(int, Real own_factor, const Real* factors, float* results) const {
        UNROLL for (int row = 0; row < SIDE; row++) {
            Real factor = __shfl_sync(ALL, own_factor, row);
            UNROLL for (int m = 0; m < MEMBERS / WARP; m++) {
                int column = m * WARP + lane();
                Real square = squares[row][m] * (factor * factors[column]);
                results[row * RESULT_STRIDE + column] = ordered_float(square);
            }
        }
    }
};

DEVICE float term_of(float square, Real) { return square; }
DEVICE int int_distance_from(float square, Real) { return leading_bits(square); }
DEVICE Real term_factor(const Real* factors, u32 point) { return factor_of(factors, point); }
#endif

// The least term of each of a strip's rows, with two lanes to a row.
DEVICE float least_term(const float* results, const Real* factors) {
    int first = lane() / SIDE * (MEMBERS / 2);
    const float4* row = (const float4*)(results + lane() % SIDE * RESULT_STRIDE + first);
    float least = __uint_as_float(0x7f800000);
    UNROLL for (int at = 0; at < MEMBERS / 8; at++) {
        float4 four = row[at];
        const Real* own = factors + first + 4 * at;
        least = min(least, min(term_of(four.x, own[0]), term_of(four.y, own[1])));
        least = min(least, min(term_of(four.z, own[2]), term_of(four.w, own[3])));
    }
    return min(least, __shfl_xor_sync(ALL, least, SIDE));
}

// A block for each task, which has at most QUERIES queries. Shared memory holds the queries' rows, and
// then the members' rows, whose room the results take over.
KERNEL(BLOCK, RESIDENT_BLOCKS) join(
    const Word* query_set, const Real* query_set_factors, const u32* query_order, const Word* base,
    const Real* base_factors, const u32* member_order, const Task* tasks, bool skips_self,
    i64* lists, int list_count, int length
) {
    extern __shared__ __align__(128) Word staged[];
    __shared__ __align__(16) Real member_factors[MEMBERS];
    __shared__ u32 member_ids[MEMBERS];
    Word* staged_members = staged + QUERIES * STRIDE;
    int first_row = threadIdx.x / WARP * STRIPS * SIDE;
    float* results = (float*)staged_members + threadIdx.x / WARP * SIDE * RESULT_STRIDE;

    Task task = tasks[blockIdx.x];
    lists += (i64)task.part * list_count * length;
    Run query_ids{query_order, task.query_start, task.query_stop - task.query_start};
    // Lane i keeps what is known of the warp's query i. No integer distance is under a limit of 0.
    bool has_queries = first_row < query_ids.count;
    bool has_own = lane() < STRIPS * SIDE && first_row + lane() < query_ids.count;
    u32 own = query_ids[first_row + lane()];
    Real own_factor = term_factor(query_set_factors, own);
    int own_limit = has_own ? limit_of(lists + (i64)own * length, length) : 0;
    if (WORDS == CHUNK) stage<QUERIES>(query_set, query_ids, 0, staged);

    for (int left = task.stop - task.start; left > 0; left -= MEMBERS) {
        Run members{member_order, task.stop - left, min(left, MEMBERS)};
        Sums sums;
        for (int word = 0; word < WORDS; word += CHUNK) {
            __syncthreads();
            if (WORDS > CHUNK) stage<QUERIES>(query_set, query_ids, word, staged);
            stage<MEMBERS>(base, members, word, staged_members);
            if (word == 0 && threadIdx.x < MEMBERS) {
                member_ids[threadIdx.x] = members[threadIdx.x];
                member_factors[threadIdx.x] = term_factor(base_factors, members[threadIdx.x]);
            }
            __syncthreads();
            if (has_queries) sums.add(staged + first_row * STRIDE, staged_members, min(CHUNK, WORDS - word));
        }
        __syncthreads();
        if (!has_queries) continue;

        UNROLL for (int strip = 0; strip < STRIPS; strip++) {
            sums.store(strip, own_factor, member_factors, results);
            __syncwarp();
            int int_distance = int_distance_from(least_term(results, member_factors), own_factor);
            u32 rows = __ballot_sync(ALL, lane() / SIDE == strip && int_distance < own_limit);
            for (; rows; rows &= rows - 1) {
                int row = lowest_bit(rows), limit = __shfl_sync(ALL, own_limit, row);
                u32 query = __shfl_sync(ALL, own, row);
                Real factor = __shfl_sync(ALL, own_factor, row);
                UNROLL_BY(1) for (int column = lane(); column < MEMBERS; column += WARP) {
                    float result = results[row % SIDE * RESULT_STRIDE + column];
                    int_distance = int_distance_from(term_of(result, member_factors[column]), factor);
                    u32 member = member_ids[column];
                    bool is_other = column < members.count && !(skips_self && member == query);
                    u32 offers = __ballot_sync(ALL, is_other && int_distance < limit);
                    i64* list = lists + (i64)query * length;
                    limit = insert(list, length, limit, offers, int_distance, member);
                }
                if (lane() == row) own_limit = limit;
            }
            __syncwarp();
        }
    }
}
