#include "dataplane/net/dpdk/ones_sum.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static uint8_t bytes[UINT16_MAX + 1];

static void fill(void)
{
    for (uint32_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (i + 1) * 2654435761U >> 24;
}

static void it_agrees_with_dpdk_at_every_length_and_alignment(void **)
{
    fill();
    for (int start = 0; start < 8; start++)
        for (uint32_t length = 0; length < 1600; length++)
            assert_int_equal(ones_sum(0, bytes + start, length),
                             rte_raw_cksum(bytes + start, length));
}

static void the_longest_run_of_ones_loses_no_carry(void **)
{
    memset(bytes, UINT8_MAX, sizeof bytes);
    assert_int_equal(ones_sum(1, bytes, UINT16_MAX - 1), 1);
}

static void a_chain_sums_the_same_wherever_it_is_cut(void **)
{
    enum { LENGTH = 151 };
    fill();
    for (int first = 0; first <= LENGTH; first++) {
        for (int second = first; second <= LENGTH; second++) {
            struct rte_mbuf tail = {.buf_addr = bytes + second, .data_len = LENGTH - second};
            struct rte_mbuf middle = {
                .buf_addr = bytes + first, .data_len = second - first, .next = &tail};
            struct rte_mbuf head = {.buf_addr = bytes, .data_len = first, .next = &middle};
            assert_int_equal(ones_sum_chain(77, &head), ones_sum(77, bytes, LENGTH));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_dpdk_at_every_length_and_alignment),
        cmocka_unit_test(the_longest_run_of_ones_loses_no_carry),
        cmocka_unit_test(a_chain_sums_the_same_wherever_it_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
