/* Looking inside batches: checking what a producer sent, changing its codec, and finding a record
 * by its time.
 *
 * Compressed records stream through a bounded buffer, and are never held whole.
 */
#pragma once

#include "common/kafka_error.h"
#include "storage/batch.h"

/* The most that a produce request may inflate to. */
enum { RECORDS_MAX_INFLATED_BYTES = 512 * MIB };

/* The buffers and codecs of one thread. */
struct records_reader;

struct records_reader *records_reader_new(void);
void records_reader_free(struct records_reader *reader);

/* What the topic and the request allow. */
struct records_rules {
    uint32_t max_batch_bytes;
    uint32_t max_decompressed_bytes; /* of one record in a compressed batch; 0 for no limit */
    bool needs_keys;
    bool allows_zstd;
    bool log_append_time;
    int64_t now_ms;
    int64_t timestamp_before_max_ms;
    int64_t timestamp_after_max_ms;
    /* How much more may be decompressed; a check subtracts its share. Beyond it a batch is
     * MESSAGE_TOO_LARGE. */
    uint64_t inflate_bytes_left;
};

struct records_verdict {
    enum kafka_error error;
    int32_t record_index; /* the first record at fault, or -1 */
    const char *reason;   /* static text; NULL without an error */
};

/* Checks that `length` bytes from a client are exactly one sound batch, as Kafka would. Puts right
 * what a broker is in charge of (timestamp type, delete horizon, maximum timestamp, then the CRC),
 * in place. */
struct records_verdict records_check(struct records_reader *reader, uint8_t *batch, uint32_t length,
                                     struct records_rules *rules);

/* A checked batch in another codec, or NULL when that is larger than `max_batch_bytes`. It lasts
 * until the next call, or until records_reader_rest gives back what an unusual one took. */
uint8_t *records_recompress(struct records_reader *reader, const uint8_t *batch, enum codec codec,
                            int level, uint32_t max_batch_bytes);
void records_reader_rest(struct records_reader *reader);

struct record_time {
    int64_t offset;
    int64_t timestamp;
};

struct records_query {
    int64_t from_offset; /* earlier records do not count */
    int64_t timestamp;
    bool greatest; /* of those at or after `timestamp`, the first with the greatest time */
};

/* The first record at or after a time in a whole stored batch. False when there is none, or the
 * records cannot be read. */
bool records_find_time(struct records_reader *reader, const uint8_t *batch,
                       struct records_query query, struct record_time *found);
