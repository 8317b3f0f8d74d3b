/* How connections begin and end. */
#include "dataplane/net/dpdk/tcp_connection.h"
#include "tests/sim/sim.h"

#define MINUTE_NS (60 * SECOND_NS)

static const struct sim_user idle;
static struct sim_user *client;
static struct sim_user *server;

static uint32_t connections(void)
{
    return sim_tcp(CLIENT)->connection_count + sim_tcp(SERVER)->connection_count;
}

static void a_port_without_a_listener_refuses(void **)
{
    sim_start((struct sim_options){});
    client = sim_connect(CLIENT, SIM_PORT + 1, (struct sim_user){.to_send = 1});
    sim_run_until(client->is_broken, MILLISECOND_NS);
    assert_int_equal(client->sent, 0);
    assert_int_equal(connections(), 0);
    sim_stop();
}

static void connecting_to_a_silent_host_times_out(void **)
{
    sim_start((struct sim_options){});
    sim.hosts[SERVER].is_unplugged = true;
    client = sim_connect(CLIENT, SIM_PORT, idle);
    sim_run_until(client->is_broken, MINUTE_NS);
    assert_true(sim.now_ns > 30 * SECOND_NS);
    sim_stop();
}

static void connecting_fails_at_once_without_a_route(void **)
{
    sim_start((struct sim_options){});
    struct error error;
    struct address far = sim_address(RTE_IPV4(10, 9, 9, 9), SIM_PORT);
    assert_null(tcp_connect(sim.hosts[CLIENT].stack, &far, &error));
    assert_non_null(strstr(error.text, "10.9.9.9:9092: the DPDK port has no route"));
    struct address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
    assert_null(tcp_connect(sim.hosts[CLIENT].stack, &v6, &error));
    assert_non_null(strstr(error.text, "only IPv4"));
    sim_stop();
}

static int countdown;

static bool drop_one(int from, const struct tcp_segment *segment)
{
    (void)from;
    (void)segment;
    return countdown-- == 0;
}

static void any_one_segment_of_a_short_connection_may_be_lost(void **)
{
    for (int victim = 0; countdown < 0 || victim == 0; victim++) {
        sim_start((struct sim_options){.seed = victim});
        countdown = victim;
        sim.drops = drop_one;
        client = sim_open((struct sim_user){.closes_at_end = true},
                          (struct sim_user){.to_send = 3000, .closes_when_sent = true}, &server);
        sim_run_until(!client->stream && sim_tcp(CLIENT)->connection_count == 0, 5 * SECOND_NS);
        assert_int_equal(client->received, 3000);
        assert_false(client->is_broken);
        sim_run_until(connections() == 0, 2 * MINUTE_NS);
        sim_stop();
    }
}

static void both_ends_may_open_at_once(void **)
{
    sim_start((struct sim_options){});
    struct sim_user *users[2];
    for (int side = CLIENT; side <= SERVER; side++) {
        struct flow flow = {SIM_ADDRESS(!side), 7000 + !side, 7000 + side};
        struct tcp_connection *connection = tcp_new(sim.hosts[side].stack, flow, STATE_SYN_SENT);
        users[side] = sim_add_user(side, (struct sim_user){.to_send = 200 * KIB},
                                   tcp_stream_hand_over(connection));
    }
    sim_run_until(users[CLIENT]->received + users[SERVER]->received == 400 * KIB, SECOND_NS / 10);
    assert_int_equal(connections(), 2);
    sim_stop();
}

static void both_ends_may_close_at_once(void **)
{
    sim_start((struct sim_options){});
    client = sim_open(idle, idle, &server);
    sim_close(client);
    sim_close(server);
    sim_run_for(SECOND_NS);
    assert_int_equal(sim_tcp(CLIENT)->time_waits.count, 1);
    assert_int_equal(sim_tcp(SERVER)->time_waits.count, 1);
    sim_run_until(connections() == 0, MINUTE_NS);
    sim_stop();
}

static void a_closed_stream_delivers_what_was_written_though_it_left_bytes_unread(void **)
{
    sim_start((struct sim_options){.loss = 0.02});
    client = sim_open((struct sim_user){.to_send = 10 * KIB}, (struct sim_user){.is_paused = true},
                      &server);
    sim_run_for(5 * SECOND_NS);
    server->to_send = MIB;
    server->is_ready = server->closes_when_sent = true;
    sim_run_until(client->has_ended, MINUTE_NS);
    assert_int_equal(client->received, MIB);
    sim_stop();
}

static void writing_to_a_peer_that_has_closed_breaks_the_stream(void **)
{
    sim_start((struct sim_options){});
    client = sim_open(idle, (struct sim_user){.closes_when_sent = true}, &server);
    sim_run_until(client->has_ended, SECOND_NS);
    sim_run_for(SECOND_NS);
    sim_wake(client, 1);
    sim_run_until(client->is_broken, MILLISECOND_NS);
    assert_int_equal(connections(), 0);
    sim_stop();
}

