"""Committing, fetching and deleting offsets; listing and deleting groups that have no members."""

from uuid import uuid4

import pytest
from harness.calls import Topic, delete_topics, metadata
from harness.client import succeeded
from harness.errors import Error
from harness.offset_apis import DeleteGroups, ListGroups, OffsetCommit, OffsetFetch
from harness.offsets import (
    OFFSETS_TOPIC,
    commit_offsets,
    committed,
    delete_request,
    fetch_offsets,
    listed,
    new_group,
    store,
)
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")


@pytest.fixture
def group(client):
    return new_group(client)


def fields_of(part):
    return (part.offset, part.leader_epoch, part.metadata, part.error)


NOTHING = (-1, -1, "", Error.NONE)


@pytest.mark.parametrize("version", OffsetCommit.versions)
def test_a_commit_of_any_version_comes_back_unchanged(client, group, partition, version):
    store(client, group, {partition: 1 << 40}, metadata="näher", leader_epoch=7, version=version)
    found = fetch_offsets(client, group, [partition]).partition
    assert fields_of(found) == (1 << 40, 7 if version >= 6 else -1, "näher", Error.NONE)


def test_a_negative_leader_epoch_comes_back_unchanged(client, group, partition):
    store(client, group, {partition: 1}, leader_epoch=-3)
    assert fetch_offsets(client, group, [partition]).partition.leader_epoch == -3


@pytest.mark.parametrize("version", OffsetFetch.versions)
def test_a_fetch_of_any_version_answers_each_partition_in_order(client, group, topic, version):
    store(client, group, {topic[2]: 5}, metadata="m", leader_epoch=3)
    found = fetch_offsets(client, group, [topic[2], topic[0], topic[99]], version=version)
    assert [each.index for each in succeeded(found).all_partitions] == [2, 0, 99]
    stored = (5, 3 if version >= 5 else -1, "m", Error.NONE)
    assert [fields_of(each) for each in found.all_partitions] == [stored, NOTHING, NOTHING]


@pytest.mark.parametrize("version", OffsetFetch.since(2))
def test_a_fetch_without_topics_gives_every_offset(client, group, topic, partition, version):
    offsets = {topic[3]: 3, partition: 9, topic[1]: 1}
    store(client, group, offsets)
    naming = "id" if version >= 10 else "name"
    found = fetch_offsets(client, group, version=version)
    assert len(found.topics) == 2
    assert {
        (getattr(each, naming), part.index): part.offset
        for each in found.topics
        for part in each.partitions
    } == {(getattr(each.topic, naming), each.index): offset for each, offset in offsets.items()}


def test_the_last_commit_wins_also_when_it_goes_back(client, group, partition):
    for offset, text in [(10, "long text"), (3, "same size"), (-5, "short"), (0, None)]:
        store(client, group, {partition: offset}, metadata=text)
        found = fetch_offsets(client, group, [partition]).partition
        assert (found.offset, found.metadata) == (offset, text or "")


def test_one_fetch_answers_several_groups_and_an_unknown_one_is_empty(client, group, partition):
    store(client, group, {partition: 1})
    store(client, f"{group}-b", {partition: 2})
    names = [group, f"{group}-b", f"{group}-absent"]
    reply = client.call(OffsetFetch(groups=[{"group": name} for name in names]))
    assert {
        each.group: [part.offset for part in succeeded(each).all_partitions]
        for each in reply.groups
    } == dict(zip(names, [[1], [2], []], strict=True))


@pytest.mark.parametrize("name", ["", "a\0b", "grüppe-😀", "x" * 32767], ids=len)
def test_any_text_is_a_group_id(client, group, partition, name):
    store(client, name, {partition: 4})
    assert committed(client, name) == {(partition.topic.name, 0): 4}
    assert committed(client, group) == {}


@pytest.mark.parametrize("version", [9, 10])
def test_an_unknown_topic_or_partition_fails_alone(client, group, topic, version):
    absent = Topic("absent", uuid4())
    offsets = {absent[0]: 1, topic[4]: 1, topic[-1]: 1, topic[0]: 1}
    assert commit_offsets(client, group, offsets, version=version) == [
        Error.UNKNOWN_TOPIC_ID if version >= 10 else Error.UNKNOWN_TOPIC_OR_PARTITION,
        Error.UNKNOWN_TOPIC_OR_PARTITION,
        Error.UNKNOWN_TOPIC_OR_PARTITION,
        Error.NONE,
    ]
    assert committed(client, group) == {(topic.name, 0): 1}
    found = fetch_offsets(client, group, [absent[0]], version=version).partition
    assert fields_of(found) == (-1, -1, "", Error.UNKNOWN_TOPIC_ID if version >= 10 else Error.NONE)


