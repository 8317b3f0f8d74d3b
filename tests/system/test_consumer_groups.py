"""The consumer group protocol (KIP-848), request by request."""

import random

import pytest
from harness.calls import Topic, delete_topics
from harness.client import new_name, succeeded
from harness.consumer_group_apis import ConsumerGroupDescribe, ConsumerGroupHeartbeat
from harness.consumer_groups import (
    AWAY,
    LEAVING,
    PROMPT_GROUPS,
    Group,
    Member,
    by_topic,
    pairs,
    partitions_of,
)
from harness.errors import Error
from harness.offset_apis import DeleteGroups
from harness.offsets import commit_offsets, committed, delete_request, fetch_offsets, listed, store
from harness.topic_calls import create_partitions
from harness.waiting import wait_until

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.settings(PROMPT_GROUPS)]


@pytest.fixture
def group(broker):
    return Group(broker)


@pytest.mark.parametrize("version", ConsumerGroupHeartbeat.versions)
def test_the_first_member_gets_everything_in_its_first_reply(group, topic, version):
    member = Member(group, [topic])
    reply = succeeded(member.join(version=version))
    assert (reply.epoch, reply.interval_ms, member.owned) == (2, 5000, partitions_of(topic))
    quiet = succeeded(member.heartbeat(version=version))
    assert (quiet.member_id, quiet.epoch, quiet.assignment) == (member.id, 2, None)
    assert pairs(member.step().assignment) == partitions_of(topic)


def test_version_0_is_given_a_member_id(group, topic):
    assert len(succeeded(Member(group, [topic]).join(version=0, member_id="")).member_id) == 22


BAD_JOINS = {
    "no group id": ({"group": " "}, Error.INVALID_REQUEST),
    "no member id": ({"member_id": ""}, Error.INVALID_REQUEST),
    "empty instance id": ({"instance_id": ""}, Error.INVALID_REQUEST),
    "empty rack": ({"rack": ""}, Error.INVALID_REQUEST),
    "no timeout": ({"rebalance_timeout_ms": -1}, Error.INVALID_REQUEST),
    "no list of partitions": ({"owned": None}, Error.INVALID_REQUEST),
    "no subscription": ({"names": None}, Error.INVALID_REQUEST),
    "epoch too low": ({"epoch": -3}, Error.INVALID_REQUEST),
    "away but not static": ({"epoch": AWAY}, Error.INVALID_REQUEST),
    "unknown assignor": ({"assignor": "sticky"}, Error.UNSUPPORTED_ASSIGNOR),
    "bad pattern": ({"pattern": "["}, Error.INVALID_REGULAR_EXPRESSION),
    "not a join": ({"epoch": 1}, Error.GROUP_ID_NOT_FOUND),
    "a leave": ({"epoch": LEAVING}, Error.GROUP_ID_NOT_FOUND),
}


@pytest.mark.parametrize(("fields", "error"), BAD_JOINS.values(), ids=BAD_JOINS)
def test_a_bad_join_makes_no_group(group, fields, error):
    reply = Member(group).join(**fields)
    assert (reply.error, bool(reply.message)) == (error, True)
    assert group.describe().error == Error.GROUP_ID_NOT_FOUND


def test_a_partition_moves_only_after_its_owner_has_let_go(group, topic):
    first, second = group.join(topic), group.join(topic)
    assert (second.epoch, second.owned) == (3, set())
    surplus = first.wait_to_revoke()
    assert (len(surplus), first.epoch) == (2, 2)
    first.heartbeat(owned=by_topic(first.owned))
    second.step()
    assert (first.epoch, second.owned, group.describe().state) == (2, set(), "Reconciling")
    assert pairs(group.described(first).assignment) == partitions_of(topic)
    assert pairs(group.described(second).target) == surplus

    assert first.step().epoch == 3
    assert pairs(second.heartbeat().assignment) == surplus
    assert group.describe().state == "Stable"
    second.leave()
    assert group.settle(topic) == [4]
    first.leave()
    assert (group.describe().state, group.describe().epoch) == ("Empty", 5)


@pytest.mark.differs_from_kafka("Kafka has every member wait the whole interval")
def test_a_member_that_waits_for_partitions_is_asked_back_sooner(group, topic):
    group.join(topic)
    second = group.join(topic)
    assert second.step().interval_ms == 500
    group.settle(topic)
    assert second.step().interval_ms == 5000


def test_a_wrong_epoch_is_fenced_but_a_lost_reply_is_made_good(group, topic):
    first = group.join(topic)
    group.join(topic)
    first.wait_to_revoke()
    lost = succeeded(first.client.call(first.full_request(owned=by_topic(first.assigned))))
    assert lost.epoch == first.epoch + 1
    for wrong in ({"epoch": lost.epoch + 1}, {"epoch": 1, "owned": []}, {}):
        assert first.heartbeat(**wrong).error == Error.FENCED_MEMBER_EPOCH
    assert first.heartbeat(owned=by_topic(first.owned)).error == Error.FENCED_MEMBER_EPOCH
    assert first.heartbeat(member_id="stranger").error == Error.UNKNOWN_MEMBER_ID
    again = first.step()
    assert (again.epoch, pairs(again.assignment)) == (lost.epoch, first.owned)
    assert succeeded(first.join()).epoch == lost.epoch
    assert group.settle(topic) == [2, 2]


