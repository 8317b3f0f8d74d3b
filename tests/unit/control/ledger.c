#include "tests/unit/control/ledger.h"

#include <inttypes.h>

#include "storage/log_private.h"
#include "storage/log_transactions.h"

enum { KEYS = 6, PRODUCERS = 2 };

enum ledger_verdict { LEDGER_PLAIN, LEDGER_OPEN, LEDGER_COMMITTED, LEDGER_ABORTED };

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){};
    for (int number = 0; number < SIM_NODE_TOPICS; number++)
        for (int i = 0; i < LEDGER_PARTITIONS; i++)
            ledger->topics[number].logs[i].batches =
                g_array_new(false, false, sizeof(struct ledger_batch));
}

void ledger_release(struct ledger *ledger)
{
    for (int number = 0; number < SIM_NODE_TOPICS; number++)
        for (int i = 0; i < LEDGER_PARTITIONS; i++)
            g_array_unref(ledger->topics[number].logs[i].batches);
}

static const struct ledger_batch *batch_at(const struct ledger_log *log, int64_t offset)
{
    return &g_array_index(log->batches, struct ledger_batch, offset);
}

static uint8_t *new_batch(GRand *dice, int key, const struct batch_producer *producer)
{
    static unsigned numbers[KIB], serial;
    int most = g_rand_int_range(dice, 0, 5) ? count_of(numbers) / 8 : count_of(numbers);
    uint32_t count = g_rand_int_range(dice, 1, most);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = ++serial;
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){rig.now_ms, &key, sizeof key, numbers,
                                                       count * sizeof *numbers});
    return rig_keep(batch_builder_finish(&builder, producer));
}

static int32_t next_sequence(const struct ledger_log *known, int64_t producer_id)
{
    int32_t count = 0;
    for (guint i = 0; i < known->batches->len; i++)
        count += batch_producer_id(batch_at(known, i)->bytes) == producer_id &&
                 !batch_is_control(batch_at(known, i)->bytes);
    return count;
}

static struct ledger_batch invent(const struct ledger_log *known, GRand *dice, bool transactional)
{
    int key = g_rand_int_range(dice, 0, KEYS);
    if (!transactional)
        return (struct ledger_batch){.bytes = new_batch(dice, key, NULL), .key = key};
    struct batch_producer producer = {.id = g_rand_int_range(dice, 0, PRODUCERS),
                                      .attributes = BATCH_TRANSACTIONAL};
    producer.base_sequence = next_sequence(known, producer.id);
    if (g_rand_boolean(dice))
        return (struct ledger_batch){.bytes = new_batch(dice, key, &producer), .key = key};
    uint8_t *batch = rig_keep(malloc(MARKER_BYTES));
    marker_build(&(struct marker){.producer_id = producer.id, .commit = g_rand_boolean(dice)},
                 rig.now_ms, batch);
    return (struct ledger_batch){.bytes = batch, .key = -1};
}

int ledger_append(struct ledger_log *known, struct log *log, GRand *dice, bool transactional)
{
    struct ledger_batch batch = invent(known, dice, transactional);
    bool durable = batch.key < 0 || g_rand_int_range(dice, 0, 3) > 0;
    struct log_appended appended;
    int result = log_append(log, batch.bytes, durable, rig.now_ms, &appended);
    if (result != ERR_NONE)
        return result;
    if (appended.duplicate)
        return ERR_OUT_OF_ORDER_SEQUENCE_NUMBER;
    g_array_append_val(known->batches, batch);
    log_write(log);
    return ERR_NONE;
}

void ledger_note_wishes(struct ledger *ledger, const struct sim_node *node)
{
    const struct log *log;
    for (int32_t i = 0; (log = sim_node_log(node, SIM_EXPIRING, i)); i++) {
        int64_t *wanted = &ledger->topics[SIM_EXPIRING].logs[i].wanted_start;
        *wanted = greatest(*wanted, log->wanted_start);
    }
}

static void follow_log(struct ledger_log *known, const struct log *log)
{
    const struct log_offsets *offsets = log ? log_offsets(log) : &(struct log_offsets){};
    g_array_set_size(known->batches, offsets->next);
    known->durable = offsets->durable;
    known->written = offsets->written;
    known->start = offsets->start;
    known->wanted_start = least(known->wanted_start, offsets->next);
}

