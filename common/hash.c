#include "common/hash.h"

#include <endian.h>
#include <sodium/crypto_shorthash_siphash24.h>
#include <string.h>
#include <sys/random.h>

uint64_t siphash_bytes(const struct siphash_key *key, const void *bytes, size_t length)
{
    uint64_t hash;
    crypto_shorthash_siphash24((uint8_t *)&hash, bytes, length, (const uint8_t *)key->words);
    return le64toh(hash);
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
