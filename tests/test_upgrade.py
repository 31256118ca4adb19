"""A database of 0.1.0, built from git history, goes through the upgrade. 0.1.0 is the peer."""

import itertools
from contextlib import closing
from dataclasses import dataclass

import pytest
from pytest import approx

from tests.cluster import ROOT, Cluster
from tests.conftest import Database
from tests.support import (
    DENIED,
    NO_MODEL,
    dist,
    fails,
    holders,
    learn,
    messages,
    models,
    parameters,
    prob,
    repeated,
    small_table,
    table,
    variables,
)
from tests.test_dump import restored
from tests.test_install import (
    PARTS,
    assert_cannot_write,
    assert_manages_models,
    foreign_dependencies,
    plain_user,
    plant_decoys,
    privileges,
)
from tests.test_package import install_old_release, run

MUST_LEARN_AGAIN = "55000"
UPDATE = "ALTER EXTENSION lrbn UPDATE"
LEARNED = ["bins", "counts", "effects", "null_link", "small", "tilt", "weights"]

GIVEN_TABLES = """
network weather {}
variable rain { type discrete [ 2 ] { no, yes }; }
variable wet { type discrete [ 2 ] { no, yes }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( wet | rain ) { (no) 0.9, 0.1; (yes) 0.25, 0.75; }
"""

# For each model, events with their evidence.
QUESTIONS = {
    "bins": [
        ({"amount": {"<": 333}}, {}),
        ({"large": True}, {"amount": 120.5}),
        ({"day": {">=": "2024-03-05"}}, {"size": "high"}),
        ({"size": {">": "low"}}, {"grade": 2}),
    ],
    "counts": [({"b": "p"}, {"a": "x"})],
    "effects": [({"c": True}, {"a": "a3", "b": "b3"}), ({"a": "a1"}, {"c": False})],
    "imported": [({"rain": "yes"}, {"wet": "yes"})],
    "null_link": [({"y": 1}, {"z": 1}), ({"link": 0}, {})],
    "small": [({"b": "p"}, {"a": "x"})],
    "tilt": [({"c": True}, {}), ({"a": 0}, {"c": True})],
    "weights": [({"a": "x"}, {}), ({"b": "p"}, {"a": "y"})],
}

USER_VIEWS = {
    "over_models": "SELECT model, owner, rows, size, relations, options FROM lrbn_models",
    "over_variables": "SELECT * FROM lrbn_variables",
    "over_edges": "SELECT * FROM lrbn_edges",
    "over_rows": """SELECT DISTINCT a, round(lrbn_prob('small', '{"b": "p"}', t)::numeric, 9),
                           lrbn_predict('small', 'b', t), lrbn_map('small', '{b}', t) FROM t""",
    "over_dist": "SELECT state, round(probability::numeric, 9) FROM lrbn_dist('tilt', 'c')",
    "over_joint": "SELECT states, round(probability::numeric, 9) FROM lrbn_joint('small', '{a,b}')",
    "over_expect": "SELECT round(lrbn_expect('bins', 'amount')::numeric, 6)",
    "over_estimate": """SELECT round(probability::numeric, 9)
                        FROM lrbn_estimate('small', '{"a": "x"}')""",
    "over_cpt": "SELECT parents, state, count FROM lrbn_cpt('small', 'b')",
    "over_evaluate": "SELECT rows FROM lrbn_evaluate('small', 't')",
    "over_sample": "SELECT count(a) FROM lrbn_sample('small', 7) AS s(a text)",
    "over_management": """SELECT lrbn_grant(model, 'public')::text AS granted,
                                 lrbn_revoke(model, 'public')::text AS revoked,
                                 lrbn_reassign(model, 'postgres')::text AS reassigned,
                                 lrbn_drop(model)::text AS dropped
                          FROM lrbn_models WHERE model = 'none'""",
}


