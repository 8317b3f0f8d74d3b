"""Transactions as a partition sees them: Produce, Fetch, ListOffsets and DescribeProducers."""

import random

import pytest
from harness import calls
from harness.apis import Fetch, Produce
from harness.batches import CONTROL, TRANSACTIONAL, Record, batch, batches_in, now_ms, values_in
from harness.cleaning import COMPACTED, FILLER, PROMPT, read_over_gaps
from harness.client import succeeded
from harness.errors import Error
from harness.topic_apis import DeleteRecords
from harness.transaction_apis import DescribeProducers
from harness.transactions import (
    by_topic,
    committed_values,
    marker_request,
    markers_in,
    new_transactional,
    patiently,
)
from harness.waiting import wait_until

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.settings(PROMPT)]
both_versions = pytest.mark.parametrize("version", [1, 2])
COMMITTED = {"isolation_level": calls.READ_COMMITTED}
FOR_EVER_MS = 600_000


def aborts_in(part):
    return [(each.producer_id, each.first_offset) for each in part.aborted]


def stable_offset(client, partition):
    return succeeded(client.list_offset(partition, calls.LATEST, **COMMITTED)).offset


def producers_of(client, partition):
    described = client.call(DescribeProducers(topics=by_topic([partition]))).partition
    return {each.producer_id: each for each in succeeded(described).producers}


def mark(client, producer, partition, **fields):
    return client.call(marker_request(producer, partition, **fields)).markers[0].partition.error


@both_versions
def test_records_and_a_marker_take_one_offset_more(client, partition, version):
    producer = new_transactional(client, version=version)
    assert producer.send(partition, b"a", b"b") == 0
    producer.commit()
    assert producer.send(partition, b"c") == 3
    producer.abort()
    stored = list(client.read_batches(partition))
    assert [each.base_offset for each in stored] == [0, 2, 3, 4]
    assert markers_in(stored) == [("commit", version - 1), ("abort", 2 * (version - 1))]
    marker = stored[1]
    assert (marker.attributes, marker.base_sequence) == (TRANSACTIONAL | CONTROL, -1)
    coordinator_epoch = producers_of(client, partition)[producer.id].coordinator_epoch
    assert marker.records[0].value == bytes(2) + coordinator_epoch.to_bytes(4)


def test_every_fetch_tells_of_the_stable_offset_and_only_committed_ones_stop_there(
    client, partition
):
    first, second = new_transactional(client), new_transactional(client)
    first.send(partition, b"aborted")
    first.abort()
    client.append(partition, batch(b"plain"))
    second.send(partition, b"open")
    client.append(partition, batch(b"behind"))
    for version in Fetch.since(4):
        part = succeeded(client.fetch(partition, version=version))
        assert (part.last_stable_offset, part.high_watermark, part.aborted) == (3, 5, None)
        assert batches_in(part.records)[-1].next_offset == 5
        part = succeeded(client.fetch(partition, version=version, **COMMITTED))
        assert (part.last_stable_offset, part.high_watermark) == (3, 5)
        assert batches_in(part.records)[-1].next_offset == 3
        assert aborts_in(part) == [(first.id, 0)]
    for offset in [3, 4, 5]:
        assert not succeeded(client.fetch(partition, offset, **COMMITTED)).records
    assert client.fetch(partition, 6, **COMMITTED).error == Error.OFFSET_OUT_OF_RANGE
    second.commit()
    assert committed_values(client, partition) == [b"plain", b"open", b"behind"]


@pytest.mark.differs_from_kafka("Kafka lists aborts by their markers, and may list later ones too")
def test_a_fetch_lists_just_the_aborts_that_overlap_it_by_first_offset(client, partition):
    dice = random.Random(17)
    producers = [new_transactional(client) for _ in range(4)]
    began, aborted = {}, []
    for producer in [*dice.choices(producers, k=60), *producers]:
        if producer not in began or dice.random() < 0.3:
            offset = producer.send(partition, b"x")
            began.setdefault(producer, offset)
        elif dice.random() < 0.3:
            del began[producer]
            producer.commit()
        else:
            producer.abort()
            aborted.append((began.pop(producer), client.end_offset(partition) - 1, producer.id))
    for offset in range(stable_offset(client, partition)):
        limit = dice.choice([1, 300, 1000, 1 << 20])
        part = succeeded(client.fetch(partition, offset, partition_max_bytes=limit, **COMMITTED))
        end = batches_in(part.records)[-1].next_offset
        overlapping = [each for each in sorted(aborted) if each[0] < end and each[1] >= offset]
        assert aborts_in(part) == [(id, first) for first, _, id in overlapping]


def test_a_committed_poll_waits_for_enough_stable_bytes(broker, client, partition):
    producer, waiter = new_transactional(client), broker.connect()
    producer.send(partition, b"small")
    waiter.send(calls.fetch({partition: 0}, max_wait_ms=FOR_EVER_MS, min_bytes=1000, **COMMITTED))
    producer.commit()
    producer.send(partition, b"x" * 2000)
    client.append(partition, batch(b"y" * 2000))
    assert waiter.is_silent()
    producer.abort()
    part = succeeded(waiter.receive().partition)
    assert (part.last_stable_offset, aborts_in(part)) == (5, [(producer.id, 2)])


