"""CreatePartitions, DeleteRecords, OffsetForLeaderEpoch, and the calls that describe."""

import shutil

import pytest
from harness.apis import FindCoordinator
from harness.batches import Record, batch, values_in
from harness.calls import EARLIEST, Topic, delete_topics, fetch, metadata, produce
from harness.client import new_name, succeeded
from harness.errors import Error
from harness.load import in_background
from harness.schema import NO_ID
from harness.topic_apis import (
    CreatePartitions,
    DeleteRecords,
    DescribeCluster,
    DescribeLogDirs,
    OffsetForLeaderEpoch,
)
from harness.topic_calls import create_partitions, delete_records, describe_partitions, epoch_ends
from harness.tracing import flushes_held
from harness.waiting import wait_until

pytestmark = pytest.mark.only("many")
sockets = pytest.mark.only("sockets")

HIGH_WATERMARK = -1
NOT_ASKED_FOR = -(2**31)
ALL_TOPIC_OPERATIONS, ALL_CLUSTER_OPERATIONS = 0xDF8, 0x1FA0


def grow(client, topic, count, **fields):
    reply = succeeded(client.call(create_partitions(topic.name, count, **fields)).topic)
    assert (reply.name, reply.message) == (topic.name, None)
    grown = Topic(topic.name, topic.id, count)
    wait_until(lambda: client.describe(topic.name) == grown, "the new partitions")
    client.wait_until_served(grown)
    return grown


@pytest.mark.parametrize("version", CreatePartitions.versions)
def test_a_topic_grows_and_keeps_its_records_and_settings(client, version):
    topic = client.create_topic(2, {"max.message.bytes": 1000})
    client.append(topic[1], batch(b"old"))
    grown = grow(client, topic, 5, version=version)
    client.append(grown[4], batch(b"new"))
    assert [client.read_values(each) for each in grown] == [[], [b"old"], [], [], [b"new"]]
    assert client.produce(grown[3], batch(bytes(1000))).error == Error.MESSAGE_TOO_LARGE


@sockets
def test_new_partitions_can_be_assigned_by_hand(client, topic):
    assert grow(client, topic, 6, assignments=[[1], [1]]).partition_count == 6


GROWTH_REFUSALS = {
    "the same": (4, None, Error.INVALID_PARTITIONS),
    "fewer": (3, None, Error.INVALID_PARTITIONS),
    "negative": (-(2**31), None, Error.INVALID_PARTITIONS),
    "no assignments": (5, [], Error.INVALID_REPLICA_ASSIGNMENT),
    "too few assignments": (6, [[1]], Error.INVALID_REPLICA_ASSIGNMENT),
    "unknown node": (5, [[99]], Error.INVALID_REPLICA_ASSIGNMENT),
    "node twice": (5, [[1, 1]], Error.INVALID_REPLICA_ASSIGNMENT),
    "no node": (5, [[]], Error.INVALID_REPLICA_ASSIGNMENT),
}


@sockets
@pytest.mark.parametrize(("count", "nodes", "error"), GROWTH_REFUSALS.values(), ids=GROWTH_REFUSALS)
def test_bad_growth_is_refused_with_a_reason(client, topic, count, nodes, error):
    for validate_only in (True, False):
        request = create_partitions(topic.name, count, nodes, validate_only=validate_only)
        refused = client.call(request).topic
        assert refused.error == error and refused.message
    assert client.describe(topic.name) == topic


@sockets
@pytest.mark.differs_from_kafka("Kafka sets out to make them, and runs out of memory")
def test_absurd_growth_is_refused(client, topic):
    for count in (4 + 10_001, 2**31 - 1):
        assert (
            client.call(create_partitions(topic.name, count)).topic.error == Error.POLICY_VIOLATION
        )


@sockets
def test_each_topic_grows_or_not_by_itself(client):
    good, twice, checked, absent = *(client.create_topic().name for _ in range(3)), new_name()
    succeeded(client.call(create_partitions(checked, 9, validate_only=True)).topic)
    topics = [{"name": name, "count": 2} for name in (twice, good, absent, twice)]
    reply = client.call(CreatePartitions(topics=topics))
    assert sorted((each.name, each.error) for each in reply.topics) == sorted(
        {
            good: Error.NONE,
            twice: Error.INVALID_REQUEST,
            absent: Error.UNKNOWN_TOPIC_OR_PARTITION,
        }.items()
    )
    wait_until(lambda: client.describe(good).partition_count == 2, "the new partition")
    assert [client.describe(name).partition_count for name in (twice, checked)] == [1, 1]