def test_a_member_that_does_not_let_go_in_time_is_removed(group, topic):
    stubborn = group.join(topic, rebalance_timeout_ms=100)
    group.join(topic)
    wait_until(lambda: stubborn.heartbeat().error == Error.UNKNOWN_MEMBER_ID, "its removal")
    group.members.remove(stubborn)
    assert group.settle(topic) == [4]


def test_a_static_member_comes_back_to_its_partitions_and_disturbs_nobody(group, topic):
    old, other = group.join(topic, instance_id="i"), group.join(topic)
    group.settle(topic)
    epoch = group.describe().epoch
    assert Member(group, [topic]).join(instance_id="i").error == Error.UNRELEASED_INSTANCE_ID
    old.leave(AWAY)
    other.step()
    assert (len(other.owned), group.described(old).epoch) == (2, AWAY)

    new = group.join(topic, instance_id="i")
    assert (new.owned, new.epoch, group.describe().epoch) == (old.owned, epoch, epoch)
    assert old.heartbeat(epoch=epoch).error == Error.FENCED_INSTANCE_ID
    assert old.heartbeat(epoch=LEAVING).error == Error.FENCED_INSTANCE_ID
    assert new.heartbeat(instance_id="unknown").error == Error.UNKNOWN_MEMBER_ID
    new.leave()
    assert group.settle(topic) == [4]


@pytest.mark.differs_from_kafka("Kafka answers UNRELEASED_INSTANCE_ID, which ends the client")
def test_a_static_member_may_repeat_its_join(group, topic):
    member = group.join(topic, instance_id="i")
    succeeded(member.join())
    assert member.owned == partitions_of(topic)


def test_range_cuts_topics_alike_and_the_majority_picks_the_assignor(client, group):
    left, right = client.create_topic(5), client.create_topic(5)
    members = [group.join(left, right, assignor="range", instance_id=name) for name in "cab"]
    group.settle(left, right)
    assert group.describe().assignor == "range"
    for member, indexes in zip(members, ([4], [0, 1], [2, 3]), strict=True):
        assert member.owned == {(each.id, index) for each in (left, right) for index in indexes}
    for member in members[:2]:
        member.fields["assignor"] = "uniform"
    assert sorted(group.settle(left, right)) == [3, 3, 4]
    assert group.describe().assignor == "uniform"


def test_differing_subscriptions_are_balanced_and_may_change(client, group):
    shared, own = client.create_topic(6), client.create_topic(2)
    both, one = group.join(shared, own), group.join(shared)
    assert group.settle(shared, own) == [4, 4]
    assert partitions_of(own) < both.owned
    one.fields["names"] = []
    assert group.settle(shared, own) == [8, 0]


def test_a_group_follows_a_topic_that_is_made_grown_deleted_and_made_again(client, group):
    name = new_name()
    group.join(Topic(name))
    group.join(Topic(name))
    assert group.settle() == [0, 0]
    topic = client.create_topic(2, name=name)
    assert group.settle(topic) == [1, 1]
    succeeded(client.call(create_partitions(name, 6)).topic)
    assert group.settle(Topic(name, topic.id, 6)) == [3, 3]
    succeeded(client.call(delete_topics(name)).topic)
    assert group.settle(client.create_topic(4, name=name)) == [2, 2]
    epoch = group.describe().epoch
    client.create_topic()
    succeeded(client.call(delete_topics(name)).topic)
    assert group.settle() == [0, 0]
    assert group.describe().epoch == epoch + 1


def test_a_pattern_matches_whole_names_and_adds_to_the_names(client, group, topic):
    stem = new_name()
    wanted = client.create_topic(2, name=f"{stem}.a")
    client.create_topic(name=f"{stem}.a2")
    client.create_topic(name=f"x{stem}.a")
    member = group.join(topic, pattern=rf"{stem}\.[a-z]|none")
    assert group.settle(topic, wanted) == [6]
    assert member.heartbeat(pattern="a(?=b)").error == Error.INVALID_REGULAR_EXPRESSION
    assert group.described(member).pattern == member.fields["pattern"]
    member.fields["pattern"] = ""
    assert group.settle(topic) == [4]


@pytest.mark.differs_from_kafka("Kafka matches again only after ten seconds")
def test_a_pattern_follows_topics_that_come_and_go(client, group):
    stem = new_name()
    group.join(pattern=f"{stem}-.*")
    first, second = (client.create_topic(2, name=f"{stem}-{end}") for end in "ab")
    assert group.settle(first, second) == [4]
    succeeded(client.call(delete_topics(first.name)).topic)
    assert group.settle(second) == [2]


@pytest.mark.parametrize(
    "pattern", ["a)(b", r"(a)\1", "a++", "(?>a)", "(?<!a)b", "a{1001}", "(*F)"]
)
def test_what_re2_refuses_is_refused(group, pattern):
    assert Member(group).join(pattern=pattern).error == Error.INVALID_REGULAR_EXPRESSION


