"""Reading what is not in the page cache: helpers wait for the disk, and workers do not."""

import os
import random
import re
from pathlib import Path

import pytest
from harness.batches import Record, batch, batches_in
from harness.calls import MAX_TIMESTAMP, fetch, metadata, produce
from harness.client import succeeded
from harness.errors import Error
from harness.offsets import committed, new_group, store, wait_for_coordinator
from harness.probes import threads
from harness.tracing import HOLD, traced

pytestmark = pytest.mark.only("many")

SETTINGS = {"log.segment.bytes": 1 << 20, "offsets.topic.num.partitions": 1}
BATCH_COUNT = 1000
VALUES = [random.Random(number).randbytes(1500) for number in range(BATCH_COUNT)]
# Several to an entry of the index, so that a look-up has headers to walk.
BATCHES = [batch(value, timestamp=1000 + number) for number, value in enumerate(VALUES)]


def evict(broker):
    for path in broker.data.glob("*-*/0*"):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def restart_cold(broker):
    """A running broker trusts, for a moment, what it has just seen in the page cache."""
    client = broker.restart()
    evict(broker)
    return client


def disk_bytes_read(broker, prefix):
    paths = [
        Path(f"/proc/{broker.pid}/task/{id}/io")
        for id, name in threads(broker).items()
        if name.startswith(prefix)
    ]
    return sum(int(re.search(r"read_bytes: (\d+)", path.read_text())[1]) for path in paths)


def backlog(broker, partition_count=1):
    client = broker.start(SETTINGS)
    topic = client.create_topic(partition_count, {"retention.ms": -1})
    for first in range(0, BATCH_COUNT, 100):
        client.send(*(produce({topic[0]: each}, acks=1) for each in BATCHES[first : first + 100]))
        assert not any(reply.partition.error for reply in client.receive_all())
    return client, topic


def test_workers_read_nothing_from_the_disk(own_broker):
    client, topic = backlog(own_broker)
    partition = topic[0]
    packed = [Record(value, timestamp=5000 + number) for number, value in enumerate(VALUES[:99])]
    client.append(partition, batch(*packed, codec="zstd"))

    def seek_and_scan(client):
        assert client.list_offset(partition, 1000 + 401).offset == 401
        assert client.list_offset(partition, 5050).offset == BATCH_COUNT + 50
        assert client.list_offset(partition, MAX_TIMESTAMP).offset == BATCH_COUNT + 98
        found = client.fetch(partition, 802, partition_max_bytes=5000).records
        assert [each.base_offset for each in batches_in(found)] == [802, 803, 804]
        assert client.read_values(partition) == VALUES + VALUES[:99]

    seek_and_scan(client)  # so that the program's own pages are resident
    client = restart_cold(own_broker)
    before = disk_bytes_read(own_broker, "worker")
    seek_and_scan(client)
    assert disk_bytes_read(own_broker, "worker") == before
    assert disk_bytes_read(own_broker, "helper-read") >= sum(map(len, BATCHES))


@pytest.mark.only("sockets", "many")
def test_every_worker_serves_while_a_cold_read_is_held(own_broker):
    _, topic = backlog(own_broker, 2 * own_broker.worker_count)
    client = restart_cold(own_broker)
    with traced(own_broker, "pread64", HOLD) as trace:
        client.send(fetch({topic[0]: 0}))
        trace.wait_for(".log>")
        other = own_broker.connect()
        for partition in list(topic)[1:]:
            other.append(partition, batch(b"hot"), acks=1)
            assert batches_in(other.fetch(partition).records)
        assert other.call(metadata()).brokers
        assert {call.thread for call in trace.calls} == {"helper-read"}
    assert batches_in(succeeded(client.receive().partition).records)[0].base_offset == 0


@pytest.mark.only("sockets", "many")
def test_a_coordinator_loads_through_a_helper(own_broker):
    client = wait_for_coordinator(own_broker.start(SETTINGS))
    topic = client.create_topic(100)
    group = new_group(client)
    for offset in range(10):
        store(client, group, dict.fromkeys(topic, offset), metadata="m" * 1000)
    own_broker.stop()
    evict(own_broker)
    client = wait_for_coordinator(own_broker.start())
    assert set(committed(client, group).values()) == {9}
    assert disk_bytes_read(own_broker, "helper-read") > 500_000


@pytest.mark.only("sockets", "many")
def test_damage_is_reported_and_the_batches_around_it_are_served(own_broker):
    _, topic = backlog(own_broker)
    segment = own_broker.segments(topic[0])[0]
    position = sum(map(len, BATCHES[:100]))
    with segment.open("r+b") as file:
        file.seek(position + 500)
        file.write(b"damage")
    client = restart_cold(own_broker)
    for _ in range(2):
        assert len(batches_in(client.fetch(topic[0], 0).records)) == 100
        assert client.fetch(topic[0], 100).error == Error.KAFKA_STORAGE_ERROR
        assert batches_in(client.fetch(topic[0], 101).records)[0].base_offset == 101
    assert client.list_offset(topic[0], 1100).error == Error.KAFKA_STORAGE_ERROR
    assert f"{segment} is damaged at offset 100 (byte {position})" in own_broker.log


@pytest.mark.only("sockets", "many")
def test_a_read_error_is_answered(own_broker):
    _, topic = backlog(own_broker)
    client = restart_cold(own_broker)
    with traced(own_broker, "pread64", "error=EIO"):
        assert client.fetch(topic[0], 0).error == Error.KAFKA_STORAGE_ERROR
    assert "0.log at offset 0 (byte 0): Input/output error" in own_broker.log
    assert batches_in(client.fetch(topic[0], 900).records)
