"""What counts as evidence for a maximum, and what the user's own starts add."""

import jax.numpy as jnp
import numpy as np
import pytest

import akaike as ak
from akaike.engine.records import LaneResults, Stop, Verdict
from akaike.problem import Tasks
from akaike.solve import solve
from akaike.solve.leaderboard import Leaderboard
from akaike.solve.stopping import MAX_STAGES, is_in_doubt, is_settled
from poor_search import one_start

ROW = np.arange(1)


def record(board, values, independent, stop=Stop.REGULAR, verdict=Verdict.SOUND):
    results = LaneResults.nowhere((1, len(values)), 1)
    results.value[:], results.stop[:], results.point[:] = values, stop, 0
    results.verdict[:] = verdict
    board.record(ROW, results, independent)
    return board


def test_only_independent_starts_count():
    board = record(Leaderboard(1, 1), [-5, -9, -np.inf, -5, -5], 3)
    assert (board.tried[0], board.defined[0], board.agreed[0]) == (3, 2, 1)


def test_creeping_along_a_tail_is_no_new_maximum():
    board = record(Leaderboard(1, 1), [-5, -5], 2, Stop.STATIONARY)
    board.stage[:] = 3
    record(board, [-5 + 1e-4], 0, Stop.STATIONARY)
    assert (board.found_in[0], board.agreed[0]) == (0, 2)
    record(board, [-4], 0, Stop.STATIONARY)
    assert (board.found_in[0], board.agreed[0]) == (3, 0)


def test_more_collapses_do_not_keep_a_search_going():
    board = record(Leaderboard(1, 1), [900], 1, Stop.STALLED, Verdict.DIVERGED)
    board.stage[:] = 3
    assert record(board, [950], 1, Stop.STALLED, Verdict.DIVERGED).found_in[0] == 0


@pytest.mark.parametrize(
    ("values", "stage", "in_doubt", "settled"),
    [
        ([-5, -6, -6, -6], 2, True, False),
        ([-5, -5, -6, -6], 2, False, False),
        ([-5, -90, -90, -90], 2, False, False),
        ([-5, -5, -5, -90], 2, False, True),
        ([-5, -5, -5, -5], MAX_STAGES - 1, True, True),
    ],
)
def test_doubt_needs_few_starts_and_a_close_rival(values, stage, in_doubt, settled):
    board = record(Leaderboard(1, 1), values, 4)
    board.stage[:] = stage
    assert (is_in_doubt(board)[0], is_settled(board, ROW)[0]) == (in_doubt, settled)


def test_a_scan_removes_doubt_until_it_is_beaten():
    board = record(Leaderboard(1, 1), [-5, -6], 0)
    board.count_scans(ROW, board.best[ROW], np.array([True]))
    assert (board.agreed[0], is_in_doubt(board)[0]) == (1, False)
    assert is_in_doubt(record(board, [-4], 1))[0]


@ak.model
def humps(x, m=ak.real(init=-1.0)):
    return -((m * m - 1) ** 2) + 0.3 * m + 0 * x


HIGHER_HUMP = max(np.roots([-4, 0, 4, 0.3]))


@pytest.mark.parametrize("count", [1, 30])
def test_requested_starts_add_to_the_usual_search(count):
    usual, more = ak.fit(humps, {"x": [1.0]}), ak.fit(humps, {"x": [1.0]}, starts=count)
    assert more.starts == usual.starts + count
    assert more.params["m"] == pytest.approx(HIGHER_HUMP)


def test_each_of_several_declared_starts_is_climbed():
    with one_start():
        fitted = ak.fit(humps, {"x": [1.0]})._fitted
        assert fitted.solution.point[0, 0] < 0
        init = np.array([[[-1.2], [np.nan], [0.8]]])
        tasks = Tasks(ROW, fitted.restricted.restrictions, init=init)
        solution = solve(fitted.problem, tasks, fitted.engine.options)
    assert (solution.starts[0], solution.agreed[0]) == (3, 1)
    assert solution.point[0, 0] == pytest.approx(HIGHER_HUMP)


def test_init_takes_a_list():
    with one_start():
        lower = ak.fit(humps, {"x": [1.0]}, init={"m": -1.2})
        higher = ak.fit(humps, {"x": [1.0]}, init=[{"m": -1.2}, {"m": 0.8}])
    assert (lower.params["m"] < 0, higher.params["m"]) == (True, pytest.approx(HIGHER_HUMP))


@ak.model(normalised=True)
def comb(x, m=ak.real()):
    """A million narrow maxima of irregular heights, of which no search can visit many."""
    tooth, within = jnp.divmod(1e6 * m, 1.0)
    return (tooth**2 * 0.618034) % 1 - 40 * (within - 0.5) ** 2 - 0.01 * m**2 + 0 * x


def test_every_table_says_that_a_maximum_is_in_doubt():
    data = {"x": [1.0]}
    assert "there may be a higher one" in ak.fit(comb, data).message
    assert "there may be a higher one" in ak.compare([comb], data).to_markdown()
    assert "2 may have a higher maximum" in ak.fit_many(comb, [data, data]).to_markdown()
    assert "2 may have a higher maximum" in ak.compare_many([comb], [data, data]).to_markdown()
    assert "higher" not in ak.compare([humps], data).to_markdown()
