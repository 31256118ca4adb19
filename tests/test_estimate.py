"""lrbn_estimate: sampling intervals, Fréchet bounds and the basis of an answer."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from scipy.stats import norm

from tests.oracle import Network
from tests.support import (
    INVALID,
    estimate,
    fails,
    findings,
    learn,
    messages,
    prob,
    repeated,
    saturated,
    small_table,
    table,
)


def load_counts(db, name, columns, counts):
    """An aggregated table, with one row for each cell of the array `counts`."""
    rows = [(*index, int(n)) for index, n in np.ndenumerate(counts)]
    table(db, name, ", ".join(f"{column} int" for column in [*columns, "n"]), rows)


def indicator(names, shape, condition):
    mask = np.ones(shape, dtype=bool)
    for name, values in condition.items():
        mask &= np.isin(np.indices(shape)[names.index(name)], values)
    return mask.ravel()


def extremes(names, shape, margins, event, given):
    """The range of P(event given evidence) over all joint tables that have these margins.

    The ratio becomes linear once the table is scaled so that the evidence has mass one; the
    scale is the last unknown.
    """
    evidence = indicator(names, shape, given)
    equations = [[*evidence, 0]]
    for columns, cells in margins.items():
        for index, p in np.ndenumerate(cells):
            equations.append([*indicator(names, shape, dict(zip(columns, index, strict=True))), -p])
    goal = np.append(evidence & indicator(names, shape, event), 0).astype(float)
    totals = [1] + [0] * (len(equations) - 1)
    low, high = (linprog(sign * goal, A_eq=equations, b_eq=totals) for sign in (1, -1))
    assert low.success and high.success
    return low.fun, -high.fun


QUERIES = {
    "one on each side": ({"y": 0}, {"z": 1}),
    "the other way": ({"z": 0}, {"y": 1}),
    "lists": ({"y": [0, 2]}, {"z": [0, 1]}),
    "joint event": ({"y": 1, "z": 2}, {}),
    "a link as evidence": ({"y": 0}, {"z": 1, "s": [0, 1]}),
    "a link in the event": ({"y": 0, "t": 1}, {"z": 1}),
    "evidence on both sides": ({"y": 0}, {"u": 1, "z": [0, 1]}),
    "one variable in both": ({"y": 0}, {"y": [0, 1], "z": [1, 2]}),
}


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_bounds_for_two_relations_equal_a_linear_program(db, seed, adjust):
    rng = np.random.default_rng(seed)
    a = 1 + (2000 * rng.gamma(0.4, size=(3, 2, 3, 2))).astype(int)
    b = 1 + (2000 * rng.gamma(0.4, size=(3, 2, 3))).astype(int)
    load_counts(db, "a", "styu", 1000 * a)
    load_counts(db, "b", "stz", 1000 * b)
    options = saturated("styu", "stz") | {"adjust": adjust}
    learn(db, "a", "b", counts={"a": "n", "b": "n"}, population="a", **options)
    links = a.sum((2, 3)) / a.sum()
    margins = {"styu": a / a.sum(), "stz": links[..., None] * b / b.sum(2, keepdims=True)}
    for name, (event, given) in QUERIES.items():
        answer = estimate(db, event, given)
        wanted = extremes("styuz", (3, 2, 3, 2, 3), margins, event, given)
        # With margins, they include the sampling error.
        bounds = (answer.lower_bound, answer.upper_bound)
        assert bounds == approx(wanted, abs=0.005 if adjust else 1e-5), name
        assert bounds[0] - 1e-5 <= wanted[0] and wanted[1] <= bounds[1] + 1e-5, name
        assert answer.probability == approx(prob(db, event, given))
        assert wanted[0] - 1e-6 <= answer.probability <= wanted[1] + 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_bounds_for_three_relations_contain_the_truth(db, seed):
    names, shape = "styzw", (3, 3, 2, 2, 2)
    whole = 1 + (5000 * np.random.default_rng(seed).gamma(0.1, size=shape)).astype(int)
    relations = {"a": "sy", "b": "stz", "c": "tw"}
    for name, columns in relations.items():
        load_counts(db, name, columns, np.einsum(f"{names}->{columns}", whole))
    learn(db, *relations, counts=dict.fromkeys(relations, "n"), **saturated(*relations.values()))

    widths = []
    for i, j in itertools.product(range(2), repeat=2):
        for event, given in [
            ({"y": i}, {"w": j}),
            ({"y": i}, {"z": j}),
            ({"y": i, "w": j}, {}),
            ({"z": i}, {"y": j, "w": i}),
            ({"y": i, "z": j}, {"w": j, "s": i}),
            ({"w": i}, {"s": j}),
        ]:
            evidence = whole.ravel() * indicator(names, shape, given)
            truth = evidence[indicator(names, shape, event)].sum() / evidence.sum()
            answer = estimate(db, event, given)
            assert -1e-9 <= answer.lower_bound <= truth + 1e-6, (event, given)
            assert truth - 1e-6 <= answer.upper_bound <= 1 + 1e-9, (event, given)
            widths.append(answer.upper_bound - answer.lower_bound)
    assert min(widths) < 0.9


def test_basis_says_where_an_answer_comes_from(db):
    rows = repeated({(0, 0): 40, (0, 1): 10, (1, 0): 15, (1, 1): 35})
    table(db, "purchases", "region int, product int", rows)
    table(db, "census", "region int, degree int", rows)
    learn(db, "purchases", "census")
    within = estimate(db, {"product": 1}, {"region": 1})
    assert "counted" in within.basis
    assert "purchases" in within.basis
    assert within.lower_bound == approx(within.probability)
    assert within.upper_bound == approx(within.probability)
    across = estimate(db, {"product": 1}, {"degree": 1})
    assert "linked" in across.basis
    assert "region" in across.basis
    assert across.lower_bound < across.probability < across.upper_bound


@pytest.mark.parametrize("required", [[], [["product", "degree"]]])
def test_a_tiny_relation_that_observed_both_gives_no_false_certainty(db, required):
    rows = repeated({(0, 0): 4000, (0, 1): 1000, (1, 0): 1500, (1, 1): 3500})
    table(db, "purchases", "region int, product int", rows)
    table(db, "census", "region int, degree int", rows)
    table(db, "pilot", "product int, degree int", [(0, 0), (0, 1), (1, 0), (1, 1)] * 5)
    learn(db, "purchases", "census", "pilot", required_edges=required)
    answer = estimate(db, {"product": 1}, {"degree": 1})
    assert answer.basis.startswith("combined: counted in pilot, and linked through region")
    assert answer.ci_high - answer.ci_low > 0.15
    learn(db, "purchases", "census", "pilot", required_edges=required, adjust=False)
    answer = estimate(db, {"product": 1}, {"degree": 1})
    if required:
        assert answer.basis == "observed in pilot"
        assert answer.ci_high - answer.ci_low > 0.35
    else:
        assert answer.basis == "linked through region"
        assert answer.upper_bound - answer.lower_bound > 0.35


def test_basis_owns_up_to_extrapolation_and_to_bins(db):
    db.run("CREATE TABLE a AS SELECT i % 4 AS r, i % 90 AS age FROM generate_series(1, 3600) i")
    db.run("CREATE TABLE b AS SELECT i % 3 AS r, i % 7 = 0 AS y FROM generate_series(1, 2100) i")
    learn(db, "a", "b", population="a", bins={"age": [45]})
    unseen = estimate(db, {"y": True}, {"r": 3})
    assert "extrapolated" in unseen.basis
    assert (unseen.lower_bound, unseen.upper_bound) == (0, 1)
    assert estimate(db, {"y": True}, {"r": 2}).basis == "reweighted in b"
    assert estimate(db, {"r": 1}, {"age": {">": 80}}).basis == "counted in a"
    learn(db, "a", "b", population="a", bins={"age": [45]}, adjust=False)
    assert "cuts a bin" in estimate(db, {"r": 1}, {"age": {">": 80}}).basis
    assert estimate(db, {"r": 1}, {"age": {">=": 45}}).basis == "observed in a"


def test_intervals_are_repeatable_and_follow_the_level(db):
    table(db, "t", "a text", repeated({("x",): 3000, ("y",): 7000}))
    learn(db, "t")
    interval = """SELECT ci_low, ci_high FROM lrbn_estimate('m', '{"a": "x"}', level => %s)"""
    for level in (0.5, 0.95, 0.99):
        low, high = db.row(interval, [level])
        assert high - low == approx(2 * norm.ppf(0.5 + level / 2) * (0.21 / 10000) ** 0.5, rel=0.1)
        assert low < 0.3 < high
        assert db.connect().row(interval, [level]) == (low, high)
    assert tuple(estimate(db, {"a": "x"})[1:3]) == db.row(interval, [0.95])
    for level in (0, 1, 95, float("nan")):
        with fails(INVALID, "level"):
            db.row(interval, [level])


def test_an_event_never_observed_still_has_an_interval(db):
    table(db, "t", "a int, b int", repeated({(0, 0): 20, (1, 1): 20}))
    learn(db, "t", smoothing=0)
    answer = estimate(db, {"a": 1}, {"b": 0})
    assert answer.probability == 0
    assert answer.ci_low == approx(0, abs=0.01)
    assert 0.05 < answer.ci_high < 0.3
    impossible = """SELECT count(probability) + count(ci_low) + count(upper_bound)
                    FROM lrbn_estimate('m', '{"a": 1}', '{"a": 0, "b": 1}')"""
    assert db.one(impossible) == 0


def test_a_null_event_has_no_estimate(db):
    small_table(db)
    learn(db, "t")
    assert db.one("""SELECT count(probability) FROM lrbn_estimate('m', '{"a": null}')""") == 0


def test_an_imported_model_has_a_probability_and_no_more(db):
    network = Network.random(np.random.default_rng(0), 3)
    network.store(db)
    answer = estimate(db, {"v0": "s0"}, {"v1": "s1"})
    assert answer.probability == approx(network.prob({"v0": "s0"}, {"v1": "s1"}))
    assert answer[1:5] == (None,) * 4
    assert "import" in answer.basis


@pytest.mark.parametrize(("weighted", "adjust"), [(False, True), (True, True), (True, False)])
def test_intervals_cover_the_truth_in_500_samples(db, weighted, adjust):
    """P(s) is 1/2; P(y given s) is 0.2 or 0.7; P(z given s) is 0.25 or 0.8."""
    within, across = 0.7, (0.2 * 0.25 + 0.7 * 0.8) / (0.25 + 0.8)
    options = """weights => '{"a": "w", "b": "w"}'""" if weighted else "exclude => '{w}'"
    draws = """SELECT s, random() < CASE WHEN s THEN {} ELSE {} END, 1 + 3 * (random() < 0.3)::int
               FROM (SELECT random() < 0.5 AS s FROM generate_series(1, {})) people"""
    db.run("SET client_min_messages = error")
    db.run("SELECT setseed(0.42)")
    db.run("CREATE TEMP TABLE a (s boolean, y boolean, w int)")
    db.run("CREATE TEMP TABLE b (s boolean, z boolean, w int)")
    db.run("CREATE TEMP TABLE covered (within boolean, across boolean)")
    db.run(
        f"""DO $$ BEGIN FOR i IN 1..500 LOOP
                TRUNCATE a, b;
                INSERT INTO a {draws.format(0.7, 0.2, 500)};
                INSERT INTO b {draws.format(0.8, 0.25, 800)};
                PERFORM lrbn_learn(ARRAY['a', 'b'], model => 'm', adjust => {adjust}, {options});
                INSERT INTO covered
                SELECT {within} BETWEEN w.ci_low AND w.ci_high,
                       {across} BETWEEN x.ci_low AND x.ci_high
                FROM lrbn_estimate('m', '{{"y": true}}', '{{"s": true}}') w,
                     lrbn_estimate('m', '{{"y": true}}', '{{"z": true}}') x;
            END LOOP; END $$"""
    )
    hits = db.row("SELECT sum(within::int), sum(across::int) FROM covered")
    # With margins, an interval across relations also allows for an assumption that here is true.
    assert 460 <= hits[0] <= 490
    assert 460 <= hits[1] <= (500 if adjust else 490)


def test_bounds_from_two_surveys_hold_what_a_third_observed(db, shared_data):
    for name in ("samp_a", "samp_b", "samp_c"):
        db.load_csv(name, shared_data / "tables" / f"{name}.csv")
    with messages(db) as heard:
        learn(
            db,
            "samp_a",
            "samp_b",
            columns=["c_age", "sex", "c_neti", "labour5"],
            weights={"samp_a": "ww", "samp_b": "ww"},
        )
    assert not [line for line in heard.warnings + findings(db, "warning") if "sex" in line]

    cells = db.rows(
        """SELECT income, labour5, sum(ww * (c_neti = income)::int) / sum(ww),
                  sum(ww) ^ 2 / sum(ww * ww)
           FROM samp_c, (SELECT DISTINCT c_neti FROM samp_a) incomes(income) GROUP BY 1, 2"""
    )
    assert len(cells) == 35
    for income, labour, observed, size in cells:
        answer = estimate(db, {"c_neti": income}, {"labour5": labour})
        nearest = min(max(observed, answer.lower_bound), answer.upper_bound)
        allowance = 3 * (nearest * (1 - nearest) / size) ** 0.5
        assert abs(observed - nearest) <= allowance, (income, labour)

    # Hardly any employee is without income. The estimate misses that; the bounds allow it.
    answer = estimate(db, {"c_neti": "(-Inf,0]"}, {"labour5": 1})
    assert answer.ci_low > 0.1
    assert (answer.lower_bound, answer.upper_bound) == approx((0, 0.44), abs=0.04)


def test_rows_of_one_statement_keep_their_levels_and_their_values_apart(db):
    # 250 is in no row but within their range, and 9,999 is beyond them. Both fall in the last bin.
    db.run("CREATE TABLE t AS SELECT i % 7 < 3 AS y, i % 200 AS x FROM generate_series(1, 2000) i")
    db.run("INSERT INTO t VALUES (true, 300)")
    learn(db, "t")
    within, beyond, surer = db.rows(
        "SELECT e.ci_low, e.ci_high FROM (SELECT lrbn_estimate('m', '{\"y\": true}',"
        " jsonb_build_object('x', x), level) AS found"
        " FROM (VALUES (250, 0.5), (9999, 0.5), (250, 0.9)) v(x, level) OFFSET 0) s,"
        " LATERAL (SELECT (found).*) e"
    )
    assert beyond == (0, 1)
    assert 0 < surer[0] < within[0] < within[1] < surer[1] < 1
