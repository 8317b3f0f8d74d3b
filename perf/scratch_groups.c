/* The groups of one run. Their names begin with the topic's, which was drawn at random. */
#include "perf/scratch_groups.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/kafka_error.h"
#include "common/memory.h"
#include "common/wire/apis.h"

enum { LAST_VERSION_WITH_ONE_KEY = 3 };

bool scratch_coordinator_is_settling(int code)
{
    return code == ERR_COORDINATOR_NOT_AVAILABLE || code == ERR_COORDINATOR_LOAD_IN_PROGRESS ||
           code == ERR_NOT_COORDINATOR;
}

/* Returns 1 when the caller should ask again. */
static int judge(struct channel *channel, int code, uint64_t deadline_ns, struct error *error)
{
    if (!code)
        return 0;
    if (!scratch_coordinator_is_settling(code) || channel->engine->now_ns > deadline_ns)
        return channel_refusal(channel, code, (struct wire_string){}, error);
    return engine_pause(channel->engine, ENGINE_RETRY_MS, error) < 0 ? -1 : 1;
}

int scratch_find_coordinator(struct channel *channel, enum coordinator_kind kind, const char *name,
                             struct address *address, struct error *error)
{
    if (channel_select(channel, &wire_find_coordinator, 1, LAST_VERSION_WITH_ONE_KEY, error) < 0)
        return -1;
    struct find_coordinator_request request = {.key = wire_string_from(name), .key_type = kind};
    struct find_coordinator_response reply = {};
    uint64_t deadline_ns = channel->engine->now_ns + channel->engine->timeout_ns;
    int status = 1;
    while (status > 0)
        status = channel_call(channel, &request, &reply, error) < 0
                     ? -1
                     : judge(channel, reply.error_code, deadline_ns, error);
    if (status < 0)
        return -1;
    g_autofree char *host = g_strndup(reply.host.data, reply.host.length);
    if (address_resolve(address, host, reply.port, error) < 0)
        return error_wrap(error, "the advertised listener of broker %d", reply.node_id);
    return 0;
}

static int ask_deletion(const struct scratch_group *group, struct channel *channel,
                        struct error *error)
{
    struct wire_string name = wire_string_from(group->name);
    struct delete_groups_request request = {{&name, 1}};
    struct delete_groups_response reply = {};
    uint64_t deadline_ns = channel->engine->now_ns + channel->engine->timeout_ns;
    int status = 1;
    while (status > 0) {
        if (channel_call(channel, &request, &reply, error) < 0)
            return -1;
        if (reply.groups.count != 1)
            return error_set(error, "the reply to DeleteGroups is not about one group");
        int code = reply.groups.items->error_code;
        status = judge(channel, code == ERR_GROUP_ID_NOT_FOUND ? 0 : code, deadline_ns, error);
    }
    return status;
}

static int delete_group(const struct scratch_group *group, struct engine *engine,
                        struct error *error)
{
    struct channel channel;
    bool done = channel_open(&channel, engine, &group->coordinator, error) == 0 &&
                channel_select(&channel, &wire_delete_groups, 0, ANY_VERSION, error) == 0 &&
                ask_deletion(group, &channel, error) == 0;
    channel_close(&channel);
    return done ? 0 : -1;
}

int scratch_groups_find(struct scratch_groups *groups, struct engine *engine,
                        const struct scratch_topic *topic, int64_t count, struct error *error)
{
    *groups = (struct scratch_groups){.items = memory_zeroed(count, sizeof *groups->items)};
    struct channel channel;
    bool done = channel_open(&channel, engine, &topic->controller, error) == 0;
    while (done && groups->count < count) {
        struct scratch_group *group = &groups->items[groups->count];
        snprintf(group->name, sizeof group->name, "%s-%" PRId64, topic->name, groups->count);
        /* Only a coordinator that has loaded its log can say that the group is not there. */
        done = scratch_find_coordinator(&channel, COORDINATOR_OF_GROUPS, group->name,
                                        &group->coordinator, error) == 0 &&
               delete_group(group, engine, error) == 0;
        groups->count += done;
    }
    channel_close(&channel);
    return done ? 0 : -1;
}

int scratch_groups_remove(struct scratch_groups *groups, struct engine *engine, struct error *error)
{
    int status = 0;
    for (int64_t i = 0; i < groups->count && status == 0; i++)
        if (delete_group(&groups->items[i], engine, error) < 0)
            status = error_wrap(error, "group %s and any after it may be left for you to delete",
                                groups->items[i].name);
    free(groups->items);
    *groups = (struct scratch_groups){};
    return status;
}
