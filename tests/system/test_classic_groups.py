"""The classic group protocol, request by request."""

import re

import pytest
from harness.classic import QUICK_GROUPS, Group, offering, subscription
from harness.classic_apis import DescribeGroups, Heartbeat, JoinGroup, LeaveGroup, SyncGroup
from harness.client import succeeded
from harness.errors import Error
from harness.offset_apis import DeleteGroups
from harness.offsets import committed, delete_request, listed, store
from harness.waiting import wait_until

MAX_SIZE = 10
SHORT_MS = 300
UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings(QUICK_GROUPS | {"group.max.size": MAX_SIZE}),
]


@pytest.fixture
def group(broker):
    return Group(broker)


# Joining


@pytest.mark.parametrize("version", JoinGroup.versions)
def test_the_first_to_join_leads(group, version):
    member = group.member("first", version=version)
    reply = member.try_join()
    if version >= 4:
        assert (reply.error, reply.generation) == (Error.MEMBER_ID_REQUIRED, -1)
        assert (reply.protocol, reply.leader) == (None if version >= 7 else "", "")
        wait_until(lambda: (group.state, group.ids) == ("Empty", set()), "an empty group")
        reply = member.try_join()
    succeeded(reply)
    assert re.fullmatch(f"first-{UUID}", member.id)
    assert (reply.generation, reply.leader, reply.protocol) == (1, member.id, "range")
    assert reply.protocol_type == ("consumer" if version >= 7 else None)
    assert not reply.skip_assignment
    assert [(each.member_id, each.metadata) for each in reply.members] == [(member.id, b"range")]
    assert group.state == "CompletingRebalance"


def test_a_newcomer_waits_until_all_have_joined_again(group):
    leader, follower = group.of(2)
    newcomer = group.member()
    newcomer.start_join()
    assert leader.heartbeat() == follower.heartbeat() == Error.REBALANCE_IN_PROGRESS
    assert follower.sync().error == Error.REBALANCE_IN_PROGRESS
    leader.send_join()
    assert newcomer.client.is_silent()

    generation = leader.generation
    replies = [follower.join(), newcomer.receive_join(), leader.receive_join()]
    assert {(each.generation, each.leader) for each in replies} == {(generation + 1, leader.id)}
    assert [len(each.members) for each in replies] == [0, 0, 3]
    assert newcomer.heartbeat() == Error.NONE


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"group": ""}, Error.INVALID_GROUP_ID),
        ({"session_timeout_ms": 99}, Error.INVALID_SESSION_TIMEOUT),
        ({"session_timeout_ms": 1_800_001}, Error.INVALID_SESSION_TIMEOUT),
        ({"member_id": "stranger"}, Error.UNKNOWN_MEMBER_ID),
        ({"member_id": "stranger", "instance_id": "i"}, Error.UNKNOWN_MEMBER_ID),
        ({"protocols": []}, Error.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_type": ""}, Error.INCONSISTENT_GROUP_PROTOCOL),
    ],
    ids=str,
)
def test_a_bad_join_is_refused_and_disturbs_nobody(group, fields, error):
    assert group.member().try_join(**fields).error == error
    (member,) = group.of(1)
    reply = group.member().try_join(**fields)
    assert (reply.error, reply.member_id) == (error, fields.get("member_id", ""))
    assert member.heartbeat() == Error.NONE


def test_a_newcomer_must_share_the_type_and_a_protocol_with_every_member(group):
    group.settle(
        group.member(protocols=offering("x", "y")), group.member(protocols=offering("y", "z"))
    )
    for fields in (
        {"protocols": offering("x", "z")},
        {"protocols": offering("y"), "protocol_type": "connect"},
    ):
        assert group.member(**fields).try_join().error == Error.INCONSISTENT_GROUP_PROTOCOL
    assert group.state == "Stable"


def test_each_votes_for_its_favourite_among_the_common_protocols(group):
    offers = [("own", "x", "y"), ("rare", "y", "x"), ("rare", "y", "x")]
    members = [group.member(protocols=offering(*each)) for each in offers]
    replies = group.gather(*members)
    assert {each.protocol for each in replies} == {"y"}
    assert {each.metadata for each in replies[0].members} == {b"y"}
    assert members[1].leave() == members[2].leave() == Error.NONE
    assert members[0].join().protocol == "own"