def test_growth_disturbs_neither_writers_nor_a_waiting_fetch(broker, client):
    topic, waiter, offsets = client.create_topic(2), broker.connect(), []
    waiter.send(fetch({topic[1]: 0}, max_wait_ms=600_000))

    def write(writer):
        offsets.extend(writer.append(topic[0], batch(b"x"), acks=1))

    with in_background(write, [broker.connect()]) as load:
        for count in range(3, 8):
            goal = len(offsets) + 3
            load.wait_until(lambda goal=goal: len(offsets) > goal, "more writes")
            grow(client, topic, count)
    assert offsets == list(range(len(offsets)))
    client.append(topic[1], batch(b"awaited"))
    assert values_in(succeeded(waiter.receive().partition).records) == [b"awaited"]


def cut(client, partition, offset, **fields):
    answer = client.call(delete_records({partition: offset}, **fields)).partition
    return answer.error, answer.low_watermark


def start_of(client, partition):
    return succeeded(client.list_offset(partition, EARLIEST)).offset


@pytest.mark.parametrize("version", DeleteRecords.versions)
def test_records_are_deleted_below_an_offset(client, partition, version):
    client.append(partition, batch(b"a", b"b"), batch(b"c", b"d"), batch(b"e"))
    assert cut(client, partition, 3, version=version) == (Error.NONE, 3)
    assert start_of(client, partition) == 3
    assert client.fetch(partition, 2).error == Error.OFFSET_OUT_OF_RANGE
    rest = succeeded(client.fetch(partition, 3))
    assert (rest.log_start_offset, values_in(rest.records)) == (3, [b"c", b"d", b"e"])
    assert client.list_offset(partition, 0).offset == 3
    written = succeeded(client.produce(partition, batch(b"f")))
    assert (written.base_offset, written.log_start_offset) == (5, 3)


@sockets
def test_the_start_never_goes_back_or_past_the_end(client, partition):
    assert cut(client, partition, HIGH_WATERMARK) == (Error.NONE, 0)
    client.append(partition, batch(b"a", b"b", b"c"))
    assert cut(client, partition, 2) == cut(client, partition, 1) == (Error.NONE, 2)
    assert (
        cut(client, partition, 4) == cut(client, partition, -2) == (Error.OFFSET_OUT_OF_RANGE, -1)
    )
    assert cut(client, partition, HIGH_WATERMARK) == (Error.NONE, 3)
    assert client.append(partition, batch(b"d")) == [3]


@sockets
def test_each_partition_is_cut_by_itself(client, topic):
    client.call(produce(dict.fromkeys(topic, batch(b"a", b"b"))))
    absent = Topic(new_name())
    asked = {topic[0]: 1, topic[1]: 2, topic[2]: 3, topic[9]: 0, topic[-1]: 0, absent[0]: 0}
    answers = {
        (each.name, part.index): (part.error, part.low_watermark)
        for each in client.call(delete_records(asked)).topics
        for part in each.partitions
    }
    assert [answers[each.topic.name, each.index] for each in asked] == [
        (Error.NONE, 1),
        (Error.NONE, 2),
        (Error.OFFSET_OUT_OF_RANGE, -1),
        *[(Error.UNKNOWN_TOPIC_OR_PARTITION, -1)] * 3,
    ]
    assert [start_of(client, each) for each in topic] == [1, 2, 0, 0]


@sockets
@pytest.mark.parametrize(
    ("policy", "answer"),
    [
        ("compact", (Error.POLICY_VIOLATION, -1)),
        ("compact,delete", (Error.NONE, 1)),
        ("", (Error.NONE, 1)),
    ],
)
def test_a_topic_that_is_only_compacted_cannot_be_cut(client, policy, answer):
    partition = client.create_topic(configs={"cleanup.policy": policy})[0]
    client.append(partition, batch(Record(b"value", b"key")))
    assert cut(client, partition, 1) == answer


def test_a_partition_is_cut_while_it_is_written(broker, client, partition):
    offsets, start = [], 0

    def write(writer):
        offsets.extend(writer.append(partition, batch(b"x"), acks=1))

    with in_background(write, [broker.connect(), broker.connect()]) as load:
        for _ in range(5):
            load.wait_until(lambda goal=start: client.end_offset(partition) > goal, "more writes")
            end = client.end_offset(partition)
            error, start = cut(client, partition, HIGH_WATERMARK)
            assert not error and start >= end and start_of(client, partition) == start
    assert sorted(offsets) == list(range(len(offsets)))


