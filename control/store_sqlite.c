/* The embedded store: one SQLite file in the data folder.
 *
 * It uses a rollback journal, so that what is committed is in that one file, and reading it writes
 * nothing. SQLite checks its own structure but not our bytes, so each record has a checksum.
 *
 * The journal's file stays between commits, and both files hold blocks beyond their ends, so that a
 * start or the deletion of a topic can commit on a full disk.
 */
#include "control/store.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/memory.h"
#include "storage/folder.h"

struct store {
    sqlite3 *database;
    char *path;
};

static const char options[] =
    "PRAGMA synchronous = EXTRA; PRAGMA journal_mode = PERSIST; PRAGMA temp_store = MEMORY";

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB NOT NULL, revision INTEGER NOT NULL,"
    "                      checksum INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TABLE store (revision INTEGER NOT NULL) STRICT;"
    "INSERT INTO store VALUES (0);"
    "COMMIT;";

#define SELECT_RECORDS "SELECT key, value, revision, checksum FROM records "

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static int damaged(const struct store *store, const char *cause, struct error *error)
{
    return error_set(error, "%s is damaged (%s); restore it from a backup", store->path, cause);
}

static int failed(const struct store *store, struct error *error)
{
    int code = sqlite3_errcode(store->database);
    const char *cause = sqlite3_errmsg(store->database);
    /* Our statements are fixed, so SQLITE_ERROR means that the tables are not as we made them. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return damaged(store, cause, error);
    int number = sqlite3_system_errno(store->database);
    if (number && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
        return error_set(error, "%s: %s: %s", store->path, cause, g_strerror(number));
    return error_set(error, "%s: %s", store->path, cause);
}

static int execute(struct store *store, const char *sql, struct error *error)
{
    return sqlite3_exec(store->database, sql, NULL, NULL, NULL) ? failed(store, error) : 0;
}

/* Binds `key`, unless it is NULL, to ?1. */
static sqlite3_stmt *prepare(struct store *store, const char *sql, const char *key,
                             struct error *error)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL) ||
        (key && sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC))) {
        failed(store, error);
        sqlite3_finalize(statement);
        return NULL;
    }
    return statement;
}

/* Returns 1 at a row, or 0 at the end. It passes on the failure of a prepare that gave NULL. */
static int step(struct store *store, sqlite3_stmt *statement, struct error *error)
{
    if (!statement)
        return -1;
    int code = sqlite3_step(statement);
    return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : failed(store, error);
}

static int64_t record_checksum(const char *key, const void *value, size_t length)
{
    return (int64_t)((uint64_t)checksum_crc32c(key, strlen(key)) << 32 |
                     checksum_crc32c(value, length));
}

/* Steps a SELECT_RECORDS. */
static int next_record(struct store *store, sqlite3_stmt *statement, struct arena *arena,
                       struct store_record *record, struct error *error)
{
    int result = step(store, statement, error);
    if (result <= 0)
        return result;
    const char *key = (const char *)sqlite3_column_text(statement, 0);
    const void *bytes = sqlite3_column_blob(statement, 1);
    size_t length = (size_t)sqlite3_column_bytes(statement, 1);
    char *value = arena_alloc(arena, length + 1);
    *(char *)(length ? mempcpy(value, bytes, length) : value) = 0;
    if (!key || record_checksum(key, value, length) != sqlite3_column_int64(statement, 3))
        return damaged(store, "a record does not match its checksum", error);
    *record = (struct store_record){arena_printf(arena, "%s", key), value, length,
                                    sqlite3_column_int64(statement, 2)};
    return 1;
}

int store_get(struct store *store, const char *key, struct arena *arena,
              struct store_record *record, struct error *error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(store, SELECT_RECORDS "WHERE key = ?1", key, error);
    *record = (struct store_record){.key = arena_printf(arena, "%s", key)};
    return next_record(store, statement, arena, record, error) < 0 ? -1 : 0;
}

int store_list(struct store *store, const char *prefix, struct arena *arena,
               struct store_record **records, int *count, struct error *error)
{
    g_autoptr(sqlite3_stmt) statement =
        prepare(store, SELECT_RECORDS "WHERE key >= ?1 ORDER BY key", prefix, error);
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct store_record));
    struct store_record record = {};
    int result;
    while ((result = next_record(store, statement, arena, &record, error)) > 0 &&
           g_str_has_prefix(record.key, prefix))
        g_array_append_val(list, record);
    if (result < 0)
        return -1;
    *records = arena_copy(arena, list->data, list->len * sizeof record);
    *count = (int)list->len;
    return 0;
}

/* The number that a statement gives, or 0 when it gives no row. */
static int64_t query_revision(struct store *store, const char *sql, const char *key,
                              struct error *error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(store, sql, key, error);
    int result = step(store, statement, error);
    return result > 0 ? sqlite3_column_int64(statement, 0) : result;
}

