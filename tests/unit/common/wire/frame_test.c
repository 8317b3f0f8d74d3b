/* The codec on particular frames: known bytes, headers, limits and errors. */
#include <setjmp.h>
#include <stdarg.h>

#include "common/bytes.h"
#include "common/kafka_error.h"
#include "common/wire/apis.h"
#include "tests/unit/common/wire/frames.h"

#include <cmocka.h>

static struct arena arena;
static struct error error;

/* The request that was decoded last. Its values point into the frame. */
static struct wire_header header;
static GBytes *frame;

static int tear_down(void **)
{
    arena_release(&arena);
    g_bytes_unref(frame);
    return 0;
}

static int decode_bytes(GBytes *bytes, bool is_request, void *body)
{
    arena_release(&arena);
    g_bytes_unref(frame);
    frame = bytes;
    return frames_decode(frame, &header, is_request, body, &arena, &error);
}

static void assert_request(const char *hex, void *body)
{
    if (decode_bytes(frames_from_hex(hex), true, body) < 0)
        fail_msg("%s", error.text);
}

static void assert_refused(const char *hex, const char *text)
{
    union {
        struct produce_request produce;
        struct fetch_request fetch;
        struct metadata_request metadata;
        struct api_versions_request api_versions;
    } body;
    assert_int_equal(decode_bytes(frames_from_hex(hex), true, &body), -1);
    assert_string_equal(error.text, text);
}

static void assert_response_bytes(const void *body, const char *hex)
{
    g_autoptr(GBytes) expected = frames_from_hex(hex);
    g_autoptr(GBytes) actual = frames_encode(&header, false, body);
    assert_true(g_bytes_equal(actual, expected));
}

static void assert_text(struct wire_string string, const char *text)
{
    assert_true(wire_string_equal(string, wire_string_from(text)));
}

/* A request that starts with `hex`, and goes on with `count` bytes of one value. */
static GBytes *padded(const char *hex, size_t count, uint8_t byte)
{
    GByteArray *bytes = g_bytes_unref_to_array(frames_from_hex(hex));
    size_t start = bytes->len;
    g_byte_array_set_size(bytes, start + count);
    memset(bytes->data + start, byte, count);
    return g_byte_array_free_to_bytes(bytes);
}

static void a_flexible_produce_request_is_decoded_in_place(void **)
{
    struct produce_request request;
    assert_request("0000 0009 00000007 0002 6d65 00"
                   "00 ffff 000005dc 02 0274 02 00000003 04aabbcc 00 00 00",
                   &request);
    assert_ptr_equal(header.api, &wire_produce);
    assert_int_equal(header.version, 9);
    assert_int_equal(header.correlation_id, 7);
    assert_text(header.client_id, "me");
    assert_text(request.transactional_id, NULL);
    assert_int_equal(request.acks, -1);
    assert_int_equal(request.timeout_ms, 1500);
    assert_int_equal(request.topics.count, 1);
    assert_text(request.topics.items[0].name, "t");

    struct produce_request_partition *partition = request.topics.items[0].partitions.items;
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(frame, &size);
    assert_int_equal(partition->index, 3);
    assert_ptr_equal(partition->records.data, bytes + size - 6);
    assert_int_equal(partition->records.length, 3);
    assert_null(partition->records.owner);
}

static void produce_0_to_2_have_their_old_layouts(void **)
{
    static const char *const endings[] = {"", "00000009", "ffffffffffffffff 00000009"};
    struct produce_response_partition partition = produce_response_partition_defaults();
    partition.index = 3;
    partition.error_code = ERR_UNSUPPORTED_VERSION;
    partition.base_offset = -1;
    struct produce_response_topic topic = {.name = {"t", 1}, .partitions = {&partition, 1}};
    struct produce_response response = {.topics = {&topic, 1}, .throttle_time_ms = 9};

    for (int version = 0; version <= 2; version++) {
        g_autofree char *hex = g_strdup_printf(
            "0000 %04x 00000007 ffff 0001 000005dc 00000001 000174 00000001 00000003 00000001aa",
            version);
        struct produce_request request;
        assert_request(hex, &request);
        assert_text(header.client_id, NULL);
        assert_int_equal(request.acks, 1);
        assert_int_equal(request.topics.items[0].partitions.items[0].records.length, 1);

        g_autofree char *reply =
            g_strconcat("00000007 00000001 000174 00000001 00000003 0023 ffffffffffffffff",
                        endings[version], NULL);
        assert_response_bytes(&response, reply);
    }
}

static void a_too_new_api_versions_is_answered_in_the_layout_of_version_0(void **)
{
    struct api_versions_request request;
    assert_request("0012 0063 00000007 ffff 00 ffffff", &request);
    assert_true(header.unsupported_version);
    assert_int_equal(request.node_id, -1);

    struct api_versions_response_api api = {API_VERSIONS, 0, 5};
    struct api_versions_response response = {ERR_UNSUPPORTED_VERSION, .api_keys = {&api, 1}};
    const char *refusal = "00000007 0023 00000001 0012 0000 0005";
    assert_response_bytes(&response, refusal);

    header.version = 4;
    assert_int_equal(decode_bytes(frames_from_hex(refusal), false, &response), 0);
    assert_int_equal(response.api_keys.items[0].max_version, 5);
}

