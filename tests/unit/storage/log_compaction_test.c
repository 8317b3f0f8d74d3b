/* Compaction: when it runs, what it keeps, and what stops it. */
#include "tests/unit/storage/log_rig.h"

#include <errno.h>

#include "storage/cleaner.h"
#include "storage/compressor.h"
#include "storage/records.h"
#include "storage/records_scanner.h"

enum { HOUR_MS = 60 * 60 * 1000, DAY_MS = 24 * HOUR_MS };

static void create_compacted(void)
{
    rig.config.compaction.enabled = true;
    rig_create();
}

/* A record for each letter, which is its key. A capital is a tombstone, and a dash has no key. */
static uint8_t *batch_of(const char *letters, const struct batch_producer *producer)
{
    struct batch_builder builder = {};
    for (const char *letter = letters; *letter; letter++) {
        char key = g_ascii_tolower(*letter);
        batch_builder_add(&builder, &(struct batch_record){rig.now_ms, key == '-' ? NULL : &key, 1,
                                                           key == *letter ? "value" : NULL, 5});
    }
    return rig_keep(batch_builder_finish(&builder, producer));
}

static void append(const char *letters)
{
    rig_append(batch_of(letters, NULL), false);
}

/* Makes the next append start a segment, by the broker's clock. */
static void roll(void)
{
    rig.now_ms += rig.config.segment_ms + 1;
}

/* What a consumer gets, such as "a0 B3". */
static void expect_records(const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    struct records_scanner *scanner = records_scanner_new();
    for (int64_t offset = rig.offsets->start; offset < rig.offsets->high_watermark;) {
        struct log_read read;
        assert_int_equal(rig_read(offset, 1, &read), ERR_NONE);
        records_scanner_start(scanner, read.records.data);
        assert_true(batch_record_count(read.records.data) > 0);
        for (struct scanned_record record; records_scanner_next(scanner, &record) > 0;) {
            char key = record.key.data ? (char)*record.key.data : '-';
            g_string_append_printf(text, " %c%d", record.value.data ? key : g_ascii_toupper(key),
                                   (int)record.offset);
        }
        offset = batch_next_offset(read.records.data);
        slice_release(&read.records);
    }
    records_scanner_free(scanner);
    assert_string_equal(text->str + 1, expected);
}

static void create_dirty(void)
{
    create_compacted();
    append("abab");
    roll();
    append("z");
    rig_finish(NULL);
}

RIG_TEST(the_last_record_of_each_key_stays_at_its_offset_and_the_active_segment_is_left)
{
    create_compacted();
    append("ab-c");
    append("b");
    roll();
    append("bd");
    roll();
    append("aa");
    assert_int_equal(rig_compact(), 1);
    expect_records("a0 c3 b5 d6 a7 a8");
    assert_true(rig_logged("compacted topic-0: 273 bytes to 174 in "));
    assert_int_equal(rig_count_files(SEGMENT_DATA), 2);
    assert_int_equal(rig_count_files(SEGMENT_INDEX), 2);
}

RIG_TEST(a_segment_with_nothing_to_remove_is_not_written_again)
{
    create_compacted();
    append("abc");
    roll();
    append("a");
    assert_int_equal(rig_compact(), 1);
    assert_true(rig_segment_size(0) > 0);
    rig_close();
    rig_open();
    assert_int_equal(rig_compact(), 0);
}

RIG_TEST(a_tombstone_stays_for_its_time_from_the_first_pass_even_on_a_quiet_log)
{
    create_compacted();
    append("abA");
    roll();
    append("z");
    assert_int_equal(rig_compact(), 1);
    expect_records("b1 A2 z3");
    assert_int_equal(rig_find_time(0).timestamp, rig.now_ms - rig.config.segment_ms - 1);
    rig_close();
    rig_open();
    rig.now_ms += DAY_MS - 1;
    assert_int_equal(rig_compact(), 0);
    rig.now_ms += HOUR_MS;
    assert_int_equal(rig_compact(), 1);
    expect_records("b1 z3");
}

RIG_TEST(a_batch_that_a_pass_has_grown_past_the_limit_of_a_produce_is_not_damaged)
{
    enum { COUNT = RECORDS_MAX_INFLATED_BYTES / MIB + 1 };
    static uint8_t zeros[MIB];
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){rig.now_ms, "k", 1, zeros, MIB});
    uint8_t *one = rig_keep(batch_builder_finish(&builder, NULL));
    struct chunk record = {one + BATCH_HEADER_BYTES, batch_size(one) - BATCH_HEADER_BYTES};
    struct compressor *compressor = compressor_new();
    compressor_start(compressor, CODEC_ZSTD, 1, MIB);
    for (int i = 0; i < COUNT; i++)
        compressor_add(compressor, record);
    store_be32(one + BATCH_RECORD_COUNT, COUNT);

    struct records_scanner *scanner = records_scanner_new();
    records_scanner_start(scanner, compressor_finish(compressor, one));
    for (int i = 0; i <= COUNT; i++)
        assert_int_equal(records_scanner_next(scanner, &(struct scanned_record){}), i < COUNT);
    records_scanner_free(scanner);
    compressor_free(compressor);
}

