#include "dataplane/net/dpdk/siphash.h"

enum { WORD_ROUNDS = 2, FINAL_ROUNDS = 4 };

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static void mix(uint64_t state[4], int rounds)
{
    for (int round = 0; round < rounds; round++) {
        state[0] += state[1];
        state[2] += state[3];
        state[1] = rotate(state[1], 13) ^ state[0];
        state[3] = rotate(state[3], 16) ^ state[2];
        state[0] = rotate(state[0], 32) + state[3];
        state[2] += state[1];
        state[1] = rotate(state[1], 17) ^ state[2];
        state[3] = rotate(state[3], 21) ^ state[0];
        state[2] = rotate(state[2], 32);
    }
}

static void absorb(uint64_t state[4], uint64_t word)
{
    state[3] ^= word;
    mix(state, WORD_ROUNDS);
    state[0] ^= word;
}

uint64_t siphash(const struct siphash_key *key, uint64_t word)
{
    uint64_t state[4] = {key->words[0] ^ 0x736f6d6570736575, key->words[1] ^ 0x646f72616e646f6d,
                         key->words[0] ^ 0x6c7967656e657261, key->words[1] ^ 0x7465646279746573};
    absorb(state, word);
    absorb(state, (uint64_t)sizeof word << 56);
    state[2] ^= 0xff;
    mix(state, FINAL_ROUNDS);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}
