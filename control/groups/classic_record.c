/* Writes a classic group to the log, and builds one from the log or from another kind's members. */
#include "common/memory.h"
#include "control/groups/classic_layout.h"
#include "control/groups/classic_private.h"

const struct wire_record *const classic_records[] = {&record_group_metadata, NULL};

bool classic_save(struct classic_group *classic)
{
    struct group_metadata_value value = {
        .protocol_type = classic->protocol_type,
        .generation = classic->generation,
        .protocol = classic->protocol,
        .leader = classic->leader ? classic->leader->profile.id : wire_string_from(NULL),
        .current_state_timestamp = classic->state_since_ms,
        .members.items = memory_zeroed(classic->member_count, sizeof *value.members.items)};
    list_for_each(link, &classic->members) {
        const struct classic_member *member = classic_member_at(link);
        const struct classic_profile *profile = &member->profile;
        value.members.items[value.members.count++] = (struct group_metadata_member){
            .member_id = profile->id,
            .group_instance_id = profile->instance_id,
            .client_id = profile->client_id,
            .client_host = profile->client_host,
            .rebalance_timeout = profile->rebalance_timeout_ms,
            .session_timeout = profile->session_timeout_ms,
            .subscription = classic_metadata(profile, classic->protocol),
            .assignment = member->assignment};
    }
    struct group_metadata_key key = {classic->group->id};
    bool written = group_write(classic->group, &record_group_metadata, &key, &value);
    free(value.members.items);
    if (!written && classic->member_count > 0)
        classic_rebalance(classic, "its record is larger than offsets.topic.segment.bytes");
    return written;
}

void classic_write_tombstones(struct group *group)
{
    group_write(group, &record_group_metadata, &(struct group_metadata_key){group->id}, NULL);
}

static void restore_member(struct classic_group *classic, const struct classic_profile *profile,
                           struct wire_string assignment)
{
    struct classic_member *member = classic_member_add(classic, profile);
    classic_set_text(classic, &member->assignment, assignment);
    classic->state = CLASSIC_STABLE;
}

/* The record has only the protocol in use, so until it joins again a member offers no other. */
static void replay_member(struct classic_group *classic, const struct group_metadata_member *member)
{
    struct join_group_request_protocol protocol = {classic->protocol, member->subscription};
    struct classic_profile profile = {.id = member->member_id,
                                      .instance_id = member->group_instance_id,
                                      .client_id = member->client_id,
                                      .client_host = member->client_host,
                                      .session_timeout_ms = member->session_timeout,
                                      .rebalance_timeout_ms = member->rebalance_timeout == -1
                                                                  ? member->session_timeout
                                                                  : member->rebalance_timeout,
                                      .protocols = {&protocol, 1}};
    restore_member(classic, &profile, member->assignment);
}

void classic_replay(struct group *group, const struct wire_record *record, const void *key,
                    const void *value)
{
    (void)record;
    (void)key;
    const struct group_metadata_value *saved = value;
    if (!saved) {
        if (group->kind == &classic_kind)
            group_become(group, &simple_kind, NULL);
        return;
    }
    struct classic_group *classic = classic_new(group);
    classic->generation = saved->generation;
    classic->state_since_ms = saved->current_state_timestamp;
    if (saved->protocol_type.length > 0)
        classic_set_text(classic, &classic->protocol_type, saved->protocol_type);
    classic_set_text(classic, &classic->protocol, saved->protocol);
    for (int32_t i = 0; saved->protocol.data && i < saved->members.count; i++) {
        replay_member(classic, &saved->members.items[i]);
        if (wire_string_equal(saved->members.items[i].member_id, saved->leader))
            classic->leader = classic_member_at(classic->members.previous);
    }
    classic_install(classic);
}

void classic_loaded(struct group *group)
{
    struct classic_group *classic = group->state;
    classic_read_topics(classic);
    list_for_each(link, &classic->members)
        classic_renew_session(classic_member_at(link));
    if (classic->member_count > group->broker->settings->classic_groups.max_size)
        classic_rebalance(classic, "it has %d members, more than group.max.size",
                          classic->member_count);
}

void classic_adopt(struct group *group, int32_t generation, const struct classic_profile *profiles,
                   const struct wire_string *assignments, int32_t count)
{
    struct classic_group *classic = classic_new(group);
    classic->generation = generation;
    classic_set_text(classic, &classic->protocol_type, wire_string_from(CONSUMER_PROTOCOL_TYPE));
    for (int32_t i = 0; i < count; i++)
        restore_member(classic, &profiles[i], assignments[i]);
    if (count > 0)
        classic_set_text(classic, &classic->protocol, classic_vote(classic));
    classic_install(classic);
    classic_save(classic);
    classic_loaded(group);
}
