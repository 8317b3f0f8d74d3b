/* The load engine's loop and channels.
 *
 * A turn polls once. Each channel with news then costs one read and one write as a rule, however
 * many replies and requests they carry.
 */
#include "perf/engine.h"

#include <sched.h>

#include "common/bytes.h"
#include "common/clock.h"
#include "common/kafka_error.h"
#include "common/memory.h"

enum {
    SLEEP_MS = 5,
    WATCH_EVERY_MS = 50,
    FIRST_INPUT_BYTES = 32 * KIB,
    /* Up to this much of a frame is copied, so that small frames in a row are one slice. */
    COPIED_HEAD_BYTES = 512,
    CORRELATION_ID_POSITION = 8,
};

static const char CLIENT_ID[] = "millrace-bench";

static struct address_text peer_of(const struct channel *channel)
{
    return address_format(&channel->stream->peer);
}

static int lost(const struct channel *channel, ssize_t status, struct error *error)
{
    if (!channel->connected && status == STREAM_BROKEN)
        return error_set(error, "cannot connect to %s; is a broker listening there?",
                         peer_of(channel).text);
    return error_set(error, "%s closed the connection during %s; see the broker's log",
                     peer_of(channel).text, channel->header.api->name);
}

int channel_flush(struct channel *channel, struct error *error)
{
    uint64_t queued = output_length(&channel->output);
    if (queued == 0)
        return 0;
    if (!stream_send(channel->stream, &channel->output))
        return lost(channel, STREAM_BROKEN, error);
    if (output_length(&channel->output) < queued) {
        channel->connected = true;
        channel->progress_ns = channel->engine->now_ns;
    }
    return 0;
}

static int handle_reply(struct channel *channel, const uint8_t *frame, size_t size,
                        struct error *error)
{
    if (channel->in_flight == 0)
        return error_set(error, "%s sent a reply to no request", peer_of(channel).text);
    arena_release(&channel->arena);
    arena_init(&channel->arena, channel->first_arena, sizeof channel->first_arena);
    channel->header.correlation_id = (channel->next_id - channel->in_flight--) & INT32_MAX;
    if (wire_decode_response(frame, size, &channel->header, channel->reply, &channel->arena,
                             error) < 0)
        return error_wrap(error, "%s", peer_of(channel).text);
    return channel->replied ? channel->replied(channel, error) : 0;
}

/* Leaves room for the rest of a frame of `frame_bytes` that starts at `input_start`. */
static void make_room(struct channel *channel, size_t frame_bytes)
{
    size_t held = channel->input_end - channel->input_start;
    if (held == 0 || channel->input_start + frame_bytes > channel->input_capacity) {
        memmove(channel->input, channel->input + channel->input_start, held);
        channel->input_start = 0;
        channel->input_end = held;
    }
    /* With some to spare, the read that ends a frame is short, and no further one is tried. */
    if (frame_bytes > channel->input_capacity) {
        channel->input_capacity = frame_bytes + FIRST_INPUT_BYTES;
        channel->input = memory_resize(channel->input, channel->input_capacity, 1);
    }
}

static int handle_input(struct channel *channel, struct error *error)
{
    for (;;) {
        const uint8_t *frame = channel->input + channel->input_start;
        size_t held = channel->input_end - channel->input_start;
        size_t size = held >= WIRE_SIZE_BYTES ? load_be32(frame) : 0;
        if (size > CHANNEL_MAX_REPLY_BYTES)
            return error_set(error,
                             "%s does not answer in Kafka's protocol; is it a PLAINTEXT "
                             "listener?",
                             peer_of(channel).text);
        if (held < WIRE_SIZE_BYTES + size) {
            make_room(channel, WIRE_SIZE_BYTES + size);
            return 0;
        }
        channel->input_start += WIRE_SIZE_BYTES + size;
        if (handle_reply(channel, frame + WIRE_SIZE_BYTES, size, error) < 0)
            return -1;
        if (channel->input_start < channel->input_end && channel->in_flight == 0)
            return error_set(error, "%s sent more than it was asked for", peer_of(channel).text);
    }
}

static int serve(struct channel *channel, struct error *error)
{
    for (;;) {
        ssize_t count = stream_read(channel->stream, channel->input + channel->input_end,
                                    channel->input_capacity - channel->input_end);
        if (count == 0)
            return channel_flush(channel, error);
        if (count < 0)
            return lost(channel, count, error);
        channel->input_end += count;
        channel->progress_ns = channel->engine->now_ns;
        if (handle_input(channel, error) < 0)
            return -1;
    }
}

static int watch_for_silence(struct engine *engine, struct error *error)
{
    engine->next_watch_ns = engine->now_ns + WATCH_EVERY_MS * MILLISECOND_NS;
    list_for_each(link, &engine->channels) {
        const struct channel *channel = container_of(link, struct channel, link);
        if (channel->in_flight && engine->now_ns - channel->progress_ns > engine->timeout_ns)
            return error_set(error,
                             "%s has not answered %s for %g s; see the broker's log, or "
                             "raise --timeout",
                             peer_of(channel).text,
                             channel->connected ? channel->header.api->name : "a connection",
                             (double)engine->timeout_ns / SECOND_NS);
    }
    return 0;
}

void engine_init(struct engine *engine, struct transport *transport, uint64_t timeout_ns)
{
    *engine =
        (struct engine){.transport = transport, .timeout_ns = timeout_ns, .now_ns = clock_now_ns()};
    list_init(&engine->channels);
    list_init(&engine->ready);
}

