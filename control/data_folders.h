/* The folders of log.dirs as a set. One holds the metadata store, which knows them all by id, so
 * they may change their order and their paths. All of these block.
 */
#pragma once

#include "control/broker.h"
#include "storage/folder.h"

/* Locks them, checks that they belong together, and opens the store: it sets the broker's
 * `folders`, `store` and `cluster_id`. It writes nothing, unless all are new and so this is the
 * first start. */
int data_folders_open(struct broker *broker, struct error *error);

/* Once nothing stands in the way of the start: takes the new ones into use, and forgets those that
 * are no longer listed. */
int data_folders_settle(const struct broker *broker, struct error *error);

/* Fails unless the folder with this id is listed, and says that `partition` needs it. */
int data_folders_expect(const struct broker *broker, struct uuid id, const char *partition,
                        struct error *error);

/* Calls folder_flush for each. */
int data_folders_flush(const struct broker *broker, struct error *error);

/* Also after an open that failed. */
void data_folders_close(struct broker *broker);
