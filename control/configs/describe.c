/* DescribeConfigs. */
#include "common/settings/descriptions.h"
#include "common/wire/describe_configs.h"
#include "control/apis.h"
#include "control/configs/resource.h"
#include "control/tally.h"

enum {
    /* A few bytes ask for hundreds of settings, so the work of one request has a limit. It allows
     * for 25,000 topics, and fewer with synonyms or documentation. */
    MOST_WORK = 1000000,
    LEAST_RESOURCE_WORK = 20,
};

static struct describe_configs_response_synonym_array
synonyms_of(const struct setting_description *description, struct arena *arena)
{
    int count = description->synonym_count;
    struct describe_configs_response_synonym *synonyms =
        arena_array(arena, struct describe_configs_response_synonym, count);
    for (int i = 0; i < count; i++) {
        const struct setting_synonym *synonym = &description->synonyms[i];
        const char *value = synonym->value ? arena_printf(arena, "%s", synonym->value) : NULL;
        synonyms[i] = (struct describe_configs_response_synonym){
            wire_string_from(synonym->name), wire_string_from(value), synonym->source};
    }
    return (struct describe_configs_response_synonym_array){synonyms, count};
}

/* It points to nothing that `description` owns. */
static struct describe_configs_response_config
config_of(struct request *request, const struct setting_description *description)
{
    const struct describe_configs_request *body = request->body;
    struct arena *arena = &request->arena;
    struct describe_configs_response_config config = {
        .name = wire_string_from(description->name),
        .value = wire_string_from(description->value),
        .read_only = description->read_only,
        .source = description->source,
        .is_sensitive = description->type == SETTING_PASSWORD,
        .type = description->type,
    };
    if (config.value.data)
        config.value.data = arena_copy(arena, config.value.data, config.value.length);
    if (body->include_synonyms)
        config.synonyms = synonyms_of(description, arena);
    if (body->include_documentation)
        config.documentation = wire_string_from(description_help(description, arena));
    return config;
}

static const struct setting_description *list_settings(const struct settings *defaults,
                                                       struct config_resource resource,
                                                       struct arena *arena, int *count)
{
    if (resource.topic)
        return descriptions_of_topic(defaults, resource.topic->overrides,
                                     resource.topic->override_count, arena, count);
    return resource.level == CONFIG_SOURCE_NODE ? descriptions_of_node(defaults, arena, count)
                                                : descriptions_of_cluster(defaults, arena, count);
}

/* Returns how many settings it looked at. No keys stand for all. */
static int describe(struct request *request, struct config_resource resource,
                    struct string_array keys,
                    struct describe_configs_response_config_array *configs)
{
    g_autoptr(GHashTable) wanted = tally_new();
    for (int32_t i = 0; i < keys.count; i++)
        tally_add(wanted, &keys.items[i]);

    struct arena scratch = {};
    int count;
    const struct setting_description *all =
        list_settings(broker_of(request)->defaults, resource, &scratch, &count);
    configs->items = arena_array(&request->arena, struct describe_configs_response_config,
                                 keys.count > 0 ? least(keys.count, count) : count);
    for (int i = 0; i < count; i++) {
        struct wire_string name = wire_string_from(all[i].name);
        if (keys.count <= 0 || tally_count(wanted, &name))
            configs->items[configs->count++] = config_of(request, &all[i]);
    }
    arena_release(&scratch);
    return count;
}

static struct verdict answer_resource(struct request *request,
                                      const struct describe_configs_request_resource *asked,
                                      struct describe_configs_response_resource *answer,
                                      int *work_left)
{
    const struct describe_configs_request *body = request->body;
    struct config_resource resource;
    struct verdict verdict = resource_find(request, asked->type, asked->name, &resource);
    if (verdict.error)
        return verdict;
    if (resource.level == CONFIG_SOURCE_TOPIC && !resource.topic)
        return RESOURCE_NO_TOPIC;
    if (*work_left <= 0)
        return (struct verdict){ERR_POLICY_VIOLATION,
                                "The reply is too large; describe fewer resources at once."};
    int count = describe(request, resource, asked->keys, &answer->configs);
    *work_left -= greatest(count, (int)LEAST_RESOURCE_WORK) *
                  (1 + body->include_synonyms + body->include_documentation);
    return (struct verdict){ERR_NONE, ""};
}

void describe_configs_handle(struct request *request)
{
    const struct describe_configs_request *body = request->body;
    int32_t count = body->resources.count;
    struct verdict whole = {};
    for (int32_t i = 0; i < count; i++)
        if (!resource_type_is_known(body->resources.items[i].type))
            whole =
                (struct verdict){ERR_INVALID_REQUEST, "The request has an unknown resource type."};

    struct describe_configs_response_resource *answers =
        arena_array(&request->arena, struct describe_configs_response_resource, count);
    int work_left = MOST_WORK;
    for (int32_t i = 0; i < count; i++) {
        const struct describe_configs_request_resource *asked = &body->resources.items[i];
        answers[i] =
            (struct describe_configs_response_resource){.type = asked->type, .name = asked->name};
        struct verdict verdict =
            whole.error ? whole : answer_resource(request, asked, &answers[i], &work_left);
        answers[i].error_code = verdict.error;
        answers[i].error_message = wire_string_from(verdict.message);
    }
    request_reply(request, &(struct describe_configs_response){.resources = {answers, count}});
}
