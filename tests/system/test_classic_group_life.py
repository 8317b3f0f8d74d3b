"""Classic groups through restarts, failures and limits, and at size."""

import random
import re
import resource
import select
import time

import pytest
from harness.batches import batch
from harness.classic import QUICK_GROUPS, Group, offering, subscription
from harness.classic_apis import JoinGroup, LeaveGroup, SyncGroup
from harness.client import succeeded
from harness.errors import Error
from harness.offset_apis import DeleteGroups
from harness.offsets import committed, delete_request
from harness.tracing import FLUSHES, flushes_held, traced
from harness.waiting import PATIENCE_S, wait_until

one_rig = pytest.mark.only("sockets", "many")
MIB = 2**20


@pytest.fixture
def start(own_broker):
    """Starts the test's own broker with some settings, and returns a group on it."""

    def started(settings=None):
        own_broker.start(QUICK_GROUPS | {"offsets.topic.num.partitions": 2} | (settings or {}))
        return Group(own_broker)

    return started


@pytest.mark.parametrize("how", ["kill", pytest.param("stop", marks=one_rig)])
def test_members_and_assignments_outlive_a_restart(start, how):
    group = start()
    partition = group.client.create_topic()[0]
    offer = offering("range", "other", metadata=subscription(partition.topic.name))
    gone, static, dynamic = (
        group.member(name, protocols=offer, instance_id=instance)
        for name, instance in [("a", None), ("b", "i"), ("c", None)]
    )
    group.settle(gone, static, dynamic)
    gone.leave()
    group.settle(static, dynamic)
    before = group.describe()

    group.restart(how)
    assert group.describe() == before
    for member in (static, dynamic):
        assert member.heartbeat() == member.commit(partition) == Error.NONE
        assert member.sync().assignment == member.name.encode()
    other = group.client.create_topic()[0]
    deleted = group.client.call(delete_request(group.name, [partition, other])).all_partitions
    assert [each.error for each in deleted] == [Error.GROUP_SUBSCRIBED_TO_TOPIC, Error.NONE]

    successor = group.member(protocols=offer, instance_id="i")
    assert succeeded(successor.try_join()).skip_assignment
    group.restart(how)
    assert (successor.heartbeat(), static.heartbeat()) == (Error.NONE, Error.FENCED_INSTANCE_ID)
    assert successor.sync().assignment == b"b"
    replies = group.gather(successor, dynamic, group.member())
    assert {(each.generation, each.leader) for each in replies} == {
        (static.generation + 1, successor.id)
    }


@one_rig
def test_sessions_run_after_a_restart_and_an_empty_group_keeps_its_generation(start):
    group = start()
    (member,) = group.of(1, session_timeout_ms=500)
    group.restart("kill")
    group.wait_for_state("Empty")
    group.restart("kill")
    assert (group.state, group.describe().protocol_type) == ("Empty", "consumer")
    (successor,) = group.of(1)
    assert successor.generation == member.generation + 2
    successor.leave()
    succeeded(group.client.call(DeleteGroups(groups=[group.name])).groups[0])
    group.restart("kill")
    assert group.state == "Dead"


@one_rig
def test_no_assignment_is_told_before_it_is_on_disk(own_broker, start):
    group = start()
    leader, early, late = (group.member() for _ in range(3))
    group.gather(leader, early, late)
    early.send_sync()
    with flushes_held(own_broker) as trace:
        leader.send_sync({early: b"1", late: b"2"})
        trace.wait_for_flush_of("__consumer_offsets")
        late.send_sync()
        assert all(each.client.is_silent() for each in (leader, early, late))
        assert late.heartbeat() == Error.NONE
    assert [each.client.receive().assignment for each in (leader, early, late)] == [b"", b"1", b"2"]


@one_rig
def test_a_failed_write_answers_all_who_wait(own_broker, start):
    group = start({"offsets.topic.num.partitions": 1})
    rebalancing = Group(own_broker)
    rebalancing.of(1)
    newcomer = rebalancing.member()
    newcomer.start_join()
    leader, follower = group.member(), group.member()
    group.gather(leader, follower)
    follower.send_sync()
    assert follower.client.is_silent()
    with traced(own_broker, FLUSHES, "error=EIO"):
        replies = [leader.sync({follower: b"lost"}), follower.client.receive()]
    replies.append(newcomer.receive_join())
    assert {each.error for each in replies} <= {
        Error.NOT_COORDINATOR,
        Error.COORDINATOR_NOT_AVAILABLE,
    }
    own_broker.kill()


