"""Frames that make no sense cost their own connection, and nothing else."""

import contextlib
import random
import socket
import struct

import pytest
from harness import configs, offsets, topic_apis, topic_calls, transaction_apis
from harness.apis import SERVED, ApiVersions, FindCoordinator, InitProducerId, Metadata
from harness.batches import CODECS, HEADER, Record, batch
from harness.calls import (
    LATEST,
    create_topic,
    delete_topics,
    fetch,
    list_offsets,
    metadata,
    produce,
)
from harness.classic import offering
from harness.classic_apis import DescribeGroups, Heartbeat, JoinGroup, LeaveGroup, SyncGroup
from harness.client import frame, succeeded
from harness.consumer_group_apis import ConsumerGroupDescribe, ConsumerGroupHeartbeat
from harness.offset_apis import DeleteGroups, ListGroups

CLOSING = "closing the connection"


def header(key, version):
    return struct.pack(">hhih", key, version, 1, -1)


MALFORMED = {
    "negative size": struct.pack(">i", -1),
    "size past the limit": struct.pack(">i", 100 * 2**20 + 1),
    "HTTP": b"GET / HTTP/1.1\r\n\r\n",
    "empty frame": frame(b""),
    "header cut short": frame(header(Metadata.key, 1)[:7]),
    "client id past the end": frame(struct.pack(">hhih", Metadata.key, 1, 1, 500)),
    "unknown API": frame(header(999, 0)),
    "negative API": frame(header(-1, 0)),
    "version too new": frame(metadata(version=99).encode()),
    "version too old": frame(fetch({}, version=3).encode()),
    "no body": frame(header(Metadata.key, 1)),
    "body cut short": frame(metadata("name", version=1).encode()[:-2]),
    "array past the end": frame(header(Metadata.key, 1) + struct.pack(">i", 2**31 - 1)),
    "null where none is allowed": frame(Metadata(1, topics=[{"name": None}]).encode()),
    "endless varint": frame(header(Metadata.key, 12) + b"\0" + b"\xff" * 12),
    "tag past the end": frame(metadata().encode()[:-1] + b"\x01\x09\x7f"),
}


