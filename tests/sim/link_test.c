/* ARP, IPv4 and ICMP, shown with frames built by hand. */
#include "tests/sim/script.h"

#include <rte_arp.h>
#include <rte_icmp.h>

#define NEAR_HOST RTE_IPV4(10, 0, 0, 77)
#define FAR_HOST RTE_IPV4(10, 9, 9, 9)

static const struct rte_ether_addr everyone = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
static const struct rte_ether_addr first_mac = {{2, 1, 1, 1, 1, 1}};
static const struct rte_ether_addr second_mac = {{2, 2, 2, 2, 2, 2}};

struct arp_frame {
    struct rte_ether_hdr ethernet;
    struct rte_arp_hdr arp;
};

struct ping {
    struct rte_ether_hdr ethernet;
    struct rte_ipv4_hdr ip;
    struct rte_icmp_hdr icmp;
    char text[5];
};

enum { PING_BYTES = offsetof(struct ping, text) + 5, ICMP_BYTES = sizeof(struct rte_icmp_hdr) + 5 };

static void send_arp(uint16_t operation, struct rte_ether_addr mac, uint32_t sender,
                     uint32_t target)
{
    struct arp_frame frame = {
        {everyone, mac, htons(RTE_ETHER_TYPE_ARP)},
        {htons(RTE_ARP_HRD_ETHER),
         htons(RTE_ETHER_TYPE_IPV4),
         RTE_ETHER_ADDR_LEN,
         sizeof sender,
         htons(operation),
         {.arp_sha = mac, .arp_sip = htonl(sender), .arp_tip = htonl(target)}},
    };
    script_send_frame(&frame, sizeof frame);
}

static const void *expect_frame(struct rte_ether_addr to, uint16_t type)
{
    const GByteArray *frame = script_next_frame();
    require(frame);
    const struct rte_ether_hdr *header = (const void *)frame->data;
    assert_memory_equal(&header->dst_addr, &to, sizeof to);
    assert_int_equal(ntohs(header->ether_type), type);
    return header;
}

static void expect_arp(uint16_t operation, struct rte_ether_addr to, uint32_t target)
{
    const struct arp_frame *frame = expect_frame(to, RTE_ETHER_TYPE_ARP);
    assert_int_equal(ntohs(frame->arp.arp_opcode), operation);
    assert_int_equal(ntohl(frame->arp.arp_data.arp_sip), SIM_ADDRESS(SERVER));
    assert_int_equal(ntohl(frame->arp.arp_data.arp_tip), target);
}

static void seal(struct ping *ping)
{
    ping->ip.hdr_checksum = 0;
    ping->ip.hdr_checksum = rte_ipv4_cksum(&ping->ip);
}

static struct ping ping_from(uint32_t source)
{
    struct ping ping = {
        {sim.hosts[SERVER].stack->options.mac, first_mac, htons(RTE_ETHER_TYPE_IPV4)},
        {.version_ihl = RTE_IPV4_VHL_DEF,
         .total_length = htons(sizeof ping.ip + ICMP_BYTES),
         .next_proto_id = IPPROTO_ICMP,
         .src_addr = htonl(source),
         .dst_addr = htonl(SIM_ADDRESS(SERVER))},
        {.icmp_type = RTE_IP_ICMP_ECHO_REQUEST, .icmp_ident = 7, .icmp_seq_nb = 9},
        {'h', 'e', 'l', 'l', 'o'},
    };
    ping.icmp.icmp_cksum = ~rte_raw_cksum(&ping.icmp, ICMP_BYTES);
    seal(&ping);
    return ping;
}

static void send_ping(uint32_t source)
{
    struct ping ping = ping_from(source);
    script_send_frame(&ping, PING_BYTES);
}

static void expect_echo(struct rte_ether_addr mac, uint32_t address)
{
    const struct ping *echo = expect_frame(mac, RTE_ETHER_TYPE_IPV4);
    assert_int_equal(ntohl(echo->ip.dst_addr), address);
    assert_int_equal(rte_raw_cksum(&echo->ip, sizeof echo->ip), UINT16_MAX);
    assert_int_equal(rte_raw_cksum(&echo->icmp, ICMP_BYTES), UINT16_MAX);
    assert_int_equal(echo->icmp.icmp_type, RTE_IP_ICMP_ECHO_REPLY);
    assert_int_equal(echo->icmp.icmp_seq_nb, 9);
    assert_memory_equal(echo->text, "hello", sizeof echo->text);
}

/* Past the announcements, and with NEAR_HOST known. */
static void start(bool has_gateway)
{
    script_start((struct sim_options){.has_gateway = has_gateway});
    sim_run_for(3 * SECOND_NS);
    send_arp(RTE_ARP_OP_REQUEST, first_mac, NEAR_HOST, SIM_ADDRESS(SERVER));
    script_drain();
}

