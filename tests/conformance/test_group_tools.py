"""Kafka's ConsumerGroupCommand, ConsoleConsumer and ConsumerPerformance work unchanged.

A JVM takes a second or two to start, so each command is about a group of either protocol at once.
"""

import re
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from harness.batches import batch, now_ms
from harness.brokers import java
from harness.consumers import SETTINGS, Process
from harness.offsets import committed, listed, new_group
from harness.processes import run
from harness.waiting import wait_until

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.settings(SETTINGS)]

PROTOCOLS = ["classic", "consumer"]
RECORDS_A_PARTITION = 10
FIRST_TIME_MS = now_ms() - 60_000


@pytest.fixture
def topic(client):
    """Two partitions, whose records are a second apart."""
    topic = client.create_topic(2)
    for partition in topic:
        for offset in range(RECORDS_A_PARTITION):
            value = f"{partition.index}:{offset}".encode()
            client.append(partition, batch(value, timestamp=FIRST_TIME_MS + 1000 * offset))
    return topic


@pytest.fixture
def groups(client):
    """{group id: protocol}"""
    return {new_group(client): protocol for protocol in PROTOCOLS}


@pytest.fixture
def tool(broker):
    def command_line(name):
        return [*java(f"org.apache.kafka.tools.{name}"), "--bootstrap-server", broker.address]

    return command_line


@pytest.fixture
def group_command(tool, groups):
    def output_of(*arguments, about=groups):
        named = [word for each in about for word in ("--group", each)]
        done = run(*tool("consumer.group.ConsumerGroupCommand"), *named, *arguments, check=False)
        return done.stdout

    return output_of


def table(output, *columns):
    """Those columns of the rows of every table in the output, sorted."""
    rows, heading = [], []
    for words in map(str.split, re.sub(r" +\(", "(", output).splitlines()):
        if not words or words[0] in ("GROUP", "TOPIC"):
            heading = words
        elif heading:
            row = dict(zip(heading, words, strict=True))
            rows.append(tuple(row[each] for each in columns))
    assert rows, output
    return sorted(rows)


def all_are_at(client, groups, topic, offset):
    wanted = {(topic.name, each.index): offset for each in topic}
    return all(committed(client, each) == wanted for each in groups)


def test_console_consumers_read_and_their_groups_are_shown(
    client, topic, groups, tool, group_command, tmp_path
):
    with ExitStack() as stack:
        for group, protocol in groups.items():
            settings = f"group.protocol={protocol}", f"client.id={protocol}-reader"
            command = [*tool("consumer.ConsoleConsumer"), "--topic", topic.name, "--from-beginning"]
            for each in (*settings, "auto.commit.interval.ms=100"):
                command += ["--command-property", each]
            stack.callback(Process(tmp_path / group, [*command, "--group", group]).discard)
        wait_until(lambda: all_are_at(client, groups, topic, RECORDS_A_PARTITION), "the commits")
        values = [f"{each.index}:{at}" for each in topic for at in range(RECORDS_A_PARTITION)]
        for group in groups:
            printed = (tmp_path / group).read_text().splitlines()
            assert sorted(each for each in printed if each[:1].isdigit()) == values

        shown = table(
            group_command("--list", "--state", "--type", about=[]), "GROUP", "TYPE", "STATE"
        )
        assert {(group, kind.title(), "Stable") for group, kind in groups.items()} <= set(shown)

        columns = "GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LAG", "HOST", "CLIENT-ID"
        assert table(group_command("--describe"), *columns) == sorted(
            (group, topic.name, str(each.index), "10", "0", "/127.0.0.1", f"{protocol}-reader")
            for group, protocol in groups.items()
            for each in topic
        )
        members = group_command("--describe", "--members", "--verbose")
        assert table(members, "GROUP", "#PARTITIONS", "CURRENT-ASSIGNMENT") == sorted(
            (group, "2", f"{topic.name}:0,1") for group in groups
        )
        assignors = {"classic": "range", "consumer": "uniform"}
        columns = "GROUP", "ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"
        assert table(group_command("--describe", "--state"), *columns) == sorted(
            (group, assignors[protocol], "Stable", "1") for group, protocol in groups.items()
        )

        assert group_command("--delete").count("GroupNotEmptyException") == len(groups)
        assert groups.keys() <= listed(client).keys()


def test_consumer_performance_reads_all_and_its_groups_are_reset_and_deleted(
    client, topic, groups, tool, group_command
):
    total = 2 * RECORDS_A_PARTITION
    for group, protocol in groups.items():
        report = run(
            *tool("ConsumerPerformance"),
            *("--topic", topic.name, "--group", group, "--num-records", total),
            *("--command-property", f"group.protocol={protocol}"),
        ).stdout
        heading, figures = (each.split(", ") for each in report.splitlines()[-2:])
        assert figures[heading.index("data.consumed.in.nMsg")] == str(total)
    assert all_are_at(client, groups, topic, RECORDS_A_PARTITION)
    assert {group: listed(client)[group].type for group in groups} == groups

    between_3_and_4 = datetime.fromtimestamp(FIRST_TIME_MS / 1000 + 3.5, UTC)
    for mode, offset in [
        (["--to-earliest"], 0),
        (["--to-datetime", between_3_and_4.isoformat(timespec="milliseconds")], 4),
        (["--shift-by", 3], 7),
        (["--to-offset", 99], RECORDS_A_PARTITION),
    ]:
        output = group_command("--reset-offsets", "--topic", topic.name, *mode, "--execute")
        assert all_are_at(client, groups, topic, offset), output

    for group in groups:
        output = group_command("--delete-offsets", "--topic", f"{topic.name}:0", about=[group])
        assert committed(client, group) == {(topic.name, 1): RECORDS_A_PARTITION}, output

    assert "was successful" in group_command("--delete")
    assert not groups.keys() & listed(client).keys()
