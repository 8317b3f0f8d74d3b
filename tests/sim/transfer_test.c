/* Bytes arrive intact over bad links, by reference where they can, and within bounded memory. */
#include "dataplane/net/dpdk/send_queue.h"
#include "tests/sim/sim.h"

#define LONG_ENOUGH_NS (600 * SECOND_NS)

static struct sim_user *client;
static struct sim_user *server;

/* Sends each way at once, closes in order, and waits for both stacks to forget the connection. */
static void exchange(uint64_t bytes)
{
    client = sim_open((struct sim_user){.to_send = bytes},
                      (struct sim_user){.to_send = bytes, .closes_at_end = true}, &server);
    sim_run_until(client->received == bytes && server->received == bytes, LONG_ENOUGH_NS);
    sim_close(client);
    sim_run_until(sim_tcp(CLIENT)->connection_count + sim_tcp(SERVER)->connection_count == 0,
                  LONG_ENOUGH_NS);
    assert_true(server->has_ended);
    assert_false(server->is_broken || client->is_broken);
    assert_int_equal(sim.slices_alive, 0);
}

static void download_files(uint64_t bytes)
{
    client = sim_open((struct sim_user){},
                      (struct sim_user){.to_send = bytes, .sends_only_files = true}, &server);
    sim_run_until(client->received == bytes, LONG_ENOUGH_NS);
}

static void a_clean_link_needs_no_retransmission_and_few_acks(void **)
{
    sim_start((struct sim_options){});
    download_files(8 * MIB);
    assert_int_equal(sim_counters(SERVER)->retransmits, 0);
    assert_int_equal(sim_counters(SERVER)->bytes_by_reference, 8 * MIB);
    assert_int_equal(sim_counters(SERVER)->bytes_copied, 0);
    assert_true(sim.hosts[CLIENT].frames_sent < sim.hosts[SERVER].frames_sent / 4);
    sim_stop();
}

static void exchange_over_a_bad_link(uint64_t seed)
{
    GRand *dice = g_rand_new_with_seed(~seed);
    double chances[5];
    for (size_t i = 0; i < count_of(chances); i++)
        chances[i] = g_rand_boolean(dice) ? g_rand_double_range(dice, 0, 0.06) : 0;
    struct sim_options options = {
        .seed = seed,
        .loss = chances[0],
        .reordering = 4 * chances[1],
        .duplication = chances[2],
        .corruption = chances[3] / 2,
        .congestion = 10 * chances[4],
        .takes_no_chains = seed % 4 == 1,
        .strips_syn_options = seed % 5 == 2,
    };
    options.delay_ns = MICROSECOND_NS << g_rand_int_range(dice, 2, 16);
    for (int side = CLIENT; side <= SERVER; side++)
        options.mtu[side] = g_rand_int_range(dice, 576, 4000);
    g_rand_free(dice);
    sim_start(options);
    exchange(MIB / 2 + seed % 1000);
    sim_stop();
}

static void bytes_survive_loss_reordering_duplication_corruption_and_delay(void **)
{
    sim_for_seeds(60, exchange_over_a_bad_link);
}

static void download_with_loss(uint64_t seed)
{
    sim_start((struct sim_options){.seed = seed, .loss = 0.02});
    download_files(4 * MIB);
    const struct stack_counters *counters = sim_counters(SERVER);
    assert_int_equal(counters->bytes_copied, 0);
    assert_true(counters->bytes_by_reference > 4 * MIB);
    /* About 58 of the 2,900 segments are lost. Only those go again, and seldom by a timeout. */
    assert_in_range(counters->retransmits, 25, 110);
    assert_in_range(counters->timeouts, 0, 1);
    sim_stop();
}

static void losses_are_repaired_selectively_from_the_slices(void **)
{
    sim_for_seeds(5, download_with_loss);
}

static void a_driver_without_chains_gets_copies(void **)
{
    sim_start((struct sim_options){.takes_no_chains = true});
    download_files(MIB);
    assert_int_equal(sim_counters(SERVER)->bytes_by_reference, 0);
    assert_int_equal(sim_counters(SERVER)->bytes_copied, MIB);
    sim_stop();
}

static void damaged_frames_are_counted_and_dropped(void **)
{
    sim_start((struct sim_options){.corruption = 0.05});
    download_files(MIB);
    assert_true(sim_counters(CLIENT)->damaged_frames > 10);
    sim_stop();
}

