/* Opening connections: listening, connecting, and the handshake. */
#include "common/memory.h"
#include "dataplane/net/dpdk/tcp_connection.h"

/* By then our timestamps have moved on, and the peer can tell the new connection from the old. */
#define REUSE_TIME_WAIT_NS SECOND_NS

enum {
    DEFAULT_MSS = 536,
    LEAST_MSS = 128, /* room for the options and some payload */
    WIDEST_SCALE = 14,
    FIRST_LOCAL_PORT = 32768,
    LOCAL_PORTS = 32768,
    CONTROL_FLAGS = TCP_FLAG_SYN | TCP_FLAG_ACK | TCP_FLAG_RESET | TCP_FLAG_FIN,
};

static struct acceptor *acceptor_of(const struct tcp *tcp, uint16_t port)
{
    for (int i = 0; i < tcp->listener_count; i++)
        if (tcp->listeners[i].port == port)
            return tcp->listeners[i].acceptor;
    return NULL;
}

void tcp_listen(struct stack *stack, uint16_t port, struct acceptor *acceptor)
{
    struct tcp *tcp = &stack->tcp;
    require(!acceptor_of(tcp, port));
    tcp->listeners = memory_resize(tcp->listeners, tcp->listener_count + 1, sizeof *tcp->listeners);
    tcp->listeners[tcp->listener_count++] = (struct tcp_listener){port, acceptor};
}

static bool claim_flow(struct stack *stack, struct flow flow)
{
    if (flow_worker(flow, stack->options.count) != stack->options.index ||
        acceptor_of(&stack->tcp, flow.local_port))
        return false;
    struct tcp_connection *old = tcp_find(stack, flow);
    if (!old)
        return true;
    if (old->state != STATE_TIME_WAIT || !old->uses_timestamps ||
        stack->now_ns - old->clocks.heard_ns < REUSE_TIME_WAIT_NS)
        return false;
    tcp_finish(old);
    return true;
}

/* As in RFC 6056, each peer sees its own order of ports. */
static bool choose_local_port(struct stack *stack, struct flow *flow)
{
    uint32_t offset = siphash(&stack->options.secret, flow_word(*flow));
    for (int i = 0; i < LOCAL_PORTS; i++) {
        flow->local_port = FIRST_LOCAL_PORT + (offset + stack->tcp.ports_tried++) % LOCAL_PORTS;
        if (claim_flow(stack, *flow))
            return true;
    }
    return false;
}

static struct stream *fail_to_connect(const struct address *peer, const char *cause,
                                      struct error *error)
{
    error_set(error, "cannot connect to %s: %s", address_format(peer).text, cause);
    return NULL;
}

struct stream *tcp_connect(struct stack *stack, const struct address *peer, struct error *error)
{
    if (peer->any.sa_family != AF_INET)
        return fail_to_connect(peer, "a DPDK port has only IPv4", error);
    struct flow flow = {ntohl(peer->v4.sin_addr.s_addr), address_port(peer), 0};
    if (!ipv4_next_hop(stack, flow.peer_address))
        return fail_to_connect(
            peer, "the DPDK port has no route to it; check dpdk.address and dpdk.gateway", error);
    if (!choose_local_port(stack, &flow))
        return fail_to_connect(peer, "every local port is in use", error);
    struct tcp_connection *connection = tcp_new(stack, flow, STATE_SYN_SENT);
    if (!connection)
        return fail_to_connect(peer, "this worker has too many connections", error);
    return tcp_stream_hand_over(connection);
}

static void refuse(struct stack *stack, const struct tcp_segment *segment)
{
    if (segment->flags & TCP_FLAG_RESET)
        return;
    struct tcp_segment reset = {.flow = segment->flow, .flags = TCP_FLAG_RESET};
    if (segment->flags & TCP_FLAG_ACK) {
        reset.sequence = segment->ack;
    } else {
        reset.ack = tcp_segment_end(segment);
        reset.flags |= TCP_FLAG_ACK;
    }
    tcp_segment_send_bare(stack, &reset);
}

