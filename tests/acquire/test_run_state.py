from hypothesis import given
from hypothesis import strategies as st

from rtilab.acquire.run_state import RunState, Take


def begun(frames=3, **options):
    state = RunState(2, **options)
    state.begin(map(Take, range(frames)))
    return state


def test_a_light_is_given_up_after_its_retries_and_then_counts_afresh():
    state = begun()
    assert [state.fail(Take(0)) for _ in range(4)] == ["retry", "retry", "give up", "retry"]
    state.abort()
    assert [state.fail(Take(0)) for _ in range(2)] == ["retry", "leave"]


def test_settling_finishes_the_brackets_and_can_be_undone_for_good():
    state = begun()
    state.put_first(Take(state.pop().index, -2))
    state.settle()
    assert (state.pop(), state.pop()) == (Take(0, -2), None)
    state.unsettle()
    state.settle()
    assert (state.phase, state.pop()) == ("shooting", Take(1))


def test_a_frame_shot_again_drops_its_waiting_brackets():
    state = begun()
    state.put_first(Take(2, -2), Take(2, -4))
    state.put_first(Take(2))
    assert state.queue == (Take(2), Take(0), Take(1))


def test_a_dome_that_runs_itself_is_never_doubted_or_settled():
    state = begun(can_retake=False)
    state.doubt(), state.settle(), state.put_first(Take(2))
    assert (state.is_doubted, state.phase, state.pop()) == (False, "shooting", Take(0))


@given(st.lists(st.sampled_from(["pause", "resume", "settle", "unsettle", "doubt", "abort"])))
def test_nothing_undoes_an_abort_or_loses_a_shot(calls):
    state = begun()
    for call in calls:
        getattr(state, call)()
    assert (state.phase == "aborting") == ("abort" in calls)
    state.end(settled=False, cut_short=False)
    assert (state.phase, state.due) == ("shooting", [Take(0), Take(1), Take(2)])
