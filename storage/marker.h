/* A marker: the control batch that ends a producer's transaction in one partition. */
#pragma once

#include "storage/batch.h"

enum { MARKER_BYTES = BATCH_HEADER_BYTES + 17 };

struct marker {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool commit;
};

/* Fills `batch` as a producer would send it: base offset 0, no leader epoch. */
void marker_build(const struct marker *marker, int64_t timestamp, uint8_t batch[MARKER_BYTES]);

/* False unless the whole batch is a marker that still has its record. */
bool marker_read(const uint8_t *batch, struct marker *marker);
