/* AlterConfigs and IncrementalAlterConfigs. The first is the second, on a resource that has nothing
 * set. Each resource is judged alone, and those that pass change together, as one topic change.
 */
#include "common/settings/values.h"
#include "control/apis.h"
#include "control/configs/defaults.h"
#include "control/configs/edits.h"
#include "control/configs/resource.h"
#include "control/tally.h"

enum { MOST_RESOURCES = 10000 };

struct alteration {
    struct topic_change change;
    struct request *request;
    struct incremental_alter_configs_request asked;
    bool replaces;
    struct alter_configs_response_resource_array answers;
    const char **summaries; /* for the log, of each answer without an error */

    const struct settings *old_defaults;
    const struct settings *defaults; /* as planned so far */
};

static const char *summarize(const char *subject, struct topic_overrides values,
                             struct arena *arena)
{
    g_autoptr(GString) text = g_string_new(values.count ? "" : " nothing of its own");
    for (int i = 0; i < values.count; i++)
        g_string_append_printf(text, " %s=%s", values.items[i].name, values.items[i].value);
    return arena_printf(arena, "%s now has%s", subject, text->str);
}

static bool asks_for_compaction_alone(struct topic_overrides values)
{
    for (int i = 0; i < values.count; i++)
        if (g_str_equal(values.items[i].name, "cleanup.policy"))
            return g_str_equal(values.items[i].value, "compact");
    return false;
}

static struct verdict plan_topic(struct alteration *alteration, struct topic *topic,
                                 edit_list edits, const char **summary)
{
    struct arena *arena = &alteration->request->arena;
    struct topic_overrides values = {};
    if (topic && !alteration->replaces)
        values = (struct topic_overrides){topic->overrides, topic->override_count};
    struct verdict verdict = edits_apply(edits, SCOPE_TOPIC, &values, arena);
    if (!verdict.error)
        verdict = edits_respell(alteration->defaults, &values, arena);
    if (verdict.error)
        return verdict;
    if (!topic)
        return RESOURCE_NO_TOPIC;
    if (topic->internal && !asks_for_compaction_alone(values))
        return (struct verdict){ERR_INVALID_CONFIG,
                                "The broker keeps its own state in this topic, so its "
                                "cleanup.policy must be compact."};

    *summary = summarize(arena_printf(arena, "topic %s", topic->name), values, arena);
    const char *note = topic_config_note(values.items, values.count, arena);
    if (note)
        *summary = arena_printf(arena, "%s; %s", *summary, note);
    return topics_plan_overrides(broker_of(alteration->request)->topics, topic, values.items,
                                 values.count, alteration->asked.validate_only, arena);
}

static void drop_planned_defaults(struct alteration *alteration)
{
    if (alteration->defaults != alteration->old_defaults)
        config_defaults_free(alteration->defaults);
}

static struct verdict plan_defaults(struct alteration *alteration, enum config_source level,
                                    edit_list edits, const char **summary)
{
    struct broker *broker = broker_of(alteration->request);
    struct arena *arena = &alteration->request->arena;
    struct topic_overrides values = {};
    if (!alteration->replaces)
        values = config_defaults_get(alteration->defaults, level, arena);
    struct verdict verdict = edits_apply(edits, SCOPE_BROKER, &values, arena);
    if (verdict.error)
        return verdict;

    struct store_write *write = arena_array(arena, struct store_write, 1);
    struct error error;
    struct settings *changed =
        config_defaults_change(broker, alteration->defaults, level, values, write, arena, &error);
    if (!changed) /* Kafka has this code, and not INVALID_CONFIG, for a broker */
        return (struct verdict){ERR_INVALID_REQUEST, arena_printf(arena, "%s", error.text)};
    *summary = summarize(level == CONFIG_SOURCE_NODE ? "this node" : "the cluster",
                         config_defaults_get(changed, level, arena), arena);

    bool only_check = alteration->asked.validate_only;
    verdict = topics_plan_defaults(broker->topics, changed, write, 1, only_check, arena);
    if (verdict.error || only_check) {
        config_defaults_free(changed);
        return verdict;
    }
    drop_planned_defaults(alteration);
    alteration->defaults = changed;
    return verdict;
}

/* The same for every spelling of a broker's id. */
static const struct wire_string *
key_of(struct request *request, const struct incremental_alter_configs_request_resource *asked)
{
    struct config_resource resource;
    bool is_node = !resource_find(request, asked->type, asked->name, &resource).error &&
                   resource.level == CONFIG_SOURCE_NODE;
    struct wire_string key =
        wire_string_from(is_node ? "node"
                                 : arena_printf(&request->arena, "%d %.*s", asked->type,
                                                WIRE_STRING_ARGUMENTS(asked->name)));
    return arena_copy(&request->arena, &key, sizeof key);
}

