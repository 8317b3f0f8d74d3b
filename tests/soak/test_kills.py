"""The history stays sound over 200 kills, with both transaction versions at work at once."""

import random

import pytest
from history.checker import check
from history.faults import Faults
from history.workload import SETTINGS, Workload, java_jobs, librdkafka_jobs, seed_of_run

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.timeout(3600)]

FAULTS = {
    "kill_broker": 100,
    "kill_client": 100,
    "pause_broker": 15,
    "pause_client": 24,
    "zombie": 12,
    "oversleep": 6,
}
WORK = {"acked": 10_000, "read": 10_000, "copied": 5000, "committed": 1000, "aborted": 300}


def test_two_hundred_kills(own_broker, tmp_path):
    own_broker.start(SETTINGS)
    jobs = librdkafka_jobs() + java_jobs(tmp_path)
    wanted = WORK | FAULTS | {"fenced": FAULTS["zombie"]}
    with Workload(own_broker, jobs, tmp_path, seed_of_run(random.getrandbits(31))) as workload:
        Faults(workload, [own_broker]).play(FAULTS)
        check(workload.finish(wanted), wanted)
    print(dict(workload.history.counts))
