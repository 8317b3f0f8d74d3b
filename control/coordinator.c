/* A coordinator's topic, its shards, and their life from start to stop. */
#include "control/coordinator_private.h"

#include "common/memory.h"
#include "storage/records_scanner.h"

/* A client that is sent to a loading shard backs off for about this long. */
#define PATIENCE_NS SECOND_NS

static void take_back(struct operation *operation)
{
    struct shard_errand *errand = container_of(operation, struct shard_errand, operation);
    struct shard *shard = errand->shard;
    topic_release(g_steal_pointer(&errand->topic));
    shard->errand_count--;
    errand->returned(errand, operation->error);
    coordinator_note_progress(shard->coordinator);
}

void shard_send(struct shard *shard, struct shard_errand *errand)
{
    const struct coordinator *coordinator = shard->coordinator;
    const struct placement *placement = &coordinator->topic->placements[shard->index];
    shard->errand_count++;
    errand->shard = shard;
    errand->topic = topic_retain(coordinator->topic);
    errand->operation.returned = take_back;
    errand->operation.leader_epoch = placement->leader_epoch;
    operation_submit_from_control(&errand->operation, coordinator->broker->dataplane, placement);
}

void shard_unload(struct shard *shard, enum shard_phase phase)
{
    shard->phase = phase;
    timer_stop(&shard->coordinator->broker->timers, &shard->retry_timer);
    if (shard->state)
        shard->coordinator->owner->unload(g_steal_pointer(&shard->state), ERR_NOT_COORDINATOR);
}

static bool is_loading(const struct coordinator *coordinator)
{
    for (int32_t i = 0; i < coordinator->shard_count; i++)
        if (coordinator->shards[i].phase == SHARD_LOADING)
            return true;
    return false;
}

static bool is_idle(const struct coordinator *coordinator)
{
    for (int32_t i = 0; i < coordinator->shard_count; i++)
        if (coordinator->shards[i].errand_count > 0 ||
            !list_is_empty(&coordinator->shards[i].appends))
            return false;
    return true;
}

static void release_waiters(struct coordinator *coordinator)
{
    enum kafka_error error =
        coordinator->topic && !coordinator->resigned ? ERR_NONE : ERR_COORDINATOR_NOT_AVAILABLE;
    timer_stop(&coordinator->broker->timers, &coordinator->patience_timer);
    for (struct coordinator_waiter *waiter;
         (waiter = list_pop(&coordinator->waiters, struct coordinator_waiter, link));)
        waiter->ready(waiter, error);
}

static void lose_patience(struct timer *timer)
{
    release_waiters(container_of(timer, struct coordinator, patience_timer));
}

void coordinator_note_progress(struct coordinator *coordinator)
{
    if (coordinator->settled && is_idle(coordinator))
        g_steal_pointer (&coordinator->settled)(coordinator->settled_context);
    if (list_is_empty(&coordinator->waiters) || coordinator->creating)
        return;
    if (!is_loading(coordinator))
        release_waiters(coordinator);
    else if (!timer_is_running(&coordinator->patience_timer))
        timer_start(&coordinator->broker->timers, &coordinator->patience_timer,
                    clock_now_ns() + PATIENCE_NS);
}

static struct topic *find_topic(const struct coordinator *coordinator)
{
    return catalog_by_name(topics_catalog(coordinator->broker->topics),
                           wire_string_from(coordinator->owner->topic));
}

static void plan_creation(struct topic_change *change)
{
    struct coordinator *coordinator = container_of(change, struct coordinator, creation);
    const struct coordinator_owner *owner = coordinator->owner;
    if (coordinator->topic)
        return;
    struct topic_record record = {.name = owner->topic,
                                  .id = uuid_random(),
                                  .partition_count = owner->partition_count,
                                  .overrides = coordinator->overrides,
                                  .override_count = count_of(coordinator->overrides)};
    struct arena arena = {};
    struct verdict verdict =
        topics_plan_creation(coordinator->broker->topics, &record, 1, false, &arena);
    if (verdict.error != ERR_NONE)
        log_limited(&coordinator->lines, "cannot create %s: %s", owner->topic, verdict.message);
    arena_release(&arena);
}

static void end_creation(struct topic_change *change, const struct error *failure)
{
    (void)failure; /* which has been logged, and leaves no topic */
    struct coordinator *coordinator = container_of(change, struct coordinator, creation);
    coordinator->creating = false;
    coordinator_note_progress(coordinator);
}

void coordinator_prepare(struct coordinator *coordinator, struct coordinator_waiter *waiter)
{
    list_append(&coordinator->waiters, &waiter->link);
    if (coordinator->resigned) {
        release_waiters(coordinator);
    } else if (!coordinator->topic && !coordinator->creating) {
        coordinator->creating = true;
        topics_change(coordinator->broker->topics, &coordinator->creation);
    } else {
        coordinator_note_progress(coordinator);
    }
}

