/* The table of every setting, ours and Kafka's, in groups by what the broker does about them. */
#pragma once

#include "common/settings/setting.h"

enum treatment {
    TREATMENT_HONOURED,
    TREATMENT_NO_EFFECT, /* belongs to a feature that is absent, and harmless */
    TREATMENT_IGNORED,   /* means something only to Kafka's implementation */
    TREATMENT_REFUSED,   /* unless it is left at its default */
};

struct setting_group {
    const char *title;
    enum treatment treatment;
    const char *reason; /* a clause that says why it is not honoured */
    /* They end with an empty one. A name that ends in a dot stands for all that start with it. */
    const struct setting *settings;
};

enum { MINUTE_MS = 60000, HOUR_MS = 60 * MINUTE_MS };

#define SETTINGS(...) ((const struct setting[]){__VA_ARGS__{0}})

/* Each ends with an empty group. */
extern const struct setting_group honoured_groups[], inert_groups[], refused_groups[];

/* "ignored", "refused" and so on, to go before its reason. */
const char *table_verdict(const struct setting_group *group);

/* A place in the table. Zeroed, it is before the first setting. */
struct table_row {
    const struct setting_group *group;
    const struct setting *setting;
    int part;
};

/* Moves on, and returns false at the end. */
bool table_next(struct table_row *row);

/* Whose names are meant. */
enum scope { SCOPE_BROKER, SCOPE_TOPIC };

bool table_find(enum scope scope, const char *name, struct table_row *row);

/* For a name that is known to be there. */
const struct setting *table_get(enum scope scope, const char *name);

/* Finds `name` and reads `text` as its value. Fails for an unknown name, suggesting the nearest
 * known one, and for a value that is wrong or refused. */
int table_read(enum scope scope, const char *name, const char *text,
               enum setting_strictness strictness, struct arena *arena, struct table_row *row,
               struct setting_value *value, struct error *error);
