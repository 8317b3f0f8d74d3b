/* The Internet checksum (RFC 1071). Sums are in memory's byte order, so they are stored as they
 * are.
 */
#pragma once

#include "dataplane/net/dpdk/frame.h"

/* What the sum over a correct header or segment comes to, with its checksum. */
enum { ONES_SUM_CORRECT = 0xffff };

/* Adds up to 65,535 bytes, at any alignment, to `sum`. */
uint16_t ones_sum(uint16_t sum, const void *bytes, uint32_t length);

/* Adds the bytes of a chain of mbufs, whose lengths may be odd. */
uint16_t ones_sum_chain(uint16_t sum, const struct rte_mbuf *chain);
