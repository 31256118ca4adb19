"""Under min_count, rare labels, extreme values and thin cells are nowhere in a model."""

import random
import struct

import pytest
from psycopg.types.json import Jsonb
from pytest import approx

from tests.support import (
    INVALID,
    UNSUPPORTED,
    dist,
    estimate,
    expect,
    fails,
    findings,
    learn,
    messages,
    prefer_parallel,
    prob,
    repeated,
    share,
    table,
    variables,
)

LEAST = 10
ROWS = 60_000
RICHEST, POOREST, CHILDREN = 98_765_431, -7_654_321, 8_713
TEXTS = ["zq", str(RICHEST), str(-POOREST), "1871-03"]


def plant(db):
    """Rare values, whose text has "zq" and whose rows weigh much, among common ones."""
    rng, rows = random.Random(1), []
    for i in range(ROWS):
        region = rng.choice(["north", "south", "east", "west"])
        # Three people in the north sail.
        sails = i < 3 if region == "north" or i < 3 else rng.random() < 0.3
        rows.append(
            [
                "north" if i < 3 else region,
                "sail" if sails else rng.choice(["golf", "chess"]),
                f"zq{i % 7}" if 100 <= i < 128 else rng.choice(["nurse", "clerk", "cook"]),
                round(rng.lognormvariate(10 + 0.4 * sails, 0.5)),
                rng.randrange(4),
                f"{rng.randrange(1950, 2000)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
                rng.choice(["yes", "no"]),
                rng.choice(["1", "2", "3"]),
                *(rng.randrange(300) for _ in range(3)),
                200 if i < 128 else rng.uniform(1, 3),
            ]
        )
    rows[10][3], rows[11][3], rows[12][4] = RICHEST, POOREST, CHILDREN
    rows[13][5], rows[14][6], rows[15][7] = "1871-03-17", "zqmaybe", f"{RICHEST}+"
    rows[16][2], rows[17][2] = "ZQword", "zqword"
    columns = "region text, hobby text, job text, income int, children int, born date, owns text"
    table(db, "t", f"{columns}, rooms text, x int, y int, z int, w float8", rows)


def shown(db):
    """All text that the model gives."""
    queries = [f"SELECT lrbn_export('m', '{kind}')" for kind in ("bif", "xmlbif", "svg", "dot")]
    queries += [
        "SELECT lrbn_report('m')",
        "SELECT * FROM lrbn_check('m')",
        "SELECT * FROM lrbn_validate('m')",
        "SELECT * FROM lrbn_variables",
        "SELECT parents, state FROM lrbn_variables v, lrbn_cpt('m', v.variable)",
        "SELECT * FROM lrbn_sample('m', 20000) AS s(job text, owns text, born date, income int)",
    ]
    return "\n".join(str(db.rows(query)) for query in queries)


@pytest.mark.parametrize("memory", ["256MB", "1MB"])
@pytest.mark.parametrize("weighted", [False, True])
def test_nothing_planted_is_stored_or_shown(db, memory, weighted):
    plant(db)
    db.run(f"SET lrbn.learn_memory = '{memory}'")
    if memory == "1MB":
        prefer_parallel(db)
    options = {"weights": {"t": "w"}} if weighted else {"exclude": ["w"]}
    days = db.one("SELECT date '1871-03-17' - date '1970-01-01'")
    needles = [b"zq0", b"zqmaybe", b"ZQword", str(RICHEST).encode()]
    needles += [struct.pack("<d", number) for number in (RICHEST, POOREST, CHILDREN, days)]
    learn(db, "t", **options)
    assert all(needle in db.one("SELECT body FROM _lrbn_catalog") for needle in needles)

    with messages(db) as heard:
        learn(db, "t", min_count=LEAST, required_edges=[["region", "hobby"]], **options)
        db.run("SELECT lrbn_refresh('m')")
    body, text = db.one("SELECT body FROM _lrbn_catalog"), (shown(db) + heard.text).lower()
    assert [needle for needle in needles if needle in body] == []
    assert [needle for needle in TEXTS if needle in text] == []

    for column in ("income", "children", "born"):
        kind = "date" if column == "born" else "int"
        drawn = f"lrbn_sample('m', 100000) AS s({column} {kind})"
        low, high = db.rows(f"SELECT min({column}), max({column}) FROM {drawn}")[0]
        for sign, end in (("<=", low), (">=", high)):
            assert db.one(f"SELECT count(*) FROM t WHERE {column} {sign} %s", [end]) >= LEAST
    thin = "parents->>'region' = 'north' AND state = 'sail'"
    assert db.one(f"SELECT sum(count) FROM lrbn_cpt('m', 'hobby') WHERE {thin}") == 0
    assert "counted" not in estimate(db, {"hobby": "sail"}, {"region": "north"}).basis
    assert "counted" in estimate(db, {"hobby": "sail"}, {"region": "south"}).basis
    assert dist(db, "hobby", {"job": "zq1"}) == dist(db, "hobby", {"job": "never seen"})
    assert dist(db, "hobby", {"owns": "zqmaybe"}) == dist(db, "hobby", {"owns": "never seen"})
    if not weighted:
        counts = "SELECT DISTINCT count FROM lrbn_variables v, lrbn_cpt('m', v.variable)"
        assert all(count % LEAST == 0 for (count,) in db.rows(counts))


