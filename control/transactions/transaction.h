/* A transactional id, with its producer and its current or last transaction.
 *
 *     Empty > Ongoing > PrepareCommit > CompleteCommit > Ongoing, or Empty for a new epoch
 *                     > PrepareAbort  > CompleteAbort
 *
 * Each step changes memory and writes a record. The disk sees them in this order:
 *
 *     a partition in the record > data in that partition > the verdict > markers > completion
 *
 * The next transaction's first record follows the completion in the same log, and its data follows
 * that. So a load that finds a verdict may repeat the markers: no later data exists for them to
 * end.
 */
#pragma once

#include "control/transactions/members.h"
#include "control/transactions/registry.h"

/* As in the record. Kafka's last two never reach its log, and we never enter them. */
enum transaction_status {
    STATUS_EMPTY,
    STATUS_ONGOING,
    STATUS_PREPARE_COMMIT,
    STATUS_PREPARE_ABORT,
    STATUS_COMPLETE_COMMIT,
    STATUS_COMPLETE_ABORT,
    STATUS_DEAD,
    STATUS_PREPARE_EPOCH_FENCE,
    STATUS_COUNT,
};

extern const char *const STATUS_NAMES[STATUS_COUNT];

/* As in the record, where Kafka writes 0 for both of the versions before 2. */
enum transaction_version { TRANSACTION_VERSION_OLD = 0, TRANSACTION_VERSION_2 = 2 };

/* No producer is given a higher one, which leaves one for the markers that fence it. */
enum { LAST_EPOCH = INT16_MAX - 1 };

struct transaction {
    struct wire_string id;
    struct transaction_shard *shard;

    int64_t producer_id;
    int64_t previous_producer_id; /* whose epochs ran out, until the new id is used; or -1 */
    int64_t next_producer_id;     /* while prepared: takes over at the completion; or -1 */
    int16_t epoch;
    int16_t last_epoch; /* whose holder may ask again for `epoch`; or -1 */
    int8_t status, version;
    int32_t timeout_ms;
    int64_t start_ms, update_ms;
    struct members members; /* while prepared: those that lack their marker */

    uint64_t mark;                 /* of its last record */
    struct list unwritten_link;    /* while it has members that the record lacks */
    struct list parked;            /* calls that wait for that record, or for the completion */
    struct timer timer;            /* ongoing: its timeout; between transactions: its expiry */
    struct timer idleness;         /* between transactions: in the registry's `idle` */
    struct completion *completion; /* while prepared */
};

static inline bool transaction_is_prepared(const struct transaction *transaction)
{
    return transaction->status == STATUS_PREPARE_COMMIT ||
           transaction->status == STATUS_PREPARE_ABORT;
}

/* Whether a bump takes a new producer id. */
static inline bool transaction_is_exhausted(const struct transaction *transaction)
{
    return transaction->epoch >= LAST_EPOCH;
}

/* What a new one takes. */
size_t transaction_bytes(struct wire_string id);

/* With no producer yet: replay or grant one at once. */
struct transaction *transaction_new(struct transaction_shard *shard, struct wire_string id);

/* Forgets it, and fails its parked calls with `error`. */
void transaction_drop(struct transaction *transaction, enum kafka_error error);

/* Expires the id that has been idle for longest, unless it is still protected or there is none. */
bool transactions_forget_idlest(struct transactions *transactions);

/* For a load, and after it. */
int transaction_replay(struct transaction *transaction, const struct transaction_state_value *value,
                       struct error *error);
void transaction_resume(struct transaction *transaction);

/* Between transactions: gives the id to a producer. */
void transaction_grant(struct transaction *transaction, int64_t producer_id, int16_t epoch,
                       int16_t last_epoch, int32_t timeout_ms);

/* Unless prepared: adds partitions, and begins a transaction if none is open; or refuses them all.
 * One record at the end of the turn has all that the turn has added. */
enum kafka_error transaction_add(struct transaction *transaction,
                                 struct transaction_topic_array topics,
                                 enum transaction_version version);

/* Writes those records now. */
void transactions_write_additions(struct transactions *transactions);

/* Unless prepared: writes the verdict, and sees to the markers. Version 2 bumps the epoch. If that
 * takes a producer id and none is at hand, it returns false and changes nothing. */
bool transaction_end(struct transaction *transaction, bool commit,
                     enum transaction_version version);

/* For its completion, once every marker is on disk. */
void transaction_complete(struct transaction *transaction);
