/* The link holds each frame's mbufs until it arrives, and only then reads them, as a slow NIC
 * would.
 */
#include "tests/sim/sim.h"

#include <signal.h>

#include "common/bytes.h"
#include "common/memory.h"
#include "dataplane/net/dpdk/eal.h"
#include "dataplane/net/dpdk/pool.h"

#define FRAME_GAP_NS 200
#define ARP_POLL_NS (10 * MILLISECOND_NS)
#define LONGEST_TURN_NS (10 * MICROSECOND_NS)

enum { WIDEST_MTU = 4000, TCP_OFFSET = sizeof(struct rte_ether_hdr) + sizeof(struct rte_ipv4_hdr) };

struct sim sim;

struct flight {
    struct timer timer;
    struct rte_mbuf *frame;
    int from;
};

static bool happens(double chance)
{
    return chance > 0 && g_rand_double(sim.random) < chance;
}

static void tell_seed(int signal_number)
{
    (void)signal_number;
    if (sim.random)
        log_error("replay this with SIM_SEED=%" G_GUINT64_FORMAT, sim.options.seed);
}

void sim_start_eal(size_t memory_bytes)
{
    cpu_set_t cpus;
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    struct error error;
    if (eal_start(&(struct eal_options){.main_cpus = &cpus, .memory_bytes = memory_bytes}, &error) <
        0)
        fail_msg("%s", error.text);
}

int sim_setup_group(void **)
{
    sim_start_eal(pool_memory_bytes(SIM_MBUFS, WIDEST_MTU));
    struct error error;
    sim.pool = pool_new("sim", SIM_MBUFS, WIDEST_MTU, SOCKET_ID_ANY, &error);
    /* A simulation that failed holds mbufs, so the tests after it could not account for them. */
    setenv("CMOCKA_TEST_ABORT", "1", true);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = tell_seed}, NULL);
    return sim.pool ? 0 : -1;
}

void sim_for_seeds(int count, void (*test)(uint64_t seed))
{
    const char *only = getenv("SIM_SEED");
    const char *many = getenv("SIM_SEEDS");
    uint64_t first = only ? strtoull(only, NULL, 10) : 1;
    uint64_t total = only ? 1 : many ? strtoull(many, NULL, 10) : (uint64_t)count;
    for (uint64_t seed = first; seed < first + total; seed++)
        test(seed);
}

bool sim_parse(const uint8_t *frame, struct tcp_segment *segment)
{
    const struct rte_ether_hdr *ethernet = (const void *)frame;
    const struct rte_ipv4_hdr *ip = (const void *)(ethernet + 1);
    if (ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || ip->next_proto_id != IPPROTO_TCP)
        return false;
    struct ipv4_packet packet = {ntohl(ip->src_addr), IPPROTO_TCP, frame + TCP_OFFSET,
                                 ntohs(ip->total_length) - sizeof *ip};
    return tcp_segment_parse(segment, &packet, ntohl(ip->dst_addr));
}

/* Leaves only the MSS, which our stack puts first. */
static void strip_options(uint8_t *frame)
{
    struct rte_ipv4_hdr *ip = (void *)(frame + sizeof(struct rte_ether_hdr));
    struct rte_tcp_hdr *tcp = (void *)(ip + 1);
    uint8_t *after_mss = (uint8_t *)(tcp + 1) + sizeof(uint32_t);
    memset(after_mss, 0, (uint8_t *)ip + ntohs(ip->total_length) - after_mss);
    tcp->cksum = 0;
    tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
}

void sim_deliver(int to, const uint8_t *bytes, uint16_t length)
{
    if (to == CLIENT && sim.captured) {
        g_queue_push_tail(sim.captured, g_byte_array_append(g_byte_array_new(), bytes, length));
        return;
    }
    struct rte_mbuf *frame = rte_pktmbuf_alloc(sim.pool);
    if (!frame)
        return;
    uint8_t *copy = memcpy(rte_pktmbuf_mtod(frame, void *), bytes, length);
    frame->pkt_len = frame->data_len = length;
    /* ARP has no checksum but Ethernet's own. */
    if (happens(sim.options.corruption) &&
        load_be16(copy + 2 * RTE_ETHER_ADDR_LEN) == RTE_ETHER_TYPE_IPV4)
        copy[g_rand_int_range(sim.random, RTE_ETHER_HDR_LEN, length)] ^=
            g_rand_int_range(sim.random, 1, UINT8_MAX + 1);
    g_ptr_array_add(sim.hosts[to].arrived, frame);
}

