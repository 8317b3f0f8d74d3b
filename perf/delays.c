/* A histogram of delays. A bucket's number is a small float: a shift, then the leading bits. */
#include "perf/delays.h"

#include <math.h>

void delays_add(struct delays *delays, uint64_t delay_ns)
{
    int top_bit = 63 - __builtin_clzll(delay_ns | 1);
    uint64_t shift = greatest(top_bit - DELAYS_PRECISION_BITS, 0);
    delays->buckets[(shift << DELAYS_PRECISION_BITS) + (delay_ns >> shift)]++;
    delays->count++;
    delays->max_ns = greatest(delays->max_ns, delay_ns);
}

static uint64_t middle_of(uint64_t bucket)
{
    uint64_t shift = greatest(bucket >> DELAYS_PRECISION_BITS, UINT64_C(1)) - 1;
    uint64_t lowest = (bucket - (shift << DELAYS_PRECISION_BITS)) << shift;
    return lowest + (UINT64_C(1) << shift) / 2;
}

uint64_t delays_percentile_ns(const struct delays *delays, double fraction)
{
    uint64_t rank = (uint64_t)fmax(1, ceil(fraction * (double)delays->count));
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < count_of(delays->buckets); bucket++) {
        seen += delays->buckets[bucket];
        if (seen >= rank)
            return least(middle_of(bucket), delays->max_ns);
    }
    return delays->max_ns;
}
