/* A marker has one record. Its key is a version and the verdict, and its value a version and the
 * coordinator's epoch. */
#include "storage/marker.h"

#include "common/memory.h"
#include "storage/batch_builder.h"
#include "storage/records_cursor.h"

enum { TYPE_ABORT = 0, TYPE_COMMIT = 1 };
enum { VERSION_BYTES = 2, KEY_BYTES = VERSION_BYTES + 2, VALUE_BYTES = VERSION_BYTES + 4 };

void marker_build(const struct marker *marker, int64_t timestamp, uint8_t batch[MARKER_BYTES])
{
    uint8_t key[KEY_BYTES] = {}, value[VALUE_BYTES] = {};
    store_be16(key + VERSION_BYTES, marker->commit ? TYPE_COMMIT : TYPE_ABORT);
    store_be32(value + VERSION_BYTES, marker->coordinator_epoch);
    struct batch_builder builder = {};
    batch_builder_add(&builder,
                      &(struct batch_record){timestamp, key, KEY_BYTES, value, VALUE_BYTES});
    uint8_t *built = batch_builder_finish(
        &builder, &(struct batch_producer){.id = marker->producer_id,
                                           .epoch = marker->producer_epoch,
                                           .base_sequence = -1,
                                           .attributes = BATCH_TRANSACTIONAL | BATCH_CONTROL});
    require(batch_size(built) == MARKER_BYTES);
    memcpy(batch, built, MARKER_BYTES);
    free(built);
}

/* What follows the version in the next field, or NULL when that is shorter than `bytes`. */
static const uint8_t *versioned_field(struct records_cursor *cursor, uint64_t bytes)
{
    uint64_t length;
    if (!cursor_count(cursor, &length) || length < bytes || !cursor_skip(cursor, length))
        return NULL;
    return cursor->at - length + VERSION_BYTES;
}

bool marker_read(const uint8_t *batch, struct marker *marker)
{
    enum { ATTRIBUTES_BYTES = 1 };
    if (!batch_is_control(batch) || batch_codec(batch) != CODEC_NONE)
        return false;
    struct records_cursor cursor = cursor_open_plain(batch);
    uint64_t skipped;
    if (!cursor_count(&cursor, &skipped) || !cursor_skip(&cursor, ATTRIBUTES_BYTES) ||
        !cursor_zigzag(&cursor, VARLONG_MAX_BITS, &skipped) || !cursor_count(&cursor, &skipped))
        return false;
    const uint8_t *type = versioned_field(&cursor, KEY_BYTES);
    const uint8_t *epoch = type ? versioned_field(&cursor, VALUE_BYTES) : NULL;
    if (!epoch || load_be16(type) > TYPE_COMMIT)
        return false;
    *marker = (struct marker){.producer_id = batch_producer_id(batch),
                              .producer_epoch = batch_producer_epoch(batch),
                              .coordinator_epoch = (int32_t)load_be32(epoch),
                              .commit = load_be16(type) == TYPE_COMMIT};
    return true;
}
