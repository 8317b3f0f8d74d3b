"""Kafka's ConfigCommand works unchanged."""

import re

import pytest
from harness.brokers import java
from harness.configs import CLUSTER, NODE, own_values, resource_of, wait_for_values
from harness.processes import run
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")


@pytest.fixture
def command(broker):
    def config_command(*arguments, **options):
        tool = [*java("org.apache.kafka.tools.ConfigCommand"), "--bootstrap-server", broker.address]
        return run(*tool, *arguments, **options)

    return config_command


def shown(done):
    """{name: (value, synonyms)}"""
    lines = re.findall(
        r"^  (\S+?)=(\S*) sensitive=\w+ synonyms=\{(.*)\}", done.stdout, re.MULTILINE
    )
    return {name: (value, synonyms) for name, value, synonyms in lines}


def test_it_alters_and_describes_a_topic(client, command):
    topic = client.create_topic(configs={"segment.ms": 5000})
    added = "retention.bytes=9000,cleanup.policy=[compact,delete]"
    command(
        "--topic", topic.name, "--alter", "--add-config", added, "--delete-config", "segment.ms"
    )
    values = {"retention.bytes": 9000, "cleanup.policy": "compact,delete"}
    wait_for_values(client, resource_of(topic), values)

    every_topic = command("--entity-type", "topics", "--describe")
    assert f"Dynamic configs for topic {topic.name} are:\n  cleanup.policy=" in every_topic.stdout
    everything = shown(command("--topic", topic.name, "--describe", "--all"))
    assert everything["retention.bytes"] == (
        "9000",
        "DYNAMIC_TOPIC_CONFIG:retention.bytes=9000, DEFAULT_CONFIG:log.retention.bytes=-1",
    )
    assert everything["segment.ms"][0] == "604800000"


def test_it_alters_and_describes_the_node_and_the_cluster(broker, client, command):
    name = "log.index.interval.bytes"
    command("--broker-defaults", "--alter", "--add-config", f"{name}=5000")
    command("--broker", 1, "--alter", "--add-config", f"{name}=6000")
    wait_for_values(client, NODE, {name: 6000})

    assert shown(command("--broker-defaults", "--describe"))[name][0] == "5000"
    everything = shown(command("--broker", 1, "--describe", "--all"))
    assert everything[name] == (
        "6000",
        f"DYNAMIC_BROKER_CONFIG:{name}=6000, DYNAMIC_DEFAULT_BROKER_CONFIG:{name}=5000, "
        f"DEFAULT_CONFIG:{name}=4096",
    )
    assert everything["log.dirs"][0] == str(broker.data)

    command("--broker", 1, "--alter", "--delete-config", name)
    command("--broker-defaults", "--alter", "--delete-config", name)
    wait_until(lambda: name not in own_values(client, CLUSTER), "the default to go")
    assert own_values(client, NODE) == {}


def test_it_says_why_a_change_is_refused(command):
    done = command("--broker", 1, "--alter", "--add-config", "num.partitions=2", check=False)
    assert done.returncode == 1
    assert re.search("InvalidRequestException: .*num.partitions", done.stdout + done.stderr)
