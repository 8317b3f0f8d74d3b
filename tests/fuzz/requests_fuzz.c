/* The input is a run of requests for a whole broker, which runs in this process, on loopback.
 *
 * Each is made field by field (messages.h), and then perhaps damaged. A frame that does not decode
 * must close its connection. Any other gets that or a reply, which must decode, encode to the same
 * length, and hold only sound records. A bystander must be served throughout, and at the end the
 * broker must stop cleanly, with nothing leaked. It keeps state, so an input that fails may need
 * those before it.
 */
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "common/bytes.h"
#include "common/wire/apis.h"
#include "control/broker.h"
#include "tests/fuzz/messages.h"
#include "tests/unit/common/wire/frames.h"

enum { LINES = 2, MOST_STEPS = 24, PARKED_MS = 15, INPUTS_FOR_A_TOPIC = 100 };
enum choice { SECOND_LINE = 1, CHANGES_A_BYTE = 2, CUTS_SHORT = 4, RAW_BODY = 8 };

static pthread_t broker_thread;
static struct address address;
static int bystander, lines[LINES] = {-1, -1};
static struct uuid topic_id;
static int inputs_until_new_topics;

static void *run_broker(void *settings)
{
    struct error error;
    if (broker_run(settings, &error) < 0)
        require_failed(__FILE__, __LINE__, error.text);
    settings_free(settings);
    return NULL;
}

static void stop_broker(void)
{
    /* NOLINTNEXTLINE(bugprone-bad-signal-to-kill-thread,cert-pos44-c): it waits for this signal. */
    require(pthread_kill(broker_thread, SIGTERM) == 0 && pthread_join(broker_thread, NULL) == 0);
}

static int dial(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(TEMP_FAILURE_RETRY(connect(fd, &address.any, address_length(&address))) == 0);
    return fd;
}

static struct settings *make_settings(void)
{
    g_autofree char *cores = g_strdup_printf("worker.cores=%d,%d", sched_getcpu(), sched_getcpu());
    g_autofree char *folder = g_strdup_printf("log.dirs=%s/data", fuzz_scratch_folder());
    const char *overrides[] = {cores,
                               folder,
                               "listeners=PLAINTEXT://127.0.0.1:0",
                               "worker.spin.us=0",
                               "num.partitions=2",
                               "log.retention.check.interval.ms=100",
                               "log.cleaner.backoff.ms=100",
                               "log.cleaner.dedupe.buffer.size=1048576",
                               "log.segment.delete.delay.ms=0",
                               "offsets.topic.num.partitions=2",
                               "offsets.topic.segment.bytes=1048576",
                               "offsets.retention.minutes=1",
                               "offsets.retention.check.interval.ms=1000",
                               "group.initial.rebalance.delay.ms=0",
                               "group.min.session.timeout.ms=1",
                               "transaction.state.log.num.partitions=2",
                               "transaction.state.log.segment.bytes=1048576",
                               "transaction.abort.timed.out.transaction.cleanup.interval.ms=100",
                               "transaction.remove.expired.transaction.cleanup.interval.ms=1000",
                               "transactional.id.expiration.ms=1000"};
    struct settings_report report;
    struct settings *settings = settings_load(NULL, overrides, count_of(overrides), &report);
    if (!settings)
        require_failed(__FILE__, __LINE__, report.problems.lines[0]);
    settings_report_release(&report);
    return settings;
}

void fuzz_start(void)
{
    int ends[2];
    require(pipe(ends) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
    require(pthread_create(&broker_thread, NULL, run_broker, make_settings()) == 0);
    char ready_line[KIB] = "";
    require(read(ends[0], ready_line, sizeof ready_line - 1) > 0 && atexit(stop_broker) == 0);
    struct error error;
    uint16_t port = strtol(strrchr(ready_line, ':') + 1, NULL, 10);
    require(address_resolve(&address, "127.0.0.1", port, &error) == 0);
    bystander = dial();
}

static void send_frame(int fd, const uint8_t *frame, size_t length)
{
    uint8_t size[WIRE_SIZE_BYTES];
    store_be32(size, length);
    struct iovec parts[] = {{size, sizeof size}, {(void *)frame, length}};
    sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count_of(parts)}, MSG_NOSIGNAL);
}