static void arrive(struct timer *timer)
{
    struct flight *flight = container_of(timer, struct flight, timer);
    int from = flight->from;
    uint8_t bytes[WIDEST_MTU + RTE_ETHER_HDR_LEN];
    uint32_t length = flight->frame->pkt_len;
    memmove(bytes, rte_pktmbuf_read(flight->frame, 0, length, bytes), length);
    rte_pktmbuf_free(flight->frame);
    free(flight);

    struct tcp_segment segment;
    if ((sim.drops || sim.options.strips_syn_options) && sim_parse(bytes, &segment)) {
        if (sim.drops && sim.drops(from, &segment))
            return;
        if (sim.options.strips_syn_options && (segment.flags & TCP_FLAG_SYN))
            strip_options(bytes);
    }
    if (sim.hosts[CLIENT].is_unplugged || sim.hosts[SERVER].is_unplugged ||
        happens(sim.options.loss))
        return;
    sim_deliver(!from, bytes, length);
    if (happens(sim.options.duplication))
        sim_deliver(!from, bytes, length);
}

static void check_frame(const struct sim_host *host, const struct rte_mbuf *frame)
{
    const char *fault;
    assert_int_equal(rte_mbuf_check(frame, true, &fault), 0);
    assert_in_range(frame->nb_segs, 1, host->stack->options.longest_chain);
    assert_in_range(frame->pkt_len, 1, host->stack->options.mtu + RTE_ETHER_HDR_LEN);
}

static int transmit(void *context, struct rte_mbuf **frames, int count)
{
    struct sim_host *host = context;
    if (happens(sim.options.congestion))
        count = g_rand_int_range(sim.random, 0, count);
    for (int i = 0; i < count; i++) {
        check_frame(host, frames[i]);
        struct flight *flight = memory_new(struct flight);
        *flight = (struct flight){{.expired = arrive}, frames[i], (int)(host - sim.hosts)};
        host->wire_free_ns = greatest(host->wire_free_ns, sim.now_ns) + FRAME_GAP_NS;
        double delays = happens(sim.options.reordering) ? g_rand_double_range(sim.random, 1, 4) : 1;
        timer_start(&sim.wire, &flight->timer,
                    host->wire_free_ns + (uint64_t)(delays * (double)sim.options.delay_ns));
    }
    host->frames_sent += count;
    return count;
}

static void accepted(struct acceptor *acceptor, struct stream *stream)
{
    struct sim_host *host = container_of(acceptor, struct sim_host, acceptor);
    sim_add_user((int)(host - sim.hosts), host->next_user, stream);
}

static void start_host(int side)
{
    struct sim_host *host = &sim.hosts[side];
    *host = (struct sim_host){.acceptor = {accepted},
                              .users = g_ptr_array_new_with_free_func(free),
                              .arrived = g_ptr_array_new()};
    host->stack = stack_new(&(struct stack_options){
        .pool = sim.pool,
        .neighbours = neighbours_new(),
        .timers = &host->timers,
        .mac = {{2, 0, 0, 0, side, g_rand_int(sim.random)}},
        .address = SIM_ADDRESS(side),
        .netmask = IN_CLASSC_NET,
        .gateway = sim.options.has_gateway ? SIM_GATEWAY : 0,
        .mtu = sim.options.mtu[side] ? sim.options.mtu[side] : RTE_ETHER_MTU,
        .longest_chain = sim.options.takes_no_chains ? 1 : STACK_LONGEST_CHAIN,
        .count = 1,
        .secret = {{g_rand_int(sim.random), g_rand_int(sim.random)}},
        .transmit = transmit,
        .context = host,
    });
    stack_input(host->stack, NULL, 0, sim.now_ns);
    if (side == SERVER)
        tcp_listen(host->stack, SIM_PORT, &host->acceptor);
}

