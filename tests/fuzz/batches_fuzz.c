/* The input is three bytes of choices and a record batch, whose length and CRC are mostly put
 * right.
 *
 * A batch that is accepted must be sound to a plain reader written here, in every codec, and a
 * look-up by time must agree with that reader. Compressing a batch must not change its verdict.
 */
#include "common/memory.h"
#include "storage/batch_builder.h"
#include "storage/records.h"
#include "tests/fuzz/fuzz.h"

enum { NOW_MS = 1000000, INFLATE_BYTES = MIB, MAX_BATCH_BYTES = 4 * MIB, RECORD_BYTES = 300 };

enum choice {
    LEAVES_FRAMING = 0x01,
    NEEDS_KEYS = 0x02,
    LOG_APPEND_TIME = 0x04,
    NARROW_TIMES = 0x08,
    SMALL_RECORDS = 0x10,
};

static struct records_reader *reader;

void fuzz_start(void)
{
    reader = records_reader_new();
}

void fuzz_make_seeds(void)
{
    static const uint8_t value[RECORD_BYTES];
    for (int count = 1; count <= 3; count++) {
        struct batch_builder builder = {};
        for (int i = 0; i < count; i++)
            batch_builder_add(&builder, &(struct batch_record){NOW_MS - i, i ? NULL : "key",
                                                               i ? 0 : 3, value, 140 * i});
        uint8_t *plain =
            batch_builder_finish(&builder, count == 2 ? &(struct batch_producer){.id = 1} : NULL);
        for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
            g_autoptr(GByteArray) seed = fuzz_pack_batch(plain, batch_size(plain), packing);
            g_byte_array_prepend(seed, (uint8_t[]){0, packing, count}, 3);
            fuzz_add_seed(seed->data, seed->len);
        }
        free(plain);
    }
}

static int64_t read_varint(struct input *bytes)
{
    uint64_t zigzag = 0;
    for (int shift = 0;; shift += 7) {
        require(bytes->length > 0 && shift < 64);
        uint64_t byte = input_byte(bytes);
        zigzag |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
    }
}

/* Its `bytes` are NULL for a null one. */
static struct input read_field(struct input *bytes)
{
    int64_t length = read_varint(bytes);
    require(length >= -1 && length <= (int64_t)bytes->length);
    return length < 0 ? (struct input){} : input_take(bytes, length);
}

/* Returns its timestamp delta. */
static int64_t read_record(struct input *records, int32_t index, bool needs_key)
{
    struct input record = read_field(records);
    require(input_take(&record, 1).length == 1);
    int64_t timestamp_delta = read_varint(&record);
    require(read_varint(&record) == index);
    require(read_field(&record).bytes || !needs_key);
    read_field(&record);
    int64_t headers = read_varint(&record);
    require(headers >= 0);
    for (; headers > 0; headers--) {
        require(read_field(&record).bytes);
        read_field(&record);
    }
    require(record.length == 0);
    return timestamp_delta;
}

static void check_records(const uint8_t *plain, const uint8_t *accepted,
                          const struct records_rules *rules)
{
    struct input records = {plain + BATCH_HEADER_BYTES, batch_size(plain) - BATCH_HEADER_BYTES};
    struct record_time latest = {.timestamp = -1};
    for (int32_t i = 0; i < batch_record_count(plain); i++) {
        int64_t timestamp = (int64_t)((uint64_t)read_record(&records, i, rules->needs_keys) +
                                      batch_base_timestamp(plain));
        if (rules->log_append_time)
            timestamp = NOW_MS;
        if (timestamp > latest.timestamp)
            latest = (struct record_time){i, timestamp};
    }
    require(records.length == 0 && batch_max_timestamp(accepted) == latest.timestamp);

    struct record_time found;
    if (latest.timestamp >= 0)
        require(records_find_time(reader, accepted,
                                  (struct records_query){.timestamp = latest.timestamp}, &found) &&
                found.offset == latest.offset && found.timestamp == latest.timestamp);
}

/* The copy has no slack, so that a read past its end is seen. */
static uint8_t *recompressed(const uint8_t *batch, enum codec codec)
{
    const uint8_t *result = records_recompress(reader, batch, codec, 1, MAX_BATCH_BYTES);
    require(result && batch_crc_matches(result) && batch_codec(result) == codec);
    return g_memdup2(result, batch_size(result));
}

static void check_accepted(const uint8_t *batch, size_t length, const struct records_rules *rules,
                           enum codec other_codec)
{
    require(batch_size(batch) == length && batch_crc_matches(batch));
    require(batch_record_count(batch) > 0 && batch_next_offset(batch) == batch_record_count(batch));
    require(!(batch_attributes(batch) & (BATCH_CONTROL | BATCH_DELETE_HORIZON)));
    g_autofree uint8_t *plain = recompressed(batch, CODEC_NONE);
    check_records(plain, batch, rules);

    g_autofree uint8_t *other = recompressed(batch, other_codec);
    g_autofree uint8_t *back = recompressed(other, CODEC_NONE);
    require(batch_size(back) == batch_size(plain) && memcmp(back, plain, batch_size(plain)) == 0);
    records_reader_rest(reader);
}

static enum kafka_error judge(const uint8_t *bytes, size_t length, struct records_rules rules,
                              enum codec other_codec)
{
    uint8_t *batch = memcpy(memory_alloc(length), bytes, length);
    struct records_verdict verdict = records_check(reader, batch, length, &rules);
    require(!verdict.error == !verdict.reason && verdict.error != ERR_UNKNOWN_SERVER_ERROR);
    require(rules.inflate_bytes_left <= INFLATE_BYTES);
    if (verdict.error)
        require(memcmp(batch, bytes, length) == 0);
    else
        check_accepted(batch, length, &rules, other_codec);
    free(batch);
    return verdict.error;
}

void fuzz_one(struct input input)
{
    uint8_t choices = input_byte(&input);
    enum packing packing = input_byte(&input) % PACKING_COUNT;
    enum codec other_codec = input_byte(&input) % (CODEC_ZSTD + 1);
    int64_t reach_ms = choices & NARROW_TIMES ? 1 : INT64_MAX;
    struct records_rules rules = {
        .max_batch_bytes = MAX_BATCH_BYTES,
        .max_decompressed_bytes = choices & SMALL_RECORDS ? RECORD_BYTES : 0,
        .needs_keys = choices & NEEDS_KEYS,
        .allows_zstd = true,
        .log_append_time = choices & LOG_APPEND_TIME,
        .now_ms = NOW_MS,
        .timestamp_before_max_ms = reach_ms,
        .timestamp_after_max_ms = reach_ms,
        .inflate_bytes_left = INFLATE_BYTES,
    };
    if (input.length <= BATCH_HEADER_BYTES || (choices & LEAVES_FRAMING)) {
        judge(input.bytes, input.length, rules, other_codec);
        return;
    }

    g_autofree uint8_t *batch = g_memdup2(input.bytes, input.length);
    fuzz_seal_batch(batch, input.length);
    enum kafka_error error = judge(batch, input.length, rules, other_codec);
    if (batch_codec(batch) == CODEC_NONE && packing != PACKING_NONE) {
        g_autoptr(GByteArray) packed = fuzz_pack_batch(batch, input.length, packing);
        require(judge(packed->data, packed->len, rules, other_codec) == error ||
                (choices & SMALL_RECORDS));
    }
}
