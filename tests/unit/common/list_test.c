/* Tests of the intrusive list. */
#include <setjmp.h>
#include <stdarg.h>

#include "common/list.h"

#include <cmocka.h>

struct letter {
    char name;
    struct list link;
};

static void add_letters(struct list *list, struct letter *letters, const char *names)
{
    list_init(list);
    for (; *names; names++, letters++) {
        letters->name = *names;
        list_append(list, &letters->link);
    }
}

/* Checks the links both ways, and empties the list. */
static void assert_pops(struct list *list, const char *names)
{
    for (; *names; names++) {
        assert_ptr_equal(list->next->previous, list);
        assert_ptr_equal(list->previous->next, list);
        struct letter *first = list_first(list, struct letter, link);
        assert_ptr_equal(list_pop(list, struct letter, link), first);
        assert_true(first && first->name == *names && list_is_empty(&first->link));
    }
    assert_null(list_pop(list, struct letter, link));
}

static void a_member_can_go_before_another(void **)
{
    struct list list;
    struct letter letters[2], between = {.name = 'b'};
    add_letters(&list, letters, "ac");
    list_append(&letters[1].link, &between.link);
    assert_pops(&list, "abc");
}

static void a_loop_may_remove_its_member_even_twice(void **)
{
    struct list list;
    struct letter letters[5];
    add_letters(&list, letters, "xaxbx");
    list_for_each(link, &list) {
        if (container_of(link, struct letter, link)->name == 'x') {
            list_remove(link);
            list_remove(link);
        }
    }
    assert_pops(&list, "ab");
}

static void splicing_moves_every_member_to_the_end(void **)
{
    struct list into, from;
    struct letter letters[4];
    add_letters(&into, letters, "ab");
    add_letters(&from, letters + 2, "cd");
    list_splice(&into, &from);
    assert_true(list_is_empty(&from));
    list_splice(&into, &from);
    list_splice(&from, &into);
    assert_pops(&from, "abcd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_member_can_go_before_another),
        cmocka_unit_test(a_loop_may_remove_its_member_even_twice),
        cmocka_unit_test(splicing_moves_every_member_to_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
