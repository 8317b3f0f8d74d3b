"""What the transaction coordinator answers, in both versions of the protocol."""

import pytest
from harness.apis import InitProducerId
from harness.calls import Topic, delete_topics
from harness.client import succeeded
from harness.errors import Error
from harness.kcat import Kcat
from harness.offsets import OFFSETS_TOPIC, new_group
from harness.transaction_apis import (
    AddOffsetsToTxn,
    AddPartitionsToTxn,
    EndTxn,
    ListTransactions,
    WriteTxnMarkers,
)
from harness.transactions import (
    STATE_TOPIC,
    TransactionalProducer,
    by_topic,
    committed_values,
    describe,
    list_transactions,
    marker_request,
    markers_in,
    new_transactional,
    new_transactional_id,
)
from harness.waiting import wait_until

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.settings(
        {
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 20,
            "transaction.state.log.num.partitions": 3,
            "offsets.topic.num.partitions": 1,
        }
    ),
]
both_versions = pytest.mark.parametrize("version", [1, 2])
both_verdicts = pytest.mark.parametrize("committed", [True, False])


def markers(client, partition):
    return markers_in(client.read_batches(partition))


def members(description):
    return sorted((each.name, index) for each in description.topics for index in each.partitions)


def fenced_at(version, first_that_knows_it):
    return Error.PRODUCER_FENCED if version >= first_that_knows_it else Error.INVALID_PRODUCER_EPOCH


def finish(producer, committed):
    (producer.commit if committed else producer.abort)()


@both_versions
def test_a_transaction_shows_in_all_of_its_partitions_or_in_none(client, topic, version):
    producer = new_transactional(client, version=version)
    for value, committed in [(b"first", True), (b"dropped", False), (b"last", True)]:
        for each in topic:
            producer.send(each, value)
        assert all(value not in committed_values(client, each) for each in topic)
        succeeded(producer.end(committed))
    producer.wait_for_state("CompleteCommit")
    epochs = [0, 0, 0] if version == 1 else [1, 2, 3]
    for each in topic:
        assert committed_values(client, each) == [b"first", b"last"]
        assert markers(client, each) == list(
            zip(["commit", "abort", "commit"], epochs, strict=True)
        )


@pytest.mark.parametrize("version", InitProducerId.versions)
def test_each_new_producer_of_an_id_gets_the_next_epoch(client, version):
    first = new_transactional(client)
    second = TransactionalProducer(client, first.transactional_id)
    succeeded(second.init(version))
    assert (first.epoch, second.id, second.epoch) == (0, first.id, 1)
    assert new_transactional(client).id != first.id


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"transactional_id": ""}, Error.INVALID_REQUEST),
        ({"producer_id": 5}, Error.INVALID_REQUEST),
        ({"producer_epoch": 5}, Error.INVALID_REQUEST),
        ({"transaction_timeout_ms": 0}, Error.INVALID_TRANSACTION_TIMEOUT),
        ({"transaction_timeout_ms": 900_001}, Error.INVALID_TRANSACTION_TIMEOUT),
    ],
)
def test_a_bad_request_for_an_epoch_fences_nobody(client, fields, error):
    producer = new_transactional(client)
    reply = client.call(InitProducerId(**{"transactional_id": producer.transactional_id} | fields))
    assert (reply.error, reply.producer_id, reply.producer_epoch) == (error, -1, -1)
    assert producer.describe().producer_epoch == 0


@pytest.mark.parametrize("is_open", [False, True])
def test_a_producer_may_repeat_its_bump_until_the_next(client, partition, is_open):
    producer = new_transactional(client, version=1)
    if is_open:
        producer.send(partition, b"dropped")
    before = producer.twin()
    assert succeeded(producer.init()).producer_epoch == 1
    assert succeeded(before.twin().init()).producer_epoch == 1
    assert succeeded(producer.init()).producer_epoch == 2
    assert [before.init(each).error for each in (3, 4, 5)] == [fenced_at(v, 4) for v in (3, 4, 5)]
    producer.send(partition, b"kept")
    producer.commit()
    assert committed_values(client, partition) == [b"kept"]


