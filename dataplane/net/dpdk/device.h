/* The Ethernet device under a port: attaching it, learning what it can do, and starting it. */
#pragma once

#include "dataplane/net/dpdk/frame.h"
#include "dataplane/net/dpdk/port.h"

struct device {
    uint16_t id;
    struct rte_ether_addr mac;
    int socket;             /* its NUMA node */
    int queue_count;        /* pairs, at most one for each worker */
    uint16_t longest_chain; /* of mbufs in a frame */
    const char *why_copied; /* when that is 1 */
};

/* Attaches the device, unless the EAL has, and configures it. */
int device_open(struct device *device, const struct port_options *options, struct error *error);

int device_start(const struct device *device, struct rte_mempool *pool, struct error *error);

/* The driver lets go of its mbufs. */
void device_close(const struct device *device);
