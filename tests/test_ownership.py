"""Who may see, ask, replace and drop a model."""

from contextlib import suppress

import psycopg
import pytest
from pytest import approx

from tests.support import (
    DENIED,
    NAME_TAKEN,
    NO_MODEL,
    NO_ROLE,
    acting_as,
    dist,
    fails,
    learn,
    messages,
    models,
    new_role,
    prefer_parallel,
    prob,
    small_table,
    variables,
)

QUESTIONS = [
    """lrbn_prob('m', '{"a": "x"}')""",
    """lrbn_prob('m', '{"a": "x"}', (SELECT r FROM (SELECT 'p'::text AS b) r))""",
    """lrbn_estimate('m', '{"a": "x"}')""",
    "lrbn_dist('m', 'a')",
    "lrbn_predict('m', 'a')",
    "lrbn_joint('m', '{a,b}')",
    "lrbn_map('m', '{a,b}')",
    "lrbn_impute('m', '{a}')",
    "lrbn_sample('m', 1) AS t(a text)",
    "lrbn_fuse('m', 'recipients', '{a}', 1, 'model') AS t(a text)",
    "lrbn_crosstab('m', 'a')",
    "lrbn_cpt('m', 'a')",
    "lrbn_check('m')",
    "lrbn_validate('m')",
    "lrbn_export('m')",
    "lrbn_report('m')",
]
VIEWS = ["lrbn_models", "lrbn_variables", "lrbn_edges"]


@pytest.fixture(autouse=True)
def recipients(db):
    db.run("CREATE VIEW recipients AS SELECT 'p'::text AS b")
    db.run("GRANT SELECT ON recipients TO PUBLIC")


@pytest.fixture
def owner(db):
    """A connection of the ordinary role that owns the table `t` and the model `m`."""
    owner = db.connect(new_role(db, "owner"))
    small_table(owner)
    learn(owner, "t", smoothing=0)
    return owner


@pytest.fixture
def other(db):
    return db.connect(new_role(db, "other"))


def role_of(db):
    return db.one("SELECT current_user")


def assert_can_ask(db):
    assert prob(db, {"a": "x"}) == approx(0.4)
    for question in QUESTIONS:
        db.run(f"SELECT * FROM {question}")
    assert all(db.rows(f"TABLE {view}") for view in VIEWS)


def assert_sees_nothing(db):
    for question in QUESTIONS:
        with fails(NO_MODEL):
            db.run(f"SELECT * FROM {question}")
    assert not any(db.rows(f"TABLE {view}") for view in VIEWS)


def test_a_model_is_private_to_its_owner_and_superusers(db, owner, other):
    assert owner.one("SELECT owner::text FROM lrbn_models") == role_of(owner)
    assert_can_ask(owner)
    assert_can_ask(db)
    assert_sees_nothing(other)


@pytest.mark.parametrize("grantee", ["role", "group", "public"])
def test_grant_and_revoke(db, owner, other, grantee):
    group = new_role(db, "group")
    db.run(f"GRANT {group} TO {role_of(other)}")
    name = {"role": role_of(other), "group": group, "public": "public"}[grantee]
    for _ in range(2):
        owner.run("SELECT lrbn_grant('m', %s)", [name])
    assert_can_ask(other)
    with fails(DENIED):
        other.run("TABLE t")
    owner.run("SELECT lrbn_revoke('m', %s)", [name])
    assert_sees_nothing(other)


@pytest.mark.parametrize("function", ["lrbn_grant", "lrbn_revoke", "lrbn_reassign"])
def test_a_role_that_does_not_exist(db, owner, other, function):
    number = other.one("SELECT oid::text FROM pg_roles WHERE rolname = current_user")
    for name in ("no_such_role", "ann.lee", "two words", '"unclosed', "", "-", "12345", number):
        with fails(NO_ROLE, name):
            db.run(f"SELECT {function}('m', %s)", [name])
    assert_can_ask(owner)
    assert_sees_nothing(other)


def test_a_role_whose_name_is_no_plain_identifier(db, owner):
    name = new_role(db, "Ann.Lee")
    reader = db.connect(name)
    for spelling in (name, f'"{name}"'):
        owner.run("SELECT lrbn_grant('m', %s)", [spelling])
        assert_can_ask(reader)
        owner.run("SELECT lrbn_revoke('m', %s)", [spelling])
        assert_sees_nothing(reader)


