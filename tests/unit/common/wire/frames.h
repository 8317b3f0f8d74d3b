/* Frames as plain bytes, for tests of the codec. */
#pragma once

#include <glib.h>

#include "common/wire/frame.h"

/* The bytes that hex digits stand for; spaces are skipped. The allocation has no slack, so that a
 * sanitizer sees a read past its end. */
GBytes *frames_from_hex(const char *hex);

/* Everything that waits in an output, which stays there. */
GBytes *frames_from_output(struct output *output);

/* Encodes a request or response, checks its size field, and returns the bytes after it. */
GBytes *frames_encode(const struct wire_header *header, bool is_request, const void *body);

/* Decodes a request, which fills `header`, or the response to `header`. */
int frames_decode(GBytes *frame, struct wire_header *header, bool is_request, void *body,
                  struct arena *arena, struct error *error);
