#include "control/topic_files.h"

#include "common/parallel.h"
#include "common/progress.h"
#include "control/data_folders.h"
#include "control/journals.h"
#include "control/topic_name.h"
#include "control/topic_survey.h"
#include "dataplane/partition.h"

/* A partition that comes or goes. */
struct site {
    const struct topic *topic;
    int32_t index;
};

static GArray *new_sites(const GArray *edits)
{
    GArray *sites = g_array_new(false, false, sizeof(struct site));
    topic_edits_for_each(edit, edits)
        for (int32_t i = topic_edit_count_before(edit); i < topic_edit_count_after(edit); i++)
            g_array_append_vals(sites, &(struct site){edit->after, i}, 1);
    return sites;
}

static GArray *leaving_sites(const GArray *edits)
{
    GArray *sites = g_array_new(false, false, sizeof(struct site));
    topic_edits_for_each(edit, edits)
        for (int32_t i = topic_edit_count_after(edit); i < topic_edit_count_before(edit); i++)
            g_array_append_vals(sites, &(struct site){edit->before, i}, 1);
    return sites;
}

static struct placement *placement_at(const GArray *sites, guint item)
{
    struct site site = g_array_index(sites, struct site, item);
    return &site.topic->placements[site.index];
}

struct making {
    const struct broker *broker;
    const GArray *sites;
    bool recovers; /* rather than creates */
    atomic_uint done_count;
    struct progress progress;
};

/* The leader epoch serves as the generation: each start takes a new one after recovery's cuts. */
static struct journal_key key_of(struct site site)
{
    return (struct journal_key){site.topic->id, site.index,
                                site.topic->placements[site.index].leader_epoch};
}

static struct log *recover_log(const struct broker *broker, struct site site, const char *path,
                               const struct log_config *config, struct error *error)
{
    struct journal_key last_run = key_of(site);
    last_run.generation--;
    int64_t acknowledged = 0;
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (journal_replay(broker->folders[i]->journal, last_run, path, &acknowledged, error) < 0)
            return NULL;
    return log_recover(path, config, acknowledged, error);
}

static int make_partition(void *context, int item, struct error *error)
{
    struct making *making = context;
    struct site site = g_array_index(making->sites, struct site, item);
    struct placement *placement = placement_at(making->sites, item);
    struct log_config config = partition_log_config(site.topic, making->broker->settings);
    const struct folder *folder = making->broker->folders[placement->folder];
    g_autofree char *path = folder_partition_path(folder, site.topic->name, site.index);
    struct log *log = making->recovers ? recover_log(making->broker, site, path, &config, error)
                                       : log_create(path, &config, error);
    placement->partition = partition_new(log);
    if (log)
        log_join_journal(log, folder->journal, key_of(site));
    unsigned done_count = ++making->done_count;
    if (making->recovers && progress_is_due(&making->progress))
        log_info("recovered %u of %u partitions", done_count, making->sites->len);
    return log ? 0 : -1;
}

static int make_partitions(struct making making, struct error *error)
{
    progress_start(&making.progress);
    return parallel_for((int)making.sites->len, make_partition, &making, error);
}

static int close_partition(void *sites, int item, struct error *error)
{
    return log_close(g_steal_pointer(&placement_at(sites, item)->partition->log), error);
}

int topic_files_close(const struct broker *broker, const GArray *edits, struct error *error)
{
    g_autoptr(GArray) sites = leaving_sites(edits);
    int result = parallel_for((int)sites->len, close_partition, sites, error);
    struct error later;
    return journals_close(broker, result < 0 ? &later : error) < 0 ? -1 : result;
}

static void discard_logs(const GArray *sites)
{
    for (guint i = 0; i < sites->len; i++) {
        struct partition *partition = placement_at(sites, i)->partition;
        if (partition && partition->log)
            log_discard(g_steal_pointer(&partition->log));
    }
}

struct topic *topic_from_record(const struct topic_record *record, const struct settings *defaults,
                                struct error *error)
{
    struct topic_config config;
    if (topic_config_make(&config, defaults, record->overrides, record->override_count, error) < 0)
        return NULL;
    struct topic *topic = topic_new(record->name, record->id, &config, record->partition_count);
    topic->internal = topic_name_is_reserved(topic->key);
    topic_set_overrides(topic, record->overrides, record->override_count);
    for (int32_t i = 0; i < record->partition_count; i++)
        topic->placements[i].leader_epoch = record->leader_epoch;
    return topic;
}