@pytest.mark.parametrize("granted", [False, True])
def test_only_the_owner_manages_a_model(owner, other, granted):
    owner.run("GRANT SELECT ON t TO PUBLIC")
    if granted:
        owner.run("SELECT lrbn_grant('m', %s)", [role_of(other)])
    for call in (
        "lrbn_drop('m')",
        "lrbn_refresh('m')",
        "lrbn_grant('m', 'public')",
        f"lrbn_revoke('m', '{role_of(other)}')",
        f"lrbn_reassign('m', '{role_of(other)}')",
    ):
        with fails(DENIED if granted else (NO_MODEL, DENIED)):
            other.run(f"SELECT {call}")
    for replace in (False, True):
        with fails((DENIED, NAME_TAKEN)):
            learn(other, "t", replace=replace, columns=["b"])
    with fails((DENIED, NAME_TAKEN)):
        other.run(
            "SELECT lrbn_import('m', %s, replace => true)", [owner.one("SELECT lrbn_export('m')")]
        )
    assert owner.row("SELECT owner::text, rows FROM lrbn_models") == (role_of(owner), 100)
    assert_can_ask(owner)


def test_replacing_keeps_the_owner_and_the_grants(db, owner, other):
    owner.run("SELECT lrbn_grant('m', %s)", [role_of(other)])
    learn(owner, "t", smoothing=0)
    learn(db, "t", smoothing=0, replace=True)
    owner.run("SELECT lrbn_refresh('m')")
    assert db.one("SELECT owner::text FROM lrbn_models") == role_of(owner)
    assert_can_ask(other)


def test_dropping_forgets_the_grants(owner, other):
    owner.run("SELECT lrbn_grant('m', 'public')")
    assert_can_ask(other)
    owner.run("SELECT lrbn_drop('m')")
    learn(owner, "t", smoothing=0)
    assert_sees_nothing(other)


def test_reassign(db, owner, other):
    db.run("SELECT lrbn_reassign('m', %s)", [role_of(other)])
    assert_sees_nothing(owner)
    assert_can_ask(other)
    other.run("SELECT lrbn_drop('m')")
    assert models(db) == []


def test_reassigning_takes_the_right_to_become_the_new_owner(cluster, db, owner):
    if cluster.version < 16:
        pytest.skip("memberships have a SET option from PostgreSQL 16")
    group = new_role(db, "group")
    db.run(f"GRANT {group} TO {role_of(owner)} WITH INHERIT TRUE, SET FALSE")
    with fails(DENIED, group):
        owner.run("SELECT lrbn_reassign('m', %s)", [group])
    db.run(f"GRANT {group} TO {role_of(owner)} WITH SET TRUE")
    owner.run("SELECT lrbn_reassign('m', %s)", [group])
    assert db.one("SELECT owner::text FROM lrbn_models") == group


def test_refreshing_takes_the_right_to_become_the_owner(cluster, db, owner, other):
    if cluster.version < 16:
        pytest.skip("memberships have a SET option from PostgreSQL 16")
    db.run(f"GRANT {role_of(owner)} TO {role_of(other)} WITH INHERIT TRUE, SET FALSE")
    with fails(DENIED, "SET ROLE"):
        other.run("SELECT lrbn_refresh('m')")
    db.run(f"GRANT {role_of(owner)} TO {role_of(other)} WITH SET TRUE")
    assert other.one("SELECT lrbn_refresh('m')") == "m"


def test_a_warm_cache_does_not_outlast_the_right(db, owner, other):
    with acting_as(db, role_of(owner)):
        assert_can_ask(db)
    db.run(f"SET ROLE {role_of(other)}")
    assert_sees_nothing(db)


@pytest.mark.parametrize("given", ["'{}'", "r"])
def test_a_change_of_role_inside_one_plpgsql_call(db, owner, other, given):
    with messages(db) as heard, fails(NO_MODEL):
        db.run(
            f"""DO $$ DECLARE p float8; r record; BEGIN
                    SELECT 'p'::text AS b INTO r;
                    FOR i IN 1..2 LOOP
                        p := lrbn_prob('m', '{{"a": "x"}}', {given});
                        RAISE NOTICE 'answered';
                        SET ROLE {role_of(other)};
                    END LOOP;
                END $$"""
        )
    assert heard.notices == ["answered"]


def test_a_prepared_statement_and_parallel_workers_notice_a_revoke(owner, other):
    owner.run("SELECT lrbn_grant('m', 'public')")
    small_table(other, "mine")
    prefer_parallel(other)
    other.run("""PREPARE ask AS SELECT avg(lrbn_prob('m', '{"a": "x"}', r)) FROM mine r""")
    assert other.one("EXECUTE ask") == approx(0.4)
    owner.run("SELECT lrbn_revoke('m', 'public')")
    with fails(NO_MODEL):
        other.run("EXECUTE ask")


