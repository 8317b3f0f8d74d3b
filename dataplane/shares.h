/* How memory.limit.bytes is divided, in sixteenths. docs/limits.md says what happens past each. */
#pragma once

#include "common/settings/settings.h"

enum share {
    /* The workers have equal parts of these. */
    SHARE_FRAMES = 4,
    SHARE_HOLDINGS = 4,
    SHARE_FETCH_SESSIONS = 1,
    SHARE_PRODUCERS = 2,
    /* These are the control thread's. */
    SHARE_GROUPS = 4,
    SHARE_TRANSACTIONS = 1,

    SHARE_WHOLE = 16,
};

static_assert(SHARE_FRAMES + SHARE_HOLDINGS + SHARE_FETCH_SESSIONS + SHARE_PRODUCERS +
                      SHARE_GROUPS + SHARE_TRANSACTIONS ==
                  SHARE_WHOLE,
              "the shares must add up to the limit");

static inline size_t share_bytes(const struct settings *settings, enum share share)
{
    return settings->memory_limit_bytes / SHARE_WHOLE * share;
}

static inline size_t share_of_worker_bytes(const struct settings *settings, enum share share)
{
    return share_bytes(settings, share) / settings->worker_count;
}
