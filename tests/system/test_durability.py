"""What waits for a flush, and what does not. strace holds the flushes, or makes them fail."""

import pytest
from harness.batches import batch, now_ms, values_in
from harness.calls import MAX_TIMESTAMP, create_topic, delete_topics, fetch, metadata, produce
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.tracing import FLUSHES, RING, flushes_held, traced
from harness.waiting import wait_until

pytestmark = pytest.mark.differs_from_kafka("Kafka acknowledges from the page cache")

# Too large for the journal.
IN_PLACE = b"doubtful" * 20_000


def used_topic(client, partition_count=4, configs=None):
    """Each partition holds one flushed record, so no file remains to be made."""
    topic = client.create_topic(partition_count, configs)
    for each in topic:
        client.append(each, batch(b"flushed", timestamp=1000))
    return topic


def test_acks_all_is_neither_answered_nor_seen_before_its_flush(broker, client):
    partition, writer, waiter = used_topic(client)[0], broker.connect(), broker.connect()
    with flushes_held(broker) as trace:
        waiter.send(fetch({partition: 1}, max_wait_ms=600_000))
        writer.send(produce({partition: batch(b"pending")}))
        trace.wait_for_flush_of(str(broker.segments(partition)[0]))
        assert writer.is_silent() and waiter.is_silent()
        assert client.end_offset(partition) == 1
        assert values_in(client.fetch(partition).records) == [b"flushed"]
        assert client.list_offset(partition, 2000).offset == -1
        assert client.list_offset(partition, MAX_TIMESTAMP).offset == 0
    assert succeeded(writer.receive().partition).base_offset == 1
    assert values_in(waiter.receive().partition.records) == [b"pending"]


def test_a_retry_during_the_flush_waits_for_it_too(broker, client):
    partition, producer = used_topic(client)[0], client.new_producer()
    first, second = [produce({partition: producer.batch(value)}) for value in (b"one", b"two")]
    writer, retrier = broker.connect(), broker.connect()
    with flushes_held(broker) as trace:
        writer.send(first)
        trace.wait_for_flush_of(str(broker.segments(partition)[0]))
        # The second follows a batch that is appended but not yet flushed.
        retrier.send(first, second)
        assert retrier.is_silent()
    replies = writer.receive_all() + retrier.receive_all()
    assert [succeeded(reply.partition).base_offset for reply in replies] == [1, 1, 2]
    assert client.read_values(partition) == [b"flushed", b"one", b"two"]


def test_a_retry_with_acks_all_flushes_a_first_copy_that_had_acks_one(broker, client):
    partition, records = used_topic(client)[0], client.new_producer().batch(b"once")
    with flushes_held(broker):
        client.append(partition, records, acks=1)
        client.send(produce({partition: records}))
        assert client.is_silent()
    assert succeeded(client.receive().partition).base_offset == 1


def test_a_slow_flush_holds_up_nothing_else(broker, client):
    stuck, *others = used_topic(client, 8)
    relaxed = used_topic(client, 1, {"durability": "replica"})[0]
    with flushes_held(broker) as trace:
        broker.connect().send(produce({stuck: batch(b"pending")}))
        trace.wait_for_flush_of(str(broker.segments(stuck)[0]))
        for each, acks in [(relaxed, -1), *((each, 1) for each in others)]:
            client.append(each, batch(b"quick"), acks=acks)
            assert client.read_values(each) == [b"flushed", b"quick"]
        assert client.append(stuck, batch(b"behind"), acks=1) == [2]
        assert client.end_offset(stuck) == 1
        succeeded(client.call(metadata(stuck.topic.name)).topic)
    wait_until(lambda: client.end_offset(stuck) == 3, "the high watermark to move on")


def test_writes_on_one_connection_overlap_and_their_replies_keep_order(broker, client):
    topic, writer = used_topic(client), broker.connect()
    with flushes_held(broker):
        writer.send(produce({topic[0]: batch(b"slow")}), produce({topic[1]: batch(b"x")}, acks=1))
        wait_until(lambda: client.end_offset(topic[1]) == 2, "the second write")
        assert writer.is_silent()
    assert [succeeded(reply.partition).index for reply in writer.receive_all()] == [0, 1]


def test_writers_share_flushes(broker, client):
    partition, writers = used_topic(client)[0], [broker.connect() for _ in range(30)]
    with traced(broker, FLUSHES, "delay_enter=100ms") as trace:
        for writer in writers:
            writer.send(produce({partition: batch(b"x")}))
        for writer in writers:
            succeeded(writer.receive().partition)
    assert 1 <= len(trace.calls_on(f"{broker.data}{RING}")) < 15


def test_a_new_segment_and_its_name_are_flushed_before_the_reply(broker, client):
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    with traced(broker, FLUSHES) as trace:
        client.append(partition, batch(bytes(700_000)), acks=1)
        client.append(partition, batch(bytes(700_000)))
        old, new = broker.segments(partition)
        assert trace.calls_on(old) and trace.calls_on(new) and trace.calls_on(new.parent)


def test_a_topic_is_created_only_once_that_is_on_disk(broker, client):
    name, creator = new_name(), broker.connect()
    with flushes_held(broker) as trace:
        creator.send(create_topic(name))
        trace.wait_for(str(broker.data))
        assert creator.is_silent()
        assert not client.describe(name)
    succeeded(creator.receive().topic)


def test_workers_leave_what_blocks_to_other_threads(broker, client):
    blocking = f"{FLUSHES},fallocate,ftruncate,openat,/^(mkdir|rename|unlink)"
    with traced(broker, blocking) as trace:
        topic = client.create_topic(4, {"segment.bytes": 1 << 20})
        for each in topic:
            client.append(each, *[batch(bytes(400_000))] * 4)
            assert len(client.read_values(each)) == 4
            assert client.list_offset(each, now_ms() - 60_000).offset == 0
        succeeded(client.call(delete_topics(topic.name)).topic)
    calls = [call for call in trace.calls if str(broker.data) in call.rest]
    assert {"fdatasync", "fallocate", "openat"} <= {call.name for call in calls}
    assert [call for call in calls if call.thread.startswith("worker-")] == []


def test_acks_one_is_flushed_in_the_background(own_broker):
    client = own_broker.start({"log.flush.offset.checkpoint.interval.ms": 50})
    partition = used_topic(client)[0]
    with traced(own_broker, FLUSHES) as trace:
        client.append(partition, batch(b"unhurried"), acks=1)
        trace.wait_for(str(own_broker.segments(partition)[0]))


@pytest.mark.parametrize(("calls", "errno"), [(FLUSHES, "EIO"), ("/^pwrite", "ENOSPC")])
def test_a_failed_flush_or_write_is_never_acknowledged_or_retried(own_broker, calls, errno):
    client = own_broker.start()
    broken, *others = used_topic(client)
    records = client.new_producer().batch(IN_PLACE)
    with traced(own_broker, calls, f"error={errno}"):
        failed = client.produce(broken, records)
    assert (failed.error, failed.base_offset) == (Error.KAFKA_STORAGE_ERROR, -1)
    assert client.produce(broken, records).error == Error.KAFKA_STORAGE_ERROR
    assert IN_PLACE not in client.fetch(broken).records
    own_broker.wait_for_log(str(own_broker.partition_folder(broken)))
    for each in others:
        assert client.append(each, batch(b"fine")) == [1]

    client = own_broker.restart("kill")
    assert client.append(broken, records) == [1]
    assert client.read_values(broken) == [b"flushed", IN_PLACE]
