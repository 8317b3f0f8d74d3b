"""Kafka's Java client gets exactly once on transaction version 2, through kills and pauses."""

import pytest
from history.checker import SOME_OF_EVERYTHING, check
from history.faults import Faults
from history.workload import SETTINGS, Job, Workload, java_jobs, seed_of_run

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.timeout(400)]

FAULTS = {"kill_broker": 5, "pause_broker": 1, "kill_client": 1, "zombie": 2, "oversleep": 1}


def test_a_history_with_kills_pauses_and_zombies_is_sound(own_broker, tmp_path):
    own_broker.start(SETTINGS)
    jobs = [*java_jobs(tmp_path), Job("reader")]
    wanted = SOME_OF_EVERYTHING | FAULTS | {"fenced": FAULTS["zombie"]}
    with Workload(own_broker, jobs, tmp_path, seed_of_run(2)) as workload:
        Faults(workload, [own_broker]).play(FAULTS)
        check(workload.finish(wanted), wanted)
