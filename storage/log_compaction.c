/* The owner's side of compaction: deciding on a pass, and taking in what it makes.
 *
 * A pass is one long job. It sends a notice home for each segment that it has made, so that the old
 * files can go while it runs, and a last one at its end. A pass that is cancelled while it waits
 * for a thread is disowned, so that nothing has to wait behind another log's.
 */
#include "storage/log_private.h"

#include <inttypes.h>

#include "common/memory.h"
#include "storage/cleaner.h"

enum { RETRY_MS = 60 * 1000 };

enum pass_state { PASS_QUEUED, PASS_STARTED, PASS_DISOWNED };

/* A job with nothing to run, whose `done` brings the news to the owner. */
struct notice {
    struct job job;
    struct log_pass *pass;
    struct cleaned cleaned; /* of no inputs in the last */
    bool arrived;
};

struct log_pass {
    struct job job;
    struct cleaner cleaner;
    _Atomic enum pass_state state;
    struct executor *home;
    uint32_t notices_sent;

    /* The owner's. */
    struct log *log;
    void (*ended)(void *context);
    uint32_t notices_taken;
    struct notice notices[];
};

static void free_pass(struct log_pass *pass)
{
    free(pass->cleaner.inputs);
    free(pass->cleaner.producer_batches);
    abort_search_release(&pass->cleaner.aborts);
    free(pass);
}

static void swap_in(struct log *log, const struct cleaned *cleaned)
{
    log->unrecorded |= cleaned->clean_offset > log->clean_offset;
    log->clean_offset = greatest(log->clean_offset, cleaned->clean_offset);
    if (cleaned->unchanged)
        return;
    struct segment *segment = segment_new(cleaned->summary);
    segment->archived = true;
    log_replace_segments(log, log_segment_after(log, cleaned->summary.base_offset),
                         cleaned->input_count, segment);
}

static void report(struct log *log, const struct cleaner *cleaner)
{
    uint64_t elapsed_ms = (cleaner->ended_ns - cleaner->planned_ns) / MILLISECOND_NS;
    switch (cleaner->outcome) {
    case CLEANER_SOUND:
        log_info("compacted %s: %" PRIu64 " bytes to %" PRIu64 " in %" PRIu64 " ms", log_name(log),
                 cleaner->bytes_before, cleaner->bytes_after,
                 (cleaner->ended_ns - cleaner->started_ns) / MILLISECOND_NS);
        break;
    case CLEANER_CANCELLED:
        break;
    case CLEANER_FAILED:
        log_limited(&log->host->complaints, "%s; compaction tries again in a minute",
                    cleaner->error.text);
        log->compact_after_ms = cleaner->planned_ms + (int64_t)elapsed_ms + RETRY_MS;
        break;
    case CLEANER_DAMAGED:
        log_error("%s; until a restart it is not compacted", cleaner->error.text);
        log->compact_after_ms = INT64_MAX;
        break;
    case CLEANER_UNSURE:
        log_go_offline(log, &cleaner->error);
        break;
    }
}

static void end_pass(struct log_pass *pass)
{
    struct log *log = pass->log;
    log->pass = NULL;
    report(log, &pass->cleaner);
    pass->ended(log->context);
    free_pass(pass);
    log_drop_below_start(log);
    log_checkpoint_begin(log);
    log_end_job(log, NULL);
}

/* Notices may overtake one another. */
static void take_notices(struct job *job)
{
    struct notice *notice = container_of(job, struct notice, job);
    struct log_pass *pass = notice->pass;
    notice->arrived = true;
    while ((notice = &pass->notices[pass->notices_taken])->arrived) {
        if (notice->cleaned.input_count == 0) {
            end_pass(pass);
            return;
        }
        swap_in(pass->log, &notice->cleaned);
        pass->notices_taken++;
    }
}

static void run_nothing(struct job *job)
{
    (void)job;
}

static void send_notice(struct cleaner *cleaner, const struct cleaned *cleaned)
{
    struct log_pass *pass = container_of(cleaner, struct log_pass, cleaner);
    struct notice *notice = &pass->notices[pass->notices_sent++];
    notice->job = (struct job){.run = run_nothing, .done = take_notices};
    notice->pass = pass;
    notice->cleaned = *cleaned;
    job_submit(pass->home, &notice->job);
}

static bool leave_queue(struct log_pass *pass, enum pass_state state)
{
    enum pass_state queued = PASS_QUEUED;
    return atomic_compare_exchange_strong(&pass->state, &queued, state);
}

static void run_pass(struct job *job)
{
    struct log_pass *pass = container_of(job, struct log_pass, job);
    if (!leave_queue(pass, PASS_STARTED)) {
        free_pass(pass);
        return;
    }
    cleaner_run(&pass->cleaner);
    send_notice(&pass->cleaner, &(struct cleaned){});
}

void log_cancel_compaction(struct log *log)
{
    struct log_pass *pass = log->pass;
    if (!pass)
        return;
    void (*ended)(void *context) = pass->ended;
    atomic_store(&pass->cleaner.cancelled, true);
    if (leave_queue(pass, PASS_DISOWNED)) {
        log->pass = NULL;
        log->jobs--;
        ended(log->context);
    }
}

/* Some segments in a row, and where the keys to note end. */
struct choice {
    uint32_t first, end;
    int64_t end_offset;
};

static int64_t first_dirty_offset(const struct log *log)
{
    return greatest(log->clean_offset, log->offsets.start);
}

