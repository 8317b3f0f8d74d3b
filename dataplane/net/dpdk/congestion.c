#include "dataplane/net/dpdk/congestion.h"

enum { INITIAL_SEGMENTS = 10 /* RFC 6928 */, LEAST_SEGMENTS = 2, WIDEST_BYTES = GIB };

void congestion_init(struct congestion *congestion, uint32_t segment_bytes)
{
    *congestion = (struct congestion){.window = INITIAL_SEGMENTS * segment_bytes,
                                      .threshold = WIDEST_BYTES,
                                      .segment_bytes = segment_bytes};
}

void congestion_acknowledged(struct congestion *congestion, uint32_t bytes)
{
    if (congestion->window < congestion->threshold) {
        congestion->window = least(congestion->window + bytes, congestion->threshold);
        return;
    }
    congestion->credit += bytes;
    if (congestion->credit >= congestion->window && congestion->window < WIDEST_BYTES) {
        congestion->credit -= congestion->window;
        congestion->window += congestion->segment_bytes;
    }
}

void congestion_lost(struct congestion *congestion)
{
    congestion->threshold =
        greatest(congestion->window / 2, LEAST_SEGMENTS * congestion->segment_bytes);
    congestion->window = congestion->threshold;
    congestion->credit = 0;
}

void congestion_timed_out(struct congestion *congestion)
{
    congestion->window = congestion->segment_bytes;
}

void congestion_resumed(struct congestion *congestion)
{
    congestion->threshold = greatest(congestion->threshold, congestion->window / 4 * 3);
    congestion->window = least(congestion->window, INITIAL_SEGMENTS * congestion->segment_bytes);
}
