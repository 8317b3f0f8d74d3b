/* The uniform assignor.
 *
 * Topics that have the same subscribers form a pool, whose partitions are interchangeable. The work
 * is first done in counts: each pool is poured over its subscribers as water over uneven ground,
 * the ground being what they have from other pools, until no pool changes. Only then are partitions
 * chosen, so none moves that need not. Equal subscriptions make one pool, which settles at once.
 */
#include <stdlib.h>

#include "control/groups/assignor.h"

/* A long chain of overlapping subscriptions levels out slowly. After so many visits to members, a
 * second or so, the balance is left as it is; the next run carries on from there. */
enum { MOST_VISITS = 20000000 };

struct numbers {
    int32_t *items;
    int32_t count;
};

struct share {
    int32_t member, count;
};

struct slot {
    int32_t index;     /* in its topic */
    int32_t partition; /* as the task numbers them */
};

struct pool {
    struct numbers subscriptions;
    int32_t subscriber_count;
    struct slot *slots;
    int32_t size;
    struct share *shares; /* those that are not zero, so at most `size` */
    int32_t share_count;
};

struct uniform {
    const struct assignor_task *task;
    struct arena *scratch;
    struct numbers *sharers; /* the members of each subscription */
    struct pool *pools;
    int32_t pool_count;
    int32_t *loads; /* for each member, from all pools */
    int64_t visits;

    /* Of the pool that is open. For a member that does not subscribe to it, `held` is -1. */
    struct numbers subscribers;
    int32_t *held;
};

/* Makes room for as many items as were counted, and empties it. */
static void reserve(struct numbers *numbers, struct arena *scratch)
{
    *numbers = (struct numbers){arena_array(scratch, int32_t, numbers->count), 0};
}

static void add(struct numbers *numbers, int32_t number)
{
    numbers->items[numbers->count++] = number;
}

static void find_sharers(struct uniform *uniform)
{
    const struct assignor_task *task = uniform->task;
    uniform->sharers = arena_array(uniform->scratch, struct numbers, task->subscription_count);
    for (int32_t i = 0; i < task->subscription_count; i++)
        uniform->sharers[i].count = 0;
    for (int32_t member = 0; member < task->member_count; member++)
        uniform->sharers[task->subscription_of[member]].count++;
    for (int32_t i = 0; i < task->subscription_count; i++)
        reserve(&uniform->sharers[i], uniform->scratch);
    for (int32_t member = 0; member < task->member_count; member++)
        add(&uniform->sharers[task->subscription_of[member]], member);
}

/* A topic, with the subscriptions that name it in rising order. */
struct audience {
    struct numbers subscriptions;
    int32_t subscriber_count;
    int32_t topic;
};

/* Those with the least choice of members come first. */
static int compare_audiences(const void *first, const void *second)
{
    const struct audience *a = first, *b = second;
    if (a->subscriber_count != b->subscriber_count)
        return a->subscriber_count - b->subscriber_count;
    for (int32_t i = 0; i < least(a->subscriptions.count, b->subscriptions.count); i++)
        if (a->subscriptions.items[i] != b->subscriptions.items[i])
            return a->subscriptions.items[i] - b->subscriptions.items[i];
    return a->subscriptions.count - b->subscriptions.count;
}

static struct audience *sorted_audiences(const struct uniform *uniform)
{
    const struct assignor_task *task = uniform->task;
    struct audience *audiences = arena_array(uniform->scratch, struct audience, task->topic_count);
    for (int32_t topic = 0; topic < task->topic_count; topic++)
        audiences[topic] = (struct audience){.topic = topic};
    for (int32_t i = 0; i < task->subscription_count; i++)
        for (int32_t j = 0; j < task->subscriptions[i].count; j++)
            audiences[task->subscriptions[i].topics[j]].subscriptions.count++;
    for (int32_t topic = 0; topic < task->topic_count; topic++)
        reserve(&audiences[topic].subscriptions, uniform->scratch);
    for (int32_t i = 0; i < task->subscription_count; i++) {
        for (int32_t j = 0; j < task->subscriptions[i].count; j++) {
            struct audience *audience = &audiences[task->subscriptions[i].topics[j]];
            add(&audience->subscriptions, i);
            audience->subscriber_count += uniform->sharers[i].count;
        }
    }
    qsort(audiences, task->topic_count, sizeof *audiences, compare_audiences);
    return audiences;
}

