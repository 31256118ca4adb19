"""Labels that look like numbers, numbers with open ends, and dates stored as integers."""

import datetime

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    dist,
    expect,
    fails,
    holders,
    learn,
    messages,
    prob,
    repeated,
    saturated,
    share,
    table,
    variables,
)


def column_of(db, counts):
    table(db, "t", "v text", repeated({(label,): copies for label, copies in counts.items()}))


def drawn(db, kind, given="{}"):
    db.run("SELECT setseed(0)")
    query = f"SELECT DISTINCT v FROM lrbn_sample('m', 2000, %s::jsonb) AS s(v {kind})"
    return {value for (value,) in db.rows(query, [given])}


@pytest.mark.parametrize(
    "labels",
    [
        ["3", "3,4", "3,40", "4,1"],
        ["250.1", "250.10", "401.9", "38"],
        ["250", "250.0", "250.00", "401"],
        ["1", "1,0", "2", "2,1"],
    ],
    ids=str,
)
def test_spellings_that_differ_only_in_trailing_zeros_are_labels(db, labels):
    column_of(db, dict(zip(labels, (10, 20, 30, 40), strict=True)))
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    wanted = dict(zip(labels, (0.1, 0.2, 0.3, 0.4), strict=True))
    assert dist(db, "v") == approx(wanted)
    assert {label: prob(db, {"v": label}) for label in labels} == approx(wanted)
    assert drawn(db, "text") == set(labels)
    assert "labels" in heard.text


def test_bins_make_such_spellings_numbers(db):
    column_of(db, {"2.5": 10, "2.50": 30, "7.25": 60})
    learn(db, "t", bins={"v": [5]}, smoothing=0)
    assert list(dist(db, "v").values()) == approx([0.4, 0.6])
    assert expect(db, "v") == approx(0.4 * 2.5 + 0.6 * 7.25)


def test_trailing_zeros_among_over_1000_values_leave_them_numbers(db):
    column_of(db, {f"{cents / 100:.2f}": 2 for cents in range(1, 1500)} | {"7.5": 2})
    learn(db, "t", smoothing=0)
    assert expect(db, "v") == approx(7.5)


@pytest.mark.parametrize(
    "numbers", [{"$5": 5, "$10": 10, "$1,000": 1000}, {"1,5": 1.5, "2": 2, "2,25": 2.25}], ids=str
)
def test_few_numbers_come_back_as_they_were_spelled(db, numbers):
    column_of(db, dict.fromkeys(numbers, 30))
    learn(db, "t", smoothing=0)
    assert dist(db, "v") == approx(dict.fromkeys(numbers, 1 / 3))
    assert drawn(db, "text") == set(numbers)
    assert drawn(db, "float8") == set(numbers.values())
    assert expect(db, "v") == approx(sum(numbers.values()) / 3)


@pytest.mark.parametrize("lowest", [80, 25], ids=["few", "binned"])
def test_a_top_code_lies_beyond_its_bound(db, lowest):
    ages = range(lowest, 86)
    column_of(db, {str(age): 30 for age in ages} | {"85+": 60})
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    unit = 1 / (len(ages) + 2)
    assert "85+" in heard.notices[0]
    assert heard.warnings == []
    assert prob(db, {"v": {">": 85}}) == approx(2 * unit)
    assert prob(db, {"v": {">=": 85}}) == approx(3 * unit)
    assert prob(db, {"v": 85}) == approx(unit)
    assert prob(db, {"v": "85+"}) == approx(2 * unit)
    assert expect(db, "v") == approx((sum(ages) + 2 * 85) * unit)
    for kind in ("int", "float8"):
        assert drawn(db, kind, '{"v": {">": 85}}') == {85}
    assert drawn(db, "text") == {str(age) for age in ages} | {"85+"}


