"""Kafka's commands for topics, offsets and log folders work unchanged."""

import json
import re

import pytest
from harness.batches import batch
from harness.brokers import java
from harness.calls import EARLIEST
from harness.client import new_name
from harness.processes import run
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")


def tool(broker, name, *arguments):
    command = java(f"org.apache.kafka.tools.{name}")
    return run(*command, "--bootstrap-server", broker.address, *arguments).stdout


def test_topic_command_takes_a_topic_through_its_life(broker, client):
    def topics(*arguments):
        return tool(broker, "TopicCommand", *arguments)

    name = new_name()
    created = topics(
        "--create", "--topic", name, "--partitions", 2, "--config", "retention.ms=5000"
    )
    assert f"Created topic {name}." in created
    topics("--alter", "--topic", name, "--partitions", 5)
    assert name in topics("--list").split()
    described = topics("--describe", "--topic", name, "--partition-size-limit-per-response", 2)
    assert re.search(
        r"PartitionCount: 5\s+ReplicationFactor: 1\s+Configs: .*retention.ms=5000", described
    )
    assert re.findall(r"Partition: (\d)\s+Leader: 1\s+Replicas: 1\s+Isr: 1", described) == list(
        "01234"
    )
    topics("--delete", "--topic", name)
    wait_until(lambda: not client.describe(name), "the topic to go")


def test_records_are_deleted_and_get_offset_shell_shows_it(broker, client, topic, tmp_path):
    def offsets(time):
        lines = tool(broker, "GetOffsetShell", "--topic", topic.name, "--time", time).split()
        return [int(line.rpartition(":")[2]) for line in lines]

    for each in topic:
        client.append(each, batch(*[b"x"] * (each.index + 2)))
    cuts = [
        {"topic": topic.name, "partition": index, "offset": offset}
        for index, offset in [(1, 2), (3, -1)]
    ]
    file = tmp_path / "cuts.json"
    file.write_text(json.dumps({"version": 1, "partitions": cuts}))
    report = tool(broker, "DeleteRecordsCommand", "--offset-json-file", file)
    assert sorted(re.findall(r"-(\d)\s+low_watermark: (\d+)", report)) == [("1", "2"), ("3", "5")]
    assert offsets(EARLIEST) == [0, 2, 0, 5]
    assert offsets("latest") == [2, 3, 4, 5]


def test_log_dirs_command_shows_each_folder(own_broker):
    folders = [str(own_broker.data / name) for name in "ab"]
    client = own_broker.start({"log.dirs": ",".join(folders)})
    topic, records = client.create_topic(2, name="t"), batch(bytes(1000))
    client.append(topic[1], records)
    report = tool(own_broker, "LogDirsCommand", "--describe", "--topic-list", "t")
    (node,) = json.loads(report.splitlines()[-1])["brokers"]
    assert {
        folder["logDir"]: [(each["partition"], each["size"]) for each in folder["partitions"]]
        for folder in node["logDirs"]
    } == {folders[0]: [("t-0", 0)], folders[1]: [("t-1", len(records))]}
