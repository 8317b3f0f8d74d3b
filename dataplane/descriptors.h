/* How the process's limit on descriptors is divided, so that clients cannot take what files need.
 */
#pragma once

#include "common/settings/settings.h"

struct descriptors {
    int limit;
    int connections; /* on kernel sockets */
    int segments;    /* for all workers together */
};

/* Reads the limit, which must have been raised by now. */
struct descriptors descriptors_divide(const struct settings *settings);

/* Whether replies keep so many segments open, beyond the caches, that the limit is near. */
bool descriptors_are_tight(const struct descriptors *descriptors);
