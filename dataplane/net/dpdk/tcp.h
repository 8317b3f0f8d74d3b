/* A stack's TCP (RFC 9293), whose connections are streams. */
#pragma once

#include "common/list.h"
#include "dataplane/net/dpdk/ipv4.h"
#include "dataplane/net/dpdk/receive_buffer.h"
#include "dataplane/net/stream.h"

enum {
    TCP_MOST_CONNECTIONS = 65536,
    TCP_MOST_HALF_OPEN = 4096,
    TCP_MOST_ORPHANS = 1024,
    TCP_MOST_TIME_WAITS = 8192,
    TCP_BUCKETS = 16384,
};

/* Connections that no user holds, oldest first. When it is full, the oldest makes way. */
struct tcp_group {
    struct list members;
    uint32_t count, limit;
};

struct tcp_listener {
    uint16_t port;
    struct acceptor *acceptor;
};

struct tcp {
    struct list active; /* connections that the next flush is to look at */
    struct list ended;  /* connections that it is to free */
    struct tcp_group half_open, orphans, time_waits;
    struct receive_usage received;
    struct tcp_listener *listeners;
    int listener_count;
    uint32_t connection_count; /* in the buckets */
    uint32_t stream_count;     /* held by users */
    uint32_t ports_tried;
    uint32_t bucket_seed;
    struct tcp_connection *buckets[TCP_BUCKETS];
};

void tcp_init(struct stack *stack);

/* Resets the connections that remain. */
void tcp_release(struct stack *stack);

void tcp_listen(struct stack *stack, uint16_t port, struct acceptor *acceptor);

/* Starts to connect, from a port whose flow belongs to this stack. */
struct stream *tcp_connect(struct stack *stack, const struct address *peer, struct error *error);

/* `packet` lies in `*frame`. If that is kept, NULL is left there. */
void tcp_input(struct stack *stack, const struct ipv4_packet *packet, struct rte_mbuf **frame);

/* Queues what connections have to send, each in its turn, until the link has no more room. */
void tcp_flush(struct stack *stack);
