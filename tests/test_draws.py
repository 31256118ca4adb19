"""Random draws: lrbn_sample and lrbn_impute."""

import datetime

import numpy as np
import pytest
from psycopg.types.json import Jsonb
from pytest import approx
from scipy.stats import chisquare

from tests.oracle import Network
from tests.support import INVALID, NO_VARIABLE, fails, joint, learn, repeated, share, table


def assert_fits(counts, wanted):
    """A chi-squared test, with the rarest cells pooled until the pool expects five draws."""
    assert set(counts) <= set(wanted)
    cells = sorted(wanted, key=wanted.get)
    observed = np.array([counts.get(cell, 0) for cell in cells])
    expected = np.array([wanted[cell] for cell in cells])
    expected *= observed.sum() / expected.sum()
    starts = [0, *range((expected < 5).sum() + 1, len(cells))]
    if len(starts) > 1:
        fit = chisquare(np.add.reduceat(observed, starts), np.add.reduceat(expected, starts))
        assert fit.pvalue > 1e-4


def draw_counts(db, function, names, given, n=20_000):
    if function == "lrbn_sample":
        columns = ", ".join(f"{v} text" for v in names)
        source = f"lrbn_sample('m', {n}, %s) AS t({columns})"
    else:
        columns = ", ".join(f"draw ->> '{v}' AS {v}" for v in names)
        source = f"""(SELECT {columns} FROM (SELECT lrbn_impute('m', ARRAY{names}, %s) AS draw
                                             FROM generate_series(1, {n})) draws) t"""
    listed = ", ".join(names)
    rows = db.rows(f"SELECT {listed}, count(*) FROM {source} GROUP BY {listed}", [Jsonb(given)])
    assert sum(row[-1] for row in rows) == n
    return {row[:-1]: row[-1] for row in rows}


@pytest.mark.parametrize("function", ["lrbn_sample", "lrbn_impute"])
@pytest.mark.parametrize("seed", range(5))
def test_draws_fit_the_joint_distribution(db, seed, function):
    rng = np.random.default_rng(seed)
    network = Network.random(rng, 7, zeros=0.2)
    network.store(db)
    db.run("SELECT setseed(0.5)")
    for observed in range(4):
        names = rng.permutation(network.names)[:3].tolist()
        given = network.condition(rng, observed)
        while not network.mass(given):
            given = network.condition(rng, observed)
        counts = draw_counts(db, function, names, given)
        assert_fits(counts, network.joint(names, given))
        assert_fits(counts, joint(db, names, given))


@pytest.mark.parametrize("function", ["lrbn_sample", "lrbn_impute"])
def test_draws_are_exact_under_rare_evidence(db, function):
    alarms = [f"alarm{i}" for i in range(4)]
    Network(
        states={v: ["no", "yes"] for v in ["fire", *alarms]},
        parents={"fire": []} | {v: ["fire"] for v in alarms},
        tables={"fire": np.array([0.9999, 0.0001])}
        | {v: np.array([[0.9999, 0.0001], [0.999, 0.001]]) for v in alarms},
    ).store(db)
    db.run("SELECT setseed(0.5)")
    counts = draw_counts(db, function, ["fire"], dict.fromkeys(alarms, "yes"))
    assert_fits(counts, {("no",): 0.9999 * 0.0001**4, ("yes",): 0.0001 * 0.001**4})


@pytest.fixture
def donors(db):
    db.run("CREATE TYPE tier AS ENUM ('basic', 'gold')")
    db.run("SELECT setseed(0.7)")
    db.run(
        """CREATE TABLE donors AS
           SELECT age, round((age * 300 * exp(1.5 * random()))::numeric, 2) AS income,
                  date '2020-01-01' + (random() * 900)::int AS joined,
                  random() < age / 100.0 AS owner,
                  (CASE WHEN age > 50 THEN 'gold' ELSE 'basic' END)::tier AS tier,
                  CASE WHEN random() < 0.7 THEN 'r' || age % 3 END AS region
           FROM (SELECT 18 + (60 * random())::int AS age FROM generate_series(1, 10000)) s"""
    )
    learn(db, "donors")
    return db