int engine_turn(struct engine *engine, struct error *error)
{
    if (engine->interrupted && *engine->interrupted)
        return error_set(error, "interrupted");

    uint64_t before_ns = engine->spins && !engine->just_spun ? clock_now_ns() : engine->now_ns;
    engine->transport->poll(engine->transport, engine->spins ? 0 : SLEEP_MS);
    engine->just_spun = engine->spins && list_is_empty(&engine->ready);
    if (engine->just_spun)
        sched_yield(); /* the broker may share this core */
    engine->now_ns = clock_now_ns();
    if (engine->just_spun)
        engine->spun_ns += engine->now_ns - before_ns;

    for (struct channel *channel; (channel = list_pop(&engine->ready, struct channel, ready_link));)
        if (serve(channel, error) < 0)
            return -1;
    if (engine->turned && engine->turned(engine->context, error) < 0)
        return -1;
    return engine->now_ns >= engine->next_watch_ns ? watch_for_silence(engine, error) : 0;
}

int engine_pause(struct engine *engine, uint64_t duration_ms, struct error *error)
{
    for (uint64_t end_ns = engine->now_ns + duration_ms * MILLISECOND_NS; engine->now_ns < end_ns;)
        if (engine_turn(engine, error) < 0)
            return -1;
    return 0;
}

static void note_ready(void *context)
{
    struct channel *channel = context;
    if (list_is_empty(&channel->ready_link))
        list_append(&channel->engine->ready, &channel->ready_link);
}

/* Version 0 tells all that is needed here, and every broker has it. */
static int learn_versions(struct channel *channel, struct error *error)
{
    struct api_versions_request request = api_versions_request_defaults();
    struct api_versions_response reply = {};
    channel->header =
        (struct wire_header){.api = &wire_api_versions, .client_id = wire_string_from(CLIENT_ID)};
    if (channel_call(channel, &request, &reply, error) < 0)
        return -1;
    if (reply.error_code)
        return channel_refusal(channel, reply.error_code, (struct wire_string){}, error);

    channel->versions.count = reply.api_keys.count;
    channel->versions.items = memory_zeroed(reply.api_keys.count, sizeof *reply.api_keys.items);
    for (int32_t i = 0; i < reply.api_keys.count; i++)
        channel->versions.items[i] = reply.api_keys.items[i];
    return 0;
}

int channel_open(struct channel *channel, struct engine *engine, const struct address *peer,
                 struct error *error)
{
    *channel = (struct channel){.engine = engine};
    channel->stream = engine->transport->connect(engine->transport, peer, error);
    if (!channel->stream)
        return -1;
    channel->stream->ready = note_ready;
    channel->stream->context = channel;
    channel->input = memory_alloc(FIRST_INPUT_BYTES);
    channel->input_capacity = FIRST_INPUT_BYTES;
    list_init(&channel->ready_link);
    list_append(&engine->channels, &channel->link);
    return learn_versions(channel, error);
}

void channel_close(struct channel *channel)
{
    if (!channel->stream)
        return;
    stream_close(channel->stream);
    list_remove(&channel->link);
    list_remove(&channel->ready_link);
    output_release(&channel->output);
    arena_release(&channel->arena);
    free(channel->input);
    free(channel->versions.items);
    *channel = (struct channel){};
}

int channel_select(struct channel *channel, const struct wire_api *api, int lowest, int highest,
                   struct error *error)
{
    require(channel->in_flight == 0);
    lowest = greatest(lowest, (int)api->min_version);
    highest = least(highest, (int)api->max_version);
    for (int32_t i = 0; i < channel->versions.count; i++) {
        const struct api_versions_response_api *offer = &channel->versions.items[i];
        if (offer->api_key == api->key && offer->min_version <= highest &&
            offer->max_version >= lowest) {
            channel->header.api = api;
            channel->header.version = least(highest, (int)offer->max_version);
            return 0;
        }
    }
    return error_set(error, "%s offers no version of %s from %d to %d", peer_of(channel).text,
                     api->name, lowest, highest);
}

static int32_t start_request(struct channel *channel)
{
    if (channel->in_flight++ == 0)
        channel->progress_ns = channel->engine->now_ns;
    return channel->next_id++ & INT32_MAX;
}

void channel_queue(struct channel *channel, const void *request)
{
    channel->header.correlation_id = start_request(channel);
    require(wire_encode_request(&channel->output, &channel->header, request));
}

void channel_queue_frame(struct channel *channel, struct output *frame)
{
    int count;
    const struct slice *slices = output_slices(frame, &count);
    struct slice first = slices[0];
    uint32_t head_bytes = least(first.length, (uint32_t)COPIED_HEAD_BYTES);
    uint8_t *head = memcpy(output_extend(&channel->output, head_bytes), first.data, head_bytes);
    store_be32(head + CORRELATION_ID_POSITION, start_request(channel));

    slice_advance(&first, head_bytes);
    output_add_slice(&channel->output, &first);
    for (int i = 1; i < count; i++)
        output_add_slice(&channel->output, &slices[i]);
}

int channel_call(struct channel *channel, const void *request, void *reply, struct error *error)
{
    require(channel->in_flight == 0 && !channel->replied);
    channel->reply = reply;
    channel->engine->now_ns = clock_now_ns();
    channel_queue(channel, request);
    int status = channel_flush(channel, error);
    while (status == 0 && channel->in_flight)
        status = engine_turn(channel->engine, error);
    channel->reply = NULL;
    return status;
}

int channel_refusal(const struct channel *channel, int code, struct wire_string message,
                    struct error *error)
{
    const char *name = kafka_error_name(code);
    return error_set(error, "%s refused %s with error %d (%s)%s%.*s", peer_of(channel).text,
                     channel->header.api->name, code, name ? name : "see Kafka's list of codes",
                     message.length ? ": " : "", WIRE_STRING_ARGUMENTS(message));
}
