"""Transactions of both versions begin, write, commit offsets and end, and are looked into."""

from collections import Counter
from dataclasses import dataclass, field, replace

from harness import calls
from harness.apis import Fetch, FindCoordinator, InitProducerId, ListOffsets, Produce
from harness.batches import TRANSACTIONAL, batch
from harness.offset_apis import OffsetFetch
from harness.offsets import fetch_request
from harness.transaction_apis import (
    AddOffsetsToTxn,
    AddPartitionsToTxn,
    DescribeProducers,
    DescribeTransactions,
    EndTxn,
    ListTransactions,
    TxnOffsetCommit,
    WriteTxnMarkers,
)
from harness.transactions import TRANSACTION_KEY, by_topic

from differential import offsets, records
from differential.game import move

LONGEST_TIMEOUT_MS = 900_000
STRANGER = 10**9
STATES = ["Empty", "Ongoing", "CompleteCommit", "CompleteAbort", "PrepareCommit", "Dead", "odd"]
# The first version of each call that speaks transaction version 2.
SECOND_SINCE = {Produce: 12, TxnOffsetCommit: 5, EndTxn: 5}


@dataclass
class Writer:
    """What a transactional producer knows of itself. `version` is that of its transactions."""

    name: str
    version: int
    id: int = -1
    epoch: int = -1
    sequences: Counter = field(default_factory=Counter)

    @property
    def identity(self):
        return {
            "transactional_id": self.name,
            "producer_id": self.id,
            "producer_epoch": self.epoch,
        }

    def adopt(self, reply):
        granted = reply.producer_id, reply.producer_epoch
        if not reply.error and granted not in [(-1, -1), (self.id, self.epoch)]:
            self.id, self.epoch = granted
            self.sequences.clear()


class Writers(list):
    def __init__(self, game):
        super().__init__(new_writer(game, f"t{at}", 1 + at % 2) for at in range(4))


def new_writer(game, word, version):
    writer = Writer(game.name(word), version)
    writer.adopt(game.play(init_request(writer)))
    return writer


def init_request(writer, version=None, timeout_ms=LONGEST_TIMEOUT_MS):
    return InitProducerId(version, transaction_timeout_ms=timeout_ms, **writer.identity)


def any_writer(game):
    return game.pick(*game.memory(Writers))


def any_name(game):
    return game.usually(any_writer(game).name, game.name("never"), "")


def claim(game, writer):
    """Who a request says it is from: mostly the writer itself."""
    return replace(
        writer,
        name=game.usually(writer.name, any_name(game), game.name("never"), odds=0.04),
        id=game.usually(writer.id, any_writer(game).id, STRANGER, odds=0.04),
        epoch=game.usually(writer.epoch, max(0, writer.epoch - 1), writer.epoch + 1, odds=0.1),
    )


def claim_unverified(game, writer):
    """For a marker, which no coordinator checks. A later epoch in a log would have it refuse the
    transaction's own marker, which leaves Kafka's coordinator stuck."""
    older = replace(writer, epoch=max(0, writer.epoch - 1))
    return game.usually(replace(writer), older, replace(writer, id=STRANGER + 1), odds=0.3)


def speaker(game, api, since=0):
    """A version of the call, and a writer that would send it."""
    version = game.version(api, since)
    spoken = 2 if version >= SECOND_SINCE[api] else 1
    if spoken == 1 and game.chance(0.4):
        version, spoken = game.pick(*(v for v in api.versions if v >= SECOND_SINCE[api])), 2
    return version, game.pick(*(each for each in game.memory(Writers) if each.version == spoken))


def add_request(writer, partitions, version=3):
    return AddPartitionsToTxn(version, topics=by_topic(partitions), **writer.identity)


def produce_request(writer, partition, version, sequence, attributes=TRANSACTIONAL, count=1):
    header = {"producer_epoch": writer.epoch, "base_sequence": sequence, "attributes": attributes}

    def numbered(translate):
        producer_id = translate("producer_id", writer.id)
        return batch(*[b"v"] * count, timestamp=records.PAST_MS, producer_id=producer_id, **header)

    return calls.produce({partition: numbered}, version=version, transactional_id=writer.name)


@move(FindCoordinator, times=7)
def find_transaction_coordinator(game):
    fields = {"key": any_name(game), "keys": game.some(lambda: any_name(game))}
    game.play(FindCoordinator(game.version(FindCoordinator), key_type=TRANSACTION_KEY, **fields))


@move(InitProducerId, times=18)
def init(game):
    writer = any_writer(game)
    who = game.pick(claim(game, writer), replace(writer, id=-1, epoch=-1))
    # Kafka alone lets a fenced producer abort what is open.
    (known,) = game.play(DescribeTransactions(transactional_ids=[who.name])).transactions
    if known.state == "Ongoing" and who.id != -1:
        who.id, who.epoch = known.producer_id, known.producer_epoch
    timeout_ms = game.usually(LONGEST_TIMEOUT_MS, 0, -1, LONGEST_TIMEOUT_MS + 1)
    reply = game.insist(init_request(who, game.version(InitProducerId), timeout_ms))
    for each in game.memory(Writers):
        if each.name == who.name:
            each.adopt(reply)


@move(AddPartitionsToTxn, times=24)
def add_partitions(game):
    def one(writer):
        fields = {"topics": by_topic(game.partitions()), "verify_only": game.chance(0.5)}
        return claim(game, writer).identity | fields

    writers = [each for each in game.memory(Writers) if each.version == 1]
    request = add_request(claim(game, game.pick(*writers)), game.partitions())
    named = {each["transactional_id"]: each for each in map(one, writers[: game.pick(1, 2)])}
    request.fields["transactions"] = list(named.values())
    game.play(replace(request, version=game.version(AddPartitionsToTxn)))


