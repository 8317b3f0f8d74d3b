"""TxnOffsetCommit: who may commit, and what becomes of offsets that wait for their transaction."""

import pytest
from harness import classic, consumer_groups
from harness.batches import CONTROL, TRANSACTIONAL
from harness.calls import Topic, delete_topics
from harness.client import succeeded
from harness.errors import Error
from harness.offset_apis import DeleteGroups
from harness.offsets import (
    committed,
    delete_request,
    listed,
    log_of,
    new_group,
    stable_offset,
    store,
)
from harness.transaction_apis import TxnOffsetCommit
from harness.transactions import marker_request, markers_in, new_transactional

SETTINGS = {
    "offsets.topic.num.partitions": 1,
    **classic.QUICK_GROUPS,
    **consumer_groups.PROMPT_GROUPS,
}
pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.settings(SETTINGS)]

UNSTABLE = Error.UNSTABLE_OFFSET_COMMIT
both_versions = pytest.mark.parametrize("version", [1, 2])


@pytest.fixture
def group(client):
    return new_group(client)


@pytest.fixture
def producer(client):
    return new_transactional(client)


def key_of(partition):
    return partition.topic.name, partition.index


@pytest.mark.parametrize("version", TxnOffsetCommit.versions)
def test_offsets_count_once_their_transaction_commits(client, group, topic, version):
    producer = new_transactional(client, version=2 if version >= 5 else 1)
    store(client, group, {topic[0]: 1, topic[2]: 2})
    producer.send_offsets(group, {topic[0]: 7, topic[1]: 8}, version=version)
    assert [stable_offset(client, group, each) for each in topic] == [UNSTABLE, UNSTABLE, 2, -1]
    assert committed(client, group) == {key_of(topic[0]): 1, key_of(topic[2]): 2}
    producer.commit()
    assert [stable_offset(client, group, each) for each in topic] == [7, 8, 2, -1]


@both_versions
def test_an_abort_drops_them_and_so_does_a_successor(client, group, partition, version):
    producer = new_transactional(client, version=version)
    store(client, group, {partition: 1})
    producer.send_offsets(group, {partition: 2})
    producer.abort()
    assert stable_offset(client, group, partition) == 1
    producer.send_offsets(group, {partition: 3})
    new_transactional(client, producer.transactional_id)
    assert stable_offset(client, group, partition) == 1


def test_the_later_write_wins_whichever_ends_first(client, group, topic):
    early, late = new_transactional(client), new_transactional(client)
    early.send_offsets(group, {topic[0]: 1, topic[1]: 1, topic[2]: 1})
    late.send_offsets(group, {topic[0]: 2})
    store(client, group, {topic[1]: 3, topic[2]: 3})
    early.send_offsets(group, {topic[2]: 4})
    late.commit()
    assert stable_offset(client, group, topic[0]) == UNSTABLE
    early.commit()
    assert [stable_offset(client, group, each) for each in topic] == [2, 3, 4, -1]


def test_one_transaction_commits_for_many_groups(client, producer, partition):
    groups = [new_group(client) for _ in range(3)]
    for offset, each in enumerate(groups):
        producer.send_offsets(each, {partition: offset})
    producer.commit()
    assert [stable_offset(client, each, partition) for each in groups] == [0, 1, 2]


@pytest.mark.parametrize("version", range(5))
def test_before_version_5_the_group_must_have_been_added(client, group, partition, version):
    producer = new_transactional(client, version=1)
    refusal = Error.TRANSACTION_ABORTABLE if version == 4 else Error.INVALID_TXN_STATE
    assert producer.commit_offsets(group, {partition: 1}, version=version) == [refusal]
    producer.send_offsets(group, {partition: 2})
    producer.commit()
    assert producer.commit_offsets(group, {partition: 3}, version=version) == [refusal]
    assert stable_offset(client, group, partition) == 2


@both_versions
def test_a_fenced_or_unknown_producer_changes_nothing(client, group, partition, version):
    zombie = new_transactional(client, version=version)
    zombie.send_offsets(group, {partition: 1})
    heir = new_transactional(client, zombie.transactional_id, version=version)
    heir.send_offsets(group, {partition: 2})
    stranger = heir.twin()
    stranger.id += 10**6
    assert zombie.commit_offsets(group, {partition: 3}) == [Error.INVALID_PRODUCER_EPOCH]
    assert stranger.commit_offsets(group, {partition: 4}) == [Error.INVALID_PRODUCER_ID_MAPPING]
    heir.commit()
    assert stable_offset(client, group, partition) == 2


def test_a_delayed_commit_does_not_join_the_next_transaction(client, producer, group, partition):
    delayed = producer.twin()
    producer.send_offsets(group, {partition: 1})
    producer.commit()
    assert delayed.commit_offsets(group, {partition: 2}) == [Error.INVALID_PRODUCER_EPOCH]
    assert stable_offset(client, group, partition) == 1


