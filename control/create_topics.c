/* CreateTopics. Each topic is judged alone, and those that pass are made together. */
#include "common/wire/create_topics.h"

#include "common/settings/descriptions.h"
#include "control/apis.h"
#include "control/configs/edits.h"
#include "control/tally.h"
#include "control/topics.h"

enum { USE_DEFAULT = -1 };

struct creation {
    struct topic_change change;
    struct request *request;
    struct create_topics_response response;
};

static struct verdict check_assignments(struct request *request,
                                        const struct create_topics_request_topic *asked)
{
    if (asked->num_partitions != USE_DEFAULT || asked->replication_factor != USE_DEFAULT)
        return (struct verdict){ERR_INVALID_REQUEST,
                                "With replica assignments, the number of partitions and the "
                                "replication factor must be -1."};
    int32_t count = asked->assignments.count;
    bool *assigned = memset(arena_array(&request->arena, bool, count), 0, count);
    for (int32_t i = 0; i < count; i++) {
        const struct create_topics_request_assignment *assignment = &asked->assignments.items[i];
        if (assignment->index < 0 || assignment->index >= count || assigned[assignment->index])
            return (struct verdict){ERR_INVALID_REPLICA_ASSIGNMENT,
                                    "Assign each partition once, numbered from 0 without gaps."};
        assigned[assignment->index] = true;
        struct verdict verdict = topics_check_replicas(
            broker_of(request)->topics, assignment->index, assignment->broker_ids, &request->arena);
        if (verdict.error)
            return verdict;
    }
    return (struct verdict){};
}

/* Works out the answer's number of partitions and replication factor. */
static struct verdict check_shape(struct request *request,
                                  const struct create_topics_request_topic *asked,
                                  int32_t *partition_count, int *replication_factor)
{
    const struct settings *settings = broker_of(request)->settings;
    if (asked->assignments.count > 0) {
        *partition_count = asked->assignments.count;
        *replication_factor = 1;
        return check_assignments(request, asked);
    }
    *partition_count =
        asked->num_partitions == USE_DEFAULT ? settings->default_partitions : asked->num_partitions;
    *replication_factor = asked->replication_factor == USE_DEFAULT
                              ? settings->default_replication_factor
                              : asked->replication_factor;
    if (*replication_factor < 1)
        return (struct verdict){
            ERR_INVALID_REPLICATION_FACTOR,
            "The replication factor must be at least 1, or -1 for the default."};
    if (*partition_count < 1)
        return (struct verdict){
            ERR_INVALID_PARTITIONS,
            "The number of partitions must be at least 1, or -1 for the default."};
    return (struct verdict){};
}

/* NULL for a null string. */
static const char *terminated(struct arena *arena, struct wire_string text)
{
    return text.data ? arena_printf(arena, "%.*s", WIRE_STRING_ARGUMENTS(text)) : NULL;
}

static bool is_text(struct wire_string text)
{
    return !text.data || g_utf8_validate_len(text.data, text.length, NULL);
}

static struct verdict take_overrides(struct request *request,
                                     const struct create_topics_request_topic *asked,
                                     struct topic_record *record)
{
    struct arena *arena = &request->arena;
    struct topic_override *overrides =
        arena_array(arena, struct topic_override, asked->configs.count);
    for (int32_t i = 0; i < asked->configs.count; i++) {
        const struct create_topics_request_config *config = &asked->configs.items[i];
        if (!is_text(config->name) || !is_text(config->value))
            return (struct verdict){ERR_INVALID_CONFIG,
                                    "A setting's name or value is not UTF-8 text."};
        overrides[i] = (struct topic_override){terminated(arena, config->name),
                                               terminated(arena, config->value)};
    }
    const struct settings *defaults = broker_of(request)->defaults;
    struct topic_overrides values = {overrides, asked->configs.count};
    struct verdict verdict = edits_respell(defaults, &values, arena);
    if (verdict.error)
        return verdict;
    record->overrides = values.items;
    record->override_count = values.count;
    struct topic_config config;
    struct error error;
    if (topic_config_make(&config, defaults, values.items, values.count, &error) < 0)
        return (struct verdict){ERR_INVALID_CONFIG, arena_printf(arena, "%s", error.text)};
    return (struct verdict){};
}