RIG_TEST(the_last_record_of_the_log_stays_whatever_it_is)
{
    rig.config.compaction.max_lag_ms = HOUR_MS;
    create_compacted();
    append("abAB");
    for (int i = 0; i < 2; i++) {
        rig.now_ms += 2 * DAY_MS;
        assert_int_equal(rig_compact(), 1);
    }
    expect_records("B3");
    append("c");
    for (int i = 0; i < 2; i++) {
        rig.now_ms += 2 * DAY_MS;
        assert_int_equal(rig_compact(), 1);
    }
    expect_records("c4");
}

RIG_TEST(a_pass_waits_for_the_dirty_ratio_or_for_the_maximum_lag)
{
    rig.config.segment_ms = HOUR_MS;
    rig.config.compaction.min_dirty_ratio = 0.5;
    rig.config.compaction.max_lag_ms = DAY_MS;
    create_compacted();
    append("abcde");
    roll();
    append("a");
    assert_int_equal(rig_compact(), 1);
    roll();
    append("b");
    assert_int_equal(rig_compact(), 0);
    rig.now_ms += DAY_MS - HOUR_MS;
    assert_int_equal(rig_compact(), 1);
    expect_records("b1 c2 d3 e4 a5 b6");
}

RIG_TEST(records_are_safe_for_the_minimum_lag)
{
    rig.config.segment_ms = HOUR_MS;
    rig.config.compaction.min_lag_ms = DAY_MS;
    create_dirty();
    assert_int_equal(rig_compact(), 0);
    rig.now_ms += DAY_MS - HOUR_MS;
    assert_int_equal(rig_compact(), 1);
}

RIG_TEST(more_keys_than_fit_take_more_passes_even_within_one_batch)
{
    enum { KEYS = 300 };
    rig.key_memory_bytes = KIB;
    rig_limit_open_files(4);
    rig.config.segment_bytes = MIB;
    rig.config.compaction.min_dirty_ratio = 0.9;
    create_compacted();
    struct batch_builder builder = {};
    for (int i = 0; i < 2 * KEYS; i++)
        batch_builder_add(&builder,
                          &(struct batch_record){0, &(int){i % KEYS}, sizeof(int), "", 0});
    rig_append(rig_keep(batch_builder_finish(&builder, NULL)), false);
    roll();
    append("z");
    assert_in_range(rig_compact(), 2 * KEYS * 16 / KIB, 2 * KEYS * 32 / KIB);
    struct log_read read;
    assert_int_equal(rig_read(0, 1, &read), ERR_NONE);
    assert_int_equal(batch_record_count(read.records.data), KEYS);
    slice_release(&read.records);
    assert_int_equal(rig_find_time(0).offset, KEYS);
}

RIG_TEST(a_producers_emptied_batch_rebuilds_its_state_and_is_not_served)
{
    create_compacted();
    rig_append(batch_of("ab", &(struct batch_producer){.id = 7}), false);
    append("ab");
    roll();
    append("z");
    assert_int_equal(rig_compact(), 1);
    rig_abandon();
    disk_remove(disk_path(rig.path, "checkpoint").text);
    rig_open();
    expect_records("a2 b3 z4");
    assert_true(rig_append(batch_of("ab", &(struct batch_producer){.id = 7}), false).duplicate);
}

RIG_TEST(segments_that_retention_would_drop_apart_are_not_merged)
{
    rig.config.segment_ms = HOUR_MS;
    rig.config.retention = (struct log_retention){true, 3 * HOUR_MS, -1};
    create_compacted();
    for (const char *const *letters = (const char *[]){"aa", "bb", "c", NULL}; *letters;
         letters++) {
        append(*letters);
        roll();
    }
    assert_int_equal(rig_compact(), 1);
    rig_expire();
    rig_finish(NULL);
    expect_records("b3 c4");
}

RIG_TEST(a_slice_outlives_the_swap)
{
    create_dirty();
    struct log_read read;
    assert_int_equal(rig_read(0, 1, &read), ERR_NONE);
    assert_int_equal(rig_compact(), 1);
    assert_int_equal(rig_segment_size(0), -1);
    assert_true(batch_crc_matches(read.records.data));
    assert_int_equal(batch_record_count(read.records.data), 4);
    slice_release(&read.records);
}

