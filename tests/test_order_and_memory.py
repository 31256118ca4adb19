"""Neither the order of rows nor lrbn.learn_memory changes what is read and counted."""

import itertools
import re
from pathlib import Path

import pytest
from pytest import approx

from tests.support import (
    dist,
    edges,
    expect,
    learn,
    messages,
    own_server,
    prefer_parallel,
    prob,
    rows_counted,
    share,
    variables,
)

AMPLE, LEAST = "256MB", "1MB"
POINT = "to_char({}, 'FM999,999,990.00')"
COMMA = f"translate({POINT}, ',.', '.,')"


@pytest.fixture
def db(db):
    """Scans give rows in their stored order, and are not compiled."""
    db.run("SET max_parallel_workers_per_gather = 0")
    db.run("SET jit = off")
    return db


def within(db, memory):
    db.run(f"SET lrbn.learn_memory = '{memory}'")


def shard_of(db, source):
    """Make `sharded`, whose two foreign partitions hold the rows of `source` by its `side`."""
    own_server(db)
    db.run(f"CREATE TABLE sharded (LIKE {source}) PARTITION BY LIST (side)")
    for side in (0, 1):
        db.run(f"CREATE UNLOGGED TABLE piece{side} AS SELECT * FROM {source} WHERE side = {side}")
        db.run(
            f"""CREATE FOREIGN TABLE part{side} PARTITION OF sharded FOR VALUES IN ({side})
                SERVER here OPTIONS (table_name 'piece{side}')"""
        )


@pytest.mark.parametrize("option", [None, "weights", "counts"])
def test_states_means_and_tails_come_from_all_rows(db, option):
    # Six claims are huge, and with `mass` they are two thirds of everything.
    db.run(
        """CREATE UNLOGGED TABLE rising AS
           SELECT (CASE WHEN huge THEN 1e6 + i ELSE sqrt(i) END)::float8 AS claim,
                  nullif(i % 3000, 7)::text AS spelled, date '2001-01-01' + i / 20 AS day,
                  CASE WHEN i = 89999 THEN 'rare' ELSE 'k' || i % 5 END AS kind, i % 2 AS side,
                  CASE WHEN huge THEN 60000 ELSE 1 + i % 3 END AS mass
           FROM generate_series(1, 90000) i, LATERAL (SELECT i % 15000 = 11) h(huge)"""
    )
    db.run("CREATE UNLOGGED TABLE falling AS SELECT * FROM rising ORDER BY claim DESC")
    shard_of(db, "rising")
    mass = "mass" if option else "1"

    def mean(value):
        return db.one(
            f"""SELECT (sum(({value})::float8 * {mass})
                        / sum({mass}) FILTER (WHERE ({value}) IS NOT NULL)) FROM rising"""
        )

    means = [mean("claim"), mean("spelled"), mean("(kind = 'rare')::int")]
    states, tails = [], []
    runs = [("rising", AMPLE), ("rising", LEAST), ("falling", LEAST), ("sharded", LEAST)]
    for run, (relation, memory) in enumerate([*runs, ("rising", LEAST)]):
        within(db, memory)
        if run == len(runs):
            prefer_parallel(db)
        options = {option: {relation: "mass"}} if option else {"exclude": ["mass"]}
        learn(db, relation, replace=True, max_parents=0, smoothing=0, **options)
        found = [expect(db, "claim"), expect(db, "spelled"), prob(db, {"kind": "rare"})]
        assert found == approx(means, rel=1e-4), run
        if option != "weights":
            assert rows_counted(db, "side") == approx(db.one(f"SELECT sum({mass}) FROM rising"))
        states.append(variables(db))
        assert states[-1] == states[0], run
        tails.append(prob(db, {"claim": {">": 1e5}}))
        assert tails[-1] == approx(tails[0]), run
    # The cut may fall within a piece of the histogram.
    assert tails[0] == approx(mean("(claim > 1e5)::int"), abs=5e-4)


