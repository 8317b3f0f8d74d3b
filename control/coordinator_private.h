/* What the files of the coordinator's runtime share.
 *
 *     away > loading > serving      A failed load or append leads to failed, and from there back
 *                                   to loading.
 */
#pragma once

#include "common/logger.h"
#include "control/coordinator.h"
#include "control/topics.h"

enum shard_phase { SHARD_AWAY, SHARD_LOADING, SHARD_SERVING, SHARD_FAILED };

struct shard {
    struct coordinator *coordinator;
    int32_t index;
    enum shard_phase phase;
    void *state; /* the owner's, while it is loading or serving */

    uint32_t errand_count;

    struct shard_errand load_step;
    int64_t load_offset;
    int64_t load_end;
    struct slice load_batches;
    struct timer retry_timer;
    uint32_t failure_count; /* of loads and appends, since an append last succeeded */
    bool load_has_failed;   /* so the reason has been logged */

    struct list appends;            /* oldest first */
    struct batch_builder builder;   /* the records of the last one, until it is sealed */
    struct batch_producer producer; /* whose records those are */
    uint32_t flying_count;
    bool was_refused; /* one of those in flight; the partition's owner keeps this meanwhile */
    uint64_t last_mark;
    struct timer append_timer, lazy_timer;
    bool is_failing; /* while those who waited hear of a failed append */
};

struct coordinator {
    struct broker *broker;
    struct coordinator_owner *owner;
    struct topic *topic; /* its newest version, retained; NULL until it exists */
    struct shard *shards;
    int32_t shard_count;
    bool resigned;
    size_t unflushed_bytes, held_reply_bytes;

    struct topic_observer observer;
    struct topic_change creation;
    struct topic_override overrides[3];
    char segment_bytes[sizeof "-2147483648"];
    bool creating;
    struct list waiters;
    struct timer patience_timer;
    void (*settled)(void *context);
    void *settled_context;

    struct records_scanner *scanner;
    struct output encoded; /* a key and a value, on their way into a batch */
    struct log_limit lines;
};

/* Frees the owner's state, if there is one, and enters `phase`. */
void shard_unload(struct shard *shard, enum shard_phase phase);

/* After an errand has returned: tells those who wait for that. */
void coordinator_note_progress(struct coordinator *coordinator);

/* With no state, and nothing in flight. */
void shard_load(struct shard *shard);

/* After a failure, with nothing in flight: unloads, and loads again, then or later. */
void shard_start_over(struct shard *shard);

/* Has all that is written leave soon, lazy or not. */
void shard_hurry(struct shard *shard);

/* Has the next write start a new batch, if this one is large. */
void shard_begin_go(struct shard *shard);
