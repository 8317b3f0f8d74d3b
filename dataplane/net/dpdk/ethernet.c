#include "dataplane/net/dpdk/ethernet.h"

#include <rte_arp.h>

#include "dataplane/net/dpdk/ipv4.h"
#include "dataplane/net/dpdk/stack.h"

#define UNRESOLVED_NS SECOND_NS
#define ANNOUNCE_AGAIN_NS (2 * SECOND_NS)

enum { ANNOUNCEMENTS = 2 };

static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static void enqueue(struct stack *stack, struct rte_mbuf *frame, const struct rte_ether_addr *to,
                    uint16_t type)
{
    struct ethernet *ethernet = &stack->ethernet;
    if (!ethernet_has_room(ethernet)) {
        rte_pktmbuf_free(frame);
        return;
    }
    struct rte_ether_hdr *header = frame_prepend(frame, sizeof *header);
    *header = (struct rte_ether_hdr){*to, stack->options.mac, rte_cpu_to_be_16(type)};
    ethernet->outgoing[ethernet->outgoing_count++] = frame;
}

/* A request when `to` is NULL, else a reply. */
static void send_arp(struct stack *stack, uint32_t target, const struct rte_ether_addr *to)
{
    struct rte_mbuf *frame = rte_pktmbuf_alloc(stack->options.pool);
    if (!frame)
        return;
    struct rte_arp_hdr *arp = frame_prepend(frame, sizeof *arp);
    *arp = (struct rte_arp_hdr){
        .arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
        .arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
        .arp_hlen = RTE_ETHER_ADDR_LEN,
        .arp_plen = sizeof target,
        .arp_opcode = rte_cpu_to_be_16(to ? RTE_ARP_OP_REPLY : RTE_ARP_OP_REQUEST),
        .arp_data = {.arp_sha = stack->options.mac,
                     .arp_sip = rte_cpu_to_be_32(stack->options.address),
                     .arp_tha = to ? *to : (struct rte_ether_addr){{0}},
                     .arp_tip = rte_cpu_to_be_32(target)},
    };
    enqueue(stack, frame, to ? to : &broadcast, RTE_ETHER_TYPE_ARP);
}

static void take_arp(struct stack *stack, const struct rte_mbuf *frame)
{
    const struct stack_options *options = &stack->options;
    const struct rte_arp_hdr *arp = rte_pktmbuf_mtod(frame, const struct rte_arp_hdr *);
    if (frame->data_len < sizeof *arp || arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
        arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) || arp->arp_hlen != RTE_ETHER_ADDR_LEN ||
        arp->arp_plen != sizeof options->address)
        return;
    struct rte_ether_addr mac = arp->arp_data.arp_sha;
    uint32_t sender = rte_be_to_cpu_32(arp->arp_data.arp_sip);
    if (!rte_is_valid_assigned_ether_addr(&mac))
        return;
    if (sender == options->address) {
        log_limited(&stack->ethernet.conflicts,
                    "the host at " RTE_ETHER_ADDR_PRT_FMT " also uses the address %s; "
                    "give dpdk.address one that is free",
                    RTE_ETHER_ADDR_BYTES(&mac), ipv4_format(sender).text);
        return;
    }

    bool is_for_us = rte_be_to_cpu_32(arp->arp_data.arp_tip) == options->address;
    struct rte_ether_addr known;
    if (ipv4_next_hop(stack, sender) == sender &&
        (is_for_us || neighbours_find(options->neighbours, sender, &known)))
        neighbours_learn(options->neighbours, sender, &mac, stack->now_ns);
    if (is_for_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST))
        send_arp(stack, sender, &mac);
}

bool ethernet_input(struct stack *stack, struct rte_mbuf *frame)
{
    const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
    /* A driver that shares an interface with the kernel also sees what the kernel sends. */
    if (!rte_pktmbuf_adj(frame, sizeof *header) ||
        (frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) ||
        rte_is_same_ether_addr(&header->src_addr, &stack->options.mac))
        return false;
    bool is_for_us = rte_is_same_ether_addr(&header->dst_addr, &stack->options.mac);
    if (header->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) &&
        (is_for_us || rte_is_broadcast_ether_addr(&header->dst_addr)))
        take_arp(stack, frame);
    return is_for_us && header->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
}

static bool send_if_resolved(struct stack *stack, struct rte_mbuf *frame, uint32_t next_hop)
{
    struct rte_ether_addr mac;
    bool is_known = neighbours_find(stack->options.neighbours, next_hop, &mac);
    if (is_known)
        enqueue(stack, frame, &mac, RTE_ETHER_TYPE_IPV4);
    if (neighbours_take_turn_to_ask(stack->options.neighbours, next_hop, stack->now_ns))
        send_arp(stack, next_hop, NULL);
    return is_known;
}

void ethernet_send(struct stack *stack, struct rte_mbuf *frame, uint32_t next_hop)
{
    struct ethernet *ethernet = &stack->ethernet;
    if (send_if_resolved(stack, frame, next_hop))
        return;
    if (ethernet->unresolved_count == ETHERNET_UNRESOLVED_FRAMES)
        rte_pktmbuf_free(frame);
    else
        ethernet->unresolved[ethernet->unresolved_count++] =
            (struct unresolved_frame){frame, next_hop, stack->now_ns + UNRESOLVED_NS};
}

void ethernet_attend(struct stack *stack)
{
    struct ethernet *ethernet = &stack->ethernet;
    if (ethernet->announcements < ANNOUNCEMENTS && stack->options.index == 0 &&
        stack->now_ns >= ethernet->announce_at_ns) {
        send_arp(stack, stack->options.address, NULL);
        ethernet->announcements++;
        ethernet->announce_at_ns = stack->now_ns + ANNOUNCE_AGAIN_NS;
    }

    int kept = 0;
    for (int i = 0; i < ethernet->unresolved_count; i++) {
        struct unresolved_frame waiting = ethernet->unresolved[i];
        if (stack->now_ns >= waiting.deadline_ns)
            rte_pktmbuf_free(waiting.frame);
        else if (!send_if_resolved(stack, waiting.frame, waiting.next_hop))
            ethernet->unresolved[kept++] = waiting;
    }
    ethernet->unresolved_count = kept;
}

int ethernet_transmit(struct stack *stack)
{
    struct ethernet *ethernet = &stack->ethernet;
    if (ethernet->outgoing_count == 0)
        return 0;
    int taken = stack->options.transmit(stack->options.context, ethernet->outgoing,
                                        ethernet->outgoing_count);
    ethernet->outgoing_count -= taken;
    memmove(ethernet->outgoing, ethernet->outgoing + taken,
            ethernet->outgoing_count * sizeof(struct rte_mbuf *));
    return taken;
}

void ethernet_release(struct ethernet *ethernet)
{
    rte_pktmbuf_free_bulk(ethernet->outgoing, ethernet->outgoing_count);
    for (int i = 0; i < ethernet->unresolved_count; i++)
        rte_pktmbuf_free(ethernet->unresolved[i].frame);
}
