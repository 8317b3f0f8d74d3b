/* A temporary folder that is a test's working directory, and checks on the texts of errors. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, sandbox_leave)

int sandbox_enter(void **state);
int sandbox_leave(void **state);

/* Makes the folders above the file too. */
void sandbox_write(const char *path, const char *text);

/* A digest of every name, time and byte in the sandbox, for the caller to free. */
char *sandbox_digest(void);

#define assert_contains(text, part)                                \
    do {                                                           \
        if (!strstr((text), (part)))                               \
            fail_msg("expected \"%s\" in \"%s\"", (part), (text)); \
    } while (0)
