/* The books of storage/log_backlog.c. */
#pragma once

#include "common/list.h"
#include "storage/log.h"

/* The bytes of one log that wait for a flush, or for a checkpoint. `asked` of them will get it. */
struct log_debt {
    uint64_t owed, asked;
    struct list link; /* while some are not asked for */
};

/* The same for all of a host's logs. */
struct log_ledger {
    uint64_t owed, asked;
    struct list debtors; /* the oldest first */
    uint32_t debtor_count, asked_count;
};

struct log_backlog {
    struct log_limits limits;
    struct log_ledger unflushed, unrecorded;
    struct list waiting; /* logs that have pushed back */
    bool is_steady;
    uint64_t burst_bytes; /* what the burst before may still leave unflushed */
    uint64_t pressed_ns, burst_ends_ns;
};

static inline void log_debt_add(struct log_ledger *ledger, struct log_debt *debt, uint32_t bytes)
{
    debt->owed += bytes;
    ledger->owed += bytes;
    if (list_is_empty(&debt->link)) {
        list_append(&ledger->debtors, &debt->link);
        ledger->debtor_count++;
    }
}

void log_backlog_init(struct log_backlog *backlog);

/* After a write: asks for the flushes and checkpoints that are due by their bytes. */
void log_backlog_work_off(struct log_host *host);

/* After a job, and when the log is offline or detaching. It may call any other log's `changed`. */
void log_backlog_settle(struct log *log);
