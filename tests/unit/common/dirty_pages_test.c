#include "common/dirty_pages.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

/* Writers are throttled from 150 of 1,000 pages. */
#define VMSTAT                                                            \
    "nr_free_pages 500\nnr_zone_inactive_file 7\nnr_inactive_file 300\n"  \
    "nr_active_file 200\nnr_dirty_threshold 200\nnr_writeback_temp 999\n" \
    "nr_dirty_background_threshold 100\nnr_writeback 30\n"

static struct dirty_pages pages;

/* With `stat`, the process is in a cgroup of 1,000,000 bytes. */
static bool read_from(const char *vmstat, const char *stat)
{
    g_autofree char *root = g_dir_make_tmp("millrace-XXXXXX", NULL);
    g_autofree char *proc = g_build_filename(root, "proc", NULL);
    g_autofree char *vmstat_path = g_build_filename(proc, "vmstat", NULL);
    g_autofree char *stat_path = g_build_filename(root, "memory.stat", NULL);
    struct machine machine = {.memory_bytes = 1000000};
    g_strlcpy(machine.memory_cgroup, stat ? root : "", sizeof machine.memory_cgroup);
    assert_int_equal(g_mkdir(proc, 0700), 0);
    assert_true(g_file_set_contents_full(vmstat_path, vmstat, -1, 0, 0600, NULL));
    assert_true(g_file_set_contents_full(stat_path, stat ? stat : "", -1, 0, 0600, NULL));
    bool found = dirty_pages_read(&pages, root, &machine);
    const char *const made[] = {vmstat_path, stat_path, proc, root};
    for (size_t i = 0; i < count_of(made); i++)
        g_remove(made[i]);
    return found;
}

static void the_machine_throttles_halfway_between_its_thresholds(void **)
{
    assert_true(read_from(VMSTAT "nr_dirty 100\n", NULL));
    assert_int_equal(pages.throttled_from_bytes, 150 * getpagesize());
    assert_false(pages.is_near);
    assert_true(read_from(VMSTAT "nr_dirty 105\n", NULL));
    assert_true(pages.is_near);
    assert_false(read_from("nr_dirty 5\n", NULL));
}

static void a_cgroup_of_either_version_gets_that_share_of_what_its_heap_leaves(void **)
{
    assert_true(read_from(VMSTAT, "anon 200000\nfile_dirty 100000\nactive_anon 5\n"));
    assert_int_equal(pages.throttled_from_bytes, 120000);
    assert_false(pages.is_near);
    assert_true(read_from(VMSTAT, "total_rss 200000\ntotal_dirty 100000\ntotal_writeback 9000\n"));
    assert_int_equal(pages.throttled_from_bytes, 120000);
    assert_true(pages.is_near);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_machine_throttles_halfway_between_its_thresholds),
        cmocka_unit_test(a_cgroup_of_either_version_gets_that_share_of_what_its_heap_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
