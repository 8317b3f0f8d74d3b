/* Writing a cleaned segment: a draft, a flush, a rename, and a flush of the folder. */
#include "storage/cleaner_output.h"

#include <errno.h>

#include "common/memory.h"

enum { BUFFER_BYTES = 256 * KIB, WRITEBACK_BYTES = 4 * MIB };

/* Leaves room for batches that compaction makes larger. */
enum { MOST_MERGED_BYTES = SEGMENT_MAX_BYTES / 4 * 3 };

void cleaner_output_init(struct cleaner_output *output, struct cleaner *cleaner)
{
    *output = (struct cleaner_output){.cleaner = cleaner,
                                      .draft = disk_path(cleaner->folder, CLEANER_DRAFT_NAME),
                                      .fd = -1,
                                      .buffer = memory_alloc(BUFFER_BYTES)};
}

void cleaner_output_release(struct cleaner_output *output)
{
    if (output->fd >= 0) {
        disk_remove(output->draft.text);
        disk_close(output->fd);
    }
    segment_index_release(&output->segment.index);
    free(output->buffer);
}

bool cleaner_output_has_room(const struct cleaner_output *output,
                             const struct segment_summary *input, uint64_t expected_bytes)
{
    if (output->input_count == 0)
        return true;
    const struct log_config *config = &output->cleaner->config;
    uint64_t bytes = output->segment.summary.bytes;
    /* A segment that went on taking in new records would keep its old ones for ever. */
    bool expires = config->retention.enabled && config->retention.ms >= 0;
    return bytes + expected_bytes <= config->segment_bytes &&
           bytes + input->bytes <= MOST_MERGED_BYTES &&
           segment_reaches(&output->segment, input->next_offset) &&
           !(expires && input->last_append_ms - output->inputs->first_append_ms >
                            least(config->segment_ms, config->retention.ms));
}

void cleaner_output_take(struct cleaner_output *output, const struct segment_summary *input)
{
    if (output->input_count++ > 0)
        return;
    output->inputs = input;
    segment_index_release(&output->segment.index);
    output->segment = (struct segment){.summary = segment_summary_empty(input->base_offset)};
    output->written_bytes = 0;
}

static int write_buffer(struct cleaner_output *output)
{
    uint32_t bytes = output->buffered_bytes, from = output->written_bytes;
    if (bytes > 0 && disk_write(output->fd, output->buffer, bytes, from) < 0)
        return cleaner_fail(output->cleaner, "write to", output->draft.text);
    output->buffered_bytes = 0;
    output->written_bytes += bytes;
    /* One long flush at the end would hold up those of producers, and a stop. */
    if (output->written_bytes / WRITEBACK_BYTES > from / WRITEBACK_BYTES)
        disk_start_writeback(output->fd, from - from % WRITEBACK_BYTES, WRITEBACK_BYTES);
    return cleaner_spend(output->cleaner, bytes);
}

/* Copies what has so far been the same as the first input. */
static int start_draft(struct cleaner_output *output)
{
    struct cleaner *cleaner = output->cleaner;
    output->fd = disk_open(output->draft.text, DISK_EMPTIED);
    if (output->fd < 0)
        return cleaner_fail(cleaner, "make", output->draft.text);
    struct disk_path path = segment_path(cleaner->folder, output->inputs, SEGMENT_DATA);
    int fd = disk_open(path.text, DISK_EXISTING);
    if (fd < 0)
        return cleaner_fail(cleaner, "open", path.text);
    int result = 0;
    while (result == 0 && output->written_bytes < output->segment.summary.bytes) {
        output->buffered_bytes =
            least(output->segment.summary.bytes - output->written_bytes, (uint32_t)BUFFER_BYTES);
        if (disk_read(fd, output->buffer, output->buffered_bytes, output->written_bytes) < 0)
            result = cleaner_fail(cleaner, "read", path.text);
        else if (cleaner_spend(cleaner, output->buffered_bytes) < 0 || write_buffer(output) < 0)
            result = -1;
    }
    disk_close(fd);
    return result;
}

