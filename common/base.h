/* The few macros that every file uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { KIB = 1024, MIB = 1024 * KIB, GIB = 1024 * MIB, CACHE_LINE = 64 };

#define count_of(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define least(a, b)                            \
    ({                                         \
        auto least_a = (a);                    \
        auto least_b = (b);                    \
        least_a < least_b ? least_a : least_b; \
    })
#define greatest(a, b)                                     \
    ({                                                     \
        auto greatest_a = (a);                             \
        auto greatest_b = (b);                             \
        greatest_a > greatest_b ? greatest_a : greatest_b; \
    })

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VPRINTF_LIKE(format_index) __attribute__((format(printf, format_index, 0)))

/* Stops the process when an invariant is broken. Always on, and never for bad input. */
#define require(condition) \
    (__builtin_expect(!!(condition), 1) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))

[[noreturn]] void require_failed(const char *file, int line, const char *condition);
