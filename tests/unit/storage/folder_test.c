/* Tests of the data folder. */
#include "storage/folder.h"
#include "tests/unit/sandbox.h"

#include <sys/stat.h>
#include <unistd.h>

enum { NODE = 1, NOBODY = 65534 };

static struct error error;

static struct folder *start(const char *path, bool is_new)
{
    struct folder *folder = folder_open(path, NODE, &error);
    assert_string_equal(folder ? "" : error.text, "");
    require(folder);
    assert_int_equal(folder->is_new, is_new);
    if (is_new) {
        assert_int_equal(folder_begin(folder, uuid_random(), &error), 0);
        assert_int_equal(folder_commit(folder, &error), 0);
    }
    return folder;
}

static void assert_refused(const char *path, int32_t node_id, const char *cause)
{
    g_autofree char *before = sandbox_digest();
    assert_null(folder_open(path, node_id, &error));
    assert_contains(error.text, cause);
    g_autofree char *after = sandbox_digest();
    assert_string_equal(before, after);
}

static void assert_private(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, S_IRWXU);
}

static void a_missing_folder_is_made_private_and_keeps_its_ids(void **)
{
    struct folder *folder = start("a/b/data/", true);
    struct folder first = *folder;
    assert_true(g_path_is_absolute(folder->path));
    folder_close(folder);
    assert_private("a/b/data");

    folder = start("a/b/data", false);
    assert_true(uuid_equal(folder->id, first.id));
    assert_true(uuid_equal(folder->cluster_id, first.cluster_id));
    assert_false(uuid_equal(folder->id, folder->cluster_id));
    folder_close(folder);
}

static void a_fresh_file_system_counts_as_empty(void **)
{
    sandbox_write("data/lost+found/1", "");
    assert_int_equal(chmod("data", ACCESSPERMS), 0);
    folder_close(start("data", true));
    assert_private("data");
}

static void an_interrupted_first_start_is_redone(void **)
{
    struct folder *interrupted = folder_open("data", NODE + 1, &error);
    assert_int_equal(access("data", F_OK), -1);
    assert_int_equal(folder_begin(interrupted, uuid_random(), &error), 0);
    folder_close(interrupted);
    sandbox_write("data/" FOLDER_STORE_NAME, "half");
    sandbox_write("data/" FOLDER_STORE_NAME "-journal", "half");
    sandbox_write("data/notes", "mine");
    assert_refused("data", NODE, "it has \"notes\"");
    assert_int_equal(unlink("data/notes"), 0);

    folder_close(start("data", true));
    assert_int_equal(access("data/" FOLDER_STORE_NAME, F_OK), -1);
    assert_int_equal(access("data/" FOLDER_STORE_NAME "-journal", F_OK), -1);
}

static void a_locked_folder_names_its_holder(void **)
{
    struct folder *folder = start("data", true);
    g_autofree char *cause = g_strdup_printf("locked by process %d;", (int)getpid());
    assert_refused("data", NODE, cause);
    assert_refused("data", NODE, cause);
    folder_close(folder);
}

static void a_folder_that_is_not_this_node_s_is_left_alone(void **)
{
    folder_close(start("data", true));
    assert_refused("data", 2, "belongs to node 1, but node.id is 2");
    sandbox_write("data/millrace.properties", "format=2\n");
    assert_refused("data", NODE, "has format 2");
    sandbox_write("data/millrace.properties", "format=1\nnode.id=1\nfolder.id=x");
    assert_refused("data", NODE, "is damaged");
    sandbox_write("lost/" FOLDER_STORE_NAME, "");
    assert_refused("lost", NODE, "but no millrace.properties");
    sandbox_write("kafka/meta.properties", "");
    assert_refused("kafka", NODE, "Apache Kafka's data folder");
    assert_refused(".", NODE, "is not empty");
    assert_refused("kafka/meta.properties", NODE, "it is a file");
    assert_refused("kafka/meta.properties/data", NODE, "it is a file");
}

static void a_folder_without_permission_says_so(void **)
{
    assert_int_equal(mkdir("data", S_IRUSR | S_IXUSR), 0);
    uid_t user = geteuid();
    assert_int_equal(seteuid(user ? user : NOBODY), 0);
    struct folder *folder = folder_open("data", NODE, &error);
    assert_int_equal(seteuid(user), 0);
    assert_null(folder);
    assert_contains(error.text, "Permission denied; let user");
}

static void assert_partitions(const struct folder *folder, const char *expected)
{
    struct arena arena = {};
    struct folder_partition *partitions;
    int count;
    assert_int_equal(folder_list_partitions(folder, &arena, &partitions, &count, &error), 0);
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s:%d ", partitions[i].topic, partitions[i].partition);
    assert_string_equal(text->str, expected);
    arena_release(&arena);
}

static void partition_folders_are_listed_in_order_and_removed_with_their_files(void **)
{
    struct folder *folder = start("data", true);
    static const char *const files[] = {
        "data/b-10/x",  "data/b-10/y",         "data/b-2/x",
        "data/a-1-0/x", "data/b-07/x",         "data/b-/x",
        "data/-1/x",    "data/b-2147483648/x", "data/metadata.db-journal"};
    for (size_t i = 0; i < count_of(files); i++)
        sandbox_write(files[i], "");
    assert_partitions(folder, "a-1:0 b:2 b:10 ");

    g_autofree char *path = folder_partition_path(folder, "b", 10);
    assert_int_equal(access(path, F_OK), 0);
    assert_false(folder_partition_is_empty(folder, "b", 10));
    assert_int_equal(folder_remove_empty_partition(folder, "b", 10, &error), -1);
    assert_contains(error.text, "b-10 is in the way");
    assert_int_equal(folder_discard_partition(folder, "b", 10, &error), 0);
    assert_int_equal(folder_discard_partition(folder, "b", 10, &error), 0);
    assert_int_equal(folder_flush(folder, &error), 0);
    assert_partitions(folder, "a-1:0 b:2 ");
    assert_int_equal(rmdir("data/trash"), -1);
    assert_int_equal(folder_empty_trash(folder, &error), 0);
    assert_int_equal(rmdir("data/trash"), 0);
    folder_close(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(a_missing_folder_is_made_private_and_keeps_its_ids),
        sandbox_test(a_fresh_file_system_counts_as_empty),
        sandbox_test(an_interrupted_first_start_is_redone),
        sandbox_test(a_locked_folder_names_its_holder),
        sandbox_test(a_folder_that_is_not_this_node_s_is_left_alone),
        sandbox_test(a_folder_without_permission_says_so),
        sandbox_test(partition_folders_are_listed_in_order_and_removed_with_their_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
