/* One worker's network stack: Ethernet, ARP, IPv4, ICMP echo and TCP.
 *
 * It knows no device and reads no clock: frames and the time are passed in, and frames leave
 * through a callback. One thread uses it. A turn is stack_input, the timers, the streams' users,
 * and then stack_flush.
 */
#pragma once

#include "common/hash.h"
#include "common/timer.h"
#include "dataplane/net/dpdk/ethernet.h"
#include "dataplane/net/dpdk/neighbours.h"
#include "dataplane/net/dpdk/tcp.h"

/* The most mbufs in one frame: what i40e and ice take. */
enum { STACK_LONGEST_CHAIN = 8 };

struct stack_options {
    struct rte_mempool *pool;
    struct neighbours *neighbours;
    struct timers *timers;

    struct rte_ether_addr mac;
    uint32_t address, netmask, gateway; /* in the host's byte order; the gateway may be 0 */
    uint16_t mtu;
    uint16_t longest_chain; /* of mbufs in a frame; with 1, every byte is copied */
    int index, count;       /* among the stacks that share the address */
    struct siphash_key secret;

    /* Takes over frames from the front, and returns how many. The rest are offered again. */
    int (*transmit)(void *context, struct rte_mbuf **frames, int count);
    void *context;
};

struct stack_counters {
    uint64_t accepted;
    uint64_t bytes_by_reference, bytes_copied; /* of payload, retransmitted or not */
    uint64_t retransmits;                      /* segments */
    uint64_t timeouts;
    uint64_t damaged_frames; /* cut short, or with a wrong checksum */
};

struct stack {
    struct stack_options options;
    struct stack_counters counters;
    uint64_t now_ns;
    struct loan *loan; /* see send_queue.c */
    struct ethernet ethernet;
    struct tcp tcp;
};

struct stack *stack_new(const struct stack_options *options);

/* Resets the connections that remain. Streams must be closed first. */
void stack_free(struct stack *stack);

/* Sets the time, and takes over the frames, of which there may be none. */
void stack_input(struct stack *stack, struct rte_mbuf **frames, int count, uint64_t now_ns);

/* Transmits a bounded number of frames, and returns how many. */
int stack_flush(struct stack *stack, uint64_t now_ns);
