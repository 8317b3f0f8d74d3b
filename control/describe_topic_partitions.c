/* DescribeTopicPartitions: a page of partitions in the order of their topics' names, and a cursor
 * that says where the next page starts.
 */
#include "common/wire/describe_topic_partitions.h"

#include "control/apis.h"
#include "control/permissions.h"
#include "control/topics.h"
#include "dataplane/partition.h"

struct page {
    struct request *request;
    struct describe_topic_partitions_response response;
    struct describe_topic_partitions_cursor next;
    int32_t room; /* for partitions */
    int32_t node_id;
};

static int compare_names(const void *first, const void *second)
{
    const struct wire_string *a = first, *b = second;
    int order = memcmp(a->data, b->data, least(a->length, b->length));
    return order ? order : a->length - b->length;
}

/* Those that are asked for, or all, from `first` on and in order. They may repeat. */
static GArray *names_from(const struct request *request, struct wire_string first)
{
    const struct describe_topic_partitions_request *body = request->body;
    const struct catalog *catalog = topics_catalog(broker_of(request)->topics);
    bool all = body->topics.count == 0;
    GArray *names = g_array_new(false, false, sizeof(struct wire_string));
    for (int32_t i = 0; i < (all ? catalog->topic_count : body->topics.count); i++) {
        struct wire_string name = all ? catalog->topics[i]->key : body->topics.items[i].name;
        if (compare_names(&name, &first) >= 0)
            g_array_append_val(names, name);
    }
    g_array_sort(names, compare_names);
    return names;
}

static struct describe_topic_partitions_response_topic *add_answer(struct page *page,
                                                                   struct wire_string name)
{
    struct describe_topic_partitions_response_topic *answer =
        &page->response.topics.items[page->response.topics.count++];
    *answer = describe_topic_partitions_response_topic_defaults();
    answer->name = name;
    return answer;
}

static void end_before(struct page *page, struct wire_string name, int32_t index)
{
    page->next = (struct describe_topic_partitions_cursor){name, index};
    page->response.next_cursor = &page->next;
}

static void add_topic(struct page *page, struct wire_string name, int32_t first_index)
{
    const struct topic *topic =
        catalog_by_name(topics_catalog(broker_of(page->request)->topics), name);
    struct describe_topic_partitions_response_topic *answer = add_answer(page, name);
    answer->topic_authorized_operations = ALL_TOPIC_OPERATIONS;
    if (!topic) {
        answer->error_code = topic_name_check(name).error ? ERR_INVALID_TOPIC_EXCEPTION
                                                          : ERR_UNKNOWN_TOPIC_OR_PARTITION;
        return;
    }
    int32_t left = greatest(topic->partition_count - first_index, 0);
    int32_t count = least(left, page->room);
    struct describe_topic_partitions_response_partition *partitions = arena_array(
        &page->request->arena, struct describe_topic_partitions_response_partition, count);
    for (int32_t i = 0; i < count; i++) {
        bool offline = topic->placements[first_index + i].partition->offline;
        partitions[i] = (struct describe_topic_partitions_response_partition){
            .index = first_index + i,
            .leader_id = offline ? -1 : page->node_id,
            .leader_epoch = topic->placements[first_index + i].leader_epoch,
            .replica_nodes = {&page->node_id, 1},
            .isr_nodes = {&page->node_id, !offline},
            .offline_replicas = {&page->node_id, offline}};
    }
    answer->topic_id = topic->id;
    answer->is_internal = topic->internal;
    answer->partitions =
        (struct describe_topic_partitions_response_partition_array){partitions, count};
    page->room -= count;
    if (count < left)
        end_before(page, name, first_index + count);
}

static void fill(struct page *page, const GArray *names,
                 struct describe_topic_partitions_cursor from)
{
    for (guint i = 0; i < names->len && !page->response.next_cursor; i++) {
        const struct wire_string *name = &g_array_index(names, struct wire_string, i);
        if (i > 0 && wire_string_equal(name[-1], *name))
            continue;
        if (page->room == 0)
            end_before(page, *name, 0);
        else
            add_topic(page, *name,
                      wire_string_equal(*name, from.topic_name) ? from.partition_index : 0);
    }
}

void describe_topic_partitions_handle(struct request *request)
{
    const struct settings *settings = broker_of(request)->settings;
    const struct describe_topic_partitions_request *body = request->body;
    if (body->topics.count > MOST_PARTITIONS) {
        request_refuse(request, "a request names more topics than a broker can have");
        return;
    }
    struct describe_topic_partitions_cursor from =
        body->cursor ? *body->cursor
                     : (struct describe_topic_partitions_cursor){wire_string_from(""), 0};
    g_autoptr(GArray) names = names_from(request, from.topic_name);
    struct page page = {
        .request = request,
        .response.topics.items =
            arena_array(&request->arena, struct describe_topic_partitions_response_topic,
                        greatest((int32_t)names->len, body->topics.count)),
        .room =
            greatest(least(body->response_partition_limit, settings->max_described_partitions), 1),
        .node_id = settings->node_id};

    /* A cursor must be at one of the topics that are named, if any are. */
    bool astray =
        body->cursor && body->topics.count > 0 &&
        (names->len == 0 ||
         !wire_string_equal(g_array_index(names, struct wire_string, 0), from.topic_name));
    if (astray || from.partition_index < 0)
        for (int32_t i = 0; i < body->topics.count; i++)
            add_answer(&page, body->topics.items[i].name)->error_code = ERR_INVALID_REQUEST;
    else
        fill(&page, names, from);
    request_reply(request, &page.response);
}
