"""A connection's order, and requests that arrive in any pieces."""

import random
import socket

import pytest
from harness.apis import ApiVersions
from harness.batches import batch, values_in
from harness.calls import (
    LATEST,
    Topic,
    create_topic,
    delete_topics,
    fetch,
    list_offsets,
    metadata,
    produce,
)
from harness.client import new_name, succeeded
from harness.errors import Error


def test_pipelined_writes_keep_their_order_whatever_their_acks(client, topic):
    noise = random.Random(1)
    expected = {each: [] for each in topic}
    for number in range(300):
        chosen = noise.sample(list(topic), noise.randint(1, 4))
        records = batch(b"%d" % number)
        client.send(produce(dict.fromkeys(chosen, records), acks=noise.choice([0, 1, -1])))
        for each in chosen:
            expected[each].append(b"%d" % number)
    for reply in client.receive_all():
        assert not any(each.error for each in reply.all_partitions)
    assert {each: client.read_values(each) for each in topic} == expected


@pytest.mark.parametrize("acks", [0, 1, -1])
def test_a_request_sees_the_writes_before_it(client, topic, acks):
    for count in range(1, 11):
        client.send(
            produce(dict.fromkeys(topic, batch(b"%d" % count)), acks=acks),
            list_offsets(dict.fromkeys(topic, LATEST)),
            fetch(dict.fromkeys(topic, count - 1)),
        )
        *_, ends, read = client.receive_all()
        assert [each.offset for each in ends.all_partitions] == [count] * 4
        assert [values_in(each.records) for each in read.all_partitions] == [[b"%d" % count]] * 4


@pytest.mark.differs_from_kafka("Kafka replies before a change of topics has taken effect")
def test_a_request_sees_the_changes_of_topics_before_it(client):
    name = new_name()
    write = produce({Topic(name)[0]: batch(b"x")}, version=12)
    client.send(create_topic(name), write, delete_topics(name), write, metadata(name))
    _, before, _, after, described = client.receive_all()
    assert before.partition.error == Error.NONE
    assert after.partition.error == described.topic.error == Error.UNKNOWN_TOPIC_OR_PARTITION


def test_replies_wait_behind_a_poll(broker, client, partition):
    client.send(fetch({partition: 0}, max_wait_ms=600_000), ApiVersions(), metadata())
    assert client.is_silent()
    broker.connect().append(partition, batch(b"wake"))
    read, versions, described = client.receive_all()
    assert values_in(read.partition.records) == [b"wake"]
    assert versions.apis and described.brokers


def test_requests_may_be_cut_anywhere(broker, client, partition):
    noise, bystander = random.Random(1), broker.connect()
    values = [noise.randbytes(noise.choice([1, 100, 5000, 200_000])) for _ in range(20)]
    stream = b"".join(client.prepare(produce({partition: batch(each)})) for each in values)
    cuts = sorted({*range(12), *noise.sample(range(len(stream)), 100), len(stream)})
    for start, end in zip(cuts, cuts[1:], strict=False):
        client.socket.sendall(stream[start:end])
        # Gives the broker the time to read the piece by itself.
        bystander.call(ApiVersions())
    assert len(client.receive_all()) == 20
    assert client.read_values(partition) == values


def test_a_large_request_is_served(client):
    topic, value = client.create_topic(20), random.Random(1).randbytes(1_000_000)
    reply = client.call(produce(dict.fromkeys(topic, batch(value))))
    assert not any(each.error for each in reply.all_partitions)
    read = client.call(fetch(dict.fromkeys(topic, 0)))
    assert [values_in(each.records) == [value] for each in read.all_partitions] == [True] * 20


def test_the_broker_hangs_up_after_the_client(client):
    succeeded(client.call(ApiVersions()))
    client.socket.shutdown(socket.SHUT_WR)
    assert client.is_hung_up()


def test_many_connections_are_served_at_once(broker, client, partition):
    crowd = [broker.connect() for _ in range(200)]
    for each in crowd:
        each.send(produce({partition: batch(b"x")}))
    offsets = [succeeded(each.receive().partition).base_offset for each in crowd]
    assert sorted(offsets) == list(range(200))


def test_clients_may_vanish_with_work_under_way(broker, client, topic):
    client.append(topic[0], batch(bytes(900_000)))
    for number in range(40):
        leaver = broker.connect()
        write = produce(dict.fromkeys(list(topic)[1:], batch(bytes(20_000))))
        leaver.send(write, fetch({topic[0]: 0}), create_topic(topic.name), write)
        for _ in range(number % 4):
            leaver.receive()
        leaver.reset()
    for each in list(topic)[1:]:
        assert set(client.read_values(each)) == {bytes(20_000)}


def test_an_idle_connection_is_closed(own_broker):
    assert own_broker.start({"connections.max.idle.ms": 100}).is_hung_up()
