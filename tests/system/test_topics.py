"""CreateTopics and DeleteTopics."""

from uuid import uuid4

import pytest
from harness.apis import CreateTopics, DeleteTopics
from harness.batches import batch, values_in
from harness.calls import Topic, create_topic, delete_topics, fetch, metadata, produce
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.load import in_background
from harness.probes import open_files
from harness.schema import NO_ID
from harness.waiting import wait_until

TOPIC_SOURCE, DEFAULT_SOURCE = 1, 5
GONE = {Error.UNKNOWN_TOPIC_OR_PARTITION, Error.UNKNOWN_TOPIC_ID, Error.NOT_LEADER_OR_FOLLOWER}


def delete(client, name):
    succeeded(client.call(delete_topics(name)).topic)
    wait_until(lambda: not client.describe(name), "the topic to go")


def node_id(client):
    return client.call(metadata()).brokers[0].node_id


@pytest.mark.parametrize("version", CreateTopics.versions)
def test_a_topic_is_created(client, version):
    name = new_name()
    request = create_topic(name, {"segment.ms": 60000}, version, partition_count=3)
    created = succeeded(client.call(request).topic)
    assert (created.name, created.message) == (name, None)
    found = wait_until(lambda: client.describe(name), "the topic")
    assert found.partition_count == 3
    assert created.id == (found.id if version >= 7 else NO_ID)
    if version >= 5:
        assert (created.partition_count, created.replication_factor) == (3, 1)
        configs = {each.name: (each.value, each.source) for each in created.configs}
        assert configs["segment.ms"] == ("60000", TOPIC_SOURCE)
        assert configs["cleanup.policy"] == ("delete", DEFAULT_SOURCE)


@pytest.mark.differs_from_kafka("Kafka replies before its partitions are ready")
def test_a_topic_is_served_on_every_connection_as_soon_as_it_is_created(broker, client):
    others, name = [broker.connect() for _ in range(4)], new_name()
    topic = Topic(name, client.call(create_topic(name, partition_count=4)).topic.id, 4)
    for other in others:
        other.send(produce(dict.fromkeys(topic, batch(b"at once"))))
    for other in others:
        assert [each.error for each in other.receive().all_partitions] == [Error.NONE] * 4


def test_minus_one_asks_for_the_defaults(client):
    request = create_topic(new_name(), partition_count=-1, replication_factor=-1)
    created = succeeded(client.call(request).topic)
    assert (created.partition_count, created.replication_factor) == (1, 1)


def test_the_longest_name_is_legal(client):
    topic = client.create_topic(name=new_name().ljust(249, "x"))
    assert client.append(topic[0], batch(b"fits")) == [0]
    delete(client, topic.name)


def assigned(brokers_by_index):
    assignments = [{"index": index, "brokers": ids} for index, ids in brokers_by_index.items()]
    return {"partition_count": -1, "replication_factor": -1, "assignments": assignments}


def test_replicas_can_be_assigned_by_hand(client):
    node = node_id(client)
    request = create_topic(new_name(), **assigned({0: [node], 1: [node]}))
    assert succeeded(client.call(request).topic).partition_count == 2


# Both brokers are node 1.
REFUSALS = {
    "empty name": ({"name": ""}, Error.INVALID_TOPIC_EXCEPTION),
    "dot": ({"name": "."}, Error.INVALID_TOPIC_EXCEPTION),
    "slash": ({"name": "a/b"}, Error.INVALID_TOPIC_EXCEPTION),
    "zero byte": ({"name": "a\0b"}, Error.INVALID_TOPIC_EXCEPTION),
    "long name": ({"name": "x" * 250}, Error.INVALID_TOPIC_EXCEPTION),
    "no partitions": ({"partition_count": 0}, Error.INVALID_PARTITIONS),
    "negative partitions": ({"partition_count": -2}, Error.INVALID_PARTITIONS),
    "no replicas": ({"replication_factor": 0}, Error.INVALID_REPLICATION_FACTOR),
    "more replicas than nodes": ({"replication_factor": 2}, Error.INVALID_REPLICATION_FACTOR),
    "unknown setting": ({"configs": {"segment.byte": 1 << 20}}, Error.INVALID_CONFIG),
    "not a number": ({"configs": {"segment.ms": "soon"}}, Error.INVALID_CONFIG),
    "tiny segments": ({"configs": {"segment.bytes": 1000}}, Error.INVALID_CONFIG),
    "unknown policy": ({"configs": {"cleanup.policy": "shred"}}, Error.INVALID_CONFIG),
    "unknown node": (assigned({0: [99]}), Error.INVALID_REPLICA_ASSIGNMENT),
    "node twice": (assigned({0: [1, 1]}), Error.INVALID_REPLICA_ASSIGNMENT),
    "no node": (assigned({0: []}), Error.INVALID_REPLICA_ASSIGNMENT),
    "gap in partitions": (assigned({0: [1], 2: [1]}), Error.INVALID_REPLICA_ASSIGNMENT),
    "count and assignment": (assigned({0: [1]}) | {"partition_count": 1}, Error.INVALID_REQUEST),
}


