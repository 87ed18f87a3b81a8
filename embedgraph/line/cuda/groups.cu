// LINE for groups of samples that use the same negatives, as in cpu/group_kernel.py.
//
// A team of LANES threads trains a group of GROUP samples, and each thread holds COLUMNS values of
// each row in registers. A row is read once, bypassing the L1 cache, which is not coherent between
// processors. Its change is added atomically, so no update is lost when two teams use the same row.
#include "compute/cuda/common.cuh"

constexpr int THREADS = LANES > WARP ? LANES : WARP;  // Threads in a block.
constexpr int SHUFFLED = LANES < WARP ? LANES : WARP;  // A team's threads within one warp.
constexpr int RESIDENT_BLOCKS = COLUMNS > 8 ? 1 : 512 / THREADS;  // Blocks per processor.
// This bit, set in a node's number, means that its row must not move.
constexpr u32 FROZEN = 1u << 31;
constexpr int LOSS = 0, LOSS_SAMPLES = 1;  // Indices into `losses`.

typedef float Row[COLUMNS];  // One thread's part of a row: every LANES-th value.

// A (nodes, width) matrix whose rows are read and updated by a whole team.
struct Matrix {
    float* values;
    const bool* frozen;  // A mask of the rows that must not move, or null if there are none.
    int width;

    DEVICE u32 marked(u32 node) const { return frozen && frozen[node] ? node | FROZEN : node; }

    DEVICE void read(u32 node, Row& row) const {
        const float* from = values + (i64)(node & ~FROZEN) * width + threadIdx.x % LANES;
        UNROLL for (int c = 0; c < COLUMNS; c++) {
            row[c] = threadIdx.x % LANES + c * LANES < width ? __ldcg(from + c * LANES) : 0.f;
        }
    }

    DEVICE void add(u32 node, const Row& change) const {
        if (node & FROZEN) return;
        float* to = values + (i64)node * width + threadIdx.x % LANES;
        UNROLL for (int c = 0; c < COLUMNS; c++) {
            if (threadIdx.x % LANES + c * LANES < width) atomicAdd(to + c * LANES, change[c]);
        }
    }
};

// Draws training pairs. Its walks are the same as those of walks.py.
struct Walker {
    const uint2* edges;
    i64 edge_count;
    const u64 *first_step_table, *later_step_tables;
    const i64* starts;
    int walk_length;
    bool both_ways;  // Whether each edge also stands for its reverse.

    // Returns the source and target of sample number `sample` in the random stream `key`.
    DEVICE uint2 pair(u64 key, i64 sample) const {
        u64 first = (u64)sample * walk_length;
        uint2 ends = edges[draw_one(first_step_table, 0, edge_count, random_bits(key, first))];
        if (both_ways && random_bits(~key, sample) >> 63) return {ends.y, ends.x};
        int last = walk_length > 1 ? sample % walk_length : 0;
        for (int step = 1; step <= last; step++) {
            i64 start = starts[ends.y], count = starts[ends.y + 1] - start;
            if (!count) break;
            u64 bits = random_bits(key, first + step);
            ends.y = edges[draw_one(later_step_tables, start, count, bits)].y;
        }
        return ends;
    }
};

// Returns this thread's part of the dot product of two rows.
DEVICE float dot(const Row& x, const Row& y) {
    float sum = 0;
    UNROLL for (int c = 0; c < COLUMNS; c++) sum += x[c] * y[c];
    return sum;
}

// Sums each sample's partial dot products over the team. Each thread gets the score of its own
// sample, number threadIdx.x % GROUP. Overwrites both arguments.
DEVICE float own_score(float (&parts)[GROUP], float (&warp_sums)[THREADS / WARP][GROUP]) {
    float score = sum_lanes<SHUFFLED, GROUP>(deal_sums(parts));
    if constexpr (LANES > WARP) {
        __syncthreads();
        if (lane() < GROUP) warp_sums[threadIdx.x / WARP][lane()] = score;
        __syncthreads();
        score = 0;
        UNROLL for (int warp = 0; warp < LANES / WARP; warp++) {
            score += warp_sums[warp][lane() % GROUP];
        }
    }
    return score;
}

// Returns the value of `own` in the thread whose own sample is `sample`.
template <class T>
DEVICE T from_sample(T own, int sample) { return __shfl_sync(ALL, own, sample, GROUP); }

// Returns the derivative of a pair's loss, sigmoid(signed_score), and adds `weight` times that loss
// to `loss`. `signed_score` is the score of a negative, or minus the score of a target.
DEVICE float slope(float signed_score, float weight, float& loss) {
    float small = __expf(-fabsf(signed_score));
    loss += weight * (max(signed_score, 0.f) + __logf(1 + small));
    return __fdividef(signed_score > 0 ? 1.f : small, 1 + small);
}

// Returns the share of a row that weight decay takes away.
DEVICE float shrinkage(float decay) { return __fdividef(decay, 1 + decay); }

