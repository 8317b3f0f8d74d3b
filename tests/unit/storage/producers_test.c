/* Tests of idempotent appends and of the table of producers. */
#include "tests/unit/storage/log_rig.h"

#include "storage/producers.h"

static struct log_appended appended;

static int send_batch(int64_t id, int16_t epoch, int32_t sequence, int records)
{
    uint8_t *batch = rig_batch_from((struct batch_producer){id, epoch, sequence, 0}, records);
    int result = rig_queue(rig.log, batch, false, &appended);
    log_write(rig.log);
    return result;
}

static void expect_new(int64_t id, int16_t epoch, int32_t sequence, int records)
{
    int64_t next_offset = rig.offsets->next;
    assert_int_equal(send_batch(id, epoch, sequence, records), ERR_NONE);
    assert_false(appended.duplicate);
    assert_int_equal(appended.base_offset, next_offset);
}

static void expect_duplicate(int64_t id, int32_t sequence, int records, int64_t base_offset)
{
    int64_t next_offset = rig.offsets->next;
    assert_int_equal(send_batch(id, 0, sequence, records), ERR_NONE);
    assert_true(appended.duplicate);
    assert_int_equal(appended.base_offset, base_offset);
    assert_int_equal(appended.next_offset, base_offset + records);
    assert_int_equal(rig.offsets->next, next_offset);
}

RIG_TEST(a_retry_of_the_last_five_batches_adds_nothing_also_after_a_crash)
{
    rig_create();
    int64_t first_ms = rig.now_ms;
    for (int i = 0; i < 6; i++) {
        expect_new(1, 0, 2 * i, 2);
        if (i == 2)
            rig_checkpoint();
    }
    rig.now_ms++;
    for (int life = 0; life < 2; life++) {
        for (int i = 1; i < 6; i++) {
            expect_duplicate(1, 2 * i, 2, 2 * i);
            assert_int_equal(appended.max_timestamp, first_ms);
        }
        assert_int_equal(send_batch(1, 0, 0, 2), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
        assert_int_equal(send_batch(1, 0, 10, 1), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
        rig_abandon();
        rig_open();
    }
}

RIG_TEST(a_durable_retry_has_the_first_copy_flushed)
{
    rig_create();
    expect_new(1, 0, 0, 1);
    assert_true(rig_append(rig_batch_from((struct batch_producer){.id = 1}, 1), true).duplicate);
    rig_finish(&rig.flushes);
    assert_int_equal(rig.offsets->durable, 1);
}

RIG_TEST(an_unknown_producer_starts_anywhere_and_a_higher_epoch_at_zero)
{
    rig_create();
    expect_new(1, 3, 40, 1);
    assert_int_equal(send_batch(1, 3, 42, 1), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_int_equal(send_batch(1, 4, 41, 1), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    expect_new(1, 4, 0, 1);
    assert_int_equal(send_batch(1, 3, 40, 1), ERR_INVALID_PRODUCER_EPOCH);
    assert_int_equal(send_batch(1, 4, 40, 1), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    rig_expect_records_to(2);
}

RIG_TEST(sequences_wrap_between_batches_and_within_one)
{
    rig_create();
    expect_new(1, 0, INT32_MAX - 1, 2);
    expect_new(1, 0, 0, 1);
    expect_new(2, 0, INT32_MAX, 3);
    expect_new(2, 0, 2, 1);
    expect_duplicate(1, INT32_MAX - 1, 2, 0);
    expect_duplicate(2, INT32_MAX, 3, 3);
}

RIG_TEST(a_producer_expires_by_the_brokers_clock_and_stays_forgotten)
{
    rig_create();
    expect_new(1, 0, 0, 1);
    rig.now_ms += rig.config.producer_expiry_ms - 1;
    expect_new(2, 0, 0, 1);
    rig_checkpoint();
    expect_duplicate(1, 0, 1, 0);
    rig.now_ms++;
    rig_checkpoint();
    rig_abandon();
    rig_open();
    expect_new(1, 0, 0, 1);
    expect_duplicate(2, 0, 1, 1);
}

RIG_TEST(a_checkpoint_knows_nothing_of_batches_that_came_after_it_began)
{
    rig_create();
    expect_new(1, 0, 0, 1);
    uint64_t kept_bytes = log_size(rig.log);
    log_checkpoint(rig.log, rig.now_ms);
    expect_new(1, 0, 1, 1);
    rig_abandon();
    disk_truncate(rig_file(0, SEGMENT_DATA).text, kept_bytes);
    rig_open();
    expect_duplicate(1, 0, 1, 0);
    expect_new(1, 0, 1, 1);
}

RIG_TEST(the_table_is_compact_and_shrinks_as_producers_expire)
{
    enum { COUNT = 100 * 1000, KEPT = 10, ID_SHIFT = 32 };
    assert_true(sizeof(struct producer) <= 136);
    struct producers producers = {0};
    for (int64_t i = 0; i < COUNT; i++)
        producers_use(&producers, i << ID_SHIFT, false)->last_append_ms = i;
    for (int64_t i = 0; i < COUNT; i++)
        assert_int_equal(producers_find(&producers, i << ID_SHIFT)->last_append_ms, i);
    while (producers.count > KEPT)
        producers_forget_idlest(&producers);
    assert_in_range(producers.capacity, KEPT, 4 * KEPT);
    for (int64_t i = 0; i < COUNT; i++)
        assert_int_equal(producers_find(&producers, i << ID_SHIFT) != NULL, i >= COUNT - KEPT);
    producers_release(&producers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(a_retry_of_the_last_five_batches_adds_nothing_also_after_a_crash),
        rig_test(a_durable_retry_has_the_first_copy_flushed),
        rig_test(an_unknown_producer_starts_anywhere_and_a_higher_epoch_at_zero),
        rig_test(sequences_wrap_between_batches_and_within_one),
        rig_test(a_producer_expires_by_the_brokers_clock_and_stays_forgotten),
        rig_test(a_checkpoint_knows_nothing_of_batches_that_came_after_it_began),
        rig_test(the_table_is_compact_and_shrinks_as_producers_expire),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
