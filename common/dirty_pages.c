#include "common/dirty_pages.h"

#include <glib.h>
#include <unistd.h>

/* The number on the line that starts with `name`, or 0. */
static uint64_t field(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at += length)
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return g_ascii_strtoull(at + length, NULL, 10);
    return 0;
}

static char *read_text(const char *folder, const char *name)
{
    g_autofree char *path = g_strconcat(folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static void apply(struct dirty_pages *pages, uint64_t dirty_bytes, uint64_t throttled_from_bytes)
{
    pages->throttled_from_bytes = least(pages->throttled_from_bytes, throttled_from_bytes);
    pages->is_near |= dirty_bytes > throttled_from_bytes - throttled_from_bytes / 8;
}

/* A cgroup may dirty the same share of its page cache. Each sum has a term for either version. */
static void apply_cgroup(struct dirty_pages *pages, const struct machine *machine, double share)
{
    g_autofree char *text = read_text(machine->memory_cgroup, "/memory.stat");
    if (!text)
        return;
    uint64_t limit_bytes = machine->memory_bytes;
    uint64_t heap_bytes = field(text, "anon") + field(text, "total_rss");
    apply(pages,
          field(text, "file_dirty") + field(text, "file_writeback") + field(text, "total_dirty") +
              field(text, "total_writeback"),
          (uint64_t)(share * (double)(limit_bytes - least(heap_bytes, limit_bytes))));
}

bool dirty_pages_read(struct dirty_pages *pages, const char *root, const struct machine *machine)
{
    g_autofree char *text = read_text(root, "/proc/vmstat");
    if (!text)
        return false;
    /* Writers run free up to halfway between the two thresholds. */
    uint64_t free_run =
        (field(text, "nr_dirty_threshold") + field(text, "nr_dirty_background_threshold")) / 2;
    uint64_t dirtyable = field(text, "nr_free_pages") + field(text, "nr_inactive_file") +
                         field(text, "nr_active_file");
    if (free_run == 0 || dirtyable == 0)
        return false;
    uint64_t page_bytes = getpagesize();
    *pages = (struct dirty_pages){.throttled_from_bytes = UINT64_MAX};
    apply(pages, (field(text, "nr_dirty") + field(text, "nr_writeback")) * page_bytes,
          free_run * page_bytes);
    if (machine->memory_cgroup[0])
        apply_cgroup(pages, machine, (double)free_run / (double)dirtyable);
    return true;
}