// Draws the groups from `first_group` up to `stop_group`, and takes an SGD step on each. `teams`
// groups are trained at a time.
//
// `vertex` and `context` are (node_count, width), and are updated in place. In first order they are
// the same matrix. The arguments from `edges` to `both_ways` are the fields of a Walker, and
// `noise` is the alias table for negatives. `rates` holds the learning rates of `sweep_count`
// sweeps from `first_sweep` on. The total loss and the number of samples are added to the two
// entries of `losses`.
KERNEL(THREADS, RESIDENT_BLOCKS) train_groups(
    float* vertex, float* context, int width, const bool* frozen_vertex, const bool* frozen_context,
    const uint2* __restrict__ edges, i64 edge_count, const u64* __restrict__ first_step_table,
    const u64* __restrict__ later_step_tables, const i64* __restrict__ starts,
    int walk_length, bool both_ways,
    const u64* __restrict__ noise, u32 node_count, u64 pair_key, u64 negative_key,
    i64 first_group, i64 stop_group, int teams, const float* __restrict__ rates, i64 first_sweep,
    int sweep_count, double sweeps_per_sample, int negatives, float negative_weight,
    float weight_decay, double* losses
) {
    __shared__ float warp_sums[THREADS / WARP][GROUP];
    Matrix sources{vertex, frozen_vertex, width}, contexts{context, frozen_context, width};
    Walker walker{edges, edge_count, first_step_table, later_step_tables, starts,
                  walk_length, both_ways};
    int team = thread_number() / LANES, trained = 0;
    float loss = 0;
    for (i64 round = first_group; round < stop_group; round += teams) {
        // A team without a group must still join its warp's shuffles, so it trains on frozen rows.
        i64 group = round + team;
        bool is_idle = team >= teams || group >= stop_group;
        u32 idle = is_idle ? FROZEN : 0;
        i64 sweep = (i64)((group * GROUP + 0.5) * sweeps_per_sample) - first_sweep;
        float rate = rates[max(min(sweep, (i64)sweep_count - 1), (i64)0)];
        float negative_rate = rate * negative_weight, group_loss = 0;
        // Each thread draws one of the SHUFFLED negatives that begin at number `first`.
        auto draw_negative = [&](int first) {
            if (first + lane() % SHUFFLED >= negatives) return FROZEN;
            u64 bits = random_bits(negative_key, (u64)group * negatives + first + lane() % SHUFFLED);
            return contexts.marked(draw_one(noise, 0, node_count, bits)) | idle;
        };
        u32 drawn = draw_negative(0);
        uint2 ends = walker.pair(pair_key, group * GROUP + lane() % GROUP);
        u32 source = sources.marked(ends.x) | idle, target = contexts.marked(ends.y) | idle;

        // `x` holds the sources' rows. To save registers, `moves` first holds the targets' rows,
        // and then the changes to the sources.
        Row x[GROUP], moves[GROUP], next;
        float parts[GROUP];
        u32 negative = __shfl_sync(ALL, drawn, 0, SHUFFLED);
        UNROLL for (int i = 0; i < GROUP; i++) {
            sources.read(from_sample(source, i), x[i]);
            contexts.read(from_sample(target, i), moves[i]);
        }
        contexts.read(negative, next);
        UNROLL for (int i = 0; i < GROUP; i++) parts[i] = dot(x[i], moves[i]);
        float own_pull = rate * slope(-own_score(parts, warp_sums), 1, group_loss);
        float target_shrinks = shrinkage(weight_decay * rate);
        float source_shrinks = shrinkage(weight_decay * (rate + negative_rate * negatives));
        UNROLL for (int i = 0; i < GROUP; i++) {
            float pull = from_sample(own_pull, i);
            Row change;
            UNROLL for (int c = 0; c < COLUMNS; c++) {
                change[c] = pull * x[i][c] - target_shrinks * moves[i][c];
                moves[i][c] = pull * moves[i][c] - source_shrinks * x[i][c];
            }
            contexts.add(from_sample(target, i), change);
        }

        float negative_shrinks = shrinkage(weight_decay * negative_rate * GROUP);
        for (int k = 1; k <= negatives; k++) {
            Row y, change;
            u32 node = negative;
            UNROLL for (int c = 0; c < COLUMNS; c++) y[c] = next[c];
            if (k < negatives) {  // Load the next negative's row while this one is used.
                if (k % SHUFFLED == 0) drawn = draw_negative(k);
                negative = __shfl_sync(ALL, drawn, k % SHUFFLED, SHUFFLED);
                contexts.read(negative, next);
            }
            UNROLL for (int i = 0; i < GROUP; i++) parts[i] = dot(x[i], y);
            float score = own_score(parts, warp_sums);
            float own_push = negative_rate * slope(score, negative_weight, group_loss);
            UNROLL for (int c = 0; c < COLUMNS; c++) change[c] = -negative_shrinks * y[c];
            UNROLL for (int i = 0; i < GROUP; i++) {
                float push = from_sample(own_push, i);
                UNROLL for (int c = 0; c < COLUMNS; c++) {
                    change[c] -= push * x[i][c];
                    moves[i][c] -= push * y[c];
                }
            }
            contexts.add(node, change);
        }
        UNROLL for (int i = 0; i < GROUP; i++) sources.add(from_sample(source, i), moves[i]);
        loss += is_idle ? 0 : group_loss;
        trained += !is_idle;
    }
    if (threadIdx.x % LANES < GROUP) {
        atomicAdd(losses + LOSS, (double)loss);
        atomicAdd(losses + LOSS_SAMPLES, (double)trained);
    }
}
