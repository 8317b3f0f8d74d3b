"""What a crash leaves in the log."""

import ctypes
import re
import signal

import pytest
from harness.probes import threads
from harness.processes import run
from harness.waiting import PATIENCE_S

pytestmark = [
    pytest.mark.only("sockets", "many"),
    pytest.mark.unsanitized("the sanitizers have the last word on a crash"),
]


@pytest.mark.parametrize(
    ("cause", "thread", "function"),
    [
        (signal.SIGSEGV, "worker-1", "worker_run"),
        (signal.SIGBUS, "helper-files", "help"),
        (signal.SIGABRT, "millraced", "broker_run"),
    ],
)
def test_a_crash_logs_a_command_that_names_the_functions(own_broker, cause, thread, function):
    own_broker.start(prefix=["prlimit", "--core=0"]).create_topic()
    victim = next(id for id, name in threads(own_broker).items() if name == thread)
    assert ctypes.CDLL(None).tgkill(own_broker.pid, victim, int(cause)) == 0
    assert own_broker.process.wait(PATIENCE_S) == -cause
    own_broker.kill()
    assert f"has crashed: {cause.name} in thread {thread}\n" in own_broker.log
    command = re.search("for names and lines, run: (.*)", own_broker.log)[1]
    assert re.search(rf"\b{function}\S* at .*\.c:\d+", run(*command.split()).stdout)
