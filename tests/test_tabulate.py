"""lrbn_crosstab and lrbn_summary."""

import pytest
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb
from pytest import approx
from scipy import stats

from tests.support import INVALID, NO_VARIABLE, TOO_LARGE, estimate, expect, fails, learn, table

WRONG_TYPE = "42804"


def ask(db, function, variable, by=(), given=None, level=0.95):
    with db.conn.cursor(row_factory=namedtuple_row) as cursor:
        query = f"SELECT * FROM lrbn_{function}('m', %s, %s::text[], %s, %s)"
        return cursor.execute(query, [variable, list(by), Jsonb(given or {}), level]).fetchall()


@pytest.fixture
def people(db):
    db.run("SELECT setseed(0.5)")
    db.run(
        """CREATE TABLE people AS
           SELECT nullif('r' || r, 'r3') AS region, i % 2 = 0 AS female, 1 + i % 3 * 2.5 AS w,
                  CASE WHEN random() < 0.9 THEN 'p' || floor(random() * (2 + r)) END AS product,
                  CASE WHEN random() < 0.9 THEN round(exp(3 + r / 4.0 + random())::numeric, 2)
                  END AS pay,
                  CASE WHEN random() < 0.2 + r / 10.0 THEN 'Yes' ELSE 'No' END AS owns
           FROM (SELECT i, floor(random() * 4) AS r FROM generate_series(1, 6000) i) s"""
    )


@pytest.mark.parametrize("weight", ["1", "w"])
def test_a_crosstab_equals_group_by(db, people, weight):
    learn(db, "people", **({"exclude": ["w"]} if weight == "1" else {"weights": {"people": "w"}}))
    counted = db.rows(
        f"""SELECT region, product, sum({weight})::float8,
                   (sum(sum({weight})) OVER (PARTITION BY region))::float8,
                   (sum(sum({weight})) OVER (PARTITION BY product)
                    / sum(sum({weight})) OVER ())::float8
            FROM people WHERE product IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2"""
    )
    cells = ask(db, "crosstab", "product", ["region"])
    assert [cell.groups["region"] for cell in cells[::5]] == ["r0", "r1", "r2", None]
    filled = [cell for cell in cells if cell.probability > 0]
    for cell, (region, product, total, whole, overall) in zip(filled, counted, strict=True):
        assert (cell.groups, cell.state) == ({"region": region}, product)
        assert (cell.probability, cell.total) == approx((total / whole, total), rel=1e-6)
        assert cell.lift == approx(total / whole / overall, rel=1e-6)
        assert cell.basis.startswith("counted in people; totals are of the")
        if weight == "1":
            wilson = stats.binomtest(int(total), int(whole)).proportion_ci(method="wilson")
            assert (cell.ci_low, cell.ci_high, cell.rows) == approx((*wilson, whole))


def test_an_oversampled_group_is_worth_its_own_rows(db):
    rows = [(i < 900, i % 7 < 3, (1 + i % 2) * (1 if i < 900 else 20)) for i in range(1500)]
    table(db, "t", "rare boolean, y boolean, w int", rows)
    learn(db, "t", weights={"t": "w"})
    counted = db.rows(
        """SELECT sum(w * y::int)::float8 / sum(w), sum(w)::float8 ^ 2 / sum(w * w)
           FROM t GROUP BY rare ORDER BY rare"""
    )
    for cell, (share, size) in zip(ask(db, "crosstab", "y", ["rare"])[1::2], counted, strict=True):
        assert (cell.probability, cell.rows) == approx((share, size), rel=1e-5)
        reach = 1.96 * (share * (1 - share) / size) ** 0.5
        assert cell.ci_high - cell.ci_low == approx(2 * reach, rel=0.01)


def test_a_summary_equals_sql_and_the_t_interval(db, people):
    learn(db, "people", exclude=["w"])
    counted = db.rows(
        """SELECT avg(pay)::float8, sum(pay)::float8, stddev(pay)::float8, count(pay),
                  percentile_disc(ARRAY[0.1, 0.25, 0.5, 0.75, 0.9])
                  WITHIN GROUP (ORDER BY pay::float8)
           FROM people GROUP BY region ORDER BY region"""
    )
    found = ask(db, "summary", "pay", ["region"], level=0.9)
    for row, (mean, total, spread, rows, quantiles) in zip(found, counted, strict=True):
        assert (row.mean, row.total, row.rows) == approx((mean, total, rows), rel=1e-6)
        reach = stats.t.ppf(0.95, rows - 1) * spread / rows**0.5
        assert (mean - row.ci_low, row.ci_high - mean) == approx((reach, reach), rel=0.01)
        assert row[5:10] == approx(quantiles, rel=0.02)


def test_the_mean_of_yes_and_no_is_a_share(db, people):
    learn(db, "people", exclude=["w"])
    hits, rows = db.row("SELECT sum((owns = 'Yes')::int), count(*) FROM people WHERE region = 'r1'")
    (row,) = ask(db, "summary", "owns", given={"region": "r1"})
    assert (row.groups, row.median) == ({}, 0)
    assert (row.mean, row.total) == approx((hits / rows, hits))
    assert expect(db, "owns", {"region": "r1"}) == approx(hits / rows)
    wilson = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    assert (row.ci_low, row.ci_high) == approx(tuple(wilson))


