/* The journals of the data folders as a set; storage/journal.h has the steps. All of these block.
 */
#pragma once

#include "control/topic_survey.h"

/* Sets each folder's `journal`, or none of them. */
int journals_open(const struct broker *broker, const struct topic_survey *survey,
                  struct error *error);

/* Whether the log in `path`, which last ran in the folder `folder_id`, may need that folder's
 * journal although it is not in log.dirs. Unless they salvage, the journals then do not open. */
bool journals_lack(const struct broker *broker, struct uuid folder_id, const char *path);

int journals_start(const struct broker *broker, struct error *error);
int journals_close(const struct broker *broker, struct error *error);
void journals_abandon(const struct broker *broker);
