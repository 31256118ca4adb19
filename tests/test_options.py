"""The options of lrbn_learn that choose columns, the score, the search and smoothing."""

from collections import Counter

import numpy as np
import pytest
from pytest import approx
from scipy.special import gammaln

from tests.oracle import Network, load_columns
from tests.support import (
    INVALID,
    NO_VARIABLE,
    assert_same_model,
    dist,
    edges,
    fails,
    holders,
    learn,
    models,
    prob,
    repeated,
    saturated,
    small_table,
    table,
    variables,
)


@pytest.fixture
def linked(db):
    """`east` and `west` share `s` and `kind`. `total` needs both `u` and `v` as parents."""
    db.run(
        """CREATE TABLE east AS
           SELECT i % 2 AS s, i / 2 % 2 AS kind, i / 4 % 2 AS u, i / 8 % 2 AS v,
                  i / 4 % 2 + i / 8 % 2 AS total
           FROM generate_series(0, 1599) i"""
    )
    db.run("CREATE TABLE west AS SELECT s, kind, s AS copy FROM east")
    return db


def test_columns_keeps_only_those_named(linked):
    learn(linked, "east", "west", columns=["s", "east.u", "west.copy"])
    assert holders(linked) == {"s": 2, "u": 1, "copy": 1}


def test_exclude_removes_a_column_everywhere_or_from_one_relation(linked):
    learn(linked, "east", "west", exclude=["kind", "total"])
    assert set(variables(linked)) == {"s", "u", "v", "copy"}
    learn(linked, "east", "west", exclude=["west.kind"])
    assert holders(linked)["kind"] == 1


def test_a_column_named_in_columns_is_never_skipped(db):
    db.run(
        """CREATE TABLE t AS SELECT 'user' || i || '@example.org' AS email, i % 2 AS a
           FROM generate_series(1, 500) i"""
    )
    learn(db, "t", columns=["email", "a"])
    assert len(variables(db)["email"]) == 500


def test_excluding_every_link_is_an_error(linked):
    with fails(INVALID):
        learn(linked, "east", "west", exclude=["s", "kind"])


@pytest.mark.parametrize(
    "options",
    [
        {"columns": ["s", "nonesuch"]},
        {"exclude": ["nonesuch"]},
        {"exclude": ["east.nonesuch"]},
        {"categorical": ["nonesuch"]},
        {"bins": {"nonesuch": 3}},
        {"weights": {"east": "nonesuch"}},
        {"counts": {"east": "nonesuch"}},
        {"required_edges": [["s", "nonesuch"]]},
        {"forbidden_edges": [["nonesuch", "s"]]},
    ],
    ids=str,
)
def test_an_option_that_names_no_column_is_an_error(linked, options):
    with fails(NO_VARIABLE, "nonesuch"):
        learn(linked, "east", "west", **options)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"score": "aic"}, ["aic", "k2", "bdeu", "bic", "shrinkage"]),
        ({"search": "tabu"}, ["tabu", "order", "hill_climb"]),
        ({"smoothing": -1}, ["smoothing"]),
        ({"smoothing": float("nan")}, ["smoothing"]),
        ({"smoothing": float("inf")}, ["smoothing"]),
        ({"max_parents": -1}, ["max_parents"]),
        ({"model": ""}, []),
        ({"population": "elsewhere"}, ["elsewhere"]),
        ({"weights": {"elsewhere": "u"}}, ["elsewhere"]),
        ({"weights": ["u"]}, ["weights"]),
        ({"counts": {"east": 3}}, ["counts"]),
        ({"bins": [1, 2]}, ["bins"]),
        ({"bins": {"total": 0}}, ["total"]),
        ({"bins": {"total": ["low", "high"]}}, ["total"]),
        ({"required_edges": [["s", "u", "v"]]}, ["required_edges"]),
        ({"required_edges": [["kind", "kind"]]}, ["kind"]),
        ({"required_edges": [["u", "v"], ["v", "total"], ["total", "u"]]}, ["cycle"]),
        ({"required_edges": [["total", "copy"]]}, ["total", "copy"]),
        ({"required_edges": [["total", "kind"], ["copy", "kind"]]}, ["kind"]),
        ({"required_edges": [["u", "total"]], "forbidden_edges": [["u", "total"]]}, ["total"]),
        ({"required_edges": [["u", "total"], ["v", "total"]], "max_parents": 1}, ["total"]),
    ],
    ids=str,
)
def test_a_bad_option_is_explained_and_nothing_is_stored(linked, options, names):
    small_table(linked, "elsewhere")
    with fails(INVALID, *names):
        learn(linked, "east", "west", **options)
    assert models(linked) == []


@pytest.mark.parametrize("search", ["order", "hill_climb"])
@pytest.mark.parametrize("score", ["k2", "bdeu", "bic", "shrinkage"])
def test_every_score_and_search_finds_a_plain_dependence(linked, score, search):
    learn(linked, "east", "west", score=score, search=search)
    assert prob(linked, {"copy": 1}, {"s": 1}) > 0.98
    assert prob(linked, {"total": 2}, {"u": 1, "v": 1}) > 0.98
    assert prob(linked, {"kind": 1}, {"s": 1}) == approx(0.5, abs=0.01)


