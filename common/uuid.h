/* A 128-bit id, of a topic, a cluster or a data folder, written as Kafka writes it. */
#pragma once

#include <string.h>

#include "common/base.h"

struct uuid {
    uint8_t bytes[16];
};

/* 22 characters of URL-safe base64. */
struct uuid_text {
    char text[23];
};

static inline bool uuid_equal(struct uuid a, struct uuid b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

/* The zero id means "none". */
static inline bool uuid_is_zero(struct uuid id)
{
    return uuid_equal(id, (struct uuid){});
}

/* Never zero, and its text never starts with a dash, which a command would take for an option. */
struct uuid uuid_random(void);

struct uuid_text uuid_format(struct uuid id);
bool uuid_from_text(const char *text, struct uuid *id);
