/* What the tests of the log share. */
#include "tests/unit/storage/log_rig.h"

#include <fcntl.h>
#include <float.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "storage/compressor.h"
#include "tests/unit/storage/crash.h"

enum { DAY_MS = 24 * 60 * 60 * 1000, DEFAULT_OPEN_FILES = 100 };

struct pending_job {
    struct job *job;
    const struct executor *executor;
    bool has_run;
};

struct rig rig;
static GArray *jobs;
static GPtrArray *batches;
static int captured_fd, real_stderr, descriptors_at_start;
static bool is_detached;

static void submit(struct executor *executor, struct job *job)
{
    struct pending_job pending = {.job = job, .executor = executor};
    g_array_append_val(jobs, pending);
}

static bool belongs(unsigned job_number, const struct executor *executor)
{
    return !executor || g_array_index(jobs, struct pending_job, job_number).executor == executor;
}

unsigned rig_job_count(const struct executor *executor)
{
    unsigned count = 0;
    for (unsigned i = 0; i < jobs->len; i++)
        count += belongs(i, executor);
    return count;
}

void rig_capture(bool captures)
{
    dup2(captures ? captured_fd : real_stderr, STDERR_FILENO);
}

void rig_step(unsigned job_number)
{
    struct pending_job *pending = &g_array_index(jobs, struct pending_job, job_number);
    void (*step)(struct job *) = pending->has_run ? pending->job->done : pending->job->run;
    struct job *job = pending->job;
    if (pending->has_run || !job->done)
        g_array_remove_index(jobs, job_number);
    else
        pending->has_run = true;
    CAPTURING(step(job));
}

void rig_finish_one(const struct executor *executor)
{
    assert_true(rig_job_count(executor) > 0);
    unsigned number = 0;
    while (!belongs(number, executor))
        number++;
    struct pending_job pending = g_array_index(jobs, struct pending_job, number);
    if (!pending.has_run && pending.job->done)
        rig_step(number);
    rig_step(number);
}

void rig_finish(const struct executor *executor)
{
    while (rig_job_count(executor) > 0)
        rig_finish_one(executor);
}

static void count_entry(const char *name, void *count)
{
    (void)name;
    ++*(int *)count;
}

int rig_open_descriptors(void)
{
    int count = 0;
    assert_int_equal(disk_list("/proc/self/fd", count_entry, &count), 0);
    return count - descriptors_at_start;
}

void rig_limit_open_files(uint32_t max_open_files)
{
    if (rig.host)
        log_host_free(rig.host);
    rig.host = log_host_new(
        &(struct log_host_options){.flushes = &rig.flushes,
                                   .files = &rig.files,
                                   .background = &rig.background,
                                   .max_open_files = max_open_files,
                                   .timers = &rig.timers,
                                   .cleaner = {&rig.cleaner, rig.key_memory_bytes, DBL_MAX}});
}

int rig_set_up(void **)
{
    rig = (struct rig){
        .root = sim_disk_scratch_folder(),
        .config =
            {.segment_bytes = RIG_SEGMENT_BYTES,
             .segment_ms = 7 * DAY_MS,
             .index_interval_bytes = 3 * RIG_BATCH_BYTES,
             .max_index_bytes = MIB,
             .producer_expiry_ms = DAY_MS,
             .retention = {.ms = -1, .bytes = -1},
             .compaction = {.tombstone_ms = DAY_MS,
                            .max_lag_ms = INT64_MAX,
                            .codec_levels = {[CODEC_GZIP] = 1, [CODEC_LZ4] = 9, [CODEC_ZSTD] = 1}}},
        .flushes.submit = submit,
        .files.submit = submit,
        .background.submit = submit,
        .cleaner.submit = submit,
        .key_memory_bytes = MIB,
        .now_ms = clock_wall_ms(),
    };
    rig.path = g_build_filename(rig.root, "topic-0", NULL);
    jobs = g_array_new(false, false, sizeof(struct pending_job));
    batches = g_ptr_array_new_with_free_func(free);
    rig_limit_open_files(DEFAULT_OPEN_FILES);
    disk_spy_reset();
    captured_fd = memfd_create("stderr", 0);
    real_stderr = dup(STDERR_FILENO);
    descriptors_at_start += rig_open_descriptors();
    return 0;
}

int rig_tear_down(void **)
{
    disk_spy_reset();
    if (rig.log) {
        log_write(rig.log);
        rig_abandon();
    }
    rig_finish(NULL);
    log_host_free(rig.host);
    timers_release(&rig.timers);
    int leaked = rig_open_descriptors();
    crash_forget();
    sim_disk_remove_tree(rig.root);
    close(captured_fd);
    close(real_stderr);
    g_array_unref(jobs);
    g_ptr_array_unref(batches);
    g_free(rig.root);
    g_free(rig.path);
    return leaked;
}

