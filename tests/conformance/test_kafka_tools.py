"""Kafka's own tools work unchanged, on the broker and on its files."""

import re

import pytest
from harness.batches import CODECS, Record
from harness.brokers import java
from harness.processes import run

pytestmark = pytest.mark.only("many")


@pytest.mark.parametrize("acks", ["all", "1"])
def test_producer_performance_writes_every_record(broker, client, topic, acks):
    report = run(
        *java("org.apache.kafka.tools.ProducerPerformance"),
        *("--bootstrap-server", broker.address, "--topic", topic.name),
        *("--num-records", 100_000, "--record-size", 100, "--throughput", -1),
        *("--command-property", f"acks={acks}"),
    ).stdout
    assert "100000 records sent" in report
    assert sum(client.end_offset(each) for each in topic) == 100_000


def assert_dumped(segments, values):
    done = run(
        *java("org.apache.kafka.tools.DumpLogSegments"),
        *("--deep-iteration", "--print-data-log", "--files", ",".join(map(str, segments))),
    )
    dumped = re.findall(r"^\| offset: (\d+) .* key: (\w+) payload: (.*)", done.stdout, re.MULTILINE)
    assert dumped == [(str(offset), "key", value) for offset, value in enumerate(values)]
    assert set(re.findall(r"isvalid: (\w+)", done.stdout)) == {"true"}
    assert not re.search("invalid bytes|Exception", done.stdout + done.stderr)
    # The tool counts from -1 in each file, so it says this of Kafka's later segments too.
    assert set(re.findall(r"(\S+) is followed by", done.stderr)) <= {"-1"}


def test_dump_log_segments_reads_rolled_and_cleanly_stopped_segments(own_broker):
    client = own_broker.start()
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    producer, values = client.new_producer(), []
    for codec in list(CODECS) * 8:
        texts = [f"{codec}-{len(values) + place}-".ljust(3000, "x") for place in range(100)]
        records = [Record(text.encode(), b"key") for text in texts]
        client.append(partition, producer.batch(*records, codec=codec))
        values += texts

    *rolled, active = own_broker.segments(partition)
    assert len(rolled) >= 2
    assert_dumped(rolled, values[: int(active.stem)])
    own_broker.stop()
    assert_dumped([*rolled, active], values)
