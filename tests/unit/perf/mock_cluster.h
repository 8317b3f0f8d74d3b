/* Two brokers in memory, behind the load engine's transport, that can be told to misbehave.
 *
 * Partition N is led by broker N % 2, and broker 1 is the controller. Bytes move in small pieces.
 */
#pragma once

#include <signal.h>

#include "common/list.h"
#include "perf/transport.h"

enum { MOCK_MAX_PARTITIONS = 256, MOCK_FIRST_PORT = 1000 };

enum mock_fault {
    MOCK_SOUND,
    MOCK_REFUSES_CREATION,
    MOCK_REFUSES_DELETION,
    /* These begin once `sound_requests` of Produce and Fetch have been answered. */
    MOCK_INTERRUPTS,
    MOCK_FALLS_SILENT,
    MOCK_HANGS_UP,
    MOCK_SPEAKS_HTTP,
    MOCK_REFUSES_WRITES,
    MOCK_LOSES_WRITES,
    MOCK_ANSWERS_FOR_ANOTHER_PARTITION,
    MOCK_SKIPS_OFFSETS,
    MOCK_FETCHES_NOTHING,
};

struct mock_cluster {
    struct transport transport;

    enum mock_fault fault;
    int sound_requests;
    int max_version;     /* of any API */
    int settling_writes; /* the first so many find no leader */
    volatile sig_atomic_t interrupted;

    char topic[64]; /* empty when there is none */
    int partition_count;
    int64_t batch_counts[MOCK_MAX_PARTITIONS];
    uint8_t *batch; /* the last that was written */
    uint64_t bytes_written, whole_bytes_fetched;
    struct list streams;
};

void mock_cluster_init(struct mock_cluster *cluster);

/* Where broker 0 listens. */
struct address mock_cluster_address(void);
