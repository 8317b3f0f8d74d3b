/* TCP's rules at the edges, shown with segments built by hand. */
#include "tests/sim/script.h"

enum { FIRST = 1000, PEER_PORT = 40000, MSS = 1012, FULL = 1000, STAMP = 5000, WINDOW = 60000 };

static struct sim_user *user;
static uint32_t server_first; /* the sequence number of the server's first byte */

/* Leaves the flow and the timestamp as they are if they are set. */
static void put(struct tcp_segment segment)
{
    struct stack *stack = sim.hosts[CLIENT].stack;
    segment.flow.peer_address = SIM_ADDRESS(SERVER);
    segment.flow.peer_port = segment.flow.peer_port ? segment.flow.peer_port : SIM_PORT;
    segment.flow.local_port = segment.flow.local_port ? segment.flow.local_port : PEER_PORT;
    segment.has_timestamps = segment.timestamp != 0;
    struct rte_mbuf *frame = rte_pktmbuf_alloc(sim.pool);
    memcpy(rte_pktmbuf_mtod(frame, void *), sim_pattern(segment.sequence - FIRST), segment.length);
    frame->pkt_len = frame->data_len = segment.length;
    tcp_segment_send(stack, &segment, frame);
    sim_run_for(4 * SIM_DELAY_NS);
}

/* Offsets count from each side's first byte. */
static struct tcp_segment data(uint32_t offset, uint32_t length, uint32_t acknowledged)
{
    return (struct tcp_segment){.sequence = FIRST + offset,
                                .ack = server_first + acknowledged,
                                .length = length,
                                .window = WINDOW,
                                .flags = TCP_FLAG_ACK,
                                .timestamp = STAMP};
}

static struct tcp_segment with_flags(struct tcp_segment segment, uint8_t flags)
{
    segment.flags = flags;
    return segment;
}

static struct tcp_segment take(void)
{
    const GByteArray *frame = script_next_frame();
    struct tcp_segment segment = {};
    assert_true(frame && sim_parse(frame->data, &segment));
    return segment;
}

static struct tcp_segment expect_ack(uint32_t offset)
{
    struct tcp_segment segment = take();
    assert_int_equal(segment.flags, TCP_FLAG_ACK);
    assert_int_equal(segment.ack, FIRST + offset);
    assert_int_equal(script_drain(), 0);
    return segment;
}

static void expect_sack(const struct tcp_segment *segment, int index, uint32_t start, uint32_t end)
{
    assert_true(index < segment->sack_count);
    assert_int_equal(segment->sacks[index].start, FIRST + start);
    assert_int_equal(segment->sacks[index].end, FIRST + end);
}

static const struct tcp_segment modern_syn = {.sequence = FIRST - 1,
                                              .flags = TCP_FLAG_SYN,
                                              .mss = MSS,
                                              .has_scale = true,
                                              .permits_sack = true,
                                              .timestamp = STAMP};
static const struct tcp_segment plain_syn = {.sequence = FIRST - 1, .flags = TCP_FLAG_SYN};

static void start(void)
{
    script_start((struct sim_options){});
    /* Past the second announcement, and until that has arrived. */
    sim_run_for(3 * SECOND_NS);
    sim_run_for(MILLISECOND_NS);
    for (int side = CLIENT; side <= SERVER; side++)
        neighbours_learn(sim.hosts[side].stack->options.neighbours, SIM_ADDRESS(!side),
                         &sim.hosts[!side].stack->options.mac, sim.now_ns);
    script_drain();
}

/* Returns the server's SYN. */
static struct tcp_segment open_with(struct tcp_segment syn)
{
    start();
    put(syn);
    struct tcp_segment answer = take();
    assert_int_equal(answer.flags, TCP_FLAG_SYN | TCP_FLAG_ACK);
    assert_int_equal(answer.ack, FIRST);
    server_first = answer.sequence + 1;
    put(data(0, 0, 0));
    assert_int_equal(sim.hosts[SERVER].users->len, 1);
    user = sim.hosts[SERVER].users->pdata[0];
    return answer;
}

static void have_server_send(uint32_t bytes)
{
    sim_wake(user, bytes);
    sim_run_for(2 * SIM_DELAY_NS);
}

static void options_are_used_only_if_the_peer_offers_them(void **)
{
    struct tcp_segment answer = open_with(modern_syn);
    assert_true(answer.has_scale && answer.permits_sack && answer.has_timestamps);
    assert_int_equal(answer.mss, 1460);
    assert_int_equal(answer.timestamp_echo, STAMP);
    have_server_send(3 * FULL);
    assert_int_equal(take().length, FULL);
    sim_stop();

    answer = open_with(plain_syn);
    assert_false(answer.has_scale || answer.permits_sack || answer.has_timestamps);
    have_server_send(3 * FULL);
    assert_int_equal(take().length, 536);
    sim_stop();
}

