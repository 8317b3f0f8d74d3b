/* The input is the life of a log and its journal, damage to their files, and whether checksums are
 * then forged to match. The start that follows must refuse with a reason, or give a log that works.
 *
 * Unless checksums were forged: damage to derived files alone is never refused, one fault never
 * shortens what was acknowledged, and intact segments give back exactly what was appended.
 */
#include <fcntl.h>
#include <float.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/checksum.h"
#include "common/clock.h"
#include "storage/batch_builder.h"
#include "storage/journal_format.h"
#include "storage/log.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_STEPS = 48, MOST_FAULTS = 6, SEGMENT_BYTES = 1000, PRODUCERS = 2, DAY_MS = 86400000 };
enum step { APPEND, END_TRANSACTION, CHECKPOINT, DELETE_BELOW, COMPACT, STOP, CRASH, STEP_COUNT };
enum append_choice { DURABLE = 1, IDEMPOTENT = 2, TRANSACTIONAL = 4, OTHER_PRODUCER = 8 };
enum fault { ADD_TO_BYTE, OVERWRITE, ZERO, TRUNCATE, LENGTHEN, REMOVE, FAULT_COUNT };

static GQueue jobs;
static char *log_path;

static struct world {
    struct timers timers;
    struct log_host *host;
    struct journal *journal;
    struct log *log;
    int32_t generation;
    int32_t sequences[PRODUCERS];
    GPtrArray *batches; /* by offset */
    int64_t acknowledged;
    bool was_compacted;

    int faults;
    bool has_lost_data, is_more_than_derived, is_forged;
} world;

static void submit([[maybe_unused]] struct executor *executor, struct job *job)
{
    g_queue_push_tail(&jobs, job);
}

static struct executor executor = {submit};

/* False when there was none. */
static bool run_jobs(void)
{
    bool had_any = jobs.length > 0;
    for (struct job *job; (job = g_queue_pop_head(&jobs));) {
        void (*done)(struct job *) = job->done;
        job->run(job);
        if (done)
            done(job);
    }
    return had_any;
}

#define WHEN_READY(call)                       \
    ({                                         \
        int outcome;                           \
        while ((outcome = (call)) == LOG_WAIT) \
            require(run_jobs());               \
        outcome;                               \
    })

static void ignore([[maybe_unused]] void *context)
{
}

static struct log *open_log(struct journal_key key, struct error *error)
{
    static const struct log_config config = {
        .segment_bytes = SEGMENT_BYTES,
        .segment_ms = DAY_MS,
        .index_interval_bytes = SEGMENT_BYTES / 4,
        .max_index_bytes = MIB,
        .producer_expiry_ms = DAY_MS,
        .retention = {.ms = -1, .bytes = -1},
        .compaction = {.enabled = true, .max_lag_ms = INT64_MAX}};
    if (key.generation == 0)
        return log_create(log_path, &config, error);
    key.generation--;
    int64_t acknowledged = 0;
    if (journal_replay(world.journal, key, log_path, &acknowledged, error) < 0)
        return NULL;
    return log_recover(log_path, &config, acknowledged, error);
}

static bool start(bool salvage)
{
    struct error error = {};
    struct journal_key key = {.topic_id = {{1}}, .generation = world.generation};
    struct journal_options options = {.expected = key.generation > 0,
                                      .salvage = salvage,
                                      .first_bytes = JOURNAL_LEAST_BYTES,
                                      .most_bytes = JOURNAL_LEAST_BYTES,
                                      .in_place_bytes = SEGMENT_BYTES};
    world.journal = journal_open(fuzz_scratch_folder(), &options, &error);
    world.log = world.journal ? open_log(key, &error) : NULL;
    if (!world.log) {
        require(*error.text);
        if (world.journal)
            journal_abandon(world.journal);
        return false;
    }
    log_join_journal(world.log, world.journal, key);
    require(journal_start(world.journal, &error) == 0);
    log_attach(world.log, world.host, world.generation++, ignore, NULL);
    return true;
}

