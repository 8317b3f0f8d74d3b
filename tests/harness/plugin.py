"""The harness as pytest sees it: which tests run on which rigs, the fixtures, and the reports."""

import os

import pytest

from harness import network
from harness.brokers import FLAVOUR, RIGS, SANITIZED, Kafka, Millrace

KAFKA = "kafka"
LOG_TAIL_CHARACTERS = 12_000

# Each broker that exists, and how much it had logged when the current test began.
_watched = {}


def pytest_addoption(parser):
    parser.addoption(
        "--kafka",
        action="store_true",
        help="run the tests that share a broker against Apache Kafka, to check what they expect",
    )
    parser.addoption(
        "--real-root",
        action="store_true",
        help="enter no user namespace, so that tests can use loop devices",
    )


def pytest_sessionstart(session):
    if session.config.getoption("real_root"):
        if os.geteuid() != 0:
            raise pytest.UsageError("these tests need root, for loop devices; run them with sudo")
        network.keep_mounts_private()
    # Of several processes that share the tests, the first starts the others.
    elif not hasattr(session.config, "workerinput"):
        network.become_root()
    network.isolate()


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        rigs = [KAFKA] if metafunc.config.getoption("kafka") else RIGS
        metafunc.parametrize("rig", rigs, ids=str, indirect=True, scope="module")


def _applies(item):
    rig = item.callspec.params["rig"] if "rig" in item.fixturenames else None
    if item.config.getoption("kafka"):
        shares = rig and "own_broker" not in item.fixturenames
        return shares and not item.get_closest_marker("differs_from_kafka")
    if SANITIZED and item.get_closest_marker("unsanitized"):
        return False
    wanted = {tag for marker in item.iter_markers("only") for tag in marker.args}
    assert any(wanted <= each.tags for each in RIGS), f"{item.nodeid} would run on no rig"
    if FLAVOUR == "thread" or (SANITIZED and "one" not in wanted):
        wanted.add("many")
    return rig is None or wanted <= rig.tags


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _applies(item)])
    items[:] = filter(_applies, items)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a test may not be skipped or expected to fail: {report.longrepr}"
    if report.failed and report.when != "teardown":
        for broker, start in _watched.items():
            tail = broker.log[start:][-LOG_TAIL_CHARACTERS:]
            report.sections.append((f"log of the broker at {broker.address}", tail))


def _finish(broker):
    try:
        broker.finish()
    except Exception:
        print(broker.log[-LOG_TAIL_CHARACTERS:])
        raise
    finally:
        del _watched[broker]
        broker.discard()


def _settings_of(*items):
    markers = [marker for item in items for marker in item.iter_markers("settings")]
    return {key: value for marker in markers for key, value in marker.args[0].items()}


@pytest.fixture(scope="module")
def rig(request):
    return request.param


@pytest.fixture(scope="session")
def oracle(request):
    """Apache Kafka, started once, and so with the settings of every file."""
    kafka = Kafka()
    kafka.settings |= _settings_of(*request.session.items)
    # Kafka hangs up on a fetch whose segment it deletes meanwhile.
    kafka.settings["log.segment.delete.delay.ms"] = 10_000
    try:
        kafka.start()
        yield kafka
    finally:
        kafka.discard()


@pytest.fixture(scope="module")
def shared_brokers(rig):
    """Holds the broker that a file's tests share on one rig, or none while it has to be made."""
    holder = []
    yield holder
    for each in holder:
        _finish(each)


@pytest.fixture
def broker(request, rig, shared_brokers):
    """A running broker shared with the file's other tests."""
    if rig == KAFKA:
        shared = request.getfixturevalue("oracle")
    elif shared_brokers:
        (shared,) = shared_brokers
        _watched[shared] = len(shared.log)
    else:
        shared = Millrace(rig)
        shared_brokers.append(shared)
        _watched[shared] = 0
        shared.start(_settings_of(request.node))
    yield shared
    shared.disconnect_all()
    try:
        shared.check_health()
    except AssertionError:
        # The next test gets a new one, so that one crash is one failure.
        if shared_brokers:
            _finish(shared_brokers.pop())
        raise


@pytest.fixture
def own_broker(rig):
    """A Millrace for this test alone, not yet started."""
    own = Millrace(rig)
    _watched[own] = 0
    yield own
    _finish(own)


@pytest.fixture
def client(broker):
    return broker.connect()


@pytest.fixture
def topic(client):
    """A new topic with four partitions: one for each worker, where there are many."""
    return client.create_topic(4)


@pytest.fixture
def partition(client):
    """The only partition of a new topic."""
    return client.create_topic()[0]
