/* Each file and folder has two states, cached and durable, and a list of what lies between them.
 * Its own system calls are those that the spy does not replace. */
#include "tests/unit/storage/sim_disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/disk.h"

enum { CACHED, DURABLE, STATES };

/* Without `bytes` it sets the size to `position`. */
struct write {
    uint64_t position;
    GBytes *bytes;
};

struct node {
    struct sim_disk *disk;
    guint number;
    ino_t inode;               /* 0 when there is no real file */
    GByteArray *bytes[STATES]; /* of a file */
    GArray *writes;
    uint64_t flushed_end;
    mode_t mode;                 /* beyond the owner's reading and writing */
    GHashTable *entries[STATES]; /* of a folder: from an interned name to a node's number */
};

/* `name` is interned, or NULL for no entry. */
struct entry {
    guint folder;
    const char *name;
};

struct move {
    guint node;
    struct entry from, to;
};

struct sim_disk {
    GPtrArray *nodes; /* the root comes first, so 0 is no entry's node */
    GArray *moves;
};

static GHashTable *nodes_by_inode;
static int disk_count;

char *sim_disk_scratch_folder(void)
{
    char *path = g_strdup("/dev/shm/millrace-XXXXXX");
    if (g_mkdtemp(path))
        return path;
    g_free(path);
    return g_dir_make_tmp("millrace-XXXXXX", NULL);
}

bool sim_disk_is_in_use(void)
{
    return disk_count > 0;
}

/* Like g_intern_string, which leaks its table each time that grows. */
static const char *intern(const char *name)
{
    static GMutex mutex;
    static GStringChunk *names;
    g_mutex_lock(&mutex);
    if (!names)
        names = g_string_chunk_new(KIB);
    const char *kept = g_string_chunk_insert_const(names, name);
    g_mutex_unlock(&mutex);
    return kept;
}

static struct node *node_at(const struct sim_disk *disk, guint number)
{
    return disk->nodes->pdata[number];
}

static void clear_write(void *write)
{
    g_bytes_unref(((struct write *)write)->bytes);
}

static struct node *add_node(struct sim_disk *disk, bool is_folder)
{
    struct node *node = g_new0(struct node, 1);
    node->disk = disk;
    node->number = disk->nodes->len;
    node->writes = g_array_new(false, false, sizeof(struct write));
    g_array_set_clear_func(node->writes, clear_write);
    for (int state = 0; state < STATES; state++)
        if (is_folder)
            node->entries[state] = g_hash_table_new(NULL, NULL);
        else
            node->bytes[state] = g_byte_array_new();
    g_ptr_array_add(disk->nodes, node);
    return node;
}

static struct node *node_of(ino_t inode)
{
    return g_hash_table_lookup(nodes_by_inode, GSIZE_TO_POINTER(inode));
}

static void free_node(void *pointer)
{
    struct node *node = pointer;
    if (node_of(node->inode) == node)
        g_hash_table_remove(nodes_by_inode, GSIZE_TO_POINTER(node->inode));
    for (int state = 0; state < STATES; state++) {
        g_clear_pointer(&node->entries[state], g_hash_table_unref);
        g_clear_pointer(&node->bytes[state], g_byte_array_unref);
    }
    g_array_unref(node->writes);
    g_free(node);
}

static struct stat status_of(const char *path)
{
    struct stat status = {};
    stat(path, &status);
    return status;
}

static void bind_node(struct node *node, const char *path)
{
    node->inode = status_of(path).st_ino;
    g_hash_table_insert(nodes_by_inode, GSIZE_TO_POINTER(node->inode), node);
}

static struct node *open_node(int fd)
{
    struct stat status;
    return sim_disk_is_in_use() && fstat(fd, &status) == 0 ? node_of(status.st_ino) : NULL;
}

static struct sim_disk *empty_disk(void)
{
    if (!nodes_by_inode)
        nodes_by_inode = g_hash_table_new(NULL, NULL);
    struct sim_disk *disk = g_new(struct sim_disk, 1);
    disk->nodes = g_ptr_array_new_with_free_func(free_node);
    disk->moves = g_array_new(false, false, sizeof(struct move));
    disk_count++;
    return disk;
}

void sim_disk_free(struct sim_disk *disk)
{
    g_ptr_array_unref(disk->nodes);
    g_array_unref(disk->moves);
    g_free(disk);
    disk_count--;
}

