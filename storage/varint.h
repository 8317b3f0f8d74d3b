/* Writing the signed varints of a record. */
#pragma once

#include "common/base.h"

enum { VARINT_LONGEST_BYTES = 10 };

static inline uint64_t zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline uint64_t varint_size(int64_t value)
{
    return (64 - __builtin_clzll(zigzag(value) | 1) + 6) / 7;
}

static inline uint8_t *put_varint(uint8_t *cursor, int64_t value)
{
    uint64_t rest = zigzag(value);
    for (; rest >= 0x80; rest >>= 7)
        *cursor++ = (uint8_t)rest | 0x80;
    *cursor++ = (uint8_t)rest;
    return cursor;
}
