/* A connection as its user sees it: read, write and close. */
#include "dataplane/net/dpdk/tcp_connection.h"

/* How long a closed stream has to deliver what was written, and to hear the peer's FIN. */
#define ORPHAN_NS (60 * SECOND_NS)

static struct tcp_connection *connection_of(struct stream *stream)
{
    return container_of(stream, struct tcp_connection, stream);
}

/* Before more is queued: if the peer owed us nothing, the wait for it starts now. */
static void prepare_to_queue(struct tcp_connection *connection)
{
    if (send_queue_length(&connection->send.queue) == 0)
        tcp_timers_restart(connection);
    tcp_schedule(connection);
}

static ssize_t tcp_read(struct stream *stream, void *into, size_t room)
{
    struct tcp_connection *connection = connection_of(stream);
    struct tcp_receiver *receive = &connection->receive;
    if (receive->buffer.start == receive->buffer.end) {
        if (connection->state == STATE_CLOSED)
            return STREAM_BROKEN;
        return receive->has_ended ? STREAM_ENDED : 0;
    }
    uint32_t count = receive_buffer_read(&receive->buffer, into, room);
    if (connection->state == STATE_ESTABLISHED && tcp_output_window_has_opened(connection)) {
        receive->ack_is_due = true;
        tcp_schedule(connection);
    }
    return count;
}

static ssize_t tcp_write(struct stream *stream, const struct slice *slices, int count)
{
    struct tcp_connection *connection = connection_of(stream);
    if (connection->state == STATE_CLOSED)
        return STREAM_BROKEN;
    if (tcp_is_opening(connection))
        return 0;
    prepare_to_queue(connection);
    ssize_t total = 0;
    for (int i = 0; i < count; i++) {
        uint32_t taken = send_queue_add(&connection->send.queue, &slices[i]);
        total += taken;
        if (taken < slices[i].length) {
            connection->send.user_waits = true;
            break;
        }
    }
    return total;
}

static void tcp_close(struct stream *stream)
{
    struct tcp_connection *connection = connection_of(stream);
    struct stack *stack = connection->stack;
    connection->is_held = false;
    stack->tcp.stream_count--;
    receive_buffer_read(&connection->receive.buffer, NULL, SIZE_MAX);
    if (connection->state == STATE_CLOSED) {
        tcp_retire(connection);
        return;
    }
    if (tcp_is_opening(connection)) {
        tcp_finish(connection);
        return;
    }
    prepare_to_queue(connection);
    connection->state = connection->receive.has_ended ? STATE_LAST_ACK : STATE_FIN_WAIT_1;
    connection->receive.ack_is_due |= tcp_output_window_has_opened(connection);
    connection->clocks.expires_ns = stack->now_ns + ORPHAN_NS;
    tcp_regroup(connection, &stack->tcp.orphans);
}

static bool tcp_peer_has_closed(struct stream *stream)
{
    struct tcp_connection *connection = connection_of(stream);
    return connection->receive.has_ended || connection->state == STATE_CLOSED;
}

static const struct output *tcp_undelivered(struct stream *stream)
{
    return &connection_of(stream)->send.queue.bytes;
}

static void tcp_abandon(struct stream *stream)
{
    struct tcp_connection *connection = connection_of(stream);
    stream->ready = NULL;
    if (connection->state != STATE_CLOSED)
        tcp_abort(connection);
}

struct stream *tcp_stream_hand_over(struct tcp_connection *connection)
{
    static const struct stream_operations operations = {
        tcp_read, tcp_write, tcp_close, tcp_peer_has_closed, tcp_undelivered, tcp_abandon};
    connection->stream = (struct stream){
        .operations = &operations,
        .peer.v4 = {.sin_family = AF_INET,
                    .sin_port = htons(connection->flow.peer_port),
                    .sin_addr = {htonl(connection->flow.peer_address)}},
    };
    connection->is_held = true;
    connection->stack->tcp.stream_count++;
    return &connection->stream;
}
