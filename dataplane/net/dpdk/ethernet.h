/* A stack's link layer: Ethernet frames, ARP, and the queue of frames that wait for the driver. */
#pragma once

#include "common/logger.h"
#include "dataplane/net/dpdk/frame.h"

struct stack;

enum { ETHERNET_OUTGOING_FRAMES = 256, ETHERNET_UNRESOLVED_FRAMES = 64 };

struct ethernet {
    struct rte_mbuf *outgoing[ETHERNET_OUTGOING_FRAMES];
    int outgoing_count;

    /* Frames whose next hop has not answered ARP yet. */
    struct unresolved_frame {
        struct rte_mbuf *frame;
        uint32_t next_hop;
        uint64_t deadline_ns;
    } unresolved[ETHERNET_UNRESOLVED_FRAMES];
    int unresolved_count;

    int announcements;
    uint64_t announce_at_ns;
    struct log_limit conflicts;
};

static inline bool ethernet_has_room(const struct ethernet *ethernet)
{
    return ethernet->outgoing_count < ETHERNET_OUTGOING_FRAMES;
}

/* Deals with ARP. True when the frame is IPv4 for this stack; its header is then taken off. */
bool ethernet_input(struct stack *stack, struct rte_mbuf *frame);

/* Takes over an IPv4 packet. Like any link, it drops what it has no room for. */
void ethernet_send(struct stack *stack, struct rte_mbuf *frame, uint32_t next_hop);

/* Announces the address when that is due, and queues the frames whose next hop is now known. */
void ethernet_attend(struct stack *stack);

/* Offers the queue to the driver, and returns how many frames it took. */
int ethernet_transmit(struct stack *stack);

void ethernet_release(struct ethernet *ethernet);