void ledger_follow(struct ledger *ledger, const struct sim_node *node)
{
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        const struct topic *topic = node->topics[number];
        struct ledger_topic *known = &ledger->topics[number];
        known->id = topic ? topic->id : (struct uuid){};
        known->partition_count = known->wanted_count = topic ? topic->partition_count : 0;
        for (int32_t i = 0; i < LEDGER_PARTITIONS; i++)
            follow_log(&known->logs[i], sim_node_log(node, number, i));
    }
}

/* The comparison of one log with its part of the ledger. */
struct audit {
    const struct ledger_log *known;
    struct sim_node *node;
    struct log *log;
    const struct log_offsets *offsets;
    int64_t end; /* of what both have */
    struct error *error;
};

/* What had become of the batch's transaction by the log's end. */
static enum ledger_verdict verdict_on(const struct audit *audit, int64_t offset)
{
    const uint8_t *batch = batch_at(audit->known, offset)->bytes;
    if (!batch_is_transactional(batch))
        return LEDGER_PLAIN;
    struct marker marker;
    for (; offset < audit->end; offset++)
        if (marker_read(batch_at(audit->known, offset)->bytes, &marker) &&
            marker.producer_id == batch_producer_id(batch))
            return marker.commit ? LEDGER_COMMITTED : LEDGER_ABORTED;
    return LEDGER_OPEN;
}

static bool may_be_gone(const struct audit *audit, int64_t offset)
{
    if (!audit->log->config.compaction.enabled)
        return false;
    int key = batch_at(audit->known, offset)->key;
    if (key < 0 || verdict_on(audit, offset) == LEDGER_ABORTED)
        return true;
    while (++offset < audit->end)
        if (batch_at(audit->known, offset)->key == key &&
            verdict_on(audit, offset) != LEDGER_OPEN && verdict_on(audit, offset) != LEDGER_ABORTED)
            return true;
    return false;
}

static int check_gap(const struct audit *audit, int64_t from, int64_t to)
{
    for (int64_t offset = from; offset < least(to, audit->end); offset++)
        if (!batch_at(audit->known, offset)->damaged && !may_be_gone(audit, offset))
            return error_set(audit->error, "offset %" PRId64 " is lost", offset);
    return 0;
}

/* Compaction may give a marker a delete horizon. */
static bool is_same_batch(const uint8_t *found, const uint8_t *sent)
{
    struct marker a, b;
    if (marker_read(found, &a) && marker_read(sent, &b))
        return a.producer_id == b.producer_id && a.commit == b.commit;
    return batch_size(found) == batch_size(sent) && memcmp(found, sent, batch_size(sent)) == 0;
}

/* `offset` is where the batch before it ended. */
static int check_batch(const struct audit *audit, const uint8_t *batch, int64_t offset)
{
    int64_t found = batch_base_offset(batch);
    if (batch_record_count(batch) == 0)
        return check_gap(audit, offset, batch_next_offset(batch));
    if (found < offset || found >= audit->end ||
        !is_same_batch(batch, batch_at(audit->known, found)->bytes))
        return error_set(audit->error, "offset %" PRId64 " has what was never written", found);
    return check_gap(audit, offset, found);
}

static int read_patiently(const struct audit *audit, int64_t offset, struct log_read *read)
{
    int result;
    while ((result = log_read(audit->log, offset, UINT32_MAX, read)) == LOG_WAIT)
        rig_finish_one(&audit->node->jobs);
    return result;
}

static int check_batches(const struct audit *audit)
{
    int result = 0;
    for (int64_t offset = audit->offsets->start; offset < audit->offsets->next && result == 0;) {
        struct log_read read;
        if (read_patiently(audit, offset, &read) != ERR_NONE || read.records.length == 0)
            return error_set(audit->error, "offset %" PRId64 " cannot be read", offset);
        for (struct slice *rest = &read.records; rest->length > 0 && result == 0;
             slice_advance(rest, batch_size(rest->data))) {
            result = check_batch(audit, rest->data, offset);
            offset = batch_next_offset(rest->data);
        }
        slice_release(&read.records);
    }
    return result;
}

