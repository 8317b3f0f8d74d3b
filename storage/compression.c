/* Decompressing the records of a batch.
 *
 * Each codec is a step function, which moves some input to the buffer and returns the new state.
 * A codec's context is made when it is first needed.
 */
#include "storage/compression.h"

#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "common/memory.h"

enum {
    /* A buffer or context that has grown past this is not kept for the next batch. */
    KEPT_BYTES = 12 * MIB,
    /* Snappy's best is a copy of 64 bytes, written in 3. */
    SNAPPY_MAX_RATIO = 22,
    XERIAL_HEADER_BYTES = 16,
    XERIAL_VERSION = 8,
    LZ4_FLAGS = 4,
    LZ4_INDEPENDENT_BLOCKS = 0x20,
    LZ4_DICTIONARY = 0x01,
};

static const uint8_t XERIAL_MAGIC[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0};
static const uint8_t LZ4_MAGIC[] = {0x04, 0x22, 0x4d, 0x18};
static const uint8_t ZSTD_MAGIC[] = {0x28, 0xb5, 0x2f, 0xfd};

struct decompressor {
    enum codec codec;
    enum decompressor_state state;
    struct chunk input; /* what is left of it */
    bool in_frame;      /* past the start of a gzip member, a xerial stream or a frame */
    uint64_t *bytes_left;

    uint8_t *buffer;
    size_t capacity, filled;

    struct inflate_state *gzip;
    LZ4F_dctx *lz4;
    ZSTD_DCtx *zstd;
};

static void consume(struct decompressor *decompressor, size_t count)
{
    decompressor->input.data += count;
    decompressor->input.length -= count;
}

static bool starts_with(struct chunk input, const uint8_t *magic, size_t length)
{
    return input.length >= length && memcmp(input.data, magic, length) == 0;
}

static void resize_buffer(struct decompressor *decompressor, size_t capacity)
{
    free(decompressor->buffer);
    decompressor->buffer = memory_alloc(capacity);
    decompressor->capacity = capacity;
}

/* Another frame may follow. */
static enum decompressor_state end_frame(struct decompressor *decompressor)
{
    decompressor->in_frame = false;
    return decompressor->input.length ? DECOMPRESSOR_READING : DECOMPRESSOR_ENDED;
}

static enum decompressor_state step_gzip(struct decompressor *decompressor)
{
    if (!decompressor->gzip)
        decompressor->gzip = memory_new(struct inflate_state);
    struct inflate_state *gzip = decompressor->gzip;
    if (!decompressor->in_frame) {
        isal_inflate_init(gzip);
        gzip->crc_flag = ISAL_GZIP;
        decompressor->in_frame = true;
    }

    gzip->next_in = (uint8_t *)decompressor->input.data;
    gzip->avail_in = decompressor->input.length;
    gzip->next_out = decompressor->buffer;
    gzip->avail_out = DECOMPRESSOR_CHUNK_BYTES;
    if (isal_inflate(gzip) != ISAL_DECOMP_OK)
        return DECOMPRESSOR_DAMAGED;
    consume(decompressor, decompressor->input.length - gzip->avail_in);
    decompressor->filled = DECOMPRESSOR_CHUNK_BYTES - gzip->avail_out;
    return gzip->block_state == ISAL_BLOCK_FINISH ? end_frame(decompressor) : DECOMPRESSOR_READING;
}

static enum decompressor_state inflate_snappy_block(struct decompressor *decompressor,
                                                    size_t length)
{
    const char *block = (const char *)decompressor->input.data;
    size_t inflated;
    if (length > decompressor->input.length ||
        snappy_uncompressed_length(block, length, &inflated) != SNAPPY_OK ||
        inflated > length * SNAPPY_MAX_RATIO)
        return DECOMPRESSOR_DAMAGED;
    if (inflated > DECOMPRESSOR_MAX_SNAPPY_BLOCK_BYTES || inflated > *decompressor->bytes_left)
        return DECOMPRESSOR_OVER_LIMIT;
    if (inflated > decompressor->capacity)
        resize_buffer(decompressor, inflated);
    if (snappy_uncompress(block, length, (char *)decompressor->buffer, &inflated) != SNAPPY_OK)
        return DECOMPRESSOR_DAMAGED;

    consume(decompressor, length);
    decompressor->filled = inflated;
    return decompressor->input.length ? DECOMPRESSOR_READING : DECOMPRESSOR_ENDED;
}

/* librdkafka sends one raw block. Java sends xerial's header, then blocks with their lengths. */
static enum decompressor_state step_snappy(struct decompressor *decompressor)
{
    struct chunk *input = &decompressor->input;
    if (!decompressor->in_frame) {
        if (!starts_with(*input, XERIAL_MAGIC, sizeof XERIAL_MAGIC))
            return inflate_snappy_block(decompressor, input->length);
        if (input->length < XERIAL_HEADER_BYTES ||
            (int32_t)load_be32(input->data + XERIAL_VERSION) < 1)
            return DECOMPRESSOR_DAMAGED;
        consume(decompressor, XERIAL_HEADER_BYTES);
        decompressor->in_frame = true;
    }

    if (input->length < sizeof(uint32_t))
        return DECOMPRESSOR_DAMAGED;
    uint32_t length = load_be32(input->data);
    consume(decompressor, sizeof length);
    return inflate_snappy_block(decompressor, length);
}

