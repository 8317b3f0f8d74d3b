#include "dataplane/net/dpdk/flow.h"

#include <rte_jhash.h>

int flow_worker(struct flow flow, int worker_count)
{
    uint32_t hash = rte_jhash_3words(flow.peer_address, flow.peer_port, flow.local_port, 0);
    return (int)((uint64_t)hash * worker_count >> 32);
}

int flow_worker_of_frame(const struct rte_mbuf *frame, int worker_count, int otherwise)
{
    const struct rte_ether_hdr *ethernet = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
    const struct rte_ipv4_hdr *ip = (const void *)(ethernet + 1);
    if (frame->data_len < sizeof *ethernet + sizeof *ip ||
        ethernet->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || ip->next_proto_id != IPPROTO_TCP)
        return otherwise;
    size_t offset = sizeof *ethernet + rte_ipv4_hdr_len(ip);
    if (frame->data_len < offset + sizeof(struct rte_tcp_hdr))
        return otherwise;
    const struct rte_tcp_hdr *tcp = rte_pktmbuf_mtod_offset(frame, struct rte_tcp_hdr *, offset);
    struct flow flow = {rte_be_to_cpu_32(ip->src_addr), rte_be_to_cpu_16(tcp->src_port),
                        rte_be_to_cpu_16(tcp->dst_port)};
    return flow_worker(flow, worker_count);
}