@pytest.mark.parametrize("character", ["x", "é", "😀"])
def test_metadata_is_limited_in_javas_characters(client, group, partition, character):
    most = character * (4096 // (len(character.encode("utf-16-be")) // 2))
    store(client, group, {partition: 1}, metadata=most)
    errors = commit_offsets(client, group, {partition: 2}, metadata=most + "x")
    assert errors == [Error.OFFSET_METADATA_TOO_LARGE]
    assert fields_of(fetch_offsets(client, group, [partition]).partition)[:3] == (1, -1, most)


def test_a_generation_needs_a_group_and_a_member(client, group, partition):
    def attempt(version):
        return commit_offsets(
            client, group, {partition: 9}, generation=1, member="m", version=version
        )

    assert attempt(8) == [Error.ILLEGAL_GENERATION]
    assert attempt(9) == [Error.GROUP_ID_NOT_FOUND]
    assert group not in listed(client)
    store(client, group, {partition: 1})
    assert attempt(8) == attempt(9) == [Error.UNKNOWN_MEMBER_ID]
    assert committed(client, group) == {(partition.topic.name, 0): 1}


@pytest.mark.differs_from_kafka("Kafka answers UNKNOWN_SERVER_ERROR")
def test_a_commit_too_large_to_be_atomic_is_refused_whole(client, group, partition):
    many = [{"index": 0, "offset": 1, "metadata": "x" * 4096}] * 4200
    reply = client.call(
        OffsetCommit(group=group, topics=[{"id": partition.topic.id, "partitions": many}])
    )
    assert {each.error for each in reply.all_partitions} == {Error.INVALID_COMMIT_OFFSET_SIZE}
    assert committed(client, group) == {}


@pytest.mark.differs_from_kafka("Kafka builds a reply of any size")
def test_a_fetch_that_multiplies_long_metadata_closes_its_connection(broker, client, group, topic):
    store(client, group, {topic[0]: 1}, metadata="x" * 4096)
    with pytest.raises(ConnectionError):
        fetch_offsets(client, group, [topic[0]] * 40_000)
    assert committed(broker.connect(), group) == {(topic.name, 0): 1}


def test_offset_delete_forgets_the_partitions_that_it_names(client, group, topic):
    assert client.call(delete_request(group, [topic[0]])).error == Error.GROUP_ID_NOT_FOUND
    assert client.call(delete_request("", [topic[0]])).error == Error.INVALID_GROUP_ID
    store(client, group, {topic[0]: 1, topic[1]: 2})
    named = [Topic("absent")[0], topic[9], topic[0], topic[2]]
    reply = succeeded(client.call(delete_request(group, named)))
    unknown = Error.UNKNOWN_TOPIC_OR_PARTITION
    assert {
        (each.name, part.index): part.error for each in reply.topics for part in each.partitions
    } == {
        ("absent", 0): unknown,
        (topic.name, 9): unknown,
        (topic.name, 0): Error.NONE,
        (topic.name, 2): Error.NONE,
    }
    assert committed(client, group) == {(topic.name, 1): 2}


@pytest.mark.parametrize("version", ListGroups.versions)
def test_a_group_that_only_commits_is_listed_as_empty_and_classic(
    client, group, partition, version
):
    store(client, group, {partition: 1})
    found = listed(client, version=version)[group]
    assert found.protocol_type == ""
    assert found.state == ("Empty" if version >= 4 else "")
    assert found.type == ("classic" if version >= 5 else "")


def test_groups_are_listed_by_state_and_type_in_any_case(client, group, partition):
    store(client, group, {partition: 1})
    assert group in listed(client, states=["Stable", " eMPTY "], types=["CLASSIC"])
    assert group not in listed(client, states=["Stable", "nonsense"])
    assert group not in listed(client, states=["Empty"], types=["consumer"])


@pytest.mark.parametrize("version", DeleteGroups.versions)
def test_a_deleted_group_takes_its_offsets_along(client, group, partition, version):
    store(client, group, {partition: 1})
    reply = client.call(DeleteGroups(version, groups=[group, "absent"]))
    errors = {each.group: each.error for each in reply.groups}
    assert errors == {group: Error.NONE, "absent": Error.GROUP_ID_NOT_FOUND}
    assert group not in listed(client)
    assert committed(client, group) == {}


def test_a_topic_that_is_made_again_has_no_offsets(client, group, topic, partition):
    store(client, group, {topic[0]: 7, partition: 8})
    succeeded(client.call(delete_topics(topic.name)).topic)
    wait_until(lambda: len(committed(client, group)) == 1, "the topic's offsets to go")
    again = client.create_topic(name=topic.name)
    assert fields_of(fetch_offsets(client, group, [again[0]]).partition) == NOTHING
    assert commit_offsets(client, group, {topic[0]: 9}) == [Error.UNKNOWN_TOPIC_ID]
    assert committed(client, group) == {(partition.topic.name, 0): 8}


@pytest.mark.usefixtures("group")
def test_the_offsets_topic_is_internal(client):
    assert succeeded(client.call(metadata(OFFSETS_TOPIC)).topic).is_internal
