/* Writing a batch in any codec.
 *
 * Records gather in a block, and each codec is a function that appends one block to the batch. A
 * codec's context is made when it is first needed.
 */
#include "storage/compressor.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "common/memory.h"

enum {
    BLOCK_BYTES = 64 * KIB,
    /* A buffer or context that has grown past this is not kept for the next batch. */
    KEPT_BYTES = 8 * MIB,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* the 16 asks for gzip's header */
    GZIP_MEMORY_LEVEL = 8,
    /* Kafka's default level, at which it uses the fast compressor. */
    LZ4_FAST_LEVEL = 9,
    /* Left alone, zstd's top levels take 700 MiB for a stream of unknown size. */
    ZSTD_FIRST_COSTLY_LEVEL = 10,
    ZSTD_COSTLY_TABLE_LOG = 21,
};

static const uint8_t XERIAL_HEADER[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0,
                                        0,    0,   0,   1,   0,   0,   0,   1};

struct compressor {
    enum codec codec;
    int level;
    bool begun; /* a block has been written */

    uint8_t *batch;
    size_t length, capacity, max_bytes;

    z_stream *gzip;
    int gzip_level;
    LZ4F_cctx *lz4;
    ZSTD_CCtx *zstd;

    size_t block_length;
    uint8_t block[BLOCK_BYTES];
};

/* The end of the batch, with room for `count` bytes. */
static uint8_t *reserve(struct compressor *compressor, size_t count)
{
    if (compressor->length + count > compressor->capacity) {
        compressor->capacity = greatest(compressor->length + count,
                                        least(2 * compressor->capacity, compressor->max_bytes));
        compressor->batch = memory_resize(compressor->batch, compressor->capacity, 1);
    }
    return compressor->batch + compressor->length;
}

static void append(struct compressor *compressor, const uint8_t *bytes, size_t count)
{
    memcpy(reserve(compressor, count), bytes, count);
    compressor->length += count;
}

static void write_plain(struct compressor *compressor, bool last)
{
    (void)last;
    append(compressor, compressor->block, compressor->block_length);
}

static void free_gzip(struct compressor *compressor)
{
    if (compressor->gzip)
        deflateEnd(compressor->gzip);
    free(compressor->gzip);
}

static void begin_gzip(struct compressor *compressor)
{
    if (compressor->gzip && compressor->gzip_level == compressor->level) {
        deflateReset(compressor->gzip);
        return;
    }
    free_gzip(compressor);
    compressor->gzip = memory_new(z_stream);
    compressor->gzip_level = compressor->level;
    require(deflateInit2(compressor->gzip, compressor->level, Z_DEFLATED, GZIP_WINDOW_BITS,
                         GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
}

static void write_gzip(struct compressor *compressor, bool last)
{
    if (!compressor->begun)
        begin_gzip(compressor);
    z_stream *gzip = compressor->gzip;
    gzip->next_in = compressor->block;
    gzip->avail_in = compressor->block_length;
    do {
        gzip->next_out = reserve(compressor, BLOCK_BYTES);
        gzip->avail_out = BLOCK_BYTES;
        require(deflate(gzip, last ? Z_FINISH : Z_NO_FLUSH) != Z_STREAM_ERROR);
        compressor->length += BLOCK_BYTES - gzip->avail_out;
    } while (!gzip->avail_out);
}

static void write_snappy(struct compressor *compressor, bool last)
{
    (void)last;
    if (!compressor->begun)
        append(compressor, XERIAL_HEADER, sizeof XERIAL_HEADER);
    size_t length = snappy_max_compressed_length(compressor->block_length);
    uint8_t *end = reserve(compressor, sizeof(uint32_t) + length);
    require(snappy_compress((const char *)compressor->block, compressor->block_length,
                            (char *)end + sizeof(uint32_t), &length) == SNAPPY_OK);
    store_be32(end, length);
    compressor->length += sizeof(uint32_t) + length;
}

static void count_lz4(struct compressor *compressor, size_t written)
{
    require(!LZ4F_isError(written));
    compressor->length += written;
}

static void write_lz4(struct compressor *compressor, bool last)
{
    const LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent},
        .compressionLevel = compressor->level == LZ4_FAST_LEVEL ? 0 : compressor->level,
        .autoFlush = true,
    };
    size_t room = LZ4F_HEADER_SIZE_MAX + LZ4F_compressBound(compressor->block_length, &preferences);
    if (!compressor->lz4)
        require(!LZ4F_isError(LZ4F_createCompressionContext(&compressor->lz4, LZ4F_VERSION)));
    LZ4F_cctx *lz4 = compressor->lz4;
    if (!compressor->begun)
        count_lz4(compressor,
                  LZ4F_compressBegin(lz4, reserve(compressor, room), room, &preferences));
    count_lz4(compressor, LZ4F_compressUpdate(lz4, reserve(compressor, room), room,
                                              compressor->block, compressor->block_length, NULL));
    if (last)
        count_lz4(compressor, LZ4F_compressEnd(lz4, reserve(compressor, room), room, NULL));
}

