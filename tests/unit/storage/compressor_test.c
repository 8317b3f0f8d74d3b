/* Tests of the compressor and of the scanner, each by way of the other and of Kafka's packings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "storage/batch_builder.h"
#include "storage/compressor.h"
#include "storage/records_scanner.h"
#include "tests/unit/storage/packing.h"

#include <cmocka.h>

enum { RECORDS = 300, BASE_OFFSET = 1000, BASE_TIME = 5000, BLOCK_BYTES = 64 * KIB };

static const int DEFAULT_LEVELS[] = {[CODEC_GZIP] = -1, [CODEC_LZ4] = 9, [CODEC_ZSTD] = 3};

static uint8_t noise[300 * KIB];
static struct compressor *compressor;
static struct records_scanner *scanner;

/* Some have no key or no value, and two are longer than a decompressor's chunk. */
static struct batch_record record_at(int index)
{
    return (struct batch_record){
        .timestamp = BASE_TIME + (index % 2 ? -index : index),
        .key = index % 5 ? noise + index : NULL,
        .key_length = index % 5 ? index % 9 : 0,
        .value = index % 7 ? noise : NULL,
        .value_length = index % 7 == 0     ? 0
                        : index % 150 == 1 ? sizeof noise
                                           : (size_t)index * 11,
    };
}

static uint8_t *plain_batch(void)
{
    struct batch_builder builder = {};
    for (int i = 0; i < RECORDS; i++) {
        struct batch_record record = record_at(i);
        batch_builder_add(&builder, &record);
    }
    uint8_t *batch = batch_builder_finish(&builder, &(struct batch_producer){7, 8, 9, 0});
    store_be64(batch + BATCH_BASE_OFFSET, BASE_OFFSET);
    return batch;
}

static struct chunk records_of(const uint8_t *batch)
{
    return (struct chunk){batch + BATCH_HEADER_BYTES, batch_size(batch) - BATCH_HEADER_BYTES};
}

static void assert_field(struct chunk field, const void *data, size_t length)
{
    assert_int_equal(field.data == NULL, data == NULL);
    assert_int_equal(field.length, length);
    if (length)
        assert_memory_equal(field.data, data, length);
}

/* Scans a batch that has every `step`th record. */
static void assert_records(const uint8_t *batch, int step)
{
    struct scanned_record found;
    records_scanner_start(scanner, batch);
    for (int i = 0; i < RECORDS; i += step) {
        struct batch_record expected = record_at(i);
        assert_int_equal(records_scanner_next(scanner, &found), 1);
        assert_int_equal(found.offset, BASE_OFFSET + i);
        assert_int_equal(found.timestamp, expected.timestamp);
        assert_field(found.key, expected.key, expected.key_length);
        assert_field(found.value, expected.value, expected.value_length);
    }
    assert_int_equal(records_scanner_next(scanner, &found), 0);
}

static uint8_t *compress(const uint8_t *plain, enum codec codec, uint32_t max_bytes)
{
    compressor_start(compressor, codec, DEFAULT_LEVELS[codec], max_bytes);
    compressor_add(compressor, records_of(plain));
    return compressor_finish(compressor, plain);
}

static void the_scanner_reads_every_packing(void **)
{
    g_autofree uint8_t *plain = plain_batch();
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        g_autoptr(GByteArray) batch =
            g_byte_array_append(g_byte_array_new(), plain, BATCH_HEADER_BYTES);
        packing_append(batch, packing, records_of(plain));
        store_be32(batch->data + BATCH_LENGTH, batch->len - BATCH_LEADER_EPOCH);
        store_be16(batch->data + BATCH_ATTRIBUTES, packing_codec(packing));

        struct scanned_record first;
        records_scanner_start(scanner, batch->data);
        assert_int_equal(records_scanner_next(scanner, &first), 1);
        assert_records(batch->data, 1);
    }
}

static void some_records_of_a_batch_make_a_new_one_in_every_codec(void **)
{
    g_autofree uint8_t *plain = plain_batch();
    uint8_t header[BATCH_HEADER_BYTES];
    memcpy(header, plain, sizeof header);
    store_be32(header + BATCH_RECORD_COUNT, RECORDS / 2);
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
        compressor_start(compressor, codec, DEFAULT_LEVELS[codec], UINT32_MAX);
        records_scanner_start(scanner, plain);
        for (struct scanned_record record; records_scanner_next(scanner, &record) == 1;)
            if (record.offset % 2 == 0)
                assert_true(compressor_add(compressor, record.bytes));
        const uint8_t *batch = compressor_finish(compressor, header);
        assert_int_equal(batch_codec(batch), codec);
        assert_int_equal(batch_producer_id(batch), 7);
        assert_true(batch_crc_matches(batch));
        assert_records(batch, 2);
    }
}

static void the_limit_is_exact_and_a_refused_batch_leaves_no_trace(void **)
{
    g_autofree uint8_t *plain = plain_batch();
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
        uint32_t size = batch_size(compress(plain, codec, UINT32_MAX));
        assert_null(compress(plain, codec, size - 1));
        assert_null(compress(plain, codec, 0));
        assert_null(compress(plain, codec, KIB));
        compressor_rest(compressor);
        assert_records(compress(plain, codec, size), 1);
    }
}

static void records_may_end_on_either_side_of_a_block(void **)
{
    for (uint32_t length = BLOCK_BYTES - 16; length < BLOCK_BYTES; length++) {
        struct batch_builder builder = {};
        batch_builder_add(&builder, &(struct batch_record){.value = noise, .value_length = length});
        g_autofree uint8_t *plain = batch_builder_finish(&builder, NULL);
        for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
            struct scanned_record record;
            records_scanner_start(scanner, compress(plain, codec, UINT32_MAX));
            assert_int_equal(records_scanner_next(scanner, &record), 1);
            assert_field(record.value, noise, length);
            assert_int_equal(records_scanner_next(scanner, &record), 0);
        }
    }
}

static int scan_to_the_end(const uint8_t *batch)
{
    struct scanned_record record;
    int result;
    records_scanner_start(scanner, batch);
    while ((result = records_scanner_next(scanner, &record)) == 1)
        continue;
    return result;
}

static void a_damaged_batch_ends_in_an_error(void **)
{
    g_autofree uint8_t *plain = plain_batch();
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
        uint8_t *batch = compress(plain, codec, UINT32_MAX);
        for (int count = RECORDS - 1; count <= RECORDS + 1; count++) {
            store_be32(batch + BATCH_RECORD_COUNT, count);
            assert_int_equal(scan_to_the_end(batch), count == RECORDS ? 0 : -1);
        }
        store_be32(batch + BATCH_RECORD_COUNT, RECORDS);
        store_be32(batch + BATCH_LENGTH, batch_size(batch) / 2);
        assert_int_equal(scan_to_the_end(batch), -1);
        store_be16(batch + BATCH_ATTRIBUTES, CODEC_ZSTD + 1);
        assert_int_equal(scan_to_the_end(batch), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_scanner_reads_every_packing),
        cmocka_unit_test(some_records_of_a_batch_make_a_new_one_in_every_codec),
        cmocka_unit_test(the_limit_is_exact_and_a_refused_batch_leaves_no_trace),
        cmocka_unit_test(records_may_end_on_either_side_of_a_block),
        cmocka_unit_test(a_damaged_batch_ends_in_an_error),
    };
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = g_rand_int(dice);
    compressor = compressor_new();
    scanner = records_scanner_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    records_scanner_free(scanner);
    compressor_free(compressor);
    return failures;
}
