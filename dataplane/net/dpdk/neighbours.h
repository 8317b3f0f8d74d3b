/* The Ethernet addresses of the subnet's hosts. An ARP reply reaches one worker, so all share this
 * table. No call locks or waits.
 */
#pragma once

#include "dataplane/net/dpdk/frame.h"

/* Release with free(). */
struct neighbours *neighbours_new(void);

/* An address, once learnt, is used until another is. */
bool neighbours_find(struct neighbours *neighbours, uint32_t address, struct rte_ether_addr *mac);

void neighbours_learn(struct neighbours *neighbours, uint32_t address,
                      const struct rte_ether_addr *mac, uint64_t now_ns);

/* Whether the caller is to send an ARP request: the entry is missing or old, and no worker has
 * asked of late. */
bool neighbours_take_turn_to_ask(struct neighbours *neighbours, uint32_t address, uint64_t now_ns);
