/* Noticing losses and answering them: round-trip times (RFC 6298), recovery with SACK (RFC 6675,
 * 8985) or without (RFC 6582), and tail-loss probes.
 */
#include "dataplane/net/dpdk/tcp_connection.h"

#define FIRST_TIMEOUT_NS SECOND_NS
#define LEAST_TIMEOUT_NS (200 * MILLISECOND_NS)
#define PROBE_SLACK_NS (500 * MICROSECOND_NS)
/* Linux holds back the ACK for a lone segment for 40 ms. */
#define PEER_ACK_DELAY_NS (50 * MILLISECOND_NS)

enum { DUPLICATES_FOR_A_LOSS = 3, MOST_TAIL_PROBES = 4, MOST_NEEDLESS_REPEATS = 16 };

void tcp_recovery_measure(struct tcp_recovery *recovery, uint64_t rtt_ns)
{
    if (recovery->rtt_ns == 0) {
        recovery->rtt_ns = rtt_ns + 1;
        recovery->rtt_variation_ns = rtt_ns / 2;
        return;
    }
    uint64_t error_ns = greatest(rtt_ns, recovery->rtt_ns) - least(rtt_ns, recovery->rtt_ns);
    recovery->rtt_variation_ns = (3 * recovery->rtt_variation_ns + error_ns) / 4;
    recovery->rtt_ns = (7 * recovery->rtt_ns + rtt_ns) / 8;
}

uint64_t tcp_recovery_timeout_ns(const struct tcp_recovery *recovery)
{
    if (recovery->rtt_ns == 0)
        return FIRST_TIMEOUT_NS;
    return recovery->rtt_ns + greatest(4 * recovery->rtt_variation_ns, LEAST_TIMEOUT_NS);
}

static void begin_repair(struct tcp_connection *connection)
{
    struct tcp_recovery *recovery = &connection->recovery;
    if (recovery->phase != PHASE_OPEN)
        return;
    congestion_lost(&recovery->congestion);
    recovery->phase = PHASE_REPAIRING;
    recovery->phase_end = connection->send.next;
    recovery->has_probed = false;
    recovery->may_exceed_window = true;
}

/* RFC 2883: the first block tells of bytes that arrived twice. */
static bool has_duplicate_sack(const struct tcp_segment *segment)
{
    const struct sequence_range *sacks = segment->sacks;
    return segment->sack_count > 0 &&
           (sequence_before(sacks[0].start, segment->ack) ||
            (segment->sack_count > 1 && !sequence_before(sacks[0].start, sacks[1].start) &&
             !sequence_after(sacks[0].end, sacks[1].end)));
}

static void take_sack_news(struct tcp_connection *connection, const struct tcp_segment *segment)
{
    struct tcp_recovery *recovery = &connection->recovery;
    if (has_duplicate_sack(segment)) {
        if (!recovery->has_probed && recovery->needless_repeats < MOST_NEEDLESS_REPEATS)
            recovery->needless_repeats++;
        recovery->has_probed = false;
    } else if (recovery->has_probed && sequence_after(segment->ack, recovery->probe_end)) {
        recovery->has_probed = false;
        congestion_lost(&recovery->congestion);
    }
    if (recovery->board.bytes[FATE_DELIVERED] > 0 || recovery->phase != PHASE_OPEN)
        recovery->review_at_ns = 0;
}

/* Without SACK, duplicate ACKs show the first gap, and each partial ACK the next. */
static void count_duplicates(struct tcp_connection *connection, uint32_t acknowledged,
                             bool is_duplicate)
{
    struct tcp_recovery *recovery = &connection->recovery;
    recovery->duplicate_acks = acknowledged > 0 ? 0 : recovery->duplicate_acks + is_duplicate;
    if (recovery->phase == PHASE_OPEN ? recovery->duplicate_acks >= DUPLICATES_FOR_A_LOSS
                                      : recovery->phase == PHASE_REPAIRING && acknowledged > 0) {
        scoreboard_lose_first(&recovery->board, tcp_segment_bytes(connection));
        begin_repair(connection);
        recovery->may_exceed_window = true;
    }
}

