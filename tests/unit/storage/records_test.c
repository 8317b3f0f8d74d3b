/* Tests of batch checking and of finding records by time. */
#include <setjmp.h>
#include <stdarg.h>

#include "storage/batch_builder.h"
#include "storage/records.h"
#include "tests/unit/storage/packing.h"

#include <cmocka.h>

#define NOW_MS INT64_C(1700000000000)
#define BYTES(...) \
    ((struct chunk){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

static struct records_reader *reader;
static struct records_rules rules;
static const uint8_t zeros[8 * MIB];

static int set_up(void **)
{
    reader = records_reader_new();
    rules = (struct records_rules){
        .max_batch_bytes = MIB,
        .allows_zstd = true,
        .now_ms = NOW_MS,
        .timestamp_before_max_ms = INT64_MAX,
        .timestamp_after_max_ms = INT64_MAX,
        .inflate_bytes_left = UINT64_MAX,
    };
    return 0;
}

static int tear_down(void **)
{
    records_reader_free(reader);
    return 0;
}

/* A record for each letter: 'k' has a key and '-' has none. */
static uint8_t *batch_of(const char *keys, const int64_t *timestamps)
{
    struct batch_builder builder = {};
    for (size_t i = 0; keys[i]; i++) {
        struct batch_record record = {timestamps ? timestamps[i] : NOW_MS,
                                      keys[i] == 'k' ? "key" : NULL, 3, zeros, 100};
        batch_builder_add(&builder, &record);
    }
    return batch_builder_finish(&builder, NULL);
}

static struct chunk records_of(const uint8_t *batch)
{
    return (struct chunk){batch + BATCH_HEADER_BYTES, batch_size(batch) - BATCH_HEADER_BYTES};
}

/* The header of `model` over other records, in an allocation of the exact size. */
static uint8_t *repack(const uint8_t *model, enum packing packing, struct chunk records)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_byte_array_append(bytes, model, BATCH_HEADER_BYTES);
    packing_append(bytes, packing, records);
    store_be32(bytes->data + BATCH_LENGTH, bytes->len - BATCH_LEADER_EPOCH);
    store_be16(bytes->data + BATCH_ATTRIBUTES, batch_attributes(model) | packing_codec(packing));
    batch_update_crc(bytes->data);
    return g_memdup2(bytes->data, bytes->len);
}

static struct records_verdict check_bytes(uint8_t *batch, uint32_t length)
{
    struct records_verdict verdict = records_check(reader, batch, length, &rules);
    assert_int_equal(verdict.reason != NULL, verdict.error != ERR_NONE);
    return verdict;
}

static enum kafka_error check(uint8_t *batch)
{
    return check_bytes(batch, batch_size(batch)).error;
}

static void expect_with_every_codec(const uint8_t *model, struct chunk records,
                                    enum kafka_error error, int32_t record_index)
{
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        g_autofree uint8_t *batch = repack(model, packing, records);
        struct records_verdict verdict = check_bytes(batch, batch_size(batch));
        assert_int_equal(verdict.error, error);
        assert_int_equal(verdict.record_index, record_index);
    }
}

static void expect_records(const char *keys, const int64_t *timestamps, enum kafka_error error,
                           int32_t record_index)
{
    g_autofree uint8_t *batch = batch_of(keys, timestamps);
    expect_with_every_codec(batch, records_of(batch), error, record_index);
}

static void a_sound_batch_passes_unchanged_with_every_codec(void **)
{
    g_autofree uint8_t *plain = batch_of("k-k", (int64_t[]){NOW_MS, NOW_MS + 100000, 5});
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        g_autofree uint8_t *batch = repack(plain, packing, records_of(plain));
        g_autofree uint8_t *before = g_memdup2(batch, batch_size(batch));
        rules.inflate_bytes_left = MIB;
        assert_int_equal(check(batch), ERR_NONE);
        assert_memory_equal(batch, before, batch_size(before));
        assert_int_equal(MIB - rules.inflate_bytes_left, packing ? records_of(plain).length : 0);
    }
}

