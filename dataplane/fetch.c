/* Fetch. Each partition's owner turns an offset into a slice of a segment, and the reply refers to
 * those slices, so no record is copied here.
 *
 *   reading    Every owner is asked once, in waves; when the reply is full, for offsets alone. With
 *              enough bytes, or an error, that is the reply.
 *   waiting    Otherwise each is asked again, and keeps the question until it has more to read.
 *   recalling  Once there is enough, or time is up, those still away are called back.
 */
#include "dataplane/connection.h"
#include "dataplane/data_apis.h"
#include "dataplane/fetch_session.h"
#include "dataplane/partition.h"
#include "storage/log_transactions.h"

enum {
    FIRST_VERSION_WITH_STORAGE_ERROR = 6,
    PARTS_IN_A_WAVE = 64,
};

enum fetch_stage { FETCH_READING, FETCH_WAITING, FETCH_RECALLING };

/* One partition's share. */
struct part {
    /* The owner's, while it is away. */
    struct operation operation;
    int64_t offset;
    uint32_t max_bytes;
    bool offsets_only;
    bool read_committed;
    bool may_wait;
    struct log_read read;
    struct log_committed committed;
    struct log_offsets offsets;

    /* The requester's. */
    struct fetch *fetch;
    struct fetch_target *target;
    struct topic_match match;
    const struct placement *placement;
    bool away;
    uint32_t counted_bytes;

    /* Goes to the owner behind the operation, and always comes back. */
    struct message recall;
};

struct fetch {
    struct request *request;
    struct fetch_plan plan;
    struct part *parts;
    enum fetch_stage stage;
    int asked;  /* parts, in the reading stage */
    int slices; /* each keeps a file open */
    int away;   /* operations and recalls */
    int64_t available_bytes;
    bool failed;
    int32_t min_bytes;
    uint32_t max_bytes;
    struct timer deadline;
    struct fetch_response response;
};

/* Where what the fetch may read ends, among the log's bytes. */
static uint64_t end_bytes(const struct part *part, const struct log_offsets *offsets)
{
    return part->read_committed ? offsets->stable_bytes : offsets->readable_bytes;
}

static int read_at_owner(struct operation *operation)
{
    struct part *part = container_of(operation, struct part, operation);
    struct log *log = operation->partition->log;
    const struct log_offsets *offsets = log_offsets(log);
    if (part->may_wait && end_bytes(part, offsets) == end_bytes(part, &part->offsets))
        return partition_watch(operation);
    part->may_wait = false;
    slice_release(&part->read.records);
    part->offsets = *offsets;
    if (part->offsets_only)
        return ERR_NONE;
    if (part->read_committed)
        return log_read_committed(log, part->offset, part->max_bytes, &part->read,
                                  &part->committed);
    return log_read(log, part->offset, part->max_bytes, &part->read);
}

/* A slice ends with its segment, but what lies beyond counts towards min_bytes. */
static uint32_t available_bytes(const struct part *part)
{
    if (part->read.records.length == 0)
        return 0;
    uint64_t readable = end_bytes(part, &part->offsets) - part->read.readable_from;
    return greatest(least(readable, part->max_bytes), part->read.records.length);
}

static struct fetch_response_abort_array list_aborts(const struct part *part)
{
    const struct abort_list *aborts = &part->committed.aborts;
    struct fetch_response_abort *items =
        arena_array(&part->fetch->request->arena, struct fetch_response_abort, aborts->count);
    for (uint32_t i = 0; i < aborts->count; i++)
        items[i] =
            (struct fetch_response_abort){aborts->all[i].producer_id, aborts->all[i].first_offset};
    return (struct fetch_response_abort_array){items, (int32_t)aborts->count};
}

