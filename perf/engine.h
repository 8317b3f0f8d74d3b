/* The load engine's loop, and its channels: connections that carry requests to a broker.
 *
 * One thread runs an engine and all that is built on it. Any fault of a channel fails the turn, and
 * the channel is then good only for closing.
 */
#pragma once

#include <signal.h>

#include "common/list.h"
#include "common/wire/api_versions.h"
#include "common/wire/frame.h"
#include "perf/transport.h"

enum {
    CHANNEL_MAX_REPLY_BYTES = 160 * MIB,
    ANY_VERSION = INT16_MAX,
    /* Between questions to a broker that is at work, so that asking does not slow it. */
    ENGINE_RETRY_MS = 10,
};

struct engine {
    struct transport *transport;
    uint64_t timeout_ns; /* how long a broker may keep us waiting */
    bool spins;          /* polls without sleeping */
    /* When it points at a value other than 0, turns fail. May be NULL. */
    const volatile sig_atomic_t *interrupted;
    /* Called at the end of each turn, to keep a load going during other calls. May be NULL. */
    int (*turned)(void *context, struct error *error);
    void *context;

    uint64_t now_ns;  /* when the last poll ended */
    uint64_t spun_ns; /* spent, in all, in spinning polls that found nothing */

    struct list channels, ready;
    uint64_t next_watch_ns;
    bool just_spun;
};

struct channel {
    /* Set by channel_select. Every request in flight is of this API and version. */
    struct wire_header header;
    /* Set by the user. Each reply is decoded into `reply`, and lasts until the channel's next.
     * `replied` may queue requests, which leave together once all that has arrived is handled. */
    void *reply;
    int (*replied)(struct channel *channel, struct error *error);
    uint32_t in_flight;

    struct engine *engine;
    struct stream *stream;
    struct list link, ready_link;
    struct api_versions_response_api_array versions;
    uint32_t next_id;
    uint64_t progress_ns; /* when bytes last moved, or the wait began */
    bool connected;
    struct output output;
    uint8_t *input;
    size_t input_start, input_end, input_capacity;
    struct arena arena;
    uint64_t first_arena[KIB];
};

void engine_init(struct engine *engine, struct transport *transport, uint64_t timeout_ns);

/* Waits a few milliseconds at most for news, and handles it. */
int engine_turn(struct engine *engine, struct error *error);

/* Turns it for that long. */
int engine_pause(struct engine *engine, uint64_t duration_ms, struct error *error);

/* Connects, and learns the broker's versions. Close the channel even if this fails. */
int channel_open(struct channel *channel, struct engine *engine, const struct address *peer,
                 struct error *error);

/* Harmless on a zeroed channel, and leaves it so. */
void channel_close(struct channel *channel);

/* Chooses the highest version from `lowest` to `highest` that both sides speak. Nothing may be in
 * flight. */
int channel_select(struct channel *channel, const struct wire_api *api, int lowest, int highest,
                   struct error *error);

/* Queues a request. */
void channel_queue(struct channel *channel, const void *request);

/* Queues a frame that wire_encode_request made with this channel's header, under a new correlation
 * id. All but its first bytes go by reference. */
void channel_queue_frame(struct channel *channel, struct output *frame);

/* Sends what is queued. `replied` need not call it. */
int channel_flush(struct channel *channel, struct error *error);

/* Sends one request, and turns the engine until `reply` is filled in. */
int channel_call(struct channel *channel, const void *request, void *reply, struct error *error);

/* Describes an error code in a reply, with the broker's own message if any. Returns -1. */
int channel_refusal(const struct channel *channel, int code, struct wire_string message,
                    struct error *error);
