// LINE for groups of samples that share their negatives, as in group_kernel.py.
//
// A team of LANES threads trains a group of GROUP samples, and each thread holds COLUMNS values of
// each row in registers. A row is read once, past the first-level cache, which is not coherent.
// Its change is added atomically, so teams that meet on a row lose no update.
#include "compute/cuda/common.cuh"

constexpr int THREADS = LANES > WARP ? LANES : WARP;  // In a block.
constexpr int SHUFFLED = LANES < WARP ? LANES : WARP;  // Lanes of a team that share a warp.
constexpr int RESIDENT_BLOCKS = COLUMNS > 8 ? 1 : 512 / THREADS;  // On a processor.
constexpr u32 FROZEN = 1u << 31;  // Marks a node whose row must not move.
constexpr int LOSS = 0, LOSS_SAMPLES = 1;

typedef float Row[COLUMNS];

struct Matrix {
    float* values;
    const bool* frozen;  // Or null.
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

struct Walker {  // As in walks.py.
    const uint2* edges;
    i64 edge_count;
    const u64 *first_steps, *later_steps;
    const i64* starts;
    int longest;
    bool flips;  // Whether each edge also stands for its reverse.

    DEVICE uint2 pair(u64 key, i64 sample) const {
        u64 first = (u64)sample * longest;
        uint2 ends = edges[draw_one(first_steps, 0, edge_count, random_bits(key, first))];
        if (flips && random_bits(~key, sample) >> 63) return {ends.y, ends.x};
        for (int step = 1, last = longest > 1 ? sample % longest : 0; step <= last; step++) {
            i64 start = starts[ends.y], count = starts[ends.y + 1] - start;
            if (!count) break;
            ends.y = edges[draw_one(later_steps, start, count, random_bits(key, first + step))].y;
        }
        return ends;
    }
};

DEVICE float dot(const Row& x, const Row& y) {
    float sum = 0;
    UNROLL for (int c = 0; c < COLUMNS; c++) sum += x[c] * y[c];
    return sum;
}

// Each thread gets the team's sum of parts[its number % GROUP]: the score of its own sample.
DEVICE float own_score(float (&parts)[GROUP], float (&of_warps)[THREADS / WARP][GROUP]) {
    float score = sum_lanes<SHUFFLED, GROUP>(deal_sums(parts));
    if constexpr (LANES > WARP) {
        __syncthreads();
        if (lane() < GROUP) of_warps[threadIdx.x / WARP][lane()] = score;
        __syncthreads();
        score = 0;
        UNROLL for (int warp = 0; warp < LANES / WARP; warp++) score += of_warps[warp][lane() % GROUP];
    }
    return score;
}

template <class T>
DEVICE T of_sample(T own, int sample) { return __shfl_sync(ALL, own, sample, GROUP); }

// The slope of a pair's loss, whose value is added to `loss`. `wrongness` is the score of a
// negative, or minus that of a target.
DEVICE float slope(float wrongness, float weight, float& loss) {
    float small = __expf(-fabsf(wrongness));
    loss += weight * (max(wrongness, 0.f) + __logf(1 + small));
    return __fdividef(wrongness > 0 ? 1.f : small, 1 + small);
}

// The share of a row that weight decay takes away.
DEVICE float shrinkage(float decay) { return __fdividef(decay, 1 + decay); }

// Trains the groups from `first_group` to `stop_group`, `teams` of them at a time.
KERNEL(THREADS, RESIDENT_BLOCKS) train_groups(
    float* vertex, float* context, int width, const bool* frozen_vertex, const bool* frozen_context,
    const uint2* __restrict__ edges, i64 edge_count, const u64* __restrict__ first_steps,
    const u64* __restrict__ later_steps, const i64* __restrict__ starts, int longest, bool flips,
    const u64* __restrict__ noise, u32 node_count, u64 pair_key, u64 negative_key,
    i64 first_group, i64 stop_group, int teams, const float* __restrict__ rates, i64 first_sweep,
    int sweep_count, double sweeps_per_sample, int negatives, float negative_weight,
    float weight_decay, double* losses
) {
    __shared__ float of_warps[THREADS / WARP][GROUP];
    Matrix sources{vertex, frozen_vertex, width}, others{context, frozen_context, width};
    Walker walker{edges, edge_count, first_steps, later_steps, starts, longest, flips};
    int team = thread_number() / LANES, trained = 0;
    float loss = 0;
    for (i64 round = first_group; round < stop_group; round += teams) {
        // A team without a group goes through the motions with its warp, on rows marked frozen.
        i64 group = round + team;
        bool is_idle = team >= teams || group >= stop_group;
        u32 idle = is_idle ? FROZEN : 0;
        i64 sweep = (i64)((group * GROUP + 0.5) * sweeps_per_sample) - first_sweep;
        float rate = rates[max(min(sweep, (i64)sweep_count - 1), (i64)0)];
        float negative_rate = rate * negative_weight, group_loss = 0;
        auto draw_negative = [&](int first) {  // The lanes draw consecutive ones.
            if (first + lane() % SHUFFLED >= negatives) return FROZEN;
            u64 bits = random_bits(negative_key, (u64)group * negatives + first + lane() % SHUFFLED);
            return others.marked(draw_one(noise, 0, node_count, bits)) | idle;
        };
        u32 drawn = draw_negative(0);
        uint2 ends = walker.pair(pair_key, group * GROUP + lane() % GROUP);
        u32 source = sources.marked(ends.x) | idle, target = others.marked(ends.y) | idle;

        Row x[GROUP], moves[GROUP], next;  // The moves of the sources begin as the targets' rows.
        float parts[GROUP];
        u32 negative = __shfl_sync(ALL, drawn, 0, SHUFFLED);
        UNROLL for (int i = 0; i < GROUP; i++) {
            sources.read(of_sample(source, i), x[i]);
            others.read(of_sample(target, i), moves[i]);
        }
        others.read(negative, next);
        UNROLL for (int i = 0; i < GROUP; i++) parts[i] = dot(x[i], moves[i]);
        float own_pull = rate * slope(-own_score(parts, of_warps), 1, group_loss);
        float target_shrinks = shrinkage(weight_decay * rate);
        float source_shrinks = shrinkage(weight_decay * (rate + negative_rate * negatives));
        UNROLL for (int i = 0; i < GROUP; i++) {
            float pull = of_sample(own_pull, i);
            Row change;
            UNROLL for (int c = 0; c < COLUMNS; c++) {
                change[c] = pull * x[i][c] - target_shrinks * moves[i][c];
                moves[i][c] = pull * moves[i][c] - source_shrinks * x[i][c];
            }
            others.add(of_sample(target, i), change);
        }

        float negative_shrinks = shrinkage(weight_decay * negative_rate * GROUP);
        for (int k = 1; k <= negatives; k++) {
            Row y, change;
            u32 node = negative;
            UNROLL for (int c = 0; c < COLUMNS; c++) y[c] = next[c];
            if (k < negatives) {  // The next row arrives while this one is used.
                if (k % SHUFFLED == 0) drawn = draw_negative(k);
                negative = __shfl_sync(ALL, drawn, k % SHUFFLED, SHUFFLED);
                others.read(negative, next);
            }
            UNROLL for (int i = 0; i < GROUP; i++) parts[i] = dot(x[i], y);
            float score = own_score(parts, of_warps);
            float own_push = negative_rate * slope(score, negative_weight, group_loss);
            UNROLL for (int c = 0; c < COLUMNS; c++) change[c] = -negative_shrinks * y[c];
            UNROLL for (int i = 0; i < GROUP; i++) {
                float push = of_sample(own_push, i);
                UNROLL for (int c = 0; c < COLUMNS; c++) {
                    change[c] -= push * x[i][c];
                    moves[i][c] -= push * y[c];
                }
            }
            others.add(node, change);
        }
        UNROLL for (int i = 0; i < GROUP; i++) sources.add(of_sample(source, i), moves[i]);
        loss += is_idle ? 0 : group_loss;
        trained += !is_idle;
    }
    if (threadIdx.x % LANES < GROUP) {
        atomicAdd(losses + LOSS, (double)loss);
        atomicAdd(losses + LOSS_SAMPLES, (double)trained);
    }
}
