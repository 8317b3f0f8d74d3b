/* The segment that a pass of compaction is writing, from one input or from several in a row.
 *
 * Nothing is written while it is the same as the start of its first input, so a segment with
 * nothing to remove is only read. Calls that return a number stop the pass when they fail.
 */
#pragma once

#include "storage/cleaner.h"

struct cleaner_output {
    struct cleaner *cleaner;
    const struct segment_summary *inputs;
    uint32_t input_count;
    struct segment segment;                 /* for its summary and index */
    uint8_t last_batch[BATCH_HEADER_BYTES]; /* to end with, if the latest input's has gone */

    struct disk_path draft;
    int fd; /* -1 until there is something to write */
    uint8_t *buffer;
    uint32_t buffered_bytes, written_bytes;
};

void cleaner_output_init(struct cleaner_output *output, struct cleaner *cleaner);

/* Removes what is not finished. */
void cleaner_output_release(struct cleaner_output *output);

/* Whether the plan's next input, of which about `expected_bytes` will stay, can join the segment.
 */
bool cleaner_output_has_room(const struct cleaner_output *output,
                             const struct segment_summary *input, uint64_t expected_bytes);

/* Turns to that input. After cleaner_output_finish it begins a new segment. */
void cleaner_output_take(struct cleaner_output *output, const struct segment_summary *input);

/* Adds a batch that is in the input at `position`, or a changed one when that is negative. */
int cleaner_output_add(struct cleaner_output *output, const uint8_t *batch, int64_t position);

/* Makes the segment durable under its name, and delivers it. */
int cleaner_output_finish(struct cleaner_output *output, int64_t clean_offset);