static void begin_zstd(struct compressor *compressor)
{
    if (!compressor->zstd)
        compressor->zstd = ZSTD_createCCtx();
    ZSTD_CCtx *zstd = compressor->zstd;
    require(zstd);
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, compressor->level);
    if (compressor->level >= ZSTD_FIRST_COSTLY_LEVEL) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, ZSTD_COSTLY_TABLE_LOG);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, ZSTD_COSTLY_TABLE_LOG);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, ZSTD_COSTLY_TABLE_LOG);
    }
}

static void write_zstd(struct compressor *compressor, bool last)
{
    if (!compressor->begun)
        begin_zstd(compressor);
    ZSTD_inBuffer from = {.src = compressor->block, .size = compressor->block_length};
    size_t unwritten;
    do {
        ZSTD_outBuffer into = {.dst = reserve(compressor, BLOCK_BYTES), .size = BLOCK_BYTES};
        unwritten = ZSTD_compressStream2(compressor->zstd, &into, &from,
                                         last ? ZSTD_e_end : ZSTD_e_continue);
        require(!ZSTD_isError(unwritten));
        compressor->length += into.pos;
    } while (last ? unwritten > 0 : from.pos < from.size);
}

static void (*const WRITERS[])(struct compressor *compressor, bool last) = {
    [CODEC_NONE] = write_plain, [CODEC_GZIP] = write_gzip, [CODEC_SNAPPY] = write_snappy,
    [CODEC_LZ4] = write_lz4,    [CODEC_ZSTD] = write_zstd,
};

static bool fits(const struct compressor *compressor)
{
    return compressor->length <= compressor->max_bytes;
}

static void write_block(struct compressor *compressor, bool last)
{
    if (fits(compressor))
        WRITERS[compressor->codec](compressor, last);
    compressor->begun = true;
    compressor->block_length = 0;
}

struct compressor *compressor_new(void)
{
    return memory_new(struct compressor);
}

void compressor_free(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    LZ4F_freeCompressionContext(compressor->lz4);
    free_gzip(compressor);
    free(compressor->batch);
    free(compressor);
}

void compressor_start(struct compressor *compressor, enum codec codec, int level,
                      uint32_t max_batch_bytes)
{
    require(codec < count_of(WRITERS));
    compressor->codec = codec;
    compressor->level = level;
    compressor->begun = false;
    compressor->length = BATCH_HEADER_BYTES;
    compressor->max_bytes = least(max_batch_bytes, (uint32_t)INT32_MAX);
    compressor->block_length = 0;
}

bool compressor_add(struct compressor *compressor, struct chunk records)
{
    while (records.length && fits(compressor)) {
        /* A full block waits for more, so that the last block is never an empty one. */
        if (compressor->block_length == BLOCK_BYTES)
            write_block(compressor, false);
        size_t count = least(records.length, BLOCK_BYTES - compressor->block_length);
        memcpy(compressor->block + compressor->block_length, records.data, count);
        compressor->block_length += count;
        records = (struct chunk){records.data + count, records.length - count};
    }
    return fits(compressor);
}

uint8_t *compressor_finish(struct compressor *compressor, const uint8_t *header)
{
    write_block(compressor, true);
    if (!fits(compressor))
        return NULL;
    uint8_t *batch = compressor->batch;
    memcpy(batch, header, BATCH_HEADER_BYTES);
    store_be32(batch + BATCH_LENGTH, compressor->length - BATCH_LEADER_EPOCH);
    store_be16(batch + BATCH_ATTRIBUTES,
               (batch_attributes(header) & ~BATCH_CODEC_MASK) | compressor->codec);
    batch_update_crc(batch);
    return batch;
}

void compressor_rest(struct compressor *compressor)
{
    if (compressor->capacity > KEPT_BYTES) {
        free(compressor->batch);
        compressor->batch = NULL;
        compressor->capacity = 0;
    }
    if (ZSTD_sizeof_CCtx(compressor->zstd) > KEPT_BYTES) {
        ZSTD_freeCCtx(compressor->zstd);
        compressor->zstd = NULL;
    }
}
