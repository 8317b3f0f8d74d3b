#include "control/topic_survey.h"

#include "common/hash.h"
#include "control/data_folders.h"

/* A partition folder on disk. */
struct sighting {
    struct folder_partition partition;
    int folder;
    struct sighting *twin; /* of the same name, in another data folder */
};

struct surveyor {
    const struct broker *broker;
    struct arena *arena;
    GHashTable *unclaimed; /* sightings, by the name of the partition folder */
    int sighting_count;
};

static char *name_of(struct surveyor *surveyor, const char *topic, int32_t index)
{
    return arena_printf(surveyor->arena, "%s-%d", topic, index);
}

static int look_in(struct surveyor *surveyor, int folder, struct error *error)
{
    struct folder_partition *found;
    int count;
    if (folder_list_partitions(surveyor->broker->folders[folder], surveyor->arena, &found, &count,
                               error) < 0)
        return -1;
    struct sighting *sightings = arena_array(surveyor->arena, struct sighting, count);
    for (int i = 0; i < count; i++) {
        char *name = name_of(surveyor, found[i].topic, found[i].partition);
        sightings[i] =
            (struct sighting){found[i], folder, g_hash_table_lookup(surveyor->unclaimed, name)};
        g_hash_table_insert(surveyor->unclaimed, name, &sightings[i]);
    }
    surveyor->sighting_count += count;
    return 0;
}

static int report_missing(const struct broker *broker, struct uuid folder_id, const char *name,
                          struct error *error)
{
    struct folder *const *folder = broker->folders;
    while (!uuid_equal((*folder)->id, folder_id))
        folder++;
    return error_set(error,
                     "%s/%s is missing, though the metadata has that partition; put the folder "
                     "back or restore a backup, or give up its records: make an empty folder "
                     "there and run \"millrace repair\"",
                     (*folder)->path, name);
}

static void report_move(const struct folder *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autoptr(GDir) files = g_dir_open(path, 0, NULL);
    if (files && !g_dir_read_name(files))
        log_warning(
            "partition %s has been moved to %s, and is empty there: it starts from offset 0", name,
            folder->path);
    else
        log_info("partition %s has been moved to %s", name, folder->path);
}

/* Sets `folder` if the topic is live. */
static int claim(struct surveyor *surveyor, const struct topic_record *record, int32_t index,
                 int *folder, struct error *error)
{
    const struct broker *broker = surveyor->broker;
    const char *name = name_of(surveyor, record->name, index);
    const struct sighting *sighting = g_hash_table_lookup(surveyor->unclaimed, name);
    g_hash_table_remove(surveyor->unclaimed, name);
    /* A deleted partition matters too: out of sight, it could pass for a later one of its name. */
    if (!sighting && data_folders_expect(broker, record->folder_ids[index], name, error) < 0)
        return -1;
    if (record->deleted)
        return 0;
    if (!sighting)
        return report_missing(broker, record->folder_ids[index], name, error);
    const struct folder *found_in = broker->folders[sighting->folder];
    if (sighting->twin)
        return error_set(error,
                         "partition %s is in both %s and %s; keep the folder that is complete, and "
                         "move the other out of log.dirs",
                         name, broker->folders[sighting->twin->folder]->path, found_in->path);
    if (!uuid_equal(found_in->id, record->folder_ids[index]))
        report_move(found_in, name);
    *folder = sighting->folder;
    return 0;
}

static int claim_all(struct surveyor *surveyor, struct topic_survey *survey, struct error *error)
{
    struct arena *arena = surveyor->arena;
    struct topic_record *records;
    int count;
    if (topic_records_list(surveyor->broker->store, arena, &records, &count, error) < 0)
        return -1;
    survey->live = arena_array(arena, struct topic_record, count);
    survey->deleted = arena_array(arena, struct topic_record, count);
    survey->folders_of_live = arena_array(arena, int *, count);
    for (const struct topic_record *record = records; record < records + count; record++) {
        int *folders = arena_array(arena, int, record->partition_count);
        for (int32_t i = 0; i < record->partition_count; i++)
            if (claim(surveyor, record, i, &folders[i], error) < 0)
                return -1;
        if (record->deleted) {
            survey->deleted[survey->deleted_count++] = *record;
        } else {
            survey->folders_of_live[survey->live_count] = folders;
            survey->live[survey->live_count++] = *record;
        }
    }
    return 0;
}

static int judge_unclaimed(struct surveyor *surveyor, struct topic_survey *survey,
                           struct error *error)
{
    survey->leftovers =
        arena_array(surveyor->arena, struct topic_leftover, surveyor->sighting_count);
    GHashTableIter unclaimed;
    g_hash_table_iter_init(&unclaimed, surveyor->unclaimed);
    for (void *name, *first; g_hash_table_iter_next(&unclaimed, &name, &first);) {
        for (const struct sighting *sighting = first; sighting; sighting = sighting->twin) {
            struct topic_leftover left = {surveyor->broker->folders[sighting->folder],
                                          sighting->partition};
            if (!folder_partition_is_empty(left.folder, left.partition.topic,
                                           left.partition.partition))
                return error_set(error,
                                 "%s/%s is unknown to the metadata; move it out of the data "
                                 "folder, or restore the " FOLDER_STORE_NAME
                                 " that belongs with it",
                                 left.folder->path, (const char *)name);
            survey->leftovers[survey->leftover_count++] = left;
        }
    }
    return 0;
}

int topic_survey_take(struct topic_survey *survey, const struct broker *broker, struct arena *arena,
                      struct error *error)
{
    *survey = (struct topic_survey){};
    g_autoptr(GHashTable) unclaimed = g_hash_table_new(hash_text, g_str_equal);
    struct surveyor surveyor = {broker, arena, unclaimed, 0};
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (!broker->folders[i]->is_new && look_in(&surveyor, i, error) < 0)
            return -1;
    return claim_all(&surveyor, survey, error) < 0 ? -1 : judge_unclaimed(&surveyor, survey, error);
}
