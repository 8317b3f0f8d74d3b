"""Metadata: the node, topics by name and by id, and topics that are made by asking for them."""

from uuid import uuid4

import pytest
from harness.apis import Metadata
from harness.batches import batch
from harness.calls import metadata
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.schema import NO_ID
from harness.waiting import wait_until


@pytest.mark.parametrize("version", Metadata.versions)
def test_a_topic_is_described(broker, client, topic, version):
    reply = succeeded(client.call(metadata(topic.name, version=version)))
    (node,) = reply.brokers
    assert (node.host, node.port, node.rack) == (broker.host, broker.port, None)
    assert reply.controller_id == (node.node_id if version >= 1 else -1)
    assert version < 2 or len(reply.cluster_id) == 22
    found = succeeded(reply.topic)
    assert (found.name, found.is_internal) == (topic.name, False)
    assert found.id == (topic.id if version >= 10 else NO_ID)
    assert sorted(each.index for each in found.partitions) == [0, 1, 2, 3]
    for each in map(succeeded, found.partitions):
        assert [each.leader] == each.replicas == each.isr == [node.node_id]
        assert each.offline_replicas == []
        assert version < 7 or each.leader_epoch >= 0


@pytest.mark.parametrize(("version", "topics"), [(0, []), (1, None), (13, None)])
def test_every_topic_is_listed_on_request(client, topic, version, topics):
    reply = client.call(Metadata(version, topics=topics))
    assert topic.name in [each.name for each in reply.topics]


@pytest.mark.parametrize("version", [1, 13])
def test_an_empty_list_asks_for_no_topic(client, topic, version):
    assert client.call(Metadata(version, topics=[])).topics == []


def test_a_topic_that_is_named_twice_is_described_once(client, topic):
    assert client.call(metadata(topic.name, topic.name)).topic.name == topic.name


def test_topic_ids_are_real_and_distinct(client):
    ids = {client.create_topic().id for _ in range(3)}
    assert len(ids - {NO_ID}) == 3


@pytest.mark.parametrize("version", Metadata.since(12))
def test_a_topic_is_found_by_its_id(client, topic, version):
    found = succeeded(client.call(Metadata(version, topics=[{"id": topic.id}])).topic)
    assert (found.name, found.id, len(found.partitions)) == (topic.name, topic.id, 4)


@pytest.mark.parametrize("version", [10, 11])
def test_an_id_in_too_old_a_version_fails_every_topic_under_its_name(client, topic, version):
    asked = [{"id": topic.id}, {"name": topic.name}]
    reply = client.call(Metadata(version, topics=asked, include_topic_operations=True))
    assert [(each.name, each.id) for each in reply.topics] == [("", topic.id), (topic.name, NO_ID)]
    for each in reply.topics:
        assert (each.error, each.partitions, each.operations) == (
            Error.INVALID_REQUEST,
            [],
            -(2**31),
        )


def test_an_unknown_id_is_reported_without_a_name(client):
    unknown = uuid4()
    found = client.call(Metadata(topics=[{"id": unknown}])).topic
    assert (found.error, found.name, found.id) == (Error.UNKNOWN_TOPIC_ID, None, unknown)


@pytest.mark.parametrize("version", [0, 3, 4, 13])
def test_asking_for_a_topic_makes_it(client, version):
    name = new_name()
    first = client.call(metadata(name, version=version, allow_auto_creation=True)).topic
    assert first.error in (Error.NONE, Error.UNKNOWN_TOPIC_OR_PARTITION, Error.LEADER_NOT_AVAILABLE)
    made = wait_until(lambda: client.describe(name), "the topic")
    assert made.partition_count == 1
    client.wait_until_served(made)
    assert client.append(made[0], batch(b"first")) == [0]


def test_a_topic_that_many_ask_for_at_once_is_made_once(broker, client):
    name, askers = new_name(), [broker.connect() for _ in range(8)]
    for asker in askers:
        asker.send(metadata(name, allow_auto_creation=True))
    ids = {asker.receive().topic.id for asker in askers}
    assert ids <= {NO_ID, wait_until(lambda: client.describe(name), "the topic").id}


def test_a_client_can_ask_without_making_the_topic(client):
    name = new_name()
    found = client.call(metadata(name, allow_auto_creation=False)).topic
    assert (found.error, found.partitions) == (Error.UNKNOWN_TOPIC_OR_PARTITION, [])
    assert client.create_topic(name=name)


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize("name", ["", "..", "../escape", "x" * 250], ids=lambda name: name[:9])
def test_an_illegal_name_is_refused(client, name, allowed):
    found = client.call(metadata(name, allow_auto_creation=allowed)).topic
    assert (found.error, found.name) == (Error.INVALID_TOPIC_EXCEPTION, name)


def test_auto_creation_follows_num_partitions(own_broker):
    client = own_broker.start({"num.partitions": 3})
    client.call(metadata("wanted", allow_auto_creation=True))
    assert wait_until(lambda: client.describe("wanted"), "the topic").partition_count == 3


def test_auto_creation_can_be_turned_off(own_broker):
    client = own_broker.start({"auto.create.topics.enable": "false"})
    found = client.call(metadata("wanted", allow_auto_creation=True)).topic
    assert found.error == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert client.create_topic(name="wanted")
