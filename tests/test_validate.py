"""lrbn_validate and lrbn_rank_links, on tables whose truth is known."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from tests.oracle import Network
from tests.support import INVALID, NO_VARIABLE, UNSUPPORTED, fails, learn, repeated, table


def validate(db, kind):
    query = "SELECT variables, error, noise, finding FROM lrbn_validate('m') WHERE kind = %s"
    return db.rows(query, [kind])


def rank(db, variable="y", other="z"):
    return db.rows("SELECT * FROM lrbn_rank_links('m', %s, %s)", [variable, other])


def test_a_pooled_pair_is_compared_with_each_relation(db):
    """Pooled, each cell has a quarter of the rows."""
    for name, same, other in [("a", 260, 240), ("b", 490, 510)]:
        counts = {(0, 0): same, (0, 1): other, (1, 0): other, (1, 1): same}
        table(db, name, "s int, t int", repeated(counts))
    learn(db, "a", "b")
    wanted = [("a", 1000, 0.26), ("b", 2000, 0.245)]
    for found, (name, rows, share) in zip(validate(db, "pair"), wanted, strict=True):
        noise = 2 * math.sqrt(2 / math.pi * 0.25 * 0.75 / rows)
        assert found[:3] == (["s", "t"], approx(2 * abs(share - 0.25)), approx(noise))
        assert f'from {name} where s is "0" and t is "0": that is {share:.1%} of its' in found[3]
        assert "25.0% in the model. Sampling can explain" in found[3]


@pytest.mark.parametrize("adjust", [True, False])
def test_a_relation_of_another_population_comes_first(db, adjust):
    table(db, "a", "s text, y int", repeated({("n", 0): 2500, ("s", 1): 1500, ("w", 1): 1000}))
    table(db, "b", "s text, z int", repeated({("n", 0): 1000, ("s", 1): 2500, ("w", 0): 1500}))
    learn(db, "a", "b", population="a", adjust=adjust)
    kind, variables, error, noise, finding = db.rows("SELECT * FROM lrbn_validate('m')")[0]
    assert (kind, variables, error) == ("variable", ["s"], approx(0.3, abs=0.002))
    assert noise < 0.01
    assert 'from b where s is "n": that is 20.0% of its rows, and 50.0%' in finding
    if adjust:
        [(_, error, _, finding)] = validate(db, "rehearsal")
        assert error is None and "Nothing could be rehearsed" in finding and "default" in finding
    else:
        assert "no margins" in validate(db, "network")[0][3]


def test_a_table_that_its_pairs_do_not_explain_is_reported(db):
    """Each is the parity of the other two, so shares are 0 or 1 where the pairs say a half."""
    table(db, "t", "a int, b int, c int", [(a, b, a ^ b) for a in (0, 1) for b in (0, 1)] * 500)
    edges = [list(pair) for pair in itertools.permutations("abc", 2)]
    learn(db, "t", forbidden_edges=edges)
    [(variables, error, noise, finding)] = validate(db, "table")
    assert variables == ["a", "b", "c"] and "preserve" in finding
    assert (error, noise) == approx((0.5, 1.96 * math.sqrt(0.25 / 500)), abs=0.002)
    learn(db, "t", forbidden_edges=edges, preserve=[["a", "b", "c"]])
    assert db.rows("SELECT * FROM lrbn_validate('m')") == []


def test_wide_relations_give_few_rows(db):
    columns = ", ".join(f"(random() * 2)::int AS c{number}" for number in range(500))
    for name in "ab":
        db.run(f"CREATE TABLE {name} AS SELECT {columns} FROM generate_series(1, 300)")
    learn(db, "a", "b", max_parents=1)
    kinds = dict(db.rows("SELECT kind, count(*) FROM lrbn_validate('m') GROUP BY 1"))
    assert max(kinds.values()) == kinds["pair"] == 10
    excess = [own for (own,) in db.rows("SELECT error - noise FROM lrbn_validate('m')")]
    assert excess == sorted(excess, key=lambda own: math.inf if own is None else -own)
    assert "only the network" in validate(db, "network")[0][3]


@pytest.fixture
def linked(db):
    """Three independent fair links. Each moves the shares of y and z by its effect, either way."""
    for name, own in [("a", "y"), ("b", "z")]:
        rows = []
        for strong, weak, idle in itertools.product((-1, 1), repeat=3):
            share = 5 + 3 * strong + weak
            rows += [(strong, weak, idle, True, share * 100_000)]
            rows += [(strong, weak, idle, False, (10 - share) * 100_000)]
        table(db, name, f"strong int, weak int, idle int, {own} boolean, n int", rows)
    learn(db, "a", "b", counts={"a": "n", "b": "n"})


def test_links_are_ranked_by_the_covariance_that_they_carry(db, linked):
    """An effect e gives a covariance of e², in each of four cells, and a total variation of 2e².

    Without links the bounds are 0 and 1. With one, they are 2e and 1 for y given z.
    """
    found = rank(db)
    assert [row[0] for row in found] == ["strong", "weak", "idle"]
    for (_, alone, beyond, narrowing), effect in zip(found, (0.3, 0.1, 0), strict=True):
        assert alone == approx(2 * effect**2, abs=1e-6)
        assert beyond == approx(2 * effect**2, rel=0.1, abs=0.01)
        assert narrowing == approx(2 * effect, abs=0.005)


def test_a_link_that_repeats_another_adds_nothing_beyond_it(db, linked):
    for name in "ab":
        db.run(f"ALTER TABLE {name} ADD copy int; UPDATE {name} SET copy = strong")
    learn(db, "a", "b", counts={"a": "n", "b": "n"})
    found = {link: own for link, *own in rank(db)}
    for link in ("strong", "copy"):
        assert found[link][:2] == approx([0.18, 0], abs=0.01)
    assert found["weak"][1] == approx(0.02, rel=0.1)


def test_questions_that_have_no_ranking(db, linked):
    with fails(INVALID, '"y"', '"weak"', '"a"'):
        rank(db, "y", "weak")
    with fails(INVALID, '"y"'):
        rank(db, "y", "y")
    with fails(NO_VARIABLE, '"zz"'):
        rank(db, "y", "zz")
    assert rank(db, "y", None) == []
    learn(db, "a", "b", counts={"a": "n", "b": "n"}, adjust=False)
    with fails(UNSUPPORTED, "adjust"):
        rank(db)


def test_an_imported_model_has_nothing_to_compare(db):
    Network.random(np.random.default_rng(0), 3).store(db)
    with fails(UNSUPPORTED, "imported", "lrbn_validate"):
        validate(db, "pair")
    with fails(UNSUPPORTED, "imported", "lrbn_rank_links"):
        rank(db, "v0", "v1")


def test_the_ends_of_a_chain_have_no_links_to_rank(db):
    for name, columns in [("a", "y int, s int"), ("b", "s int, t int"), ("c", "t int, z int")]:
        table(db, name, columns, [(0, 0), (0, 1), (1, 1)] * 100)
    learn(db, "a", "b", "c")
    with fails(INVALID, '"y"', '"z"', "no link in common"):
        rank(db)
    assert [row[0] for row in rank(db, "y", "t")] == ["s"]


def test_a_rehearsal_gives_the_error_of_independence(db):
    """x equals y, and the link says nothing, so each of four cells is off by a quarter."""
    cells = list(itertools.product((0, 1), repeat=2))
    table(db, "a", "s int, x int, y int", [(s, y, y) for s, y in cells] * 500)
    table(db, "b", "s int, z int", cells * 500)
    learn(db, "a", "b")
    [(variables, error, _, finding)] = validate(db, "rehearsal")
    assert (variables, error) == (["s"], approx(0.5, abs=0.001))
    assert "1 pair of columns of a through s" in finding and "was 50.0 points" in finding
    assert "traits" not in finding


def test_columns_that_do_not_vary_are_not_rehearsed(db):
    table(db, "a", "s int, x boolean, y boolean", [(0, True, True), (1, True, True)])
    table(db, "b", "s int, z int", [(0, 0), (0, 1), (1, 1)] * 100)
    learn(db, "a", "b")
    [(_, error, _, finding)] = validate(db, "rehearsal")
    assert error is None and "Nothing could be rehearsed" in finding
