// SGD in batches, with the formulas and the names (x, y, a, gap, room, root) of cpu/sgd_kernel.py
// and moves.py. `sum_moves` only reads the points, and `move_points` writes each point from a
// single team, so no row is read half-written and no update is lost.
//
// A team is TEAM neighbouring lanes that work on one row, so they read and add to whole 32-byte
// memory sectors. Atomic additions to one address queue up, so each hub (a node with very many
// updates) has HUB_COPIES rows of sums, which follow the rows of the nodes.
#include "poincare/cuda/negatives.cuh"

constexpr int TEAMS = WARP / TEAM;  // Teams in a warp.
constexpr double LEAST_GAP = 1e-100, LEAST_STEP = 1e-10;
constexpr int OBJECTIVE = 0, UPDATES = 1, PULLBACKS = 2;  // Indices into `totals`.

DEVICE int member() { return lane() % TEAM; }
DEVICE int team() { return lane() / TEAM; }

// Returns which of 32 candidates this lane holds the scalars of. In turn t, a team reads the row of
// candidate t * TEAMS + team(), so a short list takes few turns.
DEVICE int own_candidate() { return member() * TEAMS + team(); }

struct Points {
    const double* values;
    int dimension, width;
    double least_room;

    DEVICE const double* row(u32 node) const { return values + (i64)node * width; }
};

// The scalars of one candidate. Its nearness is exp(-distance) from the source.
struct Scalars { double gap, room, root, nearness; };

// A candidate's move is toward * (x - y) - shrink * y, and is added to the sums at offset
// `sums_at`. The candidate moves the source by -pull * (x - y).
struct Move { double toward, shrink, pull; i64 sums_at; };

// Returns 1 - |p|^2 for a node's point p, but no less than `least_room`.
DEVICE double room_of(const Points& points, u32 node) {
    double square = 0;
    for (int c = member(); c < points.dimension; c += TEAM) {
        square += points.row(node)[c] * points.row(node)[c];
    }
    return max(1 - sum_lanes<TEAM>(square), points.least_room);
}

// Measures up to 32 of the `count` candidates in `chosen`, and returns the scalars of this lane's
// `own_candidate`. A lane without a candidate gets a nearness of 0. `a` is the source's room.
DEVICE Scalars measure(const Points& points, u32 source, double a, const u32* chosen, int count) {
    double gaps[TEAM] = {}, squares[TEAM] = {};
    u32 nodes[TEAM];
    UNROLL for (int t = 0; t < TEAM; t++) nodes[t] = chosen[min(t * TEAMS + team(), count - 1)];
    for (int c = member(); c < points.dimension; c += TEAM) {
        double x = __ldg(points.row(source) + c);
        UNROLL for (int t = 0; t < TEAM; t++) {
            if (t * TEAMS >= count) continue;
            double y = __ldg(points.row(nodes[t]) + c);
            gaps[t] += (x - y) * (x - y);
            squares[t] += y * y;
        }
    }
    Scalars own;
    own.gap = max(deal_sums(gaps), LEAST_GAP);
    own.room = max(1 - deal_sums(squares), points.least_room);
    double rooms = a * own.room;
    own.root = sqrt(own.gap * (own.gap + rooms));
    own.nearness = own_candidate() < count ? rooms / (rooms + 2 * own.gap + 2 * own.root) : 0;
    return own;
}

// Adds the `moves` of up to 32 candidates to their rows of `sums`. Adds their pulls on the source,
// and -inward * x, to `source_sums`.
DEVICE void add_moves(
    const Points& points, u32 source, double inward, const u32* chosen, const Move* moves,
    int count, double* sums, double* source_sums
) {
    for (int first = 0; first < points.dimension; first += TEAM) {
        int c = first + member();
        double x = 0, pulled = 0;
        if (c < points.dimension) {
            x = __ldg(points.row(source) + c);
            UNROLL for (int t = 0; t < TEAM; t++) {
                int n = t * TEAMS + team();
                if (n >= count) continue;
                double y = __ldg(points.row(chosen[n]) + c);
                Move move = moves[n];
                atomicAdd(sums + move.sums_at + c, move.toward * (x - y) - move.shrink * y);
                pulled += move.pull * (x - y);
            }
        }
        pulled = sum_lanes<WARP, TEAM>(pulled);
        if (c < points.dimension && team() == 0) atomicAdd(source_sums + c, -pulled - inward * x);
    }
}

