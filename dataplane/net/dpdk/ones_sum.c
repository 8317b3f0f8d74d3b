#include "dataplane/net/dpdk/ones_sum.h"

#include <string.h>

typedef uint32_t lanes __attribute__((vector_size(16), aligned(1), may_alias));

enum { LANES = sizeof(lanes) / sizeof(uint32_t), STRIDE_BYTES = 4 * sizeof(lanes) };

static uint16_t fold(uint64_t sum)
{
    sum = (sum >> 32) + (uint32_t)sum;
    sum = (sum >> 16) + (uint16_t)sum;
    sum = (sum >> 16) + (uint16_t)sum;
    return (sum >> 16) + (uint16_t)sum;
}

/* Whole lanes may overflow: the sum of their low halves follows from that of the high ones. */
static uint64_t sum_strides(const uint8_t *bytes, uint32_t length)
{
    lanes whole = {};
    lanes high = {};
    for (const uint8_t *end = bytes + length; bytes < end; bytes += STRIDE_BYTES) {
        const lanes *words = (const void *)bytes;
        whole += (words[0] + words[1]) + (words[2] + words[3]);
        high += ((words[0] >> 16) + (words[1] >> 16)) + ((words[2] >> 16) + (words[3] >> 16));
    }
    lanes halves = whole - (high << 16) + high;
    uint64_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += halves[lane];
    return sum;
}

uint16_t ones_sum(uint16_t sum, const void *bytes, uint32_t length)
{
    const uint8_t *from = bytes;
    uint32_t done = length - length % STRIDE_BYTES;
    uint64_t total = sum + (done ? sum_strides(from, done) : 0);
    for (uint32_t word; done + sizeof word <= length; done += sizeof word) {
        memcpy(&word, from + done, sizeof word);
        total += word;
    }
    for (; done < length; done++)
        total += rte_cpu_to_be_16(done % 2 ? from[done] : from[done] << 8);
    return fold(total);
}

uint16_t ones_sum_chain(uint16_t sum, const struct rte_mbuf *chain)
{
    uint64_t total = sum;
    for (uint32_t offset = 0; chain; offset += chain->data_len, chain = chain->next) {
        uint16_t part = ones_sum(0, rte_pktmbuf_mtod(chain, const void *), chain->data_len);
        total += offset % 2 ? __builtin_bswap16(part) : part;
    }
    return fold(total);
}
