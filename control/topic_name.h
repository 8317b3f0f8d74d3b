/* Which names a topic may have. A name becomes part of a path, so nothing else gets through. */
#pragma once

#include "common/arena.h"
#include "common/kafka_error.h"
#include "common/wire/message.h"

/* Why a request is turned down. The message lives in the request's arena, or for ever. */
struct verdict {
    enum kafka_error error;
    const char *message;
};

/* Whether the name is well formed. */
struct verdict topic_name_check(struct wire_string name);

/* Whether it is one that Kafka keeps for its own topics, which no client may make. */
bool topic_name_is_reserved(struct wire_string name);