@pytest.mark.parametrize("memory", [AMPLE, LEAST])
@pytest.mark.parametrize("kind", ["float4", "text"])
def test_no_numeric_column_is_dropped_to_save_memory(db, kind, memory):
    values = (f"((i * 37 % 4201) / 8.0 + {k})::float4::{kind} AS x{k}" for k in range(300))
    db.run(f"CREATE VIEW t AS SELECT {', '.join(values)} FROM generate_series(1, 4201) i")
    within(db, memory)
    learn(db, "t", max_parents=0, smoothing=0)
    assert set(variables(db)) == {f"x{k}" for k in range(300)}
    for k in (0, 150, 299):
        assert expect(db, f"x{k}") == approx(2100 / 8 + k)


@pytest.mark.parametrize("memory", [AMPLE, LEAST])
@pytest.mark.parametrize("order", ["ASC", "DESC"])
@pytest.mark.parametrize("mark", [",", "."])
def test_late_values_settle_the_notation_of_early_ones(db, mark, order, memory):
    # Only the last amounts, which have two marks, show that the mark groups thousands.
    db.run(
        f"""CREATE UNLOGGED TABLE t AS
            SELECT replace(to_char(v, 'FM9,999,999'), ',', '{mark}') AS amount
            FROM generate_series(5000, 1013000, 14) v ORDER BY v {order}"""
    )
    within(db, memory)
    learn(db, "t", smoothing=0)
    assert rows_counted(db, "amount") == 72_001
    assert expect(db, "amount") == approx((5000 + 1013000) / 2)
    assert prob(db, {"amount": {"<": 5000}}) == 0


@pytest.mark.parametrize("spelling", [POINT, COMMA], ids=["point", "comma"])
def test_many_distinct_amounts_with_cents(db, spelling):
    db.run(
        f"""CREATE VIEW t AS SELECT {spelling.format("i * 0.35")} AS amount
            FROM generate_series(1, 70000) i"""
    )
    within(db, LEAST)
    learn(db, "t", smoothing=0)
    assert expect(db, "amount") == approx(0.35 * 70001 / 2)
    assert prob(db, {"amount": {"<=": 7000}}) == approx(2 / 7, abs=0.002)


