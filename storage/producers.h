/* A log's producers: by id, and in the order in which they fell idle.
 *
 * They lie densely in pages. A snapshot shares those, and the table copies one before it changes
 * it, so taking a snapshot of a million producers costs microseconds. One thread uses the table at
 * a time, and a pointer to a producer is good until the next change.
 */
#pragma once

#include "storage/producer.h"

/* So many fill 8 KiB. */
enum { PRODUCERS_IN_A_PAGE = 60 };

/* The memory of several tables. */
struct producers_account {
    size_t bytes;
    size_t snapshot_bytes; /* in pages that only snapshots still have */
};

/* Zeroed, it is empty and ready. Below, a number is a place plus one, or 0 for none. */
struct producers {
    struct producer **pages;
    uint32_t *slots; /* a hash table of numbers; twice `capacity` of them */
    uint32_t count, capacity;
    uint64_t seed;
    struct idle_link *links; /* by number, in a ring through 0 */

    /* In a table, those of its snapshot. */
    struct producer **frozen_pages;
    uint32_t frozen_page_count;
    size_t frozen_page_bytes;
    struct producers *source; /* in a snapshot */

    struct producers_account own;
    struct producers_account *account; /* or NULL */
};

static inline const struct producer *producers_at(const struct producers *producers, uint32_t place)
{
    return &producers->pages[place / PRODUCERS_IN_A_PAGE][place % PRODUCERS_IN_A_PAGE];
}

/* NULL for an unknown producer, and for a negative id. */
const struct producer *producers_find(const struct producers *producers, int64_t id);

/* For changing a producer, which is added if it is unknown. It becomes the last to have fallen
 * idle, or with `busy` leaves that order. */
struct producer *producers_use(struct producers *producers, int64_t id, bool busy);

/* Orders those without a transaction by the time of their last append. */
void producers_sort(struct producers *producers);

/* The one that has been idle for longest, or NULL; and forgetting it. */
const struct producer *producers_idlest(const struct producers *producers);
void producers_forget_idlest(struct producers *producers);

/* Moves its memory to another account, or to none. */
void producers_charge_to(struct producers *producers, struct producers_account *account);

/* What any thread may list with `count` and producers_at. A table has one at a time, and stays in
 * its place until the thread that has it has released the snapshot. */
struct producers producers_snapshot(struct producers *producers);

void producers_release(struct producers *producers);
