#include "common/uuid.h"

#include <glib.h>
#include <sys/random.h>

enum { TEXT_LENGTH = sizeof(struct uuid_text) - 1 };

struct uuid uuid_random(void)
{
    struct uuid id;
    do {
        require(getrandom(id.bytes, sizeof id.bytes, 0) == sizeof id.bytes);
        /* The version and variant of a random UUID (RFC 9562). */
        id.bytes[6] = (id.bytes[6] & 0x0f) | 0x40;
        id.bytes[8] = (id.bytes[8] & 0x3f) | 0x80;
    } while (uuid_format(id).text[0] == '-');
    return id;
}

struct uuid_text uuid_format(struct uuid id)
{
    g_autofree char *base64 = g_base64_encode(id.bytes, sizeof id.bytes);
    struct uuid_text text;
    g_strlcpy(text.text, g_strdelimit(g_strdelimit(base64, "+", '-'), "/", '_'), sizeof text.text);
    return text;
}

bool uuid_from_text(const char *text, struct uuid *id)
{
    if (strlen(text) != TEXT_LENGTH)
        return false;
    g_autofree char *base64 = g_strconcat(text, "==", NULL);
    gsize length;
    g_base64_decode_inplace(g_strdelimit(g_strdelimit(base64, "-", '+'), "_", '/'), &length);
    if (length != sizeof id->bytes)
        return false;
    memcpy(id->bytes, base64, length);
    return strcmp(uuid_format(*id).text, text) == 0;
}
