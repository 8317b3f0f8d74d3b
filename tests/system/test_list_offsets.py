"""ListOffsets: the ends of a log, and offsets by time."""

import random

import pytest
from harness import calls
from harness.apis import ListOffsets
from harness.batches import CODECS, Record, batch, now_ms
from harness.calls import EARLIEST, LATEST, MAX_TIMESTAMP, READ_COMMITTED, Topic, list_offsets
from harness.client import new_name, succeeded
from harness.errors import Error

T0 = now_ms() - 3_600_000
NOTHING = (-1, -1)


def timed(*times, value=b"x", **options):
    return batch(*[Record(value, timestamp=T0 + time) for time in times], **options)


def look_up(client, partition, time, **fields):
    found = succeeded(client.list_offset(partition, time, **fields))
    return found.offset, found.timestamp


@pytest.mark.parametrize("version", ListOffsets.versions)
def test_the_ends_and_a_time_are_found(client, partition, version):
    client.append(partition, timed(10, 20), timed(30))
    epoch = client.leader_epoch(partition) if version >= 4 else -1
    for time, expected in {EARLIEST: (0, -1), LATEST: (3, -1), T0 + 15: (1, T0 + 20)}.items():
        found = succeeded(client.list_offset(partition, time, version=version))
        assert (found.offset, found.timestamp, found.leader_epoch) == (*expected, epoch)


def test_an_empty_log_has_ends_but_no_times(client, partition):
    assert look_up(client, partition, EARLIEST) == look_up(client, partition, LATEST) == (0, -1)
    assert look_up(client, partition, 0) == look_up(client, partition, MAX_TIMESTAMP) == NOTHING


def test_without_transactions_read_committed_reaches_the_high_watermark(client, partition):
    client.append(partition, timed(1, 2))
    assert look_up(client, partition, LATEST, isolation_level=READ_COMMITTED) == (2, -1)


@pytest.mark.parametrize("codec", CODECS)
def test_a_time_is_found_inside_a_batch(client, partition, codec):
    client.append(partition, timed(10, 30, 20, 50, 50, 40, codec=codec))
    for time, offset, found in [(0, 0, 10), (10, 0, 10), (11, 1, 30), (20, 1, 30), (40, 3, 50)]:
        assert look_up(client, partition, T0 + time) == (offset, T0 + found)
    assert look_up(client, partition, T0 + 51) == NOTHING
    assert look_up(client, partition, MAX_TIMESTAMP) == (3, T0 + 50)


def test_times_out_of_order_are_found_across_segments(client):
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    noise = random.Random(1)
    times = [place * 10 + noise.randrange(400) for place in range(600)]
    batches = [timed(*times[at : at + 3], value=bytes(6000)) for at in range(0, len(times), 3)]
    client.append(partition, *batches, acks=1)
    for wanted in range(0, max(times), 37):
        offset = next(place for place, time in enumerate(times) if time >= wanted)
        assert look_up(client, partition, T0 + wanted) == (offset, T0 + times[offset])
    assert look_up(client, partition, MAX_TIMESTAMP) == (times.index(max(times)), T0 + max(times))


def test_the_brokers_time_counts_where_it_stamps_batches(client):
    partition = client.create_topic(configs={"message.timestamp.type": "LogAppendTime"})[0]
    stamp = succeeded(client.produce(partition, timed(1, 2))).log_append_time_ms
    assert look_up(client, partition, T0 + 2) == (0, stamp)


@pytest.mark.parametrize(
    ("time", "first_version", "offset"),
    [
        (MAX_TIMESTAMP, 7, 0),
        (calls.EARLIEST_LOCAL, 8, 0),
        (calls.LATEST_TIERED, 9, -1),
        (calls.EARLIEST_PENDING_UPLOAD, 11, -1),
    ],
)
def test_each_special_time_needs_its_version(client, partition, time, first_version, offset):
    client.append(partition, timed(1))
    assert look_up(client, partition, time, version=first_version)[0] == offset
    too_old = client.list_offset(partition, time, version=first_version - 1)
    assert too_old.error == Error.UNSUPPORTED_VERSION


def test_each_partition_has_its_own_outcome(client, topic):
    for each in topic:
        client.append(each, timed(*range(each.index + 1)))
    wanted = [*topic, topic[4], Topic(new_name())[7]]
    parts = client.call(list_offsets(dict.fromkeys(wanted, LATEST))).all_partitions
    assert {each.index: (each.error, each.offset) for each in parts} == {
        **{index: (Error.NONE, index + 1) for index in range(4)},
        4: (Error.UNKNOWN_TOPIC_OR_PARTITION, -1),
        7: (Error.UNKNOWN_TOPIC_OR_PARTITION, -1),
    }


def test_a_partition_that_is_named_twice_is_an_invalid_request(client, topic):
    twice = [{"index": 0, "timestamp": LATEST}, {"index": 0, "timestamp": EARLIEST}]
    reply = client.call(ListOffsets(topics=[{"name": topic.name, "partitions": twice}]))
    assert {each.error for each in reply.all_partitions} == {Error.INVALID_REQUEST}


def test_the_leader_epoch_is_checked(client, partition):
    epoch = client.leader_epoch(partition)
    assert look_up(client, partition, LATEST, leader_epoch=epoch) == (0, -1)
    ahead = client.list_offset(partition, LATEST, leader_epoch=epoch + 1)
    assert ahead.error == Error.UNKNOWN_LEADER_EPOCH


def test_a_partition_is_a_repeat_also_under_a_second_mention_of_its_topic(client, topic):
    other = client.create_topic()
    request = list_offsets({topic[0]: LATEST, other[0]: LATEST, topic[1]: LATEST})
    request.fields["topics"].append(request.fields["topics"][0])
    reply = client.call(request)
    errors = {(t.name, p.index): p.error for t in reply.topics for p in t.partitions}
    assert errors == {
        (topic.name, 0): Error.INVALID_REQUEST,
        (topic.name, 1): Error.NONE,
        (other.name, 0): Error.NONE,
    }
