"""The journal: what shares its flushes, and what a start takes from it."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.batches import batch
from harness.calls import delete_topics, produce
from harness.client import succeeded
from harness.errors import Error
from harness.offsets import committed, new_group, store, wait_for_coordinator
from harness.tracing import FLUSHES, RING, traced
from harness.transactions import TransactionalProducer, find_coordinator

SETTINGS = {
    "log.flush.offset.checkpoint.interval.ms": 3_600_000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
}

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings(SETTINGS),
    pytest.mark.differs_from_kafka("Kafka has no journal"),
]


def write_to_all(client, partitions, value):
    """A partition's first write is flushed in place, since its file is new."""
    for each in client.call(produce(dict.fromkeys(partitions, batch(value)))).all_partitions:
        succeeded(each)


def in_two_folders(broker):
    return SETTINGS | {"log.dirs": f"{broker.data / 'a'},{broker.data / 'b'}"}


class Unflushed:
    """Notes the segments as they are, so as to take away what is written later, as power loss may.

    The tests write too little to make the journal flush a segment."""

    def __init__(self, broker):
        self._broker = broker
        self._contents = {path: path.read_bytes() for path in broker.data.rglob("*.log")}

    def lose(self):
        self._broker.kill()
        for path, content in self._contents.items():
            path.write_bytes(content)


def test_small_writes_to_many_partitions_share_a_few_flushes_of_the_journal(broker, client):
    topic = client.create_topic(64)
    write_to_all(client, topic, b"first")
    with traced(broker, FLUSHES) as trace:
        write_to_all(client, topic, b"second")
    assert 1 <= len(trace.calls_on(f"{broker.data}{RING}")) < 32


def test_a_large_batch_is_flushed_in_place_and_only_marked_in_the_journal(broker, client):
    partition, ring = client.create_topic()[0], f"{broker.data}{RING}"
    client.append(partition, batch(b"first"))
    with traced(broker, FLUSHES) as trace:
        client.append(partition, batch(b"bulk" * 100_000))
    assert trace.calls_on(broker.segments(partition)[0]) and trace.calls_on(ring)
    assert b"bulk" not in (broker.data / "journal" / "ring").read_bytes()


def test_records_come_back_with_those_before_them(own_broker):
    client = own_broker.start(SETTINGS)
    topic = client.create_topic(4)
    write_to_all(client, topic, b"first")
    unflushed = Unflushed(own_broker)
    for each in topic:
        client.append(each, batch(b"relaxed"), acks=1)
    write_to_all(client, list(topic)[:3], b"safe")
    unflushed.lose()

    client = own_broker.start()
    whole = [b"first", b"relaxed", b"safe"]
    assert [client.read_values(each) for each in topic] == [whole, whole, whole, [b"first"]]


def test_offsets_and_the_state_of_transactions_come_back(own_broker):
    client = own_broker.start(SETTINGS)
    partition, group = client.create_topic()[0], new_group(client)
    store(client, group, {partition: 1})
    producer = TransactionalProducer(client, "id")
    find_coordinator(client, "id")
    succeeded(producer.init())
    unflushed = Unflushed(own_broker)
    store(client, group, {partition: 2})
    epoch = succeeded(producer.init()).producer_epoch
    unflushed.lose()

    producer.client = client = own_broker.start()
    wait_for_coordinator(client)
    assert list(committed(client, group).values()) == [2]
    assert producer.describe().producer_epoch == epoch


def test_a_remade_topic_gets_nothing_of_the_deleted_one(own_broker):
    client = own_broker.start(SETTINGS)
    client.append(client.create_topic(name="t")[0], *[batch(b"old")] * 3)
    succeeded(client.call(delete_topics("t")).topic)
    partition = client.create_topic(name="t")[0]
    client.append(partition, batch(b"new"))
    assert own_broker.restart("kill").read_values(partition) == [b"new"]


