/* The mbufs of a port. Any thread may take and free them, and never waits for another. */
#pragma once

#include "common/error.h"
#include "dataplane/net/dpdk/frame.h"

/* How much of the EAL's memory such a pool takes. */
size_t pool_memory_bytes(uint32_t count, uint16_t mtu);

/* Each mbuf holds a whole frame. Free the pool with rte_mempool_free. */
struct rte_mempool *pool_new(const char *name, uint32_t count, uint16_t mtu, int socket,
                             struct error *error);
