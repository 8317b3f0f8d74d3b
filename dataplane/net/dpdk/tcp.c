/* The table of connections, and their lives from allocation to release. */
#include "dataplane/net/dpdk/tcp.h"

#include <rte_jhash.h>

#include "common/memory.h"
#include "dataplane/net/dpdk/tcp_connection.h"

#define SEQUENCE_TICK_NS (4 * MICROSECOND_NS)

static void group_init(struct tcp_group *group, uint32_t limit)
{
    list_init(&group->members);
    group->limit = limit;
}

void tcp_init(struct stack *stack)
{
    struct tcp *tcp = &stack->tcp;
    tcp->bucket_seed = siphash(&stack->options.secret, 0);
    list_init(&tcp->active);
    list_init(&tcp->ended);
    group_init(&tcp->half_open, TCP_MOST_HALF_OPEN);
    group_init(&tcp->orphans, TCP_MOST_ORPHANS);
    group_init(&tcp->time_waits, TCP_MOST_TIME_WAITS);
}

/* The link that points at the flow's connection, or at NULL. */
static struct tcp_connection **place_of(struct stack *stack, struct flow flow)
{
    uint32_t hash = rte_jhash_3words(flow.peer_address, flow.peer_port, flow.local_port,
                                     stack->tcp.bucket_seed);
    struct tcp_connection **place = &stack->tcp.buckets[hash % TCP_BUCKETS];
    while (*place && flow_word((*place)->flow) != flow_word(flow))
        place = &(*place)->next_in_bucket;
    return place;
}

struct tcp_connection *tcp_find(struct stack *stack, struct flow flow)
{
    return *place_of(stack, flow);
}

struct tcp_connection *tcp_new(struct stack *stack, struct flow flow, enum tcp_state state)
{
    if (stack->tcp.connection_count == TCP_MOST_CONNECTIONS)
        return NULL;
    /* RFC 6528: numbers rise with time within a flow, and say nothing about another's. */
    uint64_t hidden = siphash(&stack->options.secret, flow_word(flow));
    uint32_t first = hidden + stack->now_ns / SEQUENCE_TICK_NS;

    struct tcp_connection *connection = memory_alloc(sizeof *connection);
    *connection = (struct tcp_connection){
        .stack = stack,
        .flow = flow,
        .state = state,
        .uses_scale = true,
        .uses_sack = true,
        .uses_timestamps = true,
        .timestamp_offset = hidden >> 32,
        .send = {.unacknowledged = first, .next = first + 1, .syn_is_due = true},
        .receive = {.buffer.usage = &stack->tcp.received, .ack_at_ns = NEVER_NS},
        .recovery.review_at_ns = NEVER_NS,
    };
    connection->send.window_end = connection->send.next;
    scoreboard_init(&connection->recovery.board, connection->send.next);
    list_init(&connection->active_link);
    tcp_timers_init(connection);

    *place_of(stack, flow) = connection;
    stack->tcp.connection_count++;
    tcp_schedule(connection);
    return connection;
}

void tcp_regroup(struct tcp_connection *connection, struct tcp_group *group)
{
    if (connection->group) {
        list_remove(&connection->group_link);
        connection->group->count--;
    }
    connection->group = group;
    if (!group)
        return;
    if (group->count == group->limit)
        tcp_abort(container_of(group->members.next, struct tcp_connection, group_link));
    list_append(&group->members, &connection->group_link);
    group->count++;
}

void tcp_retire(struct tcp_connection *connection)
{
    list_append(&connection->stack->tcp.ended, &connection->active_link);
}

void tcp_finish(struct tcp_connection *connection)
{
    struct stack *stack = connection->stack;
    *place_of(stack, connection->flow) = connection->next_in_bucket;
    stack->tcp.connection_count--;
    tcp_regroup(connection, NULL);
    timer_stop(stack->options.timers, &connection->clocks.timer);
    send_queue_release(&connection->send.queue);
    scoreboard_release(&connection->recovery.board);
    connection->state = STATE_CLOSED;
    list_remove(&connection->active_link);
    if (connection->is_held)
        tcp_notify(connection);
    else
        tcp_retire(connection);
}

void tcp_abort(struct tcp_connection *connection)
{
    if (!tcp_is_opening(connection) && connection->state != STATE_TIME_WAIT) {
        struct tcp_segment reset = {.flow = connection->flow,
                                    .sequence = tcp_bare_sequence(connection),
                                    .ack = tcp_receive_next(connection),
                                    .flags = TCP_FLAG_RESET | TCP_FLAG_ACK};
        tcp_segment_send_bare(connection->stack, &reset);
    }
    tcp_finish(connection);
}

static void free_ended(struct tcp *tcp)
{
    while (!list_is_empty(&tcp->ended)) {
        struct tcp_connection *connection =
            list_pop(&tcp->ended, struct tcp_connection, active_link);
        receive_buffer_release(&connection->receive.buffer);
        free(connection);
    }
}

void tcp_flush(struct stack *stack)
{
    free_ended(&stack->tcp);
    struct list *active = &stack->tcp.active;
    while (!list_is_empty(active) && ethernet_has_room(&stack->ethernet)) {
        struct tcp_connection *connection = list_pop(active, struct tcp_connection, active_link);
        int queued_before = stack->ethernet.outgoing_count;
        bool is_done = tcp_output(connection);
        tcp_timers_arm(connection);
        if (is_done)
            continue;
        tcp_schedule(connection);
        if (stack->ethernet.outgoing_count == queued_before)
            return; /* the pool is empty */
    }
}

void tcp_release(struct stack *stack)
{
    struct tcp *tcp = &stack->tcp;
    require(tcp->stream_count == 0);
    for (int i = 0; i < TCP_BUCKETS; i++) {
        while (tcp->buckets[i]) {
            if (!ethernet_has_room(&stack->ethernet))
                ethernet_transmit(stack);
            tcp_abort(tcp->buckets[i]);
        }
    }
    free_ended(tcp);
    free(tcp->listeners);
}
