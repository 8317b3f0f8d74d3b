/* The reader's rarer paths: long varints, tagged fields and the text of a failure. */
#include "common/wire/reader.h"

#include <stdio.h>

enum { VARINT_MAX_BYTES = 5 };

static const char TAGS[] = "tagged_fields";

void wire_reader_add_step(struct wire_reader *reader, struct wire_step step)
{
    require(reader->depth < WIRE_PATH_DEPTH);
    reader->path[reader->depth++] = step;
}

int wire_reader_explain(const struct wire_reader *reader, struct error *error)
{
    char path[sizeof error->text] = "";
    for (int i = reader->depth - 1; i >= 0; i--) {
        const struct wire_step *step = &reader->path[i];
        size_t used = strlen(path);
        if (step->name)
            snprintf(path + used, sizeof path - used, "%s%s", used ? "." : "", step->name);
        else
            snprintf(path + used, sizeof path - used, "[%d]", step->index);
    }
    return error_set(error, "%s %s", path, reader->problem);
}

bool wire_read_long_varint(struct wire_reader *reader, uint32_t *value)
{
    *value = 0;
    for (int i = 0; i < VARINT_MAX_BYTES; i++) {
        const uint8_t *byte;
        if (!wire_take(reader, 1, &byte))
            return false;
        *value |= (uint32_t)(*byte & 0x7f) << (7 * i);
        if (*byte < 0x80)
            return true;
    }
    return wire_fail(reader, "has a varint of more than 5 bytes");
}

bool wire_skip_tag(struct wire_reader *reader, void *value, uint32_t tag, uint32_t size)
{
    (void)value;
    (void)tag;
    const uint8_t *skipped;
    return wire_take(reader, size, &skipped) || wire_fail_in_field(reader, TAGS);
}

bool wire_read_some_tags(struct wire_reader *reader, void *value, wire_tag_reader *read_tag)
{
    uint32_t count;
    if (!wire_read_varint(reader, &count))
        return wire_fail_in_field(reader, TAGS);
    /* To Kafka such a count is negative, and so none. */
    if (count > INT32_MAX)
        return true;
    if (!wire_admit_elements(reader, (int32_t)count))
        return wire_fail_in_field(reader, TAGS);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t tag, size;
        if (!wire_read_varint(reader, &tag) || !wire_read_varint(reader, &size))
            return wire_fail_in_field(reader, TAGS);
        if (!read_tag(reader, value, tag, size))
            return false;
    }
    return true;
}
