/* One TCP connection, as the files of the TCP share it. Nothing else includes this.
 *
 * Segments, timers and the user change its state and schedule it. The next flush then sends what
 * follows from that state and sets the timer. Only a flush frees a connection, so a pointer to one
 * stays good across any callback.
 */
#pragma once

#include "dataplane/net/dpdk/congestion.h"
#include "dataplane/net/dpdk/scoreboard.h"
#include "dataplane/net/dpdk/send_queue.h"
#include "dataplane/net/dpdk/stack.h"
#include "dataplane/net/dpdk/tcp_segment.h"

enum tcp_state {
    STATE_SYN_SENT,
    STATE_SYN_RECEIVED,
    STATE_ESTABLISHED,
    STATE_CLOSE_WAIT,
    STATE_FIN_WAIT_1,
    STATE_CLOSING,
    STATE_LAST_ACK,
    STATE_FIN_WAIT_2,
    STATE_TIME_WAIT,
    STATE_CLOSED,
};

/* The window scale that we ask for. */
enum { TCP_OWN_SCALE = 5 };
static_assert(RECEIVE_WINDOW_BYTES >> TCP_OWN_SCALE <= UINT16_MAX, "the window must fit");

struct tcp_sender {
    struct send_queue queue; /* starts at `unacknowledged` */
    uint32_t unacknowledged, next;
    uint32_t window_end;      /* of what the peer takes */
    uint32_t window_sequence; /* of the segment that said so */
    uint32_t widest_window;
    uint16_t mss; /* options come out of it */
    uint8_t scale;
    bool syn_is_due, probe_is_due;
    bool user_waits; /* a write came up short */
    uint64_t sent_ns;
};

struct tcp_receiver {
    struct receive_buffer buffer;
    uint32_t acknowledged; /* what our last ACK said */
    uint32_t window_end;   /* what it offered */
    uint32_t furthest_end; /* of any window that we have offered */
    uint32_t timestamp;    /* the peer's, to echo */
    uint8_t scale;
    bool has_ended, ack_is_due;
    uint16_t wary_segments;          /* for this many more, ACKs are not spared */
    struct sequence_range duplicate; /* to report by D-SACK; may be empty */
    uint64_t ack_at_ns, challenge_at_ns;
};

enum recovery_phase { PHASE_OPEN, PHASE_REPAIRING, PHASE_TIMED_OUT };

struct tcp_recovery {
    struct scoreboard board;
    struct congestion congestion;
    enum recovery_phase phase;
    uint32_t phase_end; /* the phase is over when this is acknowledged */
    uint32_t probe_end; /* likewise for `has_probed` */
    uint64_t rtt_ns, rtt_variation_ns;
    uint64_t review_at_ns; /* when to look for losses */
    uint8_t duplicate_acks, tail_probes, needless_repeats;
    bool has_probed;        /* a tail probe repeated bytes, and may have hidden a loss */
    bool may_exceed_window; /* by one segment */
    bool is_window_limited;
};

struct tcp_clocks {
    struct timer timer; /* never later than the earliest deadline, but may be sooner */
    uint64_t waiting_since_ns, stalled_since_ns, heard_ns;
    uint64_t expires_ns;
    uint8_t backoff, keepalives;
};

struct tcp_connection {
    struct stream stream;
    struct stack *stack;
    struct flow flow;
    struct tcp_connection *next_in_bucket;
    struct list active_link, group_link;
    struct tcp_group *group;

    enum tcp_state state;
    bool is_held; /* by a user */
    bool uses_scale, uses_sack, uses_timestamps;
    uint32_t timestamp_offset;

    struct tcp_sender send;
    struct tcp_receiver receive;
    struct tcp_recovery recovery;
    struct tcp_clocks clocks;
};

static inline bool tcp_is_opening(const struct tcp_connection *connection)
{
    return connection->state <= STATE_SYN_RECEIVED;
}

/* Our FIN follows the send queue, and has not been acknowledged. */
static inline bool tcp_owes_fin(const struct tcp_connection *connection)
{
    return connection->state >= STATE_FIN_WAIT_1 && connection->state <= STATE_LAST_ACK;
}

/* The sequence number after all that there is to send. */
static inline uint32_t tcp_send_end(const struct tcp_connection *connection)
{
    return connection->send.unacknowledged + send_queue_length(&connection->send.queue) +
           (tcp_owes_fin(connection) || tcp_is_opening(connection));
}

