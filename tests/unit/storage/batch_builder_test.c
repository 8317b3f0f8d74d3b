/* Tests of the batch builder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "storage/batch_builder.h"

#include <cmocka.h>

static void a_batch_has_the_bytes_that_kafka_python_writes(void **)
{
    static const uint8_t expected[] = {
        0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x50, 0x00, 0x00,
        0x00, 0x00, 0x02, 0x0d, 0x1e, 0xa8, 0x3c, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x00,
        0x00, 0x00, 0x00, 0x00, 0x00, 0x03, 0xe8, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x07,
        0xd0, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x07, 0x00, 0x08, 0x00, 0x00, 0x00,
        0x09, 0x00, 0x00, 0x00, 0x03, 0x1c, 0x00, 0x00, 0x00, 0x06, 0x6b, 0x65, 0x79, 0x0a,
        0x76, 0x61, 0x6c, 0x75, 0x65, 0x00, 0x0e, 0x00, 0xd0, 0x0f, 0x02, 0x01, 0x00, 0x00,
        0x0e, 0x00, 0xc7, 0x01, 0x04, 0x00, 0x01, 0x00,
    };
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){1000, "key", 3, "value", 5});
    batch_builder_add(&builder, &(struct batch_record){2000, NULL, 0, "", 0});
    batch_builder_add(&builder, &(struct batch_record){900, "", 0, NULL, 0});
    uint8_t *batch = batch_builder_finish(&builder, &(struct batch_producer){7, 8, 9, 0});

    assert_int_equal(batch_leader_epoch(batch), -1);
    store_be32(batch + BATCH_LEADER_EPOCH, 0);
    assert_int_equal(batch_size(batch), sizeof expected);
    assert_memory_equal(batch, expected, sizeof expected);
    free(batch);
}

static void the_size_is_foretold_and_a_builder_can_be_used_again(void **)
{
    static const uint8_t value[20000];
    struct batch_builder builder = {};
    for (uint32_t length = 1; length < sizeof value; length = length * 3 / 2 + 1) {
        struct batch_record record = {.value = value, .value_length = length};
        uint64_t size = 0;
        for (record.timestamp = 0; record.timestamp < 70; record.timestamp++) {
            size = batch_builder_size_with(&builder, &record);
            batch_builder_add(&builder, &record);
        }
        uint8_t *batch = batch_builder_finish(&builder, NULL);
        assert_int_equal(batch_size(batch), size);
        assert_int_equal(batch_record_count(batch), 70);
        assert_int_equal(batch_producer_id(batch), -1);
        assert_true(batch_crc_matches(batch));
        free(batch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_has_the_bytes_that_kafka_python_writes),
        cmocka_unit_test(the_size_is_foretold_and_a_builder_can_be_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
