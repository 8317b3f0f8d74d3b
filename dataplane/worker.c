#include "dataplane/worker.h"

#include <pthread.h>
#include <stdio.h>

#include "common/backtrace.h"
#include "common/heap.h"
#include "common/memory.h"
#include "dataplane/catalog.h"
#include "dataplane/connection.h"
#include "dataplane/dataplane.h"
#include "dataplane/net/dpdk/port.h"
#include "dataplane/shares.h"
#include "storage/log.h"
#include "storage/records.h"

struct port_listener {
    struct acceptor acceptor;
    struct worker *worker;
    const struct listener_settings *settings;
};

static void accept_from_port(struct acceptor *acceptor, struct stream *stream)
{
    struct port_listener *listener = container_of(acceptor, struct port_listener, acceptor);
    struct worker *worker = listener->worker;
    if (worker->draining || !dataplane_admits_connection(worker->dataplane, listener->settings,
                                                         &worker->bad_client_lines)) {
        stream_close(stream);
        return;
    }
    worker->connection_count++;
    connection_open(worker, stream, listener->settings);
}

void worker_listen(struct worker_call *call)
{
    struct worker *worker = call->worker;
    const struct settings *settings = worker->settings;
    worker->port_listeners = memory_zeroed(settings->listener_count, sizeof(struct port_listener));
    for (int i = 0; i < settings->listener_count; i++) {
        struct port_listener *listener = &worker->port_listeners[i];
        *listener = (struct port_listener){{accept_from_port}, worker, &settings->listeners[i]};
        if (listener->settings->on_dpdk_port)
            port_listen(worker->loop.port, listener->settings->port, &listener->acceptor);
    }
    worker_call_end(call);
}

/* The limits are for all of the cleaner's threads together. */
static struct log_cleaner share_of_cleaner(struct worker *worker)
{
    const struct cleaner_settings *settings = &worker->settings->cleaner;
    int threads = greatest(settings->threads, 1);
    return (struct log_cleaner){.executor = &worker->lanes[LANE_CLEANER].executor,
                                .key_memory_bytes = settings->dedupe_buffer_bytes / threads,
                                .bytes_per_second = settings->max_bytes_per_second / threads};
}

static void commit(struct task *task)
{
    log_host_commit(container_of(task, struct worker, commit_task)->log_host);
}

/* After the turn's other writes, so that they share the flush. */
static void plan_commits(void *context)
{
    struct worker *worker = context;
    loop_defer(&worker->loop, PHASE_SEND, &worker->commit_task);
}

int worker_run(void *argument)
{
    struct worker *worker = argument;
    const struct settings *settings = worker->settings;
    char name[16];
    snprintf(name, sizeof name, "worker-%d", (uint8_t)worker->index);
    pthread_setname_np(pthread_self(), name);
    backtrace_cover_thread();
    enum heap_pages pages = heap_use_own_arena();
    log_info("worker %d runs on CPU %d, with its heap on %s", worker->index,
             settings->worker_cpus[worker->index], heap_pages_name(pages));

    worker->records_reader = records_reader_new();
    worker->log_host = log_host_new(&(struct log_host_options){
        .flushes = &worker->lanes[LANE_FLUSHES].executor,
        .files = &worker->lanes[LANE_FILES].executor,
        .background = &worker->lanes[LANE_BACKGROUND].executor,
        .max_open_files = worker->max_open_files,
        .timers = &worker->loop.timers,
        .commits = worker->journal_executors,
        .plan_commits = plan_commits,
        .context = worker,
        .cleaner = share_of_cleaner(worker),
        .producer_bytes = share_of_worker_bytes(settings, SHARE_PRODUCERS),
        .producer_protection_ms = settings->producer_protection_ms,
        .reads = &worker->lanes[LANE_READS].executor,
        .writes = &worker->lanes[LANE_WRITES].executor,
    });
    upkeep_start(worker);
    if (worker->dataplane->port)
        worker->loop.port = port_join(worker->dataplane->port, worker->index, &worker->loop.timers);

    loop_run(&worker->loop, settings->worker_spin_us == SETTINGS_SPIN_FOR_EVER
                                ? NEVER_NS
                                : settings->worker_spin_us * MICROSECOND_NS);

    if (worker->loop.port)
        port_leave(worker->loop.port);
    log_host_free(worker->log_host);
    records_reader_free(worker->records_reader);
    return 0;
}

struct worker *worker_new(struct dataplane *dataplane, int index, struct error *error)
{
    const struct settings *settings = dataplane->settings;
    struct worker *worker = memory_isolated(sizeof *worker);
    if (loop_init(&worker->loop, dataplane->mailboxes[index], error) < 0) {
        free(worker);
        return NULL;
    }
    worker->index = index;
    worker->dataplane = dataplane;
    worker->settings = settings;
    list_init(&worker->connections);

    worker->max_open_files = dataplane->descriptors.segments / settings->worker_count;
    budget_init(&worker->frame_budget, &worker->loop,
                share_of_worker_bytes(settings, SHARE_FRAMES));
    budget_init(&worker->session_budget, &worker->loop,
                share_of_worker_bytes(settings, SHARE_FETCH_SESSIONS));
    holdings_init(&worker->holdings, &worker->loop, share_of_worker_bytes(settings, SHARE_HOLDINGS),
                  &connection_holder_operations);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        helper_lane_init(&worker->lanes[lane], dataplane->helpers[lane], worker->loop.mailbox);
    task_init(&worker->commit_task, commit);
    for (int i = 0; i < settings->data_folder_count; i++) {
        struct helper_lane *lane = &worker->journal_lanes[i];
        helper_lane_init(lane, dataplane->journal_helpers[i], worker->loop.mailbox);
        worker->journal_executors[i] = &lane->executor;
    }
    return worker;
}

void worker_free(struct worker *worker)
{
    loop_release(&worker->loop);
    free(worker->port_listeners);
    free(worker);
}
