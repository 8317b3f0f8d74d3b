/* The registry of groups, and what it does for the coordinator below it and the kinds above it. */
#include "control/groups/groups.h"

#include "common/memory.h"
#include "control/groups/classic.h"
#include "control/groups/consumer.h"
#include "control/groups/offsets.h"
#include "control/groups/pending.h"
#include "control/groups/sweep.h"
#include "dataplane/shares.h"

/* What a group takes beside its id: its trees, and the cause of its last rebalance. */
enum { MOST_CAUSE_BYTES = 400, GROUP_BYTES = sizeof(struct group) + 192 + MOST_CAUSE_BYTES };

static const struct group_kind *const KINDS[] = {
    &simple_kind,
    &classic_kind,
    &consumer_kind,
};

size_t groups_free_bytes(const struct groups *groups)
{
    size_t limit = share_bytes(groups->broker->settings, SHARE_GROUPS);
    return limit - least(limit, groups->held_bytes);
}

bool groups_have_room(struct broker *broker, size_t bytes)
{
    struct groups *groups = broker->groups;
    if (bytes <= groups_free_bytes(groups))
        return true;
    log_limited(&groups->lines,
                "groups and their offsets take %zu bytes, and have no room for %zu more; delete "
                "some, or raise memory.limit.bytes",
                groups->held_bytes, bytes);
    return false;
}

bool groups_are_behind(const struct broker *broker)
{
    return coordinator_is_behind(broker->groups->coordinator);
}

void group_count_bytes(struct group *group, ptrdiff_t bytes)
{
    group->kind_bytes += bytes;
    group->shard->groups->held_bytes += bytes;
}

static struct group *add_group(struct group_shard *shard, struct wire_string id)
{
    struct group *group = memory_zeroed(1, sizeof *group + id.length + 1);
    *group = (struct group){.id = {memcpy(group + 1, id.data, id.length), id.length},
                            .kind = &simple_kind,
                            .broker = shard->groups->broker,
                            .shard = shard,
                            .offsets = offsets_new(),
                            .pending = pending_new_for_group()};
    shard->groups->held_bytes += GROUP_BYTES + id.length;
    g_tree_insert(shard->by_id, &group->id, group);
    return group;
}

static void unload_kind(struct group *group, enum kafka_error error)
{
    group->kind->unload(group, error);
    group_count_bytes(group, -(ptrdiff_t)group->kind_bytes);
}

static void drop_group(struct group *group, enum kafka_error error)
{
    unload_kind(group, error);
    offsets_free(group);
    pending_free(group);
    g_tree_remove(group->shard->by_id, &group->id);
    group->shard->groups->held_bytes -= GROUP_BYTES + group->id.length;
    g_free(group->rebalance_cause);
    free(group);
}

enum kafka_error group_find(struct broker *broker, struct wire_string id, struct group **group)
{
    void *state;
    enum kafka_error error = coordinator_find(broker->groups->coordinator, id, &state);
    const struct group_shard *shard = state;
    *group = shard ? g_tree_lookup(shard->by_id, &id) : NULL;
    return error;
}

struct group *group_create(struct broker *broker, struct wire_string id)
{
    void *shard;
    require(coordinator_find(broker->groups->coordinator, id, &shard) == ERR_NONE);
    return add_group(shard, id);
}

void group_become(struct group *group, const struct group_kind *kind, void *state)
{
    unload_kind(group, ERR_REBALANCE_IN_PROGRESS);
    group->kind = kind;
    group->state = state;
}

void group_delete(struct group *group)
{
    offsets_delete_all(group);
    group->kind->write_tombstones(group);
    drop_group(group, ERR_NOT_COORDINATOR);
}

bool group_write(struct group *group, const struct wire_record *record, const void *key,
                 const void *value)
{
    uint64_t mark = shard_write(group->shard->shard, record, key, value);
    if (mark == 0)
        log_limited(&group->shard->groups->lines,
                    "group %s: its %s record is larger than a segment; raise segment.bytes of %s",
                    group->id.data, record->name, group->shard->groups->owner.topic);
    group->members_mark = greatest(group->members_mark, mark);
    return mark != 0;
}

void group_reply(struct group *group, struct request *request, const void *response,
                 coordinator_refusal *refuse)
{
    shard_reply(group->shard->shard, group->members_mark, request, response, refuse);
}

/* A group that is not there may have been deleted a moment ago, and one that is may have been made
 * again since. Either way the shard's last record is late enough. */
void groups_reply_about(struct broker *broker, struct wire_string id, struct request *request,
                        const void *response, coordinator_refusal *refuse)
{
    void *state;
    if (coordinator_find(broker->groups->coordinator, id, &state) == ERR_NONE)
        shard_reply(((struct group_shard *)state)->shard, UINT64_MAX, request, response, refuse);
    else
        request_reply(request, response);
}

void groups_reply(struct broker *broker, struct request *request, const void *response,
                  coordinator_refusal *refuse)
{
    coordinator_reply(broker->groups->coordinator, request, response, refuse);
}

void group_timer_start(struct group *group, struct timer *timer, int64_t delay_ms)
{
    timer_start(&group->broker->timers, timer,
                clock_now_ns() + greatest(delay_ms, INT64_C(0)) * MILLISECOND_NS);
}

void group_timer_stop(struct group *group, struct timer *timer)
{
    timer_stop(&group->broker->timers, timer);
}