/* An internal topic is never deleted, and never grows. */
static void follow_topic(struct coordinator *coordinator)
{
    struct topic *topic = find_topic(coordinator), *old = coordinator->topic;
    if (topic == old)
        return;
    coordinator->topic = topic_retain(topic);
    if (old) {
        require(topic->partition_count == coordinator->shard_count);
        topic_release(old);
        return;
    }
    coordinator->shard_count = topic->partition_count;
    coordinator->shards = memory_zeroed(topic->partition_count, sizeof(struct shard));
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct shard *shard = &coordinator->shards[i];
        shard->coordinator = coordinator;
        shard->index = i;
        list_init(&shard->appends);
        if (!coordinator->resigned)
            shard_load(shard);
    }
}

static void topic_changed(struct topic_observer *observer, const struct topic *before,
                          const struct topic *after)
{
    (void)before;
    if (after && after->internal)
        follow_topic(container_of(observer, struct coordinator, observer));
}

struct coordinator *coordinator_new(struct broker *broker, struct coordinator_owner *owner)
{
    struct coordinator *coordinator = memory_new(struct coordinator);
    *coordinator = (struct coordinator){
        .broker = broker,
        .owner = owner,
        .observer = {topic_changed},
        .creation = {plan_creation, end_creation},
        .overrides = {{"cleanup.policy", "compact"},
                      {"compression.type", "producer"},
                      {"segment.bytes", coordinator->segment_bytes}},
        .patience_timer = {.expired = lose_patience},
        .scanner = records_scanner_new(),
    };
    snprintf(coordinator->segment_bytes, sizeof coordinator->segment_bytes, "%d",
             owner->segment_bytes);
    list_init(&coordinator->waiters);
    topics_observe(broker->topics, &coordinator->observer);
    follow_topic(coordinator);
    return coordinator;
}

void coordinator_resign(struct coordinator *coordinator)
{
    coordinator->resigned = true;
    release_waiters(coordinator);
    for (int32_t i = 0; i < coordinator->shard_count; i++) {
        shard_unload(&coordinator->shards[i], SHARD_AWAY);
        shard_hurry(&coordinator->shards[i]);
    }
}

void coordinator_settle(struct coordinator *coordinator, void (*done)(void *context), void *context)
{
    coordinator->settled = done;
    coordinator->settled_context = context;
    coordinator_note_progress(coordinator);
}

void coordinator_free(struct coordinator *coordinator)
{
    require(coordinator->resigned && is_idle(coordinator));
    for (int32_t i = 0; i < coordinator->shard_count; i++) {
        timer_stop(&coordinator->broker->timers, &coordinator->shards[i].append_timer);
        timer_stop(&coordinator->broker->timers, &coordinator->shards[i].lazy_timer);
    }
    if (coordinator->topic)
        topic_release(coordinator->topic);
    records_scanner_free(coordinator->scanner);
    output_release(&coordinator->encoded);
    free(coordinator->shards);
    free(coordinator);
}

/* Java's String.hashCode, which runs over UTF-16. A byte that is not UTF-8 counts as U+FFFD. */
static uint32_t java_hash(struct wire_string text)
{
    enum { FACTOR = 31, REPLACEMENT = 0xfffd, LAST = 0x10ffff, FIRST_PAIRED = 0x10000 };
    enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10 };
    uint32_t hash = 0;
    for (int32_t at = 0; at < text.length;) {
        gunichar code = (uint8_t)text.data[at];
        if (code >= 0x80)
            code = g_utf8_get_char_validated(text.data + at, text.length - at);
        at += code > LAST ? 1 : g_utf8_skip[(uint8_t)text.data[at]];
        if (code > LAST) {
            code = REPLACEMENT;
        } else if (code >= FIRST_PAIRED) {
            hash = FACTOR * hash + HIGH_SURROGATE + ((code - FIRST_PAIRED) >> SURROGATE_BITS);
            code = LOW_SURROGATE + code % (1 << SURROGATE_BITS);
        }
        hash = FACTOR * hash + code;
    }
    return hash;
}

int32_t coordinator_partition_of(struct wire_string key, int32_t partition_count)
{
    int32_t hash = (int32_t)java_hash(key);
    return hash == INT32_MIN ? 0 : abs(hash) % partition_count;
}

int32_t coordinator_shard_count(const struct coordinator *coordinator)
{
    return coordinator->shard_count;
}

enum kafka_error coordinator_at(struct coordinator *coordinator, int32_t index, void **state)
{
    static const enum kafka_error errors[] = {
        [SHARD_AWAY] = ERR_NOT_COORDINATOR,
        [SHARD_LOADING] = ERR_COORDINATOR_LOAD_IN_PROGRESS,
        [SHARD_SERVING] = ERR_NONE,
        [SHARD_FAILED] = ERR_COORDINATOR_NOT_AVAILABLE,
    };
    const struct shard *shard = &coordinator->shards[index];
    *state = shard->phase == SHARD_SERVING ? shard->state : NULL;
    return errors[shard->phase];
}

enum kafka_error coordinator_find(struct coordinator *coordinator, struct wire_string key,
                                  void **state)
{
    *state = NULL;
    if (!coordinator->topic)
        return ERR_NOT_COORDINATOR;
    int32_t index = coordinator_partition_of(key, coordinator->shard_count);
    shard_begin_go(&coordinator->shards[index]);
    return coordinator_at(coordinator, index, state);
}