static void a_closed_stream_gives_up_on_a_peer_that_never_reads(void **)
{
    sim_start((struct sim_options){});
    client = sim_open((struct sim_user){.is_paused = true},
                      (struct sim_user){.to_send = 2 * MIB, .closes_when_sent = true}, &server);
    sim_run_until(connections() == 0, MINUTE_NS + SECOND_NS);
    assert_int_equal(sim.slices_alive, 0);
    sim_wake(client, 0);
    sim_run_until(client->is_broken, SECOND_NS);
    assert_false(client->has_ended);
    assert_in_range(client->received, MIB - 2 * KIB, MIB);
    sim_stop();
}

static void a_vanished_peer_is_noticed_with_or_without_bytes_to_send(void **)
{
    sim_start((struct sim_options){});
    client = sim_open(idle, idle, &server);
    sim.hosts[CLIENT].is_unplugged = true;
    sim_wake(server, MIB);
    sim_run_for(MINUTE_NS + MINUTE_NS / 2);
    assert_false(client->is_broken || server->is_broken);
    sim_run_until(client->is_broken && server->is_broken, MINUTE_NS);
    assert_int_equal(connections(), 0);
    sim_stop();
}

static void keepalive_lets_an_idle_connection_live(void **)
{
    sim_start((struct sim_options){});
    client = sim_open(idle, idle, &server);
    sim_run_for(60 * MINUTE_NS);
    assert_in_range(sim.hosts[SERVER].frames_sent, 30, 300);
    sim_wake(client, KIB);
    sim_run_until(server->received == KIB, MILLISECOND_NS);
    sim_stop();
}

static void a_restarted_host_announces_its_new_mac_and_resets_old_connections(void **)
{
    sim_start((struct sim_options){});
    client = sim_open(idle, idle, &server);
    struct rte_ether_addr old = sim.hosts[SERVER].stack->options.mac;
    sim_restart(SERVER);
    assert_false(rte_is_same_ether_addr(&old, &sim.hosts[SERVER].stack->options.mac));
    sim_wake(client, 1);
    sim_run_until(client->is_broken, SECOND_NS);
    sim_stop();
}

static void orphans_and_time_waits_are_bounded(void **)
{
    enum { AT_ONCE = 64 };
    sim_start((struct sim_options){});
    client = sim_open(idle, idle, &server);
    sim.hosts[SERVER].next_user.closes_when_sent = true;
    GPtrArray *accepted = sim.hosts[SERVER].users;
    for (int opened = 0; opened < TCP_MOST_TIME_WAITS + AT_ONCE; opened += AT_ONCE) {
        for (int i = 0; i < AT_ONCE; i++)
            sim_connect(CLIENT, SIM_PORT, (struct sim_user){.closes_at_end = true});
        sim_run_until(accepted->len > AT_ONCE && sim_tcp(CLIENT)->connection_count == 1, SECOND_NS);
        for (int side = CLIENT; side <= SERVER; side++)
            g_ptr_array_set_size(sim.hosts[side].users, 1);
    }
    assert_int_equal(sim_tcp(SERVER)->time_waits.count, TCP_MOST_TIME_WAITS);

    for (int i = 0; i < TCP_MOST_ORPHANS + AT_ONCE; i++)
        sim_connect(CLIENT, SIM_PORT, idle);
    sim_run_for(SECOND_NS);
    assert_int_equal(sim_tcp(SERVER)->orphans.count, TCP_MOST_ORPHANS);
    assert_int_equal(sim_tcp(CLIENT)->connection_count, 1 + TCP_MOST_ORPHANS);
    sim_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_port_without_a_listener_refuses),
        cmocka_unit_test(connecting_to_a_silent_host_times_out),
        cmocka_unit_test(connecting_fails_at_once_without_a_route),
        cmocka_unit_test(any_one_segment_of_a_short_connection_may_be_lost),
        cmocka_unit_test(both_ends_may_open_at_once),
        cmocka_unit_test(both_ends_may_close_at_once),
        cmocka_unit_test(a_closed_stream_delivers_what_was_written_though_it_left_bytes_unread),
        cmocka_unit_test(writing_to_a_peer_that_has_closed_breaks_the_stream),
        cmocka_unit_test(a_closed_stream_gives_up_on_a_peer_that_never_reads),
        cmocka_unit_test(a_vanished_peer_is_noticed_with_or_without_bytes_to_send),
        cmocka_unit_test(keepalive_lets_an_idle_connection_live),
        cmocka_unit_test(a_restarted_host_announces_its_new_mac_and_resets_old_connections),
        cmocka_unit_test(orphans_and_time_waits_are_bounded),
    };
    return cmocka_run_group_tests(tests, sim_setup_group, NULL);
}
