/* What a simulated node has been given, and what it has promised to keep. */
#pragma once

#include "tests/unit/control/sim_node.h"

enum { LEDGER_PARTITIONS = 2 };

/* A batch of one record, so its place in the log's list is its offset. */
struct ledger_batch {
    uint8_t *bytes; /* as stamped */
    int key;        /* -1 in a marker */
    bool damaged;   /* so a repair may drop it */
};

struct ledger_log {
    GArray *batches;
    int64_t durable, written; /* what a power cut must leave, and what kill -9 must */
    int64_t start, wanted_start;
    int64_t skipped; /* how far repairs may have moved the end */
};

struct ledger_topic {
    struct uuid id;
    /* They differ while a change has not been acknowledged. 0: there is no such topic. */
    int32_t partition_count, wanted_count;
    struct ledger_log logs[LEDGER_PARTITIONS];
};

struct ledger {
    struct ledger_topic topics[SIM_NODE_TOPICS];
};

void ledger_init(struct ledger *ledger);
void ledger_release(struct ledger *ledger);

/* Notes how far retention may have gone by now, which promises nothing. */
void ledger_note_wishes(struct ledger *ledger, const struct sim_node *node);

/* Takes all that the node shows as acknowledged, and forgets what a crash has taken from it. */
void ledger_follow(struct ledger *ledger, const struct sim_node *node);

/* Reads all of a node that has just started. Fails if something is lost or invented. */
int ledger_check(const struct ledger *ledger, struct sim_node *node, bool kept_cache,
                 struct error *error);

/* Appends and writes a batch that is unlike any other, or a marker, unless the log has to wait.
 * Gives the result of log_append. */
int ledger_append(struct ledger_log *known, struct log *log, GRand *dice, bool transactional);
