/* TCP's sequence numbers and timestamps, which wrap. */
#pragma once

#include "common/base.h"

/* From `start` up to, but not including, `end`. */
struct sequence_range {
    uint32_t start, end;
};

static inline bool sequence_before(uint32_t first, uint32_t second)
{
    return (int32_t)(first - second) < 0;
}

static inline bool sequence_after(uint32_t first, uint32_t second)
{
    return sequence_before(second, first);
}

static inline uint32_t sequence_earlier(uint32_t first, uint32_t second)
{
    return sequence_before(first, second) ? first : second;
}

static inline uint32_t sequence_later(uint32_t first, uint32_t second)
{
    return sequence_before(first, second) ? second : first;
}

/* How far `to` is ahead of `from`, or 0. */
static inline uint32_t sequence_distance(uint32_t from, uint32_t to)
{
    return sequence_before(from, to) ? to - from : 0;
}

/* Both bounds are included. */
static inline bool sequence_within(uint32_t sequence, uint32_t low, uint32_t high)
{
    return sequence - low <= high - low;
}
