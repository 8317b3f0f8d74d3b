/* A plan's work, on helpers: match the patterns, find the topics, and run an assignor. */
#include "control/groups/consumer_plan.h"

#include "common/clock.h"
#include "common/memory.h"
#include "control/groups/assignor.h"
#include "control/groups/consumer_regex.h"

const char *const ASSIGNOR_NAMES[] = {[ASSIGNOR_UNIFORM] = "uniform", [ASSIGNOR_RANGE] = "range"};

/* Of CPU time, for one pattern. After as much, the patterns that are left wait for another plan. */
#define MATCHING_NS SECOND_NS

/* For all the matches of one group. */
enum { MOST_MATCH_BYTES = 64 * MIB };

static uint64_t cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* `room` is for the names that it finds. */
static void match_pattern(struct plan *plan, struct plan_pattern *pattern, ptrdiff_t *room)
{
    struct error error;
    g_autoptr(GRegex) regex = consumer_regex_new(pattern->text, &error);
    uint64_t deadline_ns = cpu_ns() + MATCHING_NS;
    g_autofree struct wire_string *names = g_new(struct wire_string, plan->catalog->topic_count);
    int32_t count = 0;
    bool has_time = regex != NULL;
    for (int i = 0; i < plan->catalog->topic_count; i++) {
        const struct topic *topic = plan->catalog->topics[i];
        has_time = has_time && cpu_ns() < deadline_ns && !atomic_load(&plan->is_abandoned);
        enum regex_outcome outcome =
            has_time && *room > 0 ? consumer_regex_match(regex, topic->name) : REGEX_TOO_COSTLY;
        pattern->is_cut_short |= outcome == REGEX_TOO_COSTLY;
        bool matched_before = name_set_has(pattern->matches, topic->key);
        if (outcome == REGEX_MISS || (outcome == REGEX_TOO_COSTLY && !matched_before))
            continue;
        names[count++] = topic->key;
        if (!matched_before)
            *room -= (ptrdiff_t)names_bytes((struct string_array){&names[count - 1], 1});
    }
    pattern->new_matches = name_set_from((struct string_array){names, count});
    pattern->has_changed = !name_set_equal(pattern->new_matches, pattern->matches);
    pattern->is_stale = false;
}

void plan_match(struct job *job)
{
    struct plan *plan = container_of(job, struct plan, job);
    ptrdiff_t room = MOST_MATCH_BYTES;
    for (int32_t i = 0; i < plan->pattern_count; i++)
        room -= (ptrdiff_t)names_bytes(plan->patterns[i].matches);
    uint64_t deadline_ns = cpu_ns() + MATCHING_NS;
    for (int32_t i = 0; i < plan->pattern_count && cpu_ns() < deadline_ns; i++)
        if (plan->patterns[i].is_stale)
            match_pattern(plan, &plan->patterns[i], &room);
}

/* The topics that exist and are subscribed to, numbered for an assignor. */
struct numbering {
    const struct catalog *catalog;
    GPtrArray *topics;
    GHashTable *numbers; /* from 1, by topic */
};

/* -1 for a topic that has none, or for NULL. */
static int32_t number_of(const struct numbering *numbering, const struct topic *topic)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(numbering->numbers, topic)) - 1;
}

/* Appends the numbers of those that exist and are not in `besides`, and returns the new end. */
static int32_t *number_topics(struct numbering *numbering, struct string_array names,
                              struct string_array besides, int32_t *end)
{
    for (int32_t i = 0; i < names.count; i++) {
        struct topic *topic = catalog_by_name(numbering->catalog, names.items[i]);
        if (!topic || name_set_has(besides, names.items[i]))
            continue;
        if (number_of(numbering, topic) < 0) {
            g_ptr_array_add(numbering->topics, topic);
            g_hash_table_insert(numbering->numbers, topic, GINT_TO_POINTER(numbering->topics->len));
        }
        *end++ = number_of(numbering, topic);
    }
    return end;
}

static struct assignor_subscription *
number_subscriptions(const struct plan *plan, struct numbering *numbering, struct arena *scratch)
{
    struct assignor_subscription *numbered =
        arena_array(scratch, struct assignor_subscription, plan->subscription_count);
    for (int32_t i = 0; i < plan->subscription_count; i++) {
        struct string_array names = plan->subscriptions[i].topics, matches = {};
        const struct plan_pattern *pattern = plan->subscriptions[i].pattern;
        if (pattern)
            matches = pattern->has_changed ? pattern->new_matches : pattern->matches;
        int32_t *numbers = arena_array(scratch, int32_t, names.count + matches.count);
        int32_t *end = number_topics(numbering, names, matches, numbers);
        end = number_topics(numbering, matches, (struct string_array){}, end);
        numbered[i] = (struct assignor_subscription){numbers, (int32_t)(end - numbers)};
    }
    return numbered;
}