static void each_fault_in_the_header_gets_its_code(void **)
{
    const struct {
        int position;
        struct chunk bytes;
        enum kafka_error error;
    } cases[] = {
        {BATCH_BASE_OFFSET + 7, BYTES(1), ERR_INVALID_RECORD},
        {BATCH_LENGTH, BYTES(0, 0, 0, 13), ERR_CORRUPT_MESSAGE},
        {BATCH_LENGTH, BYTES(0, 0, 0, 48), ERR_CORRUPT_MESSAGE},
        {BATCH_LENGTH, BYTES(0xff), ERR_CORRUPT_MESSAGE},
        {BATCH_LENGTH, BYTES(0x7f), ERR_INVALID_RECORD},
        {BATCH_LEADER_EPOCH, BYTES(0, 0, 0, 9), ERR_NONE},
        {BATCH_MAGIC, BYTES(0), ERR_INVALID_RECORD},
        {BATCH_MAGIC, BYTES(1), ERR_INVALID_RECORD},
        {BATCH_MAGIC, BYTES(3), ERR_CORRUPT_MESSAGE},
        {BATCH_MAGIC, BYTES(0xff), ERR_CORRUPT_MESSAGE},
        {BATCH_ATTRIBUTES, BYTES(0, 5), ERR_INVALID_RECORD},
        {BATCH_ATTRIBUTES, BYTES(0, CODEC_GZIP), ERR_INVALID_RECORD},
        {BATCH_ATTRIBUTES, BYTES(0, BATCH_CONTROL | BATCH_TRANSACTIONAL), ERR_INVALID_RECORD},
        {BATCH_ATTRIBUTES, BYTES(0, BATCH_TRANSACTIONAL), ERR_INVALID_TXN_STATE},
        {BATCH_LAST_OFFSET_DELTA, BYTES(0, 0, 0, 3), ERR_INVALID_RECORD},
        {BATCH_LAST_OFFSET_DELTA, BYTES(0xff), ERR_INVALID_RECORD},
        {BATCH_PRODUCER_ID, BYTES(0), ERR_INVALID_RECORD},
        {BATCH_PRODUCER_ID, BYTES(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), ERR_NONE},
        {BATCH_RECORD_COUNT, BYTES(0, 0, 0, 0), ERR_INVALID_RECORD},
        {BATCH_RECORD_COUNT, BYTES(0x80, 0, 0, 0), ERR_INVALID_RECORD},
    };
    for (size_t i = 0; i < count_of(cases); i++) {
        g_autofree uint8_t *batch = batch_of("kkk", NULL);
        uint32_t length = batch_size(batch);
        memcpy(batch + cases[i].position, cases[i].bytes.data, cases[i].bytes.length);
        if (batch_size(batch) == length)
            batch_update_crc(batch);
        enum kafka_error error = check_bytes(batch, length).error;
        if (error != cases[i].error)
            fail_msg("case %zu gave %s", i, kafka_error_name(error));
    }
}

static void anything_but_one_whole_batch_is_invalid(void **)
{
    g_autofree uint8_t *batch = batch_of("k", NULL);
    uint32_t size = batch_size(batch);
    for (uint32_t length = 0; length <= 2 * size; length++) {
        g_autofree uint8_t *bytes = g_malloc(length);
        for (uint32_t i = 0; i < length; i++)
            bytes[i] = batch[i % size];
        assert_int_equal(check_bytes(bytes, length).error,
                         length == size ? ERR_NONE : ERR_INVALID_RECORD);
    }
}

static void a_changed_byte_is_corruption(void **)
{
    g_autofree uint8_t *batch = batch_of("k", NULL);
    for (uint32_t i = BATCH_CRC; i < batch_size(batch); i++) {
        batch[i] ^= 0x40;
        assert_int_equal(check(batch), ERR_CORRUPT_MESSAGE);
        batch[i] ^= 0x40;
    }
}

