/* Tests of the regular expressions that members subscribe by. */
#include <setjmp.h>
#include <stdarg.h>

#include "control/groups/consumer_regex.h"

#include <cmocka.h>

static enum regex_outcome match(const char *pattern, const char *name)
{
    struct error error;
    g_autoptr(GRegex) regex = consumer_regex_new(wire_string_from(pattern), &error);
    if (!regex)
        fail_msg("%s: %s", pattern, error.text);
    return consumer_regex_match(regex, name);
}

static void a_pattern_must_match_the_whole_name(void **)
{
    static const struct {
        const char *pattern, *hit, *miss;
    } cases[] = {
        {"orders", "orders", "orders2"},
        {"a|ab", "ab", "cab"},
        {"^a.*?$", "abc", "ba"},
        {"(?i)a(?-i:b)", "Ab", "AB"},
        {"(?P<one>a)(?<two>b)", "ab", "a"},
        {"\\Qa.b", "a.b", "axb"},
        {"\\Q(?=\\E|a", "a", "b"},
        {"[[:alpha:]*+]{2,3}", "ab", "abcd"},
        {"[](?=a]+", "a", "b"},
        {"\\p{Ll}+\\x{2e}+\\d\\101", "a.1A", "A.1A"},
        {"a\\++|b", "b", "a"},
    };
    for (size_t i = 0; i < count_of(cases); i++) {
        assert_int_equal(match(cases[i].pattern, cases[i].hit), REGEX_MATCH);
        assert_int_equal(match(cases[i].pattern, cases[i].miss), REGEX_MISS);
    }
}

static void what_re2_lacks_is_refused_with_a_reason(void **)
{
    static const char *const patterns[] = {
        "(",     "a)(b", "[a",      "*",         "a\\",       "(a)\\1", "(?P<n>a)(?P=n)",
        "a\\K",  "a\\Z", "(?=a)",   "(?<=a)b",   "(?>a)",     "(?R)",   "(?x)a",
        "(?#a)", "a*+",  "a{1,2}+", "a{1,1001}", "(*ACCEPT)", "\xff",   "(*LIMIT_MATCH=9999999)a",
    };
    struct error error;
    for (size_t i = 0; i < count_of(patterns); i++) {
        error.text[0] = '\0';
        if (consumer_regex_new(wire_string_from(patterns[i]), &error))
            fail_msg("%s was accepted", patterns[i]);
        assert_true(error.text[0]);
    }
    assert_null(consumer_regex_new((struct wire_string){"a\0b", 3}, &error));
}

static void endless_backtracking_is_given_up(void **)
{
    g_autofree char *name = g_strnfill(200, 'a');
    assert_int_equal(match("(a|aa)+\\d", name), REGEX_TOO_COSTLY);
    assert_int_equal(match("(a|aa)+", name), REGEX_MATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_must_match_the_whole_name),
        cmocka_unit_test(what_re2_lacks_is_refused_with_a_reason),
        cmocka_unit_test(endless_backtracking_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
