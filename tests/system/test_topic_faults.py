"""A change to topics happens wholly or not at all, whichever of its steps is the last."""

import itertools

import pytest
from harness.batches import batch
from harness.calls import create_topic, delete_topics, produce
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.topic_apis import DescribeLogDirs
from harness.topic_calls import create_partitions
from harness.tracing import FLUSHES, HOLD, traced
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")

# The request, the number of partitions before and after it, and the calls that make up its steps.
CHANGES = {
    "creation": (lambda name: create_topic(name, partition_count=3), 0, 3, ["mkdir"]),
    "growth": (lambda name: create_partitions(name, 4), 2, 4, ["mkdir"]),
    "deletion": (delete_topics, 2, 0, ["rename"]),
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def start(broker):
    return broker.start({"log.dirs": f"{broker.data}/a,{broker.data}/b"})


def prepare(client, partition_count):
    if not partition_count:
        return new_name()
    topic = client.create_topic(partition_count)
    client.call(produce(dict.fromkeys(topic, batch(b"old"))))
    return topic.name


def checked_count(broker, client, name, old_count):
    """The topic's partitions, which must be just those on disk, and must have their records."""
    topic = client.describe(name) or []
    values = [client.read_values(each) for each in topic]
    assert values == [[b"old"] * (each.index < old_count) for each in topic]
    folders = sorted(path.name for path in broker.data.glob(f"*/{name}-*"))
    assert folders == [f"{name}-{each.index}" for each in topic]
    return len(values)


def trash(broker):
    return list(broker.data.glob("*/trash/*"))


@each_change
def test_a_kill_at_any_step_leaves_the_topic_as_before_or_as_after(own_broker, change):
    request, before, after, own_calls = change
    client, outcomes = start(own_broker), set()
    for call in [*own_calls, *FLUSHES.split(",")]:
        for nth in itertools.count(1):
            name = prepare(client, before)
            with traced(own_broker, call, f"signal=KILL:when={nth}"):
                try:
                    succeeded(client.call(request(name)).topic)
                    break
                except ConnectionError:
                    own_broker.kill()
            client = own_broker.start()
            outcomes.add(checked_count(own_broker, client, name, before))
    assert outcomes == {before, after}
    wait_until(lambda: not trash(own_broker), "the trash to be emptied")


@each_change
def test_a_failure_from_any_step_on_is_reported_and_the_change_may_be_repeated(own_broker, change):
    request, before, after, own_calls = change
    client, names, errors, restarts = start(own_broker), [], set(), 0
    for call in [*own_calls, *FLUSHES.split(",")]:
        for nth in itertools.count(1):
            name = prepare(client, before)
            with traced(own_broker, call, f"error=EIO:when={nth}+") as trace:
                error = client.call(request(name)).topic.error
            if "INJECTED" not in trace.text:
                break
            errors.add(error)
            if any(folder.error for folder in client.call(DescribeLogDirs()).folders):
                # SQLite writes everything anew, but a folder's flush could only be tried again.
                refused = client.call(create_topic(new_name())).topic
                assert refused.error == Error.KAFKA_STORAGE_ERROR and "restart" in refused.message
                client, restarts = own_broker.restart(), restarts + 1
            if error:
                assert len(list(client.describe(name) or [])) == before
                succeeded(client.call(request(name)).topic)
            if not after:
                assert client.read_values(client.create_topic(name=name)[0]) == []
            names.append(name)
    assert errors - {Error.NONE} == {Error.KAFKA_STORAGE_ERROR} and restarts > 0
    client = own_broker.restart("kill")
    for name in names:
        assert checked_count(own_broker, client, name, before if after else 0) == (after or 1)


def test_somebody_elses_folder_is_never_taken_or_removed(own_broker):
    client = start(own_broker)
    topic, theirs = client.create_topic(), own_broker.data / "b"
    for name, request in [
        (topic.name, create_partitions(topic.name, 3)),
        ("new", create_topic("new", partition_count=3)),
    ]:
        (theirs / f"{name}-2").mkdir()
        (theirs / f"{name}-2" / "notes").write_text("mine")
        refused = client.call(request).topic
        assert refused.error == Error.KAFKA_STORAGE_ERROR and "in the way" in refused.message
        (theirs / f"{name}-2" / "notes").unlink()
        succeeded(client.call(request).topic)


def test_nothing_waits_for_a_deleted_topics_files_to_go(own_broker):
    client = own_broker.start()
    partition = client.create_topic()[0]
    client.append(partition, batch(b"old"))
    (segment,) = own_broker.segments(partition)
    with traced(own_broker, "getdents64", HOLD) as trace:
        succeeded(client.call(delete_topics(partition.topic.name)).topic)
        trace.wait_for("/trash")
        assert list(own_broker.data.glob(f"trash/*/{segment.name}"))
        again = client.create_topic(name=partition.topic.name)[0]
        assert client.append(again, client.new_producer().batch(b"new")) == [0]
    wait_until(lambda: not any((own_broker.data / "trash").iterdir()), "the trash to be emptied")


def test_the_flushes_of_a_creation_do_not_grow_with_its_partitions(own_broker):
    client, counts = own_broker.start(), []
    for partition_count in (1, 1000):
        with traced(own_broker, FLUSHES) as trace:
            succeeded(client.call(create_topic(new_name(), partition_count=partition_count)).topic)
        counts.append(len(trace.calls))
    assert 0 < counts[0] == counts[1] <= 6
