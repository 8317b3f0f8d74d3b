/* A segment's way in: whether it belongs, what it acknowledges, and the bytes that it brings. */
#include "dataplane/net/dpdk/tcp_connection.h"

/* Long enough for a reply to carry the ACK, short enough for a client that uses Nagle's rule. */
#define ACK_DELAY_NS (500 * MICROSECOND_NS)
#define CHALLENGE_GAP_NS (100 * MILLISECOND_NS)
#define TIME_WAIT_NS (60 * SECOND_NS)

enum {
    /* A flush sends one ACK for a whole burst. Within a long burst there is one for this many. */
    SEGMENTS_FOR_AN_ACK = 32,
    /* After a loss the peer's window is small, and one lost ACK must not leave it waiting. */
    WARY_SEGMENTS = 512,
};

/* RFC 5961: a true peer can answer this ACK, a blind attacker cannot. The limit, which also ends
 * wars of ACKs, is each connection's own: a shared one would leak sequence numbers. */
static void challenge(struct tcp_connection *connection)
{
    uint64_t now_ns = connection->stack->now_ns;
    if (now_ns < connection->receive.challenge_at_ns)
        return;
    connection->receive.challenge_at_ns = now_ns + CHALLENGE_GAP_NS;
    connection->receive.ack_is_due = true;
}

static void take_reset(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    const struct tcp_receiver *receive = &connection->receive;
    uint32_t next = tcp_receive_next(connection);
    if (connection->state == STATE_TIME_WAIT) /* RFC 1337 */
        return;
    /* Some hosts reset with the number of the FIN that they have sent. */
    if (segment->sequence == next || segment->sequence == receive->buffer.end)
        tcp_finish(connection);
    else if (sequence_within(segment->sequence, next, sequence_later(next, receive->furthest_end)))
        challenge(connection);
}

static void note_duplicate(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_receiver *receive = &connection->receive;
    if (segment->length > 0 && sequence_before(segment->sequence, receive->buffer.end))
        receive->duplicate = (struct sequence_range){
            segment->sequence,
            sequence_earlier(segment->sequence + segment->length, receive->buffer.end)};
}

bool tcp_input_admit(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_receiver *receive = &connection->receive;
    if (segment->flags & TCP_FLAG_RESET) {
        take_reset(connection, segment);
        return false;
    }
    if (segment->flags & TCP_FLAG_SYN) {
        challenge(connection);
        return false;
    }
    if (!(segment->flags & TCP_FLAG_ACK))
        return false;

    uint32_t next = tcp_receive_next(connection);
    uint32_t end = tcp_segment_end(segment);
    bool is_stale = connection->uses_timestamps && segment->has_timestamps &&
                    sequence_before(segment->timestamp, receive->timestamp); /* PAWS */
    uint32_t last = sequence_later(next, receive->furthest_end);
    if (!is_stale && (sequence_within(segment->sequence, next, last) ||
                      sequence_within(next, segment->sequence, end)))
        return true;

    /* Retransmissions and probes are always answered: their sender is waiting. */
    note_duplicate(connection, segment);
    if (end != segment->sequence || end == next - 1)
        receive->ack_is_due = true;
    else
        challenge(connection);
    return false;
}

static void enter_time_wait(struct tcp_connection *connection)
{
    connection->state = STATE_TIME_WAIT;
    connection->clocks.expires_ns = connection->stack->now_ns + TIME_WAIT_NS;
    tcp_regroup(connection, &connection->stack->tcp.time_waits);
    send_queue_release(&connection->send.queue);
    scoreboard_release(&connection->recovery.board);
    receive_buffer_release(&connection->receive.buffer);
}

static void take_ack_of_fin(struct tcp_connection *connection)
{
    if (connection->state == STATE_FIN_WAIT_1)
        connection->state = STATE_FIN_WAIT_2;
    else if (connection->state == STATE_CLOSING)
        enter_time_wait(connection);
    else
        tcp_finish(connection);
}

/* Returns whether the window has moved. */
static bool take_window(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_sender *send = &connection->send;
    if (segment->ack == send->unacknowledged &&
        sequence_before(segment->sequence, send->window_sequence))
        return false;
    uint32_t window = (uint32_t)segment->window << send->scale;
    uint32_t old_end = send->window_end;
    send->window_end = segment->ack + window;
    send->window_sequence = segment->sequence;
    send->widest_window = greatest(send->widest_window, window);
    if (window == 0) /* a peer that says so may stall for as long as it likes */
        connection->clocks.stalled_since_ns = connection->stack->now_ns;
    return send->window_end != old_end;
}

