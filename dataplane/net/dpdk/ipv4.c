#include "dataplane/net/dpdk/ipv4.h"

#include <arpa/inet.h>
#include <rte_icmp.h>

#include "dataplane/net/dpdk/ones_sum.h"
#include "dataplane/net/dpdk/stack.h"

enum { HOPS = 64, FRAGMENT_BITS = RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK };

struct ipv4_text ipv4_format(uint32_t address)
{
    struct ipv4_text text;
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, text.text, sizeof text.text);
    return text;
}

uint32_t ipv4_next_hop(const struct stack *stack, uint32_t destination)
{
    const struct stack_options *options = &stack->options;
    uint8_t network = destination >> IN_CLASSA_NSHIFT;
    if (destination == options->address || network == 0 || network == IN_LOOPBACKNET ||
        IN_MULTICAST(destination) || destination == INADDR_BROADCAST)
        return 0;
    if ((destination ^ options->address) & options->netmask)
        return options->gateway;
    /* A /31 has no broadcast address. */
    uint32_t host_bits = ~options->netmask;
    return host_bits > 1 && (destination & host_bits) == host_bits ? 0 : destination;
}

uint16_t ipv4_pseudo_sum(uint32_t source, uint32_t destination, uint8_t protocol, uint16_t length)
{
    uint32_t words[] = {htonl(source), htonl(destination), htonl(protocol << 16 | length)};
    return ones_sum(0, words, sizeof words);
}

bool ipv4_parse(struct stack *stack, const struct rte_mbuf *frame, struct ipv4_packet *packet)
{
    const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
    const struct rte_ipv4_hdr *header = (const void *)bytes;
    if (frame->data_len < sizeof *header || header->version != IPVERSION ||
        rte_be_to_cpu_32(header->dst_addr) != stack->options.address)
        return false;
    uint16_t header_bytes = rte_ipv4_hdr_len(header);
    uint16_t total_bytes = rte_be_to_cpu_16(header->total_length);
    if (header_bytes < sizeof *header || total_bytes < header_bytes ||
        total_bytes > frame->data_len || ones_sum(0, header, header_bytes) != ONES_SUM_CORRECT) {
        stack->counters.damaged_frames++;
        return false;
    }
    *packet = (struct ipv4_packet){.source = rte_be_to_cpu_32(header->src_addr),
                                   .protocol = header->next_proto_id,
                                   .payload = bytes + header_bytes,
                                   .length = total_bytes - header_bytes};
    return !(header->fragment_offset & RTE_BE16(FRAGMENT_BITS)) &&
           ipv4_next_hop(stack, packet->source) != 0;
}

void ipv4_take_icmp(struct stack *stack, const struct ipv4_packet *packet)
{
    const struct rte_icmp_hdr *request = (const void *)packet->payload;
    if (packet->length < sizeof *request || request->icmp_type != RTE_IP_ICMP_ECHO_REQUEST ||
        packet->length + sizeof(struct rte_ipv4_hdr) > stack->options.mtu ||
        ones_sum(0, request, packet->length) != ONES_SUM_CORRECT)
        return;
    struct rte_mbuf *frame = rte_pktmbuf_alloc(stack->options.pool);
    if (!frame)
        return;
    struct rte_icmp_hdr *reply = rte_pktmbuf_mtod(frame, struct rte_icmp_hdr *);
    memcpy(reply, request, packet->length);
    frame->pkt_len = frame->data_len = packet->length;
    reply->icmp_type = RTE_IP_ICMP_ECHO_REPLY;
    reply->icmp_cksum = 0;
    reply->icmp_cksum = ~ones_sum_chain(0, frame);
    ipv4_send(stack, frame, packet->source, IPPROTO_ICMP);
}

void ipv4_send(struct stack *stack, struct rte_mbuf *frame, uint32_t destination, uint8_t protocol)
{
    struct rte_ipv4_hdr *header = frame_prepend(frame, sizeof *header);
    *header = (struct rte_ipv4_hdr){
        .version_ihl = RTE_IPV4_VHL_DEF,
        .total_length = rte_cpu_to_be_16(frame->pkt_len),
        .fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
        .time_to_live = HOPS,
        .next_proto_id = protocol,
        .src_addr = rte_cpu_to_be_32(stack->options.address),
        .dst_addr = rte_cpu_to_be_32(destination),
    };
    header->hdr_checksum = ~ones_sum(0, header, sizeof *header);
    ethernet_send(stack, frame, ipv4_next_hop(stack, destination));
}
