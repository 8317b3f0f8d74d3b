"""Our codec against the Java client's: every version of every declared message, and error codes.

CodecOracle.java makes seeded frames, whole and damaged. Both sides decode each one, and must agree
on whether it is valid, on every field by name, and on the bytes that those values encode to.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MILLRACE_BUILD", ROOT / "build"))
PROGRAM = "tests/conformance/codec_main"
TIMEOUT_SECONDS = 600

# A field has Kafka's name in snake case, or the shorter one here.
SHORTER_NAMES = {
    "batch_index_error_message": ["error_message"],
    "committed_leader_epoch": ["leader_epoch"],
    "committed_metadata": ["metadata"],
    "committed_offset": ["offset"],
    "config_operation": ["operation"],
    "config_resources": ["resources"],
    "config_source": ["source"],
    "config_type": ["type"],
    "configuration_keys": ["keys"],
    "coordinator_keys": ["keys"],
    "forgotten_topics_data": ["forgotten_topics"],
    "generation_id_or_member_epoch": ["epoch"],
    "group_instance_id": ["instance_id"],
    "group_state": ["state"],
    "group_type": ["type"],
    "groups_names": ["group_ids"],
    "partition": ["index"],
    "partition_data": ["partitions"],
    "partition_error_code": ["error_code"],
    "partition_index": ["index"],
    "partition_indexes": ["partitions"],
    "partition_max_bytes": ["max_bytes"],
    "partition_responses": ["partitions"],
    "resource_name": ["name"],
    "resource_type": ["type"],
    "resource_types": ["types"],
    "responses": ["topics", "resources"],
    "results": ["groups", "resources"],
    "results_by_partition": ["partitions"],
    "results_by_topic_v3_and_below": ["topics"],
    "results_by_transaction": ["transactions"],
    "retention_time_ms": ["retention_ms"],
    "states_filter": ["states"],
    "topic": ["name"],
    "topic_data": ["topics"],
    "topic_results": ["topics"],
    "transaction_result": ["committed"],
    "transaction_start_time_ms": ["start_time_ms"],
    "transaction_state": ["state"],
    "transaction_states": ["transactions"],
    "transaction_timeout_ms": ["timeout_ms"],
    "types_filter": ["types"],
    "v3_and_below_producer_epoch": ["producer_epoch"],
    "v3_and_below_producer_id": ["producer_id"],
    "v3_and_below_topics": ["topics"],
    "v3_and_below_transactional_id": ["transactional_id"],
}

# Kafka 4 has no layout for Produce 0 to 2; tests/unit/common/wire/frame_test.c has their bytes.
# Nor has it DescribeLogDirs 0, whose layout is that of version 1, or WriteTxnMarkers 0, which is
# version 1 without its compact types.
OLDER_THAN_KAFKA = {"DescribeLogDirs", "Produce", "WriteTxnMarkers"}


def run(command, text=""):
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def title(message):
    return message["name"] + ("Request" if message["is_request"] else "Response")


def our_name(kafka_name, ours):
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kafka_name).lower()
    return next((each for each in [name, *SHORTER_NAMES.get(name, [])] if each in ours), name)


def differences(ours, kafkas, path):
    """Yields a line for each place where two trees of values differ."""
    if isinstance(ours, dict) and isinstance(kafkas, dict):
        names = [our_name(name, ours) for name in kafkas]
        if re.fullmatch(r"OffsetFetch[\w ]+\.topics\[\d+\]", path):
            # Before version 8 Kafka has a struct of its own here, and we share the later one.
            assert not ours["topic_id"].strip("0A")
            ours = {name: value for name, value in ours.items() if name != "topic_id"}
        if sorted(names) != sorted(ours):
            yield f"{path}: we have the fields {list(ours)}, Kafka has {names}"
            return
        for name, value in zip(names, kafkas.values(), strict=True):
            yield from differences(ours[name], value, f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(kafkas, list) and len(ours) == len(kafkas):
        for index, (our_item, kafkas_item) in enumerate(zip(ours, kafkas, strict=True)):
            yield from differences(our_item, kafkas_item, f"{path}[{index}]")
    elif type(ours) is not type(kafkas) or ours != kafkas:
        yield f"{path}: we have {ours}, Kafka has {kafkas}"


class Comparison:
    """One build of our codec beside Kafka's answers. Each method yields the disagreements."""

    def __init__(self, build, kafka):
        self.program = build / PROGRAM
        self.ours = json.loads(run([self.program, "describe"]))
        self.kafka = kafka
        self.kafkas_messages = {(m["key"], m["is_request"]): m for m in kafka["messages"]}

    def pairs(self):
        for ours in self.ours["messages"]:
            yield ours, self.kafkas_messages[ours["key"], ours["is_request"]]

    def apis(self):
        for ours, kafkas in self.pairs():
            if ours["name"] != kafkas["name"]:
                yield f"{title(ours)}: key {ours['key']} is Kafka's {kafkas['name']}"
            too_old = ours["min_version"] < kafkas["min_version"]
            if too_old and ours["name"] not in OLDER_THAN_KAFKA:
                yield f"{title(ours)}: Kafka has no v{ours['min_version']}"
            if ours["max_version"] > kafkas["max_version"]:
                yield f"{title(ours)}: Kafka has no v{ours['max_version']}"

    def defaults(self):
        for ours, kafkas in self.pairs():
            yield from differences(ours["defaults"], kafkas["defaults"], title(ours))

    def error_codes(self):
        for name, code in self.ours["errors"].items():
            yield from differences(code, self.kafka["errors"].get(name), name)

    def frames(self, intact):
        for _, message in self.pairs():
            cases = [case for case in message["cases"] if case["intact"] == intact]
            answers = run([self.program, "decode"], "".join(json.dumps(c) + "\n" for c in cases))
            for case, line in zip(cases, answers.splitlines(), strict=True):
                ours = json.loads(line)
                where = f"{title(message)} v{case['version']}"
                if ("refused" in ours) != ("refused" in case):
                    who = "we refuse" if "refused" in ours else "Kafka refuses"
                    reason = ours.get("refused") or case["refused"]
                    yield f"{where}: only {who} {case['frame']}: {reason}"
                elif "body" in case:
                    for part in ("header", "body", "encoded"):
                        yield from differences(ours[part], case[part], f"{where} {part}")


