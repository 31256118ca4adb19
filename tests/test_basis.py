"""The `basis` of lrbn_estimate says what an answer rests on, and when no rows show it."""

import itertools

import pytest
from pytest import approx

from tests.support import dist, estimate, expect, learn, prob, repeated, table

PAIR = {"a": "x"}, {"b": "x"}
TRIPLE = {"a": "x"}, {"b": "x", "c": "y"}


@pytest.fixture
def related(db):
    counts = dict(zip(itertools.product("xy", repeat=3), [9, 3, 2, 2, 3, 1, 2, 8], strict=True))
    table(db, "t", "a text, b text, c text", repeated(counts) * 50)


def basis(db, event, given=None):
    return estimate(db, event, given).basis


def test_one_or_two_variables_are_counted_and_three_are_fitted(db, related):
    learn(db, "t")
    assert basis(db, {"a": "x"}).startswith("counted in t")
    assert basis(db, *PAIR).startswith("counted in t")
    assert basis(db, {"a": "x", "c": "y"}).startswith("counted in t")
    assert basis(db, *TRIPLE).startswith("fitted to pairs in t")


def test_a_preserved_table_is_counted(db, related):
    learn(db, "t", preserve=[["a", "b", "c"]])
    assert basis(db, *TRIPLE).startswith("counted in t")


@pytest.mark.parametrize("options", [{"adjust": False}, {"smoothing": 0}], ids=str)
def test_a_bare_network_says_observed(db, related, options):
    learn(db, "t", **options)
    assert basis(db, *PAIR) == basis(db, *TRIPLE) == "observed in t"


def test_another_population_is_reweighted_and_another_relation_is_linked(db, related):
    counts = {(a, b, d): 400 if a == "x" else 50 for a, b, d in itertools.product("xy", repeat=3)}
    table(db, "census", "a text, b text, d text", repeated(counts))
    learn(db, "t", "census", population="census")
    assert basis(db, {"c": "x"}, {"b": "x"}).startswith("reweighted in t")
    assert basis(db, {"d": "x"}, {"b": "x"}).startswith("counted in census")
    assert basis(db, {"c": "x"}, {"d": "x"}).startswith("linked through a, b")


def test_relations_whose_links_agree_are_not_reweighted(db, related):
    db.run("CREATE VIEW other AS SELECT a, c AS d FROM t")
    learn(db, "t", "other")
    assert basis(db, {"c": "x"}, {"b": "x"}).startswith("counted in t")


@pytest.mark.parametrize(
    ("variable", "inside", "beyond"),
    [("sold", "2022-12-20", "2031-05-01"), ("depth", 720, 5000), ("depth", 5, -40)],
)
def test_a_value_beyond_the_data_has_no_rows(db, variable, inside, beyond):
    db.run(
        """CREATE TABLE t AS
           SELECT date '2021-01-01' + d AS sold, d AS depth, copy <= 2 + d / 365 * 5 AS hit
           FROM generate_series(0, 729) d, generate_series(1, 10) copy"""
    )
    learn(db, "t", columns=[variable, "hit"])
    near, far = (estimate(db, {"hit": True}, {variable: value}) for value in (inside, beyond))
    assert near.basis.startswith("counted in t")
    assert far.basis.startswith("no rows")
    assert variable in far.basis
    assert far.probability == approx(near.probability, abs=0.02)


def test_a_question_that_nobody_of_a_kind_was_asked_has_no_answer(db):
    counts = {("retired", None, None): 1500, ("working", True, 8): 900, ("working", False, 4): 2100}
    table(db, "t", "status text, commutes boolean, hours int", repeated(counts))
    learn(db, "t")
    retired = {"status": "retired"}
    answer = estimate(db, {"commutes": True}, retired)
    assert answer.probability is None
    assert "status" in answer.basis
    assert not answer.basis.startswith(("observed", "counted"))
    assert prob(db, {"commutes": True}, retired) is None
    assert expect(db, "hours", retired) is None
    assert set(dist(db, "commutes", retired).values()) == {None}
    drawn = "SELECT count(lrbn_impute('m', '{commutes}', t) ->> 'commutes') FROM t"
    assert db.one(f"{drawn} WHERE status = 'retired'") == 0
    assert prob(db, {"commutes": True}, {"status": "working"}) == approx(0.3)


@pytest.fixture
def stacked(db):
    """Two surveys in one table: both know `region`, and no row knows both `y` and `z`."""
    counts = {}
    for region, answer in itertools.product(("north", "south"), (True, False)):
        rows = 700 if (region == "north") == answer else 300
        counts["spring", region, answer, None] = counts["autumn", region, None, answer] = rows
    table(db, "t", "wave text, region text, y boolean, z boolean", repeated(counts))


def test_columns_that_are_never_both_known_are_linked(db, stacked):
    learn(db, "t", exclude=["wave"])
    answer = estimate(db, {"z": True}, {"y": True})
    assert answer.basis.startswith("linked through region")
    assert answer.probability == approx(0.7**2 + 0.3**2, abs=0.01)
    assert answer.lower_bound < answer.probability - 0.1 < answer.upper_bound - 0.2


def test_a_column_that_separates_the_halves_is_named(db, stacked):
    learn(db, "t")
    answer = estimate(db, {"z": True}, {"y": True})
    assert answer.probability is None
    assert "wave" in answer.basis
    assert prob(db, {"z": True}, {"y": True}) is None
    assert prob(db, {"z": True}, {"region": "north"}) == approx(0.7, abs=1e-3)