def test_a_moved_partition_needs_the_journal_of_its_old_folder(own_broker):
    client = own_broker.start(in_two_folders(own_broker))
    topic, a, b = client.create_topic(2, name="t"), own_broker.data / "a", own_broker.data / "b"
    write_to_all(client, topic, b"first")
    unflushed = Unflushed(own_broker)
    write_to_all(client, topic, b"second")
    unflushed.lose()
    (b / "t-1").rename(a / "t-1")
    assert f"{a}/t-1 was moved here after an unclean stop" in own_broker.refusal({"log.dirs": a})
    assert own_broker.start().read_values(topic[1]) == [b"first", b"second"]
    own_broker.kill()
    assert own_broker.start({"log.dirs": a}).read_values(topic[1]) == [b"first", b"second"]


def test_damage_to_what_was_acknowledged_stops_the_start(own_broker):
    client = own_broker.start(SETTINGS)
    partition = client.create_topic()[0]
    client.append(partition, batch(b"in place"), batch(b"journaled"))
    own_broker.kill()
    journal, (segment,) = own_broker.data / "journal", own_broker.segments(partition)
    for path, text in [(segment, b"in place"), (journal / "ring", b"journaled")]:
        sound = path.read_bytes()
        path.write_bytes(sound.replace(text, text.upper()))
        assert f"{path} is damaged" in own_broker.refusal()
        path.write_bytes(sound)
    shutil.rmtree(journal)
    assert f"{journal}/checkpoint is missing" in own_broker.refusal()


@pytest.mark.parametrize("calls", [FLUSHES, "pwritev"])
def test_a_failed_journal_stays_failed_and_the_other_folder_serves(own_broker, calls):
    client = own_broker.start(in_two_folders(own_broker))
    topic, ring = client.create_topic(4), f"{own_broker.data}/a{RING}"
    write_to_all(client, topic, b"first")
    with traced(own_broker, calls, "error=EIO", path=ring):
        assert client.produce(topic[0], batch(b"doubtful")).error == Error.KAFKA_STORAGE_ERROR
    own_broker.wait_for_log(f"{ring}: Input/output error; the journal is offline")
    errors = [client.produce(each, batch(b"next")).error for each in topic]
    assert errors == [Error.KAFKA_STORAGE_ERROR, Error.NONE] * 2

    client = own_broker.restart("kill")
    write_to_all(client, topic, b"last")
    assert client.read_values(topic[1]) == [b"first", b"next", b"last"]


def test_on_tmpfs_the_ring_goes_round_and_a_clean_stop_leaves_it_small(own_broker):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        client = own_broker.start({"log.dirs": folder})
        first_size = os.path.getsize(folder + RING)
        assert first_size <= 256 << 10
        partition, values = client.create_topic()[0], [bytes([n]) * 20_000 for n in range(100)]
        for value in values:
            client.append(partition, batch(value))
        assert own_broker.restart("kill").read_values(partition) == values
        own_broker.stop()
        assert os.path.getsize(folder + RING) == first_size


def test_writers_deletions_and_checkpoints_run_side_by_side(own_broker):
    """Mostly for the sanitizers: the ring grows and is reclaimed while logs roll, come and go."""
    settings = {"log.segment.bytes": 1 << 20, "log.flush.offset.checkpoint.interval.ms": 50}
    own_broker.start(SETTINGS | settings)
    values = [bytes([n]) * (150_000 if n % 10 == 9 else n * 500) for n in range(1, 41)]

    def write(_):
        client = own_broker.connect()
        topic = client.create_topic(4)
        for value in values:
            write_to_all(client, topic, value)
        return topic

    def make_and_delete():
        client = own_broker.connect()
        for _ in range(8):
            topic = client.create_topic(4, name="brief")
            for value in values[:3]:
                write_to_all(client, topic, value)
            succeeded(client.call(delete_topics("brief")).topic)

    with ThreadPoolExecutor(4) as pool:
        deleting = pool.submit(make_and_delete)
        topics = list(pool.map(write, range(3)))
        deleting.result()
    client = own_broker.restart()
    assert all(client.read_values(each) == values for topic in topics for each in topic)
