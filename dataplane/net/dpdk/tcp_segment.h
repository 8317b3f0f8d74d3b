/* A TCP segment's header and options, to and from the wire. */
#pragma once

#include "dataplane/net/dpdk/flow.h"
#include "dataplane/net/dpdk/ipv4.h"
#include "dataplane/net/dpdk/sequence.h"

enum {
    TCP_FLAG_FIN = RTE_TCP_FIN_FLAG,
    TCP_FLAG_SYN = RTE_TCP_SYN_FLAG,
    TCP_FLAG_RESET = RTE_TCP_RST_FLAG,
    TCP_FLAG_PUSH = RTE_TCP_PSH_FLAG,
    TCP_FLAG_ACK = RTE_TCP_ACK_FLAG,
};

enum { TCP_MOST_SACKS = 4 };

struct tcp_segment {
    struct flow flow;
    uint32_t sequence, ack;
    uint16_t window;
    uint8_t flags;

    bool has_scale, permits_sack, has_timestamps;
    uint8_t scale;
    uint8_t sack_count; /* at most 3 beside timestamps */
    uint16_t mss;       /* 0: none */
    uint32_t timestamp, timestamp_echo;
    struct sequence_range sacks[TCP_MOST_SACKS];

    const uint8_t *data; /* when parsed */
    uint32_t length;
};

/* The sequence number after it: SYN and FIN each take one. */
static inline uint32_t tcp_segment_end(const struct tcp_segment *segment)
{
    return segment->sequence + segment->length + !!(segment->flags & TCP_FLAG_SYN) +
           !!(segment->flags & TCP_FLAG_FIN);
}

/* False when it is cut short or its checksum is wrong. */
bool tcp_segment_parse(struct tcp_segment *segment, const struct ipv4_packet *packet,
                       uint32_t local_address);

uint32_t tcp_segment_option_bytes(const struct tcp_segment *segment);

/* Puts the header before the payload in `frame`, which it takes over, and sends it. */
void tcp_segment_send(struct stack *stack, const struct tcp_segment *segment,
                      struct rte_mbuf *frame);

/* Sends a segment that has no payload. False when there is no room for it. */
bool tcp_segment_send_bare(struct stack *stack, const struct tcp_segment *segment);