@pytest.mark.parametrize(("fields", "error"), REFUSALS.values(), ids=REFUSALS)
def test_a_bad_topic_is_refused_with_a_reason(client, fields, error):
    fields = {"name": new_name()} | fields
    for validate_only in (True, False):
        refused = client.call(create_topic(validate_only=validate_only, **fields)).topic
        assert (refused.name, refused.error) == (fields["name"], error)
        assert refused.message
    assert not client.describe(fields["name"])


def test_an_absurd_number_of_partitions_is_refused(client):
    refused = client.call(create_topic(new_name(), partition_count=2**31 - 1)).topic
    assert refused.error in (Error.POLICY_VIOLATION, Error.INVALID_PARTITIONS)


def test_a_name_that_is_taken_is_refused(client, topic):
    assert client.call(create_topic(topic.name)).topic.error == Error.TOPIC_ALREADY_EXISTS
    assert client.describe(topic.name) == topic


def test_names_that_differ_only_in_dots_and_underscores_collide(client):
    name = new_name()
    client.create_topic(name=f"{name}.a")
    assert client.call(create_topic(f"{name}_a")).topic.error == Error.INVALID_TOPIC_EXCEPTION


def test_each_topic_in_a_request_has_its_own_outcome(client):
    good, bad, twice = new_name(), new_name(), new_name()
    topics = [{"name": twice}, {"name": good}, {"name": bad, "partition_count": 0}, {"name": twice}]
    reply = client.call(CreateTopics(topics=topics))
    assert {each.name: each.error for each in reply.topics} == {
        good: Error.NONE,
        bad: Error.INVALID_PARTITIONS,
        twice: Error.INVALID_REQUEST,
    }


def test_of_many_who_create_one_name_just_one_succeeds(broker):
    name, rivals = new_name(), [broker.connect() for _ in range(6)]
    for rival in rivals:
        rival.send(create_topic(name))
    errors = sorted(rival.receive().topic.error for rival in rivals)
    assert errors == [Error.NONE] + [Error.TOPIC_ALREADY_EXISTS] * 5


def test_validating_makes_nothing(client):
    name = new_name()
    succeeded(client.call(create_topic(name, validate_only=True)).topic)
    assert client.create_topic(name=name)


@pytest.mark.parametrize("version", DeleteTopics.versions)
def test_a_topic_is_deleted(client, topic, version):
    client.append(topic[0], batch(b"doomed"))
    deleted = succeeded(client.call(delete_topics(topic.name, version=version)).topic)
    assert deleted.name == topic.name
    assert deleted.id == (topic.id if version >= 6 else NO_ID)
    wait_until(lambda: not client.describe(topic.name), "the topic to go")
    assert client.produce(topic[0], batch(b"late")).error == Error.UNKNOWN_TOPIC_ID


def test_a_topic_is_deleted_by_its_id(client, topic):
    deleted = succeeded(client.call(DeleteTopics(topics=[{"id": topic.id}])).topic)
    assert (deleted.name, deleted.id) == (topic.name, topic.id)
    wait_until(lambda: not client.describe(topic.name), "the topic to go")


def test_a_bad_deletion_is_refused_and_deletes_nothing(client, topic):
    def errors(*topics):
        return {each.error for each in client.call(DeleteTopics(topics=topics)).topics}

    assert errors({"name": new_name()}) == {Error.UNKNOWN_TOPIC_OR_PARTITION}
    assert errors({"id": uuid4()}) == {Error.UNKNOWN_TOPIC_ID}
    assert errors({}) == {Error.INVALID_REQUEST}
    assert errors({"name": topic.name, "id": topic.id}) == {Error.INVALID_REQUEST}
    assert errors({"name": topic.name}, {"name": topic.name}) == {Error.INVALID_REQUEST}
    assert client.describe(topic.name) == topic


def test_a_topic_that_is_made_again_is_new_and_empty(client, topic):
    client.append(topic[0], batch(b"old"))
    delete(client, topic.name)
    again = client.create_topic(name=topic.name)
    assert again.id != topic.id
    assert client.fetch(topic[0]).error == Error.UNKNOWN_TOPIC_ID
    assert client.append(again[0], batch(b"new")) == [0]
    assert client.read_values(again[0]) == [b"new"]


