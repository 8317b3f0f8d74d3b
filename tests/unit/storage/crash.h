/* What a crash would leave of the rig's root. */
#pragma once

#include "tests/unit/storage/log_rig.h"

/* Takes the root for durable as it is, and has a simulated disk follow it from there on, through
 * crashes too. Resets the disk spy. */
void crash_watch(void);

/* Puts aside what would be left at this moment: by a power cut, or without `dice` by kill -9. */
void crash_now(GRand *dice);

/* Abandons the log, and puts what was left in the place of the root. */
void crash_take_effect(void);

/* Ends the watch, if there is one. */
void crash_forget(void);