/* Ids are random, so they need no mixing; and a sum is the same in any order. */
static int64_t hash_topics(const GPtrArray *topics)
{
    uint64_t hash = 0;
    for (guint i = 0; i < topics->len; i++) {
        const struct topic *topic = topics->pdata[i];
        uint64_t halves[2];
        memcpy(halves, &topic->id, sizeof halves);
        hash += halves[0] + (halves[1] | 1) * (uint64_t)topic->partition_count;
    }
    return (int64_t)hash;
}

/* Static members come first, so that they keep their ranges when their ids change. */
static int compare_seats(const void *first, const void *second)
{
    const struct seat *a = *(struct seat *const *)first, *b = *(struct seat *const *)second;
    if (a->instance_id.data && b->instance_id.data)
        return wire_string_order(&a->instance_id, &b->instance_id);
    if (a->instance_id.data || b->instance_id.data)
        return a->instance_id.data ? -1 : 1;
    return wire_string_order(&a->id, &b->id);
}

static void recall_owners(const struct numbering *numbering, struct seat *const *seats,
                          const struct assignor_task *task)
{
    for (int32_t i = 0; i < task->starts[task->topic_count]; i++)
        task->owners[i] = ASSIGNOR_NOBODY;
    for (int32_t member = 0; member < task->member_count; member++) {
        struct partition_set target = seats[member]->old_target;
        for (int32_t i = 0; i < target.count; i++) {
            const struct topic *topic = catalog_by_id(numbering->catalog, target.items[i].topic_id);
            int32_t number = number_of(numbering, topic), index = target.items[i].index;
            if (number >= 0 && index >= 0 && index < topic->partition_count)
                task->owners[task->starts[number] + index] = member;
        }
    }
}

static void set_targets(const struct numbering *numbering, struct seat *const *seats,
                        const struct assignor_task *task, struct arena *scratch)
{
    GArray **drafts = arena_array(scratch, GArray *, task->member_count);
    for (int32_t member = 0; member < task->member_count; member++)
        drafts[member] = partition_draft_new();
    for (int32_t number = 0; number < task->topic_count; number++) {
        const struct topic *topic = numbering->topics->pdata[number];
        for (int32_t index = 0; index < topic->partition_count; index++)
            partition_draft_add(drafts[task->owners[task->starts[number] + index]], topic->id,
                                (struct int32_array){&index, 1}, 0);
    }
    for (int32_t member = 0; member < task->member_count; member++)
        seats[member]->target = partition_draft_finish(drafts[member]);
}

static void assign(struct plan *plan, const struct numbering *numbering,
                   const struct assignor_subscription *subscriptions, struct arena *scratch)
{
    struct seat **seats = arena_array(scratch, struct seat *, plan->seat_count);
    for (int32_t i = 0; i < plan->seat_count; i++)
        seats[i] = &plan->seats[i];
    if (plan->assignor == ASSIGNOR_RANGE)
        qsort(seats, plan->seat_count, sizeof(struct seat *), compare_seats);
    int32_t *subscription_of = assignor_counters(scratch, plan->seat_count);
    for (int32_t i = 0; i < plan->seat_count; i++)
        subscription_of[i] = seats[i]->subscription;

    int32_t topic_count = (int32_t)numbering->topics->len;
    int32_t *starts = assignor_counters(scratch, topic_count + 1);
    for (int32_t i = 0; i < topic_count; i++) {
        const struct topic *topic = numbering->topics->pdata[i];
        starts[i + 1] = starts[i] + topic->partition_count;
    }
    struct assignor_task task = {.starts = starts,
                                 .topic_count = topic_count,
                                 .subscriptions = subscriptions,
                                 .subscription_count = plan->subscription_count,
                                 .subscription_of = subscription_of,
                                 .member_count = plan->seat_count,
                                 .owners = arena_array(scratch, int32_t, starts[topic_count])};
    recall_owners(numbering, seats, &task);
    (plan->assignor == ASSIGNOR_RANGE ? assignor_range : assignor_uniform)(&task, scratch);
    set_targets(numbering, seats, &task, scratch);
}

void plan_assign(struct job *job)
{
    struct plan *plan = container_of(job, struct plan, job);
    if (atomic_load(&plan->is_abandoned))
        return;
    struct arena scratch = {};
    struct numbering numbering = {plan->catalog, g_ptr_array_new(), g_hash_table_new(NULL, NULL)};
    struct assignor_subscription *subscriptions = number_subscriptions(plan, &numbering, &scratch);

    int64_t hash = hash_topics(numbering.topics);
    plan->is_due |= hash != plan->topics_hash;
    plan->topics_hash = hash;
    for (int32_t i = 0; i < plan->pattern_count; i++)
        plan->is_due |= plan->patterns[i].has_changed;
    if (plan->is_due)
        assign(plan, &numbering, subscriptions, &scratch);

    g_hash_table_destroy(numbering.numbers);
    g_ptr_array_unref(numbering.topics);
    arena_release(&scratch);
}