@pytest.mark.differs_from_kafka("Kafka counts such a member twice")
def test_a_protocol_that_is_offered_twice_counts_once(group):
    twice = group.member(protocols=offering("x", "x", "y"))
    group.settle(twice, group.member(protocols=offering("y")))
    assert group.member(protocols=offering("x")).try_join().error == (
        Error.INCONSISTENT_GROUP_PROTOCOL
    )
    assert twice.leave() == Error.NONE


@pytest.mark.differs_from_kafka("Kafka has no limit on protocols, and cannot send so long an id")
def test_protocols_and_ids_are_bounded(group):
    many = offering(*map(str, range(101)))
    assert group.member(protocols=many).try_join().error == Error.INVALID_REQUEST
    member = group.member("é" * 16_000, protocols=many[:100])
    succeeded(member.join())
    assert re.fullmatch(f"é{{127}}-{UUID}", member.id)


def test_an_empty_group_takes_any_protocol_type(group):
    (consumer,) = group.of(1)
    consumer.leave()
    described = group.describe()
    assert (described.state, described.protocol_type) == ("Empty", "consumer")
    worker, _ = group.of(2, protocol_type="connect", protocols=offering("sessioned"))
    assert worker.generation > consumer.generation + 1
    described = group.describe()
    assert (described.protocol_type, described.protocol) == ("connect", "sessioned")


def test_a_member_that_has_missed_its_answer_gets_it_again(group):
    leader, follower = members = [group.member(), group.member()]
    replies = group.gather(*members)
    assert [each.join() for each in members] == replies
    leader.sync()
    assert follower.join() == replies[1]
    assert group.state == "Stable"


@pytest.mark.parametrize("state", ["Stable", "CompletingRebalance"])
def test_new_metadata_starts_a_rebalance(group, state):
    leader, follower = group.member(), group.member()
    (group.settle if state == "Stable" else group.gather)(leader, follower)
    follower.send_join(protocols=offering("range", metadata=b"new"))
    group.wait_for_state("PreparingRebalance")
    told = {each.member_id: each.metadata for each in leader.join().members}
    assert told == {leader.id: b"range", follower.id: b"new"}


def test_a_leader_asks_for_a_rebalance_by_joining_again(group):
    leader, follower = group.of(2)
    leader.send_join()
    wait_until(lambda: follower.heartbeat() == Error.REBALANCE_IN_PROGRESS, "the rebalance")
    assert succeeded(follower.join()).generation == leader.generation + 1


@pytest.mark.differs_from_kafka("Kafka never answers the earlier one")
def test_a_request_that_is_sent_again_ends_the_one_that_waits(broker, group):
    leader, follower = group.member(), group.member()
    group.gather(leader, follower)
    for send, release in [
        (follower.send_sync, leader.sync),
        (lambda: follower.send_join(protocols=offering("range", metadata=b"new")), leader.join),
    ]:
        send()
        assert follower.client.is_silent()
        earlier, follower.client = follower.client, broker.connect()
        send()
        assert earlier.receive().error == Error.REBALANCE_IN_PROGRESS
        succeeded(release())
        succeeded(follower.client.receive())


def test_a_full_group_takes_no_more(group):
    leader, leaver, *others = group.of(MAX_SIZE)
    reply = group.member().try_join()
    assert (reply.error, reply.member_id) == (Error.GROUP_MAX_SIZE_REACHED, "")
    assert group.member().try_join(member_id=leader.id, instance_id="stranger").error
    assert leader.heartbeat() == Error.NONE
    leaver.leave()
    group.settle(leader, *others, group.member())
    assert len(group.ids) == MAX_SIZE


# Syncing


@pytest.mark.parametrize("version", SyncGroup.versions)
def test_each_gets_what_the_leader_assigns_it(group, version):
    leader, early, late, forgotten, stranger = (group.member() for _ in range(5))
    group.gather(leader, early, late, forgotten)
    stranger.id = "stranger"
    early.send_sync({early: b"not the leader's word"}, version=version)
    given = {leader: b"1", early: b"2", late: b"\0" * 70_000, stranger: b"4"}
    replies = [leader.sync(given, version=version), early.client.receive()]
    replies += [each.sync(version=version) for each in (late, forgotten)]
    assert [succeeded(each).assignment for each in replies] == [b"1", b"2", given[late], b""]
    names = ("consumer", "range") if version >= 5 else (None, None)
    assert {(each.protocol_type, each.protocol) for each in replies} == {names}
    assert leader.sync({leader: b"too late"}).assignment == b"1"


