/* A flow: what tells one TCP connection of a port from another, and which worker it lives on. */
#pragma once

#include "dataplane/net/dpdk/frame.h"

struct flow {
    uint32_t peer_address;
    uint16_t peer_port;
    uint16_t local_port;
};

static inline uint64_t flow_word(struct flow flow)
{
    return (uint64_t)flow.peer_address << 32 | (uint32_t)flow.peer_port << 16 | flow.local_port;
}

int flow_worker(struct flow flow, int worker_count);

/* The worker of a frame that has come in, or `otherwise` when it is not TCP. */
int flow_worker_of_frame(const struct rte_mbuf *frame, int worker_count, int otherwise);
