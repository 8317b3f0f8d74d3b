/* OffsetCommit. Each partition is judged, then the commit as a whole, and then all of it that has
 * passed is written in one batch. */
#include "control/groups/offset_commit.h"

#include "control/apis.h"
#include "control/groups/lost_tail.h"
#include "control/groups/pending.h"

enum { FIRST_VERSION_WITH_GROUP_NOT_FOUND = 9, FIRST_VERSION_WITH_IDS = 10 };

/* A partition that exists. */
struct entry {
    const struct topic *topic;
    const struct offset_commit_request_partition *asked;
    struct offset_commit_response_partition *answer;
};

struct commit {
    struct request *request;
    const struct offset_commit_request *body;
    struct commit_terms terms;
    struct offset_commit_response response;
    struct entry *entries;
    int32_t entry_count;
    struct group *group;
};

/* Kafka measures in Java's characters, of which UTF-8 takes up to three bytes for each. */
static bool is_too_long(struct wire_string text, int32_t limit)
{
    if (text.length <= limit)
        return false;
    int32_t characters = 0;
    for (int32_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        characters += ((byte & 0xc0) != 0x80) + (byte >= 0xf0);
    }
    return characters > limit || text.length > 3 * (int64_t)limit;
}

static void add_topic(struct commit *commit, const struct offset_commit_request_topic *asked,
                      struct offset_commit_response_topic *answer)
{
    struct request *request = commit->request;
    const struct broker *broker = broker_of(request);
    struct topic_match match = catalog_match(
        topics_catalog(broker->topics), commit->terms.has_topic_ids, asked->name, asked->topic_id);
    int32_t count = asked->partitions.count;
    *answer = (struct offset_commit_response_topic){
        asked->name,
        asked->topic_id,
        {arena_array(&request->arena, struct offset_commit_response_partition, count), count}};
    for (int32_t i = 0; i < count; i++) {
        const struct offset_commit_request_partition *partition = &asked->partitions.items[i];
        struct offset_commit_response_partition *result = &answer->partitions.items[i];
        const struct placement *placement;
        result->index = partition->index;
        result->error_code = topic_match_partition(match, partition->index, &placement);
        if (result->error_code != ERR_NONE)
            continue;
        commit->entries[commit->entry_count++] = (struct entry){match.topic, partition, result};
        if (is_too_long(partition->metadata, broker->settings->offsets.max_metadata_bytes))
            result->error_code = ERR_OFFSET_METADATA_TOO_LARGE;
    }
}

static struct commit read_commit(struct request *request, const struct offset_commit_request *body,
                                 struct commit_terms terms)
{
    int32_t topic_count = body->topics.count, partition_count = 0;
    for (int32_t i = 0; i < topic_count; i++)
        partition_count += body->topics.items[i].partitions.count;
    struct commit commit = {
        .request = request,
        .body = body,
        .terms = terms,
        .response.topics = {arena_array(&request->arena, struct offset_commit_response_topic,
                                        topic_count),
                            topic_count},
        .entries = arena_array(&request->arena, struct entry, partition_count)};
    for (int32_t i = 0; i < topic_count; i++)
        add_topic(&commit, &body->topics.items[i], &commit.response.topics.items[i]);
    return commit;
}

bool offset_commit_names_a_partition(struct request *request,
                                     const struct offset_commit_request *body,
                                     struct commit_terms terms)
{
    return read_commit(request, body, terms).entry_count > 0;
}

static void fail(struct commit *commit, enum kafka_error error)
{
    for (int32_t i = 0; i < commit->entry_count; i++)
        commit->entries[i].answer->error_code = error;
}

struct offset_commit_response offset_commit_refusal(struct request *request,
                                                    const struct offset_commit_request *body,
                                                    struct commit_terms terms,
                                                    enum kafka_error error)
{
    struct commit commit = read_commit(request, body, terms);
    fail(&commit, error);
    return commit.response;
}

static enum kafka_error check_caller(const struct commit *commit)
{
    const struct offset_commit_request *body = commit->body;
    struct group *group = commit->group;
    struct group_caller caller = {body->member_id, body->instance_id, body->epoch,
                                  commit->request->header.version, commit->terms.producer != NULL};
    if (!group && caller.epoch < 0)
        return ERR_NONE;
    if (!group)
        return commit->terms.knows_missing_groups ? ERR_GROUP_ID_NOT_FOUND : ERR_ILLEGAL_GENERATION;
    enum kafka_error error = group->kind->check_commit(group, &caller);
    for (int32_t i = 0;
         group->kind->check_partition_commit && error == ERR_NONE && i < commit->entry_count; i++) {
        const struct entry *entry = &commit->entries[i];
        if (entry->answer->error_code == ERR_NONE)
            error = group->kind->check_partition_commit(group, &caller, entry->topic,
                                                        entry->asked->index);
    }
    return error == ERR_STALE_MEMBER_EPOCH && !commit->terms.knows_member_epochs
               ? ERR_ILLEGAL_GENERATION
               : error;
}

