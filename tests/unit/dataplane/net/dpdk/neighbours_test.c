#include "dataplane/net/dpdk/neighbours.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "common/clock.h"

#define HOST RTE_IPV4(10, 1, 2, 3)

enum { ROUNDS = 20000 };

static const struct rte_ether_addr macs[] = {{{2, 2, 2, 2, 2, 2}}, {{4, 4, 4, 4, 4, 4}}};

static void a_host_that_shares_an_entry_is_not_mistaken_and_is_asked_for(void **)
{
    struct neighbours *neighbours = neighbours_new();
    struct rte_ether_addr mac;
    neighbours_learn(neighbours, HOST, &macs[0], SECOND_NS);
    assert_false(neighbours_take_turn_to_ask(neighbours, HOST, SECOND_NS));
    uint32_t twin = RTE_IPV4(10, 9, 2, 3);
    assert_false(neighbours_find(neighbours, twin, &mac));
    assert_true(neighbours_take_turn_to_ask(neighbours, twin, SECOND_NS));
    assert_false(neighbours_take_turn_to_ask(neighbours, twin, SECOND_NS));
    free(neighbours);
}

static void *keep_changing(void *neighbours)
{
    for (int i = 0; i < ROUNDS; i++)
        neighbours_learn(neighbours, HOST, &macs[i % 2], 0);
    return NULL;
}

static void a_reader_never_sees_half_of_a_change(void **)
{
    struct neighbours *neighbours = neighbours_new();
    neighbours_learn(neighbours, HOST, &macs[0], 0);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, keep_changing, neighbours), 0);
    for (int i = 0; i < ROUNDS; i++) {
        struct rte_ether_addr mac;
        assert_true(neighbours_find(neighbours, HOST, &mac));
        assert_memory_equal(&mac, &macs[mac.addr_bytes[0] != macs[0].addr_bytes[0]], sizeof mac);
    }
    pthread_join(writer, NULL);
    free(neighbours);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_that_shares_an_entry_is_not_mistaken_and_is_asked_for),
        cmocka_unit_test(a_reader_never_sees_half_of_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