@pytest.mark.parametrize(
    ("label", "bound", "operator"),
    [
        ("250,000+", 250_000, ">"),
        (">= 90000", 90_000, ">="),
        ("2,500-", 2500, "<"),
        ("<5", 5, "<"),
    ],
)
def test_one_open_end_among_distinct_amounts(db, label, bound, operator):
    amounts = range(3000, 83000, 80)
    column_of(db, {f"{amount:,}": 1 for amount in amounts} | {label: 8})
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    assert label in heard.notices[0]
    assert prob(db, {"v": {operator: bound}}) == approx(8 / 1008)
    assert expect(db, "v") == approx((sum(amounts) + 8 * bound) / 1008)


@pytest.mark.parametrize("nulls", [0, 1501, 1777])
def test_a_last_row_that_is_open_ended_among_many_numbers_and_nulls(db, nulls):
    values = [None] * nulls + [str(i % 4500) for i in range(9000)] + ["4500+"]
    table(db, "t", "v text", [(value,) for value in values])
    learn(db, "t", smoothing=0)
    assert expect(db, "v") == approx((4499 * 4500 + 4500) / 9001)


@pytest.mark.parametrize(("plain", "open_ended"), [(1, 2), (30, 11)])
def test_too_many_open_ends_are_labels(db, plain, open_ended):
    labels = [str(i) for i in range(plain)] + [f"{100 + i}+" for i in range(open_ended)]
    column_of(db, dict.fromkeys(labels, 20))
    learn(db, "t", smoothing=0)
    assert dist(db, "v") == approx(dict.fromkeys(labels, 1 / len(labels)))


def test_a_top_coded_column_links_with_plain_numbers(db):
    db.run("CREATE TABLE one AS SELECT v, v >= 600 AS rich FROM generate_series(0, 999, 0.5) v")
    db.run(
        """CREATE TABLE two AS SELECT CASE WHEN v > 990 THEN '990+' ELSE v::float8::text END AS v,
                                      rich AS insured FROM one"""
    )
    learn(db, "one", "two", bins={"v": [600]}, **saturated(["v", "rich"], ["v", "insured"]))
    assert holders(db)["v"] == 2
    assert prob(db, {"insured": True}, {"rich": True}) == approx(1)
    assert db.one("SELECT every(lrbn_predict('m', 'rich', two) = insured::text) FROM two")
    assert db.one("SELECT lrbn_predict('m', 'rich', two) FROM two WHERE v = '990+'") == "true"


@pytest.mark.parametrize("kind", ["int", "bigint"])
def test_integers_that_are_all_dates_are_dates(db, kind):
    db.run(
        f"""CREATE TABLE t AS SELECT to_char(day, 'YYYYMMDD')::{kind} AS v, i % 2 AS k
            FROM generate_series(0, 2999) i, LATERAL (SELECT date '2018-11-01' + i / 3) d(day)"""
    )
    learn(db, "t", smoothing=0)
    for bound in (20190131, "2019-01-31"):
        assert prob(db, {"v": {"<=": bound}}) == approx(92 / 1000, abs=0.003)
    assert db.one("""SELECT count(lrbn_prob('m', '{"k": 1}', t)) FROM t""") == 3000

    days = {day for (day,) in db.rows("SELECT v FROM t")}
    imputed = db.rows("SELECT lrbn_impute('m', '{v}') -> 'v' FROM generate_series(1, 2000)")
    for draws in (drawn(db, kind), {day for (day,) in imputed}):
        assert draws <= days
        # 2,000 draws from 1,000 equally likely days leave out a share of exp(-2).
        assert len(draws) == approx(865, abs=50)
    assert drawn(db, "date", '{"v": 20200229}') == {datetime.date(2020, 2, 29)}


def test_one_integer_that_is_no_date_leaves_them_numbers(db):
    values = [20190100 + day for day in range(1, 32)] + [20190230]
    table(db, "t", "v int", [(value,) for value in values] * 20)
    learn(db, "t", smoothing=0)
    assert expect(db, "v") == approx(sum(values) / 32, abs=1e-3)
    assert prob(db, {"v": {">": 20190131}}) == approx(share(db, "t", "v > 20190131"), abs=0.01)
    assert not any("2019-" in state for state in variables(db)["v"])


