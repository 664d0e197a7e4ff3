from hypothesis import given
from hypothesis import strategies as st

from pawl.app.subagents.changes import Write, untangled
from pawl.core.entries import Changed, FileChange


def write(start, end, before, after, certain=True):
    return Write(start, Changed("1.0", (FileChange("f", before, after),), certain=certain, time=end))


def chain(writes):
    return [(change.before, change.after) for changed in untangled(writes) for change in changed.files]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1), st.floats(0, 3))
def test_however_writes_overlap_one_change_is_left(spans, lag):
    """The file has the state N at the time N, and the Nth write covers at least the Nth change.

    A write that covers more is a shell command, whose scans take `lag` to reach the journal.
    """
    writes = []
    for n, (early, late) in enumerate(spans):
        start, end, delay = max(n - early, 0), min(n + 1 + late, len(spans)), lag * bool(early or late)
        writes.append(write(min(start + delay, n), end + delay, str(start), str(end)))
    assert chain(writes) == [("0", str(len(spans)))]


def test_what_the_user_saved_between_two_writes_stays_apart():
    assert chain([write(0, 1, "a", "b"), write(2, 3, "mine", "c")]) == [("a", "b"), ("mine", "c")]


def test_a_file_that_came_and_went_is_no_change():
    assert chain([write(0, 2, None, "a"), write(1, 3, "a", None)]) == []


def test_a_known_write_is_not_put_in_doubt_by_a_command_that_a_crash_cut_short():
    entries = untangled([write(0, 9, "a", "b", certain=False), write(1, 2, "a", "b")])
    assert [changed.certain for changed in entries if changed.files] == [True]
