"""Fetch without a session: offsets, byte limits, the long poll and leader epochs."""

import random
import time
from uuid import uuid4

import pytest
from harness.apis import Fetch
from harness.batches import batch, batches_in, values_in
from harness.calls import READ_COMMITTED, Topic, fetch
from harness.client import new_name, succeeded
from harness.errors import Error

FOR_EVER_MS = 600_000
BATCH_BYTES = len(batch(bytes(1000)))


def fill(client, partition, batch_count):
    client.append(partition, *[batch(bytes(1000))] * batch_count, acks=1)


def base_offsets(part):
    return [each.base_offset for each in batches_in(succeeded(part).records)]


@pytest.mark.parametrize("version", Fetch.versions)
def test_records_are_fetched(client, partition, version):
    client.append(partition, batch(b"a", b"b"), batch(b"c"))
    reply = succeeded(client.call(fetch({partition: 0}, version=version)))
    topic, part = reply.topic, succeeded(reply.partition)
    assert topic.id == partition.topic.id if version >= 13 else topic.name == partition.topic.name
    assert values_in(part.records) == [b"a", b"b", b"c"]
    assert (part.high_watermark, part.last_stable_offset) == (3, 3)
    assert part.log_start_offset == (0 if version >= 5 else -1)
    assert (part.preferred_replica, part.aborted, reply.session_id) == (-1, None, 0)


@pytest.mark.parametrize("version", [4, 11, 12, 18])
def test_a_record_set_is_empty_and_never_null(client, topic, version):
    reply = client.call(fetch({topic[0]: 0, topic[1]: 5, topic[9]: 0}, version=version))
    assert {each.index: (each.error, each.records) for each in reply.all_partitions} == {
        0: (Error.NONE, b""),
        1: (Error.OFFSET_OUT_OF_RANGE, b""),
        9: (Error.UNKNOWN_TOPIC_OR_PARTITION, b""),
    }
    assert {each.preferred_replica for each in reply.all_partitions} == {-1}


def test_read_committed_sees_plain_records_and_no_aborts(client, partition):
    client.append(partition, batch(b"plain"))
    part = succeeded(client.fetch(partition, isolation_level=READ_COMMITTED))
    assert (values_in(part.records), part.last_stable_offset, part.aborted) == ([b"plain"], 1, [])


def test_a_fetch_starts_with_the_whole_batch_that_holds_the_offset(client, partition):
    noise = random.Random(1)
    batches = [batch(*[bytes(noise.randrange(900))] * noise.randint(1, 6)) for _ in range(60)]
    bases = client.append(partition, *batches, acks=1)
    for offset in range(client.end_offset(partition)):
        expected = max(base for base in bases if base <= offset)
        assert base_offsets(client.fetch(partition, offset, partition_max_bytes=1)) == [expected]


@pytest.mark.parametrize("offset", [-1, 2, 2**63 - 1])
def test_an_offset_outside_the_log_is_out_of_range_without_a_wait(client, partition, offset):
    fill(client, partition, 1)
    part = client.fetch(partition, offset, max_wait_ms=FOR_EVER_MS)
    assert part.error == Error.OFFSET_OUT_OF_RANGE


def test_an_unknown_topic_is_reported_without_a_wait(client):
    unknown = Topic(new_name(), uuid4())[0]
    by_name = client.fetch(unknown, version=12, max_wait_ms=FOR_EVER_MS)
    assert (by_name.error, by_name.high_watermark) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1)
    assert client.fetch(unknown, max_wait_ms=FOR_EVER_MS).error == Error.UNKNOWN_TOPIC_ID


def test_a_fetch_of_nothing_is_answered_without_a_wait(client):
    assert succeeded(client.call(fetch({}, max_wait_ms=FOR_EVER_MS))).topics == []


@pytest.mark.parametrize("limit", ["max_bytes", "partition_max_bytes"])
def test_a_limit_cuts_the_tail_but_never_the_first_batch(client, partition, limit):
    fill(client, partition, 5)
    for allowed, expected in [(1, 1), (BATCH_BYTES, 1), (3 * BATCH_BYTES - 1, 2)]:
        part = client.fetch(partition, **{limit: allowed})
        assert base_offsets(part) == list(range(expected))
        assert len(part.records) <= max(allowed, BATCH_BYTES)
    assert base_offsets(client.fetch(partition, **{limit: 3 * BATCH_BYTES})) == [0, 1, 2]


