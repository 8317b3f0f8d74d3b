/* What has become of the bytes that were sent and not yet acknowledged, and when each left.
 *
 * It is the scoreboard of RFC 6675, with losses found by time as in RACK (RFC 8985), which also
 * finds lost retransmissions. It keeps runs of bytes that share a fate, so a burst is one entry.
 */
#pragma once

#include "dataplane/net/dpdk/sequence.h"

enum fate { FATE_IN_FLIGHT, FATE_LOST, FATE_DELIVERED, FATES };

struct scoreboard {
    struct run *runs; /* runs[first..end) are in use, in order and without gaps */
    uint32_t first, end, capacity;
    uint32_t bytes[FATES];

    /* Of all that was delivered, the run that left last. */
    uint64_t latest_sent_ns, latest_rtt_ns;
    uint32_t latest_end;

    uint32_t highest_delivered;
    uint64_t least_rtt_ns;
    bool saw_reordering;
};

void scoreboard_init(struct scoreboard *board, uint32_t sequence);
void scoreboard_release(struct scoreboard *board);

/* New bytes must wait while this is false. */
bool scoreboard_has_room(const struct scoreboard *board);

/* The range is new, and follows all others. */
void scoreboard_sent(struct scoreboard *board, struct sequence_range range, uint64_t now_ns);

/* The range was lost, and is in flight again. */
void scoreboard_resent(struct scoreboard *board, struct sequence_range range, uint64_t now_ns);

/* Takes in an ACK, which is for nothing unsent. SACKs that make no sense are ignored. Returns a
 * round-trip time, or NEVER_NS. */
uint64_t scoreboard_acknowledge(struct scoreboard *board, uint32_t ack,
                                const struct sequence_range *sacks, int sack_count,
                                uint64_t now_ns);

/* Marks as lost what a later run has overtaken by more than `patience_ns`. Returns when to look
 * again, or NEVER_NS. */
uint64_t scoreboard_find_losses(struct scoreboard *board, uint64_t patience_ns, uint64_t now_ns);

/* Marks as lost the first, or the last, `most` bytes in flight. */
void scoreboard_lose_first(struct scoreboard *board, uint32_t most);
void scoreboard_lose_last(struct scoreboard *board, uint32_t most);

/* Also what was SACKed, which the peer is allowed to drop. */
void scoreboard_lose_all(struct scoreboard *board);

/* The earliest stretch of lost bytes. There must be some. */
struct sequence_range scoreboard_first_loss(const struct scoreboard *board);
