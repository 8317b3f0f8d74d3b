"""`millrace bench`, as a user runs it."""

import json
import signal
import subprocess

import pytest
from harness.apis import Metadata
from harness.brokers import BUILD
from harness.configs import TOPIC, Resource, outcome, replace_configs
from harness.kcat import Kcat
from harness.network import free_port
from harness.offset_apis import ListGroups
from harness.processes import TIED, run
from harness.transactions import list_transactions
from harness.waiting import PATIENCE_S, wait_until

MILLRACE = BUILD / "millrace"
WORKLOADS = ["unbatched", "keyed", "batched", "bulk", "fetch-small", "fetch-bulk", "latency"]
BRIEF = ["--duration=0.05", "--max-bytes=32M"]

pytestmark = pytest.mark.settings(
    {"group.initial.rebalance.delay.ms": 0, "log.cleaner.backoff.ms": 20}
)


def bench(address, *arguments, check=True):
    return run(MILLRACE, "-b", address, "bench", *arguments, check=check)


def topic_names(client):
    return {topic.name for topic in client.call(Metadata(topics=None)).topics} - {
        "__consumer_offsets",
        "__transaction_state",
    }


def result_of(broker, client, *arguments):
    """Runs one workload, which must leave no topic or group behind."""
    before = topic_names(client)
    (result,) = json.loads(bench(broker.address, "--json", *arguments).stdout)["results"]
    wait_until(lambda: topic_names(client) <= before, "the topics to go")
    groups = [listed.group for listed in client.call(ListGroups()).groups]
    assert not [group for group in groups if group.startswith("millrace-bench-")]
    return result


def expect_complaint(done, status, text):
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith("millrace: ") and text in done.stderr


def test_every_workload_runs_and_leaves_the_topics_as_they_were(broker, client, partition):
    before = topic_names(client)
    results = json.loads(bench(broker.address, "--json", *BRIEF).stdout)["results"]
    assert [result["workload"] for result in results] == WORKLOADS
    for result in results:
        assert 0 < result["records"] * result["shape"]["record_bytes"] < result["bytes"]
        assert result["mib_per_second"] == pytest.approx(
            result["bytes"] / 2**20 / result["seconds"]
        )
    latency = results[-1]
    assert latency["records"] == 100
    assert 0 < latency["p50_us"] <= latency["p99_us"] <= latency["max_us"]
    wait_until(lambda: topic_names(client) == before, "the topics to go")
    assert client.end_offset(partition) == 0


@pytest.mark.only("sockets", "one")
def test_the_table_has_a_row_for_each_workload_named(broker):
    lines = bench(broker.address, "latency", "batched", "--acks=all", *BRIEF).stdout.splitlines()
    assert lines[0] == f"Broker {broker.address}, acks=all, replicas=1"
    assert [line.split()[0] for line in lines[2:5]] == ["workload", "latency", "batched"]


@pytest.mark.only("sockets", "one")
def test_options_reshape_a_workload_and_the_byte_cap_ends_it(broker):
    shape = ["--partitions=3", "--record-bytes=1K", "--batch-bytes=4K", "--connections=2"]
    done = bench(broker.address, "batched", "--json", "--duration=1000", "--max-bytes=1M", *shape)
    (result,) = json.loads(done.stdout)["results"]
    assert result["records"] == 3 * result["requests"]
    assert 2**20 - 4 * 4096 < result["bytes"] < 2**20


@pytest.mark.only("sockets", "many")
def test_commits_take_another_shape_and_the_byte_cap_ends_them(broker, client):
    shape = ["--connections=4", "--groups=2", "--in-flight=3", "--partitions-per-commit=4"]
    result = result_of(broker, client, "commits", "--duration=1000", "--max-bytes=100K", *shape)
    assert (result["shape"]["groups"], result["requests"], result["records"]) == (2, 100, 400)


@pytest.mark.only("sockets", "many")
@pytest.mark.parametrize("workload", ["group-classic", "group-consumer"])
@pytest.mark.parametrize("partitions", [5, 30])
def test_a_group_settles_with_fewer_or_more_partitions_than_members(
    broker, client, workload, partitions
):
    shape = ["--members=9", f"--partitions={partitions}", "--heartbeat-ms=10"]
    assert result_of(broker, client, workload, *shape)["requests"] >= 9


@pytest.mark.only("sockets", "many")
def test_each_new_partition_takes_a_write(broker, client):
    assert result_of(broker, client, "partitions", "--partitions=20")["records"] == 20


