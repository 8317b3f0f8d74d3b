/* Plays seeded mixes of everything that a log does, with jobs in any order and power cuts at any
 * moment, against a plain list of batches. */
#include "tests/unit/storage/log_rig.h"

#include <stdio.h>
#include <unistd.h>

enum { SEEDS = 24, STEPS = 1500, PRODUCERS = 3, MAX_RECORDS = 4, REMEMBERED = 5 };

struct model_batch {
    uint8_t *bytes; /* as stamped */
    int64_t timestamps[MAX_RECORDS];
    bool durable;
    uint64_t bytes_before;
};

static struct model_batch model[STEPS];
static int model_count;
static GRand *dice;
static int64_t highest_watermark;

static int below(int64_t limit)
{
    return g_rand_int_range(dice, 0, (int)limit);
}

static int64_t model_next_offset(void)
{
    return model_count ? batch_next_offset(model[model_count - 1].bytes) : 0;
}

/* The producer's batch that is `age` batches old, or NULL. */
static const uint8_t *batch_by(int64_t id, int age)
{
    for (int i = model_count - 1; i >= 0; i--)
        if (batch_producer_id(model[i].bytes) == id && age-- == 0)
            return model[i].bytes;
    return NULL;
}

static void append_new(void)
{
    static const uint8_t value[600] = {1, 2, 3};
    struct model_batch batch = {.durable = below(6) == 0};
    struct batch_builder builder = {0};
    for (int i = 0, records = 1 + below(MAX_RECORDS); i < records; i++) {
        batch.timestamps[i] = model_count * 4 + below(below(8) ? 20 : 400);
        uint32_t length = below(below(8) ? 20 : sizeof value);
        batch_builder_add(&builder,
                          &(struct batch_record){batch.timestamps[i], NULL, 0, value, length});
    }
    struct batch_producer producer = {.id = below(PRODUCERS + 1) - 1};
    const uint8_t *last = batch_by(producer.id, 0);
    if (last)
        producer.base_sequence = batch_base_sequence(last) + batch_record_count(last);
    batch.bytes = rig_keep(batch_builder_finish(&builder, producer.id < 0 ? NULL : &producer));

    struct log_appended appended;
    int result = below(2) ? rig_queue(rig.log, batch.bytes, batch.durable, &appended)
                          : log_append(rig.log, batch.bytes, batch.durable, rig.now_ms, &appended);
    if (result == LOG_WAIT || result == ERR_KAFKA_STORAGE_ERROR)
        return;
    assert_int_equal(result, ERR_NONE);
    assert_false(appended.duplicate);
    assert_int_equal(appended.base_offset, model_next_offset());
    if (model_count > 0)
        batch.bytes_before =
            model[model_count - 1].bytes_before + batch_size(model[model_count - 1].bytes);
    model[model_count++] = batch;
}

