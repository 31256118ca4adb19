"""Codes that stand for a missing value, and columns that look like undeclared weights."""

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    NO_VARIABLE,
    dist,
    expect,
    fails,
    findings,
    learn,
    messages,
    prob,
    repeated,
    rows_counted,
    saturated,
    table,
    variables,
)


def warnings_of(db, *relations, **options):
    with messages(db) as heard:
        learn(db, *relations, **options)
    return heard.warnings


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        (range(0, 11), [98, 99]),
        (range(1, 41), [98, 99]),
        (range(18, 91), [-9]),
        (range(-20, 40), [-9999]),
        (range(-20, 40), [-999, -99, 9999]),
        (range(8000, 90000, 41), [9999999]),
    ],
    ids=str,
)
def test_a_likely_code_has_a_bin_of_its_own_and_a_warning(db, real, codes):
    values = list(real) * (2000 // len(real)) + codes * 30
    table(db, "t", "answer int", [(value,) for value in values])
    [warning] = warnings_of(db, "t", smoothing=0)
    for word in ("answer", "missing", *map(str, codes)):
        assert word in warning
        assert word in "\n".join(findings(db, "warning"))
    for code in codes:
        assert dist(db, "answer")[str(code)] == approx(30 / len(values))

    assert warnings_of(db, "t", smoothing=0, missing={"answer": codes}) == []
    assert expect(db, "answer") == approx(sum(real) / len(real))


def test_a_value_below_the_real_ones_does_not_select_a_code(db):
    rows = [(value, value == -9999) for value in [*range(-20, 40), -9999]]
    table(db, "t", "v int, broken bool", rows * 30)
    learn(db, "t", **saturated(["v", "broken"]))
    assert prob(db, {"broken": True}, {"v": -25}) == approx(0)
    assert prob(db, {"broken": True}, {"v": -9999}) == approx(1)


def test_given_edges_stand_in_spite_of_a_code(db):
    table(db, "t", "age int", [(age,) for age in [*range(20, 80), -9]] * 30)
    [warning] = warnings_of(db, "t", bins={"age": [50]}, smoothing=0)
    assert "-9" in warning
    assert dist(db, "age") == approx({"<50": 31 / 61, ">=50": 30 / 61})


@pytest.mark.parametrize(
    "value",
    ["i % 100", "i % 7 - 3", "i % 150 - 99", "i % 9 + 1", "i % 100 + 0.99", "(i % 10000) / 100.0"],
)
def test_ordinary_columns_get_no_warning(db, value):
    db.run(f"CREATE TABLE t AS SELECT {value} AS v FROM generate_series(1, 20000) i")
    assert warnings_of(db, "t") == []


@pytest.fixture
def survey(db):
    counts = {
        (100, "yes", 1): 30,
        (300, "no", 2): 10,
        (777, "yes", -9): 20,
        (-9, "n/a", 2): 40,
    }
    table(db, "survey", "pay int, voted text, rooms int", repeated(counts))
    db.run("UPDATE survey SET rooms = 777 WHERE pay = 300")
    return db


MISSING = {"pay": [777], "*": [-9, "n/a"]}


def test_declared_values_are_null_in_their_column_or_in_all(survey):
    learn(survey, "survey", missing=MISSING, **saturated(["pay", "voted", "rooms"]))
    assert dist(survey, "pay") == approx({"100": 0.75, "300": 0.25})
    assert dist(survey, "voted") == approx({"yes": 5 / 6, "no": 1 / 6})
    assert dist(survey, "rooms") == approx({"1": 3 / 8, "2": 4 / 8, "777": 1 / 8})
    assert rows_counted(survey, "pay") == 100
    assert survey.one("SELECT rows FROM lrbn_evaluate('m', 'survey')") == 100


def test_declared_values_are_null_in_evidence(survey):
    learn(survey, "survey", missing=MISSING, **saturated(["pay", "voted", "rooms"]))
    by_row = """SELECT lrbn_prob('m', '{"voted": "yes"}', r) FROM (SELECT %s::int AS pay) r"""
    for code in (777, -9):
        assert prob(survey, {"voted": "yes"}, {"pay": code}) == approx(5 / 6)
        assert survey.one(by_row, [code]) == approx(5 / 6)
        assert prob(survey, {"pay": code}) is None
    assert prob(survey, {"pay": 100}, {"voted": "n/a"}) == approx(0.75)


def test_a_refresh_keeps_declared_values(survey):
    learn(survey, "survey", missing=MISSING, smoothing=0)
    survey.run("UPDATE survey SET pay = 777 WHERE pay = 300")
    survey.run("SELECT lrbn_refresh('m')")
    assert variables(survey)["pay"] == ["100"]


@pytest.mark.parametrize("memory", ["256MB", "1MB"])
def test_a_declared_label_among_numbers_leaves_them_numbers(db, memory):
    db.run(
        """CREATE VIEW t AS
           SELECT CASE i % 10 WHEN 0 THEN 'refused' WHEN 1 THEN '-1' ELSE (i * 1.5)::text END AS v
           FROM generate_series(1, 80000) i"""
    )
    db.run(f"SET lrbn.learn_memory = '{memory}'")
    learn(db, "t", missing={"v": ["refused", -1]}, smoothing=0)
    wanted = db.one("SELECT avg(v::float8) FROM t WHERE v NOT IN ('refused', '-1')")
    assert expect(db, "v") == approx(wanted)


@pytest.mark.parametrize(
    ("kind", "real", "stored", "code"),
    [
        ("timestamp", "2024-01-31", "1900-01-01 00:00:00", "1900-01-01 00:00:00"),
        ("date", "2024-01-31", "1900-01-01", 19000101),
        ("bool", "true", "false", "f"),
        ("text", "1.0", "99.0", 99),
        ("text", "1", "99", "99.0"),
        ("numeric", "1", "99.0", "99.00"),
    ],
)
def test_a_declared_value_matches_in_another_spelling(db, kind, real, stored, code):
    table(db, "t", f"v {kind}", [(real,), (stored,)] * 20)
    learn(db, "t", categorical=["v"], missing={"v": [code]}, smoothing=0)
    assert prob(db, {"v": real}) == approx(1)
    for spelling in (code, stored):
        assert prob(db, {"v": spelling}) is None


def test_a_code_for_all_columns_spares_booleans_and_labels_that_are_kept_apart(db):
    rows = [(True, "0"), (False, "0.0"), (False, "2"), (False, "2.0")]
    table(db, "t", "flag bool, v text", rows * 20)
    learn(db, "t", missing={"*": [0]}, max_parents=0, smoothing=0)
    assert prob(db, {"flag": False}) == approx(0.75)
    assert dist(db, "v") == approx(dict.fromkeys(["0.0", "2", "2.0"], 1 / 3))


@pytest.mark.parametrize("missing", [[-9], "pay", {"pay": [[1]]}, {"pay": {"<": 0}}], ids=str)
def test_a_malformed_declaration_is_refused(survey, missing):
    with fails(INVALID, "missing"):
        learn(survey, "survey", missing=missing)


def test_a_declaration_for_an_unknown_column_is_refused(survey):
    with fails(NO_VARIABLE, "payy"):
        learn(survey, "survey", missing={"payy": [-9]})


def with_columns(db, **values):
    columns = ", ".join(f"{value} AS {name}" for name, value in values.items())
    db.run(f"CREATE TABLE t AS SELECT i % 4 AS region, {columns} FROM generate_series(1, 600) i")


SURVEY_WEIGHT = "round(500 * exp(i * 37 % 101 / 25.0), 2)"


@pytest.mark.parametrize(
    ("name", "value", "option"),
    [
        ("fnlwgt", f"{SURVEY_WEIGHT}::int", "weights"),
        ("wtmec2yr", SURVEY_WEIGHT, "weights"),
        ("weight", SURVEY_WEIGHT, "weights"),
        ("n", "1 + i * 7 % 45", "counts"),
        ("freq", "1 + i * 7 % 45", "counts"),
    ],
)
def test_an_undeclared_weight_or_count_gets_a_warning(db, name, value, option):
    with_columns(db, **{name: value})
    [warning] = warnings_of(db, "t")
    assert name in warning
    assert option in warning
    assert warnings_of(db, "t", **{option: {"t": name}}) == []
    assert warnings_of(db, "t", exclude=[name]) == []


def test_replicate_weights_get_one_warning(db):
    replicates = {f"repwt{k}": f"100 + i * {k} % 307" for k in range(1, 81)}
    with_columns(db, w=SURVEY_WEIGHT, **replicates)
    [warning] = warnings_of(db, "t", weights={"t": "w"}, max_parents=0)
    assert "repwt1" in warning
    assert "exclude" in warning


@pytest.mark.parametrize("names", [("weight", "height"), ("body_weight", "pulse")], ids=str)
def test_body_weight_gets_no_warning(db, names):
    with_columns(db, **dict(zip(names, ("50.5 + i * 7 % 45", "150 + i % 41"), strict=True)))
    assert warnings_of(db, "t") == []