static struct verdict plan_resource(struct alteration *alteration,
                                    const struct incremental_alter_configs_request_resource *asked,
                                    const char **summary)
{
    struct config_resource resource;
    struct verdict verdict = edits_check(asked->configs);
    if (verdict.error)
        return verdict;
    if (asked->type == RESOURCE_TOPIC && asked->name.length == 0)
        return (struct verdict){
            ERR_INVALID_REQUEST,
            "Name a topic. The defaults of all topics are the broker's settings."};
    verdict = resource_find(alteration->request, asked->type, asked->name, &resource);
    if (verdict.error)
        return verdict;
    return resource.level == CONFIG_SOURCE_TOPIC
               ? plan_topic(alteration, resource.topic, asked->configs, summary)
               : plan_defaults(alteration, resource.level, asked->configs, summary);
}

static void set_verdict(struct alter_configs_response_resource *answer, struct verdict verdict)
{
    answer->error_code = verdict.error;
    answer->error_message = wire_string_from(verdict.message);
}

static void plan(struct topic_change *change)
{
    struct alteration *alteration = container_of(change, struct alteration, change);
    struct request *request = alteration->request;
    struct incremental_alter_configs_request_resource_array asked = alteration->asked.resources;
    alteration->old_defaults = alteration->defaults = broker_of(request)->defaults;
    bool too_many = asked.count > MOST_RESOURCES;
    g_autoptr(GHashTable) named = tally_new();
    for (int32_t i = 0; !too_many && i < asked.count; i++)
        tally_add(named, key_of(request, &asked.items[i]));

    for (int32_t i = 0; i < asked.count; i++) {
        const struct incremental_alter_configs_request_resource *resource = &asked.items[i];
        struct verdict verdict;
        if (too_many)
            verdict =
                (struct verdict){ERR_POLICY_VIOLATION, "Alter at most 10,000 resources at once."};
        else if (tally_count(named, key_of(request, resource)) > 1)
            verdict =
                (struct verdict){ERR_INVALID_REQUEST, "The request names this resource twice."};
        else
            verdict = plan_resource(alteration, resource, &alteration->summaries[i]);
        alteration->answers.items[i] = (struct alter_configs_response_resource){
            .type = resource->type, .name = resource->name};
        set_verdict(&alteration->answers.items[i], verdict);
    }
}

static void ended(struct topic_change *change, const struct error *failure)
{
    struct alteration *alteration = container_of(change, struct alteration, change);
    struct request *request = alteration->request;
    if (broker_of(request)->defaults == alteration->old_defaults)
        drop_planned_defaults(alteration);
    else
        config_defaults_free(alteration->old_defaults);

    struct alter_configs_response_resource_array answers = alteration->answers;
    for (int32_t i = 0; i < answers.count && !alteration->asked.validate_only; i++) {
        if (answers.items[i].error_code != ERR_NONE)
            continue;
        if (failure)
            set_verdict(&answers.items[i],
                        (struct verdict){ERR_KAFKA_STORAGE_ERROR, failure->text});
        else
            log_info("%s", alteration->summaries[i]);
    }
    struct alter_configs_response whole = {.resources = answers};
    struct incremental_alter_configs_response incremental = {.resources = answers};
    request_reply(request, alteration->replaces ? (void *)&whole : &incremental);
}

static void begin(struct request *request, struct incremental_alter_configs_request asked,
                  bool replaces)
{
    struct arena *arena = &request->arena;
    int32_t count = asked.resources.count;
    struct alteration *alteration = arena_array(arena, struct alteration, 1);
    *alteration = (struct alteration){
        .change = {plan, ended},
        .request = request,
        .asked = asked,
        .replaces = replaces,
        .answers = {arena_array(arena, struct alter_configs_response_resource, count), count},
        .summaries = arena_array(arena, const char *, count),
    };
    topics_change(broker_of(request)->topics, &alteration->change);
}

void incremental_alter_configs_handle(struct request *request)
{
    begin(request, *(const struct incremental_alter_configs_request *)request->body, false);
}

static edit_list as_edits(struct alter_configs_request_config_array configs, struct arena *arena)
{
    struct incremental_alter_configs_request_config *edits =
        arena_array(arena, struct incremental_alter_configs_request_config, configs.count);
    for (int32_t i = 0; i < configs.count; i++)
        edits[i] = (struct incremental_alter_configs_request_config){
            configs.items[i].name, EDIT_SET, configs.items[i].value};
    return (edit_list){edits, configs.count};
}

void alter_configs_handle(struct request *request)
{
    const struct alter_configs_request *body = request->body;
    int32_t count = body->resources.count;
    struct incremental_alter_configs_request_resource *resources =
        arena_array(&request->arena, struct incremental_alter_configs_request_resource, count);
    for (int32_t i = 0; i < count; i++) {
        const struct alter_configs_request_resource *resource = &body->resources.items[i];
        resources[i] = (struct incremental_alter_configs_request_resource){
            resource->type, resource->name, as_edits(resource->configs, &request->arena)};
    }
    begin(request,
          (struct incremental_alter_configs_request){{resources, count}, body->validate_only},
          true);
}
