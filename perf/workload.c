/* The named workloads, and the batch that each sends. */
#include "perf/workload.h"

#include <glib.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/memory.h"
#include "storage/batch_builder.h"

enum {
    /* The most that a batch's header and a record's framing add to one record. */
    FRAMING_BYTES = BATCH_HEADER_BYTES + 20,
    /* Kafka's default for socket.request.max.bytes. */
    MAX_REQUEST_BYTES = 100 * MIB,
    /* Smaller batches cost less to copy, several to a system call, than to send one by one. */
    SENT_AS_FILE_FROM_BYTES = 64 * KIB,
};

#define SHAPE(workload_name, workload_kind, ...) \
    {.name = (workload_name),                    \
     .kind = (workload_kind),                    \
     .replicas = 1,                              \
     .acks = 1,                                  \
     .duration_ns = 2 * SECOND_NS,               \
     .max_bytes = GIB,                           \
     __VA_ARGS__}
#define WORKLOAD(...) SHAPE(__VA_ARGS__, .in_flight = 5)
/* Its topic takes one small record in each partition, and no more. */
#define QUIET_WORKLOAD(...) \
    SHAPE(__VA_ARGS__, .in_flight = 1, .record_bytes = 100, .batches_per_request = 1000)

static const struct workload WORKLOADS[] = {
    WORKLOAD("unbatched", WORKLOAD_PRODUCE, .summary = "one 100 B record a request",
             .partitions = 16, .connections = 16, .record_bytes = 100, .batches_per_request = 1),
    WORKLOAD("keyed", WORKLOAD_PRODUCE, .summary = "32 batches of 1 KiB a request, 256 partitions",
             .partitions = 256, .connections = 16, .record_bytes = 100, .key_bytes = 8,
             .batch_bytes = KIB, .batches_per_request = 32),
    WORKLOAD("batched", WORKLOAD_PRODUCE, .summary = "16 KiB batches of 100 B records",
             .partitions = 16, .connections = 4, .record_bytes = 100, .batch_bytes = 16 * KIB,
             .batches_per_request = 1),
    WORKLOAD("bulk", WORKLOAD_PRODUCE, .summary = "1 MB batches of 1,000 B records",
             .partitions = 16, .connections = 4, .record_bytes = 1000, .batch_bytes = 1000000,
             .batches_per_request = 1),
    WORKLOAD("fetch-small", WORKLOAD_FETCH, .summary = "16 KiB a fetch, from the cache",
             .partitions = 16, .connections = 16, .record_bytes = 100, .batch_bytes = 16 * KIB,
             .batches_per_request = 1, .fetch_bytes = 16 * KIB),
    WORKLOAD("fetch-bulk", WORKLOAD_FETCH, .summary = "1 MiB a fetch, from the cache",
             .partitions = 16, .connections = 4, .record_bytes = 1000, .batch_bytes = MIB,
             .batches_per_request = 1, .fetch_bytes = MIB),
    WORKLOAD("latency", WORKLOAD_LATENCY, .summary = "producer to consumer, 100 B at 2,000 /s",
             .partitions = 1, .connections = 1, .record_bytes = 100, .batches_per_request = 1,
             .fetch_bytes = MIB, .records_per_second = 2000),
    QUIET_WORKLOAD("commits", WORKLOAD_COMMITS, .summary = "offset commits, from 32 groups",
                   .partitions = 16, .connections = 32, .groups = INT32_MAX,
                   .partitions_per_commit = 1),
    QUIET_WORKLOAD("group-classic", WORKLOAD_CLASSIC_GROUP,
                   .summary = "1,000 members settle, on the classic protocol", .partitions = 1000,
                   .connections = 1, .members = 1000, .heartbeat_ms = 100),
    QUIET_WORKLOAD("group-consumer", WORKLOAD_CONSUMER_GROUP,
                   .summary = "1,000 members settle, on the consumer protocol", .partitions = 1000,
                   .connections = 1, .members = 1000, .heartbeat_ms = 100),
    QUIET_WORKLOAD("partitions", WORKLOAD_PARTITIONS,
                   .summary = "make 1,000 partitions, and write to each", .partitions = 1000,
                   .connections = 1),
    QUIET_WORKLOAD("transactions", WORKLOAD_TRANSACTIONS,
                   .summary = "32 producers commit transactions of one 100 B record",
                   .partitions = 16, .connections = 32),
    QUIET_WORKLOAD("producer-ids", WORKLOAD_PRODUCER_IDS,
                   .summary = "a million producers write one 100 B record each", .partitions = 16,
                   .connections = 128, .producer_ids = 1000000),
    WORKLOAD("compaction", WORKLOAD_COMPACTION,
             .summary = "compact 100 B records, ten for each key", .partitions = 1,
             .connections = 1, .record_bytes = 100, .key_bytes = 8, .batch_bytes = 64 * KIB,
             .batches_per_request = 1, .log_bytes = 256 * MIB, .writes_per_key = 10),
    WORKLOAD("busy-p99", WORKLOAD_BUSY, .summary = "produce delay during commits and a compaction",
             .partitions = 1, .connections = 1, .record_bytes = 100, .batches_per_request = 1,
             .records_per_second = 2000, .log_bytes = 256 * MIB, .writes_per_key = 10),
};

