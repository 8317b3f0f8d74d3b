/* Joins the workers' stacks to the device.
 *
 * The first workers each own one of its queues. An owner passes the frames of other workers' flows
 * to their inboxes, and sends for the workers that have no queue, from their outboxes. Each ring
 * has one writer and one reader, so a worker that loses its core holds up only what must go through
 * it. A full inbox drops frames, as a NIC does; a full outbox holds its stack back.
 */
#include "dataplane/net/dpdk/port.h"

#include <inttypes.h>
#include <rte_ethdev.h>
#include <rte_ring.h>
#include <sys/random.h>

#include "common/memory.h"
#include "dataplane/net/dpdk/device.h"
#include "dataplane/net/dpdk/flow.h"
#include "dataplane/net/dpdk/pool.h"
#include "dataplane/net/dpdk/stack.h"

enum {
    FRAMES_IN_A_BURST = 64,
    INBOX_FRAMES = 4096, /* of one worker, split among the queues' owners */
    OUTBOX_FRAMES = 512,
    /* Inboxes, what connections may hold, and 4,096 for descriptors, the outbox and the cache. */
    MBUFS_OF_A_WORKER = INBOX_FRAMES + RECEIVE_FRAMES_OF_A_STACK + 4096,
    DRIVER_MEMORY_BYTES = 32 * MIB,
    LEAST_MTU = 576,
    MOST_MTU = 9216,
    ADDRESS_BITS = 32,
};

struct port {
    struct device device;
    struct stack_options shared; /* what all stacks have in common */
    int worker_count;
    struct rte_ring **inboxes;  /* for each worker, one from each owner but itself */
    struct rte_ring **outboxes; /* for each worker that owns no queue */
};

struct port_queue {
    struct port *port;
    struct stack *stack;
    int index;
    uint64_t frames_dropped; /* at full inboxes */
    bool warned_of_damage;
};

static struct rte_ring **inbox(const struct port *port, int worker, int owner)
{
    return &port->inboxes[worker * port->device.queue_count + owner];
}

static struct rte_ring *ring_new(uint32_t slots)
{
    struct rte_ring *ring = memory_isolated(rte_ring_get_memsize(slots));
    require(rte_ring_init(ring, "frames", slots, RING_F_SP_ENQ | RING_F_SC_DEQ) == 0);
    return ring;
}

static void ring_free(struct rte_ring *ring)
{
    for (void *frame; ring && rte_ring_sc_dequeue(ring, &frame) == 0;)
        rte_pktmbuf_free(frame);
    free(ring);
}

static void make_rings(struct port *port)
{
    int owners = port->device.queue_count;
    uint32_t inbox_slots = rte_align32prevpow2(greatest(INBOX_FRAMES / owners, FRAMES_IN_A_BURST));
    port->inboxes = memory_zeroed(port->worker_count * owners, sizeof(struct rte_ring *));
    port->outboxes = memory_zeroed(port->worker_count, sizeof(struct rte_ring *));
    for (int worker = 0; worker < port->worker_count; worker++) {
        for (int owner = 0; owner < owners; owner++)
            if (owner != worker)
                *inbox(port, worker, owner) = ring_new(inbox_slots);
        if (worker >= owners)
            port->outboxes[worker] = ring_new(OUTBOX_FRAMES);
    }
}

size_t port_memory_bytes(const struct port_options *options)
{
    return DRIVER_MEMORY_BYTES +
           pool_memory_bytes(options->worker_count * MBUFS_OF_A_WORKER, options->mtu);
}