static void a_long_link_is_filled_by_a_scaled_window(void **)
{
    sim_start((struct sim_options){.delay_ns = 10 * MILLISECOND_NS});
    download_files(8 * MIB);
    /* In virtual time. Windows of 64 KiB would take 128 round trips. */
    assert_true(sim.now_ns < 25 * 2 * sim.options.delay_ns);
    sim_stop();
}

static struct tcp_segment first_seen[2], last_seen[2];

/* The link turns bad after the handshake, which must take as long in each run. */
static bool watch(int from, const struct tcp_segment *segment)
{
    if (!(segment->flags & TCP_FLAG_SYN))
        sim.options.loss = sim.options.reordering = 0.02;
    else if (sim.options.loss == 0)
        first_seen[from] = *segment;
    last_seen[from] = *segment;
    return false;
}

/* Both numbers follow the clock, so a first run shows when to start the second. */
static void start_near_wrap(uint64_t seed, bool of_timestamps)
{
    struct sim_options options = {.seed = seed, .delay_ns = MILLISECOND_NS};
    sim_start(options);
    sim.drops = watch;
    exchange(0);
    sim_stop();
    const struct tcp_segment *syn = &first_seen[seed % 2];
    options.start_ns = of_timestamps ? (-syn->timestamp - 20) * MILLISECOND_NS
                                     : (-syn->sequence - 300 * KIB) * (4 * MICROSECOND_NS);
    sim_start(options);
    sim.drops = watch;
}

static void exchange_across_wraps(uint64_t seed)
{
    int side = (int)(seed % 2);
    start_near_wrap(seed, false);
    exchange(MIB);
    assert_true(last_seen[side].sequence < first_seen[side].sequence);
    sim_stop();
    start_near_wrap(seed, true);
    exchange(MIB);
    assert_true(last_seen[side].timestamp < first_seen[side].timestamp);
    sim_stop();
}

static void sequence_numbers_and_timestamps_may_wrap(void **)
{
    sim_for_seeds(4, exchange_across_wraps);
}

static int windows_to_drop;

static bool drop_open_windows(int from, const struct tcp_segment *segment)
{
    return from == CLIENT && segment->window > 0 && windows_to_drop-- > 0;
}

static void a_stalled_reader_holds_bounded_memory_and_survives_a_lost_window_update(void **)
{
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){.is_paused = true}, (struct sim_user){.to_send = 5 * MIB},
                      &server);
    sim_run_for(LONG_ENOUGH_NS);
    assert_in_range(server->sent, SEND_QUEUE_BYTES, SEND_QUEUE_BYTES + RECEIVE_WINDOW_BYTES);
    assert_in_range(rte_mempool_in_use_count(sim.pool), 0, RECEIVE_FRAMES_OF_A_STACK / 2);

    windows_to_drop = 2;
    sim.drops = drop_open_windows;
    sim_wake(client, 0);
    sim_run_until(client->received == 5 * MIB, 30 * SECOND_NS);
    assert_true(windows_to_drop < 0);
    assert_int_equal(sim_counters(SERVER)->retransmits, 0);
    sim_stop();
}

static void many_slow_users_starve_neither_the_pool_nor_another_connection(void **)
{
    enum { STALLED = 80 };
    sim_start((struct sim_options){});
    struct sim_user *stalled[STALLED];
    for (int i = 0; i < STALLED; i++) {
        sim_open((struct sim_user){.to_send = MIB, .sends_only_files = true},
                 (struct sim_user){.is_paused = true}, &stalled[i]);
        sim_run_for(MILLISECOND_NS);
    }
    sim_run_for(LONG_ENOUGH_NS);
    assert_in_range(rte_mempool_in_use_count(sim.pool), 0, RECEIVE_FRAMES_OF_A_STACK + STALLED);
    assert_in_range(sim_tcp(SERVER)->received.page_bytes, RECEIVE_BYTES_OF_A_STACK,
                    RECEIVE_BYTES_OF_A_STACK + STALLED * 2 * RECEIVE_TIGHT_WINDOW_BYTES);

    sim_open((struct sim_user){.to_send = MIB}, (struct sim_user){}, &server);
    sim_run_until(server->received == MIB, SECOND_NS);
    for (int i = 0; i < STALLED; i++) {
        sim_wake(stalled[i], 0);
        sim_run_until(stalled[i]->received == MIB, SECOND_NS);
    }
    assert_int_equal(sim_tcp(SERVER)->received.page_bytes, 0);
    sim_stop();
}

