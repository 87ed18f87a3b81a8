// From lists of candidates to neighbours in order, by exact distances on the points themselves.
#include "rsfk/cuda/lists.cuh"
#include "rsfk/cuda/space.cuh"

constexpr int EUCLIDEAN = 0, POINCARE = 1;  // Or else a multiple of the square.

// A warp for each query, with `length` doubles of shared memory. Its list is row i of `lists`, or
// its own row if `in_place`. Row i of the outputs gets its `kept` nearest; gaps come last.
KERNEL(BLOCK, 5) rank(
    const Word* query_set, const Real* query_set_factors, const Word* base, const Real* base_factors,
    bool skips_self, const u32* query_ids, int count, const i64* lists, int length, bool in_place,
    int kept, u32* ids, double* squares
) {
    extern __shared__ u64 all_found[];  // The bits of squares, which sort as the squares do.
    constexpr u64 INFINITE = 0x7ffull << 52;
    u64* found = all_found + threadIdx.x / WARP * length;
    i64 row = warp_number();
    if (row >= count) return;
    u32 query = query_ids[row];
    const i64* list = lists + (in_place ? query : row) * length;

    for (int first = 0; first < length; first += WARP) {
        int at = first + lane();
        u32 point = at < length ? (u32)list[at] : NO_ID;
        bool is_gap = point == NO_ID || (skips_self && point == query);
        point = is_gap ? 0 : point;
        double square = square_between<true>(query_set, query, base, point);
        square *= factor_of(query_set_factors, query) * factor_of(base_factors, point);
        if (at < length) found[at] = is_gap ? INFINITE : __double_as_longlong(square);
    }
    __syncwarp();
    for (int at = lane(); at < length; at += WARP) {
        u64 own = found[at];
        int place = 0;
        for (int other = 0; other < length; other++) place += found[other] < own + (other < at);
        if (place >= kept) continue;
        ids[row * kept + place] = own == INFINITE ? NO_ID : (u32)list[at];
        squares[row * kept + place] = __longlong_as_double(own);
    }
}

// Puts what `rank` gave in the queries' own rows of the results, as Geometry.distances has it. If
// those have a column more, the first is the query itself.
KERNEL(BLOCK) write_results(
    const u32* query_ids, int count, const u32* ids, const double* squares, int kept, int form,
    double multiple, int columns, int* neighbors, void* distances, bool in_double,
    double* farthest
) {
    i64 row = thread_number() / columns;
    if (row >= count) return;
    int column = thread_number() % columns, place = column - (columns - kept);
    u32 query = query_ids[row];
    double square = place < 0 ? 0 : squares[row * kept + place], distance = square;
    if (form == EUCLIDEAN) distance = sqrt(square);
    if (form == POINCARE) distance = asinh(sqrt(square));
    i64 at = (i64)query * columns + column;
    neighbors[at] = place < 0 ? query : ids[row * kept + place];
    if (in_double) ((double*)distances)[at] = multiple * distance;
    else ((float*)distances)[at] = multiple * distance;
    if (place == kept - 1) farthest[query] = square;
}
