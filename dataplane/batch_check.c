#include "dataplane/batch_check.h"

#include "dataplane/connection.h"

enum {
    /* Any batch may inflate this many times, so that those that inflate more cannot crowd it out.
     */
    USUAL_RATIO = 32,
    /* Beyond that ratio, a worker's connections share this much. */
    SHARED_BYTES_IN_A_TURN = 4 * MIB,
    CONNECTION_BYTES_IN_A_TURN = 16 * MIB,
    MOST_CHECKS_AT_HELPERS = 32,
};

struct slow_check {
    struct job job;
    struct batch_check *check;
    uint8_t *batch;
    uint32_t length;
    struct records_rules rules;
    struct records_verdict verdict;
};

static uint64_t what_is_left(uint64_t limit, uint64_t used)
{
    return limit - least(used, limit);
}

static uint64_t allowance(struct connection *connection, uint32_t length)
{
    struct worker *worker = connection->worker;
    if (worker->inflation.turn_ns != worker->loop.now_ns) {
        worker->inflation.turn_ns = worker->loop.now_ns;
        worker->inflation.bytes = 0;
    }
    uint64_t shared = what_is_left(SHARED_BYTES_IN_A_TURN, worker->inflation.bytes);
    return least(greatest(shared, (uint64_t)length * USUAL_RATIO),
                 what_is_left(CONNECTION_BYTES_IN_A_TURN, connection->turn_bytes));
}

static void run_at_helper(struct job *job)
{
    struct slow_check *slow = container_of(job, struct slow_check, job);
    struct records_reader *reader = records_reader_new();
    slow->verdict = records_check(reader, slow->batch, slow->length, &slow->rules);
    records_reader_free(reader);
}

static void come_back(struct job *job)
{
    struct batch_check *check = container_of(job, struct slow_check, job)->check;
    struct request *request = check->request;
    request->worker->inflation.checks_at_helpers--;
    request->holds_back_others = false;
    connection_reconsider(request->connection);
    request->connection->turn_bytes = 0;
    check->resume(check);
    request_charge_present_size(request);
}

static void hand_to_helper(struct batch_check *check, uint8_t *batch, uint32_t length,
                           const struct records_rules *rules)
{
    struct worker *worker = check->request->worker;
    check->slow = arena_array(&check->request->arena, struct slow_check, 1);
    *check->slow = (struct slow_check){.job = {.run = run_at_helper, .done = come_back},
                                       .check = check,
                                       .batch = batch,
                                       .length = length,
                                       .rules = *rules};
    check->request->holds_back_others = true;
    worker->inflation.checks_at_helpers++;
    job_submit(&worker->lanes[LANE_CHECKS].executor, &check->slow->job);
}

bool batch_check(struct batch_check *check, uint8_t *batch, uint32_t length,
                 struct records_rules *rules, struct records_verdict *verdict)
{
    struct connection *connection = check->request->connection;
    struct worker *worker = connection->worker;
    if (check->slow) {
        rules->inflate_bytes_left = check->slow->rules.inflate_bytes_left;
        *verdict = check->slow->verdict;
        check->slow = NULL;
        return true;
    }

    uint64_t left = rules->inflate_bytes_left, allowed = least(left, allowance(connection, length));
    rules->inflate_bytes_left = allowed;
    *verdict = records_check(worker->records_reader, batch, length, rules);
    uint64_t inflated = allowed - rules->inflate_bytes_left;
    rules->inflate_bytes_left = left - inflated;
    worker->inflation.bytes += inflated;
    connection->turn_bytes += inflated;
    if (verdict->error != ERR_MESSAGE_TOO_LARGE || allowed == left ||
        length > rules->max_batch_bytes)
        return true;

    if (worker->inflation.checks_at_helpers == MOST_CHECKS_AT_HELPERS) {
        *verdict = (struct records_verdict){
            ERR_REQUEST_TIMED_OUT, -1, "too many batches that inflate greatly wait to be checked"};
        return true;
    }
    rules->inflate_bytes_left = left;
    hand_to_helper(check, batch, length, rules);
    return false;
}
