// One level of a tree for all its nodes at once: choose_planes, take_sides, count_sides,
// split_nodes, then partition. The orders stay stable, so a seed always gives the same tree.
//
// A node lies in slot start / least, which no other node can have. `slots` gives that of each place
// in an order. Set 0 is the base points, and set 1 those that ask.
#include "rsfk/cuda/space.cuh"

constexpr int PLANE_TRIES = 4, SMALLEST_SIDE = 16;  // As in tree.py.
constexpr int COUNTING_THREADS = 1024;

struct Node {
    struct { int start, stop; } sets[2];
    int depth;

    DEVICE int size(int set) const { return sets[set].stop - sets[set].start; }
    DEVICE bool is_large(int most, int max_depth) const {
        return size(0) > most && size(1) > 0 && depth < max_depth;
    }
};

struct Split {
    int happens;
    u32 a, b;
    float threshold;
    int second_slot;
    struct { int start, staying, cut; } sets[2];
};
static_assert(sizeof(Node) == 4 * 5 && sizeof(Split) == 4 * 11, "tree.py allocates these");

// For each 32 places, which of their points move to the end, and how many do before them.
struct Sides { u32 bits, before; };

DEVICE int moving_before(const Sides* sides, int place) {
    Sides own = sides[place / WARP];
    return own.before + count_below(own.bits, place % WARP);
}

// How much nearer a point is to a than to b.
#if CODED
DEVICE float margin_of(const Word* rows, u32 point, const Word* base, const Real*, u32 a, u32 b) {
    Real squares[2] = {};
    UNROLL_BY(1) for (int turn = 0; turn < 2; turn++) {
        squares[0] = squares[1];
        squares[1] = square_between<false>(rows, point, base, turn ? b : a);
    }
    return ordered_float(squares[1] - squares[0]);
}
#else
// The difference is taken column by column, for the reason that cpu/tree.py gives.
DEVICE float margin_of(
    const Word* rows, u32 point, const Word* base, const Real* factors, u32 a, u32 b
) {
    constexpr int COLUMNS = WORDS * sizeof(Word) / sizeof(Real);
    Real own_root_a = sqrt(factor_of(factors, a)), own_root_b = sqrt(factor_of(factors, b));
    Real sums[TEAM] = {};
    UNROLL for (int t = 0; t < TEAM; t++) {
        const Real* x = (const Real*)row_of(rows, __shfl_sync(ALL, point, t, TEAM));
        const Real* end_a = (const Real*)row_of(base, __shfl_sync(ALL, a, t, TEAM));
        const Real* end_b = (const Real*)row_of(base, __shfl_sync(ALL, b, t, TEAM));
        Real root_a = __shfl_sync(ALL, own_root_a, t, TEAM);
        Real root_b = __shfl_sync(ALL, own_root_b, t, TEAM);
        UNROLL_BY(1) for (int column = lane() % TEAM; column < COLUMNS; column += TEAM) {
            Real to_a = (x[column] - end_a[column]) * root_a;
            Real to_b = (x[column] - end_b[column]) * root_b;
            sums[t] += (to_b - to_a) * (to_b + to_a);
        }
    }
    return ordered_float(deal_sums(sums));
}
#endif

// A warp for each slot. The threshold is 0, unless every pair tried splits 32 probes lopsidedly.
KERNEL(BLOCK, 4) choose_planes(
    const Word* base, const Real* base_factors, const u32* order, const Node* nodes, int slot_count,
    int most, int max_depth, u64 key, Split* splits
) {
    i64 slot = warp_number();
    if (slot >= slot_count) return;
    Node node = nodes[slot];
    bool happens = node.is_large(most, max_depth);
    if (lane() == 0) splits[slot].happens = happens;
    if (!happens) return;

    const u32* members = order + node.sets[0].start;
    u32 size = node.size(0), a, b;
    key = random_bits(key, slot);
    u32 probe = members[below(random_bits(key, 2 * PLANE_TRIES + lane()), size)];
    float margin, threshold = 0;
    bool is_even = false;
    for (int attempt = 0; attempt < PLANE_TRIES && !is_even; attempt++) {
        u32 first = below(random_bits(key, 2 * attempt), size);
        a = members[first];
        b = members[(first + 1 + below(random_bits(key, 2 * attempt + 1), size - 1)) % size];
        margin = margin_of(base, probe, base, base_factors, a, b);
        int beyond = __popc(__ballot_sync(ALL, margin > 0));
        is_even = WARP / 4 <= beyond && beyond <= WARP * 3 / 4;
    }
    for (int from = 0; from < WARP && !is_even; from++) {
        float middle = __shfl_sync(ALL, margin, from);
        int under = __popc(__ballot_sync(ALL, margin < middle));
        int over = __popc(__ballot_sync(ALL, margin > middle));
        if (under <= WARP / 2 && over <= WARP / 2) threshold = middle;
    }
    if (lane() == 0) {
        splits[slot].a = a;
        splits[slot].b = b;
        splits[slot].threshold = threshold;
    }
}

