/* Lines for the operator, on stderr.
 *
 * Any thread may log: a line is one write, and takes no lock. Bytes that a terminal would act on
 * are escaped, so clients' text is safe to pass.
 */
#pragma once

#include "common/base.h"

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

/* Holds back one kind of line that clients can provoke. Zeroed at first; one thread's own. */
struct log_limit {
    uint64_t window_end_ns;
    uint32_t lines;
    uint32_t dropped;
};

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

/* A warning, at most ten times in ten seconds. The next line says how many were dropped. */
void log_limited(struct log_limit *limit, const char *format, ...) PRINTF_LIKE(2);

/* Why a command cannot go on, as "program: text". Escaped like the rest. */
void log_complaint(const char *format, ...) PRINTF_LIKE(1);