static bool receive_bytes(int fd, uint8_t *into, size_t length)
{
    for (ssize_t count; length > 0; into += count, length -= count)
        if ((count = TEMP_FAILURE_RETRY(recv(fd, into, length, 0))) <= 0)
            return false;
    return true;
}

/* NULL when the broker closes the connection instead. */
static void *receive_reply(int fd, const struct wire_header *header, struct arena *arena)
{
    uint8_t size[WIRE_SIZE_BYTES];
    if (!receive_bytes(fd, size, sizeof size))
        return NULL;
    require(header);
    uint32_t length = load_be32(size);
    uint8_t *frame = arena_alloc(arena, length);
    void *body = arena_alloc(arena, header->api->response.size);
    struct error error;
    require(receive_bytes(fd, frame, length));
    require(wire_decode_response(frame, length, header, body, arena, &error) == 0);
    g_autoptr(GBytes) again = frames_encode(header, false, body);
    require(g_bytes_get_size(again) == length);
    return body;
}

static void *ask(const struct wire_api *api, const void *body, struct arena *arena)
{
    struct wire_header header = {.api = api, .version = api->max_version};
    g_autoptr(GBytes) frame = frames_encode(&header, true, body);
    send_frame(bystander, g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
    void *reply = receive_reply(bystander, &header, arena);
    require(reply);
    return reply;
}

static const struct metadata_response *list_topics(struct arena *arena)
{
    struct metadata_request everything = metadata_request_defaults();
    everything.topics.count = -1;
    return ask(&wire_metadata, &everything, arena);
}

static void renew_topics(struct arena *arena)
{
    const struct metadata_response *found = list_topics(arena);
    for (int32_t i = 0; i < found->topics.count; i++) {
        struct delete_topics_request_topic topic = {.name = found->topics.items[i].name};
        if (!found->topics.items[i].is_internal)
            ask(&wire_delete_topics, &(struct delete_topics_request){.topics = {&topic, 1}}, arena);
    }
    struct input usual = {};
    const struct create_topics_response *made =
        ask(&wire_create_topics, messages_make_request(&wire_create_topics, &usual, arena), arena);
    require(made->topics.count == 1 && made->topics.items[0].error_code == ERR_NONE);
    topic_id = made->topics.items[0].topic_id;
    inputs_until_new_topics = INPUTS_FOR_A_TOPIC;
}

static bool may_be_parked(const struct wire_api *api)
{
    return api == &wire_fetch || api == &wire_join_group || api == &wire_sync_group;
}

static bool changes_topics(const struct wire_api *api)
{
    return api == &wire_create_topics || api == &wire_delete_topics ||
           api == &wire_create_partitions || api == &wire_alter_configs ||
           api == &wire_incremental_alter_configs;
}

/* False when the line is of no further use. */
static bool exchange(int fd, const GByteArray *frame, struct arena *arena)
{
    send_frame(fd, frame->data, frame->len);
    struct wire_header header;
    struct error error;
    if (wire_decode_request_header(frame->data, frame->len, &header, &error) < 0)
        return receive_reply(fd, NULL, arena);
    const struct wire_api *api = header.api;
    void *body = arena_alloc(arena, api->request.size);
    if (wire_decode_request(frame->data, frame->len, &header, body, arena, &error) < 0)
        return receive_reply(fd, NULL, arena);

    if (changes_topics(api))
        inputs_until_new_topics = 0;
    if (api == &wire_produce && ((struct produce_request *)body)->acks == 0)
        return true;
    if (may_be_parked(api) && poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PARKED_MS) <= 0)
        return false;
    const void *reply = receive_reply(fd, &header, arena);
    if (reply)
        messages_study_reply(api, reply);
    return reply;
}

