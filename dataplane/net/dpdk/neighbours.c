/* The low half of an IPv4 address picks the entry. The high half and the Ethernet address fill one
 * atomic word, so a reader never sees part of a change. Only in a subnet wider than /16 can two
 * hosts displace each other.
 */
#include "dataplane/net/dpdk/neighbours.h"

#include <stdatomic.h>

#include "common/clock.h"
#include "common/memory.h"

#define FRESH_NS (30 * SECOND_NS)
#define ASK_AGAIN_NS (250 * MILLISECOND_NS)

union binding {
    struct {
        struct rte_ether_addr mac;
        uint16_t high_half;
    };
    uint64_t word; /* 0 when unused */
};

struct neighbour {
    _Atomic uint64_t binding;
    _Atomic uint64_t ask_at_ns;
};

struct neighbours {
    struct neighbour entries[UINT16_MAX + 1];
};

struct neighbours *neighbours_new(void)
{
    return memory_new(struct neighbours);
}

bool neighbours_find(struct neighbours *neighbours, uint32_t address, struct rte_ether_addr *mac)
{
    struct neighbour *entry = &neighbours->entries[(uint16_t)address];
    union binding binding = {.word = atomic_load_explicit(&entry->binding, memory_order_relaxed)};
    *mac = binding.mac;
    return binding.word != 0 && binding.high_half == address >> 16;
}

void neighbours_learn(struct neighbours *neighbours, uint32_t address,
                      const struct rte_ether_addr *mac, uint64_t now_ns)
{
    struct neighbour *entry = &neighbours->entries[(uint16_t)address];
    union binding binding = {.mac = *mac, .high_half = address >> 16};
    atomic_store_explicit(&entry->binding, binding.word, memory_order_relaxed);
    atomic_store_explicit(&entry->ask_at_ns, now_ns + FRESH_NS, memory_order_relaxed);
}

bool neighbours_take_turn_to_ask(struct neighbours *neighbours, uint32_t address, uint64_t now_ns)
{
    struct neighbour *entry = &neighbours->entries[(uint16_t)address];
    uint64_t ask_at_ns = atomic_load_explicit(&entry->ask_at_ns, memory_order_relaxed);
    if (now_ns < ask_at_ns) {
        struct rte_ether_addr mac;
        bool displaced =
            ask_at_ns - now_ns > ASK_AGAIN_NS && !neighbours_find(neighbours, address, &mac);
        if (!displaced)
            return false;
    }
    return atomic_compare_exchange_strong(&entry->ask_at_ns, &ask_at_ns, now_ns + ASK_AGAIN_NS);
}
