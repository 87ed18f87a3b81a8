// The sorted lists of lists.py, with the same entries. Only one warp at a time touches a list.
#pragma once
#include "compute/cuda/common.cuh"

constexpr int DISTANCE_OFFSET = 1 << 20;
constexpr u32 NO_ID = 0xffffffff;
constexpr i64 EMPTY = 0x7FEFFFFFll << 32 | NO_ID;

DEVICE int int_distance_in(i64 entry) { return (int)(entry >> 32) - DISTANCE_OFFSET; }

// The integer distance that a newcomer must be under.
DEVICE int limit_of(const i64* list, int length) { return int_distance_in(list[length - 1]); }

// Puts the points of the lanes in `offers`, which differ, in their places. Returns the new limit.
// A point that is there already is known by its id: its distance may have been rounded another way.
DEVICE int insert(i64* list, int length, int limit, u32 offers, int int_distance, u32 point) {
    for (int first = 0; first < length && offers; first += WARP) {
        u32 listed = first + lane() < length ? (u32)list[first + lane()] : NO_ID;
        for (u32 rest = offers; rest; rest &= rest - 1) {
            int from = lowest_bit(rest);
            if (__any_sync(ALL, listed == __shfl_sync(ALL, point, from))) offers ^= 1u << from;
        }
    }
    if (!offers) return limit;

    i64 entry = (i64)(int_distance + DISTANCE_OFFSET) << 32 | point;
    int place = 0;
    for (u32 rest = offers; rest; rest &= rest - 1) {
        place += __shfl_sync(ALL, entry, lowest_bit(rest)) < entry;
    }
    // From the end, each old entry moves up by the number of new ones under it.
    for (int first = (length - 1) / WARP * WARP; first >= 0; first -= WARP) {
        int at = first + lane(), rise = 0;
        i64 old = at < length ? list[at] : EMPTY;
        for (u32 rest = offers; rest; rest &= rest - 1) {
            int from = lowest_bit(rest);
            bool is_under = __shfl_sync(ALL, entry, from) < old;
            int staying = __popc(__ballot_sync(ALL, !is_under));
            rise += is_under;
            place += lane() == from ? staying : 0;
        }
        __syncwarp();
        if (rise && at + rise < length) list[at + rise] = old;
        if (__any_sync(ALL, !rise)) {  // Then all the entries before these stay too.
            place += first;
            break;
        }
    }
    __syncwarp();
    if (offers >> lane() & 1 && place < length) list[place] = entry;
    __syncwarp();
    return limit_of(list, length);
}
