"""What a row stands for: the `counts`, `weights` and `population` options."""

import numpy as np
import pytest
from pytest import approx

from tests.oracle import Network, load_columns
from tests.support import (
    INVALID,
    assert_same_model,
    dist,
    edges,
    estimate,
    fails,
    learn,
    messages,
    models,
    prob,
    repeated,
    saturated,
    small_table,
    table,
    variables,
)


@pytest.fixture
def survey(db):
    rng = np.random.default_rng(5)
    columns = Network.random(rng, 6).sample(rng, 1500)
    load_columns(db, "survey", columns | {"price": rng.integers(0, 300, 1500).astype(str)})
    db.run("SELECT setseed(0.5)")
    db.run("ALTER TABLE survey ADD w float8")
    db.run("UPDATE survey SET w = 1 + floor(random() * 4) + 4 * (v0 = 's0')::int")
    return db


@pytest.mark.parametrize("count", ["3", "w::int"])
def test_counts_are_copies_of_the_row(survey, count):
    survey.run(f"CREATE VIEW counted AS SELECT *, {count} AS n FROM survey")
    survey.run("CREATE VIEW copied AS SELECT s.* FROM counted s, generate_series(1, n)")
    learn(survey, "counted", model="counted", counts={"counted": "n"}, exclude=["w"])
    learn(survey, "copied", model="copied", exclude=["w", "n"])
    assert_same_model(survey, "counted", "copied")


def test_an_aggregated_table_whose_labels_are_all_distinct(db):
    rows = [(f"town {i}", i % 2 == 0, 10 + i) for i in range(300)]
    table(db, "towns", "town text, coastal boolean, n int", rows)
    learn(db, "towns", counts={"towns": "n"}, smoothing=0)
    assert prob(db, {"town": "town 90"}) == approx(100 / sum(row[2] for row in rows))


def test_the_scale_of_weights_does_not_matter(survey):
    learn(survey, "survey", model="small", weights={"survey": "w"})
    survey.run("UPDATE survey SET w = w * 1000")
    learn(survey, "survey", model="large", weights={"survey": "w"})
    assert_same_model(survey, "small", "large")
    assert "w" not in variables(survey, "large")


def test_weighted_answers_match_weighted_sql(survey):
    learn(survey, "survey", weights={"survey": "w"}, max_parents=1, **saturated(["v0", "v1"]))
    weighted = "SELECT sum(w * ({})::int) / sum(w) FROM survey"
    wanted = survey.one(weighted.format("v0 = 's0'") + " WHERE v1 = 's1'")
    assert prob(survey, {"v0": "s0"}, {"v1": "s1"}) == approx(wanted)
    wanted = survey.one(weighted.format("price::int < 77"))
    assert prob(survey, {"price": {"<": 77}}) == approx(wanted, abs=0.01)


def test_weights_total_the_effective_sample_size(survey):
    learn(survey, "survey", weights={"survey": "w"})
    kish = survey.one("SELECT sum(w) ^ 2 / sum(w * w) FROM survey")
    assert survey.one("SELECT sum(count) FROM lrbn_cpt('m', 'v0')") == approx(kish, rel=1e-4)


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_the_search_sees_them(db, option):
    rows = [(a, b, 9 if a == b else 1) for a in (0, 1) for b in (0, 1)] * 200
    table(db, "t", "a int, b int, w int", rows)
    learn(db, "t", exclude=["w"])
    assert edges(db) == set()
    learn(db, "t", **{option: {"t": "w"}})
    assert prob(db, {"a": 1}, {"b": 1}) == approx(0.9, abs=0.01)


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_zero_drops_the_row(db, option):
    small_table(db)
    learn(db, "t", model="plain")
    db.run("ALTER TABLE t ADD w numeric DEFAULT 1")
    db.run("INSERT INTO t VALUES ('ghost', 'p', 0), ('x', NULL, 0)")
    learn(db, "t", model="weighted", **{option: {"t": "w"}})
    assert_same_model(db, "plain", "weighted")


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_unusable_values_are_errors(db, option):
    small_table(db)
    db.run("ALTER TABLE t ADD heft float8 DEFAULT 1")
    for value in ("-1", "NULL", "'NaN'", "'Infinity'"):
        db.run(f"UPDATE t SET heft = {value} WHERE a = 'y' AND b = 'p'")
        with fails(INVALID, "heft"):
            learn(db, "t", **{option: {"t": "heft"}})
    db.run("UPDATE t SET heft = 0")
    with fails(INVALID):
        learn(db, "t", **{option: {"t": "heft"}})
    with fails((INVALID, "42804", "22P02")):
        learn(db, "t", **{option: {"t": "a"}})
    assert models(db) == []


def test_weights_loaded_as_text(db):
    table(db, "t", "a text, w text", [("x", "1.5"), ("y", " 0.5")] * 20)
    learn(db, "t", weights={"t": "w"}, smoothing=0)
    assert dist(db, "a") == approx({"x": 0.75, "y": 0.25})


@pytest.fixture
def disagreeing(db):
    """P(x) is 0.8 in `a` and 0.3 in `b`."""
    a = {(True, True): 4800, (True, False): 3200, (False, True): 200, (False, False): 1800}
    b = {(True, True): 2100, (True, False): 900, (False, True): 1400, (False, False): 5600}
    table(db, "a", "x boolean, y boolean", repeated(a))
    table(db, "b", "x boolean, z boolean", repeated(b))
    return db


def y_given_z(x):
    """The closed form, for a population in which P(x) is `x`."""
    return (x * 0.6 * 0.7 + (1 - x) * 0.1 * 0.2) / (x * 0.7 + (1 - x) * 0.2)


@pytest.mark.parametrize("search", ["order", "hill_climb"])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_tables_that_disagree_are_pooled_with_a_warning(disagreeing, order, search):
    with messages(disagreeing) as heard:
        learn(disagreeing, *order, search=search)
    assert prob(disagreeing, {"y": True}, {"z": True}) == approx(y_given_z(0.55), abs=0.002)
    assert len(heard.warnings) == 1
    assert '"x"' in heard.warnings[0]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_population_chooses_whom_answers_are_about(disagreeing, order):
    learn(disagreeing, *order, population="a")
    answer = estimate(disagreeing, {"y": True}, {"z": True})
    assert answer.probability == approx(y_given_z(0.8), abs=0.002)
    assert 0 < 0.4 - answer.lower_bound < 0.03 and 0 < answer.upper_bound - 5 / 6 < 0.03

    learn(disagreeing, *order, population="public.b")
    assert prob(disagreeing, {"y": True}, {"z": True}) == approx(y_given_z(0.3), abs=0.002)
    assert prob(disagreeing, {"x": True}) == approx(0.3, abs=0.002)


def test_population_also_decides_the_values_inside_a_bin(db):
    db.run("CREATE TABLE a AS SELECT i % 60 AS age, i % 7 AS y FROM generate_series(0, 4199) i")
    db.run("CREATE TABLE b AS SELECT age, y AS z FROM a, generate_series(1, 1 + age / 10)")
    learn(db, "a", "b", population="a", bins={"age": [50]})
    assert prob(db, {"age": {"<": 15}}) == approx(0.25, abs=0.01)


def test_a_bad_weight_is_refused_with_the_range(db):
    db.run("CREATE TABLE t AS SELECT 1 AS v, -1 AS w")
    with fails(INVALID, "from 1e-50 to 1e50"):
        learn(db, "t", weights={"t": "w"})