static void only_tags_away_from_their_default_are_sent(void **)
{
    header = (struct wire_header){.api = &wire_api_versions, .version = 3, .correlation_id = 7};
    struct api_versions_response response = api_versions_response_defaults();
    assert_response_bytes(&response, "00000007 0000 01 00000000 00");
    response.finalized_features_epoch = 0;
    response.zk_migration_ready = true;
    assert_response_bytes(&response, "00000007 0000 01 00000000 02 01080000000000000000 030101");
}

static void unknown_tags_are_skipped_in_header_and_body(void **)
{
    struct api_versions_request request;
    assert_request("0012 0003 00000007 ffff 02 0501aa ac0200  0261 0262 01 0902bbcc", &request);
    assert_false(header.unsupported_version);
    assert_text(request.client_software_name, "a");
    assert_text(request.client_software_version, "b");
}

static void a_bad_header_is_explained(void **)
{
    assert_refused("0003 0000 0000", "a frame of 6 bytes is too short for a request header");
    assert_refused("7000 0000 00000007 ffff",
                   "API key 28672 is not supported; ApiVersions lists those that are");
    assert_refused("0001 0003 00000007 ffff", "Fetch v3 is not supported; use v4 to v18");
    assert_refused("0001 0013 00000007 ffff", "Fetch v19 is not supported; use v4 to v18");
    assert_refused(
        "0003 0001 00000007 0005 61",
        "malformed Metadata v1 request header: client_id runs past the end of the frame");
}

static void a_bad_body_is_explained_by_the_path_of_its_field(void **)
{
    assert_refused("0003 0001 00000007 ffff 00000002 000161 ffff",
                   "malformed Metadata v1 request: topics[1].name may not be null");
    assert_refused("0003 0009 00000007 ffff 00 8080808080 01",
                   "malformed Metadata v9 request: topics has a varint of more than 5 bytes");
    assert_refused("0000 0009 00000007 ffff 00 00 0001 00000000 02 01 02 00000000 ffffffff07",
                   "malformed Produce v9 request: topics[0].partitions[0].records runs past the "
                   "end of the frame");
    assert_refused("0001 000c 00000007 ffff 00 ffffffff 00000000 00000000 00000000 00 00000000"
                   "00000000 01 01 01 01 0100",
                   "malformed Fetch v12 request: replica_state is not in this version");
}

static void a_response_to_another_request_is_refused(void **)
{
    header = (struct wire_header){.api = &wire_api_versions, .correlation_id = 7};
    struct api_versions_response response;
    assert_int_equal(decode_bytes(frames_from_hex("00000008 0000 00000000"), false, &response), -1);
    assert_string_equal(error.text, "the response to ApiVersions request 7 has correlation id 8");
}

static void a_count_beyond_the_frame_allocates_nothing(void **)
{
    assert_refused("0003 0001 00000007 ffff 7fffffff 0000",
                   "malformed Metadata v1 request: topics counts more elements than the frame has "
                   "bytes left");
    assert_int_equal(arena.heap_bytes, 0);
    assert_refused("0003 0009 00000007 ffff ffffffff07 0000",
                   "malformed Metadata v9 request header: tagged_fields counts more elements than "
                   "the frame has bytes left");
}

static void items_and_tags_share_the_limit_on_elements(void **)
{
    struct find_coordinator_request request;
    /* A million empty keys, then no tagged field; then the same with one. */
    const char *start = "000a 0004 00000007 ffff 00 00 c1843d";
    GByteArray *bytes = g_bytes_unref_to_array(padded(start, WIRE_MAX_ELEMENTS + 1, 1));
    bytes->data[bytes->len - 1] = 0;
    assert_int_equal(decode_bytes(g_byte_array_free_to_bytes(bytes), true, &request), 0);
    assert_int_equal(request.keys.count, WIRE_MAX_ELEMENTS);

    assert_int_equal(decode_bytes(padded(start, WIRE_MAX_ELEMENTS + 4, 1), true, &request), -1);
    assert_non_null(strstr(error.text, "tagged_fields takes the message past the limit"));

    GBytes *one_more = padded("000a 0004 00000007 ffff 00 00 c2843d", 2 * WIRE_MAX_ELEMENTS, 1);
    assert_int_equal(decode_bytes(one_more, true, &request), -1);
    assert_non_null(strstr(error.text, "keys takes the message past the limit"));
    assert_int_equal(arena.heap_bytes, 0);
}

