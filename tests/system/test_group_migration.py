"""A group moves between the classic protocol and the consumer protocol."""

import pytest
from harness import classic
from harness.classic_apis import DescribeGroups, LeaveGroup
from harness.client import succeeded
from harness.consumer_groups import AWAY, PROMPT_GROUPS, ClassicMember, Group, Member, partitions_of
from harness.errors import Error
from harness.offsets import committed
from harness.waiting import wait_until

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.settings(PROMPT_GROUPS)]


@pytest.fixture
def group(broker):
    return Group(broker)


@pytest.mark.parametrize("cooperative", [False, True], ids=["eager", "cooperative"])
def test_a_live_group_moves_up_and_down_again(client, group, topic, cooperative):
    old = group.join_classic(topic, cooperative=cooperative)
    assert (group.type, old.owned) == ("classic", partitions_of(topic))
    assert group.describe().error == Error.GROUP_ID_NOT_FOUND

    new = group.join(topic)
    assert (group.type, new.owned) == ("consumer", set())
    assert old.commit(topic[0], 7) == Error.NONE
    assert old.heartbeat() == Error.REBALANCE_IN_PROGRESS
    assert group.settle(topic) == [2, 2]
    assert [group.described(each).type for each in (old, new)] == [0, 1]
    assert (old.heartbeat(), old.generation) == (Error.NONE, new.epoch)

    new.leave()
    (found,) = client.call(DescribeGroups(groups=[group.name])).groups
    assert (group.type, found.state) == ("classic", "PreparingRebalance")
    assert old.commit(topic[1], 8) == Error.NONE
    old.step()
    assert old.owned == partitions_of(topic)
    assert committed(client, group.name) == {(topic.name, 0): 7, (topic.name, 1): 8}


def test_classic_members_come_and_go_in_a_consumer_group(client, group):
    topic = client.create_topic(6)
    new = group.join(topic)
    eager, cooperative = group.join_classic(topic), group.join_classic(topic, cooperative=True)
    assert group.settle(topic) == [2, 2, 2]
    assert (
        eager.heartbeat(generation=1) == eager.sync(generation=1).error == Error.ILLEGAL_GENERATION
    )
    assert eager.commit(topic[0], generation=99) == Error.ILLEGAL_GENERATION
    assert eager.heartbeat(member_id=new.id) == Error.UNKNOWN_MEMBER_ID
    assert eager.sync(protocol="other").error == Error.INCONSISTENT_GROUP_PROTOCOL
    stranger = ClassicMember(group, [topic], False, {})
    for odd in ({"protocol_type": "connect"}, {"protocols": classic.offering("other")}):
        assert stranger.try_join(**odd).error == Error.INCONSISTENT_GROUP_PROTOCOL
    eager.leave()
    assert group.settle(topic) == [3, 3]
    succeeded(client.call(LeaveGroup(group=group.name, members=[{"member_id": new.id}])))
    assert (group.type, cooperative.heartbeat()) == ("classic", Error.REBALANCE_IN_PROGRESS)


def test_a_classic_member_that_does_not_join_again_is_removed(group, topic):
    old = group.join_classic(topic, rebalance_timeout_ms=300)
    group.join(topic)
    wait_until(lambda: old.heartbeat() == Error.UNKNOWN_MEMBER_ID, "its removal")
    group.members.remove(old)
    assert group.settle(topic) == [4]


def test_a_static_member_changes_protocol_and_keeps_its_partitions(group, topic):
    old = group.join_classic(topic, instance_id="i")
    new = group.join(topic, instance_id="i")
    assert (group.type, group.ids, new.owned) == ("consumer", {new.id}, partitions_of(topic))
    assert old.heartbeat() == Error.FENCED_INSTANCE_ID
    new.leave(AWAY)
    again = ClassicMember(group, [topic], False, {"instance_id": "i"})
    succeeded(again.join())
    given = classic.assigned_partitions(succeeded(again.sync()).assignment)
    assert (group.type, len(given), again.heartbeat()) == ("classic", 4, Error.NONE)


def test_an_empty_group_is_taken_over_by_either_protocol(client, group, topic):
    old = group.join_classic(topic)
    assert old.commit(topic[0], 5) == Error.NONE
    old.leave()
    new = group.join(topic)
    assert (group.type, new.owned) == ("consumer", partitions_of(topic))
    new.leave()
    assert group.join_classic(topic).owned == partitions_of(topic)
    assert (group.type, committed(client, group.name)) == ("classic", {(topic.name, 0): 5})


@pytest.mark.parametrize("obstacle", ["not consumers", "malformed", "user data"])
def test_a_group_that_the_broker_cannot_lead_stays_classic(group, topic, obstacle):
    old = ClassicMember(group, [topic], False, {})
    if obstacle == "not consumers":
        old.fields["protocol_type"] = "connect"
    succeeded(old.join())
    assignment = old.assignment_of(partitions_of(topic), b"x" if obstacle == "user data" else None)
    succeeded(old.sync({old: assignment[:5] if obstacle == "malformed" else assignment}))
    assert Member(group, [topic]).join().error == Error.GROUP_ID_NOT_FOUND
    assert (group.type, old.heartbeat()) == ("classic", Error.NONE)


@pytest.mark.differs_from_kafka("Kafka gives the partitions away while the member still has them")
def test_an_upgrade_waits_for_what_a_cooperative_member_has_yet_to_let_go(group, topic):
    old = group.join_classic(topic, cooperative=True)
    old.offer()
    succeeded(old.join())
    succeeded(old.sync({old: old.assignment_of({(topic.id, 0)})}))
    assert group.join(topic).owned == set()
    assert group.settle(topic) == [2, 2]


@pytest.mark.parametrize(
    ("policy", "may_upgrade", "may_mix", "ends_as"),
    [
        ("upgrade", True, True, "consumer"),
        ("downgrade", False, True, "classic"),
        ("disabled", False, False, "consumer"),
    ],
)
def test_the_policy_says_which_moves_are_allowed(own_broker, policy, may_upgrade, may_mix, ends_as):
    client = own_broker.start(PROMPT_GROUPS | {"group.consumer.migration.policy": policy})
    topic, up, down = client.create_topic(2), Group(own_broker), Group(own_broker)
    up.join_classic(topic)
    assert Member(up, [topic]).join().error == (0 if may_upgrade else Error.GROUP_ID_NOT_FOUND)
    new = down.join(topic)
    error = ClassicMember(down, [topic], False, {"instance_id": "i"}).join().error
    assert error == (0 if may_mix else Error.INCONSISTENT_GROUP_PROTOCOL)
    new.leave()
    assert down.type == ends_as