void group_note_rebalance(struct group *group, const char *format, ...)
{
    char cause[MOST_CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    g_free(group->rebalance_cause);
    group->rebalance_cause = g_strdup(cause);
    group->rebalance_ms = clock_wall_ms();
    group->rebalance_count++;
    log_info("group %s rebalances: %s", group->id.data, cause);
}

static void *begin_shard(struct coordinator_owner *owner, struct shard *runtime)
{
    struct group_shard *shard = memory_new(struct group_shard);
    shard->groups = container_of(owner, struct groups, owner);
    shard->shard = runtime;
    shard->by_id = g_tree_new(wire_string_order);
    shard->pending = pending_new_for_shard();
    return shard;
}

static const struct wire_record *find_record(int key_type, const struct group_kind **kind)
{
    for (size_t i = 0; i < count_of(KINDS); i++) {
        *kind = KINDS[i];
        for (const struct wire_record *const *record = KINDS[i]->records; *record; record++)
            if ((*record)->key_type == key_type)
                return *record;
    }
    return NULL;
}

static void drop_if_void(struct group *group)
{
    if (group->kind == &simple_kind && offsets_count(group) == 0 && pending_count(group) == 0)
        drop_group(group, ERR_NOT_COORDINATOR);
}

/* `producer` is NULL outside a transaction. */
static int replay_from(void *state, const struct batch_producer *producer,
                       struct wire_string key_bytes, struct wire_string value_bytes,
                       struct arena *arena, struct error *error)
{
    struct group_shard *shard = state;
    const struct group_kind *kind;
    const struct wire_record *record = find_record(wire_key_type(key_bytes), &kind);
    if (!record) {
        log_limited(&shard->groups->lines, "passing over a record of unknown type %d in %s",
                    wire_key_type(key_bytes), shard->groups->owner.topic);
        return 0;
    }
    const void *value = NULL, *key = wire_decode_key(key_bytes, record, arena, error);
    if (!key ||
        (value_bytes.data && !(value = wire_decode_value(value_bytes, record, arena, error))))
        return -1;

    const struct wire_string *id = key;
    struct group *group = g_tree_lookup(shard->by_id, id);
    if (!group)
        group = add_group(shard, *id);
    if (producer && record == &record_committed_offset)
        offsets_replay(group, producer, key, value);
    else
        kind->replay(group, record, key, value);
    drop_if_void(group);
    return 0;
}

static int replay(void *state, struct wire_string key, struct wire_string value,
                  struct arena *arena, struct error *error)
{
    return replay_from(state, NULL, key, value, arena, error);
}

static void replay_marker(void *state, const struct marker *marker)
{
    pending_end(state, marker, drop_if_void);
}

static void shard_loaded(void *state)
{
    struct group_shard *shard = state;
    group_shard_for_each(node, shard) {
        struct group *group = g_tree_node_value(node);
        if (shard->has_pulled_back)
            offsets_record_pull_backs(group);
        group->kind->loaded(group);
    }
    sweep_start(shard);
}

static void unload_shard(void *state, enum kafka_error error)
{
    struct group_shard *shard = state;
    sweep_stop(shard);
    for (GTreeNode *node; (node = g_tree_node_first(shard->by_id));)
        drop_group(g_tree_node_value(node), error);
    g_tree_unref(shard->by_id);
    g_tree_unref(shard->pending);
    free(shard);
}

/* Once for all the topics of a change. */
static void announce_topics(struct timer *timer)
{
    struct groups *groups = container_of(timer, struct groups, topics_timer);
    for (int32_t i = 0; i < coordinator_shard_count(groups->coordinator); i++) {
        void *state;
        if (coordinator_at(groups->coordinator, i, &state) != ERR_NONE)
            continue;
        struct group_shard *shard = state;
        group_shard_for_each(node, shard) {
            struct group *group = g_tree_node_value(node);
            if (group->kind->topics_changed)
                group->kind->topics_changed(group);
        }
        if (groups->topic_was_deleted)
            sweep_soon(shard);
    }
    groups->topic_was_deleted = false;
}

static void topic_changed(struct topic_observer *observer, const struct topic *before,
                          const struct topic *after)
{
    struct groups *groups = container_of(observer, struct groups, observer);
    if (before && after && before->partition_count == after->partition_count)
        return;
    groups->topic_was_deleted |= !after;
    timer_start(&groups->broker->timers, &groups->topics_timer, AT_END_OF_TURN);
}

struct groups *groups_new(struct broker *broker)
{
    struct groups *groups = memory_new(struct groups);
    *groups = (struct groups){
        .broker = broker,
        .owner = {.topic = "__consumer_offsets",
                  .partition_count = broker->settings->offsets.topic_partitions,
                  .segment_bytes = broker->settings->offsets.topic_segment_bytes,
                  .begin = begin_shard,
                  .replay = replay,
                  .replay_pending = replay_from,
                  .replay_marker = replay_marker,
                  .loaded = shard_loaded,
                  .unload = unload_shard},
        .observer = {topic_changed},
        .topics_timer = {.expired = announce_topics},
    };
    groups->coordinator = coordinator_new(broker, &groups->owner);
    topics_observe(broker->topics, &groups->observer);
    return groups;
}

void groups_free(struct groups *groups)
{
    require(groups->held_bytes == 0);
    timer_stop(&groups->broker->timers, &groups->topics_timer);
    coordinator_free(groups->coordinator);
    free(groups);
}