/* The offset whose room an entry takes, or NULL. A pending one is beside the committed one for a
 * while, so only one producer at a time may count on that. */
static const struct offset *replaced_by(const struct commit *commit, const struct entry *entry)
{
    const struct batch_producer *producer = commit->terms.producer;
    int32_t index = entry->asked->index;
    if (producer && pending_exists(commit->group, entry->topic->key, index))
        return pending_find(commit->group, producer->id, entry->topic, index);
    return offsets_find(commit->group, entry->topic, index);
}

/* What the offsets take, less what they replace if `net`. */
static size_t count_bytes(const struct commit *commit, bool net)
{
    size_t bytes = 0, extra = commit->terms.producer ? PENDING_BYTES : 0;
    for (int32_t i = 0; i < commit->entry_count; i++) {
        const struct entry *entry = &commit->entries[i];
        struct wire_string metadata = entry->asked->metadata;
        if (entry->answer->error_code != ERR_NONE)
            continue;
        const struct offset *old = net ? replaced_by(commit, entry) : NULL;
        bytes += old ? (size_t)greatest(metadata.length - old->metadata.length, 0)
                     : offset_bytes(commit->body->group_id, entry->topic->key, metadata) + extra;
    }
    return bytes;
}

/* When memory is full, groups can still move the offsets that they have. */
static enum kafka_error make_room(struct commit *commit)
{
    struct broker *broker = broker_of(commit->request);
    size_t bytes = count_bytes(commit, false);
    if (bytes > coordinator_atomic_bytes(broker->groups->coordinator))
        return ERR_INVALID_COMMIT_OFFSET_SIZE;
    if (groups_are_behind(broker))
        return ERR_COORDINATOR_NOT_AVAILABLE;
    if (bytes > groups_free_bytes(broker->groups)) {
        size_t growth = count_bytes(commit, commit->group != NULL);
        if (growth > 0 && !groups_have_room(broker, growth))
            return ERR_COORDINATOR_NOT_AVAILABLE;
    }
    if (!commit->group && bytes > 0)
        commit->group = group_create(broker, commit->body->group_id);
    return ERR_NONE;
}

static void write_offsets(const struct commit *commit)
{
    int64_t now_ms = clock_wall_ms(), retention_ms = commit->body->retention_ms;
    int64_t expiry_ms =
        retention_ms == -1 ? OFFSET_NO_EXPIRY : now_ms + CLAMP(retention_ms, 0, INT64_MAX - now_ms);
    for (int32_t i = 0; i < commit->entry_count; i++) {
        const struct entry *entry = &commit->entries[i];
        const struct offset_commit_request_partition *asked = entry->asked;
        struct committed_offset_value value = {
            .offset = asked->offset,
            .leader_epoch = asked->leader_epoch,
            .metadata = asked->metadata.data ? asked->metadata : wire_string_from(""),
            .commit_ms = now_ms,
            .topic_id = entry->topic->id,
            .expiry_ms = expiry_ms,
            .log_epoch = lost_tail_epoch_for(entry->topic, asked->index, asked->offset)};
        if (entry->answer->error_code == ERR_NONE)
            offsets_commit(commit->group, commit->terms.producer, entry->topic, asked->index,
                           &value);
    }
}

struct offset_commit_response offset_commit_carry_out(struct request *request,
                                                      const struct offset_commit_request *body,
                                                      struct commit_terms terms)
{
    struct broker *broker = broker_of(request);
    struct commit commit = read_commit(request, body, terms);
    enum kafka_error error = group_find(broker, commit.body->group_id, &commit.group);
    if (error == ERR_NONE && commit.entry_count > 0)
        error = check_caller(&commit);
    if (error == ERR_NONE)
        error = make_room(&commit);
    if (error == ERR_NONE)
        write_offsets(&commit);
    else
        fail(&commit, error);
    return commit.response;
}

static struct commit_terms terms_of(const struct request *request)
{
    int16_t version = request->header.version;
    return (struct commit_terms){.has_topic_ids = version >= FIRST_VERSION_WITH_IDS,
                                 .knows_missing_groups =
                                     version >= FIRST_VERSION_WITH_GROUP_NOT_FOUND,
                                 .knows_member_epochs = true};
}

static void refuse(struct request *request, enum kafka_error error)
{
    struct offset_commit_response response =
        offset_commit_refusal(request, request->body, terms_of(request), error);
    request_reply(request, &response);
}

void offset_commit_handle(struct request *request)
{
    const struct offset_commit_request *body = request->body;
    struct offset_commit_response response =
        offset_commit_carry_out(request, body, terms_of(request));
    groups_reply_about(broker_of(request), body->group_id, request, &response, refuse);
}