void tcp_recovery_take_ack(struct tcp_connection *connection, const struct tcp_segment *segment,
                           uint32_t acknowledged, bool is_duplicate)
{
    struct tcp_recovery *recovery = &connection->recovery;
    struct scoreboard *board = &recovery->board;
    uint32_t delivered_before = board->bytes[FATE_DELIVERED];
    uint64_t rtt_ns = scoreboard_acknowledge(board, segment->ack, segment->sacks,
                                             connection->uses_sack ? segment->sack_count : 0,
                                             connection->stack->now_ns);
    if (rtt_ns != NEVER_NS)
        tcp_recovery_measure(recovery, rtt_ns);
    if (acknowledged > 0 || board->bytes[FATE_DELIVERED] > delivered_before)
        recovery->tail_probes = 0;
    if (recovery->phase != PHASE_REPAIRING && recovery->is_window_limited)
        congestion_acknowledged(&recovery->congestion, acknowledged);
    if (!sequence_before(segment->ack, recovery->phase_end))
        recovery->phase = PHASE_OPEN;

    if (connection->uses_sack)
        take_sack_news(connection, segment);
    else
        count_duplicates(connection, acknowledged, is_duplicate);
}

/* How long a segment that was overtaken may still take: RACK's reordering window. */
static uint64_t patience_ns(const struct tcp_connection *connection)
{
    const struct tcp_recovery *recovery = &connection->recovery;
    const struct scoreboard *board = &recovery->board;
    if (!board->saw_reordering &&
        (recovery->phase != PHASE_OPEN ||
         board->bytes[FATE_DELIVERED] >= DUPLICATES_FOR_A_LOSS * tcp_segment_bytes(connection)))
        return 0;
    uint64_t step_ns = least(board->least_rtt_ns, recovery->rtt_ns) / 4;
    return least(step_ns * (1 + recovery->needless_repeats), recovery->rtt_ns);
}

void tcp_recovery_review(struct tcp_connection *connection)
{
    struct tcp_recovery *recovery = &connection->recovery;
    uint64_t now_ns = connection->stack->now_ns;
    if (now_ns < recovery->review_at_ns)
        return;
    uint32_t lost_before = recovery->board.bytes[FATE_LOST];
    recovery->review_at_ns =
        scoreboard_find_losses(&recovery->board, patience_ns(connection), now_ns);
    if (recovery->board.bytes[FATE_LOST] > lost_before)
        begin_repair(connection);
}

/* RFC 8985 sends one probe, and none during a repair. On a fast network that leaves every lost
 * probe and every lost last retransmission to a timeout of a thousand round trips, so there are a
 * few. */
uint64_t tcp_recovery_probe_at_ns(const struct tcp_connection *connection)
{
    const struct tcp_recovery *recovery = &connection->recovery;
    uint32_t in_flight = recovery->board.bytes[FATE_IN_FLIGHT];
    if (!connection->uses_sack || in_flight == 0 || recovery->rtt_ns == 0 ||
        recovery->tail_probes == MOST_TAIL_PROBES || connection->clocks.backoff > 0)
        return NEVER_NS;
    bool ack_may_wait = recovery->phase == PHASE_OPEN && in_flight <= tcp_segment_bytes(connection);
    uint64_t wait_ns = 2 * recovery->rtt_ns + (ack_may_wait ? PEER_ACK_DELAY_NS : PROBE_SLACK_NS);
    return greatest(connection->send.sent_ns, connection->clocks.waiting_since_ns) +
           (wait_ns << recovery->tail_probes);
}

void tcp_recovery_probe(struct tcp_connection *connection)
{
    const struct tcp_sender *send = &connection->send;
    struct tcp_recovery *recovery = &connection->recovery;
    recovery->tail_probes++;
    recovery->may_exceed_window = true;
    bool has_new_segment = send->next != tcp_send_end(connection) &&
                           sequence_distance(send->next, send->window_end) >= send->mss;
    if (has_new_segment || recovery->board.bytes[FATE_LOST] > 0)
        return;
    scoreboard_lose_last(&recovery->board, tcp_segment_bytes(connection));
    recovery->has_probed = recovery->phase == PHASE_OPEN;
    recovery->probe_end = send->next;
}

void tcp_recovery_time_out(struct tcp_connection *connection)
{
    struct tcp_recovery *recovery = &connection->recovery;
    begin_repair(connection);
    congestion_timed_out(&recovery->congestion);
    scoreboard_lose_all(&recovery->board);
    recovery->phase = PHASE_TIMED_OUT;
    recovery->phase_end = connection->send.next;
    recovery->needless_repeats = 0;
    connection->stack->counters.timeouts++;
}
