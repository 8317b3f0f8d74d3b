/* The calls that a change's `plan` makes: each checks one thing, and adds it to the plan. */
#include "control/topics_private.h"

/* Kafka's metrics cannot tell "a.b" from "a_b", so it lets only one of them exist. For g_free. */
static char *fold_name(const char *name)
{
    return g_strdelimit(g_strdup(name), ".", '_');
}

void topics_claim_name(struct topics *topics, const char *name)
{
    g_hash_table_insert(topics->folded_names, fold_name(name), g_strdup(name));
}

void topics_release_name(struct topics *topics, const char *name)
{
    g_autofree char *folded = fold_name(name);
    g_hash_table_remove(topics->folded_names, folded);
}

static struct verdict take_room(struct topics *topics, int32_t partition_count, struct arena *arena)
{
    int room = least(MOST_PARTITIONS - topics->partition_total, MOST_PARTITIONS_IN_A_CHANGE);
    if (partition_count > room - topics->plan.new_partitions)
        return (struct verdict){
            ERR_POLICY_VIOLATION,
            arena_printf(arena,
                         "Too many partitions: one request may make %d, and a broker may have %d.",
                         MOST_PARTITIONS_IN_A_CHANGE, MOST_PARTITIONS)};
    topics->plan.new_partitions += partition_count;
    return (struct verdict){};
}

static struct verdict invalid_config(const struct error *error, struct arena *arena)
{
    return (struct verdict){ERR_INVALID_CONFIG, arena_printf(arena, "%s", error->text)};
}

struct verdict topics_check_replicas(const struct topics *topics, int32_t index,
                                     struct int32_array broker_ids, struct arena *arena)
{
    int32_t node_id = topics->broker->settings->node_id;
    if (broker_ids.count == 1 && broker_ids.items[0] == node_id)
        return (struct verdict){};
    return (struct verdict){
        ERR_INVALID_REPLICA_ASSIGNMENT,
        arena_printf(arena, "Partition %d must be assigned to broker %d alone: there is no other.",
                     index, node_id)};
}

struct verdict topics_plan_creation(struct topics *topics, const struct topic_record *record,
                                    int replication_factor, bool only_check, struct arena *arena)
{
    g_autofree char *folded = fold_name(record->name);
    const char *rival = g_hash_table_lookup(topics->folded_names, folded);
    if (rival)
        return (struct verdict){
            ERR_INVALID_TOPIC_EXCEPTION,
            arena_printf(
                arena,
                "Topic '%s' collides with topic '%s': a dot and an underscore count as the same.",
                record->name, rival)};
    if (replication_factor > 1)
        return (struct verdict){
            ERR_INVALID_REPLICATION_FACTOR,
            arena_printf(arena, "A replication factor of %d needs as many brokers, and there is 1.",
                         replication_factor)};
    struct verdict verdict = take_room(topics, record->partition_count, arena);
    if (verdict.error || only_check)
        return verdict;

    struct error error;
    struct topic_edit edit = {.after = topic_from_record(record, topics->plan.defaults, &error)};
    if (!edit.after)
        return invalid_config(&error, arena);
    g_array_append_val(topics->plan.edits, edit);
    topics_claim_name(topics, record->name);
    return verdict;
}

struct topic_edit *topic_plan_edit_of(const struct topic_plan *plan, const struct topic *topic)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(plan->positions, topic));
    return number ? &g_array_index(plan->edits, struct topic_edit, number - 1) : NULL;
}

static struct topic_edit *add_edit(struct topic_plan *plan, struct topic *before,
                                   struct topic *after)
{
    struct topic_edit edit = {.before = topic_retain(before), .after = after};
    g_array_append_val(plan->edits, edit);
    require(g_hash_table_insert(plan->positions, before, GUINT_TO_POINTER(plan->edits->len)));
    return topic_plan_edit_of(plan, before);
}

/* The topic's edit, which gives it a new version. */
static struct topic_edit *revise(struct topic_plan *plan, struct topic *topic)
{
    struct topic_edit *edit = topic_plan_edit_of(plan, topic);
    if (!edit) {
        edit = add_edit(plan, topic, topic_new_version(topic, topic->partition_count));
        edit->only_derived = true;
    }
    return edit;
}

void topics_plan_deletion(struct topics *topics, struct topic *topic)
{
    add_edit(&topics->plan, topic, NULL);
}

struct verdict topics_plan_growth(struct topics *topics, struct topic *topic,
                                  int32_t partition_count, bool only_check, struct arena *arena)
{
    struct verdict verdict = take_room(topics, partition_count - topic->partition_count, arena);
    if (verdict.error || only_check)
        return verdict;
    struct topic *grown = topic_new_version(topic, partition_count);
    for (int32_t i = topic->partition_count; i < partition_count; i++)
        grown->placements[i].leader_epoch = topic->placements[0].leader_epoch;
    add_edit(&topics->plan, topic, grown);
    return verdict;
}

struct verdict topics_plan_overrides(struct topics *topics, struct topic *topic,
                                     const struct topic_override *overrides, int override_count,
                                     bool only_check, struct arena *arena)
{
    struct topic_config config;
    struct error error;
    if (topic_config_make(&config, topics->plan.defaults, overrides, override_count, &error) < 0)
        return invalid_config(&error, arena);
    if (!only_check) {
        struct topic_edit *edit = revise(&topics->plan, topic);
        edit->only_derived = false;
        edit->after->config = config;
        topic_set_overrides(edit->after, overrides, override_count);
    }
    return (struct verdict){};
}

/* Fills `configs` with one for each topic of the catalog. */
static int derive_all(const struct topics *topics, const struct settings *defaults,
                      struct topic_config *configs, struct error *error)
{
    const struct topic_config *plain = NULL; /* most topics have no overrides, and share this */
    for (int i = 0; i < topics->catalog->topic_count; i++) {
        const struct topic_edit *edit =
            topic_plan_edit_of(&topics->plan, topics->catalog->topics[i]);
        const struct topic *topic = edit ? edit->after : topics->catalog->topics[i];
        if (plain && topic->override_count == 0)
            configs[i] = *plain;
        else if (topic_config_make(&configs[i], defaults, topic->overrides, topic->override_count,
                                   error) < 0)
            return error_wrap(error, "topic %s", topic->name);
        if (topic->override_count == 0)
            plain = &configs[i];
    }
    return 0;
}

struct verdict topics_plan_defaults(struct topics *topics, const struct settings *defaults,
                                    const struct store_write *writes, int write_count,
                                    bool only_check, struct arena *arena)
{
    const struct catalog *catalog = topics->catalog;
    struct topic_config *configs = g_new(struct topic_config, catalog->topic_count);
    struct error error;
    bool valid = derive_all(topics, defaults, configs, &error) == 0;
    if (valid && !only_check) {
        for (int i = 0; i < catalog->topic_count; i++)
            revise(&topics->plan, catalog->topics[i])->after->config = configs[i];
        topics->plan.defaults = defaults;
        g_array_append_vals(topics->plan.writes, writes, write_count);
    }
    g_free(configs);
    return valid ? (struct verdict){} : invalid_config(&error, arena);
}
