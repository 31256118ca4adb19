"""The kinds of relation that can be learned from, and lrbn_refresh."""

import pytest
from pytest import approx

from tests.support import (
    NO_MODEL,
    NO_RELATION,
    NO_VARIABLE,
    assert_same_model,
    fails,
    learn,
    prob,
    small_table,
    variables,
)

SOURCES = {
    "view": ["CREATE VIEW source AS TABLE t"],
    "view for share": ["CREATE VIEW source AS SELECT * FROM t FOR SHARE"],
    "view over one for update": [
        "CREATE VIEW locking AS SELECT * FROM t FOR UPDATE",
        "CREATE VIEW source AS TABLE locking",
    ],
    "materialized view": ["CREATE MATERIALIZED VIEW source AS TABLE t"],
    "temporary": ["CREATE TEMP TABLE source AS TABLE t"],
    "unlogged": ["CREATE UNLOGGED TABLE source AS TABLE t"],
    "partitioned": [
        "CREATE TABLE source (LIKE t) PARTITION BY LIST (a)",
        "CREATE TABLE first PARTITION OF source FOR VALUES IN ('x')",
        "CREATE TABLE unused PARTITION OF source FOR VALUES IN ('z')",
        "CREATE TABLE rest (b text, a text)",
        "ALTER TABLE source ATTACH PARTITION rest DEFAULT",
        "INSERT INTO source TABLE t",
    ],
    "inherited": [
        "CREATE TABLE source AS SELECT * FROM t WHERE a = 'x'",
        "CREATE TABLE heir (extra int) INHERITS (source)",
        "INSERT INTO heir SELECT *, 1 FROM t WHERE a <> 'x'",
    ],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_relation_gives_the_same_model(db, kind):
    small_table(db)
    for statement in SOURCES[kind]:
        db.run(statement)
    learn(db, "t", model="plain")
    learn(db, "source")
    assert_same_model(db, "plain", "m")
    db.run("SELECT lrbn_refresh('m')")
    assert_same_model(db, "plain", "m")


def test_a_foreign_table_over_a_file(db):
    small_table(db)
    path = db.one("SHOW data_directory") + f"/{db.name}.csv"
    db.run(f"COPY t TO '{path}' (FORMAT csv)")
    db.run("CREATE EXTENSION file_fdw")
    db.run("CREATE SERVER files FOREIGN DATA WRAPPER file_fdw")
    db.run(
        f"""CREATE FOREIGN TABLE source (a text, b text)
            SERVER files OPTIONS (filename '{path}', format 'csv')"""
    )
    learn(db, "t", model="plain")
    learn(db, "source")
    assert_same_model(db, "plain", "m")


def test_refresh_reads_new_rows_with_the_stored_options(db):
    db.run(
        """CREATE TABLE t AS SELECT i % 90 AS age, i % 2 AS a, i % 3 AS unwanted, 1 + i % 2 AS w
           FROM generate_series(1, 900) i"""
    )
    options = {
        "exclude": ["unwanted"],
        "bins": {"age": [30, 60]},
        "weights": {"t": "w"},
        "population": "t",
        "smoothing": 3,
        "score": "bic",
        "required_edges": [["a", "age"]],
    }
    learn(db, "t", **options)
    before = db.one("SELECT learned_at FROM lrbn_models")
    db.run("INSERT INTO t SELECT 75, 2, 0, 5 FROM generate_series(1, 100)")
    db.run("SELECT lrbn_refresh('m')")
    assert db.row("SELECT rows, learned_at > %s FROM lrbn_models", [before]) == (1000, True)
    learn(db, "t", model="fresh", **options)
    assert_same_model(db, "m", "fresh")


def test_refresh_does_not_depend_on_the_search_path(db):
    small_table(db)
    learn(db, "t", smoothing=0, population="t")
    db.run("CREATE TEMP TABLE t AS SELECT 'decoy' AS a FROM generate_series(1, 10)")
    db.run("SELECT lrbn_refresh('m')")
    assert sorted(variables(db)["a"]) == ["x", "y"]


@pytest.mark.parametrize(
    ("change", "sqlstate", "name"),
    [
        ("DROP TABLE visits", NO_RELATION, "visits"),
        ("ALTER TABLE visits DROP b", NO_VARIABLE, '"b"'),
    ],
)
def test_a_model_outlives_its_source_and_a_failed_refresh(db, change, sqlstate, name):
    small_table(db, "visits")
    learn(db, "visits", smoothing=0, columns=["a", "b"])
    db.run(change)
    with fails(sqlstate, name):
        db.run("SELECT lrbn_refresh('m')")
    assert prob(db, {"b": "p"}, {"a": "x"}) == approx(0.75)


def test_refresh_of_an_unknown_model(db):
    with fails(NO_MODEL, "absent"):
        db.run("SELECT lrbn_refresh('absent')")
