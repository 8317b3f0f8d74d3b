"""What goes into a kept data folder, and what a broker shows of one."""

import hashlib

from harness import classic, consumer_groups
from harness.apis import Metadata
from harness.batches import CODECS, Record, batch
from harness.calls import delete_topics
from harness.cleaning import PROMPT, make_gaps, read_over_gaps, start_offset
from harness.client import succeeded
from harness.configs import CLUSTER, NODE, own_values, resource_of, set_configs
from harness.offsets import committed, listed, store, wait_for_coordinator
from harness.topic_calls import delete_records
from harness.transactions import committed_values, describe, new_transactional

FOREVER_MS = 2**31 - 1
SETTINGS = {
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "transaction.max.timeout.ms": FOREVER_MS,
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.session.timeout.ms": 3_600_000,
    "group.consumer.max.session.timeout.ms": 3_600_000,
}
TRANSACTIONAL_IDS = ["first-version", "second-version", "open"]
TIMESTAMP = 1_700_000_000_000


def _write_records(client, partition):
    producer = client.new_producer()
    for codec in CODECS:
        records = [Record(codec.encode() * 9, b"key", headers=((b"name", b"value"),)), Record(None)]
        client.append(partition, producer.batch(*records, codec=codec, timestamp=TIMESTAMP))


def _run_transactions(client, partition):
    for version, name in enumerate(TRANSACTIONAL_IDS[:2], 1):
        producer = new_transactional(client, name, version=version)
        producer.send(partition, b"committed")
        producer.send_offsets("copier", {partition: version})
        producer.commit()
        producer.send(partition, b"aborted")
        producer.send_offsets("copier", {partition: 99})
        producer.abort()


def fill(broker):
    """Some of everything below a checkpoint and some above. Leaves the broker running."""
    client = wait_for_coordinator(broker.start(SETTINGS | PROMPT))
    set_configs(client, CLUSTER, {"log.retention.ms": -1})
    set_configs(client, NODE, {"message.max.bytes": 2_000_000})
    records = client.create_topic(3, {"segment.bytes": 1 << 20}, name="records")
    transactions = client.create_topic(name="transactions")[0]
    make_gaps(client, CODECS, name="compacted")
    for each in (records[0], records[1]):
        _write_records(client, each)
    succeeded(client.call(delete_records({records[1]: 3})).partition)
    _run_transactions(client, transactions)

    client = wait_for_coordinator(broker.restart())
    client.append(client.create_topic(name="deleted")[0], batch(b"gone"))
    succeeded(client.call(delete_topics("deleted")).topic)
    store(client, "plain", {records[0]: 4, records[1]: 5}, metadata="note", leader_epoch=0)
    classic.Group(broker).of(1, session_timeout_ms=1_800_000)
    group = consumer_groups.Group(broker)
    group.join(records)
    group.settle(records)
    _run_transactions(client, transactions)
    producer = new_transactional(client, "open", timeout_ms=FOREVER_MS)
    producer.send(transactions, b"open")
    producer.send_offsets("copier", {transactions: 7})
    _write_records(client, records[0])
    return client


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def _observe_partition(client, partition):
    start = start_offset(client, partition)
    batches = list(read_over_gaps(client, partition, start))
    return {
        "offsets": f"{start}-{client.end_offset(partition)}",
        "last_stable": client.fetch(partition, start).last_stable_offset,
        "batches": " ".join(f"{each.base_offset}:{_digest(each.data)}" for each in batches),
    }


def _observe_topic(client, topic):
    return {
        "id": str(topic.id),
        "settings": own_values(client, resource_of(topic)),
        "partitions": [_observe_partition(client, each) for each in topic],
    }


def _observe_group(client, group):
    offsets = committed(client, group.group)
    return {
        "kind": f"{group.type} {group.protocol_type} {group.state}",
        "offsets": {f"{topic}-{index}": offset for (topic, index), offset in offsets.items()},
    }


def _observe_transaction(found):
    return f"{found.state} {found.producer_id} {found.producer_epoch} {found.timeout_ms}"


def observe(client):
    """All that clients can see, as JSON would have it."""
    wait_for_coordinator(client)
    cluster = client.call(Metadata(topics=None))
    names = [each.name for each in cluster.topics if not each.name.startswith("__")]
    read = committed_values(client, client.describe("transactions")[0])
    return {
        "cluster": cluster.cluster_id,
        "settings": [own_values(client, each) for each in (CLUSTER, NODE)],
        "topics": {name: _observe_topic(client, client.describe(name)) for name in names},
        "read_committed": [each.decode() for each in read],
        "groups": {name: _observe_group(client, each) for name, each in listed(client).items()},
        "transactions": {
            name: _observe_transaction(describe(client, name)) for name in TRANSACTIONAL_IDS
        },
    }
