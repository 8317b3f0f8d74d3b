"""Work that goes on while a test does something else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness.waiting import wait_until


class Load:
    def __init__(self, futures):
        self._futures = futures

    def wait_until(self, condition, what):
        """Like waiting.wait_until, but fails at once when a step has failed."""

        def holds():
            for future in self._futures:
                if future.done():
                    future.result()
            return condition()

        return wait_until(holds, what)


@contextmanager
def in_background(step, arguments):
    """Repeats `step(argument)` on a thread for each argument, until the block ends."""
    ended = threading.Event()

    def repeat(argument):
        while not ended.is_set():
            step(argument)

    with ThreadPoolExecutor(len(arguments)) as pool:
        futures = [pool.submit(repeat, argument) for argument in arguments]
        try:
            yield Load(futures)
        finally:
            ended.set()
    for future in futures:
        future.result()
