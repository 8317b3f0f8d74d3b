"""What partitions remember of producers: across kills, while the coordinator is slow, and when
memory is short."""

import pytest
from harness import calls
from harness.batches import batch
from harness.client import Producer, succeeded
from harness.errors import Error
from harness.tracing import flushes_held
from harness.transaction_apis import DescribeProducers
from harness.transactions import by_topic, committed_values, new_transactional

pytestmark = pytest.mark.only("sockets", "many")
SETTINGS = {"transaction.state.log.num.partitions": 1}
MIB = 1 << 20
PRODUCER_BYTES = 136
TIGHT = SETTINGS | {"memory.limit.bytes": 32 * MIB, "socket.request.max.bytes": MIB}


def offsets_of(client, partition):
    part = succeeded(client.fetch(partition))
    return part.last_stable_offset, part.high_watermark


@pytest.mark.parametrize("how", ["stop", "kill", "lost checkpoint"])
def test_aborts_and_open_transactions_outlive_the_broker(own_broker, how):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    producer = new_transactional(client)
    producer.send(partition, b"aborted")
    producer.abort()
    producer.send(partition, b"committed")
    producer.commit()
    retry = producer.twin()
    producer.send(partition, b"open")
    own_broker.kill() if how == "kill" else own_broker.stop()
    if how == "lost checkpoint":
        (own_broker.partition_folder(partition) / "checkpoint").unlink()
    client = producer.client = retry.client = own_broker.start()
    assert offsets_of(client, partition) == (4, 5)
    assert committed_values(client, partition) == [b"committed"]
    assert retry.send(partition, b"open") == 4
    producer.commit()
    assert committed_values(client, partition) == [b"committed", b"open"]


def test_only_its_own_batches_wait_while_a_producer_waits_for_the_coordinator(own_broker):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    client.append(partition, batch(b"first"))
    waiting, begun = new_transactional(own_broker.connect()), new_transactional(client)
    begun.send(partition, b"begun")
    with flushes_held(own_broker):
        for value in [b"a", b"b", b"c"]:
            waiting.client.send(waiting.produce_request(partition, value))
            waiting.sequences[partition] += 1
        assert waiting.client.is_silent()
        assert client.append(partition, batch(b"plain"), acks=1) == [2]
        fields = {"acks": 1, "transactional_id": begun.transactional_id}
        assert client.append(partition, begun.batch(partition, b"more"), **fields) == [3]
    replies = waiting.client.receive_all()
    assert [succeeded(each.partition).base_offset for each in replies] == [4, 5, 6]


def test_a_topic_may_go_while_a_batch_waits_for_the_coordinator(own_broker):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    producer = new_transactional(own_broker.connect())
    with flushes_held(own_broker):
        producer.client.send(producer.produce_request(partition, b"x"))
        assert producer.client.is_silent()
        client.send(calls.delete_topics(partition.topic.name))
    succeeded(client.receive().topic)
    assert producer.client.receive().partition.error in {
        Error.NONE,
        Error.NOT_LEADER_OR_FOLLOWER,
        Error.UNKNOWN_TOPIC_OR_PARTITION,
    }
    producer.abort()


def write_once_each(client, partition, ids):
    for id in ids:
        client.send(calls.produce({partition: Producer(id).batch(b"x")}, acks=1))
    return [each.partition for each in client.receive_all()]


def test_when_memory_is_full_new_producers_wait_and_no_retry_is_stored_twice(own_broker):
    client = own_broker.start(TIGHT)
    partition = client.create_topic()[0]
    holder = new_transactional(client)
    holder.send(partition, b"open")
    for first in range(1000, 100_000, 200):
        last = write_once_each(client, partition, range(first, first + 200))[-1]
        if last.error:
            break
    assert (last.error, last.base_offset) == (Error.NOT_ENOUGH_REPLICAS, -1)
    own_broker.wait_for_log("raise memory.limit.bytes")
    assert write_once_each(client, partition, [1000])[0].base_offset == 1
    client.append(partition, batch(b"without a producer"))

    own_broker.settings["producer.id.protection.ms"] = 0
    client = holder.client = own_broker.restart()
    assert not any(each.error for each in write_once_each(client, partition, range(200, 400)))
    assert write_once_each(client, partition, [first - 1])[0].base_offset == first - 1000
    assert offsets_of(client, partition)[0] == 0
    holder.commit()
    assert len(set(offsets_of(client, partition))) == 1


def test_short_lived_producers_take_one_anothers_place(own_broker):
    client = own_broker.start(TIGHT | {"producer.id.protection.ms": 0})
    topic, ids = client.create_topic(100), range(400)
    written = list(topic)[:: own_broker.worker_count]
    for id in ids:
        client.send(calls.produce(dict.fromkeys(written, Producer(id).batch(b"x")), acks=0))
    assert {client.end_offset(each) for each in written} == {len(ids)}
    described = client.call(DescribeProducers(topics=by_topic([topic[0]]))).partition
    known = sorted(each.producer_id for each in described.producers)
    assert 0 < len(known) * len(written) * PRODUCER_BYTES < MIB, "a worker's share"
    assert known == list(ids[-len(known) :])
