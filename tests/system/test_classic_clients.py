"""kcat and kafka-python consume in groups."""

import sys
from pathlib import Path

import pytest
from harness.consumers import QUICK_LIBRDKAFKA, Process, consume_through_changes

pytestmark = pytest.mark.only("many")


def test_kcat_consumes_in_a_group(own_broker):
    def launch(output, group, topic):
        settings = [word for each in QUICK_LIBRDKAFKA for word in ("-X", each)]
        # -E: carry on while the broker is away.
        command = ["kcat", "-b", own_broker.address, "-G", group, "-q", "-u", "-E", *settings]
        return Process(output, [*command, topic])

    # kcat takes auto.commit.interval.ms for the topic's setting, so it stays at five seconds.
    assert consume_through_changes(own_broker, launch, commits_often=False) == "range"


@pytest.mark.only("sockets")
@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"], ids=["newest", "debian"])
def test_kafka_python_consumes_in_a_group(own_broker, python):
    """Debian's guesses the broker's release, and speaks old versions."""

    def launch(output, group, topic):
        program = Path(__file__).parent / "kafka_python_member.py"
        return Process(output, [python, program, own_broker.address, group, topic])

    assert consume_through_changes(own_broker, launch) == "range"
