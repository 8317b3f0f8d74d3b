/* Tests of idempotent appends and of the table of producers. */
#include "tests/unit/storage/log_rig.h"

#include "storage/log_private.h"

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
    struct producers producers = {};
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

/* A producer's time is when it was last used, or 0 if it is unknown. */
static void expect_table(const struct producers *producers, const int64_t *times, int id_count)
{
    uint32_t count = 0;
    for (int id = 0; id < id_count; id++)
        count += times[id] > 0;
    assert_int_equal(producers->count, count);
    for (uint32_t i = 0; i < count; i++)
        assert_int_equal(producers_at(producers, i)->last_append_ms,
                         times[producers_at(producers, i)->id]);
}

RIG_TEST(the_table_keeps_its_order_and_a_snapshot_never_changes)
{
    enum { IDS = 500, STEPS = 40 * 1000, TIDE_STEPS = 4000, BUSY_ID = 7 };
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    struct producers_account account = {};
    struct producers producers = {}, snapshot = {};
    int64_t times[IDS] = {}, times_then[IDS] = {};
    producers_charge_to(&producers, &account);
    for (int step = 1; step <= STEPS; step++) {
        int id = g_rand_int_range(dice, 0, IDS), idlest = -1;
        assert_int_equal(producers_find(&producers, id) != NULL, times[id] > 0);
        if (g_rand_int_range(dice, 0, 10) < (step / TIDE_STEPS % 2 ? 4 : 9)) {
            times[id] = producers_use(&producers, id, id == BUSY_ID)->last_append_ms = step;
        } else if (producers_idlest(&producers)) {
            for (id = 0; id < IDS; id++)
                if (id != BUSY_ID && times[id] > 0 && (idlest < 0 || times[id] < times[idlest]))
                    idlest = id;
            assert_int_equal(producers_idlest(&producers)->id, idlest);
            producers_forget_idlest(&producers);
            times[idlest] = 0;
        }
        if (g_rand_int_range(dice, 0, 200) == 0) {
            expect_table(&producers, times, IDS);
            expect_table(&snapshot, times_then, IDS);
            producers_release(&snapshot);
            assert_int_equal(account.snapshot_bytes, 0);
            snapshot = producers_snapshot(&producers);
            memcpy(times_then, times, sizeof times);
        }
        assert_true(account.bytes >= producers.count * sizeof(struct producer));
    }
    producers_release(&snapshot);
    producers_charge_to(&producers, NULL);
    assert_int_equal(account.bytes, 0);
    producers_release(&producers);
}

enum { BUDGET_BYTES = 128 * KIB, PROTECTION_MS = 10 * 1000 };

/* Adds producers, one a millisecond, until one is refused. Returns its id. */
static int64_t fill_the_budget(int64_t id)
{
    rig.host->options.producer_bytes = BUDGET_BYTES;
    rig.host->options.producer_protection_ms = PROTECTION_MS;
    int result;
    for (;; id++, rig.now_ms++) {
        CAPTURING(result = send_batch(id, 0, 0, 1));
        assert_true(rig.host->producer_memory.bytes <= BUDGET_BYTES);
        if (result != ERR_NONE)
            break;
    }
    assert_int_equal(result, ERR_NOT_ENOUGH_REPLICAS);
    return id;
}

static bool is_known(int64_t id)
{
    return producers_find(&rig.log->producers, id);
}

RIG_TEST(a_full_budget_forgets_the_longest_idle_but_none_that_may_retry_or_is_in_a_transaction)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    rig_append(rig_batch_from((struct batch_producer){0, 0, 0, BATCH_TRANSACTIONAL}, 1), false);
    int64_t refused = fill_the_budget(1);
    expect_duplicate(1, 0, 1, 1);
    expect_new(1, 0, 1, 1);
    rig_close();
    rig_open();

    rig.now_ms += PROTECTION_MS - refused / 2;
    for (int i = 0; i < PRODUCERS_IN_A_PAGE; i++)
        expect_new(refused + i, 0, 0, 1);
    assert_true(is_known(0) && is_known(1) && is_known(refused - 1));
    assert_false(is_known(2));
    rig.now_ms += rig.config.producer_expiry_ms;
    rig_checkpoint();
    assert_true(is_known(0) && rig.log->producers.count == 1);
}

RIG_TEST(the_idle_producers_of_one_log_make_room_for_those_of_another)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    int64_t refused = fill_the_budget(0);
    struct log *first = rig.log;
    rig_attach(log_create(disk_path(rig.root, "topic-1").text, &rig.config, &rig.error));
    rig.now_ms += PROTECTION_MS;
    assert_true(fill_the_budget(0) > refused / 2);
    assert_int_equal(first->producers.count, 0);
    rig_close();
    rig.log = first;
}

RIG_TEST(a_flood_of_producers_in_one_log_keeps_none_out_of_another)
{
    enum { FEW = 20 };
    rig.config.segment_bytes = MIB;
    rig_create();
    int64_t refused = fill_the_budget(0);
    struct log *flooded = rig.log;
    rig_attach(log_create(disk_path(rig.root, "topic-1").text, &rig.config, &rig.error));
    assert_in_range(fill_the_budget(0), FEW, refused / 4);
    assert_int_equal(flooded->producers.count, refused);
    rig_close();
    rig.log = flooded;
}

RIG_TEST(no_batch_of_a_new_producer_gets_ahead_of_one_that_was_refused)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    int64_t refused = fill_the_budget(0);
    assert_int_equal(send_batch(refused, 0, 1, 1), ERR_NOT_ENOUGH_REPLICAS);
    rig.now_ms += PROTECTION_MS;
    assert_int_equal(send_batch(refused, 0, 2, 1), ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    for (int sequence = 0; sequence < 3; sequence++)
        expect_new(refused, 0, sequence, 1);
}

RIG_TEST(appends_wait_for_a_checkpoint_rather_than_copy_too_many_of_its_pages)
{
    rig.config.segment_bytes = MIB;
    rig_create();
    int64_t refused = fill_the_budget(0), id = 0;
    rig_finish(NULL);
    log_checkpoint(rig.log, rig.now_ms);
    for (; !log_must_await_snapshot(rig.log); id += PRODUCERS_IN_A_PAGE)
        expect_new(id, 0, 1, 1);
    assert_true(id < refused);
    uint8_t *batch = rig_batch_from((struct batch_producer){id, 0, 1, 0}, 1);
    assert_int_equal(log_append(rig.log, batch, false, rig.now_ms, &appended), LOG_WAIT);
    rig_finish(NULL);
    assert_int_equal(rig.host->producer_memory.snapshot_bytes, 0);
    expect_new(id, 0, 1, 1);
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
        rig_test(the_table_keeps_its_order_and_a_snapshot_never_changes),
        rig_test(
            a_full_budget_forgets_the_longest_idle_but_none_that_may_retry_or_is_in_a_transaction),
        rig_test(the_idle_producers_of_one_log_make_room_for_those_of_another),
        rig_test(a_flood_of_producers_in_one_log_keeps_none_out_of_another),
        rig_test(no_batch_of_a_new_producer_gets_ahead_of_one_that_was_refused),
        rig_test(appends_wait_for_a_checkpoint_rather_than_copy_too_many_of_its_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
