/* Requests of any API made from a fuzzer's input, and a look through the replies.
 *
 * A zero in the input gives a field its usual value: a topic that exists, or the member id or epoch
 * of the latest reply. So short inputs get past the handlers' first checks.
 */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/unit/common/wire/reflection.h"

#define MESSAGES_TOPIC "a"

const struct shape *messages_shape(const struct wire_api *api, bool is_request);

/* Forgets what replies have told, and goes on to a group and a transactional id that are new. */
void messages_begin_input(struct uuid topic_id);

void *messages_make_request(const struct wire_api *api, struct input *input, struct arena *arena);

/* Requires that its records are whole, sound and in order, and remembers what it tells. */
void messages_study_reply(const struct wire_api *api, const void *body);