def test_a_committed_poll_ends_at_its_time_with_the_latest_watermark(client, partition):
    new_transactional(client).send(partition, b"open")
    part = succeeded(client.fetch(partition, max_wait_ms=20, **COMMITTED))
    assert (part.last_stable_offset, part.high_watermark, values_in(part.records)) == (0, 1, [])


def test_a_session_hears_when_the_stable_offset_moves(client, partition):
    producer = new_transactional(client)
    producer.send(partition, b"a")
    opened = client.call(calls.fetch({partition: 1}, session_epoch=0, **COMMITTED))
    session = {"session_id": opened.session_id, **COMMITTED}
    assert client.call(calls.fetch({}, session_epoch=1, **session)).all_partitions == []
    producer.commit()
    assert (
        client.call(calls.fetch({}, session_epoch=2, **session)).partition.last_stable_offset == 2
    )


def test_committed_look_ups_see_nothing_from_the_stable_offset_on(client, partition):
    producer, time = new_transactional(client), now_ms()
    client.append(partition, batch(b"plain", timestamp=time - 10))
    producer.send(partition, Record(b"open", timestamp=time + 60_000))

    def look_up(**fields):
        times = [calls.EARLIEST, calls.LATEST, time - 10, time, calls.MAX_TIMESTAMP]
        return [succeeded(client.list_offset(partition, each, **fields)).offset for each in times]

    assert look_up() == [0, 2, 0, 1, 1]
    assert look_up(**COMMITTED) == [0, 1, 0, -1, -1]
    producer.commit()
    assert look_up(**COMMITTED)[:3] == [0, 3, 0]


def test_a_write_to_a_partition_that_was_not_added_is_refused(client, topic):
    producer = new_transactional(client, version=1)
    producer.send(topic[0], b"added")
    for version in range(3, 12):
        refused = producer.produce(topic[1], b"x", version=version)
        expected = Error.TRANSACTION_ABORTABLE if version == 11 else Error.INVALID_TXN_STATE
        assert (refused.error, refused.base_offset) == (expected, -1)
    assert (client.end_offset(topic[1]), producers_of(client, topic[1])) == (0, {})


@both_versions
def test_a_late_write_opens_no_transaction(client, partition, version):
    producer = new_transactional(client, version=version)
    producer.send(partition, b"a")
    late = producer.twin()
    producer.abort()
    expected = {1: Error.TRANSACTION_ABORTABLE, 2: Error.INVALID_PRODUCER_EPOCH}[version]
    assert late.produce(partition, b"late").error == expected
    assert client.end_offset(partition) == stable_offset(client, partition) == 2


def test_a_fenced_or_unknown_producer_writes_nothing_at_any_version(client, topic):
    zombie = new_transactional(client, version=1)
    zombie.send(topic[0], b"a")
    stranger = new_transactional(client, zombie.transactional_id).twin()
    stranger.id += 1000
    for version in Produce.since(3):
        for partition in [topic[0], topic[1]]:
            refused = zombie.produce(partition, b"x", version=version)
            assert refused.error == Error.INVALID_PRODUCER_EPOCH
            refused = stranger.produce(partition, b"x", version=version)
            assert refused.error == Error.INVALID_PRODUCER_ID_MAPPING
    assert [client.end_offset(each) for each in [topic[0], topic[1]]] == [2, 0]


def test_a_request_has_the_transactional_batches_of_one_named_producer(client, topic):
    first, second = new_transactional(client), new_transactional(client)

    def errors(batches, **fields):
        reply = client.call(calls.produce(dict(zip(topic, batches, strict=False)), **fields))
        return {each.error for each in reply.all_partitions}

    own, other = first.batch(topic[0], b"x"), second.batch(topic[1], b"x")
    assert errors([own, batch(b"plain")]) == {Error.TRANSACTIONAL_ID_AUTHORIZATION_FAILED}
    assert errors([own, other], transactional_id=first.transactional_id) == {
        Error.INVALID_PRODUCER_ID_MAPPING
    }
    assert [client.end_offset(each) for each in topic] == [0] * 4


def test_sequences_hold_within_a_transaction_and_across_markers(client, partition):
    producer = new_transactional(client, version=1)
    retry = producer.twin()
    assert producer.send(partition, b"a", b"b") == retry.send(partition, b"a", b"b") == 0
    plain = batch(b"x", producer_id=producer.id, producer_epoch=0, base_sequence=2)
    assert client.produce(partition, plain).error == Error.INVALID_TXN_STATE
    producer.commit()
    assert producer.send(partition, b"c") == 3
    producer.sequences[partition] += 1
    assert producer.produce(partition, b"gap").error == Error.OUT_OF_ORDER_SEQUENCE_NUMBER


def test_in_version_2_a_transaction_starts_at_sequence_zero(client, partition):
    producer = new_transactional(client)
    for _ in range(2):
        ahead = producer.twin()
        ahead.sequences[partition] = 1
        assert ahead.produce(partition, b"x").error == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
        producer.send(partition, b"first")
        producer.commit()
    assert committed_values(client, partition) == [b"first"] * 2


