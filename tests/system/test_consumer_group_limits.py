"""What one member of a consumer group can cost the broker."""

import pytest
from harness.client import succeeded
from harness.consumer_groups import PROMPT_GROUPS, Group, Member
from harness.errors import Error
from harness.tracing import flushes_held

pytestmark = pytest.mark.only("sockets", "one")

MIB = 2**20
ONE_SHARD = PROMPT_GROUPS | {"offsets.topic.num.partitions": 1}


@pytest.fixture
def start(own_broker):
    def started(settings=None):
        own_broker.start(ONE_SHARD | (settings or {}))
        return Group(own_broker)

    return started


def test_patterns_are_read_as_bytes_since_folding_wide_classes_takes_seconds(start):
    group = start()
    topic = group.client.create_topic(name="Wide")
    refused = Member(group).join(pattern=r"(?i)[a-\x{10ffff}]+")
    assert refused.error == Error.INVALID_REGULAR_EXPRESSION
    group.join(pattern="(?i)" + "[a-\U0010ffff]?" * 3 + "E")
    group.settle(topic)


def test_small_heartbeats_cannot_pile_up_records_behind_a_slow_disk(own_broker, start):
    group = start()
    member = group.join(names=[str(at).ljust(32_000, "x") for at in range(250)])
    group.settle()
    waiting = [own_broker.connect() for _ in range(9)]
    with flushes_held(own_broker):
        for at, client in enumerate(waiting):
            client.send(member.request(rebalance_timeout_ms=1000 + at))
        assert waiting[-1].is_silent()
        assert member.heartbeat().error == Error.COORDINATOR_NOT_AVAILABLE
        assert Member(group).join().error == Error.COORDINATOR_NOT_AVAILABLE
    for client in waiting:
        succeeded(client.receive())
    succeeded(member.heartbeat())


def test_a_long_group_id_counts_for_each_member_as_it_is_in_each_record(start):
    group = start({"memory.limit.bytes": 16 * MIB, "socket.request.max.bytes": MIB})
    group.name = "x" * 32_000
    member = Member(group)
    errors = [member.join(member_id=str(at)).error for at in range(50)]
    assert (errors[30], errors[-1]) == (Error.NONE, Error.COORDINATOR_NOT_AVAILABLE)


def test_an_emptied_group_settles_with_a_member_that_wants_nothing(start):
    group = start()
    group.join(group.client.create_topic()).leave()
    group.join()
    assert group.settle() == [0]
