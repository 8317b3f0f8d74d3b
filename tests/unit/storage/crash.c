/* A second folder has a link to each file as of the last flush of the real one. */
#include "tests/unit/storage/crash.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/cleaner.h"

static GRand *crash_dice;
static struct disk_path flushed, image;
static bool is_power_cut;

static int below(int64_t limit)
{
    return g_rand_int_range(crash_dice, 0, (int)limit);
}

static void note_name(const char *name, void *names)
{
    if (name[0] != '.')
        g_ptr_array_add(names, g_strdup(name));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* In order, so that a seed plays the same on every file system. */
static GPtrArray *names_in(const char *folder)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    assert_int_equal(disk_list(folder, note_name, names), 0);
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* 0 when there is no such file. */
static ino_t inode_of(const char *folder, const char *name)
{
    struct stat status;
    return stat(disk_path(folder, name).text, &status) == 0 ? status.st_ino : 0;
}

static void note_folder_flush(void)
{
    g_autoptr(GPtrArray) old = names_in(flushed.text);
    for (guint i = 0; i < old->len; i++)
        if (inode_of(flushed.text, old->pdata[i]) != inode_of(rig.path, old->pdata[i]))
            assert_int_equal(unlinkat(AT_FDCWD, disk_path(flushed.text, old->pdata[i]).text, 0), 0);
    g_autoptr(GPtrArray) names = names_in(rig.path);
    for (guint i = 0; i < names->len; i++)
        disk_link(disk_path(rig.path, names->pdata[i]).text,
                  disk_path(flushed.text, names->pdata[i]).text);
}

void crash_watch(GRand *dice)
{
    crash_dice = dice;
    flushed = disk_path(rig.root, "flushed");
    image = disk_path(rig.root, "image");
    disk_make_folder(flushed.text);
    disk_spy_reset();
    disk_spy.after_folder_flush = note_folder_flush;
    note_folder_flush();
}

/* Keeps what was flushed, and zeroes, garbles or drops any of the rest. */
static size_t tear(char *bytes, size_t length, uint64_t spared_bytes)
{
    for (int tears = below(3); tears > 0 && length > spared_bytes; tears--) {
        size_t start = spared_bytes + below(least(length - spared_bytes, (size_t)1000));
        /* Whole headers, since nothing protects a leader epoch on its own. */
        size_t count = least(length - start, (size_t)BATCH_HEADER_BYTES + below(200));
        if (below(3) == 0)
            length = start;
        else
            memset(bytes + start, below(2) ? 0 : 0xee, count);
    }
    return length;
}

static void copy_to_image(const char *folder, const char *name)
{
    struct disk_path path = disk_path(folder, name);
    g_autofree char *bytes = NULL;
    size_t length;
    assert_true(g_file_get_contents(path.text, &bytes, &length, NULL));
    if (is_power_cut &&
        (g_str_has_suffix(name, SEGMENT_DATA) || g_str_equal(name, CLEANER_DRAFT_NAME)))
        length = tear(bytes, length, disk_spy_spared(path.text).bytes);
    else if (is_power_cut && g_str_has_suffix(name, SEGMENT_INDEX) && below(8) == 0)
        length = tear(bytes, length, 0);
    int fd = disk_open(disk_path(image.text, name).text, DISK_EMPTIED);
    assert_int_equal(write(fd, bytes, length), length);
    disk_close(fd);
}

void crash_now(bool power_cut)
{
    is_power_cut = power_cut;
    assert_int_equal(disk_make_folder(image.text), 0);
    g_autoptr(GHashTable) kept_by_inode = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) names = names_in(rig.path);
    for (guint i = 0; i < names->len; i++) {
        ino_t inode = inode_of(rig.path, names->pdata[i]);
        bool kept = !power_cut || inode == inode_of(flushed.text, names->pdata[i]) || below(2);
        g_hash_table_insert(kept_by_inode, GSIZE_TO_POINTER(inode), GINT_TO_POINTER(kept));
        if (kept)
            copy_to_image(rig.path, names->pdata[i]);
    }

    /* A rename happens whole or not at all. */
    g_autoptr(GPtrArray) old = names_in(flushed.text);
    for (guint i = 0; power_cut && i < old->len; i++) {
        const char *name = old->pdata[i];
        void *kept = NULL;
        bool renamed = g_hash_table_lookup_extended(
            kept_by_inode, GSIZE_TO_POINTER(inode_of(flushed.text, name)), NULL, &kept);
        if (!kept && !inode_of(image.text, name) &&
            (renamed || inode_of(rig.path, name) || below(2)))
            copy_to_image(flushed.text, name);
    }
}

void crash_take_effect(void)
{
    disk_spy.before_change = NULL;
    log_write(rig.log);
    rig_abandon();
    rig_remove_folder(rig.path);
    assert_int_equal(disk_rename(image.text, rig.path), 0);
}