/* The first that is declared from a key on. */
static const struct wire_api *api_from(uint8_t key)
{
    while (!wire_api_find(key))
        key++;
    return wire_api_find(key);
}

/* A step is its choices, a key, how far its version is from the newest, a length, and that many
 * bytes for the fields. */
static void take_step(struct input *input, struct arena *arena)
{
    uint8_t choices = input_byte(input);
    const struct wire_api *api = api_from(input_byte(input) % 80);
    int age = input_byte(input) % (api->max_version - api->min_version + 1);
    struct wire_header header = {.api = api, .version = (int16_t)(api->max_version - age)};
    struct input fields = input_take(input, input_byte(input)), raw = fields;
    g_autoptr(GByteArray) frame = g_bytes_unref_to_array(
        frames_encode(&header, true, messages_make_request(api, &fields, arena)));
    if (choices & CUTS_SHORT)
        g_byte_array_set_size(frame, input_byte(&fields) % frame->len + 1);
    if (choices & RAW_BODY)
        g_byte_array_append(frame, raw.bytes, raw.length);
    if (choices & CHANGES_A_BYTE) {
        uint8_t *byte = &frame->data[input_byte(&fields) % frame->len];
        *byte ^= input_byte(&fields);
    }

    int *line = &lines[choices & SECOND_LINE];
    if (*line < 0)
        *line = dial();
    if (!exchange(*line, frame, arena)) {
        close(*line);
        *line = -1;
    }
}

void fuzz_one(struct input input)
{
    struct arena arena = {};
    if (inputs_until_new_topics-- == 0)
        renew_topics(&arena);
    messages_begin_input(topic_id);
    for (int i = 0; i < MOST_STEPS && input.length > 0; i++)
        take_step(&input, &arena);
    require(list_topics(&arena)->brokers.count == 1);
    arena_release(&arena);
}

enum { SEED_FIELDS = 24 };
#define STEP(key, age, ...) {0, (key), (age), SEED_FIELDS, __VA_ARGS__}
#define STORY(...)                                              \
    do {                                                        \
        const uint8_t steps[][4 + SEED_FIELDS] = {__VA_ARGS__}; \
        fuzz_add_seed(steps, sizeof steps);                     \
    } while (0)
#define USUAL(api) STEP(API_##api, 0)

void fuzz_make_seeds(void)
{
    for (int key = 0; key <= UINT8_MAX; key++)
        if (wire_api_find(key))
            STORY(USUAL(PRODUCE), STEP(key, 0));
    STORY(USUAL(FIND_COORDINATOR), USUAL(JOIN_GROUP), USUAL(JOIN_GROUP), USUAL(SYNC_GROUP),
          USUAL(HEARTBEAT), USUAL(OFFSET_COMMIT), USUAL(OFFSET_FETCH), USUAL(DESCRIBE_GROUPS),
          USUAL(LEAVE_GROUP), USUAL(OFFSET_DELETE), USUAL(DELETE_GROUPS));
    STORY(STEP(API_CONSUMER_GROUP_HEARTBEAT, 1, [13] = 4), USUAL(CONSUMER_GROUP_HEARTBEAT),
          USUAL(CONSUMER_GROUP_DESCRIBE), USUAL(JOIN_GROUP), USUAL(LIST_GROUPS));
    STORY(USUAL(INIT_PRODUCER_ID), STEP(API_ADD_PARTITIONS_TO_TXN, 2),
          STEP(API_PRODUCE, 2, [12] = 2), USUAL(ADD_OFFSETS_TO_TXN), USUAL(TXN_OFFSET_COMMIT),
          USUAL(DESCRIBE_PRODUCERS), USUAL(DESCRIBE_TRANSACTIONS), USUAL(END_TXN), USUAL(FETCH),
          USUAL(FETCH));
}
