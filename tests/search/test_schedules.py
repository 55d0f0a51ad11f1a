import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.chaos.schedule import Schedule, Strike
from agentic_chaos.support.errors import UsageError

seeded = settings(derandomize=True, deadline=None)


@st.composite
def schedules(draw):
    strikes, first = [], 0
    for _ in range(draw(st.integers(1, 4))):
        first += draw(st.integers(0, 50))
        last = first + draw(st.integers(0, 3))
        anchor = draw(st.sampled_from(["", "3fa9c2e1", "00000012"]))
        strikes.append(Strike(anchor, first, last, draw(st.sampled_from(["stall", "rate_limit"]))))
        first = last + 1
    return Schedule(tuple(strikes))


@seeded
@given(schedules())
def test_schedules_round_trip(schedule):
    assert Schedule.parse(str(schedule)) == schedule


@seeded
@given(st.text("0129-:,@. af_Z٣", max_size=16))
def test_any_text_parses_or_is_refused_plainly(text):
    try:
        schedule = Schedule.parse(text)
    except UsageError as error:
        assert "schedule" in str(error)
    else:
        assert Schedule.parse(str(schedule)) == schedule


def test_schedules_as_people_type_them():
    schedule = Schedule.parse(" 0 : Server-Error, 4 - 6:OVERLOADED, ")
    assert str(schedule) == "0:server_error,4-6:overloaded"
    hits = [schedule.fault_at(n) for n in (0, 3, 4, 6, 7)]
    assert hits == ["server_error", None, "overloaded", "overloaded", None]


@pytest.mark.parametrize("text", ["", "stall", "-1:stall", "6-4:stall", "1-3:stall,2:latency"])
def test_bad_schedules(text):
    with pytest.raises(UsageError, match="schedule"):
        Schedule.parse(text)
