/* The backlog: bytes that a host's logs have taken and not yet made durable, or not yet
 * recorded in a checkpoint. The first kind makes the kernel throttle writers, and a start after a
 * crash has to flush the first and replay the second. So each has a limit, at which producers wait.
 *
 * A burst may fill most of the limit for unflushed bytes before write-back starts, since that takes
 * CPU time from it. Writing that goes on is steady: write-back starts early, and the limit comes
 * down to a sixth.
 */
#include "storage/log_private.h"

#define BURST_NS (3 * SECOND_NS)
#define CALM_NS SECOND_NS

enum {
    STEADY_DIVISOR = 6,
    /* Enough to keep the helpers busy, and few enough that an acknowledgement's flush gets by. */
    MOST_LOGS_ASKED = 16,
    MOST_WRITING_BYTES = 16 * MIB,
};

static uint64_t unasked(const struct log_ledger *ledger)
{
    return ledger->owed - ledger->asked;
}

static uint64_t most_of(uint64_t limit)
{
    return limit - limit / 4;
}

static uint64_t steady_limit(const struct log_backlog *backlog)
{
    return backlog->limits.unflushed_bytes / STEADY_DIVISOR;
}

static void settle(struct log_ledger *ledger, struct log_debt *debt, uint64_t owed)
{
    uint64_t paid = debt->owed - least(owed, debt->owed);
    uint64_t answered = least(paid, debt->asked);
    debt->owed -= paid;
    ledger->owed -= paid;
    debt->asked -= answered;
    ledger->asked -= answered;
    ledger->asked_count -= answered > 0 && debt->asked == 0;
    if (debt->owed == debt->asked && !list_is_empty(&debt->link)) {
        list_remove(&debt->link);
        ledger->debtor_count--;
    }
}

/* The oldest debt that is not small beside the others, or NULL when enough have been asked for. */
static struct log_debt *ask_next(struct log_ledger *ledger, uint64_t tolerated)
{
    if (unasked(ledger) <= tolerated || ledger->asked_count >= MOST_LOGS_ASKED)
        return NULL;
    uint64_t small = unasked(ledger) / ledger->debtor_count / 2;
    struct log_debt *debt;
    for (;;) {
        debt = container_of(list_shift(&ledger->debtors), struct log_debt, link);
        if (debt->owed - debt->asked >= small)
            break;
        list_append(&ledger->debtors, &debt->link);
    }
    ledger->debtor_count--;
    ledger->asked_count += debt->asked == 0;
    ledger->asked += debt->owed - debt->asked;
    debt->asked = debt->owed;
    return debt;
}

/* While there is more to flush than steady writing leaves. */
static void note_pressure(struct log_backlog *backlog)
{
    uint64_t now_ns = clock_coarse_ns();
    if (now_ns > backlog->pressed_ns + CALM_NS && backlog->unflushed.asked == 0) {
        backlog->is_steady = false;
        backlog->burst_ends_ns = now_ns + BURST_NS;
    }
    backlog->pressed_ns = now_ns;
    if (!backlog->is_steady &&
        (now_ns >= backlog->burst_ends_ns ||
         backlog->unflushed.owed >= most_of(backlog->limits.unflushed_bytes))) {
        backlog->is_steady = true;
        backlog->burst_bytes = backlog->unflushed.owed;
    }
}

void log_backlog_work_off(struct log_host *host)
{
    struct log_backlog *backlog = &host->backlog;
    struct log_debt *debt;
    uint64_t tolerated = steady_limit(backlog) / 2;
    if (unasked(&backlog->unflushed) > tolerated)
        note_pressure(backlog);
    while (backlog->is_steady && (debt = ask_next(&backlog->unflushed, tolerated))) {
        struct log *log = container_of(debt, struct log, unflushed);
        log_flush_in_place(log, log->offsets.next);
    }
    while ((debt = ask_next(&backlog->unrecorded, most_of(backlog->limits.unrecorded_bytes))))
        log_checkpoint_begin(container_of(debt, struct log, unrecorded_debt));
}

static bool is_full(const struct log_host *host)
{
    const struct log_backlog *backlog = &host->backlog;
    uint64_t limit = backlog->limits.unflushed_bytes;
    if (backlog->is_steady)
        limit = least(limit, steady_limit(backlog) + backlog->burst_bytes);
    return backlog->unflushed.owed > limit ||
           backlog->unrecorded.owed > backlog->limits.unrecorded_bytes ||
           host->writing_bytes > MOST_WRITING_BYTES;
}

bool log_pushes_back(struct log *log)
{
    if (!is_full(log->host))
        return false;
    if (list_is_empty(&log->backlog_link))
        list_append(&log->host->backlog.waiting, &log->backlog_link);
    return true;
}

static void carry_on(struct log_host *host)
{
    log_backlog_work_off(host);
    struct log *log;
    while (!is_full(host) && (log = list_pop(&host->backlog.waiting, struct log, backlog_link)))
        log->changed(log->context);
}

void log_backlog_settle(struct log *log)
{
    struct log_backlog *backlog = &log->host->backlog;
    bool has_left = log->offline || log->detached;
    uint64_t end = log_next_bytes(log);
    uint64_t asked = backlog->unflushed.asked;
    settle(&backlog->unflushed, &log->unflushed, has_left ? 0 : end - log->durable_bytes);
    settle(&backlog->unrecorded, &log->unrecorded_debt, has_left ? 0 : end - log->recorded_bytes);
    if (has_left)
        list_remove(&log->backlog_link);
    if (asked > backlog->unflushed.asked) {
        /* Until the burst has been worked off, producers get half of what the disk takes. */
        backlog->burst_bytes -= least((asked - backlog->unflushed.asked) / 2, backlog->burst_bytes);
        backlog->pressed_ns = clock_coarse_ns();
    }
    carry_on(log->host);
}

void log_host_set_limits(struct log_host *host, struct log_limits limits)
{
    host->backlog.limits = limits;
    carry_on(host);
}

void log_backlog_init(struct log_backlog *backlog)
{
    backlog->limits = (struct log_limits){UINT64_MAX, UINT64_MAX, false};
    list_init(&backlog->unflushed.debtors);
    list_init(&backlog->unrecorded.debtors);
    list_init(&backlog->waiting);
}