/* `room` is what is left of the reply. The reply's first batch goes whole, whatever the limits. */
static struct fetch_response_partition answer_for(const struct part *part, uint32_t room,
                                                  bool first)
{
    const struct request *request = part->fetch->request;
    struct fetch_response_partition answer = fetch_response_partition_defaults();
    answer.index = part->target->index;
    answer.error_code = part->operation.error;
    answer.high_watermark = -1;
    if (!part->read_committed)
        answer.aborted_transactions.count = -1;
    if (answer.error_code == ERR_KAFKA_STORAGE_ERROR &&
        request->header.version < FIRST_VERSION_WITH_STORAGE_ERROR)
        answer.error_code = ERR_NOT_LEADER_OR_FOLLOWER;
    if (answer.error_code != ERR_NONE)
        return answer;

    answer.high_watermark = part->offsets.high_watermark;
    answer.last_stable_offset = part->offsets.last_stable;
    answer.log_start_offset = part->offsets.start;
    uint32_t limit = least(room, part->max_bytes);
    if (part->read.records.length > 0 && (first || part->read.first_batch_bytes <= limit)) {
        answer.records = part->read.records;
        answer.records.length =
            least(answer.records.length, greatest(limit, part->read.first_batch_bytes));
        if (part->read_committed)
            answer.aborted_transactions = list_aborts(part);
    }
    return answer;
}

static bool same_topic(const struct fetch_target *a, const struct fetch_target *b)
{
    return uuid_equal(a->topic_id, b->topic_id) && wire_string_equal(a->name, b->name);
}

static void reply(struct fetch *fetch)
{
    struct request *request = fetch->request;
    int count = fetch->plan.count;
    struct fetch_response_topic_array *topics = &fetch->response.topics;
    topics->items = arena_array(&request->arena, struct fetch_response_topic, count);
    struct fetch_response_partition *answer =
        arena_array(&request->arena, struct fetch_response_partition, count);

    const struct fetch_target *previous = NULL;
    uint32_t sent_bytes = 0;
    for (struct part *part = fetch->parts; part < fetch->parts + count; part++) {
        *answer = answer_for(part, fetch->max_bytes - least(sent_bytes, fetch->max_bytes),
                             sent_bytes == 0);
        sent_bytes += answer->records.length;
        if (!fetch_plan_report(&fetch->plan, part->target, answer))
            continue;
        if (!previous || !same_topic(previous, part->target))
            topics->items[topics->count++] = (struct fetch_response_topic){
                .name = request_keep_name(request, part->match, part->target->name),
                .topic_id = part->target->topic_id,
                .partitions.items = answer};
        topics->items[topics->count - 1].partitions.count++;
        previous = part->target;
        answer++;
    }
    request_reply(request, &fetch->response);
}

static void release_slices(struct request *request)
{
    struct fetch *fetch = request->handler_state;
    for (int i = 0; i < fetch->plan.count; i++) {
        slice_release(&fetch->parts[i].read.records);
        log_committed_release(&fetch->parts[i].committed);
    }
}

static void send_part(struct part *part, bool may_wait)
{
    part->may_wait = may_wait;
    part->away = true;
    part->fetch->away++;
    operation_submit(&part->operation, part->fetch->request->worker, part->placement);
}

static bool is_full(const struct fetch *fetch)
{
    return fetch->available_bytes >= greatest(fetch->max_bytes, 1U) ||
           (uint32_t)fetch->slices > fetch->request->worker->max_open_files / 4;
}

static bool has_enough(const struct fetch *fetch)
{
    return fetch->failed || is_full(fetch) || fetch->available_bytes >= fetch->min_bytes;
}

static void count_return(struct fetch *fetch);

static void recall_returned(struct message *message)
{
    count_return(container_of(message, struct part, recall)->fetch);
}

static void recall_at_owner(struct message *message)
{
    struct part *part = container_of(message, struct part, recall);
    struct worker *owner = part->placement->partition->worker;
    if (part->operation.watching)
        part->may_wait = false;
    partition_stop_watching(&part->operation);
    message->deliver = recall_returned;
    worker_send(owner, part->operation.requester, message);
}

static void stop_waiting(struct fetch *fetch)
{
    struct worker *worker = fetch->request->worker;
    bool waiting = fetch->stage == FETCH_WAITING;
    fetch->stage = FETCH_RECALLING;
    if (!waiting)
        return;
    timer_stop(&worker->loop.timers, &fetch->deadline);
    fetch->away++;
    for (struct part *part = fetch->parts; part < fetch->parts + fetch->plan.count; part++) {
        if (!part->away)
            continue;
        fetch->away++;
        part->recall.deliver = recall_at_owner;
        worker_send(worker, part->placement->owner, &part->recall);
    }
    count_return(fetch);
}

static void deadline_expired(struct timer *timer)
{
    stop_waiting(container_of(timer, struct fetch, deadline));
}

static void hurry(struct request *request)
{
    stop_waiting(request->handler_state);
}

