/* The broker's settings: a Kafka server.properties and overrides, checked and made plain fields.
 *
 * Once loaded they do not change, and any thread may read them.
 */
#pragma once

#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>

#include "common/arena.h"

enum { MOST_PARTITIONS_IN_A_CHANGE = 10000 };

enum {
    SETTINGS_MAX_WORKERS = 64,
    SETTINGS_MAX_LISTENERS = 16,
    SETTINGS_MAX_DATA_FOLDERS = 64,
    SETTINGS_SPIN_FOR_EVER = -1,
};

/* A plaintext listener for clients. Hosts are as written, less the brackets of IPv6. */
struct listener_settings {
    const char *name;  /* in upper case */
    const char *host;  /* "": every interface */
    uint16_t port;     /* 0: the kernel picks one */
    bool on_dpdk_port; /* its host is dpdk.address, and its port is not 0 */
    /* Never empty or a wildcard: this machine's name stands in for those. */
    const char *advertised_host;
    uint16_t advertised_port; /* 0: the port that was bound */
};

struct dpdk_settings {
    const char *device; /* NULL: kernel sockets only */
    struct in_addr address;
    int prefix_length;
    struct in_addr gateway; /* zero: none */
    int32_t mtu;
};

/* Times here and below are at most a century, so they do not overflow as deadlines. */
struct cleaner_settings {
    int64_t retention_check_interval_ms; /* positive */
    int64_t initial_delay_ms;            /* before the first check of retention */
    int32_t threads;                     /* that compact; 0 when log.cleaner.enable is false */
    int64_t backoff_ms;
    int64_t dedupe_buffer_bytes; /* for all threads together */
    double max_bytes_per_second; /* at least 1; DBL_MAX by default */
};

struct offsets_settings {
    int32_t topic_partitions;
    int32_t topic_segment_bytes;
    int64_t retention_ms;
    int64_t retention_check_interval_ms; /* positive */
    int32_t max_metadata_bytes;
};

struct transaction_settings {
    int32_t topic_partitions;
    int32_t topic_segment_bytes;
    int32_t max_timeout_ms, timeout_check_interval_ms; /* positive */
    int32_t id_expiry_ms, expiry_check_interval_ms;    /* positive */
    int32_t id_protection_ms;
    bool verifies_partitions;
};

struct classic_group_settings {
    int32_t min_session_timeout_ms, max_session_timeout_ms;
    int32_t initial_rebalance_delay_ms;
    int32_t max_size;
};

struct consumer_group_settings {
    bool enabled; /* group.coordinator.rebalance.protocols has it */
    int32_t session_timeout_ms;
    int32_t heartbeat_interval_ms;
    int32_t max_size;
    const char *const *assignors; /* "uniform" or "range", the default first */
    int assignor_count;           /* at least one */
    bool may_upgrade, may_downgrade;
};

struct settings {
    int32_t node_id;
    const char *rack;                /* NULL: none */
    const char *const *data_folders; /* log.dirs, as written, and none of them twice */
    int data_folder_count;           /* at least one */
    bool create_data_folders;

    struct listener_settings listeners[SETTINGS_MAX_LISTENERS];
    int listener_count; /* at least one; controller listeners are left out */
    int32_t listen_backlog;
    int32_t max_connections;
    int64_t connection_idle_ms; /* negative: never closed for idleness */
    int32_t max_request_bytes;
    int32_t max_fetch_bytes;
    int32_t max_described_partitions; /* max.request.partition.size.limit */
    struct dpdk_settings dpdk;

    int worker_cpus[SETTINGS_MAX_WORKERS]; /* a CPU may repeat */
    int worker_count;
    cpu_set_t other_cpus; /* for every other thread; never empty */
    int64_t worker_spin_us;
    int64_t memory_limit_bytes;

    bool auto_create_topics;
    bool delete_topics;
    int32_t default_partitions;
    int32_t default_replication_factor;
    int32_t producer_expiry_ms;
    int32_t producer_protection_ms;
    int32_t checkpoint_interval_ms; /* positive */
    int64_t max_unflushed_bytes;

    struct cleaner_settings cleaner;
    struct offsets_settings offsets;
    struct transaction_settings transactions;
    struct classic_group_settings classic_groups;
    struct consumer_group_settings consumer_groups;

    /* This module's own: what was written, and where. */
    struct setting_values *values;
    struct arena arena;
};

struct settings_lines {
    char **lines;
    int count;
};

struct settings_report {
    struct settings_lines problems; /* each starts with its "file:line: " or "--override: " */
    struct settings_lines notes;    /* to log once */
};

/* Reads the file at `path`, unless that is NULL, and then the "key=value" overrides. Returns NULL
 * when there are problems. It fills the report either way, and the caller releases that. */
struct settings *settings_load(const char *path, const char *const *overrides, int override_count,
                               struct settings_report *report);

void settings_free(struct settings *settings);
void settings_report_release(struct settings_report *report);

/* Writes the reference page, docs/settings.md. */
void settings_write_reference(FILE *page);