@sockets
def test_a_cut_is_answered_only_once_it_is_on_disk(own_broker):
    client, cutter = own_broker.start(), own_broker.connect()
    partition = client.create_topic()[0]
    client.append(partition, batch(b"a", b"b", b"c"))
    with flushes_held(own_broker) as trace:
        cutter.send(delete_records({partition: 2}))
        trace.wait_for_flush_of(str(own_broker.partition_folder(partition)))
        assert cutter.is_silent()
    assert succeeded(cutter.receive().partition).low_watermark == 2
    client = own_broker.restart("kill")
    assert (start_of(client, partition), client.end_offset(partition)) == (2, 3)


@sockets
def test_the_brokers_own_topic_cannot_be_cut_grown_or_deleted(own_broker):
    client = own_broker.start({"offsets.topic.num.partitions": 2})
    client.call(FindCoordinator(keys=["group"]))
    topic = wait_until(lambda: client.describe("__consumer_offsets"), "the offsets topic")
    client = own_broker.restart()
    assert client.call(describe_partitions(topic.name)).topic.is_internal
    assert cut(client, topic[0], 0) == (Error.INVALID_TOPIC_EXCEPTION, -1)
    for request in (create_partitions(topic.name, 3), delete_topics(topic.name)):
        assert client.call(request).topic.error == Error.INVALID_REQUEST
    assert client.describe(topic.name) == topic


def epoch_end(client, partition, epoch, **fields):
    answer = client.call(epoch_ends({partition: epoch}, **fields)).partition
    return answer.error, answer.leader_epoch, answer.end_offset


@pytest.mark.parametrize("version", OffsetForLeaderEpoch.versions)
def test_the_current_epoch_ends_where_the_log_does(client, topic, version):
    def ask(partition, epoch, **fields):
        return epoch_end(client, partition, epoch, version=version, **fields)

    epoch = client.leader_epoch(topic[0])
    client.append(topic[1], batch(b"a", b"b"))
    assert ask(topic[0], epoch) == (Error.NONE, epoch, 0)
    assert ask(topic[1], epoch, current=epoch) == (Error.NONE, epoch, 2)
    assert ask(topic[1], epoch + 1) == ask(topic[1], -1) == (Error.NONE, -1, -1)
    assert ask(topic[1], epoch, current=epoch + 1) == (Error.UNKNOWN_LEADER_EPOCH, -1, -1)
    for absent in (topic[4], Topic(new_name())[0]):
        assert ask(absent, epoch) == (Error.UNKNOWN_TOPIC_OR_PARTITION, -1, -1)


@sockets
def test_an_earlier_epoch_ends_where_the_next_with_records_begins(own_broker):
    client = own_broker.start()
    partition = client.create_topic()[0]
    client.append(partition, batch(b"a", b"b"))
    own_broker.restart("kill")
    own_broker.restart().append(partition, batch(b"c"))
    client = own_broker.restart("kill")
    client.append(partition, batch(b"d"))
    ends = [epoch_end(client, partition, epoch)[1:] for epoch in range(5)]
    assert ends == [(0, 2), (0, 2), (2, 3), (3, 4), (-1, -1)]
    assert epoch_end(client, partition, 0, current=2) == (Error.FENCED_LEADER_EPOCH, -1, -1)


@pytest.mark.parametrize("version", DescribeCluster.versions)
def test_the_cluster_is_described_as_metadata_does(client, version):
    known = client.call(metadata())
    described = succeeded(client.call(DescribeCluster(version)))
    assert (described.cluster_id, described.controller_id) == (known.cluster_id, 1)
    assert [vars(each) for each in described.brokers] == [
        vars(known.brokers[0]) | {"is_fenced": False}
    ]
    assert (described.endpoint_type, described.operations) == (1, NOT_ASKED_FOR)
    asked = client.call(DescribeCluster(version, include_operations=True))
    assert asked.operations == ALL_CLUSTER_OPERATIONS


@sockets
@pytest.mark.parametrize(
    ("kind", "error"), [(2, Error.MISMATCHED_ENDPOINT_TYPE), (3, Error.UNSUPPORTED_ENDPOINT_TYPE)]
)
def test_only_brokers_are_described(client, kind, error):
    refused = client.call(DescribeCluster(endpoint_type=kind))
    assert (refused.error, refused.brokers, refused.controller_id) == (error, [], -1)
    assert refused.message


