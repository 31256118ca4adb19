"""Snapshots, rollbacks, concurrent sessions, standbys and parallel plans."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.conftest import Database
from tests.support import (
    NO_MODEL,
    PATIENCE,
    across_commit,
    fails,
    learn,
    models,
    plan,
    prefer_parallel,
    prob,
    repeated,
    saturated,
    small_table,
    table,
    variables,
    wait_until,
)

READS = [
    """SELECT avg(lrbn_prob('m', '{"a": "x"}', t)) FROM t""",
    """SELECT * FROM lrbn_estimate('m', '{"a": "x"}')""",
    "SELECT * FROM lrbn_dist('m', 'a'), lrbn_joint('m', '{a,b}') j",
    "SELECT lrbn_predict('m', 'a'), lrbn_map('m', '{a}'), lrbn_impute('m', '{a}')",
    "SELECT * FROM lrbn_sample('m', 5) AS s(a text)",
    "SELECT * FROM lrbn_evaluate('m', 't'), lrbn_evaluate_query('m', 't', 'a') q",
    "SELECT * FROM lrbn_models, lrbn_variables, lrbn_edges, lrbn_cpt('m', 'a')",
    "SELECT (SELECT count(*) FROM lrbn_check('m')), lrbn_export('m'), lrbn_report('m')",
]


@pytest.fixture
def versions(db):
    """Tables in which P(a = x) and P(b = x) are both 0.2, 0.5 or 0.8. The model is of `low`."""
    for name, n in {"low": 20, "middle": 50, "high": 80}.items():
        table(db, name, "a text, b text", repeated({("x", "x"): n, ("y", "y"): 100 - n}))
    relearn(db, "low")
    return db


def relearn(db, relation):
    learn(db, relation, smoothing=0, replace=True)


def answer(db):
    return round(prob(db, {"a": "x"}), 6)


def test_a_transaction_sees_its_own_rows_and_its_own_model(db):
    other = db.connect()
    db.run("BEGIN")
    small_table(db)
    db.run("INSERT INTO t SELECT 'x', 'p' FROM generate_series(1, 100)")
    learn(db, "t", smoothing=0)
    assert answer(db) == 0.7
    assert models(other) == []
    db.run("ROLLBACK")
    with fails(NO_MODEL):
        answer(db)


def test_learning_by_another_connection_is_seen_at_once(versions):
    versions.run("""PREPARE ask AS SELECT lrbn_prob('m', '{"a": "x"}')""")
    versions.run("BEGIN")
    assert versions.one("EXECUTE ask") == approx(0.2)
    relearn(versions.connect(), "high")
    assert versions.one("EXECUTE ask") == approx(0.8)
    assert answer(versions) == 0.8


def test_rollbacks_and_savepoints_bring_back_the_earlier_model(versions):
    versions.run("BEGIN")
    relearn(versions, "middle")
    versions.run("SAVEPOINT s")
    relearn(versions, "high")
    assert answer(versions) == 0.8
    versions.run("ROLLBACK TO s")
    assert answer(versions) == 0.5
    versions.run("ROLLBACK")
    assert answer(versions) == 0.2
    relearn(versions, "high")
    assert answer(versions) == 0.8


def test_repeatable_read_keeps_its_model(versions):
    cold = versions.connect()
    for reader in (versions, cold):
        reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        reader.run("SELECT 1")
    assert answer(versions) == 0.2
    relearn(versions.connect(), "high")
    for reader in (versions, cold):
        assert answer(reader) == 0.2
        reader.run("COMMIT")
        assert answer(reader) == 0.8


def test_an_open_cursor_keeps_its_model(versions):
    versions.run("BEGIN")
    versions.run(
        """DECLARE c CURSOR FOR SELECT lrbn_prob('m', '{"a": "x"}') FROM generate_series(1, 2)"""
    )
    assert versions.one("FETCH c") == approx(0.2)
    relearn(versions, "high")
    assert answer(versions) == 0.8
    assert versions.one("FETCH c") == approx(0.2)


def test_one_plpgsql_expression_follows_the_model(versions):
    versions.run(
        """CREATE FUNCTION history() RETURNS SETOF float8 LANGUAGE plpgsql AS $$
           DECLARE source text;
           BEGIN
               FOREACH source IN ARRAY '{high,low,middle}'::text[] LOOP
                   PERFORM lrbn_learn(ARRAY[source], 'm', replace => true, smoothing => 0);
                   RETURN NEXT lrbn_prob('m', '{"a": "x"}');
               END LOOP;
           END $$"""
    )
    assert versions.one("SELECT ARRAY(SELECT history())") == approx([0.8, 0.2, 0.5])


def test_all_relations_are_read_under_one_snapshot(versions):
    versions.run(
        """CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql
           AS 'SELECT true FROM pg_advisory_xact_lock_shared(1)'"""
    )
    versions.run("CREATE VIEW one AS SELECT * FROM low WHERE (SELECT gate())")
    versions.run("CREATE VIEW two AS SELECT * FROM low WHERE (SELECT gate())")
    learner = versions.connect()
    versions.run("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(learn, learner, "one", "two", smoothing=0, replace=True)
        try:
            wait_until(lambda: versions.rows("SELECT FROM pg_locks WHERE NOT granted"))
            versions.run("INSERT INTO low TABLE high")
        finally:
            versions.run("SELECT pg_advisory_unlock(1)")
        learning.result(PATIENCE)
    assert versions.one("SELECT rows FROM lrbn_models") == 200
    assert answer(versions) == 0.2


def test_two_connections_create_one_name_at_once(versions):
    versions.run("SELECT lrbn_drop('m')")
    second, watcher = versions.connect(), versions.connect()
    versions.run("BEGIN")
    relearn(versions, "low")
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(relearn, second, "high")
        try:
            wait_until(lambda: watcher.rows("SELECT FROM pg_locks WHERE NOT granted"))
        finally:
            versions.run("COMMIT")
        learning.result(PATIENCE)
    assert models(versions) == ["m"]
    assert answer(versions) == 0.8


@pytest.mark.parametrize(
    "call",
    [
        "lrbn_drop('m')",
        "lrbn_drop('m', if_exists => true)",
        "lrbn_refresh('m')",
        "lrbn_grant('m', 'public')",
        "lrbn_revoke('m', 'public')",
        "lrbn_reassign('m', current_user)",
    ],
)
def test_an_owner_is_not_refused_a_model_that_was_just_dropped_and_made_again(versions, call):
    second = versions.connect()
    versions.run("BEGIN")
    versions.run("SELECT lrbn_drop('m')")
    relearn(versions, "high")
    with suppress(psycopg.errors.UndefinedObject):
        across_commit(versions, second, lambda db: db.run(f"SELECT {call}"))


def test_one_role_learning_and_dropping_at_once_never_blames_another(db):
    small_table(db)

    def churn(db):
        for _ in range(150):
            db.run("SELECT lrbn_learn('t')")
            db.run("SELECT lrbn_drop('t', if_exists => true)")

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(churn, [db.connect() for _ in range(5)]))
    assert models(db) == []


@pytest.mark.parametrize("renamed", ["low", "middle"])
def test_an_enum_label_renamed_after_the_snapshot_keeps_its_place(db, renamed):
    labels = ["low", "middle", "high"]
    db.run("CREATE TYPE level AS ENUM ('low', 'middle', 'high')")
    table(db, "t", "level level", repeated({("low",): 20, ("middle",): 30, ("high",): 50}))
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    db.run("SELECT 1")
    db.connect().run(f"ALTER TYPE level RENAME VALUE '{renamed}' TO 'other'")
    learn(db, "t", smoothing=0)
    db.run("COMMIT")
    assert variables(db)["level"] == ["other" if label == renamed else label for label in labels]
    assert prob(db, {"level": {"<": "high"}}) == approx(0.5)


def test_readers_see_whole_models_while_two_connections_learn(versions):
    done = threading.Event()

    def keep_learning(db, relation):
        for _ in range(40):
            relearn(db, relation)

    def keep_asking(db):
        query = """SELECT DISTINCT round(lrbn_prob('m', event)::numeric, 6)::float8
                   FROM unnest(ARRAY['{"a": "x"}', '{"b": "x"}']::jsonb[]) event,
                        generate_series(1, 50)"""
        while True:
            assert db.rows(query) in ([(0.2,)], [(0.8,)])
            if done.is_set():
                return

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(keep_asking, versions.connect()) for _ in range(2)]
        learners = [pool.submit(keep_learning, versions.connect(), r) for r in ("low", "high")]
        try:
            for learner in learners:
                learner.result()
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert models(versions) == ["m"]


def assert_reads_assign_no_transaction_id(db, mode=""):
    db.run(f"BEGIN {mode}")
    for query in READS:
        assert db.rows(query)
    assert db.one(READS[0]) == approx(0.4)
    assert db.one("SELECT pg_is_in_recovery() OR pg_current_xact_id_if_assigned() IS NULL")
    db.run("COMMIT")


@pytest.mark.parametrize("mode", ["READ ONLY", "READ WRITE"])
def test_asking_writes_nothing(db, mode):
    small_table(db)
    learn(db, "t", **saturated("ab"))
    assert_reads_assign_no_transaction_id(db.connect(), mode)


def test_a_parallel_plan_after_an_insert_sees_the_uncommitted_model(cluster, db):
    small_table(db)
    learn(db, "t", **saturated("ab"))
    prefer_parallel(db)
    db.run(f"SET {'force_parallel_mode' if cluster.version < 16 else 'debug_parallel_query'} = on")
    db.run("SET parallel_leader_participation = off")
    assert_reads_assign_no_transaction_id(db)

    db.run("BEGIN")
    db.run("INSERT INTO t SELECT 'x', 'p' FROM generate_series(1, 100)")
    learn(db, "t", **saturated("ab"))
    assert "Partial Aggregate" in plan(db, READS[0])
    assert db.one(READS[0]) == approx(0.7)
    for query in READS:
        assert db.rows(query)


def test_a_hot_standby_answers_and_follows_the_primary():
    with Cluster() as cluster, closing(Database(cluster, "postgres")) as primary:
        primary.run("CREATE EXTENSION lrbn")
        small_table(primary)
        learn(primary, "t", **saturated("ab"))
        with cluster.standby() as replica, closing(Database(replica, "postgres")) as standby:
            assert standby.one("SELECT pg_is_in_recovery()")
            assert_reads_assign_no_transaction_id(standby)
            with fails("25006"):
                learn(standby, "t")

            primary.run("INSERT INTO t SELECT 'x', 'p' FROM generate_series(1, 100)")
            primary.run("SELECT lrbn_refresh('m')")
            wait_until(lambda: standby.one("SELECT rows FROM lrbn_models") == 200)
            assert answer(standby) == 0.7