def test_given_narrows_the_groups_the_states_and_the_totals(db, people):
    learn(db, "people", exclude=["w"], preserve=[["region", "female", "owns"]])
    given = {"region": ["r0", "r2"], "female": True}
    counted = db.rows(
        """SELECT region, owns, count(*) FROM people WHERE region IN ('r0', 'r2') AND female
           GROUP BY 1, 2 ORDER BY 1, 2"""
    )
    cells = ask(db, "crosstab", "owns", ["region"], given)
    assert [(c.groups["region"], c.state, round(c.total)) for c in cells] == counted
    (row,) = ask(db, "summary", "pay", given={"pay": {">=": 50}})
    wanted = db.row("SELECT avg(pay)::float8, sum(pay)::float8 FROM people WHERE pay >= 50")
    assert (row.mean, row.total) == approx(wanted, rel=0.005)
    assert row.p10 >= 50


def test_only_combinations_that_occur_are_groups(db):
    rows = [(f"c{i % 30}", f"s{i % 30 % 3}", i % 7 < 3) for i in range(2100)]
    table(db, "homes", "county text, state text, y boolean", rows)
    learn(db, "homes")
    cells = ask(db, "crosstab", "y", ["state", "county"])
    assert len(cells) == 2 * 30
    assert sum(cell.total for cell in cells) == approx(2100, rel=1e-4)


def test_across_relations_it_agrees_with_single_questions_in_the_units_of_the_population(
    db, people
):
    db.run("CREATE VIEW a AS SELECT region, female, owns, pay FROM people")
    db.run("CREATE VIEW b AS SELECT region, female, product, 100 * w AS w FROM people")
    learn(db, "a", "b", population="b", weights={"b": "w"})
    cells = ask(db, "crosstab", "owns", ["product"])
    assert sum(cell.total for cell in cells) == approx(db.one("SELECT sum(w)::float8 FROM b"))
    for cell in cells:
        alone = estimate(
            db, {"owns": cell.state}, {"product": cell.groups["product"] or {"is": None}}
        )
        assert cell[2:5] == approx(alone[:3])
        assert cell.basis.startswith(alone.basis) and cell.basis.endswith("units of b")
    truths = db.rows("SELECT avg(pay)::float8 FROM people GROUP BY product ORDER BY product")
    for row, (truth,) in zip(ask(db, "summary", "pay", ["product"]), truths, strict=True):
        assert row.ci_low < truth < row.ci_high
        assert row.mean == approx(truth, rel=0.05)
        assert row.basis.startswith("linked through")


def test_a_group_that_was_never_asked_has_no_figures(db):
    rows = [(i % 3 == 0, None if i % 3 == 0 else i % 50) for i in range(900)]
    table(db, "t", "child boolean, hours int", rows)
    learn(db, "t")
    adults, children = ask(db, "summary", "hours", ["child"])
    assert adults.mean == approx(db.one("SELECT avg(hours)::float8 FROM t"))
    assert (children.mean, children.rows) == (None, 0)
    assert children.basis.startswith("no rows")


def test_a_group_that_was_never_asked_has_no_rows_beside_another_variable(db):
    rows = [(i % 3 == 0, i % 2 == 0, None if i % 3 == 0 else i % 7 > 3) for i in range(900)]
    table(db, "t", "child boolean, female boolean, works boolean", rows)
    learn(db, "t")
    counted = db.rows("SELECT count(works) FROM t GROUP BY child, female ORDER BY child, female")
    found = [row.rows for row in ask(db, "summary", "works", ["child", "female"])]
    assert found == approx([rows for (rows,) in counted], rel=1e-3, abs=0)
    assert ask(db, "summary", "works", ["female"], {"works": {"is": None}}) == []


def test_a_mean_is_that_of_sql_unless_the_basis_says_otherwise(db):
    rows = [("a" if i < 400 else "b", i % 200) for i in range(1000)] + [("c", 50_000)] * 2
    table(db, "t", "shop text, pay int", rows)
    learn(db, "t")
    counted = db.rows("SELECT avg(pay)::float8 FROM t GROUP BY shop ORDER BY shop")
    found = ask(db, "summary", "pay", ["shop"])
    assert ["not exact" in row.basis for row in found] == [True, False, True]
    assert found[1].mean == approx(counted[1][0])
    assert [row.median is None for row in found] == [False, False, True]
    assert "not exact" not in ask(db, "summary", "pay")[0].basis


def test_a_bare_model_is_tabulated_too(db, people):
    learn(db, "people", columns=["region", "owns"], smoothing=0)
    counted = db.rows("SELECT count(*) FROM people GROUP BY region, owns ORDER BY region, owns")
    cells = ask(db, "crosstab", "owns", ["region"])
    assert [cell.total for cell in cells] == approx([count for (count,) in counted])


def test_bad_requests(db, people):
    learn(db, "people")
    with fails(INVALID, "region", "twice"):
        ask(db, "crosstab", "region", ["region"])
    with fails(INVALID, "level"):
        ask(db, "summary", "pay", level=95)
    with fails(NO_VARIABLE, "regoin", "region"):
        ask(db, "crosstab", "owns", ["regoin"])
    with fails(WRONG_TYPE, "product"):
        ask(db, "summary", "product")
    assert ask(db, "crosstab", "owns", given={"pay": {">": 1e9}}) == []


def test_too_many_rows_are_refused(db):
    db.run(
        """CREATE TABLE t AS SELECT 'a' || i % 4001 AS a, 'b' || i % 4003 AS b
           FROM generate_series(1, 20000) i"""
    )
    learn(db, "t")
    with fails(TOO_LARGE, "too many rows"):
        ask(db, "crosstab", "a", ["b"])
