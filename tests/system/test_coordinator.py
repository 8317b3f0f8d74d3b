"""The log behind offsets: when it is flushed, what a crash leaves of it, and what expires."""

import signal
import struct
from collections import Counter

import pytest
from harness.apis import FindCoordinator
from harness.batches import Record, batches_in, now_ms
from harness.calls import delete_topics, metadata
from harness.client import succeeded
from harness.errors import Error
from harness.load import in_background
from harness.offset_apis import DeleteGroups, ListGroups
from harness.offsets import (
    OFFSETS_TOPIC,
    commit_offsets,
    commit_request,
    committed,
    delete_request,
    fetch_offsets,
    fetch_request,
    listed,
    log_of,
    logged,
    restart_with,
    store,
    wait_for_coordinator,
)
from harness.tracing import FLUSHES, flushes_held, traced
from harness.waiting import wait_until

one_rig = pytest.mark.only("sockets", "many")

ONE_SHARD = {"offsets.topic.num.partitions": 1}
SMALL_SEGMENTS = ONE_SHARD | {"offsets.topic.segment.bytes": 1 << 20}
HOUR_MS = 3_600_000
HOURLY = ONE_SHARD | {"offsets.retention.minutes": 60, "offsets.retention.check.interval.ms": 20}


def start(broker, settings=ONE_SHARD):
    return wait_for_coordinator(broker.start(settings))


def restart(broker, how):
    return wait_for_coordinator(broker.restart(how))


def text(string):
    return struct.pack(">h", len(string)) + string.encode()


def offset_record(group, partition, offset, age_ms=0):
    key = struct.pack(">h", 1) + text(group) + text(partition.topic.name)
    value = struct.pack(">hqibq", 4, offset, -1, 1, now_ms() - age_ms)
    topic_id_tag = b"\x01\x00\x10" + partition.topic.id.bytes
    return Record(value + topic_id_tag, key + struct.pack(">i", partition.index))


def empty_group_record(group, age_ms):
    """A classic group whose last consumer left so long ago."""
    value = struct.pack(">h", 3) + text("consumer")
    value += struct.pack(">ihhqi", 2, -1, -1, now_ms() - age_ms, 0)
    return Record(value, struct.pack(">h", 2) + text(group))


def java_hash(string):
    hash = 0
    for (unit,) in struct.iter_unpack(">H", string.encode("utf-16-be")):
        hash = (31 * hash + unit) % 2**32
    return hash - 2**32 * (hash >= 2**31)


@pytest.mark.only("sockets")
def test_the_first_search_makes_the_topic_and_each_group_has_kafkas_partition(own_broker):
    client = own_broker.start()
    partition = client.create_topic()[0]
    assert listed(client) == {}
    assert commit_offsets(client, "early", {partition: 1}) == [Error.NOT_COORDINATOR]
    searchers = [own_broker.connect() for _ in range(3)]
    for each in searchers:
        each.send(FindCoordinator(3, key="any"))
    assert [each.receive().error for each in searchers] == [Error.NONE] * 3

    log = client.describe(OFFSETS_TOPIC)
    assert log.partition_count == 50
    groups = ["", "orders", "a much longer name", "grüppe", "組", "😀", "a\0b"]
    expected = Counter(abs(java_hash(each)) % 50 for each in groups)
    # Its hash is the one number that has no absolute value.
    groups.append("polygenelubricants")
    expected[0] += 1
    for each in groups:
        store(client, each, {partition: 1})
    assert Counter({each.index: client.end_offset(each) for each in log}) == expected
    assert listed(restart(own_broker, "kill")).keys() == set(groups)


