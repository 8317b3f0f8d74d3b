/* The store keeps each folder's latest path under "folders/<id>". A folder gets its id before that
 * record, and the record before any partition, so a crash in between costs nothing.
 */
#include "control/data_folders.h"

#include <mntent.h>

#include "common/parallel.h"
#include "control/store.h"

#define KEY_PREFIX "folders/"

static const char *key_of(struct uuid id, struct arena *arena)
{
    return arena_printf(arena, KEY_PREFIX "%s", uuid_format(id).text);
}

static bool is_listed(const struct broker *broker, struct uuid id)
{
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (uuid_equal(broker->folders[i]->id, id))
            return true;
    return false;
}

static bool is_listed_under_key(const struct broker *broker, const char *key)
{
    struct uuid id;
    return uuid_from_text(key + strlen(KEY_PREFIX), &id) && is_listed(broker, id);
}

static bool is_within(const char *path, const char *parent)
{
    size_t length = strlen(parent);
    return g_str_has_prefix(path, parent) && (path[length] == '/' || path[length] == '\0');
}

static int check_paths(const struct settings *settings, struct error *error)
{
    const char *const *written = settings->data_folders;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < settings->data_folder_count; i++) {
        g_ptr_array_add(paths, folder_resolve(written[i]));
        for (int j = 0; j < i; j++)
            if (is_within(paths->pdata[i], paths->pdata[j]) ||
                is_within(paths->pdata[j], paths->pdata[i]))
                return error_set(error,
                                 "log.dirs has %s and %s, which are the same folder or one inside "
                                 "the other; list folders that are apart",
                                 written[j], written[i]);
    }
    return 0;
}

/* The longest mount point in a table such as /etc/fstab that `path` is under, for g_free. */
static char *mount_point_of(const char *path, const char *table_path)
{
    char *longest = g_strdup("");
    FILE *table = setmntent(table_path, "re");
    for (const struct mntent *entry; table && (entry = getmntent(table));) {
        g_autofree char *point = g_path_is_absolute(entry->mnt_dir)
                                     ? g_canonicalize_filename(entry->mnt_dir, NULL)
                                     : NULL;
        if (point && is_within(path, point) && strlen(point) > strlen(longest)) {
            g_free(longest);
            longest = g_steal_pointer(&point);
        }
    }
    if (table)
        endmntent(table);
    return longest;
}

/* Nothing in an empty mount point tells it from a folder for a first start. */
static int check_new(const struct folder *folder, const struct settings *settings,
                     struct error *error)
{
    if (!settings->create_data_folders)
        return error_set(error,
                         "the data folder %s is missing or empty; mount its disk, or set "
                         "auto.create.log.dirs.enable=true to begin a new one there",
                         folder->path);
    g_autofree char *planned = mount_point_of(folder->path, _PATH_MNTTAB);
    g_autofree char *mounted = mount_point_of(folder->path, "/proc/self/mounts");
    if (strlen(planned) > strlen(mounted))
        return error_set(error,
                         "the data folder %s is missing or empty, and %s is in " _PATH_MNTTAB
                         " but not mounted; mount it",
                         folder->path, planned);
    return 0;
}

static int check_pair(const struct folder *a, const struct folder *b, struct error *error)
{
    if (a->is_new || b->is_new)
        return 0;
    if (uuid_equal(a->id, b->id))
        return error_set(error,
                         "the data folders %s and %s have the same id, so one is a copy of the "
                         "other; take the copy out of log.dirs",
                         a->path, b->path);
    if (!uuid_equal(a->cluster_id, b->cluster_id))
        return error_set(error,
                         "the data folder %s belongs to cluster %s, but %s to cluster %s; take the "
                         "stranger out of log.dirs",
                         a->path, uuid_format(a->cluster_id).text, b->path,
                         uuid_format(b->cluster_id).text);
    return 0;
}

static int start_first(struct broker *broker, struct error *error)
{
    struct folder *home = broker->folders[0];
    home->holds_store = true;
    if (folder_begin(home, uuid_random(), error) < 0)
        return -1;
    broker->cluster_id = uuid_format(home->cluster_id);
    broker->store = store_create(home->path, error);
    return broker->store ? folder_commit(home, error) : -1;
}

/* An empty folder where one of ours used to be is most likely a disk that is not mounted. */
static int check_for_losses(const struct broker *broker, struct arena *arena, struct error *error)
{
    struct store_record *known;
    int count;
    if (store_list(broker->store, KEY_PREFIX, arena, &known, &count, error) < 0)
        return -1;
    for (int i = 0; i < broker->settings->data_folder_count; i++) {
        const struct folder *folder = broker->folders[i];
        for (int j = 0; folder->is_new && j < count; j++)
            if (g_str_equal(known[j].value, folder->path) &&
                !is_listed_under_key(broker, known[j].key))
                return error_set(
                    error,
                    "the data folder %s is missing or empty, though it was in use; mount its disk, "
                    "or take it out of log.dirs if it held no partition",
                    folder->path);
    }
    return 0;
}