def test_a_commit_is_good_for_as_long_as_the_member_has_had_the_partition(client, group, topic):
    first = group.join(topic)
    old_epoch = first.epoch
    assert first.commit(topic[0]) == Error.NONE
    assert first.commit(topic[0], version=8) == Error.UNSUPPORTED_VERSION
    assert first.commit(topic[0], generation=old_epoch + 1) == Error.STALE_MEMBER_EPOCH
    assert first.commit(topic[0], member="stranger") == Error.UNKNOWN_MEMBER_ID
    assert commit_offsets(client, group.name, {topic[0]: 1}) == [Error.UNKNOWN_MEMBER_ID]

    second = group.join(topic)
    moved, kept = topic[min(first.wait_to_revoke())[1]], topic[min(first.assigned)[1]]
    assert first.commit(moved) == Error.NONE
    group.settle(topic)
    assert first.commit(kept, generation=old_epoch) == Error.NONE
    assert first.commit(moved, generation=old_epoch) == Error.STALE_MEMBER_EPOCH
    assert second.commit(moved, generation=old_epoch) == Error.STALE_MEMBER_EPOCH


def test_a_fetch_of_offsets_names_no_member_or_one_at_its_epoch(client, group, topic):
    member = group.join(topic)

    def error(**fields):
        return fetch_offsets(client, group.name, [topic[0]], **fields).error

    assert error() == error(member=member.id, epoch=member.epoch) == Error.NONE
    assert error(member=member.id, epoch=member.epoch - 1) == Error.STALE_MEMBER_EPOCH
    assert error(member="stranger", epoch=member.epoch) == Error.UNKNOWN_MEMBER_ID


@pytest.mark.parametrize("version", ConsumerGroupDescribe.versions)
def test_a_description_tells_all_about_the_members(client, group, topic, version):
    member = group.join(topic, instance_id="i", rack="r")
    found = succeeded(group.describe(version=version, include_operations=True))
    assert (found.id, found.state, found.assignor) == (group.name, "Stable", "uniform")
    assert (found.epoch, found.assignment_epoch, found.operations) == (2, 2, 0xD48)
    (told,) = found.members
    assert (told.member_id, told.instance_id, told.rack, told.epoch) == (member.id, "i", "r", 2)
    assert (told.client_id, told.client_host) == ("harness", "/127.0.0.1")
    assert (told.names, told.pattern, told.type) == ([topic.name], "", 1 if version else -1)
    assert pairs(told.assignment) == pairs(told.target) == partitions_of(topic)
    assert told.assignment.topic.name == topic.name
    others = client.call(ConsumerGroupDescribe(version, groups=["", "absent"])).groups
    assert [each.error for each in others] == [Error.INVALID_GROUP_ID, Error.GROUP_ID_NOT_FOUND]


def test_a_group_is_listed_and_can_be_deleted_once_it_is_empty(client, group, topic, partition):
    store(client, group.name, {topic[0]: 5, partition: 6})
    member = group.join(topic)
    assert (group.type, listed(client)[group.name].protocol_type) == ("consumer", "consumer")
    reply = client.call(delete_request(group.name, [topic[0], partition]))
    assert {each.name: each.partitions[0].error for each in reply.topics} == {
        topic.name: Error.GROUP_SUBSCRIBED_TO_TOPIC,
        partition.topic.name: Error.NONE,
    }
    assert committed(client, group.name) == {(topic.name, 0): 5}
    delete = DeleteGroups(groups=[group.name])
    assert client.call(delete).groups[0].error == Error.NON_EMPTY_GROUP
    member.leave()
    succeeded(client.call(delete).groups[0])
    assert group.describe().error == Error.GROUP_ID_NOT_FOUND


@pytest.mark.parametrize("assignor", ["uniform", "range"])
def test_no_partition_ever_has_two_owners_however_members_churn(client, group, assignor):
    noise = random.Random(assignor)
    topics = [client.create_topic(count) for count in (7, 12, 3)]

    def some_topics():
        return noise.sample(topics, noise.randint(1, 3))

    group.join(*topics, assignor=assignor)
    for turn in range(400):
        member, dice = noise.choice(group.members), noise.random()
        is_free = member is not group.members[0]
        if dice < 0.04:
            group.join(*some_topics(), instance_id=noise.choice([None, f"instance-{turn}"]))
        elif dice < 0.06:
            group.join_classic(*some_topics(), cooperative=noise.random() < 0.5)
        elif dice < 0.11 and is_free:
            member.leave()
        elif not isinstance(member, Member) or dice > 0.4:
            member.step()
        elif dice < 0.16 and is_free:
            member.fields["names"] = [each.name for each in some_topics()]
        elif dice < 0.22 and member.fields.get("instance_id"):
            member.leave(AWAY)
            group.join(**member.fields)
        elif dice < 0.28:
            member.owned &= member.assigned
            member.client.call(member.full_request())
            if member.hear(member.client.call(member.full_request())).error:
                succeeded(member.join())
        else:
            succeeded(member.heartbeat())
        group.check_owners()
    assert sum(group.settle(*topics)) == 22
