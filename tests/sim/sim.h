/* Two network stacks on a simulated link, in virtual time. All chance follows from one seed.
 *
 * SIM_SEED=N replays a failure; SIM_SEEDS=N runs each seeded test with that many.
 */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "dataplane/net/dpdk/stack.h"
#include "dataplane/net/dpdk/tcp_segment.h"

#include <cmocka.h>

#define SIM_ADDRESS(side) RTE_IPV4(10, 0, 0, 1 + (side))
#define SIM_GATEWAY RTE_IPV4(10, 0, 0, 254)
#define SIM_DELAY_NS (50 * MICROSECOND_NS)

enum { CLIENT, SERVER };
enum { SIM_PORT = 9092, SIM_MBUFS = 16384 };

struct sim_options {
    uint64_t seed;
    uint64_t start_ns;
    uint64_t delay_ns;                                /* one way; 0: SIM_DELAY_NS */
    double loss, reordering, duplication, corruption; /* chances for each frame */
    double congestion;                                /* that the driver takes only some frames */
    uint16_t mtu[2];                                  /* 0: 1500 */
    bool takes_no_chains;
    bool strips_syn_options; /* as a middlebox might: no scale, SACK or timestamps */
    bool has_gateway;
};

/* The user of a stream. It sends a known pattern and checks what it reads against that. It acts
 * only when the stream says that it is ready, or after sim_wake. */
struct sim_user {
    struct stream *stream; /* NULL once closed */
    uint64_t to_send, sent, received;
    bool is_paused, closes_when_sent, closes_at_end, sends_only_files;
    bool has_ended, is_broken, is_ready;
    struct output output;
};

struct sim_host {
    struct stack *stack;
    struct timers timers;
    struct acceptor acceptor;
    struct sim_user next_user; /* what an accepted stream's user starts as */
    GPtrArray *users;
    GPtrArray *arrived; /* frames */
    uint64_t wire_free_ns;
    uint64_t frames_sent;
    bool is_unplugged;
};

struct sim {
    struct sim_options options;
    GRand *random;
    uint64_t now_ns;
    struct rte_mempool *pool;
    struct timers wire;
    struct sim_host hosts[2];
    int slices_alive;

    /* Sees each TCP segment as it arrives, and returns whether it is to be lost. May be NULL. */
    bool (*drops)(int from, const struct tcp_segment *segment);
    /* When set, what the server sends ends here, a GByteArray for each frame. */
    GQueue *captured;
};

extern struct sim sim;

void sim_start_eal(size_t memory_bytes);

/* The first failure then ends the program, and prints its seed. */
int sim_setup_group(void **state);

/* Calls `test` for each of `count` seeds, or of those that the environment asks for. */
void sim_for_seeds(int count, void (*test)(uint64_t seed));

/* The server listens on SIM_PORT. */
void sim_start(struct sim_options options);

/* Closes what is open, and checks that every slice and mbuf has come back. */
void sim_stop(void);

/* Moves the time on to the next event, but not past `limit_ns`, and runs a turn of each host. */
void sim_step(uint64_t limit_ns);
void sim_run_for(uint64_t duration_ns);

#define sim_run_until(condition, within_ns)                  \
    do {                                                     \
        uint64_t limit_ns = sim.now_ns + (within_ns);        \
        while (!(condition)) {                               \
            if (sim.now_ns >= limit_ns)                      \
                fail_msg("never came true: %s", #condition); \
            sim_step(limit_ns);                              \
        }                                                    \
    } while (0)

struct address sim_address(uint32_t host, uint16_t port);

/* The host starts anew, knowing nothing, and without a word to its peer. */
void sim_restart(int side);

/* Puts a copy of a frame among those that have arrived at a host. */
void sim_deliver(int to, const uint8_t *bytes, uint16_t length);

/* Parses a whole frame. False when it is not a sound TCP segment. */
bool sim_parse(const uint8_t *frame, struct tcp_segment *segment);

static inline struct stack_counters *sim_counters(int side)
{
    return &sim.hosts[side].stack->counters;
}

static inline struct tcp *sim_tcp(int side)
{
    return &sim.hosts[side].stack->tcp;
}

/* sim_user.c */

/* Byte `offset` of every stream, and at least 64 KiB after it. */
const uint8_t *sim_pattern(uint64_t offset);

struct sim_user *sim_add_user(int side, struct sim_user user, struct stream *stream);
struct sim_user *sim_connect(int side, uint16_t port, struct sim_user user);

/* Connects the client, and waits for the server's user, which it leaves in `accepted`. */
struct sim_user *sim_open(struct sim_user client, struct sim_user server,
                          struct sim_user **accepted);

/* Has it send `more` bytes, and read again. */
void sim_wake(struct sim_user *user, uint64_t more);
void sim_serve(struct sim_user *user);
void sim_close(struct sim_user *user);
