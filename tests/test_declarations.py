"""A function that is declared with other types than the library's raises an error."""

import pytest

from tests.support import fails, learn, small_table

WRONG_TYPE = "42804"


@pytest.fixture(autouse=True)
def model(db):
    small_table(db)
    learn(db, "t")


def declare(db, symbol, signature):
    library = db.one("SELECT probin FROM pg_proc WHERE proname = 'lrbn_prob'")
    db.run(f"CREATE FUNCTION wrong{signature} AS '{library}', '{symbol}' LANGUAGE c")


@pytest.mark.parametrize(
    ("symbol", "signature", "arguments", "culprit"),
    [
        ("lrbn_refresh", "(int) RETURNS text", "1", "argument 1"),
        ("lrbn_refresh", '("any") RETURNS text', "1", "argument 1"),
        ("lrbn_learn", "(text) RETURNS text", "'t'", "argument 1"),
        ("lrbn_learn", "(int[]) RETURNS text", "'{1}'", "argument 1"),
        ("lrbn_drop", "(text, text) RETURNS void", "'m', 'yes'", "argument 2"),
        ("lrbn_export", "(text, bigint) RETURNS text", "'m', 1", "argument 2"),
        ("lrbn_prob", "(int, jsonb, jsonb) RETURNS float8", "1, '{}', '{}'", "argument 1"),
        ("lrbn_prob", "(text, bytea, jsonb) RETURNS float8", "'m', '{}', '{}'", "argument 2"),
        ("lrbn_predict", "(text, int, jsonb) RETURNS text", "'m', 1, '{}'", "argument 2"),
        ("lrbn_map", "(text, text, jsonb) RETURNS jsonb", "'m', 'a', '{}'", "argument 2"),
        ("lrbn_role_in", "(int) RETURNS oid", "1", "argument 1"),
        ("lrbn_role_recv", "(int) RETURNS oid", "1", "argument 1"),
        ("lrbn_support", "(int) RETURNS int", "1", "argument 1"),
        ("lrbn_finish", "(int) RETURNS text", "1", "argument 1"),
        ("lrbn_deserialize", "(int) RETURNS int", "1", "argument 1"),
        ("lrbn_prob", "(text, jsonb, jsonb) RETURNS text", "'m', '{}', '{}'", "the result"),
        ("lrbn_evaluate", "(text, text) RETURNS text", "'m', 't'", "the result"),
        (
            "lrbn_evaluate",
            "(text, text, OUT a text, OUT b text, OUT c text)",
            "'m', 't'",
            "column 1",
        ),
        ("lrbn_dist", "(text, text, jsonb) RETURNS SETOF text", "'m', 'a', '{}'", "1 column"),
        (
            "lrbn_dist",
            "(text, text, jsonb) RETURNS TABLE (state text, probability numeric)",
            "'m', 'a', '{}'",
            "column 2",
        ),
    ],
)
def test_wrong_types_are_refused(db, symbol, signature, arguments, culprit):
    declare(db, symbol, signature)
    with fails(WRONG_TYPE, culprit, "does not match the library"):
        db.run(f"SELECT * FROM wrong({arguments})")


def test_the_state_of_another_aggregate_is_refused(db):
    db.run(
        """CREATE AGGREGATE mixed(numeric)
           (SFUNC = numeric_avg_accum, STYPE = internal, FINALFUNC = _lrbn_finish)"""
    )
    with fails(WRONG_TYPE, "is not a state of lrbn's aggregate"):
        db.run("SELECT mixed(1)")


def test_a_domain_stands_for_its_type(db):
    db.run("CREATE DOMAIN label AS text")
    declare(db, "lrbn_predict", "(label, label, jsonb) RETURNS text")
    assert db.one("""SELECT wrong('m', 'b', '{"a": "x"}')""") == "p"
