/* Java's properties syntax, in which Kafka's settings are written. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* A place in the text. */
struct properties {
    const char *next;
    int line;
    struct arena *arena; /* where keys and values go */
};

struct property {
    char *key;
    char *value;
    int line; /* on which it starts */
};

/* Loads a file into `arena`. Bytes pass as they are, so UTF-8 stays UTF-8. */
int properties_open(struct properties *properties, const char *path, struct arena *arena,
                    struct error *error);

/* Returns 1 with the next property, or 0 at the end. A malformed one gives -1 and its line, and
 * reading can go on. */
int properties_next(struct properties *properties, struct property *property, struct error *error);