/* Each pass over the parts counts as one more away, since a local part may return at once. */
static void start_waiting(struct fetch *fetch)
{
    struct loop *loop = &fetch->request->worker->loop;
    const struct fetch_request *body = fetch->request->body;
    fetch->stage = FETCH_WAITING;
    /* Every topic is known, or it would not wait, so the catalog has the names. */
    for (int i = 0; !fetch->plan.session && i < fetch->plan.count; i++)
        fetch->parts[i].target->name = fetch->parts[i].match.topic->key;
    request_release_frame(fetch->request);
    timer_start(&loop->timers, &fetch->deadline, loop->now_ns + body->max_wait_ms * MILLISECOND_NS);
    fetch->away++;
    for (int i = 0; i < fetch->plan.count && fetch->stage == FETCH_WAITING; i++)
        send_part(&fetch->parts[i], true);
    count_return(fetch);
}

static void part_returned(struct operation *operation)
{
    struct part *part = container_of(operation, struct part, operation);
    struct fetch *fetch = part->fetch;
    part->away = false;
    fetch->failed |= operation->error != ERR_NONE;
    uint32_t bytes = available_bytes(part);
    fetch->available_bytes += (int64_t)bytes - part->counted_bytes;
    fetch->slices += (bytes > 0) - (part->counted_bytes > 0);
    part->counted_bytes = bytes;

    if (fetch->stage == FETCH_WAITING && has_enough(fetch))
        stop_waiting(fetch);
    else if (fetch->stage == FETCH_WAITING)
        send_part(part, true);
    count_return(fetch);
}

static void read_wave(struct fetch *fetch)
{
    const struct request *request = fetch->request;
    bool by_id = request->header.version >= FETCH_FIRST_VERSION_WITH_TOPIC_IDS;
    const struct fetch_request *body = request->body;
    struct topic_match match = {};
    int first = fetch->asked;
    bool offsets_only = is_full(fetch);
    fetch->asked =
        offsets_only ? fetch->plan.count : least(first + PARTS_IN_A_WAVE, fetch->plan.count);
    for (int i = first; i < fetch->asked; i++) {
        struct fetch_target *target = fetch->plan.targets[i];
        if (i == first || !same_topic(target, fetch->plan.targets[i - 1]))
            match = catalog_match(request->catalog, by_id, target->name, target->topic_id);
        struct part *part = &fetch->parts[i];
        *part = (struct part){.operation = {.run = read_at_owner,
                                            .returned = part_returned,
                                            .leader_epoch = target->leader_epoch},
                              .offset = target->offset,
                              .max_bytes =
                                  least((uint32_t)greatest(target->max_bytes, 0), fetch->max_bytes),
                              .offsets_only = offsets_only,
                              .read_committed = body->isolation_level == READ_COMMITTED,
                              .fetch = fetch,
                              .target = target,
                              .match = match};
        part->operation.error = topic_match_partition(match, target->index, &part->placement);
        if (part->placement)
            send_part(part, false);
        else
            fetch->failed = true;
    }
}

static void count_return(struct fetch *fetch)
{
    while (fetch->away == 1 && fetch->asked < fetch->plan.count)
        read_wave(fetch);
    if (--fetch->away > 0)
        return;
    const struct fetch_request *body = fetch->request->body;
    if (fetch->stage == FETCH_READING && !has_enough(fetch) && body->max_wait_ms > 0 &&
        fetch->plan.count > 0)
        start_waiting(fetch);
    else
        reply(fetch);
}

void fetch_handle(struct request *request)
{
    const struct fetch_request *body = request->body;
    if (request_refused_for_size(request, body->topics))
        return;

    struct fetch_plan plan = fetch_plan_make(request, &request->connection->fetch_session);
    int32_t max_bytes =
        greatest(least(body->max_bytes, request->worker->settings->max_fetch_bytes), 0);
    struct fetch *fetch = arena_array(&request->arena, struct fetch, 1);
    *fetch = (struct fetch){.request = request,
                            .plan = plan,
                            .parts = arena_array(&request->arena, struct part, plan.count),
                            .min_bytes = body->min_bytes,
                            .away = 1,
                            .max_bytes = max_bytes,
                            .deadline.expired = deadline_expired,
                            .response = {.error_code = plan.error, .session_id = plan.session_id}};
    request->handler_state = fetch;
    request->hurry = hurry;
    request->clean_up = release_slices;
    count_return(fetch);
}
