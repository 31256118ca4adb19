"""Questions that were put to only some people, as against answers that are merely missing."""

import itertools
import math
from collections import Counter

import pytest
from psycopg.types.json import Jsonb
from pytest import approx
from scipy.stats import chisquare

from tests.support import dist, expect, learn, predict, prob, repeated, share, table

ROWS = 20_000
DRAWS = 4000
HOURS = {20: 0.25, 40: 0.75}
# The shares of (employed, hours).
LABOUR = {(False, None): 0.4} | {(True, hours): 0.6 * p for hours, p in HOURS.items()}


def survey(db, columns, shares, **options):
    """Learn from a table whose rows have exactly these shares."""
    assert sum(shares.values()) == approx(1)
    table(db, "t", columns, repeated({row: round(p * ROWS) for row, p in shares.items()}))
    learn(db, "t", **options)
    db.run("SELECT setseed(0.25)")


def summed(pairs):
    shares = Counter()
    for row, p in pairs:
        shares[row] += p
    return shares


def assert_draws(db, names, wanted, given=None):
    """The draws have only the combinations in `wanted`, and pass a chi-squared test."""
    query = "SELECT lrbn_impute('m', %s, %s) FROM generate_series(1, %s)"
    draws = [draw for (draw,) in db.rows(query, [names, Jsonb(given or {}), DRAWS])]
    assert None not in draws
    counts = Counter(tuple(draw[name] for name in names) for draw in draws)
    assert set(counts) == set(wanted), names
    if len(wanted) > 1:
        fit = chisquare([counts[row] for row in wanted], [p * DRAWS for p in wanted.values()])
        assert fit.pvalue > 1e-5, (names, counts)


def assert_draws_alone_and_together(db, names, wanted):
    """Every selection of the variables, in every order, follows its margin of `wanted`."""
    for size in range(1, len(names) + 1):
        for kept in itertools.permutations(range(len(names)), size):
            margin = summed((tuple(row[i] for i in kept), p) for row, p in wanted.items())
            assert_draws(db, [names[i] for i in kept], margin)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"smoothing": 0},
        {"required_edges": [["employed", "hours"]]},
        {"required_edges": [["hours", "employed"]]},
    ],
    ids=["default", "unsmoothed", "forward", "backward"],
)
def test_a_filter_and_its_follow_up(db, options):
    survey(db, "employed boolean, hours int", LABOUR, **options)
    assert_draws_alone_and_together(db, ["employed", "hours"], LABOUR)
    assert_draws(db, ["hours"], {(None,): 1}, {"employed": False})
    assert_draws(db, ["hours"], {(hours,): p for hours, p in HOURS.items()}, {"employed": True})
    assert_draws(db, ["employed"], {(True,): 1}, {"hours": 20})


def test_a_binned_follow_up_is_fused_into_another_table(db):
    db.run(
        """CREATE TABLE donors AS
           SELECT region, k < 3 + 4 * region AS employed,
                  CASE WHEN k < 3 + 4 * region THEN pay END AS pay
           FROM generate_series(0, 1) region, generate_series(0, 9) k,
                generate_series(1001, 1400) pay"""
    )
    db.run(
        """CREATE TABLE recipients AS
           SELECT i % 2 AS region, i % 3 AS shop FROM generate_series(1, 8000) i"""
    )
    learn(db, "recipients", "donors")
    db.run("SELECT setseed(0.25)")
    db.run(
        """CREATE TABLE fused AS SELECT region, drawn.*
           FROM recipients r, jsonb_to_record(lrbn_impute('m', '{employed,pay}', r))
                AS drawn(employed boolean, pay int)"""
    )
    for region, p in enumerate([0.3, 0.7]):
        bound = 4 * math.sqrt(p * (1 - p) / 4000)
        assert share(db, "fused", "employed", f"region = {region}") == approx(p, abs=bound)
    assert db.one("SELECT every(employed IS NOT DISTINCT FROM (pay IS NOT NULL)) FROM fused")
    assert db.one("SELECT avg(pay)::float8 FROM fused") == approx(1200.5, abs=8)


