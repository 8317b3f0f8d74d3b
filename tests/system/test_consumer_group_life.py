"""Consumer groups on a broker of their own: restarts, the log, timeouts and limits."""

import random
import signal
import struct

import pytest
from harness.batches import Record
from harness.calls import Topic
from harness.client import succeeded
from harness.consumer_groups import (
    AWAY,
    PROMPT_GROUPS,
    ClassicMember,
    Group,
    Member,
    partitions_of,
    timing,
)
from harness.errors import Error
from harness.offsets import listed, logged, restart_with, wait_for_coordinator
from harness.topic_calls import create_partitions
from harness.tracing import flushes_held
from harness.waiting import wait_until

one_rig = pytest.mark.only("sockets", "many")

SETTINGS = PROMPT_GROUPS | {"offsets.topic.num.partitions": 1}
TARGET_EPOCH_KEY = 6


def start(broker, settings=None, partition_count=6):
    client = broker.start(SETTINGS | (settings or {}))
    return Group(broker), client.create_topic(partition_count, name="t")


def test_a_group_carries_on_after_a_kill_in_the_middle_of_a_rebalance(own_broker):
    group, topic = start(own_broker)
    first = group.join(pattern="t.*", instance_id="i", rack="r", assignor="range")
    group.join_classic(topic, cooperative=True)
    group.join(topic)
    first.wait_to_revoke()
    before = group.describe()
    group.restart("kill")
    assert group.describe() == before
    for member in group.members[1:]:
        member.step()
        assert member.owned == set()
    assert group.settle(topic) == [2, 2, 2]
    group.restart("stop")
    assert group.settle(topic) == [2, 2, 2]
    assert group.describe().epoch == before.epoch


@one_rig
def test_an_assignment_is_on_disk_before_it_is_told(own_broker):
    group, topic = start(own_broker)
    other = Group(own_broker).join(topic)
    member = Member(group, [topic])
    with flushes_held(own_broker) as trace:
        member.client.send(member.full_request())
        trace.wait_for_flush_of("__consumer_offsets")
        succeeded(other.heartbeat())
        assert member.client.is_silent()
    member.hear(member.client.receive())
    assert member.owned == partitions_of(topic)


def live_through_much(group, topic):
    """Yields after each chapter, in most of which the group changes protocol."""
    old = group.join_classic(topic, instance_id="old")
    yield
    new = group.join(pattern="t|u", instance_id="i")
    group.settle(topic)
    yield
    new.leave()
    old.step()
    yield
    new = group.join(pattern="t", instance_id="i")
    group.settle(topic)
    new.leave(AWAY)
    yield
    new = group.join(topic, instance_id="i")
    group.join(pattern="t|u")
    new.wait_to_revoke()
    yield
    for member in group.members[:]:
        member.leave()
    yield


def compacted(records, noise, group_name):
    """The last record of each key and some older ones, as another group's."""
    last = {each.key: at for at, each in enumerate(records)}
    share = noise.choice([0, 0.3, 0.7])
    name = struct.pack(">h", len(group_name)) + group_name.encode()
    return [
        Record(each.value, each.key[:2] + name + each.key[4 + int.from_bytes(each.key[2:4]) :])
        for at, each in enumerate(records)
        if last[each.key] == at or noise.random() < share
    ]


@one_rig
def test_whatever_compaction_leaves_loads_as_the_same_group(own_broker):
    group, topic = start(own_broker)
    noise, expected, batches = random.Random(1), {}, []

    def picture():
        found, row = group.describe(), listed(group.client)[group.name]
        members = sorted(found.members, key=lambda each: each.member_id)
        return row.type, row.state, found.epoch, members

    for _ in live_through_much(group, topic):
        now, records = picture(), logged(group.client)
        for _ in range(12):
            name = f"copy-{len(expected)}"
            expected[name] = now
            batches.append(compacted(records, noise, name))
    group.client = wait_for_coordinator(restart_with(own_broker, group.client, *batches))
    assert {each[0] for each in expected.values()} == {"classic", "consumer"}
    for group.name, then in expected.items():
        assert picture() == then


