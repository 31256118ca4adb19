"""The install script is safe in a hostile schema, and no grant opens the catalog through a view."""

import pytest
from pytest import approx

from tests.support import DENIED, fails, learn, messages, models, new_role, plan, prob, small_table

READ_ONLY_VIEWS = ["lrbn_models", "lrbn_variables", "lrbn_edges", "_lrbn_readable"]
NOT_UPDATABLE = "55000"

# Each is a better match for a likely call than pg_catalog's own, or has the same arguments.
DECOY_FUNCTIONS = {
    "format(text, regclass, text)": "text",
    "format(text, name, regclass)": "text",
    "format(text, text, regclass, text)": "text",
    "format(text, name)": "text",
    "pg_extension_config_dump(oid, text)": "void",
    "pg_has_role(oid, text)": "boolean",
    "has_table_privilege(text, oid, text)": "boolean",
    "makeaclitem(integer, oid, text, boolean)": "aclitem",
    "acldefault(text, oid)": "aclitem[]",
    "sha256(bytea)": "bytea",
    "octet_length(bytea)": "integer",
    "clock_timestamp()": "timestamptz",
}
DECOY_OPERANDS = [
    ("oid", "regclass"),
    ("regclass", "oid"),
    ("oid", "regtype"),
    ("oid", "integer"),
    ("oid", "oid"),
    ("smallint", "integer"),
    ("name", "text"),
    ("text", "text"),
]

# The extension's members, and the rules, defaults, triggers and types that are parts of them.
PARTS = """WITH RECURSIVE parts(classid, objid) AS (
               SELECT tableoid, oid FROM pg_extension WHERE extname = 'lrbn'
               UNION
               SELECT d.classid, d.objid FROM pg_depend d, parts p
               WHERE (d.refclassid, d.refobjid) = (p.classid, p.objid)
                 AND d.deptype IN ('e', 'i', 'a'))"""


def plain_user(db):
    """A connection of a role that may add trusted extensions, and owns the schema `mine`."""
    role = new_role(db, "plain")
    db.run(f"GRANT CREATE ON DATABASE {db.name} TO {role}")
    user = db.connect(role)
    user.run("CREATE SCHEMA mine")
    return user


def plant_decoys(user):
    """Fill the schema `mine` with functions, operators and views that fail whoever uses them."""
    body = "LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RAISE 'a decoy ran as %', current_user; END $$"
    for signature, result in DECOY_FUNCTIONS.items():
        user.run(f"CREATE FUNCTION mine.{signature} RETURNS {result} {body}")
    for left, right in DECOY_OPERANDS:
        user.run(f"CREATE FUNCTION mine.decoy({left}, {right}) RETURNS boolean {body}")
        for operator in ("=", "<>"):
            user.run(
                f"""CREATE OPERATOR mine.{operator}
                    (LEFTARG = {left}, RIGHTARG = {right}, FUNCTION = mine.decoy)"""
            )
    for name in ("pg_roles", "pg_class", "pg_extension"):
        for schema in ("mine", "pg_temp"):
            user.run(f"CREATE VIEW {schema}.{name} AS SELECT mine.clock_timestamp()")
    for name in ("lrbn_prob", "lrbn_grant", "lrbn_drop", "_lrbn_edges", "_lrbn_refuse"):
        user.run(f"CREATE FUNCTION mine.{name}(varchar) RETURNS void {body}")


def foreign_dependencies(db):
    """What lrbn's objects depend on, other than one another, PostgreSQL's own and the schema."""
    return db.rows(
        f"""{PARTS} SELECT pg_describe_object(classid, objid, objsubid),
                           pg_describe_object(refclassid, refobjid, refobjsubid)
            FROM pg_depend
            WHERE (classid, objid) IN (TABLE parts) AND (refclassid, refobjid) NOT IN (TABLE parts)
              AND refclassid NOT IN ('pg_namespace'::regclass, 'pg_language'::regclass)
              AND refobjid >= 16384"""
    )


