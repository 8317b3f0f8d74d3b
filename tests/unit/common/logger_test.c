/* Tests of what the logger writes to stderr. */
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/logger.h"

#include <cmocka.h>

static int real_stderr;

static void start_capture(void)
{
    real_stderr = dup(STDERR_FILENO);
    int file = memfd_create("stderr", 0);
    require(real_stderr >= 0 && dup2(file, STDERR_FILENO) >= 0);
    close(file);
}

/* What was written meanwhile. Valid until the next call. */
static const char *end_capture(void)
{
    static char text[16 * KIB];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    require(dup2(real_stderr, STDERR_FILENO) >= 0 && length >= 0);
    close(real_stderr);
    text[length] = '\0';
    return text;
}

static void assert_captured(const char *pattern)
{
    const char *text = end_capture();
    if (!g_regex_match_simple(pattern, text, G_REGEX_ANCHORED | G_REGEX_DOLLAR_ENDONLY, 0))
        fail_msg("%s does not match %s", text, pattern);
}

static void a_line_has_the_time_and_its_level(void **)
{
    start_capture();
    log_error("disk %d is full", 2);
    assert_captured("\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{3}Z error: disk 2 is full\n$");
}

static void only_printable_text_is_left_unescaped(void **)
{
    start_capture();
    log_complaint("%s", "caf\u00e9 \n\x1b[2J \xc2\x9b \xff \xe2\x82");
    assert_string_equal(end_capture(),
                        "logger_test: caf\u00e9 \\x0a\\x1b[2J \\xc2\\x9b \\xff \\xe2\\x82\n");
}

static void a_long_text_is_cut_and_stays_one_line(void **)
{
    g_autofree char *text = g_strnfill(MIB, '\n');
    start_capture();
    log_info("%s", text);
    assert_captured("\\S+ info: (?:\\\\x0a){1000}(?:\\\\x0a)*+\n$");
}

static void a_flood_is_held_back_and_then_counted(void **)
{
    struct log_limit limit = {};
    start_capture();
    for (int i = 0; i < 25; i++)
        log_limited(&limit, "bad frame");
    assert_captured("(\\S+ warning: bad frame\n){10}$");

    limit.window_end_ns = 0;
    start_capture();
    log_limited(&limit, "bad frame");
    assert_captured(
        "\\S+ warning: 15 lines like the next were dropped\n\\S+ warning: bad frame\n$");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_has_the_time_and_its_level),
        cmocka_unit_test(only_printable_text_is_left_unescaped),
        cmocka_unit_test(a_long_text_is_cut_and_stays_one_line),
        cmocka_unit_test(a_flood_is_held_back_and_then_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
