"""A disk that is full, through the broker's own writes or to the last byte through another's."""

import contextlib

import pytest
from harness.batches import batch
from harness.brokers import Millrace
from harness.calls import create_topic, delete_topics
from harness.cleaning import PROMPT, start_offset
from harness.client import new_name, succeeded
from harness.configs import resource_of, set_configs
from harness.errors import Error
from harness.network import keep_mounts_private
from harness.offsets import commit_offsets, committed, new_group, store, wait_for_coordinator
from harness.processes import run
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import delete_records
from harness.waiting import PATIENCE_S, wait_until

pytestmark = pytest.mark.only("sockets", "many")

MIB = 1 << 20


class Disk:
    def __init__(self, root):
        self._filler = root / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(MIB))

    def free(self):
        self._filler.unlink()


@pytest.fixture
def disk(own_broker):
    """16 MiB under the broker's data folder."""
    root = own_broker.folder / "disk"
    root.mkdir()
    keep_mounts_private()
    run("mount", "-t", "tmpfs", "-o", "size=16m", "disk", root)
    own_broker.data = root / "data"
    own_broker.settings |= PROMPT | {"log.dirs": own_broker.data, "offsets.topic.num.partitions": 1}
    yield Disk(root)
    try:
        own_broker.finish()
    finally:
        run("umount", "--lazy", root)


def write_until_refused(client, partition, size):
    """Returns the values that were acknowledged."""
    values = []
    while True:
        value = bytes([len(values) % 256]) * size
        if error := client.produce(partition, batch(value)).error:
            assert error == Error.KAFKA_STORAGE_ERROR
            return values
        values.append(value)


def commit_until_refused(client, group, partition):
    for offset in range(1, 1000):
        [error] = commit_offsets(client, group, {partition: offset}, metadata="m" * 4000)
        if error:
            assert error in {Error.COORDINATOR_NOT_AVAILABLE, Error.NOT_COORDINATOR}
            return offset - 1
    raise AssertionError("the disk is not full")


def wait_for_room(client, partition):
    wait_until(lambda: not client.produce(partition, batch(bytes(500_000))).error, "room")


def test_producers_leave_room_for_groups_and_to_change_topics(own_broker, disk):
    client = own_broker.start()
    hog = client.create_topic()[0]
    values = [
        each for size in (900_000, 30_000, 1000) for each in write_until_refused(client, hog, size)
    ]
    other = client.create_topic()[0]
    group = new_group(client)
    for offset in range(30):
        assert commit_offsets(client, group, {hog: offset}, metadata="m" * 4000) == [Error.NONE]
    assert client.read_values(hog) == values
    succeeded(client.call(delete_topics(hog.topic.name)).topic)
    wait_for_room(client, other)


def stop_on_a_full_disk(broker):
    """It flushes, but may have to say that it has no room for its checkpoints."""
    broker.process.terminate()
    status = broker.process.wait(PATIENCE_S)
    broker.kill()
    assert status == 0 or (status == 1 and broker.log.endswith("No space left on device\n"))


def test_all_but_writing_works_without_a_byte_to_spare(own_broker, disk):
    client = own_broker.start()
    group = new_group(client)
    kept, expiring, cut, doomed = [
        client.create_topic(configs={"segment.bytes": MIB})[0] for _ in range(4)
    ]
    for each in (kept, expiring, cut, doomed):
        client.append(each, batch(bytes(600_000)), batch(bytes(600_000)))
    store(client, group, {kept: 0})
    disk.fill()
    values = [bytes(600_000)] * 2 + write_until_refused(client, kept, 3000)
    offset = commit_until_refused(client, group, kept)
    assert client.read_values(kept) == values

    for end in (Millrace.kill, stop_on_a_full_disk, Millrace.kill):
        disk.fill()
        end(own_broker)
        disk.fill()
        client = wait_for_coordinator(own_broker.start())
        assert client.read_values(kept) == values
        assert committed(client, group) == {(kept.topic.name, 0): offset}
    assert client.produce(kept, batch(b"refused")).error == Error.KAFKA_STORAGE_ERROR
    assert not any(folder.error for folder in client.call(DescribeLogDirs()).folders)

    disk.fill()
    set_configs(client, resource_of(expiring.topic), {"retention.ms": 1})
    wait_until(lambda: not own_broker.segments(expiring), "retention to free the disk")
    disk.fill()
    succeeded(client.call(delete_records({cut: 1})).partition)
    wait_until(lambda: len(own_broker.segments(cut)) == 1, "the segment to go")
    disk.fill()
    succeeded(client.call(delete_topics(doomed.topic.name)).topic)
    wait_until(lambda: not list(own_broker.data.glob("trash/*")), "the trash to be emptied")

    disk.free()
    wait_for_room(client, kept)
    wait_until(lambda: commit_offsets(client, group, {kept: 5000}) == [Error.NONE], "a commit")
    succeeded(client.call(create_topic(new_name())).topic)
    client = wait_for_coordinator(own_broker.restart("kill"))
    assert client.read_values(kept) == [*values, bytes(500_000)]
    assert committed(client, group) == {(kept.topic.name, 0): 5000}
    assert [start_offset(client, each) for each in (expiring, cut)] == [2, 1]
