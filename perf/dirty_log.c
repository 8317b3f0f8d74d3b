/* A dirty log. A record's key follows from its offset, in no order that a cache could use. */
#include "perf/dirty_log.h"

#include <glib.h>
#include <inttypes.h>

#include "common/bytes.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/wire/apis.h"
#include "perf/readers.h"
#include "storage/batch_builder.h"
#include "storage/records_cursor.h"

enum {
    /* The most that a record takes beyond its key and value. */
    RECORD_FRAMING_BYTES = 16,
    /* A record this far ahead of the others ends the segment, and is not yet refused. */
    ROLLING_LEAD_MS = 20 * 60 * 1000,
    /* A broker flushes a segment that has ended. That is no part of compacting it. */
    FLUSH_MS_PER_MIB = 3,
    RESOURCE_TOPIC = 2,
    FETCH_BYTES = 4 * MIB,
};

static const char *TOPIC_CONFIGS[] = {"cleanup.policy=delete", "segment.ms=600000", NULL};

static int64_t key_at(const struct dirty_log *log, uint64_t offset)
{
    uint64_t mixed = offset * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return (int64_t)((mixed >> 32) % log->key_count);
}

static struct batch_record record_of(struct dirty_log *log, int64_t key, int64_t timestamp)
{
    store_be64(log->content, key);
    return (struct batch_record){timestamp, log->content, sizeof key, log->content + sizeof key,
                                 log->workload->record_bytes - sizeof key};
}

static int write_batch(struct dirty_log *log, struct batch_builder *builder, struct error *error)
{
    struct engine *engine = log->engine;
    g_autofree uint8_t *batch = batch_builder_finish(builder, NULL);
    struct produce_request_partition write = {0, {.data = batch, .length = batch_size(batch)}};
    struct produce_request_topic topic = {wire_string_from(log->topic.name), log->topic.id,
                                          .partitions = {&write, 1}};
    struct produce_request request = {.acks = log->workload->acks,
                                      .timeout_ms = engine->timeout_ns / MILLISECOND_NS,
                                      .topics = {&topic, 1}};
    for (uint64_t deadline_ns = engine->now_ns + engine->timeout_ns;;) {
        struct produce_response reply = {};
        if (channel_call(&log->channel, &request, &reply, error) < 0)
            return -1;
        if (reply.topics.count != 1 || reply.topics.items->partitions.count != 1)
            return error_set(error, "the reply to Produce is not about one partition");
        const struct produce_response_partition *answer = reply.topics.items->partitions.items;
        if (!answer->error_code)
            return 0;
        if (!scratch_topic_is_settling(answer->error_code) || engine->now_ns > deadline_ns)
            return channel_refusal(&log->channel, answer->error_code, answer->error_message, error);
        if (engine_pause(engine, ENGINE_RETRY_MS, error) < 0)
            return -1;
    }
}

static int change_setting(struct dirty_log *log, const char *name, const char *value,
                          struct error *error)
{
    struct incremental_alter_configs_request_config setting = {.name = wire_string_from(name),
                                                               .value = wire_string_from(value)};
    struct incremental_alter_configs_request_resource topic = {
        RESOURCE_TOPIC, wire_string_from(log->topic.name), {&setting, 1}};
    struct incremental_alter_configs_request request = {.resources = {&topic, 1}};
    struct incremental_alter_configs_response reply = {};
    struct wire_header before = log->channel.header;
    if (channel_select(&log->channel, &wire_incremental_alter_configs, 0, ANY_VERSION, error) < 0 ||
        channel_call(&log->channel, &request, &reply, error) < 0)
        return -1;
    log->channel.header = before;
    if (reply.resources.count != 1)
        return error_set(error, "the reply to IncrementalAlterConfigs is not about one topic");
    const struct alter_configs_response_resource *answer = reply.resources.items;
    return answer->error_code
               ? channel_refusal(&log->channel, answer->error_code, answer->error_message, error)
               : 0;
}

