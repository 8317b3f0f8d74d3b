/* A data folder. Its identity file is made first, under a draft name, and renamed last: a draft
 * marks a beginning that never finished, so the folder has never held a partition.
 */
#include "storage/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/settings/properties.h"
#include "storage/disk.h"

/* Room is left for the names of a partition folder and of a file in it. */
enum { FORMAT_VERSION = 1, MAX_PATH_BYTES = PATH_MAX - 2 * (NAME_MAX + 1) - 1 };

static const char identity_name[] = "millrace.properties";
static const char draft_name[] = "millrace.properties.new";
static const char trash_name[] = "trash";
static const char kafka_identity_name[] = "meta.properties";
static const char choose_another[] = "set log.dirs to another folder";

static char *path_in(const struct folder *folder, const char *name)
{
    return g_build_filename(folder->path, name, NULL);
}

static int flush_entries(const char *path, struct error *error)
{
    return disk_flush_folder(path) < 0 ? error_from_errno(error, "cannot flush %s", path) : 0;
}

static void add_name(const char *name, void *names)
{
    if (!g_str_equal(name, ".") && !g_str_equal(name, ".."))
        g_ptr_array_add(names, g_strdup(name));
}

static GPtrArray *list_names(const char *path, struct error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (disk_list(path, add_name, names) == 0)
        return g_steal_pointer(&names);
    error_from_errno(error, "cannot list %s", path);
    return NULL;
}

static int unusable(const char *path, struct error *error)
{
    if (errno == EACCES)
        return error_set(error, "cannot use %s for data: %s; let user %d write there, or %s", path,
                         g_strerror(errno), (int)geteuid(), choose_another);
    return error_set(error, "cannot use %s for data: %s; %s", path,
                     errno == ENOTDIR ? "it is a file, or is under one" : g_strerror(errno),
                     choose_another);
}

int folder_make_missing(const char *path, struct error *error)
{
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return 0;
    g_autofree char *parent = g_path_get_dirname(path);
    if (folder_make_missing(parent, error) < 0)
        return -1;
    if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
        return unusable(path, error);
    return flush_entries(parent, error);
}

/* The lock is on the folder itself, so taking it writes nothing. flock does not say who holds it,
 * so the holder also takes a shared lock on the byte whose position is its process id. */
static int lock(struct folder *folder, struct error *error)
{
    folder->lock_fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock_fd < 0 || faccessat(AT_FDCWD, folder->path, W_OK | X_OK, AT_EACCESS) < 0)
        return unusable(folder->path, error);

    if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0) {
        fcntl(folder->lock_fd, F_OFD_SETLK,
              &(struct flock){.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1});
        return 0;
    }
    if (errno != EWOULDBLOCK)
        return error_from_errno(error, "cannot lock the data folder %s", folder->path);
    struct flock holder = {.l_type = F_WRLCK};
    bool known = fcntl(folder->lock_fd, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    g_autofree char *who =
        known ? g_strdup_printf("process %d", (int)holder.l_start) : g_strdup("another process");
    return error_set(error, "the data folder %s is locked by %s; stop it, or %s", folder->path, who,
                     choose_another);
}

struct identity {
    int64_t format, node_id; /* -1 when missing or unreadable */
    struct uuid id, cluster_id;
    bool holds_store;
};

static int read_identity(const char *path, struct identity *identity, struct error *error)
{
    *identity = (struct identity){.format = -1, .node_id = -1};
    struct arena arena = {};
    struct properties properties;
    struct property property;
    int result = properties_open(&properties, path, &arena, error);
    while (result >= 0 && (result = properties_next(&properties, &property, error)) > 0) {
        const char *key = property.key, *value = g_strstrip(property.value);
        if (g_str_equal(key, "format"))
            g_ascii_string_to_signed(value, 10, 1, INT32_MAX, &identity->format, NULL);
        else if (g_str_equal(key, "node.id"))
            g_ascii_string_to_signed(value, 10, 0, INT32_MAX, &identity->node_id, NULL);
        else if (g_str_equal(key, "holds.store"))
            identity->holds_store = g_str_equal(value, "true");
        else if (g_str_equal(key, "folder.id") && !uuid_from_text(value, &identity->id))
            identity->id = (struct uuid){};
        else if (g_str_equal(key, "cluster.id") && !uuid_from_text(value, &identity->cluster_id))
            identity->cluster_id = (struct uuid){};
    }
    arena_release(&arena);
    return result;
}

