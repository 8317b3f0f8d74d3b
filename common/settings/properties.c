#include "common/settings/properties.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FILE_BYTES = MIB, UNIT_DIGITS = 4 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

int properties_open(struct properties *properties, const char *path, struct arena *arena,
                    struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_from_errno(error, "cannot open the settings file");
    char *text = arena_alloc(arena, MAX_FILE_BYTES + 1);
    size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);
    int result = ferror(file) ? error_from_errno(error, "cannot read the settings file") : 0;
    fclose(file);
    if (result < 0)
        return -1;

    if (length > MAX_FILE_BYTES)
        return error_set(error, "a settings file may hold at most 1 MiB; is this the right file?");
    if (memchr(text, 0, length))
        return error_set(error, "the file has zero bytes, so it is UTF-16 or not text at all; "
                                "save it as UTF-8");
    text[length] = 0;
    *properties = (struct properties){
        .next = text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0),
        .line = 1,
        .arena = arena,
    };
    return 0;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\f';
}

static const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

/* Takes one line, less its indentation and its LF, CR or CRLF. */
static const char *take_line(struct properties *properties, size_t *length)
{
    const char *start = skip_blanks(properties->next);
    *length = strcspn(start, "\r\n");
    const char *end = start + *length;
    end += *end == '\r';
    end += *end == '\n';
    properties->next = end;
    properties->line++;
    return start;
}

static bool is_continued(const char *line, size_t length)
{
    size_t backslashes = 0;
    while (backslashes < length && line[length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

/* Joins the next property's lines. Returns NULL at the end. */
static char *take_property(struct properties *properties, int *first_line)
{
    g_autoptr(GString) joined = g_string_new("");
    while (*properties->next) {
        if (!joined->len)
            *first_line = properties->line;
        size_t length;
        const char *line = take_line(properties, &length);
        if (!joined->len && (!length || *line == '#' || *line == '!'))
            continue;
        bool continued = is_continued(line, length);
        g_string_append_len(joined, line, (gssize)(length - continued));
        if (!continued)
            break;
    }
    return joined->len ? arena_copy(properties->arena, joined->str, joined->len + 1) : NULL;
}

/* Reads the XXXX of a \uXXXX. */
static bool take_unit(const char **text, gunichar2 *unit)
{
    *unit = 0;
    for (int i = 0; i < UNIT_DIGITS; i++, (*text)++) {
        if (!g_ascii_isxdigit(**text))
            return false;
        *unit = *unit << 4 | g_ascii_xdigit_value(**text);
    }
    return *unit != 0;
}

/* Reads one escaped character, which takes two escapes when it is a surrogate pair. */
static char *take_unicode(const char **text)
{
    gunichar2 units[3] = {};
    if (!take_unit(text, &units[0]))
        return NULL;
    if (g_unichar_type(units[0]) == G_UNICODE_SURROGATE && g_str_has_prefix(*text, "\\u")) {
        *text += strlen("\\u");
        if (!take_unit(text, &units[1]))
            return NULL;
    }
    return g_utf16_to_utf8(units, -1, NULL, NULL, NULL);
}

/* In place, since no escape is shorter than what it stands for. */
static int unescape(char *into, struct error *error)
{
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    for (const char *from = into; *from;) {
        char character = *from++;
        if (character != '\\') {
            *into++ = character;
        } else if ((character = *from++) != 'u') {
            const char *letter = strchr(letters, character);
            *into++ = letter ? controls[letter - letters] : character;
        } else {
            g_autofree char *utf8 = take_unicode(&from);
            if (!utf8)
                return error_set(error, "\\u must be followed by four hex digits that name a "
                                        "character; write a backslash itself as \\\\");
            into = mempcpy(into, utf8, strlen(utf8));
        }
    }
    *into = 0;
    return 0;
}

int properties_next(struct properties *properties, struct property *property, struct error *error)
{
    char *key = take_property(properties, &property->line);
    if (!key)
        return 0;

    /* Joining leaves no backslash without a character to escape. */
    char *key_end = key;
    while (*key_end && *key_end != '=' && *key_end != ':' && !is_blank(*key_end))
        key_end += *key_end == '\\' ? 2 : 1;
    const char *value = skip_blanks(key_end);
    if (*value == '=' || *value == ':')
        value = skip_blanks(value + 1);
    *key_end = 0;

    property->key = key;
    property->value = key + (value - key);
    return unescape(property->key, error) < 0 || unescape(property->value, error) < 0 ? -1 : 1;
}
