"""Kafka's TransactionsCommand works unchanged, and its formatter reads __transaction_state."""

import json

import pytest
from harness.brokers import java
from harness.client import succeeded
from harness.errors import Error
from harness.processes import run
from harness.transactions import (
    STATE_TOPIC,
    committed_values,
    markers_in,
    new_transactional,
)

pytestmark = pytest.mark.only("sockets", "many")

ONE_SHARD = {"transaction.state.log.num.partitions": 1}


def command(broker, *arguments):
    """The rows of the table that it prints."""
    tool = java("org.apache.kafka.tools.TransactionsCommand")
    output = run(*tool, "--bootstrap-server", broker.address, *arguments).stdout
    lines = [[cell.strip() for cell in line.split("\t")] for line in output.splitlines()]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]


def test_an_open_transaction_is_listed_described_and_terminated(broker, client, partition):
    producer = new_transactional(client)
    name = producer.transactional_id
    producer.send(partition, b"dropped")

    (row,) = command(broker, "list", "--transactional-id-pattern", name)
    assert (row["ProducerId"], row["TransactionState"]) == (str(producer.id), "Ongoing")
    (row,) = command(broker, "describe", "--transactional-id", name)
    assert row["TopicPartitions"] == f"{partition.topic.name}-0"
    assert row["TransactionTimeoutMs"] == "60000"

    command(broker, "forceTerminateTransaction", "--transactionalId", name)
    assert markers_in(client.read_batches(partition)) == [("abort", 1)]
    assert producer.end(True).error == Error.PRODUCER_FENCED


def test_a_hanging_transaction_is_found_and_aborted(own_broker):
    client = own_broker.start(ONE_SHARD | {"transaction.partition.verification.enable": False})
    partition = client.create_topic(name="orders")[0]
    sound, careless = new_transactional(client), new_transactional(client, version=1)
    sound.send(partition, b"before")
    succeeded(careless.produce(partition, b"hanging"))
    sound.send(partition, b"after")

    (row,) = command(own_broker, "find-hanging", "--topic=orders", "--max-transaction-timeout=0")
    assert (row["ProducerId"], row["StartOffset"]) == (str(careless.id), "1")
    sound.commit()
    assert committed_values(client, partition) == [b"before"]
    command(own_broker, "abort", "--topic=orders", "--partition=0", "--start-offset=1")
    assert committed_values(client, partition) == [b"before", b"after"]


def test_kafkas_formatter_reads_each_step(own_broker):
    client = own_broker.start(ONE_SHARD)
    topic = client.create_topic(2, name="orders")
    producer = new_transactional(client, "writer")
    producer.send(topic[1], b"x")
    producer.commit()

    output = run(
        *java("org.apache.kafka.tools.consumer.ConsoleConsumer"),
        *("--bootstrap-server", own_broker.address, "--topic", STATE_TOPIC),
        *("--partition=0", "--offset=earliest", "--max-messages=4"),
        "--formatter=org.apache.kafka.tools.consumer.TransactionLogMessageFormatter",
    ).stdout
    records = json.loads(f"[{output.replace('}{', '},{')}]")
    assert {each["key"]["data"]["transactionalId"] for each in records} == {"writer"}
    values = [each["value"]["data"] for each in records]
    assert {each["producerId"] for each in values} == {producer.id}
    steps = [(each["transactionStatus"], each["producerEpoch"]) for each in values]
    assert steps == [("Empty", 0), ("Ongoing", 0), ("PrepareCommit", 1), ("CompleteCommit", 1)]
    members = [{"topic": "orders", "partitionIds": [1]}]
    assert [each["transactionPartitions"] for each in values] == [None, members, members, []]
    assert values[2]["clientTransactionVersion"] == 2