static void note_change(void *context)
{
    (void)context;
    rig.changes++;
    if (rig.on_change)
        rig.on_change();
}

static void note_detached(void *context)
{
    (void)context;
    is_detached = true;
}

void rig_attach(struct log *log)
{
    if (!log)
        fail_msg("%s", rig.error.text);
    rig.log = log;
    rig.offsets = log_offsets(log);
    log_attach(log, rig.host, rig.leader_epoch, note_change, NULL);
}

void rig_detach(struct log *log)
{
    is_detached = false;
    log_detach(log, note_detached);
    rig_finish(NULL);
    assert_true(is_detached);
    assert_int_equal(rig.compactions, 0);
    rig.log = NULL;
}

void rig_create(void)
{
    rig_attach(log_create(rig.path, &rig.config, &rig.error));
}

void rig_open(void)
{
    struct log *log;
    CAPTURING(log = log_open(rig.path, &rig.config, &rig.error));
    rig_attach(log);
}

void rig_close(void)
{
    struct log *log = rig.log;
    rig_detach(log);
    if (log_close(log, &rig.error) < 0)
        fail_msg("%s", rig.error.text);
}

void rig_abandon(void)
{
    struct log *log = rig.log;
    rig_detach(log);
    log_abandon(log);
}

void rig_checkpoint(void)
{
    log_checkpoint(rig.log, rig.now_ms);
    rig_finish(NULL);
}

static void add_to_fingerprint(const char *name, void *fingerprint)
{
    char *contents;
    size_t length;
    if (!g_file_get_contents(disk_path(rig.path, name).text, &contents, &length, NULL))
        return;
    GBytes *bytes = g_bytes_new_take(contents, length);
    *(uint64_t *)fingerprint += (uint64_t)g_str_hash(name) * g_bytes_hash(bytes);
    g_bytes_unref(bytes);
}

void rig_expect_refusal(const char *text)
{
    uint64_t before = 0, after = 0;
    struct log *log;
    disk_list(rig.path, add_to_fingerprint, &before);
    CAPTURING(log = log_open(rig.path, &rig.config, &rig.error));
    assert_null(log);
    if (!strstr(rig.error.text, text))
        fail_msg("\"%s\" is not in: %s", text, rig.error.text);
    disk_list(rig.path, add_to_fingerprint, &after);
    assert_int_equal(before, after);
}

uint8_t *rig_keep(uint8_t *batch)
{
    g_ptr_array_add(batches, batch);
    return batch;
}

uint8_t *rig_batch(uint32_t bytes, int64_t timestamp)
{
    struct batch_builder builder = {};
    char *value = g_strnfill(bytes, 'v');
    struct batch_record record = {
        .timestamp = timestamp, .value = value, .value_length = bytes - BATCH_HEADER_BYTES};
    while (batch_builder_size_with(&builder, &record) > bytes)
        record.value_length--;
    batch_builder_add(&builder, &record);
    g_free(value);
    return rig_keep(batch_builder_finish(&builder, NULL));
}

uint8_t *rig_batch_from(struct batch_producer producer, int records)
{
    struct batch_builder builder = {};
    for (int i = 0; i < records; i++)
        batch_builder_add(&builder, &(struct batch_record){.timestamp = rig.now_ms});
    return rig_keep(batch_builder_finish(&builder, &producer));
}

static bool waited(int result)
{
    if (result == LOG_WAIT)
        rig_finish_one(rig_job_count(&rig.files) > 0 ? &rig.files : NULL);
    return result == LOG_WAIT;
}

/* A roll may wait for a flush, which waits for the queue to be written. */
static bool waited_to_append(struct log *log, int result)
{
    if (result == LOG_WAIT && rig_job_count(NULL) == 0)
        log_write(log);
    return waited(result);
}

int rig_queue(struct log *log, uint8_t *batch, bool durable, struct log_appended *appended)
{
    int result;
    do
        result = log_append(log, batch, durable, rig.now_ms, appended);
    while (waited_to_append(log, result));
    return result;
}

int rig_read(int64_t offset, uint32_t max_bytes, struct log_read *read)
{
    int result;
    do
        CAPTURING(result = log_read(rig.log, offset, max_bytes, read));
    while (waited(result));
    return result;
}

struct log_found rig_find_time(int64_t timestamp)
{
    struct log_found found;
    while (waited(log_find_time(rig.log, timestamp, &found)))
        continue;
    assert_int_equal(log_find_time(rig.log, timestamp, &found), ERR_NONE);
    return found;
}

