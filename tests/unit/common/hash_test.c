#include "common/hash.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* As OpenSSL computes it, for the key 00..0f and the message 00..07. */
static void it_gives_the_known_answer(void **)
{
    struct siphash_key key = {{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
    assert_int_equal(siphash(&key, 0x0706050403020100), 0x93f5f5799a932462);
    const uint8_t message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    assert_int_equal(siphash_bytes(&key, message, sizeof message), 0xa129ca6149be45e5);
    assert_int_equal(siphash_bytes(&key, NULL, 0), 0x726fdb47dd0e0e31);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_the_known_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
