/* The input is a script for the peer of a simulated stack: segments whose numbers lie near those
 * of a connection, whole frames, pauses, and moves of the stack's user.
 *
 * Checksums are mostly put right, and every payload is the pattern for its place in the stream. So
 * no wrong byte may reach the user or the wire, whatever is sent must be well formed, a new
 * connection must work at the end, and every mbuf and slice must come back.
 */
#include <signal.h>

#include "common/bytes.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/script.h"

enum {
    FIRST = 1000, /* the sequence number of the peer's first byte */
    PEER_PORT = 40000,
    PEERS = 4,
    MOST_STEPS = 200,
    IP_AT = RTE_ETHER_HDR_LEN,
    TCP_AT = IP_AT + sizeof(struct rte_ipv4_hdr),
    OPTIONS_AT = TCP_AT + sizeof(struct rte_tcp_hdr),
    FRAME_BYTES = RTE_ETHER_HDR_LEN + RTE_ETHER_MTU,
    STEP_BYTES = 500, /* the unit of offsets and lengths */
    PATTERN_PERIOD = 65537,
};

enum step { STEP_SEGMENT, STEP_FRAME, STEP_PAUSE, STEP_USER, STEP_COUNT };
enum user_move { USER_SENDS, USER_PAUSES, USER_CLOSES, USER_MOVE_COUNT };
enum option_set { OPTIONS_NONE, OPTIONS_STAMP, OPTIONS_SACKS, OPTIONS_RAW, OPTIONS_COUNT };

/* What the stack has told each peer. */
static struct peer {
    uint32_t server_first, server_next, acknowledged, echo;
} peers[PEERS + 1];

void fuzz_start(void)
{
    require(sim_setup_group(NULL) == 0);
    signal(SIGABRT, SIG_DFL); /* for libFuzzer to take */
}

static uint16_t build_headers(uint8_t *frame, int peer, uint16_t tcp_bytes)
{
    *(struct rte_ether_hdr *)(void *)frame =
        (struct rte_ether_hdr){.dst_addr = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
                               .src_addr = {{2}},
                               .ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4)};
    *(struct rte_ipv4_hdr *)(void *)(frame + IP_AT) =
        (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
                              .total_length = htons(TCP_AT - IP_AT + tcp_bytes),
                              .time_to_live = 1,
                              .next_proto_id = IPPROTO_TCP,
                              .src_addr = htonl(SIM_ADDRESS(CLIENT)),
                              .dst_addr = htonl(SIM_ADDRESS(SERVER))};
    *(struct rte_tcp_hdr *)(void *)(frame + TCP_AT) = (struct rte_tcp_hdr){
        .src_port = htons(PEER_PORT + peer), .dst_port = htons(SIM_PORT), .data_off = 5 << 4};
    return TCP_AT + tcp_bytes;
}

static void mend_segment(const struct rte_ipv4_hdr *ip, struct rte_tcp_hdr *tcp, uint32_t length)
{
    bool is_syn = tcp->tcp_flags & TCP_FLAG_SYN;
    if (is_syn)
        tcp->sent_seq = htonl(FIRST - 1);
    if (ntohs(tcp->src_port) == PEER_PORT + PEERS)
        tcp->src_port = 0;
    int64_t offset = (int32_t)(ntohl(tcp->sent_seq) + is_syn - FIRST);
    uint32_t header_bytes = greatest((tcp->data_off >> 4) * 4U, (uint32_t)sizeof *tcp);
    if (header_bytes < length)
        memcpy((uint8_t *)tcp + header_bytes, sim_pattern(offset + ((int64_t)PATTERN_PERIOD << 16)),
               length - header_bytes);
    tcp->cksum = 0;
    tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
}

