#include "common/logger.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"

enum { TEXT_BYTES = 2048, PREFIX_BYTES = 96, LINES_IN_WINDOW = 10, WINDOW_SECONDS = 10 };

/* Copies printable UTF-8 and writes every other byte as \xNN. `into` has four times the room. */
static char *escape(char *into, const char *text)
{
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            const char *next = g_utf8_next_char(text);
            into = mempcpy(into, text, next - text);
            text = next;
        } else {
            into += sprintf(into, "\\x%02x", (unsigned char)*text++);
        }
    }
    return into;
}

VPRINTF_LIKE(2)
static void write_line(const char *prefix, const char *format, va_list arguments)
{
    char text[TEXT_BYTES];
    char line[PREFIX_BYTES + 4 * TEXT_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    char *end = escape(stpcpy(line, prefix), text);
    *end++ = '\n';
    /* There is nowhere to report that stderr has failed. */
    (void)!write(STDERR_FILENO, line, end - line);
}

VPRINTF_LIKE(2)
static void write_stamped(enum log_level level, const char *format, va_list arguments)
{
    static const char *const names[] = {"info", "warning", "error"};
    int64_t now_ms = clock_wall_ms();
    time_t seconds = now_ms / 1000;
    struct tm utc;
    char prefix[PREFIX_BYTES];
    size_t length = strftime(prefix, sizeof prefix, "%FT%T", gmtime_r(&seconds, &utc));
    snprintf(prefix + length, sizeof prefix - length, ".%03dZ %s: ", (int)(now_ms % 1000),
             names[level]);
    write_line(prefix, format, arguments);
}

void log_line(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_stamped(level, format, arguments);
    va_end(arguments);
}

void log_limited(struct log_limit *limit, const char *format, ...)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= limit->window_end_ns) {
        if (limit->dropped)
            log_warning("%u lines like the next were dropped", limit->dropped);
        *limit = (struct log_limit){.window_end_ns = now_ns + WINDOW_SECONDS * SECOND_NS};
    }
    if (limit->lines == LINES_IN_WINDOW) {
        limit->dropped++;
        return;
    }
    limit->lines++;

    va_list arguments;
    va_start(arguments, format);
    write_stamped(LOG_LEVEL_WARNING, format, arguments);
    va_end(arguments);
}

void log_complaint(const char *format, ...)
{
    char prefix[PREFIX_BYTES];
    snprintf(prefix, sizeof prefix, "%s: ", program_invocation_short_name);
    va_list arguments;
    va_start(arguments, format);
    write_line(prefix, format, arguments);
    va_end(arguments);
}