@pytest.mark.parametrize(
    ("size", "label", "covered", "number"),
    [
        (100, "85+", "v >= 85", 95),
        (100, ">85", "v > 85", 86),
        (100, "<13", "v < 13", 2),
        (100, "13 or less", "v <= 13", 13),
        (8, "3+", "v >= 3", 6),
    ],
)
def test_a_top_code_shares_a_bin_with_the_numbers_it_covers(db, size, label, covered, number):
    db.run(
        f"""CREATE TABLE two AS SELECT v, {covered} AS y
            FROM generate_series(1, 4000) i, mod(i, {size}) v"""
    )
    db.run(
        f"""CREATE TABLE one AS
            SELECT CASE WHEN y THEN '{label}' ELSE v::text END AS v, y AS x FROM two"""
    )
    learn(db, "one", "two", **saturated(["v", "x"], ["v", "y"]))
    assert prob(db, {"x": True}, {"y": True}) == approx(1)
    assert prob(db, {"x": True}, {"y": False}) == approx(0)
    assert prob(db, {"x": True}, {"v": number}) == approx(1)
    assert prob(db, {"v": label}) == approx(share(db, "two", covered))


def test_a_stray_open_end_does_not_merge_the_numbers_beyond_it(db):
    column_of(db, {str(number): 20 for number in range(100)} | {">10": 1})
    learn(db, "t")
    assert len(variables(db)["v"]) == 10


def test_a_number_selects_the_open_end_that_covers_it(db):
    rows = [(label, label == "3+") for label in ("0", "1", "2", "3+")]
    table(db, "t", "v text, many bool", rows * 20)
    learn(db, "t", **saturated(["v", "many"]))
    assert variables(db)["v"] == ["0", "1", "2", "3+"]
    for number, wanted in [(2, 0), (3, 1), (5, 1)]:
        assert prob(db, {"many": True}, {"v": number}) == approx(wanted)
    with fails(INVALID, "-1"):
        prob(db, {"many": True}, {"v": -1})


def test_many_rising_pairs_are_ticked_answers(db):
    labels = [f"{low},{high}" for low in range(1, 9) for high in range(low + 1, 10)]
    column_of(db, dict.fromkeys(labels, 20))
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    assert dist(db, "v") == approx(dict.fromkeys(labels, 1 / 36))
    assert "categorical" in heard.warnings[0]


@pytest.mark.parametrize(
    "labels", [["1,2", "1,12"], [f"{i // 10},{i % 10}" for i in range(10, 90)]], ids=len
)
def test_a_comma_that_is_read_as_a_decimal_point_is_said(db, labels):
    column_of(db, dict.fromkeys(labels, 20))
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    assert expect(db, "v") == approx(db.one("SELECT avg(replace(v, ',', '.')::float8) FROM t"))
    assert "decimal point" in heard.notices[0]
    assert "categorical" in heard.notices[0]


def test_codes_among_integer_dates_get_a_warning(db):
    days = [20190100 + day for day in range(1, 32)]
    table(db, "t", "v int", [(value,) for value in [*days, 0, 99991231]] * 20)
    with messages(db) as heard:
        learn(db, "t")
    [warning] = heard.warnings
    assert """missing => '{"v": [0, 99991231]}'""" in warning

    learn(db, "t", missing={"v": [0, 99991231]}, smoothing=0, replace=True)
    assert prob(db, {"v": {"<": "2019-01-11"}}) == approx(10 / 31)
    for operator, bound, wanted in [(">", 0, 1), ("<=", 5, 0), ("<", 99991231, 1), (">", 3e7, 0)]:
        assert prob(db, {"v": {operator: bound}}) == approx(wanted)
