/* IPv4 without fragments, and ICMP echo. Addresses are in the host's byte order. */
#pragma once

#include <netinet/in.h>

#include "dataplane/net/dpdk/frame.h"

struct stack;

struct ipv4_packet {
    uint32_t source;
    uint8_t protocol;
    const uint8_t *payload;
    uint16_t length;
};

struct ipv4_text {
    char text[INET_ADDRSTRLEN];
};

struct ipv4_text ipv4_format(uint32_t address);

/* Where a packet goes first: to `destination` itself, or to the gateway. 0 when it is no other
 * host's address, or cannot be reached. */
uint32_t ipv4_next_hop(const struct stack *stack, uint32_t destination);

/* The sum of the pseudo-header that TCP's checksum covers. */
uint16_t ipv4_pseudo_sum(uint32_t source, uint32_t destination, uint8_t protocol, uint16_t length);

/* False unless the frame holds a whole packet for this stack, from a host that it can answer. */
bool ipv4_parse(struct stack *stack, const struct rte_mbuf *frame, struct ipv4_packet *packet);

void ipv4_take_icmp(struct stack *stack, const struct ipv4_packet *packet);

/* Takes over the frame, which holds the payload. */
void ipv4_send(struct stack *stack, struct rte_mbuf *frame, uint32_t destination, uint8_t protocol);
