"""Waiting on conditions, so that no test depends on how fast the machine is."""

import time

# How long anything that should happen may take before a test fails.
PATIENCE_S = 30
# How long a test watches for something that should not happen.
GLANCE_S = 0.2


def wait_until(condition, what, timeout_s=PATIENCE_S):
    """Polls `condition` and returns its first true value. `what` completes "waited for"."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)
    return value
