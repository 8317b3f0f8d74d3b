/* Between the codec's outputs and frames, and plain bytes. */
#include "tests/unit/common/wire/frames.h"

#include "common/bytes.h"

GBytes *frames_from_hex(const char *hex)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    for (; *hex; hex++) {
        if (*hex == ' ')
            continue;
        require(g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]));
        uint8_t byte = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
        g_byte_array_append(bytes, &byte, 1);
        hex++;
    }
    return g_bytes_new(bytes->data, bytes->len);
}

GBytes *frames_from_output(struct output *output)
{
    GByteArray *bytes = g_byte_array_new();
    int count;
    const struct slice *slices = output_slices(output, &count);
    for (int i = 0; i < count; i++)
        g_byte_array_append(bytes, slices[i].data, slices[i].length);
    return g_byte_array_free_to_bytes(bytes);
}

GBytes *frames_encode(const struct wire_header *header, bool is_request, const void *body)
{
    struct output output = {};
    require((is_request ? wire_encode_request : wire_encode_response)(&output, header, body));
    g_autoptr(GBytes) whole = frames_from_output(&output);
    output_release(&output);

    size_t size;
    const uint8_t *bytes = g_bytes_get_data(whole, &size);
    require(load_be32(bytes) == size - WIRE_SIZE_BYTES);
    return g_bytes_new(bytes + WIRE_SIZE_BYTES, size - WIRE_SIZE_BYTES);
}

int frames_decode(GBytes *frame, struct wire_header *header, bool is_request, void *body,
                  struct arena *arena, struct error *error)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(frame, &size);
    if (!is_request)
        return wire_decode_response(bytes, size, header, body, arena, error);
    if (wire_decode_request_header(bytes, size, header, error) < 0)
        return -1;
    return wire_decode_request(bytes, size, header, body, arena, error);
}
