"""Pairs that only a small relation holds, and schemas with cycles."""

import itertools

import numpy as np
import pytest
from pytest import approx

from tests.support import estimate, expect, joint, learn, prob, share, table


@pytest.fixture
def people(db):
    """Given edu, poor health is 25 points likelier with diabetes. The links cannot know that."""
    db.run("SELECT setseed(0.3)")
    db.run(
        """CREATE TABLE people AS
           SELECT i, edu, diabetes, random() < 0.05 + 0.1 * edu + 0.25 * diabetes::int AS poor,
                  round((edu + 2 * diabetes::int + random())::numeric, 2) AS cost
           FROM (SELECT i, i % 5 AS edu, random() < 0.2 AS diabetes
                 FROM generate_series(1, 100000) i) s"""
    )
    db.run("CREATE TABLE a AS SELECT edu, diabetes FROM people WHERE i <= 20000")
    db.run("CREATE TABLE b AS SELECT edu, poor, cost FROM people WHERE i BETWEEN 20001 AND 40000")

    def with_third(rows, **options):
        db.run("DROP TABLE IF EXISTS c")
        db.run(f"CREATE TABLE c AS SELECT * FROM people WHERE i > {100000 - rows}")
        learn(db, "a", "b", "c", exclude=["i"], **options)

    return with_third


def test_the_answer_moves_to_a_third_sample_as_it_grows(db, people):
    truth, widths = share(db, "people", "poor", "diabetes"), []
    for rows in (150, 1000, 6000):
        people(rows)
        answer = estimate(db, {"poor": True}, {"diabetes": True})
        assert answer.basis.startswith("combined: counted in c, and linked through edu")
        assert answer.lower_bound <= answer.ci_low <= truth <= answer.ci_high <= answer.upper_bound
        assert answer.probability == approx(truth, abs=2.5 * (0.25 / (0.2 * rows)) ** 0.5)
        widths.append((answer.ci_high - answer.ci_low, answer.upper_bound - answer.lower_bound))
    assert all(np.less(after, before).all() for before, after in itertools.pairwise(widths))
    mean = db.one("SELECT avg(cost)::float8 FROM people WHERE diabetes")
    assert expect(db, "cost", {"diabetes": True}) == approx(mean, abs=0.1)


@pytest.mark.parametrize("required", [[], [["diabetes", "poor"]]])
def test_a_third_sample_never_displaces_what_a_survey_knows(db, people, required):
    people(150, required_edges=required)
    both = "(SELECT edu, poor FROM b UNION ALL SELECT edu, poor FROM c) t"
    counted = share(db, both, "poor", "edu = 4")
    assert prob(db, {"poor": True}, {"edu": 4}) == approx(counted, abs=1e-6)
    cells = joint(db, ["edu", "poor", "diabetes"])
    summed = [sum(cells[4, poor, own] for own in (False, True)) for poor in (False, True)]
    assert summed[1] / sum(summed) == approx(counted, abs=0.003)
    assert "combined" in estimate(db, {"poor": True}, {"edu": 4, "diabetes": True}).basis


def test_noise_in_a_small_sample_is_mostly_left_out(db):
    """Six columns on each side are independent given the link, so the third has only noise."""
    random = np.random.default_rng(0)
    link = random.integers(3, size=20_100)
    rows = np.c_[link, random.random((len(link), 12)) < 0.3 + 0.2 * link[:, None]].tolist()
    names = [f"{side}{number}" for side in "yz" for number in range(6)]
    table(db, "people", ", ".join(f"{name} int" for name in ["s", *names]), rows)
    for name, columns, part in [
        ("a", names[:6], "LIMIT 10000"),
        ("b", names[6:], "LIMIT 10000 OFFSET 10000"),
        ("c", names, "OFFSET 20000"),
    ]:
        db.run(f"CREATE TABLE {name} AS SELECT s, {', '.join(columns)} FROM people {part}")
    learn(db, "a", "b", "c")
    truth = (0.3**2 + 0.5**2 + 0.7**2) / 1.5
    pairs = list(itertools.product(names[:6], names[6:]))
    combined = np.mean([abs(prob(db, {y: 1}, {z: 1}) - truth) for y, z in pairs])
    alone = np.mean([abs(share(db, "c", f"{y} = 1", f"{z} = 1") - truth) for y, z in pairs])
    assert combined < alone / 4