static void a_batch_may_reach_the_size_limit_but_not_pass_it(void **)
{
    g_autofree uint8_t *batch = batch_of("kk", NULL);
    rules.max_batch_bytes = batch_size(batch);
    assert_int_equal(check(batch), ERR_NONE);
    rules.max_batch_bytes--;
    assert_int_equal(check(batch), ERR_MESSAGE_TOO_LARGE);
}

static void zstd_needs_a_request_that_allows_it(void **)
{
    g_autofree uint8_t *plain = batch_of("k", NULL);
    g_autofree uint8_t *batch = repack(plain, PACKING_ZSTD, records_of(plain));
    rules.allows_zstd = false;
    assert_int_equal(check(batch), ERR_UNSUPPORTED_COMPRESSION_TYPE);
}

static void a_client_cannot_set_a_delete_horizon(void **)
{
    g_autofree uint8_t *batch = batch_of("k", NULL);
    store_be16(batch + BATCH_ATTRIBUTES, BATCH_DELETE_HORIZON);
    batch_update_crc(batch);
    assert_int_equal(check(batch), ERR_NONE);
    assert_int_equal(batch_attributes(batch), 0);
    assert_true(batch_crc_matches(batch));
}

/* Length, attributes, timestamp delta, offset delta, key, value, headers; all in zigzag. */
static void malformed_records_are_invalid_with_every_codec(void **)
{
    const struct chunk sound[] = {
        BYTES(12, 0, 0, 0, 1, 1, 0),
        BYTES(26, 0, 0, 0, 1, 1, 4, 2, 'a', 2, 'b', 2, 'c', 1),
        BYTES(0x8c, 0x80, 0x80, 0x80, 0, 0, 0, 0, 1, 1, 0),
    };
    const struct chunk malformed[] = {
        BYTES(10, 0, 0, 0, 1, 1, 0),
        BYTES(14, 0, 0, 0, 1, 1, 0),
        BYTES(14, 0, 0, 0, 1, 1, 0, 0),
        BYTES(13, 0, 0, 0, 1, 1, 0),
        BYTES(12, 0, 0, 2, 1, 1, 0),
        BYTES(12, 0, 0, 0, 3, 1, 0),
        BYTES(12, 0, 0, 0, 1, 20, 0),
        BYTES(12, 0, 0, 0, 1, 1, 1),
        BYTES(12, 0, 0, 0, 1, 1, 2),
        BYTES(16, 0, 0, 0, 1, 1, 2, 1, 1),
        BYTES(16, 0, 0, 0, 1, 1, 2, 0, 8),
        BYTES(20, 0, 0, 0, 1, 1, 0xfe, 0xff, 0xff, 0xff, 0x0f),
        BYTES(0x8c, 0x80, 0x80, 0x80, 0x80, 0, 0, 0, 0, 1, 1, 0),
        BYTES(32, 0, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0, 0, 1, 1, 0),
    };
    g_autofree uint8_t *model = batch_of("k", NULL);
    for (size_t i = 0; i < count_of(sound); i++)
        expect_with_every_codec(model, sound[i], ERR_NONE, -1);
    for (size_t i = 0; i < count_of(malformed); i++)
        expect_with_every_codec(model, malformed[i], ERR_INVALID_RECORD, 0);
}

static void there_must_be_as_many_records_as_the_header_says(void **)
{
    g_autofree uint8_t *two = batch_of("kk", NULL);
    g_autofree uint8_t *three = batch_of("kkk", NULL);
    expect_with_every_codec(three, records_of(two), ERR_INVALID_RECORD, 2);
    expect_with_every_codec(two, records_of(three), ERR_INVALID_RECORD, -1);
}