static int write_batch(struct cleaner_output *output, const uint8_t *batch)
{
    if (output->segment.summary.bytes + batch_size(batch) > SEGMENT_MAX_BYTES) {
        errno = EFBIG;
        return cleaner_fail(output->cleaner, "write to", output->draft.text);
    }
    if (output->fd < 0 && start_draft(output) < 0)
        return -1;
    for (const uint8_t *end = batch + batch_size(batch); batch < end;) {
        uint32_t bytes = least((uint32_t)(end - batch), BUFFER_BYTES - output->buffered_bytes);
        memcpy(output->buffer + output->buffered_bytes, batch, bytes);
        batch += bytes;
        output->buffered_bytes += bytes;
        if (output->buffered_bytes == BUFFER_BYTES && write_buffer(output) < 0)
            return -1;
    }
    return 0;
}

int cleaner_output_add(struct cleaner_output *output, const uint8_t *batch, int64_t position)
{
    bool is_same =
        output->fd < 0 && output->input_count == 1 && position == output->segment.summary.bytes;
    if (!is_same && write_batch(output, batch) < 0)
        return -1;
    segment_add(&output->segment, batch, output->cleaner->config.index_interval_bytes, 0);
    return 0;
}

static int commit(struct cleaner_output *output)
{
    struct cleaner *cleaner = output->cleaner;
    struct segment_summary *summary = &output->segment.summary;
    summary->first_append_ms = output->inputs->first_append_ms;
    for (uint32_t i = 0; i < output->input_count; i++) {
        summary->generation = greatest(summary->generation, output->inputs[i].generation + 1);
        summary->last_append_ms =
            greatest(summary->last_append_ms, output->inputs[i].last_append_ms);
    }
    if (write_buffer(output) < 0)
        return -1;
    if (disk_flush(output->fd) < 0)
        return cleaner_fail(cleaner, "flush", output->draft.text);
    struct disk_path path = segment_path(cleaner->folder, summary, SEGMENT_DATA);
    if (cleaner_spend(cleaner, 0) < 0)
        return -1;
    if (disk_rename(output->draft.text, path.text) < 0)
        return cleaner_fail(cleaner, "make", path.text);
    if (disk_flush_folder_of(cleaner->folder, output->fd) < 0) {
        cleaner->outcome = CLEANER_UNSURE;
        return error_from_errno(&cleaner->error, "cannot flush %s", cleaner->folder);
    }
    disk_close(output->fd);
    output->fd = -1;

    /* An index that cannot be saved is rebuilt by the first reader. */
    path = segment_path(cleaner->folder, summary, SEGMENT_INDEX);
    if (segment_index_save(path.text, 0, &output->segment.index) == 0)
        summary->saved_index = segment_index_stamp(summary->saved_index, &output->segment.index);
    return 0;
}

int cleaner_output_finish(struct cleaner_output *output, int64_t clean_offset)
{
    struct cleaner *cleaner = output->cleaner;
    const struct segment_summary *summary = &output->segment.summary;
    const struct segment_summary *last = &output->inputs[output->input_count - 1];
    /* Where it is all that is missing from the input, it was there already. */
    if (summary->next_offset < last->next_offset &&
        cleaner_output_add(output, output->last_batch, (int64_t)last->bytes - BATCH_HEADER_BYTES) <
            0)
        return -1;
    bool unchanged = output->fd < 0;
    if (!unchanged && commit(output) < 0)
        return -1;

    for (uint32_t i = 0; i < output->input_count; i++)
        cleaner->bytes_before += output->inputs[i].bytes;
    cleaner->bytes_after += summary->bytes;
    cleaner->deliver(cleaner,
                     &(struct cleaned){.input_count = output->input_count,
                                       .unchanged = unchanged,
                                       .summary = *summary,
                                       .clean_offset = least(clean_offset, last->next_offset)});
    output->input_count = 0;
    return 0;
}
