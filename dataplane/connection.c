/* A connection is freed in the send phase and nowhere else, so no callback outlives it. */
#include "dataplane/connection.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/bytes.h"
#include "common/memory.h"
#include "dataplane/fetch_session.h"

enum {
    MOST_RUNNING_REQUESTS = 256,
    MOST_UNSENT_BYTES = 64 * KIB,
    /* Reading stops at the first, and so does starting requests at the second. */
    READ_BYTES_IN_A_TURN = 512 * KIB,
    WORK_BYTES_IN_A_TURN = 4 * MIB,
    /* While others wait for memory, one that holds some must send this many bytes, and this part
     * of what it holds, in this time. */
    STALL_BYTES = 64 * KIB,
    STALL_PARTS = 16,
    STALL_SECONDS = 3,
    CLOSE_WATCH_MS = 250,
    /* While memory is tight, one that holds more runs a request at a time. */
    MODEST_BYTES = 64 * KIB,
    /* Writes that outlive their connections may hold this part of the holdings' limit. */
    ORPHAN_PARTS = 4,
};

static void hurry_requests(struct connection *connection)
{
    list_for_each(link, &connection->requests) {
        struct request *request = container_of(link, struct request, link);
        if (request->hurry)
            request->hurry(request);
    }
}

static void stop_reading(struct connection *connection)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    connection->state = CONNECTION_FINISHING;
    task_cancel(&connection->read_task);
    frames_release(&connection->frames);
    hurry_requests(connection);
    loop_defer(&connection->worker->loop, PHASE_SEND, &connection->send_task);
}

/* Closing a connection frees nothing of its writes that wait for the disk. So while such orphans
 * hold much, no write starts, or clients that give up and come back would add to them for ever. */
static bool has_many_orphans(const struct worker *worker)
{
    return worker->orphan_bytes > worker->holdings.limit_bytes / ORPHAN_PARTS;
}

static void leave_orphans(struct connection *connection)
{
    list_for_each(link, &connection->requests) {
        const struct request *request = container_of(link, struct request, link);
        if (request->handler->overlaps)
            connection->orphan_bytes += request->charged_bytes;
    }
    connection->worker->orphan_bytes += connection->orphan_bytes;
}

static void forget_orphans(const struct connection *connection)
{
    struct worker *worker = connection->worker;
    bool had_many = has_many_orphans(worker);
    worker->orphan_bytes -= connection->orphan_bytes;
    if (!had_many || has_many_orphans(worker))
        return;
    list_for_each(link, &worker->connections) {
        struct connection *other = container_of(link, struct connection, link);
        if (other->state == CONNECTION_OPEN && other->held_back)
            loop_defer(&worker->loop, PHASE_READ, &other->read_task);
    }
}

static void close_stream(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    stop_reading(connection);
    connection->state = CONNECTION_CLOSED;
    stream_close(connection->stream);
    connection->stream = NULL;
    output_release(&connection->output);
    leave_orphans(connection);
    holdings_leave(&connection->worker->holdings, &connection->holder);
    timer_stop(&connection->worker->loop.timers, &connection->watchdog);
    loop_defer(&connection->worker->loop, PHASE_SEND, &connection->send_task);
}