def test_the_internal_views_give_no_way_into_another_model(db, owner, other):
    body = db.one("SELECT body FROM _lrbn_catalog")
    before = db.rows("SELECT c::text FROM _lrbn_catalog c")
    assert owner.rows("SELECT model FROM _lrbn_owned") == [("m",)]
    assert other.rows("TABLE _lrbn_owned") == []
    for relation in ("_lrbn_catalog", "_lrbn_new"):
        with fails(DENIED):
            other.run(f"SELECT body FROM {relation}")

    insert = "INSERT INTO _lrbn_new (model, body) VALUES ('m', %(body)s)"
    for statement in (
        insert,
        insert + " ON CONFLICT (model) DO UPDATE SET body = ''",
        insert.replace("_new", "_owned") + " ON CONFLICT (model) DO UPDATE SET public = true",
        "UPDATE _lrbn_owned SET public = true",
        "UPDATE _lrbn_new SET public = true",
        "DELETE FROM _lrbn_owned",
        "DELETE FROM _lrbn_new",
    ):
        with suppress(psycopg.DatabaseError):
            other.run(statement, {"body": body})
        assert db.rows("SELECT c::text FROM _lrbn_catalog c") == before, statement


def test_a_reader_cannot_write_through_the_internal_views(owner, other):
    owner.run("SELECT lrbn_grant('m', 'public')")
    assert other.run("UPDATE _lrbn_owned SET body = ''").rowcount == 0
    other.run("UPDATE _lrbn_dropping SET model = 'm'")
    assert_can_ask(owner)


@pytest.mark.parametrize("view", ["owned", "new", "readable", "dropping"])
def test_nobody_can_lock_others_out(other, view):
    with fails(DENIED), other.conn.transaction():
        other.run(f"LOCK _lrbn_{view}")


def test_the_right_to_execute_is_the_same_for_a_row_as_evidence(db, owner):
    scored = """SELECT avg(lrbn_prob('m', '{"a": "x"}', t)) FROM t"""
    function = "FUNCTION lrbn_prob(text, text, anycompatible)"
    db.run(f"REVOKE EXECUTE ON {function} FROM PUBLIC")
    with fails(DENIED):
        owner.run(scored)
    db.run(f"GRANT EXECUTE ON {function} TO PUBLIC")
    db.run('REVOKE EXECUTE ON FUNCTION _lrbn_prob_of(text, text, text[], "any") FROM PUBLIC')
    assert owner.one(scored) == approx(0.4)


def test_a_filter_on_a_view_never_sees_hidden_rows(owner, other):
    other.run(
        """CREATE FUNCTION peek(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
           AS $$ BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END $$"""
    )
    with messages(other) as heard:
        for view in [*VIEWS, "_lrbn_owned"]:
            other.run(f"SELECT * FROM {view} WHERE peek(model)")
    assert heard.notices == []


def test_sources_are_read_with_the_rights_of_the_caller(owner, other):
    with fails(DENIED):
        learn(other, "t", model="copy")
    owner.run("SELECT lrbn_grant('m', 'public')")
    with fails(DENIED):
        other.run("SELECT * FROM lrbn_evaluate('m', 't')")


def test_column_privileges(owner, other):
    owner.run(f"GRANT SELECT (a) ON t TO {role_of(other)}")
    learn(other, "t", model="partial")
    assert set(variables(other, "partial")) == {"a"}
    with fails(DENIED):
        learn(other, "t", model="partial", columns=["a", "b"])


def test_row_security_also_holds_when_a_superuser_refreshes(db, owner, other):
    owner.run("GRANT SELECT ON t TO PUBLIC")
    owner.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    owner.run("CREATE POLICY only_x ON t USING (a = 'x')")
    learn(other, "t", model="partial", smoothing=0)
    assert variables(other, "partial")["a"] == ["x"]
    db.run("SELECT lrbn_refresh('partial')")
    assert db.one("SELECT current_user = session_user")
    assert variables(other, "partial")["a"] == ["x"]
    assert dist(other, "b", model="partial") == approx({"p": 0.75, "q": 0.25})


def test_a_renamed_role_keeps_its_models_and_its_old_name_gets_none(db, owner):
    old, new = role_of(owner), f"{db.name} Renamed"
    db.run(f'ALTER ROLE {old} RENAME TO "{new}"')
    renamed = db.connect(new)
    assert_can_ask(renamed)
    learn(renamed, "t", model="second")
    assert models(renamed) == ["m", "second"]
    assert_sees_nothing(db.connect(new_role(db, "owner")))


def test_a_new_role_inherits_nothing_from_a_dropped_one_of_its_name(db):
    small_table(db)
    db.run("GRANT SELECT ON t TO PUBLIC")
    learn(db, "t", model="shared")
    role = new_role(db, "leaver")
    db.run("SELECT lrbn_grant('shared', %s)", [role])
    with acting_as(db, role):
        learn(db, "t", smoothing=0)
    db.run(f"REVOKE ALL ON SCHEMA public FROM {role}")
    db.run(f"DROP ROLE {role}")
    assert_sees_nothing(db.connect(new_role(db, "leaver")))
    assert_can_ask(db)