def test_a_rebalance_ends_the_syncs_that_wait(group):
    leader, follower = group.member(), group.member()
    group.gather(leader, follower)
    follower.send_sync()
    assert follower.client.is_silent()
    group.member().start_join()
    assert follower.client.receive().error == Error.REBALANCE_IN_PROGRESS
    assert leader.sync({leader: b"stale"}).error == Error.REBALANCE_IN_PROGRESS


@pytest.mark.parametrize("field", ["protocol_type", "protocol"])
@pytest.mark.parametrize("value", ["another", None])
def test_a_sync_must_name_the_protocol_in_use(group, field, value):
    (member,) = group.of(1)
    assert member.sync(**{field: value}).error == Error.INCONSISTENT_GROUP_PROTOCOL


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"group": ""}, Error.INVALID_GROUP_ID),
        ({"group": "absent"}, Error.UNKNOWN_MEMBER_ID),
        ({"member_id": "stranger", "instance_id": None}, Error.UNKNOWN_MEMBER_ID),
        ({"member_id": "stranger"}, Error.FENCED_INSTANCE_ID),
        ({"instance_id": "stranger"}, Error.UNKNOWN_MEMBER_ID),
        ({"generation": 0}, Error.ILLEGAL_GENERATION),
        ({"generation": 99}, Error.ILLEGAL_GENERATION),
        ({"instance_id": None}, Error.NONE),
    ],
    ids=str,
)
def test_syncs_and_heartbeats_must_name_a_member_of_this_generation(group, fields, error):
    (member,) = group.of(1, instance_id="i")
    assert member.sync(**fields).error == member.heartbeat(**fields) == error


@pytest.mark.parametrize("version", Heartbeat.versions)
def test_a_heartbeat_tells_of_a_rebalance(group, version):
    (member,) = group.of(1)
    assert member.heartbeat(version=version) == Error.NONE
    group.member().start_join()
    assert member.heartbeat(version=version) == Error.REBALANCE_IN_PROGRESS


# Leaving


@pytest.mark.parametrize("version", LeaveGroup.versions)
def test_the_rest_carry_on_when_the_leader_leaves(client, group, version):
    leader, follower = group.of(2)

    def leave(name):
        who = {"member_id": leader.id}
        reply = client.call(LeaveGroup(version, group=name, members=[who], **who))
        return succeeded(reply).members[0].error if version >= 3 and name else reply.error

    assert leave("") == Error.INVALID_GROUP_ID
    assert leave("absent") == Error.UNKNOWN_MEMBER_ID
    assert leave(group.name) == Error.NONE
    assert leave(group.name) == leader.heartbeat() == Error.UNKNOWN_MEMBER_ID
    assert follower.heartbeat() == Error.REBALANCE_IN_PROGRESS
    assert follower.join().leader == follower.id


def test_an_administrator_removes_several_at_once(client, group):
    kept, by_instance, by_id = group.settle(*[group.member(instance_id=each) for each in "abc"])
    cases = [
        ("", "b", Error.NONE),
        (by_id.id, None, Error.NONE),
        ("stranger", "a", Error.FENCED_INSTANCE_ID),
        ("", "stranger", Error.UNKNOWN_MEMBER_ID),
        ("", None, Error.UNKNOWN_MEMBER_ID),
        (by_instance.id, "b", Error.UNKNOWN_MEMBER_ID),
    ]
    leavers = [{"member_id": id, "instance_id": instance} for id, instance, _ in cases]
    reply = succeeded(client.call(LeaveGroup(group=group.name, members=leavers)))
    assert [(each.member_id, each.instance_id, each.error) for each in reply.members] == cases
    assert (group.state, group.ids) == ("PreparingRebalance", {kept.id})


