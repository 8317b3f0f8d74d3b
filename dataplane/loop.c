#include "dataplane/loop.h"

#include <sched.h>

#include "dataplane/net/dpdk/port.h"
#include "dataplane/net/sockets.h"

enum {
    /* Nothing wakes a sleeper when a frame arrives at a port. */
    LONGEST_NAP_WITH_PORT_MS = 1,
    LONGEST_SLEEP_MS = 60 * 1000,
};

static void read_clocks(struct loop *loop)
{
    loop->now_ns = clock_now_ns();
    loop->wall_ms = clock_wall_ms();
}

static int run_phase(struct loop *loop, enum phase phase)
{
    int count = 0;
    list_splice(&loop->running, &loop->tasks[phase]);
    for (struct task *task; (task = list_pop(&loop->running, struct task, link)); count++)
        task->run(task);
    return count;
}

/* Returns how much there was to do. */
static int turn(struct loop *loop, int sleep_ms)
{
    int work = sockets_poll(loop->sockets, sleep_ms);
    if (sleep_ms != 0)
        mailbox_awake(loop->mailbox);
    read_clocks(loop);

    if (loop->port)
        work += port_poll(loop->port, loop->now_ns);
    work += mailbox_receive(loop->mailbox);
    int timers = timers_run(&loop->timers, loop->now_ns);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        work += run_phase(loop, phase);
        mailbox_flush(loop->mailbox);
    }
    if (loop->port)
        work += port_flush(loop->port, loop->now_ns);
    return work + timers;
}

static int time_to_sleep_ms(struct loop *loop)
{
    uint64_t deadline_ns = timers_next_ns(&loop->timers);
    if (deadline_ns <= loop->now_ns)
        return 0;
    if (!mailbox_may_sleep(loop->mailbox)) {
        mailbox_awake(loop->mailbox);
        return 0;
    }
    uint64_t longest_ms = loop->port ? LONGEST_NAP_WITH_PORT_MS : LONGEST_SLEEP_MS;
    return (int)least((deadline_ns - loop->now_ns) / MILLISECOND_NS + 1, longest_ms);
}

void loop_run(struct loop *loop, uint64_t spin_ns)
{
    uint64_t busy_at_ns = loop->now_ns;
    int sleep_ms = 0;
    while (!loop->stopping) {
        /* Only work defers tasks, so after a turn without any, none is waiting. */
        bool busy = turn(loop, sleep_ms) > 0;
        if (busy)
            busy_at_ns = loop->now_ns;
        sleep_ms = !busy && loop->now_ns - busy_at_ns >= spin_ns ? time_to_sleep_ms(loop) : 0;
        if (!busy && sleep_ms == 0)
            sched_yield();
    }
}

int loop_init(struct loop *loop, struct mailbox *mailbox, struct error *error)
{
    *loop = (struct loop){.mailbox = mailbox};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        list_init(&loop->tasks[phase]);
    list_init(&loop->running);
    read_clocks(loop);
    loop->sockets = sockets_new(mailbox_wake_fd(mailbox), error);
    return loop->sockets ? 0 : -1;
}

void loop_release(struct loop *loop)
{
    sockets_free(loop->sockets);
    timers_release(&loop->timers);
}
