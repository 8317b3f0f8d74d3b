/* Big-endian integers at any alignment. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define BYTES_ACCESSORS(bits)                                           \
    static inline uint##bits##_t load_be##bits(const void *from)        \
    {                                                                   \
        uint##bits##_t value;                                           \
        memcpy(&value, from, sizeof value);                             \
        return be##bits##toh(value);                                    \
    }                                                                   \
    static inline void store_be##bits(void *into, uint##bits##_t value) \
    {                                                                   \
        value = htobe##bits(value);                                     \
        memcpy(into, &value, sizeof value);                             \
    }

BYTES_ACCESSORS(16)
BYTES_ACCESSORS(32)
BYTES_ACCESSORS(64)
