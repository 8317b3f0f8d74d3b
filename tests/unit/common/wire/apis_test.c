/* What holds for every version of every declared message, on seeded values. */
#include <setjmp.h>
#include <stdarg.h>

#include "tests/unit/common/wire/frames.h"
#include "tests/unit/common/wire/reflection.h"

#include <cmocka.h>

enum { SEEDS = 4, MOST_ITEMS = 3, MOST_BYTES = 12, LONG_BYTES = 200, DAMAGES = 50 };

/* One message in one version, with seeded values. */
struct sample {
    const struct reflected_message *message;
    struct wire_header header;
    GRand *random;
    struct arena arena;
    void *body;
    GBytes *frame;
};

static bool one_in(struct sample *sample, int count)
{
    return g_rand_int_range(sample->random, 0, count) == 0;
}

static void fill_bytes(struct sample *sample, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = g_rand_int(sample->random);
}

static struct wire_string random_string(struct sample *sample)
{
    int length = one_in(sample, 20) ? LONG_BYTES : g_rand_int_range(sample->random, 0, MOST_BYTES);
    char *data = arena_alloc(&sample->arena, length);
    fill_bytes(sample, data, length);
    return (struct wire_string){data, length};
}

static void fill(struct sample *sample, const struct shape *shape, void *value, bool null);

static void fill_struct(struct sample *sample, const struct shape *shape, uint8_t *value)
{
    shape->reset(value);
    int version = sample->header.version;
    for (const struct shape_field *field = shape->fields(); field->name; field++) {
        if (!wire_field_exists(field->options, version) ||
            (field->options.tagged && one_in(sample, 3)))
            continue;
        fill(sample, field->shape, value + field->offset,
             wire_field_sends_null(field->options, version) && one_in(sample, 3));
    }
}

static uint8_t *random_items(struct sample *sample, const struct shape *item, int count)
{
    uint8_t *items = arena_alloc(&sample->arena, count * item->size);
    for (int i = 0; i < count; i++)
        fill(sample, item, items + i * item->size, false);
    return items;
}

static void fill(struct sample *sample, const struct shape *shape, void *value, bool null)
{
    struct wire_string string = null ? wire_string_from(NULL) : random_string(sample);
    int count = g_rand_int_range(sample->random, 0, MOST_ITEMS + 1);
    switch (shape->kind) {
    case SHAPE_BOOLEAN:
        *(bool *)value = one_in(sample, 2);
        break;
    case SHAPE_STRING:
        *(struct wire_string *)value = string;
        break;
    case SHAPE_RECORDS:
        *(struct slice *)value =
            (struct slice){.data = (const uint8_t *)string.data, .length = string.length};
        break;
    case SHAPE_STRUCT:
        fill_struct(sample, shape, value);
        break;
    case SHAPE_ARRAY:
        *(struct any_array *)value =
            (struct any_array){random_items(sample, shape->item, count), null ? -1 : count};
        break;
    case SHAPE_POINTER:
        *(void **)value = count ? random_items(sample, shape->item, 1) : NULL;
        break;
    default:
        fill_bytes(sample, value, shape->size);
    }
}

static void check_sample(const struct reflected_message *message, int version, int seed,
                         void (*check)(struct sample *sample))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(version * SEEDS + seed);
    struct sample sample = {.message = message, .random = random};
    sample.header = (struct wire_header){.api = message->api,
                                         .version = version,
                                         .correlation_id = (int32_t)g_rand_int(random),
                                         .client_id = random_string(&sample)};
    sample.body = random_items(&sample, message->shape, 1);
    sample.frame = frames_encode(&sample.header, message->is_request, sample.body);
    check(&sample);
    g_bytes_unref(sample.frame);
    arena_release(&sample.arena);
}

static void check_all(void (*check)(struct sample *sample))
{
    assert_non_null(reflection_messages()->api);
    for (const struct reflected_message *message = reflection_messages(); message->api; message++)
        for (int version = message->api->min_version; version <= message->api->max_version;
             version++)
            for (int seed = 0; seed < SEEDS; seed++)
                check_sample(message, version, seed, check);
}

/* The body, or NULL. It starts as rubbish, so a field that decoding leaves unset shows. */
static void *decode(struct sample *sample, GBytes *frame, struct error *error)
{
    size_t size = sample->message->shape->size;
    void *body = memset(arena_alloc(&sample->arena, size), 0x5a, size);
    struct wire_header header = sample->header;
    bool is_request = sample->message->is_request;
    return frames_decode(frame, &header, is_request, body, &sample->arena, error) ? NULL : body;
}

