"""Running other programs."""

import subprocess

# Put before a command, this ends it when the tests end, however they do.
TIED = ["setpriv", "--pdeathsig", "KILL"]


def run(*command, input=None, check=True, timeout_s=100):
    """Runs a command to its end and returns the CompletedProcess, with its output as text."""
    command = [str(word) for word in command]
    done = subprocess.run(
        command, input=input or "", capture_output=True, text=True, timeout=timeout_s
    )
    if check and done.returncode != 0:
        raise AssertionError(
            f"{' '.join(command)} exited with {done.returncode}\n"
            f"{done.stdout[-4000:]}{done.stderr[-4000:]}"
        )
    return done
