/* SipHash-2-4: a keyed hash, whose values and collisions a client cannot work out. */
#pragma once

#include "common/base.h"

struct siphash_key {
    uint64_t words[2];
};

uint64_t siphash_bytes(const struct siphash_key *key, const void *bytes, size_t length);

/* Of the word's little-endian bytes. */
uint64_t siphash(const struct siphash_key *key, uint64_t word);

/* For tables whose keys clients choose, under a secret of this process. Any thread. */
uint64_t hash_bytes(const void *bytes, size_t length);

/* The same for a C string, in the place of GLib's g_str_hash. */
unsigned hash_text(const void *text);
