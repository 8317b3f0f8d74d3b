/* The journals know partitions by topic id and leader epoch, so this reads the store as a start
 * does. A damaged journal is replaced last: until then it keeps the broker from starting. */
#include "tools/repair_folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/parallel.h"
#include "control/data_folders.h"
#include "control/journals.h"

static void add_partition(struct repair *repair, const struct topic_record *topic, int32_t index,
                          int home)
{
    struct folder *const *folders = repair->broker.folders;
    g_autofree char *path = folder_partition_path(folders[home], topic->name, index);
    struct repair_partition *partition = &repair->partitions[repair->partition_count++];
    *partition = (struct repair_partition){.path = arena_printf(&repair->arena, "%s", path),
                                           .key = {topic->id, index, topic->leader_epoch},
                                           .journals = repair->journals};
    partition->end_is_unknown = journals_lack(&repair->broker, topic->folder_ids[index], path);
    for (int i = 0; repair->journals[i]; i++)
        if (journal_damage(repair->journals[i]) &&
            (i == home || uuid_equal(folders[i]->id, topic->folder_ids[index])))
            partition->end_is_unknown = true;
}

static void add_partitions(struct repair *repair, const struct topic_survey *survey)
{
    int count = 0;
    for (int i = 0; i < survey->live_count; i++)
        count += survey->live[i].partition_count;
    repair->partitions = arena_array(&repair->arena, struct repair_partition, count);
    for (int i = 0; i < survey->live_count; i++)
        for (int32_t index = 0; index < survey->live[i].partition_count; index++)
            add_partition(repair, &survey->live[i], index, survey->folders_of_live[i][index]);
}

static int scan_one(void *partitions, int item, struct error *error)
{
    return repair_scan((struct repair_partition *)partitions + item, error);
}

int repair_open(struct repair *repair, const char *const *folders, int count, struct error *error)
{
    *repair =
        (struct repair){.settings = {.data_folders = folders,
                                     .data_folder_count = count,
                                     .node_id = FOLDER_ANY_NODE},
                        .broker = {.settings = &repair->settings, .journal_options.salvage = true}};
    if (count > SETTINGS_MAX_DATA_FOLDERS)
        return error_set(error, "a broker has at most %d data folders", SETTINGS_MAX_DATA_FOLDERS);
    for (int i = 0; i < count; i++)
        if (!folder_has_identity(folders[i]))
            return error_set(error,
                             "\"%s\" is not a Millrace data folder: it has no millrace.properties; "
                             "name those of log.dirs, with their disks mounted",
                             folders[i]);
    struct topic_survey survey;
    if (data_folders_open(&repair->broker, error) < 0 ||
        topic_survey_take(&survey, &repair->broker, &repair->arena, error) < 0 ||
        journals_open(&repair->broker, &survey, error) < 0)
        return -1;
    for (int i = 0; i < count; i++)
        repair->journals[i] = repair->broker.folders[i]->journal;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    repair->aside = g_date_time_format(now, REPAIR_ASIDE_NAME "/%Y%m%dT%H%M%S.%fZ");
    add_partitions(repair, &survey);
    return parallel_for(repair->partition_count, scan_one, repair->partitions, error);
}

bool repair_finds_damage(const struct repair *repair)
{
    for (int i = 0; repair->journals[i]; i++)
        if (journal_damage(repair->journals[i]))
            return true;
    for (int i = 0; i < repair->partition_count; i++)
        if (repair_is_needed(&repair->partitions[i]))
            return true;
    return false;
}

static int repair_partition(const struct repair *repair, const struct repair_partition *partition,
                            struct error *error)
{
    g_autofree char *folder = g_path_get_dirname(partition->path);
    g_autofree char *aside =
        g_build_filename(folder, repair->aside, basename(partition->path), NULL);
    return repair_apply(partition, aside, error);
}

static int replace_journal(const struct repair *repair, const struct folder *folder,
                           struct error *error)
{
    g_autofree char *aside = g_build_filename(folder->path, repair->aside, NULL);
    if (repair_move_aside(folder->path, JOURNAL_NAME, aside, error) < 0)
        return -1;
    return journal_start(folder->journal, error);
}

/* Others than root cannot get into a folder that is not theirs. */
static int check_user(const struct repair *repair, struct error *error)
{
    for (int i = 0; geteuid() == 0 && repair->journals[i]; i++) {
        const struct folder *folder = repair->broker.folders[i];
        struct stat store;
        if (folder->holds_store &&
            stat(disk_path(folder->path, FOLDER_STORE_NAME).text, &store) == 0 && store.st_uid != 0)
            return error_set(error,
                             "the data in %s belongs to user %u, whose broker could not use files "
                             "that root makes; run this as that user",
                             folder->path, store.st_uid);
    }
    return 0;
}

int repair_carry_out(struct repair *repair, struct error *error)
{
    if (check_user(repair, error) < 0)
        return -1;
    for (int i = 0; i < repair->partition_count; i++)
        if (repair_is_needed(&repair->partitions[i]) &&
            repair_partition(repair, &repair->partitions[i], error) < 0)
            return -1;
    for (int i = 0; repair->journals[i]; i++)
        if (journal_damage(repair->journals[i]) &&
            replace_journal(repair, repair->broker.folders[i], error) < 0)
            return -1;
    return 0;
}

bool repair_has_set_aside(const struct repair *repair)
{
    for (int i = 0; repair->journals[i]; i++)
        if (access(disk_path(repair->broker.folders[i]->path, repair->aside).text, F_OK) == 0)
            return true;
    return false;
}

void repair_close(struct repair *repair)
{
    for (int i = 0; i < repair->partition_count; i++)
        repair_release(&repair->partitions[i]);
    if (repair->journals[0])
        journals_abandon(&repair->broker);
    data_folders_close(&repair->broker);
    g_free(repair->aside);
    arena_release(&repair->arena);
}
