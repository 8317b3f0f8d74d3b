"""Pending offsets through restarts and compaction, and offsets whose records a power loss took."""

import os
import struct

import pytest
from harness.batches import batch
from harness.cleaning import PROMPT, records_of
from harness.client import succeeded
from harness.errors import Error
from harness.offsets import (
    commit_offsets,
    committed,
    delete_request,
    fetch_request,
    listed,
    log_of,
    logged,
    stable_offset,
    store,
    wait_for_coordinator,
)
from harness.tracing import flushes_held
from harness.transactions import new_transactional
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")

ONE_SHARD = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}
UNSTABLE = Error.UNSTABLE_OFFSET_COMMIT


def start(broker, settings=None):
    return wait_for_coordinator(broker.start(ONE_SHARD | (settings or {})))


def reconnect(client, *producers):
    for each in producers:
        each.client = client
    return wait_for_coordinator(client)


def stable_offsets(client, topic):
    return [stable_offset(client, "g", each) for each in topic]


def fill_a_segment(client, topic):
    for _ in range(2**20 // (4096 * topic.partition_count) + 1):
        store(client, "filler", dict.fromkeys(topic, 0), metadata="x" * 4096)


@pytest.mark.parametrize("compacted", [False, True])
def test_a_load_rebuilds_what_has_ended_and_what_is_pending(own_broker, compacted):
    client = start(own_broker, PROMPT | {"offsets.topic.segment.bytes": 1 << 20})
    topic, log = client.create_topic(7), log_of(client)
    done, undone, to_commit, to_abort = producers = [new_transactional(client) for _ in range(4)]
    store(client, "g", dict.fromkeys(topic, 1))
    done.send_offsets("g", {topic[0]: 2, topic[1]: 2, topic[2]: 2})
    undone.send_offsets("g", {topic[0]: 3, topic[3]: 3})
    undone.send_offsets("never", {topic[0]: 3})
    store(client, "g", {topic[1]: 4})
    succeeded(client.call(delete_request("g", [topic[2]])).partition)
    done.commit()
    undone.abort()
    filler = client.create_topic(64)
    if compacted:
        fill_a_segment(client, filler)
    to_commit.send_offsets("g", {topic[4]: 5, topic[5]: 5})
    to_abort.send_offsets("g", {topic[6]: 6})
    store(client, "g", {topic[5]: 7})
    if compacted:
        fill_a_segment(client, filler)
        wait_until(lambda: records_of(client, log)[0].offset > 0, "a compaction")

    client = reconnect(own_broker.restart("kill"), *producers)
    assert stable_offsets(client, topic) == [2, 4, -1, 1, UNSTABLE, UNSTABLE, UNSTABLE]
    assert "never" not in listed(client)
    to_commit.commit()
    to_abort.abort()
    assert stable_offsets(client, topic) == [2, 4, -1, 1, 5, 7, 1]
    assert stable_offsets(reconnect(own_broker.restart("kill")), topic) == [2, 4, -1, 1, 5, 7, 1]


def test_a_pending_offset_is_not_acknowledged_before_its_flush(own_broker):
    client = start(own_broker)
    partition, producer = client.create_topic()[0], new_transactional(client)
    producer.send_offsets("g", {partition: 1})
    reader = own_broker.connect()
    with flushes_held(own_broker) as trace:
        client.send(producer.offsets_request("g", {partition: 2}))
        trace.wait_for_flush_of(str(own_broker.data))
        reader.send(fetch_request("g"))
        assert client.is_silent() and reader.is_silent()
    succeeded(client.receive().partition)


def test_expiry_spares_a_partition_and_a_group_with_a_pending_offset(own_broker):
    client = start(own_broker, {"offsets.retention.check.interval.ms": 20})
    topic, producer = client.create_topic(2), new_transactional(client)
    producer.send_offsets("g", {topic[0]: 2})
    producer.send_offsets("only pending", {topic[0]: 3})
    for group in ("g", "witness"):
        store(client, group, dict.fromkeys(topic, 1), version=4, retention_ms=0)
    wait_until(lambda: "witness" not in listed(client), "offsets to expire")
    assert committed(client, "g") == {(topic.name, 0): 1}
    producer.commit()
    assert stable_offset(client, "only pending", topic[0]) == 3
    wait_until(lambda: "g" not in listed(client), "the last offset to expire")


def test_pending_offsets_count_in_the_groups_memory(own_broker):
    client = start(own_broker, {"memory.limit.bytes": 16 << 20, "socket.request.max.bytes": 2**20})
    topic, producer = client.create_topic(100), new_transactional(client)

    def commit(group):
        request = producer.offsets_request(group, dict.fromkeys(topic, 1))
        for each in request.fields["topics"][0]["partitions"]:
            each["metadata"] = "x" * 4096
        return {each.error for each in client.call(request).all_partitions}

    def commit_plainly():
        return set(commit_offsets(client, "plain", dict.fromkeys(topic, 1), metadata="x" * 4096))

    refused = next(number for number in range(20) if commit(f"g{number}") != {Error.NONE})
    assert refused >= 8 and commit("more") == commit_plainly() == {Error.COORDINATOR_NOT_AVAILABLE}
    assert commit("g0") == {Error.NONE}
    producer.abort()
    assert commit_plainly() == {Error.NONE}


def test_offsets_are_verified_even_where_records_are_not(own_broker):
    client = start(own_broker, {"transaction.partition.verification.enable": "false"})
    partition, zombie = client.create_topic()[0], new_transactional(client, version=1)
    new_transactional(client, zombie.transactional_id)
    assert zombie.commit_offsets("g", {partition: 1}) == [Error.INVALID_PRODUCER_EPOCH]


def write_a_tail(client, partition):
    """Offset 0 is on disk, and 1 to 5 are not. Returns the size of what is."""
    first = batch(b"safe")
    client.append(partition, first)
    client.append(partition, batch(*[b"lost"] * 5), acks=1)
    return len(first)


def lose_the_tail(broker, partition, kept_bytes):
    broker.kill()
    (segment,) = broker.segments(partition)
    os.truncate(segment, kept_bytes)
    return broker.start()


def test_offsets_beyond_a_lost_tail_go_back_and_no_others(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    kept_bytes = write_a_tail(client, partition)
    for offset in (0, 1, 2, 6, 7):
        store(client, f"at {offset}", {partition: offset}, metadata="note")

    def offsets():
        return [stable_offset(client, f"at {each}", partition) for each in (0, 1, 2, 6, 7)]

    client = lose_the_tail(own_broker, partition, kept_bytes)
    assert client.append(partition, batch(*[b"new"] * 10)) == [1]
    # Nobody can have read up to 7, so whoever committed that meant it.
    assert reconnect(client) and offsets() == [0, 1, 1, 1, 7]
    assert client.call(fetch_request("at 6")).groups[0].partition.metadata == "note"
    own_broker.wait_for_log(f"group at 2: {partition.topic.name}-0 lost records")
    assert [struct.unpack_from(">q", each.value, 2)[0] for each in logged(client)[5:]] == [1, 1]
    store(client, "at 2", {partition: 9})
    client = reconnect(own_broker.restart("kill"))
    assert offsets() == [0, 1, 9, 1, 7]


def test_a_pending_offset_goes_back_too_however_much_later_it_is_loaded(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    to_commit, to_abort = producers = new_transactional(client), new_transactional(client)
    kept_bytes = write_a_tail(client, partition)
    store(client, "aborts", {partition: 4})
    to_abort.send_offsets("aborts", {partition: 6})
    to_commit.send_offsets("commits", {partition: 6})

    client = lose_the_tail(own_broker, partition, kept_bytes)
    assert client.append(partition, batch(*[b"new"] * 10)) == [1]
    client = reconnect(own_broker.restart("kill"), *producers)
    to_commit.commit()
    to_abort.abort()
    assert [stable_offset(client, each, partition) for each in ("commits", "aborts")] == [1, 1]
