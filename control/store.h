/* The metadata store: text keys, byte values, and transactions that compare revisions.
 *
 * Every call blocks, and one thread at a time makes them. Each committed transaction takes the next
 * revision, from 1, and a key carries the revision that last put it.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct store;

/* Makes an empty store in the folder `folder_path`, durably. It is an error if one is there. */
struct store *store_create(const char *folder_path, struct error *error);

/* A missing or damaged store is an error, and nothing is touched. */
struct store *store_open(const char *folder_path, struct error *error);

void store_close(struct store *store);

struct store_record {
    const char *key;
    const void *value; /* followed by a zero byte, so that text can be read in place */
    size_t length;
    int64_t revision; /* 0: there is no such key, and `value` is NULL */
};

/* What these two return lives in `arena`. A list is in the byte order of its keys. */
int store_get(struct store *store, const char *key, struct arena *arena,
              struct store_record *record, struct error *error);
int store_list(struct store *store, const char *prefix, struct arena *arena,
               struct store_record **records, int *count, struct error *error);

/* Holds when the key has this revision; 0 asks that it be absent. */
struct store_compare {
    const char *key;
    int64_t revision;
};

struct store_write {
    const char *key;
    const void *value; /* NULL deletes the key, which need not exist */
    size_t length;
};

struct store_transaction {
    const struct store_compare *compares;
    int compare_count;
    const struct store_write *writes;
    int write_count;
};

enum { STORE_CONFLICT = 0 };

/* Makes all the writes, durably, if all the compares hold. Returns their revision; STORE_CONFLICT,
 * having changed nothing; or -1, after which a restart may show either all of them or none. */
int64_t store_commit(struct store *store, const struct store_transaction *transaction,
                     struct error *error);
