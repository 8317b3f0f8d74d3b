/* How near the kernel is to throttling those who write to the page cache. */
#pragma once

#include "common/settings/machine.h"

struct dirty_pages {
    /* So many dirty bytes make it begin, on the machine or in the cgroup if that is sooner. */
    uint64_t throttled_from_bytes;
    bool is_near; /* counting those of every process */
};

/* False when the kernel does not say. `root` is as for machine_read. It may block. */
bool dirty_pages_read(struct dirty_pages *pages, const char *root, const struct machine *machine);
