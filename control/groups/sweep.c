#include "control/groups/sweep.h"

#include "control/groups/pending.h"

/* Groups and offsets. */
enum { STEP_ITEMS = 2000 };

static struct timers *timers_of(const struct group_shard *shard)
{
    return &shard->groups->broker->timers;
}

struct expiry {
    struct group_summary summary;
    int64_t now_ms;
};

/* Kafka counts from when the group emptied alone, and so drops what a tool has committed since. */
static bool has_expired(const struct group *group, const struct offset *offset, const void *context)
{
    const struct expiry *expiry = context;
    if (group->kind->is_subscribed(group, offset->topic))
        return false;
    if (offset->expiry_ms != OFFSET_NO_EXPIRY)
        return expiry->now_ms >= offset->expiry_ms;
    return expiry->now_ms - group->broker->settings->offsets.retention_ms >=
           greatest(expiry->summary.empty_since_ms, offset->commit_ms);
}

static bool is_stale(const struct group *group, const struct offset *offset, const void *unused)
{
    (void)unused;
    return !offset_topic(group, offset);
}

static void sweep_group(struct group *group, bool expires)
{
    offsets_delete_where(group, is_stale, NULL);
    if (!expires)
        return;
    struct expiry expiry = {group->kind->summarize(group), clock_wall_ms()};
    int count = offsets_delete_where(group, has_expired, &expiry);
    if (count > 0)
        log_info("group %s: %d offset%s expired", group->id.data, count, count == 1 ? "" : "s");
    if (expiry.summary.is_empty && offsets_count(group) == 0 && pending_count(group) == 0)
        group_delete(group);
}

static GTreeNode *next_node(const struct group_shard *shard)
{
    if (!shard->swept_to)
        return g_tree_node_first(shard->by_id);
    gsize size;
    struct wire_string id = {g_bytes_get_data(shard->swept_to, &size), 0};
    id.length = (int32_t)size - 1;
    return g_tree_upper_bound(shard->by_id, &id);
}

static void step(struct timer *timer)
{
    struct group_shard *shard = container_of(timer, struct group_shard, sweep_timer);
    if (!shard->swept_to) {
        shard->sweep_expires = shard->expiry_due;
        shard->expiry_due = shard->sweep_due = false;
    }
    for (int items = 0; items < STEP_ITEMS;) {
        GTreeNode *node = next_node(shard);
        g_clear_pointer(&shard->swept_to, g_bytes_unref);
        if (!node)
            break;
        struct group *group = g_tree_node_value(node);
        shard->swept_to = g_bytes_new(group->id.data, group->id.length + 1);
        items += 1 + offsets_count(group);
        sweep_group(group, shard->sweep_expires);
    }
    if (shard->swept_to || shard->sweep_due)
        timer_start(timers_of(shard), timer, clock_now_ns());
}

void sweep_soon(struct group_shard *shard)
{
    shard->sweep_due = true;
    if (!timer_is_running(&shard->sweep_timer))
        timer_start(timers_of(shard), &shard->sweep_timer, clock_now_ns());
}

static void plan_expiry(struct group_shard *shard)
{
    int64_t interval_ms = shard->groups->broker->settings->offsets.retention_check_interval_ms;
    timer_start(timers_of(shard), &shard->expiry_timer,
                clock_now_ns() + interval_ms * MILLISECOND_NS);
}

static void expire(struct timer *timer)
{
    struct group_shard *shard = container_of(timer, struct group_shard, expiry_timer);
    shard->expiry_due = true;
    sweep_soon(shard);
    plan_expiry(shard);
}

void sweep_start(struct group_shard *shard)
{
    shard->sweep_timer.expired = step;
    shard->expiry_timer.expired = expire;
    sweep_soon(shard);
    plan_expiry(shard);
}

void sweep_stop(struct group_shard *shard)
{
    timer_stop(timers_of(shard), &shard->sweep_timer);
    timer_stop(timers_of(shard), &shard->expiry_timer);
    g_clear_pointer(&shard->swept_to, g_bytes_unref);
}
