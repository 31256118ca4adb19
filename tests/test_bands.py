"""Bands as labels that have numbers, and as links to numbers or to other bands."""

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    dist,
    estimate,
    expect,
    fails,
    learn,
    prob,
    share,
    table,
    variables,
)

WORDS = """CASE WHEN age < 25 THEN 'Under 25' WHEN age < 43 THEN '25 to 42 years'
                WHEN age < 65 THEN '43–64' ELSE '65 years and over' END"""
RANGES = """CASE WHEN age < 25 THEN int4range(NULL, 25) WHEN age < 43 THEN int4range(25, 43)
                 WHEN age < 65 THEN int4range(43, 65) ELSE int4range(65, NULL) END"""
SPLIT = "a band of age is split"


def people(db, bands=WORDS, rows=6000):
    """One population, of which `years` has the ages and `banded` their bands."""
    db.run(
        f"""CREATE TABLE people AS
            SELECT age, i % 7 < age / 15 AS sex, age >= 65 AS pension, age >= 65 AS retired,
                   i % 11 < age / 10 AS owner, age * 10 + i % 97 AS spend
            FROM generate_series(1, {rows}) i, LATERAL (SELECT 18 + least(i % 61, i % 83) AS age) a;
            CREATE TABLE years AS SELECT age, sex, pension FROM people;
            CREATE TABLE banded AS SELECT {bands} AS age, sex, retired, owner, spend FROM people"""
    )


@pytest.mark.parametrize("bands", [WORDS, RANGES], ids=["words", "ranges"])
def test_years_link_to_bands(db, bands):
    people(db, bands)
    learn(db, "years", "banded")
    assert prob(db, {"pension": True}, {"retired": True}) == approx(1, abs=0.01)

    band = db.one(f"SELECT ({bands})::text FROM people WHERE age = 30 LIMIT 1")
    inside = "age BETWEEN 25 AND 42"
    for given in (band, {">=": 25, "<=": 42}):
        found = estimate(db, {"owner": True}, {"age": given})
        assert found.probability == approx(share(db, "people", "owner", inside), abs=1e-5)
        assert SPLIT not in found.basis
    assert prob(db, {"age": band}, {"owner": True}) == approx(
        share(db, "people", inside, "owner"), abs=1e-5
    )
    assert expect(db, "spend", {"age": band}) == approx(
        db.one(f"SELECT avg(spend)::float8 FROM people WHERE {inside}"), rel=1e-5
    )
    as_row = """SELECT lrbn_prob('m', '{"owner": true}', r)
                FROM (SELECT age FROM banded WHERE age::text = %s LIMIT 1) r"""
    assert db.one(as_row, [band]) == approx(share(db, "people", "owner", inside), abs=1e-5)


def test_the_finer_relation_keeps_its_detail(db):
    people(db)
    learn(db, "years", "banded")
    found = estimate(db, {"sex": True}, {"age": {">=": 27, "<": 30}})
    assert found.probability == approx(share(db, "people", "sex", "age BETWEEN 27 AND 29"))
    assert found.basis == "counted in years"
    assert expect(db, "age", {"sex": True}) == approx(
        db.one("SELECT avg(age)::float8 FROM people WHERE sex")
    )


@pytest.mark.parametrize("relations", [["years", "banded"], ["banded"]], ids=["bins", "labels"])
def test_a_split_band_is_named_and_widens_the_interval(db, relations):
    people(db)
    learn(db, *relations)
    for given, where in [({">=": 25, "<": 29}, "age BETWEEN 25 AND 28"), (26, "age = 26")]:
        _, low, high, *_, basis = found = estimate(db, {"owner": True}, {"age": given})
        assert found.probability == approx(
            share(db, "people", "owner", "age BETWEEN 25 AND 42"), abs=0.01
        )
        assert SPLIT in basis
        assert low <= share(db, "people", "owner", where) <= high


def test_bounds_go_by_the_coarser_side(db):
    rows = "FROM generate_series(0, 3999) i, LATERAL (SELECT 20 + i % 40 AS age) a"
    db.run(f"CREATE TABLE one AS SELECT age, age % 20 < 10 AS y {rows}")
    db.run(
        f"""CREATE TABLE two AS
            SELECT CASE WHEN age < 40 THEN '20-39' ELSE '40-59' END AS age,
                   age % 20 < 10 AS z {rows}"""
    )
    learn(db, "one", "two")
    # Half of each band has y and half has z, so they may always or never go together.
    *_, lowest, highest, basis = estimate(db, {"y": True}, {"z": True})
    assert (lowest, highest) == approx((0, 1), abs=0.01)
    assert "bands of age" in basis