static void the_address_is_announced_and_only_it_is_answered_for(void **)
{
    script_start((struct sim_options){});
    expect_arp(RTE_ARP_OP_REQUEST, everyone, SIM_ADDRESS(SERVER));
    send_arp(RTE_ARP_OP_REQUEST, first_mac, NEAR_HOST, SIM_ADDRESS(SERVER) + 1);
    assert_int_equal(script_drain(), 0);
    send_arp(RTE_ARP_OP_REQUEST, first_mac, NEAR_HOST, SIM_ADDRESS(SERVER));
    expect_arp(RTE_ARP_OP_REPLY, first_mac, NEAR_HOST);
    sim_stop();
}

static void a_far_host_is_answered_through_the_gateway_once_that_is_resolved(void **)
{
    start(true);
    send_ping(FAR_HOST);
    send_ping(FAR_HOST);
    expect_arp(RTE_ARP_OP_REQUEST, everyone, SIM_GATEWAY);
    assert_int_equal(script_drain(), 0);
    send_arp(RTE_ARP_OP_REPLY, second_mac, SIM_GATEWAY, SIM_ADDRESS(SERVER));
    expect_echo(second_mac, FAR_HOST);
    expect_echo(second_mac, FAR_HOST);
    sim_stop();
}

static void a_neighbour_that_another_worker_learns_of_releases_waiting_frames(void **)
{
    start(false);
    send_ping(NEAR_HOST + 1);
    script_drain();
    neighbours_learn(sim.hosts[SERVER].stack->options.neighbours, NEAR_HOST + 1, &second_mac,
                     sim.now_ns);
    sim_run_for(20 * MILLISECOND_NS);
    expect_echo(second_mac, NEAR_HOST + 1);
    sim_stop();
}

static void frames_for_a_silent_neighbour_are_bounded_and_expire(void **)
{
    start(false);
    for (int i = 0; i < 2 * ETHERNET_UNRESOLVED_FRAMES; i++)
        send_ping(NEAR_HOST + 1);
    assert_int_equal(rte_mempool_in_use_count(sim.pool), ETHERNET_UNRESOLVED_FRAMES);
    sim_run_for(2 * SECOND_NS);
    assert_int_equal(rte_mempool_in_use_count(sim.pool), 0);
    assert_in_range(script_drain(), 2, 5);
    sim_stop();
}

static void an_old_neighbour_is_used_while_it_is_asked_for_again(void **)
{
    start(false);
    sim_run_for(31 * SECOND_NS);
    send_ping(NEAR_HOST);
    expect_echo(first_mac, NEAR_HOST);
    expect_arp(RTE_ARP_OP_REQUEST, everyone, NEAR_HOST);
    send_arp(RTE_ARP_OP_REPLY, second_mac, NEAR_HOST, SIM_ADDRESS(SERVER));
    send_ping(NEAR_HOST);
    expect_echo(second_mac, NEAR_HOST);
    assert_int_equal(script_drain(), 0);
    sim_stop();
}

static void foreign_and_malformed_frames_are_ignored(void **)
{
    start(false);
    struct ping pings[10];
    for (size_t i = 0; i < count_of(pings); i++)
        pings[i] = ping_from(NEAR_HOST);
    pings[0].ethernet.dst_addr = second_mac;
    pings[1].ethernet.src_addr = pings[1].ethernet.dst_addr;
    pings[2].ip.dst_addr = htonl(NEAR_HOST + 1);
    pings[3].ip.src_addr = htonl(RTE_IPV4(10, 0, 0, 255));
    pings[4].ip.src_addr = htonl(FAR_HOST);
    pings[5].ip.fragment_offset = htons(RTE_IPV4_HDR_MF_FLAG);
    pings[6].ip.total_length = htons(sizeof pings->ip - 1);
    pings[7].ip.next_proto_id = IPPROTO_TCP;
    pings[8].text[4]++;
    for (size_t i = 0; i < count_of(pings); i++) {
        seal(&pings[i]);
        pings[i].ip.time_to_live += i == 9;
        script_send_frame(&pings[i], PING_BYTES);
    }
    struct ping sound = ping_from(NEAR_HOST);
    for (int length = 0; length < PING_BYTES; length++)
        script_send_frame(&sound, length);
    assert_int_equal(script_drain(), 0);
    send_ping(NEAR_HOST);
    expect_echo(first_mac, NEAR_HOST);
    sim_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_address_is_announced_and_only_it_is_answered_for),
        cmocka_unit_test(a_far_host_is_answered_through_the_gateway_once_that_is_resolved),
        cmocka_unit_test(a_neighbour_that_another_worker_learns_of_releases_waiting_frames),
        cmocka_unit_test(frames_for_a_silent_neighbour_are_bounded_and_expire),
        cmocka_unit_test(an_old_neighbour_is_used_while_it_is_asked_for_again),
        cmocka_unit_test(foreign_and_malformed_frames_are_ignored),
    };
    return cmocka_run_group_tests(tests, sim_setup_group, NULL);
}
