/* Topics on disk: the steps that keep the metadata store and the partition folders in agreement,
 * whichever of them a crash interrupts. All block, and one thread at a time calls them.
 *
 * A partition's folder is made, empty, before the commit that adds it, so an empty folder that the
 * store does not know is a leftover. A topic is recorded as deleted before its folders go.
 */
#pragma once

#include "control/broker.h"
#include "control/topic_record.h"

/* What a change does to one topic. It holds a reference to each version. */
struct topic_edit {
    struct topic *before; /* NULL: it is new */
    struct topic *after;  /* NULL: it goes */
    bool only_derived;    /* nothing that the store keeps has changed */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `edit` is a name. */
#define topic_edits_for_each(edit, edits)                                   \
    for (struct topic_edit *edit = (void *)(edits)->data,                   \
                           *edit##_end = edit ? edit + (edits)->len : NULL; \
         edit != edit##_end; edit++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How many partitions the topic has on either side of the edit. */
static inline int32_t topic_edit_count_before(const struct topic_edit *edit)
{
    return edit->before ? edit->before->partition_count : 0;
}

static inline int32_t topic_edit_count_after(const struct topic_edit *edit)
{
    return edit->after ? edit->after->partition_count : 0;
}

/* With no partitions made yet. NULL when its overrides are not valid. */
struct topic *topic_from_record(const struct topic_record *record, const struct settings *defaults,
                                struct error *error);

/* At the start. Checks the folders against the store, finishes interrupted changes, replays the
 * journals, recovers each log, and takes a new leader epoch. Adds an edit for each topic, whose
 * partitions have no owners. */
int topic_files_open(const struct broker *broker, GArray *edits, struct error *error);

/* Makes the logs of new partitions, which have their folders chosen, and commits the edits together
 * with `writes`: all of it or none. */
int topic_files_apply(const struct broker *broker, const GArray *edits, const GArray *writes,
                      struct error *error);

/* Once the topics that go are detached: puts their folders in the trash, and forgets them. */
int topic_files_discard(const struct broker *broker, const GArray *edits, struct error *error);

/* At the stop. Closes the logs of the topics that go, which are detached, and then the journals. */
int topic_files_close(const struct broker *broker, const GArray *edits, struct error *error);