const struct workload *workload_at(size_t index)
{
    return index < count_of(WORKLOADS) ? &WORKLOADS[index] : NULL;
}

const struct workload *workload_find(const char *name)
{
    for (size_t i = 0; i < count_of(WORKLOADS); i++)
        if (strcmp(WORKLOADS[i].name, name) == 0)
            return &WORKLOADS[i];
    return NULL;
}

bool workload_is_basic(const struct workload *workload)
{
    return workload->kind <= WORKLOAD_LATENCY;
}

bool workload_times_records(const struct workload *workload)
{
    return workload->kind == WORKLOAD_LATENCY || workload->kind == WORKLOAD_BUSY;
}

int workload_check(const struct workload *workload, struct error *error)
{
    int64_t batch_bytes = greatest(workload->batch_bytes, workload->record_bytes + FRAMING_BYTES);
    int64_t request_bytes =
        batch_bytes * least(workload->batches_per_request, workload->partitions);
    int64_t least_written = 2 * workload->partitions * batch_bytes;

    if (workload->key_bytes > workload->record_bytes)
        return error_set(error,
                         "a key of %" PRId64 " bytes does not fit in the record; raise "
                         "--record-bytes or lower --key-bytes",
                         workload->key_bytes);
    if (workload->partitions_per_commit > workload->partitions)
        return error_set(error,
                         "a commit cannot name more partitions than there are; raise --partitions");
    if (workload->log_bytes && workload->max_bytes < MIB)
        return error_set(error, "a log to compact takes at least 1 MiB; raise --max-bytes");
    if (request_bytes > MAX_REQUEST_BYTES)
        return error_set(error,
                         "a request of %" PRId64 " bytes is over the limit of 100 MiB; lower "
                         "--batch-bytes or --batches-per-request",
                         request_bytes);
    if (least_written > workload->max_bytes)
        return error_set(error,
                         "two batches for each partition take up to %" PRId64 " bytes; "
                         "raise --max-bytes",
                         least_written);
    return 0;
}

/* In a file in memory, from which a socket can send it with no copy. */
struct shared_batch {
    struct shared shared;
    int fd;
    uint8_t *bytes;
};

static void destroy_batch(struct shared *shared)
{
    struct shared_batch *batch = container_of(shared, struct shared_batch, shared);
    munmap(batch->bytes, batch_size(batch->bytes));
    close(batch->fd);
    free(batch);
}

static int share(const uint8_t *bytes, struct slice *slice, struct error *error)
{
    ssize_t size = (ssize_t)batch_size(bytes);
    int fd = memfd_create("batch", MFD_CLOEXEC);
    bool written = fd >= 0 && write(fd, bytes, size) == size;
    void *mapping = written ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        error_from_errno(error, "cannot keep a batch in memory");
        if (fd >= 0)
            close(fd);
        return -1;
    }

    struct shared_batch *batch = memory_new(struct shared_batch);
    *batch = (struct shared_batch){.fd = fd, .bytes = mapping};
    shared_init(&batch->shared, destroy_batch);
    *slice = (struct slice){.owner = &batch->shared,
                            .data = mapping,
                            .length = size,
                            .fd = size >= SENT_AS_FILE_FROM_BYTES ? fd : -1};
    return 0;
}

int workload_batch(const struct workload *workload, struct slice *batch, struct error *error)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint8_t *content = g_malloc(workload->record_bytes + 1);
    const struct batch_record record = {
        .timestamp = clock_wall_ms(),
        .key = workload->key_bytes ? content : NULL,
        .key_length = workload->key_bytes,
        .value = content + workload->key_bytes,
        .value_length = workload->record_bytes - workload->key_bytes,
    };

    struct batch_builder builder = {};
    do {
        for (int64_t i = 0; i < workload->record_bytes; i++)
            content[i] = g_rand_int(random);
        batch_builder_add(&builder, &record);
    } while (batch_builder_size_with(&builder, &record) <= (uint64_t)workload->batch_bytes);

    uint8_t *bytes = batch_builder_finish(&builder, NULL);
    int status = share(bytes, batch, error);
    free(bytes);
    return status;
}