static void append_again(void)
{
    int age = below(REMEMBERED + 2);
    const uint8_t *first = batch_by(below(PRODUCERS), age);
    if (!first)
        return;
    uint8_t *copy = rig_keep(memcpy(malloc(batch_size(first)), first, batch_size(first)));
    struct log_appended appended;
    int result = log_append(rig.log, copy, below(2), rig.now_ms, &appended);
    assert_int_equal(result, age < REMEMBERED ? ERR_NONE : ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    if (result == ERR_NONE) {
        assert_true(appended.duplicate);
        assert_int_equal(appended.base_offset, batch_base_offset(first));
    }
}

static void write_queue(void)
{
    log_write(rig.log);
}

static void check_read(void)
{
    write_queue();
    if (rig.offsets->high_watermark == 0)
        return;
    int64_t reach = below(2) ? rig.offsets->high_watermark : least(rig.offsets->high_watermark, 9);
    int64_t offset = rig.offsets->high_watermark - 1 - below(reach);
    uint32_t max_bytes = below(below(2) ? 500 : 8000);
    struct log_read read;
    assert_int_equal(rig_read(offset, max_bytes, &read), ERR_NONE);

    int i = 0;
    while (batch_next_offset(model[i].bytes) <= offset)
        i++;
    uint32_t length = read.records.length;
    assert_int_equal(read.first_batch_bytes, batch_size(model[i].bytes));
    assert_int_equal(read.readable_from - (UINT64_C(1) << 60), model[i].bytes_before);
    assert_in_range(length, read.first_batch_bytes, greatest(max_bytes, read.first_batch_bytes));
    for (; read.records.length > 0; i++) {
        assert_true(batch_next_offset(model[i].bytes) <= rig.offsets->high_watermark);
        assert_true(read.records.length >= batch_size(model[i].bytes));
        assert_memory_equal(read.records.data, model[i].bytes, batch_size(model[i].bytes));
        slice_advance(&read.records, batch_size(model[i].bytes));
    }
    slice_release(&read.records);
    bool could_go_on = i < model_count &&
                       batch_base_offset(model[i].bytes) < rig.offsets->high_watermark &&
                       rig_segment_size(batch_base_offset(model[i].bytes)) < 0;
    if (could_go_on && length + batch_size(model[i].bytes) <= max_bytes)
        assert_true(max_bytes - length <= max_bytes / 16);
}

/* The first record at or after `timestamp`; with `highest`, the first of the greatest time. */
static struct log_found model_find(int64_t timestamp, bool highest)
{
    struct log_found found = {-1, -1, -1};
    for (int i = 0; i < model_count; i++) {
        const uint8_t *batch = model[i].bytes;
        if (batch_base_offset(batch) >= rig.offsets->high_watermark)
            break;
        for (int record = 0; record < batch_record_count(batch); record++) {
            int64_t time = model[i].timestamps[record];
            if (highest ? time > found.timestamp : found.offset < 0 && time >= timestamp)
                found = (struct log_found){batch_base_offset(batch) + record, time,
                                           batch_leader_epoch(batch)};
        }
    }
    return found;
}

static void check_time(void)
{
    write_queue();
    bool highest = below(4) == 0;
    int64_t timestamp = below(model_count * 4 + 400);
    struct log_found found = highest ? rig_find_max_time() : rig_find_time(timestamp);
    struct log_found expected = model_find(timestamp, highest);
    assert_int_equal(found.offset, expected.offset);
    assert_int_equal(found.timestamp, expected.timestamp);
    assert_int_equal(found.leader_epoch, expected.leader_epoch);
    if (found.offset >= 0)
        assert_int_equal(log_epoch_at(rig.log, found.offset), expected.leader_epoch);
}

static void step_a_job(void)
{
    if (rig_job_count(NULL) > 0)
        rig_step(below(rig_job_count(NULL)));
}

static void begin_checkpoint(void)
{
    log_checkpoint(rig.log, rig.now_ms);
}

static void let_time_pass(void)
{
    rig.now_ms += below(rig.config.segment_ms / 2);
}

static void fill_or_free_the_disk(void)
{
    disk_spy.max_file_bytes = below(4) ? UINT64_MAX : (uint64_t)below(rig.config.segment_bytes);
}

static void move_to_another_host(void)
{
    write_queue();
    struct log *log = rig.log;
    rig_detach(log);
    rig_limit_open_files(1 + below(4));
    rig.leader_epoch += below(2);
    rig_attach(log);
}

/* Keeps what was flushed, and zeroes, garbles or drops any of the rest. */
static size_t tear(char *bytes, size_t length, uint64_t spared_bytes)
{
    for (int tears = below(3); tears > 0 && length > spared_bytes; tears--) {
        size_t start = spared_bytes + below(least(length - spared_bytes, (size_t)1000));
        /* Whole headers, since nothing protects a leader epoch on its own. */
        size_t count = least(length - start, (size_t)BATCH_HEADER_BYTES + below(200));
        if (below(3) == 0)
            length = start;
        else
            memset(bytes + start, below(2) ? 0 : 0xee, count);
    }
    return length;
}

static void copy_what_survives(const char *name, void *image)
{
    struct disk_path path = disk_path(rig.path, name);
    char *bytes;
    size_t length;
    if (!g_file_get_contents(path.text, &bytes, &length, NULL))
        return;
    struct spared spared = {.bytes = length, .entry = true};
    if (segment_parse_name(name, SEGMENT_DATA, &(struct segment_name){0}))
        spared = disk_spy_spared(path.text);
    else if (segment_parse_name(name, SEGMENT_INDEX, &(struct segment_name){0}) && below(8) == 0)
        spared = (struct spared){0};
    if (spared.entry || below(2)) {
        int fd = disk_open(disk_path(image, name).text, DISK_EMPTIED);
        length = tear(bytes, length, spared.bytes);
        assert_int_equal(write(fd, bytes, length), length);
        disk_close(fd);
    }
    g_free(bytes);
}

static void reopen_with_at_least(int64_t offset)
{
    disk_spy_reset();
    rig.leader_epoch++;
    rig_open();
    assert_in_range(rig.offsets->next, offset, model_next_offset());
    while (model_next_offset() > rig.offsets->next)
        model_count--;
    highest_watermark = rig.offsets->next;
}

static void cut_the_power(void)
{
    struct disk_path image = disk_path(rig.root, "image");
    int64_t durable = rig.offsets->durable;
    assert_int_equal(disk_make_folder(image.text), 0);
    assert_int_equal(disk_list(rig.path, copy_what_survives, image.text), 0);
    write_queue();
    rig_abandon();
    rig_remove_folder(rig.path);
    assert_int_equal(disk_rename(image.text, rig.path), 0);
    reopen_with_at_least(durable);
}

static void restart(void)
{
    write_queue();
    if (below(2))
        rig_close();
    else
        rig_abandon();
    if (below(4) == 0)
        disk_remove(disk_path(rig.path, "checkpoint").text);
    reopen_with_at_least(model_next_offset());
}

static void check_offsets(void)
{
    const struct log_offsets *offsets = rig.offsets;
    assert_int_equal(offsets->next, model_next_offset());
    assert_true(offsets->durable <= offsets->written && offsets->written <= offsets->next);
    int64_t watermark = offsets->written;
    for (int i = model_count - 1; i >= 0; i--) {
        int64_t base_offset = batch_base_offset(model[i].bytes);
        if (model[i].durable && base_offset >= offsets->durable)
            watermark = least(watermark, base_offset);
    }
    assert_int_equal(offsets->high_watermark, watermark);
    assert_true(watermark >= highest_watermark);
    highest_watermark = watermark;
}

static void take_a_step(void)
{
    static const struct {
        void (*action)(void);
        int weight;
    } actions[] = {
        {append_new, 100},  {append_again, 15},         {write_queue, 30},
        {check_read, 25},   {check_time, 10},           {step_a_job, 50},
        {let_time_pass, 2}, {begin_checkpoint, 4},      {move_to_another_host, 1},
        {cut_the_power, 2}, {fill_or_free_the_disk, 3}, {restart, 1},
    };
    int total = 0;
    for (size_t i = 0; i < count_of(actions); i++)
        total += actions[i].weight;
    size_t chosen = 0;
    for (int left = below(total); left >= actions[chosen].weight; chosen++)
        left -= actions[chosen].weight;
    actions[chosen].action();
    check_offsets();
}

static void the_log_agrees_with_the_model(void **state)
{
    dice = g_rand_new_with_seed(GPOINTER_TO_UINT(*state));
    model_count = 0;
    highest_watermark = 0;
    rig.config.segment_bytes = below(3) ? 6 * KIB : 80 * KIB;
    rig.config.segment_ms = 50 * 1000;
    rig.config.index_interval_bytes = below(2) ? below(300) : below(5000);
    rig_limit_open_files(1 + below(4));
    rig_create();
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    write_queue();
    rig_finish(NULL);
    rig_expect_records_to(model_next_offset());
    g_rand_free(dice);
}

int main(void)
{
    static char names[SEEDS][64];
    struct CMUnitTest tests[SEEDS];
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        snprintf(names[seed], sizeof *names, "the_log_agrees_with_the_model_with_seed_%u", seed);
        tests[seed] = (struct CMUnitTest){names[seed], the_log_agrees_with_the_model, rig_set_up,
                                          rig_tear_down, GUINT_TO_POINTER(seed)};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