static void stop_host(struct sim_host *host)
{
    for (guint i = 0; i < host->users->len; i++)
        sim_close(host->users->pdata[i]);
    rte_pktmbuf_free_bulk((struct rte_mbuf **)host->arrived->pdata, host->arrived->len);
    struct neighbours *neighbours = host->stack->options.neighbours;
    stack_free(host->stack);
    assert_int_equal(host->timers.count, 0);
    free(neighbours);
    timers_release(&host->timers);
    g_ptr_array_unref(host->users);
    g_ptr_array_unref(host->arrived);
}

static void clear_wire(void)
{
    sim.drops = NULL;
    sim.hosts[CLIENT].is_unplugged = true;
    while (timers_run(&sim.wire, NEVER_NS - 1) > 0)
        continue;
    sim.hosts[CLIENT].is_unplugged = false;
}

void sim_start(struct sim_options options)
{
    options.delay_ns = options.delay_ns ? options.delay_ns : SIM_DELAY_NS;
    sim = (struct sim){.options = options,
                       .random = g_rand_new_with_seed(options.seed),
                       .now_ns = options.start_ns,
                       .pool = sim.pool};
    start_host(CLIENT);
    start_host(SERVER);
}

void sim_restart(int side)
{
    stop_host(&sim.hosts[side]);
    clear_wire();
    start_host(side);
}

void sim_stop(void)
{
    stop_host(&sim.hosts[CLIENT]);
    stop_host(&sim.hosts[SERVER]);
    clear_wire();
    timers_release(&sim.wire);
    if (sim.captured)
        g_queue_free_full(sim.captured, (GDestroyNotify)g_byte_array_unref);
    assert_int_equal(sim.slices_alive, 0);
    assert_int_equal(rte_mempool_in_use_count(sim.pool), 0);
    g_rand_free(sim.random);
    sim.random = NULL;
}

static uint64_t next_work_ns(const struct sim_host *host)
{
    const struct stack *stack = host->stack;
    bool is_busy = !list_is_empty(&stack->tcp.active) || stack->ethernet.outgoing_count > 0 ||
                   host->arrived->len > 0;
    for (guint i = 0; i < host->users->len; i++)
        is_busy |= ((const struct sim_user *)host->users->pdata[i])->is_ready;
    if (is_busy || stack->now_ns == sim.options.start_ns)
        return sim.now_ns;
    uint64_t next_ns = timers_next_ns(&host->timers);
    return stack->ethernet.unresolved_count ? least(next_ns, sim.now_ns + ARP_POLL_NS) : next_ns;
}

static void take_turn(struct sim_host *host)
{
    GPtrArray *frames = host->arrived;
    stack_input(host->stack, (struct rte_mbuf **)frames->pdata, (int)frames->len, sim.now_ns);
    g_ptr_array_set_size(frames, 0);
    timers_run(&host->timers, sim.now_ns);
    for (guint i = 0; i < host->users->len; i++)
        sim_serve(host->users->pdata[i]);
    stack_flush(host->stack, sim.now_ns);
}

void sim_step(uint64_t limit_ns)
{
    uint64_t next_ns = least(limit_ns, timers_next_ns(&sim.wire));
    for (int side = CLIENT; side <= SERVER; side++)
        next_ns = least(next_ns, next_work_ns(&sim.hosts[side]));
    /* A turn takes time, so frames arrive in bursts. */
    uint64_t turn_ns = g_rand_int_range(sim.random, 1, LONGEST_TURN_NS);
    sim.now_ns = least(limit_ns, greatest(sim.now_ns, next_ns) + turn_ns);
    while (timers_run(&sim.wire, sim.now_ns) > 0)
        continue;
    take_turn(&sim.hosts[CLIENT]);
    take_turn(&sim.hosts[SERVER]);
}

void sim_run_for(uint64_t duration_ns)
{
    for (uint64_t end_ns = sim.now_ns + duration_ns; sim.now_ns < end_ns;)
        sim_step(end_ns);
}

struct address sim_address(uint32_t host, uint16_t port)
{
    return (struct address){.v4 = {AF_INET, htons(port), {htonl(host)}, {0}}};
}
