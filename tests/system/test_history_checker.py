"""The history checker finds each kind of fault, and accepts whatever unknown outcomes allow."""

import random

import pytest
from history.checker import check, findings, taken_by_power_cuts
from history.events import History


def history_of(*scripts, **logs):
    """A line is "PROCESS: EVENT; EVENT". Each keyword is a partition as the final reader sees it,
    with a dash for an offset that shows nothing."""
    lines = [line for script in scripts for line in script.strip().splitlines()]
    for partition, values in logs.items():
        lines.append(f"final: seek {partition} 0")
        shown = [(at, value) for at, value in enumerate(values.split()) if value != "-"]
        lines += [f"final: read {partition} {at} {value}" for at, value in shown]
    parts = [line.strip().split(": ") for line in lines]
    events = [(process, event) for process, rest in parts for event in rest.split("; ")]
    history = History()
    for time, (process, event) in enumerate(events):
        history.add(process, f"{time} {event}")
    return history


def kinds(*scripts, **logs):
    return {each.kind for each in findings(history_of(*scripts, **logs), at_least={})}


THREE = "p: send x a all; send x b all; send x c all; acked a 0; acked b 1; acked c 2"
UNANSWERED = "p: send x a all; send x b all"
OPEN = "p: begin; send x a all; send y b all; acked a 0; acked b 0"
COPYING = f"""
    {THREE}
    c: seek x; read x 0 a; read x 1 b
    c: begin; send y A all; copy A g x 0; send y B all; copy B g x 1; commit
"""
CUT = "test: power-off; power-on"
UNFLUSHED = "p: send x a 1; acked a 0; send x b 1; acked b 1"


def test_a_sound_history_passes():
    assert not kinds(THREE, "r: seek x 1; read x 1 b; read x 2 c; seek x 0; read x 0 a", x="a b c")


@pytest.mark.parametrize("log", ["a b", "a - c", "- b c", ""])
def test_an_acknowledged_write_that_is_missing_is_lost(log):
    assert kinds(THREE, x=log) == {"lost"}


def test_a_committed_transaction_that_is_missing_is_lost():
    assert kinds(OPEN, "p: commit; committed", x="", y="") == {"lost"}


def test_a_write_that_was_read_must_stay_though_it_was_never_acknowledged():
    assert kinds(UNANSWERED, "r: seek x 0; read x 0 a", x="") == {"lost"}
    assert kinds(OPEN, "p: commit", "r: seek x 0; read x 0 a", x="", y="") == {"lost"}


@pytest.mark.parametrize("reads", ["seek x; read x 0 a; read x 2 c", "seek x 0; read x 1 b"])
def test_a_record_that_a_reader_skips_is_lost(reads):
    assert kinds(THREE, f"r: {reads}", x="a b c") == {"lost"}


def test_a_reader_may_skip_markers_and_aborted_records():
    aborted = "q: begin; send x b all; acked b 1; aborted"
    reads = "r: seek x 0; read x 0 a; read x 3 c"
    assert not kinds("p: send x a all; send x c all", aborted, reads, x="a - - c")


def test_a_log_may_become_shorter_only_by_a_power_cut():
    assert kinds("r: out-of-range x", CUT) == {"lost"}
    assert not kinds(CUT, "r: out-of-range x")


def test_a_value_at_two_offsets_is_duplicated():
    assert kinds("p: send x a all", x="a a") == {"duplicated"}
    assert kinds("p: send x a all; acked a 0", x="- a") == {"duplicated"}


def test_an_offset_that_is_delivered_again_is_duplicated():
    assert kinds(THREE, "r: seek x 0; read x 0 a; read x 0 a", x="a b c") == {"duplicated"}


def test_writes_that_change_places_are_reordered():
    assert kinds(UNANSWERED, x="b a") == {"reordered"}
    assert kinds("p: send x a 1; send x b 1; acked a 1; acked b 0", x="b a") == {"reordered"}


def test_order_binds_neither_two_producers_nor_an_abandoned_write_without_idempotence():
    assert not kinds("p: send x a all", "q: send x b all", x="b a")
    assert not kinds("p: send x a 1; send x b 1; acked b 0", x="b a")


@pytest.mark.parametrize("reads", ["seek x; read x 1 b; read x 0 a", "seek x 1; read x 0 a"])
def test_reads_that_go_backwards_are_reordered(reads):
    assert kinds(THREE, f"r: {reads}", x="a b c") == {"reordered"}


@pytest.mark.parametrize("ending", ["aborted", "commit; aborted", "fenced"])
def test_a_transaction_that_did_not_commit_may_not_be_read(ending):
    assert not kinds(OPEN, f"p: {ending}", x="", y="")
    assert kinds(OPEN, f"p: {ending}", x="a", y="b") == {"aborted"}
    assert kinds(OPEN, f"p: {ending}", "r: seek x 0; read x 0 a", x="", y="") == {"aborted"}


def test_a_transaction_may_not_be_read_before_its_commit_is_asked_for():
    read = "r: seek x 0; read x 0 a"
    assert kinds(OPEN, read, "p: commit; committed", x="a", y="b") == {"aborted"}
    assert not kinds(OPEN, "p: commit", read, "p: committed", x="a", y="b")


def test_a_refused_write_may_not_be_read():
    assert not kinds("p: send x a all; refused a", x="")
    assert kinds("p: send x a all; refused a", x="a") == {"aborted"}