static int64_t max_time(void)
{
    int64_t timestamp;
    while (waited(log_max_time(rig.log, &timestamp)))
        continue;
    assert_int_equal(log_max_time(rig.log, &timestamp), ERR_NONE);
    return timestamp;
}

/* The jobs that it waits for may change the log, and the answer is for the log as they leave it. */
struct log_found rig_find_max_time(void)
{
    struct log_found found;
    int changes;
    do {
        changes = rig.changes;
        int64_t timestamp = max_time();
        found = timestamp < 0 ? (struct log_found){-1, -1, -1} : rig_find_time(timestamp);
    } while (changes != rig.changes);
    return found;
}

struct log_appended rig_append(uint8_t *batch, bool durable)
{
    struct log_appended appended;
    assert_int_equal(rig_queue(rig.log, batch, durable, &appended), ERR_NONE);
    CAPTURING(log_write(rig.log));
    return appended;
}

void rig_fill(int count)
{
    for (int i = 0; i < count; i++)
        rig_append(rig_batch(RIG_BATCH_BYTES, rig.now_ms), false);
}

int rig_delete_below(int64_t offset)
{
    int result;
    do
        result = log_delete_below(rig.log, offset);
    while (waited(result));
    return result;
}

void rig_expire(void)
{
    CAPTURING(log_expire(rig.log, rig.now_ms));
}

static void note_compaction_ended(void *context)
{
    (void)context;
    assert_true(rig.compactions-- > 0);
}

bool rig_start_compaction(void)
{
    bool started = log_compact(rig.log, rig.now_ms, note_compaction_ended);
    rig.compactions += started;
    return started;
}

int rig_compact(void)
{
    enum { ENDLESS = 2000 };
    int passes = 0;
    for (rig_finish(NULL); rig_start_compaction() || rig_job_count(NULL) > 0; rig_finish(NULL)) {
        passes += rig.compactions;
        assert_true(passes < ENDLESS);
    }
    return passes;
}

uint8_t *rig_compress(const uint8_t *batch, enum codec codec)
{
    struct compressor *compressor = compressor_new();
    compressor_start(compressor, codec, rig.config.compaction.codec_levels[codec], INT32_MAX);
    compressor_add(compressor, (struct chunk){batch + BATCH_HEADER_BYTES,
                                              batch_size(batch) - BATCH_HEADER_BYTES});
    const uint8_t *packed = compressor_finish(compressor, batch);
    uint8_t *copy = rig_keep(memcpy(malloc(batch_size(packed)), packed, batch_size(packed)));
    compressor_free(compressor);
    return copy;
}

void rig_expect_records_to(int64_t next_offset)
{
    assert_int_equal(rig.offsets->high_watermark, next_offset);
    int64_t offset = rig.offsets->start;
    while (offset < next_offset) {
        struct log_read read;
        assert_int_equal(rig_read(offset, UINT32_MAX, &read), ERR_NONE);
        assert_true(read.records.length > 0);
        for (; read.records.length; slice_advance(&read.records, batch_size(read.records.data))) {
            assert_true(batch_crc_matches(read.records.data));
            assert_int_equal(batch_base_offset(read.records.data), offset);
            offset = batch_next_offset(read.records.data);
        }
        slice_release(&read.records);
    }
    assert_int_equal(offset, next_offset);
}

struct disk_path rig_file(int64_t base_offset, const char *suffix)
{
    return segment_offset_path(rig.path, base_offset, suffix);
}

int rig_count_files(const char *suffix)
{
    g_autoptr(GDir) folder = g_dir_open(rig.path, 0, NULL);
    int count = 0;
    for (const char *name; (name = g_dir_read_name(folder));)
        count += g_str_has_suffix(name, suffix);
    return count;
}

int64_t rig_segment_size(int64_t base_offset)
{
    return disk_size(rig_file(base_offset, SEGMENT_DATA).text);
}

void rig_overwrite(const char *path, uint64_t position, uint8_t value, size_t count)
{
    int fd = disk_open(path, DISK_OR_CREATE);
    char *bytes = g_strnfill(count, (char)value);
    assert_int_equal(pwrite(fd, bytes, count, position), count);
    g_free(bytes);
    disk_close(fd);
}

bool rig_logged(const char *text)
{
    char lines[16 * KIB] = {};
    lseek(captured_fd, 0, SEEK_SET);
    assert_true(read(captured_fd, lines, sizeof lines - 1) >= 0);
    lseek(captured_fd, 0, SEEK_END);
    return strstr(lines, text);
}
