/* Reads the batches of a segment file through a buffer, trusting nothing in it.
 *
 * It uses pread rather than the mapping, where a bad disk would be a SIGBUS. One thread uses it at
 * a time, and what it returns is good until its next call.
 */
#pragma once

#include "common/error.h"

#define SEGMENT_DAMAGE_ADVICE "restore a backup, or run \"millrace repair\" on the stopped broker"

/* Zeroed, it is ready to be started. */
struct segment_reader {
    int fd;
    uint32_t end;        /* no batch reaches beyond this position */
    uint32_t read_bytes; /* how much to read at once */
    int failure;         /* the errno of a failed read, or 0 */
    uint8_t *buffer;
    uint32_t capacity;
    uint32_t buffered_from, buffered_to;
    /* Set after the start, it takes the place of disk_read. */
    int (*read)(struct segment_reader *reader, void *into, size_t length, uint64_t position);
};

enum { SEGMENT_READER_SCAN_BYTES = 256 * KIB };

/* Turns to a file, keeping the buffer's memory. */
void segment_reader_start(struct segment_reader *reader, int fd, uint32_t end, uint32_t read_bytes);

/* The header at `position`. NULL when what is there cannot be one, or on a `failure`. */
const uint8_t *segment_reader_header(struct segment_reader *reader, uint32_t position);

/* Likewise the whole batch, whose CRC must match too. */
const uint8_t *segment_reader_batch(struct segment_reader *reader, uint32_t position);

/* Whether there are only zeros from `position` to the end. False on a `failure`. */
bool segment_reader_is_blank(struct segment_reader *reader, uint32_t position);

/* Says why the batch at `position`, in which `offset` was expected, was not returned. Gives -1. */
int segment_reader_explain(const struct segment_reader *reader, const char *path, uint32_t position,
                           int64_t offset, struct error *error);

void segment_reader_release(struct segment_reader *reader);
