#include "dataplane/request.h"

#include "common/memory.h"
#include "dataplane/connection.h"

/* Holds all of a request for one partition, so that takes one allocation. */
enum { FIRST_ALLOCATION_BYTES = 1536 };

struct request *request_new(struct connection *connection, const struct wire_header *header,
                            const struct handler *handler)
{
    struct worker *worker = connection->worker;
    struct request *request = memory_alloc(FIRST_ALLOCATION_BYTES);
    *request = (struct request){.header = *header,
                                .listener = connection->listener,
                                .worker = worker,
                                .catalog = worker->catalog->catalog,
                                .connection = connection,
                                .handler = handler,
                                .view = catalog_view_retain(worker->catalog)};
    arena_init(&request->arena, request->first_bytes, FIRST_ALLOCATION_BYTES - sizeof *request);
    return request;
}

static void charge(struct request *request, size_t bytes)
{
    holdings_charge(&request->worker->holdings, &request->connection->holder,
                    &request->charged_bytes, bytes);
}

void request_charge_present_size(struct request *request)
{
    charge(request, FIRST_ALLOCATION_BYTES + frame_free_bytes(&request->frame) +
                        request->arena.heap_bytes + output_memory_bytes(&request->encoded));
}

/* On the connection's worker. */
static void finish(struct request *request, enum request_state outcome)
{
    require(request->state == REQUEST_RUNNING);
    request->state = outcome;
    request->hurry = NULL;
    /* At once, so that the next read gets memory that is still in the cache. */
    frame_release(&request->frame);
    request_charge_present_size(request);
    connection_reconsider(request->connection);
}

static void arrive_back(struct message *message)
{
    struct request *request = container_of(message, struct request, message);
    finish(request, request->outcome);
}

static void end(struct request *request, enum request_state outcome)
{
    if (!request->handler->on_control_thread) {
        finish(request, outcome);
        return;
    }
    request->outcome = outcome;
    request->message.deliver = arrive_back;
    mailbox_send(dataplane_mailbox(request->worker->dataplane), request->worker->index,
                 &request->message);
}

void request_hold_reply(struct request *request, const void *response)
{
    output_release(&request->encoded);
    bool fits = wire_encode_response(&request->encoded, &request->header, response);
    request->refusal = fits ? NULL : "the reply is too large to send";
}

void request_send_held_reply(struct request *request)
{
    end(request, request->refusal ? REQUEST_REFUSED : REQUEST_REPLIED);
}

void request_reply(struct request *request, const void *response)
{
    if (request->handler->on_control_thread) {
        request_hold_reply(request, response);
        request_send_held_reply(request);
    } else {
        request->response = response;
        end(request, REQUEST_REPLIED);
    }
}

void request_end_silently(struct request *request)
{
    end(request, REQUEST_NO_REPLY);
}

void request_refuse(struct request *request, const char *reason)
{
    request->refusal = reason;
    end(request, REQUEST_REFUSED);
}

struct wire_string request_client_host(struct request *request)
{
    struct address_text host = address_format_host(&request->connection->peer);
    return wire_string_from(arena_printf(&request->arena, "/%s", host.text));
}

/* What only the connection's worker may release. */
struct ballast {
    struct message message;
    struct frame frame;
    struct catalog_view *view;
};

static void drop_ballast(struct message *message)
{
    struct ballast *ballast = container_of(message, struct ballast, message);
    frame_release(&ballast->frame);
    catalog_view_release(ballast->view);
    free(ballast);
}

void request_lighten(struct request *request)
{
    require(request->handler->on_control_thread && request->view);
    struct ballast *ballast = memory_new(struct ballast);
    *ballast = (struct ballast){{.deliver = drop_ballast}, request->frame, request->view};
    mailbox_send(dataplane_mailbox(request->worker->dataplane), request->worker->index,
                 &ballast->message);
    request->frame = (struct frame){};
    request->view = NULL;
    request->catalog = NULL;
    request->body = NULL;
    request->header.client_id = wire_string_from(NULL);
    arena_release(&request->arena);
}

static void arrive_at_control(struct message *message)
{
    struct request *request = container_of(message, struct request, message);
    request->handler->handle(request);
}

void request_start(struct request *request, struct frame frame)
{
    struct worker *worker = request->worker;
    struct error error;
    request->frame = frame;
    request->body = arena_alloc(&request->arena, request->header.api->request.size);
    if (wire_decode_request(frame.bytes, frame.length, &request->header, request->body,
                            &request->arena, &error) < 0) {
        request->refusal = arena_printf(&request->arena, "%s", error.text);
        finish(request, REQUEST_REFUSED);
    } else if (request->handler->on_control_thread) {
        request_charge_present_size(request);
        request->message.deliver = arrive_at_control;
        worker_send(worker, dataplane_control_index(worker->dataplane), &request->message);
    } else {
        request->handler->handle(request);
        request_charge_present_size(request);
    }
}

bool request_encode_reply(struct request *request, struct output *output)
{
    if (request->response)
        return wire_encode_response(output, &request->header, request->response);
    output_move(output, &request->encoded);
    return true;
}

void request_free(struct request *request)
{
    charge(request, 0);
    if (request->clean_up)
        request->clean_up(request);
    if (request->handler->on_control_thread)
        output_release(&request->encoded);
    if (request->view)
        catalog_view_release(request->view);
    arena_release(&request->arena);
    free(request);
}