static void find_pools(struct uniform *uniform)
{
    const struct assignor_task *task = uniform->task;
    const struct audience *audiences = sorted_audiences(uniform);
    int32_t partition_count = task->starts[task->topic_count];
    struct slot *slots = arena_array(uniform->scratch, struct slot, partition_count);
    struct share *shares = arena_array(uniform->scratch, struct share, partition_count);
    uniform->pools = arena_array(uniform->scratch, struct pool, task->topic_count);
    int32_t used = 0;
    for (int32_t i = 0; i < task->topic_count; i++) {
        const struct audience *audience = &audiences[i];
        if (i == 0 || compare_audiences(audience - 1, audience) != 0)
            uniform->pools[uniform->pool_count++] =
                (struct pool){.subscriptions = audience->subscriptions,
                              .subscriber_count = audience->subscriber_count,
                              .slots = slots + used,
                              .shares = shares + used};
        int32_t start = task->starts[audience->topic];
        int32_t size = task->starts[audience->topic + 1] - start;
        for (int32_t index = 0; index < size; index++)
            slots[used++] = (struct slot){index, start + index};
        uniform->pools[uniform->pool_count - 1].size += size;
    }
}

static void open_pool(struct uniform *uniform, const struct pool *pool)
{
    uniform->subscribers.count = 0;
    for (int32_t i = 0; i < pool->subscriptions.count; i++) {
        struct numbers sharers = uniform->sharers[pool->subscriptions.items[i]];
        for (int32_t j = 0; j < sharers.count; j++) {
            add(&uniform->subscribers, sharers.items[j]);
            uniform->held[sharers.items[j]] = 0;
        }
    }
    for (int32_t i = 0; i < pool->share_count; i++)
        uniform->held[pool->shares[i].member] = pool->shares[i].count;
    uniform->visits += pool->subscriber_count;
}

static void close_pool(struct uniform *uniform, struct pool *pool)
{
    pool->share_count = 0;
    for (int32_t i = 0; i < uniform->subscribers.count; i++) {
        int32_t member = uniform->subscribers.items[i];
        if (uniform->held[member] > 0)
            pool->shares[pool->share_count++] = (struct share){member, uniform->held[member]};
        uniform->held[member] = -1;
    }
}

static void give(struct uniform *uniform, int32_t member, int32_t count)
{
    uniform->held[member] += count;
    uniform->loads[member] += count;
}

/* Counts what subscribers have already, and takes the rest from its owners. */
static void count_kept(struct uniform *uniform, struct pool *pool)
{
    open_pool(uniform, pool);
    for (int32_t i = 0; i < pool->size; i++) {
        int32_t *owner = &uniform->task->owners[pool->slots[i].partition];
        if (*owner != ASSIGNOR_NOBODY && uniform->held[*owner] >= 0)
            give(uniform, *owner, 1);
        else
            *owner = ASSIGNOR_NOBODY;
    }
    close_pool(uniform, pool);
}

/* So many partitions, to raise the least loaded subscribers of the open pool. */
struct pouring {
    int32_t amount;
    bool takes_back; /* the amount includes what they hold of the pool */
};

static int32_t ground_of(const struct uniform *uniform, struct pouring pouring, int32_t member)
{
    return uniform->loads[member] - (pouring.takes_back ? uniform->held[member] : 0);
}

static int64_t needed_for(const struct uniform *uniform, struct pouring pouring, int32_t level)
{
    int64_t needed = 0;
    for (int32_t i = 0; i < uniform->subscribers.count; i++)
        needed += greatest(level - ground_of(uniform, pouring, uniform->subscribers.items[i]), 0);
    return needed;
}