@both_versions
def test_a_new_producer_aborts_the_open_transaction_of_the_old(client, partition, version):
    old = new_transactional(client, version=version)
    old.send(partition, b"dropped")
    new = new_transactional(client, old.transactional_id, version=version)
    assert (new.epoch, markers(client, partition)) == (2, [("abort", 1)])
    assert old.produce(partition, b"late").error == Error.INVALID_PRODUCER_EPOCH
    assert old.init().error == old.end(True).error == Error.PRODUCER_FENCED
    new.send(partition, b"kept")
    new.commit()
    assert committed_values(client, partition) == [b"kept"]


@pytest.mark.parametrize("fault", ["old epoch", "future epoch", "other producer", "unknown id"])
def test_a_fenced_or_unknown_producer_changes_nothing_at_any_version(client, topic, fault):
    producer = new_transactional(client, new_transactional(client).transactional_id, version=1)
    producer.send(topic[0], b"open")
    before, stranger = producer.describe(), producer.twin()
    stranger.epoch += {"old epoch": -1, "future epoch": 1}.get(fault, 0)
    stranger.id += fault == "other producer"
    stranger.transactional_id += "?" * (fault == "unknown id")

    def expected(version):
        return fenced_at(version, 2) if "epoch" in fault else Error.INVALID_PRODUCER_ID_MAPPING

    for version in range(4):
        assert stranger.add(topic[1], version=version) == [expected(version)]
    for version in AddOffsetsToTxn.versions:
        assert stranger.add_offsets("group", version).error == expected(version)
    for version in EndTxn.versions:
        assert {stranger.end(each, version).error for each in (True, False)} == {expected(version)}
    assert producer.describe() == before


@pytest.mark.differs_from_kafka("Kafka lets a fenced producer abort its successor's transaction")
def test_a_fenced_producer_that_asks_for_a_bump_aborts_nothing(client, partition):
    old = new_transactional(client)
    new = new_transactional(client, old.transactional_id)
    new.send(partition, b"kept")
    assert old.init().error == Error.PRODUCER_FENCED
    new.commit()
    assert committed_values(client, partition) == [b"kept"]


@both_versions
@both_verdicts
def test_a_verdict_may_be_repeated_but_not_reversed(broker, client, partition, version, committed):
    producer = new_transactional(client, version=version)
    producer.send(partition, b"x")
    retrier = producer.twin()
    retrier.client = broker.connect()
    first = succeeded(retrier.twin().end(committed))
    assert retrier.twin().end(committed) == first
    assert retrier.end(not committed).error == Error.INVALID_TXN_STATE
    assert len(markers(client, partition)) == 1


@both_verdicts
def test_a_delayed_end_cannot_end_the_next_transaction(client, partition, committed):
    producer = new_transactional(client)
    producer.send(partition, b"first")
    delayed = producer.twin()
    finish(producer, committed)
    producer.send(partition, b"second")
    assert delayed.end(committed).error == Error.PRODUCER_FENCED
    assert producer.describe().state == "Ongoing"


def test_with_nothing_open_only_version_2_may_abort(client, partition):
    producer = new_transactional(client)
    refused = [producer.end(True, 4), producer.end(False, 4), producer.end(True, 5)]
    assert {each.error for each in refused} == {Error.INVALID_TXN_STATE}
    producer.abort()
    producer.send(partition, b"x")
    producer.commit()
    assert producer.end(True).error == Error.INVALID_TXN_STATE
    producer.abort()
    assert (producer.epoch, markers(client, partition)) == (3, [("commit", 2)])


