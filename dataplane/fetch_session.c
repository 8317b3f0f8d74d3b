#include "dataplane/fetch_session.h"

#include "common/hash.h"
#include "common/memory.h"

enum {
    OPENING_EPOCH = 0,
    NO_SESSION_EPOCH = -1,
    TABLE_BYTES_FOR_A_TARGET = 32,
};

struct fetch_session {
    int32_t id;
    int32_t next_epoch;
    bool by_id;
    struct list order;
    GHashTable *targets; /* a set */
    struct budget *budget;
};

static guint hash_target(gconstpointer key)
{
    const struct fetch_target *target = key;
    uint64_t parts[] = {target->name.length
                            ? hash_bytes(target->name.data, target->name.length)
                            : hash_bytes(&target->topic_id, sizeof target->topic_id),
                        target->index};
    return hash_bytes(parts, sizeof parts);
}

static gboolean same_target(gconstpointer first, gconstpointer second)
{
    const struct fetch_target *a = first;
    const struct fetch_target *b = second;
    return a->index == b->index && uuid_equal(a->topic_id, b->topic_id) &&
           wire_string_equal(a->name, b->name);
}

static size_t target_bytes(const struct fetch_target *target)
{
    return sizeof *target + target->name.length + TABLE_BYTES_FOR_A_TARGET;
}

static void forget(struct fetch_session *session, struct fetch_target *target)
{
    g_hash_table_remove(session->targets, target);
    list_remove(&target->link);
    budget_return(session->budget, target_bytes(target));
    free(target);
}

void fetch_session_close(struct fetch_session **session)
{
    if (!*session)
        return;
    list_for_each(link, &(*session)->order)
        forget(*session, container_of(link, struct fetch_target, link));
    g_hash_table_destroy((*session)->targets);
    free(*session);
    *session = NULL;
}

static struct fetch_target target_of(const struct fetch_request_topic *topic,
                                     const struct fetch_request_partition *partition)
{
    return (struct fetch_target){.name = topic->name,
                                 .topic_id = topic->topic_id,
                                 .index = partition->index,
                                 /* In a fetch alone, Kafka takes any negative epoch for none. */
                                 .leader_epoch = greatest(partition->current_leader_epoch, -1),
                                 .offset = partition->fetch_offset,
                                 .max_bytes = partition->max_bytes,
                                 .high_watermark = -1,
                                 .log_start_offset = -1};
}

/* False when there is no room for it. */
static bool remember(struct fetch_session *session, struct fetch_target asked)
{
    struct fetch_target *target = g_hash_table_lookup(session->targets, &asked);
    if (target) {
        target->leader_epoch = asked.leader_epoch;
        target->offset = asked.offset;
        target->max_bytes = asked.max_bytes;
        return true;
    }
    if (g_hash_table_size(session->targets) == MOST_PARTITIONS ||
        !budget_try(session->budget, target_bytes(&asked)))
        return false;
    target = memory_alloc(sizeof *target + asked.name.length);
    *target = asked;
    target->name.data = memcpy(target + 1, asked.name.data, asked.name.length);
    g_hash_table_add(session->targets, target);
    list_append(&session->order, &target->link);
    return true;
}

static bool update(struct fetch_session *session, const struct fetch_request *body)
{
    for (int32_t i = 0; i < body->topics.count; i++) {
        const struct fetch_request_topic *topic = &body->topics.items[i];
        for (int32_t j = 0; j < topic->partitions.count; j++)
            if (!remember(session, target_of(topic, &topic->partitions.items[j])))
                return false;
    }
    /* A full fetch forgets nothing. */
    for (int32_t i = 0; body->session_epoch != OPENING_EPOCH && i < body->forgotten_topics.count;
         i++) {
        const struct fetch_request_forgotten_topic *topic = &body->forgotten_topics.items[i];
        struct fetch_target key = {.name = topic->name, .topic_id = topic->topic_id};
        for (int32_t j = 0; j < topic->partitions.count; j++) {
            key.index = topic->partitions.items[j];
            struct fetch_target *target = g_hash_table_lookup(session->targets, &key);
            if (target)
                forget(session, target);
        }
    }
    session->next_epoch = session->next_epoch == INT32_MAX ? 1 : session->next_epoch + 1;
    return true;
}