@move(AddOffsetsToTxn, times=10, also_in=offsets.WITH_MEMBERS)
def add_offsets(game):
    who, version = claim(game, any_writer(game)), game.version(AddOffsetsToTxn)
    game.play(AddOffsetsToTxn(version, group=offsets.group_name(game), **who.identity))


@move(Produce, times=80)
def produce_in_transaction(game):
    version, writer = speaker(game, Produce, records.FIRST_SERVED_PRODUCE)
    partition, count = (
        game.usually(game.live_topic()[0], game.partition(), odds=0.4),
        game.pick(1, 3),
    )
    if writer.version == 1 and game.chance(0.8):
        game.play(add_request(writer, [partition]))
    who = claim(game, writer)
    who.name = game.usually(who.name, None, odds=0.02)
    is_true = (who.id, who.epoch) == (writer.id, writer.epoch)
    # Kafka holds a low sequence against later batches, unless it comes within a transaction.
    sequence = writer.sequences[partition] + (game.usually(0, 1) if is_true else 1000)
    reply = game.play(produce_request(who, partition, version, sequence, count=count))
    if reply.partition.error or not is_true:
        return
    writer.sequences[partition] = sequence + count
    if game.chance(0.2):
        game.play(produce_request(who, partition, version, game.pick(sequence, 0), count=count))
    if game.chance(0.05):
        game.play(produce_request(who, partition, version, sequence + count, attributes=0))


@move(TxnOffsetCommit, times=42, also_in=offsets.WITH_MEMBERS)
def commit_offsets(game):
    version, writer = speaker(game, TxnOffsetCommit)
    member, who = offsets.claimant(game), claim(game, writer)
    # Kafka goes by the producer id alone once it knows that one.
    if (who.name, who.id) != (writer.name, writer.id):
        who.id = STRANGER
    if writer.version == 1 and game.chance(0.8):
        game.play(AddOffsetsToTxn(group=member.group, **writer.identity))
    fields = {"metadata": game.pick(None, "", "note"), "leader_epoch": game.pick(-1, 0, 5)}
    wanted = {each: {"offset": game.random.randrange(100)} | fields for each in game.partitions()}
    request = TxnOffsetCommit(
        version,
        group=member.group,
        member=member.id,
        instance=member.instance_id,
        generation=member.epoch,
        topics=calls.nest(wanted),
        **who.identity,
    )
    game.play(request)


@move(EndTxn, times=48, also_in=offsets.WITH_MEMBERS)
def end(game):
    version, writer = speaker(game, EndTxn)
    request = EndTxn(version, committed=game.chance(0.6), **claim(game, writer).identity)
    for _ in range(game.usually(1, 2, odds=0.3)):
        reply = game.play(request)
        game.settle_transactions()
        if request.fields["transactional_id"] == writer.name:
            writer.adopt(reply)
        verdict = game.pick(request.fields["committed"], game.chance(0.5))
        request = replace(request, fields=request.fields | {"committed": verdict})


@move(WriteTxnMarkers, times=9)
def write_markers(game):
    who = claim_unverified(game, any_writer(game))
    marker = {
        "producer_id": who.id,
        "producer_epoch": who.epoch,
        "committed": game.chance(0.3),
        "topics": by_topic(game.partitions() or [game.partition()]),
        "coordinator_epoch": game.pick(0, 0, -1),
        "transaction_version": game.pick(0, 1, 2),
    }
    game.play(WriteTxnMarkers(game.version(WriteTxnMarkers, since=1), markers=[marker]))


@move(DescribeProducers, times=18)
def describe_producers(game):
    game.play(DescribeProducers(topics=by_topic(game.partitions())))


@move(DescribeTransactions, times=24)
def describe_transactions(game):
    game.play(DescribeTransactions(transactional_ids=game.some(lambda: any_name(game))))


@move(ListTransactions, times=18)
def list_transactions(game):
    request = ListTransactions(
        game.version(ListTransactions),
        states=game.pick([], game.some(lambda: game.pick(*STATES))),
        producer_ids=game.pick([], game.some(lambda: claim(game, any_writer(game)).id)),
        duration_ms=game.usually(-1, 10**9, -5, odds=0.2),
        pattern=game.pick(None, "", ".*t[01]", "t0", "[", game.name(".+")),
    )
    game.play(request)


@move(Fetch, ListOffsets, times=45)
def read(game):
    partitions, level = game.partitions(), game.usually(calls.READ_COMMITTED, 0, odds=0.25)
    times = {each: game.usually(calls.LATEST, calls.EARLIEST, 0, odds=0.3) for each in partitions}
    version = game.version(ListOffsets)
    game.play(calls.list_offsets(times, version=version, isolation_level=level))
    starts = {each: game.pick(0, game.random.randrange(20)) for each in partitions}
    game.play(calls.fetch(starts, version=game.version(Fetch), isolation_level=level, min_bytes=0))


@move(OffsetFetch, times=24)
def fetch_stable_offsets(game):
    partitions = game.pick(None, game.partitions(), list(game.live_topic()))
    request = fetch_request(offsets.group_name(game), partitions, game.version(OffsetFetch, 7))
    request.fields["require_stable"] = game.chance(0.8)
    game.play(request)
