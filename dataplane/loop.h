/* A worker's loop. Each turn polls the transports, drains the mailbox, runs timers, and then runs
 * the tasks that all those have asked for, in three phases: read, write, send. Putting work off to
 * its phase is what merges a turn's batches into one write, and its replies into one send.
 *
 * An idle loop polls for a while, yielding to other threads, and then sleeps.
 */
#pragma once

#include "common/list.h"
#include "common/timer.h"
#include "dataplane/mailbox.h"

enum phase { PHASE_READ, PHASE_WRITE, PHASE_SEND, PHASE_COUNT };

struct task {
    struct list link;
    void (*run)(struct task *task);
};

struct loop {
    /* The clocks, read once a turn. */
    uint64_t now_ns;
    int64_t wall_ms;

    struct mailbox *mailbox;
    struct sockets *sockets;
    struct port_queue *port; /* or NULL */
    struct timers timers;
    struct list tasks[PHASE_COUNT];
    struct list running; /* what is left of the present phase */
    bool stopping;
};

static inline void task_init(struct task *task, void (*run)(struct task *task))
{
    list_init(&task->link);
    task->run = run;
}

static inline void task_cancel(struct task *task)
{
    list_remove(&task->link);
}

/* Runs the task when its phase next begins, once however often it is asked for. */
static inline void loop_defer(struct loop *loop, enum phase phase, struct task *task)
{
    if (list_is_empty(&task->link))
        list_append(&loop->tasks[phase], &task->link);
}

/* Runs the task before any other. */
static inline void loop_run_next(struct loop *loop, struct task *task)
{
    task_cancel(task);
    list_append(loop->running.next, &task->link);
}

int loop_init(struct loop *loop, struct mailbox *mailbox, struct error *error);
void loop_release(struct loop *loop);

/* Turns until `stopping` is set. `spin_ns` is how long to poll when idle, or NEVER_NS. */
void loop_run(struct loop *loop, uint64_t spin_ns);
