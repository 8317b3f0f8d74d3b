"""Backup and restore, with the very commands of docs/operations.md."""

import os
import re
import shutil
import signal

import pytest
from harness.batches import batch
from harness.brokers import BUILD, ROOT
from harness.cleaning import records_of
from harness.configs import own_values, resource_of
from harness.offsets import committed, new_group, store, wait_for_coordinator
from harness.probes import threads
from harness.processes import run
from harness.waiting import wait_until

pytestmark = pytest.mark.only("sockets", "many")


def follow(heading, data, backup):
    text = (ROOT / "docs" / "operations.md").read_text().partition(f"\n## {heading}\n")[2]
    commands = re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]
    variables = [f"DATA={data}", f"BACKUP={backup}", f"PATH={BUILD}:{os.environ['PATH']}"]
    run("env", *variables, "sh", "-ec", commands)


def back_up_stopped(broker, backup):
    broker.stop()
    follow("Backup", broker.data, backup)
    broker.start()


def back_up_a_snapshot(broker, backup):
    """The files of a frozen process are as a snapshot has them."""

    def is_frozen(thread):
        with open(f"/proc/{broker.pid}/task/{thread}/status") as status:
            return "(stopped)" in status.read()

    broker.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: all(map(is_frozen, threads(broker))), "the broker to freeze")
        follow("Backup", broker.data, backup)
    finally:
        broker.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("back_up", [back_up_stopped, back_up_a_snapshot])
def test_a_restore_brings_back_the_moment_of_the_backup(own_broker, back_up):
    client = own_broker.start({"offsets.topic.num.partitions": 1})
    topic, group = client.create_topic(2, {"retention.ms": 123_456_789}), new_group(client)
    records = client.new_producer().batch(b"saved")
    client.append(topic[1], records)
    store(client, group, {topic[1]: 1})
    backup, restored = own_broker.folder / "backup.tar", own_broker.folder / "elsewhere"
    back_up(own_broker, backup)
    client = own_broker.connect()
    client.append(topic[1], batch(b"later"))
    later = client.create_topic()
    own_broker.kill()
    shutil.rmtree(own_broker.data)

    follow("Restore", restored, backup)
    client = wait_for_coordinator(own_broker.start({"log.dirs": restored}))
    assert (client.describe(topic.name), client.describe(later.name)) == (topic, None)
    assert own_values(client, resource_of(topic)) == {"retention.ms": "123456789"}
    assert committed(client, group) == {(topic.name, 1): 1}
    assert client.append(topic[1], records, batch(b"new")) == [0, 1]
    assert client.read_values(topic[1]) == [b"saved", b"new"]


def test_one_partition_is_restored_with_a_gap(own_broker):
    client = own_broker.start()
    partition, backup = client.create_topic()[0], own_broker.folder / "backup.tar"
    client.append(partition, batch(b"saved"))
    back_up_stopped(own_broker, backup)
    own_broker.connect().append(partition, batch(b"later", b"later"))
    own_broker.stop()

    folder = own_broker.partition_folder(partition)
    shutil.rmtree(folder)
    run("tar", "--extract", "--file", backup, "--directory", own_broker.data, f"./{folder.name}")
    assert "millrace repair" in own_broker.refusal()
    run(BUILD / "millrace", "repair", "--apply", own_broker.data)
    client = own_broker.start()
    assert client.append(partition, batch(b"new")) == [3]
    assert [each.value for each in records_of(client, partition)] == [b"saved", b"new"]