static int adopt(struct folder *folder, struct error *error)
{
    g_autofree char *path = path_in(folder, identity_name);
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0)
        return error_from_errno(error, "cannot read %s", path);
    struct identity identity;
    int result = read_identity(path, &identity, error);
    if (identity.format > FORMAT_VERSION)
        return error_set(error,
                         "the data folder %s has format %" PRId64 ", and this version reads only "
                         "format %d; run the newer Millrace that wrote it",
                         folder->path, identity.format, FORMAT_VERSION);
    if (result < 0 || identity.format < 0 || identity.node_id < 0 || uuid_is_zero(identity.id) ||
        uuid_is_zero(identity.cluster_id))
        return error_set(error, "%s is damaged; restore it from a backup", path);
    if (identity.node_id != folder->node_id && folder->node_id != FOLDER_ANY_NODE)
        return error_set(error,
                         "the data folder %s belongs to node %" PRId64 ", but node.id is %" PRId32
                         "; set node.id=%" PRId64 ", or %s",
                         folder->path, identity.node_id, folder->node_id, identity.node_id,
                         choose_another);
    folder->id = identity.id;
    folder->holds_store = identity.holds_store;
    folder->cluster_id = identity.cluster_id;
    /* The start that renamed it may have ended before the flush. */
    return folder_flush(folder, error);
}

static int write_draft(struct folder *folder, const char *text, struct error *error)
{
    g_autofree char *path = path_in(folder, draft_name);
    int fd = disk_open(path, DISK_EMPTIED);
    int result = fd < 0 || disk_write(fd, text, strlen(text), 0) < 0 || disk_flush(fd) < 0
                     ? error_from_errno(error, "cannot write %s", path)
                     : folder_flush(folder, error);
    if (fd >= 0)
        disk_close(fd);
    return result;
}

static int remove_file(const char *parent, const char *name, struct error *error)
{
    g_autofree char *path = g_build_filename(parent, name, NULL);
    return disk_remove(path) < 0 ? error_from_errno(error, "cannot remove %s", path) : 0;
}

static bool has_name(GPtrArray *names, const char *name)
{
    return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static int check_unused(const struct folder *folder, GPtrArray *names, struct error *error)
{
    if (has_name(names, kafka_identity_name))
        return error_set(error,
                         "%s has a %s, so it is Apache Kafka's data folder, which Millrace cannot "
                         "open; %s",
                         folder->path, kafka_identity_name, choose_another);
    bool interrupted = has_name(names, draft_name);
    if (!interrupted && has_name(names, FOLDER_STORE_NAME))
        return error_set(error, "%s has a %s but no %s; restore that from a backup, or %s",
                         folder->path, FOLDER_STORE_NAME, identity_name, choose_another);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!g_str_equal(name, "lost+found") && !g_str_equal(name, draft_name) &&
            !(interrupted && g_str_has_prefix(name, FOLDER_STORE_NAME)))
            return error_set(error,
                             "%s is not a Millrace data folder, and is not empty (it has "
                             "\"%.60s\"); empty it, or %s",
                             folder->path, name, choose_another);
    }
    return 0;
}

/* Locks a folder that is there, and gives the names in it. */
static GPtrArray *enter(struct folder *folder, struct error *error)
{
    return folder->lock_fd < 0 && lock(folder, error) < 0 ? NULL : list_names(folder->path, error);
}

int folder_begin(struct folder *folder, struct uuid cluster_id, struct error *error)
{
    require(folder->is_new);
    g_autoptr(GPtrArray) names =
        folder_make_missing(folder->path, error) < 0 ? NULL : enter(folder, error);
    if (!names || check_unused(folder, names, error) < 0)
        return -1;
    for (guint i = 0; i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], FOLDER_STORE_NAME) &&
            remove_file(folder->path, names->pdata[i], error) < 0)
            return -1;
    /* This fails for a volume that another user owns, and then its permissions are their choice. */
    fchmod(folder->lock_fd, S_IRWXU);
    folder->id = uuid_random();
    folder->cluster_id = cluster_id;
    return write_draft(folder, "", error);
}

char *folder_resolve(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *real_parent = folder_resolve(parent);
    g_autofree char *name = g_path_get_basename(absolute);
    return g_build_filename(real_parent, name, NULL);
}

static int take(struct folder *folder, const char *path, struct error *error)
{
    folder->path = folder_resolve(path);
    if (strlen(folder->path) > MAX_PATH_BYTES)
        return error_set(error, "the data folder's path is over %d bytes; %s", MAX_PATH_BYTES,
                         choose_another);
    folder->is_new = access(folder->path, F_OK) < 0 && errno == ENOENT;
    if (folder->is_new)
        return 0;
    g_autoptr(GPtrArray) names = enter(folder, error);
    if (!names)
        return -1;
    folder->is_new = !has_name(names, identity_name);
    return folder->is_new ? check_unused(folder, names, error) : adopt(folder, error);
}

bool folder_has_identity(const char *path)
{
    g_autofree char *identity = g_build_filename(path, identity_name, NULL);
    return access(identity, F_OK) == 0 || errno == EACCES;
}

struct folder *folder_open(const char *path, int32_t node_id, struct error *error)
{
    struct folder *folder = memory_new(struct folder);
    *folder = (struct folder){.node_id = node_id, .lock_fd = -1};
    if (take(folder, path, error) == 0)
        return folder;
    folder_close(folder);
    return NULL;
}