/* Ends the segment with one more record, whether the broker goes by timestamps or by its clock. */
static int roll(struct dirty_log *log, struct error *error)
{
    if (change_setting(log, "segment.ms", "1", error) < 0 ||
        engine_pause(log->engine, ENGINE_RETRY_MS, error) < 0)
        return -1;
    struct batch_builder builder = {};
    struct batch_record last = record_of(log, log->key_count, clock_wall_ms() + ROLLING_LEAD_MS);
    batch_builder_add(&builder, &last);
    return write_batch(log, &builder, error);
}

static int write_records(struct dirty_log *log, int64_t total, struct error *error)
{
    int64_t now_ms = clock_wall_ms();
    struct batch_builder builder = {};
    for (int64_t offset = 0; offset < total; offset++) {
        int64_t key = key_at(log, offset);
        log->survivor_count += log->last_offsets[key] < 0;
        log->last_offsets[key] = offset;
        struct batch_record record = record_of(log, key, now_ms);
        batch_builder_add(&builder, &record);
        if (offset + 1 < total &&
            batch_builder_size_with(&builder, &record) <= (uint64_t)log->workload->batch_bytes)
            continue;
        log->tally.requests++;
        log->tally.records += builder.record_count;
        log->tally.bytes += builder.length;
        if (write_batch(log, &builder, error) < 0)
            return -1;
    }
    return roll(log, error);
}

int dirty_log_fill(struct dirty_log *log, struct engine *engine, const struct address *bootstrap,
                   const struct workload *workload, struct error *error)
{
    int64_t total = least(workload->log_bytes, workload->max_bytes) /
                    (workload->record_bytes + RECORD_FRAMING_BYTES);
    *log = (struct dirty_log){.engine = engine,
                              .workload = workload,
                              .content = memory_alloc(workload->record_bytes),
                              .key_count = greatest(total / workload->writes_per_key, INT64_C(1))};
    log->last_offsets = memory_zeroed(log->key_count, sizeof *log->last_offsets);
    memset(log->last_offsets, -1, log->key_count * sizeof *log->last_offsets);
    for (int64_t i = 0; i < workload->record_bytes; i++)
        log->content[i] = g_random_int();

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, TOPIC_CONFIGS);
    if (workload->topic_configs)
        g_strv_builder_addv(builder, (const char **)workload->topic_configs);
    g_auto(GStrv) configs = g_strv_builder_end(builder);
    struct workload shape = *workload;
    shape.topic_configs = configs;
    if (scratch_topic_create(&log->topic, engine, bootstrap, &shape, error) < 0 ||
        scratch_topic_connect(&log->topic, log->topic.leaders, &wire_produce, engine, &log->channel,
                              error) < 0 ||
        write_records(log, total, error) < 0)
        return -1;
    return engine_pause(engine, log->tally.bytes / MIB * FLUSH_MS_PER_MIB, error);
}

static int ask_size(struct dirty_log *log, int64_t *bytes, struct error *error)
{
    int32_t index = 0;
    struct describe_log_dirs_request_topic topic = {wire_string_from(log->topic.name), {&index, 1}};
    struct describe_log_dirs_request request = {{&topic, 1}};
    struct describe_log_dirs_response reply = {};
    if (channel_call(&log->channel, &request, &reply, error) < 0)
        return -1;
    if (reply.error_code)
        return channel_refusal(&log->channel, reply.error_code, (struct wire_string){}, error);
    for (int32_t i = 0; i < reply.results.count; i++) {
        struct describe_log_dirs_response_topic_array topics = reply.results.items[i].topics;
        if (topics.count == 1 && topics.items->partitions.count == 1) {
            *bytes = topics.items->partitions.items->partition_size;
            return 0;
        }
    }
    return error_set(error, "the reply to DescribeLogDirs does not list the partition");
}