def test_leaving_ends_a_join_that_waits(group):
    group.of(1)
    newcomer = group.member()
    newcomer.start_join()
    assert newcomer.leave() == Error.NONE
    reply = newcomer.receive_join()
    assert (reply.error, reply.member_id) == (Error.UNKNOWN_MEMBER_ID, "")


def test_a_rebalance_ends_when_the_last_that_it_awaits_leaves(group):
    (old,) = group.of(1)
    promised, newcomer = group.member(), group.member()
    assert promised.try_join().error == Error.MEMBER_ID_REQUIRED
    newcomer.start_join()
    assert old.leave() == Error.NONE
    assert group.state == "PreparingRebalance"
    assert promised.leave() == Error.NONE
    assert newcomer.receive_join().leader == newcomer.id


# Timeouts


def test_heartbeats_keep_a_session_and_silence_ends_it(group):
    lively, silent = group.settle(
        group.member(session_timeout_ms=3 * SHORT_MS), group.member(session_timeout_ms=4 * SHORT_MS)
    )
    assert wait_until(lively.heartbeat, "the rebalance") == Error.REBALANCE_IN_PROGRESS
    assert silent.heartbeat() == Error.UNKNOWN_MEMBER_ID
    assert len(lively.join().members) == 1


def test_a_member_that_waits_for_an_answer_needs_no_heartbeats(group):
    waiting, slow = group.of(2, rebalance_timeout_ms=2 * SHORT_MS)
    waiting.send_join(session_timeout_ms=100, rebalance_timeout_ms=1)
    group.wait_for_state("PreparingRebalance")
    waiting.heartbeat()
    reply = succeeded(waiting.receive_join())
    assert (reply.leader, len(reply.members)) == (waiting.id, 1)
    assert slow.heartbeat() == Error.UNKNOWN_MEMBER_ID


def test_a_promised_id_holds_up_a_rebalance_until_it_expires(group):
    (member,) = group.of(1)
    promised = group.member(session_timeout_ms=SHORT_MS)
    assert promised.try_join().error == Error.MEMBER_ID_REQUIRED
    assert member.heartbeat() == Error.NONE
    assert len(succeeded(member.join()).members) == 1
    assert promised.try_join().error == Error.UNKNOWN_MEMBER_ID


@pytest.mark.parametrize("idler", ["leader", "follower"])
def test_a_member_that_joins_and_never_syncs_is_removed(group, idler):
    members = [group.member(rebalance_timeout_ms=2 * SHORT_MS) for _ in range(2)]
    group.gather(*members)
    idle, other = members if idler == "leader" else reversed(members)
    expected = Error.REBALANCE_IN_PROGRESS if idler == "leader" else Error.NONE
    assert other.sync().error == expected
    assert wait_until(idle.heartbeat, "its removal") == Error.UNKNOWN_MEMBER_ID
    assert other.heartbeat() == Error.REBALANCE_IN_PROGRESS


# Static members


def test_a_static_member_needs_no_second_join(group):
    member = group.member(instance_id="pod-0")
    (told,) = succeeded(member.try_join()).members
    assert re.fullmatch(f"pod-0-{UUID}", member.id)
    assert told.instance_id == "pod-0"


def test_a_static_member_comes_back_without_a_rebalance_and_fences_its_past(group):
    leader, old = group.settle(group.member("a"), group.member("b", instance_id="i"))
    new = group.member(instance_id="i")
    reply = succeeded(new.try_join())
    assert (reply.generation, reply.leader, reply.members) == (old.generation, leader.id, [])
    assert new.sync().assignment == b"b"
    assert leader.heartbeat() == new.heartbeat() == Error.NONE
    assert group.ids == {leader.id, new.id}
    errors = {old.heartbeat(), old.sync().error, old.join().error, old.leave()}
    assert errors == {Error.FENCED_INSTANCE_ID}


@pytest.mark.parametrize("version", JoinGroup.since(5))
def test_a_static_leader_that_comes_back_is_kept_from_assigning(group, version):
    old, _ = group.settle(group.member("a", instance_id="i"), group.member("b"))
    new = group.member(instance_id="i", version=version)
    reply = succeeded(new.try_join())
    expected = (new.id, True, 2) if version >= 9 else (old.id, False, 0)
    assert (reply.leader, reply.skip_assignment, len(reply.members)) == expected
    assert new.sync().assignment == b"a"
    new.send_join()
    group.wait_for_state("PreparingRebalance")


