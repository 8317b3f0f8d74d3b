#include "control/producer_ids.h"

#include <inttypes.h>

#include "common/memory.h"
#include "common/wire/init_producer_id.h"
#include "control/apis.h"
#include "control/store.h"

enum { BLOCK_SIZE = 10000 };

/* The first id that has not been taken, in decimal. */
static const char store_key[] = "next_producer_id";

struct producer_ids {
    struct broker *broker;
    int64_t next, end;
    GQueue waiting; /* requests; while there are any, `refill` is under way */

    struct log_limit lines;

    struct job refill;
    int64_t new_block; /* its first id, or -1 */
    struct error error;
};

static int64_t take_block(struct store *store, struct arena *arena, struct error *error)
{
    struct store_record record;
    if (store_get(store, store_key, arena, &record, error) < 0)
        return -1;
    gint64 first = 0;
    if (record.value &&
        !g_ascii_string_to_signed(record.value, 10, 0, INT64_MAX - BLOCK_SIZE, &first, NULL))
        return error_set(error, "the store's \"%s\" is not a number", store_key);

    const char *end = arena_printf(arena, "%" PRId64, (int64_t)first + BLOCK_SIZE);
    struct store_transaction transaction = {&(struct store_compare){store_key, record.revision}, 1,
                                            &(struct store_write){store_key, end, strlen(end)}, 1};
    int64_t revision = store_commit(store, &transaction, error);
    if (revision == STORE_CONFLICT)
        return error_set(error, "another writer has changed the store's \"%s\"", store_key);
    return revision < 0 ? -1 : first;
}

static void run_refill(struct job *job)
{
    struct producer_ids *ids = container_of(job, struct producer_ids, refill);
    struct arena arena = {0};
    ids->new_block = take_block(ids->broker->store, &arena, &ids->error);
    arena_release(&arena);
}

static void reply(struct request *request, enum kafka_error error, int64_t id)
{
    request_reply(request, &(struct init_producer_id_response){.error_code = error,
                                                               .producer_id = id,
                                                               .producer_epoch = error ? -1 : 0});
}

static void serve_waiting(struct producer_ids *ids)
{
    while (ids->next < ids->end && !g_queue_is_empty(&ids->waiting))
        reply(g_queue_pop_head(&ids->waiting), ERR_NONE, ids->next++);
    if (!g_queue_is_empty(&ids->waiting))
        job_submit(&ids->broker->store_lane.executor, &ids->refill);
}

static void end_refill(struct job *job)
{
    struct producer_ids *ids = container_of(job, struct producer_ids, refill);
    if (ids->new_block >= 0) {
        ids->next = ids->new_block;
        ids->end = ids->next + BLOCK_SIZE;
        serve_waiting(ids);
        return;
    }
    log_limited(&ids->lines, "cannot take producer ids: %s", ids->error.text);
    while (!g_queue_is_empty(&ids->waiting))
        reply(g_queue_pop_head(&ids->waiting), ERR_COORDINATOR_LOAD_IN_PROGRESS, -1);
}

/* A producer that is not transactional always gets a new id, whichever it had. */
void init_producer_id_handle(struct request *request)
{
    struct producer_ids *ids = broker_of(request)->producer_ids;
    const struct init_producer_id_request *body = request->body;
    if (body->transactional_id.data) {
        log_limited(&ids->lines,
                    "refused the transactional id \"%.*s\": this version has no transactions",
                    WIRE_STRING_ARGUMENTS(body->transactional_id));
        reply(request,
              body->transactional_id.length ? ERR_UNSUPPORTED_VERSION : ERR_INVALID_REQUEST, -1);
    } else if ((body->producer_id == -1) != (body->producer_epoch == -1)) {
        reply(request, ERR_INVALID_REQUEST, -1);
    } else {
        g_queue_push_tail(&ids->waiting, request);
        if (ids->waiting.length == 1)
            serve_waiting(ids);
    }
}

struct producer_ids *producer_ids_new(struct broker *broker)
{
    struct producer_ids *ids = memory_new(struct producer_ids);
    ids->broker = broker;
    ids->refill = (struct job){.run = run_refill, .done = end_refill};
    return ids;
}

void producer_ids_free(struct producer_ids *ids)
{
    free(ids);
}
