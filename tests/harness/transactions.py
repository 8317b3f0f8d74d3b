"""A transactional producer on the raw client, in either version of Kafka's transactions.

    producer = new_transactional(client, version=1)
    producer.send(partition, b"a", b"b")
    producer.send_offsets(group, {source: 7})
    producer.commit()

In version 1 the client adds each partition before it writes there. In version 2 the broker does,
and every end bumps the epoch.
"""

import copy
import itertools
from collections import Counter

from harness import calls
from harness.apis import FindCoordinator, InitProducerId
from harness.batches import CONTROL, TRANSACTIONAL, batch, batches_in
from harness.client import succeeded
from harness.errors import Error
from harness.transaction_apis import (
    AddOffsetsToTxn,
    AddPartitionsToTxn,
    DescribeTransactions,
    EndTxn,
    ListTransactions,
    TxnOffsetCommit,
    WriteTxnMarkers,
)
from harness.waiting import wait_until

STATE_TOPIC = "__transaction_state"
GROUP_KEY, TRANSACTION_KEY = 0, 1
# What a client answers by trying again.
PASSING = {
    Error.CONCURRENT_TRANSACTIONS,
    Error.COORDINATOR_LOAD_IN_PROGRESS,
    Error.COORDINATOR_NOT_AVAILABLE,
    Error.NOT_COORDINATOR,
    Error.NOT_ENOUGH_REPLICAS,
}
# For each version of transactions, the version of a request that speaks it.
PRODUCE_VERSION = {1: 11, 2: 12}
END_VERSION = {1: 4, 2: 5}
OFFSET_COMMIT_VERSION = {1: 4, 2: 5}

_numbers = itertools.count(1)


def new_transactional_id():
    return f"transactional-{next(_numbers)}"


def patiently(ask):
    """Repeats `ask` while what it returns, or any item of that list, has a passing error."""

    def attempt():
        answer = ask()
        parts = answer if isinstance(answer, list) else [answer]
        return not any(part.error in PASSING for part in parts) and [answer]

    return wait_until(attempt, "the transaction coordinator")[0]


def find_coordinator(client, key, key_type=TRANSACTION_KEY):
    request = FindCoordinator(3, key=key, key_type=key_type)
    return succeeded(patiently(lambda: client.call(request)))


def describe(client, transactional_id):
    request = DescribeTransactions(transactional_ids=[transactional_id])
    return patiently(lambda: client.call(request).transactions[0])


def by_topic(partitions):
    """Partitions as the calls of transactions list them."""
    groups = itertools.groupby(partitions, lambda each: each.topic.name)
    return [{"name": name, "partitions": [each.index for each in group]} for name, group in groups]


def markers_in(batches):
    """The verdict and the producer's epoch of each marker, as in ("commit", 1)."""
    return [
        ("commit" if each.records[0].key[3] else "abort", each.producer_epoch)
        for each in batches
        if each.attributes & CONTROL
    ]


