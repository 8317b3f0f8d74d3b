/* Tests of the properties syntax. The expected values are what java.util.Properties gives. */
#include "common/settings/properties.h"
#include "tests/unit/sandbox.h"

/* `expected` has "line:key=value|" for each property, and "line:!|" for each malformed one. */
static void assert_reads(const char *text, const char *expected)
{
    sandbox_write("file", text);
    struct arena arena = {};
    struct properties properties;
    struct property property;
    struct error error;
    assert_int_equal(properties_open(&properties, "file", &arena, &error), 0);
    g_autoptr(GString) found = g_string_new("");
    for (int result; (result = properties_next(&properties, &property, &error));) {
        if (result < 0)
            g_string_append_printf(found, "%d:!|", property.line);
        else
            g_string_append_printf(found, "%d:%s=%s|", property.line, property.key, property.value);
    }
    assert_string_equal(found->str, expected);
    arena_release(&arena);
}

static void assert_unreadable(const char *path, const char *cause)
{
    struct arena arena = {};
    struct properties properties;
    struct error error;
    assert_int_equal(properties_open(&properties, path, &arena, &error), -1);
    assert_contains(error.text, cause);
    arena_release(&arena);
}

static void an_equals_sign_a_colon_or_a_blank_ends_the_key(void **)
{
    assert_reads("a=1\n  b : 2\nc\t3\nd\ne = =5 \nf=x://y:1#z",
                 "1:a=1|2:b=2|3:c=3|4:d=|5:e==5 |6:f=x://y:1#z|");
}

static void every_line_ending_counts_as_one_line(void **)
{
    assert_reads("\xef\xbb\xbf# c\r\n\r\na=1\rb=2\n\n! c\r\nc=3\r\n", "3:a=1|4:b=2|7:c=3|");
    assert_reads("", "");
}

static void an_odd_backslash_continues_a_value_but_not_a_comment(void **)
{
    assert_reads("a=1,\\\r\n   2,\\\n#3\nb=4\\\\\n#c\\\nd=5\\\n\ne=6\\",
                 "1:a=1,2,#3|4:b=4\\|6:d=5|8:e=6|");
    assert_reads("\\\n\\\na=1", "3:a=1|");
}

static void escapes_are_decoded_and_utf8_is_kept(void **)
{
    assert_reads("a\\=b\\ c=\\t\\:\\q\\u0041\\u00e9\\uD83D\\uDE00é", "1:a=b c=\t:qAé😀é|");
}

static void a_malformed_escape_spoils_only_its_own_line(void **)
{
    assert_reads("a=C:\\users\nb=\\u00\nc=\\u0000\nd=\\uD83D\ne=\\uD83D\\u\nf=1",
                 "1:!|2:!|3:!|4:!|5:!|6:f=1|");
}

static void a_file_that_cannot_be_read_has_its_cause_named(void **)
{
    assert_unreadable("missing", "No such file");
    assert_unreadable(".", "Is a directory");
    static const char wide[] = "\xff\xfe"
                               "a\0=\0"
                               "1\0";
    assert_true(g_file_set_contents("wide", wide, sizeof wide - 1, NULL));
    assert_unreadable("wide", "UTF-16");
    g_autofree char *large = g_strnfill(MIB + 1, '#');
    sandbox_write("large", large);
    assert_unreadable("large", "at most 1 MiB");
    assert_reads(large + 1, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(an_equals_sign_a_colon_or_a_blank_ends_the_key),
        sandbox_test(every_line_ending_counts_as_one_line),
        sandbox_test(an_odd_backslash_continues_a_value_but_not_a_comment),
        sandbox_test(escapes_are_decoded_and_utf8_is_kept),
        sandbox_test(a_malformed_escape_spoils_only_its_own_line),
        sandbox_test(a_file_that_cannot_be_read_has_its_cause_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
