/* Our side of test_codec.py.
 *
 * `codec_main describe` prints the declared messages with their defaults, and the error codes.
 * `codec_main decode` reads one JSON case a line. For each it prints what the frame decodes to and
 * how those values encode, or why it is refused.
 */
#include <stdio.h>

#include "common/kafka_error.h"
#include "tests/unit/common/wire/frames.h"
#include "tests/unit/common/wire/reflection.h"

static void print_line(json_t *value)
{
    require(json_dumpf(value, stdout, JSON_COMPACT) == 0);
    putchar('\n');
    json_decref(value);
}

static json_t *describe(void)
{
    json_t *messages = json_array();
    for (const struct reflected_message *message = reflection_messages(); message->api; message++) {
        const struct wire_api *api = message->api;
        json_array_append_new(messages,
                              json_pack("{ss si si si sb so}", "name", api->name, "key", api->key,
                                        "min_version", api->min_version, "max_version",
                                        api->max_version, "is_request", message->is_request,
                                        "defaults", reflection_defaults(message->shape)));
    }
    json_t *errors = json_object();
#define ADD_ERROR(name, code) json_object_set_new(errors, #name, json_integer(ERR_##name));
    KAFKA_ERRORS(ADD_ERROR)
    return json_pack("{so so}", "messages", messages, "errors", errors);
}

static const struct reflected_message *find_message(int key, bool is_request)
{
    const struct reflected_message *message = reflection_messages();
    while (message->api && (message->api->key != key || message->is_request != is_request))
        message++;
    require(message->api);
    return message;
}

static json_t *header_to_json(const struct wire_header *header, bool is_request)
{
    if (!is_request)
        return json_pack("{si}", "correlation_id", header->correlation_id);
    return json_pack("{si si si so}", "key", header->api->key, "version", header->version,
                     "correlation_id", header->correlation_id, "client_id",
                     reflection_hex(header->client_id.data, header->client_id.length));
}

static json_t *decode(const char *line)
{
    json_auto_t *input = json_loads(line, 0, NULL);
    int key, is_request, version, correlation_id;
    const char *hex;
    require(json_unpack(input, "{si sb si si ss}", "key", &key, "is_request", &is_request,
                        "version", &version, "correlation_id", &correlation_id, "frame",
                        &hex) == 0);
    const struct reflected_message *message = find_message(key, is_request);
    struct wire_header header = {};
    if (!is_request)
        header = (struct wire_header){
            .api = message->api, .version = version, .correlation_id = correlation_id};

    g_autoptr(GBytes) frame = frames_from_hex(hex);
    g_autofree void *body = g_malloc(message->shape->size);
    struct arena arena = {};
    struct error error;
    json_t *result;
    if (frames_decode(frame, &header, is_request, body, &arena, &error) < 0) {
        result = json_pack("{ss}", "refused", error.text);
    } else {
        g_autoptr(GBytes) again = frames_encode(&header, is_request, body);
        result = json_pack("{so so so}", "header", header_to_json(&header, is_request), "body",
                           reflection_to_json(message->shape, body), "encoded",
                           reflection_hex(g_bytes_get_data(again, NULL), g_bytes_get_size(again)));
    }
    arena_release(&arena);
    return result;
}

int main(int count, char **arguments)
{
    const char *command = count == 2 ? arguments[1] : "";
    if (strcmp(command, "describe") == 0) {
        print_line(describe());
    } else if (strcmp(command, "decode") == 0) {
        char *line = NULL;
        for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;)
            print_line(decode(line));
        free(line);
    } else {
        fputs("usage: codec_main describe|decode\n", stderr);
        return 2;
    }
    return 0;
}
