"""`flush.messages`, `flush.ms` and `durability`, by topic and as the broker's defaults."""

import pytest
from harness.batches import batch
from harness.calls import produce
from harness.client import succeeded
from harness.configs import NODE, described, resource_of, set_configs
from harness.tracing import FLUSHES, flushes_held, traced

NO_CHECKPOINTS = {"log.flush.offset.checkpoint.interval.ms": 3_600_000}

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings(NO_CHECKPOINTS),
    pytest.mark.differs_from_kafka("the tests hold the broker's flushes"),
]


def used_partition(client, configs=None):
    partition = client.create_topic(1, configs)[0]
    client.append(partition, batch(b"first"), acks=1)
    return partition


def expect_wait_for_flush(broker, client, partition, quick, slow, acks=1):
    """The `quick` batches are answered with no flush, and `slow` only after one."""
    with flushes_held(broker) as trace:
        client.append(partition, *quick, acks=acks)
        end = client.end_offset(partition)
        assert not trace.calls_on(broker.segments(partition)[0])
        client.send(produce({partition: slow}, acks=acks))
        assert client.is_silent()
        assert broker.connect().end_offset(partition) == end
    assert succeeded(client.receive().partition).base_offset == end


def test_the_append_that_reaches_flush_messages_waits_for_the_disk(broker, client):
    partition = used_partition(client, {"flush.messages": 4})
    expect_wait_for_flush(broker, client, partition, [batch(b"2", b"3")], batch(b"4"))
    expect_wait_for_flush(broker, client, partition, [batch(b"x")] * 3, batch(b"4", b"5"))


def test_flush_messages_holds_on_a_replica_topic_and_changes_live(broker, client):
    partition = used_partition(client, {"durability": "replica"})
    with flushes_held(broker):
        assert client.append(partition, batch(b"quick"), acks=-1) == [1]
    set_configs(
        client, resource_of(partition.topic), {"durability": "replica", "flush.messages": 1}
    )
    expect_wait_for_flush(broker, client, partition, [], batch(b"slow"), acks=-1)


def test_flush_ms_flushes_again_and_again_without_holding_up_the_reply(broker, client):
    partition = client.create_topic(1, {"flush.ms": 10})[0]
    for _ in range(2):
        client.append(partition, batch(b"flushed"), acks=-1)
        with flushes_held(broker) as trace:
            client.append(partition, batch(b"quick"), acks=1)
            trace.wait_for(str(broker.data))


def test_a_new_flush_ms_covers_what_is_written_already(broker, client):
    partition = used_partition(client, {"flush.ms": 3_000_000})
    with traced(broker, FLUSHES) as trace:
        set_configs(client, resource_of(partition.topic), {"flush.ms": 0})
        trace.wait_for(str(broker.partition_folder(partition)))


def test_the_broker_forms_are_the_defaults_of_topics(own_broker):
    defaults = {"log.durability": "replica", "log.flush.scheduler.interval.ms": 3_000_000}
    client = own_broker.start(NO_CHECKPOINTS | defaults | {"log.flush.interval.messages": 3})
    partition = used_partition(client)
    assert described(client, resource_of(partition.topic))["flush.ms"].value == "3000000"
    expect_wait_for_flush(own_broker, client, partition, [batch(b"2")], batch(b"3"), acks=-1)

    set_configs(client, NODE, {"log.flush.interval.ms": 0})
    with flushes_held(own_broker) as trace:
        client.append(partition, batch(b"quick"), acks=-1)
        trace.wait_for(str(own_broker.data))


def test_a_replica_topic_survives_a_kill_with_nothing_flushed(own_broker):
    client = own_broker.start(NO_CHECKPOINTS)
    partition = used_partition(client, {"durability": "replica"})
    with traced(own_broker, FLUSHES) as trace:
        client.append(partition, batch(b"cached"), acks=-1)
    assert trace.calls == []
    assert own_broker.restart("kill").read_values(partition) == [b"first", b"cached"]