def test_a_sample_is_typed_and_realistic(donors):
    donors.run(
        """CREATE TABLE synthetic AS SELECT * FROM lrbn_sample('m', 20000)
           AS t(tier tier, age int, income numeric, joined date, owner boolean, region text)"""
    )
    for column in ("age", "income", "joined"):
        low, high, distinct = donors.row(
            f"SELECT min({column}), max({column}), count(DISTINCT {column}) FROM synthetic"
        )
        least, most = donors.row(f"SELECT min({column}), max({column}) FROM donors")
        assert least <= low < high <= most
        assert distinct > 50
        deciles = f"""SELECT percentile_disc('{{0.1,0.3,0.5,0.7,0.9}}'::float8[])
                      WITHIN GROUP (ORDER BY {column})"""
        for cut in donors.one(f"{deciles} FROM donors"):
            below = f"{column} <= '{cut}'"
            assert share(donors, "synthetic", below) == approx(
                share(donors, "donors", below), abs=0.015
            )
    for event in ("region IS NULL", "owner AND tier = 'gold'", "joined < '2021-03-03'"):
        assert share(donors, "synthetic", event) == approx(share(donors, "donors", event), abs=0.02)


def test_a_sample_obeys_its_evidence(donors):
    """Nobody of 35 is in those regions."""
    given = {"age": {">=": 33, "<": 37}, "region": ["r0", "r1"], "joined": "2021-05-05"}
    assert donors.row(
        """SELECT array_agg(DISTINCT age), array_agg(DISTINCT region), array_agg(DISTINCT joined)
           FROM lrbn_sample('m', 2000, %s) AS t(age int, region text, joined date)""",
        [Jsonb(given)],
    ) == ([33, 34, 36], ["r0", "r1"], [datetime.date(2021, 5, 5)])


def test_an_imputed_column_keeps_the_mean_and_quartiles(donors):
    donors.run(
        """CREATE TABLE fused AS
           SELECT age, (lrbn_impute('m', '{income}', r) -> 'income')::numeric AS income
           FROM (SELECT age FROM donors, generate_series(1, 3)) r"""
    )
    summary = """SELECT avg(income)::float8 || percentile_cont('{{0.25,0.5,0.75}}'::float8[])
                        WITHIN GROUP (ORDER BY income) FROM {}"""
    assert donors.one(summary.format("fused")) == approx(
        donors.one(summary.format("donors")), rel=0.02
    )
    correlation = "SELECT corr(age, income) FROM "
    assert donors.one(correlation + "fused") == approx(donors.one(correlation + "donors"), abs=0.07)


def test_impute_draws_known_values_of_the_right_json_type(donors):
    kinds = donors.rows(
        """SELECT DISTINCT key, jsonb_typeof(value) FROM donors d,
           jsonb_each(lrbn_impute('m', '{region,age,owner,joined}', d))"""
    )
    assert sorted(kinds) == [
        ("age", "number"),
        ("joined", "string"),
        ("owner", "boolean"),
        ("region", "string"),
    ]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM lrbn_sample('m', 50) AS t(age int, income numeric)",
        "SELECT lrbn_impute('m', '{age,income}') FROM generate_series(1, 50)",
    ],
)
def test_draws_follow_setseed(donors, query):
    def draws(db, seed):
        db.run("SELECT setseed(%s)", [seed])
        return db.rows(query)

    first = draws(donors, 0.1)
    assert donors.rows(query) != first
    assert draws(donors, 0.2) != first
    assert draws(donors, 0.1) == first
    assert draws(donors.connect(), 0.1) == first


def test_sample_arguments_are_checked(donors):
    assert donors.rows("SELECT * FROM lrbn_sample('m', 0) AS t(age int)") == []
    with fails(INVALID):
        donors.run("SELECT * FROM lrbn_sample('m', -1) AS t(age int)")
    with fails(NO_VARIABLE, "agee"):
        donors.run("SELECT * FROM lrbn_sample('m', 1) AS t(agee int)")
    with fails((INVALID, "22P02", "42804")):
        donors.run("SELECT * FROM lrbn_sample('m', 50) AS t(region int)")
    with fails(NO_VARIABLE, "agee"):
        donors.run("SELECT lrbn_impute('m', '{agee}')")


def test_a_sample_respects_domains_and_type_modifiers(donors):
    donors.run("CREATE DOMAIN minor AS int CHECK (VALUE < 18)")
    with fails("23514"):
        donors.run("SELECT * FROM lrbn_sample('m', 50) AS t(age minor)")
    scales = "SELECT DISTINCT scale(income) FROM lrbn_sample('m', 50) AS t(income numeric(9, 1))"
    assert donors.rows(scales) == [(1,)]


def test_nothing_is_imputed_from_impossible_evidence(db):
    table(db, "t", "a int, b int, c int", repeated({(0, 0, 0): 50, (1, 1, 1): 50}))
    learn(db, "t", smoothing=0)
    assert db.one("""SELECT lrbn_impute('m', '{c}', '{"a": 0, "b": 1}')""") is None
