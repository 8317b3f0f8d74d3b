#include "dataplane/dataplane.h"

#include <inttypes.h>

#include "common/memory.h"
#include "dataplane/catalog.h"
#include "dataplane/connection.h"
#include "dataplane/net/dpdk/eal.h"
#include "dataplane/net/dpdk/port.h"
#include "dataplane/net/sockets.h"
#include "storage/mapping_guard.h"

static int start_dpdk(struct dataplane *dataplane, struct error *error)
{
    const struct settings *settings = dataplane->settings;
    const struct dpdk_settings *dpdk = &settings->dpdk;
    struct port_options port = {.device = dpdk->device,
                                .address = dpdk->address,
                                .prefix_length = dpdk->prefix_length,
                                .gateway = dpdk->gateway,
                                .mtu = dpdk->mtu,
                                .worker_count = settings->worker_count};
    struct eal_options eal = {.main_cpus = &settings->other_cpus,
                              .worker_cpus = settings->worker_cpus,
                              .worker_count = settings->worker_count,
                              .memory_bytes = dpdk->device ? port_memory_bytes(&port) : 0};
    if (eal_start(&eal, error) < 0)
        return -1;
    if (dpdk->device && !(dataplane->port = port_open(&port, error)))
        return -1;
    return 0;
}

struct dataplane *dataplane_new(const struct settings *settings, const struct handlers *handlers,
                                struct error *error)
{
    /* There is one for the life of the process, like the EAL, so a failure undoes nothing. */
    static struct dataplane dataplane;
    dataplane = (struct dataplane){.settings = settings,
                                   .handlers = handlers,
                                   .descriptors = descriptors_divide(settings),
                                   .worker_count = settings->worker_count};
    if (start_dpdk(&dataplane, error) < 0 ||
        mailboxes_new(dataplane.mailboxes, dataplane.worker_count + 1, error) < 0)
        return NULL;

    mapping_guard_start();

    /* Flushes that run side by side share the file system's commits. */
    dataplane.helpers[LANE_FLUSHES] = helpers_start("flush", 8);
    for (int i = 0; i < settings->data_folder_count; i++)
        dataplane.journal_helpers[i] = helpers_start("journal", 1);
    dataplane.helpers[LANE_FILES] = helpers_start("files", 2);
    dataplane.helpers[LANE_BACKGROUND] = helpers_start("tidy", 2);
    dataplane.helpers[LANE_CLEANER] = helpers_start("clean", settings->cleaner.threads);
    dataplane.helpers[LANE_READS] = helpers_start("read", 4);
    dataplane.helpers[LANE_WRITES] = helpers_start("write", 4);
    dataplane.helpers[LANE_CHECKS] = helpers_start("check", settings->worker_count);
    dataplane.helpers[LANE_CODECS] = helpers_start("codec", settings->worker_count);
    for (int i = 0; i < dataplane.worker_count; i++)
        if (!(dataplane.workers[i] = worker_new(&dataplane, i, error)))
            return NULL;
    return &dataplane;
}

void dataplane_launch(struct dataplane *dataplane)
{
    for (int i = 0; i < dataplane->worker_count; i++)
        eal_launch(i, worker_run, dataplane->workers[i]);
}

bool dataplane_admits_connection(struct dataplane *dataplane,
                                 const struct listener_settings *listener, struct log_limit *lines)
{
    const struct descriptors *descriptors = &dataplane->descriptors;
    if (!listener->on_dpdk_port && dataplane->socket_count >= descriptors->connections &&
        descriptors->connections < dataplane->settings->max_connections) {
        log_limited(lines,
                    "refused a connection: %d are open, and the rest of the %d descriptors are for "
                    "files; raise the limit (ulimit -Hn)",
                    descriptors->connections, descriptors->limit);
        return false;
    }
    int total = 0;
    for (int i = 0; i < dataplane->worker_count; i++)
        total += dataplane->workers[i]->connection_count;
    if (total < dataplane->settings->max_connections)
        return true;
    log_limited(lines, "refused a connection: %d are open, which is max.connections", total);
    return false;
}

