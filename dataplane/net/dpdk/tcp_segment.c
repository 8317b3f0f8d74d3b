#include "dataplane/net/dpdk/tcp_segment.h"

#include "common/bytes.h"
#include "dataplane/net/dpdk/ones_sum.h"
#include "dataplane/net/dpdk/stack.h"

enum option {
    OPTION_END = 0,
    OPTION_PADDING = 1,
    OPTION_MSS = 2,
    OPTION_SCALE = 3,
    OPTION_PERMITS_SACK = 4,
    OPTION_SACK = 5,
    OPTION_TIMESTAMPS = 8,
};

enum { WORD_BYTES = 4, PREFIX_BYTES = 2, PAIR_BYTES = 2 * WORD_BYTES };

static void parse_option(struct tcp_segment *segment, uint8_t kind, const uint8_t *value,
                         size_t size)
{
    if (kind == OPTION_TIMESTAMPS && size == PAIR_BYTES) {
        segment->has_timestamps = true;
        segment->timestamp = load_be32(value);
        segment->timestamp_echo = load_be32(value + WORD_BYTES);
    } else if (kind == OPTION_SACK && size % PAIR_BYTES == 0) {
        segment->sack_count = size / PAIR_BYTES; /* the header has no room for a fifth */
        for (int i = 0; i < segment->sack_count; i++, value += PAIR_BYTES)
            segment->sacks[i] =
                (struct sequence_range){load_be32(value), load_be32(value + WORD_BYTES)};
    } else if (kind == OPTION_MSS && size == sizeof segment->mss) {
        segment->mss = load_be16(value);
    } else if (kind == OPTION_SCALE && size == sizeof segment->scale) {
        segment->has_scale = true;
        segment->scale = *value;
    } else if (kind == OPTION_PERMITS_SACK && size == 0) {
        segment->permits_sack = true;
    }
}

/* Like Linux, it stops at an option of an impossible length and keeps the segment. */
static void parse_options(struct tcp_segment *segment, const uint8_t *option, const uint8_t *end)
{
    while (end - option >= PREFIX_BYTES && option[0] != OPTION_END) {
        if (option[0] == OPTION_PADDING) {
            option++;
            continue;
        }
        if (option[1] < PREFIX_BYTES || option[1] > end - option)
            return;
        parse_option(segment, option[0], option + PREFIX_BYTES, option[1] - PREFIX_BYTES);
        option += option[1];
    }
}

bool tcp_segment_parse(struct tcp_segment *segment, const struct ipv4_packet *packet,
                       uint32_t local_address)
{
    const struct rte_tcp_hdr *header = (const void *)packet->payload;
    if (packet->length < sizeof *header)
        return false;
    uint32_t header_bytes = (header->data_off >> 4) * WORD_BYTES;
    uint16_t sum = ipv4_pseudo_sum(packet->source, local_address, IPPROTO_TCP, packet->length);
    if (header_bytes < sizeof *header || header_bytes > packet->length ||
        ones_sum(sum, header, packet->length) != ONES_SUM_CORRECT)
        return false;
    *segment = (struct tcp_segment){
        .flow = {packet->source, rte_be_to_cpu_16(header->src_port),
                 rte_be_to_cpu_16(header->dst_port)},
        .sequence = rte_be_to_cpu_32(header->sent_seq),
        .ack = rte_be_to_cpu_32(header->recv_ack),
        .window = rte_be_to_cpu_16(header->rx_win),
        .flags = header->tcp_flags,
        .data = packet->payload + header_bytes,
        .length = packet->length - header_bytes,
    };
    parse_options(segment, packet->payload + sizeof *header, segment->data);
    return true;
}

uint32_t tcp_segment_option_bytes(const struct tcp_segment *segment)
{
    int options = !!segment->mss + segment->has_scale + segment->permits_sack +
                  segment->has_timestamps + !!segment->sack_count;
    return options * WORD_BYTES + (segment->has_timestamps + segment->sack_count) * PAIR_BYTES;
}

/* Returns where its value goes. Padding in front makes each option whole words. */
static uint8_t *prepend_option(struct rte_mbuf *frame, enum option kind, size_t size)
{
    size_t padded = RTE_ALIGN_CEIL(PREFIX_BYTES + size, WORD_BYTES);
    uint8_t *start = frame_prepend(frame, padded);
    uint8_t *value = start + padded - size;
    memset(start, OPTION_PADDING, WORD_BYTES);
    value[-2] = kind;
    value[-1] = PREFIX_BYTES + size;
    return value;
}

static void store_pair(uint8_t *into, uint32_t first, uint32_t second)
{
    store_be32(into, first);
    store_be32(into + WORD_BYTES, second);
}

static void prepend_options(struct rte_mbuf *frame, const struct tcp_segment *segment)
{
    if (segment->sack_count) {
        uint8_t *value = prepend_option(frame, OPTION_SACK, segment->sack_count * PAIR_BYTES);
        for (int i = 0; i < segment->sack_count; i++)
            store_pair(value + i * PAIR_BYTES, segment->sacks[i].start, segment->sacks[i].end);
    }
    if (segment->has_timestamps)
        store_pair(prepend_option(frame, OPTION_TIMESTAMPS, PAIR_BYTES), segment->timestamp,
                   segment->timestamp_echo);
    if (segment->permits_sack)
        prepend_option(frame, OPTION_PERMITS_SACK, 0);
    if (segment->has_scale)
        *prepend_option(frame, OPTION_SCALE, sizeof segment->scale) = segment->scale;
    if (segment->mss)
        store_be16(prepend_option(frame, OPTION_MSS, sizeof segment->mss), segment->mss);
}

void tcp_segment_send(struct stack *stack, const struct tcp_segment *segment,
                      struct rte_mbuf *frame)
{
    prepend_options(frame, segment);
    struct rte_tcp_hdr *header = frame_prepend(frame, sizeof *header);
    *header = (struct rte_tcp_hdr){
        .src_port = rte_cpu_to_be_16(segment->flow.local_port),
        .dst_port = rte_cpu_to_be_16(segment->flow.peer_port),
        .sent_seq = rte_cpu_to_be_32(segment->sequence),
        .recv_ack = rte_cpu_to_be_32(segment->ack),
        .data_off = (sizeof *header + tcp_segment_option_bytes(segment)) / WORD_BYTES << 4,
        .tcp_flags = segment->flags,
        .rx_win = rte_cpu_to_be_16(segment->window),
    };
    uint32_t peer = segment->flow.peer_address;
    uint16_t sum = ipv4_pseudo_sum(stack->options.address, peer, IPPROTO_TCP, frame->pkt_len);
    header->cksum = ~ones_sum_chain(sum, frame);
    ipv4_send(stack, frame, peer, IPPROTO_TCP);
}

bool tcp_segment_send_bare(struct stack *stack, const struct tcp_segment *segment)
{
    if (!ethernet_has_room(&stack->ethernet))
        return false;
    struct rte_mbuf *frame = rte_pktmbuf_alloc(stack->options.pool);
    if (frame)
        tcp_segment_send(stack, segment, frame);
    return frame != NULL;
}
