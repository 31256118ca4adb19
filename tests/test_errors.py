"""An error that PostgreSQL raises inside lrbn reaches the client as it was raised."""

import psycopg
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.support import (
    CANCELLED,
    INVALID,
    encoded_database,
    fails,
    learn,
    own_server,
    prob,
    small_table,
)

FIELDS = [
    "sqlstate",
    "message_primary",
    "message_detail",
    "message_hint",
    "schema_name",
    "table_name",
    "column_name",
    "datatype_name",
    "constraint_name",
]
READINGS = [
    "SELECT lrbn_learn('source')",
    "SELECT lrbn_refresh('m')",
    "SELECT lrbn_evaluate('m', 'source')",
    "SELECT lrbn_evaluate_query('m', 'source', 'a')",
]
RAISE = """RAISE 'accès à 100 %% refusé' USING ERRCODE = '{}', DETAIL = 'Größe', HINT = 'mañana',
           SCHEMA = 'marché', TABLE = 'reçus', COLUMN = 'année', DATATYPE = 'numéro',
           CONSTRAINT = 'règle'"""


@pytest.fixture(scope="module")
def tracing_cluster():
    """A server whose environment asks Rust for backtraces."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUST_BACKTRACE", "1")
        cluster = Cluster().start()
    with cluster:
        yield cluster


@pytest.fixture(params=["UTF8", "LATIN1"])
def db(tracing_cluster, request):
    """The model `m` is of the view `source`, which calls a function on each row of `t`."""
    with encoded_database(tracing_cluster, request.param) as db:
        small_table(db)
        on_each_row(db, "NULL")
        db.run("CREATE VIEW source AS SELECT * FROM t WHERE vérifier(a)")
        learn(db, "source", smoothing=0)
        yield db
        assert prob(db, {"a": "x"}) == approx(0.4)


def on_each_row(db, statement):
    db.run(
        f"""CREATE OR REPLACE FUNCTION vérifier(a text) RETURNS boolean LANGUAGE plpgsql STABLE
            AS $$ BEGIN {statement}; RETURN true; END $$"""
    )


def error_of(db, query):
    """The fields of the error, and the lines of its context from the innermost."""
    with pytest.raises(psycopg.Error) as caught:
        db.run(query)
    diagnostic = caught.value.diag
    fields = {name: getattr(diagnostic, name) for name in FIELDS}
    return fields, (diagnostic.context or "").splitlines()


def assert_same_error(db, plain, queries):
    wanted, context = error_of(db, plain)
    for query in queries:
        fields, lines = error_of(db, query)
        assert fields == wanted, query
        assert lines[:1] == context[:1] or not context, query
        assert len(set(lines)) == len(lines), query


@pytest.mark.parametrize(
    "statement",
    [
        RAISE.format("ZX123"),
        RAISE.format("23514"),
        "PERFORM 1 / (length(a) - 1)",
        "PERFORM 'é'::text::int",
    ],
    ids=["custom", "standard", "division", "cast"],
)
def test_an_error_from_a_function_in_a_view(db, statement):
    on_each_row(db, statement)
    assert_same_error(db, "TABLE source", READINGS)


def test_an_error_from_a_domain_in_a_sample(db):
    db.run("CREATE DOMAIN étroit AS text CONSTRAINT trop_âgé CHECK (VALUE = 'z')")
    db.run("CREATE DOMAIN vérifié AS text CHECK (vérifier(VALUE))")
    on_each_row(db, RAISE.format("ZX123"))
    for domain in ("étroit", "vérifié"):
        sample = f"SELECT * FROM lrbn_sample('m', 1) AS s(a {domain})"
        assert_same_error(db, f"SELECT a::{domain} FROM t", [sample])


# The second code is also how a shard says that it lacks lrbn.
@pytest.mark.parametrize("sqlstate", ["ZX123", "42883"])
def test_an_error_from_a_shard(db, sqlstate):
    own_server(db)
    db.run("CREATE FOREIGN TABLE shard (a text, b text) SERVER here OPTIONS (table_name 'source')")
    on_each_row(db, RAISE.format(sqlstate))
    assert_same_error(db, "TABLE shard", ["SELECT lrbn_learn('shard')"])


def test_a_cancel(db):
    on_each_row(db, "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(30)")
    assert_same_error(db, "TABLE source", READINGS)


def test_a_timeout_in_the_code_of_lrbn(db):
    db.run("SET statement_timeout = '50ms'")
    fields, _ = error_of(db, "SELECT count(*) FROM lrbn_sample('m', 99000000) AS s(a text)")
    db.run("RESET statement_timeout")
    assert (fields["sqlstate"], fields["message_detail"]) == (CANCELLED, None)


def test_an_error_of_lrbn_inside_lrbn(db):
    on_each_row(db, """PERFORM lrbn_prob('m', '{"a": "ø"}')""")
    with fails(INVALID, "ø") as caught:
        db.run("TABLE source")
    assert ".rs" not in str(caught.value)
    assert_same_error(db, "TABLE source", READINGS)


def test_plpgsql_catches_many_errors_and_carries_on(db):
    on_each_row(db, RAISE.format("ZX123"))
    db.run(
        """CREATE FUNCTION catch(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
           DECLARE hint text;
           BEGIN
               FOR i IN 1..100 LOOP
                   BEGIN
                       EXECUTE query;
                   EXCEPTION WHEN SQLSTATE 'ZX123' THEN
                       GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
                       RETURN NEXT hint;
                   END;
               END LOOP;
           END $$"""
    )
    db.notices.clear()
    for query in READINGS:
        assert db.rows("SELECT catch(%s)", [query]) == [("mañana",)] * 100
    assert db.notices == []
    on_each_row(db, "NULL")
    db.run("SELECT lrbn_refresh('m')")