@pytest.mark.parametrize("data", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_frame_closes_its_connection_alone(broker, client, data):
    offender = broker.connect()
    succeeded(offender.call(ApiVersions()))
    offender.socket.sendall(data)
    assert offender.is_hung_up()
    succeeded(client.call(ApiVersions()))


def test_nothing_after_a_malformed_frame_is_carried_out(broker, client, partition):
    offender = broker.connect()
    write = offender.prepare(produce({partition: batch(b"too late")}))
    offender.socket.sendall(MALFORMED["unknown API"] + write)
    assert offender.is_hung_up()
    assert client.append(partition, batch(b"first")) == [0]


def test_half_a_request_stores_nothing_and_holds_up_nobody(broker, client, partition):
    staller = broker.connect()
    staller.socket.sendall(staller.prepare(produce({partition: batch(bytes(500_000))}))[:-1])
    assert client.append(partition, batch(b"first")) == [0]
    staller.socket.shutdown(socket.SHUT_WR)
    assert staller.is_hung_up()
    assert client.end_offset(partition) == 1


def offend(broker):
    with broker.connect() as offender:
        offender.socket.sendall(MALFORMED["no body"])
        assert offender.is_hung_up()
        return offender.socket.getsockname()


def test_a_malformed_frame_is_logged_once_and_a_flood_of_them_sparingly(own_broker):
    own_broker.start()
    host, port = offend(own_broker)
    own_broker.wait_for_log(CLOSING)
    (line,) = [each for each in own_broker.log.splitlines() if CLOSING in each]
    assert f"{host}:{port}" in line
    for _ in range(400):
        offend(own_broker)
    own_broker.stop()
    assert own_broker.log.count(CLOSING) < 100


def test_a_request_may_be_as_large_as_the_setting_and_no_larger(own_broker):
    limit = 20_000
    client = own_broker.start({"socket.request.max.bytes": limit})
    spare = limit - len(ApiVersions(unknown_tags={9: bytes(limit)}).encode())
    succeeded(client.call(ApiVersions(unknown_tags={9: bytes(limit + spare)})))
    client.socket.sendall(struct.pack(">i", limit + 1))
    assert client.is_hung_up()


def mutated(noise, data):
    data = bytearray(data)
    for _ in range(noise.randint(1, 3)):
        at = noise.randrange(len(data) + 1)
        odd = noise.choice([b"", b"\0", b"\xff", b"\x7f\xff\xff\xff", b"\x80", noise.randbytes(1)])
        data[at : at + noise.choice([len(odd), len(odd), 1, 8])] = odd
    return bytes(data)


def transaction_samples(topic):
    producer = {"transactional_id": "writer", "producer_id": 0, "producer_epoch": 0}
    topics = [{"name": topic.name, "partitions": [0, 1]}]
    positions = [{"name": topic.name, "id": topic.id, "partitions": [{"index": 1, "offset": 5}]}]
    marked = [*topics, {"name": "__consumer_offsets", "partitions": [0]}]
    return [
        InitProducerId(transactional_id="writer"),
        transaction_apis.AddPartitionsToTxn(
            **producer, topics=topics, transactions=[{**producer, "topics": topics}]
        ),
        transaction_apis.AddOffsetsToTxn(**producer, group="group"),
        transaction_apis.TxnOffsetCommit(**producer, group="group", topics=positions),
        transaction_apis.DescribeProducers(topics=topics),
        transaction_apis.DescribeTransactions(transactional_ids=["writer", "absent"]),
        transaction_apis.ListTransactions(states=["Ongoing"], producer_ids=[0], pattern="w.*"),
        transaction_apis.EndTxn(**producer, committed=True),
        transaction_apis.WriteTxnMarkers(markers=[{"producer_id": 0, "topics": marked}]),
    ]


def samples(topic, version_of):
    requests = [
        produce({topic[0]: batch(b"x"), topic[1]: batch(b"y", codec="lz4")}, acks=1),
        fetch({topic[0]: 0, topic[1]: 0}, session_epoch=0, forget=[topic[2]], min_bytes=0),
        list_offsets({topic[0]: LATEST, topic[1]: 5}),
        metadata(topic.name, "other"),
        FindCoordinator(key="group", keys=["group"]),
        offsets.commit_request("group", {topic[0]: 5, topic[1]: 6}, metadata="text"),
        offsets.fetch_request("group", [topic[0], topic[2]]),
        offsets.delete_request("group", [topic[1]]),
        JoinGroup(group="joined", instance_id="i", protocols=offering("range", "sticky")),
        SyncGroup(group="joined", protocol_type="consumer", protocol="range", assignments=[{}]),
        Heartbeat(group="joined", instance_id="i"),
        DescribeGroups(groups=["joined", "group"], include_operations=True),
        LeaveGroup(group="joined", members=[{"instance_id": "i", "reason": "text"}]),
        ConsumerGroupHeartbeat(
            group="joined",
            member_id="m",
            rebalance_timeout_ms=100,
            names=[topic.name],
            pattern="(t|w)[a-z]{2,9}.*",
            owned=[],
        ),
        ConsumerGroupDescribe(groups=["joined", "group"], include_operations=True),
        ListGroups(states=["Empty"], types=["classic"]),
        DeleteGroups(groups=["group", "absent"]),
        ApiVersions(),
        create_topic(topic.name, {"segment.ms": 5}, assignments=[{"brokers": [1]}]),
        delete_topics("absent"),
        topic_calls.create_partitions(topic.name, 5, [[1]]),
        topic_calls.delete_records({topic[0]: 1, topic[1]: -1}),
        topic_calls.epoch_ends({topic[0]: 0, topic[1]: 1}),
        topic_apis.DescribeCluster(),
        topic_apis.DescribeLogDirs(topics=[{"name": topic.name, "partitions": [0, 1]}]),
        topic_calls.describe_partitions(topic.name, cursor={"name": topic.name, "index": 1}),
        InitProducerId(),
        configs.describe_configs(configs.resource_of(topic), configs.NODE, keys=["segment.ms"]),
        configs.replace_configs(configs.CLUSTER, {"log.roll.ms": 5}, validate_only=True),
        configs.edit_configs(
            configs.resource_of(topic), (configs.APPEND, "cleanup.policy", "delete")
        ),
        configs.ListConfigResources(types=[configs.TOPIC]),
    ]
    requests += transaction_samples(topic)
    assert {each.api for each in requests} == set(SERVED), "each API needs a sample"
    for each in requests:
        each.version = version_of(each.api.versions)
    return requests


def test_mutated_requests_never_harm_the_broker(own_broker):
    client = own_broker.start()
    topic, witness = client.create_topic(4), client.create_topic(name="witness")[0]
    client.append(witness, batch(b"untouched"))
    noise = random.Random(1)
    for _ in range(40):
        for request in samples(topic, noise.choice):
            request.client_id = None
            with own_broker.connect() as mutant, contextlib.suppress(ConnectionError):
                mutant.socket.sendall(frame(mutated(noise, request.encode())))
                # A mutant may be a long poll or want no reply, so it is not waited for.
                succeeded(client.call(ApiVersions()))
    assert own_broker.restart().read_values(witness) == [b"untouched"]


@pytest.mark.differs_from_kafka("Kafka answers some with -1, and stores some that it cannot read")
@pytest.mark.parametrize("codec", CODECS)
def test_mutated_records_under_a_sound_crc_are_refused_or_readable(client, partition, codec):
    noise = random.Random(1)
    records = [Record(b"value " * 5, b"key", headers=((b"name", b"text"),))] * 3
    plain = batch(*records)[HEADER.size :]
    compress, accepted = CODECS[codec].compress, 0
    for _ in range(150):
        for payload in (compress(mutated(noise, plain)), mutated(noise, compress(plain))):
            part = client.produce(partition, batch(*records, codec=codec, payload=payload), acks=1)
            assert part.error >= 0
            accepted += not part.error
    assert 0 < accepted < 300
    assert len(client.read_values(partition)) == 3 * accepted