static void a_flexible_string_has_the_same_limit_as_any_other(void **)
{
    struct find_coordinator_request request;
    GBytes *longest = padded("000a 0003 00000007 ffff 00 808002", 40000, 0);
    assert_int_equal(decode_bytes(longest, true, &request), 0);
    assert_int_equal(request.key.length, WIRE_MAX_STRING_BYTES);
    GBytes *longer = padded("000a 0003 00000007 ffff 00 818002", 40000, 0);
    assert_int_equal(decode_bytes(longer, true, &request), -1);
    assert_non_null(strstr(error.text, "key is longer than 32767 bytes"));
}

static void a_string_too_long_to_send_is_cut_between_characters(void **)
{
    g_autoptr(GString) text = g_string_new("");
    while (text->len < 70000)
        g_string_append(text, "\u20ac");
    struct node_endpoint node = {.host = wire_string_from(text->str), .port = 9092};
    struct produce_response_partition partition = produce_response_partition_defaults();
    partition.error_message = node.host;
    struct produce_response_topic topic = {.partitions = {&partition, 1}};
    struct produce_response sent = {{&topic, 1}, .throttle_time_ms = 5, {&node, 1}}, received;

    for (int version = 8; version <= 10; version++) {
        header = (struct wire_header){.api = &wire_produce, .version = version};
        assert_int_equal(decode_bytes(frames_encode(&header, false, &sent), false, &received), 0);
        assert_true(wire_string_equal(received.topics.items[0].partitions.items[0].error_message,
                                      (struct wire_string){text->str, 32766}));
        assert_int_equal(received.throttle_time_ms, 5);
    }
    assert_int_equal(received.node_endpoints.items[0].port, 9092);
}

static void null_goes_as_empty_where_it_may_not_be_sent(void **)
{
    struct fetch_response_partition partition = {.aborted_transactions.count = -1};
    struct fetch_response_topic topics[] = {{.partitions = {&partition, 1}},
                                            {.partitions.count = -1}};
    header = (struct wire_header){.api = &wire_fetch, .version = 4, .correlation_id = 7};
    assert_response_bytes(&(struct fetch_response){.topics = {topics, 2}},
                          "00000007 00000000 00000002"
                          "0000 00000001 00000000 0000 0000000000000000 0000000000000000"
                          "ffffffff 00000000"
                          "0000 00000000");
}

/* Encodes a Fetch response that holds the same records twice. */
static bool encode_twice(struct output *output, struct slice records)
{
    struct fetch_response_partition partitions[] = {{.records = records}, {.records = records}};
    struct fetch_response_topic topic = {.partitions = {partitions, 2}};
    header = (struct wire_header){.api = &wire_fetch, .version = 11};
    return wire_encode_response(output, &header, &(struct fetch_response){.topics = {&topic, 1}});
}

static void records_with_an_owner_join_the_output_by_reference(void **)
{
    static const uint8_t data[100];
    struct shared owner;
    shared_init(&owner, NULL);
    struct output output = {};
    assert_true(encode_twice(&output, (struct slice){&owner, data, sizeof data, 5, 4096}));

    int count;
    const struct slice *slices = output_slices(&output, &count);
    assert_int_equal(count, 4);
    assert_int_equal(load_be32(slices[0].data), output_length(&output) - WIRE_SIZE_BYTES);
    assert_ptr_equal(slices[3].data, data);
    assert_int_equal(slices[3].fd, 5);
    assert_int_equal(owner.references, 3);
    output_release(&output);
    assert_int_equal(owner.references, 1);
}

static void a_frame_too_large_for_its_size_field_is_reported(void **)
{
    struct shared owner;
    shared_init(&owner, NULL);
    struct output output = {};
    assert_false(encode_twice(&output, (struct slice){.owner = &owner, .length = INT32_MAX}));
    int count;
    assert_true((int32_t)load_be32(output_slices(&output, &count)->data) < 0);
    output_release(&output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flexible_produce_request_is_decoded_in_place),
        cmocka_unit_test(produce_0_to_2_have_their_old_layouts),
        cmocka_unit_test(a_too_new_api_versions_is_answered_in_the_layout_of_version_0),
        cmocka_unit_test(only_tags_away_from_their_default_are_sent),
        cmocka_unit_test(unknown_tags_are_skipped_in_header_and_body),
        cmocka_unit_test(a_bad_header_is_explained),
        cmocka_unit_test(a_bad_body_is_explained_by_the_path_of_its_field),
        cmocka_unit_test(a_response_to_another_request_is_refused),
        cmocka_unit_test(a_count_beyond_the_frame_allocates_nothing),
        cmocka_unit_test(items_and_tags_share_the_limit_on_elements),
        cmocka_unit_test(a_flexible_string_has_the_same_limit_as_any_other),
        cmocka_unit_test(a_string_too_long_to_send_is_cut_between_characters),
        cmocka_unit_test(null_goes_as_empty_where_it_may_not_be_sent),
        cmocka_unit_test(records_with_an_owner_join_the_output_by_reference),
        cmocka_unit_test(a_frame_too_large_for_its_size_field_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