/* Follows the slice as a consumer does: an abort hides its producer's batches up to the marker. */
static int check_hidden(const struct audit *audit, struct slice *rest,
                        const struct abort_list *aborts, int64_t *offset)
{
    bool hidden[PRODUCERS] = {};
    for (uint32_t next = 0; rest->length > 0; slice_advance(rest, batch_size(rest->data))) {
        const uint8_t *batch = rest->data;
        if (rest->length < BATCH_HEADER_BYTES || rest->length < batch_size(batch) ||
            batch_next_offset(batch) > audit->offsets->last_stable)
            return error_set(audit->error, "a committed read ends badly, at %" PRId64, *offset);
        *offset = batch_next_offset(batch);
        for (; next < aborts->count && aborts->all[next].first_offset < *offset; next++)
            hidden[aborts->all[next].producer_id] = true;
        struct marker marker;
        if (marker_read(batch, &marker)) {
            hidden[marker.producer_id] &= marker.commit;
        } else if (batch_is_transactional(batch) && batch_record_count(batch) > 0 &&
                   verdict_on(audit, *offset - 1) !=
                       (hidden[batch_producer_id(batch)] ? LEDGER_ABORTED : LEDGER_COMMITTED)) {
            return error_set(audit->error, "offset %" PRId64 " has the wrong verdict", *offset - 1);
        }
    }
    return 0;
}

static int check_committed(const struct audit *audit)
{
    struct log_committed committed = {};
    int result = 0;
    for (int64_t offset = audit->offsets->start; offset < audit->offsets->last_stable && !result;) {
        struct log_read read = {};
        while (log_read_committed(audit->log, offset, UINT32_MAX, &read, &committed) == LOG_WAIT)
            rig_finish_one(&audit->node->jobs);
        result = read.records.length > 0
                     ? check_hidden(audit, &read.records, &committed.aborts, &offset)
                     : error_set(audit->error, "no committed read at offset %" PRId64, offset);
        slice_release(&read.records);
    }
    log_committed_release(&committed);
    return result;
}

static int check_range(const char *what, int64_t found, int64_t lowest, int64_t highest,
                       struct error *error)
{
    if (found >= lowest && found <= highest)
        return 0;
    return error_set(error, "its %s is %" PRId64 ", not from %" PRId64 " to %" PRId64, what, found,
                     lowest, highest);
}

static int64_t first_open_from(const struct audit *audit, int64_t offset)
{
    for (; offset < audit->end; offset++)
        if (batch_at(audit->known, offset)->key >= 0 && verdict_on(audit, offset) == LEDGER_OPEN)
            return offset;
    return audit->offsets->next;
}

/* A transaction that began in a repair's gap holds all of that back. One whose records have all
 * been deleted may be forgotten, when there was no room for a checkpoint. */
static int check_stable(const struct audit *audit)
{
    int64_t lowest = first_open_from(audit, 0), start = audit->offsets->start;
    if (lowest < audit->end && batch_at(audit->known, lowest)->damaged)
        while (lowest > 0 &&
               (batch_at(audit->known, lowest - 1)->damaged || may_be_gone(audit, lowest - 1)))
            lowest--;
    return check_range("last stable offset", audit->offsets->last_stable, greatest(lowest, start),
                       first_open_from(audit, start), audit->error);
}

static int check_log(const struct audit *audit, bool kept_cache)
{
    const struct ledger_log *known = audit->known;
    if (check_range("end", audit->offsets->next, kept_cache ? known->written : known->durable,
                    known->batches->len + known->skipped, audit->error) < 0 ||
        check_range("start", audit->offsets->start, known->start, known->wanted_start,
                    audit->error) < 0)
        return -1;
    return check_batches(audit) < 0 || check_stable(audit) < 0 ? -1 : check_committed(audit);
}

int ledger_check(const struct ledger *ledger, struct sim_node *node, bool kept_cache,
                 struct error *error)
{
    for (int number = 0; number < SIM_NODE_TOPICS; number++) {
        const struct ledger_topic *known = &ledger->topics[number];
        const struct topic *topic = node->topics[number];
        int32_t count = topic ? topic->partition_count : 0;
        if (count != known->partition_count && count != known->wanted_count)
            return error_set(error, "topic %d has %d partitions, not %d", number, count,
                             known->partition_count);
        if (topic && known->partition_count > 0 && !uuid_equal(topic->id, known->id))
            return error_set(error, "%s is another topic of that name", topic->name);
        for (int32_t i = 0; i < count; i++) {
            struct log *log = sim_node_log(node, number, i);
            struct audit audit = {&known->logs[i], node, log, log_offsets(log), 0, error};
            audit.end = least(audit.offsets->next, (int64_t)audit.known->batches->len);
            if (check_log(&audit, kept_cache) < 0)
                return error_wrap(error, "%s", log_name(log));
        }
    }
    return 0;
}