@pytest.mark.only("many")
def test_a_stop_answers_all_who_wait(own_broker, start):
    joining, syncing = start(), Group(own_broker)
    joining.of(1)
    waiting, gone = joining.member(), joining.member()
    waiting.start_join()
    gone.start_join()
    gone.client.reset()
    follower = syncing.member()
    syncing.gather(syncing.member(), follower)
    follower.send_sync()
    assert follower.client.is_silent()
    own_broker.stop()
    assert waiting.receive_join().error == follower.client.receive().error == Error.NOT_COORDINATOR


@one_rig
def test_a_group_that_is_over_a_new_limit_keeps_those_who_join_first(own_broker, start):
    group = start()
    late, *early = group.of(3)
    own_broker.settings["group.max.size"] = 2
    group.restart()
    assert late.heartbeat() == Error.REBALANCE_IN_PROGRESS
    for member in early:
        member.send_join()
        assert member.client.is_silent()
    assert late.try_join().error == Error.GROUP_MAX_SIZE_REACHED
    assert {succeeded(each.receive_join()).leader for each in early} == {early[0].id}
    assert "more than group.max.size" in own_broker.log


@one_rig
def test_the_first_rebalance_waits_while_members_keep_coming(own_broker, start):
    delay_s = 0.5
    group = start({"group.initial.rebalance.delay.ms": int(delay_s * 1000)})
    members = [group.member(version=3) for _ in range(2)]
    began = time.monotonic()
    for member in members:
        member.send_join()
    assert [each.receive_join().generation for each in members] == [1, 1]
    assert time.monotonic() - began >= 2 * delay_s


@one_rig
def test_each_rebalance_is_logged_with_its_cause(own_broker, start):
    group = start()
    leader, other = group.member("a"), group.member("b", session_timeout_ms=1000)
    leader.join(reason="first\x1b[2J")
    group.settle(leader, other)
    leader.send_join(reason="a topic has grown")
    group.wait_for_state("PreparingRebalance")
    other.join()
    leader.receive_join()
    group.wait_for_state("PreparingRebalance")
    leader.join(rebalance_timeout_ms=100)
    group.wait_for_state("Empty")
    (last,) = group.of(1)
    last.leave(reason="closing")
    causes = re.findall(f"group {group.name} rebalances: (.*)", own_broker.log)
    assert "\x1b" not in causes[0]
    assert causes[0].startswith(f"member {leader.id} joined; client reason: first")
    assert causes[1:] == [
        f"member {other.id} joined",
        f"member {leader.id} joined again as leader; client reason: a topic has grown",
        f"the session of member {other.id} timed out",
        f"member {leader.id} did not sync in time",
        f"member {last.id} joined",
        f"member {last.id} left; client reason: closing",
    ]


@one_rig
def test_a_group_that_is_too_large_to_write_rebalances(start):
    group = start({"offsets.topic.segment.bytes": MIB})
    leader, follower = group.member(), group.member()
    group.gather(leader, follower)
    follower.send_sync()
    assert leader.sync({follower: bytes(2 * MIB)}).error == Error.UNKNOWN_SERVER_ERROR
    assert follower.client.receive().error == Error.REBALANCE_IN_PROGRESS
    group.settle(leader, follower)


@one_rig
def test_offsets_expire_except_those_of_subscribed_topics(start):
    group = start({"offsets.retention.check.interval.ms": 20})
    read, dropped = (group.client.create_topic()[0] for _ in range(2))
    # Static, so that it joins in one request: between two, the empty group could be swept away.
    protocols = offering("range", metadata=subscription(read.topic.name))
    (member,) = group.of(1, protocols=protocols, instance_id="a")
    for partition in (read, dropped):
        assert member.commit(partition, version=4, retention_ms=1) == Error.NONE
    wait_until(lambda: len(committed(group.client, group.name)) < 2, "an offset to expire")
    assert list(committed(group.client, group.name)) == [(read.topic.name, 0)]
    member.leave()
    group.wait_for_state("Dead")


