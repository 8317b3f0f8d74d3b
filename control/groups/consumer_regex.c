#include "control/groups/consumer_regex.h"

#define LIMITS "(*LIMIT_MATCH=200000)(*LIMIT_HEAP=8192)"

enum {
    MOST_REPEATS = 1000, /* as in RE2 */
    /* Each makes every step dearer, which the limit on steps does not see. */
    MOST_NAMED_GROUPS = 100,
};

struct scan {
    const char *at;
    const char *problem;
};

static bool is_one_of(char character, const char *choices)
{
    return character && strchr(choices, character);
}

static void skip_past(struct scan *scan, const char *end)
{
    const char *found = strstr(scan->at, end);
    scan->at = found ? found + strlen(end) : scan->at + strlen(scan->at);
}

/* Each of these starts after the character that led to it. */

static void scan_escape(struct scan *scan)
{
    char letter = *scan->at;
    if (!letter)
        return;
    scan->at++;
    bool is_octal =
        letter == '0' || (is_one_of(letter, "1234567") && is_one_of(*scan->at, "01234567"));
    if (letter == 'Q')
        skip_past(scan, "\\E");
    else if (is_one_of(letter, "pPx") && *scan->at == '{')
        skip_past(scan, "}");
    else if (g_ascii_isalnum(letter) && !is_octal && !is_one_of(letter, "AbBdDsSwWzpPxafnrtv"))
        scan->problem = "RE2 has no such escape, and no back references";
}

static void scan_class(struct scan *scan)
{
    scan->at += *scan->at == '^';
    scan->at += *scan->at == ']';
    while (*scan->at && !scan->problem) {
        char character = *scan->at++;
        if (character == ']')
            return;
        if (character == '\\') {
            scan_escape(scan);
        } else if (character == '[' && *scan->at == ':') {
            const char *end = scan->at + 1 + strspn(scan->at + 1, "^abcdefghijklmnopqrstuvwxyz");
            if (g_str_has_prefix(end, ":]"))
                scan->at = end + strlen(":]");
        }
    }
}

static void scan_group(struct scan *scan)
{
    if (*scan->at == '*')
        scan->problem = "there is nothing for * to repeat";
    if (*scan->at != '?')
        return;
    const char *rest = ++scan->at;
    const char *name = rest + (*rest == 'P');
    bool is_named = name[0] == '<' && (g_ascii_isalnum(name[1]) || name[1] == '_');
    if (!is_named && !is_one_of(rest[strspn(rest, "imsU-")], ":)"))
        scan->problem = "RE2 has no look-around or other special groups, and only the flags imsU";
}

/* False for a brace that starts no count, and so stands for itself. */
static bool scan_counts(struct scan *scan)
{
    if (!g_ascii_isdigit(*scan->at))
        return false;
    char *end;
    guint64 most = g_ascii_strtoull(scan->at, &end, 10);
    end += *end == ',';
    if (g_ascii_isdigit(*end))
        most = greatest(most, g_ascii_strtoull(end, &end, 10));
    if (*end != '}')
        return false;
    if (most > MOST_REPEATS)
        scan->problem = "a count is over 1000";
    scan->at = end + 1;
    return true;
}

/* Why RE2 would refuse what PCRE2 may accept, or NULL. */
static const char *find_foreign_syntax(const char *pattern)
{
    struct scan scan = {.at = pattern};
    while (*scan.at && !scan.problem) {
        char character = *scan.at++;
        if (character == '\\') {
            scan_escape(&scan);
        } else if (character == '[') {
            scan_class(&scan);
        } else if (character == '(') {
            scan_group(&scan);
        } else if (is_one_of(character, "*+?") || (character == '{' && scan_counts(&scan))) {
            if (*scan.at == '+')
                scan.problem = "RE2 has no possessive repeats";
        }
    }
    return scan.problem;
}

/* As bytes, which is enough for topics' names. In UTF-8, (?i) has PCRE2 visit every character of a
 * class, and a pattern of wide classes holds the control thread for seconds. */
static GRegex *compile(const char *text, struct error *error)
{
    g_autoptr(GError) failure = NULL;
    GRegex *regex =
        g_regex_new(text, G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_NO_AUTO_CAPTURE, 0, &failure);
    if (!regex) {
        /* GLib's message quotes the whole pattern, and ends with the reason. */
        const char *reason = g_strrstr(failure->message, ": ");
        error_set(error, "%s", reason ? reason + strlen(": ") : failure->message);
    }
    return regex;
}

GRegex *consumer_regex_new(struct wire_string pattern, struct error *error)
{
    g_autofree char *text = g_strndup(pattern.data, pattern.length);
    const char *problem = g_utf8_validate_len(pattern.data, pattern.length, NULL)
                              ? find_foreign_syntax(text)
                              : "it is not UTF-8 text";
    if (problem) {
        error_set(error, "%s", problem);
        return NULL;
    }
    /* Alone first, as brackets round it would make sense of "a)(b". \E ends an open \Q. */
    g_autoptr(GRegex) alone = compile(text, error);
    if (!alone)
        return NULL;
    if (g_regex_get_capture_count(alone) > MOST_NAMED_GROUPS) {
        error_set(error, "it has more than %d named groups", MOST_NAMED_GROUPS);
        return NULL;
    }
    g_autofree char *whole = g_strconcat(LIMITS "(?:", text, "\\E)\\z", NULL);
    return compile(whole, error);
}

enum regex_outcome consumer_regex_match(const GRegex *regex, const char *name)
{
    g_autoptr(GError) failure = NULL;
    if (g_regex_match_full(regex, name, -1, 0, 0, NULL, &failure))
        return REGEX_MATCH;
    return failure ? REGEX_TOO_COSTLY : REGEX_MISS;
}