struct handover {
    struct message message;
    struct worker *worker;
    int fd;
    struct address peer;
    const struct listener_settings *listener;
};

static void take_over(struct message *message)
{
    struct handover *handover = container_of(message, struct handover, message);
    struct worker *worker = handover->worker;
    struct error error;
    struct stream *stream =
        sockets_adopt(worker->loop.sockets, handover->fd, &handover->peer, &error);
    if (stream) {
        connection_open(worker, stream, handover->listener);
    } else {
        worker->connection_count--;
        worker->dataplane->socket_count--;
        log_limited(&worker->bad_client_lines, "%s", error.text);
    }
    free(handover);
}

void dataplane_hand_over(struct dataplane *dataplane, int fd, const struct address *peer,
                         const struct listener_settings *listener)
{
    int chosen = 0;
    for (int i = 1; i < dataplane->worker_count; i++)
        if (dataplane->workers[i]->connection_count < dataplane->workers[chosen]->connection_count)
            chosen = i;
    struct handover *handover = memory_alloc(sizeof *handover);
    *handover =
        (struct handover){{.deliver = take_over}, dataplane->workers[chosen], fd, *peer, listener};
    handover->worker->connection_count++;
    dataplane->socket_count++;
    mailbox_send(dataplane_mailbox(dataplane), chosen, &handover->message);
}

struct broadcast {
    void (*run)(struct worker_call *call);
    void (*done)(void *context);
    void *context;
    int unanswered;
    struct worker_call calls[];
};

static void begin_call(struct message *message)
{
    struct worker_call *call = container_of(message, struct worker_call, message);
    call->broadcast->run(call);
}

static void count_answer(struct message *message)
{
    struct broadcast *broadcast = container_of(message, struct worker_call, message)->broadcast;
    if (--broadcast->unanswered > 0)
        return;
    broadcast->done(broadcast->context);
    free(broadcast);
}

void dataplane_broadcast(struct dataplane *dataplane, void (*run)(struct worker_call *call),
                         void *argument, void (*done)(void *context), void *context)
{
    int count = dataplane->worker_count;
    require(count > 0);
    struct broadcast *broadcast =
        memory_alloc(sizeof *broadcast + count * sizeof(struct worker_call));
    *broadcast = (struct broadcast){run, done, context, count};
    for (int i = 0; i < count; i++) {
        broadcast->calls[i] = (struct worker_call){
            {.deliver = begin_call}, dataplane->workers[i], argument, broadcast, 0};
        mailbox_send(dataplane_mailbox(dataplane), i, &broadcast->calls[i].message);
    }
}

void worker_call_end(struct worker_call *call)
{
    if (call->extensions-- > 0)
        return;
    call->message.deliver = count_answer;
    worker_send(call->worker, dataplane_control_index(call->worker->dataplane), &call->message);
}

void worker_drain(struct worker_call *call)
{
    struct worker *worker = call->worker;
    log_info("worker %d served %" PRIu64 " connections and owned %d partitions", worker->index,
             worker->connections_served, worker->partition_count);
    connections_drain(call);
}

void worker_stop(struct worker_call *call)
{
    catalog_view_release(call->worker->catalog);
    call->worker->loop.stopping = true;
    worker_call_end(call);
}

void dataplane_free(struct dataplane *dataplane)
{
    eal_join();
    /* The port may hold the last references to files, which the helpers close. */
    if (dataplane->port)
        port_close(dataplane->port);
    for (int i = 0; i < dataplane->settings->data_folder_count; i++)
        helpers_stop(dataplane->journal_helpers[i]);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        helpers_stop(dataplane->helpers[lane]);
    for (int i = 0; i < dataplane->worker_count; i++)
        worker_free(dataplane->workers[i]);
    mailboxes_free(dataplane->mailboxes, dataplane->worker_count + 1);
    eal_stop();
}
