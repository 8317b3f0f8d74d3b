/* The journals of the data folders as a set; storage/journal.h has the steps. All of these block.
 */
#pragma once

#include "control/topic_survey.h"

/* Sets each folder's `journal`, or none of them. */
int journals_open(const struct broker *broker, const struct topic_survey *survey,
                  struct error *error);

int journals_start(const struct broker *broker, struct error *error);
int journals_close(const struct broker *broker, struct error *error);
void journals_abandon(const struct broker *broker);