@pytest.mark.parametrize("blanked", [{0}, {1}, {0, 1}], ids=["filter", "follow-up", "both"])
def test_ordinary_gaps_within_a_skip_pattern_are_filled(db, blanked):
    def blank(row):
        return tuple(None if i in blanked else value for i, value in enumerate(row))

    complete = [(row, 0.8 * p) for row, p in LABOUR.items()]
    gappy = [(blank(row), 0.2 * p) for row, p in LABOUR.items()]
    survey(db, "employed boolean, hours int", summed(complete + gappy))
    assert_draws_alone_and_together(db, ["employed", "hours"], LABOUR)


def test_a_chain_of_filters(db):
    shares = {
        ("child", None, None): 0.3,
        ("adult", False, None): 0.35,
        ("adult", True, False): 0.05,
        ("adult", True, True): 0.1,
        ("senior", False, None): 0.1,
        ("senior", True, False): 0.075,
        ("senior", True, True): 0.025,
    }
    survey(db, "age text, ever_smoked boolean, smokes boolean", shares)
    assert_draws_alone_and_together(db, ["age", "ever_smoked", "smokes"], shares)
    assert_draws(db, ["ever_smoked", "smokes"], {(None, None): 1}, {"age": "child"})
    assert_draws(db, ["smokes"], {(None,): 1}, {"age": "child"})
    assert_draws(db, ["smokes"], {(None,): 0.7, (False,): 0.1, (True,): 0.2}, {"age": "adult"})


def test_a_question_that_either_of_two_answers_leads_to(db):
    shares = {
        (False, False, None): 0.3,
        (False, True, "bus"): 0.15,
        (False, True, "car"): 0.05,
        (True, False, "bus"): 0.1,
        (True, False, "car"): 0.3,
        (True, True, "bus"): 0.05,
        (True, True, "car"): 0.05,
    }
    survey(db, "works boolean, studies boolean, commute text", shares)
    assert_draws_alone_and_together(db, ["works", "studies", "commute"], shares)
    assert_draws(db, ["commute"], {(None,): 1}, {"works": False, "studies": False})
    assert_draws(db, ["commute"], {(None,): 0.6, ("bus",): 0.3, ("car",): 0.1}, {"works": False})


@pytest.mark.parametrize("missing", [0.3, 0.8])
def test_gaps_that_are_commoner_in_one_group_are_filled(db, missing):
    truth = {
        ("east", "low"): 0.1,
        ("east", "high"): 0.4,
        ("west", "low"): 0.3,
        ("west", "high"): 0.2,
    }
    gaps = {"east": 0.1, "west": missing}
    known = [(row, p * (1 - gaps[row[0]])) for row, p in truth.items()]
    unknown = [((region, None), p * gaps[region]) for (region, _), p in truth.items()]
    survey(db, "region text, income text", summed(known + unknown))
    assert_draws_alone_and_together(db, ["region", "income"], truth)
    assert_draws(db, ["income"], {("low",): 0.6, ("high",): 0.4}, {"region": "west"})
    assert prob(db, {"income": "low"}, {"region": "west"}) == approx(0.6, abs=0.01)


def test_columns_that_are_missing_together_are_filled_and_stay_related(db):
    truth = {(False, False): 0.5, (False, True): 0.1, (True, False): 0.1, (True, True): 0.3}
    shares = {row: 0.6 * p for row, p in truth.items()} | {(None, None): 0.4}
    survey(db, "tall boolean, heavy boolean", shares)
    assert_draws_alone_and_together(db, ["tall", "heavy"], truth)


def test_stacked_surveys_fill_in_each_others_columns(db):
    tea, bike = {"a": 0.2, "b": 0.8}, {"a": 0.7, "b": 0.3}
    first = {(answer, None): p / 2 for answer, p in tea.items()}
    second = {(None, answer): p / 2 for answer, p in bike.items()}
    survey(db, "tea text, bike text", first | second)
    independent = {(x, y): tea[x] * bike[y] for x in tea for y in bike}
    assert_draws_alone_and_together(db, ["tea", "bike"], independent)
    assert_draws(db, ["bike"], {(answer,): p for answer, p in bike.items()}, {"tea": "a"})


