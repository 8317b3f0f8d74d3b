/* One setting: its declaration, and the reading of a value against it. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* Kafka's ConfigType, as on the wire. */
enum setting_type {
    SETTING_BOOLEAN = 1,
    SETTING_STRING,
    SETTING_INT,
    SETTING_SHORT,
    SETTING_LONG,
    SETTING_DOUBLE,
    SETTING_LIST,
    SETTING_CLASS,
    SETTING_PASSWORD,
};

struct setting {
    const char *name;       /* in the broker's file; NULL for one that only topics have */
    const char *topic_name; /* NULL for one that topics cannot override */
    const char *fallback;   /* the default; NULL: none, and an empty value leaves it unset */
    const char *help;
    const char *choices; /* with commas between; of a list, those of each item */
    int64_t min, max;    /* when `bounded`, and within the type's own range */
    int64_t scale;       /* of a synonym in a coarser unit */
    enum setting_type type;
    bool bounded;
    bool refuses_zero;
    /* Synonyms follow their setting in the table. While it is unset, the first of them that is set
     * stands in for it. */
    bool is_synonym;
};

#define SETTING(key, kind, default_text, ...) \
    {.name = (key), .type = SETTING_##kind, .fallback = (default_text), __VA_ARGS__}
#define BETWEEN(low, high) .bounded = true, .min = (low), .max = (high)
#define AT_LEAST(low) BETWEEN(low, INT64_MAX)
#define LONGEST "9223372036854775807"

/* The broker's defaults for topics may change while it runs, and nothing else may. */
static inline bool setting_is_live(const struct setting *setting)
{
    return setting->topic_name;
}

/* Kafka's ConfigSource, as on the wire. Each outranks those after it. */
enum config_source {
    CONFIG_SOURCE_TOPIC = 1,
    CONFIG_SOURCE_NODE,    /* set at run time for this broker */
    CONFIG_SOURCE_CLUSTER, /* set at run time for every broker */
    CONFIG_SOURCE_FILE,    /* or the command line */
    CONFIG_SOURCE_DEFAULT,
};

struct setting_value {
    const char *text; /* in its one spelling: "true", "42", "a,b". NULL: unset */
    int64_t number;   /* of a whole number or a boolean */
    double real;
    enum config_source source;
    const char *key;    /* as it was written, which may be a synonym */
    const char *origin; /* "file:line" or "--override"; NULL for a default */
};

/* Lenient reading lets pass a choice in the wrong letter case, and a stray comma in a list. It is
 * for the file, which people type. Requests get Kafka's exact rules, which programs rely on. */
enum setting_strictness { SETTING_STRICT, SETTING_LENIENT };

/* Fills `text`, `number` and `real`. The error says what is wrong, without the setting's name. */
int setting_parse(const struct setting *setting, const char *text,
                  enum setting_strictness strictness, struct arena *arena,
                  struct setting_value *value, struct error *error);

/* Its texts are constants. */
struct setting_value setting_default(const struct setting *setting);
bool setting_is_default(const struct setting *setting, const struct setting_value *value);

/* What it takes, in words: "a whole number from 1 to 17". */
const char *setting_describe(const struct setting *setting, struct arena *arena);

/* The items of a list, trimmed, without empty ones, and then NULL. Free with g_strfreev. */
char **setting_split(const char *text);
bool setting_list_has(const char *list, const char *item);
