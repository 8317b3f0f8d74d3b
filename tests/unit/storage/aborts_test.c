/* Tests of the index of aborts, alone and in a log. */
#include "tests/unit/storage/log_rig.h"

#include "storage/log_private.h"
#include "storage/log_transactions.h"

static int loads;

/* The abort number `i` has the offsets 2i and 2i + 1, but for one that began at 1. */
enum { MILLION = 1000 * 1000, LONG_ONE = MILLION / 2 };

static struct aborted numbered(int64_t i)
{
    return (struct aborted){i, i == LONG_ONE ? 1 : 2 * i, 2 * i + 1};
}

static const struct abort_list *load_numbered(const struct aborts *aborts, uint32_t place,
                                              void *context)
{
    struct abort_list *list = context;
    list->count = 0;
    for (int i = 0; i < ABORTS_IN_A_BLOCK; i++)
        abort_list_add(list, numbered(aborts->blocks[place].first_marker / 2 + i));
    loads++;
    return list;
}

RIG_TEST(a_look_up_among_a_million_reads_only_the_blocks_that_it_needs)
{
    struct aborts aborts = {};
    struct abort_list block = {}, found = {};
    for (int64_t i = 0; i < MILLION; i++) {
        aborts_add(&aborts, numbered(i));
        aborts_note_filed(&aborts, &aborts);
    }
    assert_int_equal(aborts.count - aborts.filed_count, 1);
    assert_false(aborts_find(&aborts, (struct offset_range){11, 15}, &found, NULL, NULL));
    assert_true(aborts_find(&aborts, (struct offset_range){11, 15}, &found, load_numbered, &block));
    abort_list_sort(&found);
    const struct aborted expected[] = {numbered(LONG_ONE), numbered(5), numbered(6), numbered(7)};
    assert_int_equal(found.count, count_of(expected));
    assert_memory_equal(found.all, expected, sizeof expected);
    assert_int_equal(loads, 2);

    struct offset_range end = {2 * MILLION - 1, INT64_MAX};
    assert_true(aborts_find(&aborts, end, &found, NULL, NULL));
    assert_int_equal(found.count, count_of(expected) + 1);
    abort_list_release(&block);
    abort_list_release(&found);
    aborts_release(&aborts);
}

static void abort_transactions(int count)
{
    uint8_t *marker = rig_keep(malloc(MARKER_BYTES));
    uint8_t *batch = rig_batch_from((struct batch_producer){1, 0, -1, BATCH_TRANSACTIONAL}, 1);
    marker_build(&(struct marker){.producer_id = 1}, rig.now_ms, marker);
    for (int i = 0; i < count; i++) {
        rig_append(batch, false);
        rig_append(marker, true);
    }
    rig_finish(NULL);
}

/* Of the first two transactions from `offset` on. Returns how many jobs it waited for. */
static int expect_aborts_at(int64_t offset)
{
    struct log_read read;
    struct log_committed committed = {};
    int jobs = 0;
    uint32_t bytes = 2 * (log_size(rig.log) / (rig.offsets->next / 2));
    for (; log_read_committed(rig.log, offset, bytes, &read, &committed) == LOG_WAIT; jobs++)
        rig_finish_one(NULL);
    assert_int_equal(committed.aborts.count, 2);
    assert_int_equal(committed.aborts.all[0].first_offset, offset);
    assert_int_equal(committed.aborts.all[1].first_offset, offset + 2);
    slice_release(&read.records);
    log_committed_release(&committed);
    return jobs;
}

RIG_TEST(full_blocks_are_written_once_and_read_by_a_helper)
{
    rig.config.segment_bytes = 16 * MIB;
    rig_create();
    abort_transactions(70 * ABORTS_IN_A_BLOCK + 2);
    assert_in_range(rig.log->transactions.aborts.filed_count, 1, 70);
    rig_checkpoint();
    abort_transactions(1);
    uint64_t before = disk_spy.written_bytes;
    rig_checkpoint();
    assert_in_range(disk_spy.written_bytes - before, 1, 4 * KIB);
    assert_true(expect_aborts_at(0) > 0);
    assert_int_equal(expect_aborts_at(rig.offsets->next - 4), 0);

    assert_int_equal(rig_delete_below(rig.offsets->next - 4), ERR_NONE);
    abort_transactions(1);
    rig_checkpoint();
    assert_int_equal(rig_count_files(ABORT_FILE_SUFFIX), 0);
}

RIG_TEST(a_missing_or_wrong_block_is_rebuilt)
{
    rig.config.segment_bytes = 16 * KIB;
    rig_create();
    abort_transactions(3 * ABORTS_IN_A_BLOCK);
    rig_checkpoint();
    struct disk_path path = rig_file(0, ABORT_FILE_SUFFIX);
    expect_aborts_at(2 * ABORTS_IN_A_BLOCK);
    assert_false(rig_logged("rebuilt"));
    rig_overwrite(path.text, disk_size(path.text) / 3 + 30, 0xff, 20);
    expect_aborts_at(2 * ABORTS_IN_A_BLOCK);
    assert_true(rig_logged(".aborts was missing or wrong, and has been rebuilt"));
    assert_int_equal(disk_remove(path.text), 0);
    expect_aborts_at(4 * ABORTS_IN_A_BLOCK - 2);
    assert_int_equal(rig_count_files(ABORT_FILE_SUFFIX), 1);
}

RIG_TEST(a_reader_may_leave_while_its_aborts_are_looked_up)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    abort_transactions(ABORTS_IN_A_BLOCK);
    rig_checkpoint();
    struct log_read read;
    struct log_committed committed = {};
    assert_int_equal(log_read_committed(rig.log, 0, KIB, &read, &committed), LOG_WAIT);
    log_committed_release(&committed);
    rig_close();
    assert_int_equal(rig_open_descriptors(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_look_up_among_a_million_reads_only_the_blocks_that_it_needs),
        rig_test(full_blocks_are_written_once_and_read_by_a_helper),
        rig_test(a_missing_or_wrong_block_is_rebuilt),
        rig_test(a_reader_may_leave_while_its_aborts_are_looked_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
