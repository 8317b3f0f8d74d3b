/* What the tests of the log share: a log in a temporary folder, executors that are stepped by hand,
 * and ways to make batches and to damage files. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include "storage/batch_builder.h"
#include "storage/log.h"
#include "storage/segment.h"
#include "tests/unit/storage/disk_spy.h"

#include <cmocka.h>

enum { RIG_BATCH_BYTES = 100, RIG_SEGMENT_BYTES = 10 * RIG_BATCH_BYTES };

struct rig {
    char *root;
    char *path; /* the log's folder, in `root` */
    struct log_config config;
    struct executor flushes, files, background, cleaner;
    struct timers timers;
    uint64_t key_memory_bytes; /* for the next host */
    struct log_host *host;
    struct log *log;
    const struct log_offsets *offsets;
    int32_t leader_epoch;
    int64_t now_ms;
    int changes;
    int compactions; /* under way */
    void (*on_change)(void);
    struct error error;
};

extern struct rig rig;

/* Each test starts with a host and a config, but no log. */
#define rig_test(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)
#define RIG_TEST(name) static void name(void **)

int rig_set_up(void **state);
int rig_tear_down(void **state);
void rig_limit_open_files(uint32_t max_open_files);

/* Jobs. A step runs a job, or calls the `done` of one that has run. NULL means any executor. */
unsigned rig_job_count(const struct executor *executor);
void rig_step(unsigned job_number);
void rig_finish_one(const struct executor *executor);
void rig_finish(const struct executor *executor);

/* Life cycle. Those that make a log attach it, and those that end one detach it. */
void rig_create(void);
void rig_open(void);
void rig_attach(struct log *log);
void rig_detach(struct log *log);
void rig_close(void);
void rig_abandon(void);
void rig_checkpoint(void);

/* Opening must fail, with `text` in the error, and leave every file as it was. */
void rig_expect_refusal(const char *text);

/* Batches, which live until the test ends. */
uint8_t *rig_keep(uint8_t *batch);
uint8_t *rig_batch(uint32_t bytes, int64_t timestamp);
uint8_t *rig_batch_from(struct batch_producer producer, int records);

/* These repeat the call until it stops waiting, finishing one job at a time, file jobs first. */
int rig_queue(struct log *log, uint8_t *batch, bool durable, struct log_appended *appended);
int rig_read(int64_t offset, uint32_t max_bytes, struct log_read *read);
struct log_found rig_find_time(int64_t timestamp);
struct log_found rig_find_max_time(void);

/* These append and write, and must succeed. */
struct log_appended rig_append(uint8_t *batch, bool durable);
void rig_fill(int count);

/* Repeats log_delete_below until it stops waiting. */
int rig_delete_below(int64_t offset);

void rig_expire(void);

/* Starts a pass if one is due. rig_compact makes passes while they are due, and counts them. */
bool rig_start_compaction(void);
int rig_compact(void);

/* A copy of `batch` in a codec. */
uint8_t *rig_compress(const uint8_t *batch, enum codec codec);

/* Reads the whole log, which must be sound batches that end at `next_offset`. */
void rig_expect_records_to(int64_t next_offset);

/* Files. */
struct disk_path rig_file(int64_t base_offset, const char *suffix);
int rig_count_files(const char *suffix);
int64_t rig_segment_size(int64_t base_offset); /* -1 when there is none */
void rig_overwrite(const char *path, uint64_t position, uint8_t value, size_t count);
int rig_open_descriptors(void); /* beyond those at the test's start */

/* The log's lines are captured while its code runs, and cmocka's are not. */
void rig_capture(bool captures);
#define CAPTURING(call)     \
    do {                    \
        rig_capture(true);  \
        call;               \
        rig_capture(false); \
    } while (0)

/* Whether a line with `text` has been logged since the test began. */
bool rig_logged(const char *text);
