/* What a broker has confirmed. Bytes are those of whole batches, headers included. */
#pragma once

#include <stdint.h>

struct tally {
    uint64_t requests, records, bytes;
};
