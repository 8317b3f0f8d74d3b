#include "dataplane/upkeep.h"

#include "dataplane/partition.h"

enum { VISITS_IN_A_TURN = 256 };

/* Even with a log.cleaner.backoff.ms of 0, an idle worker sleeps. */
enum { MIN_BACKOFF_MS = 10 };

static void wake_after(struct worker *worker, struct timer *timer, int64_t delay_ms)
{
    /* Never in this turn, whose requests come first. */
    timer_start(&worker->loop.timers, timer, worker->loop.now_ns + delay_ms * MILLISECOND_NS + 1);
}

static int64_t records_awaiting_no_flush(const struct partition *partition)
{
    const struct log_offsets *offsets = log_offsets(partition->log);
    return offsets->next - greatest(offsets->durable, partition->upkeep.flush_asked_offset);
}

bool upkeep_must_flush(const struct partition *partition, int32_t record_count)
{
    int64_t limit = partition->upkeep.flush_messages;
    return limit < INT64_MAX && records_awaiting_no_flush(partition) + record_count >= limit;
}

static void flush_in_time(struct timer *timer)
{
    struct partition *partition = container_of(timer, struct partition, upkeep.flush_timer);
    partition->upkeep.flush_asked_offset = log_offsets(partition->log)->next;
    log_flush(partition->log);
}

/* A checkpoint flushes too, so a longer flush.ms needs no timer. */
static void plan_flush(struct partition *partition)
{
    struct upkeep_links *links = &partition->upkeep;
    struct worker *worker = partition->worker;
    if (links->flush_ms < worker->settings->checkpoint_interval_ms &&
        !timer_is_running(&links->flush_timer) && records_awaiting_no_flush(partition) > 0)
        wake_after(worker, &links->flush_timer, links->flush_ms);
}

static void plan_checkpoint(struct partition *partition)
{
    struct upkeep_links *links = &partition->upkeep;
    if (!list_is_empty(&links->unrecorded) || !log_needs_checkpoint(partition->log))
        return;
    struct worker *worker = partition->worker;
    struct upkeep *upkeep = &worker->upkeep;
    links->checkpoint_due_ns =
        worker->loop.now_ns + worker->settings->checkpoint_interval_ms * MILLISECOND_NS;
    list_append(&upkeep->unrecorded, &links->unrecorded);
    if (!timer_is_running(&upkeep->checkpoint_timer))
        timer_start(&worker->loop.timers, &upkeep->checkpoint_timer, links->checkpoint_due_ns);
}

void upkeep_plan(struct partition *partition)
{
    plan_flush(partition);
    plan_checkpoint(partition);
    dirty_gauge_refresh(&partition->worker->upkeep.gauge);
}

static void make_checkpoints(struct timer *timer)
{
    struct worker *worker = container_of(timer, struct worker, upkeep.checkpoint_timer);
    struct list *unrecorded = &worker->upkeep.unrecorded;
    struct partition *partition;
    while ((partition = list_first(unrecorded, struct partition, upkeep.unrecorded))) {
        if (partition->upkeep.checkpoint_due_ns > worker->loop.now_ns) {
            timer_start(&worker->loop.timers, timer, partition->upkeep.checkpoint_due_ns);
            return;
        }
        list_shift(unrecorded);
        log_checkpoint(partition->log, worker->loop.wall_ms);
    }
}

/* NULL when the round is over, and then the next is ready to begin. */
static struct list *next_visit(struct round *round)
{
    if (list_is_empty(&round->waiting)) {
        list_splice(&round->waiting, &round->visited);
        return NULL;
    }
    struct list *link = list_shift(&round->waiting);
    list_append(&round->visited, link);
    return link;
}

static void check_retention(struct timer *timer)
{
    struct worker *worker = container_of(timer, struct worker, upkeep.retention.timer);
    for (int i = 0; i < VISITS_IN_A_TURN; i++) {
        struct list *link = next_visit(&worker->upkeep.retention);
        if (!link) {
            wake_after(worker, timer, worker->settings->cleaner.retention_check_interval_ms);
            return;
        }
        log_expire(container_of(link, struct partition, upkeep.retention)->log,
                   worker->loop.wall_ms);
    }
    wake_after(worker, timer, 0);
}

static void compaction_ended(void *context)
{
    struct worker *worker = ((struct partition *)context)->worker;
    worker->upkeep.compactions--;
    wake_after(worker, &worker->upkeep.compaction.timer, 0);
}

/* Partitions take turns, so a busy one starves no other. */
static void look_for_dirty_logs(struct timer *timer)
{
    struct worker *worker = container_of(timer, struct worker, upkeep.compaction.timer);
    struct upkeep *upkeep = &worker->upkeep;
    const struct cleaner_settings *settings = &worker->settings->cleaner;
    for (int i = 0; i < VISITS_IN_A_TURN; i++) {
        if (upkeep->compactions >= settings->threads)
            return;
        struct list *link = next_visit(&upkeep->compaction);
        if (!link) {
            int64_t backoff_ms = greatest(settings->backoff_ms, (int64_t)MIN_BACKOFF_MS);
            wake_after(worker, timer, upkeep->found_dirty ? 0 : backoff_ms);
            upkeep->found_dirty = false;
            return;
        }
        struct partition *partition = container_of(link, struct partition, upkeep.compaction);
        if (log_compact(partition->log, worker->loop.wall_ms, compaction_ended)) {
            upkeep->compactions++;
            upkeep->found_dirty = true;
        }
    }
    wake_after(worker, timer, 0);
}

static void start_round(struct worker *worker, struct round *round,
                        void (*visit)(struct timer *timer), int64_t delay_ms)
{
    list_init(&round->waiting);
    list_init(&round->visited);
    round->timer.expired = visit;
    timer_start(&worker->loop.timers, &round->timer, clock_now_ns() + delay_ms * MILLISECOND_NS);
}

void upkeep_start(struct worker *worker)
{
    struct upkeep *upkeep = &worker->upkeep;
    dirty_gauge_start(&upkeep->gauge, worker);
    list_init(&upkeep->unrecorded);
    upkeep->checkpoint_timer.expired = make_checkpoints;
    start_round(worker, &upkeep->retention, check_retention,
                worker->settings->cleaner.initial_delay_ms);
    start_round(worker, &upkeep->compaction, look_for_dirty_logs, 0);
}

void upkeep_links_init(struct upkeep_links *links)
{
    list_init(&links->unrecorded);
    list_init(&links->retention);
    list_init(&links->compaction);
    links->flush_timer.expired = flush_in_time;
}

void upkeep_add(struct partition *partition, const struct topic_config *config)
{
    struct upkeep *upkeep = &partition->worker->upkeep;
    struct upkeep_links *links = &partition->upkeep;
    if (list_is_empty(&links->retention))
        list_append(&upkeep->retention.waiting, &links->retention);
    list_remove(&links->compaction);
    if (config->compact)
        list_append(&upkeep->compaction.waiting, &links->compaction);

    if (config->flush_ms != links->flush_ms)
        timer_stop(&partition->worker->loop.timers, &links->flush_timer);
    links->flush_messages = config->flush_messages;
    links->flush_ms = config->flush_ms;
    plan_flush(partition);
    /* Or else what recovery has replayed would add up over crashes. */
    plan_checkpoint(partition);
}

void upkeep_remove(struct partition *partition)
{
    timer_stop(&partition->worker->loop.timers, &partition->upkeep.flush_timer);
    list_remove(&partition->upkeep.unrecorded);
    list_remove(&partition->upkeep.retention);
    list_remove(&partition->upkeep.compaction);
}
