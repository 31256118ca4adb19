"""Numbers and dates: bins, raw values as evidence, and ranges that cut through a bin."""

import pytest
from pytest import approx

from tests.support import dist, expect, learn, messages, prob, saturated, share, variables


@pytest.fixture
def people(db):
    db.run("SELECT setseed(0.3)")
    db.run(
        """CREATE TABLE people AS
           SELECT age, random() < age / 100.0 AS owner,
                  round((5 * exp(5 * random()))::numeric, 2) AS spend,
                  CASE WHEN random() < 0.6 THEN 999 ELSE (random() * 400)::int END AS gap,
                  date '2020-01-01' + (1500 * sqrt(random()))::int AS joined
           FROM (SELECT 18 + (70 * random() * random())::int AS age
                 FROM generate_series(1, 20000)) s"""
    )
    return db


def in_bin(column, label):
    """The SQL condition that the label of a bin of numbers stands for."""
    if label[0] in "[(":
        low, high = label[1:-1].split(",")
        above, below = {"[": ">=", "(": ">"}[label[0]], {"]": "<=", ")": "<"}[label[-1]]
        return f"{column} {above} {low} AND {column} {below} {high}"
    return f"{column} {label}" if label[0] in "<>" else f"{column} = {label}"


def test_ranges_match_sql_wherever_they_cut(people):
    with messages(people) as heard:
        learn(people, "people")
    for column, cuts in {
        "age": [19, 23, 31, 44, 58, 77, 200],
        "spend": [-1, 6.5, 17.77, 120, 600],
        "gap": [13, 399, 998, 999],
        "joined": ["2020-07-19", "2022-02-02", "2023-11-30"],
    }.items():
        assert column in heard.text
        assert 2 <= len(variables(people)[column]) <= 30
        for cut in cuts:
            for operator in ("<", "<=", ">", ">="):
                wanted = share(people, "people", f"{column} {operator} '{cut}'")
                answer = prob(people, {column: {operator: cut}})
                assert answer == approx(wanted, abs=0.01), (column, operator, cut)


def test_given_edges_make_readable_bins_that_are_accepted_as_evidence(people):
    learn(people, "people", bins={"age": [25, 30, 65]}, **saturated(["age", "owner"]))
    bins = {
        "<25": "age < 25",
        "[25,30)": "age >= 25 AND age < 30",
        "[30,65)": "age >= 30 AND age < 65",
        ">=65": "age >= 65",
    }
    assert variables(people)["age"] == list(bins)
    assert dist(people, "age") == approx({k: share(people, "people", v) for k, v in bins.items()})
    for label, where in bins.items():
        wanted = share(people, "people", "owner", where)
        assert prob(people, {"owner": True}, {"age": label}) == approx(wanted)


def test_a_raw_value_as_evidence_selects_its_bin(people):
    learn(people, "people", bins={"age": [25, 65]}, **saturated(["age", "owner"]))
    young = share(people, "people", "owner", "age < 25")
    middle = share(people, "people", "owner", "age >= 25 AND age < 65")
    old = share(people, "people", "owner", "age >= 65")
    by_row = """SELECT lrbn_prob('m', '{"owner": true}', r) FROM (SELECT %s::int AS age) r"""
    for age, wanted in [(3, young), (24, young), (25, middle), (64, middle), (65, old), (140, old)]:
        assert prob(people, {"owner": True}, {"age": age}) == approx(wanted), age
        assert people.one(by_row, [age]) == approx(wanted), age


def test_a_range_across_an_edge_weighs_both_bins(people):
    learn(people, "people", bins={"age": [40]}, **saturated(["age", "owner"]))
    below = share(people, "people", "age < 40", "age >= 35 AND age < 60")
    wanted = below * share(people, "people", "owner", "age < 40")
    wanted += (1 - below) * share(people, "people", "owner", "age >= 40")
    assert prob(people, {"owner": True}, {"age": {">=": 35, "<": 60}}) == approx(wanted, abs=0.003)


def test_event_and_evidence_inside_one_bin(people):
    learn(people, "people", bins={"age": [65]})
    wanted = share(people, "people", "age < 30", "age >= 25 AND age < 40")
    assert prob(people, {"age": {"<": 30}}, {"age": {">=": 25, "<": 40}}) == approx(
        wanted, abs=0.01
    )
    assert prob(people, {"age": {"<": 30}}, {"age": {">=": 30}}) == approx(0)
    assert prob(people, {"age": {"<": 30}}, {"age": 27}) == approx(1)
    assert prob(people, {"age": 27}) == approx(share(people, "people", "age = 27"), abs=0.003)