def test_deleting_a_topic_ends_the_fetches_that_wait_on_it(broker, client, partition):
    waiter = broker.connect()
    waiter.send(fetch({partition: 0}, max_wait_ms=600_000))
    assert waiter.is_silent()
    delete(client, partition.topic.name)
    waiter.receive()
    assert waiter.fetch(partition).error in GONE


@pytest.mark.parametrize("version", [12, 18], ids=["by name", "by id"])
def test_a_fetch_that_waits_for_more_does_not_outlive_its_topic(broker, client, partition, version):
    waiter, name = broker.connect(), partition.topic.name
    client.append(partition, batch(b"old"))
    waiter.send(fetch({partition: 0}, version=version, min_bytes=9999, max_wait_ms=600_000))
    assert waiter.is_silent()
    delete(client, name)
    assert values_in(waiter.receive().partition.records) in ([], [b"old"])
    again = client.create_topic(name=name)[0]
    client.append(again, batch(b"new"))
    assert values_in(waiter.fetch(again, version=version).records) == [b"new"]


@pytest.mark.differs_from_kafka("Kafka finds a log by name, so it does not promise this")
def test_topics_that_are_deleted_and_made_again_under_load_never_mix(broker, client):
    latest = [client.create_topic(4)]
    served = set()

    def use(connection):
        topic = latest[0]
        connection.send(
            produce(dict.fromkeys(topic, batch(topic.id.bytes))),
            produce(dict.fromkeys(topic, batch(topic.id.bytes)), acks=1),
            fetch(dict.fromkeys(topic, 0), partition_max_bytes=2000),
        )
        *written, read = connection.receive_all()
        for each in (each for reply in [*written, read] for each in reply.all_partitions):
            assert each.error in GONE | {Error.NONE}
        values = {value for each in read.all_partitions for value in values_in(each.records)}
        assert values <= {topic.id.bytes}
        served.update(values)

    with in_background(use, [broker.connect() for _ in range(3)]) as load:
        for _ in range(8):
            load.wait_until(lambda: latest[0].id.bytes in served, "the new topic to be used")
            delete(client, latest[0].name)
            latest[0] = client.create_topic(4, name=latest[0].name)


@pytest.mark.differs_from_kafka("Kafka replies to a deletion before its logs have gone")
@pytest.mark.parametrize("in_session", [False, True], ids=["plain", "in a session"])
def test_a_reader_by_name_never_sees_records_from_before_a_deletion(broker, client, in_session):
    name, served = new_name(), set()
    topics = [client.create_topic(4, name=name)]
    oldest_alive = [0]

    def write(writer):
        number = len(topics) - 1
        writer.call(produce(dict.fromkeys(topics[number], batch(bytes([number]))), acks=1))

    def read(reader):
        offsets, session = dict.fromkeys(topics[0], 0), {"session_epoch": 0 if in_session else -1}
        for epoch in range(1, 20):
            oldest = oldest_alive[0]
            limits = {"partition_max_bytes": 500, "min_bytes": 2000, "max_wait_ms": 5}
            reply = succeeded(reader.call(fetch(offsets, version=12, **limits, **session)))
            numbers = {
                value[0] for each in reply.all_partitions for value in values_in(each.records)
            }
            assert all(number >= oldest for number in numbers)
            served.update(numbers)
            if in_session:
                offsets, session = {}, {"session_id": reply.session_id, "session_epoch": epoch}

    with (
        in_background(write, [broker.connect()]),
        in_background(read, [broker.connect(), broker.connect()]) as load,
    ):
        for _ in range(5):
            load.wait_until(lambda: len(topics) - 1 in served, "the new topic to be read")
            delete(client, name)
            oldest_alive[0] = len(topics)
            topics.append(client.create_topic(4, name=name))


@pytest.mark.differs_from_kafka("Kafka keeps the files for a minute")
def test_a_deleted_topics_files_are_removed_and_closed(broker, client, partition):
    client.append(partition, batch(bytes(100_000)))
    client.fetch(partition)
    folder = broker.partition_folder(partition)
    delete(client, partition.topic.name)
    assert not folder.exists()
    trash = broker.data / "trash"
    wait_until(lambda: not any(trash.iterdir()), "the files to go")
    wait_until(lambda: not any(str(trash) in each for each in open_files(broker)), "closed files")


def test_deletion_can_be_turned_off(own_broker):
    client = own_broker.start({"delete.topic.enable": "false"})
    topic = client.create_topic()
    assert client.call(delete_topics(topic.name)).topic.error == Error.TOPIC_DELETION_DISABLED
    assert client.describe(topic.name) == topic
