/* Sorting out the files of a partition's folder. */
#include "storage/log_files.h"

#include "storage/cleaner.h"
#include "storage/log_private.h"

static void discard(struct log_files *files, struct segment_name name, const char *suffix)
{
    g_ptr_array_add(files->leftovers,
                    g_strdup(segment_named_path(files->folder, name, suffix).text));
}

static void note_start(struct log_files *files, int64_t offset)
{
    int64_t lesser = least(offset, files->start_offset);
    files->start_offset = greatest(offset, files->start_offset);
    if (lesser > 0)
        discard(files, (struct segment_name){.base_offset = lesser}, LOG_START_SUFFIX);
}

static void note_file(const char *text, void *context)
{
    struct log_files *files = context;
    struct segment_name name;
    if (segment_parse_name(text, SEGMENT_DATA, &name))
        g_array_append_vals(files->segments, &(struct found_file){.name = name}, 1);
    else if (segment_parse_name(text, SEGMENT_INDEX, &name))
        g_array_append_val(files->indexes, name);
    else if (segment_parse_name(text, LOG_START_SUFFIX, &name) && name.generation == 0)
        note_start(files, name.base_offset);
    else if (segment_parse_name(text, SEGMENT_DROPPED, &name) ||
             strcmp(text, CLEANER_DRAFT_NAME) == 0)
        g_ptr_array_add(files->leftovers, g_strdup(disk_path(files->folder, text).text));
}

/* By base offset, and then the latest generation first. A found_file starts with its name. */
static int compare_names(const void *left, const void *right)
{
    const struct segment_name *a = left, *b = right;
    if (a->base_offset != b->base_offset)
        return a->base_offset < b->base_offset ? -1 : 1;
    return (a->generation < b->generation) - (a->generation > b->generation);
}

/* An offset up to the start at which a segment is known to have begun or ended. The last one of a
 * checkpoint may have grown since. */
static int64_t boundary_below_start(const struct log_files *files,
                                    const struct checkpoint *checkpoint)
{
    int64_t boundary = 0;
    for (uint32_t i = 0; i < checkpoint->segment_count; i++)
        if (checkpoint->segments[i].base_offset <= files->start_offset)
            boundary = checkpoint->segments[i].base_offset;
    for (guint i = 0; i < files->segments->len; i++) {
        int64_t base_offset = g_array_index(files->segments, struct found_file, i).name.base_offset;
        if (base_offset <= files->start_offset)
            boundary = greatest(boundary, base_offset);
    }
    return boundary;
}

static void discard_dropped_segments(struct log_files *files, const struct checkpoint *checkpoint)
{
    int64_t boundary = boundary_below_start(files, checkpoint);
    int64_t replaced_below = 0;
    guint kept = 0;
    for (guint i = 0; i < files->segments->len; i++) {
        struct found_file file = g_array_index(files->segments, struct found_file, i);
        struct segment_name name = file.name;
        bool expired = name.generation > 0 ? name.next_offset <= files->start_offset
                                           : name.base_offset < boundary;
        if (expired || name.base_offset < replaced_below)
            discard(files, name, SEGMENT_DATA);
        else
            g_array_index(files->segments, struct found_file, kept++) = file;
        replaced_below = greatest(replaced_below, name.next_offset);
    }
    g_array_set_size(files->segments, kept);
}

int log_files_list(struct log_files *files, const char *folder, const struct checkpoint *checkpoint,
                   struct error *error)
{
    *files = (struct log_files){.folder = folder,
                                .segments = g_array_new(false, false, sizeof(struct found_file)),
                                .indexes = g_array_new(false, false, sizeof(struct segment_name)),
                                .leftovers = g_ptr_array_new_with_free_func(g_free)};
    if (disk_list(folder, note_file, files) < 0)
        return error_from_errno(error, "cannot list %s", folder);
    files->start_offset = greatest(files->start_offset, checkpoint->start_offset);
    g_array_sort(files->segments, compare_names);
    discard_dropped_segments(files, checkpoint);

    for (guint i = 0; i < files->segments->len; i++) {
        struct found_file *file = &g_array_index(files->segments, struct found_file, i);
        struct disk_path path = segment_named_path(folder, file->name, SEGMENT_DATA);
        int64_t size = disk_size(path.text);
        if (size < 0)
            return error_from_errno(error, "cannot examine %s", path.text);
        if (size > SEGMENT_MAX_BYTES)
            return error_set(error, "%s is too large to be a segment; move it away", path.text);
        file->bytes = size;
    }
    return 0;
}

int log_files_tidy(struct log_files *files, struct error *error)
{
    for (guint i = 0; i < files->indexes->len; i++) {
        const struct segment_name *name = &g_array_index(files->indexes, struct segment_name, i);
        if (!g_array_binary_search(files->segments, name, compare_names, NULL))
            discard(files, *name, SEGMENT_INDEX);
    }
    for (guint i = 0; i < files->leftovers->len; i++)
        if (disk_remove(files->leftovers->pdata[i]) < 0)
            return error_from_errno(error, "cannot remove %s",
                                    (const char *)files->leftovers->pdata[i]);
    return 0;
}

void log_files_release(struct log_files *files)
{
    g_array_unref(files->segments);
    g_array_unref(files->indexes);
    g_ptr_array_unref(files->leftovers);
}
