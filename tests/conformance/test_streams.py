"""A Kafka Streams word count is exact, though the broker and the application are killed."""

import os
import random
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness.batches import batch
from harness.brokers import compiled
from harness.calls import EARLIEST
from harness.processes import run
from harness.waiting import wait_until
from history.workload import PROGRESS_PATIENCE_S, SETTINGS, seed_of_run

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.timeout(400)]

KILLS = ["broker", "application", "broker", "both", "broker"]
STREAMS = {
    "application.id": "count",
    "processing.guarantee": "exactly_once_v2",
    # Without a cache, every word that is counted gives an update.
    "statestore.cache.max.bytes": 0,
    "commit.interval.ms": 200,
    "repartition.purge.interval.ms": 200,
    "group.instance.id": "only",
    "heartbeat.interval.ms": 100,
    "reconnect.backoff.max.ms": 100,
    "retry.backoff.ms": 20,
}


class Application:
    def __init__(self, broker, folder):
        settings = STREAMS | {"bootstrap.servers": broker.address, "state.dir": folder / "state"}
        *java, main_class = compiled(Path(__file__).parent / "WordCount.java", folder)
        self._command = [*java, "--enable-native-access=ALL-UNNAMED", main_class]
        self._command += [f"{key}={value}" for key, value in settings.items()]
        # A JVM that is killed leaves its copy of RocksDB behind.
        self._environment = os.environ | {"ROCKSDB_SHAREDLIB_DIR": str(folder)}

    def start(self):
        self._process = subprocess.Popen(self._command, env=self._environment)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def wait_until(self, condition, what):
        def holds():
            assert self._process.poll() is None, "the application has failed"
            return condition()

        wait_until(holds, what, PROGRESS_PATIENCE_S)


@pytest.fixture
def application(own_broker, tmp_path):
    client = own_broker.start(SETTINGS)
    for name in ("lines", "counts"):
        client.create_topic(3, name=name)
    started = Application(own_broker, tmp_path)
    started.start()
    yield started
    started.kill()


def updates(broker, isolation):
    """Each word's counts, in the order in which they were published."""
    options = ["-X", f"isolation.level={isolation}", "-X", "fetch.wait.max.ms=10"]
    done = run("kcat", "-b", broker.address, "-Ceq", "-t", "counts", "-f", "%k %s\n", *options)
    found = defaultdict(list)
    for word, count in map(str.split, done.stdout.splitlines()):
        found[word].append(int(count))
    return found


def total(found):
    return sum(map(len, found.values()))


def size(client, name):
    return sum(map(client.end_offset, client.describe(name)))


def test_counts_are_exact_across_kills(own_broker, application):
    chance, sent, client = random.Random(seed_of_run(3)), Counter(), own_broker.connect()
    vocabulary = [f"word{number}" for number in range(200)]

    def feed():
        for partition in client.describe("lines"):
            lines = [chance.choices(vocabulary, k=5) for _ in range(10)]
            client.append(partition, batch(*(" ".join(line).encode() for line in lines)))
            sent.update(word for line in lines for word in line)

    def wait_for_more_output():
        before = size(client, "counts")
        feed()
        application.wait_until(lambda: size(client, "counts") > before, "more output")

    def has_output_in_doubt():
        wait_for_more_output()
        return any(
            part.last_stable_offset < part.high_watermark
            for part in map(client.fetch, client.describe("counts"))
        )

    for victim in KILLS:
        settled = total(updates(own_broker, "read_committed"))
        feed()
        application.wait_until(
            lambda settled=settled: total(updates(own_broker, "read_committed")) > settled,
            "a commit",
        )
        application.wait_until(has_output_in_doubt, "an open transaction")
        if victim != "broker":
            application.kill()
        if victim != "application":
            client = own_broker.restart("kill")
        if victim != "broker":
            application.start()

    feed()
    application.wait_until(
        lambda: total(updates(own_broker, "read_committed")) >= sent.total(), "the last counts"
    )
    repartition = client.describe("count-words-repartition")
    application.wait_until(
        lambda: all(client.list_offset(each, EARLIEST).offset > 0 for each in repartition),
        "the repartition topic to be purged",
    )
    expected = {word: list(range(1, count + 1)) for word, count in sent.items()}
    assert updates(own_broker, "read_committed") == expected
    assert size(client, "count-totals-changelog") >= sent.total()
    assert total(updates(own_broker, "read_uncommitted")) > sent.total(), "nothing was aborted"