static void absurd_options_are_brought_into_range(void **)
{
    struct tcp_segment syn = modern_syn;
    syn.mss = 1;
    syn.scale = 200;
    open_with(syn);
    have_server_send(FULL);
    assert_int_equal(take().length, 128 - 12);
    sim_stop();
}

static void unknown_segments_draw_a_reset_but_resets_do_not(void **)
{
    start();
    put((struct tcp_segment){.sequence = 7, .ack = 99, .flags = TCP_FLAG_ACK});
    struct tcp_segment reset = take();
    assert_int_equal(reset.flags, TCP_FLAG_RESET);
    assert_int_equal(reset.sequence, 99);

    put((struct tcp_segment){
        .flow.peer_port = 1, .sequence = 7, .length = 5, .flags = TCP_FLAG_SYN});
    reset = take();
    assert_int_equal(reset.flags, TCP_FLAG_RESET | TCP_FLAG_ACK);
    assert_int_equal(reset.ack, 13);

    put((struct tcp_segment){.flags = TCP_FLAG_RESET | TCP_FLAG_ACK});
    put((struct tcp_segment){.flags = TCP_FLAG_RESET | TCP_FLAG_SYN});
    assert_int_equal(script_drain(), 0);
    sim_stop();
}

static void a_wrong_ack_does_not_complete_the_handshake(void **)
{
    start();
    put(modern_syn);
    server_first = take().sequence + 1;
    put(data(0, 0, 1));
    assert_int_equal(take().flags, TCP_FLAG_RESET);
    assert_int_equal(sim_counters(SERVER)->accepted, 0);
    put(data(0, 10, 0));
    assert_int_equal(sim_counters(SERVER)->accepted, 1);
    sim_stop();
}

static void half_open_connections_are_bounded_and_expire(void **)
{
    start();
    struct tcp_segment syn = plain_syn;
    uint32_t previous = 0;
    for (int port = 1; port <= TCP_MOST_HALF_OPEN + 100; port++) {
        syn.flow.local_port = port;
        put(syn);
        /* One flow's first sequence number must not give away the next one's. */
        uint32_t sequence = take().sequence;
        assert_true(sequence - previous > 1000);
        previous = sequence;
    }
    assert_int_equal(sim_tcp(SERVER)->connection_count, TCP_MOST_HALF_OPEN);
    put(modern_syn);
    server_first = take().sequence + 1;
    put(data(0, 0, 0));
    assert_int_equal(sim_counters(SERVER)->accepted, 1);
    sim_run_until(sim_tcp(SERVER)->connection_count == 1, 40 * SECOND_NS);
    sim_stop();
}

static void only_an_exact_reset_ends_a_connection(void **)
{
    open_with(modern_syn);
    put(with_flags(data(2 * MIB, 0, 0), TCP_FLAG_RESET));
    assert_int_equal(script_drain(), 0);
    put(with_flags(data(1, 0, 0), TCP_FLAG_RESET));
    expect_ack(0);
    assert_false(user->is_broken);
    put(with_flags(data(0, 0, 0), TCP_FLAG_RESET));
    assert_true(user->is_broken);
    sim_stop();
}

static void a_syn_or_a_wild_ack_draws_a_challenge_at_a_limited_rate(void **)
{
    open_with(modern_syn);
    const struct tcp_segment suspects[] = {with_flags(data(5, 0, 0), TCP_FLAG_SYN), data(0, 10, 1),
                                           data(0, 10, -WINDOW - 1), data(2 * MIB, 0, 0)};
    for (size_t i = 0; i < count_of(suspects); i++) {
        put(suspects[i]);
        put(suspects[i]);
        expect_ack(0);
        sim_run_for(SECOND_NS);
    }
    assert_int_equal(user->received, 0);
    assert_false(user->is_broken);
    sim_stop();
}

static void a_segment_with_an_old_timestamp_is_refused(void **)
{
    open_with(modern_syn);
    struct tcp_segment segment = data(0, 10, 0);
    segment.timestamp = STAMP - 1;
    put(segment);
    expect_ack(0);
    assert_int_equal(user->received, 0);
    segment.timestamp = STAMP + 1;
    put(segment);
    sim_run_for(MILLISECOND_NS);
    assert_int_equal(expect_ack(10).timestamp_echo, STAMP + 1);
    sim_stop();
}