def test_a_static_member_that_comes_back_brings_its_own_timeouts(group):
    group.of(1, instance_id="i")
    successor = group.member(instance_id="i", session_timeout_ms=100)
    succeeded(successor.try_join())
    successor.heartbeat()
    group.wait_for_state("Empty")


def test_a_static_member_that_changes_the_vote_starts_a_rebalance(group):
    (old,) = group.of(1, instance_id="i", protocols=offering("x", "y"))
    reply = succeeded(group.member(instance_id="i", protocols=offering("y")).try_join())
    assert (reply.generation, reply.protocol) == (old.generation + 1, "y")
    assert not reply.skip_assignment


def test_a_static_member_that_comes_back_before_the_assignment_starts_a_rebalance(group):
    leader, old, second, third = group.member(), *(group.member(instance_id="i") for _ in range(3))
    group.gather(leader, old)
    old.send_sync()
    assert old.client.is_silent()
    second.start_join()
    assert old.client.receive().error == Error.FENCED_INSTANCE_ID
    third.start_join()
    assert second.receive_join().error == Error.FENCED_INSTANCE_ID
    assert leader.sync().error == Error.REBALANCE_IN_PROGRESS
    assert len(leader.join().members) == 2
    assert succeeded(third.receive_join()).generation == old.generation + 1


def test_a_static_member_keeps_its_place_through_a_rebalance_that_it_misses(group):
    timeout = {"rebalance_timeout_ms": 2 * SHORT_MS}
    (absent,) = group.of(1, instance_id="i", **timeout)
    present = group.member(**timeout)
    reply = succeeded(present.join())
    assert reply.leader == present.id
    assert {each.member_id for each in reply.members} == {absent.id, present.id}


def test_a_rebalance_waits_on_while_every_member_is_static_and_away(group):
    (absent,) = group.of(1, instance_id="i")
    newcomer = group.member(rebalance_timeout_ms=0)
    succeeded(group.member(instance_id="i", rebalance_timeout_ms=100).try_join())
    newcomer.start_join()
    newcomer.leave()
    assert group.client.is_silent()
    assert group.state == "PreparingRebalance"
    assert succeeded(group.member(instance_id="i").try_join()).generation > absent.generation


@pytest.mark.differs_from_kafka("Kafka counts it as one member more")
def test_a_static_member_may_come_back_to_a_full_group(group):
    group.settle(*[group.member(instance_id=str(at)) for at in range(MAX_SIZE)])
    succeeded(group.member(instance_id="3").try_join())


# Offsets


def test_only_a_member_of_this_generation_commits(client, group, partition):
    (member,) = group.of(1, instance_id="i")
    assert member.commit(partition, 5) == Error.NONE
    outsider = {"member": "", "instance": None, "generation": -1}
    assert member.commit(partition, **outsider) == Error.UNKNOWN_MEMBER_ID
    assert member.commit(partition, member="stranger", instance=None) == Error.UNKNOWN_MEMBER_ID
    assert member.commit(partition, member="stranger") == Error.FENCED_INSTANCE_ID
    assert member.commit(partition, generation=-1) == Error.ILLEGAL_GENERATION
    assert member.commit(partition, generation=member.generation + 1) == Error.ILLEGAL_GENERATION
    assert list(committed(client, group.name).values()) == [5]
    member.leave()
    assert member.commit(partition) == Error.UNKNOWN_MEMBER_ID
    assert member.commit(partition, **outsider) == Error.NONE


def test_a_member_commits_until_it_joins_again_and_then_not_before_it_syncs(group, partition):
    (member,) = group.of(1)
    group.member().start_join()
    assert member.commit(partition) == Error.NONE
    member.join()
    assert member.commit(partition) == Error.REBALANCE_IN_PROGRESS
    member.sync()
    assert member.commit(partition) == Error.NONE


def test_a_commit_counts_as_a_heartbeat(group, partition):
    lively, silent = group.settle(
        group.member(session_timeout_ms=3 * SHORT_MS), group.member(session_timeout_ms=4 * SHORT_MS)
    )
    wait_until(lambda: lively.commit(partition) or silent.id not in group.ids, "a session to end")
    assert group.ids == {lively.id}