static void sending_goes_on_after_the_pool_was_empty(void **)
{
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){}, (struct sim_user){}, &server);
    static struct rte_mbuf *hoard[SIM_MBUFS + 1];
    int count = 0;
    while ((hoard[count] = rte_pktmbuf_alloc(sim.pool)))
        count++;
    sim_wake(server, MIB);
    for (int freed = 0; freed < 20; freed++) {
        sim_run_for(MILLISECOND_NS);
        rte_pktmbuf_free(hoard[--count]);
    }
    rte_pktmbuf_free_bulk(hoard, count);
    sim_run_until(client->received == MIB, LONG_ENOUGH_NS);
    sim_stop();
}

static void a_slice_outlives_its_connection_until_the_driver_lets_go(void **)
{
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){}, (struct sim_user){.sends_only_files = true}, &server);
    sim_wake(server, 4 * KIB);
    sim_run_until(sim_counters(SERVER)->bytes_by_reference > 0, SECOND_NS);
    sim_close(server);
    tcp_release(sim.hosts[SERVER].stack);
    sim_tcp(SERVER)->listeners = NULL;
    sim_tcp(SERVER)->listener_count = 0;
    assert_int_equal(sim.slices_alive, 1);
    sim_run_until(client->is_broken, SECOND_NS);
    assert_int_equal(client->received, 4 * KIB);
    assert_int_equal(sim.slices_alive, 0);
    sim_stop();
}

static int tails_to_drop;

static bool drop_tails(int from, const struct tcp_segment *segment)
{
    return from == SERVER && (segment->flags & TCP_FLAG_PUSH) && tails_to_drop-- > 0;
}

static void a_lost_tail_and_its_lost_retransmission_need_no_timeout(void **)
{
    sim_start((struct sim_options){});
    tails_to_drop = 2;
    sim.drops = drop_tails;
    download_files(8 * KIB);
    assert_int_equal(sim_counters(SERVER)->retransmits, 2);
    assert_int_equal(sim_counters(SERVER)->timeouts, 0);
    sim_stop();
}

static void a_transfer_outlasts_an_outage(void **)
{
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){}, (struct sim_user){.to_send = 4 * MIB}, &server);
    sim_run_until(client->received > MIB, SECOND_NS);
    sim.hosts[CLIENT].is_unplugged = true;
    sim_run_for(60 * SECOND_NS);
    /* The timeout doubles, up to ten seconds. */
    assert_in_range(sim_counters(SERVER)->timeouts, 9, 11);
    sim.hosts[CLIENT].is_unplugged = false;
    sim_run_until(client->received == 4 * MIB, 11 * SECOND_NS);
    sim_stop();
}

static void replies_carry_the_acks_of_their_requests(void **)
{
    enum { ROUNDS = 100, BYTES = 100 };
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){}, (struct sim_user){}, &server);
    uint64_t before = sim.hosts[SERVER].frames_sent + sim.hosts[CLIENT].frames_sent;
    for (int round = 0; round < ROUNDS; round++) {
        sim_wake(client, BYTES);
        sim_run_until(server->received == client->to_send, SECOND_NS);
        sim_wake(server, BYTES);
        sim_run_until(client->received == server->to_send, SECOND_NS);
    }
    assert_int_equal(sim.hosts[SERVER].frames_sent + sim.hosts[CLIENT].frames_sent - before,
                     2 * ROUNDS);
    sim_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_link_needs_no_retransmission_and_few_acks),
        cmocka_unit_test(bytes_survive_loss_reordering_duplication_corruption_and_delay),
        cmocka_unit_test(losses_are_repaired_selectively_from_the_slices),
        cmocka_unit_test(a_driver_without_chains_gets_copies),
        cmocka_unit_test(damaged_frames_are_counted_and_dropped),
        cmocka_unit_test(a_long_link_is_filled_by_a_scaled_window),
        cmocka_unit_test(sequence_numbers_and_timestamps_may_wrap),
        cmocka_unit_test(a_stalled_reader_holds_bounded_memory_and_survives_a_lost_window_update),
        cmocka_unit_test(many_slow_users_starve_neither_the_pool_nor_another_connection),
        cmocka_unit_test(sending_goes_on_after_the_pool_was_empty),
        cmocka_unit_test(a_slice_outlives_its_connection_until_the_driver_lets_go),
        cmocka_unit_test(a_lost_tail_and_its_lost_retransmission_need_no_timeout),
        cmocka_unit_test(a_transfer_outlasts_an_outage),
        cmocka_unit_test(replies_carry_the_acks_of_their_requests),
    };
    return cmocka_run_group_tests(tests, sim_setup_group, NULL);
}