@pytest.mark.parametrize(("adjust", "margins"), [(False, 0), (True, 100)])
def test_the_memory_bound_holds_for_all_relations_together(db, adjust, margins):
    names = [f"r{r}" for r in range(50)]
    for name in names:
        values = ", ".join(f"hashint4(i + {k})::float4 AS {name}_{k}" for k in range(20))
        db.run(f"CREATE VIEW {name} AS SELECT i % 3 AS k, {values} FROM generate_series(1, 4200) i")
    fresh = db.connect()
    fresh.run("SET jit = off")
    within(fresh, "8MB")

    def peak_megabytes():
        status = Path(f"/proc/{fresh.conn.info.backend_pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    before = peak_megabytes()
    learn(fresh, *names, max_parents=0, adjust=adjust)
    # The setting, the search's caches, distinct values and margins, as docs/limits.md has them.
    assert peak_megabytes() - before < 8 + 100 + 32 + margins
    assert len(variables(db)) == 1 + 50 * 20


@pytest.mark.parametrize("option", ["weights", "counts"])
def test_a_few_heavy_rows_reach_the_search(db, option):
    # `a` and `b` are equal in 400 heavy rows or 8 very heavy ones, and independent in the rest.
    step, mass = (401, 4000) if option == "weights" else (20001, 200_000)
    noise = ", ".join(f"hashint4(i * 16 + {k})::float8 AS c{k}" for k in range(8))
    db.run(
        f"""CREATE VIEW t AS
            SELECT i % 2 AS a, CASE WHEN heavy THEN i % 2 ELSE i / 2 % 2 END AS b, {noise},
                   CASE WHEN heavy THEN {mass} ELSE 1 END AS mass
            FROM generate_series(1, 160400) i, LATERAL (SELECT i % {step} = 0) h(heavy)"""
    )
    within(db, LEAST)
    noisy = [f"c{k}" for k in range(8)]
    apart = [[x, y] for x, y in itertools.permutations(["a", "b", *noisy], 2) if {x, y} != {*"ab"}]
    learn(db, "t", smoothing=0, forbidden_edges=apart, **{option: {"t": "mass"}})
    assert edges(db) in ({("a", "b")}, {("b", "a")})
    wanted = db.one("SELECT sum(b * mass)::float8 / sum(mass) FROM t WHERE a = 1")
    assert prob(db, {"b": 1}, {"a": 1}) == approx(wanted)


def test_the_same_rows_in_any_order_give_one_graph(db):
    # Columns are noisy copies of three hidden causes, so that many graphs nearly tie.
    def draw(stream):
        return f"(hashint4(i * 64 + {stream}) & 3)"

    columns = ", ".join(
        f"""CASE {draw(k)} WHEN 0 THEN {draw(20 + k)} WHEN 1 THEN {draw(40 + k % 3)}
            ELSE {draw(40 + k // 4)} END AS c{k}"""
        for k in range(12)
    )
    db.run(f"CREATE UNLOGGED TABLE base AS SELECT i, {columns} FROM generate_series(1, 400000) i")
    graphs = []
    db.run("SET work_mem = '128MB'")
    for number, order in enumerate(["i", "c0", "hashint4(i)"]):
        db.run(f"CREATE VIEW t{number} AS SELECT * FROM base ORDER BY {order}")
        learn(db, f"t{number}", replace=True, exclude=["i"])
        graphs.append(edges(db))
    assert graphs[0] == graphs[1] == graphs[2]
    wanted = share(db, "base", "c3 = 1", "c0 = 1")
    assert prob(db, {"c3": 1}, {"c0": 1}) == approx(wanted, abs=0.03)


# Two spellings of value number `k`, of 24. Many a text of one is another value in the other.
NOTATIONS = {
    "numbers": (
        "CASE WHEN k < 12 THEN '2.' || 101 + k ELSE k || ',25' END",
        "CASE WHEN k < 12 THEN '2,' || 101 + k ELSE k || '.25' END",
    ),
    "dates": (
        "to_char(date '2023-03-01' + k, 'DD/MM/YYYY')",
        "to_char(date '2023-03-01' + k, 'MM/DD/YYYY')",
    ),
}


@pytest.mark.parametrize("memory", [AMPLE, LEAST])
@pytest.mark.parametrize("kind", NOTATIONS)
def test_each_relation_keeps_its_own_notation(db, kind, memory):
    rows = 72_000
    for name, spelling in zip(("one", "two"), NOTATIONS[kind], strict=True):
        # The padding only takes memory.
        padding = ", ".join(f"hashint4(i + {k})::float8 AS {name}{k}" for k in range(2))
        db.run(
            f"""CREATE UNLOGGED TABLE {name} AS
                SELECT {spelling} AS link, k < 12 AS in_{name}, {padding}
                FROM generate_series(1, {rows}) i, LATERAL (SELECT i % 24) s(k)"""
        )
    within(db, memory)
    star = [["link", "in_one"], ["link", "in_two"]]
    edge = 1000 if kind == "numbers" else "2023-03-13"
    with messages(db) as heard:
        learn(db, "one", "two", smoothing=0, required_edges=star, bins={"link": [edge]})
    assert heard.warnings == []
    assert list(dist(db, "link").values()) == approx([0.5, 0.5])
    assert prob(db, {"in_one": True}, {"in_two": True}) == approx(1)

    within(db, AMPLE)
    for name in ("one", "two"):
        assert rows_counted(db, f"in_{name}") == rows
        predicted = f"lrbn_predict('m', 'in_{name}', r) IS NOT DISTINCT FROM in_{name}::text"
        db.run(f"DELETE FROM {name} WHERE ctid >= '(2,0)'")
        assert db.one(f"SELECT every({predicted}) FROM {name} r")


@pytest.mark.parametrize("kind", NOTATIONS)
def test_evaluation_reads_each_relation_in_its_own_notation(db, kind):
    for name, spelling in zip(("one", "two"), NOTATIONS[kind], strict=True):
        db.run(
            f"""CREATE TABLE {name} AS SELECT {spelling} AS link, k < 12 AS in_{name}
                FROM generate_series(8, 15) k, generate_series(1, 50)"""
        )
    learn(db, "one", "two", smoothing=0, required_edges=[["link", "in_one"], ["link", "in_two"]])
    for name in ("one", "two"):
        # Eight equally likely rows take three bits each.
        fit = db.row("SELECT * FROM lrbn_evaluate('m', %s)", [name])
        assert fit == approx((400, -3 * 400, 0), abs=1e-6)
