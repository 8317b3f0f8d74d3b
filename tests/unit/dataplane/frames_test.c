#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/bytes.h"
#include "dataplane/frames.h"

enum { MAX_FRAME_BYTES = 2 * MIB, BUDGET_BYTES = MIB };

/* A client whose bytes arrive when the test says so. */
struct client {
    struct stream stream;
    struct task reader;
    struct frames frames;
    GByteArray *sent;
    size_t arrived, read;
};

static struct loop loop;
static struct budget budget;

static ssize_t client_read(struct stream *stream, void *into, size_t room)
{
    struct client *client = container_of(stream, struct client, stream);
    assert_true(room > 0);
    size_t count = least(room, client->arrived - client->read);
    memcpy(into, client->sent->data + client->read, count);
    client->read += count;
    return (ssize_t)count;
}

static void client_open(struct client *client)
{
    static const struct stream_operations operations = {.read = client_read};
    *client = (struct client){.stream.operations = &operations, .sent = g_byte_array_new()};
    task_init(&client->reader, NULL);
    frames_init(&client->frames, &budget, &client->reader, MAX_FRAME_BYTES);
}

static void client_close(struct client *client)
{
    frames_release(&client->frames);
    task_cancel(&client->reader);
    g_byte_array_unref(client->sent);
}

static void send_frame(struct client *client, uint32_t length)
{
    guint start = client->sent->len;
    g_byte_array_set_size(client->sent, start + 4 + length);
    store_be32(client->sent->data + start, length);
    for (uint32_t i = 0; i < length; i++)
        client->sent->data[start + 4 + i] = (uint8_t)(start + i * 7);
    client->arrived = client->sent->len;
}

static bool next_frame(struct client *client, struct frame *frame)
{
    task_cancel(&client->reader);
    while (frames_peek(&client->frames, frame) == FRAME_INCOMPLETE)
        if (frames_fill(&client->frames, &client->stream) == 0)
            return false;
    frames_take(&client->frames, frame);
    return true;
}

static bool is_nudged(const struct client *client)
{
    return !list_is_empty(&client->reader.link);
}

static int set_up(void **)
{
    list_init(&loop.tasks[PHASE_READ]);
    budget_init(&budget, &loop, BUDGET_BYTES);
    return 0;
}

static void frames_come_out_whole_however_their_bytes_arrive(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct client client;
    client_open(&client);
    for (int i = 0; i < 400; i++)
        send_frame(&client, g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 1, 19)));

    size_t checked = client.arrived = 0;
    while (client.arrived < client.sent->len) {
        size_t more = g_rand_int_range(random, 1, 2 << g_rand_int_range(random, 0, 20));
        client.arrived = least(client.arrived + more, client.sent->len);
        for (struct frame frame; next_frame(&client, &frame); frame_release(&frame)) {
            assert_int_equal(frame.length, load_be32(client.sent->data + checked));
            assert_memory_equal(frame.bytes, client.sent->data + checked + 4, frame.length);
            checked += 4 + frame.length;
        }
    }
    assert_int_equal(checked, client.sent->len);
    assert_int_equal(budget.used_bytes, 0);
    client_close(&client);
}

static void large_frames_wait_their_turn_and_small_ones_do_not(void **)
{
    struct client first, oversized, last, small;
    struct client *clients[] = {&first, &oversized, &last, &small};
    const uint32_t lengths[] = {600 * KIB, MAX_FRAME_BYTES, 100 * KIB, 10 * KIB};
    for (size_t i = 0; i < count_of(clients); i++) {
        client_open(clients[i]);
        send_frame(clients[i], lengths[i]);
    }
    struct frame held, frame;
    assert_true(next_frame(&first, &held));
    assert_false(next_frame(&first, &frame));
    assert_false(next_frame(&oversized, &frame));
    assert_false(next_frame(&last, &frame));
    assert_true(next_frame(&small, &frame));
    frame_release(&frame);

    frame_release(&held);
    assert_true(is_nudged(&oversized));
    assert_false(next_frame(&last, &frame));
    assert_true(next_frame(&oversized, &held));
    assert_false(next_frame(&oversized, &frame));
    assert_false(next_frame(&last, &frame));

    frame_release(&held);
    assert_true(is_nudged(&last));
    assert_true(next_frame(&last, &frame));
    frame_release(&frame);
    for (size_t i = 0; i < count_of(clients); i++)
        client_close(clients[i]);
    assert_int_equal(budget.used_bytes, 0);
}

static void a_frame_does_not_wait_for_the_block_that_holds_its_own_start(void **)
{
    struct client client;
    client_open(&client);
    send_frame(&client, 600 * KIB);
    send_frame(&client, 600 * KIB);
    struct frame first, second;
    assert_true(next_frame(&client, &first));
    assert_false(next_frame(&client, &second));
    frame_release(&first);
    assert_true(is_nudged(&client));
    assert_true(next_frame(&client, &second));
    assert_memory_equal(second.bytes, client.sent->data + 8 + 600 * KIB, 600 * KIB);
    frame_release(&second);
    client_close(&client);
}

static void a_size_over_the_limit_is_bad_before_anything_is_reserved(void **)
{
    struct client client;
    client_open(&client);
    send_frame(&client, MAX_FRAME_BYTES + 1);
    struct frame frame;
    assert_true(frames_fill(&client.frames, &client.stream) > 0);
    assert_int_equal(frames_peek(&client.frames, &frame), FRAME_BAD_SIZE);
    assert_int_equal(budget.used_bytes, 0);
    client_close(&client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(frames_come_out_whole_however_their_bytes_arrive, set_up),
        cmocka_unit_test_setup(large_frames_wait_their_turn_and_small_ones_do_not, set_up),
        cmocka_unit_test_setup(a_frame_does_not_wait_for_the_block_that_holds_its_own_start,
                               set_up),
        cmocka_unit_test_setup(a_size_over_the_limit_is_bad_before_anything_is_reserved, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
