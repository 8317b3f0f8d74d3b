/* Frames and their headers, with the exceptions that let any two peers exchange ApiVersions. */
#include "common/wire/frame.h"

#include "common/kafka_error.h"
#include "common/wire/api_versions.h"
#include "common/wire/reader.h"
#include "common/wire/writer.h"

/* It keeps its 16-bit length in flexible versions. */
static const struct wire_field CLIENT_ID = {NULLABLE};

static bool is_flexible(const struct wire_header *header)
{
    return header->version >= header->api->first_flexible_version;
}

static bool is_declared(const struct wire_header *header)
{
    return header->version >= header->api->min_version &&
           header->version <= header->api->max_version;
}

/* A client reads the ApiVersions response before it knows what the server speaks. */
static bool response_header_has_tags(const struct wire_header *header)
{
    return is_flexible(header) && header->api->key != API_VERSIONS;
}

static int malformed(const struct wire_reader *reader, const struct wire_header *header,
                     const char *part, struct error *error)
{
    wire_reader_explain(reader, error);
    return error_wrap(error, "malformed %s v%d %s", header->api->name, header->version, part);
}

static bool read_header_tags(struct wire_reader *reader, bool present)
{
    reader->flexible = present;
    return wire_read_tags(reader, NULL, wire_skip_tag);
}

static bool read_body(struct wire_reader *reader, const struct wire_header *header,
                      const struct wire_type *type, void *body)
{
    reader->version = header->version;
    reader->flexible = is_flexible(header);
    return type->decode(reader, body);
}

int wire_decode_request_header(const uint8_t *frame, size_t size, struct wire_header *header,
                               struct error *error)
{
    struct wire_reader reader;
    wire_reader_init(&reader, frame, size, NULL);
    int16_t key;
    if (!wire_read_int16(&reader, &key, WIRE_PLAIN) ||
        !wire_read_int16(&reader, &header->version, WIRE_PLAIN) ||
        !wire_read_int32(&reader, &header->correlation_id, WIRE_PLAIN))
        return error_set(error, "a frame of %zu bytes is too short for a request header", size);

    const struct wire_api *api = header->api = wire_api_find(key);
    if (!api)
        return error_set(error, "API key %d is not supported; ApiVersions lists those that are",
                         key);
    header->unsupported_version = !is_declared(header);
    if (header->unsupported_version && key != API_VERSIONS)
        return error_set(error, "%s v%d is not supported; use v%d to v%d", api->name,
                         header->version, api->min_version, api->max_version);

    bool whole = (wire_read_string(&reader, &header->client_id, CLIENT_ID) ||
                  wire_fail_in_field(&reader, "client_id")) &&
                 read_header_tags(&reader, is_flexible(header));
    if (!whole)
        return malformed(&reader, header, "request header", error);
    if (header->unsupported_version)
        header->version = 0;
    header->size = reader.cursor - frame;
    return 0;
}

int wire_decode_request(const uint8_t *frame, size_t size, const struct wire_header *header,
                        void *body, struct arena *arena, struct error *error)
{
    require(header->size <= size);
    struct wire_reader reader;
    wire_reader_init(&reader, frame + header->size, size - header->size, arena);
    if (!read_body(&reader, header, &header->api->request, body))
        return malformed(&reader, header, "request", error);
    return 0;
}

/* A server that lacks our version of ApiVersions says so in the layout of version 0. */
static bool is_version_refusal(const struct wire_reader *reader, const struct wire_header *header)
{
    return header->api->key == API_VERSIONS && wire_remaining(reader) >= sizeof(int16_t) &&
           load_be16(reader->cursor) == ERR_UNSUPPORTED_VERSION;
}

int wire_decode_response(const uint8_t *frame, size_t size, const struct wire_header *header,
                         void *body, struct arena *arena, struct error *error)
{
    struct wire_reader reader;
    wire_reader_init(&reader, frame, size, arena);
    int32_t correlation_id;
    if (!wire_read_int32(&reader, &correlation_id, WIRE_PLAIN))
        return error_set(error, "a frame of %zu bytes is too short for a response header", size);
    if (correlation_id != header->correlation_id)
        return error_set(error, "the response to %s request %d has correlation id %d",
                         header->api->name, header->correlation_id, correlation_id);
    if (!read_header_tags(&reader, response_header_has_tags(header)))
        return malformed(&reader, header, "response header", error);

    struct wire_header layout = *header;
    if (is_version_refusal(&reader, header))
        layout.version = 0;
    if (!read_body(&reader, &layout, &header->api->response, body))
        return malformed(&reader, &layout, "response", error);
    return 0;
}

/* A frame whose size is still to be filled in. */
struct open_frame {
    struct wire_writer writer;
    uint8_t *size_field;
    uint64_t start;
};

/* The writer starts out not flexible, as every header does. */
static inline struct open_frame open_frame(struct output *output, const struct wire_header *header)
{
    require(is_declared(header));
    uint8_t *size_field = output_extend(output, WIRE_SIZE_BYTES);
    return (struct open_frame){.writer = {.output = output, .version = header->version},
                               .size_field = size_field,
                               .start = output_length(output)};
}

static inline bool close_frame(const struct open_frame *frame)
{
    uint64_t size = output_length(frame->writer.output) - frame->start;
    store_be32(frame->size_field, least(size, (uint64_t)UINT32_MAX));
    return size <= INT32_MAX;
}

bool wire_encode_response(struct output *output, const struct wire_header *header, const void *body)
{
    struct open_frame frame = open_frame(output, header);
    wire_write_int32(frame.writer, &header->correlation_id, WIRE_PLAIN);
    frame.writer.flexible = is_flexible(header);
    if (response_header_has_tags(header))
        wire_write_tag_count(frame.writer, 0);
    header->api->response.encode(frame.writer, body);
    return close_frame(&frame);
}

bool wire_encode_request(struct output *output, const struct wire_header *header, const void *body)
{
    struct open_frame frame = open_frame(output, header);
    wire_write_int16(frame.writer, &header->api->key, WIRE_PLAIN);
    wire_write_int16(frame.writer, &header->version, WIRE_PLAIN);
    wire_write_int32(frame.writer, &header->correlation_id, WIRE_PLAIN);
    wire_write_string(frame.writer, &header->client_id, CLIENT_ID);
    frame.writer.flexible = is_flexible(header);
    wire_write_tag_count(frame.writer, 0);
    header->api->request.encode(frame.writer, body);
    return close_frame(&frame);
}
