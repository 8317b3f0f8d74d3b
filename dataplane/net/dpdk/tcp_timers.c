/* A connection's deadlines. They follow from its state, and share one timer. That is moved only to
 * an earlier time, so a busy connection seldom touches the heap.
 */
#include "dataplane/net/dpdk/tcp_connection.h"

#define LONGEST_TIMEOUT_NS (10 * SECOND_NS)
#define GIVE_UP_OPENING_NS (30 * SECOND_NS)
#define GIVE_UP_NS (120 * SECOND_NS)
#define KEEPALIVE_IDLE_NS (60 * SECOND_NS)
#define KEEPALIVE_GAP_NS (10 * SECOND_NS)

enum { MOST_BACKOFF = 8, MOST_KEEPALIVES = 6 };

static bool is_waiting(const struct tcp_connection *connection)
{
    return connection->send.unacknowledged != tcp_send_end(connection);
}

/* For a retransmission, a probe of a closed window, or else a keepalive. */
static uint64_t retry_at_ns(const struct tcp_connection *connection)
{
    const struct tcp_clocks *clocks = &connection->clocks;
    if (is_waiting(connection)) {
        uint64_t timeout_ns = tcp_recovery_timeout_ns(&connection->recovery) << clocks->backoff;
        return clocks->waiting_since_ns + least(timeout_ns, LONGEST_TIMEOUT_NS);
    }
    if (!connection->is_held)
        return NEVER_NS;
    return clocks->heard_ns + KEEPALIVE_IDLE_NS + clocks->keepalives * KEEPALIVE_GAP_NS;
}

/* False when it is time to give up. */
static bool retry(struct tcp_connection *connection, uint64_t now_ns)
{
    struct tcp_clocks *clocks = &connection->clocks;
    struct tcp_sender *send = &connection->send;
    if (!is_waiting(connection)) {
        send->probe_is_due = true;
        return clocks->keepalives++ < MOST_KEEPALIVES;
    }
    clocks->waiting_since_ns = now_ns;
    clocks->backoff += clocks->backoff < MOST_BACKOFF;
    if (tcp_is_opening(connection)) {
        send->syn_is_due = true;
        return now_ns - clocks->stalled_since_ns < GIVE_UP_OPENING_NS;
    }
    if (send->next != send->unacknowledged)
        tcp_recovery_time_out(connection);
    send->probe_is_due = !sequence_after(send->window_end, send->unacknowledged);
    return now_ns - clocks->stalled_since_ns < GIVE_UP_NS;
}

static void expired(struct timer *timer)
{
    struct tcp_connection *connection = container_of(timer, struct tcp_connection, clocks.timer);
    struct stack *stack = connection->stack;
    uint64_t now_ns = stack->now_ns = greatest(stack->now_ns, timer->deadline_ns);
    tcp_schedule(connection);
    if (now_ns >= connection->receive.ack_at_ns)
        connection->receive.ack_is_due = true;

    if (now_ns >= connection->clocks.expires_ns ||
        (now_ns >= retry_at_ns(connection) && !retry(connection, now_ns)))
        tcp_abort(connection);
    else if (now_ns >= tcp_recovery_probe_at_ns(connection))
        tcp_recovery_probe(connection);
}

void tcp_timers_init(struct tcp_connection *connection)
{
    connection->clocks = (struct tcp_clocks){.timer.expired = expired, .expires_ns = NEVER_NS};
    tcp_timers_restart(connection);
}

void tcp_timers_restart(struct tcp_connection *connection)
{
    struct tcp_clocks *clocks = &connection->clocks;
    clocks->waiting_since_ns = clocks->stalled_since_ns = connection->stack->now_ns;
    clocks->backoff = 0;
}

void tcp_timers_arm(struct tcp_connection *connection)
{
    const uint64_t deadlines_ns[] = {
        connection->receive.ack_at_ns,        connection->recovery.review_at_ns,
        tcp_recovery_probe_at_ns(connection), retry_at_ns(connection),
        connection->clocks.expires_ns,
    };
    uint64_t earliest_ns = NEVER_NS;
    for (size_t i = 0; i < count_of(deadlines_ns); i++)
        earliest_ns = least(earliest_ns, deadlines_ns[i]);
    struct timer *timer = &connection->clocks.timer;
    if (!timer_is_running(timer) || earliest_ns < timer->deadline_ns)
        timer_start(connection->stack->options.timers, timer, earliest_ns);
}
