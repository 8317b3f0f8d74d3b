#include "common/hash.h"

#include <endian.h>
#include <string.h>
#include <sys/random.h>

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

static uint64_t load_word(const uint8_t *bytes, size_t length)
{
    uint64_t word = 0;
    return length ? le64toh(*(uint64_t *)memcpy(&word, bytes, length)) : 0;
}

uint64_t siphash_bytes(const struct siphash_key *key, const void *bytes, size_t length)
{
    uint64_t state[4] = {key->words[0] ^ 0x736f6d6570736575, key->words[1] ^ 0x646f72616e646f6d,
                         key->words[0] ^ 0x6c7967656e657261, key->words[1] ^ 0x7465646279746573};
    const uint8_t *next = bytes;
    size_t left = length;
    for (; left >= sizeof(uint64_t); left -= sizeof(uint64_t), next += sizeof(uint64_t))
        absorb(state, load_word(next, sizeof(uint64_t)));
    absorb(state, (uint64_t)length << 56 | load_word(next, left));
    state[2] ^= 0xff;
    mix(state, FINAL_ROUNDS);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}

uint64_t siphash(const struct siphash_key *key, uint64_t word)
{
    word = htole64(word);
    return siphash_bytes(key, &word, sizeof word);
}

static struct siphash_key secret;

__attribute__((constructor)) static void choose_secret(void)
{
    require(getrandom(&secret, sizeof secret, 0) == sizeof secret);
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    return siphash_bytes(&secret, bytes, length);
}

unsigned hash_text(const void *text)
{
    return hash_bytes(text, strlen(text));
}