static void mend_frame(uint8_t *frame, uint16_t length)
{
    struct rte_ipv4_hdr *ip = (void *)(frame + IP_AT);
    if (length < TCP_AT || load_be16(frame + IP_AT - 2) != RTE_ETHER_TYPE_IPV4)
        return;
    memcpy(frame, &sim.hosts[SERVER].stack->options.mac, RTE_ETHER_ADDR_LEN);
    int header_bytes = rte_ipv4_hdr_len(ip), total = ntohs(ip->total_length);
    if (header_bytes < (int)sizeof *ip || header_bytes > length - IP_AT)
        return;
    ip->hdr_checksum = 0;
    ip->hdr_checksum = rte_ipv4_cksum(ip);
    if (total > length - IP_AT)
        return;
    uint8_t *payload = (uint8_t *)ip + header_bytes;
    int payload_bytes = total - header_bytes;
    if (ip->next_proto_id == IPPROTO_TCP && payload_bytes >= (int)sizeof(struct rte_tcp_hdr)) {
        mend_segment(ip, (void *)payload, payload_bytes);
    } else if (ip->next_proto_id == IPPROTO_ICMP && payload_bytes >= 4) {
        memset(payload + 2, 0, 2);
        memcpy(payload + 2, &(uint16_t){~rte_raw_cksum(payload, payload_bytes)}, 2);
    }
}

static void note_answer(const uint8_t *frame)
{
    const struct rte_ipv4_hdr *ip = (const void *)(frame + IP_AT);
    if (load_be16(frame + IP_AT - 2) != RTE_ETHER_TYPE_IPV4)
        return;
    require(rte_raw_cksum(ip, sizeof *ip) == UINT16_MAX);
    struct tcp_segment segment;
    if (ip->next_proto_id != IPPROTO_TCP)
        return;
    require(sim_parse(frame, &segment));
    unsigned index = segment.flow.local_port - PEER_PORT;
    if (index > PEERS || ntohl(ip->dst_addr) != SIM_ADDRESS(CLIENT) ||
        (segment.flags & TCP_FLAG_RESET))
        return;
    struct peer *peer = &peers[index];
    if (segment.flags & TCP_FLAG_SYN)
        peer->server_first = peer->server_next = segment.sequence + 1;
    peer->server_next = sequence_later(peer->server_next, tcp_segment_end(&segment));
    peer->acknowledged = segment.ack;
    peer->echo = segment.timestamp;
    require(memcmp(segment.data, sim_pattern(segment.sequence - peer->server_first),
                   segment.length) == 0);
}

static void note_answers(void)
{
    for (const GByteArray *frame; (frame = script_next_frame());)
        note_answer(frame->data);
}

/* Mostly whole steps, so that segments meet and overlap, but any distance can be had. */
static uint32_t take_distance(struct input *input)
{
    int8_t steps = (int8_t)input_byte(input);
    return steps == INT8_MIN ? input_number(input, 4) : (uint32_t)(steps * STEP_BYTES);
}

/* Returns how many bytes they take. */
static int take_options(struct input *input, const struct peer *peer, uint8_t *options)
{
    enum { STAMP_BYTES = 12, MOST_WORDS = 10 };
    uint8_t choice = input_byte(input);
    int count = choice / OPTIONS_COUNT;
    if (choice % OPTIONS_COUNT == OPTIONS_NONE)
        return 0;
    if (choice % OPTIONS_COUNT == OPTIONS_RAW) {
        int length = 4 * (count % (MOST_WORDS + 1));
        struct input raw = input_take(input, length);
        memcpy(options, raw.bytes, raw.length);
        return length;
    }
    store_be32(options, 0x0101080a);
    store_be32(options + 4, sim.now_ns / MILLISECOND_NS + take_distance(input));
    store_be32(options + 8, peer->echo);
    if (choice % OPTIONS_COUNT == OPTIONS_STAMP)
        return STAMP_BYTES;
    int edges = 2 * (1 + count % 3);
    store_be32(options + STAMP_BYTES, 0x01010502 + 4 * edges);
    for (int i = 1; i <= edges; i++)
        store_be32(options + STAMP_BYTES + 4 * i, peer->server_next + take_distance(input));
    return STAMP_BYTES + 4 + 4 * edges;
}

