/* SipHash-2-4 of one 64-bit word: the keyed function that hides sequence numbers and ports. */
#pragma once

#include "common/base.h"

struct siphash_key {
    uint64_t words[2];
};

uint64_t siphash(const struct siphash_key *key, uint64_t word);