@pytest.mark.parametrize("options", [{}, {"smoothing": 0}], ids=["default", "unsmoothed"])
def test_there_is_no_answer_about_those_who_were_never_asked(db, options):
    survey(db, "employed boolean, hours int", LABOUR, **options)
    idle = {"employed": False}
    assert expect(db, "hours", idle) is None
    assert prob(db, {"hours": 40}, idle) is None
    assert predict(db, "hours", idle) is None
    assert dist(db, "hours", idle) == {"20": None, "40": None}
    assert db.one("SELECT every((lrbn_expect('m', 'hours', t) IS NULL) = NOT employed) FROM t")
    for given in ({}, {"employed": True}, {"employed": [True, False]}):
        assert expect(db, "hours", given) == approx(35, abs=0.01)
        assert prob(db, {"hours": 40}, given) == approx(0.75, abs=0.001)
        assert predict(db, "hours", given) == "40"


def test_smoking_in_nhanes(db, shared_data):
    db.load_csv("nhanes", shared_data / "tables" / "nhanes.csv")
    columns = ["age", "gender", "race1", "education", "work", "bmi", "smoke100", "smokenow"]
    learn(db, "nhanes", columns=columns)
    db.run("SELECT setseed(0.25)")
    db.run(
        """CREATE TABLE fused AS
           SELECT age, drawn.* FROM (SELECT age, gender FROM nhanes) r,
                  jsonb_to_record(lrbn_impute('m', '{smoke100,smokenow}', r))
                  AS drawn(smoke100 text, smokenow text)"""
    )
    for event in ("smoke100 = 'Yes'", "smokenow = 'Yes'", "smoke100 IS NULL", "smokenow IS NULL"):
        observed = share(db, "nhanes", event, "age >= 25")
        assert share(db, "fused", event, "age >= 25") == approx(observed, abs=0.025), event
    assert share(db, "fused", "smoke100 IS NULL AND smokenow IS NULL", "age < 15") == 1
    assert share(db, "fused", "smokenow IS NULL", "smoke100 = 'No'") == 1
    assert share(db, "fused", "smokenow IS NULL", "smoke100 = 'Yes'") == 0


def test_a_filter_that_is_known_less_often_than_its_follow_up(db):
    db.run(
        """CREATE TABLE t AS SELECT CASE WHEN i / 5 % 5 < 2 THEN i % 5 < 3 END AS employed,
                                    CASE WHEN i % 5 < 3 THEN 'j' || i % 3 END AS job
           FROM generate_series(0, 4999) i"""
    )
    learn(db, "t")
    db.run("SELECT setseed(0.3)")
    kinds = db.rows(
        """SELECT (d ->> 'employed')::bool, d ->> 'job' IS NOT NULL, count(*) / 5000.0::float8
           FROM (SELECT lrbn_impute('m', '{employed,job}') d FROM generate_series(1, 5000)) s
           GROUP BY 1, 2 ORDER BY 1, 2"""
    )
    assert kinds == [(False, False, approx(0.4, abs=0.03)), (True, True, approx(0.6, abs=0.03))]


@pytest.mark.parametrize(
    ("columns", "applies"),
    [
        ("'p' || i % 1000 AS product", "i % 2 = 0"),
        ("i % 2 = 0 AS a, i % 3 = 0 AS b, i % 5 = 0 AS c", "i % 2 = 0 OR i % 3 = 0 OR i % 5 = 0"),
    ],
    ids=["many small groups", "three filters"],
)
def test_draws_are_null_exactly_where_the_data_is(db, columns, applies):
    db.run(
        f"""CREATE TABLE t AS SELECT {columns}, CASE WHEN {applies} THEN 's' || i % 7 END AS size
            FROM generate_series(1, 15000) i"""
    )
    learn(db, "t")
    agree = "(lrbn_impute('m', '{size}', t) ->> 'size' IS NULL) = (size IS NULL)"
    assert db.one(f"SELECT bool_and({agree}) FROM t")


def test_a_stand_in_for_age_does_not_overrule_it(db, shared_data):
    db.load_csv("nhanes", shared_data / "tables" / "nhanes.csv")
    learn(db, "nhanes")
    draw = """lrbn_impute('m', '{smoke100}', '{"age": 45}') ->> 'smoke100'"""
    assert db.one(f"SELECT count({draw}) FROM generate_series(1, 5000)") == 5000
