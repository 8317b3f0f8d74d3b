/* Tests of the queue of bytes to send. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "common/output.h"

#include <cmocka.h>

static const uint8_t RECORDS[] = "records that are sent by reference";

static struct slice records_of(struct shared *owner)
{
    return (struct slice){owner, RECORDS, sizeof RECORDS, .fd = 3, .position = 100};
}

static void small_writes_gather_in_one_slice(void **)
{
    struct output output = {};
    int count;
    assert_null(output_slices(&output, &count));
    *output_extend(&output, 1) = 'a';
    output_slices(&output, &count);
    *output_extend(&output, 1) = 'b';
    output_add_slice(&output, &(struct slice){.fd = -1});
    const struct slice *slices = output_slices(&output, &count);
    assert_int_equal(count, 1);
    assert_int_equal(slices->length, 2);
    assert_memory_equal(slices->data, "ab", 2);
    output_release(&output);
}

static void written_bytes_can_be_filled_in_after_the_output_has_grown(void **)
{
    struct output output = {};
    uint8_t *first = output_extend(&output, 1);
    output_extend(&output, MIB);
    *first = 'x';
    int count;
    assert_int_equal(output_slices(&output, &count)->data[0], 'x');
    assert_int_equal(output_length(&output), MIB + 1);
    output_release(&output);
}

static void a_slice_is_held_until_its_last_byte_is_consumed(void **)
{
    struct shared owner;
    shared_init(&owner, NULL);
    struct slice records = records_of(&owner);
    struct output output = {};
    output_add_slice(&output, &records);
    output_consume(&output, sizeof RECORDS - 1);
    int count;
    assert_int_equal(output_slices(&output, &count)->position, 100 + sizeof RECORDS - 1);
    assert_int_equal(owner.references, 2);
    output_consume(&output, 1);
    assert_int_equal(owner.references, 1);
    output_release(&output);
}

static void add_some(struct output *output, GByteArray *model, struct shared *owner, GRand *random)
{
    if (g_rand_boolean(random)) {
        struct slice records = records_of(owner);
        output_add_slice(output, &records);
        g_byte_array_append(model, records.data, records.length);
        return;
    }
    int size = g_rand_int_range(random, 1, g_rand_int_range(random, 0, 20) ? 40 : 6 * KIB);
    uint8_t *bytes = output_extend(output, size);
    for (int i = 0; i < size; i++)
        bytes[i] = g_rand_int(random);
    g_byte_array_append(model, bytes, size);
}

static void consume_some(struct output *output, GByteArray *model, GRand *random)
{
    int count;
    const struct slice *slices = output_slices(output, &count);
    size_t position = 0;
    for (int i = 0; i < count; position += slices[i++].length) {
        assert_int_not_equal(slices[i].length, 0);
        assert_memory_equal(slices[i].data, model->data + position, slices[i].length);
    }
    assert_int_equal(position, model->len);
    int sent = g_rand_int_range(random, 0, (int)model->len + 1);
    output_consume(output, sent);
    g_byte_array_remove_range(model, 0, sent);
}

static void bytes_leave_in_order_under_any_mix_of_calls(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GByteArray) model = g_byte_array_new();
    struct shared owner;
    shared_init(&owner, NULL);
    struct output output = {}, other = {};
    for (int step = 0; step < 5000; step++) {
        add_some(&output, model, &owner, random);
        if (g_rand_int_range(random, 0, 5) == 0) {
            add_some(&other, model, &owner, random);
            add_some(&other, model, &owner, random);
            output_move(&output, &other);
        }
        if (g_rand_int_range(random, 0, 5) == 0)
            consume_some(&output, model, random);
        assert_int_equal(output_length(&output), model->len);
    }
    output_release(&output);
    assert_int_equal(owner.references, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_writes_gather_in_one_slice),
        cmocka_unit_test(written_bytes_can_be_filled_in_after_the_output_has_grown),
        cmocka_unit_test(a_slice_is_held_until_its_last_byte_is_consumed),
        cmocka_unit_test(bytes_leave_in_order_under_any_mix_of_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
