#include "control/journals.h"

#include <glib.h>

#include "common/parallel.h"

/* A folder gets its journal before the store places a partition in it. */
static bool has_served(const struct folder *folder, const struct topic_survey *survey)
{
    for (int i = 0; i < survey->live_count; i++)
        for (int32_t j = 0; j < survey->live[i].partition_count; j++)
            if (uuid_equal(survey->live[i].folder_ids[j], folder->id))
                return true;
    return false;
}

bool journals_lack(const struct broker *broker, struct uuid folder_id, const char *path)
{
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (uuid_equal(broker->folders[i]->id, folder_id))
            return false;
    return journal_may_be_needed(path);
}

static int check_moves(const struct broker *broker, const struct topic_record *topic,
                       const int *homes, struct error *error)
{
    for (int32_t i = 0; i < topic->partition_count; i++) {
        g_autofree char *path = folder_partition_path(broker->folders[homes[i]], topic->name, i);
        if (journals_lack(broker, topic->folder_ids[i], path))
            return error_set(error,
                             "%s was moved here after an unclean stop, and the journal of its old "
                             "data folder may have acknowledged records of it; put that folder in "
                             "log.dirs for one more start, or run \"millrace repair\"",
                             path);
    }
    return 0;
}

struct opening {
    const struct broker *broker;
    const struct topic_survey *survey;
};

static int open_one(void *context, int item, struct error *error)
{
    const struct opening *opening = context;
    struct folder *folder = opening->broker->folders[item];
    struct journal_options options = opening->broker->journal_options;
    options.number = item;
    options.expected = has_served(folder, opening->survey);
    folder->journal = journal_open(folder->path, &options, error);
    return folder->journal ? 0 : -1;
}

int journals_open(const struct broker *broker, const struct topic_survey *survey,
                  struct error *error)
{
    for (int i = 0; i < survey->live_count && !broker->journal_options.salvage; i++)
        if (check_moves(broker, &survey->live[i], survey->folders_of_live[i], error) < 0)
            return -1;
    struct opening opening = {broker, survey};
    if (parallel_for(broker->settings->data_folder_count, open_one, &opening, error) == 0)
        return 0;
    journals_abandon(broker);
    return -1;
}

static int start_one(void *folders, int item, struct error *error)
{
    return journal_start(((struct folder **)folders)[item]->journal, error);
}

int journals_start(const struct broker *broker, struct error *error)
{
    return parallel_for(broker->settings->data_folder_count, start_one, (void *)broker->folders,
                        error);
}

static int close_one(void *folders, int item, struct error *error)
{
    return journal_close(g_steal_pointer(&((struct folder **)folders)[item]->journal), error);
}

int journals_close(const struct broker *broker, struct error *error)
{
    return parallel_for(broker->settings->data_folder_count, close_one, (void *)broker->folders,
                        error);
}

void journals_abandon(const struct broker *broker)
{
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (broker->folders[i]->journal)
            journal_abandon(g_steal_pointer(&broker->folders[i]->journal));
}