def test_no_batch_gets_ahead_of_one_that_was_turned_away(client, topic):
    producer = new_transactional(client, version=1)
    assert producer.produce(topic[0], b"first").error == Error.TRANSACTION_ABORTABLE
    assert producer.add(topic[0]) == [Error.NONE]
    second = producer.twin()
    second.sequences[topic[0]] = 1
    assert second.produce(topic[0], b"second").error == Error.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert [producer.send(topic[0], b"first"), second.send(topic[0], b"second")] == [0, 1]


@pytest.mark.parametrize("codec", ["producer", "gzip"])
def test_a_transactions_first_batches_keep_their_order(client, codec):
    partition = client.create_topic(configs={"compression.type": codec})[0]
    producer = new_transactional(client)
    values = [bytes([i]) * 100_000 for i in range(5)]
    for value in values:
        client.send(producer.produce_request(partition, value))
        producer.sequences[partition] += 1
    assert [succeeded(each.partition).base_offset for each in client.receive_all()] == [*range(5)]
    producer.commit()
    assert committed_values(client, partition) == values


def test_a_marker_needs_the_latest_epochs(client, partition):
    producer = new_transactional(client)
    producer.send(partition, b"a")
    stale = producer.twin()
    producer.commit()
    producer.send(partition, b"b")
    current = {"coordinator_epoch": producers_of(client, partition)[producer.id].coordinator_epoch}
    assert mark(client, stale, partition, **current) == Error.INVALID_PRODUCER_EPOCH
    repeated = mark(client, producer, partition, version=2, transaction_version=2, **current)
    assert repeated == Error.INVALID_PRODUCER_EPOCH
    fenced = mark(client, producer, partition, coordinator_epoch=current["coordinator_epoch"] - 1)
    assert fenced == Error.TRANSACTION_COORDINATOR_FENCED
    assert (stable_offset(client, partition), client.end_offset(partition)) == (2, 3)
    assert mark(client, producer, partition, **current) == Error.NONE
    assert stable_offset(client, partition) == 4


def test_a_partition_describes_its_producers(client, partition):
    idempotent, producer, time = client.new_producer(), new_transactional(client), now_ms() - 5000
    client.append(partition, idempotent.batch(b"a", b"b", timestamp=time))
    producer.send(partition, Record(b"c", timestamp=time + 1))

    def described(id):
        each = producers_of(client, partition)[id]
        return each.producer_epoch, each.last_sequence, each.transaction_start_offset, each

    assert described(idempotent.id)[:3] == (0, 1, -1)
    *numbers, each = described(producer.id)
    assert (*numbers, each.last_timestamp, each.coordinator_epoch) == (0, 0, 2, time + 1, -1)
    producer.commit()
    *numbers, each = described(producer.id)
    assert numbers == [1, -1, -1] and each.coordinator_epoch >= 0 and each.last_timestamp > time + 1
    unknown = [{"name": partition.topic.name, "partitions": [1]}, {"name": "x", "partitions": [0]}]
    reply = client.call(DescribeProducers(topics=unknown))
    assert [each.error for each in reply.all_partitions] == [Error.UNKNOWN_TOPIC_OR_PARTITION] * 2


def test_the_stable_offset_is_never_below_the_start(client, partition):
    producer = new_transactional(client)
    producer.send(partition, b"deleted", b"deleted")
    producer.send(partition, b"left")
    topics = calls.nest({partition: {"offset": 2}}, with_ids=False)
    succeeded(patiently(lambda: client.call(DeleteRecords(topics=topics)).partition))
    assert stable_offset(client, partition) == 2
    assert not succeeded(client.fetch(partition, 2, **COMMITTED)).records
    producer.abort()
    assert aborts_in(client.fetch(partition, 2, **COMMITTED)) == [(producer.id, 0)]


@pytest.mark.differs_from_kafka("Kafka cleans again only when there is more to clean")
def test_compaction_keeps_what_was_committed_and_stops_at_an_open_transaction(client):
    partition = client.create_topic(configs=COMPACTED | {"delete.retention.ms": 0})[0]
    producer, holder = new_transactional(client), new_transactional(client)

    def wait_for(*offsets):
        def left():
            return [each.base_offset for each in read_over_gaps(client, partition) if each.count]

        wait_until(lambda: left() == list(offsets), f"only the offsets {offsets} to be left")

    for value, end in [(b"old", "commit"), (b"kept", "commit"), (b"aborted", "abort")]:
        producer.send(partition, Record(value, b"key"))
        getattr(producer, end)()
    client.append(partition, batch(FILLER))
    holder.send(partition, Record(b"undecided", b"key"))
    client.append(partition, batch(FILLER), batch(FILLER))
    wait_for(2, 3, 6, 7, 8, 9)
    assert committed_values(client, partition)[0] == b"kept"
    holder.commit()
    client.append(partition, batch(FILLER))
    wait_for(7, 9, 10, 11)
    assert committed_values(client, partition)[0] == b"undecided"