/* Files. */

static void resize(GByteArray *bytes, uint64_t size)
{
    guint old_size = bytes->len;
    g_byte_array_set_size(bytes, size);
    if (size > old_size)
        memset(bytes->data + old_size, 0, size - old_size);
}

static void copy_bytes(GByteArray *to, const GByteArray *from)
{
    g_byte_array_append(g_byte_array_set_size(to, 0), from->data, from->len);
}

static uint64_t end_of(const struct write *write)
{
    return write->position + (write->bytes ? g_bytes_get_size(write->bytes) : 0);
}

static uint64_t size_after(const struct write *write, uint64_t size)
{
    return write->bytes ? greatest(size, end_of(write)) : write->position;
}

/* The part of a write from `from` to `to`, which `bytes` has room for. */
static void apply_part(GByteArray *bytes, const struct write *write, uint64_t from, uint64_t to)
{
    from = greatest(from, write->position);
    to = write->bytes ? least(to, end_of(write)) : to;
    if (from < to && write->bytes)
        memcpy(bytes->data + from,
               (const char *)g_bytes_get_data(write->bytes, NULL) + (from - write->position),
               to - from);
    else if (from < to)
        memset(bytes->data + from, 0, to - from);
}

static void apply_write(GByteArray *bytes, const struct write *write)
{
    resize(bytes, size_after(write, bytes->len));
    apply_part(bytes, write, 0, bytes->len);
}

static struct write *write_at(const struct node *file, guint number)
{
    return &g_array_index(file->writes, struct write, number);
}

static void add_write(struct node *file, struct write write)
{
    apply_write(file->bytes[CACHED], &write);
    g_array_append_val(file->writes, write);
}

void sim_disk_note_write(int fd, const void *bytes, size_t length, uint64_t position)
{
    struct node *file = open_node(fd);
    if (file && length > 0)
        add_write(file, (struct write){position, g_bytes_new(bytes, length)});
}

void sim_disk_note_size(int fd, uint64_t size)
{
    struct node *file = open_node(fd);
    if (file && file->bytes[CACHED]->len != size)
        add_write(file, (struct write){.position = size});
}

void sim_disk_note_mode(int fd, mode_t mode)
{
    struct node *file = open_node(fd);
    if (file)
        file->mode = mode & ALLPERMS;
}

static void flush_file(struct node *file)
{
    for (guint i = 0; i < file->writes->len; i++) {
        const struct write *write = write_at(file, i);
        apply_write(file->bytes[DURABLE], write);
        file->flushed_end = write->bytes ? greatest(file->flushed_end, end_of(write))
                                         : least(file->flushed_end, write->position);
    }
    g_array_set_size(file->writes, 0);
}

void sim_disk_note_failed_flush(int fd)
{
    struct node *file = open_node(fd);
    if (!file || !file->bytes[CACHED])
        return;
    g_array_set_size(file->writes, 0);
    resize(file->bytes[DURABLE], file->bytes[CACHED]->len);
}

static void write_real(int fd, const GByteArray *bytes)
{
    require(fd >= 0 && lseek(fd, 0, SEEK_SET) == 0);
    require(bytes->len == 0 || write(fd, bytes->data, bytes->len) == (ssize_t)bytes->len);
}

void sim_disk_note_eviction(int fd)
{
    struct node *file = open_node(fd);
    if (!file)
        return;
    copy_bytes(file->bytes[CACHED], file->bytes[DURABLE]);
    for (guint i = 0; i < file->writes->len; i++)
        apply_write(file->bytes[CACHED], write_at(file, i));
    write_real(fd, file->bytes[CACHED]);
}

/* How many of `count` changes in a row are kept, when each part is spared at these odds. */
static guint some_of(guint count, GRand *dice, double odds)
{
    return count == 0 || g_rand_double(dice) < odds ? count : g_rand_int(dice) % count;
}

/* A flush that was under way may have got far, and a file that was never written back nowhere. */
static double pick_odds(GRand *dice)
{
    static const double ODDS[] = {-1, -1, 0, 0.5, 0.9, 1};
    return ODDS[g_rand_int_range(dice, 0, count_of(ODDS))];
}