// Draws negatives for a batch of edges, and adds up each point's moves. One warp handles each edge.
//
// The batch is every `edge_stride`-th row of the (edge_count, 2) `edges`, from `first_edge` on.
// `points` is (node_count, width) and is only read. Each move is added to the first `dimension`
// columns of its node's row of `sums`, and its length to the next column. For a source, only the
// length of its move towards the target counts. The objective and the number of updates are added
// to `totals`. Dynamic shared memory must hold `slots` candidates for each warp.
KERNEL(BLOCK, 4) sum_moves(
    const double* points, u32 node_count, int dimension, int width, double least_room,
    const u32* __restrict__ edges, i64 first_edge, i64 edge_count, i64 edge_stride,
    const i64* __restrict__ starts, const u32* __restrict__ targets,
    const u32* __restrict__ wanted_counts, const u64* __restrict__ table,
    const u32* lightest_first, const double* cumulative, int drawable_count, u64 key, int slots,
    double rate, const int* __restrict__ hub_numbers, double* sums, int sums_width, double* totals
) {
    extern __shared__ u32 all_chosen[];
    __shared__ Move all_moves[WARPS][WARP];
    u32* chosen = all_chosen + threadIdx.x / WARP * slots;
    Move* moves = all_moves[threadIdx.x / WARP];
    Points rows{points, dimension, width, least_room};
    int copy = warp_number() % HUB_COPIES;
    auto sums_at = [&](u32 node) {
        int hub = hub_numbers[node];
        return (hub < 0 ? node : (i64)node_count + hub * HUB_COPIES + copy) * sums_width;
    };

    double objective = 0, updates = 0;
    i64 leap = warp_count() * edge_stride;
    for (i64 e = first_edge + warp_number() * edge_stride; e < edge_count; e += leap) {
        u32 source = edges[2 * e];
        int count = wanted_counts[source] + 1, degree = starts[source + 1] - starts[source];
        if (lane() == 0) chosen[0] = edges[2 * e + 1];
        Sampler sampler{targets + starts[source], degree, source, table, node_count,
                        lightest_first, cumulative, drawable_count};
        sampler.draw(random_bits(key, e), count - 1, chosen + 1);
        __syncwarp();

        double a = room_of(rows, source), total = 0;
        Scalars own;
        // Going backwards leaves the first 32 candidates in `own`, ready for the next loop.
        for (int first = (count - 1) / WARP * WARP; first >= 0; first -= WARP) {
            own = measure(rows, source, a, chosen + first, count - first);
            total += own.nearness;
        }
        total = sum_lanes(total);
        objective += own.nearness / total;  // The first lane's is the target's.
        updates += count + 1;

        double* source_sums = sums + sums_at(source);
        for (int first = 0; first < count; first += WARP) {
            // Measuring again is cheaper than keeping the scalars of any number of candidates.
            if (first) own = measure(rows, source, a, chosen + first, count - first);
            int n = first + own_candidate();
            double step = own.gap > LEAST_GAP ? rate * ((n == 0) - own.nearness / total) : 0;
            double along = step / own.root;
            if (n < count) {
                i64 at = sums_at(chosen[n]);
                moves[n - first] = {along * own.room, along * own.gap, along * a, at};
                atomicAdd(sums + at + dimension, fabs(step));
            }
            if (n == 0) atomicAdd(source_sums + dimension, fabs(step));
            double inward = sum_lanes(along * own.gap);
            __syncwarp();
            add_moves(rows, source, inward, chosen + first, moves, count - first, sums, source_sums);
            __syncwarp();
        }
    }
    if (lane() == 0) {
        atomicAdd(totals + OBJECTIVE, objective);
        atomicAdd(totals + UPDATES, updates);
    }
}

// Moves each point along its summed moves, and pulls it back if it comes too near the boundary. One
// team handles each node.
//
// Updates the (node_count, width) `points` in place, except for the `frozen` ones. Resets `sums` to
// zero for the next batch, and adds the number of points that left the ball to `totals`.
KERNEL(BLOCK, 6) move_points(
    double* points, u32 node_count, int dimension, int width, const bool* frozen,
    const int* hub_numbers, double* sums, int sums_width, double rate, double max_step,
    bool retraction, double least_room, double boundary_norm, double* totals
) {
    i64 node = thread_number() / TEAM;
    bool exists = node < node_count;
    int columns = exists ? dimension : 0, hub = exists ? hub_numbers[node] : -1;
    double* point = points + node * width;
    double* sum = sums + node * sums_width;
    if (hub >= 0) {  // Gather a hub's copies into its own row of sums.
        double* copies = sums + ((i64)node_count + hub * HUB_COPIES) * sums_width;
        for (int c = member(); c <= dimension; c += TEAM) {
            double total = 0;
            UNROLL_BY(8) for (int copy = 0; copy < HUB_COPIES; copy++) {
                total += copies[copy * sums_width + c];
            }
            UNROLL_BY(8) for (int copy = 0; copy < HUB_COPIES; copy++) {
                copies[copy * sums_width + c] = 0;
            }
            sum[c] = total;
        }
    }
    __syncwarp();

    double length = 0, outward = 0, square = 0, travel = exists ? sum[dimension] : 0;
    for (int c = member(); c < columns; c += TEAM) {
        length += sum[c] * sum[c];
        outward += sum[c] * point[c];
        square += point[c] * point[c];
    }
    length = sqrt(sum_lanes<TEAM>(length));
    outward = sum_lanes<TEAM>(outward) / length;
    double room = max(1 - sum_lanes<TEAM>(square), least_room);
    bool moves = exists && length >= LEAST_STEP && !frozen[node];

    // If the moves were applied one at a time, the later ones would shrink as the earlier ones took
    // effect. Summed, they overshoot. Their total length, `travel`, approximates the curvature of
    // the loss, so dividing by it corrects that. A single edge's move is no longer than the rate,
    // so it is never scaled down.
    double step = min(length / max(travel / max(rate, 1.0), 1.0), max_step);
    double grow = 0, along = 0.5 * room * step;
    if (!retraction) {
        double t = tanh(step / 2), scale = room / (1 + 2 * t * outward + t * t * (1 - room));
        grow = scale * t * t;
        along = scale * t;
    }
    along /= length;
    square = 0;
    __syncwarp();
    for (int c = member(); c < columns; c += TEAM) {
        if (moves) point[c] += grow * point[c] + along * sum[c];
        square += point[c] * point[c];
        sum[c] = 0;
    }
    if (exists && member() == 0) sum[dimension] = 0;

    square = sum_lanes<TEAM>(square);
    if (!moves || 1 - square >= least_room) return;
    bool has_left = square >= 1;
    double inside = retraction && has_left ? boundary_norm * boundary_norm : 1 - 2 * least_room;
    for (int c = member(); c < columns; c += TEAM) point[c] *= sqrt(inside / square);
    if (has_left && member() == 0) atomicAdd(totals + PULLBACKS, 1.0);
}
