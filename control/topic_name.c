#include "control/topic_name.h"

#include <glib.h>

enum { LONGEST_NAME = 249 };

static bool is(struct wire_string name, const char *text)
{
    return wire_string_equal(name, wire_string_from(text));
}

static const char *fault_in(struct wire_string name)
{
    if (name.length == 0)
        return "A topic name cannot be empty.";
    if (is(name, ".") || is(name, ".."))
        return "A topic name cannot be '.' or '..'.";
    if (name.length > LONGEST_NAME)
        return "A topic name has at most 249 characters.";
    for (int32_t i = 0; i < name.length; i++) {
        char character = name.data[i];
        if (!g_ascii_isalnum(character) && character != '.' && character != '_' && character != '-')
            return "A topic name has only ASCII letters and digits, '.', '_' and '-'.";
    }
    return NULL;
}

struct verdict topic_name_check(struct wire_string name)
{
    const char *fault = fault_in(name);
    return (struct verdict){fault ? ERR_INVALID_TOPIC_EXCEPTION : ERR_NONE, fault};
}

bool topic_name_is_reserved(struct wire_string name)
{
    return is(name, "__consumer_offsets") || is(name, "__transaction_state") ||
           is(name, "__share_group_state") || is(name, "__cluster_metadata");
}
