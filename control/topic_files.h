/* Topics on disk: the steps that keep the metadata store and the partition folders in agreement,
 * whichever of them a crash interrupts. All block, and one thread at a time calls them.
 */
#pragma once

#include "control/broker.h"
#include "control/topic_record.h"

/* At the start. Checks the folders against the store, finishes interrupted changes, recovers each
 * log, and takes a new leader epoch. Adds the topics to `topics`, with no owners yet. */
int topic_files_open(const struct broker *broker, GPtrArray *topics, struct error *error);

/* Records the topics, makes their logs, and adds them to `topics`: all of them or none. */
int topic_files_create(const struct broker *broker, struct topic_record *records, int count,
                       GPtrArray *topics, struct error *error);

/* Records new versions of topics, in one transaction with `writes`. */
int topic_files_update(const struct broker *broker, const GPtrArray *topics, const GArray *writes,
                       struct error *error);

/* Records that the topics are deleted; then, once they are detached, removes what is left. */
int topic_files_condemn(const struct broker *broker, const GPtrArray *topics, struct error *error);
int topic_files_remove(const struct broker *broker, const GPtrArray *topics, struct error *error);

/* Closes the logs of detached topics. */
int topic_files_close(const struct broker *broker, const GPtrArray *topics, struct error *error);