static int take_options(struct stack_options *shared, const struct port_options *options,
                        struct error *error)
{
    require(options->prefix_length >= 0 && options->prefix_length <= ADDRESS_BITS);
    shared->address = ntohl(options->address.s_addr);
    shared->netmask = (uint64_t)UINT32_MAX << (ADDRESS_BITS - options->prefix_length);
    shared->gateway = ntohl(options->gateway.s_addr);
    shared->mtu = options->mtu;
    shared->count = options->worker_count;
    if (options->mtu < LEAST_MTU || options->mtu > MOST_MTU)
        return error_set(error, "dpdk.mtu is %u, but must be from %d to %d", options->mtu,
                         LEAST_MTU, MOST_MTU);
    if (shared->gateway && (shared->gateway == shared->address ||
                            ((shared->gateway ^ shared->address) & shared->netmask)))
        return error_set(error, "dpdk.gateway %s is not another host in the subnet of %s/%d",
                         ipv4_format(shared->gateway).text, ipv4_format(shared->address).text,
                         options->prefix_length);
    if (getrandom(&shared->secret, sizeof shared->secret, 0) < 0)
        return error_from_errno(error, "cannot get random bytes");
    return 0;
}

static int start(struct port *port, const struct port_options *options, struct error *error)
{
    struct stack_options *shared = &port->shared;
    struct device *device = &port->device;
    if (take_options(shared, options, error) < 0 || device_open(device, options, error) < 0)
        return -1;
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "port%u", device->id);
    shared->pool = pool_new(name, options->worker_count * MBUFS_OF_A_WORKER, options->mtu,
                            device->socket, error);
    if (!shared->pool || device_start(device, shared->pool, error) < 0) {
        device_close(device);
        rte_mempool_free(shared->pool);
        return -1;
    }
    shared->mac = device->mac;
    shared->longest_chain = device->longest_chain;
    shared->neighbours = neighbours_new();
    port->worker_count = options->worker_count;
    make_rings(port);
    return 0;
}

struct port *port_open(const struct port_options *options, struct error *error)
{
    struct port *port = memory_isolated(sizeof *port);
    if (start(port, options, error) < 0) {
        error_wrap(error, "dpdk.device %s", options->device);
        free(port);
        return NULL;
    }
    const struct device *device = &port->device;
    log_info("DPDK port %s: %s/%d at " RTE_ETHER_ADDR_PRT_FMT ", MTU %u, %d of %d workers with a "
             "queue; fetched bytes are %s%s",
             options->device, ipv4_format(port->shared.address).text, options->prefix_length,
             RTE_ETHER_ADDR_BYTES(&device->mac), options->mtu, device->queue_count,
             port->worker_count, device->why_copied ? "copied, as " : "sent by reference",
             device->why_copied ? device->why_copied : "");
    return port;
}

/* Sends what waits in the outboxes that `owner` serves. What the driver does not take stays. */
static int relay(struct port *port, int owner)
{
    int owners = port->device.queue_count;
    int total = 0;
    for (int worker = owner + owners; worker < port->worker_count; worker += owners) {
        struct rte_mbuf *frames[ETHERNET_OUTGOING_FRAMES];
        struct rte_ring *outbox = port->outboxes[worker];
        unsigned count =
            rte_ring_dequeue_burst_start(outbox, (void **)frames, count_of(frames), NULL);
        if (count == 0)
            continue;
        uint16_t sent = rte_eth_tx_burst(port->device.id, owner, frames, count);
        rte_ring_dequeue_finish(outbox, sent);
        total += sent;
    }
    return total;
}

void port_close(struct port *port)
{
    /* The last resets of workers that left after their queue's owner. */
    for (int owner = 0; owner < port->device.queue_count; owner++)
        while (relay(port, owner) > 0)
            continue;
    for (int worker = 0; worker < port->worker_count; worker++) {
        ring_free(port->outboxes[worker]);
        for (int owner = 0; owner < port->device.queue_count; owner++)
            ring_free(*inbox(port, worker, owner));
    }
    device_close(&port->device);
    rte_mempool_free(port->shared.pool);
    free(port->shared.neighbours);
    free(port->inboxes);
    free(port->outboxes);
    free(port);
}

static bool owns_queue(const struct port_queue *queue)
{
    return queue->index < queue->port->device.queue_count;
}

static int transmit(void *context, struct rte_mbuf **frames, int count)
{
    struct port_queue *queue = context;
    struct port *port = queue->port;
    if (owns_queue(queue))
        return rte_eth_tx_burst(port->device.id, queue->index, frames, count);
    return (int)rte_ring_sp_enqueue_burst(port->outboxes[queue->index], (void **)frames, count,
                                          NULL);
}