int folder_commit(struct folder *folder, struct error *error)
{
    require(folder->is_new);
    g_autofree char *text = g_strdup_printf(
        "# This is a Millrace data folder.\n"
        "format=%d\nnode.id=%" PRId32 "\nfolder.id=%s\ncluster.id=%s\nholds.store=%s\n",
        FORMAT_VERSION, folder->node_id, uuid_format(folder->id).text,
        uuid_format(folder->cluster_id).text, folder->holds_store ? "true" : "false");
    if (write_draft(folder, text, error) < 0)
        return -1;
    g_autofree char *draft = path_in(folder, draft_name);
    g_autofree char *identity = path_in(folder, identity_name);
    if (disk_rename(draft, identity) < 0)
        return error_from_errno(error, "cannot rename %s", draft);
    folder->is_new = false;
    return folder_flush(folder, error);
}

void folder_close(struct folder *folder)
{
    if (folder->lock_fd >= 0)
        close(folder->lock_fd);
    free(folder->path);
    free(folder);
}

char *folder_partition_path(const struct folder *folder, const char *topic, int32_t partition)
{
    require(!strchr(topic, '/') && partition >= 0);
    return g_strdup_printf("%s/%s-%" PRId32, folder->path, topic, partition);
}

/* Only the names that folder_partition_path makes: "orders-07" is not partition 7. */
static bool parse_partition(const char *name, struct arena *arena, struct folder_partition *found)
{
    const char *dash = strrchr(name, '-');
    guint64 number;
    if (!dash || dash == name || (dash[1] == '0' && dash[2]) ||
        !g_ascii_string_to_unsigned(dash + 1, 10, 0, INT32_MAX, &number, NULL))
        return false;
    *found = (struct folder_partition){arena_printf(arena, "%.*s", (int)(dash - name), name),
                                       (int32_t)number};
    return true;
}

static int by_topic_and_number(const void *first, const void *second)
{
    const struct folder_partition *a = first, *b = second;
    int order = strcmp(a->topic, b->topic);
    return order ? order : a->partition - b->partition;
}

int folder_list_partitions(const struct folder *folder, struct arena *arena,
                           struct folder_partition **partitions, int *count, struct error *error)
{
    g_autoptr(GPtrArray) names = list_names(folder->path, error);
    if (!names)
        return -1;
    *partitions = arena_array(arena, struct folder_partition, names->len);
    *count = 0;
    for (guint i = 0; i < names->len; i++)
        *count += parse_partition(names->pdata[i], arena, &(*partitions)[*count]);
    qsort(*partitions, *count, sizeof **partitions, by_topic_and_number);
    return 0;
}

bool folder_partition_is_empty(const struct folder *folder, const char *topic, int32_t partition)
{
    g_autofree char *path = folder_partition_path(folder, topic, partition);
    struct error error;
    g_autoptr(GPtrArray) names = list_names(path, &error);
    return names && names->len == 0;
}

int folder_remove_empty_partition(const struct folder *folder, const char *topic, int32_t partition,
                                  struct error *error)
{
    g_autofree char *path = folder_partition_path(folder, topic, partition);
    if (rmdir(path) == 0 || errno == ENOENT)
        return 0;
    if (errno == ENOTEMPTY || errno == ENOTDIR)
        return error_set(error, "%s is in the way; move it out of the data folder", path);
    return error_from_errno(error, "cannot remove %s", path);
}

static int remove_with_files(const char *path, struct error *error)
{
    g_autoptr(GPtrArray) names = list_names(path, error);
    if (!names)
        return -1;
    for (guint i = 0; i < names->len; i++)
        if (remove_file(path, names->pdata[i], error) < 0)
            return -1;
    return rmdir(path) < 0 ? error_from_errno(error, "cannot remove %s", path) : 0;
}

int folder_discard_partition(const struct folder *folder, const char *topic, int32_t partition,
                             struct error *error)
{
    g_autofree char *path = folder_partition_path(folder, topic, partition);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    g_autofree char *trash = path_in(folder, trash_name);
    g_autofree char *target = g_build_filename(trash, uuid_format(uuid_random()).text, NULL);
    if ((disk_make_folder(trash) == 0 || errno == EEXIST) && disk_rename(path, target) == 0)
        return 0;
    if (errno == ENOSPC || errno == EDQUOT)
        return remove_with_files(path, error);
    return error_from_errno(error, "cannot move %s to the trash", path);
}

int folder_empty_trash(const struct folder *folder, struct error *error)
{
    g_autofree char *trash = path_in(folder, trash_name);
    if (access(trash, F_OK) < 0 && errno == ENOENT)
        return 0;
    g_autoptr(GPtrArray) names = list_names(trash, error);
    int result = names ? 0 : -1;
    /* One that will not go must not keep the others. */
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(trash, names->pdata[i], NULL);
        result |= remove_with_files(path, error);
    }
    return result;
}

int folder_flush(struct folder *folder, struct error *error)
{
    static const char outlook[] = "partitions cannot be made or removed until a restart";
    if (folder->failed)
        return error_set(error, "a flush of %s has failed, and %s", folder->path, outlook);
    if (flush_entries(folder->path, error) == 0)
        return 0;
    /* Without a descriptor nothing was tried. */
    folder->failed = errno != EMFILE && errno != ENFILE;
    return folder->failed ? error_wrap(error, "%s", outlook) : -1;
}