@pytest.mark.differs_from_kafka("Kafka answers CONCURRENT_TRANSACTIONS")
def test_a_request_right_after_an_end_waits_for_the_markers(client, partition):
    producer = new_transactional(client, version=1)

    def is_served_at_the_first_try():
        producer.send(partition, b"x")
        client.send(producer.end_request(True), producer.add_request(partition))
        ended, added = client.receive_all()
        return ended.error == added.partition.error == Error.NONE

    # A starved machine may outlast the broker's patience now and then.
    wait_until(lambda: all(is_served_at_the_first_try() for _ in range(5)), "five in a row")


def test_one_bad_partition_keeps_all_out(client, topic):
    producer = new_transactional(client, version=1)
    for bad, error in [
        (topic[4], Error.UNKNOWN_TOPIC_OR_PARTITION),
        (Topic("absent")[0], Error.UNKNOWN_TOPIC_OR_PARTITION),
        (Topic(STATE_TOPIC)[0], Error.TOPIC_AUTHORIZATION_FAILED),
    ]:
        assert set(producer.add(topic[0], bad)) == {Error.OPERATION_NOT_ATTEMPTED, error}
    assert producer.describe().state == "Empty"


@pytest.mark.parametrize("version", AddPartitionsToTxn.since(4))
def test_one_request_adds_to_or_verifies_several_transactions(client, topic, version):
    adder, verifier, fenced = [new_transactional(client, version=1) for _ in range(3)]
    assert verifier.add(topic[0]) == [Error.NONE]
    fenced.epoch += 1
    asked = [
        each.identity | {"verify_only": each is not adder, "topics": by_topic([topic[0], topic[1]])}
        for each in (adder, verifier, fenced)
    ]
    reply = succeeded(client.call(AddPartitionsToTxn(version, transactions=asked)))
    errors = {
        each.transactional_id: {part.index: part.error for part in each.all_partitions}
        for each in reply.transactions
    }
    assert errors == {
        adder.transactional_id: {0: Error.NONE, 1: Error.NONE},
        verifier.transactional_id: {0: Error.NONE, 1: Error.TRANSACTION_ABORTABLE},
        fenced.transactional_id: {0: Error.PRODUCER_FENCED, 1: Error.PRODUCER_FENCED},
    }
    assert members(adder.describe()) == [(topic.name, 0), (topic.name, 1)]
    assert members(verifier.describe()) == [(topic.name, 0)]


@both_versions
def test_a_description_follows_the_transaction(client, topic, version):
    producer = new_transactional(client, version=version, timeout_ms=77_000)
    idle = producer.describe()
    assert (idle.state, idle.timeout_ms, idle.start_time_ms) == ("Empty", 77_000, -1)
    producer.send(topic[2], b"x")
    producer.send_offsets(new_group(client), {topic[0]: 1})
    ongoing = producer.describe()
    assert (ongoing.state, ongoing.producer_id) == ("Ongoing", producer.id)
    assert members(ongoing) == [(OFFSETS_TOPIC, 0), (topic.name, 2)]
    producer.commit()
    done = producer.describe()
    assert (done.producer_epoch, done.topics) == (version - 1, [])
    assert done.start_time_ms == ongoing.start_time_ms > 0
    assert describe(client, "absent").error == Error.TRANSACTIONAL_ID_NOT_FOUND
    assert describe(client, "").error == Error.INVALID_REQUEST


@both_versions
def test_a_transaction_that_times_out_is_aborted_and_its_producer_can_go_on(
    client, partition, version
):
    producer = new_transactional(client, version=version, timeout_ms=1)
    producer.add(partition)  # whose answer may come after the timeout
    producer.wait_for_state("CompleteAbort")
    assert markers(client, partition) == [("abort", 1)]
    refusal = Error.PRODUCER_FENCED if version == 1 else Error.INVALID_TXN_STATE
    assert producer.end(True).error == refusal
    producer.timeout_ms = 60_000
    assert succeeded(producer.init()).producer_epoch == 1
    producer.send(partition, b"kept")
    producer.commit()
    assert committed_values(client, partition) == [b"kept"]


