/* Tests of ids and their text. */
#include <setjmp.h>
#include <stdarg.h>

#include "common/uuid.h"

#include <cmocka.h>

static void text_is_url_safe_base64_without_padding(void **)
{
    assert_string_equal(uuid_format((struct uuid){.bytes[15] = 1}).text, "AAAAAAAAAAAAAAAAAAAAAQ");
    assert_string_equal(uuid_format((struct uuid){{0xfb, 0xff}}).text, "-_8AAAAAAAAAAAAAAAAAAA");
}

static void random_ids_differ_survive_their_text_and_never_look_like_options(void **)
{
    struct uuid previous = {};
    for (int i = 0; i < 1000; i++) {
        struct uuid id = uuid_random();
        assert_false(uuid_is_zero(id) || uuid_equal(id, previous));
        struct uuid_text text = uuid_format(id);
        assert_int_not_equal(text.text[0], '-');
        assert_true(uuid_from_text(text.text, &previous));
        assert_true(uuid_equal(previous, id));
    }
}

static void any_other_text_is_refused(void **)
{
    static const char *const texts[] = {
        "",
        "AAAAAAAAAAAAAAAAAAAAA",
        "AAAAAAAAAAAAAAAAAAAAAQ==",
        "AAAAAAAAAAAAAAAAAAAAAR",
        "+/8AAAAAAAAAAAAAAAAAAA",
        "AAAAAAAAAA AAAAAAAAAAQ",
        "======================",
    };
    struct uuid id;
    for (size_t i = 0; i < count_of(texts); i++)
        assert_false(uuid_from_text(texts[i], &id));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_url_safe_base64_without_padding),
        cmocka_unit_test(random_ids_differ_survive_their_text_and_never_look_like_options),
        cmocka_unit_test(any_other_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
