#include "control/broker.h"

#include <glib-unix.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "control/apis.h"
#include "control/configs/defaults.h"
#include "control/data_folders.h"
#include "control/groups/consumer.h"
#include "control/groups/groups.h"
#include "control/listeners.h"
#include "control/producer_ids.h"
#include "control/topics.h"
#include "control/transactions/transactions.h"

static gboolean empty_wake_fd(int fd, GIOCondition condition, void *unused)
{
    (void)condition;
    (void)unused;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    return G_SOURCE_CONTINUE;
}

static void raise_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Ends GLib's sleep at the first deadline. The timers themselves run in turn_until. */
struct alarm {
    GSource source;
    const struct timers *timers;
};

static gboolean limit_sleep(GSource *source, int *timeout_ms)
{
    uint64_t next_ns = timers_next_ns(container_of(source, struct alarm, source)->timers);
    uint64_t wait_ns = next_ns - least(next_ns, clock_now_ns());
    *timeout_ms = (int)least(wait_ns / MILLISECOND_NS + (wait_ns > 0), (uint64_t)INT_MAX);
    return FALSE;
}

static void add_alarm(const struct timers *timers)
{
    static GSourceFuncs functions = {.prepare = limit_sleep};
    GSource *source = g_source_new(&functions, sizeof(struct alarm));
    container_of(source, struct alarm, source)->timers = timers;
    g_source_attach(source, NULL);
    g_source_unref(source);
}

/* The control thread's loop: GLib's, with the mailbox and the timers served around it. */
static void turn_until(struct broker *broker, const bool *flag)
{
    struct mailbox *mailbox = dataplane_mailbox(broker->dataplane);
    while (!*flag) {
        mailbox_flush(mailbox);
        bool may_sleep = mailbox_may_sleep(mailbox);
        g_main_context_iteration(NULL, may_sleep);
        mailbox_awake(mailbox);
        if (mailbox_receive(mailbox) == 0 && !may_sleep)
            sched_yield();
        timers_run(&broker->timers, clock_now_ns());
    }
}

static void call_workers(struct broker *broker, void (*run)(struct worker_call *call))
{
    bool done = false;
    dataplane_broadcast(broker->dataplane, run, NULL, raise_flag, &done);
    turn_until(broker, &done);
}

static void wait_for(struct broker *broker,
                     void (*begin)(struct topics *topics, void (*done)(void *), void *context))
{
    bool done = false;
    begin(broker->topics, raise_flag, &done);
    turn_until(broker, &done);
}

static int open_data(struct broker *broker, struct error *error)
{
    if (data_folders_open(broker, error) < 0)
        return -1;
    if (config_defaults_open(broker, error) < 0)
        return -1;
    broker->topics = topics_open(broker, error);
    return broker->topics ? 0 : -1;
}

/* Threads inherit the mask, so this comes before any that lasts. Until then a signal ends the
 * process at once, which is safe at any moment. */
static int take_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* as it is under nohup */
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    require(fd >= 0);
    return fd;
}

static gboolean note_signal(int fd, GIOCondition condition, void *flag)
{
    (void)condition;
    close(fd);
    raise_flag(flag);
    return G_SOURCE_REMOVE;
}

static void raise_file_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int start(struct broker *broker, bool *signalled, struct error *error)
{
    raise_file_limit();
    /* Clients that come early wait in the backlog until every topic is known. */
    broker->listeners = listeners_bind(broker->settings, error);
    if (!broker->listeners || open_data(broker, error) < 0)
        return -1;

    g_unix_fd_add(take_signals(), G_IO_IN, note_signal, signalled);
    broker->handlers = apis_handlers(broker);
    broker->dataplane = dataplane_new(broker->settings, &broker->handlers, error);
    if (!broker->dataplane)
        return -1;
    struct mailbox *mailbox = dataplane_mailbox(broker->dataplane);
    g_unix_fd_add(mailbox_wake_fd(mailbox), G_IO_IN, empty_wake_fd, NULL);
    add_alarm(&broker->timers);
    helper_lane_init(&broker->store_lane, helpers_start("store", 1), mailbox);
    broker->producer_ids = producer_ids_new(broker);

    dataplane_launch(broker->dataplane);
    wait_for(broker, topics_start);
    broker->planners = planners_start(broker);
    broker->groups = groups_new(broker);
    broker->transactions = transactions_new(broker);
    call_workers(broker, worker_listen);
    listeners_accept(broker->listeners, broker->dataplane);
    return 0;
}

/* A request that is parked in a coordinator would hold up the drain, so those resign first. */
static void drain(struct broker *broker)
{
    transactions_resign(broker->transactions);
    coordinator_resign(broker->groups->coordinator);
    call_workers(broker, worker_drain);

    bool marked = false;
    transactions_settle(broker->transactions, raise_flag, &marked);
    turn_until(broker, &marked);

    bool settled = false;
    coordinator_settle(broker->groups->coordinator, raise_flag, &settled);
    turn_until(broker, &settled);

    bool planned = false;
    planners_settle(broker->planners, raise_flag, &planned);
    turn_until(broker, &planned);
}

static int stop(struct broker *broker, struct error *error)
{
    listeners_stop(broker->listeners);
    drain(broker);
    wait_for(broker, topics_stop);
    transactions_free(broker->transactions);
    groups_free(broker->groups);
    planners_free(broker->planners);
    int result = topics_close(broker->topics, error);
    call_workers(broker, worker_stop);

    helpers_stop(broker->store_lane.pool);
    dataplane_free(broker->dataplane);
    producer_ids_free(broker->producer_ids);
    timers_release(&broker->timers);
    listeners_free(broker->listeners);
    config_defaults_free(broker->defaults);
    data_folders_close(broker);
    return result;
}

int broker_run(const struct settings *settings, struct error *error)
{
    /* A start that fails is not unwound, since the process exits. */
    static struct broker broker;
    static bool signalled;
    broker.settings = settings;
    umask(S_IRWXG | S_IRWXO);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (start(&broker, &signalled, error) < 0)
        return -1;

    g_autofree char *addresses = listeners_describe(broker.listeners);
    printf("Millrace is ready on %s\n", addresses);
    fflush(stdout);
    turn_until(&broker, &signalled);

    log_info("stopping");
    if (stop(&broker, error) < 0)
        return -1;
    log_info("stopped");
    return 0;
}