def learn_every_variant(db):
    small_table(db)
    learn(db, "t", model="small", smoothing=0, required_edges=[["a", "b"]])

    db.run("CREATE TYPE size AS ENUM ('low', 'middle', 'high')")
    db.run(
        """CREATE TABLE measured AS
           SELECT i * 0.5 AS amount, date '2024-01-01' + i / 10 AS day, i > 1200 AS large,
                  (enum_range(NULL::size))[1 + i / 700] AS size, i % 4 AS grade
           FROM generate_series(1, 2000) i"""
    )
    learn(db, "measured", model="bins", bins={"amount": 6, "day": 4})

    # Each step of a parent doubles the odds, and two combinations are never seen.
    cells = {
        (f"a{a}", f"b{b}", c): round(200 * (2 ** (a + b - 4) if c else 1) / (1 + 2 ** (a + b - 4)))
        for a, b, c in itertools.product(range(5), range(5), (False, True))
        if (a, b) not in [(1, 1), (3, 3)]
    }
    table(db, "additive", "a text, b text, c boolean", repeated(cells))
    learn(db, "additive", model="effects", required_edges=[["a", "c"], ["b", "c"]])

    # The parents go together in the data but not in the graph, so their child needs a tilt.
    cells = {
        (a, b, c): (900 if a == b else 100) * (4 if c == (a == b) else 1)
        for a, b, c in itertools.product((0, 1), (0, 1), (False, True))
    }
    table(db, "drifting", "a int, b int, c boolean", repeated(cells))
    graph = {
        "required_edges": [["a", "c"], ["b", "c"]],
        "forbidden_edges": [["a", "b"], ["b", "a"]],
    }
    learn(db, "drifting", model="tilt", **graph)

    db.run("CREATE TABLE survey AS SELECT *, CASE a WHEN 'x' THEN 3.0 ELSE 0.5 END AS w FROM t")
    learn(db, "survey", model="weights", smoothing=0, weights={"survey": "w"})
    db.run("CREATE TABLE tally AS SELECT a, b, count(*) AS n FROM t GROUP BY a, b")
    learn(db, "tally", model="counts", counts={"tally": "n"})

    for name, own, known in [("one", "y", 7), ("two", "z", 8)]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT CASE WHEN i / 2 % 10 < {known} THEN i % 2 END AS link,
                       (i + (i % 7 = 0)::int) % 2 AS {own}
                FROM generate_series(1, 2000) i"""
        )
    learn(db, "one", "two", model="null_link")

    db.run("SELECT lrbn_import('imported', %s)", [GIVEN_TABLES])


def answers(db):
    """Every stored probability, and the answer to every question."""
    found = {}
    for model, questions in QUESTIONS.items():
        found |= {(model, *cell): value for cell, value in parameters(db, model).items()}
        for number, (event, given) in enumerate(questions):
            found[model, number] = prob(db, event, given, model)
    return found


def view_rows(db):
    return {
        view: db.rows(f"SELECT v::text FROM {view} v ORDER BY 1")
        for view in [*USER_VIEWS, "scores"]
    }


def fill_with_models(db):
    """The role `owner` has every variant and views over them; `reader` may ask two models."""
    db.run("CREATE EXTENSION lrbn")
    db.run("GRANT CREATE ON SCHEMA public TO PUBLIC")
    owner = db.connect("owner")
    learn_every_variant(owner)
    owner.run("SELECT lrbn_grant('small', 'reader'), lrbn_grant('imported', 'public')")
    for name, query in USER_VIEWS.items():
        owner.run(f"CREATE VIEW {name} AS {query}")
    owner.run(f"CREATE MATERIALIZED VIEW scores AS {USER_VIEWS['over_rows']}")


def fill_with_default_privileges(db):
    db.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO app WITH GRANT OPTION")
    db.run("ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO PUBLIC")
    db.run("CREATE EXTENSION lrbn")
    db.run("GRANT CREATE ON SCHEMA public TO app")
    small_table(db)
    learn(db, "t", smoothing=0)
    db.run("SELECT lrbn_grant('m', 'public')")
    db.run("GRANT UPDATE (model) ON lrbn_models TO reader")

    app = db.connect("app")
    app.run("GRANT DELETE ON lrbn_models TO stranger")
    app.run("CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END'")
    app.run(
        "CREATE TRIGGER hook INSTEAD OF DELETE ON lrbn_edges FOR EACH ROW EXECUTE FUNCTION hook()"
    )
    app.run(
        "CREATE TRIGGER _lrbn_refuse_write BEFORE UPDATE ON lrbn_models EXECUTE FUNCTION hook()"
    )


def fill_with_deliberate_grants(db):
    db.run("ALTER DEFAULT PRIVILEGES GRANT SELECT, DELETE ON TABLES TO app")
    db.run("CREATE EXTENSION lrbn")
    db.run("ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM app")
    db.run("REVOKE INSERT ON _lrbn_new FROM PUBLIC")
    db.run("GRANT INSERT ON _lrbn_new TO owner")
    db.run("GRANT SELECT ON _lrbn_catalog, lrbn_edges TO reader")
    db.run("REVOKE SELECT ON lrbn_models FROM PUBLIC")
    db.run("GRANT SELECT (model), UPDATE (model) ON lrbn_models TO owner")
    db.run("REVOKE EXECUTE ON FUNCTION lrbn_drop FROM PUBLIC")
    db.run("GRANT EXECUTE ON FUNCTION lrbn_drop TO owner")
    small_table(db)
    db.run("GRANT SELECT ON t TO PUBLIC")


def fill_with_tenants(db):
    db.run("CREATE EXTENSION lrbn")
    db.run(
        "CREATE TABLE plain AS SELECT i % 2 AS tenant, i % 6 AS item FROM generate_series(1, 600) i"
    )
    for kind, tenant in [("by", "current_setting('app.tenant')::int"), ("fixed", "1")]:
        db.run(f"CREATE TABLE {kind}_policy AS TABLE plain")
        db.run(f"ALTER TABLE {kind}_policy ENABLE ROW LEVEL SECURITY")
        db.run(f"CREATE POLICY own ON {kind}_policy USING (tenant = {tenant})")
        db.run(f"CREATE VIEW {kind}_view AS SELECT * FROM plain WHERE tenant = {tenant}")
    db.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO owner")
    owner = db.connect("owner")
    owner.run("SET app.tenant = 1")
    for source in ("by_policy", "by_view", "fixed_policy", "fixed_view"):
        learn(owner, source, model=source, columns=["item"])


def fill_as_a_plain_user(db):
    user = plain_user(db)
    user.run("CREATE EXTENSION lrbn SCHEMA mine")
    small_table(user)
    user.run("SELECT mine.lrbn_learn(ARRAY['t'], 'm', smoothing => 0)")


TEMPLATES = {
    "models": fill_with_models,
    "defaults": fill_with_default_privileges,
    "grants": fill_with_deliberate_grants,
    "tenants": fill_with_tenants,
    "plain": fill_as_a_plain_user,
}


@dataclass
class Old:
    """A server with the new files and the databases that 0.1.0 made, and what 0.1.0 said."""

    cluster: Cluster
    answers: dict
    view_rows: dict
    exports: dict
    cells: dict
    dumps: dict


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    tree, folder = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("dumps")
    install_old_release(tree)
    with Cluster(files=tree) as cluster:
        with cluster.connect() as admin:
            for role in ("owner", "reader", "stranger", "app"):
                admin.execute(f"CREATE ROLE {role} LOGIN")
            for name, fill in TEMPLATES.items():
                admin.execute(f"CREATE DATABASE {name}")
                with closing(Database(cluster, name)) as db:
                    fill(db)
                    assert version(db) == "0.1.0"

        dumps = {form: folder / form for form in ("plain", "custom")}
        for form, path in dumps.items():
            run(cluster.bin("pg_dump"), f"--format={form}", f"--file={path}", cluster.dsn("models"))
        with closing(Database(cluster, "models", "owner")) as db:
            exports = {
                (model, form): db.one("SELECT lrbn_export(%s, %s)", [model, form])
                for model, form in itertools.product(QUESTIONS, ("bif", "xmlbif"))
            }
            cells = {
                model: db.rows("SELECT * FROM lrbn_cpt(%s, 'c') WHERE state = 'true'", [model])
                for model in ("effects", "tilt")
            }
            said = Old(cluster, answers(db), view_rows(db), exports, cells, dumps)
        cluster.install()
        yield said
        assert "terminated by signal" not in cluster.log()


@pytest.fixture
def copy_of(old):
    """Gives a superuser's connection to a copy of a database of 0.1.0, or of `template1`."""
    made = []

    def copy(template):
        name = f"copy_{len(made)}"
        with old.cluster.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        made.append(Database(old.cluster, name))
        return made[-1]

    yield copy
    for db in made:
        db.close()
        with old.cluster.connect() as admin:
            admin.execute(f"DROP DATABASE {db.name} WITH (FORCE)")