def assert_none(disagreements):
    lines = list(disagreements)
    assert not lines, f"{len(lines)} disagreements, starting with:\n" + "\n".join(lines[:10])


@pytest.fixture(scope="module")
def kafkas_answers():
    oracle = Path(__file__).with_name("CodecOracle.java")
    declared = run([BUILD / PROGRAM, "describe"])
    return json.loads(run(["java", "-cp", ROOT / "build/kafka/libs/*", oracle], declared))


@pytest.fixture(scope="module")
def comparison(kafkas_answers):
    return Comparison(BUILD, kafkas_answers)


def test_apis_have_kafkas_keys_and_versions(comparison):
    assert_none(comparison.apis())


def test_fields_have_kafkas_names_and_defaults(comparison):
    assert_none(comparison.defaults())


def test_error_codes_are_kafkas(comparison):
    assert_none(comparison.error_codes())


def test_kafkas_frames_decode_to_its_values_and_encode_to_its_bytes(comparison):
    assert_none(comparison.frames(intact=True))


def test_damaged_frames_are_accepted_and_refused_as_kafka_does(comparison):
    assert_none(comparison.frames(intact=False))


def test_the_frames_cover_every_version_and_both_verdicts(comparison):
    assert comparison.ours["messages"]
    for ours, kafkas in comparison.pairs():
        first = max(ours["min_version"], kafkas["min_version"])
        compared = {c["version"] for c in kafkas["cases"] if c["intact"] and "body" in c}
        assert compared == set(range(first, ours["max_version"] + 1)), title(ours)
    damaged = [c for _, kafkas in comparison.pairs() for c in kafkas["cases"] if not c["intact"]]
    assert {"refused" in case for case in damaged} == {True, False}


# Mistakes that a declaration could hold: the file, the edits, and what must then be reported.
MISTAKES = {
    "two fields of one type swapped": (
        "wire/fetch.h",
        {
            "FIELD(int32, max_wait_ms)": "FIELD(int32,min_bytes)",
            "FIELD(int32, min_bytes)": "FIELD(int32, max_wait_ms)",
        },
        r"FetchRequest v4 body\.min_bytes: we have",
    ),
    "a wrong default": (
        "wire/create_topics.h",
        {"DEFAULT(60000)": "DEFAULT(6000)"},
        r"CreateTopicsRequest\.timeout_ms: we have 6000,",
    ),
    "a tagged field that starts late": (
        "wire/produce.h",
        {"node_endpoints, SINCE(10)": "node_endpoints, SINCE(11)"},
        r"ProduceResponse v10: only we refuse",
    ),
    "a wrong tag": (
        "wire/api_versions.h",
        {"TAG(3)": "TAG(4)"},
        r"ApiVersionsResponse v3 body\.zk_migration_ready: we have False",
    ),
    "null refused where it is allowed": (
        "wire/metadata.h",
        {"NULLABLE_SINCE(1)": "NULLABLE_SINCE(2)"},
        r"MetadataRequest v1: only we refuse .* topics may not be null",
    ),
    "null allowed where it is not": (
        "wire/list_offsets.h",
        {"FIELD(string, name)": "FIELD(string, name, NULLABLE)"},
        r"(?s)ListOffsetsRequest v1: only Kafka refuses.*ListOffsetsRequest v11: only Kafka",
    ),
    "a wrong first flexible version": (
        "wire/init_producer_id.h",
        {"FLEXIBLE_SINCE(2)": "FLEXIBLE_SINCE(3)"},
        r"InitProducerIdResponse v2 ",
    ),
    "a wrong error code": (
        "kafka_error.h",
        {"X(INVALID_RECORD, 87)": "X(INVALID_RECORD, 870)"},
        r"INVALID_RECORD: we have 870, Kafka has 87",
    ),
}


@pytest.fixture(scope="module")
def report_on_mistakes(kafkas_answers, tmp_path_factory):
    """What the checks say of a copy of the codec that has all of MISTAKES."""
    copy = tmp_path_factory.mktemp("mistakes")
    for folder in ("common", "scripts", "tests/unit/common/wire", "tests/conformance"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "Makefile", copy)
    for name, edits, _ in MISTAKES.values():
        path = copy / "common" / name
        for old, new in edits.items():
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
    quick = ["FLAVOUR=release", "BUILD=build", "CFLAGS=-O0 -g0 -fno-lto"]
    run(["make", "-C", copy, *quick, f"build/{PROGRAM}"])
    broken = Comparison(copy / "build", kafkas_answers)
    return "\n".join(
        [*broken.defaults(), *broken.error_codes(), *broken.frames(True), *broken.frames(False)]
    )


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_checks_catch(mistake, report_on_mistakes):
    found = re.search(MISTAKES[mistake][2], report_on_mistakes)
    assert found