static void send_segment(struct input *input)
{
    alignas(4) uint8_t frame[FRAME_BYTES] = {};
    int index = input_byte(input) % PEERS;
    const struct peer *peer = &peers[index];
    int option_bytes = take_options(input, peer, frame + OPTIONS_AT);
    int header_bytes = OPTIONS_AT - TCP_AT + option_bytes;
    int payload_bytes = least(input_byte(input) * 10, FRAME_BYTES - TCP_AT - header_bytes);
    uint16_t length = build_headers(frame, index, header_bytes + payload_bytes);
    struct rte_tcp_hdr *tcp = (void *)(frame + TCP_AT);
    tcp->data_off = header_bytes / 4 << 4;
    tcp->tcp_flags = input_byte(input);
    tcp->sent_seq = htonl(peer->acknowledged + take_distance(input));
    tcp->recv_ack = htonl(peer->server_next + take_distance(input));
    tcp->rx_win = htons(input_number(input, 2));
    mend_frame(frame, length);
    script_send_frame(frame, length);
}

static void send_frame(struct input *input)
{
    alignas(4) uint8_t frame[FRAME_BYTES];
    struct input raw = input_take(input, input_byte(input));
    memcpy(frame, raw.bytes, raw.length);
    mend_frame(frame, raw.length);
    /* One changed byte, which a checksum always shows. */
    uint8_t damaged = input_byte(input);
    if (damaged >= TCP_AT && damaged < raw.length)
        frame[damaged]++;
    script_send_frame(frame, raw.length);
}

static void move_user(struct input *input)
{
    GPtrArray *users = sim.hosts[SERVER].users;
    uint8_t which = input_byte(input), move = input_byte(input);
    if (users->len == 0)
        return;
    struct sim_user *user = users->pdata[which % users->len];
    if (move % USER_MOVE_COUNT == USER_SENDS)
        sim_wake(user, move / USER_MOVE_COUNT * STEP_BYTES);
    else if (move % USER_MOVE_COUNT == USER_PAUSES)
        user->is_paused = true;
    else
        sim_close(user);
    sim_run_for(3 * SIM_DELAY_NS);
}

static void introduce_peer(void)
{
    neighbours_learn(sim.hosts[SERVER].stack->options.neighbours, SIM_ADDRESS(CLIENT),
                     &sim.hosts[CLIENT].stack->options.mac, sim.now_ns);
}

static void send_as_newcomer(uint8_t flags, uint16_t payload_bytes)
{
    alignas(4) uint8_t frame[FRAME_BYTES] = {};
    uint16_t length = build_headers(frame, 0, OPTIONS_AT - TCP_AT + payload_bytes);
    struct rte_tcp_hdr *tcp = (void *)(frame + TCP_AT);
    tcp->tcp_flags = flags;
    tcp->sent_seq = htonl(FIRST);
    tcp->recv_ack = htonl(peers[PEERS].server_first);
    mend_frame(frame, length);
    tcp->src_port = htons(PEER_PORT + PEERS);
    tcp->cksum = 0;
    tcp->cksum = rte_ipv4_udptcp_cksum((void *)(frame + IP_AT), tcp);
    script_send_frame(frame, length);
    sim_run_for(MILLISECOND_NS);
    note_answers();
}

static void check_newcomer_is_served(void)
{
    GPtrArray *users = sim.hosts[SERVER].users;
    guint before = users->len;
    introduce_peer();
    send_as_newcomer(TCP_FLAG_SYN, 0);
    send_as_newcomer(TCP_FLAG_ACK, STEP_BYTES);
    require(users->len == before + 1);
    require(((struct sim_user *)users->pdata[before])->received == STEP_BYTES);
}

