/* A set of offsets within a range, at one bit each. One thread uses it at a time. */
#pragma once

#include <string.h>

#include "common/memory.h"

enum { OFFSET_SET_WORD_BITS = 64 };

/* Zeroed, it is ready to be reset. */
struct offset_set {
    int64_t first;
    uint64_t *words;
    size_t capacity;
};

static inline void offset_set_release(struct offset_set *set)
{
    free(set->words);
    *set = (struct offset_set){};
}

/* Empties it, with room for the offsets from `first` to before `end`. */
static inline void offset_set_reset(struct offset_set *set, int64_t first, int64_t end)
{
    size_t count = (end - first) / OFFSET_SET_WORD_BITS + 1;
    if (!set->words || count > set->capacity) {
        offset_set_release(set);
        set->words = memory_zeroed(count, sizeof *set->words);
        set->capacity = count;
    } else {
        memset(set->words, 0, count * sizeof *set->words);
    }
    set->first = first;
}

static inline void offset_set_put(struct offset_set *set, int64_t offset, bool member)
{
    uint64_t place = offset - set->first;
    uint64_t *word = &set->words[place / OFFSET_SET_WORD_BITS];
    uint64_t bit = UINT64_C(1) << place % OFFSET_SET_WORD_BITS;
    *word = member ? *word | bit : *word & ~bit;
}

static inline bool offset_set_has(const struct offset_set *set, int64_t offset)
{
    uint64_t place = offset - set->first;
    return set->words[place / OFFSET_SET_WORD_BITS] >> place % OFFSET_SET_WORD_BITS & 1;
}

/* How many members there are from `from` to before `end`. */
static inline int64_t offset_set_count(const struct offset_set *set, int64_t from, int64_t end)
{
    int64_t count = 0;
    for (uint64_t place = from - set->first, left = end - from; left > 0;) {
        uint64_t shift = place % OFFSET_SET_WORD_BITS;
        uint64_t taken = least(left, OFFSET_SET_WORD_BITS - shift);
        uint64_t word = set->words[place / OFFSET_SET_WORD_BITS] >> shift;
        count += __builtin_popcountll(word << (OFFSET_SET_WORD_BITS - taken));
        place += taken;
        left -= taken;
    }
    return count;
}