static void tear(struct node *file, GRand *dice)
{
    enum { RUBBISH = 0xee, RUBBISH_ONE_IN = 4 };
    GByteArray *bytes = file->bytes[DURABLE];
    double odds = pick_odds(dice);
    guint count = odds < 0 ? 0 : file->writes->len;
    uint64_t flushed_size = bytes->len, size = bytes->len;
    for (guint i = 0, kept = some_of(count, dice, odds); i < kept; i++)
        size = size_after(write_at(file, i), size);
    resize(bytes, size);
    bool has_rubbish = g_rand_int_range(dice, 0, RUBBISH_ONE_IN) == 0;
    for (uint64_t from = 0; count > 0 && from < size; from += SIM_SECTOR_BYTES) {
        uint64_t to = least(from + SIM_SECTOR_BYTES, size);
        guint kept = some_of(count, dice, odds);
        if (kept == 0 && has_rubbish && from >= flushed_size)
            memset(bytes->data + from, RUBBISH, to - from);
        for (guint i = 0; i < kept; i++)
            apply_part(bytes, write_at(file, i), from, to);
    }
    g_array_set_size(file->writes, 0);
}

/* Folders. */

static guint look_up(const struct sim_disk *disk, struct entry entry, int state)
{
    return GPOINTER_TO_UINT(
        g_hash_table_lookup(node_at(disk, entry.folder)->entries[state], entry.name));
}

static void apply_move(struct sim_disk *disk, const struct move *move, int state)
{
    if (move->from.name)
        g_hash_table_remove(node_at(disk, move->from.folder)->entries[state], move->from.name);
    if (move->to.name)
        g_hash_table_insert(node_at(disk, move->to.folder)->entries[state], (void *)move->to.name,
                            GUINT_TO_POINTER(move->node));
}

/* Gives the disk, or NULL when the path's folder is not followed. */
static struct sim_disk *find_entry(const char *path, struct entry *entry)
{
    g_autofree char *parent = g_path_get_dirname(path);
    const struct node *folder = node_of(status_of(parent).st_ino);
    if (!folder)
        return NULL;
    *entry = (struct entry){folder->number, intern(basename(path))};
    return folder->disk;
}

static guint node_for_new_name(struct sim_disk *disk, const char *path)
{
    struct stat status = status_of(path);
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1)
        return node_of(status.st_ino)->number;
    struct node *node = add_node(disk, S_ISDIR(status.st_mode));
    bind_node(node, path);
    return node->number;
}

void sim_disk_note_name(const char *from, const char *to)
{
    if (!sim_disk_is_in_use())
        return;
    struct move move = {};
    struct sim_disk *disk = from ? find_entry(from, &move.from) : NULL;
    if (to && (disk || !from))
        disk = find_entry(to, &move.to);
    if (!disk)
        return;
    move.node = from ? look_up(disk, move.from, CACHED) : node_for_new_name(disk, to);
    require(move.node > 0);
    apply_move(disk, &move, CACHED);
    g_array_append_val(disk->moves, move);
}

static bool is_same_entry(struct entry a, struct entry b)
{
    return a.name && a.name == b.name && a.folder == b.folder;
}

static bool builds_on(const struct move *later, const struct move *earlier)
{
    return later->node == earlier->node || is_same_entry(later->to, earlier->from) ||
           is_same_entry(later->to, earlier->to);
}

static bool is_in(struct entry entry, const struct node *folder)
{
    return entry.name && entry.folder == folder->number;
}

/* Makes the chosen moves durable, and leaves the others. Frees `chosen`. */
static void commit_moves(struct sim_disk *disk, bool *chosen)
{
    struct move *moves = (struct move *)disk->moves->data;
    guint left = 0;
    for (guint i = 0; i < disk->moves->len; i++)
        if (chosen[i])
            apply_move(disk, &moves[i], DURABLE);
        else
            moves[left++] = moves[i];
    g_array_set_size(disk->moves, left);
    g_free(chosen);
}

static void flush_folder(const struct node *folder)
{
    const struct move *moves = (struct move *)folder->disk->moves->data;
    guint count = folder->disk->moves->len;
    bool *chosen = g_new0(bool, count);
    for (guint i = count; i-- > 0;) {
        chosen[i] = is_in(moves[i].from, folder) || is_in(moves[i].to, folder);
        for (guint later = i + 1; later < count && !chosen[i]; later++)
            chosen[i] = chosen[later] && builds_on(&moves[later], &moves[i]);
    }
    commit_moves(folder->disk, chosen);
}