def test_a_number_of_bins(people):
    learn(people, "people", bins={"spend": 4}, smoothing=0)
    shares = dist(people, "spend")
    assert list(shares.values()) == approx([0.25] * 4, abs=0.1)
    assert shares == approx(
        {label: share(people, "people", in_bin("spend", label)) for label in shares}
    )


def test_edges_for_dates(people):
    learn(people, "people", bins={"joined": ["2022-01-01"]}, smoothing=0)
    early = share(people, "people", "joined < '2022-01-01'")
    assert list(dist(people, "joined").values()) == approx([early, 1 - early])


def test_a_heavy_value_has_a_bin_of_its_own(people):
    learn(people, "people")
    assert dist(people, "gap")["999"] == approx(share(people, "people", "gap = 999"), abs=0.005)


def test_means_come_from_the_values_and_not_from_the_edges(people):
    learn(people, "people", bins={"age": [40]}, **saturated(["age", "owner"]))
    for column in ("age", "spend", "gap"):
        mean = people.one(f"SELECT avg({column})::float8 FROM people")
        assert expect(people, column) == approx(mean, rel=0.01)
    older = people.one("SELECT avg(age)::float8 FROM people WHERE age >= 55")
    assert expect(people, "age", {"age": {">=": 55}}) == approx(older, rel=0.01)


def test_categorical_numbers_are_not_binned(people):
    learn(people, "people", categorical=["age"], smoothing=0)
    ages = [str(age) for (age,) in people.rows("SELECT DISTINCT age FROM people")]
    assert sorted(variables(people)["age"]) == sorted(ages)
    assert prob(people, {"age": 33}) == approx(share(people, "people", "age = 33"))


def test_twenty_repeated_values_have_a_state_each(db):
    db.run("CREATE TABLE t AS SELECT i % 20 AS few, i % 50 AS many FROM generate_series(1, 2000) i")
    learn(db, "t", smoothing=0)
    assert variables(db)["few"] == [str(i) for i in range(20)]
    assert dist(db, "few") == approx({str(i): 1 / 20 for i in range(20)})
    bins = dist(db, "many")
    assert len(bins) < 50
    assert bins == approx({label: share(db, "t", in_bin("many", label)) for label in bins})


def test_relations_share_one_set_of_bins(people):
    people.run("CREATE VIEW whole AS SELECT age, owner FROM people")
    people.run("CREATE VIEW fractional AS SELECT age::float8, age >= 50 AS senior FROM people")
    learn(people, "whole", "fractional")
    wanted = share(people, "people", "owner", "age >= 50")
    assert prob(people, {"owner": True}, {"senior": True}) == approx(wanted, abs=0.05)


def test_datestyle_changes_nothing(people):
    people.run("SET DateStyle = 'German, DMY'")
    learn(people, "people", model="german")
    people.run("SET DateStyle = 'SQL, MDY'")
    learn(people, "people", model="american")
    assert variables(people, "german")["joined"] == variables(people, "american")["joined"]
    wanted = share(people, "people", "joined < '2023-02-11'")
    for model in ("german", "american"):
        answer = prob(people, {"joined": {"<": "2023-02-11"}}, model=model)
        assert answer == approx(wanted, abs=0.01)
    assert people.one(
        """SELECT bool_and(abs(lrbn_prob('german', '{"owner": true}', p)
                               - lrbn_prob('american', '{"owner": true}', to_jsonb(p))) < 1e-9)
           FROM (SELECT joined FROM people LIMIT 200) p"""
    )


@pytest.mark.parametrize("scale", ["1e-12", "1e15", "-1e300"])
def test_very_large_and_very_small_numbers(db, scale):
    db.run(
        f"""CREATE TABLE t AS SELECT sqrt(i % 500) * {scale}::float8 AS x, i % 2 AS k
            FROM generate_series(1, 5000) i"""
    )
    learn(db, "t")
    cut = 15.1 * float(scale)
    assert prob(db, {"x": {"<": cut}}) == approx(share(db, "t", f"x < {cut!r}"), abs=0.01)
    assert expect(db, "x") == approx(db.one("SELECT sum(x / 5000) FROM t"), rel=1e-3, abs=0)
    bins = dist(db, "x")
    assert max(bins.values()) < 0.25
    assert bins == approx({label: share(db, "t", in_bin("x", label)) for label in bins}, abs=1e-3)
