/* The topics of this node, and changes to them.
 *
 * Changes take turns, so each is judged against a catalog that stays as it is until the change
 * ends. A change shows only after it is on disk and every worker knows of it.
 */
#pragma once

#include "control/broker.h"
#include "control/topic_name.h"
#include "control/topic_record.h"

/* Recovers them from the broker's folder and store. */
struct topics *topics_open(struct broker *broker, struct error *error);

/* Gives the partitions to the workers, or takes them back when no request is left. */
void topics_start(struct topics *topics, void (*done)(void *context), void *context);
void topics_stop(struct topics *topics, void (*done)(void *context), void *context);

/* After topics_stop. Closes the logs, and frees `topics` even when that fails. */
int topics_close(struct topics *topics, struct error *error);

/* Good until the caller returns to the loop. */
const struct catalog *topics_catalog(const struct topics *topics);

/* One request's change. */
struct topic_change {
    /* Runs when it is this change's turn, and makes calls of one of the two kinds below. */
    void (*plan)(struct topic_change *change);
    /* With NULL, or with why none of the plan was carried out. */
    void (*ended)(struct topic_change *change, const struct error *failure);
};

void topics_change(struct topics *topics, struct topic_change *change);

/* Checks a name that no topic has, and the room for its partitions, also against the plan so far.
 * Adds the topic to the plan unless `only_check`. The record's texts must outlive the change. */
struct verdict topics_plan_creation(struct topics *topics, const struct topic_record *record,
                                    int replication_factor, bool only_check, struct arena *arena);

/* Each topic at most once. */
void topics_plan_deletion(struct topics *topics, struct topic *topic);