static void a_compacted_topic_needs_keys(void **)
{
    rules.needs_keys = true;
    expect_records("kkk", NULL, ERR_NONE, -1);
    expect_records("k--", NULL, ERR_INVALID_RECORD, 1);
}

static void timestamps_must_be_within_the_topics_limits_or_absent(void **)
{
    expect_records("kkk", (int64_t[]){NOW_MS, 0, INT64_MAX}, ERR_NONE, -1);
    rules.timestamp_before_max_ms = 10;
    rules.timestamp_after_max_ms = 20;
    expect_records("kkk", (int64_t[]){NOW_MS - 10, NOW_MS + 20, -1}, ERR_NONE, -1);
    expect_records("kk", (int64_t[]){NOW_MS, NOW_MS - 11}, ERR_INVALID_TIMESTAMP, 1);
    expect_records("kk", (int64_t[]){NOW_MS + 21, INT64_MIN}, ERR_INVALID_TIMESTAMP, 0);
    rules.needs_keys = true;
    expect_records("-k-", (int64_t[]){NOW_MS, 0, NOW_MS}, ERR_INVALID_TIMESTAMP, 1);
}

static void a_wrong_maximum_timestamp_or_type_is_put_right(void **)
{
    g_autofree uint8_t *batch = batch_of("kkk", (int64_t[]){50, 70, 60});
    g_autofree uint8_t *right = g_memdup2(batch, batch_size(batch));
    store_be64(batch + BATCH_MAX_TIMESTAMP, 9999);
    store_be16(batch + BATCH_ATTRIBUTES, BATCH_LOG_APPEND_TIME);
    batch_update_crc(batch);
    assert_int_equal(check(batch), ERR_NONE);
    assert_memory_equal(batch, right, batch_size(right));
}

static void log_append_time_is_stamped_by_the_broker_alone(void **)
{
    g_autofree uint8_t *batch = batch_of("kk", (int64_t[]){50, 70});
    rules.log_append_time = true;
    rules.timestamp_before_max_ms = 0;
    assert_int_equal(check(batch), ERR_NONE);
    assert_int_equal(batch_attributes(batch), BATCH_LOG_APPEND_TIME);
    assert_int_equal(batch_max_timestamp(batch), NOW_MS);
    assert_true(batch_crc_matches(batch));

    struct record_time found;
    assert_true(records_find_time(reader, batch, (struct records_query){.timestamp = 60}, &found));
    assert_int_equal(found.offset, 0);
    assert_int_equal(found.timestamp, NOW_MS);
    assert_int_equal(check(batch), ERR_INVALID_TIMESTAMP);
}

static void a_record_may_straddle_chunks_at_any_byte(void **)
{
    for (uint32_t gap = 0; gap < 40; gap++) {
        struct batch_builder builder = {};
        batch_builder_add(
            &builder, &(struct batch_record){1, NULL, 0, zeros, DECOMPRESSOR_CHUNK_BYTES - gap});
        batch_builder_add(&builder, &(struct batch_record){NOW_MS, "key", 3, zeros, 300 * KIB});
        g_autofree uint8_t *batch = batch_builder_finish(&builder, NULL);
        expect_with_every_codec(batch, records_of(batch), ERR_NONE, -1);
    }
}

static void a_bomb_is_too_large_and_uses_up_no_more_than_is_left(void **)
{
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){NOW_MS, NULL, 0, zeros, sizeof zeros});
    g_autofree uint8_t *plain = batch_builder_finish(&builder, NULL);
    for (enum packing packing = PACKING_GZIP; packing < PACKING_COUNT; packing++) {
        g_autofree uint8_t *batch = repack(plain, packing, records_of(plain));
        rules.inflate_bytes_left = sizeof zeros + MIB;
        assert_int_equal(check(batch), ERR_NONE);
        assert_int_equal(check(batch), ERR_MESSAGE_TOO_LARGE);
        assert_true(rules.inflate_bytes_left < MIB);
    }
}

