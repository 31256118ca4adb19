"""A shard aggregates what SELECT gives here: values of the declared types, in this time zone."""

import pytest
from pytest import approx

from tests.support import (
    assert_same_model,
    dist,
    learn,
    messages,
    own_server,
    share,
    variables,
)

# Around midnight in Tokyo and in Los Angeles, in winter and in summer.
INSTANTS = [
    "2024-01-10 07:30+00",
    "2024-01-10 15:30+00",
    "2024-07-10 07:30+00",
    "2024-07-10 14:30+00",
]
# A column's type on the shard, its type in the foreign table, and its values.
COLUMNS = {
    "instant": ("timestamptz", "timestamptz", INSTANTS),
    "instant_domain": ("moment", "moment", INSTANTS),
    "instant_as_date": ("timestamptz", "date", INSTANTS),
    "clock_as_instant": ("timestamp", "timestamptz", INSTANTS),
    "text_as_boolean": ("text", "boolean", ["t", "f", "yes"]),
    "number_as_boolean": ("int", "boolean", ["0", "1"]),
    "boolean_as_text": ("boolean", "text", ["true", "false"]),
    "text_as_number": ("text", "int", ["007", "7", "12"]),
    "rounded": ("numeric(6, 3)", "numeric(4, 1)", ["0.333", "0.349", "0.667"]),
    "narrowed": ("float8", "real", ["0.1", "0.100000000001", "2.5"]),
    "enum": ("size", "size", ["small", "medium", "large"]),
    "text_as_enum": ("text", "size", ["small", "medium", "large"]),
    "enum_as_text": ("size", "text", ["small", "medium", "large"]),
    "domain": ("label", "label", ["red", "blue"]),
    "rounding_domain": ("numeric", "tenths", ["0.333", "0.349", "0.667"]),
}


@pytest.fixture
def db(db):
    db.run(
        """CREATE TYPE size AS ENUM ('small', 'medium', 'large');
           CREATE DOMAIN label AS text CHECK (VALUE <> '');
           CREATE DOMAIN moment AS timestamptz;
           CREATE DOMAIN tenths AS numeric(4, 1);
           SET timezone = 'Asia/Tokyo';
           LOAD 'auto_explain';
           SET auto_explain.log_nested_statements = on;
           SET auto_explain.log_verbose = on;
           SET auto_explain.log_level = notice"""
    )
    return db


def make_shard(db, names, rows=600, lists_lrbn=True):
    """Make the foreign table `shard` of these columns and `k`, and `copy` of what it shows."""
    stored, declared = ["i % 4 AS k"], ["k int"]
    for name in names:
        remote, local, values = COLUMNS[name]
        stored.append(f"(ARRAY{values})[i % {len(values) + 1}]::{remote} AS {name}")
        declared.append(f"{name} {local}")
    own_server(db, lists_lrbn=lists_lrbn)
    db.run(f"CREATE TABLE piece AS SELECT {', '.join(stored)} FROM generate_series(1, {rows}) i")
    db.run(
        f"""CREATE FOREIGN TABLE shard ({", ".join(declared)})
            SERVER here OPTIONS (table_name 'piece')"""
    )
    db.run("CREATE TABLE copy AS TABLE shard")


def remote_passes(db, relation="shard", **options):
    """Check that a relation gives the model of `copy`, and count the aggregates sent away."""
    learn(db, "copy", model="copy", **options)
    db.run("SET auto_explain.log_min_duration = 0")
    with messages(db) as heard:
        learn(db, relation, **options)
    db.run("RESET auto_explain.log_min_duration")
    described = "SELECT variable, type, states FROM lrbn_variables WHERE model = %s ORDER BY 1"
    assert db.rows(described, ["m"]) == db.rows(described, ["copy"])
    assert_same_model(db, "m", "copy")
    lines = heard.text.splitlines()
    return sum("Remote SQL" in line and "_lrbn_summarize" in line for line in lines)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_shard_aggregates_a_column_as_it_is_declared(db, name):
    make_shard(db, [name])
    assert remote_passes(db, columns=["k", name]) > 0


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles", "<+0930>-9:30"])
def test_a_shard_takes_dates_in_the_time_zone_of_the_learner(db, zone):
    db.run("SELECT set_config('timezone', %s, false)", [zone])
    make_shard(db, ["instant"])
    assert remote_passes(db, columns=["instant"], smoothing=0) > 0
    days = db.rows(
        """SELECT instant::date::text, (count(*) / sum(count(*)) OVER ())::float8
           FROM piece WHERE instant IS NOT NULL GROUP BY 1"""
    )
    assert dist(db, "instant") == approx(dict(days))


def test_a_server_that_does_not_list_lrbn_sends_rows_for_the_same_model(db):
    make_shard(db, COLUMNS, lists_lrbn=False)
    assert remote_passes(db, columns=["k", *COLUMNS]) == 0


@pytest.mark.parametrize("lists_lrbn", [True, False], ids=["listed", "unlisted"])
def test_the_second_pass_reads_the_same_values_as_the_first(db, lists_lrbn):
    make_shard(db, COLUMNS, rows=40_000, lists_lrbn=lists_lrbn)
    db.run("SET lrbn.learn_memory = '1MB'")
    # A fixed graph, since the two searches may see different samples.
    star = [["k", name] for name in COLUMNS]
    options = {"required_edges": star, "max_parents": 1, "smoothing": 0}
    assert remote_passes(db, columns=["k", *COLUMNS], **options) == (2 if lists_lrbn else 0)
    assert dist(db, "rounded")["0.3"] == approx(share(db, "copy", "rounded = 0.3"))


def test_a_weight_is_read_as_it_is_declared(db):
    make_shard(db, ["rounded"])
    db.run("UPDATE piece SET rounded = 1.04 WHERE rounded IS NULL")
    db.run("TRUNCATE copy; INSERT INTO copy TABLE shard")
    learn(db, "shard", weights={"shard": "rounded"}, smoothing=0)
    shares = (
        "SELECT k::text, (sum(rounded) / sum(sum(rounded)) OVER ())::float8 FROM copy GROUP BY 1"
    )
    assert dist(db, "k") == approx(dict(db.rows(shares)))


def test_a_foreign_and_a_local_partition_agree_on_their_values(db):
    make_shard(db, COLUMNS)
    db.run(
        """CREATE TABLE whole (LIKE copy) PARTITION BY LIST (k);
           CREATE TABLE near PARTITION OF whole FOR VALUES IN (0, 1);
           INSERT INTO near SELECT * FROM copy WHERE k < 2;
           DELETE FROM piece WHERE k < 2;
           ALTER TABLE whole ATTACH PARTITION shard FOR VALUES IN (2, 3)"""
    )
    star = [["k", name] for name in COLUMNS]
    options = {"columns": ["k", *COLUMNS], "required_edges": star, "max_parents": 1}
    assert remote_passes(db, "whole", **options) > 0


@pytest.mark.parametrize("kept", [0, 1])
def test_a_shard_that_was_analyzed_before_it_was_filled_still_aggregates(db, kept):
    make_shard(db, [])
    db.run(f"TRUNCATE piece; INSERT INTO piece TABLE copy LIMIT {kept}")
    db.run("ANALYZE shard")
    db.run("TRUNCATE piece; INSERT INTO piece TABLE copy")
    assert remote_passes(db) > 0
    assert variables(db) == {"k": ["0", "1", "2", "3"]}
