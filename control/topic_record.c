#include "control/topic_record.h"

#include <jansson.h>
#include <stdlib.h>

#define KEY_PREFIX "topics/"
#define LAYOUT "{s:i, s:s, s:s, s:i, s:i, s:o}"

enum { RECORD_VERSION = 1 };

static const char *const state_names[] = {"creating", "live", "deleting"};

static const char *encode(const struct topic_record *record, struct arena *arena)
{
    json_t *config = json_object();
    for (int i = 0; i < record->override_count; i++)
        require(json_object_set_new(config, record->overrides[i].name,
                                    json_string(record->overrides[i].value)) == 0);
    json_t *json =
        json_pack(LAYOUT, "version", RECORD_VERSION, "id", uuid_format(record->id).text, "state",
                  state_names[record->state], "partitions", record->partition_count, "leader_epoch",
                  record->leader_epoch, "config", config);
    size_t length = json_dumpb(json, NULL, 0, JSON_COMPACT);
    char *text = arena_alloc(arena, length + 1);
    text[json_dumpb(json, text, length, JSON_COMPACT)] = '\0';
    json_decref(json);
    return text;
}

static bool decode_fields(json_t *json, struct arena *arena, struct topic_record *record)
{
    int version;
    const char *id;
    const char *state;
    json_t *config;
    if (json_unpack(json, LAYOUT, "version", &version, "id", &id, "state", &state, "partitions",
                    &record->partition_count, "leader_epoch", &record->leader_epoch, "config",
                    &config) < 0 ||
        version != RECORD_VERSION || !uuid_from_text(id, &record->id) ||
        record->partition_count < 1)
        return false;
    while (record->state < count_of(state_names) && strcmp(state, state_names[record->state]) != 0)
        record->state++;

    struct topic_override *overrides =
        arena_array(arena, struct topic_override, json_object_size(config));
    record->overrides = overrides;
    const char *name;
    json_t *value;
    json_object_foreach(config, name, value)
    {
        if (!json_is_string(value))
            return false;
        overrides[record->override_count++] = (struct topic_override){
            arena_printf(arena, "%s", name), arena_printf(arena, "%s", json_string_value(value))};
    }
    return record->state < count_of(state_names);
}

static int decode(const struct store_record *stored, struct arena *arena,
                  struct topic_record *record, struct error *error)
{
    *record = (struct topic_record){.name = stored->key + strlen(KEY_PREFIX)};
    json_t *json = json_loadb(stored->value, stored->length, 0, NULL);
    bool sound = decode_fields(json, arena, record);
    json_decref(json);
    return sound ? 0
                 : error_set(error,
                             "the metadata store's \"%s\" is damaged, or from a newer Millrace",
                             stored->key);
}

int topic_records_list(struct store *store, struct arena *arena, struct topic_record **records,
                       int *count, struct error *error)
{
    struct store_record *stored;
    if (store_list(store, KEY_PREFIX, arena, &stored, count, error) < 0)
        return -1;
    *records = arena_array(arena, struct topic_record, *count);
    for (int i = 0; i < *count; i++)
        if (decode(&stored[i], arena, &(*records)[i], error) < 0)
            return -1;
    return 0;
}

int topic_record_get(struct store *store, const char *name, struct arena *arena,
                     struct topic_record *record, struct error *error)
{
    struct store_record stored;
    *record = (struct topic_record){0};
    if (store_get(store, arena_printf(arena, KEY_PREFIX "%s", name), arena, &stored, error) < 0)
        return -1;
    return stored.value ? decode(&stored, arena, record, error) : 0;
}

static int commit(struct store *store, const struct topic_record *records, int count, bool keep,
                  const struct store_write *others, int other_count, struct error *error)
{
    if (count + other_count == 0)
        return 0;
    struct arena arena = {0};
    struct store_write *writes = arena_array(&arena, struct store_write, count + other_count);
    for (int i = 0; i < other_count; i++)
        writes[count + i] = others[i];
    for (int i = 0; i < count; i++) {
        const char *value = keep ? encode(&records[i], &arena) : NULL;
        writes[i] = (struct store_write){arena_printf(&arena, KEY_PREFIX "%s", records[i].name),
                                         value, value ? strlen(value) : 0};
    }
    int64_t revision = store_commit(
        store, &(struct store_transaction){.writes = writes, .write_count = count + other_count},
        error);
    arena_release(&arena);
    return revision < 0 ? -1 : 0;
}

int topic_records_put(struct store *store, const struct topic_record *records, int count,
                      struct error *error)
{
    return commit(store, records, count, true, NULL, 0, error);
}

int topic_records_put_with(struct store *store, const struct topic_record *records, int count,
                           const struct store_write *others, int other_count, struct error *error)
{
    return commit(store, records, count, true, others, other_count, error);
}

int topic_records_remove(struct store *store, const struct topic_record *records, int count,
                         struct error *error)
{
    return commit(store, records, count, false, NULL, 0, error);
}
