/* Compressing as Kafka's clients do. Gzip comes from zlib, so that it checks ISA-L's reader. */
#include "tests/unit/storage/packing.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

enum { XERIAL_BLOCK_BYTES = 32 * KIB, GZIP_WINDOW_BITS = 15 + 16 };

enum codec packing_codec(enum packing packing)
{
    static const enum codec codecs[] = {CODEC_NONE,   CODEC_GZIP, CODEC_SNAPPY,
                                        CODEC_SNAPPY, CODEC_LZ4,  CODEC_ZSTD};
    return codecs[packing];
}

static size_t pack_gzip(uint8_t *into, size_t room, struct chunk plain)
{
    z_stream stream = {.next_in = (uint8_t *)plain.data,
                       .avail_in = plain.length,
                       .next_out = into,
                       .avail_out = room};
    require(deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static size_t pack_snappy(uint8_t *into, size_t room, struct chunk plain)
{
    require(snappy_compress((const char *)plain.data, plain.length, (char *)into, &room) ==
            SNAPPY_OK);
    return room;
}

static size_t pack_xerial(uint8_t *into, size_t room, struct chunk plain)
{
    static const uint8_t header[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0, 0, 0, 0, 1, 0, 0, 0, 1};
    memcpy(into, header, sizeof header);
    size_t used = sizeof header;
    for (size_t done = 0; done < plain.length; done += XERIAL_BLOCK_BYTES) {
        struct chunk block = {plain.data + done,
                              least(plain.length - done, (size_t)XERIAL_BLOCK_BYTES)};
        size_t length = pack_snappy(into + used + 4, room - used - 4, block);
        store_be32(into + used, length);
        used += 4 + length;
    }
    return used;
}

static size_t pack(enum packing packing, uint8_t *into, size_t room, struct chunk plain)
{
    const LZ4F_preferences_t lz4 = {
        .frameInfo = {.blockMode = LZ4F_blockIndependent, .contentSize = plain.length}};
    switch (packing) {
    case PACKING_GZIP:
        return pack_gzip(into, room, plain);
    case PACKING_SNAPPY_RAW:
        return pack_snappy(into, room, plain);
    case PACKING_SNAPPY_XERIAL:
        return pack_xerial(into, room, plain);
    case PACKING_LZ4:
        return LZ4F_compressFrame(into, room, plain.data, plain.length, &lz4);
    case PACKING_ZSTD:
        return ZSTD_compress(into, room, plain.data, plain.length, 1);
    default:
        memcpy(into, plain.data, plain.length);
        return plain.length;
    }
}

void packing_append(GByteArray *into, enum packing packing, struct chunk plain)
{
    size_t start = into->len, room = plain.length + plain.length / 4 + KIB;
    g_byte_array_set_size(into, start + room);
    size_t length = pack(packing, into->data + start, room, plain);
    require(length <= room);
    g_byte_array_set_size(into, start + length);
}
