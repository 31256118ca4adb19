"""The bounds of a model with margins come from counts, and include their sampling error."""

import numpy as np
import pytest
from pytest import approx

from tests.support import estimate, learn, repeated, table

BOUNDS = """SELECT lower_bound, upper_bound
            FROM lrbn_estimate('m', '{"y": true}', '{"z": true}', %s)"""


def sample(db, name, column, rows, labels, share):
    """`share` is that of the column, in terms of the link's number `s`."""
    db.run(f"DROP TABLE IF EXISTS {name}")
    db.run(
        f"""CREATE TABLE {name} AS SELECT 's' || s AS s, random() < {share} AS {column}
            FROM (SELECT floor(random() * {labels})::int AS s FROM generate_series(1, {rows})) r"""
    )


def test_bounds_close_in_on_the_sharp_ones(db):
    """By s, y has 0.1 or 0.9 and z has 0.2 or 0.8, so the sharp bounds are 0.7 and 0.9."""
    excess = []
    for unit in (10, 1000):
        table(db, f"a{unit}", "s int, y boolean", sides(unit, 1))
        table(db, f"b{unit}", "s int, z boolean", sides(unit, 2))
        learn(db, f"a{unit}", f"b{unit}", replace=True)
        low, high = db.row(BOUNDS, [0.95])
        assert low < 0.7 and high > 0.9
        excess.append(high - low - 0.2)
        narrow, wide = (db.row(BOUNDS, [level]) for level in (0.5, 0.999))
        assert wide[0] < low < narrow[0] < 0.7 < 0.9 < narrow[1] < high <= wide[1]
    assert excess[0] / excess[1] == approx(10, rel=0.4)
    assert excess[1] < 0.04


def sides(unit, few):
    tenths = {(0, True): few, (0, False): 10 - few, (1, True): 10 - few, (1, False): few}
    return repeated({cell: unit * rows for cell, rows in tenths.items()})


@pytest.mark.parametrize(("labels", "rows"), [(2, 200), (40, 400), (2000, 6000), (2000, 40000)])
def test_bounds_hold_a_truth_that_lies_on_them(db, labels, rows):
    """In every cell of the link, y and z have the same share, so they may be the same column."""
    db.run("SELECT setseed(0.2)")
    highs = []
    for _ in range(20 if rows < 1000 else 3):
        sample(db, "a", "y", rows, labels, "0.3 + 0.4 * (s % 2)")
        sample(db, "b", "z", rows, labels, "0.3 + 0.4 * (s % 2)")
        learn(db, "a", "b")
        low, high = db.row(BOUNDS, [0.95])
        assert low < 0.47  # Sharply, it is 0.4.
        highs.append(high)
    assert np.mean(np.greater(highs, 0.995)) >= 0.9


def test_a_thin_link_that_says_much_still_narrows_the_bounds(db):
    """The sharp lower bound is 0.9, and without the link it would be 0."""
    db.run("SELECT setseed(0.3)")
    sample(db, "a", "y", 40000, 2000, "0.05 + 0.9 * (s % 2)")
    sample(db, "b", "z", 40000, 2000, "0.05 + 0.9 * (s % 2)")
    learn(db, "a", "b")
    assert 0.75 < db.row(BOUNDS, [0.95])[0] <= 0.9


def test_bounds_do_not_rest_on_the_edges_of_the_network(db):
    table(db, "a", "s int, y boolean", sides(1000, 1))
    table(db, "b", "s int, z boolean", sides(1000, 2))
    learn(db, "a", "b", forbidden_edges=[["s", "y"], ["y", "s"]])
    assert db.row(BOUNDS, [0.95]) == approx((0.69, 0.91), abs=0.01)


@pytest.mark.parametrize("required", [[], [["y", "z"]]])
def test_a_small_sample_is_no_side(db, required):
    table(db, "a", "s int, y boolean", sides(1000, 1))
    table(db, "b", "s int, z boolean, w int", [(*row, w) for row in sides(500, 2) for w in (0, 1)])
    table(db, "a_pilot", "y boolean, z boolean", [(True, True), (False, False)] * 10)
    learn(db, "a", "b", "a_pilot", required_edges=required)
    answer = estimate(db, {"y": True, "z": True}, {"w": 1})
    # That half has z in 0.1 and 0.4 of its rows, by s. Those with y are 0.1 and 0.9 of a half,
    # and those without it 0.9 and 0.1.
    assert 0.26 < answer.lower_bound < 0.3 and 0.5 < answer.upper_bound < 0.53
