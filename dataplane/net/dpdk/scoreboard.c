#include "dataplane/net/dpdk/scoreboard.h"

#include <string.h>

#include "common/clock.h"
#include "common/memory.h"

enum {
    FIRST_CAPACITY = 8,
    RUNS_FOR_SENDING = 1024,
    /* A peer could otherwise cut the board into single bytes. */
    RUNS_FOR_SACKS = 2 * RUNS_FOR_SENDING,
};

struct run {
    uint32_t start, end;
    uint64_t sent_ns;
    enum fate fate;
    bool is_ambiguous; /* an ACK for it may answer an earlier transmission */
};

/* One ACK, while it is taken in. */
struct delivery {
    uint64_t now_ns, rtt_ns;
    uint32_t highest_before;
};

void scoreboard_init(struct scoreboard *board, uint32_t sequence)
{
    *board = (struct scoreboard){.highest_delivered = sequence, .least_rtt_ns = NEVER_NS};
}

void scoreboard_release(struct scoreboard *board)
{
    free(board->runs);
    scoreboard_init(board, 0);
}

static uint32_t run_count(const struct scoreboard *board)
{
    return board->end - board->first;
}

bool scoreboard_has_room(const struct scoreboard *board)
{
    return run_count(board) < RUNS_FOR_SENDING;
}

/* Makes room for two more runs, which may move those that are there. */
static void reserve(struct scoreboard *board)
{
    if (board->end + 2 <= board->capacity)
        return;
    if (run_count(board) >= board->capacity / 2) {
        board->capacity = board->capacity ? 2 * board->capacity : FIRST_CAPACITY;
        board->runs = memory_resize(board->runs, board->capacity, sizeof(struct run));
    }
    memmove(board->runs, board->runs + board->first, run_count(board) * sizeof(struct run));
    board->end -= board->first;
    board->first = 0;
}

/* Makes a run start at `sequence`, and returns its index. */
static uint32_t split(struct scoreboard *board, uint32_t sequence)
{
    uint32_t low = board->first;
    for (uint32_t high = board->end; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (sequence_after(board->runs[middle].end, sequence))
            high = middle;
        else
            low = middle + 1;
    }
    struct run *run = &board->runs[low];
    if (low == board->end || run->start == sequence)
        return low;
    memmove(run + 1, run, (board->end++ - low) * sizeof *run);
    run[0].end = run[1].start = sequence;
    return low + 1;
}

static bool are_alike(const struct run *one, const struct run *other)
{
    return one->fate == other->fate &&
           (one->fate == FATE_DELIVERED ||
            (one->sent_ns == other->sent_ns && one->is_ambiguous == other->is_ambiguous));
}

/* Joins runs that are alike among runs[from..to) and their two neighbours. */
static void join(struct scoreboard *board, uint32_t from, uint32_t to)
{
    struct run *runs = board->runs;
    uint32_t kept = from > board->first ? from - 1 : from;
    to = least(to + 1, board->end);
    for (uint32_t i = kept + 1; i < to; i++) {
        if (are_alike(&runs[kept], &runs[i]))
            runs[kept].end = runs[i].end;
        else
            runs[++kept] = runs[i];
    }
    if (++kept == to)
        return;
    memmove(runs + kept, runs + to, (board->end - to) * sizeof *runs);
    board->end -= to - kept;
}

static void set_fate(struct scoreboard *board, struct run *run, enum fate fate)
{
    board->bytes[run->fate] -= run->end - run->start;
    board->bytes[fate] += run->end - run->start;
    run->fate = fate;
}

static bool left_before_latest(const struct scoreboard *board, const struct run *run)
{
    return run->sent_ns < board->latest_sent_ns ||
           (run->sent_ns == board->latest_sent_ns &&
            sequence_before(run->end - 1, board->latest_end));
}

static void learn_from(struct scoreboard *board, const struct run *run, struct delivery *delivery)
{
    uint64_t rtt_ns = delivery->now_ns - run->sent_ns;
    board->highest_delivered = sequence_later(board->highest_delivered, run->end);
    if (!run->is_ambiguous) {
        delivery->rtt_ns = least(delivery->rtt_ns, rtt_ns);
        board->least_rtt_ns = least(board->least_rtt_ns, rtt_ns);
        board->saw_reordering |= sequence_before(run->end, delivery->highest_before);
    }
    if (rtt_ns >= board->least_rtt_ns && !left_before_latest(board, run)) {
        board->latest_sent_ns = run->sent_ns;
        board->latest_end = run->end;
        board->latest_rtt_ns = rtt_ns;
    }
}

/* Gives a fate to a range that is on the board. A loss needs no `delivery`, and a retransmission
 * only its time. */
