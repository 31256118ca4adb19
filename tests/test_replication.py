"""Logical replication and binary COPY carry models, with their owners and readers by name."""

from contextlib import closing

import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.conftest import Database
from tests.support import acting_as, learn, models, new_role, prob, small_table, wait_until

ROLES = ["Owner", "reader", "stranger", "spare"]


@pytest.fixture(scope="module")
def publishing_cluster():
    with Cluster({"wal_level": "logical"}) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    """The subscriber, which by default would start a worker only once in five seconds."""
    with Cluster({"wal_retrieve_retry_interval": "50ms"}) as cluster:
        yield cluster


@pytest.fixture
def origin(publishing_cluster, db):
    """A database on another server. Both have the same roles, made in opposite orders."""
    with publishing_cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE {db.name}")
    with closing(Database(publishing_cluster, db.name)) as origin:
        origin.run("CREATE EXTENSION lrbn")
        for side, labels in ((origin, ROLES), (db, reversed(ROLES))):
            for label in labels:
                new_role(side, label)
        small_table(origin)
        origin.run("GRANT SELECT ON t TO PUBLIC")
        yield origin


def learn_and_share(origin):
    with acting_as(origin, f"{origin.name}_Owner"):
        learn(origin, "t", smoothing=0)
        origin.run("SELECT lrbn_grant('m', %s)", [f"{origin.name}_reader"])


def assert_arrived(db):
    assert db.one("SELECT owner::text FROM lrbn_models") == f"{db.name}_Owner"
    with acting_as(db, f"{db.name}_reader"):
        assert prob(db, {"a": "x"}) == approx(0.4)
    with acting_as(db, f"{db.name}_stranger"):
        assert models(db) == []


def test_binary_copy(origin, db):
    learn_and_share(origin)
    with origin.conn.cursor().copy("COPY _lrbn_catalog TO STDOUT (FORMAT binary)") as copy:
        data = b"".join(copy)
    with db.conn.cursor().copy("COPY _lrbn_catalog FROM STDIN (FORMAT binary)") as copy:
        copy.write(data)
    assert_arrived(db)


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_a_subscriber_follows_models(publishing_cluster, origin, db, binary):
    def wait_for(condition):
        stopped = "SELECT NOT subenabled FROM pg_subscription WHERE subname = 'follower'"
        wait_until(lambda: condition() or db.one(stopped))
        assert condition()

    origin.run("CREATE PUBLICATION everything FOR ALL TABLES")
    small_table(db)
    db.run(
        f"""CREATE SUBSCRIPTION follower CONNECTION $${publishing_cluster.dsn(origin.name)}$$
            PUBLICATION everything
            WITH (binary = {binary}, copy_data = false, disable_on_error = true)"""
    )
    try:
        learn_and_share(origin)
        # Rows written after the model arrive only if the model did not stop the stream.
        origin.run("INSERT INTO t SELECT 'x', 'p' FROM generate_series(1, 100)")
        wait_for(lambda: db.one("SELECT count(*) FROM t") == 200)
        assert_arrived(db)

        origin.run("SELECT lrbn_refresh('m')")
        wait_for(lambda: db.one("SELECT rows FROM lrbn_models") == 200)
        assert prob(db, {"a": "x"}) == approx(0.7)
        origin.run("SELECT lrbn_drop('m')")
        wait_for(lambda: models(db) == [])
    finally:
        db.run("DROP SUBSCRIPTION follower")
