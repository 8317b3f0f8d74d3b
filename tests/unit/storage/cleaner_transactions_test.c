/* Tests of the markers that compaction has to leave. */
#include "tests/unit/storage/log_rig.h"

#include <errno.h>

enum { PRODUCER_ID = 1, TOMBSTONE = -1 };

static void write_record(int32_t key, int value_bytes, bool transactional)
{
    static const char value[RIG_SEGMENT_BYTES];
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){rig.now_ms, &key, sizeof key,
                                                       value_bytes == TOMBSTONE ? NULL : value,
                                                       greatest(value_bytes, 0)});
    struct batch_producer producer = {PRODUCER_ID, 0, -1, BATCH_TRANSACTIONAL};
    rig_append(rig_keep(batch_builder_finish(&builder, transactional ? &producer : NULL)), false);
}

static void write_marker(bool commit)
{
    uint8_t batch[MARKER_BYTES];
    marker_build(&(struct marker){.producer_id = PRODUCER_ID, .commit = commit}, rig.now_ms, batch);
    rig_append(batch, true);
}

static bool has_marker_at(int64_t offset)
{
    struct log_read read;
    struct marker marker;
    assert_int_equal(rig_read(offset, 1, &read), ERR_NONE);
    bool has_one =
        batch_base_offset(read.records.data) == offset && marker_read(read.records.data, &marker);
    slice_release(&read.records);
    return has_one;
}

static void compact_for_days(void)
{
    for (int day = 0; day < 3; day++) {
        rig_compact();
        rig.now_ms += 2 * rig.config.compaction.tombstone_ms;
    }
}

RIG_TEST(a_pass_for_tombstones_leaves_a_marker_whose_records_it_has_not_read)
{
    rig.config.compaction.enabled = true;
    rig_create();
    write_record(0, 900, true);
    write_marker(true);
    write_record(1, TOMBSTONE, false);
    write_record(2, 600, false);
    write_record(3, 900, false);
    compact_for_days();
    assert_true(has_marker_at(1));

    write_record(0, 900, false);
    write_record(4, 900, false);
    compact_for_days();
    assert_false(has_marker_at(1));
}

static int fail_checkpoints(const char *path, bool is_folder)
{
    return !is_folder && strstr(path, "checkpoint") ? ENOSPC : 0;
}

RIG_TEST(an_aborts_marker_stays_while_the_checkpoint_on_disk_lists_the_abort)
{
    enum { KEYS_FOR_SEVERAL_PASSES = 300 };
    rig.config.compaction = (struct log_compaction){.enabled = true, .max_lag_ms = INT64_MAX};
    rig.key_memory_bytes = KIB;
    rig_limit_open_files(10);
    rig_create();
    write_record(0, 1, true);
    write_marker(false);
    for (int key = 0; key < KEYS_FOR_SEVERAL_PASSES; key++)
        write_record(key, 1, false);
    rig_checkpoint();
    disk_spy.judge_flush = fail_checkpoints;
    assert_true(rig_compact() > 2);
    assert_true(has_marker_at(1));

    disk_spy.judge_flush = NULL;
    rig_checkpoint();
    rig_compact();
    assert_false(has_marker_at(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_pass_for_tombstones_leaves_a_marker_whose_records_it_has_not_read),
        rig_test(an_aborts_marker_stays_while_the_checkpoint_on_disk_lists_the_abort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
