/* Settings as clients are told of them. Any thread may call these.
 *
 * A list is in name order, and lasts as long as `arena` and `settings` do.
 */
#pragma once

#include "common/settings/setting.h"
#include "common/settings/topic_config.h"

/* One of the values that a setting could take. */
struct setting_synonym {
    const char *name;
    const char *value;
    enum config_source source;
};

struct setting_description {
    const char *name;
    const char *value; /* NULL: unset, as every password is */
    enum config_source source;
    enum setting_type type;
    bool read_only;
    const struct setting_synonym *synonyms; /* the one in force, then those that it hides */
    int synonym_count;
    const struct setting_group *group;
    const struct setting *setting;
};

/* Every topic key, for overrides that topic_config_make accepts. */
struct setting_description *descriptions_of_topic(const struct settings *settings,
                                                  const struct topic_override *overrides,
                                                  int override_count, struct arena *arena,
                                                  int *count);

/* Every broker key. */
struct setting_description *descriptions_of_node(const struct settings *settings,
                                                 struct arena *arena, int *count);

/* The broker keys that were set at run time for the cluster. */
struct setting_description *descriptions_of_cluster(const struct settings *settings,
                                                    struct arena *arena, int *count);

/* What the setting does, or why it does nothing. */
const char *description_help(const struct setting_description *description, struct arena *arena);