class TransactionalProducer:
    """After a restart of the broker, give it a new `client`."""

    def __init__(self, client, transactional_id=None, version=2, timeout_ms=60_000):
        self.client = client
        self.transactional_id = transactional_id or new_transactional_id()
        self.version = version
        self.timeout_ms = timeout_ms
        self.id = self.epoch = -1
        self.sequences = Counter()

    def twin(self):
        """A copy that keeps this id and epoch: a zombie, or the sender of a delayed request."""
        twin = copy.copy(self)
        twin.sequences = self.sequences.copy()
        return twin

    @property
    def identity(self):
        return {
            "transactional_id": self.transactional_id,
            "producer_id": self.id,
            "producer_epoch": self.epoch,
        }

    def adopt(self, reply):
        """Takes the id and epoch that a reply grants, if it does."""
        granted = (reply.producer_id, reply.producer_epoch)
        if reply.error == Error.NONE and granted not in [(-1, -1), (self.id, self.epoch)]:
            self.id, self.epoch = granted
            self.sequences.clear()
        return reply

    # These build a request, and change nothing.

    def init_request(self, version=None):
        """Once the producer has an id, this asks for a bump of its epoch."""
        return InitProducerId(version, transaction_timeout_ms=self.timeout_ms, **self.identity)

    def add_request(self, *partitions, version=3):
        return AddPartitionsToTxn(version, topics=by_topic(partitions), **self.identity)

    def add_offsets_request(self, group, version=None):
        return AddOffsetsToTxn(version, group=group, **self.identity)

    def batch(self, partition, *records):
        numbers = {"producer_id": self.id, "producer_epoch": self.epoch}
        sequence = self.sequences[partition]
        return batch(*records, attributes=TRANSACTIONAL, base_sequence=sequence, **numbers)

    def produce_request(self, partition, *records, version=None):
        return calls.produce(
            {partition: self.batch(partition, *records)},
            version=version or PRODUCE_VERSION[self.version],
            transactional_id=self.transactional_id,
        )

    def offsets_request(self, group, offset_by_partition, version=None, **fields):
        wanted = {each: {"offset": offset} for each, offset in offset_by_partition.items()}
        version = OFFSET_COMMIT_VERSION[self.version] if version is None else version
        topics = calls.nest(wanted)
        return TxnOffsetCommit(version, group=group, topics=topics, **self.identity, **fields)

    def end_request(self, committed, version=None):
        version = END_VERSION[self.version] if version is None else version
        return EndTxn(version, committed=committed, **self.identity)

    # These send one, again while the error is a passing one, and return the answer, error or not.

    def init(self, version=None):
        return self.adopt(patiently(lambda: self.client.call(self.init_request(version))))

    def add(self, *partitions, version=3):
        """The error of each partition."""
        request = self.add_request(*partitions, version=version)
        return [each.error for each in patiently(lambda: self.client.call(request).all_partitions)]

    def add_offsets(self, group, version=None):
        return patiently(lambda: self.client.call(self.add_offsets_request(group, version)))

    def produce(self, partition, *records, version=None):
        request = self.produce_request(partition, *records, version=version)
        part = patiently(lambda: self.client.call(request).partition)
        if part.error == Error.NONE:
            self.sequences[partition] += len(records)
        return part

    def commit_offsets(self, group, offset_by_partition, **fields):
        """The error of each partition."""
        request = self.offsets_request(group, offset_by_partition, **fields)
        return [each.error for each in patiently(lambda: self.client.call(request).all_partitions)]

    def end(self, committed, version=None):
        request = self.end_request(committed, version)
        return self.adopt(patiently(lambda: self.client.call(request)))

    def describe(self):
        return describe(self.client, self.transactional_id)

    # The rest do what a client does, and insist on success.

    def send(self, partition, *records):
        """Returns the base offset."""
        if self.version == 1:
            assert self.add(partition) == [Error.NONE]
        return succeeded(self.produce(partition, *records)).base_offset

    def send_offsets(self, group, offset_by_partition, **fields):
        find_coordinator(self.client, group, GROUP_KEY)
        if self.version == 1:
            succeeded(self.add_offsets(group))
        assert set(self.commit_offsets(group, offset_by_partition, **fields)) == {Error.NONE}

    def commit(self):
        """Also waits for the markers, as does `abort`."""
        succeeded(self.end(True))
        self.wait_for_state("CompleteCommit")

    def abort(self):
        succeeded(self.end(False))
        self.wait_for_state("CompleteAbort")

    def wait_for_state(self, state):
        wait_until(lambda: self.describe().state == state, f"{self.transactional_id} to be {state}")


def new_transactional(client, transactional_id=None, **options):
    """A producer that has its id and epoch. It fences any other with that transactional id."""
    producer = TransactionalProducer(client, transactional_id, **options)
    find_coordinator(client, producer.transactional_id)
    succeeded(producer.init())
    return producer


def list_transactions(client, version=None, **filters):
    return patiently(lambda: client.call(ListTransactions(version, **filters)))


def marker_request(producer, *partitions, committed=False, version=1, **fields):
    """What an operator's tool sends."""
    marker = {"producer_id": producer.id, "producer_epoch": producer.epoch, "committed": committed}
    return WriteTxnMarkers(version, markers=[marker | {"topics": by_topic(partitions)} | fields])


def committed_values(client, partition):
    """What a read_committed consumer gets of a short log."""
    part = succeeded(client.fetch(partition, isolation_level=calls.READ_COMMITTED))
    aborts = {(each.producer_id, each.first_offset) for each in part.aborted or []}
    aborting, values = set(), []
    for each in batches_in(part.records):
        if (each.producer_id, each.base_offset) in aborts:
            aborting.add(each.producer_id)
        if each.attributes & CONTROL:
            aborting.discard(each.producer_id)
        elif each.producer_id not in aborting:
            values += [record.value for record in each.records]
    return values
