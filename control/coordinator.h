/* What a coordinator stands on: state in memory, in shards, each rebuilt from one partition of a
 * compacted internal topic.
 *
 * The owner changes its state first and writes the records after. A shard has one flush in flight,
 * and what is written meanwhile goes into the next. Replies are held until what
 * they tell of is on disk. After a failed append they are refused, and the shard is loaded again.
 */
#pragma once

#include "common/wire/record.h"
#include "control/broker.h"
#include "dataplane/partition.h"
#include "storage/batch_builder.h"
#include "storage/marker.h"

/* Records that are written in one go share a batch, up to this size or half a segment. */
enum { SHARD_ATOMIC_BYTES = 16 * MIB };

struct coordinator;
struct shard;

/* What the owner brings. It must outlive the coordinator. */
struct coordinator_owner {
    const char *topic;
    int32_t partition_count, segment_bytes; /* for when the topic is made */

    /* A load begins. Returns the shard's state, empty. */
    void *(*begin)(struct coordinator_owner *owner, struct shard *shard);
    /* Applies the next record. `value` is null in a tombstone. The bytes and the arena last for the
     * call. A failure leaves the shard unavailable. */
    int (*replay)(void *state, struct wire_string key, struct wire_string value,
                  struct arena *arena, struct error *error);
    /* For a topic that takes part in transactions; else NULL. The first is `replay` for a record of
     * a transaction, whether that has ended or not. */
    int (*replay_pending)(void *state, const struct batch_producer *producer,
                          struct wire_string key, struct wire_string value, struct arena *arena,
                          struct error *error);
    void (*replay_marker)(void *state, const struct marker *marker);
    /* The log has been read, and the shard may be written to. */
    void (*loaded)(void *state);
    /* Answers the requests that are parked with `error`, and frees the state, loaded or not. */
    void (*unload)(void *state, enum kafka_error error);
};

/* After topics_start. It begins to load as soon as its topic exists. */
struct coordinator *coordinator_new(struct broker *broker, struct coordinator_owner *owner);

/* To stop: resign, which unloads every shard, so that no request stays parked and the connections
 * can drain. What has been written still reaches the disk, and coordinator_settle waits for that.
 * Free it after topics_stop. */
void coordinator_resign(struct coordinator *coordinator);
void coordinator_settle(struct coordinator *coordinator, void (*done)(void *context),
                        void *context);
void coordinator_free(struct coordinator *coordinator);

struct coordinator_waiter {
    /* With COORDINATOR_NOT_AVAILABLE when there is no topic to be had, or the broker is stopping.
     */
    void (*ready)(struct coordinator_waiter *waiter, enum kafka_error error);
    struct list link;
};

/* Makes the topic if there is none, and gives shards that are loading a moment to finish. `ready`
 * may come at once. */
void coordinator_prepare(struct coordinator *coordinator, struct coordinator_waiter *waiter);

/* The partition of a key, as Kafka picks it. */
int32_t coordinator_partition_of(struct wire_string key, int32_t partition_count);

/* 0 until the topic exists. */
int32_t coordinator_shard_count(const struct coordinator *coordinator);

/* These set the state of a shard that is serving, or give the error for the client. */
enum kafka_error coordinator_at(struct coordinator *coordinator, int32_t index, void **state);
enum kafka_error coordinator_find(struct coordinator *coordinator, struct wire_string key,
                                  void **state);

/* Whether so much waits for the disk that writes which can be refused should be. */
bool coordinator_is_behind(const struct coordinator *coordinator);

/* Encodes a record at once; a NULL `value` makes a tombstone. One go lasts until the next
 * coordinator_find or the end of the loop's turn. Returns a mark, which grows with each batch, or 0
 * with nothing written for a value that does not fit a segment. */
uint64_t shard_write(struct shard *shard, const struct wire_record *record, const void *key,
                     const void *value);

/* The same, but it starts no append for a tenth of a second. It leaves with the next shard_write,
 * with anything that waits for it, or at a stop. */
uint64_t shard_write_lazily(struct shard *shard, const struct wire_record *record, const void *key,
                            const void *value);

/* The same as shard_write, in a transaction that the producer is known to have open here. */
uint64_t shard_write_pending(struct shard *shard, const struct batch_producer *producer,
                             const struct wire_record *record, const void *key, const void *value);

/* Ends a transaction. The log takes it unchecked. */
uint64_t shard_write_marker(struct shard *shard, const struct marker *marker);

bool shard_is_flushed(const struct shard *shard, uint64_t mark);

struct shard_waiter {
    /* It may write and wait again. If `failed`, the shard is about to be unloaded. */
    void (*flushed)(struct shard_waiter *waiter, bool failed);
    struct list link; /* list_remove cancels */
};

/* Calls back once the log is on disk up to `mark`: at once if it is, else by mark and then in the
 * order of asking. After coordinator_resign that may be later than `unload`, unless cancelled. */
void shard_await(struct shard *shard, uint64_t mark, struct shard_waiter *waiter);

/* An operation on a shard's partition. The sender sets `returned`, `operation.run` and
 * `operation.ordered`. */
struct shard_errand {
    struct operation operation;
    /* Never at once. The shard may have been unloaded meanwhile. */
    void (*returned)(struct shard_errand *errand, enum kafka_error error);
    struct shard *shard;
    struct topic *topic; /* which keeps the partition alive */
};

void shard_send(struct shard *shard, struct shard_errand *errand);

/* How much of one go is sure to be atomic, once there are shards. */
size_t coordinator_atomic_bytes(const struct coordinator *coordinator);

/* Answers a request with nothing but an error, by request_reply. */
typedef void coordinator_refusal(struct request *request, enum kafka_error error);

/* Encodes the response at once, and sends it when the log is on disk up to `mark`. A large one that
 * would have to wait is refused while too many wait already. */
void shard_reply(struct shard *shard, uint64_t mark, struct request *request, const void *response,
                 coordinator_refusal *refuse);

/* The same, for all that has been written to any shard. */
void coordinator_reply(struct coordinator *coordinator, struct request *request,
                       const void *response, coordinator_refusal *refuse);
