-- Turns the objects of 0.1.0 into those of 0.2.0. The install script explains each of them.
-- Public objects are replaced in place where they can be, so that users' views and grants stand.

\echo Use "ALTER EXTENSION lrbn UPDATE" to load this file. \quit

-- The script runs as a superuser, in a schema where a plain user may have put anything. So only
-- pg_catalog is searched, and lrbn's own objects are named with their schema. That name stays out
-- of quotes and function bodies: it can hold any character, and it can change.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Roles in binary COPY and binary replication.

CREATE FUNCTION @extschema@._lrbn_role_recv(internal) RETURNS @extschema@._lrbn_role
AS 'MODULE_PATHNAME', 'lrbn_role_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_role_send(@extschema@._lrbn_role) RETURNS bytea
AS 'MODULE_PATHNAME', 'lrbn_role_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;

ALTER TYPE @extschema@._lrbn_role
SET (RECEIVE = @extschema@._lrbn_role_recv, SEND = @extschema@._lrbn_role_send);

-- The library manages models. The bodies of 0.1.0 held the name of the schema.

CREATE OR REPLACE FUNCTION @extschema@.lrbn_grant(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_grant' LANGUAGE c;

CREATE OR REPLACE FUNCTION @extschema@.lrbn_revoke(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_revoke' LANGUAGE c;

CREATE OR REPLACE FUNCTION @extschema@.lrbn_reassign(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_reassign' LANGUAGE c;

CREATE OR REPLACE FUNCTION @extschema@.lrbn_drop(model text, if_exists boolean DEFAULT false)
RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_drop' LANGUAGE c;

DROP FUNCTION
    @extschema@._lrbn_set_reader(text, text, boolean),
    @extschema@._lrbn_find_role(text),
    @extschema@._lrbn_store(text, boolean, text[], jsonb, bigint, bytea),
    @extschema@._lrbn_refuse(text),
    @extschema@._lrbn_raise_missing(text);

-- lrbn_learn has more options, and a function cannot gain arguments in place. To add an option,
-- change only the declarations and their comments, as in the install script.

ALTER FUNCTION @extschema@.lrbn_learn(
    text[], text, boolean, text[], text[], text, jsonb, jsonb, jsonb, text[], text, text, float8,
    int, text[], text[], int
) RENAME TO _lrbn_learn_0_1_0;

CREATE FUNCTION @extschema@.lrbn_learn(
    relations text[],
    model text DEFAULT NULL,
    replace boolean DEFAULT false,
    columns text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    population text DEFAULT NULL,
    weights jsonb DEFAULT NULL,
    counts jsonb DEFAULT NULL,
    bins jsonb DEFAULT NULL,
    categorical text[] DEFAULT NULL,
    score text DEFAULT NULL,
    search text DEFAULT NULL,
    smoothing float8 DEFAULT NULL,
    max_parents int DEFAULT NULL,
    required_edges text[][] DEFAULT NULL,
    forbidden_edges text[][] DEFAULT NULL,
    seed int DEFAULT NULL,
    links jsonb DEFAULT NULL,
    missing jsonb DEFAULT NULL,
    preserve jsonb DEFAULT NULL,
    adjust boolean DEFAULT NULL,
    margins text[] DEFAULT NULL,
    extrapolate boolean DEFAULT NULL,
    unseen text DEFAULT NULL,
    min_count int DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_learn' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_learn(
    text[], text, boolean, text[], text[], text, jsonb, jsonb, jsonb, text[], text, text, float8,
    int, text[], text[], int, jsonb, jsonb, jsonb, boolean, text[], boolean, text, int
) IS 'learn one model from the relations, with options, and return its name';

-- Calls as drivers type them.

CREATE DOMAIN @extschema@._lrbn_relation AS text;

CREATE FUNCTION @extschema@.lrbn_learn(
    relation @extschema@._lrbn_relation,
    other text DEFAULT NULL,
    replace boolean DEFAULT false,
    columns text[] DEFAULT NULL,
    exclude text[] DEFAULT NULL,
    population text DEFAULT NULL,
    weights jsonb DEFAULT NULL,
    counts jsonb DEFAULT NULL,
    bins jsonb DEFAULT NULL,
    categorical text[] DEFAULT NULL,
    score text DEFAULT NULL,
    search text DEFAULT NULL,
    smoothing float8 DEFAULT NULL,
    max_parents int DEFAULT NULL,
    required_edges text[][] DEFAULT NULL,
    forbidden_edges text[][] DEFAULT NULL,
    seed int DEFAULT NULL,
    links jsonb DEFAULT NULL,
    missing jsonb DEFAULT NULL,
    preserve jsonb DEFAULT NULL,
    adjust boolean DEFAULT NULL,
    margins text[] DEFAULT NULL,
    extrapolate boolean DEFAULT NULL,
    unseen text DEFAULT NULL,
    min_count int DEFAULT NULL,
    model text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_learn_spelled' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_learn(
    @extschema@._lrbn_relation, text, boolean, text[], text[], text, jsonb, jsonb, jsonb, text[],
    text, text, float8, int, text[], text[], int, jsonb, jsonb, jsonb, boolean, text[], boolean,
    text, int, text
) IS 'learn one model from one or two relations, with options, and return its name';

CREATE FUNCTION @extschema@.lrbn_prob(
    model text, event text, given anycompatible DEFAULT '{}'::jsonb
) RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_prob(text, text, anycompatible) IS
    'the probability of an event, given JSON or a row as evidence';

CREATE FUNCTION @extschema@._lrbn_prob_of(text, text, names text[], VARIADIC "any") RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10;

CREATE FUNCTION @extschema@.lrbn_estimate(
    model text, event text, given anycompatible DEFAULT '{}'::jsonb, level float8 DEFAULT 0.95,
    OUT probability float8, OUT ci_low float8, OUT ci_high float8,
    OUT lower_bound float8, OUT upper_bound float8, OUT basis text
) AS 'MODULE_PATHNAME', 'lrbn_estimate' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION @extschema@.lrbn_estimate(text, text, anycompatible, float8) IS
    'a probability with its sampling interval, the bounds that the relations allow, and its basis';

CREATE FUNCTION @extschema@.lrbn_prob(
    model text, event json, given anycompatible DEFAULT '{}'::jsonb
) RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_prob(text, json, anycompatible) IS
    'the probability of an event, given JSON or a row as evidence';

CREATE FUNCTION @extschema@._lrbn_prob_of(text, json, names text[], VARIADIC "any") RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10;

CREATE FUNCTION @extschema@.lrbn_estimate(
    model text, event json, given anycompatible DEFAULT '{}'::jsonb, level float8 DEFAULT 0.95,
    OUT probability float8, OUT ci_low float8, OUT ci_high float8,
    OUT lower_bound float8, OUT upper_bound float8, OUT basis text
) AS 'MODULE_PATHNAME', 'lrbn_estimate' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION @extschema@.lrbn_estimate(text, json, anycompatible, float8) IS
    'a probability with its sampling interval, the bounds that the relations allow, and its basis';

DO $$
DECLARE
    functions CONSTANT oid := 'pg_proc'::regclass;
    here CONSTANT oid := (SELECT oid FROM pg_database WHERE datname = current_database());
    members CONSTANT oid[] := ARRAY(
        SELECT d.objid FROM pg_depend AS d JOIN pg_extension AS e ON e.oid = d.refobjid
        WHERE (d.classid, d.refclassid, d.deptype) = (functions, e.tableoid, 'e')
          AND e.extname = 'lrbn');
    former record;
    heir record;
BEGIN
    SELECT * INTO STRICT former FROM pg_proc
    WHERE oid = ANY (members) AND proname = '_lrbn_learn_0_1_0';

    -- A new form of a function gets the owner and privileges of the old one. They are copied in the
    -- catalogs: GRANT would lose who granted each, and would record them as the extension's own,
    -- which pg_dump omits.
    FOR heir IN
        SELECT f.oid, f.proowner, f.proacl, s.oid AS successor FROM pg_proc AS f, pg_proc AS s
        WHERE f.oid = ANY (members) AND s.oid = ANY (members) AND s.oid <> f.oid
          AND CASE WHEN f.oid = former.oid
                   THEN s.proname = 'lrbn_learn' AND s.pronargs > f.pronargs
                   ELSE f.proname IN ('lrbn_prob', '_lrbn_prob_of', 'lrbn_estimate')
                        AND s.proname = f.proname AND f.proargtypes[1] = 'jsonb'::regtype::oid END
    LOOP
        UPDATE pg_proc SET proowner = heir.proowner, proacl = heir.proacl WHERE oid = heir.successor;
        DELETE FROM pg_shdepend WHERE (dbid, classid, objid) = (here, functions, heir.successor);
        INSERT INTO pg_shdepend (dbid, classid, objid, objsubid, refclassid, refobjid, deptype)
        SELECT dbid, classid, heir.successor, objsubid, refclassid, refobjid, deptype FROM pg_shdepend
        WHERE (dbid, classid, objid) = (here, functions, heir.oid);
        DELETE FROM pg_init_privs WHERE (classoid, objoid) = (functions, heir.successor);
        INSERT INTO pg_init_privs (objoid, classoid, objsubid, privtype, initprivs)
        SELECT heir.successor, classoid, objsubid, privtype, initprivs FROM pg_init_privs
        WHERE (classoid, objoid) = (functions, heir.oid);
    END LOOP;

    IF NOT EXISTS (SELECT FROM pg_depend WHERE (refclassid, refobjid) = (functions, former.oid)) THEN
        EXECUTE format('DROP FUNCTION %s', former.oid::regprocedure);
        RETURN;
    END IF;

    -- Users' objects are bound to the old function. It now calls the new one, whose privileges
    -- therefore apply, and it leaves the extension, so that a dump holds it. Its body is bound
    -- here, and it must not set search_path, in which the caller's relations are looked up.
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION %1$s.%2$I(%3$s) RETURNS text LANGUAGE sql
         RETURN %1$s.lrbn_learn(%4$s)',
        former.pronamespace::regnamespace, former.proname, pg_get_function_arguments(former.oid),
        (SELECT string_agg('$' || n::text, ', ' ORDER BY n)
         FROM generate_series(1, former.pronargs::int) AS n));
    EXECUTE format('COMMENT ON FUNCTION %s IS %L', former.oid::regprocedure,
                   'calls lrbn_learn for objects made under lrbn 0.1.0; drop it once none is left');
    EXECUTE format('ALTER EXTENSION lrbn DROP FUNCTION %s', former.oid::regprocedure);
END $$;

-- 0.1.0 looked names up in its own schema too, so every default, view and rule is bound again.
-- The expression of digest cannot be replaced, and matches pg_catalog's function exactly.

ALTER TABLE @extschema@._lrbn_catalog
    ALTER owner SET DEFAULT CURRENT_USER::text::@extschema@._lrbn_role,
    ALTER readers SET DEFAULT '{}',
    ALTER public SET DEFAULT false,
    ALTER relations SET DEFAULT '{}',
    ALTER options SET DEFAULT '{}',
    ALTER learned_at SET DEFAULT clock_timestamp();

CREATE OR REPLACE VIEW @extschema@._lrbn_readable WITH (security_barrier) AS
SELECT * FROM (SELECT * FROM @extschema@._lrbn_catalog) AS m
WHERE public
   OR pg_has_role(owner::oid, 'USAGE')
   OR EXISTS (SELECT FROM unnest(readers) AS reader WHERE pg_has_role(reader::oid, 'USAGE'));

CREATE OR REPLACE VIEW @extschema@._lrbn_owned WITH (security_barrier) AS
SELECT * FROM @extschema@._lrbn_catalog WHERE pg_has_role(owner::oid, 'USAGE')
WITH CHECK OPTION;

CREATE OR REPLACE VIEW @extschema@._lrbn_new WITH (security_barrier) AS
SELECT model, relations, options, rows, body FROM @extschema@._lrbn_catalog;

CREATE OR REPLACE VIEW @extschema@._lrbn_dropping WITH (security_barrier) AS
SELECT model FROM @extschema@._lrbn_owned;
CREATE OR REPLACE RULE _lrbn_drop AS ON UPDATE TO @extschema@._lrbn_dropping
DO INSTEAD DELETE FROM @extschema@._lrbn_catalog WHERE model = OLD.model;

CREATE OR REPLACE VIEW @extschema@.lrbn_models AS
SELECT m.model, r.rolname AS owner, m.relations, m.options, m.rows, m.learned_at,
       octet_length(m.body)::bigint AS size
FROM @extschema@._lrbn_readable AS m LEFT JOIN pg_roles AS r ON r.oid = m.owner::oid;

CREATE OR REPLACE VIEW @extschema@.lrbn_variables AS
SELECT m.model, v.* FROM @extschema@._lrbn_readable AS m, @extschema@._lrbn_variables(m.model) AS v;

CREATE OR REPLACE VIEW @extschema@.lrbn_edges AS
SELECT m.model, e.* FROM @extschema@._lrbn_readable AS m, @extschema@._lrbn_edges(m.model) AS e;

-- The views that show models lose other roles' triggers, and every privilege but SELECT.
DO $$
DECLARE
    shown record;
    item record;
BEGIN
    FOR shown IN
        SELECT c.oid, c.relowner, c.relacl, i.initprivs
        FROM pg_extension AS e
        JOIN pg_class AS c ON c.relnamespace = e.extnamespace
        LEFT JOIN pg_init_privs AS i ON (i.classoid, i.objoid, i.objsubid) = (c.tableoid, c.oid, 0)
        WHERE e.extname = 'lrbn'
          AND c.relname IN ('_lrbn_readable', 'lrbn_models', 'lrbn_variables', 'lrbn_edges')
    LOOP
        FOR item IN SELECT tgname FROM pg_trigger WHERE tgrelid = shown.oid LOOP
            RAISE WARNING 'dropping trigger "%" on view %', item.tgname, shown.oid::regclass;
            EXECUTE format('DROP TRIGGER %I ON %s', item.tgname, shown.oid::regclass);
        END LOOP;

        -- A SELECT that default privileges gave goes too, unless its role would then be shut out.
        FOR item IN
            SELECT DISTINCT a.privilege_type,
                   CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
            FROM (SELECT shown.relacl
                  UNION ALL
                  SELECT attacl FROM pg_attribute WHERE attrelid = shown.oid) AS lists(acl),
                 aclexplode(lists.acl) AS a
            WHERE a.grantee <> shown.relowner
              AND (a.privilege_type <> 'SELECT'
                   OR a.grantee IN (SELECT grantee FROM aclexplode(shown.initprivs)
                                    WHERE grantee <> 0 AND privilege_type = 'SELECT')
                      AND has_table_privilege('public', shown.oid, 'SELECT'))
        LOOP
            EXECUTE format('REVOKE %s ON %s FROM %s CASCADE',
                           item.privilege_type, shown.oid::regclass, item.grantee);
        END LOOP;

        -- A REVOKE in this script records all that is left as the extension's own privileges, which
        -- pg_dump omits. Recording those of a fresh install keeps users' grants in their dumps.
        DELETE FROM pg_init_privs
        WHERE (classoid, objoid) = ('pg_class'::regclass::oid, shown.oid) AND objsubid <> 0;
        UPDATE pg_init_privs
        SET initprivs =
            acldefault('r', shown.relowner) || makeaclitem(0, shown.relowner, 'SELECT', false)
        WHERE (classoid, objoid) = ('pg_class'::regclass::oid, shown.oid);
        -- From PostgreSQL 17, a role that was named in that record cannot be dropped.
        DELETE FROM pg_shdepend
        WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND (classid, objid, deptype) = ('pg_class'::regclass::oid, shown.oid, 'i')
          AND refobjid <> shown.relowner;
    END LOOP;
END $$;

CREATE FUNCTION @extschema@._lrbn_refuse_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE insufficient_privilege USING
        MESSAGE = format('view "%s" is read-only', TG_TABLE_NAME),
        HINT = 'Change a model with lrbn_learn, lrbn_reassign or lrbn_drop.';
END $$;

CREATE TRIGGER _lrbn_refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE
ON @extschema@._lrbn_readable FOR EACH ROW EXECUTE FUNCTION @extschema@._lrbn_refuse_write();

CREATE TRIGGER _lrbn_refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE
ON @extschema@.lrbn_models FOR EACH ROW EXECUTE FUNCTION @extschema@._lrbn_refuse_write();

CREATE TRIGGER _lrbn_refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE
ON @extschema@.lrbn_variables FOR EACH ROW EXECUTE FUNCTION @extschema@._lrbn_refuse_write();

CREATE TRIGGER _lrbn_refuse_write INSTEAD OF INSERT OR UPDATE OR DELETE
ON @extschema@.lrbn_edges FOR EACH ROW EXECUTE FUNCTION @extschema@._lrbn_refuse_write();

-- Checking answers across relations.

CREATE FUNCTION @extschema@.lrbn_fuse(
    model text, recipient text, variables text[], implicates int DEFAULT 1,
    method text DEFAULT 'donor'
) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'lrbn_fuse' LANGUAGE c ROWS 10000;
COMMENT ON FUNCTION @extschema@.lrbn_fuse(text, text, text[], int, text) IS
    'the rows of a relation with variables from donors, once for each implicate; follows setseed()';

CREATE FUNCTION @extschema@.lrbn_crosstab(
    model text, variable text, by text[] DEFAULT '{}', given anycompatible DEFAULT '{}'::jsonb,
    level float8 DEFAULT 0.95
) RETURNS TABLE (
    groups jsonb, state text, probability float8, ci_low float8, ci_high float8,
    lift float8, total float8, rows float8, basis text
) AS 'MODULE_PATHNAME', 'lrbn_crosstab' LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 100;
COMMENT ON FUNCTION @extschema@.lrbn_crosstab(text, text, text[], anycompatible, float8) IS
    'the shares, lifts and totals of a variable in each group, with intervals';

CREATE FUNCTION @extschema@.lrbn_summary(
    model text, variable text, by text[] DEFAULT '{}', given anycompatible DEFAULT '{}'::jsonb,
    level float8 DEFAULT 0.95
) RETURNS TABLE (
    groups jsonb, mean float8, ci_low float8, ci_high float8, total float8,
    p10 float8, p25 float8, median float8, p75 float8, p90 float8, rows float8, basis text
) AS 'MODULE_PATHNAME', 'lrbn_summary' LANGUAGE c STABLE PARALLEL SAFE COST 10000 ROWS 20;
COMMENT ON FUNCTION @extschema@.lrbn_summary(text, text, text[], anycompatible, float8) IS
    'the mean, total and quantiles of a number in each group, with an interval';

CREATE FUNCTION @extschema@.lrbn_validate(model text)
RETURNS TABLE (kind text, variables text[], error float8, noise float8, finding text)
AS 'MODULE_PATHNAME', 'lrbn_validate' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 20;
COMMENT ON FUNCTION @extschema@.lrbn_validate(text) IS
    'how far a model is from its own relations, beside what noise would give';

CREATE FUNCTION @extschema@.lrbn_rank_links(model text, variable text, other text)
RETURNS TABLE (link text, alone float8, beyond_others float8, narrowing float8)
AS 'MODULE_PATHNAME', 'lrbn_rank_links' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION @extschema@.lrbn_rank_links(text, text, text) IS
    'how much each link ties two variables together, and narrows their bounds';

-- Keeping and comparing models.

CREATE FUNCTION @extschema@.lrbn_copy(model text, new_model text, replace boolean DEFAULT false)
RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_copy' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_copy(text, text, boolean) IS
    'store a model of yours under a second name, and return that';

CREATE FUNCTION @extschema@.lrbn_diff(model text, other text)
RETURNS TABLE (kind text, subject text, before float8, after float8, finding text)
AS 'MODULE_PATHNAME', 'lrbn_diff' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 100;
COMMENT ON FUNCTION @extschema@.lrbn_diff(text, text) IS
    'the variables, labels, edges and shares in which two models differ, the largest first';

-- A change of owner needs the right to become the new owner.

CREATE FUNCTION @extschema@._lrbn_check_new_owner() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needed text :=
        CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END;
BEGIN
    IF pg_has_role(NEW.owner::oid, needed) IS NOT TRUE THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be able to SET ROLE "%s"', NEW.owner);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER _lrbn_check_new_owner BEFORE UPDATE ON @extschema@._lrbn_catalog
FOR EACH ROW WHEN (NEW.owner::oid <> OLD.owner::oid)
EXECUTE FUNCTION @extschema@._lrbn_check_new_owner();
