/* The records of a coordinator's log, in the notation of message.h.
 *
 * A key starts with its type and a value with its version, as 16 bits each. WIRE_RECORD joins the
 * structs NAME_key and NAME_value as `record_NAME`:
 *
 *     WIRE_RECORD(pet, .key_type = 7, .version = 2, .first_flexible_version = 2)
 *
 * One source file includes derive.h before the declarations, and so holds their code.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/output.h"
#include "common/wire/message.h"

struct wire_record {
    const char *name;
    int16_t key_type;
    int16_t version; /* of the values that are written; older ones are read too */
    int16_t first_flexible_version;
    struct wire_type key, value;
};

/* derive.h redefines it. */
#define WIRE_RECORD(record, ...) extern const struct wire_record record_##record;

void wire_encode_key(struct output *output, const struct wire_record *record, const void *key);
void wire_encode_value(struct output *output, const struct wire_record *record, const void *value);

/* -1 when the key is too short to have one. */
int wire_key_type(struct wire_string key);

/* The struct, which is in the arena and points into `bytes`; or NULL. */
void *wire_decode_key(struct wire_string bytes, const struct wire_record *record,
                      struct arena *arena, struct error *error);
void *wire_decode_value(struct wire_string bytes, const struct wire_record *record,
                        struct arena *arena, struct error *error);
