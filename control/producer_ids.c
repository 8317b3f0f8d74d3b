#include "control/producer_ids.h"

#include <inttypes.h>

#include "common/logger.h"
#include "common/memory.h"
#include "control/store.h"

enum { BLOCK_SIZE = 10000 };

/* The first id that has not been taken, in decimal. */
static const char store_key[] = "next_producer_id";

struct producer_ids {
    struct broker *broker;
    int64_t next, end;
    struct list waiting;
    bool refilling;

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
    struct arena arena = {};
    ids->new_block = take_block(ids->broker->store, &arena, &ids->error);
    arena_release(&arena);
}

static struct producer_id_waiter *next_waiter(struct list *waiting)
{
    return list_pop(waiting, struct producer_id_waiter, link);
}

static void serve_waiting(struct producer_ids *ids)
{
    for (struct producer_id_waiter *waiter;
         ids->next < ids->end && (waiter = next_waiter(&ids->waiting));)
        waiter->ready(waiter, false);
    if (!list_is_empty(&ids->waiting) && !ids->refilling) {
        ids->refilling = true;
        job_submit(&ids->broker->store_lane.executor, &ids->refill);
    }
}

static void end_refill(struct job *job)
{
    struct producer_ids *ids = container_of(job, struct producer_ids, refill);
    ids->refilling = false;
    if (ids->new_block >= 0) {
        ids->next = ids->new_block;
        ids->end = ids->next + BLOCK_SIZE;
        serve_waiting(ids);
        return;
    }
    log_limited(&ids->lines, "cannot take producer ids: %s", ids->error.text);
    for (struct producer_id_waiter *waiter; (waiter = next_waiter(&ids->waiting));)
        waiter->ready(waiter, true);
}

int64_t producer_ids_take(struct producer_ids *ids)
{
    return ids->next < ids->end ? ids->next++ : -1;
}

void producer_ids_await(struct producer_ids *ids, struct producer_id_waiter *waiter)
{
    list_append(&ids->waiting, &waiter->link);
    serve_waiting(ids);
}

struct producer_ids *producer_ids_new(struct broker *broker)
{
    struct producer_ids *ids = memory_new(struct producer_ids);
    ids->broker = broker;
    list_init(&ids->waiting);
    ids->refill = (struct job){.run = run_refill, .done = end_refill};
    return ids;
}

void producer_ids_free(struct producer_ids *ids)
{
    free(ids);
}