struct port_queue *port_join(struct port *port, int index, struct timers *timers)
{
    require(index >= 0 && index < port->worker_count);
    struct port_queue *queue = memory_isolated(sizeof *queue);
    struct stack_options options = port->shared;
    options.timers = timers;
    options.index = index;
    options.transmit = transmit;
    options.context = queue;
    *queue = (struct port_queue){.port = port, .stack = stack_new(&options), .index = index};
    stack_input(queue->stack, NULL, 0, clock_now_ns());
    return queue;
}

void port_leave(struct port_queue *queue)
{
    const struct stack_counters *counters = &queue->stack->counters;
    log_info("DPDK worker %d: accepted=%" PRIu64 " bytes_by_reference=%" PRIu64
             " bytes_copied=%" PRIu64 " retransmits=%" PRIu64 " timeouts=%" PRIu64
             " damaged_frames=%" PRIu64 " dropped_frames=%" PRIu64,
             queue->index, counters->accepted, counters->bytes_by_reference, counters->bytes_copied,
             counters->retransmits, counters->timeouts, counters->damaged_frames,
             queue->frames_dropped);
    stack_free(queue->stack);
    free(queue);
}

void port_listen(struct port_queue *queue, uint16_t tcp_port, struct acceptor *acceptor)
{
    tcp_listen(queue->stack, tcp_port, acceptor);
}

struct stream *port_connect(struct port_queue *queue, const struct address *peer,
                            struct error *error)
{
    return tcp_connect(queue->stack, peer, error);
}

static void deliver(struct port_queue *queue, int worker, struct rte_mbuf **frames, int count,
                    uint64_t now_ns)
{
    if (worker == queue->index) {
        stack_input(queue->stack, frames, count, now_ns);
        return;
    }
    struct rte_ring *ring = *inbox(queue->port, worker, queue->index);
    int passed = (int)rte_ring_sp_enqueue_burst(ring, (void **)frames, count, NULL);
    rte_pktmbuf_free_bulk(frames + passed, count - passed);
    queue->frames_dropped += count - passed;
}

/* Hands each run of frames to the worker of their flows. */
static int receive(struct port_queue *queue, uint64_t now_ns)
{
    const struct port *port = queue->port;
    struct rte_mbuf *frames[FRAMES_IN_A_BURST];
    int count = rte_eth_rx_burst(port->device.id, queue->index, frames, count_of(frames));
    int run_start = 0;
    int run_worker = queue->index;
    for (int i = 0; i < count && port->worker_count > 1; i++) {
        int worker = flow_worker_of_frame(frames[i], port->worker_count, queue->index);
        if (worker != run_worker) {
            deliver(queue, run_worker, frames + run_start, i - run_start, now_ns);
            run_start = i;
            run_worker = worker;
        }
    }
    deliver(queue, run_worker, frames + run_start, count - run_start, now_ns);
    return count;
}

int port_poll(struct port_queue *queue, uint64_t now_ns)
{
    stack_input(queue->stack, NULL, 0, now_ns);
    int total = owns_queue(queue) ? receive(queue, now_ns) : 0;
    for (int owner = 0; owner < queue->port->device.queue_count; owner++) {
        if (owner == queue->index)
            continue;
        struct rte_mbuf *frames[FRAMES_IN_A_BURST];
        int count = (int)rte_ring_sc_dequeue_burst(*inbox(queue->port, queue->index, owner),
                                                   (void **)frames, count_of(frames), NULL);
        stack_input(queue->stack, frames, count, now_ns);
        total += count;
    }
    if (queue->stack->counters.damaged_frames > 0 && !queue->warned_of_damage) {
        queue->warned_of_damage = true;
        log_warning("the DPDK port drops frames that are cut short or have a wrong checksum; if "
                    "they come from a veth, run \"ethtool -K PEER tx off\" on its other end");
    }
    return total;
}

int port_flush(struct port_queue *queue, uint64_t now_ns)
{
    int count = stack_flush(queue->stack, now_ns);
    return count + (owns_queue(queue) ? relay(queue->port, queue->index) : 0);
}
