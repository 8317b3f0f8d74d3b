/* DeleteGroups. */
#include "common/wire/delete_groups.h"

#include "control/apis.h"
#include "control/groups/groups.h"
#include "control/tally.h"

static enum kafka_error delete_one(struct broker *broker, struct wire_string id)
{
    struct group *group;
    enum kafka_error error = group_find(broker, id, &group);
    if (!group)
        return error != ERR_NONE ? error : ERR_GROUP_ID_NOT_FOUND;
    if (!group->kind->summarize(group).is_empty)
        return ERR_NON_EMPTY_GROUP;
    log_info("deleted group %s", group->id.data);
    group_delete(group);
    return ERR_NONE;
}

/* A group that is named twice is answered once. */
static void answer(struct request *request, enum kafka_error refusal)
{
    struct string_array ids = ((const struct delete_groups_request *)request->body)->group_ids;
    g_autoptr(GHashTable) named = tally_new();
    struct delete_groups_response response = {
        .groups.items =
            arena_array(&request->arena, struct delete_groups_response_group, ids.count)};
    for (int32_t i = 0; i < ids.count; i++)
        if (tally_add(named, &ids.items[i]) == 1)
            response.groups.items[response.groups.count++] = (struct delete_groups_response_group){
                .group_id = ids.items[i],
                .error_code =
                    refusal != ERR_NONE ? refusal : delete_one(broker_of(request), ids.items[i])};
    if (refusal != ERR_NONE)
        request_reply(request, &response);
    else
        groups_reply(broker_of(request), request, &response, answer);
}

void delete_groups_handle(struct request *request)
{
    answer(request, ERR_NONE);
}