@one_rig
def test_a_loaded_group_catches_up_with_its_topics(own_broker):
    group, topic = start(own_broker)
    group.join(topic)
    before = logged(group.client)
    succeeded(group.client.call(create_partitions(topic.name, 8)).topic)
    wait_until(lambda: group.describe().epoch == 3, "the group to see the partitions")
    restart_with(own_broker, group.client, [Record(each.value, each.key) for each in before])
    group.restart("stop")
    assert group.settle(Topic(topic.name, topic.id, 8)) == [8]


@one_rig
def test_silent_members_are_removed_also_after_a_restart_and_each_cause_is_logged(own_broker):
    group, topic = start(own_broker)
    silent, away, stays = group.join(topic), group.join(topic, instance_id="i"), group.join(topic)
    group.settle(topic)
    away.leave(AWAY)
    group.members.remove(silent)
    own_broker.settings |= timing(heartbeat_ms=100, session_ms=1500)
    group.restart("kill")
    assert group.settle(topic) == [6]
    assert stays.step().interval_ms == 100
    stays.heartbeat(names=["t", "u"])
    group.client.create_topic(name="u")
    for cause in (
        f"member {stays.id} joined",
        f"member {silent.id} sent no heartbeat within its session timeout",
        f"member {away.id} sent no heartbeat within its session timeout",
        f"member {stays.id} changed its subscription",
        "its topics changed",
    ):
        own_broker.wait_for_log(f"group {group.name} rebalances: {cause}\n")


@one_rig
def test_a_full_group_admits_only_replacements(own_broker):
    settings = {"group.consumer.max.size": 2, "group.consumer.assignors": "range"}
    group, topic = start(own_broker, settings)
    static, other = group.join(topic, instance_id="i"), group.join(topic)
    assert Member(group, [topic]).join().error == Error.GROUP_MAX_SIZE_REACHED
    assert ClassicMember(group, [topic], False, {}).try_join().error == Error.GROUP_MAX_SIZE_REACHED
    assert other.heartbeat(assignor="uniform").error == Error.UNSUPPORTED_ASSIGNOR
    static.leave(AWAY)
    group.join(topic, instance_id="i")
    succeeded(other.join())
    assert (group.settle(topic), group.describe().assignor) == ([3, 3], "range")


@one_rig
def test_the_protocol_can_be_turned_off(own_broker):
    group, topic = start(own_broker, {"group.coordinator.rebalance.protocols": "classic"})
    assert (
        Member(group, [topic]).join().error == group.describe().error == Error.UNSUPPORTED_VERSION
    )
    assert group.join_classic(topic).owned == partitions_of(topic)


@one_rig
def test_a_burst_of_joins_shares_few_plans(own_broker):
    group, topic = start(own_broker, partition_count=100)
    group.members = [Member(group, [topic]) for _ in range(200)]
    own_broker.process.send_signal(signal.SIGSTOP)
    for member in group.members:
        member.client.send(member.full_request())
    own_broker.process.send_signal(signal.SIGCONT)
    for member in group.members:
        succeeded(member.hear(member.client.receive()))
    assert sorted(group.settle(topic)) == [0] * 100 + [1] * 100
    assert sum(each.key[1] == TARGET_EPOCH_KEY for each in logged(group.client)) < 100


@one_rig
def test_a_costly_pattern_holds_up_no_other_group_and_no_stop(own_broker):
    group, topic = start(own_broker)
    for number in range(20):
        group.client.create_topic(name=f"{'a' * 200}-{number}")
    group.join(pattern=r"t|(a|aa)+\d")
    assert Group(own_broker).join(topic).owned == partitions_of(topic)
    assert group.settle(topic) == [6]
    own_broker.wait_for_log("its pattern is too costly")
    late = Member(group, fields={"pattern": r"(a|aa|aaa)+\d"})
    late.client.send(late.full_request())


@one_rig
def test_a_subscription_must_fit_in_a_record(own_broker):
    group, topic = start(own_broker, {"offsets.topic.segment.bytes": 1 << 20})
    member = group.join(topic)
    names = [f"{number:0200}" for number in range(5000)]
    assert member.heartbeat(names=names).error == Error.INVALID_REQUEST
    assert group.described(member).names == [topic.name]