// A thread for each place, up to and including `count`. Half of the points on a plane move.
KERNEL(BLOCK, 4) take_sides(
    const Word* rows, const u32* order, const int* slots, int count, const Word* base,
    const Real* base_factors, const Split* splits, u64 key, Sides* sides
) {
    i64 place = thread_number();
    if (warp_number() > count / WARP) return;
    const Split* split = splits + (place < count ? slots[place] : 0);
    bool is_split = place < count && split->happens, moves = false;
    if (__any_sync(ALL, is_split)) {
        u32 point = is_split ? order[place] : 0, a = is_split ? split->a : 0;
        float margin = margin_of(rows, point, base, base_factors, a, is_split ? split->b : 0);
        bool wins_tie = random_bits(~key, place) >> 63;
        moves = is_split && (margin > split->threshold || (margin == split->threshold && wins_tie));
    }
    u32 bits = __ballot_sync(ALL, moves);
    if (lane() == 0) sides[place / WARP].bits = bits;
}

// One block. Each warp totals a run of the sides, and then fills in the run's `before`.
KERNEL(COUNTING_THREADS) count_sides(Sides* sides, int length) {
    __shared__ int totals[COUNTING_THREADS / WARP];
    int warp = threadIdx.x / WARP, run = (length + COUNTING_THREADS - 1) / COUNTING_THREADS * WARP;
    int start = warp * run, stop = min(start + run, length), total = 0;
    for (int at = start + lane(); at < stop; at += WARP) total += __popc(sides[at].bits);
    total = sum_lanes(total);
    if (lane() == 0) totals[warp] = total;
    __syncthreads();
    int before = sum_lanes(lane() < warp ? totals[lane()] : 0);
    for (int first = start; first < stop; first += WARP) {
        int at = first + lane(), own = at < stop ? __popc(sides[at].bits) : 0, running = own;
        UNROLL for (int by = 1; by < WARP; by *= 2) {
            int earlier = __shfl_up_sync(ALL, running, by);
            running += lane() >= by ? earlier : 0;
        }
        if (at < stop) sides[at].before = before + running - own;
        before += __shfl_sync(ALL, running, WARP - 1);
    }
}

// A thread for each slot. `query_sides` is null without queries. Sets `large_depth` to the depth of
// any new node that must be split again.
KERNEL(BLOCK) split_nodes(
    Node* nodes, Split* splits, int slot_count, const Sides* base_sides, const Sides* query_sides,
    int least, int most, int max_depth, int* large_depth
) {
    i64 slot = thread_number();
    if (slot >= slot_count || !splits[slot].happens) return;
    Split& split = splits[slot];
    Node first = nodes[slot];
    first.depth++;
    Node second = first;
    UNROLL for (int set = 0; set < 2; set++) {
        bool is_queries = set && query_sides;
        const Sides* sides = is_queries ? query_sides : base_sides;
        int start = first.sets[set].start, size = first.size(set);
        int staying = size - (moving_before(sides, start + size) - moving_before(sides, start));
        int fewest = is_queries ? 0 : max(least, size / SMALLEST_SIDE);
        int cut = start + min(max(staying, fewest), size - fewest);
        split.sets[set] = {start, staying, cut};
        first.sets[set].stop = second.sets[set].start = cut;
    }
    split.second_slot = second.sets[0].start / least;
    nodes[slot] = first;
    nodes[split.second_slot] = second;
    if (first.is_large(most, max_depth) || second.is_large(most, max_depth)) {
        *large_depth = first.depth;
    }
}

// A thread for each place of one set's order.
KERNEL(BLOCK) partition(
    const u32* order, int* slots, int count, int set, const Split* splits, const Sides* sides,
    u32* new_order
) {
    i64 place = thread_number();
    if (place >= count) return;
    const Split& split = splits[slots[place]];
    i64 new_place = place;
    if (split.happens) {
        int start = split.sets[set].start;
        int moved = moving_before(sides, place) - moving_before(sides, start);
        bool moves = sides[place / WARP].bits >> lane() & 1;
        new_place = moves ? start + split.sets[set].staying + moved : place - moved;
        if (place >= split.sets[set].cut) slots[place] = split.second_slot;
    }
    new_order[new_place] = order[place];
}
