#include "common/settings/table.h"

#include <glib.h>
#include <pthread.h>
#include <string.h>

/* No known name is longer, so the rest of an unknown one is neither compared nor shown. */
enum { NAME_BYTES = 100 };

static const char listener_prefix[] = "listener.name.";

const char *table_verdict(const struct setting_group *group)
{
    static const char *const verdicts[] = {
        [TREATMENT_HONOURED] = "honoured",
        [TREATMENT_NO_EFFECT] = "without effect in this version",
        [TREATMENT_IGNORED] = "ignored",
        [TREATMENT_REFUSED] = "refused",
    };
    return verdicts[group->treatment];
}

bool table_next(struct table_row *row)
{
    static const struct setting_group *const parts[] = {honoured_groups, inert_groups,
                                                        refused_groups};
    if (!row->group) {
        row->group = parts[0];
    } else if ((++row->setting)->type) {
        return true;
    } else if (!(++row->group)->settings) {
        if (++row->part == count_of(parts))
            return false;
        row->group = parts[row->part];
    }
    row->setting = row->group->settings;
    return true;
}

static const char *name_in(enum scope scope, const struct setting *setting)
{
    return scope == SCOPE_TOPIC ? setting->topic_name : setting->name;
}

/* From names to rows, by scope, and the rows of the families. They last as long as the process. */
static GHashTable *rows_by_name[SCOPE_TOPIC + 1];
static GSList *families;

static void index_rows(void)
{
    for (enum scope scope = SCOPE_BROKER; scope <= SCOPE_TOPIC; scope++) {
        rows_by_name[scope] = g_hash_table_new(g_str_hash, g_str_equal);
        for (struct table_row row = {}; table_next(&row);) {
            const char *name = name_in(scope, row.setting);
            if (name && g_str_has_suffix(name, "."))
                families = g_slist_append(families, g_memdup2(&row, sizeof row));
            else if (name)
                g_hash_table_insert(rows_by_name[scope], (char *)name, g_memdup2(&row, sizeof row));
        }
    }
}

bool table_find(enum scope scope, const char *name, struct table_row *row)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_rows);
    const struct table_row *found = g_hash_table_lookup(rows_by_name[scope], name);
    for (GSList *link = families; link && !found && scope == SCOPE_BROKER; link = link->next) {
        const struct table_row *family = link->data;
        if (g_str_has_prefix(name, family->setting->name))
            found = family;
    }
    if (found)
        *row = *found;
    return found;
}

/* "listener.name.<listener>.[<mechanism>.]<key>" sets a key for one listener. It is treated like
 * that key, unless the key is honoured: then it falls to the family's own row, which refuses it. */
static void find_for_listener(const char *name, struct table_row *row)
{
    const char *dot = name + strlen(listener_prefix);
    for (int parts = 0; parts < 2 && (dot = strchr(dot + 1, '.')); parts++) {
        struct table_row plain;
        if (table_find(SCOPE_BROKER, dot + 1, &plain) &&
            plain.group->treatment != TREATMENT_HONOURED) {
            *row = plain;
            return;
        }
    }
}

/* Levenshtein's, blind to letter case. */
static size_t distance(const char *known, const char *name)
{
    size_t length = strnlen(name, NAME_BYTES);
    size_t costs[NAME_BYTES + 1];
    for (size_t i = 0; i <= length; i++)
        costs[i] = i;
    for (; *known; known++) {
        size_t diagonal = costs[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (*known != g_ascii_tolower(name[i - 1]));
            size_t shifted = least(costs[i], costs[i - 1]) + 1;
            diagonal = costs[i];
            costs[i] = least(replaced, shifted);
        }
    }
    return costs[length];
}

/* NULL when none is near enough to be what was meant. */
static const char *nearest(enum scope scope, const char *name)
{
    /* A topic's name in the broker's file, or the reverse, is the likeliest slip. */
    struct table_row row;
    if (table_find(scope == SCOPE_TOPIC ? SCOPE_BROKER : SCOPE_TOPIC, name, &row) &&
        name_in(scope, row.setting))
        return name_in(scope, row.setting);

    const char *best = NULL;
    size_t best_distance = strnlen(name, NAME_BYTES) / 4 + 2;
    for (row = (struct table_row){}; table_next(&row);) {
        const char *known = name_in(scope, row.setting);
        size_t known_distance = known ? distance(known, name) : SIZE_MAX;
        if (known_distance < best_distance) {
            best = known;
            best_distance = known_distance;
        }
    }
    return best;
}

static int refuse_unknown(enum scope scope, const char *name, struct error *error)
{
    const char *kind = scope == SCOPE_TOPIC ? "topic setting" : "setting";
    const char *meant = nearest(scope, name);
    if (meant)
        return error_set(error, "unknown %s \"%.*s\"; did you mean \"%s\"?", kind, NAME_BYTES, name,
                         meant);
    return error_set(error, "unknown %s \"%.*s\"; Kafka 4 does not have it either, so remove it",
                     kind, NAME_BYTES, name);
}

const struct setting *table_get(enum scope scope, const char *name)
{
    struct table_row row;
    require(table_find(scope, name, &row));
    return row.setting;
}

int table_read(enum scope scope, const char *name, const char *text,
               enum setting_strictness strictness, struct arena *arena, struct table_row *row,
               struct setting_value *value, struct error *error)
{
    if (!table_find(scope, name, row))
        return refuse_unknown(scope, name, error);
    if (g_str_has_prefix(name, listener_prefix) && name[strlen(listener_prefix)])
        find_for_listener(name, row);

    const struct setting *setting = row->setting;
    if (!text)
        return error_set(error, "%s: the value is null; give one, or leave the setting out", name);
    if (setting_parse(setting, text, strictness, arena, value, error) < 0)
        return error_wrap(error, "%.*s", NAME_BYTES, name);

    if (row->group->treatment != TREATMENT_REFUSED || setting_is_default(setting, value))
        return 0;
    /* The value is left out, since it may be a secret. */
    bool has_default = setting->fallback && *setting->fallback;
    return error_set(error, "%.*s: refused, since %s; remove it%s%s", NAME_BYTES, name,
                     row->group->reason, has_default ? ", or set it to " : "",
                     has_default ? setting->fallback : "");
}