/* For a segment without payload. A peer that has shrunk its window would refuse `next`. */
static inline uint32_t tcp_bare_sequence(const struct tcp_connection *connection)
{
    const struct tcp_sender *send = &connection->send;
    return sequence_earlier(send->next, sequence_later(send->window_end, send->unacknowledged));
}

static inline uint32_t tcp_receive_next(const struct tcp_connection *connection)
{
    return connection->receive.buffer.end + connection->receive.has_ended;
}

/* The payload of a full segment. */
static inline uint32_t tcp_segment_bytes(const struct tcp_connection *connection)
{
    struct tcp_segment plain = {.has_timestamps = connection->uses_timestamps};
    return connection->send.mss - tcp_segment_option_bytes(&plain);
}

static inline uint16_t tcp_own_mss(const struct stack *stack)
{
    return stack->options.mtu - sizeof(struct rte_ipv4_hdr) - sizeof(struct rte_tcp_hdr);
}

static inline void tcp_schedule(struct tcp_connection *connection)
{
    if (list_is_empty(&connection->active_link))
        list_append(&connection->stack->tcp.active, &connection->active_link);
}

static inline void tcp_notify(struct tcp_connection *connection)
{
    if (connection->is_held && connection->stream.ready)
        connection->stream.ready(connection->stream.context);
}

/* tcp.c: the table. */

struct tcp_connection *tcp_find(struct stack *stack, struct flow flow);
/* In `state`, with its SYN due. NULL when the table is full. */
struct tcp_connection *tcp_new(struct stack *stack, struct flow flow, enum tcp_state state);
/* Leaves its group, and joins `group` unless that is NULL. */
void tcp_regroup(struct tcp_connection *connection, struct tcp_group *group);
/* For one that has ended and that no user holds: the next flush frees it. */
void tcp_retire(struct tcp_connection *connection);
/* Ends it without a word to the peer. The user can still read what had arrived. */
void tcp_finish(struct tcp_connection *connection);
/* Ends it, with a reset if the peer may think it open. */
void tcp_abort(struct tcp_connection *connection);

/* tcp_open.c: the handshake. */

/* A segment that belongs to no connection. */
void tcp_open_take_stray(struct stack *stack, const struct tcp_segment *segment);
/* A segment in an opening state. True when it is also to be taken as on an open connection. */
bool tcp_open_take(struct tcp_connection *connection, const struct tcp_segment *segment);
/* Whether a SYN may end TIME_WAIT and open the flow anew (RFC 6191). */
bool tcp_open_supersedes(const struct tcp_connection *connection,
                         const struct tcp_segment *segment);

/* tcp_input.c */

/* Applies the rules for sequence numbers, timestamps, RST and SYN. False when that is all. */
bool tcp_input_admit(struct tcp_connection *connection, const struct tcp_segment *segment);

/* tcp_output.c */

/* Sends a bounded number of segments. False when there is more to send. */
bool tcp_output(struct tcp_connection *connection);
/* At once if there is room, else at the next flush. */
void tcp_output_ack(struct tcp_connection *connection);
/* After a read: whether the peer should hear of the wider window. */
bool tcp_output_window_has_opened(const struct tcp_connection *connection);

/* tcp_recovery.c: round-trip times, losses and the congestion window. */

void tcp_recovery_measure(struct tcp_recovery *recovery, uint64_t rtt_ns);
uint64_t tcp_recovery_timeout_ns(const struct tcp_recovery *recovery);
/* After `unacknowledged` has moved on by `acknowledged` bytes, which may be none. */
void tcp_recovery_take_ack(struct tcp_connection *connection, const struct tcp_segment *segment,
                           uint32_t acknowledged, bool is_duplicate);
/* Looks for losses, if that is due. */
void tcp_recovery_review(struct tcp_connection *connection);
/* When a tail-loss probe is due, or NEVER_NS. */
uint64_t tcp_recovery_probe_at_ns(const struct tcp_connection *connection);
void tcp_recovery_probe(struct tcp_connection *connection);
void tcp_recovery_time_out(struct tcp_connection *connection);

/* tcp_timers.c */

void tcp_timers_init(struct tcp_connection *connection);
/* The wait for the peer starts afresh. */
void tcp_timers_restart(struct tcp_connection *connection);
void tcp_timers_arm(struct tcp_connection *connection);

/* tcp_stream.c */

/* Makes it a stream that a user holds. */
struct stream *tcp_stream_hand_over(struct tcp_connection *connection);
