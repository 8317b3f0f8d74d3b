"""Fetch sessions: requests and replies that name only what has changed."""

import pytest
from harness.apis import Fetch
from harness.batches import batch, batches_in, values_in
from harness.calls import delete_topics, fetch
from harness.client import succeeded
from harness.errors import Error
from harness.waiting import wait_until

CLOSE = -1


class Session:
    def __init__(self, client, offsets, **fields):
        self.client = client
        self.fields = fields
        self.first_reply = succeeded(client.call(fetch(offsets, session_epoch=0, **fields)))
        self.id = self.first_reply.session_id
        self.epoch = 0
        assert self.id != 0

    def request(self, changed=None, **fields):
        self.epoch += 1
        numbers = {"session_id": self.id, "session_epoch": self.epoch}
        return fetch(changed or {}, **numbers | self.fields | fields)

    def call(self, changed=None, **fields):
        return self.client.call(self.request(changed, **fields))

    def values(self, changed=None, **fields):
        """{partition's index: values} for the partitions that the next reply names."""
        reply = succeeded(self.call(changed, **fields))
        assert reply.session_id == self.id
        return {each.index: values_in(succeeded(each).records) for each in reply.all_partitions}


@pytest.mark.parametrize("version", Fetch.since(7))
def test_a_session_reports_only_what_has_changed(client, topic, version):
    session = Session(client, dict.fromkeys(topic, 0), version=version)
    assert len(session.first_reply.all_partitions) == 4
    assert session.values() == {}
    client.append(topic[2], batch(b"news"))
    assert session.values() == {2: [b"news"]}
    assert session.values() == {2: [b"news"]}, "the offset moves only when the client moves it"
    assert session.values({topic[2]: 1}) == {}


@pytest.mark.parametrize("version", [12, 18])
def test_partitions_are_added_and_forgotten(client, topic, version):
    session = Session(client, {topic[0]: 0}, version=version)
    assert session.values({topic[1]: 0}) == {1: []}
    client.append(topic[0], batch(b"zero"))
    client.append(topic[1], batch(b"one"))
    assert session.values(forget=[topic[0]]) == {1: [b"one"]}
    assert session.values({topic[0]: 0, topic[1]: 1}) == {0: [b"zero"]}


def test_a_poll_in_a_session_is_woken_by_a_partition_that_it_did_not_name(broker, client, topic):
    session = Session(broker.connect(), dict.fromkeys(topic, 0))
    session.client.send(session.request(max_wait_ms=600_000))
    assert session.client.is_silent()
    client.append(topic[3], batch(b"wake"))
    assert values_in(session.client.receive().partition.records) == [b"wake"]


def test_with_a_small_limit_the_partitions_take_turns(client, topic):
    session = Session(client, dict.fromkeys(topic, 0), max_bytes=1)
    for each in topic:
        client.append(each, *[batch(b"backlog")] * 3)
    turns, moved = [], {}
    for _ in range(12):
        (part,) = [each for each in session.call(moved).all_partitions if each.records]
        moved = {topic[part.index]: batches_in(part.records)[-1].next_offset}
        turns.append(part.index)
    assert turns == [0, 1, 2, 3] * 3


def test_a_new_high_watermark_is_reported_even_without_room_for_records(client, topic):
    session = Session(client, dict.fromkeys(topic, 0), max_bytes=1)
    client.append(topic[0], batch(b"first"))
    client.append(topic[1], batch(b"second"))
    assert session.values() == {0: [b"first"], 1: []}


def test_a_partitions_error_is_reported_every_time(client, topic):
    session = Session(client, {topic[0]: 0, topic[1]: 5})
    for _ in range(2):
        part = session.call().partition
        assert (part.index, part.error) == (1, Error.OFFSET_OUT_OF_RANGE)


def test_a_wrong_epoch_is_refused(client, partition):
    reply = Session(client, {partition: 0}).call(session_epoch=5)
    assert (reply.error, reply.topics) == (Error.INVALID_FETCH_SESSION_EPOCH, [])


def test_an_unknown_session_is_refused(client, partition):
    reply = client.call(fetch({partition: 0}, session_id=12345, session_epoch=1))
    assert (reply.error, reply.session_id) == (Error.FETCH_SESSION_ID_NOT_FOUND, 0)


def test_a_session_is_closed_with_a_full_fetch(client, topic):
    session = Session(client, dict.fromkeys(topic, 0))
    reply = succeeded(session.call({topic[1]: 0}, session_epoch=CLOSE))
    assert (reply.session_id, reply.partition.index) == (0, 1)
    assert session.call(session_epoch=1).error == Error.FETCH_SESSION_ID_NOT_FOUND


def test_epoch_zero_starts_afresh(client, topic):
    old = Session(client, dict.fromkeys(topic, 0))
    reply = succeeded(old.call({topic[1]: 0}, session_epoch=0))
    client.append(topic[0], batch(b"no longer wanted"))
    assert succeeded(old.call(session_id=reply.session_id, session_epoch=1)).topics == []


@pytest.mark.parametrize(("first", "then"), [(12, 13), (13, 12)])
def test_a_session_keeps_to_names_or_to_ids(client, partition, first, then):
    session = Session(client, {partition: 0}, version=first)
    assert session.call(version=then).error == Error.FETCH_SESSION_TOPIC_ID_ERROR


def test_a_session_never_follows_a_name_to_a_new_topic(client, partition):
    session, name = Session(client, {partition: 0}), partition.topic.name
    succeeded(client.call(delete_topics(name)).topic)
    wait_until(lambda: not client.describe(name), "the topic to go")
    client.append(client.create_topic(name=name)[0], batch(b"another topic's"))
    part = session.call().partition
    assert part.error in (Error.UNKNOWN_TOPIC_ID, Error.INCONSISTENT_TOPIC_ID)
    assert part.records == b""


@pytest.mark.differs_from_kafka("Kafka's sessions belong to the broker")
def test_a_session_belongs_to_its_connection(broker, client, partition):
    session = Session(client, {partition: 0})
    stranger = broker.connect().call(fetch({}, session_id=session.id, session_epoch=1))
    assert stranger.error == Error.FETCH_SESSION_ID_NOT_FOUND
    assert session.values() == {}