/* The write that takes the store from one version of a topic to another; either may be NULL. */
static struct store_write write_for(const struct broker *broker, const struct topic *from,
                                    const struct topic *to, struct arena *arena)
{
    const struct topic *topic = to ? to : from;
    struct uuid *folder_ids = arena_array(arena, struct uuid, topic->partition_count);
    for (int32_t i = 0; i < topic->partition_count; i++)
        folder_ids[i] = broker->folders[topic->placements[i].folder]->id;
    struct topic_record record = {.name = topic->name,
                                  .id = topic->id,
                                  .deleted = !to,
                                  .partition_count = topic->partition_count,
                                  .folder_ids = folder_ids,
                                  .leader_epoch = topic->placements[0].leader_epoch,
                                  .overrides = topic->overrides,
                                  .override_count = topic->override_count};
    return topic_record_write(&record, arena);
}

static int commit(const struct broker *broker, const struct store_write *writes, int count,
                  struct error *error)
{
    struct store_transaction transaction = {.writes = writes, .write_count = count};
    return count > 0 && store_commit(broker->store, &transaction, error) < 0 ? -1 : 0;
}

/* `others` may be NULL. */
static int commit_edits(const struct broker *broker, const GArray *edits, const GArray *others,
                        struct arena *arena, struct error *error)
{
    g_autoptr(GArray) writes = g_array_new(false, false, sizeof(struct store_write));
    if (others)
        g_array_append_vals(writes, others->data, others->len);
    topic_edits_for_each(edit, edits) {
        if (!edit->only_derived) {
            struct store_write write = write_for(broker, edit->before, edit->after, arena);
            g_array_append_val(writes, write);
        }
    }
    return commit(broker, (struct store_write *)writes->data, (int)writes->len, error);
}

/* Puts the folders of topics that are recorded as deleted in the trash, and removes the records. */
static int purge(const struct broker *broker, const struct topic_record *records, int count,
                 struct arena *arena, struct error *error)
{
    struct store_write *writes = arena_array(arena, struct store_write, count);
    for (int i = 0; i < count; i++) {
        require(records[i].deleted);
        writes[i] = topic_record_erasure(records[i].name, arena);
        for (int folder = 0; folder < broker->settings->data_folder_count; folder++)
            for (int32_t index = 0; index < records[i].partition_count; index++)
                if (folder_discard_partition(broker->folders[folder], records[i].name, index,
                                             error) < 0)
                    return -1;
    }
    return count > 0 && data_folders_flush(broker, error) < 0
               ? -1
               : commit(broker, writes, count, error);
}

/* A commit that failed may have taken effect all the same, and a deletion may have left its
 * folders. This makes the store say of a topic what the catalog does, before folders are made for
 * it. */
static int settle_record(const struct broker *broker, const struct topic_edit *edit,
                         struct arena *arena, struct error *error)
{
    struct topic_record stored;
    if (topic_record_get(broker->store, edit->after->name, arena, &stored, error) < 0)
        return -1;
    if (stored.partition_count == topic_edit_count_before(edit))
        return 0;
    stored.deleted = true;
    struct store_write write = edit->before ? write_for(broker, NULL, edit->before, arena)
                                            : topic_record_write(&stored, arena);
    if (commit(broker, &write, 1, error) < 0)
        return -1;
    return edit->before ? 0 : purge(broker, &stored, 1, arena, error);
}

/* Removes what there is of the partitions that edits add. A folder with anything in it is somebody
 * else's, so that is an error. */
static int clear_the_way(const struct broker *broker, const GArray *edits, struct arena *arena,
                         struct error *error)
{
    topic_edits_for_each(edit, edits) {
        int32_t first = topic_edit_count_before(edit), end = topic_edit_count_after(edit);
        if (first < end && settle_record(broker, edit, arena, error) < 0)
            return -1;
        for (int folder = 0; folder < broker->settings->data_folder_count; folder++)
            for (int32_t index = first; index < end; index++)
                if (folder_remove_empty_partition(broker->folders[folder], edit->after->name, index,
                                                  error) < 0)
                    return -1;
    }
    return 0;
}