void fuzz_one(struct input input)
{
    memset(peers, 0, sizeof peers);
    script_start((struct sim_options){.takes_no_chains = input_byte(&input) & 1});
    introduce_peer();
    for (int i = 0; i < MOST_STEPS && input.length > 0; i++) {
        enum step step = input_byte(&input) % STEP_COUNT;
        if (step == STEP_SEGMENT)
            send_segment(&input);
        else if (step == STEP_FRAME)
            send_frame(&input);
        else if (step == STEP_USER)
            move_user(&input);
        else /* up to a minute */
            sim_run_for(MICROSECOND_NS << input_byte(&input) % 27);
        note_answers();
    }
    check_newcomer_is_served();
    sim_stop();
}

#define SEGMENT(tens, flags, sequence, ack, ...) \
    STEP_SEGMENT, 0, __VA_ARGS__, (tens), (flags), (uint8_t)(sequence), (uint8_t)(ack), 0xff, 0
#define STAMPED OPTIONS_STAMP, 0
#define MODERN \
    OPTIONS_RAW + 5 * OPTIONS_COUNT, 2, 4, 2, 0, 4, 2, 8, 10, 0, 0, 0, 1, 0, 0, 0, 0, 1, 3, 3, 2
#define OPENING(...) \
    0, SEGMENT(0, TCP_FLAG_SYN, 0, 0, __VA_ARGS__), SEGMENT(0, TCP_FLAG_ACK, 0, 0, STAMPED)
#define SEED(...) fuzz_add_seed((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void add_frame_seed(const uint8_t *frame, uint8_t length)
{
    g_autoptr(GByteArray) seed = g_byte_array_new();
    g_byte_array_append(seed, (uint8_t[]){0, STEP_FRAME, length}, 3);
    g_byte_array_append(seed, frame, length);
    fuzz_add_seed(seed->data, seed->len);
}

void fuzz_make_seeds(void)
{
    enum { ACK = TCP_FLAG_ACK, FIN = TCP_FLAG_FIN | ACK, SENDS = 20 * USER_MOVE_COUNT };
    SEED(OPENING(MODERN), SEGMENT(50, ACK, 2, 0, STAMPED), SEGMENT(100, ACK, 0, 0, STAMPED),
         SEGMENT(0, FIN, 0, 0, STAMPED), STEP_USER, 0, USER_CLOSES, SEGMENT(0, ACK, 0, 0, STAMPED));
    SEED(OPENING(MODERN), STEP_USER, 0, SENDS, SEGMENT(0, ACK, 0, -8, OPTIONS_SACKS, 0, 0xfc, 0),
         STEP_PAUSE, 20, SEGMENT(0, ACK, 0, 0, STAMPED), STEP_PAUSE, 26);
    SEED(OPENING(OPTIONS_NONE), STEP_USER, 0, SENDS, STEP_USER, 0, USER_CLOSES,
         SEGMENT(0, ACK, 0, -4, OPTIONS_NONE), SEGMENT(0, ACK, 0, -4, OPTIONS_NONE),
         SEGMENT(0, ACK, 0, 0, OPTIONS_NONE), SEGMENT(0, FIN, 0, 0, OPTIONS_NONE));

    alignas(4) uint8_t frame[OPTIONS_AT] = {};
    build_headers(frame, 0, OPTIONS_AT - TCP_AT);
    add_frame_seed(frame, sizeof frame);
    ((struct rte_ipv4_hdr *)(void *)(frame + IP_AT))->next_proto_id = IPPROTO_ICMP;
    store_be16(frame + TCP_AT, 0x0800); /* an echo request */
    add_frame_seed(frame, sizeof frame);
    static const uint8_t arp_request[] = {8, 6,  0, 1, 8, 0, 6, 4, 0, 1, 2, 0,  0, 0, 0,
                                          1, 10, 0, 0, 1, 0, 0, 0, 0, 0, 0, 10, 0, 0, 2};
    memcpy(frame + IP_AT - 2, arp_request, sizeof arp_request);
    add_frame_seed(frame, sizeof frame);
}