int dirty_log_compact(struct dirty_log *log, struct error *error)
{
    struct engine *engine = log->engine;
    int64_t clean_bytes =
        (log->survivor_count + 1) * (log->workload->record_bytes + RECORD_FRAMING_BYTES) +
        (int64_t)(log->tally.requests + 1) * BATCH_HEADER_BYTES;
    if (change_setting(log, "cleanup.policy", "compact", error) < 0 ||
        channel_select(&log->channel, &wire_describe_log_dirs, 0, ANY_VERSION, error) < 0)
        return -1;
    for (uint64_t deadline_ns = engine->now_ns + engine->timeout_ns;;) {
        int64_t bytes = 0;
        if (engine_pause(engine, ENGINE_RETRY_MS, error) < 0 || ask_size(log, &bytes, error) < 0)
            return -1;
        if (bytes <= clean_bytes)
            return 0;
        if (engine->now_ns > deadline_ns)
            return error_set(error,
                             "the log still has %" PRId64 " bytes, of which %" PRId64 " may stay; "
                             "lower the broker's log.cleaner.backoff.ms, or raise --timeout",
                             bytes, clean_bytes);
    }
}

/* Counts down `missing`. A record ends with its value and a count of no headers. */
static int check_batch(struct dirty_log *log, const uint8_t *batch, int64_t *missing,
                       struct error *error)
{
    if (batch_size(batch) < BATCH_HEADER_BYTES || !batch_crc_matches(batch) || batch_codec(batch))
        return error_set(error, "a compacted batch is damaged or compressed");
    struct records_cursor cursor = cursor_open_plain(batch);
    for (int32_t i = 0; i < batch_record_count(batch); i++) {
        const uint8_t *start = cursor.at;
        struct record_outline outline;
        if (!cursor_record(&cursor, &outline))
            return error_set(error, "a compacted batch has a malformed record");
        int64_t offset = batch_base_offset(batch) + outline.offset_delta;
        if (offset >= (int64_t)log->tally.records)
            break;
        int64_t key = key_at(log, offset);
        if (log->last_offsets[key] != offset)
            return error_set(error, "offset %" PRId64 " was overwritten, but survived", offset);
        struct batch_record due = record_of(log, key, 0);
        size_t length = cursor.at - start;
        if (length <= due.value_length || !memmem(start, length, due.key, due.key_length) ||
            memcmp(cursor.at - 1 - due.value_length, due.value, due.value_length) != 0)
            return error_set(error, "compaction changed the record at offset %" PRId64, offset);
        log->last_offsets[key] = -1;
        --*missing;
    }
    return 0;
}

static int fetch(struct dirty_log *log, int64_t offset, struct slice *records, struct error *error)
{
    struct fetch_request_partition position = fetch_request_partition_defaults();
    position.fetch_offset = offset;
    position.max_bytes = FETCH_BYTES;
    struct fetch_request_topic topic = {
        wire_string_from(log->topic.name), log->topic.id, {&position, 1}};
    struct fetch_request request = fetch_request_defaults();
    request.topics = (struct fetch_request_topic_array){&topic, 1};
    struct fetch_response reply = {};
    if (channel_call(&log->channel, &request, &reply, error) < 0)
        return -1;
    return readers_check_reply(&log->channel, &reply, 0, records, error);
}

int dirty_log_check(struct dirty_log *log, struct error *error)
{
    channel_close(&log->channel);
    if (scratch_topic_connect(&log->topic, log->topic.leaders, &wire_fetch, log->engine,
                              &log->channel, error) < 0)
        return -1;
    int64_t missing = log->survivor_count;
    for (int64_t offset = 0; offset < (int64_t)log->tally.records;) {
        struct slice records = {};
        int64_t from = offset;
        if (fetch(log, offset, &records, error) < 0)
            return -1;
        while (records.length >= BATCH_HEADER_BYTES && batch_size(records.data) <= records.length) {
            if (check_batch(log, records.data, &missing, error) < 0)
                return -1;
            offset = batch_next_offset(records.data);
            slice_advance(&records, batch_size(records.data));
        }
        if (offset <= from)
            return error_set(error, "the compacted log gave no batch at offset %" PRId64, from);
    }
    return missing ? error_set(error, "compaction lost %" PRId64 " keys", missing) : 0;
}

int dirty_log_remove(struct dirty_log *log, struct engine *engine, struct error *error)
{
    channel_close(&log->channel);
    free(log->content);
    free(log->last_offsets);
    return scratch_topic_remove(&log->topic, engine, error);
}