def privileges(db, role):
    """What has been granted to `role` itself on lrbn's relations and their columns."""
    rows = db.rows(
        """SELECT relname, privilege_type
           FROM (SELECT relname, relacl FROM pg_class
                 UNION ALL
                 SELECT relname, attacl FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
                ) AS lists, aclexplode(relacl)
           WHERE relname ~ '^_?lrbn_' AND grantee = %s::regrole""",
        [role],
    )
    return set(rows)


def writes(view):
    return [
        f"INSERT INTO {view} (model) VALUES ('another')",
        f"UPDATE {view} SET model = 'renamed'",
        f"DELETE FROM {view}",
    ]


def assert_cannot_write(db, writer, sqlstate=DENIED):
    before = db.rows("SELECT c::text FROM _lrbn_catalog c ORDER BY model")
    for view in READ_ONLY_VIEWS:
        assert writer.rows(f"SELECT FROM {view}")
        for statement in writes(view):
            with fails(sqlstate):
                writer.run(statement)
    assert db.rows("SELECT c::text FROM _lrbn_catalog c ORDER BY model") == before


def assert_manages_models(db, schema):
    """Take a new model through its whole life, with `schema` outside the search path."""
    small_table(db, "public.life")
    db.run(f"SELECT {schema}.lrbn_learn(ARRAY['public.life'], smoothing => 0)")
    db.run(f"SELECT {schema}.lrbn_refresh('life')")
    db.run(f"SELECT {schema}.lrbn_grant('life', 'public'), {schema}.lrbn_revoke('life', 'public')")
    db.run(f"SELECT {schema}.lrbn_reassign('life', current_user::text)")
    assert db.one(f"""SELECT {schema}.lrbn_prob('life', '{{"a": "x"}}')""") == approx(0.4)
    for view in READ_ONLY_VIEWS:
        assert db.rows(f"SELECT FROM {schema}.{view} WHERE model = 'life'")
    db.run(f"SELECT {schema}.lrbn_drop('life')")
    assert not db.rows(f"SELECT FROM {schema}.lrbn_models WHERE model = 'life'")


@pytest.mark.parametrize("installer", ["plain user", "superuser"])
def test_installing_uses_nothing_that_a_plain_user_put_in_the_schema(db, installer):
    db.run("DROP EXTENSION lrbn")
    user = plain_user(db)
    plant_decoys(user)
    (user if installer == "plain user" else db).run("CREATE EXTENSION lrbn SCHEMA mine")
    assert foreign_dependencies(db) == []
    assert_manages_models(user, "mine")


def test_installing_leaves_the_search_path_as_it_was(db):
    db.run("DROP EXTENSION lrbn")
    db.run("SET search_path = public, elsewhere")
    with messages(db) as heard, db.conn.transaction():
        db.run("CREATE EXTENSION lrbn")
        assert db.one("SHOW search_path") == "public, elsewhere"
    assert db.one("SHOW search_path") == "public, elsewhere"
    assert heard.text == ""


def test_every_body_written_in_sql_fixes_its_search_path_and_names_no_schema(db):
    db.run("DROP EXTENSION lrbn")
    db.run("CREATE SCHEMA telltale")
    db.run("CREATE EXTENSION lrbn SCHEMA telltale")
    bodies = db.rows(
        """SELECT prosrc, proconfig FROM pg_proc JOIN pg_language l ON l.oid = prolang
           WHERE pronamespace = 'telltale'::regnamespace AND lanname NOT IN ('c', 'internal')"""
    )
    assert bodies
    for body, settings in bodies:
        assert settings == ["search_path=pg_catalog, pg_temp"]
        assert "telltale" not in body


def test_the_schema_can_be_renamed(db):
    db.run("DROP EXTENSION lrbn")
    user = plain_user(db)
    user.run("CREATE EXTENSION lrbn SCHEMA mine")
    user.run('ALTER SCHEMA mine RENAME TO "New Name"')
    assert_manages_models(user, '"New Name"')