static int apply_write(struct store *store, const struct store_write *write, int64_t revision,
                       struct error *error)
{
    const char *sql = write->value ? "REPLACE INTO records VALUES (?1, ?2, ?3, ?4)"
                                   : "DELETE FROM records WHERE key = ?1";
    g_autoptr(sqlite3_stmt) statement = prepare(store, sql, write->key, error);
    if (statement && write->value &&
        (sqlite3_bind_blob64(statement, 2, write->value, write->length, SQLITE_STATIC) ||
         sqlite3_bind_int64(statement, 3, revision) ||
         sqlite3_bind_int64(statement, 4,
                            record_checksum(write->key, write->value, write->length))))
        return failed(store, error);
    return step(store, statement, error);
}

static int64_t apply(struct store *store, const struct store_transaction *transaction,
                     struct error *error)
{
    for (int i = 0; i < transaction->compare_count; i++) {
        const struct store_compare *compare = &transaction->compares[i];
        int64_t revision = query_revision(store, "SELECT revision FROM records WHERE key = ?1",
                                          compare->key, error);
        if (revision < 0 || revision != compare->revision)
            return revision < 0 ? -1 : STORE_CONFLICT;
    }
    int64_t revision = query_revision(
        store, "UPDATE store SET revision = revision + 1 RETURNING revision", NULL, error);
    if (revision <= 0)
        return revision < 0 ? -1 : damaged(store, "it has no revision", error);
    for (int i = 0; i < transaction->write_count; i++)
        if (apply_write(store, &transaction->writes[i], revision, error) < 0)
            return -1;
    return execute(store, "COMMIT", error) < 0 ? -1 : revision;
}

/* Where this fails, the next commit finds out whether there is room. */
static void reserve(const char *path, off_t bytes)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, bytes);
    close(fd);
}

/* Enough to write every record anew. Closing the file would drop SQLite's lock, if it held one. */
static void reserve_room(const struct store *store)
{
    enum { SPARE_BYTES = 64 * KIB, SPARE_DIVISOR = 4 };
    struct stat status;
    if (stat(store->path, &status) < 0)
        return;
    off_t bytes = status.st_size + status.st_size / SPARE_DIVISOR + SPARE_BYTES;
    g_autofree char *journal = g_strconcat(store->path, "-journal", NULL);
    reserve(journal, bytes);
    reserve(store->path, bytes);
}

int64_t store_commit(struct store *store, const struct store_transaction *transaction,
                     struct error *error)
{
    if (execute(store, "BEGIN IMMEDIATE", error) < 0)
        return -1;
    int64_t revision = apply(store, transaction, error);
    /* This fails when SQLite has already rolled back, and otherwise the next BEGIN reports it. */
    if (revision <= 0)
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    else
        reserve_room(store);
    return revision;
}

static int check(struct store *store, struct error *error)
{
    g_autoptr(sqlite3_stmt) statement = prepare(store, "PRAGMA integrity_check(1)", NULL, error);
    if (step(store, statement, error) < 0)
        return -1;
    if (g_strcmp0((const char *)sqlite3_column_text(statement, 0), "ok") != 0)
        return damaged(store, "it fails SQLite's integrity check", error);

    struct arena arena = {};
    struct store_record *records;
    int count;
    int result = store_list(store, "", &arena, &records, &count, error);
    arena_release(&arena);
    return result;
}

static int create_tables(struct store *store, struct error *error)
{
    return execute(store, schema, error);
}

/* Opens the file, which must exist, and then runs `first`. */
static struct store *connect_to(const char *path, int (*first)(struct store *, struct error *),
                                struct error *error)
{
    enum { BUSY_TIMEOUT_MS = 5000 }; /* for someone who is reading it with the sqlite3 command */
    struct store *store = memory_new(struct store);
    store->path = g_strdup(path);
    int result = sqlite3_open_v2(path, &store->database, SQLITE_OPEN_READWRITE, NULL) ||
                         sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS)
                     ? failed(store, error)
                     : execute(store, options, error);
    if (result == 0 && first(store, error) == 0)
        return store;
    store_close(store);
    return NULL;
}

/* It never starts with "file:", which SQLite would take for a URI. */
static char *file_path(const char *folder_path)
{
    g_autofree char *path = g_build_filename(folder_path, FOLDER_STORE_NAME, NULL);
    return g_path_is_absolute(path) ? g_steal_pointer(&path) : g_strconcat("./", path, NULL);
}

struct store *store_create(const char *folder_path, struct error *error)
{
    /* SQLite would take over a file that is there, and would let others read a new one. */
    g_autofree char *path = file_path(folder_path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        error_from_errno(error, "cannot create %s", path);
        return NULL;
    }
    close(fd);
    return connect_to(path, create_tables, error);
}

struct store *store_open(const char *folder_path, struct error *error)
{
    g_autofree char *path = file_path(folder_path);
    struct stat status;
    bool found = faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) == 0 && !stat(path, &status);
    if (found && status.st_size > 0)
        return connect_to(path, check, error);
    if (found) /* SQLite would take it for new, and remove its journal */
        error_set(error, "%s is damaged: it is empty; restore it from a backup", path);
    else if (errno == ENOENT)
        error_set(error, "%s is missing, and it lists the topics; restore it from a backup", path);
    else
        error_from_errno(error, "cannot open %s", path);
    return NULL;
}

void store_close(struct store *store)
{
    sqlite3_close(store->database);
    g_free(store->path);
    free(store);
}
