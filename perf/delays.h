/* A histogram of delays, in fixed memory, whose percentiles are within 0.4% of the truth. */
#pragma once

#include "common/base.h"

/* Each power of two is cut into 2^DELAYS_PRECISION_BITS buckets. */
enum { DELAYS_PRECISION_BITS = 7 };

/* Zeroed, it is empty and ready. */
struct delays {
    uint64_t count;
    uint64_t max_ns;
    uint64_t buckets[(64 - DELAYS_PRECISION_BITS + 1) << DELAYS_PRECISION_BITS];
};

void delays_add(struct delays *delays, uint64_t delay_ns);

/* The least delay that `fraction` of them do not exceed; 0 when there are none. */
uint64_t delays_percentile_ns(const struct delays *delays, double fraction);