def test_the_total_limit_is_spent_in_the_order_of_the_request(client, topic):
    for each in topic:
        fill(client, each, 3)
    order = [topic[2], topic[0], topic[3], topic[1]]
    request = fetch(dict.fromkeys(order, 0), 2 * BATCH_BYTES, max_bytes=5 * BATCH_BYTES)
    parts = client.call(request).all_partitions
    assert [(each.index, len(base_offsets(each))) for each in parts] == [
        (2, 2),
        (0, 2),
        (3, 1),
        (1, 0),
    ]
    assert [each.high_watermark for each in parts] == [3] * 4


@pytest.mark.parametrize("limit", ["max_bytes", "partition_max_bytes"])
def test_only_the_first_partition_with_data_may_pass_a_limit(client, topic, limit):
    for each in list(topic)[1:]:
        fill(client, each, 2)
    parts = client.call(fetch(dict.fromkeys(topic, 0), **{limit: 100})).all_partitions
    assert [base_offsets(each) for each in parts] == [[], [0], [], []]


def test_an_empty_poll_ends_at_its_deadline(client, partition):
    began = time.monotonic()
    part = succeeded(client.fetch(partition, max_wait_ms=200))
    assert time.monotonic() - began >= 0.19
    assert part.records == b""


def test_no_minimum_means_no_wait(client, partition):
    assert succeeded(client.fetch(partition, min_bytes=0, max_wait_ms=FOR_EVER_MS)).records == b""


@pytest.mark.parametrize("acks", [1, -1])
def test_a_record_in_any_partition_wakes_every_poll(broker, client, topic, acks):
    waiters = [broker.connect() for _ in range(4)]
    offsets = dict.fromkeys(topic, 0)
    for written in topic:
        for waiter in waiters:
            waiter.send(fetch(offsets, max_wait_ms=FOR_EVER_MS))
        assert written.index > 0 or waiters[0].is_silent()
        client.append(written, batch(b"wake"), acks=acks)
        offsets[written] = 1
        for waiter in waiters:
            parts = waiter.receive().all_partitions
            assert [each.index for each in parts if each.records] == [written.index]


def test_a_poll_waits_for_its_minimum_summed_over_partitions(broker, client, topic):
    waiter = broker.connect()
    fill(client, topic[0], 1)
    waiter.send(fetch(dict.fromkeys(topic, 0), min_bytes=3 * BATCH_BYTES, max_wait_ms=FOR_EVER_MS))
    fill(client, topic[1], 1)
    assert waiter.is_silent()
    fill(client, topic[2], 1)
    assert [base_offsets(each) for each in waiter.receive().all_partitions] == [[0], [0], [0], []]


def test_a_poll_that_misses_its_minimum_returns_what_there_is(client, partition):
    fill(client, partition, 1)
    assert base_offsets(client.fetch(partition, min_bytes=1 << 19, max_wait_ms=50)) == [0]


def test_a_poll_does_not_wait_when_its_minimum_lies_in_later_segments(client):
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    client.append(partition, batch(bytes(600_000)), batch(b"last"), batch(bytes(600_000)))
    part = client.fetch(partition, 1, min_bytes=10_000, max_wait_ms=FOR_EVER_MS)
    assert base_offsets(part)[0] == 1


def test_a_client_may_leave_in_the_middle_of_a_poll(broker, client, topic):
    leavers = [broker.connect() for _ in range(4)]
    for leaver in leavers:
        leaver.send(fetch(dict.fromkeys(topic, 0), max_wait_ms=FOR_EVER_MS))
    assert leavers[-1].is_silent()
    for place, leaver in enumerate(leavers):
        leaver.reset() if place % 2 else leaver.close()
    for each in topic:
        fill(client, each, 1)
        assert base_offsets(client.fetch(each)) == [0]


@pytest.mark.parametrize("epoch", [-1, -2])
def test_a_negative_leader_epoch_is_not_checked(client, partition, epoch):
    assert client.fetch(partition, leader_epoch=epoch).error == Error.NONE


def test_the_leader_epoch_in_metadata_is_the_one_that_is_checked(client, partition):
    epoch = client.leader_epoch(partition)
    assert client.fetch(partition, leader_epoch=epoch).error == Error.NONE
    assert client.fetch(partition, leader_epoch=epoch + 1).error == Error.UNKNOWN_LEADER_EPOCH


@pytest.mark.parametrize("version", [4, 9, 10])
def test_zstd_is_given_to_versions_from_before_it(client, partition, version):
    """kafka-python 2.0 writes and reads zstd, but fetches at version 4."""
    client.append(partition, batch(b"new", codec="zstd"))
    assert values_in(succeeded(client.fetch(partition, version=version)).records) == [b"new"]


def test_the_broker_has_a_limit_of_its_own(own_broker):
    client = own_broker.start({"fetch.max.bytes": 2 * BATCH_BYTES})
    partition = client.create_topic()[0]
    fill(client, partition, 5)
    assert base_offsets(client.fetch(partition)) == [0, 1]
