#include "tests/fuzz/messages.h"

#include <stdio.h>

#include "common/clock.h"
#include "storage/batch_builder.h"

enum { TEXT_BYTES = 64, MOST_ITEMS = 3, SHORT_MS = 5, SESSION_MS = 200 };

/* A subscription of the classic consumer protocol, to the usual topic. */
static const char subscription[] = "\0\0\0\0\0\1\0\1" MESSAGES_TOPIC "\xff\xff\xff\xff";

static struct knowledge {
    char owner[TEXT_BYTES]; /* the name of the group, and the transactional id */
    char member_id[TEXT_BYTES];
    struct uuid topic_id;
    int64_t generation, producer_id, producer_epoch, session_id, session_epoch;
    int32_t sequence;
} known;

struct making {
    struct input *input;
    struct arena *arena;
    const char *list; /* the name of the array that the field is in */
};

const struct shape *messages_shape(const struct wire_api *api, bool is_request)
{
    const struct reflected_message *message = reflection_messages();
    while (message->api != api || message->is_request != is_request)
        message++;
    return message->shape;
}

void messages_begin_input(struct uuid topic_id)
{
    static int count;
    known = (struct knowledge){.topic_id = topic_id, .producer_id = -1, .producer_epoch = -1};
    snprintf(known.owner, sizeof known.owner, "owner-%d", count++);
}

/* `names` has a space before and after each. */
static bool is_one_of(const char *name, const char *names)
{
    for (const char *at = names; (at = strstr(at, name)); at++)
        if (at[-1] == ' ' && at[strlen(name)] == ' ')
            return true;
    return false;
}

static int64_t *known_number(const char *name)
{
    if (is_one_of(name, " generation_id member_epoch "))
        return &known.generation;
    if (is_one_of(name, " producer_id "))
        return &known.producer_id;
    if (is_one_of(name, " producer_epoch "))
        return &known.producer_epoch;
    return is_one_of(name, " session_id ") ? &known.session_id : NULL;
}

static int64_t usual_number(const struct shape_field *field)
{
    const char *name = field->name;
    if (known_number(name))
        return *known_number(name);
    if (is_one_of(name, " session_epoch "))
        return known.session_id ? ++known.session_epoch : 0;
    if (is_one_of(name, " session_timeout_ms transaction_timeout_ms timeout_ms "))
        return SESSION_MS;
    if (is_one_of(name, " rebalance_timeout_ms "))
        return SHORT_MS;
    if (is_one_of(name, " acks num_partitions replication_factor "))
        return -1;
    if (is_one_of(name, " type "))
        return 2; /* the resource is a topic */
    return is_one_of(name, " max_bytes ") ? MIB : field->options.default_value;
}