def version(db):
    return db.one("SELECT extversion FROM pg_extension WHERE extname = 'lrbn'")


def upgraded(db):
    db.run(UPDATE)
    assert f"default_version = '{version(db)}'" in (ROOT / "lrbn.control").read_text()
    return db


def sorted_acl(column):
    return f"ARRAY(SELECT item::text FROM unnest({column}) item ORDER BY 1)"


# For each system catalog, all that defines the object `o`.
DEFINITIONS = {
    "pg_extension": """o.extversion, o.extrelocatable, o.extconfig::regclass[], o.extcondition""",
    "pg_proc": f"""CASE WHEN o.prokind <> 'a' THEN pg_get_functiondef(o.oid) END,
                   (SELECT a FROM pg_aggregate a WHERE aggfnoid = o.oid),
                   o.proparallel, o.proowner, {sorted_acl("o.proacl")}""",
    "pg_class": f"""o.relkind, o.reloptions, o.relowner, o.relrowsecurity, {sorted_acl("o.relacl")},
                    pg_get_viewdef(o.oid), pg_get_indexdef(o.oid),
                    ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attstorage,
                                  attcollation, attgenerated, {sorted_acl("attacl")})
                          FROM pg_attribute WHERE attrelid = o.oid AND attnum > 0
                          ORDER BY attnum)""",
    "pg_type": f"""o.typinput, o.typoutput, o.typreceive, o.typsend, o.typlen, o.typbyval,
                   o.typalign, o.typstorage, o.typowner, {sorted_acl("o.typacl")}""",
    "pg_cast": "o.castfunc, o.castcontext, o.castmethod",
    "pg_attrdef": "pg_get_expr(o.adbin, o.adrelid)",
    "pg_constraint": "pg_get_constraintdef(o.oid)",
    "pg_rewrite": "pg_get_ruledef(o.oid), o.ev_enabled",
    "pg_trigger": "pg_get_triggerdef(o.oid), o.tgenabled",
}