@pytest.mark.only("sockets", "one")
def test_what_members_may_pin_is_bounded_and_given_back(start):
    limit = 16 * MIB
    group = start({"memory.limit.bytes": limit, "socket.request.max.bytes": limit // 2})
    (leader,) = group.of(1)
    large = offering("range", metadata=bytes(limit // 4 * 2 // 5))
    first, second, refused = (group.member(protocols=large) for _ in range(3))
    first.start_join()
    second.start_join()
    assert refused.join().error == Error.COORDINATOR_NOT_AVAILABLE
    refused.leave()
    # The joins that wait hold none of the memory for requests, most of which this needs.
    partition = group.client.create_topic(configs={"max.message.bytes": limit})[0]
    group.client.append(partition, batch(bytes(limit * 7 // 16)), acks=1)

    leader.join()
    too_much = {leader: bytes(limit // 8)}
    assert leader.sync(too_much).error == Error.COORDINATOR_NOT_AVAILABLE

    asking = JoinGroup(group=group.name, protocols=offering("range"))
    asking.client_id = "x" * 255
    errors = set()
    for _ in range(10):
        group.client.send(*[asking] * 250)
        errors |= {each.error for each in group.client.receive_all()}
    assert errors == {Error.MEMBER_ID_REQUIRED, Error.COORDINATOR_NOT_AVAILABLE}

    first.leave()
    second.leave()
    assert group.client.call(asking).error == Error.MEMBER_ID_REQUIRED


@pytest.mark.only("sockets", "one")
def test_small_joins_cannot_pile_up_records_behind_a_slow_disk(own_broker, start):
    group = start()
    partition = group.client.create_topic()[0]
    large = group.member(protocols=offering("range", metadata=bytes(33 * MIB)))
    group.settle(large, group.member(instance_id="i"))
    *waiting, refused = (group.member(instance_id="i") for _ in range(3))
    with flushes_held(own_broker):
        for member in waiting:
            member.send_join()
            assert member.client.is_silent()
            assert large.heartbeat() == Error.NONE
        assert refused.try_join().error == Error.COORDINATOR_NOT_AVAILABLE
    succeeded(waiting[-1].receive_join())
    succeeded(refused.try_join())
    assert large.commit(partition) == Error.NONE


def any_request(noise, name, admissions):
    """As a rule it comes from one who was admitted a moment ago."""
    member_id, generation, protocol = noise.choice(admissions[-4:])
    instance_id = member_id[0] if member_id[:1] in ("s", "t") else None
    who = {"member_id": member_id, "instance_id": instance_id}
    if noise.random() < 0.15:
        who = {"member_id": "", "instance_id": noise.choice([None, None, "s", "t"])}
    join = JoinGroup(
        noise.choice([3, 5, 9]),
        group=name,
        protocols=offering(*noise.choice(["xy", "xy", "yx", "x", "yy"])),
        session_timeout_ms=noise.choice([5, 50]),
        rebalance_timeout_ms=noise.choice([-1, 3, 20]),
        **who,
    )
    given = [{"member_id": each[0], "assignment": b"x"} for each in admissions[-4:]]
    names = {"protocol_type": "consumer", "protocol": protocol}
    sync = SyncGroup(group=name, generation=generation, assignments=given, **names, **who)
    others = [LeaveGroup(group=name, members=[who]), DeleteGroups(groups=[name])]
    return noise.choices([join, sync, *others], weights=[8, 8, 1, 1])[0]


@one_rig
def test_every_request_of_a_random_crowd_is_answered(own_broker, start):
    group = start({"group.min.session.timeout.ms": 1, "group.max.size": 3})
    clients = {each.socket: each for each in (own_broker.connect() for _ in range(4))}
    noise, admissions, errors = random.Random(1), [("", -1, None)], set()
    for client in clients.values():
        client.send(any_request(noise, group.name, admissions))
    for _ in range(2000):
        ready, _, _ = select.select(list(clients), [], [], PATIENCE_S)
        client = clients[noise.choice(ready)]
        reply = vars(client.receive())
        errors.add(reply.get("error"))
        if reply.get("member_id") and reply["error"] in (Error.NONE, Error.MEMBER_ID_REQUIRED):
            admissions.append((reply["member_id"], reply["generation"], reply["protocol"]))
        client.send(any_request(noise, group.name, admissions))
    for client in clients.values():
        client.receive()
    assert errors >= {Error.NONE, Error.REBALANCE_IN_PROGRESS, Error.FENCED_INSTANCE_ID}
    wait_until(lambda: group.state in ("Empty", "Dead"), "every session to end")


@one_rig
def test_a_thousand_members_settle_and_all_come_back_at_once(start):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    group = start()
    members = [group.member(str(at), instance_id=str(at)) for at in range(1000)]
    leader, *followers = members
    leader.join()
    for member in followers:
        member.send_join()
    wait_until(lambda: len(group.ids) == len(members), "all to join")
    assert len(leader.join().members) == len(members)
    for member in followers:
        succeeded(member.receive_join())
        member.send_sync()
    leader.send_sync({each: each.name.encode() for each in members})
    assert all(each.client.receive().assignment == each.name.encode() for each in members)

    generation, old_ids = leader.generation, group.ids
    for member in members:
        member.send_join(member_id="")
    assert {succeeded(each.receive_join()).generation for each in members} == {generation}
    group.broker.disconnect_all()
    group.restart("kill")
    assert not group.ids & old_ids
    assert all(each.sync().assignment == each.name.encode() for each in members)