static bool is_cleanable(const struct log *log, const struct segment *segment)
{
    return segment->archived && segment->summary.next_offset <= log->offsets.last_stable;
}

/* All up to the last dirty segment that is old enough, if enough is dirty or some is overdue. */
static struct choice choose_dirty(const struct log *log, int64_t now_ms)
{
    const struct log_compaction *config = &log->config.compaction;
    int64_t dirty_offset = first_dirty_offset(log);
    uint32_t first = log_segment_after(log, log->offsets.start);
    uint32_t first_dirty = log_segment_after(log, dirty_offset), end = first_dirty;
    bool overdue = dirty_offset < log->clean_goal;
    for (; end < log->segment_count && is_cleanable(log, log->segments[end]); end++) {
        const struct segment_summary *summary = &log->segments[end]->summary;
        if (config->min_lag_ms > 0 && now_ms - segment_newest_ms(summary) < config->min_lag_ms)
            break;
        overdue |= now_ms - segment_oldest_ms(summary) > config->max_lag_ms;
    }
    if (end == first_dirty)
        return (struct choice){};
    const struct segment *last = log->segments[end - 1];
    double dirty_bytes = (double)(segment_end(last) - log->segments[first_dirty]->origin);
    double all_bytes = (double)(segment_end(last) - log->segments[first]->origin);
    if (!overdue && dirty_bytes <= config->min_dirty_ratio * all_bytes)
        return (struct choice){};
    return (struct choice){first, end, last->summary.next_offset};
}

/* The clean segments whose tombstones or markers have had their time, and those between them. */
static struct choice choose_tombstones(const struct log *log, int64_t now_ms)
{
    struct choice choice = {.end_offset = first_dirty_offset(log)};
    uint32_t first_dirty = log_segment_after(log, log->recorded_clean_offset);
    for (uint32_t i = log_segment_after(log, log->offsets.start);
         i < first_dirty && is_cleanable(log, log->segments[i]); i++) {
        if (log->segments[i]->summary.delete_horizon_ms > now_ms)
            continue;
        if (choice.end == 0)
            choice.first = i;
        choice.end = i + 1;
    }
    return choice;
}

/* Each producer's last durable batch. Later ones are not among the inputs, and may yet be lost. */
static void list_producer_batches(const struct log *log, struct cleaner *cleaner)
{
    const struct producers *producers = &log->producers;
    cleaner->producer_batches = memory_resize(NULL, producers->count, sizeof(int64_t));
    for (uint32_t i = 0; i < producers->count; i++) {
        const struct producer *producer = producers_at(producers, i);
        int age = 0;
        while (age < producer->batch_count &&
               producer->batches[age].base_offset >= log->offsets.durable)
            age++;
        if (age < producer->batch_count)
            cleaner->producer_batches[cleaner->producer_batch_count++] =
                producer->batches[age].base_offset;
    }
}

static struct log_pass *plan_pass(struct log *log, struct choice choice, int64_t now_ms)
{
    uint32_t count = choice.end - choice.first;
    struct log_pass *pass = memory_zeroed(1, sizeof *pass + (count + 1) * sizeof *pass->notices);
    pass->job.run = run_pass;
    pass->home = log->host->options.background;
    pass->log = log;
    pass->cleaner = (struct cleaner){
        .folder = log->path,
        .config = log->config,
        .limits = log->host->options.cleaner,
        .inputs = memory_resize(NULL, count, sizeof(struct segment_summary)),
        .input_count = count,
        .start_offset = log->offsets.start,
        .dirty_offset = first_dirty_offset(log),
        .end_offset = choice.end_offset,
        .last_offset = log->offsets.last_stable - 1,
        .recorded_clean_offset = log->recorded_clean_offset,
        .planned_ms = now_ms,
        .planned_ns = clock_now_ns(),
        .deliver = send_notice,
    };
    for (uint32_t i = 0; i < count; i++)
        pass->cleaner.inputs[i] = log->segments[choice.first + i]->summary;
    list_producer_batches(log, &pass->cleaner);
    pass->cleaner.aborts = log_plan_abort_search(
        log, (struct offset_range){first_dirty_offset(log), choice.end_offset});
    return pass;
}

/* On a quiet partition no append comes to roll the segment. */
static void seal_if_overdue(struct log *log, int64_t now_ms)
{
    const struct segment *active = log->active;
    if (active && active->summary.next_offset > first_dirty_offset(log) &&
        now_ms - active->summary.first_append_ms > log->config.compaction.max_lag_ms &&
        log_seal(log))
        log_checkpoint_begin(log);
}

bool log_compact(struct log *log, int64_t now_ms, void (*ended)(void *context))
{
    if (!log->config.compaction.enabled || log->pass || log->offline ||
        now_ms < log->compact_after_ms)
        return false;
    seal_if_overdue(log, now_ms);
    struct choice choice = choose_dirty(log, now_ms);
    if (choice.end == 0)
        choice = choose_tombstones(log, now_ms);
    if (choice.end == 0)
        return false;
    /* A goal that moved with every pass might never be reached. */
    if (first_dirty_offset(log) >= log->clean_goal)
        log->clean_goal = choice.end_offset;
    log->pass = plan_pass(log, choice, now_ms);
    log->pass->ended = ended;
    log->jobs++;
    job_submit(log->host->options.cleaner.executor, &log->pass->job);
    return true;
}