static void the_first_record_at_or_after_a_time_is_found(void **)
{
    g_autofree uint8_t *plain = batch_of("kkkk", (int64_t[]){20, 10, 40, 30});
    store_be64(plain + BATCH_BASE_OFFSET, 100);
    const struct {
        int64_t wanted;
        struct record_time found;
    } cases[] = {{0, {100, 20}}, {20, {100, 20}}, {21, {102, 40}}, {40, {102, 40}}};
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        g_autofree uint8_t *batch = repack(plain, packing, records_of(plain));
        struct record_time found;
        for (size_t i = 0; i < count_of(cases); i++) {
            assert_true(records_find_time(
                reader, batch, (struct records_query){.timestamp = cases[i].wanted}, &found));
            assert_memory_equal(&found, &cases[i].found, sizeof found);
        }
        assert_false(
            records_find_time(reader, batch, (struct records_query){.timestamp = 41}, &found));
    }
}

static void mutate(GRand *random, uint8_t *bytes, size_t length)
{
    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
        bytes[g_rand_int_range(random, 0, length)] = g_rand_int(random);
}

static void mutated_records_get_the_same_verdict_with_every_codec(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;
    for (int round = 0; round < 500; round++) {
        g_autofree uint8_t *batch = batch_of("k-k", (int64_t[]){NOW_MS, 5, NOW_MS + 1000});
        mutate(random, batch + BATCH_HEADER_BYTES, records_of(batch).length);
        batch_update_crc(batch);
        struct records_verdict verdict = check_bytes(batch, batch_size(batch));
        expect_with_every_codec(batch, records_of(batch), verdict.error, verdict.record_index);
        refused += verdict.error != ERR_NONE;
    }
    assert_in_range(refused, 20, 480);
}

static void a_mutated_batch_is_refused_or_can_be_read(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree uint8_t *plain = batch_of("k-k-", (int64_t[]){NOW_MS, 5, NOW_MS + 1000, 7});
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        g_autofree uint8_t *sound = repack(plain, packing, records_of(plain));
        for (int round = 0; round < 2000; round++) {
            g_autofree uint8_t *batch = g_memdup2(sound, batch_size(sound));
            mutate(random, batch + BATCH_ATTRIBUTES, batch_size(batch) - BATCH_ATTRIBUTES);
            batch_update_crc(batch);
            bool accepted = check(batch) == ERR_NONE;
            struct record_time found;
            bool readable = records_find_time(
                reader, batch, (struct records_query){.timestamp = batch_max_timestamp(batch)},
                &found);
            if (accepted && batch_max_timestamp(batch) >= 0)
                assert_true(readable && found.timestamp == batch_max_timestamp(batch));
        }
        assert_int_equal(check(sound), ERR_NONE);
    }
}

#define test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(a_sound_batch_passes_unchanged_with_every_codec),
        test(each_fault_in_the_header_gets_its_code),
        test(anything_but_one_whole_batch_is_invalid),
        test(a_changed_byte_is_corruption),
        test(a_batch_may_reach_the_size_limit_but_not_pass_it),
        test(zstd_needs_a_request_that_allows_it),
        test(a_client_cannot_set_a_delete_horizon),
        test(malformed_records_are_invalid_with_every_codec),
        test(there_must_be_as_many_records_as_the_header_says),
        test(a_compacted_topic_needs_keys),
        test(timestamps_must_be_within_the_topics_limits_or_absent),
        test(a_wrong_maximum_timestamp_or_type_is_put_right),
        test(log_append_time_is_stamped_by_the_broker_alone),
        test(a_record_may_straddle_chunks_at_any_byte),
        test(a_bomb_is_too_large_and_uses_up_no_more_than_is_left),
        test(the_first_record_at_or_after_a_time_is_found),
        test(mutated_records_get_the_same_verdict_with_every_codec),
        test(a_mutated_batch_is_refused_or_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