def test_a_deleted_topic_does_not_hold_up_its_transaction(client, topic, partition):
    producer = new_transactional(client)
    producer.send(topic[0], b"gone")
    producer.send(partition, b"kept")
    succeeded(client.call(delete_topics(topic.name)).topic)
    producer.commit()
    assert committed_values(client, partition) == [b"kept"]


def test_a_listing_obeys_every_filter(client, partition):
    prefix = new_transactional_id()
    idle, busy, done = [new_transactional(client, f"{prefix}-{end}") for end in ("a", "é", "cc")]
    busy.send(partition, b"x")
    done.abort()
    ours = [idle.id, busy.id, done.id]

    def listed(version=None, **filters):
        reply = succeeded(list_transactions(client, version, **{"producer_ids": ours} | filters))
        return {each.producer_id: each.state for each in reply.transactions}

    for version in ListTransactions.versions:
        assert listed(version) == {idle.id: "Empty", busy.id: "Ongoing", done.id: "CompleteAbort"}
    assert listed(producer_ids=[done.id, -5]).keys() == {done.id}
    assert listed(states=["Ongoing", "Empty"]).keys() == {idle.id, busy.id}
    assert listed(states=["ongoing"]) == {}
    assert list_transactions(client, states=["Dead", "x", "x"]).unknown_states == ["x"]
    # One that never began counts from the start of time.
    assert listed(duration_ms=3_600_000).keys() == {idle.id}
    wait_until(lambda: len(listed(duration_ms=1)) == 3, "a millisecond to pass")
    assert listed(producer_ids=[], pattern=f"{prefix}-.").keys() == {idle.id, busy.id}
    assert listed(pattern=prefix) == {} and len(listed(pattern="")) == 3
    for pattern in ("(", r"(a)\1"):
        assert list_transactions(client, pattern=pattern).error == Error.INVALID_REGULAR_EXPRESSION


@pytest.mark.differs_from_kafka("Kafka's RE2 never backtracks")
def test_a_pattern_that_backtracks_without_end_is_refused(client):
    new_transactional(client, "a" * 60 + "!b")
    assert list_transactions(client, pattern="(a|aa)+b").error == Error.INVALID_REGULAR_EXPRESSION


@pytest.mark.parametrize(
    "version",
    [
        pytest.param(0, marks=pytest.mark.differs_from_kafka("Kafka 4 has dropped it")),
        *WriteTxnMarkers.since(1),
    ],
)
def test_an_operator_can_abort_in_one_partition(client, topic, version):
    producer = new_transactional(client, new_transactional(client).transactional_id, version=1)
    producer.send(topic[0], b"stuck")

    def write(partition, **fields):
        request = marker_request(producer, partition, version=version, **fields)
        return client.call(request).markers[0].partition.error

    assert write(topic[4]) == Error.UNKNOWN_TOPIC_OR_PARTITION
    assert write(topic[0], producer_epoch=0) == Error.INVALID_PRODUCER_EPOCH
    assert markers(client, topic[0]) == []
    assert write(topic[0]) == Error.NONE
    assert markers(client, topic[0]) == [("abort", 1)]
    assert write(topic[0], coordinator_epoch=-1) == Error.TRANSACTION_COORDINATOR_FENCED


def test_librdkafka_commits_a_transaction(broker, client, topic):
    kcat, lines = Kcat(broker), [f"line {number}" for number in range(50)]
    transactional_id = new_transactional_id()
    new_transactional(client, transactional_id).send(topic[0], b"dropped")
    kcat.produce(topic.name, lines, "-X", f"transactional.id={transactional_id}")
    wait_until(lambda: describe(client, transactional_id).state == "CompleteCommit", "the markers")
    assert sorted(kcat.consume(topic.name, "-X", "isolation.level=read_committed")) == sorted(lines)
