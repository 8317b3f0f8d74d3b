"""Kafka's own decoder reads a consumer group's records."""

import json

import pytest
from harness.brokers import java
from harness.consumer_groups import PROMPT_GROUPS, Group
from harness.offsets import log_of
from harness.processes import run


@pytest.mark.only("sockets", "many")
def test_kafkas_decoder_reads_each_kind_of_record(own_broker):
    client = own_broker.start(PROMPT_GROUPS | {"offsets.topic.num.partitions": 1})
    group, topic = Group(own_broker), client.create_topic(2, name="t")
    first = group.join(pattern="t.*", instance_id="i", rack="r", assignor="range")
    second = group.join_classic(topic)
    first.wait_to_revoke()
    (segment,) = own_broker.segments(log_of(client))
    own_broker.stop()

    dump = run(
        *java("org.apache.kafka.tools.DumpLogSegments"), "--offsets-decoder", "--files", segment
    )
    latest = {}
    for line in dump.stdout.splitlines():
        key, _, value = line.partition(" key: ")[2].partition(" payload: ")
        if key:
            key = json.loads(key)
            assert key["data"]["groupId"] == group.name
            latest[int(key["type"]), key["data"].get("memberId")] = json.loads(value)["data"]

    assert latest[3, None]["epoch"] == latest[6, None]["assignmentEpoch"] == 3
    assert latest[16, None]["topics"] == ["t"]
    assert latest[5, first.id] == {
        "instanceId": "i",
        "rackId": "r",
        "clientId": "harness",
        "clientHost": "/127.0.0.1",
        "subscribedTopicNames": [],
        "subscribedTopicRegex": "t.*",
        "rebalanceTimeoutMs": 60_000,
        "serverAssignor": "range",
    }
    terms = latest[5, second.id]["classicMemberMetadata"]
    assert (terms["sessionTimeoutMs"], terms["supportedProtocols"][0]["name"]) == (60_000, "range")
    assert latest[7, second.id]["topicPartitions"][0]["partitions"] == [1]
    progress = latest[8, first.id]
    assert (progress["memberEpoch"], progress["state"]) == (2, 1)
    (kept,), (going,) = progress["assignedPartitions"], progress["partitionsPendingRevocation"]
    assert (kept["partitions"], kept["assignmentEpochs"], going["partitions"]) == ([0], [2], [1])
