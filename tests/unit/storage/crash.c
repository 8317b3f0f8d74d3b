#include "tests/unit/storage/crash.h"

#include <fcntl.h>
#include <stdio.h>

static struct sim_disk *disk, *image;

static char *image_path(void)
{
    return g_strconcat(rig.root, ".image", NULL);
}

void crash_forget(void)
{
    g_clear_pointer(&disk, sim_disk_free);
}

void crash_watch(void)
{
    crash_forget();
    disk_spy_reset();
    disk = sim_disk_new(rig.root);
}

void crash_now(GRand *dice)
{
    g_autofree char *path = image_path();
    image = sim_disk_crash(disk, path, dice);
}

void crash_take_effect(void)
{
    disk_spy.before_change = NULL;
    log_write(rig.log);
    rig_abandon();
    assert_true(sim_disk_matches(disk, rig.root));
    crash_forget();
    sim_disk_remove_tree(rig.root);
    g_autofree char *path = image_path();
    assert_int_equal(renameat(AT_FDCWD, path, AT_FDCWD, rig.root), 0);
    disk = g_steal_pointer(&image);
}
