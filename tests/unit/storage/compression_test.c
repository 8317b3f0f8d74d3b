/* Tests of the decompressor. */
#include <lz4frame.h>
#include <setjmp.h>
#include <stdarg.h>

#include "tests/unit/storage/packing.h"

#include <cmocka.h>

static struct decompressor *decompressor;
static uint8_t sample[3 * DECOMPRESSOR_CHUNK_BYTES + 17];

static int set_up(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < sizeof sample; i++)
        sample[i] = i % 7 ? 'a' + i / 1000 % 26 : g_rand_int(random);
    decompressor = decompressor_new();
    return 0;
}

static int tear_down(void **)
{
    decompressor_free(decompressor);
    return 0;
}

static GByteArray *pack_sample(enum packing packing, size_t length)
{
    GByteArray *packed = g_byte_array_new();
    packing_append(packed, packing, (struct chunk){sample, length});
    return packed;
}

/* Whatever comes out must be the start of the sample, and exactly `limit` bytes if it ends well. */
static enum decompressor_state unpack(enum codec codec, const uint8_t *packed, size_t length,
                                      uint64_t limit)
{
    g_autofree uint8_t *exact = g_memdup2(packed, length);
    uint64_t left = limit, total = 0;
    decompressor_start(decompressor, codec, (struct chunk){exact, length}, &left);
    for (struct chunk chunk; (chunk = decompressor_next(decompressor)).length;) {
        assert_true(total + chunk.length <= limit);
        assert_memory_equal(chunk.data, sample + total, chunk.length);
        total += chunk.length;
    }
    enum decompressor_state state = decompressor_finish(decompressor);
    if (state == DECOMPRESSOR_ENDED) {
        assert_int_equal(total, limit);
        assert_int_equal(left, 0);
    }
    return state;
}

static void every_codec_gives_back_what_went_in_up_to_the_limit(void **)
{
    const size_t lengths[] = {1, 1000, DECOMPRESSOR_CHUNK_BYTES, sizeof sample};
    for (enum packing packing = PACKING_GZIP; packing < PACKING_COUNT; packing++) {
        for (size_t i = 0; i < count_of(lengths); i++) {
            g_autoptr(GByteArray) packed = pack_sample(packing, lengths[i]);
            enum codec codec = packing_codec(packing);
            assert_int_equal(unpack(codec, packed->data, packed->len, lengths[i] - 1),
                             DECOMPRESSOR_OVER_LIMIT);
            assert_int_equal(unpack(codec, packed->data, packed->len, lengths[i]),
                             DECOMPRESSOR_ENDED);
        }
    }
}

static void input_cut_anywhere_is_damaged_and_the_next_is_unharmed(void **)
{
    for (enum packing packing = PACKING_GZIP; packing < PACKING_COUNT; packing++) {
        g_autoptr(GByteArray) packed = pack_sample(packing, 300);
        enum codec codec = packing_codec(packing);
        for (size_t length = 0; length < packed->len; length++) {
            assert_int_equal(unpack(codec, packed->data, length, 300), DECOMPRESSOR_DAMAGED);
            assert_int_equal(unpack(codec, packed->data, packed->len, 300), DECOMPRESSOR_ENDED);
        }
    }
}

static void bytes_after_the_end_are_damage(void **)
{
    for (enum packing packing = PACKING_GZIP; packing < PACKING_COUNT; packing++) {
        g_autoptr(GByteArray) packed = pack_sample(packing, 300);
        for (int extra = 0; extra < 20; extra++) {
            g_byte_array_append(packed, (const uint8_t *)"x", 1);
            assert_int_equal(unpack(packing_codec(packing), packed->data, packed->len, 300),
                             DECOMPRESSOR_DAMAGED);
        }
    }
}

static enum decompressor_state unpack_two_frames(enum packing packing)
{
    g_autoptr(GByteArray) packed = pack_sample(packing, 300);
    packing_append(packed, packing, (struct chunk){sample + 300, 200});
    return unpack(packing_codec(packing), packed->data, packed->len, 500);
}

static void a_second_frame_is_read_where_java_reads_one(void **)
{
    assert_int_equal(unpack_two_frames(PACKING_GZIP), DECOMPRESSOR_ENDED);
    assert_int_equal(unpack_two_frames(PACKING_ZSTD), DECOMPRESSOR_ENDED);
    assert_int_equal(unpack_two_frames(PACKING_LZ4), DECOMPRESSOR_DAMAGED);
}

static void a_wrong_gzip_checksum_is_damage(void **)
{
    g_autoptr(GByteArray) packed = pack_sample(PACKING_GZIP, 300);
    packed->data[packed->len - 8] ^= 1;
    assert_int_equal(unpack(CODEC_GZIP, packed->data, packed->len, 300), DECOMPRESSOR_DAMAGED);
}

static void lz4_blocks_that_depend_on_each_other_are_refused(void **)
{
    static uint8_t packed[2 * sizeof sample];
    const LZ4F_preferences_t linked = {.frameInfo.blockMode = LZ4F_blockLinked};
    size_t length = LZ4F_compressFrame(packed, sizeof packed, sample, sizeof sample, &linked);
    assert_int_equal(unpack(CODEC_LZ4, packed, length, sizeof sample), DECOMPRESSOR_DAMAGED);
}

static enum decompressor_state unpack_zstd_with_window(int window_log)
{
    /* No content size, as from a streaming writer, and one raw block of one byte. */
    const uint8_t frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3, 9, 0, 0, sample[0]};
    return unpack(CODEC_ZSTD, frame, sizeof frame, 1);
}

static void zstd_may_have_the_window_of_its_highest_level_and_no_more(void **)
{
    assert_int_equal(unpack_zstd_with_window(27), DECOMPRESSOR_ENDED);
    assert_int_equal(unpack_zstd_with_window(28), DECOMPRESSOR_OVER_LIMIT);
    assert_int_equal(unpack_zstd_with_window(20), DECOMPRESSOR_ENDED);
}

static void a_snappy_block_is_not_believed_about_its_size(void **)
{
    static uint8_t block[4 * MIB];
    memcpy(block, (uint8_t[]){0x81, 0x80, 0x80, 0x20}, 4); /* 64 MiB and a byte */
    assert_int_equal(unpack(CODEC_SNAPPY, block, 100, UINT64_MAX), DECOMPRESSOR_DAMAGED);
    assert_int_equal(unpack(CODEC_SNAPPY, block, sizeof block, UINT64_MAX),
                     DECOMPRESSOR_OVER_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_codec_gives_back_what_went_in_up_to_the_limit),
        cmocka_unit_test(input_cut_anywhere_is_damaged_and_the_next_is_unharmed),
        cmocka_unit_test(bytes_after_the_end_are_damage),
        cmocka_unit_test(a_second_frame_is_read_where_java_reads_one),
        cmocka_unit_test(a_wrong_gzip_checksum_is_damage),
        cmocka_unit_test(lz4_blocks_that_depend_on_each_other_are_refused),
        cmocka_unit_test(zstd_may_have_the_window_of_its_highest_level_and_no_more),
        cmocka_unit_test(a_snappy_block_is_not_believed_about_its_size),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