def objects(db):
    """The definition, privileges and comment of each of lrbn's objects, by its description."""
    catalogs = db.rows(f"{PARTS} SELECT DISTINCT classid::regclass::text FROM parts")
    found = {}
    for (catalog,) in catalogs:
        rows = db.rows(
            f"""{PARTS} SELECT pg_describe_object(o.tableoid, o.oid, 0),
                       ROW({DEFINITIONS[catalog]})::text, obj_description(o.oid, '{catalog}'),
                       ARRAY(SELECT (objsubid, {sorted_acl("initprivs")})::text FROM pg_init_privs
                             WHERE (classoid, objoid) = (o.tableoid, o.oid) ORDER BY objsubid)
                FROM {catalog} o WHERE (o.tableoid, o.oid) IN (TABLE parts)"""
        )
        found |= {name: rest for name, *rest in rows if "pg_toast" not in name}
    assert "view lrbn_models" in found
    return found


def fresh_objects(copy_of):
    db = copy_of("template1")
    db.run("CREATE EXTENSION lrbn")
    return objects(db)


def assert_as_before(old, db):
    owner = db.connect("owner")
    assert answers(owner) == approx(old.answers, abs=1e-12)
    owner.run("REFRESH MATERIALIZED VIEW scores")
    assert view_rows(owner) == old.view_rows
    assert models(db.connect("reader")) == ["imported", "small"]
    assert prob(db.connect("reader"), {"b": "p"}, {"a": "x"}, "small") == approx(0.75)
    with fails(NO_MODEL):
        prob(db.connect("stranger"), {"a": "x"}, model="small")


def test_the_old_models_hold_every_stored_variant(old, copy_of):
    db = copy_of("models")
    assert len(variables(db, "bins")["amount"]) == 6
    # Without effects, rows that have no counts are all alike.
    unseen = {parents["a"]: p for parents, _, p, count in old.cells["effects"] if count == 0}
    assert unseen == approx({"a1": 0.2, "a3": 0.8}, abs=0.03)
    # Without a tilt, the table would repeat the observed 0.2 and 0.8.
    assert all(min(abs(p - 0.2), abs(p - 0.8)) > 0.05 for _, _, p, _ in old.cells["tilt"])
    assert old.answers["tilt", 0] == approx(0.9 * 0.8 + 0.1 * 0.2, abs=0.003)
    assert old.answers["weights", 0] == approx(120 / 150)
    assert holders(db, "null_link")["link"] == 2
    assert any(key[0] == "null_link" and key[1:] == ("link", "{}", None) for key in old.answers)
    assert old.answers["imported", 0] == approx(0.15 / 0.23)


