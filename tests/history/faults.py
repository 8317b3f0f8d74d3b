"""Kills and pauses for a Workload. A seed fixes their order, their victims and the delays before
them; what the victim is doing at that moment is up to the machine."""

import signal
import subprocess
import time
from contextlib import contextmanager

from history.workload import SESSION_TIMEOUT_MS, TRANSACTION_TIMEOUT_MS


@contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextmanager
def power_off(workload, brokers, disk):
    """Cuts the power now. The brokers start again when the block ends."""
    for broker in brokers:
        broker.check_health()
    workload.note("power-off")
    disk.reboot([broker.process for broker in brokers])
    for broker in brokers:
        broker.kill()
    yield
    workload.note("power-on")
    for broker in brokers:
        broker.start().close()


class Faults:
    """Each method without an underscore, but `play`, is a fault."""

    def __init__(self, workload, brokers, disk=None):
        """`disk` is the Disk that holds the brokers' data, for `cut_power`."""
        self._disk = disk
        self._workload = workload
        self._brokers = brokers
        self._chance = workload.chance
        self._turns = {}

    def play(self, counts):
        """Causes each fault as often as `counts` says for its name, in a shuffled order."""
        names = [name for name, count in counts.items() for _ in range(count)]
        self._chance.shuffle(names)
        self._workload.wait_for_progress()
        for name in names:
            self._workload.note("fault", name)
            getattr(self, name)()
        self._workload.wait_for_progress()

    def _linger(self, most_s):
        time.sleep(self._chance.uniform(0, most_s))

    def _next_job(self, fault, jobs):
        """Every job has its turn at a fault before any has a second. Returns once it is at work,
        so that faults never follow each other too fast for anything to be at stake."""
        if not self._turns.get(fault):
            self._turns[fault] = self._chance.sample(jobs, len(jobs))
        job = self._turns[fault].pop()
        self._workload.wait_for_progress([job])
        return job

    def _transactional_jobs(self):
        return [job for job in self._workload.jobs if job.is_transactional]

    @contextmanager
    def _paused_amid_transaction(self, job):
        def catch():
            client = self._workload.holder(job)
            client.process.send_signal(signal.SIGSTOP)
            self._workload.gather()
            if self._workload.history.is_amid_transaction(client.name):
                return client
            client.process.send_signal(signal.SIGCONT)

        client = self._workload.wait_until(catch, "an open transaction")
        with paused(client.process):
            yield client

    def kill_broker(self):
        """One time in five it is killed again while it finishes what the first kill left."""
        broker = self._chance.choice(self._brokers)
        self._next_job("broker", self._workload.jobs)
        for most_s in [0.3, 0.03] if self._chance.random() < 0.2 else [0.3]:
            self._linger(most_s)
            broker.check_health()
            broker.restart("kill").close()

    def cut_power(self):
        """One time in three it fails again while the brokers start."""
        self._workload.wait_for_progress()
        self._linger(0.5)
        with power_off(self._workload, self._brokers, self._disk):
            if self._chance.random() < 1 / 3:
                starting = [subprocess.Popen(each.command()) for each in self._brokers]
                self._linger(0.4)
                self._disk.reboot(starting)

    def pause_broker(self):
        self._linger(0.3)
        with paused(self._chance.choice(self._brokers).process):
            self._linger(1)

    def kill_client(self):
        job = self._next_job("kill", self._workload.jobs)
        self._linger(0.3)
        self._workload.holder(job).process.kill()

    def pause_client(self):
        job = self._next_job("pause", self._workload.jobs)
        with paused(self._workload.holder(job).process):
            self._linger(0.5)

    def zombie(self):
        """A producer wakes amid a transaction after its successor has committed, and gives up."""
        job = self._next_job("zombie", self._transactional_jobs())
        with self._paused_amid_transaction(job) as zombie:
            self._workload.replace(job)
            self._workload.wait_for_progress([job])
        self._workload.wait_until(
            lambda: zombie.process.poll() is not None, f"{zombie.name} to be fenced"
        )

    def oversleep(self):
        """A producer wakes after its transaction has timed out, and its group has gone on."""
        job = self._next_job("oversleep", self._transactional_jobs())
        with self._paused_amid_transaction(job):
            time.sleep(max(TRANSACTION_TIMEOUT_MS, SESSION_TIMEOUT_MS) / 1000)
            self._linger(0.5)
