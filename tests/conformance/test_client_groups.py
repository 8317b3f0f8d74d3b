"""Kafka's Java client, the newest librdkafka, sarama and kafkajs consume in groups."""

import itertools
import json
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from harness.batches import batch, now_ms
from harness.brokers import ROOT, java
from harness.classic import Group
from harness.consumers import (
    QUICK_CLIENT,
    QUICK_LIBRDKAFKA,
    SETTINGS,
    Consumers,
    Process,
    consume_through_changes,
    on_consumer_protocol,
)
from harness.load import in_background
from harness.offsets import OFFSETS_TOPIC
from harness.processes import run
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")

SOURCES = Path(__file__).parent / "clients"
BUILT = ROOT / "build/clients"
ASSIGNORS = {
    "range": "RangeAssignor",
    "roundrobin": "RoundRobinAssignor",
    "sticky": "StickyAssignor",
    "cooperative-sticky": "CooperativeStickyAssignor",
}
# Put before the name of one of the broker's assignors, it chooses the consumer protocol.
REMOTE = "remote-"


@pytest.fixture(scope="module")
def jvm():
    """Gives a command to JavaMembers.java, and waits until it has been carried out."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(java(SOURCES / "JavaMembers.java"), text=True, **pipes) as process:

        def command(*words):
            print(*words, file=process.stdin, flush=True)
            assert process.stdout.readline(), "the JVM has gone"

        yield command


@pytest.fixture
def java_member(own_broker, jvm):
    class JavaMember:
        def __init__(self, output, group, topics, assignor="range", *settings):
            self.output = output
            settings = [*QUICK_CLIENT, "fetch.max.wait.ms=50", *settings]
            if assignor.startswith(REMOTE):
                choice = f"group.remote.assignor={assignor.removeprefix(REMOTE)}"
                settings = on_consumer_protocol([*settings, choice])
            else:
                strategy = f"org.apache.kafka.clients.consumer.{ASSIGNORS[assignor]}"
                settings.append(f"partition.assignment.strategy={strategy}")
            # A client that bootstraps again forgets its topics, and then asks for a rebalance.
            settings.append("metadata.recovery.strategy=none")
            jvm("start", output, own_broker.address, group, topics, *settings)

        def stop(self):
            jvm("stop", self.output)

        discard = stop

    return JavaMember


@pytest.mark.parametrize("assignor", ASSIGNORS)
def test_java_consumes_with_each_assignor(own_broker, java_member, assignor):
    assert consume_through_changes(own_broker, java_member, assignor) == assignor


def test_java_members_subscribe_to_different_topics(own_broker, java_member):
    own_broker.start(SETTINGS)
    with Consumers(own_broker, java_member) as consumers:
        first, shared, last = (consumers.new_topic(2) for _ in range(3))
        consumers.start("a", f"{first},{shared}")
        consumers.start("b", f"{shared},{last}")
        topics = {name: sorted(topic for topic, _ in own) for name, own in consumers.feed().items()}
        assert topics == {"a": sorted([first, first, shared]), "b": sorted([shared, last, last])}


@pytest.mark.parametrize("assignor", ["range", f"{REMOTE}uniform"])
def test_static_java_members_restart_without_a_rebalance(own_broker, java_member, assignor):
    own_broker.start(SETTINGS)
    with Consumers(own_broker, java_member) as consumers:
        topic = consumers.new_topic(4)
        for name in "ab":
            consumers.start(name, topic, assignor, f"group.instance.id={name}")
        owned, rebalance_count = consumers.feed(), consumers.rebalance_count
        for name in "ab":
            consumers.stop(name)
            consumers.group.restart("kill")
            consumers.start(name, topic, assignor, f"group.instance.id={name}")
            assert consumers.feed() == owned
        assert consumers.rebalance_count == rebalance_count


@pytest.mark.parametrize("assignor", ["roundrobin", "cooperative-sticky"])
def test_the_newest_librdkafka_consumes_in_a_group(own_broker, assignor):
    def launch(output, group, topic):
        program = [sys.executable, SOURCES / "librdkafka_member.py"]
        settings = [*QUICK_LIBRDKAFKA, f"partition.assignment.strategy={assignor}"]
        return Process(output, [*program, own_broker.address, group, topic, *settings])

    assert consume_through_changes(own_broker, launch) == assignor


@pytest.mark.parametrize("assignor", ["uniform", "range"])
def test_java_consumes_on_the_consumer_protocol(own_broker, java_member, assignor):
    assert consume_through_changes(own_broker, java_member, REMOTE + assignor) == assignor


def test_java_subscribes_by_a_pattern_that_the_broker_matches(own_broker, java_member):
    own_broker.start(SETTINGS)
    with Consumers(own_broker, java_member) as consumers:
        consumers.new_topic(2, "orders-1")
        consumers.group.client.create_topic(name="orders-1x")
        for name in "ab":
            consumers.start(name, r"^orders-\d", f"{REMOTE}uniform")
        consumers.feed()
        consumers.new_topic(4, "orders-2")
        assert [len(each) for each in consumers.feed().values()] == [3, 3]


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
def test_java_rolls_to_the_consumer_protocol_and_back_under_traffic(
    own_broker, java_member, assignor
):
    client = own_broker.start(SETTINGS)
    numbers, written = itertools.count(), set()
    with Consumers(own_broker, java_member) as consumers:
        topic = consumers.new_topic(6)

        def write(partitions):
            for partition in partitions:
                value = str(next(numbers))
                client.append(partition, batch(value.encode()))
                written.add(value)

        def keep_up(load):
            load.wait_until(consumers.is_settled, "each member to have its share")
            so_far = written.copy()
            load.wait_until(lambda: so_far <= consumers.read().keys(), "every record to be read")
            return consumers.describe().type

        with in_background(write, [consumers.partitions]) as load:
            for name in "abc":
                consumers.start(name, topic, assignor)
            types = [keep_up(load)]
            for choice, name in itertools.product([f"{REMOTE}uniform", assignor], "abc"):
                consumers.stop(name)
                consumers.start(name, topic, choice)
                types.append(keep_up(load))
        assert types == ["classic", *["consumer"] * 5, "classic"]
        wait_until(lambda: consumers.read().keys() == written, "the last records to be read")


def test_the_newest_librdkafka_consumes_on_the_consumer_protocol(own_broker):
    def launch(output, group, topic):
        program = [sys.executable, SOURCES / "librdkafka_member.py"]
        settings = on_consumer_protocol(QUICK_LIBRDKAFKA)
        return Process(output, [*program, own_broker.address, group, topic, *settings])

    assert consume_through_changes(own_broker, launch) == "uniform"


def test_sarama_consumes_in_a_group(own_broker):
    def launch(output, group, topic):
        return Process(output, [BUILT / "sarama", own_broker.address, group, topic])

    assert consume_through_changes(own_broker, launch, stays_joined=False) == "range"


def test_kafkajs_consumes_in_a_group(own_broker):
    def launch(output, group, topic):
        node = ["env", f"NODE_PATH={BUILT}/kafkajs/node_modules", "node"]
        return Process(output, [*node, SOURCES / "member.js", own_broker.address, group, topic])

    assert consume_through_changes(own_broker, launch, stays_joined=False) == "RoundRobinAssigner"


def test_kafkas_formatter_reads_a_groups_record(own_broker):
    own_broker.start(SETTINGS | {"offsets.topic.num.partitions": 1})
    group = Group(own_broker)
    (member,) = group.of(1, instance_id="i", session_timeout_ms=50_000)
    printed = run(
        *java("org.apache.kafka.tools.consumer.ConsoleConsumer"),
        *("--bootstrap-server", own_broker.address, "--topic", OFFSETS_TOPIC, "--from-beginning"),
        *("--formatter", "org.apache.kafka.tools.consumer.GroupMetadataMessageFormatter"),
        *("--max-messages", 1),
    )
    record = json.loads(printed.stdout)
    assert record["key"]["data"] == {"group": group.name}
    value = record["value"]["data"]
    assert abs(value.pop("currentStateTimestamp") - now_ms()) < 120_000
    assert value == {
        "protocolType": "consumer",
        "generation": 1,
        "protocol": "range",
        "leader": member.id,
        "members": [
            {
                "memberId": member.id,
                "groupInstanceId": "i",
                "clientId": "a",
                "clientHost": "/127.0.0.1",
                "rebalanceTimeout": 60_000,
                "sessionTimeout": 50_000,
                "subscription": b64encode(b"range").decode(),
                "assignment": b64encode(b"a").decode(),
            }
        ],
    }