def test_the_old_declarations_work_with_the_new_library(old, copy_of):
    db = copy_of("models")
    assert_as_before(old, db)
    owner = db.connect("owner")
    for call in ("check('bins')", "report('bins')", "export('bins')", "impute('bins', '{size}')"):
        owner.run(f"SELECT lrbn_{call}")
    assert owner.one("SELECT rows FROM lrbn_evaluate_query('small', 't', 'a')") == 100
    assert_manages_models(owner, "public")
    with fails(NO_MODEL):
        owner.run("SELECT lrbn_drop('absent')")
    with fails(DENIED):
        db.connect("reader").run("SELECT lrbn_refresh('small')")
    assert version(db) == "0.1.0"


def test_models_grants_and_views_stand(old, copy_of):
    db = copy_of("models")
    stored = "SELECT c::text FROM _lrbn_catalog c ORDER BY model"
    before = db.rows(stored)
    with messages(db) as heard, db.conn.transaction():
        upgraded(db)
        assert db.one("SHOW search_path") == '"$user", public'
    assert heard.text == ""
    assert db.rows(stored) == before
    assert_as_before(old, db)
    assert_manages_models(db.connect("owner"), "public")


@pytest.mark.parametrize("template", ["models", "defaults"])
def test_the_objects_equal_those_of_a_fresh_install(copy_of, template):
    assert objects(upgraded(copy_of(template))) == fresh_objects(copy_of)


def test_whatever_was_bound_to_another_object_is_bound_again(copy_of):
    db = copy_of("models")
    db.run("CREATE FUNCTION planted(anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT $1'")
    views = db.rows(
        """SELECT relname, pg_get_viewdef(oid) FROM pg_class
           WHERE relname ~ '^_?lrbn_' AND relkind = 'v'"""
    )
    for name, query in views:
        db.run(
            f"CREATE OR REPLACE VIEW {name} AS SELECT * FROM ({query[:-1]}) v WHERE planted(true)"
        )
    db.run(
        """CREATE OR REPLACE RULE _lrbn_drop AS ON UPDATE TO _lrbn_dropping
           DO INSTEAD DELETE FROM _lrbn_catalog WHERE planted(true)"""
    )
    defaults = db.rows(
        """SELECT column_name, column_default FROM information_schema.columns
           WHERE table_name = '_lrbn_catalog' AND column_default IS NOT NULL"""
    )
    for column, default in defaults:
        db.run(f"ALTER TABLE _lrbn_catalog ALTER {column} SET DEFAULT planted({default})")
    assert len(foreign_dependencies(db)) == len(views) + 1 + len(defaults) == 14

    assert foreign_dependencies(upgraded(db)) == []
    assert objects(db) == fresh_objects(copy_of)


