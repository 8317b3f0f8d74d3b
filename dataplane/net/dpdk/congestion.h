/* Congestion control: how many bytes may be in flight. TCP reports events here and reads `window`,
 * and knows nothing else of the algorithm, which is Reno (RFC 5681) with byte counting.
 */
#pragma once

#include "common/base.h"

struct congestion {
    uint32_t window;
    uint32_t threshold; /* slow start ends here */
    uint32_t credit;    /* bytes acknowledged since the window last grew */
    uint32_t segment_bytes;
};

void congestion_init(struct congestion *congestion, uint32_t segment_bytes);

/* Only while the window is what holds the sender back, and no loss is being repaired. */
void congestion_acknowledged(struct congestion *congestion, uint32_t bytes);

/* Once for all the losses of one window. */
void congestion_lost(struct congestion *congestion);

/* After congestion_lost, when no ACKs come at all. */
void congestion_timed_out(struct congestion *congestion);

/* Sending starts again after a silence longer than the retransmission timeout. */
void congestion_resumed(struct congestion *congestion);