@pytest.mark.only("sockets", "many")
def test_transactions_commit_until_the_byte_cap_ends_them(broker, client):
    shape = ["--connections=3", "--partitions=2", "--record-bytes=1K", "--batch-bytes=3K"]
    result = result_of(broker, client, "transactions", "--duration=1000", "--max-bytes=64K", *shape)
    assert (result["shape"]["acks"], result["requests"], result["records"]) == ("all", 28, 56)


@pytest.mark.only("sockets", "many")
def test_a_kept_topic_has_a_batch_of_each_producer_id(broker, client):
    shape = ["--ids=20", "--connections=3", "--partitions=1"]
    done = bench(broker.address, "producer-ids", "--json", "--keep", *shape)
    (result,) = json.loads(done.stdout)["results"]
    assert result["requests"] == 20
    kept = Kcat(broker).consume(result["kept_topic"], "-f", "%o\n")
    assert kept == [str(offset) for offset in range(21)]


@pytest.mark.only("sockets", "many")
def test_a_log_is_filled_and_compacted(broker, client):
    result = result_of(broker, client, "compaction", "--log-bytes=2M")
    assert 1.8 * 2**20 < result["bytes"] <= 2 * 2**20


@pytest.mark.only("sockets", "many")
def test_writes_are_timed_during_commits_and_a_compaction(broker, client):
    result = result_of(broker, client, "busy-p99", "--log-bytes=2M")
    assert result["records"] > 0
    assert 0 < result["p50_us"] <= result["p99_us"] <= result["max_us"]


@pytest.mark.only("sockets", "one")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_and_removes_its_topic(broker, client, number):
    before = topic_names(client)
    command = [*TIED, MILLRACE, "bench", "-b", broker.address, "latency", "--duration=60"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: topic_names(client) - before, "the run's topic")
        process.send_signal(number)
        _, complaint = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, complaint) == (-number, "millrace: latency: interrupted\n")
    wait_until(lambda: topic_names(client) <= before, "the topic to go")


@pytest.mark.only("sockets", "one")
def test_the_brokers_refusal_is_passed_on(broker):
    done = bench(broker.address, "batched", "--topic-config=max.message.bytes=1000", check=False)
    expect_complaint(done, 1, "refused Produce with error 10 (MESSAGE_TOO_LARGE)")


@pytest.mark.only("sockets", "one")
@pytest.mark.differs_from_kafka("Kafka gives no reason")
def test_the_brokers_reason_for_refusing_a_producer_is_passed_on(broker, client):
    before = topic_names(client)
    command = [*TIED, MILLRACE, "bench", "-b", broker.address, "transactions", "--duration=60"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        (name,) = wait_until(lambda: topic_names(client) - before, "the run's topic")
        wait_until(lambda: list_transactions(client, pattern=f"{name}-0").transactions, "an id")
        outcome(client, replace_configs(Resource(TOPIC, name), {"max.message.bytes": 100}))
        _, complaint = process.communicate(timeout=PATIENCE_S)
    assert "(MESSAGE_TOO_LARGE): the batch is larger than max.message.bytes" in complaint


def test_a_refused_connection_names_the_address():
    address = f"127.0.0.1:{free_port()}"
    expect_complaint(bench(address, check=False), 1, f"cannot connect to {address}")


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["bulky"], 'unknown workload "bulky"'),
        (["--nonsense"], "--nonsense"),
        (["--duration=soon"], '--duration: "soon" is not a number of seconds'),
        (["--duration=nan"], "--duration"),
        (["--acks=0"], '--acks: "0" is not 1 or all'),
        (["--partitions=0"], '--partitions: "0" is not a whole number from 1'),
        (["--max-bytes=99999999999G"], "--max-bytes"),
        (["bulk", "--max-bytes=1M"], "raise --max-bytes"),
        (["keyed", "--record-bytes=4"], "lower --key-bytes"),
        (["keyed", "--batch-bytes=4M"], "over the limit of 100 MiB"),
        (["latency", "--partitions=2"], "--partitions changes none of the workloads"),
        (["commits", "--partitions-per-commit=17"], "raise --partitions"),
        (["--topic-config=retention.ms"], "is not KEY=VALUE"),
        (["-b", "127.0.0.1"], "is not HOST:PORT"),
    ],
)
def test_a_bad_argument_is_named(arguments, text):
    expect_complaint(bench(f"127.0.0.1:{free_port()}", *arguments, check=False), 2, text)


def test_the_command_describes_itself():
    assert run(MILLRACE, "--version").stdout.startswith("millrace 0.")
    assert "bench" in run(MILLRACE, "--help").stdout
    described = run(MILLRACE, "bench", "--help").stdout
    assert all(name in described for name in WORKLOADS)
    expect_complaint(run(MILLRACE, "bunch", check=False), 2, 'unknown command "bunch"')
