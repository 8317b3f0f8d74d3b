"""ApiVersions, request headers, and the calls that only name a node or grant an id."""

import struct

import pytest
from harness.apis import SERVED, ApiVersions, FindCoordinator, InitProducerId, Metadata, Produce
from harness.calls import metadata
from harness.client import frame, succeeded
from harness.errors import Error
from harness.topic_apis import DescribeLogDirs
from harness.transaction_apis import WriteTxnMarkers
from harness.waiting import wait_until


def offered(reply):
    return {api.key: range(api.min_version, api.max_version + 1) for api in reply.apis}


@pytest.mark.parametrize("version", ApiVersions.versions)
def test_each_api_is_offered_from_its_floor_to_kafkas_newest_version(client, version):
    ranges = offered(succeeded(client.call(ApiVersions(version))))
    for api in SERVED:
        # librdkafka compresses only for a broker that offers Produce 0.
        floor = 0 if api is Produce else api.versions.start
        if api in (DescribeLogDirs, WriteTxnMarkers):
            # Kafka 4 has dropped version 0, which the tests of those calls check that we serve.
            floor = min(ranges[api.key].start, 1)
        assert ranges[api.key] == api.since(floor), api


@pytest.mark.differs_from_kafka("Kafka has more APIs, and features")
def test_nothing_is_offered_that_is_not_served(client):
    reply = client.call(ApiVersions())
    assert offered(reply).keys() == {api.key for api in SERVED}
    features = reply.supported_features + reply.finalized_features
    assert {each.name for each in features} == {"transaction.version"}


@pytest.mark.parametrize("version", ApiVersions.since(3))
def test_version_2_of_transactions_is_in_force(client, version):
    reply = client.call(ApiVersions(version))
    name = "transaction.version"
    in_force = [(it.min_level, it.max_level) for it in reply.finalized_features if it.name == name]
    assert in_force == [(2, 2)] and reply.finalized_features_epoch >= 0
    # A reader of version 3 fails on a range from 0.
    known = [(it.min_version, it.max_version) for it in reply.supported_features if it.name == name]
    assert known == ([(0, 2)] if version > 3 else [])


def test_a_too_new_api_versions_is_refused_in_the_oldest_layout_and_may_be_retried(client):
    client.socket.sendall(frame(ApiVersions(version=99).encode(correlation_id=7)))
    reply = ApiVersions(version=0).decode_reply(client.receive_frame(), correlation_id=7)
    assert reply.error == Error.UNSUPPORTED_VERSION
    assert offered(reply)[ApiVersions.key] == ApiVersions.versions
    succeeded(client.call(ApiVersions()))


def test_a_software_name_with_odd_characters_is_an_invalid_request(client):
    assert client.call(ApiVersions(software_name="no spaces!")).error == Error.INVALID_REQUEST


@pytest.mark.parametrize("version", [1, Metadata.versions[-1]])
@pytest.mark.parametrize("client_id", [None, "", "x" * 300], ids=["null", "empty", "long"])
def test_any_client_id_will_do(client, client_id, version):
    request = metadata(version=version)
    request.client_id = client_id
    assert len(client.call(request).brokers) == 1


def test_unknown_tagged_fields_are_passed_over_in_the_body(client, topic):
    tags = {"unknown_tags": {77: b"new", 300: bytes(200)}}
    assert client.call(Metadata(topics=[{"name": topic.name} | tags], **tags)).topic.id == topic.id


def test_unknown_tagged_fields_are_passed_over_in_the_header(client):
    request = metadata()
    header = struct.pack(">hhih", Metadata.key, request.version, 7, -1) + b"\x01\x05\x03new"
    body = Metadata.codec(request.version).encode(Metadata.request, request.fields)
    client.socket.sendall(frame(header + body))
    assert len(request.decode_reply(client.receive_frame(), correlation_id=7).brokers) == 1


@pytest.mark.parametrize("version", FindCoordinator.versions)
def test_find_coordinator_names_this_node(broker, client, version):
    def answers():
        reply = client.call(FindCoordinator(version, key="one", keys=["one", "two"]))
        found = reply.coordinators if version >= 4 else [reply]
        return all(each.error != Error.COORDINATOR_NOT_AVAILABLE for each in found) and found

    found = wait_until(answers, "a coordinator")
    (node,) = client.call(metadata()).brokers
    for each in map(succeeded, found):
        assert (each.node_id, each.host, each.port) == (node.node_id, broker.host, broker.port)
    if version >= 4:
        assert [each.key for each in found] == ["one", "two"]


@pytest.mark.parametrize("version", InitProducerId.versions)
def test_each_producer_gets_a_new_id_at_epoch_zero(client, version):
    earlier = client.new_producer()
    reply = succeeded(client.call(InitProducerId(version)))
    assert reply.producer_id > earlier.id >= 0
    assert reply.producer_epoch == 0


def test_a_producer_without_transactions_that_asks_again_gets_a_new_id(client):
    earlier = client.new_producer()
    reply = succeeded(client.call(InitProducerId(producer_id=earlier.id, producer_epoch=0)))
    assert reply.producer_id != earlier.id
    assert reply.producer_epoch == 0