def sizes_in(folder):
    parts = [(topic.name, each) for topic in folder.topics for each in topic.partitions]
    assert all((each.offset_lag, each.is_future) == (0, False) for _, each in parts)
    return sorted((name, each.index, each.size) for name, each in parts)


@pytest.mark.parametrize("version", DescribeLogDirs.since(1))
def test_a_partitions_size_is_what_was_written_to_it(broker, client, topic, version):
    records = batch(bytes(5000))
    client.append(topic[2], records, records)
    sizes = [(topic.name, index, 2 * len(records) * (index == 2)) for index in range(4)]
    (folder,) = succeeded(client.call(DescribeLogDirs(version))).folders
    assert succeeded(folder).path == str(broker.data)
    assert [each for each in sizes_in(folder) if each[0] == topic.name] == sizes
    if version >= 4:
        assert 0 < folder.usable_bytes < folder.total_bytes == shutil.disk_usage(broker.data).total

    asked = [(topic.name, [2, 9, -1, 2]), (new_name(), [0]), (topic.name, [1])]
    topics = [{"name": name, "partitions": indexes} for name, indexes in asked]
    assert sizes_in(client.call(DescribeLogDirs(version, topics=topics)).folders[0]) == sizes[1:3]
    assert client.call(DescribeLogDirs(version, topics=[])).folders[0].topics == []


@sockets
@pytest.mark.differs_from_kafka("Kafka 4 has dropped version 0, which older clients send unasked")
def test_the_oldest_describe_log_dirs_is_served(broker, client):
    (folder,) = client.call(DescribeLogDirs(0)).folders
    assert succeeded(folder).path == str(broker.data)


def test_partitions_are_described(client, topic):
    reply = client.call(describe_partitions(topic.name, topic.name))
    found = succeeded(reply.topic)
    assert (found.name, found.id, found.is_internal) == (topic.name, topic.id, False)
    assert (found.operations, reply.cursor) == (ALL_TOPIC_OPERATIONS, None)
    alike = {"error": Error.NONE, "leader_id": 1, "leader_epoch": 0, "replicas": [1]}
    alike |= {"in_sync": [1], "eligible": [], "last_known_eligible": [], "offline": []}
    assert [vars(each) for each in found.partitions] == [alike | {"index": at} for at in range(4)]


@sockets
def test_describing_makes_no_topic(client):
    name = new_name()
    reply = client.call(describe_partitions(name, "no/such"))
    assert [(each.name, each.error, each.id) for each in reply.topics] == [
        ("no/such", Error.INVALID_TOPIC_EXCEPTION, NO_ID),
        (name, Error.UNKNOWN_TOPIC_OR_PARTITION, NO_ID),
    ]
    assert not client.describe(name)


def pages(client, names, limit):
    cursor = None
    while True:
        reply = client.call(describe_partitions(*names, limit=limit, cursor=cursor))
        yield [(topic.name, each.index) for topic in reply.topics for each in topic.partitions]
        if not reply.cursor:
            return
        cursor = vars(reply.cursor)


@sockets
@pytest.mark.parametrize("limit", [-1, 0, 1, 2, 3, 5, 6, 2**31 - 1])
def test_pages_give_each_partition_once_and_in_order(client, limit):
    stem = new_name()
    topics = [
        client.create_topic(count, name=stem + end) for end, count in [("b", 1), ("", 3), ("a", 2)]
    ]
    expected = sorted((topic.name, each.index) for topic in topics for each in topic)
    size = max(limit, 1)
    assert list(pages(client, [each.name for each in topics], limit)) == [
        expected[start : start + size] for start in range(0, 6, size)
    ]


@sockets
def test_no_names_means_every_topic_and_the_broker_limits_a_page(own_broker):
    client = own_broker.start({"max.request.partition.size.limit": 3})
    client.create_topic(2, name="b")
    client.create_topic(2, name="a")
    assert list(pages(client, [], 100)) == [[("a", 0), ("a", 1), ("b", 0)], [("b", 1)]]
    assert client.call(describe_partitions(cursor={"name": "aa", "index": 1})).topic.name == "b"


@sockets
def test_a_cursor_must_be_at_a_topic_that_is_named(client, topic):
    def at(name, index):
        return client.call(describe_partitions(topic.name, cursor={"name": name, "index": index}))

    for name, index in [("a", 0), ("z", 0), (topic.name, -1)]:
        assert at(name, index).topic.error == Error.INVALID_REQUEST
    assert succeeded(at(topic.name, 99).topic).partitions == []