static void stop(bool cleanly)
{
    struct error error;
    run_jobs();
    log_detach(world.log, ignore);
    run_jobs();
    if (cleanly) {
        bool failed = log_close(world.log, &error) < 0;
        failed |= journal_close(world.journal, &error) < 0;
        require(!failed || world.faults > 0);
    } else {
        log_abandon(world.log);
        journal_abandon(world.journal);
    }
    run_jobs();
}

static int append(uint8_t *batch, bool durable)
{
    struct log_appended appended;
    int result = WHEN_READY(log_append(world.log, batch, durable, clock_wall_ms(), &appended));
    if (result == ERR_NONE)
        log_write(world.log);
    run_jobs();
    if (result != ERR_NONE || appended.duplicate) {
        free(batch);
        return result;
    }
    require(world.faults > 0 || appended.base_offset == world.batches->len);
    g_ptr_array_add(world.batches, batch);
    if (durable && !log_is_offline(world.log)) {
        require(log_offsets(world.log)->durable == appended.next_offset);
        world.acknowledged = appended.next_offset;
    }
    return result;
}

static int append_record(uint8_t choices, uint8_t size)
{
    static const uint8_t value[UINT8_MAX];
    struct batch_builder builder = {};
    uint8_t key = size % 4;
    batch_builder_add(&builder, &(struct batch_record){size, &key, 1, value, size});
    int id = (choices & OTHER_PRODUCER) != 0;
    if (!(choices & (IDEMPOTENT | TRANSACTIONAL)))
        return append(batch_builder_finish(&builder, NULL), choices & DURABLE);
    struct batch_producer producer = {id, 0, world.sequences[id],
                                      choices & TRANSACTIONAL ? BATCH_TRANSACTIONAL : 0};
    int result = append(batch_builder_finish(&builder, &producer), choices & DURABLE);
    world.sequences[id] += result == ERR_NONE;
    return result;
}

static void take_step(struct input *input)
{
    uint8_t choice = input_byte(input), number = input_byte(input);
    enum step step = choice % STEP_COUNT;
    if (step == APPEND) {
        append_record(choice / STEP_COUNT, number);
    } else if (step == END_TRANSACTION) {
        uint8_t *batch = g_malloc(MARKER_BYTES);
        marker_build(&(struct marker){number % PRODUCERS, .commit = number & 2}, 1, batch);
        append(batch, true);
    } else if (step == CHECKPOINT) {
        log_checkpoint(world.log, clock_wall_ms());
    } else if (step == DELETE_BELOW) {
        WHEN_READY(log_delete_below(world.log, number % MOST_STEPS));
    } else if (step == COMPACT) {
        world.was_compacted |= log_compact(world.log, clock_wall_ms(), ignore);
    } else {
        stop(step == STOP);
        require(start(false) && log_offsets(world.log)->next == world.batches->len);
    }
    run_jobs();
}

static void forge_checksums(const char *path, uint8_t *bytes, size_t length)
{
    if (strstr(path, "/" JOURNAL_NAME "/")) {
        enum { ID = 8, SEQUENCE = 24, BODY_BYTES = 32 };
        for (size_t at = 0; at + JOURNAL_HEADER_BYTES <= length; at += JOURNAL_BLOCK_BYTES) {
            uint8_t *frame = bytes + at;
            uint32_t body_bytes = load_be32(frame + BODY_BYTES);
            struct uuid id;
            memcpy(id.bytes, frame + ID, sizeof id.bytes);
            if (*frame && body_bytes <= length - at - JOURNAL_HEADER_BYTES)
                journal_frame_finish(frame, id, load_be64(frame + SEQUENCE), body_bytes);
        }
    } else if (g_str_has_suffix(path, ".log")) {
        for (size_t at = 0;
             at + BATCH_HEADER_BYTES <= length && batch_size(bytes + at) >= BATCH_HEADER_BYTES &&
             batch_size(bytes + at) <= length - at;
             at += batch_size(bytes + at))
            batch_update_crc(bytes + at);
    } else if (length >= sizeof(uint32_t)) {
        length -= sizeof(uint32_t);
        store_be32(bytes + length, checksum_crc32c(bytes, length));
    }
}