def test_large_groups_are_close_to_group_by(db):
    plant(db)
    learn(db, "t", min_count=LEAST, exclude=["w"])
    assert variables(db)["job"] == ["clerk", "cook", "nurse", "(other)"]
    assert variables(db)["owns"] == ["no", "yes"]
    assert prob(db, {"job": "(other)"}) == approx(share(db, "t", "job ~* 'zq'"), abs=LEAST / ROWS)
    for hobby in ("golf", "sail"):
        given, where = {"hobby": hobby}, f"hobby = '{hobby}'"
        for event, sql in [
            ({"region": "south"}, "region = 'south'"),
            ({"children": 2}, "children = 2"),
            ({"income": {">=": 30000}}, "income >= 30000"),
            ({"born": {"<": "1970-01-01"}}, "born < '1970-01-01'"),
        ]:
            assert prob(db, event, given) == approx(share(db, "t", sql, where), abs=0.005)
        mean = db.one(f"SELECT avg(income)::float8 FROM t WHERE {where} AND abs(income) < 1e6")
        assert expect(db, "income", given) == approx(mean, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"smoothing": 0}, {"preserve": [["a", "b", "c"]]}])
def test_tables_that_differ_in_a_thin_cell_give_the_same_model(db, options):
    """So no subtraction and no probability can tell the cell, not even whether it is empty."""
    bodies = set()
    for thin in (0, 1, 4):
        cells = {("x", "p", "u"): 400, ("x", "q", "u"): thin, ("y", "p", "u"): 100}
        cells |= {("y", "q", "u"): 200, ("y", "q", "v"): 300}
        db.run("DROP TABLE IF EXISTS t")
        table(db, "t", "a text, b text, c text", repeated(cells))
        learn(db, "t", min_count=LEAST, required_edges=[["a", "b"]], max_parents=1, **options)
        bodies.add(db.one("SELECT body FROM _lrbn_catalog"))
    assert len(bodies) == 1


def test_a_thin_cell_is_not_called_counted_for_a_range_or_one_variable(db):
    db.run(
        """CREATE TABLE t AS SELECT i % 100 AS age, i % 100 >= 50 OR i = 1 AS retired, i = 7 AS won
           FROM generate_series(1, 9000) i"""
    )
    learn(db, "t", min_count=LEAST, bins={"age": [50]})
    assert "counted" not in estimate(db, {"won": True}).basis
    assert "counted" not in estimate(db, {"retired": True}, {"age": {"<": 50}}).basis
    assert "counted" not in estimate(db, {"retired": True}, {"age": 1}).basis
    assert prob(db, {"retired": True}, {"won": True}) is not None


def test_counts_are_people_and_weightless_rows_are_not(db):
    rows = [("a", 500, 1), ("b", 30, 0.001), ("zq1", 6, 900), ("zq1", 50, 0), ("zq2", 7, 1)]
    table(db, "t", "label text, n int, w float8", rows)
    learn(db, "t", min_count=LEAST, counts={"t": "n"}, weights={"t": "w"})
    assert variables(db)["label"] == ["a", "b", "(other)"]


def test_a_thin_pool_takes_the_rarest_other_label(db):
    table(db, "t", "label text", repeated({("a",): 500, ("b",): 400, ("c",): 17, ("zq",): 3}))
    learn(db, "t", min_count=LEAST)
    assert dist(db, "label") == approx({"a": 500 / 920, "b": 400 / 920, "(other)": 20 / 920})


def test_bins_end_where_the_rows_thin_out(db):
    db.run(
        """CREATE TABLE t AS
           SELECT date '2024-01-01' + i % 91 AS day, i % 90 AS age, nullif(i = 5, false) AS flag
           FROM generate_series(1, 455) i UNION ALL SELECT '2031-05-05', 117, NULL"""
    )
    learn(db, "t", min_count=LEAST, bins={"day": "month", "age": [18, 65, 110]})
    assert variables(db) == {
        "day": ["2024-01", "2024-02", "2024-03"],
        "age": ["<18", "[18,65)", ">=65"],
    }
    assert any("fewer rows than min_count" in line for line in findings(db))


def test_relations_are_linked_and_meet_published_totals(db):
    plant(db)
    db.run("CREATE TABLE a AS SELECT region, job, x, hobby FROM t LIMIT 30000")
    db.run("CREATE TABLE b AS SELECT region, job, x, income FROM t OFFSET 59000")
    totals = {"north": 4003, "south": 3001, "east": 2002, "west": 994}
    table(db, "census", "region text, n int", totals.items())
    learn(db, "a", "b", "census", min_count=LEAST, margins=["census"], counts={"census": "n"})
    assert dist(db, "region") == approx({region: n / 10_000 for region, n in totals.items()})
    wanted = share(db, "b", "income >= 30000")
    assert prob(db, {"income": {">=": 30000}}, {"hobby": "golf"}) == approx(wanted, abs=0.05)
    query = "SELECT lrbn_expect('m', 'income', %s)"
    assert db.one(query, [Jsonb({"x": 17, "job": "never seen"})]) > 0


def test_bad_values_are_errors(db):
    table(db, "t", "age int, a bool", [(i % 60, i % 2 == 0) for i in range(100)])
    for least in (-1, 0, 1):
        with fails(INVALID, "min_count must be at least 2"):
            learn(db, "t", min_count=least)
    with fails(INVALID, "fewer rows than min_count"):
        learn(db, "t", min_count=2**31 - 1)
    with fails(INVALID, '"a"', "min_count"):
        learn(db, "t", min_count=60)
    table(db, "u", "age text", repeated({("0-29",): 50, ("30-59",): 50}))
    with fails(UNSUPPORTED, "bands"):
        learn(db, "t", "u", min_count=5)