static const struct folder *find_home(const struct broker *broker)
{
    for (int i = 0; i < broker->settings->data_folder_count; i++)
        if (broker->folders[i]->holds_store)
            return broker->folders[i];
    return NULL;
}

int data_folders_open(struct broker *broker, struct error *error)
{
    const struct settings *settings = broker->settings;
    if (check_paths(settings, error) < 0)
        return -1;
    const struct folder *used = NULL;
    for (int i = 0; i < settings->data_folder_count; i++) {
        struct folder *folder = broker->folders[i] =
            folder_open(settings->data_folders[i], settings->node_id, error);
        if (!folder || (folder->is_new && check_new(folder, settings, error) < 0))
            return -1;
        for (int j = 0; j < i; j++)
            if (check_pair(broker->folders[j], folder, error) < 0)
                return -1;
        used = folder->is_new ? used : folder;
    }
    if (!used)
        return start_first(broker, error);

    const struct folder *home = find_home(broker);
    if (!home)
        return error_set(
            error,
            "%s belongs with a data folder that holds " FOLDER_STORE_NAME
            ", and that one is missing, empty or not in log.dirs; mount its disk and list it",
            used->path);
    broker->cluster_id = uuid_format(home->cluster_id);
    broker->store = store_open(home->path, error);
    struct arena arena = {};
    int result = broker->store ? check_for_losses(broker, &arena, error) : -1;
    arena_release(&arena);
    return result;
}

static int record_paths(const struct broker *broker, struct arena *arena, struct error *error)
{
    struct store_record *known;
    int known_count;
    if (store_list(broker->store, KEY_PREFIX, arena, &known, &known_count, error) < 0)
        return -1;
    int folder_count = broker->settings->data_folder_count;
    struct store_write *writes = arena_array(arena, struct store_write, known_count + folder_count);
    int count = 0;
    for (int i = 0; i < known_count; i++)
        if (!is_listed_under_key(broker, known[i].key))
            writes[count++] = (struct store_write){.key = known[i].key};
    for (int i = 0; i < folder_count; i++) {
        const struct folder *folder = broker->folders[i];
        struct store_record was;
        if (store_get(broker->store, key_of(folder->id, arena), arena, &was, error) < 0)
            return -1;
        if (g_strcmp0(was.value, folder->path) != 0)
            writes[count++] = (struct store_write){was.key, folder->path, strlen(folder->path)};
    }
    struct store_transaction transaction = {.writes = writes, .write_count = count};
    return count > 0 && store_commit(broker->store, &transaction, error) < 0 ? -1 : 0;
}

int data_folders_settle(const struct broker *broker, struct error *error)
{
    struct uuid cluster_id = find_home(broker)->cluster_id;
    for (int i = 0; i < broker->settings->data_folder_count; i++) {
        struct folder *folder = broker->folders[i];
        if (folder->is_new &&
            (folder_begin(folder, cluster_id, error) < 0 || folder_commit(folder, error) < 0))
            return -1;
    }
    struct arena arena = {};
    int result = record_paths(broker, &arena, error);
    arena_release(&arena);
    return result;
}

int data_folders_expect(const struct broker *broker, struct uuid id, const char *partition,
                        struct error *error)
{
    if (is_listed(broker, id))
        return 0;
    struct arena arena = {};
    struct store_record known;
    if (store_get(broker->store, key_of(id, &arena), &arena, &known, error) == 0)
        error_set(error,
                  "partition %s is in the data folder %s, which is not in log.dirs; list it again, "
                  "or move its partitions to a folder that is listed",
                  partition, known.value ? (const char *)known.value : uuid_format(id).text);
    arena_release(&arena);
    return -1;
}

static int flush_one(void *context, int item, struct error *error)
{
    const struct broker *broker = context;
    int result = folder_flush(broker->folders[item], error);
    if (broker->folders[item]->failed && broker->dataplane)
        broker->dataplane->failed_folders[item] = true;
    return result;
}

int data_folders_flush(const struct broker *broker, struct error *error)
{
    return parallel_for(broker->settings->data_folder_count, flush_one, (void *)broker, error);
}

void data_folders_close(struct broker *broker)
{
    if (broker->store)
        store_close(broker->store);
    for (int i = 0; i < broker->settings->data_folder_count && broker->folders[i]; i++)
        folder_close(broker->folders[i]);
}