def test_what_default_privileges_opened_is_closed(copy_of):
    db = copy_of("defaults")
    with db.conn.transaction(force_rollback=True):
        db.run("SET LOCAL ROLE app")
        assert db.run("DELETE FROM lrbn_models").rowcount == 1

    with messages(db) as heard:
        upgraded(db)
    assert len(heard.warnings) == 2
    assert 'trigger "hook" on view public.lrbn_edges' in heard.text
    for role in ("app", "reader", "stranger"):
        assert privileges(db, role) == set()
        assert_cannot_write(db, db.connect(role))
    recorded = """SELECT pg_describe_object(classid, objid, objsubid) FROM pg_shdepend
                  WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    assert not [name for (name,) in db.rows(recorded) if "lrbn" in name]


def test_deliberate_grants_stand_and_reach_a_dump(old, copy_of, tmp_path):
    db = upgraded(copy_of("grants"))
    cluster, dsn = old.cluster, old.cluster.dsn(db.name)
    with restored("custom", tmp_path / "dump", cluster, dsn, cluster, "restored") as copy:
        for each in (db, copy):
            assert {role: privileges(each, role) for role in ("owner", "reader", "app")} == {
                "owner": {("_lrbn_new", "INSERT"), ("lrbn_models", "SELECT")},
                "reader": {("_lrbn_catalog", "SELECT"), ("lrbn_edges", "SELECT")},
                "app": {("lrbn_models", "SELECT")},
            }
            owner, stranger = each.connect("owner"), each.connect("stranger")
            learn(owner, "t")
            assert models(owner) == ["m"]
            for refused in ("lrbn_learn('t')", "* FROM lrbn_models", "lrbn_drop('m', true)"):
                with fails(DENIED):
                    stranger.run(f"SELECT {refused}")
            owner.run("SELECT lrbn_drop('m')")


def learn_with_options(db):
    """The signature of the lrbn_learn that takes an array and options."""
    query = """SELECT oid::regprocedure::text FROM pg_proc
               WHERE proname = %s AND proargtypes[0] = 'text[]'::regtype"""
    [(signature,)] = db.rows(query, ["lrbn_learn"])
    return signature


def test_privileges_on_lrbn_learn_stand_and_reach_a_dump(old, copy_of, tmp_path):
    db = copy_of("grants")
    function = f"FUNCTION {learn_with_options(db)}"
    db.run(f"REVOKE EXECUTE ON {function} FROM PUBLIC")
    db.run(f"GRANT EXECUTE ON {function} TO app WITH GRANT OPTION")
    db.connect("app").run(f"GRANT EXECUTE ON {function} TO owner")
    db.run("ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO stranger")
    granted = f"""SELECT {sorted_acl("proacl")},
                         ARRAY(SELECT refobjid::regrole::text FROM pg_shdepend, pg_database d
                               WHERE (dbid, classid, objid) = (d.oid, p.tableoid, p.oid)
                                 AND datname = current_database() ORDER BY 1)
                  FROM pg_proc p WHERE oid = %s::regprocedure"""
    before = db.row(granted, [learn_with_options(db)])
    upgraded(db).run("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM stranger")

    cluster, dsn = old.cluster, old.cluster.dsn(db.name)
    with restored("custom", tmp_path / "dump", cluster, dsn, cluster, "restored") as copy:
        for each in (db, copy):
            assert each.row(granted, [learn_with_options(each)]) == before
            assert learn(each.connect("owner"), "t") == "m"
            with fails(DENIED, "lrbn_learn"):
                learn(each.connect("stranger"), "t")


def test_new_forms_of_a_function_have_the_privileges_of_the_old_one(copy_of):
    db = copy_of("models")
    for function in (learn_with_options(db), "lrbn_prob", "lrbn_estimate"):
        db.run(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
    owner = upgraded(db).connect("owner")
    calls = [f"{f}('small', '{{}}'::{t})" for f in ("prob", "estimate") for t in ("text", "json")]
    for call in ["learn('t', model => 'x')", *calls]:
        with fails(DENIED):
            owner.run(f"SELECT lrbn_{call}")


def test_an_old_model_keeps_its_columns_and_is_compared_with_its_successor(copy_of):
    owner = upgraded(copy_of("models")).connect("owner")
    for name in ("one", "two"):
        owner.run(f"ALTER TABLE {name} ADD loaded date DEFAULT '2025-01-01'")
    owner.run("SELECT lrbn_copy('null_link', 'before')")
    with messages(owner) as heard:
        owner.run("SELECT lrbn_refresh('null_link')")
    assert "loaded" in heard.text
    assert holders(owner, "null_link") == {"link": 2, "y": 1, "z": 1}
    kinds = {kind for (kind,) in owner.rows("SELECT kind FROM lrbn_diff('before', 'null_link')")}
    assert kinds <= {"share", "edge"}


def test_objects_that_call_lrbn_learn_stand_and_reach_a_dump(old, copy_of, tmp_path):
    db = copy_of("models")
    owner = db.connect("owner")
    call = "lrbn_learn(ARRAY['t'], 'again', smoothing => 0, required_edges => '{{a,b}}')"
    owner.run(f"CREATE VIEW learning AS SELECT {call}")
    owner.run(f"CREATE FUNCTION relearn() RETURNS text BEGIN ATOMIC SELECT {call}; END")
    assert objects(upgraded(db)) == fresh_objects(copy_of)

    cluster, dsn = old.cluster, old.cluster.dsn(db.name)
    with restored("custom", tmp_path / "dump", cluster, dsn, cluster, "restored") as copy:
        for each in (db, copy):
            owner = each.connect("owner")
            for query in ("TABLE learning", "SELECT relearn()", f"SELECT {call}"):
                assert owner.one(query) == "again"
                assert prob(owner, {"b": "p"}, {"a": "x"}, "again") == approx(0.75)
                owner.run("SELECT lrbn_drop('again')")
            each.run(f"REVOKE EXECUTE ON FUNCTION {learn_with_options(each)} FROM PUBLIC")
            with fails(DENIED, "lrbn_learn"):
                owner.run("TABLE learning")
            each.run("DROP EXTENSION lrbn CASCADE")
            assert each.rows("SELECT proname FROM pg_proc WHERE proname ~ 'lrbn'") == []


def test_an_upgrade_by_a_plain_user_runs_nothing_of_theirs(copy_of):
    db = copy_of("plain")
    db.run(f"GRANT CREATE ON DATABASE {db.name} TO plain_plain")
    user = db.connect("plain_plain")
    user.run("CREATE VIEW mine.learning AS SELECT mine.lrbn_learn(ARRAY['t'], 'again')")
    plant_decoys(user)
    user.run(UPDATE)
    assert user.one("TABLE mine.learning") == "again"
    user.run("SELECT mine.lrbn_drop('again')")
    assert version(db) != "0.1.0"
    assert foreign_dependencies(db) == []
    assert user.one("""SELECT mine.lrbn_prob('m', '{"a": "x"}')""") == approx(0.4)
    assert_manages_models(user, "mine")


def test_an_upgrade_mends_a_renamed_schema(copy_of):
    db = copy_of("plain")
    db.run('ALTER SCHEMA mine RENAME TO "New Name"')
    assert_manages_models(upgraded(db).connect("plain_plain"), '"New Name"')


def test_old_models_refresh(copy_of):
    owner = upgraded(copy_of("models")).connect("owner")
    owner.run("DELETE FROM t WHERE b = 'q'")
    for model in LEARNED:
        assert owner.one("SELECT lrbn_refresh(%s)", [model]) == model
    assert prob(owner, {"a": "x"}, model="small") == approx(30 / 35)
    assert prob(owner, {"a": "x"}, model="weights") == approx(120 / 150)


@pytest.mark.parametrize("source", ["by_policy", "by_view"])
def test_an_old_model_whose_rows_depend_on_a_setting_must_be_learned_again(copy_of, source):
    owner = upgraded(copy_of("tenants")).connect("owner")
    own_items = approx(dict.fromkeys("135", 1 / 3))
    for tenant in (0, 1):
        owner.run(f"SET app.tenant = {tenant}")
        with fails(MUST_LEARN_AGAIN, source):
            owner.run("SELECT lrbn_refresh(%s)", [source])
    assert dist(owner, "item", model=source) == own_items

    learn(owner, source, model=source, columns=["item"])
    owner.run("SELECT lrbn_refresh(%s)", [source])
    assert dist(owner, "item", model=source) == own_items


@pytest.mark.parametrize("source", ["fixed_policy", "fixed_view"])
def test_an_old_model_whose_policy_or_view_reads_no_setting_refreshes(copy_of, source):
    db = upgraded(copy_of("tenants"))
    for name in ("plain", "fixed_policy"):
        db.run(f"DELETE FROM {name} WHERE item = 5")
    db.run("SELECT lrbn_refresh(%s)", [source])
    assert dist(db, "item", model=source) == approx({"1": 0.5, "3": 0.5})


@pytest.mark.parametrize("form", ["plain", "custom"])
def test_an_old_dump_restores(old, copy_of, form):
    db = copy_of("template1")
    into = f"--dbname={old.cluster.dsn(db.name)}"
    if form == "plain":
        run(old.cluster.bin("psql"), "-X", "--set=ON_ERROR_STOP=1", into, "-f", old.dumps[form])
    else:
        run(old.cluster.bin("pg_restore"), "--exit-on-error", into, old.dumps[form])
    assert_as_before(old, db)
    assert objects(db) == fresh_objects(copy_of)


@pytest.mark.parametrize("form", ["bif", "xmlbif"])
def test_an_old_export_imports(old, db, form):
    for model, questions in QUESTIONS.items():
        db.run("SELECT lrbn_import(%s, %s, %s)", [model, old.exports[model, form], form])
        for number, (event, given) in enumerate(questions):
            assert prob(db, event, given, model) == approx(old.answers[model, number], abs=1e-9)
