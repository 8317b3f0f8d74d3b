/* What a connection sends: its SYN, then what was lost, then what is new, then any ACK still owed.
 */
#include "dataplane/net/dpdk/tcp_connection.h"

enum {
    SEGMENTS_IN_A_TURN = 32,
    /* A peer with this much window goes on sending, and hears of more in the ACKs. */
    AMPLE_WINDOW_BYTES = 32 * KIB,
};

enum outcome { SENT, NOTHING_TO_SEND, CONGESTED, NO_ROOM };

/* Where the window could end now. It never moves on by less than a segment. It moves back only when
 * memory is tight: a peer whose bytes were dropped in an open window would give up in the end. */
static uint32_t possible_window_end(const struct tcp_connection *connection)
{
    const struct tcp_receiver *receive = &connection->receive;
    uint32_t end = sequence_earlier(receive_buffer_limit(&receive->buffer),
                                    tcp_receive_next(connection) + (UINT16_MAX << receive->scale));
    bool is_small_step = end - receive->window_end < connection->send.mss;
    return is_small_step ? receive->window_end : end;
}

bool tcp_output_window_has_opened(const struct tcp_connection *connection)
{
    uint32_t next = tcp_receive_next(connection);
    uint32_t offered = sequence_distance(next, connection->receive.window_end);
    return offered < AMPLE_WINDOW_BYTES &&
           sequence_distance(next, possible_window_end(connection)) > 2 * offered;
}

static void add_sacks(const struct tcp_connection *connection, struct tcp_segment *segment)
{
    const struct tcp_receiver *receive = &connection->receive;
    if (receive->duplicate.start != receive->duplicate.end)
        segment->sacks[segment->sack_count++] = receive->duplicate;
    const struct sequence_range *islands;
    int count = receive_buffer_islands(&receive->buffer, &islands);
    int room = TCP_MOST_SACKS - segment->has_timestamps;
    for (int i = 0; i < count && segment->sack_count < room; i++)
        segment->sacks[segment->sack_count++] = islands[i];
}

static struct tcp_segment header_of(struct tcp_connection *connection)
{
    struct tcp_receiver *receive = &connection->receive;
    uint32_t next = tcp_receive_next(connection);
    uint32_t window_end = possible_window_end(connection);
    receive->furthest_end = sequence_later(receive->furthest_end, window_end);
    struct tcp_segment segment = {
        .flow = connection->flow,
        .sequence = tcp_bare_sequence(connection),
        .ack = next,
        .window = sequence_distance(next, window_end) >> receive->scale,
        .flags = TCP_FLAG_ACK,
        .has_timestamps = connection->uses_timestamps,
        .timestamp = connection->stack->now_ns / MILLISECOND_NS + connection->timestamp_offset,
        .timestamp_echo = receive->timestamp,
    };
    if (connection->uses_sack)
        add_sacks(connection, &segment);
    return segment;
}

static void note_ack_sent(struct tcp_connection *connection)
{
    struct tcp_receiver *receive = &connection->receive;
    receive->acknowledged = tcp_receive_next(connection);
    receive->window_end = possible_window_end(connection);
    receive->duplicate = (struct sequence_range){};
    receive->ack_is_due = false;
    receive->ack_at_ns = NEVER_NS;
}

void tcp_output_ack(struct tcp_connection *connection)
{
    struct tcp_segment segment = header_of(connection);
    connection->receive.ack_is_due = true;
    if (tcp_segment_send_bare(connection->stack, &segment))
        note_ack_sent(connection);
}

static bool send_syn(struct tcp_connection *connection)
{
    struct tcp_segment syn = header_of(connection);
    syn.sequence = connection->send.unacknowledged;
    syn.flags = TCP_FLAG_SYN | (connection->state == STATE_SYN_RECEIVED ? TCP_FLAG_ACK : 0);
    syn.window = UINT16_MAX;
    syn.mss = tcp_own_mss(connection->stack);
    syn.has_scale = connection->uses_scale;
    syn.scale = TCP_OWN_SCALE;
    syn.permits_sack = connection->uses_sack;
    syn.sack_count = 0;
    connection->send.sent_ns = connection->stack->now_ns;
    return tcp_segment_send_bare(connection->stack, &syn);
}