static void damage_bytes(GByteArray *file, enum fault fault, struct input *input)
{
    /* The ring has something only at the start of each block. */
    size_t position = input_byte(input) % 8 * JOURNAL_BLOCK_BYTES * (file->len > SEGMENT_BYTES * 8);
    position = (position + input_number(input, 2) % SEGMENT_BYTES) % greatest(file->len, 1U);
    uint8_t number = input_byte(input);
    size_t room = file->len - position;
    struct input raw = input_take(input, fault == OVERWRITE || fault == LENGTHEN ? number % 80 : 0);
    if (fault == LENGTHEN)
        g_byte_array_append(file, raw.bytes, raw.length);
    else if (room > 0 && fault == ADD_TO_BYTE)
        file->data[position] += number;
    else if (room > 0 && fault == OVERWRITE)
        memcpy(file->data + position, raw.bytes, least(raw.length, room));
    else if (room > 0 && fault == ZERO)
        memset(file->data + position, 0, least((size_t)number * 8, room));
    else
        g_byte_array_set_size(file, position);
}

static void damage_file(const char *path, struct input *input)
{
    enum fault fault = input_byte(input) % FAULT_COUNT;
    world.faults++;
    world.has_lost_data |= !strstr(path, "/" JOURNAL_NAME "/") &&
                           !g_str_has_suffix(path, ".index") &&
                           !g_str_has_suffix(path, "/checkpoint");
    world.is_more_than_derived |= !g_str_has_suffix(path, ".index");
    if (fault == REMOVE) {
        require(unlink(path) == 0);
        return;
    }
    char *contents;
    gsize length;
    require(g_file_get_contents(path, &contents, &length, NULL));
    g_autoptr(GByteArray) file = g_byte_array_new_take((uint8_t *)contents, length);
    damage_bytes(file, fault, input);
    if (world.is_forged)
        forge_checksums(path, file->data, file->len);
    require(g_file_set_contents_full(path, (char *)file->data, file->len, G_FILE_SET_CONTENTS_NONE,
                                     0600, NULL));
}

static void damage(struct input *input)
{
    g_autofree char *pattern = g_build_filename(fuzz_scratch_folder(), "*", "*", NULL);
    glob_t files;
    if (glob(pattern, 0, NULL, &files) == 0)
        damage_file(files.gl_pathv[input_byte(input) % files.gl_pathc], input);
    globfree(&files);
}

/* Returns the offset after them. */
static int64_t check_batches(struct slice records, int64_t offset)
{
    for (size_t at = 0; at < records.length; at += batch_size(records.data + at)) {
        const uint8_t *batch = records.data + at;
        require(batch_size(batch) <= records.length - at && batch_crc_matches(batch));
        require(batch_base_offset(batch) >= offset);
        require(world.was_compacted ||
                memcmp(batch, world.batches->pdata[offset], batch_size(batch)) == 0);
        offset = batch_next_offset(batch);
    }
    return offset;
}

static void read_everything(void)
{
    const struct log_offsets *offsets = log_offsets(world.log);
    bool is_intact = !world.has_lost_data && !world.is_forged;
    require(offsets->start <= offsets->last_stable && offsets->last_stable <= offsets->next);
    require(offsets->high_watermark == offsets->next);
    require(!is_intact || offsets->next == world.batches->len);
    int64_t offset = offsets->start;
    for (int i = 0; i < MOST_STEPS && offset < offsets->next; i++) {
        struct log_read read;
        int result = WHEN_READY(log_read(world.log, offset, SEGMENT_BYTES / 3, &read));
        require(result == ERR_NONE || !is_intact);
        if (result != ERR_NONE)
            break;
        offset =
            is_intact && read.records.length ? check_batches(read.records, offset) : offset + 1;
        slice_release(&read.records);
    }
    struct log_found found;
    WHEN_READY(log_find_time(world.log, 100, &found));
}