static void lose_moves(struct sim_disk *disk, GRand *dice)
{
    const struct move *moves = (struct move *)disk->moves->data;
    bool *chosen = g_new0(bool, disk->moves->len);
    double odds = pick_odds(dice);
    for (guint i = 0; i < disk->moves->len; i++) {
        chosen[i] = g_rand_double(dice) < (odds == 0 ? 0.25 : odds);
        for (guint earlier = 0; earlier < i && chosen[i]; earlier++)
            chosen[i] = chosen[earlier] || !builds_on(&moves[i], &moves[earlier]);
    }
    commit_moves(disk, chosen);
    g_array_set_size(disk->moves, 0);
}

static void flush_node(struct node *node)
{
    if (node->entries[CACHED])
        flush_folder(node);
    else
        flush_file(node);
}

void sim_disk_note_flush(int fd)
{
    struct node *node = open_node(fd);
    if (node)
        flush_node(node);
}

static void flush_all(const struct sim_disk *disk)
{
    for (guint i = 0; i < disk->nodes->len; i++)
        flush_node(node_at(disk, i));
}

void sim_disk_note_flush_of_all(int fd)
{
    const struct node *node = open_node(fd);
    if (node)
        flush_all(node->disk);
}

struct spared sim_disk_spared(const char *path)
{
    struct entry entry;
    const struct sim_disk *disk = find_entry(path, &entry);
    require(disk);
    guint number = look_up(disk, entry, CACHED);
    return (struct spared){node_at(disk, number)->flushed_end,
                           look_up(disk, entry, DURABLE) == number};
}

/* Whole trees. */

static GBytes *read_real(const char *path)
{
    char *bytes;
    size_t length;
    require(g_file_get_contents(path, &bytes, &length, NULL));
    return g_bytes_new_take(bytes, length);
}

static int is_named(const struct dirent *entry)
{
    return !g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..");
}

/* In order, so that a seed plays the same on every file system. */
static GPtrArray *paths_in(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_named, alphasort);
    require(count >= 0);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        g_ptr_array_add(paths, g_build_filename(folder, entries[i]->d_name, NULL));
        free(entries[i]);
    }
    free(entries);
    return paths;
}

static guint adopt(struct sim_disk *disk, const char *path)
{
    struct node *node = add_node(disk, S_ISDIR(status_of(path).st_mode));
    bind_node(node, path);
    if (node->bytes[CACHED]) {
        add_write(node, (struct write){0, read_real(path)});
        return node->number;
    }
    g_autoptr(GPtrArray) paths = paths_in(path);
    for (guint i = 0; i < paths->len; i++) {
        struct move move = {.node = adopt(disk, paths->pdata[i]),
                            .to = {node->number, intern(basename(paths->pdata[i]))}};
        for (int state = 0; state < STATES; state++)
            apply_move(disk, &move, state);
    }
    return node->number;
}

struct sim_disk *sim_disk_new(const char *root)
{
    struct sim_disk *disk = empty_disk();
    adopt(disk, root);
    flush_all(disk);
    return disk;
}

static bool node_matches(const struct node *node, const char *path)
{
    if (status_of(path).st_ino != node->inode)
        return false;
    if (node->bytes[CACHED]) {
        g_autoptr(GBytes) real = read_real(path);
        g_autoptr(GBytes) known =
            g_bytes_new_static(node->bytes[CACHED]->data, node->bytes[CACHED]->len);
        return g_bytes_equal(real, known);
    }
    g_autoptr(GPtrArray) paths = paths_in(path);
    for (guint i = 0; i < paths->len; i++) {
        struct entry entry = {node->number, intern(basename(paths->pdata[i]))};
        if (!node_matches(node_at(node->disk, look_up(node->disk, entry, CACHED)), paths->pdata[i]))
            return false;
    }
    return paths->len == g_hash_table_size(node->entries[CACHED]);
}

bool sim_disk_matches(const struct sim_disk *disk, const char *root)
{
    return node_matches(node_at(disk, 0), root);
}

static void copy_entries(GHashTable *to, GHashTable *from)
{
    g_hash_table_remove_all(to);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, from);
    for (void *name, *number; g_hash_table_iter_next(&entries, &name, &number);)
        g_hash_table_insert(to, name, number);
}

