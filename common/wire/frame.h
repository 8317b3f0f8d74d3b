/* Whole requests and responses: a 32-bit size, a header and a body.
 *
 * A frame to decode is the bytes after the size. What is decoded points into the frame, with its
 * arrays in the arena, so both must outlive it. As in Kafka, bytes after the body are ignored; some
 * clients send them. A body is the API's own struct, such as `struct produce_request`.
 *
 * Any thread may call these.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/output.h"
#include "common/wire/message.h"

enum { WIRE_SIZE_BYTES = 4 };

/* The header of a request, which also says how its response is laid out. */
struct wire_header {
    const struct wire_api *api;
    int16_t version;
    int32_t correlation_id;
    struct wire_string client_id; /* may be null */

    /* The rest is set by decoding. */

    /* An ApiVersions request of a version that we lack. `version` is then 0, the body decodes as
     * its defaults, and the answer due is UNSUPPORTED_VERSION. */
    bool unsupported_version;
    uint32_t size; /* of the header: the body starts here */
};

/* NULL for a key that is not declared. */
const struct wire_api *wire_api_find(int key);

/* A server's calls. An unknown API or version is an error, but see `unsupported_version`. */
int wire_decode_request_header(const uint8_t *frame, size_t size, struct wire_header *header,
                               struct error *error);
int wire_decode_request(const uint8_t *frame, size_t size, const struct wire_header *header,
                        void *body, struct arena *arena, struct error *error);

/* Appends a frame. False when it is too large for its size field, at 2 GiB: the output then holds
 * a size that no peer accepts, and the connection must close. */
bool wire_encode_response(struct output *output, const struct wire_header *header,
                          const void *body);

/* A client's calls. Decoding takes the request's header, and checks the correlation id. */
bool wire_encode_request(struct output *output, const struct wire_header *header, const void *body);
int wire_decode_response(const uint8_t *frame, size_t size, const struct wire_header *header,
                         void *body, struct arena *arena, struct error *error);