/* Data on a SYN is not taken, so the peer sends it again. */
static void take_syn(struct tcp_connection *connection, const struct tcp_segment *syn)
{
    connection->uses_scale = syn->has_scale;
    connection->uses_sack = syn->permits_sack;
    connection->uses_timestamps = syn->has_timestamps;

    uint16_t mss = syn->mss ? greatest(syn->mss, (uint16_t)LEAST_MSS) : DEFAULT_MSS;
    connection->send.mss = least(mss, tcp_own_mss(connection->stack));
    connection->send.scale = least(syn->scale, WIDEST_SCALE);

    struct tcp_receiver *receive = &connection->receive;
    uint32_t first = syn->sequence + 1;
    receive->buffer.start = receive->buffer.end = receive->acknowledged = first;
    receive->window_end = receive->furthest_end = first + UINT16_MAX;
    receive->timestamp = syn->timestamp;
    receive->scale = syn->has_scale ? TCP_OWN_SCALE : 0;
}

void tcp_open_take_stray(struct stack *stack, const struct tcp_segment *segment)
{
    if (!acceptor_of(&stack->tcp, segment->flow.local_port) || (segment->flags & TCP_FLAG_ACK)) {
        refuse(stack, segment);
        return;
    }
    if ((segment->flags & CONTROL_FLAGS) != TCP_FLAG_SYN)
        return;
    struct tcp_connection *connection = tcp_new(stack, segment->flow, STATE_SYN_RECEIVED);
    if (!connection)
        return;
    take_syn(connection, segment);
    tcp_regroup(connection, &stack->tcp.half_open);
}

static void establish(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct stack *stack = connection->stack;
    struct tcp_sender *send = &connection->send;
    bool is_syn = segment->flags & TCP_FLAG_SYN;
    connection->state = STATE_ESTABLISHED;
    connection->receive.ack_is_due = is_syn;
    send->syn_is_due = false;
    send->unacknowledged = send->next;
    send->widest_window = segment->window << (is_syn ? 0 : send->scale);
    send->window_end = send->next + send->widest_window;
    send->window_sequence = segment->sequence;

    congestion_init(&connection->recovery.congestion, tcp_segment_bytes(connection));
    if (connection->clocks.backoff == 0)
        tcp_recovery_measure(&connection->recovery, stack->now_ns - send->sent_ns);
    connection->clocks.heard_ns = stack->now_ns;
    tcp_timers_restart(connection);

    if (connection->is_held) {
        tcp_notify(connection);
        return;
    }
    tcp_regroup(connection, NULL);
    stack->counters.accepted++;
    struct acceptor *acceptor = acceptor_of(&stack->tcp, connection->flow.local_port);
    acceptor->accepted(acceptor, tcp_stream_hand_over(connection));
}

static bool acknowledges_syn(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    if (segment->ack != connection->send.next)
        refuse(connection->stack, segment);
    return segment->ack == connection->send.next;
}

static void take_in_syn_sent(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    bool has_ack = segment->flags & TCP_FLAG_ACK;
    if (has_ack && !acknowledges_syn(connection, segment))
        return;
    if (segment->flags & TCP_FLAG_RESET) {
        if (has_ack)
            tcp_finish(connection);
    } else if (segment->flags & TCP_FLAG_SYN) {
        take_syn(connection, segment);
        connection->state = STATE_SYN_RECEIVED;
        connection->send.syn_is_due = true;
        if (has_ack)
            establish(connection, segment);
    }
}

bool tcp_open_take(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    if (connection->state == STATE_SYN_SENT) {
        take_in_syn_sent(connection, segment);
        return false;
    }
    bool has_ack = segment->flags & TCP_FLAG_ACK;
    bool repeats_syn = (segment->flags & (TCP_FLAG_SYN | TCP_FLAG_RESET)) == TCP_FLAG_SYN &&
                       segment->sequence + 1 == tcp_receive_next(connection);
    if (repeats_syn && !has_ack) {
        connection->send.syn_is_due = true;
        return false;
    }
    /* A repeated SYN with an ACK comes from a peer that opened at the same moment. */
    if ((!repeats_syn && !tcp_input_admit(connection, segment)) ||
        !acknowledges_syn(connection, segment))
        return false;
    establish(connection, segment);
    return !repeats_syn;
}

bool tcp_open_supersedes(const struct tcp_connection *connection, const struct tcp_segment *segment)
{
    if (connection->state != STATE_TIME_WAIT || (segment->flags & CONTROL_FLAGS) != TCP_FLAG_SYN)
        return false;
    if (connection->uses_timestamps && segment->has_timestamps &&
        segment->timestamp != connection->receive.timestamp)
        return sequence_after(segment->timestamp, connection->receive.timestamp);
    return !sequence_before(segment->sequence, tcp_receive_next(connection));
}