def test_overlapping_bands_are_shared_out_to_fit_both(db):
    table(db, "one", "age text, y int", [("0-19", 0)] * 300 + [("20-29", 1)] * 700)
    table(db, "two", "age text, z int", [("0-9", 0)] * 100 + [("10-29", 1)] * 900)
    learn(db, "one", "two")
    assert list(dist(db, "age").values()) == approx([0.1, 0.2, 0.7], abs=1e-4)
    assert prob(db, {"age": "0-9"}, {"y": 0}) == approx(1 / 3, abs=1e-4)


def test_a_second_pass_counts_bands_alike(db):
    people(db, rows=400_000)
    db.run("SET lrbn.learn_memory = '1MB'")
    learn(db, "years", "banded")
    assert prob(db, {"owner": True}, {"age": "43-64"}) == approx(
        share(db, "people", "owner", "age BETWEEN 43 AND 64"), abs=1e-3
    )


def test_equal_bands_stay_labels_in_order_of_their_numbers(db):
    labels = ["less than $10k", "$10,000 - $19,999", "$20,000 - $99,999", "$100,000+", "Refused"]
    table(db, "t", "income text, y int", [(label, i % 2) for i, label in enumerate(labels)] * 50)
    learn(db, "t")
    assert variables(db)["income"] == labels
    for condition, wanted in [
        ({"<": 20000}, 0.4),
        ({"<=": 19999}, 0.4),
        ({">=": 40000}, 0.2 * 0.75 + 0.2),
        ({">": labels[1]}, 0.4),
        ({"<>": labels[1]}, 0.8),
    ]:
        assert prob(db, {"income": condition}) == approx(wanted)
    assert prob(db, {"y": 1}, {"income": 15000}) == approx(1)
    with fails(INVALID, "Refused"):
        prob(db, {"income": {"<": "Refused"}})


@pytest.mark.parametrize("codes", [["2019-20", "2020-21"], ["10-K", "8-K"], ["100-200", "305-999"]])
def test_codes_are_no_bands(db, codes):
    table(db, "t", "form text, y int", [(code, 0) for code in codes] * 20)
    learn(db, "t")
    with fails(INVALID, "no order"):
        prob(db, {"form": {"<": 150}})


def test_a_stray_label_in_a_link_names_its_remedy(db):
    people(db)
    db.run("UPDATE banded SET age = 'Refused' WHERE spend % 50 = 0")
    with fails(INVALID, "Refused", "missing"):
        learn(db, "years", "banded")
    learn(db, "years", "banded", missing={"age": ["Refused"]})
    assert prob(db, {"retired": True}, {"age": 70}) == approx(1, abs=0.01)


def test_codes_of_bands_are_not_taken_for_years(db):
    people(db)
    db.run("UPDATE years SET age = age / 20")
    with fails(INVALID, "differently"):
        learn(db, "years", "banded")


def test_a_top_code_is_a_band(db):
    people(db)
    db.run(
        """ALTER TABLE years ALTER age TYPE text
           USING CASE WHEN age < 60 THEN age::text ELSE '60+' END"""
    )
    learn(db, "years", "banded")
    assert prob(db, {"age": {">=": 65}}) == approx(share(db, "people", "age >= 65"), abs=1e-3)


def test_bands_survive_an_export(db):
    people(db)
    learn(db, "years", "banded")
    db.run("SELECT lrbn_import('copy', lrbn_export('m'))")
    assert prob(db, {"age": "43-64"}, model="copy") == approx(
        share(db, "people", "age BETWEEN 43 AND 64"), abs=0.01
    )


def test_rows_with_bands_are_evaluated_by_their_bands(db):
    people(db)
    learn(db, "years", "banded")
    db.run("CREATE VIEW ages AS SELECT age FROM banded")
    assert db.one("SELECT kl FROM lrbn_evaluate('m', 'ages')") == approx(0, abs=1e-3)
    assert db.one("SELECT kl FROM lrbn_evaluate_query('m', 'ages', 'age')") == approx(0, abs=1e-6)


def test_draws_stay_within_a_band(db):
    people(db)
    learn(db, "years", "banded")
    drawn = """SELECT min(age), max(age)
               FROM lrbn_sample('m', 2000, '{"age": "43-64"}') AS (age int)"""
    assert db.rows(drawn) == [(43, 64)]


def test_draws_into_a_range_are_its_bands(db):
    people(db, RANGES)
    learn(db, "years", "banded")
    shares = "SELECT age::text, count(*) / sum(count(*)) OVER ()::float8 FROM {} GROUP BY age"
    drawn = db.rows(shares.format("lrbn_sample('m', 40000) AS (age int4range)"))
    assert dict(drawn) == approx(dict(db.rows(shares.format("banded"))), abs=0.015)
