"""Exact inference, against enumeration and closed forms."""

import math

import numpy as np
import pytest
from pytest import approx

from tests.oracle import Network, load_columns
from tests.support import (
    INVALID,
    NO_MODEL,
    NO_VARIABLE,
    dist,
    expect,
    fails,
    joint,
    learn,
    most_probable,
    predict,
    prob,
    repeated,
    saturated,
    small_table,
    table,
)


def assert_agrees_with_enumeration(db, network, rng):
    for _ in range(40):
        event = network.condition(rng, rng.integers(1, 4))
        given = network.condition(rng, rng.integers(0, 6))
        assert prob(db, event, given) == approx(network.prob(event, given), abs=1e-6)

    for _ in range(10):
        names = rng.permutation(network.names)[: rng.integers(1, 4)].tolist()
        given = network.condition(rng, rng.integers(0, 4))
        cells = network.joint(names, given)
        assert joint(db, names, given) == approx(cells, abs=1e-6)
        best = most_probable(db, names, given)
        if not cells:
            assert best is None
            continue
        assert cells[tuple(best[v] for v in names)] == approx(max(cells.values()), abs=1e-6)

        first = names[0]
        margin = {state: network.prob({first: state}, given) for state in network.known(first)}
        assert dist(db, first, given) == approx(margin, abs=1e-6)
        assert margin[predict(db, first, given)] == approx(max(margin.values()), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_imported_networks_agree_with_enumeration(db, seed):
    rng = np.random.default_rng(seed)
    network = Network.random(rng, int(rng.integers(3, 10)), zeros=0.3 * (seed % 2))
    network.store(db)
    assert_agrees_with_enumeration(db, network, rng)


@pytest.mark.parametrize("seed", range(12))
def test_learned_networks_with_nulls_agree_with_enumeration(db, seed):
    rng = np.random.default_rng(100 + seed)
    truth = Network.random(rng, 7, zeros=0.2)
    columns = truth.sample(rng, 2000)
    # Whether a value is missing depends on another column, so NULL carries information.
    cause = columns[truth.names[0]] == "s0"
    for v in truth.names[2::2]:
        columns[v][rng.random(2000) < np.where(cause, 0.5, 0.1)] = None
    load_columns(db, "one", columns, truth.names[:5])
    load_columns(db, "two", columns, truth.names[3:])
    learn(db, "one", "two", smoothing=0 if seed % 2 else None, adjust=False)
    network = Network.stored(db)
    for cells in network.tables.values():
        assert cells.sum(-1) == approx(1, abs=1e-6)
    assert_agrees_with_enumeration(db, network, rng)


def test_impossible_evidence_gives_null_even_for_an_unrelated_target(db):
    rows = repeated({(0, 0, 5): 25, (0, 0, 6): 25, (1, 1, 5): 25, (1, 1, 6): 25})
    table(db, "t", "a int, b int, c int", rows)
    learn(db, "t", smoothing=0)
    impossible = {"a": 0, "b": 1}
    assert prob(db, {"c": 5}, {"a": 0, "b": 0}) == approx(0.5)
    assert prob(db, {"c": 5}, impossible) is None
    assert prob(db, {"a": 0}, impossible) is None
    assert predict(db, "c", impossible) is None
    assert expect(db, "c", impossible) is None
    assert most_probable(db, ["c"], impossible) is None
    assert all(p is None for p in dist(db, "c", impossible).values())
    assert joint(db, ["c"], impossible) == {}
    assert prob(db, impossible) == 0


def test_800_observations_do_not_underflow(db):
    children = [f"c{i}" for i in range(800)]
    Network(
        states={v: ["no", "yes"] for v in ["root", *children]},
        parents={"root": []} | {v: ["root"] for v in children},
        tables={"root": np.array([0.5, 0.5])}
        | {v: np.array([[0.9, 0.1], [0.1, 0.9]]) for v in children},
    ).store(db)
    for agreeing, wanted in [(400, 0.5), (401, 81 / 82)]:
        given = {v: "yes" if i < agreeing else "no" for i, v in enumerate(children)}
        assert prob(db, {"root": "yes"}, given) == approx(wanted, abs=1e-5)


def test_map_sums_out_the_rest_and_is_not_a_list_of_modes(db):
    counts = {("x", "p"): 40, ("y", "q"): 32, ("y", "r"): 28}
    table(db, "t", "a text, b text", repeated(counts))
    learn(db, "t", **saturated("ab"))
    assert most_probable(db, ["a", "b"]) == {"a": "x", "b": "p"}
    assert most_probable(db, ["a"]) == {"a": "y"}


def test_json_results_keep_numbers_and_booleans(db):
    table(db, "t", "n int, flag boolean", repeated({(3, True): 70, (5, False): 30}))
    learn(db, "t", smoothing=0)
    assert db.one("""SELECT lrbn_map('m', '{n,flag}') = '{"n": 3, "flag": true}'""")
    assert joint(db, ["n", "flag"]) == approx({(3, True): 0.7, (5, False): 0.3})
    assert dist(db, "flag") == approx({"false": 0.3, "true": 0.7})


def test_expect_is_the_mean_of_the_known_values(db):
    counts = {("x", 1): 10, ("x", 4): 30, ("x", None): 20, ("y", 10): 40}
    table(db, "t", "label text, n int", repeated(counts))
    learn(db, "t", **saturated(["label", "n"]))
    assert expect(db, "n") == approx(db.one("SELECT avg(n)::float8 FROM t"))
    assert expect(db, "n", {"label": "x"}) == approx(3.25)
    assert expect(db, "n", {"n": {">": 1}}) == approx(520 / 70)
    with fails((INVALID, "42804"), "label"):
        expect(db, "label")


@pytest.mark.parametrize("ask", [dist, predict, expect])
def test_unknown_models_and_variables_are_named(db, ask):
    small_table(db)
    learn(db, "t")
    with fails(NO_VARIABLE, "colour"):
        ask(db, "colour")
    with fails(NO_MODEL, "absent"):
        ask(db, "a", model="absent")


def test_arguments_may_change_from_row_to_row(db):
    small_table(db)
    learn(db, "t", model="linked", **saturated("ab"))
    learn(db, "t", model="apart", smoothing=0, max_parents=0)
    questions = [
        ("linked", '{"b": "p"}', '{"a": "x"}'),
        ("apart", '{"b": "p"}', '{"a": "x"}'),
        ("linked", '{"b": "q"}', '{"a": "x"}'),
        ("linked", '{"a": "x"}', '{"b": "p"}'),
        ("linked", '{"a": "x"}', None),
        (None, '{"a": "x"}', "{}"),
        ("linked", None, "{}"),
    ]
    table(db, "questions", "model text, event jsonb, given jsonb", questions * 2)
    answers = [p for (p,) in db.rows("SELECT lrbn_prob(model, event, given) FROM questions")]
    assert answers == approx([0.75, 0.35, 0.25, 30 / 35, 0.4, None, None] * 2)


def test_evaluate_reports_bits(db):
    small_table(db)
    learn(db, "t", smoothing=0, max_parents=0)
    observed = np.array([0.30, 0.10, 0.05, 0.55])
    modelled = np.outer([0.4, 0.6], [0.35, 0.65]).ravel()
    rows, log_likelihood, kl = db.row("SELECT * FROM lrbn_evaluate('m', 't')")
    assert rows == 100
    assert log_likelihood == approx(100 * observed @ np.log2(modelled))
    assert kl == approx(observed @ np.log2(observed / modelled))

    learn(db, "t", **saturated("ab"))
    assert db.one("SELECT kl FROM lrbn_evaluate('m', 't')") == approx(0, abs=1e-6)


def test_evaluate_query_compares_one_conditional_distribution(db):
    small_table(db)
    learn(db, "t", smoothing=0, max_parents=0)
    rows, kl, mad = db.row("""SELECT * FROM lrbn_evaluate_query('m', 't', 'b', '{"a": "x"}')""")
    assert rows == 40
    assert kl == approx(0.75 * math.log2(0.75 / 0.35) + 0.25 * math.log2(0.25 / 0.65))
    assert mad == approx(0.4)