static void copy_state(struct node *to, int to_state, const struct node *from, int from_state)
{
    if (from->entries[from_state])
        copy_entries(to->entries[to_state], from->entries[from_state]);
    else
        copy_bytes(to->bytes[to_state], from->bytes[from_state]);
}

/* Gives the number that a node has in `copy`, where `numbers` has those copied so far. */
static guint copy_node(struct sim_disk *copy, const struct node *node, guint *numbers);

static void renumber_entries(struct sim_disk *copy, const struct sim_disk *disk, GHashTable *table,
                             guint *numbers)
{
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(table), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next) {
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(table, name->data));
        g_hash_table_insert(table, name->data,
                            GUINT_TO_POINTER(copy_node(copy, node_at(disk, number), numbers)));
    }
}

static guint copy_node(struct sim_disk *copy, const struct node *node, guint *numbers)
{
    if (numbers[node->number] != G_MAXUINT)
        return numbers[node->number];
    struct node *twin = add_node(copy, node->entries[CACHED]);
    numbers[node->number] = twin->number;
    twin->flushed_end = node->flushed_end;
    twin->mode = node->mode;
    for (guint i = 0; i < node->writes->len; i++) {
        struct write write = *write_at(node, i);
        write.bytes = write.bytes ? g_bytes_ref(write.bytes) : NULL;
        g_array_append_val(twin->writes, write);
    }
    for (int state = 0; state < STATES; state++) {
        copy_state(twin, state, node, state);
        if (twin->entries[state])
            renumber_entries(copy, node->disk, twin->entries[state], numbers);
    }
    return twin->number;
}

/* Leaves out the nodes that are gone for good. */
static struct sim_disk *copy_disk(const struct sim_disk *disk)
{
    struct sim_disk *copy = empty_disk();
    guint *numbers = g_new(guint, disk->nodes->len);
    memset(numbers, 0xff, disk->nodes->len * sizeof *numbers);
    copy_node(copy, node_at(disk, 0), numbers);
    for (guint i = 0; i < disk->moves->len; i++) {
        struct move move = g_array_index(disk->moves, struct move, i);
        move.node = copy_node(copy, node_at(disk, move.node), numbers);
        move.from.folder = copy_node(copy, node_at(disk, move.from.folder), numbers);
        move.to.folder = copy_node(copy, node_at(disk, move.to.folder), numbers);
        g_array_append_val(copy->moves, move);
    }
    g_free(numbers);
    return copy;
}

static void cut_power(struct sim_disk *disk, GRand *dice)
{
    lose_moves(disk, dice);
    for (guint i = 0; i < disk->nodes->len; i++) {
        struct node *node = node_at(disk, i);
        if (node->writes->len > 0)
            tear(node, dice);
        copy_state(node, CACHED, node, DURABLE);
    }
}

/* `made` has the path of each node that is there already. */
static void make_real(struct node *node, const char *path, GHashTable *made)
{
    if (node->inode) {
        require(linkat(AT_FDCWD, g_hash_table_lookup(made, node), AT_FDCWD, path, 0) == 0);
        return;
    }
    g_hash_table_insert(made, node, g_strdup(path));
    if (node->bytes[CACHED]) {
        int fd =
            openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR | node->mode);
        write_real(fd, node->bytes[CACHED]);
        close(fd);
    } else {
        require(mkdirat(AT_FDCWD, path, S_IRWXU) == 0);
        GHashTableIter entries;
        g_hash_table_iter_init(&entries, node->entries[CACHED]);
        for (void *name, *number; g_hash_table_iter_next(&entries, &name, &number);)
            make_real(node_at(node->disk, GPOINTER_TO_UINT(number)), disk_path(path, name).text,
                      made);
    }
    bind_node(node, path);
}

struct sim_disk *sim_disk_crash(const struct sim_disk *disk, const char *root, GRand *dice)
{
    struct sim_disk *image = copy_disk(disk);
    if (dice)
        cut_power(image, dice);
    g_autoptr(GHashTable) made = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    make_real(node_at(image, 0), root, made);
    return image;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    return unlinkat(AT_FDCWD, path, kind == FTW_DP ? AT_REMOVEDIR : 0);
}

void sim_disk_remove_tree(const char *root)
{
    require(nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}
