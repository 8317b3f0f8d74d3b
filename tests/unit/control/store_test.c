/* Tests of the embedded store. */
#include "control/store.h"
#include "storage/folder.h"
#include "tests/unit/sandbox.h"

#include <signal.h>
#include <sys/resource.h>

#define COMPARES(...)                                        \
    .compares = (const struct store_compare[]){__VA_ARGS__}, \
    .compare_count = count_of(((const struct store_compare[]){__VA_ARGS__}))
#define WRITES(...)                                      \
    .writes = (const struct store_write[]){__VA_ARGS__}, \
    .write_count = count_of(((const struct store_write[]){__VA_ARGS__}))
#define commit(...) store_commit(store, &(struct store_transaction){__VA_ARGS__}, &error)

static struct store *store;
static struct arena arena;
static struct error error;

static void create(void)
{
    store = store_create(".", &error);
    assert_non_null(store);
}

static void reopen(void)
{
    store_close(store);
    store = store_open(".", &error);
    assert_non_null(store);
}

static struct store_record get(const char *key)
{
    struct store_record record;
    assert_int_equal(store_get(store, key, &arena, &record, &error), 0);
    return record;
}

static void assert_lists(const char *prefix, const char *expected)
{
    struct store_record *records;
    int count;
    assert_int_equal(store_list(store, prefix, &arena, &records, &count, &error), 0);
    g_autoptr(GString) keys = g_string_new("");
    for (int i = 0; i < count; i++)
        g_string_append_printf(keys, "%s ", records[i].key);
    assert_string_equal(keys->str, expected);
}

static void assert_refused(const char *cause)
{
    g_autofree char *before = sandbox_digest();
    assert_null(store_open(".", &error));
    assert_contains(error.text, cause);
    g_autofree char *after = sandbox_digest();
    assert_string_equal(before, after);
}

static void values_and_revisions_survive_a_restart(void **)
{
    create();
    assert_int_equal(commit(WRITES({"a", "x\0y", 3}, {"empty", "", 0}, {"gone", "z", 1})), 1);
    assert_int_equal(commit(WRITES({"gone", NULL, 0}, {"never", NULL, 0})), 2);
    reopen();
    assert_int_equal(get("a").length, 3);
    assert_memory_equal(get("a").value, "x\0y", 4);
    assert_int_equal(get("a").revision, 1);
    assert_string_equal(get("empty").value, "");
    assert_int_equal(get("gone").revision, 0);
    assert_null(get("gone").value);
    assert_int_equal(commit(WRITES({"gone", "z", 1})), 3);
    store_close(store);
}

static void a_transaction_writes_only_when_every_compare_holds(void **)
{
    create();
    assert_int_equal(commit(COMPARES({"a", 0}), WRITES({"a", "1", 1})), 1);
    assert_int_equal(commit(COMPARES({"a", 0}), WRITES({"b", "2", 1})), STORE_CONFLICT);
    assert_int_equal(commit(COMPARES({"a", 1}, {"b", 1}), WRITES({"a", NULL, 0})), STORE_CONFLICT);
    assert_lists("", "a ");
    assert_int_equal(commit(COMPARES({"a", 1}, {"b", 0}), WRITES({"a", "3", 1})), 2);
    assert_string_equal(get("a").value, "3");
    store_close(store);
}

static void a_prefix_is_matched_byte_for_byte(void **)
{
    create();
    assert_int_equal(commit(WRITES({"t/b", "", 0}, {"t/B", "", 0}, {"t/é", "", 0}, {"t0", "", 0},
                                   {"T/a", "", 0}, {"t", "", 0}, {"t_", "", 0})),
                     1);
    assert_lists("t/", "t/B t/b t/é ");
    assert_lists("t_", "t_ ");
    assert_lists("u", "");
    store_close(store);
}

static void a_commit_that_finds_no_room_changes_nothing(void **)
{
    static const char large[MIB];
    create();
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, limit.rlim_max});
    int64_t revision = commit(WRITES({"a", "1", 1}, {"b", large, sizeof large}));
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(revision, -1);
    assert_contains(error.text, FOLDER_STORE_NAME);
    assert_int_equal(commit(WRITES({"c", "1", 1})), 1);
    reopen();
    assert_lists("", "c ");
    store_close(store);
}

static void creating_and_opening_do_not_stand_in_for_each_other(void **)
{
    assert_refused("is missing");
    create();
    store_close(store);
    assert_null(store_create(".", &error));
    assert_contains(error.text, "File exists");
}

static void a_damaged_store_is_refused_and_left_alone(void **)
{
    create();
    assert_int_equal(commit(WRITES({"a", "precious", 8})), 1);
    store_close(store);
    g_autofree char *bytes = NULL;
    gsize length;
    assert_true(g_file_get_contents(FOLDER_STORE_NAME, &bytes, &length, NULL));

    const gsize cuts[] = {0, 50, length / 2};
    for (size_t i = 0; i < count_of(cuts); i++) {
        assert_true(g_file_set_contents(FOLDER_STORE_NAME, bytes, (gssize)cuts[i], NULL));
        assert_refused("is damaged");
    }
    *(char *)memmem(bytes, length, "precious", 8) ^= 1;
    assert_true(g_file_set_contents(FOLDER_STORE_NAME, bytes, (gssize)length, NULL));
    assert_refused("checksum");
    sandbox_write(FOLDER_STORE_NAME, "not a database");
    assert_refused("is damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(values_and_revisions_survive_a_restart),
        sandbox_test(a_transaction_writes_only_when_every_compare_holds),
        sandbox_test(a_prefix_is_matched_byte_for_byte),
        sandbox_test(a_commit_that_finds_no_room_changes_nothing),
        sandbox_test(creating_and_opening_do_not_stand_in_for_each_other),
        sandbox_test(a_damaged_store_is_refused_and_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
