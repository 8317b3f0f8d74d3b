/* A segment's names, its bookkeeping, and the rebuilding of its index. */
#include "storage/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/logger.h"
#include "common/memory.h"
#include "storage/segment_reader.h"

enum { NAME_DIGITS = 20 };

static void write_name(char text[NAME_MAX], struct segment_name name, const char *suffix)
{
    if (name.generation == 0)
        snprintf(text, NAME_MAX, "%0*" PRId64 "%s", NAME_DIGITS, name.base_offset, suffix);
    else
        snprintf(text, NAME_MAX, "%0*" PRId64 ".%" PRId64 ".%" PRIu32 "%s", NAME_DIGITS,
                 name.base_offset, name.next_offset, name.generation, suffix);
}

struct disk_path segment_named_path(const char *folder, struct segment_name name,
                                    const char *suffix)
{
    char text[NAME_MAX];
    write_name(text, name, suffix);
    return disk_path(folder, text);
}

bool segment_parse_name(const char *text, const char *suffix, struct segment_name *name)
{
    char *rest;
    *name = (struct segment_name){.base_offset = strtoll(text, &rest, 10)};
    if (*rest == '.')
        name->next_offset = strtoll(rest + 1, &rest, 10);
    if (*rest == '.')
        name->generation = strtoul(rest + 1, &rest, 10);
    /* Writing it back rules out signs, overflows and every other spelling. */
    char written[NAME_MAX];
    write_name(written, *name, suffix);
    return strcmp(text, written) == 0 && name->base_offset >= 0 &&
           (name->generation == 0 || name->next_offset > name->base_offset);
}

struct segment *segment_new(struct segment_summary summary)
{
    struct segment *segment = memory_isolated(sizeof *segment);
    segment->summary = summary;
    segment->allocated_bytes = summary.bytes;
    list_init(&segment->cache_link);
    return segment;
}

void segment_free(struct segment *segment)
{
    if (segment->file)
        segment_file_release_now(segment->file);
    segment_index_release(&segment->index);
    free(segment);
}

void segment_add(struct segment *segment, const uint8_t *batch, uint32_t index_interval_bytes,
                 int64_t now_ms)
{
    struct segment_summary *summary = &segment->summary;
    uint32_t size = batch_size(batch);
    if (summary->bytes == 0) {
        summary->first_timestamp = batch_max_timestamp(batch);
        summary->first_append_ms = now_ms;
    }
    if (segment_indexes_next(segment, index_interval_bytes)) {
        struct segment_index_entry entry = {
            .relative_offset = batch_base_offset(batch) - summary->base_offset,
            .position = summary->bytes,
            .bytes = size,
            .max_timestamp_before = summary->max_timestamp,
        };
        segment_index_add(&segment->index, entry);
        segment->indexed_position = summary->bytes;
    }
    summary->bytes += size;
    summary->next_offset = batch_next_offset(batch);
    summary->last_append_ms = greatest(summary->last_append_ms, now_ms);
    if (batch_record_count(batch) == 0)
        return;
    summary->records_end = summary->next_offset;
    if (batch_attributes(batch) & BATCH_DELETE_HORIZON)
        summary->delete_horizon_ms = least(summary->delete_horizon_ms, batch_base_timestamp(batch));
    summary->max_timestamp = greatest(summary->max_timestamp, batch_max_timestamp(batch));
}

static int rebuild_index(const char *folder, const struct segment_summary *summary, int fd,
                         uint32_t index_interval_bytes, struct segment_index *index,
                         struct error *error)
{
    struct segment copy = {.summary = segment_summary_empty(summary->base_offset)};
    struct segment_reader reader = {};
    segment_reader_start(&reader, fd, summary->bytes, SEGMENT_READER_SCAN_BYTES);
    for (;;) {
        const uint8_t *batch = segment_reader_batch(&reader, copy.summary.bytes);
        if (!batch || batch_base_offset(batch) < copy.summary.next_offset ||
            batch_next_offset(batch) > summary->next_offset)
            break;
        segment_add(&copy, batch, index_interval_bytes, 0);
    }
    bool whole =
        copy.summary.bytes == summary->bytes && copy.summary.next_offset == summary->next_offset;
    if (whole) {
        *index = copy.index;
    } else {
        segment_reader_explain(&reader, segment_path(folder, summary, SEGMENT_DATA).text,
                               copy.summary.bytes, copy.summary.next_offset, error);
        segment_index_release(&copy.index);
    }
    int failure = reader.failure;
    segment_reader_release(&reader);
    errno = failure;
    return whole ? 0 : -1;
}

int segment_load_index(const char *folder, struct segment_summary *summary, int fd,
                       uint32_t index_interval_bytes, struct segment_index *index,
                       struct error *error)
{
    struct disk_path path = segment_path(folder, summary, SEGMENT_INDEX);
    if (segment_index_map(index, path.text, summary->saved_index))
        return 0;
    if (rebuild_index(folder, summary, fd, index_interval_bytes, index, error) < 0)
        return -1;
    log_info("%s was missing or wrong, and has been rebuilt", path.text);
    summary->saved_index = (struct segment_index_stamp){};
    return 0;
}