static void gaps_are_reported_latest_first_and_duplicates_too(void **)
{
    open_with(modern_syn);
    put(data(100, 100, 0));
    expect_ack(0);
    put(data(300, 100, 0));
    struct tcp_segment ack = expect_ack(0);
    expect_sack(&ack, 0, 300, 400);
    expect_sack(&ack, 1, 100, 200);
    put(data(150, 200, 0));
    ack = expect_ack(0);
    assert_int_equal(ack.sack_count, 1);
    expect_sack(&ack, 0, 100, 400);
    put(data(0, 120, 0));
    assert_int_equal(expect_ack(400).sack_count, 0);
    put(data(10, 20, 0));
    ack = expect_ack(400);
    expect_sack(&ack, 0, 10, 30);
    assert_int_equal(user->received, 400);
    sim_stop();
}

static void only_so_many_gaps_are_kept(void **)
{
    open_with(modern_syn);
    for (int i = 0; i < 2 * RECEIVE_MOST_GAPS; i++)
        put(data(2 * i + 1, 1, 0));
    for (int i = 0; i <= RECEIVE_MOST_GAPS; i++)
        put(data(2 * i, 1, 0));
    assert_int_equal(user->received, 2 * RECEIVE_MOST_GAPS + 1);
    sim_stop();
}

static void a_half_closed_peer_is_still_sent_to(void **)
{
    open_with(modern_syn);
    put(with_flags(data(10, 10, 0), TCP_FLAG_ACK | TCP_FLAG_FIN));
    assert_false(user->has_ended);
    put(data(0, 10, 0));
    put(with_flags(data(20, 0, 0), TCP_FLAG_ACK | TCP_FLAG_FIN));
    assert_true(user->has_ended);
    assert_int_equal(user->received, 20);
    script_drain();

    user->closes_when_sent = true;
    have_server_send(30);
    struct tcp_segment last = take();
    assert_int_equal(last.flags, TCP_FLAG_ACK | TCP_FLAG_PUSH | TCP_FLAG_FIN);
    assert_int_equal(last.length, 30);
    put(data(21, 0, 31));
    assert_int_equal(sim_tcp(SERVER)->connection_count, 0);
    sim_stop();
}

static void time_wait_answers_a_fin_ignores_a_reset_and_yields_to_a_new_syn(void **)
{
    open_with(modern_syn);
    sim_close(user);
    sim_run_for(2 * SIM_DELAY_NS);
    script_drain();
    for (int i = 0; i < 2; i++) {
        put(with_flags(data(0, 0, 1), TCP_FLAG_ACK | TCP_FLAG_FIN));
        expect_ack(1);
    }
    put(with_flags(data(1, 0, 1), TCP_FLAG_RESET));
    put(modern_syn);
    expect_ack(1);
    struct tcp_segment syn = modern_syn;
    syn.timestamp++;
    put(syn);
    assert_int_equal(take().flags, TCP_FLAG_SYN | TCP_FLAG_ACK);
    sim_stop();
}

static void the_congestion_window_counts_all_bytes_in_flight(void **)
{
    open_with(modern_syn);
    have_server_send(6 * FULL);
    have_server_send(50 * FULL);
    assert_int_equal(script_drain(), 10);
    put(data(0, 0, 2 * FULL));
    assert_int_equal(script_drain(), 4);
    sim_stop();
}

static void only_what_sacks_show_to_be_lost_is_sent_again(void **)
{
    open_with(modern_syn);
    have_server_send(10 * FULL);
    script_drain();
    struct tcp_segment ack = data(0, 0, FULL);
    ack.sack_count = 3;
    ack.sacks[0] = (struct sequence_range){server_first + 5 * FULL, server_first + 10 * FULL};
    ack.sacks[1] = (struct sequence_range){server_first + 2 * FULL, server_first + 4 * FULL};
    ack.sacks[2] =
        (struct sequence_range){server_first + FULL, server_first + 11 * FULL}; /* a lie */
    put(ack);
    assert_int_equal(take().sequence, server_first + FULL);
    assert_int_equal(take().sequence, server_first + 4 * FULL);
    assert_int_equal(script_drain(), 0);

    /* The peer drops what it had SACKed, which a timeout must allow for. */
    put(data(0, 0, 2 * FULL));
    sim_run_until(sim_counters(SERVER)->timeouts == 1, SECOND_NS);
    sim_run_for(2 * SIM_DELAY_NS);
    while (g_queue_get_length(sim.captured) > 1)
        script_next_frame();
    assert_int_equal(take().sequence, server_first + 2 * FULL);
    sim_stop();
}