def test_a_value_that_was_not_sent_there_is_invented():
    assert kinds(UNANSWERED, x="a z") == {"invented"}
    assert kinds(UNANSWERED, x="a", y="b") == {"invented"}


@pytest.mark.parametrize("log", ["", "a", "b", "a b"])
def test_an_unanswered_write_may_be_there_or_not(log):
    assert not kinds(UNANSWERED, x=log)


@pytest.mark.parametrize("ending", ["commit", "commit; fenced"])
def test_an_unanswered_commit_is_all_or_nothing(ending):
    assert not kinds(OPEN, f"p: {ending}", x="a", y="b")
    assert not kinds(OPEN, f"p: {ending}", x="", y="")
    assert kinds(OPEN, f"p: {ending}", x="a", y="") == {"torn"}


def test_half_of_a_committed_transaction_is_torn():
    assert kinds(OPEN, "p: commit; committed", x="", y="b") == {"torn", "lost"}


@pytest.mark.parametrize(
    ("position", "output", "found"),
    [
        (2, "A B", set()),
        (0, "", set()),
        (2, "", {"torn"}),
        (0, "A B", {"torn"}),
        (1, "A B", {"torn"}),
        (3, "A B", {"torn"}),
    ],
)
def test_offsets_and_output_commit_together(position, output, found):
    assert kinds(COPYING, f"final: position g x {position}", x="a b c", y=output) == found


def test_an_input_may_be_copied_again_only_if_the_first_copy_is_gone():
    again = "d: begin; send y C all; copy C g x 0; send y D all; copy D g x 1; commit; committed"
    scripts = COPYING, again, "final: position g x 2"
    assert not kinds(*scripts, x="a b c", y="- - - C D")
    assert kinds(*scripts, x="a b c", y="A B - C D") == {"duplicated"}


def test_an_offset_with_two_values_is_found():
    aborted = "q: begin; send x b all; acked b 0; aborted"
    assert kinds("p: send x a all", aborted, x="a") == {"two values"}
    assert kinds(UNANSWERED, "r: seek x 0; read x 0 a", x="b") == {"two values", "lost"}


def test_a_power_cut_may_take_a_tail_of_acks_one_and_give_its_offsets_out_again():
    reads = "r: seek x 0; read x 0 a; read x 1 b"
    later = "p: send x c all; acked c 1; send x d all; acked d 2"
    for goes_on in ["r: read x 2 d", "r: read x 1 c; read x 2 d"]:
        history = history_of(UNFLUSHED, reads, CUT, later, goes_on, x="a c d")
        assert not findings(history, at_least={})
        assert taken_by_power_cuts(history) == {"b"}


def test_an_acknowledgement_that_is_noted_after_the_cut_may_be_from_before_it():
    assert not kinds("p: send x a 1", CUT, "q: send x b all; acked b 0", "p: acked a 0", x="b")


def test_a_power_cut_excuses_nothing_else():
    assert kinds(UNFLUSHED, x="a") == {"lost"}
    assert kinds(CUT, UNFLUSHED, x="a") == {"lost"}
    assert kinds(THREE, CUT, x="a b") == {"lost"}
    assert kinds(UNFLUSHED, "q: send x c all; acked c 2", CUT, x="a - c") == {"lost"}
    assert kinds(UNANSWERED, "r: seek x 0; read x 0 a", CUT, x="") == {"lost"}


def test_a_client_that_fails_is_reported():
    assert kinds("p: failed OUT_OF_ORDER_SEQUENCE_NUMBER") == {"failed"}


def test_a_run_that_did_too_little_fails():
    with pytest.raises(AssertionError, match="too little: 5"):
        check(History())
    history = history_of(THREE, "test: fault kill", x="a b c")
    check(history, {"acked": 3, "kill": 1})
    for wanted in [{"acked": 4}, {"kill": 2}, {"read": 1}, {"copied": 1}]:
        assert [each.kind for each in findings(history, wanted)] == ["too little"]


def simulated(chance):
    """The lines and log of a sound run in which many answers never came, and the offsets of the
    values that must be there."""
    lines, log, certain = [], [], []
    for number in range(30):
        name, values = f"p{number}", [f"v{number}.{each}" for each in range(chance.randint(2, 4))]
        lines.append(f"{name}: begin")
        for place, value in enumerate(values, len(log)):
            lines.append(f"{name}: send x {value} all; acked {value} {place}")
        ending = chance.choice(["commit; committed", "commit", "commit; aborted", "fenced"])
        lines.append(f"{name}: {ending}")
        commits = ending.endswith("committed") or (ending == "commit" and chance.random() < 0.5)
        certain += range(len(log), len(log) + len(values)) if commits else []
        log += [*(values if commits else "-" * len(values)), "-"]
    return lines, log, certain


@pytest.mark.parametrize("seed", range(10))
def test_a_random_sound_history_passes_and_any_one_change_to_its_log_is_found(seed):
    chance = random.Random(seed)
    lines, log, certain = simulated(chance)
    assert not kinds(*lines, x=" ".join(log))
    first, second = chance.sample(certain, 2)
    hidden = chance.choice([at for at, value in enumerate(log) if value == "-"])
    changes = [
        ({first: "-"}, "torn"),
        ({hidden: log[first]}, "duplicated"),
        ({first: log[second], second: log[first]}, "two values"),
    ]
    for change, kind in changes:
        assert kind in kinds(*lines, x=" ".join(change.get(*each) for each in enumerate(log)))
