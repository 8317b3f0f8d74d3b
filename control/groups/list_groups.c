/* ListGroups. */
#include "common/wire/list_groups.h"

#include "control/apis.h"
#include "control/groups/groups.h"

/* The states or the types that a request asks for. There are only a few of either, so each is
 * looked for in the request once. */
struct filter {
    struct string_array wanted;
    GHashTable *verdicts; /* from the address of a name */
};

static bool is_named(struct wire_string text, const char *name)
{
    for (; text.length > 0 && g_ascii_isspace(*text.data); text.length--)
        text.data++;
    while (text.length > 0 && g_ascii_isspace(text.data[text.length - 1]))
        text.length--;
    return (size_t)text.length == strlen(name) &&
           g_ascii_strncasecmp(text.data, name, text.length) == 0;
}

static bool passes(const struct filter *filter, const char *name)
{
    void *known;
    if (g_hash_table_lookup_extended(filter->verdicts, name, NULL, &known))
        return known != NULL;
    bool verdict = filter->wanted.count == 0;
    for (int32_t i = 0; !verdict && i < filter->wanted.count; i++)
        verdict = is_named(filter->wanted.items[i], name);
    g_hash_table_insert(filter->verdicts, (void *)name, verdict ? (void *)name : NULL);
    return verdict;
}

static void refuse(struct request *request, enum kafka_error error)
{
    /* The request is about no one group, so there is no other coordinator to go to. */
    if (error == ERR_NOT_COORDINATOR)
        error = ERR_COORDINATOR_NOT_AVAILABLE;
    request_reply(request, &(struct list_groups_response){.error_code = error});
}

void list_groups_handle(struct request *request)
{
    const struct list_groups_request *body = request->body;
    struct coordinator *coordinator = broker_of(request)->groups->coordinator;
    g_autoptr(GHashTable) state_verdicts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) type_verdicts = g_hash_table_new(NULL, NULL);
    struct filter states = {body->states, state_verdicts}, types = {body->types, type_verdicts};
    g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(struct list_groups_response_group));
    for (int32_t i = 0; i < coordinator_shard_count(coordinator); i++) {
        void *shard;
        enum kafka_error error = coordinator_at(coordinator, i, &shard);
        if (error != ERR_NONE) {
            refuse(request, error);
            return;
        }
        group_shard_for_each(node, (struct group_shard *)shard) {
            const struct group *group = g_tree_node_value(node);
            struct group_summary summary = group->kind->summarize(group);
            struct list_groups_response_group entry = {group->id, summary.protocol_type,
                                                       wire_string_from(summary.state),
                                                       wire_string_from(group->kind->type)};
            if (passes(&states, summary.state) && passes(&types, group->kind->type))
                g_array_append_val(listed, entry);
        }
    }
    struct list_groups_response response = {.groups = {(void *)listed->data, (int32_t)listed->len}};
    groups_reply(broker_of(request), request, &response, refuse);
}