def test_each_partition_is_judged(client, producer, group, topic):
    assert producer.commit_offsets(group, {Topic("absent")[0]: 1}) == [
        Error.UNKNOWN_TOPIC_OR_PARTITION
    ]
    assert producer.commit_offsets("", {topic[0]: 1}) == [Error.INVALID_GROUP_ID]
    assert producer.describe().state == "Empty"
    request = producer.offsets_request(group, {topic[0]: 1, topic[1]: 2, topic[9]: 3})
    request.fields["topics"][0]["partitions"][1]["metadata"] = "x" * 4097
    assert {each.index: each.error for each in client.call(request).all_partitions} == {
        0: Error.NONE,
        1: Error.OFFSET_METADATA_TOO_LARGE,
        9: Error.UNKNOWN_TOPIC_OR_PARTITION,
    }
    producer.commit()
    assert committed(client, group) == {key_of(topic[0]): 1}


def test_a_generation_needs_a_group(producer, group, partition):
    def error(version):
        return producer.commit_offsets(group, {partition: 1}, version=version, generation=1)[0]

    assert (error(5), error(6)) == (Error.ILLEGAL_GENERATION, Error.GROUP_ID_NOT_FOUND)


def test_a_classic_group_fences_by_member_and_generation(broker, client, producer, partition):
    group = classic.Group(broker)
    (member,) = group.of(1, instance_id="i")
    own = {"member": member.id, "instance": "i", "generation": member.generation}

    def error(offset, **fields):
        return producer.commit_offsets(group.name, {partition: offset}, **fields)[0]

    assert error(1) == Error.NONE
    assert error(2, **own) == Error.NONE
    # Unlike a plain commit, it need not wait for the assignment.
    group.gather(member)
    assert group.state == "CompletingRebalance"
    assert error(3, **own) == Error.ILLEGAL_GENERATION
    own["generation"] = member.generation
    assert error(4, **own) == Error.NONE
    assert error(5, **own | {"member": "former"}) == Error.FENCED_INSTANCE_ID
    assert error(6, **own | {"member": "former", "instance": None}) == Error.UNKNOWN_MEMBER_ID
    producer.commit()
    assert stable_offset(client, group.name, partition) == 4


def test_a_consumer_group_fences_by_member_and_epoch(broker, client, producer, topic):
    group = consumer_groups.Group(broker)
    member = group.join(topic)
    group.settle(topic)

    def error(offset, **fields):
        return producer.commit_offsets(group.name, {topic[0]: offset}, **fields)[0]

    assert error(1) == Error.NONE
    assert error(2, member=member.id, generation=member.epoch) == Error.NONE
    assert error(3, member="former", generation=member.epoch) == Error.UNKNOWN_MEMBER_ID
    for epoch in (member.epoch - 1, member.epoch + 1):
        assert error(4, member=member.id, generation=epoch) == Error.ILLEGAL_GENERATION
        assert error(5, member=member.id, generation=epoch, version=6) == Error.STALE_MEMBER_EPOCH
    producer.commit()
    assert stable_offset(client, group.name, topic[0]) == 2


def test_offset_delete_takes_pending_ones_too(client, producer, group, topic):
    store(client, group, {topic[0]: 1})
    producer.send_offsets(group, {topic[0]: 2, topic[1]: 2, topic[2]: 2})
    succeeded(client.call(delete_request(group, [topic[0], topic[1]])))
    assert [stable_offset(client, group, each) for each in topic] == [-1, -1, UNSTABLE, -1]
    producer.commit()
    assert committed(client, group) == {key_of(topic[2]): 2}


def test_a_commit_does_not_bring_a_deleted_group_back(client, producer, group, partition):
    producer.send_offsets(group, {partition: 2})
    succeeded(client.call(DeleteGroups(groups=[group])).groups[0])
    producer.commit()
    assert stable_offset(client, group, partition) == -1
    assert group not in listed(client)


def test_a_topic_that_is_made_again_gets_none_of_them(client, producer, group, partition):
    producer.send_offsets(group, {partition: 2})
    succeeded(client.call(delete_topics(partition.topic.name)).topic)
    again = client.create_topic(name=partition.topic.name)[0]
    producer.commit()
    assert stable_offset(client, group, again) == -1


def test_an_operators_marker_aborts_them_unless_its_epoch_is_old(client, group, partition):
    old = new_transactional(client, version=1)
    producer = new_transactional(client, old.transactional_id, version=1)
    producer.send_offsets(group, {partition: 2})
    log = log_of(client)
    assert client.call(marker_request(old, log)).markers[0].partition.error == (
        Error.INVALID_PRODUCER_EPOCH
    )
    assert stable_offset(client, group, partition) == UNSTABLE
    succeeded(client.call(marker_request(producer, log)).markers[0].partition)
    assert stable_offset(client, group, partition) == -1


def test_the_log_has_a_transactional_batch_and_a_marker(client, producer, group, topic):
    log, epoch = log_of(client), producer.epoch
    start = client.end_offset(log)
    producer.send_offsets(group, {topic[0]: 1, topic[1]: 2})
    producer.commit()
    batches = [each for each in client.read_batches(log, start) if each.producer_id == producer.id]
    assert [(each.attributes, each.producer_epoch, each.count) for each in batches] == [
        (TRANSACTIONAL, epoch, 2),
        (TRANSACTIONAL | CONTROL, epoch + 1, 1),
    ]
    assert markers_in(batches) == [("commit", epoch + 1)]