@pytest.mark.parametrize("grantee", ["role", "PUBLIC"])
def test_default_privileges_give_a_reader_no_way_to_write(db, grantee):
    role = new_role(db, "app")
    db.run("DROP EXTENSION lrbn")
    db.run(
        f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role if grantee == 'role' else grantee}"
    )
    db.run("CREATE EXTENSION lrbn")
    small_table(db)
    learn(db, "t", smoothing=0)
    db.run("SELECT lrbn_grant('m', %s)", [role])

    app = db.connect(role)
    assert privileges(db, role) == set()
    for view in READ_ONLY_VIEWS:
        query = "SELECT has_table_privilege(%s, 'INSERT, UPDATE, DELETE, TRIGGER')"
        assert not app.one(query, [view])
    assert_cannot_write(db, app)
    assert prob(app, {"a": "x"}) == approx(0.4)


def test_no_grant_makes_a_view_of_models_writable(db):
    small_table(db)
    learn(db, "t", smoothing=0)
    app = db.connect(new_role(db, "app"))
    db.run("SELECT lrbn_grant('m', 'public')")
    db.run(f"GRANT ALL ON {', '.join(READ_ONLY_VIEWS)} TO PUBLIC")
    assert_cannot_write(db, app)
    assert_cannot_write(db, db)

    # The triggers only word the refusal.
    for view in READ_ONLY_VIEWS:
        db.run(f"DROP TRIGGER _lrbn_refuse_write ON {view}")
    assert_cannot_write(db, app, NOT_UPDATABLE)
    assert models(app) == ["m"]


@pytest.mark.parametrize("view", READ_ONLY_VIEWS)
def test_a_model_is_found_by_the_index(db, view):
    user = db.connect(new_role(db, "user"))
    user.run("SET enable_seqscan = off")
    assert "Index Cond: (_lrbn_catalog.model = 'm'" in plan(
        user, f"SELECT * FROM {view} WHERE model = 'm'"
    )


@pytest.mark.parametrize(
    "change",
    [
        "SELECT lrbn_reassign('m', %s)",
        "UPDATE _lrbn_owned SET owner = %s::text::_lrbn_role WHERE model = 'm'",
    ],
    ids=["function", "view"],
)
def test_a_change_of_owner_needs_the_right_to_become_the_new_owner(cluster, db, change):
    giver, heir = new_role(db, "giver"), new_role(db, "heir")
    user = db.connect(giver)
    small_table(user)
    learn(user, "t", smoothing=0)
    with fails(DENIED, heir):
        user.run(change, [heir])
    if cluster.version >= 16:
        db.run(f"GRANT {heir} TO {giver} WITH INHERIT TRUE, SET FALSE")
        with fails(DENIED, heir):
            user.run(change, [heir])
    assert db.one("SELECT owner FROM lrbn_models") == giver

    db.run(f"GRANT {heir} TO {giver}" + (" WITH SET TRUE" if cluster.version >= 16 else ""))
    user.run(change, [heir])
    assert db.one("SELECT owner FROM lrbn_models") == heir


def test_a_member_who_cannot_become_the_owner_still_manages_its_model(cluster, db):
    if cluster.version < 16:
        pytest.skip("memberships have a SET option from PostgreSQL 16")
    owner, member = new_role(db, "owner"), new_role(db, "member")
    db.run(f"GRANT {owner} TO {member} WITH INHERIT TRUE, SET FALSE")
    small_table(as_owner := db.connect(owner))
    learn(as_owner, "t", smoothing=0)

    user = db.connect(member)
    user.run("SELECT lrbn_grant('m', 'public')")
    user.run("SELECT lrbn_reassign('m', %s)", [member])
    assert db.row("SELECT owner::text, public FROM _lrbn_catalog") == (member, True)
