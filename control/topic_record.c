#include "control/topic_record.h"

#include <jansson.h>
#include <stdlib.h>

#define KEY_PREFIX "topics/"
#define LAYOUT "{s:i, s:s, s:b, s:o, s:i, s:o}"

enum { RECORD_VERSION = 1 };

static const char *key_of(const char *name, struct arena *arena)
{
    return arena_printf(arena, KEY_PREFIX "%s", name);
}

static const char *encode(const struct topic_record *record, struct arena *arena)
{
    json_t *config = json_object();
    for (int i = 0; i < record->override_count; i++)
        require(json_object_set_new(config, record->overrides[i].name,
                                    json_string(record->overrides[i].value)) == 0);
    json_t *folders = json_array();
    for (int32_t i = 0; i < record->partition_count; i++)
        json_array_append_new(folders, json_string(uuid_format(record->folder_ids[i]).text));
    json_t *json = json_pack(LAYOUT, "version", RECORD_VERSION, "id", uuid_format(record->id).text,
                             "deleted", record->deleted, "folders", folders, "leader_epoch",
                             record->leader_epoch, "config", config);
    size_t length = json_dumpb(json, NULL, 0, JSON_COMPACT);
    char *text = arena_alloc(arena, length + 1);
    text[json_dumpb(json, text, length, JSON_COMPACT)] = '\0';
    json_decref(json);
    return text;
}

static bool decode_folders(const json_t *folders, struct arena *arena, struct topic_record *record)
{
    record->partition_count = (int32_t)json_array_size(folders);
    struct uuid *ids = arena_array(arena, struct uuid, record->partition_count);
    record->folder_ids = ids;
    for (int32_t i = 0; i < record->partition_count; i++) {
        const char *id = json_string_value(json_array_get(folders, i));
        if (!id || !uuid_from_text(id, &ids[i]))
            return false;
    }
    return record->partition_count > 0;
}

static bool decode_fields(json_t *json, struct arena *arena, struct topic_record *record)
{
    int version;
    const char *id;
    int deleted;
    json_t *folders, *config;
    if (json_unpack(json, LAYOUT, "version", &version, "id", &id, "deleted", &deleted, "folders",
                    &folders, "leader_epoch", &record->leader_epoch, "config", &config) < 0 ||
        version != RECORD_VERSION || !uuid_from_text(id, &record->id) ||
        !decode_folders(folders, arena, record))
        return false;
    record->deleted = deleted;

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
    return true;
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
    *record = (struct topic_record){};
    if (store_get(store, key_of(name, arena), arena, &stored, error) < 0)
        return -1;
    return stored.value ? decode(&stored, arena, record, error) : 0;
}

struct store_write topic_record_erasure(const char *name, struct arena *arena)
{
    return (struct store_write){.key = key_of(name, arena)};
}

struct store_write topic_record_write(const struct topic_record *record, struct arena *arena)
{
    const char *value = encode(record, arena);
    return (struct store_write){key_of(record->name, arena), value, strlen(value)};
}