static void describe(struct request *request, const struct topic_record *record,
                     struct create_topics_response_topic *answer)
{
    int count;
    const struct setting_description *settings =
        descriptions_of_topic(broker_of(request)->defaults, record->overrides,
                              record->override_count, &request->arena, &count);
    struct create_topics_response_config *configs =
        arena_array(&request->arena, struct create_topics_response_config, count);
    for (int i = 0; i < count; i++)
        configs[i] =
            (struct create_topics_response_config){.name = wire_string_from(settings[i].name),
                                                   .value = wire_string_from(settings[i].value),
                                                   .config_source = settings[i].source};
    answer->configs = (struct create_topics_response_config_array){configs, count};
    answer->topic_id = record->id;
    answer->num_partitions = record->partition_count;
    answer->replication_factor = 1;
}

static struct verdict plan_topic(struct request *request,
                                 const struct create_topics_request_topic *asked,
                                 struct create_topics_response_topic *answer)
{
    struct topics *topics = broker_of(request)->topics;
    struct arena *arena = &request->arena;
    bool only_check = ((const struct create_topics_request *)request->body)->validate_only;
    struct verdict verdict = topic_name_check(asked->name);
    if (verdict.error)
        return verdict;
    struct topic_record record = {.name = terminated(arena, asked->name), .id = uuid_random()};
    if (topic_name_is_reserved(asked->name))
        return (struct verdict){
            ERR_INVALID_REQUEST,
            arena_printf(arena, "The name '%s' is kept for the broker's own use.", record.name)};
    if (catalog_by_name(topics_catalog(topics), asked->name))
        return (struct verdict){ERR_TOPIC_ALREADY_EXISTS,
                                arena_printf(arena, "Topic '%s' already exists.", record.name)};

    int replication_factor;
    verdict = take_overrides(request, asked, &record);
    if (!verdict.error)
        verdict = check_shape(request, asked, &record.partition_count, &replication_factor);
    if (!verdict.error)
        verdict = topics_plan_creation(topics, &record, replication_factor, only_check, arena);
    if (verdict.error)
        return verdict;

    describe(request, &record, answer);
    const char *note = topic_config_note(record.overrides, record.override_count, arena);
    if (note && !only_check)
        log_warning("topic %s: %s", record.name, note);
    return verdict;
}

static void refuse(struct create_topics_response_topic *answer, struct verdict verdict)
{
    struct wire_string name = answer->name;
    *answer = create_topics_response_topic_defaults();
    answer->name = name;
    answer->error_code = verdict.error;
    answer->error_message = wire_string_from(verdict.message);
}

static void plan(struct topic_change *change)
{
    struct creation *creation = container_of(change, struct creation, change);
    struct request *request = creation->request;
    struct create_topics_request_topic_array asked =
        ((const struct create_topics_request *)request->body)->topics;
    g_autoptr(GHashTable) names = tally_new();
    for (int32_t i = 0; i < asked.count; i++)
        tally_add(names, &asked.items[i].name);

    struct create_topics_response_topic_array *answers = &creation->response.topics;
    answers->items = arena_array(&request->arena, struct create_topics_response_topic, asked.count);
    for (int32_t i = 0; i < asked.count; i++) {
        unsigned mentions = tally_take(names, &asked.items[i].name);
        if (mentions == 0)
            continue;
        struct create_topics_response_topic *answer = &answers->items[answers->count++];
        *answer = (struct create_topics_response_topic){.name = asked.items[i].name};
        struct verdict verdict =
            mentions > 1
                ? (struct verdict){ERR_INVALID_REQUEST, "The request names this topic twice."}
                : plan_topic(request, &asked.items[i], answer);
        if (verdict.error)
            refuse(answer, verdict);
    }
}

static void ended(struct topic_change *change, const struct error *failure)
{
    struct creation *creation = container_of(change, struct creation, change);
    struct create_topics_response_topic_array answers = creation->response.topics;
    for (int32_t i = 0; failure && i < answers.count; i++)
        if (answers.items[i].error_code == ERR_NONE)
            refuse(&answers.items[i], (struct verdict){ERR_KAFKA_STORAGE_ERROR, failure->text});
    request_reply(creation->request, &creation->response);
}

void create_topics_handle(struct request *request)
{
    struct creation *creation = arena_array(&request->arena, struct creation, 1);
    *creation = (struct creation){.change = {plan, ended}, .request = request};
    topics_change(broker_of(request)->topics, &creation->change);
}