static struct fetch_plan plan_from_request(struct request *request)
{
    const struct fetch_request *body = request->body;
    int count = 0;
    for (int32_t i = 0; i < body->topics.count; i++)
        count += body->topics.items[i].partitions.count;

    struct fetch_plan plan = {.targets =
                                  arena_array(&request->arena, struct fetch_target *, count)};
    struct fetch_target *targets = arena_array(&request->arena, struct fetch_target, count);
    for (int32_t i = 0; i < body->topics.count; i++) {
        const struct fetch_request_topic *topic = &body->topics.items[i];
        for (int32_t j = 0; j < topic->partitions.count; j++, plan.count++) {
            targets[plan.count] = target_of(topic, &topic->partitions.items[j]);
            plan.targets[plan.count] = &targets[plan.count];
        }
    }
    return plan;
}

static struct fetch_plan plan_from_session(struct request *request, struct fetch_session *session,
                                           bool incremental)
{
    struct fetch_plan plan = {.targets = arena_array(&request->arena, struct fetch_target *,
                                                     g_hash_table_size(session->targets)),
                              .session = session,
                              .session_id = session->id,
                              .incremental = incremental};
    list_for_each(link, &session->order)
        plan.targets[plan.count++] = container_of(link, struct fetch_target, link);
    return plan;
}

static struct fetch_plan plan_full(struct request *request, struct fetch_session **session,
                                   bool by_id)
{
    const struct fetch_request *body = request->body;
    if (body->session_epoch == OPENING_EPOCH || (*session && (*session)->id == body->session_id))
        fetch_session_close(session);
    if (body->session_epoch == NO_SESSION_EPOCH)
        return plan_from_request(request);

    /* An id only has to differ from the ones that this client has had. */
    struct worker *worker = request->worker;
    *session = memory_new(struct fetch_session);
    (*session)->id = (int32_t)((worker->loop.now_ns + worker->sessions_opened++) % INT32_MAX) + 1;
    (*session)->by_id = by_id;
    (*session)->targets = g_hash_table_new(hash_target, same_target);
    (*session)->budget = &worker->session_budget;
    list_init(&(*session)->order);
    if (update(*session, body))
        return plan_from_session(request, *session, false);
    fetch_session_close(session);
    return plan_from_request(request);
}

struct fetch_plan fetch_plan_make(struct request *request, struct fetch_session **session)
{
    const struct fetch_request *body = request->body;
    bool by_id = request->header.version >= FETCH_FIRST_VERSION_WITH_TOPIC_IDS;
    if (body->session_epoch == OPENING_EPOCH || body->session_epoch == NO_SESSION_EPOCH)
        return plan_full(request, session, by_id);

    if (!*session || (*session)->id != body->session_id)
        return (struct fetch_plan){.error = ERR_FETCH_SESSION_ID_NOT_FOUND};
    if ((*session)->next_epoch != body->session_epoch)
        return (struct fetch_plan){.error = ERR_INVALID_FETCH_SESSION_EPOCH};
    if ((*session)->by_id != by_id)
        return (struct fetch_plan){.error = ERR_FETCH_SESSION_TOPIC_ID_ERROR};

    bool fits = update(*session, body);
    if (fits && !list_is_empty(&(*session)->order))
        return plan_from_session(request, *session, true);
    fetch_session_close(session);
    return (struct fetch_plan){.error = fits ? ERR_NONE : ERR_FETCH_SESSION_ID_NOT_FOUND};
}

bool fetch_plan_report(const struct fetch_plan *plan, struct fetch_target *target,
                       const struct fetch_response_partition *answer)
{
    if (!plan->session)
        return true;
    bool news = answer->error_code != ERR_NONE || answer->records.length > 0 ||
                answer->high_watermark != target->high_watermark ||
                answer->last_stable_offset != target->last_stable_offset ||
                answer->log_start_offset != target->log_start_offset;
    target->high_watermark = answer->high_watermark;
    target->last_stable_offset = answer->last_stable_offset;
    target->log_start_offset = answer->log_start_offset;
    /* To the back, so that under a small limit every partition has its turn. */
    if (answer->records.length > 0 && plan->incremental) {
        list_remove(&target->link);
        list_append(&plan->session->order, &target->link);
    }
    return news || !plan->incremental;
}
