/* An error for people to read: it names the thing, the cause and the next step.
 *
 * A function that can fail takes one as its last argument, fills it, and returns -1 or NULL.
 * Callers add context on the way up.
 */
#pragma once

#include "common/base.h"

struct error {
    char text[512];
};

/* Each returns -1, so that a failure is `return error_set(...)`. */
int error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Ends the text with ": " and the meaning of errno, which it leaves unchanged. */
int error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts context and ": " before the text that is there. */
int error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);
