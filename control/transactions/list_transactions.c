/* ListTransactions. A helper matches a pattern against a copy of the ids, one request at a time. */
#include "common/wire/list_transactions.h"

#include "control/apis.h"
#include "control/groups/consumer_regex.h"
#include "control/tally.h"
#include "control/transactions/transaction.h"

/* Of the helper's own time, for all the ids of one request. */
#define MOST_MATCHING_NS (2 * SECOND_NS)

struct listing {
    struct job job;
    struct request *request;
    struct list_transactions_response response;
    struct error problem; /* with the pattern */
};

struct filter {
    bool states[STATUS_COUNT];
    struct int64_array producer_ids; /* sorted; none for all */
    int64_t duration_ms, now_ms;
};

static void refuse(struct request *request, enum kafka_error error)
{
    request_reply(request, &(struct list_transactions_response){.error_code = error});
}

static int id_order(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* Returns the names that are no state's, each once. */
static struct string_array choose_states(struct string_array names, bool *states,
                                         struct arena *arena)
{
    struct string_array unknown = {arena_array(arena, struct wire_string, names.count), 0};
    g_autoptr(GHashTable) seen = tally_new();
    for (int status = 0; status < STATUS_COUNT; status++)
        states[status] = names.count == 0;
    for (int32_t i = 0; i < names.count; i++) {
        int status = 0;
        while (status < STATUS_COUNT &&
               !wire_string_equal(names.items[i], wire_string_from(STATUS_NAMES[status])))
            status++;
        if (status < STATUS_COUNT)
            states[status] = true;
        else if (tally_add(seen, &names.items[i]) == 1)
            unknown.items[unknown.count++] = names.items[i];
    }
    return unknown;
}

static bool passes(const struct filter *filter, const struct transaction *transaction)
{
    return filter->states[transaction->status] &&
           (filter->duration_ms < 0 ||
            transaction->start_ms < filter->now_ms - filter->duration_ms) &&
           (filter->producer_ids.count == 0 ||
            bsearch(&transaction->producer_id, filter->producer_ids.items,
                    filter->producer_ids.count, sizeof(int64_t), id_order));
}

static enum kafka_error count_ids(struct coordinator *coordinator, int *count)
{
    *count = 0;
    for (int32_t i = 0; i < coordinator_shard_count(coordinator); i++) {
        void *state;
        enum kafka_error error = coordinator_at(coordinator, i, &state);
        if (error != ERR_NONE)
            return error == ERR_NOT_COORDINATOR ? ERR_COORDINATOR_NOT_AVAILABLE : error;
        *count += g_tree_nnodes(((const struct transaction_shard *)state)->by_id);
    }
    return ERR_NONE;
}

/* Applies every filter but the pattern. The ids are the transactions' own. */
static struct list_transactions_response gather(struct request *request)
{
    struct transactions *transactions = broker_of(request)->transactions;
    const struct list_transactions_request *body = request->body;
    int count;
    struct list_transactions_response response = {.error_code =
                                                      count_ids(transactions->coordinator, &count)};
    if (response.error_code != ERR_NONE)
        return response;
    transactions_write_additions(transactions);

    struct filter filter = {.producer_ids = body->producer_id_filters,
                            .duration_ms = body->duration_filter,
                            .now_ms = clock_wall_ms()};
    if (filter.producer_ids.count > 0)
        qsort(filter.producer_ids.items, filter.producer_ids.count, sizeof(int64_t), id_order);
    response.unknown_state_filters =
        choose_states(body->state_filters, filter.states, &request->arena);
    response.transactions.items =
        arena_array(&request->arena, struct list_transactions_response_transaction, count);
    for (int32_t i = 0; i < coordinator_shard_count(transactions->coordinator); i++) {
        void *state;
        coordinator_at(transactions->coordinator, i, &state);
        transaction_shard_for_each(node, (struct transaction_shard *)state) {
            const struct transaction *transaction = g_tree_node_value(node);
            if (passes(&filter, transaction))
                response.transactions.items[response.transactions.count++] =
                    (struct list_transactions_response_transaction){
                        transaction->id, transaction->producer_id,
                        wire_string_from(STATUS_NAMES[transaction->status])};
        }
    }
    return response;
}

/* An id is any text, so its characters count, not its bytes. */
static GRegex *compile(struct wire_string pattern, struct error *error)
{
    g_autoptr(GRegex) on_bytes = consumer_regex_new(pattern, error);
    if (!on_bytes)
        return NULL;
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are flags. */
    GRegexCompileFlags flags = G_REGEX_ANCHORED | G_REGEX_NO_AUTO_CAPTURE;
    GRegex *regex = g_regex_new(g_regex_get_pattern(on_bytes), flags, 0, NULL);
    if (!regex)
        error_set(error, "it is too large");
    return regex;
}

static enum regex_outcome match(const GRegex *regex, struct wire_string id)
{
    g_autofree char *text = g_utf8_make_valid(id.data, id.length);
    return consumer_regex_match(regex, text);
}

static int keep_matches(struct list_transactions_response_transaction_array *found,
                        struct wire_string pattern, struct error *error)
{
    uint64_t deadline_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + MOST_MATCHING_NS;
    g_autoptr(GRegex) regex = compile(pattern, error);
    if (!regex)
        return -1;
    int32_t kept = 0;
    for (int32_t i = 0; i < found->count; i++) {
        enum regex_outcome outcome = match(regex, found->items[i].transactional_id);
        if (outcome == REGEX_TOO_COSTLY || clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns)
            return error_set(error, "matching it takes too long");
        if (outcome == REGEX_MATCH)
            found->items[kept++] = found->items[i];
    }
    found->count = kept;
    return 0;
}

static void run_match(struct job *job)
{
    struct listing *listing = container_of(job, struct listing, job);
    const struct list_transactions_request *body = listing->request->body;
    if (listing->response.error_code == ERR_NONE &&
        keep_matches(&listing->response.transactions, body->transactional_id_pattern,
                     &listing->problem) < 0)
        listing->response.error_code = ERR_INVALID_REGULAR_EXPRESSION;
}

static void end_match(struct job *job);

static void start_match(struct transactions *transactions)
{
    struct request *request = g_queue_peek_head(&transactions->listings);
    struct listing *listing = arena_array(&request->arena, struct listing, 1);
    *listing = (struct listing){.job = {.run = run_match, .done = end_match},
                                .request = request,
                                .response = gather(request)};
    for (int32_t i = 0; i < listing->response.transactions.count; i++) {
        struct wire_string *id = &listing->response.transactions.items[i].transactional_id;
        id->data = arena_copy(&request->arena, id->data, id->length);
    }
    job_submit(&transactions->filtering.executor, &listing->job);
}

static void end_match(struct job *job)
{
    struct listing *listing = container_of(job, struct listing, job);
    struct transactions *transactions = broker_of(listing->request)->transactions;
    struct request *request = g_queue_pop_head(&transactions->listings);
    if (listing->response.error_code == ERR_INVALID_REGULAR_EXPRESSION) {
        log_limited(&transactions->lines, "refused a pattern of transactional ids: %s",
                    listing->problem.text);
        refuse(request, ERR_INVALID_REGULAR_EXPRESSION);
    } else {
        coordinator_reply(transactions->coordinator, request, &listing->response, refuse);
    }
    if (!g_queue_is_empty(&transactions->listings))
        start_match(transactions);
}

void list_transactions_handle(struct request *request)
{
    struct transactions *transactions = broker_of(request)->transactions;
    const struct list_transactions_request *body = request->body;
    if (body->transactional_id_pattern.length == 0) {
        struct list_transactions_response response = gather(request);
        coordinator_reply(transactions->coordinator, request, &response, refuse);
        return;
    }
    g_queue_push_tail(&transactions->listings, request);
    if (transactions->listings.length == 1)
        start_match(transactions);
}
