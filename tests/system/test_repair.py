"""`millrace repair` as an operator meets it. tests/unit/tools/ tries all kinds of damage."""

import json
import shutil

import pytest
from harness.batches import batch
from harness.brokers import BUILD, SANITIZER_REPORT
from harness.cleaning import records_of
from harness.kcat import Kcat
from harness.processes import run

pytestmark = pytest.mark.only("sockets", "many")

DAMAGED = 3
SKIPPED = 100_000_000
# Three to a segment.
BATCHES = [batch(b"%d" % number * 300_000) for number in range(8)]
BATCH_BYTES = len(BATCHES[0])


def repair(*arguments, status=0):
    done = run(BUILD / "millrace", "repair", *arguments, check=False)
    assert done.returncode == status and not SANITIZER_REPORT.search(done.stderr), done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def overwrite(path, position):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"damage")


def filled(broker, how="stop"):
    client = broker.start()
    partition = client.create_topic(configs={"segment.bytes": 1 << 20})[0]
    client.append(partition, *BATCHES)
    getattr(broker, how)()
    return partition


def expect_back(broker, partition, offsets, next_offset):
    assert "Nothing needs repair" in repair(broker.data)
    client = broker.start()
    assert Kcat(broker).consume(partition.topic.name, "-f", "%o\n") == list(map(str, offsets))
    assert client.append(partition, batch(b"new" * 100_000)) == [next_offset]
    found = {each.offset: each.value for each in records_of(broker.restart("kill"), partition)}
    assert found == {each: b"%d" % each * 300_000 for each in offsets} | {
        next_offset: b"new" * 100_000
    }


def test_it_previews_and_then_sets_damaged_bytes_aside(own_broker):
    partition = filled(own_broker, "kill")
    first, _, last = own_broker.segments(partition)
    overwrite(first, BATCH_BYTES + 100)
    overwrite(last, 100)
    assert f"{last} is damaged at offset 6" in (complaint := own_broker.refusal())
    assert "millrace repair" in complaint

    before = contents(own_broker.data)
    preview = repair(own_broker.data, status=DAMAGED)
    line = f"{first.name} has {BATCH_BYTES} damaged bytes from byte {BATCH_BYTES}: offsets 1 to 1"
    assert line in preview and "--apply" in preview
    report = repair("--json", own_broker.data, status=DAMAGED)
    assert "takes no value" in repair("--apply=false", own_broker.data, status=2)
    assert contents(own_broker.data) == before
    (found,) = report["damaged_partitions"]
    same = {"missing": False, "bytes": BATCH_BYTES, "offset_count": 1}
    assert found["losses"] == [
        same | {"file": first.name, "position": BATCH_BYTES, "first_offset": 1},
        same | {"file": last.name, "position": 0, "first_offset": 6},
    ]
    assert (report["sound_batches"], report["applied"]) == (6, False)

    applied = repair("--json", "--apply", own_broker.data)
    assert applied["applied"] and applied["damaged_partitions"] == [found]
    aside = own_broker.data / applied["set_aside_in"] / first.parent.name
    assert contents(aside) == {
        aside / f"{first.name}.{BATCH_BYTES}": before[first][BATCH_BYTES : 2 * BATCH_BYTES],
        aside / f"{last.name}.0": before[last][:BATCH_BYTES],
    }
    expect_back(own_broker, partition, [0, 2, 3, 4, 5, 7], 8)


def test_the_offsets_of_a_missing_segment_are_not_used_again(own_broker):
    partition = filled(own_broker)
    last = own_broker.segments(partition)[-1]
    last.unlink()
    assert "millrace repair" in own_broker.refusal()
    report = repair("--apply", own_broker.data)
    assert f"{last.name} is missing: offsets 6 to 7" in report and report.endswith("Repaired.\n")
    expect_back(own_broker, partition, range(6), 8)


def test_a_partition_that_has_lost_all_its_files_does_not_pass_as_new(own_broker):
    partition = filled(own_broker)
    shutil.rmtree(own_broker.partition_folder(partition))
    assert "make an empty folder there" in repair(own_broker.data, status=1)
    own_broker.partition_folder(partition).mkdir()
    assert "millrace repair" in own_broker.refusal()
    assert "offsets 0 to 7 are lost" in repair("--apply", own_broker.data)
    expect_back(own_broker, partition, [], 8)


def test_without_its_journal_a_partition_goes_on_far_beyond_its_end(own_broker):
    partition = filled(own_broker, "kill")
    overwrite(own_broker.data / "journal" / "checkpoint", 10)
    assert "millrace repair" in own_broker.refusal()
    assert f"it goes on at {8 + SKIPPED}" in repair("--apply", own_broker.data)
    assert list(own_broker.data.glob("damaged/*/journal/ring"))
    expect_back(own_broker, partition, range(8), 8 + SKIPPED)


def test_it_takes_only_the_whole_of_a_stopped_brokers_folders(own_broker):
    a, b = own_broker.data / "a", own_broker.data / "b"
    own_broker.start({"log.dirs": f"{a},{b}", "node.id": 7}).create_topic(2)
    assert f"is locked by process {own_broker.pid}" in repair("--apply", a, b, status=1)
    own_broker.stop()
    before = contents(own_broker.data)
    assert "Partitions: 2, of which damaged: 0" in repair("--apply", f"{a},{b}")
    assert str(b) in repair(a, status=1)
    assert "metadata.db" in repair(b, status=1)
    for stranger in (own_broker.data, own_broker.data / "missing"):
        assert "is not a Millrace data folder" in repair("--apply", stranger, status=1)
    assert "name the data folders" in repair(status=2)
    assert contents(own_broker.data) == before