/* The highest load that every subscriber can be raised to. */
static int32_t find_level(const struct uniform *uniform, struct pouring pouring)
{
    int32_t low = 0, high = uniform->task->starts[uniform->task->topic_count];
    while (low < high) {
        int32_t middle = high - (high - low) / 2;
        if (needed_for(uniform, pouring, middle) <= pouring.amount)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Returns whether any count changed. */
static bool pour(struct uniform *uniform, struct pouring pouring)
{
    int32_t level = find_level(uniform, pouring);
    int64_t extras = pouring.amount - needed_for(uniform, pouring, level);

    /* What is left over stays first with those who are above the level already. */
    int64_t staying = 0;
    for (int32_t i = 0; i < uniform->subscribers.count; i++) {
        int32_t member = uniform->subscribers.items[i];
        staying += ground_of(uniform, pouring, member) <= level && uniform->loads[member] > level;
    }
    staying = least(staying, extras);
    int64_t moving = extras - staying;

    bool changed = false;
    for (int32_t i = 0; i < uniform->subscribers.count; i++) {
        int32_t member = uniform->subscribers.items[i];
        int32_t load = ground_of(uniform, pouring, member);
        if (load <= level) {
            int64_t *left = uniform->loads[member] > level ? &staying : &moving;
            load = level + (*left > 0);
            *left -= *left > 0;
        }
        changed |= load != uniform->loads[member];
        give(uniform, member, load - uniform->loads[member]);
    }
    return changed;
}

static bool pour_pools(struct uniform *uniform, bool takes_back)
{
    bool changed = false;
    for (int32_t i = 0; i < uniform->pool_count; i++) {
        struct pool *pool = &uniform->pools[i];
        struct pouring pouring = {pool->size, takes_back};
        for (int32_t j = 0; !takes_back && j < pool->share_count; j++)
            pouring.amount -= pool->shares[j].count;
        open_pool(uniform, pool);
        changed |= pour(uniform, pouring);
        close_pool(uniform, pool);
    }
    return changed;
}

/* Topics take turns, so that any run of slots is a mix of them. */
static int compare_slots(const void *first, const void *second)
{
    const struct slot *a = first, *b = second;
    return a->index != b->index ? a->index - b->index : a->partition - b->partition;
}

static void choose_partitions(struct uniform *uniform, struct pool *pool)
{
    qsort(pool->slots, pool->size, sizeof *pool->slots, compare_slots);
    open_pool(uniform, pool);
    int32_t *owed = uniform->held;
    for (int32_t i = 0; i < pool->size; i++) {
        int32_t *owner = &uniform->task->owners[pool->slots[i].partition];
        if (*owner != ASSIGNOR_NOBODY && owed[*owner] > 0)
            owed[*owner]--;
        else
            *owner = ASSIGNOR_NOBODY;
    }
    const struct slot *slot = pool->slots;
    for (int32_t i = 0; i < pool->share_count; i++) {
        for (int32_t member = pool->shares[i].member; owed[member] > 0; slot++) {
            if (uniform->task->owners[slot->partition] == ASSIGNOR_NOBODY) {
                uniform->task->owners[slot->partition] = member;
                owed[member]--;
            }
        }
    }
    close_pool(uniform, pool);
}

void assignor_uniform(const struct assignor_task *task, struct arena *scratch)
{
    struct uniform uniform = {.task = task,
                              .scratch = scratch,
                              .loads = assignor_counters(scratch, task->member_count),
                              .subscribers.items = assignor_counters(scratch, task->member_count),
                              .held = assignor_counters(scratch, task->member_count)};
    for (int32_t member = 0; member < task->member_count; member++)
        uniform.held[member] = -1;
    find_sharers(&uniform);
    find_pools(&uniform);
    for (int32_t i = 0; i < uniform.pool_count; i++)
        count_kept(&uniform, &uniform.pools[i]);

    /* Partitions without an owner cost nothing to place, and may be all that balance needs. */
    pour_pools(&uniform, false);
    for (bool changed = true; changed;)
        changed = pour_pools(&uniform, true) && uniform.visits < MOST_VISITS;

    for (int32_t i = 0; i < uniform.pool_count; i++)
        choose_partitions(&uniform, &uniform.pools[i]);
}
