/* A request, from its frame to its reply.
 *
 * Its handler runs on the connection's worker or on the control thread, and has the request to
 * itself until it ends it, then or later, with exactly one of the calls below.
 */
#pragma once

#include "common/wire/frame.h"
#include "dataplane/catalog.h"
#include "dataplane/frames.h"

/* No broker has more, and a request that names more is refused. */
enum { MOST_PARTITIONS = 100000 };

struct request;
struct admission;

struct handler {
    const struct wire_api *api;
    void (*handle)(struct request *request);
    bool on_control_thread;
    /* It may run beside others of its API on a connection. Any other request runs alone. */
    bool overlaps;
};

/* The APIs that the broker serves. */
struct handlers {
    const struct handler *by_key; /* with gaps, whose `api` is NULL */
    int count;
    void *control; /* for the handlers on the control thread */
    /* On the control thread, with `control`; see dataplane/transactions.h. */
    void (*admit)(void *control, struct admission *admission);
};

enum request_state { REQUEST_RUNNING, REQUEST_REPLIED, REQUEST_NO_REPLY, REQUEST_REFUSED };

struct request {
    struct wire_header header;
    void *body; /* the API's request struct; it and the frame last until the request ends */
    struct arena arena;
    const struct listener_settings *listener;

    /* For handlers on a worker. */
    struct worker *worker;
    const struct catalog *catalog;
    struct connection *connection;
    void *handler_state;
    bool holds_back_others; /* meanwhile no later request may start, though its API overlaps */
    void (*hurry)(struct request *request);    /* if set: asks for the reply without more waiting */
    void (*clean_up)(struct request *request); /* if set: runs once the reply is encoded */

    /* The connection's own. */
    struct list link;
    enum request_state state;
    const struct handler *handler;
    struct frame frame;
    size_t charged_bytes;
    struct catalog_view *view;
    const void *response;
    struct output encoded; /* in place of `response` */
    const char *refusal;
    enum request_state outcome; /* on the way back from the control thread */
    struct message message;
    alignas(ARENA_ALIGNMENT) uint8_t first_bytes[];
};

/* Ends it with the API's response struct. On a worker that, and all it points to, must be in the
 * request's arena or catalog, not in its frame; the control thread encodes it at once. */
void request_reply(struct request *request, const void *response);

/* On the control thread: encodes a reply, but does not end the request. A later call sends that
 * reply, or ends the request in one of the other ways. */
void request_hold_reply(struct request *request, const void *response);
void request_send_held_reply(struct request *request);

void request_end_silently(struct request *request);

/* Ends it by closing the connection, after the replies before it. The reason goes to the log. */
void request_refuse(struct request *request, const char *reason);

/* The client's address as Kafka writes it, such as "/127.0.0.1", in the request's arena. */
struct wire_string request_client_host(struct request *request);

/* For a request that is to wait long on the control thread: gives up its frame, arena and catalog,
 * and so its body and client id, so that it holds no memory that other clients need. */
void request_lighten(struct request *request);

/* On a worker, for a request that is to wait long: gives up its frame, and so the strings and
 * records of its body. */
static inline void request_release_frame(struct request *request)
{
    frame_release(&request->frame);
}

/* On a worker, for a handler that has allocated much since `handle` returned. */
void request_charge_present_size(struct request *request);

/* The rest is for the connection. */

struct request *request_new(struct connection *connection, const struct wire_header *header,
                            const struct handler *handler);

/* Decodes a frame, which it takes over, and starts its handler. */
void request_start(struct request *request, struct frame frame);

/* Appends the reply of a request that has one. False when that is too large to send. */
bool request_encode_reply(struct request *request, struct output *output);
void request_free(struct request *request);
