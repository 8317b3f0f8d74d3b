/* The broker's settings: a Kafka server.properties and overrides, checked and made plain fields.
 *
 * Once loaded they do not change, and any thread may read them.
 */
#pragma once

#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>

#include "common/arena.h"

enum { SETTINGS_MAX_WORKERS = 64, SETTINGS_MAX_LISTENERS = 16, SETTINGS_SPIN_FOR_EVER = -1 };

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

struct settings {
    int32_t node_id;
    const char *rack;        /* NULL: none */
    const char *data_folder; /* log.dirs */

    struct listener_settings listeners[SETTINGS_MAX_LISTENERS];
    int listener_count; /* at least one; controller listeners are left out */
    int32_t listen_backlog;
    int32_t max_connections;
    int64_t connection_idle_ms; /* negative: never closed for idleness */
    int32_t max_request_bytes;
    int32_t max_fetch_bytes;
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
    int32_t checkpoint_interval_ms; /* positive */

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