/* For a closed window and for keepalive: an old sequence number draws an ACK. */
static bool send_probe(struct tcp_connection *connection)
{
    struct tcp_segment probe = header_of(connection);
    probe.sequence = connection->send.unacknowledged - 1;
    return tcp_segment_send_bare(connection->stack, &probe);
}

/* `range` may end with the FIN. */
static bool send_range(struct tcp_connection *connection, struct tcp_segment *segment,
                       struct sequence_range range)
{
    struct stack *stack = connection->stack;
    struct tcp_sender *send = &connection->send;
    if (!ethernet_has_room(&stack->ethernet))
        return false;
    segment->sequence = range.start;
    if (range.end == tcp_send_end(connection))
        segment->flags |= TCP_FLAG_PUSH | (tcp_owes_fin(connection) ? TCP_FLAG_FIN : 0);
    uint32_t length = range.end - range.start - !!(segment->flags & TCP_FLAG_FIN);
    struct rte_mbuf *frame =
        send_queue_frame(&send->queue, stack, range.start - send->unacknowledged, length);
    if (!frame)
        return false;
    tcp_segment_send(stack, segment, frame);
    note_ack_sent(connection);
    return true;
}

static void note_range_sent(struct tcp_connection *connection, struct sequence_range range)
{
    struct tcp_sender *send = &connection->send;
    struct tcp_recovery *recovery = &connection->recovery;
    uint64_t now_ns = connection->stack->now_ns;
    if (send->next == send->unacknowledged) {
        if (now_ns - send->sent_ns > tcp_recovery_timeout_ns(recovery))
            congestion_resumed(&recovery->congestion);
        tcp_timers_restart(connection);
    }
    if (range.start == send->next) {
        scoreboard_sent(&recovery->board, range, now_ns);
        send->next = range.end;
    } else {
        scoreboard_resent(&recovery->board, range, now_ns);
        connection->stack->counters.retransmits++;
    }
    recovery->may_exceed_window = false;
    send->sent_ns = now_ns;
}

static enum outcome send_next(struct tcp_connection *connection)
{
    struct tcp_sender *send = &connection->send;
    struct tcp_recovery *recovery = &connection->recovery;
    struct sequence_range wanted = {send->next, tcp_send_end(connection)};
    if (recovery->board.bytes[FATE_LOST] > 0)
        wanted = scoreboard_first_loss(&recovery->board);
    else if (wanted.start == wanted.end || !scoreboard_has_room(&recovery->board))
        return NOTHING_TO_SEND;

    struct tcp_segment segment = header_of(connection);
    uint32_t full =
        least(wanted.end - wanted.start, send->mss - tcp_segment_option_bytes(&segment));
    uint32_t length = least(full, sequence_distance(wanted.start, send->window_end));
    uint32_t in_flight = recovery->board.bytes[FATE_IN_FLIGHT];
    /* While ACKs are on their way, a sliver of window is worth leaving to grow. */
    if (length == 0 || (length < full && in_flight > 0))
        return NOTHING_TO_SEND;
    if (in_flight + length > recovery->congestion.window && !recovery->may_exceed_window)
        return CONGESTED;

    struct sequence_range range = {wanted.start, wanted.start + length};
    if (!send_range(connection, &segment, range))
        return NO_ROOM;
    note_range_sent(connection, range);
    return SENT;
}

/* False when there is more to send. */
static bool send_data(struct tcp_connection *connection)
{
    tcp_recovery_review(connection);
    enum outcome outcome = SENT;
    for (int i = 0; i < SEGMENTS_IN_A_TURN && outcome == SENT; i++)
        outcome = send_next(connection);
    if (outcome == SENT || outcome == NO_ROOM)
        return false;
    connection->recovery.is_window_limited = outcome == CONGESTED;
    connection->recovery.may_exceed_window = false;
    return true;
}

bool tcp_output(struct tcp_connection *connection)
{
    struct tcp_sender *send = &connection->send;
    if (send->syn_is_due)
        send->syn_is_due = !send_syn(connection);
    bool is_done = tcp_is_opening(connection) ? !send->syn_is_due : send_data(connection);
    if (send->probe_is_due)
        send->probe_is_due = !send_probe(connection);
    if (connection->receive.ack_is_due)
        tcp_output_ack(connection);
    return is_done && !send->probe_is_due && !connection->receive.ack_is_due;
}
