/* Decompressing the records of a batch, a chunk at a time, in bounded memory.
 *
 * One thread uses a decompressor, for one batch after another. It accepts only what Kafka's Java
 * client can read back.
 */
#pragma once

#include "storage/batch.h"

enum {
    /* The size of a chunk, but for snappy, whose blocks can only be inflated whole. */
    DECOMPRESSOR_CHUNK_BYTES = 128 * KIB,
    DECOMPRESSOR_MAX_SNAPPY_BLOCK_BYTES = 64 * MIB,
    /* 128 MiB, which is what zstd's highest level asks for. */
    DECOMPRESSOR_MAX_ZSTD_WINDOW_LOG = 27,
};

enum decompressor_state {
    DECOMPRESSOR_READING,
    DECOMPRESSOR_ENDED,
    DECOMPRESSOR_DAMAGED,
    DECOMPRESSOR_OVER_LIMIT, /* past the caller's limit, or one of those above */
};

struct chunk {
    const uint8_t *data;
    size_t length;
};

struct decompressor;

struct decompressor *decompressor_new(void);
void decompressor_free(struct decompressor *decompressor);

/* Starts on `input`, with any codec but none. What comes out is subtracted from `*bytes_left`. Both
 * must last until decompressor_finish. */
void decompressor_start(struct decompressor *decompressor, enum codec codec, struct chunk input,
                        uint64_t *bytes_left);

/* The next bytes, valid until the next call. Empty at the end, and after a fault. */
struct chunk decompressor_next(struct decompressor *decompressor);

/* Says how far it got, and gives back the memory that an unusual batch took. */
enum decompressor_state decompressor_finish(struct decompressor *decompressor);
