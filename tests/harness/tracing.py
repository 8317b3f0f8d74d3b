"""Watching, holding and failing a running broker's system calls, with strace."""

import re
import subprocess
from collections import namedtuple
from contextlib import contextmanager

from harness.probes import threads
from harness.processes import TIED
from harness.waiting import wait_until

FLUSHES = "fdatasync,fsync"
RING = "/journal/ring"
# Longer than any test: it is strace's leaving that lets a held call go on.
HOLD = "delay_enter=600s"

Call = namedtuple("Call", "thread name rest")


class Trace:
    def __init__(self, path, thread_names):
        self._path = path
        self._thread_names = thread_names

    @property
    def text(self):
        return self._path.read_text()

    @property
    def calls(self):
        """The calls that have begun so far. Descriptors in `rest` come with their paths."""
        found = re.findall(r"^(\d+) +(\w+)\((.*)", self.text, re.MULTILINE)
        return [Call(self._thread_names.get(int(id), ""), name, rest) for id, name, rest in found]

    def calls_on(self, path):
        return [call for call in self.calls if f"<{path}>" in call.rest]

    def wait_for(self, text):
        wait_until(lambda: any(text in call.rest for call in self.calls), f"a call on {text}")

    def wait_for_flush_of(self, text):
        """Waits until a log is being flushed, in place or through a journal."""
        wait_until(
            lambda: any(text in call.rest or RING in call.rest for call in self.calls),
            f"a flush of {text}",
        )


@contextmanager
def traced(broker, calls, inject=None, path=None, thread=None):
    """Traces the named calls inside the block, on every file or on `path` alone.

    `inject` is strace's, such as "error=EIO"."""
    output, messages = broker.folder / "trace", broker.folder / "strace"
    whom = ["-p", str(thread)] if thread else ["-f", "-p", str(broker.pid)]
    command = [*TIED, "strace", "-y", "-o", output, *whom, f"--trace={calls}"]
    if path:
        command.append(f"--trace-path={path}")
    if inject:
        command.append(f"--inject={calls}:{inject}")
    with messages.open("w") as stderr:
        strace = subprocess.Popen(command, stderr=stderr)
    try:
        wait_until(messages.read_text, "strace to attach")
        assert "attached" in messages.read_text()
        yield Trace(output, threads(broker))
    finally:
        strace.terminate()
        strace.wait()


def flushes_held(broker):
    """No flush ends inside the block."""
    return traced(broker, FLUSHES, HOLD)


@contextmanager
def helper_held(broker, name):
    """The one helper of that name, which is idle, takes no job inside the block."""
    [thread] = [id for id, each in threads(broker).items() if each == name]
    with traced(broker, "futex", HOLD, thread=thread) as trace:
        wait_until(lambda: "futex(" in trace.text, f"{name} to be held")
        yield