static void check_recovered_log(void)
{
    bool may_be_short = world.is_forged || (world.faults > 1 && world.has_lost_data);
    require(may_be_short || log_offsets(world.log)->next >= world.acknowledged);
    read_everything();
    int result = append_record(DURABLE, 1);
    require(result == ERR_NONE || world.has_lost_data || world.is_forged);
    int64_t end = log_offsets(world.log)->durable;
    log_compact(world.log, clock_wall_ms(), ignore);
    stop(false);
    if (!start(false)) {
        require(world.has_lost_data || world.is_forged);
        return;
    }
    require(world.is_forged || log_offsets(world.log)->next >= end);
    stop(true);
}

void fuzz_start(void)
{
    log_path = g_build_filename(fuzz_scratch_folder(), "topic-0", NULL);
}

void fuzz_one(struct input input)
{
    enum { STOPS_CLEANLY = 1, FORGES = 2, SALVAGES = 4 };
    world = (struct world){.batches = g_ptr_array_new_with_free_func(free)};
    world.host =
        log_host_new(&(struct log_host_options){.flushes = &executor,
                                                .files = &executor,
                                                .background = &executor,
                                                .max_open_files = 4,
                                                .timers = &world.timers,
                                                .cleaner = {&executor, 64 * KIB, DBL_MAX}});
    uint8_t choices = input_byte(&input);
    struct input life = input_take(&input, input_byte(&input) % MOST_STEPS * 2);
    require(start(false));
    while (life.length > 0)
        take_step(&life);
    stop(choices & STOPS_CLEANLY);

    world.is_forged = (choices & FORGES) && input.length > 0;
    for (int i = 0; i < MOST_FAULTS && input.length > 0; i++)
        damage(&input);
    if (start(choices & SALVAGES))
        check_recovered_log();
    else
        require(world.is_more_than_derived);

    log_host_free(world.host);
    run_jobs();
    timers_release(&world.timers);
    g_ptr_array_unref(world.batches);
    fuzz_remove_tree(fuzz_scratch_folder());
    require(mkdir(fuzz_scratch_folder(), 0700) == 0);
}

#define RECORD(choices, size) APPEND + (choices) * STEP_COUNT, (size)

void fuzz_make_seeds(void)
{
    static const uint8_t life[] = {RECORD(DURABLE, 250),
                                   RECORD(IDEMPOTENT, 200),
                                   RECORD(TRANSACTIONAL | OTHER_PRODUCER, 201),
                                   END_TRANSACTION,
                                   1,
                                   RECORD(DURABLE, 250),
                                   RECORD(0, 250),
                                   CHECKPOINT,
                                   0,
                                   RECORD(DURABLE | TRANSACTIONAL, 250),
                                   RECORD(DURABLE, 9),
                                   END_TRANSACTION,
                                   2,
                                   COMPACT,
                                   0,
                                   DELETE_BELOW,
                                   1,
                                   CRASH,
                                   0,
                                   RECORD(DURABLE, 99),
                                   RECORD(DURABLE, 99)};
    for (int i = 0; i < 48; i++) {
        uint8_t steps = sizeof life / 2 - (i % 3) * 3;
        g_autoptr(GByteArray) seed = g_byte_array_new();
        g_byte_array_append(seed, (uint8_t[]){i % 8, steps}, 2);
        g_byte_array_append(seed, life, 2 * steps);
        g_byte_array_append(seed, (uint8_t[]){i / 4, i % 5, 1, 0, 70, 1}, 6);
        fuzz_add_seed(seed->data, seed->len);
    }
}
