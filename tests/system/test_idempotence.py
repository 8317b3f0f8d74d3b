"""Idempotent producers: retries, gaps, epochs, and what outlives a restart."""

import pytest
from harness.batches import batch, now_ms
from harness.calls import produce
from harness.client import Producer, succeeded
from harness.errors import Error
from harness.waiting import wait_until

INT32_MAX = 2**31 - 1


@pytest.fixture
def producer(client):
    return client.new_producer()


def refusal(client, partition, records):
    end = client.end_offset(partition)
    refused = client.produce(partition, records)
    assert (refused.base_offset, client.end_offset(partition)) == (-1, end)
    return refused.error


@pytest.mark.parametrize("acks", [1, -1])
def test_a_retry_of_the_last_five_batches_adds_nothing(broker, client, partition, producer, acks):
    batches = [producer.batch(b"a", b"b") for _ in range(6)]
    assert client.append(partition, *batches, acks=acks) == [0, 2, 4, 6, 8, 10]
    assert broker.connect().append(partition, *batches[:0:-1], acks=acks) == [10, 8, 6, 4, 2]
    assert refusal(client, partition, batches[0]) == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert client.append(partition, producer.batch(b"c")) == [12]


def test_pipelined_batches_and_their_retries_are_stored_once(client, partition, producer):
    requests = [produce({partition: producer.batch(bytes([number]))}) for number in range(5)]
    client.send(*requests, *requests)
    offsets = [succeeded(reply.partition).base_offset for reply in client.receive_all()]
    assert offsets == [0, 1, 2, 3, 4] * 2
    assert client.end_offset(partition) == 5


def test_a_batch_that_races_with_its_retries_is_stored_once(broker, client, partition, producer):
    rivals = [broker.connect() for _ in range(4)]
    for offset in range(20):
        request = produce({partition: producer.batch(b"once")})
        for rival in rivals:
            rival.send(request)
        assert {succeeded(rival.receive().partition).base_offset for rival in rivals} == {offset}
    assert client.end_offset(partition) == 20


@pytest.mark.parametrize(("sequence", "count"), [(3, 1), (1, 1), (0, 3)])
def test_a_gap_or_an_overlap_is_refused(client, partition, producer, sequence, count):
    client.append(partition, producer.batch(b"a", b"b"))
    stray = Producer(producer.id, sequence=sequence).batch(*[b"x"] * count)
    assert refusal(client, partition, stray) == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert client.append(partition, producer.batch(b"c")) == [2]


def test_a_refused_batch_does_not_use_up_its_sequence(client, partition, producer):
    client.append(partition, producer.batch(b"a"))
    damaged = Producer(producer.id, sequence=1).batch(b"b", crc=1)
    assert refusal(client, partition, damaged) == Error.CORRUPT_MESSAGE
    assert client.append(partition, producer.batch(b"b")) == [1]
    assert client.read_values(partition) == [b"a", b"b"]


def test_each_producer_has_a_sequence_for_each_partition(client, topic, producer):
    mine, theirs = producer.batch(b"mine"), client.new_producer().batch(b"theirs")
    for each in topic:
        assert client.append(each, mine, batch(b"plain"), theirs, mine) == [0, 1, 2, 0]


def test_an_unknown_producer_may_start_anywhere(client, partition, producer):
    client.append(partition, batch(b"plain"))
    producer.sequence = 1000
    assert client.append(partition, producer.batch(b"a"), producer.batch(b"b")) == [1, 2]


@pytest.mark.parametrize("count", [2, 3], ids=["between batches", "inside a batch"])
def test_sequences_wrap(client, partition, producer, count):
    client.append(partition, batch(b"plain"))
    producer.sequence = INT32_MAX - 1
    wrapping, after = producer.batch(*[b"x"] * count), producer.batch(b"y")
    assert client.append(partition, wrapping, after, wrapping) == [1, 1 + count, 1]


def test_a_higher_epoch_starts_at_zero_and_fences_the_lower(client, partition, producer):
    first = producer.batch(b"old")
    client.append(partition, first)
    carried_on = Producer(producer.id, epoch=1, sequence=1).batch(b"x")
    assert refusal(client, partition, carried_on) == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert client.append(partition, Producer(producer.id, epoch=1).batch(b"new")) == [1]
    assert refusal(client, partition, producer.batch(b"late")) == Error.INVALID_PRODUCER_EPOCH
    assert refusal(client, partition, first) == Error.INVALID_PRODUCER_EPOCH


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_producers_are_remembered_across_restarts(own_broker, how):
    client = own_broker.start()
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    producer, fenced = client.new_producer(), client.new_producer()
    client.append(partition, Producer(fenced.id, epoch=1).batch(b"fence"))
    batches = [producer.batch(bytes(400_000)) for _ in range(5)]
    client.append(partition, *batches)
    for _ in range(2):
        client = own_broker.restart(how)
        assert client.append(partition, *batches) == [1, 2, 3, 4, 5]
        assert refusal(client, partition, fenced.batch(b"x")) == Error.INVALID_PRODUCER_EPOCH
    assert client.append(partition, producer.batch(b"next")) == [6]
    assert client.new_producer().id > max(producer.id, fenced.id)


QUICK_CHECKPOINTS = {"log.flush.offset.checkpoint.interval.ms": 20}


@pytest.mark.only("sockets", "many")
def test_an_idle_producer_is_forgotten_whatever_its_records_say(own_broker):
    quick_checks = {"log.initial.task.delay.ms": 0, "log.retention.check.interval.ms": 100}
    client = own_broker.start({"producer.id.expiration.ms": 200} | quick_checks)
    partition, producer = client.create_topic()[0], client.new_producer()
    client.append(partition, producer.batch(b"a", timestamp=now_ms() + 1_800_000))
    stray = Producer(producer.id, sequence=50).batch(b"b")
    wait_until(lambda: not client.produce(partition, stray).error, "the producer to expire")


@pytest.mark.only("sockets", "many")
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_producer_of_old_records_is_not_forgotten_early(own_broker, how):
    client = own_broker.start(QUICK_CHECKPOINTS)
    partition = client.create_topic()[0]
    ancient = client.new_producer().batch(b"a", timestamp=1000)
    assert client.append(partition, ancient, ancient) == [0, 0]
    assert own_broker.restart(how).append(partition, ancient) == [0]
