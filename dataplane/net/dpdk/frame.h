/* A frame is a chain of mbufs. This brings in DPDK's declarations of them and of their headers. */
#pragma once

/* First, because DPDK gives way to an earlier container_of, and ours does not. */
#include "common/base.h"

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_tcp.h>

/* Makes room for a header. A frame's headroom holds all that a stack adds. */
static inline void *frame_prepend(struct rte_mbuf *frame, uint16_t size)
{
    void *header = rte_pktmbuf_prepend(frame, size);
    require(header);
    return header;
}
