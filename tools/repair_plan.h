/* What is wrong with one partition, and putting that right. All calls block.
 *
 *     repair_source.c  reading a segment as a replay of the journals would leave it
 *     repair_scan.c    checking every batch, which gives the plan
 *     repair_apply.c   carrying it out
 *
 * A damaged segment is replaced by a cleaned one, just as compaction does it, in which empty
 * batches stand for the offsets that are lost. So each step is atomic, and no offset is given out
 * twice.
 */
#pragma once

#include "storage/folder.h"
#include "storage/journal.h"
#include "storage/log_files.h"
#include "storage/marker.h"
#include "storage/segment_reader.h"

/* Where nothing says how far a log had got, its end moves on by this much: five times as many
 * uncompressed records as the largest journal holds. */
enum { REPAIR_SKIPPED_OFFSETS = 100'000'000 };

/* Bytes that go, and offsets that are left without records. Either may be none. */
struct repair_loss {
    uint32_t position, bytes;
    int64_t first_offset, next_offset;
    int32_t leader_epoch;
};

/* A lost abort marker that the checkpoint knows of. Consumers need it to see where the abort ends.
 */
struct repair_marker {
    int64_t offset, timestamp;
    struct marker marker;
};

struct repair_segment {
    struct found_file file;
    bool is_missing;
    uint32_t end; /* of its last batch or loss */
    int64_t next_offset;
    GArray *losses;
    GArray *markers; /* in order */
};

struct repair_partition {
    /* The caller's. */
    char *path;
    struct journal_key key;
    struct journal **journals; /* up to a NULL */
    bool end_is_unknown;       /* its journal is damaged or gone */

    /* The plan. */
    GArray *segments;      /* of struct repair_segment: those to be written, in order */
    GPtrArray *set_aside;  /* the names of files that go whole */
    uint32_t generation;   /* of the new segments */
    int64_t skipped_from;  /* the end as far as it is known, if the log is to go on further up */
    bool cuts_transaction; /* one was open where offsets are lost */
    uint64_t sound_batches, sound_bytes;
};

/* Makes the plan, and changes nothing. Release it after a failure too. */
int repair_scan(struct repair_partition *partition, struct error *error);

static inline bool repair_is_needed(const struct repair_partition *partition)
{
    return partition->segments->len > 0 || partition->set_aside->len > 0;
}

/* Replays the journals, and carries out the plan. What goes is kept in the folder `aside`. */
int repair_apply(const struct repair_partition *partition, const char *aside, struct error *error);

void repair_release(struct repair_partition *partition);

/* Moves a file or folder into the folder `aside`, which is made if need be. Durable. */
int repair_move_aside(const char *folder, const char *name, const char *aside, struct error *error);

struct repair_source {
    struct segment_reader reader;
    struct found_file file;
    struct disk_path path;
    GArray *pieces;
    bool has_bad_sectors; /* among those read so far */
};

int repair_source_open(struct repair_source *source, const struct repair_partition *partition,
                       struct found_file file, struct error *error);

/* What the disk cannot read comes as 0xff. Other failures give -1 and errno. */
int repair_source_read(struct repair_source *source, void *into, size_t length, uint64_t position);

/* The position after the last byte that is not zero, or -1 and errno. */
int64_t repair_source_data_end(struct repair_source *source);

void repair_source_close(struct repair_source *source);