PRINTF_LIKE(2)
static void refuse(struct connection *connection, const char *format, ...)
{
    char reason[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    log_limited(&connection->worker->bad_client_lines, "closing the connection from %s: %s",
                address_format(&connection->stream->peer).text, reason);
    stop_reading(connection);
}

/* Unlike a close, it leaves nothing for the transport to deliver. */
static void cut_off(struct connection *connection)
{
    if (output_length(&connection->output) > 0 ||
        output_length(stream_undelivered(connection->stream)) > 0)
        stream_abandon(connection->stream);
    close_stream(connection);
}

static void charge_buffers(struct connection *connection)
{
    size_t bytes = frames_free_bytes(&connection->frames) +
                   output_memory_bytes(&connection->output) + connection->output.room +
                   output_memory_bytes(stream_undelivered(connection->stream));
    holdings_charge(&connection->worker->holdings, &connection->holder,
                    &connection->buffers_charge_bytes, bytes);
}

/* And not we for it. */
static bool waits_for_us(const struct connection *connection)
{
    return connection->request_count > 0 ||
           (connection->state == CONNECTION_OPEN && connection->held_back &&
            output_length(&connection->output) == 0);
}

static void review(struct holder *holder)
{
    struct connection *connection = container_of(holder, struct connection, holder);
    bool has_unsent = output_length(&connection->output) > 0;
    if (!has_unsent)
        output_release(&connection->output);
    charge_buffers(connection);
    bool waits = has_unsent || !waits_for_us(connection);
    holder->waiting_since_ns = waits ? connection->active_at_ns : NEVER_NS;
}

static void evict(struct holder *holder)
{
    struct connection *connection = container_of(holder, struct connection, holder);
    refuse(connection, "its requests and replies hold %zu bytes, and memory.limit.bytes is reached",
           holder->bytes);
    cut_off(connection);
}

const struct holder_operations connection_holder_operations = {review, evict};

static void refuse_size(struct connection *connection, uint32_t size)
{
    uint8_t start[sizeof size];
    store_be32(start, size);
    if (memcmp(start, "\x16\x03", 2) == 0)
        refuse(connection, "it speaks TLS to a PLAINTEXT listener");
    else if (memcmp(start, "GET ", 4) == 0 || memcmp(start, "POST", 4) == 0)
        refuse(connection, "it speaks HTTP to a Kafka listener");
    else
        refuse(connection, "a request of %u bytes is over socket.request.max.bytes (%d)", size,
               connection->worker->settings->max_request_bytes);
}

static struct request *newest_request(const struct connection *connection)
{
    return connection->request_count
               ? container_of(connection->requests.previous, struct request, link)
               : NULL;
}

static bool may_start(const struct connection *connection, const struct handler *handler)
{
    if (output_length(&connection->output) > MOST_UNSENT_BYTES ||
        (handler->overlaps && has_many_orphans(connection->worker)))
        return false;
    const struct request *newest = newest_request(connection);
    if (!newest)
        return true;
    if (connection->holder.bytes > MODEST_BYTES &&
        holdings_are_tight(&connection->worker->holdings))
        return false;
    return handler->overlaps && newest->handler == handler && newest->state != REQUEST_REFUSED &&
           !newest->holds_back_others && connection->request_count < MOST_RUNNING_REQUESTS;
}

/* False when the frame has to wait, or is refused. */
static bool start_request(struct connection *connection, const struct frame *frame)
{
    const struct handlers *handlers = connection->worker->dataplane->handlers;
    struct wire_header header;
    struct error error;
    if (wire_decode_request_header(frame->bytes, frame->length, &header, &error) < 0) {
        refuse(connection, "%s", error.text);
        return false;
    }
    if (header.api->key >= handlers->count || !handlers->by_key[header.api->key].api) {
        refuse(connection, "%s is not served", header.api->name);
        return false;
    }
    const struct handler *handler = &handlers->by_key[header.api->key];
    connection->held_back = !may_start(connection, handler);
    if (connection->held_back) {
        /* No read will find the end of the stream while a long poll is in the way. */
        if (stream_peer_has_closed(connection->stream))
            hurry_requests(connection);
        return false;
    }

    struct request *request = request_new(connection, &header, handler);
    list_append(&connection->requests, &request->link);
    connection->request_count++;
    connection->progress_at_ns = connection->worker->loop.now_ns;
    frames_take(&connection->frames, frame);
    request_start(request, *frame);
    return true;
}

/* Starts the frames that are here. True when it wants more. */
static bool start_requests(struct connection *connection)
{
    for (;;) {
        struct frame frame;
        enum frame_state state = frames_peek(&connection->frames, &frame);
        if (state == FRAME_BAD_SIZE)
            refuse_size(connection, frame.length);
        if (state != FRAME_READY)
            return state == FRAME_INCOMPLETE;
        if (!start_request(connection, &frame))
            return false;
        if (connection->turn_bytes >= WORK_BYTES_IN_A_TURN) {
            loop_defer(&connection->worker->loop, PHASE_READ, &connection->read_task);
            return false;
        }
    }
}

static bool keeps_files_open(const struct connection *connection)
{
    return connection->output.file_length || stream_undelivered(connection->stream)->file_length;
}

/* Only the watchdog learns that a transport has delivered what it held. */
static bool needs_close_watch(const struct connection *connection)
{
    return connection->state == CONNECTION_FINISHING || frames_budget_bytes(&connection->frames) ||
           keeps_files_open(connection);
}

static void set_watchdog(struct connection *connection)
{
    struct loop *loop = &connection->worker->loop;
    int64_t idle_ms = connection->worker->settings->connection_idle_ms;
    uint64_t deadline_ns = NEVER_NS;
    if (idle_ms >= 0 && (uint64_t)idle_ms < NEVER_NS / 2 / MILLISECOND_NS)
        deadline_ns = connection->active_at_ns + greatest(idle_ms, 1) * MILLISECOND_NS;
    connection->watched_closely = needs_close_watch(connection);
    if (connection->watched_closely)
        deadline_ns = least(deadline_ns, loop->now_ns + CLOSE_WATCH_MS * MILLISECOND_NS);
    timer_start(&loop->timers, &connection->watchdog, deadline_ns);
}

/* Bytes that wait to be read show that it was the worker that stalled. */
static bool has_stalled(const struct connection *connection)
{
    const struct worker *worker = connection->worker;
    return worker->loop.now_ns - connection->progress_at_ns >= STALL_SECONDS * SECOND_NS &&
           frames_budget_bytes(&connection->frames) && budget_is_contended(&worker->frame_budget) &&
           list_is_empty(&connection->read_task.link);
}

static bool hoards_files(const struct connection *connection)
{
    const struct worker *worker = connection->worker;
    return worker->loop.now_ns - connection->sent_at_ns >= STALL_SECONDS * SECOND_NS &&
           keeps_files_open(connection) && descriptors_are_tight(&worker->dataplane->descriptors);
}

static void give_up_waiting(struct budget_claim *claim)
{
    struct connection *connection = container_of(claim, struct connection, frames.claim);
    refuse(connection, "it has waited for memory behind clients that stall (memory.limit.bytes)");
}

static void watchdog_expired(struct timer *timer)
{
    struct connection *connection = container_of(timer, struct connection, watchdog);
    struct worker *worker = connection->worker;
    uint64_t now_ns = worker->loop.now_ns;
    int64_t idle_ms = worker->settings->connection_idle_ms;
    if (connection->state == CONNECTION_FINISHING)
        loop_defer(&worker->loop, PHASE_SEND, &connection->send_task);
    if (hoards_files(connection)) {
        refuse(connection, "it does not read its records, and too many files are open");
        cut_off(connection);
    } else if (waits_for_us(connection)) {
        connection->active_at_ns = now_ns;
        if (has_stalled(connection))
            hurry_requests(connection);
        set_watchdog(connection);
    } else if (idle_ms >= 0 &&
               (now_ns - connection->active_at_ns) / MILLISECOND_NS >= (uint64_t)idle_ms) {
        cut_off(connection);
    } else if (has_stalled(connection)) {
        refuse(connection, "it has stalled while others wait for memory (memory.limit.bytes)");
        cut_off(connection);
        budget_note_stall(&worker->frame_budget, STALL_SECONDS * SECOND_NS, give_up_waiting);
    } else {
        set_watchdog(connection);
    }
}

static void note_progress(struct connection *connection, size_t held_bytes, size_t read_bytes)
{
    connection->progress_bytes += read_bytes;
    size_t needed_bytes = greatest(held_bytes / STALL_PARTS, (size_t)STALL_BYTES);
    if (held_bytes && connection->progress_bytes < needed_bytes)
        return;
    connection->progress_bytes = 0;
    connection->progress_at_ns = connection->worker->loop.now_ns;
}

static void read_requests(struct task *task)
{
    struct connection *connection = container_of(task, struct connection, read_task);
    struct loop *loop = &connection->worker->loop;
    size_t held_bytes = frames_budget_bytes(&connection->frames), read_bytes = 0;
    for (connection->turn_bytes = 0; start_requests(connection);) {
        if (connection->turn_bytes >= READ_BYTES_IN_A_TURN) {
            loop_defer(loop, PHASE_READ, task);
            break;
        }
        ssize_t count = frames_fill(&connection->frames, connection->stream);
        if (count == STREAM_ENDED)
            stop_reading(connection);
        else if (count == STREAM_BROKEN)
            close_stream(connection);
        if (count <= 0)
            break;
        connection->turn_bytes += count;
        read_bytes += count;
        connection->active_at_ns = loop->now_ns;
    }
    if (connection->state != CONNECTION_OPEN)
        return;
    note_progress(connection, held_bytes, read_bytes);
    charge_buffers(connection);
    if (!connection->watched_closely && needs_close_watch(connection))
        set_watchdog(connection);
}

/* After a refusal nothing more is sent, since a gap in the replies would mislead the client. */
static void collect_replies(struct connection *connection)
{
    struct request *request;
    while ((request = list_first(&connection->requests, struct request, link)) &&
           request->state != REQUEST_RUNNING) {
        list_shift(&connection->requests);
        connection->request_count--;
        if (connection->state != CONNECTION_CLOSED && !connection->refused) {
            if (request->state == REQUEST_REPLIED &&
                !request_encode_reply(request, &connection->output))
                request->refusal = "the reply is too large to send";
            connection->refused = request->refusal != NULL;
            if (connection->refused)
                refuse(connection, "%s", request->refusal);
        }
        request_free(request);
    }
}

static void connection_free(struct connection *connection)
{
    task_cancel(&connection->send_task);
    list_remove(&connection->link);
    forget_orphans(connection);
    fetch_session_close(&connection->fetch_session);
    connection->worker->connection_count--;
    if (!connection->listener->on_dpdk_port)
        connection->worker->dataplane->socket_count--;
    if (connection->drain)
        worker_call_end(connection->drain);
    free(connection);
}

/* What a transport holds after a close is not counted, so it must be little. But a stop does not
 * wait for a client that is slow to read. */
static void try_to_finish(struct connection *connection)
{
    if (connection->request_count > 0)
        return;
    bool all_sent = output_length(&connection->output) == 0;
    if (connection->drain || (all_sent && output_memory_bytes(stream_undelivered(
                                              connection->stream)) <= MOST_UNSENT_BYTES))
        close_stream(connection);
}

static void send_output(struct connection *connection)
{
    struct loop *loop = &connection->worker->loop;
    uint64_t unsent = output_length(&connection->output);
    if (!stream_send(connection->stream, &connection->output)) {
        close_stream(connection);
        return;
    }
    uint64_t left = output_length(&connection->output);
    charge_buffers(connection);
    if (left < unsent)
        connection->active_at_ns = connection->sent_at_ns = loop->now_ns;
    if (!connection->watched_closely && needs_close_watch(connection))
        set_watchdog(connection);

    if (connection->state == CONNECTION_FINISHING)
        try_to_finish(connection);
    else if (connection->held_back)
        loop_defer(loop, PHASE_READ, &connection->read_task);
}

static void send_replies(struct task *task)
{
    struct connection *connection = container_of(task, struct connection, send_task);
    collect_replies(connection);
    if (connection->state != CONNECTION_CLOSED)
        send_output(connection);
    if (connection->state == CONNECTION_CLOSED && connection->request_count == 0)
        connection_free(connection);
}

void connection_reconsider(struct connection *connection)
{
    loop_defer(&connection->worker->loop, PHASE_SEND, &connection->send_task);
}

static void stream_ready(void *context)
{
    struct connection *connection = context;
    struct loop *loop = &connection->worker->loop;
    if (connection->state == CONNECTION_OPEN)
        loop_defer(loop, PHASE_READ, &connection->read_task);
    if (output_length(&connection->output) > 0)
        loop_defer(loop, PHASE_SEND, &connection->send_task);
}

void connection_open(struct worker *worker, struct stream *stream,
                     const struct listener_settings *listener)
{
    struct connection *connection = memory_new(struct connection);
    connection->worker = worker;
    connection->stream = stream;
    connection->peer = stream->peer;
    connection->listener = listener;
    task_init(&connection->read_task, read_requests);
    task_init(&connection->send_task, send_replies);
    frames_init(&connection->frames, &worker->frame_budget, &connection->read_task,
                worker->settings->max_request_bytes);
    list_init(&connection->requests);
    list_append(&worker->connections, &connection->link);
    worker->connections_served++;
    holdings_join(&worker->holdings, &connection->holder);

    connection->watchdog.expired = watchdog_expired;
    connection->active_at_ns = worker->loop.now_ns;
    set_watchdog(connection);
    stream->ready = stream_ready;
    stream->context = connection;
    stream_ready(connection);
}

void connections_drain(struct worker_call *call)
{
    struct worker *worker = call->worker;
    worker->draining = true;
    list_for_each(link, &worker->connections) {
        struct connection *connection = container_of(link, struct connection, link);
        connection->drain = worker_call_extend(call);
        stop_reading(connection);
        loop_defer(&worker->loop, PHASE_SEND, &connection->send_task);
    }
    worker_call_end(call);
}