static void assert_decodes_to_its_values(struct sample *sample, GBytes *frame)
{
    struct error error;
    void *body = decode(sample, frame, &error);
    if (!body)
        fail_msg("%s", error.text);
    json_auto_t *sent = reflection_to_json(sample->message->shape, sample->body);
    json_auto_t *received = reflection_to_json(sample->message->shape, body);
    if (!json_equal(sent, received))
        fail_msg("%s v%d: sent %s, received %s", sample->header.api->name, sample->header.version,
                 json_dumps(sent, 0), json_dumps(received, 0));
}

static void check_round_trip(struct sample *sample)
{
    assert_decodes_to_its_values(sample, sample->frame);
}

static void decoding_returns_what_was_encoded(void **)
{
    check_all(check_round_trip);
}

static void check_absent_fields(struct sample *sample)
{
    const struct shape *shape = sample->message->shape;
    for (const struct shape_field *field = shape->fields(); field->name; field++)
        if (!wire_field_exists(field->options, sample->header.version))
            fill(sample, field->shape, (uint8_t *)sample->body + field->offset, false);
    g_autoptr(GBytes) frame =
        frames_encode(&sample->header, sample->message->is_request, sample->body);
    assert_true(g_bytes_equal(frame, sample->frame));
}

static void fields_that_a_version_lacks_are_not_sent(void **)
{
    check_all(check_absent_fields);
}

static void check_truncations(struct sample *sample)
{
    size_t size;
    const void *bytes = g_bytes_get_data(sample->frame, &size);
    for (size_t length = 1; length < size; length++) {
        g_autoptr(GBytes) cut = g_bytes_new(bytes, length);
        struct error error = {};
        assert_null(decode(sample, cut, &error));
        assert_true(strstr(error.text, "frame"));
    }
}

static void every_truncation_is_refused(void **)
{
    check_all(check_truncations);
}

static void check_trailing_bytes(struct sample *sample)
{
    GByteArray *bytes = g_bytes_unref_to_array(g_bytes_ref(sample->frame));
    g_byte_array_append(bytes, (const uint8_t *)"\1\2\3", 3);
    g_autoptr(GBytes) longer = g_byte_array_free_to_bytes(bytes);
    assert_decodes_to_its_values(sample, longer);
}

static void bytes_after_the_body_are_ignored(void **)
{
    check_all(check_trailing_bytes);
}

static void check_damage(struct sample *sample)
{
    size_t size;
    const void *intact = g_bytes_get_data(sample->frame, &size);
    /* Past a request's key and version, so that the body stays of the same type. */
    int first = sample->message->is_request ? 2 * sizeof(int16_t) : 0;
    for (int i = 0; i < DAMAGES; i++) {
        uint8_t *bytes = g_memdup2(intact, size);
        fill_bytes(sample, bytes + g_rand_int_range(sample->random, first, (int)size), 1);
        g_autoptr(GBytes) damaged = g_bytes_new_take(bytes, size);
        struct error error = {};
        void *body = decode(sample, damaged, &error);
        if (body) {
            g_autoptr(GBytes) again =
                frames_encode(&sample->header, sample->message->is_request, body);
            assert_non_null(decode(sample, again, &error));
        } else {
            assert_non_null(strstr(error.text, sample->header.api->name));
        }
    }
}

static void a_damaged_frame_is_explained_or_decodes_to_a_sound_message(void **)
{
    check_all(check_damage);
}

static void every_declared_api_is_found_by_its_key(void **)
{
    for (const struct reflected_message *message = reflection_messages(); message->api; message++) {
        const struct wire_api *api = message->api;
        assert_ptr_equal(wire_api_find(api->key), api);
        assert_int_equal(message->is_request ? api->request.size : api->response.size,
                         message->shape->size);
    }
    assert_null(wire_api_find(-1));
    assert_null(wire_api_find(INT16_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoding_returns_what_was_encoded),
        cmocka_unit_test(fields_that_a_version_lacks_are_not_sent),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(bytes_after_the_body_are_ignored),
        cmocka_unit_test(a_damaged_frame_is_explained_or_decodes_to_a_sound_message),
        cmocka_unit_test(every_declared_api_is_found_by_its_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
