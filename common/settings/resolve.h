/* The steps that turn values into the fields of `struct settings`, and check them against each
 * other. Each reports what is wrong and goes on, so that one run lists every problem.
 */
#pragma once

#include "common/settings/machine.h"
#include "common/settings/values.h"

/* The DPDK port and the listeners. */
void resolve_network(struct settings *settings);

/* Groups and their offsets. */
void resolve_groups(struct settings *settings);

/* Workers and memory. It comes after the other fields, on which its defaults depend. */
void resolve_resources(struct settings *settings, const struct machine *machine);