/* Likewise for the topics that a failed commit may have deleted or altered, which go on serving. */
static void restore_records(const struct broker *broker, const GArray *edits, struct arena *arena)
{
    struct store_write *writes = arena_array(arena, struct store_write, edits->len);
    int count = 0;
    topic_edits_for_each(edit, edits)
        if (edit->before && !edit->only_derived)
            writes[count++] = write_for(broker, NULL, edit->before, arena);
    struct error error;
    if (commit(broker, writes, count, &error) < 0)
        log_error("%s; the change that failed may take effect at the next start", error.text);
}

int topic_files_apply(const struct broker *broker, const GArray *edits, const GArray *writes,
                      struct error *error)
{
    g_autoptr(GArray) sites = new_sites(edits);
    struct arena arena = {};
    bool failed = clear_the_way(broker, edits, &arena, error) < 0 ||
                  make_partitions((struct making){.broker = broker, .sites = sites}, error) < 0 ||
                  (sites->len > 0 && data_folders_flush(broker, error) < 0) ||
                  commit_edits(broker, edits, writes, &arena, error) < 0;
    if (failed) {
        struct error later;
        discard_logs(sites);
        restore_records(broker, edits, &arena);
        clear_the_way(broker, edits, &arena, &later);
    }
    arena_release(&arena);
    return failed ? -1 : 0;
}

int topic_files_discard(const struct broker *broker, const GArray *edits, struct error *error)
{
    g_autoptr(GArray) sites = leaving_sites(edits);
    discard_logs(sites);
    struct arena arena = {};
    struct topic_record *records = arena_array(&arena, struct topic_record, edits->len);
    int count = 0;
    topic_edits_for_each(edit, edits)
        if (!edit->after)
            records[count++] =
                (struct topic_record){.name = edit->before->name,
                                      .deleted = true,
                                      .partition_count = edit->before->partition_count};
    int result = purge(broker, records, count, &arena, error);
    arena_release(&arena);
    return result;
}

static int add_found(const struct broker *broker, const struct topic_survey *survey, GArray *edits,
                     struct error *error)
{
    for (int i = 0; i < survey->live_count; i++) {
        /* A crash may have taken an unflushed tail, whose offsets must not come again in its epoch.
         */
        struct topic_record record = survey->live[i];
        record.leader_epoch++;
        struct topic_edit edit = {.after = topic_from_record(&record, broker->defaults, error)};
        if (!edit.after)
            return error_wrap(error, "topic %s", record.name);
        for (int32_t j = 0; j < record.partition_count; j++)
            edit.after->placements[j].folder = survey->folders_of_live[i][j];
        g_array_append_val(edits, edit);
    }
    return 0;
}

static int remove_leftovers(const struct topic_survey *survey, struct error *error)
{
    for (int i = 0; i < survey->leftover_count; i++) {
        const struct topic_leftover *left = &survey->leftovers[i];
        if (folder_remove_empty_partition(left->folder, left->partition.topic,
                                          left->partition.partition, error) < 0)
            return -1;
    }
    return 0;
}

static int open_all(const struct broker *broker, GArray *edits, struct arena *arena,
                    struct error *error)
{
    struct topic_survey survey;
    if (topic_survey_take(&survey, broker, arena, error) < 0 ||
        add_found(broker, &survey, edits, error) < 0 || journals_open(broker, &survey, error) < 0)
        return -1;
    g_autoptr(GArray) sites = new_sites(edits);
    if (make_partitions((struct making){.broker = broker, .sites = sites, .recovers = true},
                        error) == 0 &&
        data_folders_settle(broker, error) == 0 && journals_start(broker, error) == 0 &&
        remove_leftovers(&survey, error) == 0 &&
        purge(broker, survey.deleted, survey.deleted_count, arena, error) == 0 &&
        commit_edits(broker, edits, NULL, arena, error) == 0)
        return 0;
    discard_logs(sites);
    journals_abandon(broker);
    return -1;
}

int topic_files_open(const struct broker *broker, GArray *edits, struct error *error)
{
    struct arena arena = {};
    int result = open_all(broker, edits, &arena, error);
    arena_release(&arena);
    return result;
}