static void without_sack_three_duplicates_and_each_partial_ack_bring_a_retransmission(void **)
{
    struct tcp_segment syn = plain_syn;
    syn.mss = FULL;
    open_with(syn);
    have_server_send(10 * FULL);
    script_drain();
    put(data(0, 0, 0));
    put(data(0, 0, 0));
    assert_int_equal(script_drain(), 0);
    put(data(0, 0, 0));
    assert_int_equal(take().sequence, server_first);
    put(data(0, 0, 4 * FULL));
    assert_int_equal(take().sequence, server_first + 4 * FULL);
    assert_int_equal(script_drain(), 0);
    sim_stop();
}

static void a_window_that_shrinks_to_nothing_is_probed_until_it_opens(void **)
{
    open_with(modern_syn);
    have_server_send(2 * FULL);
    struct tcp_segment closed = data(0, 0, FULL);
    closed.window = 0;
    put(closed);
    script_drain();
    sim_run_until(!g_queue_is_empty(sim.captured), SECOND_NS);
    struct tcp_segment probe = take();
    assert_int_equal(probe.length, 0);
    assert_int_equal(probe.sequence, server_first + FULL - 1);
    put(data(0, 0, FULL));
    assert_int_equal(take().length, FULL);
    sim_stop();
}

static void every_probe_is_answered(void **)
{
    open_with(modern_syn);
    for (int i = 0; i < 3; i++) {
        put(data(-1, 0, 0));
        expect_ack(0);
    }
    sim_stop();
}

static uint32_t near(uint32_t value)
{
    int reach = 1 << g_rand_int_range(sim.random, 0, 31);
    return g_rand_boolean(sim.random) ? value
                                      : value + g_rand_int_range(sim.random, -reach / 2, reach);
}

static void send_nonsense(uint64_t seed)
{
    open_with(seed % 3 ? modern_syn : plain_syn);
    sim.options.seed = seed;
    g_rand_set_seed(sim.random, seed);
    sim_wake(user, MIB);
    uint32_t acknowledged = 0;
    for (int i = 0; i < 400; i++) {
        if (i == 300)
            sim_close(user);
        /* An offset below zero would not carry the pattern. */
        uint32_t offset = near(user->received) % (4 * MIB);
        struct tcp_segment segment = data(offset, near(0) % FULL, near(acknowledged));
        segment.flags = near(0) % 64 == 1 ? g_rand_int(sim.random) : TCP_FLAG_ACK;
        segment.window = near(WINDOW);
        segment.sack_count = g_rand_int_range(sim.random, 0, TCP_MOST_SACKS);
        for (int j = 0; j < segment.sack_count; j++)
            segment.sacks[j] = (struct sequence_range){near(segment.ack), near(segment.ack)};
        put(segment);
        sim_run_for(near(0) % SECOND_NS / 8);
        struct tcp_segment answer;
        for (const GByteArray *frame; (frame = script_next_frame());) {
            if (!sim_parse(frame->data, &answer) || answer.length == 0)
                continue;
            acknowledged = answer.sequence - server_first;
            assert_int_equal(memcmp(answer.data, sim_pattern(acknowledged), answer.length), 0);
        }
    }
    sim_stop();
}

static void nonsense_from_the_peer_never_puts_a_wrong_byte_on_either_side(void **)
{
    sim_for_seeds(30, send_nonsense);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_are_used_only_if_the_peer_offers_them),
        cmocka_unit_test(absurd_options_are_brought_into_range),
        cmocka_unit_test(unknown_segments_draw_a_reset_but_resets_do_not),
        cmocka_unit_test(a_wrong_ack_does_not_complete_the_handshake),
        cmocka_unit_test(half_open_connections_are_bounded_and_expire),
        cmocka_unit_test(only_an_exact_reset_ends_a_connection),
        cmocka_unit_test(a_syn_or_a_wild_ack_draws_a_challenge_at_a_limited_rate),
        cmocka_unit_test(a_segment_with_an_old_timestamp_is_refused),
        cmocka_unit_test(gaps_are_reported_latest_first_and_duplicates_too),
        cmocka_unit_test(only_so_many_gaps_are_kept),
        cmocka_unit_test(a_half_closed_peer_is_still_sent_to),
        cmocka_unit_test(time_wait_answers_a_fin_ignores_a_reset_and_yields_to_a_new_syn),
        cmocka_unit_test(the_congestion_window_counts_all_bytes_in_flight),
        cmocka_unit_test(only_what_sacks_show_to_be_lost_is_sent_again),
        cmocka_unit_test(without_sack_three_duplicates_and_each_partial_ack_bring_a_retransmission),
        cmocka_unit_test(a_window_that_shrinks_to_nothing_is_probed_until_it_opens),
        cmocka_unit_test(every_probe_is_answered),
        cmocka_unit_test(nonsense_from_the_peer_never_puts_a_wrong_byte_on_either_side),
    };
    return cmocka_run_group_tests(tests, sim_setup_group, NULL);
}