def test_three_large_relations_in_a_cycle_give_all_three_pairs(db, people):
    pairs = [("edu", "diabetes"), ("diabetes", "poor"), ("poor", "edu")]
    for number, pair in enumerate(pairs):
        db.run(
            f"CREATE TABLE r{number} AS SELECT {', '.join(pair)} FROM people WHERE i % 3 = {number}"
        )
    learn(db, "r0", "r1", "r2")
    cells = joint(db, ["edu", "diabetes", "poor"])
    for pair, places in zip(pairs, [(0, 1), (1, 2), (2, 0)], strict=True):
        counted = db.rows(
            f"SELECT {', '.join(pair)}, count(*) / 1e5::float8 FROM people GROUP BY 1, 2"
        )
        for *states, truth in counted:
            summed = sum(p for key, p in cells.items() if [key[at] for at in places] == states)
            for answer in (joint(db, pair)[tuple(states)], summed):
                assert answer == approx(truth, abs=3 * (truth / 33_000) ** 0.5)


def test_a_third_survey_corrects_the_income_of_employees(db, shared_data):
    names = ["samp_a", "samp_b", "samp_c"]
    for name in names:
        db.load_csv(name, shared_data / "tables" / f"{name}.csv")
    columns = ["c_age", "sex", "c_neti", "labour5"]
    learn(db, *names, columns=columns, weights=dict.fromkeys(names, "ww"))
    observed, size = db.row(
        """SELECT sum(ww * (c_neti = '(-Inf,0]')::int) / sum(ww), sum(ww) ^ 2 / sum(ww * ww)
           FROM samp_c WHERE labour5 = 1"""
    )
    answer = estimate(db, {"c_neti": "(-Inf,0]"}, {"labour5": 1})
    assert "combined" in answer.basis
    assert answer.probability == approx(observed, abs=(observed * (1 - observed) / size) ** 0.5)


def test_a_small_sample_in_years_does_not_displace_a_large_one_in_bands(db):
    db.run(
        """CREATE TABLE people AS
           SELECT i, 20 + i % 60 AS age, i * 37 % 1000 / 10.0 AS x, i % 7 < 3 AS y
           FROM generate_series(1, 6600) i"""
    )
    band = "CASE WHEN age < 50 THEN '20-49' ELSE '50+' END"
    db.run(f"CREATE VIEW large AS SELECT {band} AS age, x, y FROM people WHERE i <= 6000")
    db.run("CREATE VIEW small AS SELECT age, x FROM people WHERE i > 6000")
    learn(db, "large", "small")
    answer = estimate(db, {"x": {">": 31}}, {"age": "50+"})
    assert answer.probability == approx(share(db, "people", "x > 31", "age >= 50"), abs=0.01)
    assert "large, small" in answer.basis


@pytest.mark.parametrize("copies", [1, 100])
def test_a_link_that_only_a_small_sample_ties_is_heard_as_far_as_its_rows_go(db, copies):
    """z repeats t nine times in ten, and c alone says that y repeats t three times in four.

    From eight rows that is chance. From 800 it gives 0.9 * 0.75 + 0.1 * 0.25 for y given z.
    """
    cells = list(itertools.product((0, 1), repeat=2))
    table(db, "a", "s int, y int", cells * 2500)
    rows = [(s, t, t ^ (at == 0)) for s, t in cells for at in range(10)]
    table(db, "b", "s int, t int, z int", rows * 250)
    table(db, "c", "y int, t int", (cells + [(0, 0), (1, 1)] * 2) * copies)
    learn(db, "a", "b", "c")
    direct = prob(db, {"y": 1}, {"t": 1})
    answer = estimate(db, {"y": 1}, {"z": 1})
    assert answer.probability == approx(0.9 * direct + 0.1 * (1 - direct), abs=0.015)
    assert answer.probability == (approx(0.5, abs=0.1) if copies == 1 else approx(0.7, abs=0.02))