def family_score(score, counts):
    """The textbook score of a table with one row for each combination of parents."""
    totals, states = counts.sum(1), counts.shape[1]
    if score == "bic":
        fit = (counts * np.log(counts / totals[:, None])).sum()
        return fit - np.log(counts.sum()) / 2 * len(counts) * (states - 1)
    return (gammaln(states) - gammaln(totals + states)).sum() + gammaln(counts + 1).sum()


@pytest.mark.parametrize("search", ["order", "hill_climb"])
@pytest.mark.parametrize("score", ["k2", "bic"])
def test_an_edge_appears_exactly_when_the_closed_form_score_rises(db, score, search):
    wanted, found = [], []
    for lean in range(12):
        counts = np.array([[50 + lean, 50 - lean], [50 - lean, 50 + lean]])
        table(db, f"t{lean}", "a int, b int", repeated(dict(np.ndenumerate(counts))))
        learn(db, f"t{lean}", score=score, search=search, replace=True)
        alone = counts.sum(0, keepdims=True)
        wanted.append(bool(family_score(score, counts) > family_score(score, alone)))
        found.append(bool(edges(db)))
    assert found == wanted
    assert set(wanted) == {True, False}


@pytest.mark.parametrize("search", ["order", "hill_climb"])
@pytest.mark.parametrize("limit", [0, 1, 2])
def test_max_parents(linked, limit, search):
    learn(linked, "east", "west", max_parents=limit, search=search)
    parents = Counter(child for _, child in edges(linked))
    assert max(parents.values(), default=0) == limit


@pytest.mark.parametrize("search", ["order", "hill_climb"])
def test_required_and_forbidden_edges(linked, search):
    learn(linked, "east", "west", search=search, required_edges=[["kind", "u"], ["copy", "s"]])
    assert {("kind", "u"), ("copy", "s")} <= edges(linked)
    learn(linked, "east", "west", search=search, forbidden_edges=[["copy", "s"]])
    assert ("s", "copy") in edges(linked)
    both = [["copy", "s"], ["s", "copy"]]
    learn(linked, "east", "west", search=search, forbidden_edges=both)
    assert not edges(linked) & {("copy", "s"), ("s", "copy")}


@pytest.mark.parametrize("search", ["order", "hill_climb"])
def test_edges_may_name_a_column_with_its_relation(linked, search):
    required = [["east.kind", "east.u"], ["west.copy", "s"]]
    learn(linked, "east", "west", search=search, required_edges=required)
    assert {("kind", "u"), ("copy", "s")} <= edges(linked)
    forbidden = [["west.copy", "west.s"], ["s", "west.copy"]]
    learn(linked, "east", "west", search=search, forbidden_edges=forbidden)
    assert not edges(linked) & {("copy", "s"), ("s", "copy")}


def test_an_edge_is_the_same_however_it_is_spelled(linked):
    with fails(INVALID, "total"):
        learn(
            linked,
            "east",
            required_edges=[["u", "total"]],
            forbidden_edges=[["east.u", "east.total"]],
        )


@pytest.mark.parametrize("option", ["required_edges", "forbidden_edges"])
def test_an_edge_from_a_column_that_its_relation_lacks_is_an_error(linked, option):
    with fails(NO_VARIABLE, "total"):
        learn(linked, "east", "west", **{option: [["west.total", "u"]]})


def test_the_published_method_gives_maximum_likelihood(db):
    small_table(db)
    db.run(
        """SELECT lrbn_learn(ARRAY['t'], 'm', score => 'k2', search => 'hill_climb',
                             smoothing => 0, required_edges => '{{a,b}}')"""
    )
    assert dist(db, "b", {"a": "x"}) == approx({"p": 0.75, "q": 0.25})
    assert dist(db, "a", {"b": "p"}) == approx({"x": 30 / 35, "y": 5 / 35})


def test_smoothing_is_a_number_of_rows(db):
    # Both variables are balanced, so any sensible prior is one half.
    counts = {("x", "p"): 40, ("x", "q"): 10, ("y", "p"): 10, ("y", "q"): 40}
    table(db, "t", "a text, b text", repeated(counts))
    for rows in (0, 2, 50, 5000):
        learn(db, "t", **saturated("ab") | {"smoothing": rows})
        assert prob(db, {"b": "p"}, {"a": "x"}) == approx((40 + rows / 2) / (50 + rows))


def test_default_smoothing_leaves_nothing_impossible_in_the_network(db):
    table(db, "t", "x int, y int", repeated({(1, 1): 50, (2, 2): 50}))
    learn(db, "t", adjust=False)
    assert 0 < prob(db, {"y": 1}, {"x": 2}) < 0.05


@pytest.mark.parametrize("seed", [None, 7])
def test_learning_is_repeatable_and_ignores_setseed(db, seed):
    rng = np.random.default_rng(1)
    load_columns(db, "t", Network.random(rng, 14).sample(rng, 1500))
    db.run("SELECT setseed(0.1)")
    learn(db, "t", model="first", seed=seed)
    db.run("SELECT setseed(0.9)")
    learn(db, "t", model="second", seed=seed)
    assert_same_model(db, "first", "second")