@one_rig
def test_nothing_tells_of_a_commit_before_its_flush(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    store(client, "group", {partition: 1})
    (segment,) = own_broker.segments(log_of(client))
    writer, reader, lister = [own_broker.connect() for _ in range(3)]
    with flushes_held(own_broker) as trace:
        writer.send(commit_request("group", {partition: 2}))
        trace.wait_for_flush_of(str(segment))
        reader.send(fetch_request("group"))
        lister.send(ListGroups())
        assert writer.is_silent() and reader.is_silent() and lister.is_silent()
        succeeded(client.call(metadata(partition.topic.name)).topic)
    succeeded(writer.receive().partition)
    assert reader.receive().groups[0].partition.offset == 2


@one_rig
def test_commits_that_arrive_during_a_flush_share_the_next_batch(own_broker):
    client = start(own_broker)
    partition, log = client.create_topic()[0], log_of(client)
    store(client, "first", {partition: 1})
    first, *others = writers = [own_broker.connect() for _ in range(30)]
    with flushes_held(own_broker) as trace:
        first.send(commit_request("first", {partition: 2}))
        trace.wait_for_flush_of(str(own_broker.segments(log)[0]))
        for number, each in enumerate(others):
            each.send(commit_request(f"group-{number}", {partition: 1}))
        assert others[-1].is_silent()
    for each in writers:
        succeeded(each.receive().partition)
    counts = [each.count for each in client.read_batches(log)]
    assert sum(counts) == 31 and len(counts) < 10


@one_rig
def test_commits_on_one_connection_share_batches_and_keep_their_order(own_broker):
    client = start(own_broker)
    partition, log = client.create_topic()[0], log_of(client)
    commits = [commit_request("group", {partition: offset}) for offset in range(100)]
    client.send(*commits, fetch_request("group"))
    *outcomes, after = client.receive_all()
    assert {each.partition.error for each in outcomes} == {Error.NONE}
    assert after.groups[0].partition.offset == 99
    assert len(list(client.read_batches(log))) < 50


@one_rig
def test_a_stop_answers_the_commits_that_wait_for_their_flush(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    store(client, "group", {partition: 1})
    (segment,) = own_broker.segments(log_of(client))
    with flushes_held(own_broker) as trace:
        client.send(commit_request("group", {partition: 2}))
        trace.wait_for_flush_of(str(segment))
        own_broker.process.send_signal(signal.SIGTERM)
        own_broker.wait_for_log("stopping")
    succeeded(client.receive().partition)
    assert committed(restart(own_broker, "stop"), "group") == {(partition.topic.name, 0): 2}


@pytest.mark.only("many")
def test_a_kill_under_load_keeps_each_acknowledged_commit_and_splits_none(own_broker):
    client = start(own_broker, {"offsets.topic.num.partitions": 3})
    topic = client.create_topic(8)
    acknowledged = {f"group-{number}": 0 for number in range(6)}

    def commit_next(writer):
        group, connection = writer
        store(connection, group, dict.fromkeys(topic, acknowledged[group] + 1))
        acknowledged[group] += 1

    for goal in (20, 40):
        writers = [(group, own_broker.connect()) for group in acknowledged]
        with pytest.raises(ConnectionError), in_background(commit_next, writers) as load:
            load.wait_until(lambda goal=goal: min(acknowledged.values()) >= goal, "commits")
            own_broker.kill()
            own_broker.cut_off_clients()
            load.wait_until(lambda: False, "the writers to fail")
        client = start(own_broker, {})
        for group, last in acknowledged.items():
            assert list(committed(client, group).values()) in ([last] * 8, [last + 1] * 8)


@one_rig
def test_deletions_outlive_a_kill_even_when_they_take_several_batches(own_broker):
    client = start(own_broker, SMALL_SEGMENTS)
    topic, large = client.create_topic(60), "g" * 30_000
    for each in topic:
        store(client, large, {each: 1})
    store(client, "kept", {topic[0]: 1, topic[1]: 2}, metadata="text", leader_epoch=4)
    succeeded(client.call(delete_request("kept", [topic[0]])).partition)
    succeeded(client.call(DeleteGroups(groups=[large])).groups[0])
    assert sum(record.value is None for record in logged(client)) == 61

    client = restart(own_broker, "kill")
    assert listed(client).keys() == {"kept"}
    found = fetch_offsets(client, "kept").partition
    assert (found.index, found.offset, found.metadata, found.leader_epoch) == (1, 2, "text", 4)


# With one worker, a request is sure to come between the steps of the load.
@pytest.mark.only("sockets", "one")
def test_after_a_failed_append_the_shard_is_loaded_again_in_steps(own_broker):
    client = start(own_broker, SMALL_SEGMENTS)
    topic = client.create_topic(16)
    for _ in range(10):
        store(client, "g", dict.fromkeys(topic, 0), metadata="x" * 4096)
    with traced(own_broker, "fallocate", "error=ENOSPC"):
        for offset in range(1, 40):
            commit = commit_request("g", dict.fromkeys(topic, offset), metadata="x" * 4096)
            client.send(commit, fetch_request("g", [topic[0]]))
            outcome, after = client.receive_all()
            if outcome.all_partitions[0].error:
                break
    assert {each.error for each in outcome.all_partitions} == {Error.NOT_COORDINATOR}
    assert after.groups[0].error == Error.COORDINATOR_LOAD_IN_PROGRESS
    assert set(committed(wait_for_coordinator(client), "g").values()) == {offset - 1}
    succeeded(client.call(commit).all_partitions[0])


@one_rig
def test_a_failed_flush_is_not_acknowledged_and_leaves_other_shards_serving(own_broker):
    # A folder for each shard, since it is the folder's journal that fails.
    folders = f"{own_broker.data},{own_broker.folder / 'other'}"
    client = start(own_broker, {"offsets.topic.num.partitions": 2, "log.dirs": folders})
    partition = client.create_topic()[0]
    store(client, "a", {partition: 1})
    with traced(own_broker, FLUSHES, "error=EIO"):
        assert commit_offsets(client, "a", {partition: 2}) == [Error.NOT_COORDINATOR]
    away = Error.COORDINATOR_NOT_AVAILABLE
    wait_until(lambda: fetch_offsets(client, "a").error == away, "the load to fail")
    # The first version has no error of its own.
    assert fetch_offsets(client, "a", [partition], version=1).partition.error == away
    assert client.call(ListGroups()).error == away
    store(client, "b", {partition: 1})
    store(restart(own_broker, "kill"), "a", {partition: 3})


@one_rig
def test_a_long_log_loads_in_any_codec_with_older_and_unknown_records(own_broker):
    client = start(own_broker)
    topic = client.create_topic(100)
    rounds = [[offset_record("g", each, offset) for each in topic] for offset in range(200)]
    unknown = [Record(b"value", struct.pack(">h", 999))]
    without_id = struct.pack(">hqihq", 3, 5, -1, 0, now_ms())
    older = [Record(without_id, offset_record("older", topic[0], 5).key)]
    client = restart_with(own_broker, client, unknown, older, *rounds, codec="lz4")
    assert committed(wait_for_coordinator(client), "older") == {(topic.name, 0): 5}
    assert committed(client, "g") == {(topic.name, each.index): 199 for each in topic}
    assert "unknown type 999" in own_broker.log


@one_rig
def test_compaction_shrinks_the_log_and_what_is_left_loads_the_same(own_broker):
    client = start(own_broker, SMALL_SEGMENTS | {"log.cleaner.backoff.ms": 10})
    topic, log = client.create_topic(16), log_of(client)
    for group in ("early", "deleted"):
        store(client, group, {topic[0]: 7, topic[1]: 8})
    succeeded(client.call(DeleteGroups(groups=["deleted"])).groups[0])
    for offset in range(70):
        store(client, "busy", dict.fromkeys(topic, offset), metadata="x" * 4096)

    def is_compacted():
        return sum(each.count for each in batches_in(client.fetch(log).records)) < 50

    wait_until(is_compacted, "the first segments to be compacted")
    client = restart(own_broker, "kill")
    assert listed(client).keys() == {"early", "busy"}
    assert committed(client, "early") == {(topic.name, 0): 7, (topic.name, 1): 8}
    assert committed(client, "busy") == {(topic.name, each.index): 69 for each in topic}


@one_rig
def test_a_record_that_cannot_be_read_stops_its_shard_and_is_named(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    record = offset_record("g", partition, 1)
    client = restart_with(own_broker, client, [Record(record.value[:5], record.key)])
    own_broker.wait_for_log(f"cannot load {OFFSETS_TOPIC}-0 at offset 1: malformed")
    assert fetch_offsets(client, "first").error in {
        Error.COORDINATOR_NOT_AVAILABLE,
        Error.COORDINATOR_LOAD_IN_PROGRESS,
    }


@one_rig
def test_offsets_expire_by_their_age_or_their_groups_and_then_the_group_dies(own_broker):
    client = start(own_broker, HOURLY)
    topic, old, recent = client.create_topic(2), HOUR_MS + 60_000, HOUR_MS - 600_000
    records = [
        offset_record("simple", topic[0], 1, old),
        offset_record("simple", topic[1], 2, recent),
        offset_record("left lately", topic[0], 3, old),
        empty_group_record("left lately", recent),
        offset_record("left long ago", topic[0], 4, old),
        empty_group_record("left long ago", old),
        offset_record("reset since", topic[0], 5, recent),
        empty_group_record("reset since", old),
        *(offset_record(f"tool-{number}", topic[0], 6, old) for number in range(2500)),
    ]
    client = wait_for_coordinator(restart_with(own_broker, client, records))
    survivors = {"first", "simple", "left lately", "reset since"}
    wait_until(lambda: listed(client).keys() == survivors, "groups to die")

    own_broker.settings["offsets.retention.minutes"] = 10_000
    client = restart(own_broker, "kill")
    assert listed(client).keys() == survivors
    assert committed(client, "simple") == {(topic.name, 1): 2}
    assert committed(client, "left lately") == {(topic.name, 0): 3}
    assert committed(client, "reset since") == {(topic.name, 0): 5}


@one_rig
def test_an_old_commit_may_bring_its_own_retention(own_broker):
    client = start(own_broker)
    topic = client.create_topic(3)
    store(client, "g", {topic[0]: 1}, version=4, retention_ms=1)
    store(client, "g", {topic[1]: 2}, version=4, retention_ms=2**63 - 1)
    store(client, "g", {topic[2]: 3}, version=4)
    own_broker.settings |= HOURLY
    client = restart(own_broker, "kill")
    left = {(topic.name, 1): 2, (topic.name, 2): 3}
    wait_until(lambda: committed(client, "g") == left, "the first to expire")


@one_rig
def test_offsets_of_a_deleted_topic_stay_gone_when_a_crash_lost_their_tombstones(own_broker):
    client = start(own_broker)
    old = client.create_topic(name="again")
    succeeded(client.call(delete_topics("again")).topic)
    new = client.create_topic(name="again")
    record = offset_record("g", old[0], 7)
    client = wait_for_coordinator(restart_with(own_broker, client, [record]))
    assert fetch_offsets(client, "g", [new[0]], version=9).partition.offset == -1
    assert committed(client, "g") == {}
    wait_until(lambda: logged(client)[-1].value is None, "the tombstone")
    assert logged(client)[-1].key == record.key


@one_rig
def test_a_commit_that_races_a_deletion_never_shows_in_the_next_topic(own_broker):
    client = start(own_broker)
    latest = [(0, client.create_topic(name="again"))]

    def commit_its_number(connection):
        number, topic = latest[-1]
        commit_offsets(connection, "g", {topic[0]: number})

    with in_background(commit_its_number, [own_broker.connect() for _ in range(3)]) as load:
        for number in range(1, 9):
            load.wait_until(lambda: committed(client, "g"), "a commit")
            succeeded(client.call(delete_topics("again")).topic)
            topic = client.create_topic(name="again")
            assert committed(client, "g") == {}
            latest.append((number, topic))


@one_rig
def test_when_memory_is_full_new_offsets_wait_and_old_ones_move(own_broker):
    limits = {"memory.limit.bytes": 16 << 20, "socket.request.max.bytes": 1 << 20}
    client = start(own_broker, ONE_SHARD | limits)
    topic = client.create_topic(100)

    def commit(number, offset=1):
        offsets = dict.fromkeys(topic, offset)
        return set(commit_offsets(client, f"g{number}", offsets, metadata="x" * 4096))

    refused = next(number for number in range(20) if commit(number) != {Error.NONE})
    assert refused >= 8 and commit(refused) == {Error.COORDINATOR_NOT_AVAILABLE}
    assert "raise memory.limit.bytes" in own_broker.log
    assert commit(0, offset=2) == {Error.NONE}
    succeeded(client.call(DeleteGroups(groups=["g0"])).groups[0])
    assert commit(refused) == {Error.NONE}


@pytest.mark.only("sockets", "one")
def test_large_replies_cannot_pile_up_behind_a_slow_disk(own_broker):
    client = start(own_broker)
    partition = client.create_topic()[0]
    store(client, "group", {partition: 1}, metadata="x" * 4096)
    large, small = (fetch_request("group", [partition] * count) for count in (17_000, 1))
    first, second, modest = [own_broker.connect() for _ in range(3)]
    with flushes_held(own_broker) as trace:
        client.send(commit_request("group", {partition: 2}, metadata="x" * 4096))
        trace.wait_for_flush_of(OFFSETS_TOPIC)
        first.send(large)
        assert first.is_silent()
        assert second.call(large).groups[0].error == Error.COORDINATOR_NOT_AVAILABLE
        modest.send(small)
        assert modest.is_silent()
    assert modest.receive().groups[0].partition.offset == 2
    succeeded(first.receive().groups[0])


@one_rig
def test_the_limit_on_metadata_is_a_setting(own_broker):
    client = start(own_broker, ONE_SHARD | {"offset.metadata.max.bytes": 3})
    partition = client.create_topic()[0]
    store(client, "g", {partition: 1}, metadata="abc")
    errors = commit_offsets(client, "g", {partition: 2}, metadata="abcd")
    assert errors == [Error.OFFSET_METADATA_TOO_LARGE]
