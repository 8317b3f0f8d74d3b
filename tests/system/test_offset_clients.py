"""kafka-python commits, seeks, resets and carries on after it is killed."""

import signal
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
from harness.batches import batch
from harness.offsets import committed, expire_first_batch, new_group, store
from harness.processes import run
from harness.waiting import PATIENCE_S, wait_until
from kafka import KafkaConsumer, TopicPartition
from kafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from kafka.structs import OffsetAndMetadata

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings({"log.retention.check.interval.ms": 100, "log.initial.task.delay.ms": 0}),
]


@pytest.fixture
def group(client):
    return new_group(client)


@pytest.fixture
def filled(client, partition):
    """A partition with 50 records."""
    client.append(partition, batch(*[b"x"] * 50))
    return partition


@pytest.fixture
def consumer_of(broker, group):
    def make(partition, **options):
        defaults = {"enable_auto_commit": False, "auto_offset_reset": "earliest"}
        consumer = KafkaConsumer(
            bootstrap_servers=broker.address,
            group_id=group,
            # What it would find out by itself, after a pause.
            api_version=(2, 5, 0),
            fetch_max_wait_ms=10,
            consumer_timeout_ms=PATIENCE_S * 1000,
            **defaults | options,
        )
        consumer.assign([named(partition)])
        return closing(consumer)

    return make


def named(partition):
    return TopicPartition(partition.topic.name, partition.index)


def take(consumer, count):
    return [record.offset for record in islice(consumer, count)]


def test_auto_commit_stores_the_position_as_it_goes(client, group, consumer_of, filled):
    with consumer_of(filled, enable_auto_commit=True, auto_commit_interval_ms=20) as consumer:
        take(consumer, 50)
        wait_until(
            lambda: consumer.poll(20) or committed(client, group) == {named(filled): 50},
            "the commit",
        )


def test_the_next_consumer_starts_at_a_synchronous_commit(consumer_of, filled):
    with consumer_of(filled) as consumer:
        take(consumer, 7)
        consumer.commit({named(filled): OffsetAndMetadata(7, "note")})
        take(consumer, 5)
    with consumer_of(filled) as consumer:
        assert consumer.committed(named(filled), metadata=True)[:2] == (7, "note")
        assert take(consumer, 2) == [7, 8]


def test_of_asynchronous_commits_the_last_one_stays(client, group, consumer_of, filled):
    completed = []

    def note(offsets, outcome):
        completed.append((offsets[named(filled)].offset, isinstance(outcome, Exception)))

    with consumer_of(filled) as consumer:
        take(consumer, 50)
        consumer.commit()
        # It fails a commit itself while five are in flight.
        for offset in range(5):
            consumer.commit_async({named(filled): OffsetAndMetadata(offset, "")}, note)
        wait_until(lambda: consumer.poll(20) or len(completed) == 5, "the callbacks")
    assert sorted(completed) == [(offset, False) for offset in range(5)]
    assert committed(client, group) == {named(filled): 4}


def test_seeking_overrides_the_commit_and_leaves_it_alone(client, group, consumer_of, filled):
    store(client, group, {filled: 20})
    with consumer_of(filled) as consumer:
        assert take(consumer, 1) == [20]
        consumer.seek(named(filled), 33)
        assert take(consumer, 1) == [33]
        consumer.seek_to_beginning()
        assert take(consumer, 1) == [0]
        consumer.seek_to_end()
        assert consumer.position(named(filled)) == 50
        client.append(filled, batch(b"new"))
        assert take(consumer, 1) == [50]
    assert committed(client, group) == {named(filled): 20}


def position_after_reset(consumer, partition, stale=None):
    """Where it first reads from, or the end when it reads nothing."""

    def has_moved():
        for records in consumer.poll(20).values():
            return [records[0].offset]
        position = consumer.position(named(partition))
        return position != stale and position == consumer.highwater(named(partition)) and [position]

    return wait_until(has_moved, "a reset")[0]


def test_without_a_commit_the_reset_policy_decides(consumer_of, filled):
    for policy, position in [("earliest", 0), ("latest", 50)]:
        with consumer_of(filled, auto_offset_reset=policy) as consumer:
            assert position_after_reset(consumer, filled) == position
    with (
        consumer_of(filled, auto_offset_reset="none") as consumer,
        pytest.raises(NoOffsetForPartitionError),
    ):
        take(consumer, 1)


def test_it_also_decides_when_retention_has_passed_the_commit(client, group, consumer_of):
    partition = expire_first_batch(client, expired=10, kept=5)
    store(client, group, {partition: 4})
    for policy, position in [("earliest", 10), ("latest", 15)]:
        with consumer_of(partition, auto_offset_reset=policy) as consumer:
            assert position_after_reset(consumer, partition, stale=4) == position
    with (
        consumer_of(partition, auto_offset_reset="none") as consumer,
        pytest.raises(OffsetOutOfRangeError),
    ):
        take(consumer, 1)
    assert committed(client, group) == {named(partition): 4}


@pytest.mark.parametrize(
    ("when", "resumed_at"), [("before", 30), ("after", 20)], ids=["at most once", "at least once"]
)
def test_a_killed_consumer_is_followed_from_its_last_commit(
    broker, group, consumer_of, filled, when, resumed_at
):
    script = Path(__file__).with_name("consume_until_killed.py")
    killed = run(
        sys.executable, script, broker.address, filled.topic.name, group, when, 24, check=False
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert list(map(int, killed.stdout.split())) == list(range(25))
    with consumer_of(filled) as consumer:
        assert take(consumer, 50 - resumed_at) == list(range(resumed_at, 50))
