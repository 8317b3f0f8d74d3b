#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

VPRINTF_LIKE(3)
static void compose(struct error *error, const char *cause, const char *format, va_list arguments)
{
    vsnprintf(error->text, sizeof error->text, format, arguments);
    if (cause) {
        size_t length = strlen(error->text);
        snprintf(error->text + length, sizeof error->text - length, ": %.500s", cause);
    }
}

int error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, NULL, format, arguments);
    va_end(arguments);
    return -1;
}

int error_from_errno(struct error *error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(error, strerror(number), format, arguments);
    va_end(arguments);
    errno = number;
    return -1;
}

int error_wrap(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error cause = *error;
    compose(error, cause.text, format, arguments);
    va_end(arguments);
    return -1;
}
