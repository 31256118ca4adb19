"""Drawn rows meet the margins, and keep what always held in the data."""

import itertools

import pandas as pd
import pytest
from pytest import approx

from tests.support import learn, prob

NOISE = {
    f"n{at}": f"(i * {prime} % 1009 % 10)::text || 'x'"
    for at, prime in enumerate([31, 57, 91, 113, 217, 331])
}


def draw(db, columns, how, rows=20000):
    """Makes `drawn` from a table `t` with these columns, and from six more that make a row too
    wide for a table."""
    listed = ", ".join(f"{sql} AS {name}" for name, (_, sql) in columns.items())
    noise = ", ".join(f"{sql} AS {name}" for name, sql in NOISE.items())
    db.run("SELECT setseed(0.1)")
    db.run(f"CREATE TABLE t AS SELECT {listed}, {noise} FROM generate_series(0, 3999) i")
    learn(db, "t")
    typed = [f"{name} {kind}" for name, (kind, _) in columns.items()]
    source = f"lrbn_sample('m', {rows})"
    if how == "wide":
        typed += [f"{name} text" for name in NOISE]
    elif how == "fused":
        db.run("CREATE VIEW r AS SELECT n0, n1 FROM t")
        source = f"lrbn_fuse('m', 'r', '{{{','.join(columns)}}}', 5, 'model')"
    db.run(f"CREATE TABLE drawn AS SELECT * FROM {source} AS s({', '.join(typed)})")


HOW = pytest.mark.parametrize("how", ["narrow", "wide", "fused"])


@HOW
def test_no_stay_ends_before_it_starts(db, how):
    start = "date '2023-01-01' + i * 17 % 811"
    draw(db, {"came": ("date", start), "went": ("date", f"{start} + 1 + i % 9")}, how)
    assert db.row("SELECT min(went - came) >= 0, avg(went - came)::float8 FROM drawn") == (
        True,
        approx(5, abs=1),
    )


@HOW
def test_zeros_go_together_and_a_county_lies_in_one_state(db, how):
    gallons = "CASE WHEN i % 10 = 0 THEN 1 + i * 7 % 900 ELSE 0 END"
    columns = {"gallons": ("int", gallons), "btu": ("int", f"91 * {gallons}")}
    draw(
        db,
        columns | {"county": ("text", "'c' || i % 301"), "state": ("text", "'s' || i % 301 % 12")},
        how,
    )
    assert db.one("SELECT count(*) FROM drawn WHERE (gallons = 0) <> (btu = 0)") == 0
    assert db.one("SELECT corr(gallons, btu) FROM drawn WHERE gallons > 0") > 0.95
    assert not db.rows("SELECT county, state FROM drawn EXCEPT SELECT county, state FROM t")


@HOW
def test_rounding_is_kept(db, how):
    columns = {
        "pay": ("int", "1000 * (exp(8 * random()))::int"),
        "rate": ("numeric", "0.25 * (i * 13 % 2003)"),
    }
    draw(db, columns, how)
    assert db.row("SELECT max(pay % 1000), max(rate % 0.25) FROM drawn") == (0, 0)
    assert db.one("SELECT count(*) FROM drawn WHERE pay NOT IN (SELECT pay FROM t)") > 0


def test_a_few_rows_that_agree_are_no_rule(db):
    db.run("CREATE TABLE t AS SELECT i * 100 AS a, i * 100 + 150 AS b FROM generate_series(1, 8) i")
    learn(db, "t", bins={"a": 1, "b": 1})
    db.run("CREATE TABLE drawn AS SELECT * FROM lrbn_sample('m', 5000) AS s(a int, b int)")
    both = prob(db, {"a": {">": 500}, "b": {"<": 500}})
    assert db.one("SELECT avg((a > 500 AND b < 500)::int)::float8 FROM drawn") == approx(
        both, abs=0.02
    )


@pytest.mark.parametrize("given", [False, True])
def test_every_pair_of_wide_rows_is_that_of_the_data(db, shared_data, given):
    db.load_csv("survey", shared_data / "tables" / "recs.csv", as_text=True)
    names = [
        "race",
        "education",
        "employment",
        "division",
        "urban_rural",
        "climate",
        "home_type",
        "heat_type",
        "aircon",
        "insulation",
    ]
    db.run(f"CREATE TABLE t AS SELECT renter, {', '.join(names)} FROM survey")
    learn(db, "t", categorical=names)
    evidence, where = ('{"renter": true}', "renter::boolean") if given else ("{}", "true")
    typed = ", ".join(f"{name} text" for name in names)
    db.run("SELECT setseed(0.1)")
    drawn = pd.DataFrame(
        db.rows(f"SELECT * FROM lrbn_sample('m', 200000, %s::jsonb) AS s({typed})", [evidence]),
        columns=names,
    )
    real = pd.DataFrame(db.rows(f"SELECT {', '.join(names)} FROM t WHERE {where}"), columns=names)
    # With evidence, a pair of the data is the evidence and one column.
    for columns in itertools.combinations(names, 1 if given else 2):
        shares = [rows.value_counts(list(columns), normalize=True) for rows in (drawn, real)]
        assert shares[0].sub(shares[1], fill_value=0).abs().max() < (0.012 if given else 0.005), (
            columns
        )


@pytest.mark.parametrize(
    "source", ["lrbn_sample('m', 20000)", "lrbn_fuse('m', 'r', '{diabetesage,bmi}', 1, 'model')"]
)
def test_nobody_is_diagnosed_after_their_age(db, shared_data, source):
    db.load_csv("t", shared_data / "tables" / "nhanes.csv")
    db.run("CREATE VIEW r AS SELECT age, gender FROM t")
    learn(db, "t", columns=["age", "gender", "diabetesage", "bmi", "height", "race1"])
    counts = "SELECT count(diabetesage) > 1000, count(*) FILTER (WHERE diabetesage > age) FROM"
    assert db.row(f"{counts} t") == (True, 0)
    assert db.row(f"{counts} {source} AS s(age int, gender text, diabetesage int, bmi float8)") == (
        True,
        0,
    )
