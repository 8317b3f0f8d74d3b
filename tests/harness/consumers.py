"""Real clients as the members of a group, and what each client library must get through."""

import itertools
import subprocess
from collections import Counter, namedtuple

from harness.batches import batch
from harness.classic import QUICK_GROUPS, Group, assigned_partitions
from harness.consumer_group_apis import ConsumerGroupDescribe
from harness.consumer_groups import timing
from harness.offsets import committed
from harness.processes import TIED
from harness.waiting import PATIENCE_S, wait_until

SETTINGS = QUICK_GROUPS | timing(heartbeat_ms=100) | {"offsets.topic.num.partitions": 2}

# A client's own waits, cut short. Java and librdkafka agree on these names.
QUICK_CLIENT = [
    "auto.offset.reset=earliest",
    "auto.commit.interval.ms=100",
    "heartbeat.interval.ms=100",
    "reconnect.backoff.max.ms=100",
]
QUICK_LIBRDKAFKA = [*QUICK_CLIENT, "fetch.wait.max.ms=50", "fetch.error.backoff.ms=50"]

Picture = namedtuple("Picture", "type state assignor shares")


def on_consumer_protocol(settings):
    """Clients refuse a heartbeat interval of their own then."""
    return ["group.protocol=consumer", *(each for each in settings if "heartbeat" not in each)]


class Process:
    """A member that is a process: it prints each value that it reads, and leaves on SIGTERM."""

    def __init__(self, output_path, command):
        with output_path.open("ab") as output:
            self._process = subprocess.Popen(
                [*TIED, *map(str, command)], stdin=subprocess.DEVNULL, stdout=output
            )

    def stop(self):
        self._process.terminate()
        assert self._process.wait(PATIENCE_S) == 0

    def discard(self):
        self._process.kill()
        self._process.wait()


class Consumers:
    """A group of real clients. `launch(output_path, group_name, ...)` starts one, like Process.
    Without `commits_often` they may commit only when they give a partition up."""

    def __init__(self, broker, launch, commits_often=True):
        self._commits_often = commits_often
        self._ends = {}
        self.group = Group(broker)
        self.partitions = []
        self._launch = launch
        self._running = {}
        self._written = {}
        self._numbers = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self._running.values():
            member.discard()

    def new_topic(self, partition_count, name=None):
        topic = self.group.client.create_topic(partition_count, name=name)
        self.partitions += topic
        return topic.name

    def _path(self, name):
        return self.group.broker.folder / f"{self.group.name}-{name}.values"

    def start(self, name, *arguments):
        self._path(name).touch()
        self._running[name] = self._launch(self._path(name), self.group.name, *arguments)

    def stop(self, name):
        self._running[name].stop()
        del self._running[name]

    def describe(self):
        """A group of either protocol."""
        (told,) = self.group.client.call(ConsumerGroupDescribe(groups=[self.group.name])).groups
        if told.error:
            told = self.group.describe()
            shares = [assigned_partitions(each.assignment) for each in told.members]
            return Picture("classic", told.state, told.protocol, shares)
        shares = [
            {(topic.name, at) for topic in each.assignment.topics for at in topic.partitions}
            for each in told.members
        ]
        return Picture("consumer", told.state, told.assignor, shares)

    def is_settled(self):
        """The members' shares, if each has one and together they have every partition."""
        _, state, _, shares = self.describe()
        every = [(each.topic.name, each.index) for each in self.partitions]
        return (
            state == "Stable"
            and len(shares) == len(self._running)
            and all(shares)
            and sorted(itertools.chain(*shares)) == sorted(every)
            and shares
        )

    def feed(self):
        """Waits until every member has a share, writes to each partition, and checks that its
        owner alone reads that and commits. Returns {member: its (topic name, index) pairs}."""
        shares = wait_until(self.is_settled, "each member to have its share")
        fresh = {}
        for partition in self.partitions:
            key, value = (partition.topic.name, partition.index), f"v{next(self._numbers)}"
            (offset,) = self.group.client.append(partition, batch(value.encode()), acks=1)
            fresh[value], self._ends[key] = key, offset + 1
        self._written |= fresh
        if self._commits_often:
            self.wait_for_commits()

        wait_until(lambda: len(self.read()) >= len(self._written), "the values to be printed")
        assert self.read() == Counter(list(self._written))
        owned = {
            name: {fresh[value] for value in self._path(name).read_text().split() if value in fresh}
            for name in self._running
        }
        assert sorted(map(sorted, owned.values())) == sorted(map(sorted, shares))
        return owned

    def read(self):
        """How often each value has been read, by any member."""
        paths = self.group.broker.folder.glob(self._path("*").name)
        return Counter(value for path in paths for value in path.read_text().split())

    def wait_for_commits(self):
        group = self.group
        wait_until(lambda: committed(group.client, group.name) == self._ends, "the commits")

    @property
    def rebalance_count(self):
        return self.group.broker.log.count(f"group {self.group.name} rebalances")


def consume_through_changes(broker, launch, *arguments, stays_joined=True, commits_often=True):
    """Members come and go and the broker is killed, and each record is read once. `stays_joined` is
    false for a client that joins again whenever it loses its coordinator."""
    broker.start(SETTINGS)
    with Consumers(broker, launch, commits_often) as consumers:
        topic = consumers.new_topic(6)
        consumers.start("a", topic, *arguments)
        # Alone at first: librdkafka rewinds later if a rebalance interrupts its auto.offset.reset.
        consumers.feed()
        consumers.start("b", topic, *arguments)
        consumers.start("c", topic, *arguments)
        owned, rebalance_count = consumers.feed(), consumers.rebalance_count
        assert [len(each) for each in owned.values()] == [2, 2, 2]

        consumers.group.restart("kill")
        if stays_joined:
            assert consumers.feed() == owned
            assert consumers.rebalance_count == rebalance_count
        else:
            consumers.feed()

        consumers.stop("a")
        consumers.feed()
        protocol = consumers.describe().assignor
        consumers.stop("b")
        consumers.stop("c")
        consumers.wait_for_commits()
        wait_until(lambda: consumers.describe().state == "Empty", "the group to be empty")
        return protocol