static void mark(struct scoreboard *board, struct sequence_range range, enum fate fate,
                 struct delivery *delivery)
{
    reserve(board);
    uint32_t from = split(board, range.start);
    uint32_t to = split(board, range.end);
    for (struct run *run = &board->runs[from]; run < &board->runs[to]; run++) {
        if (fate == FATE_DELIVERED && run->fate != FATE_DELIVERED)
            learn_from(board, run, delivery);
        if (fate == FATE_IN_FLIGHT) {
            run->sent_ns = delivery->now_ns;
            run->is_ambiguous = true;
        }
        set_fate(board, run, fate);
    }
    join(board, from, to);
}

void scoreboard_sent(struct scoreboard *board, struct sequence_range range, uint64_t now_ns)
{
    reserve(board);
    board->runs[board->end++] = (struct run){range.start, range.end, now_ns, FATE_IN_FLIGHT, false};
    board->bytes[FATE_IN_FLIGHT] += range.end - range.start;
    join(board, board->end - 1, board->end);
}

void scoreboard_resent(struct scoreboard *board, struct sequence_range range, uint64_t now_ns)
{
    mark(board, range, FATE_IN_FLIGHT, &(struct delivery){.now_ns = now_ns});
}

static void drop_front(struct scoreboard *board, uint32_t ack, struct delivery *delivery)
{
    while (run_count(board) > 0 && sequence_after(ack, board->runs[board->first].start)) {
        struct run *run = &board->runs[board->first];
        struct run covered = *run;
        covered.end = run->start = sequence_earlier(run->end, ack);
        if (covered.fate != FATE_DELIVERED)
            learn_from(board, &covered, delivery);
        board->bytes[covered.fate] -= covered.end - covered.start;
        board->first += run->start == run->end;
    }
}

uint64_t scoreboard_acknowledge(struct scoreboard *board, uint32_t ack,
                                const struct sequence_range *sacks, int sack_count, uint64_t now_ns)
{
    struct delivery delivery = {now_ns, NEVER_NS, board->highest_delivered};
    drop_front(board, ack, &delivery);
    for (int i = 0; i < sack_count && run_count(board) > 0; i++) {
        uint32_t end = board->runs[board->end - 1].end;
        if (sequence_within(sacks[i].start, board->runs[board->first].start, end - 1) &&
            sequence_within(sacks[i].end, sacks[i].start + 1, end) &&
            run_count(board) < RUNS_FOR_SACKS)
            mark(board, sacks[i], FATE_DELIVERED, &delivery);
    }
    return delivery.rtt_ns;
}

uint64_t scoreboard_find_losses(struct scoreboard *board, uint64_t patience_ns, uint64_t now_ns)
{
    uint64_t again_ns = NEVER_NS;
    for (uint32_t i = board->first; i < board->end; i++) {
        struct run *run = &board->runs[i];
        if (run->fate != FATE_IN_FLIGHT || !left_before_latest(board, run))
            continue;
        uint64_t due_ns = run->sent_ns + board->latest_rtt_ns + patience_ns;
        if (due_ns <= now_ns)
            set_fate(board, run, FATE_LOST);
        else
            again_ns = least(again_ns, due_ns);
    }
    return again_ns;
}

void scoreboard_lose_first(struct scoreboard *board, uint32_t most)
{
    if (run_count(board) == 0)
        return;
    uint32_t start = board->runs[board->first].start;
    uint32_t end = sequence_earlier(start + most, board->runs[board->end - 1].end);
    mark(board, (struct sequence_range){start, end}, FATE_LOST, NULL);
}

void scoreboard_lose_last(struct scoreboard *board, uint32_t most)
{
    for (uint32_t i = board->end; i > board->first; i--) {
        const struct run *run = &board->runs[i - 1];
        if (run->fate == FATE_IN_FLIGHT) {
            uint32_t start = sequence_later(run->start, run->end - most);
            mark(board, (struct sequence_range){start, run->end}, FATE_LOST, NULL);
            return;
        }
    }
}

void scoreboard_lose_all(struct scoreboard *board)
{
    for (uint32_t i = board->first; i < board->end; i++) {
        board->runs[i].is_ambiguous |= board->runs[i].fate == FATE_DELIVERED;
        set_fate(board, &board->runs[i], FATE_LOST);
    }
}

struct sequence_range scoreboard_first_loss(const struct scoreboard *board)
{
    require(board->bytes[FATE_LOST] > 0);
    uint32_t i = board->first;
    while (board->runs[i].fate != FATE_LOST)
        i++;
    uint32_t start = board->runs[i].start;
    while (i + 1 < board->end && board->runs[i + 1].fate == FATE_LOST)
        i++;
    return (struct sequence_range){start, board->runs[i].end};
}
