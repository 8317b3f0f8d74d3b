/* The topics of this node, and changes to them.
 *
 * Changes take turns, so each is judged against a catalog that stays as it is until the change
 * ends. A change shows only after it is on disk and every worker knows of it.
 */
#pragma once

#include "control/broker.h"
#include "control/topic_name.h"
#include "control/topic_record.h"

/* Recovers them from the broker's folders and store. */
struct topics *topics_open(struct broker *broker, struct error *error);

/* Gives the partitions to the workers, or takes them back when no request is left and the changes
 * that were asked for have ended. */
void topics_start(struct topics *topics, void (*done)(void *context), void *context);
void topics_stop(struct topics *topics, void (*done)(void *context), void *context);

/* After topics_stop. Closes the logs, and frees `topics` even when that fails. */
int topics_close(struct topics *topics, struct error *error);

/* Good until the caller returns to the loop. */
const struct catalog *topics_catalog(const struct topics *topics);

/* A change that a request, or the broker itself, asks for. */
struct topic_change {
    /* Runs when it is this change's turn, perhaps at once, and makes calls of one kind below. */
    void (*plan)(struct topic_change *change);
    /* With NULL, or with why none of the plan was carried out. */
    void (*ended)(struct topic_change *change, const struct error *failure);
};

void topics_change(struct topics *topics, struct topic_change *change);

/* Checks a name that no topic has, and the room for its partitions, also against the plan so far.
 * Adds the topic to the plan unless `only_check`.
 * A reserved name, which only the broker may ask for, makes an internal topic. */
struct verdict topics_plan_creation(struct topics *topics, const struct topic_record *record,
                                    int replication_factor, bool only_check, struct arena *arena);

/* Checks the room for more partitions, and unless `only_check` plans a version of the topic with
 * `partition_count` of them. Each topic at most once. */
struct verdict topics_plan_growth(struct topics *topics, struct topic *topic,
                                  int32_t partition_count, bool only_check, struct arena *arena);

/* Checks the brokers that a client has chosen for a new partition. */
struct verdict topics_check_replicas(const struct topics *topics, int32_t index,
                                     struct int32_array broker_ids, struct arena *arena);

/* Each topic at most once. */
void topics_plan_deletion(struct topics *topics, struct topic *topic);

/* Checks a whole new set of overrides for a topic of the catalog, and unless `only_check` plans a
 * version with a copy of them. Each topic at most once. The owners' logs follow it before `ended`.
 */
struct verdict topics_plan_overrides(struct topics *topics, struct topic *topic,
                                     const struct topic_override *overrides, int override_count,
                                     bool only_check, struct arena *arena);

/* Checks that every topic can live with new broker-wide defaults. Unless `only_check`, plans to
 * commit `writes`, to derive each topic's settings anew, and to make these the broker's `defaults`.
 * It may be called again, and mixed with topics_plan_overrides: the last defaults count, and all
 * the writes do. The writes must outlive the change. In `ended`, free the defaults that lost. */
struct verdict topics_plan_defaults(struct topics *topics, const struct settings *defaults,
                                    const struct store_write *writes, int write_count,
                                    bool only_check, struct arena *arena);

/* Hears of each topic that a change made, deleted or gave a new version, as soon as topics_catalog
 * shows it and before the change ends. `before` is NULL for a new topic, and `after` for a deleted
 * one. The topics found at the start are not reported. */
struct topic_observer {
    void (*changed)(struct topic_observer *observer, const struct topic *before,
                    const struct topic *after);
};

/* The observer must last until topics_stop has ended. */
void topics_observe(struct topics *topics, struct topic_observer *observer);