RIG_TEST(a_queued_pass_is_cancelled_without_waiting_for_a_thread)
{
    create_dirty();
    assert_true(rig_start_compaction());
    rig.config.compaction.enabled = false;
    log_reconfigure(rig.log, &rig.config);
    assert_int_equal(rig.compactions, 0);
    assert_int_equal(rig_compact(), 0);
    expect_records("a0 b1 a2 b3 z4");
}

static void turn_compaction_off(void)
{
    rig.config.compaction.enabled = false;
    log_reconfigure(rig.log, &rig.config);
}

RIG_TEST(a_change_of_policy_stops_a_pass_that_is_writing)
{
    create_dirty();
    disk_spy.before_change = turn_compaction_off;
    assert_int_equal(rig_compact(), 1);
    assert_int_equal(rig_count_files(CLEANER_DRAFT_NAME), 0);
    expect_records("a0 b1 a2 b3 z4");
}

RIG_TEST(a_full_disk_fails_a_pass_harmlessly_and_it_is_tried_again_later)
{
    create_dirty();
    disk_spy.write_failure = ENOSPC;
    assert_int_equal(rig_compact(), 1);
    disk_spy.write_failure = 0;
    assert_true(rig_logged("cleaning: No space left on device; compaction tries again"));
    assert_int_equal(rig_count_files(CLEANER_DRAFT_NAME), 0);
    expect_records("a0 b1 a2 b3 z4");
    rig.now_ms += HOUR_MS;
    assert_int_equal(rig_compact(), 1);
    expect_records("a2 b3 z4");
}

RIG_TEST(a_name_that_may_not_be_durable_takes_the_log_offline)
{
    create_dirty();
    disk_spy.folder_flush_failure = EIO;
    assert_int_equal(rig_compact(), 1);
    assert_true(log_is_offline(rig.log));
    assert_true(rig_segment_size(0) > 0);
    disk_spy.folder_flush_failure = 0;
    rig_abandon();
    rig_open();
    expect_records("a2 b3 z4");
}

RIG_TEST(damage_stops_compaction_and_is_not_given_a_new_checksum)
{
    create_dirty();
    rig_overwrite(rig_file(0, SEGMENT_DATA).text, BATCH_HEADER_BYTES + 8, 'x', 1);
    assert_int_equal(rig_compact(), 1);
    assert_true(rig_logged("00000000000000000000.log is damaged at offset 0"));
    assert_true(rig_segment_size(0) > 0);
    roll();
    assert_int_equal(rig_compact(), 0);
}

RIG_TEST(a_cleaned_segment_that_is_damaged_or_missing_stops_the_start)
{
    create_dirty();
    assert_int_equal(rig_compact(), 1);
    rig_close();
    struct disk_path cleaned = disk_path(rig.path, "00000000000000000000.4.1.log");
    struct disk_path aside = disk_path(rig.root, "aside");
    assert_int_equal(disk_rename(cleaned.text, aside.text), 0);
    rig_expect_refusal("00000000000000000000.4.1.log is missing");
    assert_int_equal(disk_rename(aside.text, cleaned.text), 0);
    disk_remove(disk_path(rig.path, "checkpoint").text);
    rig_overwrite(cleaned.text, BATCH_HEADER_BYTES + 8, 'x', 1);
    rig_expect_refusal("00000000000000000000.4.1.log is damaged at offset 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(the_last_record_of_each_key_stays_at_its_offset_and_the_active_segment_is_left),
        rig_test(a_segment_with_nothing_to_remove_is_not_written_again),
        rig_test(a_tombstone_stays_for_its_time_from_the_first_pass_even_on_a_quiet_log),
        rig_test(a_batch_that_a_pass_has_grown_past_the_limit_of_a_produce_is_not_damaged),
        rig_test(the_last_record_of_the_log_stays_whatever_it_is),
        rig_test(a_pass_waits_for_the_dirty_ratio_or_for_the_maximum_lag),
        rig_test(records_are_safe_for_the_minimum_lag),
        rig_test(more_keys_than_fit_take_more_passes_even_within_one_batch),
        rig_test(a_producers_emptied_batch_rebuilds_its_state_and_is_not_served),
        rig_test(segments_that_retention_would_drop_apart_are_not_merged),
        rig_test(a_slice_outlives_the_swap),
        rig_test(a_queued_pass_is_cancelled_without_waiting_for_a_thread),
        rig_test(a_change_of_policy_stops_a_pass_that_is_writing),
        rig_test(a_full_disk_fails_a_pass_harmlessly_and_it_is_tried_again_later),
        rig_test(a_name_that_may_not_be_durable_takes_the_log_offline),
        rig_test(damage_stops_compaction_and_is_not_given_a_new_checksum),
        rig_test(a_cleaned_segment_that_is_damaged_or_missing_stops_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
