import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from promptlog.errors import Unreadable
from promptlog.log.settings import backup_of
from tests.support.reading import first_texts, record, timeline_of


def append(log, data):
    with log.open("ab") as file:
        file.write(data)


def test_a_log_that_appears_grows_and_rotates(log):
    timeline = timeline_of(log)
    append(log, record(1, "a"))
    assert timeline.refresh() and not timeline.refresh()
    first = timeline.requests[0]
    append(log, record(2, "b"))
    log.replace(backup_of(log))
    append(log, record(3, "c"))
    assert first.first.load()["at"] == first.at, "a record is found in the backup before the next refresh"
    timeline.refresh()
    assert first_texts(timeline) == ["a", "b", "c"] and timeline.requests[0] is first
    ref = timeline.requests[2].ref
    log.replace(backup_of(log))
    timeline.refresh()
    assert (first_texts(timeline), timeline.requests[0].ref) == (["c"], ref)


@pytest.mark.parametrize("how", ["truncate", "delete"])
def test_a_stale_offset_never_gives_another_record(log, how):
    log.write_bytes(record(1, "old"))
    timeline = timeline_of(log)
    if how == "delete":
        log.unlink()
    log.write_bytes(record(2, "new") + record(3, "too"))
    with pytest.raises(Unreadable, match="no longer"):
        _ = timeline.requests[0].prompt
    timeline.refresh()
    assert (first_texts(timeline), timeline.damage) == (["new", "too"], [])
    log.unlink()
    timeline.refresh()
    assert timeline.requests == []


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(cuts=st.lists(st.integers(0, 900), max_size=6), crlf=st.booleans())
def test_a_log_that_arrives_in_any_pieces_reads_the_same(log, cuts, crlf):
    data = record(1, "a") + b"torn\n" + record(2, "b") + record(3, "c") + b"torn too\n"
    data = data.replace(b"\n", b"\r\n") if crlf else data
    log.write_bytes(b"")
    timeline, written = timeline_of(log), 0
    for cut in [*sorted([*cuts, data.index(b"\n") - crlf]), len(data)]:
        append(log, data[written:cut])
        written = max(written, cut)
        timeline.refresh()
    assert (first_texts(timeline), [damage.line for damage in timeline.damage]) == (["a", "b", "c"], [2, 5])
