/* What a log tells of its producers and their transactions. The rules of log.h hold here too. */
#pragma once

#include "storage/aborts.h"
#include "storage/log.h"

enum log_standing {
    LOG_FENCED,         /* the log has seen a higher epoch */
    LOG_NO_TRANSACTION, /* only the coordinator can tell whether the producer may begin one */
    LOG_IN_TRANSACTION,
};

/* Of a batch's producer, in the batch's epoch. */
enum log_standing log_standing_of(const struct log *log, const uint8_t *batch);

/* Whether a client's batch would be the first in the sequence that the log has of its producer. */
bool log_lacks_sequence(const struct log *log, const uint8_t *batch);

/* Tells of a client's batch that has been turned away, and may come again. An unknown producer may
 * start at any sequence, so its later batches could otherwise get ahead of this one. */
void log_note_refusal(struct log *log, const uint8_t *batch, int64_t now_ms);

/* What goes with the records of a committed read. Zeroed, it is ready. */
struct log_committed {
    struct abort_list aborts;  /* that overlap the records, by first offset */
    struct log_lookup *lookup; /* under way */
};

/* log_read, but up to the last stable offset. After LOG_WAIT, repeat it with the same arguments. */
int log_read_committed(struct log *log, int64_t offset, uint32_t max_bytes, struct log_read *read,
                       struct log_committed *committed);

/* On any thread, and also after a LOG_WAIT. Leaves it ready. */
void log_committed_release(struct log_committed *committed);

struct log_producer {
    int64_t id;
    int16_t epoch;
    int32_t last_sequence;
    int64_t last_timestamp;
    int32_t coordinator_epoch;
    int64_t transaction_offset; /* the first of its open transaction, or -1 */
};

uint32_t log_producer_count(const struct log *log);

/* Visits `most` producers, or all if they are fewer: first those with an open transaction. */
void log_list_producers(const struct log *log, uint32_t most,
                        void (*visit)(const struct log_producer *producer, void *context),
                        void *context);
