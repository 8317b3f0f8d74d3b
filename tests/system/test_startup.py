"""The command line, listeners, and the starts that must be refused."""

import re
import shutil
import signal
import socket

import pytest
from harness.batches import batch
from harness.brokers import BUILD, READY
from harness.calls import metadata
from harness.client import Client
from harness.kcat import Kcat
from harness.network import free_port
from harness.probes import status
from harness.processes import run

pytestmark = pytest.mark.only("sockets", "many")


def assert_serves(client):
    partition = client.create_topic()[0]
    client.append(partition, batch(b"hello"))
    assert client.read_values(partition) == [b"hello"]


def advertised(client):
    (node,) = client.call(metadata()).brokers
    return node.host, node.port


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_says_its_version():
    assert re.fullmatch(r"\S+ \d+\.\d+\.\d+\n", run(BUILD / "millraced", "--version").stdout)


def test_it_needs_no_settings(own_broker):
    own_broker.settings = {}
    assert_serves(own_broker.start())
    assert own_broker.ready_line == f"{READY}PLAINTEXT://127.0.0.1:9092"
    assert any((own_broker.folder / "data").iterdir())


def test_it_needs_no_privilege(own_broker):
    own_broker.wrapper = ["unshare", "--map-user=1000", "--map-group=1000"]
    assert_serves(own_broker.start())
    assert int(status(own_broker, "CapEff"), 16) == 0


def test_overrides_win_over_the_file(own_broker):
    file = own_broker.folder / "server.properties"
    file.write_text("# A comment\nnode.id=7\nbroker.rack = file\nnum.io.threads=8\n")
    client = own_broker.start({"broker.rack": "override"}, arguments=[file])
    (node,) = client.call(metadata()).brokers
    assert (node.node_id, node.rack) == (7, "override")
    assert own_broker.log.count("num.io.threads") == 1, "an ignored key is logged once"


def test_port_zero_takes_a_free_one(own_broker):
    client = own_broker.start({"listeners": "PLAINTEXT://127.0.0.1:0"})
    assert own_broker.port != 0
    assert advertised(client) == ("127.0.0.1", own_broker.port)


def test_it_serves_ipv6(own_broker):
    own_broker.host = "::1"
    client = own_broker.start({"listeners": f"PLAINTEXT://{own_broker.address}"})
    assert own_broker.ready_line == f"{READY}PLAINTEXT://[::1]:{own_broker.port}"
    assert advertised(client) == ("::1", own_broker.port)
    assert_serves(client)


def test_each_listener_advertises_its_own_address(own_broker):
    inside, outside = own_broker.address, free_port()
    client = own_broker.start(
        {
            "listeners": f"PLAINTEXT://{inside},OUTSIDE://127.0.0.2:{outside}",
            "advertised.listeners": f"PLAINTEXT://{inside},OUTSIDE://127.0.0.3:1234",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,OUTSIDE:PLAINTEXT",
        }
    )
    assert own_broker.ready_line == f"{READY}PLAINTEXT://{inside}, OUTSIDE://127.0.0.2:{outside}"
    assert Kcat(own_broker).metadata()["brokers"][0]["name"] == inside
    assert advertised(client) == (own_broker.host, own_broker.port)
    with Client("127.0.0.2", outside) as other:
        assert advertised(other) == ("127.0.0.3", 1234)


@pytest.mark.parametrize("host", ["", "0.0.0.0"])
def test_a_wildcard_is_never_advertised(own_broker, host):
    client = own_broker.start({"listeners": f"PLAINTEXT://{host}:{own_broker.port}"})
    assert advertised(client)[0] not in ("", "0.0.0.0", "::")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num.partitions", "many"),
        ("num.partitions", 0),
        ("log.segment.bytes", 1000),
        ("worker.cores", 1023),
        ("listeners", "127.0.0.1"),
        ("listeners", "SSL://127.0.0.1:9093"),
        ("advertised.listeners", "PLAINTEXT://0.0.0.0:9092"),
        ("dpdk.address", "10.0.0.300/24"),
    ],
)
def test_a_bad_setting_stops_the_start(own_broker, key, value):
    assert key in own_broker.refusal({key: value})
    assert not own_broker.data.exists()


def test_check_lists_every_problem_with_its_line(own_broker):
    file = own_broker.folder / "server.properties"
    file.write_text("node.id=1\nlog.retention.hour=1\nnum.partitions=none\n")
    unknown, bad = own_broker.refusal(arguments=[file, "--check"]).splitlines()
    assert "server.properties:2" in unknown and '"log.retention.hours"' in unknown
    assert "server.properties:3" in bad and "num.partitions" in bad


def test_check_starts_nothing(own_broker):
    assert READY not in run(*own_broker.command("--check")).stdout
    assert not own_broker.data.exists()


@pytest.mark.parametrize("argument", ["absent.properties", "--verbos"])
def test_a_bad_argument_stops_the_start(own_broker, argument):
    assert argument in own_broker.refusal(arguments=[argument])


def test_a_taken_port_stops_the_start(own_broker):
    with socket.create_server((own_broker.host, own_broker.port)):
        complaint = own_broker.refusal()
    assert own_broker.address in complaint and "in use" in complaint
    assert_serves(own_broker.start())


def test_a_second_broker_cannot_share_the_port_or_the_folder(own_broker):
    client = own_broker.start()
    assert "in use" in own_broker.refusal({"log.dirs": own_broker.folder / "other"})
    complaint = own_broker.refusal({"listeners": f"PLAINTEXT://127.0.0.1:{free_port()}"})
    assert str(own_broker.data) in complaint and "locked" in complaint
    assert_serves(client)


def test_kafkas_folder_is_left_alone(own_broker):
    own_broker.data.mkdir()
    (own_broker.data / "meta.properties").write_text("version=1\nnode.id=1\n")
    before = contents(own_broker.data)
    assert "Kafka" in own_broker.refusal()
    assert contents(own_broker.data) == before


@pytest.mark.parametrize("fault", ["missing", "unknown"])
def test_a_partition_folder_at_odds_with_the_metadata_stops_the_start(own_broker, fault):
    client = own_broker.start()
    topic = client.create_topic(2)
    for each in topic:
        client.append(each, batch(b"kept"))
    own_broker.stop()
    folder, aside = own_broker.partition_folder(topic[1]), own_broker.folder / "aside"
    stray = own_broker.data / "stray-0"
    folder.rename(aside) if fault == "missing" else shutil.copytree(folder, stray)

    before = contents(own_broker.data)
    assert (folder if fault == "missing" else stray).name in own_broker.refusal()
    assert contents(own_broker.data) == before

    aside.rename(folder) if fault == "missing" else shutil.rmtree(stray)
    assert own_broker.start().read_values(topic[1]) == [b"kept"]


def test_a_lost_metadata_store_stops_the_start(own_broker):
    own_broker.start().create_topic()
    own_broker.stop()
    (own_broker.data / "metadata.db").unlink()
    before = contents(own_broker.data)
    assert "metadata.db" in own_broker.refusal()
    assert contents(own_broker.data) == before


def test_a_hang_up_stops_the_broker_cleanly_unless_it_is_under_nohup(own_broker):
    client = own_broker.start(prefix=["nohup"])
    own_broker.process.send_signal(signal.SIGHUP)
    client.append(client.create_topic()[0], batch(b"still here"))
    own_broker.stop()
    own_broker.start(prefix=["env", "--default-signal=HUP"])
    own_broker.process.send_signal(signal.SIGHUP)
    assert own_broker.process.wait() == 0
    own_broker.start()