/* Java reads one frame, of independent blocks with no dictionary. */
static enum decompressor_state step_lz4(struct decompressor *decompressor)
{
    struct chunk input = decompressor->input;
    if (!decompressor->lz4)
        require(!LZ4F_isError(LZ4F_createDecompressionContext(&decompressor->lz4, LZ4F_VERSION)));
    if (!decompressor->in_frame) {
        if (!starts_with(input, LZ4_MAGIC, sizeof LZ4_MAGIC) || input.length <= LZ4_FLAGS ||
            (input.data[LZ4_FLAGS] & (LZ4_INDEPENDENT_BLOCKS | LZ4_DICTIONARY)) !=
                LZ4_INDEPENDENT_BLOCKS)
            return DECOMPRESSOR_DAMAGED;
        decompressor->in_frame = true;
    }

    size_t filled = DECOMPRESSOR_CHUNK_BYTES;
    size_t wanted = LZ4F_decompress(decompressor->lz4, decompressor->buffer, &filled, input.data,
                                    &input.length, NULL);
    if (LZ4F_isError(wanted))
        return DECOMPRESSOR_DAMAGED;
    consume(decompressor, input.length);
    decompressor->filled = filled;
    if (wanted)
        return DECOMPRESSOR_READING;
    return decompressor->input.length ? DECOMPRESSOR_DAMAGED : DECOMPRESSOR_ENDED;
}

static enum decompressor_state step_zstd(struct decompressor *decompressor)
{
    if (!decompressor->zstd) {
        decompressor->zstd = ZSTD_createDCtx();
        require(decompressor->zstd);
        ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax,
                               DECOMPRESSOR_MAX_ZSTD_WINDOW_LOG);
    }
    if (!decompressor->in_frame) {
        /* The library also knows zstd's draft formats, to which the window limit does not apply. */
        if (!starts_with(decompressor->input, ZSTD_MAGIC, sizeof ZSTD_MAGIC))
            return DECOMPRESSOR_DAMAGED;
        ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
        decompressor->in_frame = true;
    }

    ZSTD_inBuffer from = {.src = decompressor->input.data, .size = decompressor->input.length};
    ZSTD_outBuffer into = {.dst = decompressor->buffer, .size = DECOMPRESSOR_CHUNK_BYTES};
    size_t wanted = ZSTD_decompressStream(decompressor->zstd, &into, &from);
    if (ZSTD_getErrorCode(wanted) == ZSTD_error_frameParameter_windowTooLarge)
        return DECOMPRESSOR_OVER_LIMIT;
    if (ZSTD_isError(wanted))
        return DECOMPRESSOR_DAMAGED;
    consume(decompressor, from.pos);
    decompressor->filled = into.pos;
    return wanted ? DECOMPRESSOR_READING : end_frame(decompressor);
}

static enum decompressor_state (*const STEPS[])(struct decompressor *decompressor) = {
    [CODEC_GZIP] = step_gzip,
    [CODEC_SNAPPY] = step_snappy,
    [CODEC_LZ4] = step_lz4,
    [CODEC_ZSTD] = step_zstd,
};

struct decompressor *decompressor_new(void)
{
    struct decompressor *decompressor = memory_isolated(sizeof *decompressor);
    resize_buffer(decompressor, DECOMPRESSOR_CHUNK_BYTES);
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
    ZSTD_freeDCtx(decompressor->zstd);
    LZ4F_freeDecompressionContext(decompressor->lz4);
    free(decompressor->gzip);
    free(decompressor->buffer);
    free(decompressor);
}

void decompressor_start(struct decompressor *decompressor, enum codec codec, struct chunk input,
                        uint64_t *bytes_left)
{
    require(codec < count_of(STEPS) && STEPS[codec] && input.length <= UINT32_MAX);
    decompressor->codec = codec;
    decompressor->state = DECOMPRESSOR_READING;
    decompressor->input = input;
    decompressor->in_frame = false;
    decompressor->bytes_left = bytes_left;
}

struct chunk decompressor_next(struct decompressor *decompressor)
{
    decompressor->filled = 0;
    while (decompressor->state == DECOMPRESSOR_READING && !decompressor->filled) {
        size_t unread = decompressor->input.length;
        decompressor->state = STEPS[decompressor->codec](decompressor);
        bool stuck = !decompressor->filled && decompressor->input.length == unread;
        if (decompressor->state == DECOMPRESSOR_READING && stuck)
            decompressor->state = DECOMPRESSOR_DAMAGED; /* cut short */
    }

    if (decompressor->filled > *decompressor->bytes_left)
        decompressor->state = DECOMPRESSOR_OVER_LIMIT;
    *decompressor->bytes_left -= least(decompressor->filled, *decompressor->bytes_left);
    if (decompressor->state != DECOMPRESSOR_READING && decompressor->state != DECOMPRESSOR_ENDED)
        decompressor->filled = 0;
    return (struct chunk){decompressor->buffer, decompressor->filled};
}

enum decompressor_state decompressor_finish(struct decompressor *decompressor)
{
    if (decompressor->capacity > KEPT_BYTES)
        resize_buffer(decompressor, DECOMPRESSOR_CHUNK_BYTES);
    if (decompressor->codec == CODEC_ZSTD && ZSTD_sizeof_DCtx(decompressor->zstd) > KEPT_BYTES) {
        ZSTD_freeDCtx(decompressor->zstd);
        decompressor->zstd = NULL;
    }
    /* liblz4's own reset keeps the size that an unfinished frame claimed, and fails the next. */
    if (decompressor->codec == CODEC_LZ4 && decompressor->state != DECOMPRESSOR_ENDED) {
        LZ4F_freeDecompressionContext(decompressor->lz4);
        decompressor->lz4 = NULL;
    }
    return decompressor->state;
}
