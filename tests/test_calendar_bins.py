"""Bins of a day, a week, a month, a quarter or a year."""

import pytest
from pytest import approx

from tests.support import INVALID, dist, fails, learn, prob, saturated, share, table, variables

# How SQL spells the period that starts at `start`.
LABELS = {
    "day": "to_char(start, 'YYYY-MM-DD')",
    "week": """'[' || to_char(start, 'YYYY-MM-DD,')
                   || to_char(start + interval '7 days', 'YYYY-MM-DD') || ')'""",
    "month": "to_char(start, 'YYYY-MM')",
    "quarter": """to_char(start, 'YYYY-"Q"Q')""",
    "year": "to_char(start, 'YYYY')",
}


def sales(db, kind):
    """Every seventh hour, across two new years and a leap day."""
    db.run("SET timezone = 'Pacific/Auckland'")
    db.run(
        f"""CREATE TABLE t AS SELECT at::{kind} AS sold, extract(month FROM at) = 2 AS february
            FROM generate_series(timestamptz '2023-12-20', '2025-01-10', '7 hours') at"""
    )


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz", "text"])
@pytest.mark.parametrize("period", LABELS)
def test_periods_have_the_labels_and_shares_that_sql_gives(db, period, kind):
    sales(db, kind)
    learn(db, "t", bins={"sold": period}, max_parents=0, smoothing=0)
    wanted = db.rows(
        f"""SELECT {LABELS[period]}, (count(*) / sum(count(*)) OVER ())::float8
            FROM t, date_trunc('{period}', sold::timestamp) start GROUP BY start ORDER BY start"""
    )
    assert variables(db)["sold"] == [label for label, _ in wanted]
    assert dist(db, "sold") == approx(dict(wanted))
    label, part = wanted[1]
    assert prob(db, {"sold": label}) == approx(part)


@pytest.mark.parametrize("kind", ["date", "timestamptz", "text"])
def test_labels_dates_ranges_and_rows_are_evidence(db, kind):
    sales(db, kind)
    learn(db, "t", bins={"sold": "month"}, **saturated(["sold", "february"]))
    for sold, wanted in [("2024-02", 1), ("2024-02-29", 1), ("2024-03-01", 0), ("2024-01", 0)]:
        assert prob(db, {"february": True}, {"sold": sold}) == approx(wanted), sold
    wanted = share(db, "t", "february", "sold < '2024-04-01'")
    assert prob(db, {"february": True}, {"sold": {"<": "2024-04-01"}}) == approx(wanted)
    right = "lrbn_predict('m', 'february', t) IS NOT DISTINCT FROM february::text"
    assert db.one(f"SELECT every({right}) FROM t")


def test_a_refresh_adds_new_periods(db):
    table(db, "t", "sold date", [("2024-03-31",), ("2024-04-01",)] * 20)
    learn(db, "t", bins={"sold": "quarter"}, smoothing=0)
    db.run("INSERT INTO t SELECT '2024-09-30' FROM generate_series(1, 40)")
    db.run("SELECT lrbn_refresh('m')")
    assert dist(db, "sold") == approx({"2024-Q1": 0.25, "2024-Q2": 0.25, "2024-Q3": 0.5})


@pytest.mark.parametrize("bins", [{"sold": "fortnight"}, {"price": "month"}], ids=str)
def test_an_unknown_period_or_a_period_of_numbers_is_refused(db, bins):
    table(db, "t", "sold date, price int", [("2024-03-31", 5), ("2024-04-01", 7)] * 20)
    with fails(INVALID, *bins):
        learn(db, "t", bins=bins)


@pytest.mark.parametrize("step", ["1 hour", "1 minute"])
def test_text_timestamps_are_dates_only_if_they_are_kept(db, step):
    db.run(
        f"""CREATE TABLE t AS SELECT at::text AS sold, extract(day FROM at) < 9 AS early
            FROM generate_series(timestamp '2024-01-01', '2024-03-01', '{step}') at"""
    )
    learn(db, "t")
    assert list(variables(db)) == ["early"]
    learn(db, "t", columns=["sold"], smoothing=0, replace=True)
    assert prob(db, {"sold": {"<": "2024-02-01"}}) == approx(share(db, "t", "sold < '2024-02'"))


@pytest.mark.parametrize("operator", ["<", "<=", ">", ">="])
@pytest.mark.parametrize(("period", "label"), [("month", "2024-02"), ("year", "2024")])
def test_a_label_bounds_a_range(db, period, label, operator):
    sales(db, "date")
    learn(db, "t", bins={"sold": period}, max_parents=0, smoothing=0)
    wanted = share(db, "t", f"left(sold::text, {len(label)}) {operator} '{label}'")
    assert prob(db, {"sold": {operator: label}}) == approx(wanted)


def test_bins_on_a_boolean_are_refused_with_its_values(db):
    table(db, "t", "flag bool", [(True,), (False,)] * 20)
    with fails(INVALID, '"true"', '"false"'):
        learn(db, "t", bins={"flag": 2})


@pytest.mark.parametrize("name", ["one.sold", "sold"])
def test_different_bins_for_one_variable_are_refused(db, name):
    for relation in ("one", "two"):
        table(db, relation, "sold date", [("2024-03-31",), ("2024-04-01",)] * 20)
    with fails(INVALID, "different entries", "sold"):
        learn(db, "one", "two", bins={name: "month", "two.sold": "year"})
    learn(db, "one", "two", bins={name: "year", "two.sold": "year"})
    assert variables(db)["sold"] == ["2024"]
