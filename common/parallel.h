/* Many steps that wait for the disk, run side by side on a few short-lived threads. */
#pragma once

#include "common/error.h"

typedef int (*parallel_step)(void *context, int item, struct error *error);

/* Runs the step for every item below `count`, even after one has failed, and gives the first error.
 */
int parallel_for(int count, parallel_step step, void *context, struct error *error);