static void take_ack(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_sender *send = &connection->send;
    bool window_moved = take_window(connection, segment);
    uint32_t acknowledged = segment->ack - send->unacknowledged;
    if (send->unacknowledged == send->next)
        return;

    uint32_t queued = send_queue_length(&send->queue);
    if (acknowledged > 0) {
        send_queue_acknowledge(&send->queue, least(acknowledged, queued));
        send->unacknowledged = segment->ack;
        tcp_timers_restart(connection);
    }
    bool is_bare = tcp_segment_end(segment) == segment->sequence;
    tcp_recovery_take_ack(connection, segment, acknowledged,
                          acknowledged == 0 && is_bare && !window_moved);
    if (acknowledged > queued) {
        take_ack_of_fin(connection);
    } else if (send->user_waits && queued - acknowledged <= SEND_QUEUE_BYTES / 2) {
        send->user_waits = false;
        tcp_notify(connection);
    }
}

static void plan_ack(struct tcp_connection *connection, bool is_in_order)
{
    struct tcp_receiver *receive = &connection->receive;
    if (!is_in_order) {
        receive->wary_segments = WARY_SEGMENTS;
        tcp_output_ack(connection);
        return;
    }
    uint32_t owed = tcp_receive_next(connection) - receive->acknowledged;
    uint32_t mss = connection->send.mss;
    if (owed > (receive->wary_segments ? 1 : SEGMENTS_FOR_AN_ACK - 1) * mss)
        tcp_output_ack(connection);
    else if (owed > mss)
        receive->ack_is_due = true;
    else if (receive->ack_at_ns == NEVER_NS)
        receive->ack_at_ns = connection->stack->now_ns + ACK_DELAY_NS;
    receive->wary_segments -= receive->wary_segments > 0;
}

static void take_data(struct tcp_connection *connection, const struct tcp_segment *segment,
                      struct rte_mbuf **frame)
{
    struct receive_buffer *buffer = &connection->receive.buffer;
    const struct sequence_range *islands;
    uint32_t old_end = buffer->end;
    bool had_gap = receive_buffer_islands(buffer, &islands) > 0;
    note_duplicate(connection, segment);
    receive_buffer_add(buffer, segment->sequence, segment->data, segment->length, frame);
    /* A reset for what a closed stream is still sent could overtake what it has yet to deliver. */
    if (!connection->is_held)
        receive_buffer_read(buffer, NULL, SIZE_MAX);
    plan_ack(connection,
             !had_gap && segment->sequence == old_end && buffer->end - old_end == segment->length);
    if (buffer->end != old_end)
        tcp_notify(connection);
}

/* A FIN beyond a gap is not remembered, so the peer sends it again. */
static void take_fin(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_receiver *receive = &connection->receive;
    receive->ack_is_due = true;
    if (segment->sequence + segment->length != receive->buffer.end)
        return;
    receive->has_ended = true;
    if (connection->state == STATE_ESTABLISHED)
        connection->state = STATE_CLOSE_WAIT;
    else if (connection->state == STATE_FIN_WAIT_1)
        connection->state = STATE_CLOSING;
    else
        enter_time_wait(connection);
    tcp_notify(connection);
}

static void take_admitted(struct tcp_connection *connection, const struct tcp_segment *segment,
                          struct rte_mbuf **frame)
{
    struct tcp_sender *send = &connection->send;
    struct tcp_receiver *receive = &connection->receive;
    if (!sequence_within(segment->ack, send->unacknowledged - send->widest_window, send->next)) {
        challenge(connection);
        return;
    }
    connection->clocks.heard_ns = connection->stack->now_ns;
    connection->clocks.keepalives = 0;
    if (segment->has_timestamps && !sequence_after(segment->sequence, receive->acknowledged))
        receive->timestamp = segment->timestamp;
    if (!sequence_before(segment->ack, send->unacknowledged))
        take_ack(connection, segment);

    if (connection->state == STATE_CLOSED || tcp_segment_end(segment) == segment->sequence)
        return;
    if (receive->has_ended) {
        receive->ack_is_due = true;
        return;
    }
    if (connection->state == STATE_FIN_WAIT_2 &&
        sequence_after(segment->sequence + segment->length, receive->buffer.end) &&
        segment->length > 0) {
        tcp_abort(connection); /* all is delivered, and nobody will read this */
        return;
    }
    if (segment->length > 0)
        take_data(connection, segment, frame);
    if (segment->flags & TCP_FLAG_FIN)
        take_fin(connection, segment);
}

void tcp_input(struct stack *stack, const struct ipv4_packet *packet, struct rte_mbuf **frame)
{
    struct tcp_segment segment;
    if (!tcp_segment_parse(&segment, packet, stack->options.address)) {
        stack->counters.damaged_frames++;
        return;
    }
    struct tcp_connection *connection = tcp_find(stack, segment.flow);
    if (connection && tcp_open_supersedes(connection, &segment)) {
        tcp_finish(connection);
        connection = NULL;
    }
    if (!connection) {
        tcp_open_take_stray(stack, &segment);
        return;
    }
    tcp_schedule(connection);
    if (tcp_is_opening(connection) ? tcp_open_take(connection, &segment)
                                   : tcp_input_admit(connection, &segment))
        take_admitted(connection, &segment, frame);
}
