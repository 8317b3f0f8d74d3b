/* Where each leader epoch of a log starts. One thread uses it at a time. */
#pragma once

#include "common/base.h"

struct epoch_start {
    int32_t epoch;
    int64_t offset;
};

/* Both epochs and offsets rise. Zeroed, it is empty and ready. */
struct epochs {
    struct epoch_start *starts;
    uint32_t count;
};

/* Notes that `offset` and what follows belong to `epoch`, dropping whatever contradicts that.
 * False when it was known. */
bool epochs_begin(struct epochs *epochs, int32_t epoch, int64_t offset);

/* Forgets what lies below `offset`. */
void epochs_trim(struct epochs *epochs, int64_t offset);

/* -1 before the first. */
int32_t epochs_at(const struct epochs *epochs, int64_t offset);

struct epochs epochs_copy(const struct epochs *epochs);
void epochs_release(struct epochs *epochs);