def test_the_offsets_of_subscribed_topics_cannot_be_deleted(client, group):
    partitions = [client.create_topic()[0] for _ in range(3)]
    store(client, group.name, dict.fromkeys(partitions, 1))
    members = [
        group.member(protocols=offering("range", metadata=subscription(each.topic.name) + more))
        for each, more in [(partitions[0], b""), (partitions[0], b"more"), (partitions[1], b"")]
    ]
    group.settle(*members)

    def delete():
        reply = succeeded(client.call(delete_request(group.name, partitions)))
        errors = {each.name: each.partitions[0].error for each in reply.topics}
        return [errors[each.topic.name] for each in partitions]

    refused = Error.GROUP_SUBSCRIBED_TO_TOPIC
    assert delete() == [refused, refused, Error.NONE]
    members.pop().leave()
    group.settle(*members)
    assert delete() == [refused, Error.NONE, Error.NONE]
    assert list(committed(client, group.name)) == [(partitions[0].topic.name, 0)]


def test_no_offset_can_be_deleted_while_subscriptions_are_unknown(client, group, partition):
    request = delete_request(group.name, [partition])
    (member,) = group.of(1, protocols=offering("range", metadata=subscription("other")[:8]))
    assert client.call(request).partition.error == Error.GROUP_SUBSCRIBED_TO_TOPIC
    member.leave()
    (member,) = group.of(1, protocol_type="connect")
    assert client.call(request).error == Error.NON_EMPTY_GROUP
    member.leave()
    succeeded(succeeded(client.call(request)).partition)


def test_a_group_can_be_deleted_once_it_is_empty(client, group):
    (member,) = group.of(1, protocol_type="connect")
    told = listed(client)[group.name]
    assert (told.state, told.protocol_type, told.type) == ("Stable", "connect", "classic")
    delete = DeleteGroups(groups=[group.name])
    assert client.call(delete).groups[0].error == Error.NON_EMPTY_GROUP
    member.leave()
    promised = group.member()
    promised.try_join()
    succeeded(client.call(delete).groups[0])
    assert group.state == "Dead"
    assert promised.try_join().error == Error.UNKNOWN_MEMBER_ID
    assert group.member().join().generation == 1


# Describing


@pytest.mark.parametrize("version", DescribeGroups.versions)
def test_a_stable_group_is_described_in_full(group, version):
    static, dynamic = group.settle(group.member("a", instance_id="i"), group.member("b"))
    told = succeeded(group.describe(version=version, include_operations=True))
    assert (told.id, told.state) == (group.name, "Stable")
    assert (told.protocol_type, told.protocol) == ("consumer", "range")
    assert told.operations == (0xD48 if version >= 3 else -(2**31))
    assert {tuple(vars(each).values()) for each in told.members} == {
        (static.id, "i" if version >= 4 else None, "a", "/127.0.0.1", b"range", b"a"),
        (dynamic.id, None, "b", "/127.0.0.1", b"range", b"b"),
    }


def test_a_group_in_a_rebalance_is_described_without_metadata(group):
    group.of(1)
    group.member().start_join()
    told = group.describe()
    assert (told.state, told.protocol, told.operations) == ("PreparingRebalance", "", -(2**31))
    assert {(each.metadata, each.assignment) for each in told.members} == {(b"", b"a"), (b"", b"")}


@pytest.mark.parametrize("version", [5, 6])
def test_a_group_that_does_not_exist_is_dead(client, group, version):
    group.of(1)
    told = client.call(DescribeGroups(version, groups=["absent", group.name, ""])).groups
    error = Error.GROUP_ID_NOT_FOUND if version >= 6 else Error.NONE
    assert {each.id: (each.error, each.state) for each in told} == {
        "absent": (error, "Dead"),
        "": (error, "Dead"),
        group.name: (Error.NONE, "Stable"),
    }


@pytest.mark.differs_from_kafka("Kafka describes it each time")
def test_a_group_that_is_named_twice_is_described_once(client, group):
    assert len(client.call(DescribeGroups(groups=[group.name] * 2)).groups) == 1
