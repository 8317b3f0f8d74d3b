/* Finds what a request names more than once. The names must outlive the tally. */
#pragma once

#include "dataplane/catalog.h"

static inline GHashTable *tally_new(void)
{
    return g_hash_table_new(catalog_hash_name, catalog_same_name);
}

static inline unsigned tally_count(GHashTable *tally, const struct wire_string *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(tally, name));
}

/* Returns the new count. */
static inline unsigned tally_add(GHashTable *tally, const struct wire_string *name)
{
    unsigned count = tally_count(tally, name) + 1;
    g_hash_table_insert(tally, (void *)name, GUINT_TO_POINTER(count));
    return count;
}

/* The count, and 0 from then on: so a name that is repeated is answered once. */
static inline unsigned tally_take(GHashTable *tally, const struct wire_string *name)
{
    unsigned count = tally_count(tally, name);
    g_hash_table_remove(tally, name);
    return count;
}

/* An id as a name to count by. */
static inline const struct wire_string *tally_key_of_id(const struct uuid *id, struct arena *arena)
{
    struct wire_string key = {(const char *)id->bytes, sizeof id->bytes};
    return arena_copy(arena, &key, sizeof key);
}
