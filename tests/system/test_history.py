"""Real clients get exactly once while they and the broker are killed and paused."""

import pytest
from history.checker import SOME_OF_EVERYTHING, check
from history.faults import Faults
from history.workload import SETTINGS, Workload, librdkafka_jobs, seed_of_run

pytestmark = [pytest.mark.only("sockets", "many"), pytest.mark.timeout(400)]

FAULTS = {
    "kill_broker": 4,
    "pause_broker": 1,
    "kill_client": 4,
    "pause_client": 1,
    "zombie": 2,
    "oversleep": 1,
}


def test_a_history_with_kills_pauses_and_zombies_is_sound(own_broker, tmp_path):
    own_broker.start(SETTINGS)
    wanted = SOME_OF_EVERYTHING | FAULTS | {"fenced": FAULTS["zombie"], "refused": 1}
    with Workload(own_broker, librdkafka_jobs(), tmp_path, seed_of_run(1)) as workload:
        Faults(workload, [own_broker]).play(FAULTS)
        check(workload.finish(wanted), wanted)
