/* What a crash would leave of the rig's folder. */
#pragma once

#include "tests/unit/storage/log_rig.h"

/* Takes the folder for durable as it is, and follows it from there. Resets the disk spy. */
void crash_watch(GRand *dice);

/* Puts aside what would be left at this moment. A power cut may undo any change to the folder since
 * its last flush, each on its own, and tears what was not flushed of each segment. */
void crash_now(bool power_cut);

/* Abandons the log, and puts what was left in the place of its folder. */
void crash_take_effect(void);
