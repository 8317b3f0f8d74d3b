/* Compressing as Kafka's clients do, for tests of the code that reads it back. */
#pragma once

#include <glib.h>

#include "storage/compression.h"

enum packing {
    PACKING_NONE,
    PACKING_GZIP,
    PACKING_SNAPPY_RAW,
    PACKING_SNAPPY_XERIAL,
    PACKING_LZ4,
    PACKING_ZSTD,
    PACKING_COUNT,
};

enum codec packing_codec(enum packing packing);

/* Adds the packed form of `plain` to `into`. */
void packing_append(GByteArray *into, enum packing packing, struct chunk plain);