static void make_number(struct making making, const struct shape_field *field, void *value)
{
    static const int64_t edges[] = {INT16_MAX, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    enum { STEPS = 16, SMALL = 32, EDGES = 48 };
    int8_t choice = (int8_t)input_byte(making.input);
    int64_t number = choice >= 0 && choice < STEPS ? (uint64_t)usual_number(field) + choice
                     : choice < SMALL              ? choice % STEPS
                     : choice < EDGES              ? edges[choice % count_of(edges)]
                                                   : (int64_t)input_number(making.input, 8);
    if (field->shape->kind == SHAPE_BOOLEAN)
        number &= 1;
    number = (int64_t)htole64(number);
    memcpy(value, &number, field->shape->size);
}

static struct wire_string usual_string(struct making making, const struct shape_field *field)
{
    const char *name = field->name;
    if (is_one_of(name, " group_id group_ids groups key keys transactional_id transactional_ids "))
        return wire_string_from(known.owner);
    if (is_one_of(name, " member_id "))
        return wire_string_from(known.member_id);
    if (is_one_of(name, " protocol_type "))
        return wire_string_from("consumer");
    if (is_one_of(name, " metadata assignment "))
        return (struct wire_string){subscription, sizeof subscription - 1};
    if (is_one_of(making.list, " configs "))
        return wire_string_from(is_one_of(name, " name ") ? "retention.ms" : "1");
    return wire_string_from(field->options.null_by_default ? NULL : MESSAGES_TOPIC);
}

static struct wire_string make_string(struct making making, const struct shape_field *field)
{
    static const char *const words[] = {NULL,
                                        "",
                                        "b",
                                        "1",
                                        "100",
                                        "-1",
                                        ".*",
                                        "range",
                                        "uniform",
                                        "Stable",
                                        "Ongoing",
                                        "classic",
                                        "__consumer_offsets",
                                        "__transaction_state",
                                        "cleanup.policy",
                                        "compact",
                                        "delete",
                                        "compression.type",
                                        "zstd",
                                        "segment.ms",
                                        "max.message.bytes",
                                        "log.retention.ms",
                                        "message.timestamp.type",
                                        "LogAppendTime",
                                        "flush.messages",
                                        "durability",
                                        "replica"};
    uint8_t choice = input_byte(making.input);
    if (choice == 0)
        return usual_string(making, field);
    if (choice <= INT8_MAX)
        return wire_string_from(words[(choice - 1) % count_of(words)]);
    struct input raw = input_take(making.input, choice % TEXT_BYTES);
    return (struct wire_string){(const char *)raw.bytes, (int32_t)raw.length};
}

static struct slice make_records(struct making making)
{
    enum { IDEMPOTENT = 1, TRANSACTIONAL = 2, REPEATED = 4, DAMAGED = 8, KEYLESS = 16 };
    uint8_t choices = input_byte(making.input);
    enum packing packing = input_byte(making.input) % PACKING_COUNT;
    struct batch_builder builder = {};
    batch_builder_add(&builder, &(struct batch_record){clock_wall_ms(),
                                                       choices & KEYLESS ? NULL : "k", 1, "v", 1});
    struct batch_producer producer = {known.producer_id, (int16_t)known.producer_epoch,
                                      choices & REPEATED ? known.sequence - 1 : known.sequence++,
                                      choices & TRANSACTIONAL ? BATCH_TRANSACTIONAL : 0};
    uint8_t *plain =
        batch_builder_finish(&builder, choices & (IDEMPOTENT | TRANSACTIONAL) ? &producer : NULL);
    g_autoptr(GByteArray) batch = fuzz_pack_batch(plain, batch_size(plain), packing);
    free(plain);
    if (choices & DAMAGED) {
        uint8_t *byte = &batch->data[input_byte(making.input) % batch->len];
        *byte = input_byte(making.input);
        fuzz_seal_batch(batch->data, batch->len);
    }
    return (struct slice){
        .data = memcpy(arena_alloc(making.arena, batch->len), batch->data, batch->len),
        .length = batch->len,
        .fd = -1};
}

static void make_field(struct making making, struct shape_field field, void *value);

static void make_array(struct making making, struct shape_field field, struct any_array *array)
{
    bool is_rare =
        is_one_of(field.name, " assignments forgotten_topics state_filters states types ");
    array->count = (input_byte(making.input) + !is_rare + 1) % (MOST_ITEMS + 2) - 1;
    field.shape = field.shape->item;
    field.options = (struct wire_field){};
    array->items = arena_alloc(making.arena, MOST_ITEMS * field.shape->size);
    making.list = field.name;
    for (int32_t i = 0; i < array->count; i++)
        make_field(making, field, array->items + i * field.shape->size);
}

static void make_field(struct making making, struct shape_field field, void *value)
{
    switch (field.shape->kind) {
    case SHAPE_UUID:
        *(struct uuid *)value = known.topic_id;
        ((struct uuid *)value)->bytes[0] ^= input_byte(making.input) & 1;
        break;
    case SHAPE_STRING:
        *(struct wire_string *)value = make_string(making, &field);
        break;
    case SHAPE_RECORDS:
        *(struct slice *)value = make_records(making);
        break;
    case SHAPE_STRUCT:
        for (const struct shape_field *inner = field.shape->fields(); inner->name; inner++)
            make_field(making, *inner, (uint8_t *)value + inner->offset);
        break;
    case SHAPE_ARRAY:
        make_array(making, field, value);
        break;
    case SHAPE_POINTER:
        *(void **)value = NULL;
        break;
    default:
        make_number(making, &field, value);
    }
}

void *messages_make_request(const struct wire_api *api, struct input *input, struct arena *arena)
{
    void *body = arena_alloc(arena, api->request.size);
    make_field((struct making){input, arena, "body"},
               (struct shape_field){.name = "body", .shape = messages_shape(api, true)}, body);
    return body;
}

static void check_records(struct slice records)
{
    int64_t offset = 0;
    while (records.length > 0) {
        const uint8_t *batch = records.data;
        require(records.length >= BATCH_HEADER_BYTES && batch_size(batch) <= records.length);
        require(batch_crc_matches(batch) && batch_base_offset(batch) >= offset);
        offset = batch_next_offset(batch);
        slice_advance(&records, batch_size(batch));
    }
}

static void study(const char *name, const struct shape *shape, const void *value)
{
    const struct any_array *array = value;
    const struct wire_string *text = value;
    if (shape->kind == SHAPE_STRUCT) {
        for (const struct shape_field *field = shape->fields(); field->name; field++)
            study(field->name, field->shape, (const uint8_t *)value + field->offset);
    } else if (shape->kind == SHAPE_ARRAY) {
        for (int32_t i = 0; i < array->count; i++)
            study(name, shape->item, array->items + i * shape->item->size);
    } else if (shape->kind == SHAPE_RECORDS) {
        check_records(*(const struct slice *)value);
    } else if (shape->kind == SHAPE_SIGNED && known_number(name)) {
        json_t *number = reflection_to_json(shape, value);
        if (json_integer_value(number) >= 0)
            *known_number(name) = json_integer_value(number);
        json_decref(number);
    } else if (is_one_of(name, " member_id ") && text->length > 0) {
        snprintf(known.member_id, sizeof known.member_id, "%.*s", WIRE_STRING_ARGUMENTS(*text));
    }
}

void messages_study_reply(const struct wire_api *api, const void *body)
{
    study("body", messages_shape(api, false), body);
}
