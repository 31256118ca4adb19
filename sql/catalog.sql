-- The catalog of models, and who may see what of it. Names that start with _lrbn_ are internal.

\echo Use "CREATE EXTENSION lrbn" to load this file. \quit

-- The script runs as a superuser, in a schema where a plain user may have put anything. So only
-- pg_catalog is searched, and lrbn's own objects are named with their schema. That name stays out
-- of quotes and function bodies: it can hold any character, and it can change.
SET LOCAL search_path = pg_catalog, pg_temp;

-- A role, stored by number so that it survives a rename, and written by name so that it survives
-- a dump or replication. Unlike regrole, a name that does not exist is nobody and no error.
CREATE TYPE @extschema@._lrbn_role;

CREATE FUNCTION @extschema@._lrbn_role_in(cstring) RETURNS @extschema@._lrbn_role
AS 'MODULE_PATHNAME', 'lrbn_role_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_role_out(@extschema@._lrbn_role) RETURNS cstring
AS 'MODULE_PATHNAME', 'lrbn_role_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_role_recv(internal) RETURNS @extschema@._lrbn_role
AS 'MODULE_PATHNAME', 'lrbn_role_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_role_send(@extschema@._lrbn_role) RETURNS bytea
AS 'MODULE_PATHNAME', 'lrbn_role_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;

CREATE TYPE @extschema@._lrbn_role (
    INPUT = @extschema@._lrbn_role_in,
    OUTPUT = @extschema@._lrbn_role_out,
    RECEIVE = @extschema@._lrbn_role_recv,
    SEND = @extschema@._lrbn_role_send,
    LIKE = oid
);
CREATE CAST (@extschema@._lrbn_role AS oid) WITHOUT FUNCTION;
CREATE CAST (oid AS @extschema@._lrbn_role) WITHOUT FUNCTION;

CREATE TABLE @extschema@._lrbn_catalog (
    model      text PRIMARY KEY,
    owner      @extschema@._lrbn_role NOT NULL DEFAULT CURRENT_USER::text::@extschema@._lrbn_role,
    readers    @extschema@._lrbn_role[] NOT NULL DEFAULT '{}',
    public     boolean NOT NULL DEFAULT false,
    relations  text[] NOT NULL DEFAULT '{}',
    options    jsonb NOT NULL DEFAULT '{}',
    rows       bigint,
    learned_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    body       bytea NOT NULL,
    -- The key of each backend's cache. Nobody can write one that belongs to other bytes.
    digest     bytea NOT NULL GENERATED ALWAYS AS (sha256(body)) STORED
);
ALTER TABLE @extschema@._lrbn_catalog ALTER body SET STORAGE EXTERNAL;
SELECT pg_extension_config_dump(typrelid, '')
FROM pg_type WHERE oid = pg_typeof(NULL::@extschema@._lrbn_catalog)::oid;

-- lrbn_refresh acts as a model's owner, so giving a model away takes the right to become the new
-- owner, as ALTER ... OWNER TO does. Before PostgreSQL 16, every member of a role has that right.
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

-- The subquery keeps PostgreSQL from passing writes on to the catalog, whatever is granted.
CREATE VIEW @extschema@._lrbn_readable WITH (security_barrier) AS
SELECT * FROM (SELECT * FROM @extschema@._lrbn_catalog) AS m
WHERE public
   OR pg_has_role(owner::oid, 'USAGE')
   OR EXISTS (SELECT FROM unnest(readers) AS reader WHERE pg_has_role(reader::oid, 'USAGE'));

CREATE VIEW @extschema@._lrbn_owned WITH (security_barrier) AS
SELECT * FROM @extschema@._lrbn_catalog WHERE pg_has_role(owner::oid, 'USAGE')
WITH CHECK OPTION;

-- INSERT has a view of its own: together with UPDATE, ON CONFLICT could take over another's row.
CREATE VIEW @extschema@._lrbn_new WITH (security_barrier) AS
SELECT model, relations, options, rows, body FROM @extschema@._lrbn_catalog;

-- The DELETE privilege would let any role LOCK the catalog, so an UPDATE of this view deletes.
CREATE VIEW @extschema@._lrbn_dropping WITH (security_barrier) AS
SELECT model FROM @extschema@._lrbn_owned;
CREATE RULE _lrbn_drop AS ON UPDATE TO @extschema@._lrbn_dropping
DO INSTEAD DELETE FROM @extschema@._lrbn_catalog WHERE model = OLD.model;

CREATE FUNCTION @extschema@._lrbn_variables(model text)
RETURNS TABLE (variable text, type text, states text[], relations text[])
AS 'MODULE_PATHNAME', 'lrbn_variables' LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 30;

CREATE FUNCTION @extschema@._lrbn_edges(model text)
RETURNS TABLE (parent text, child text, strength float8)
AS 'MODULE_PATHNAME', 'lrbn_edges' LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 50;

CREATE VIEW @extschema@.lrbn_models AS
SELECT m.model, r.rolname AS owner, m.relations, m.options, m.rows, m.learned_at,
       octet_length(m.body)::bigint AS size
FROM @extschema@._lrbn_readable AS m LEFT JOIN pg_roles AS r ON r.oid = m.owner::oid;
COMMENT ON VIEW @extschema@.lrbn_models IS 'the models that you may ask, with their size in bytes';

CREATE VIEW @extschema@.lrbn_variables AS
SELECT m.model, v.* FROM @extschema@._lrbn_readable AS m, @extschema@._lrbn_variables(m.model) AS v;
COMMENT ON VIEW @extschema@.lrbn_variables IS
    'the variables of each model, their states and their relations';

CREATE VIEW @extschema@.lrbn_edges AS
SELECT m.model, e.* FROM @extschema@._lrbn_readable AS m, @extschema@._lrbn_edges(m.model) AS e;
COMMENT ON VIEW @extschema@.lrbn_edges IS
    'the edges of each model; strength is conditional mutual information in bits';

-- No write can pass through the four views that show models. Without these triggers, PostgreSQL
-- would answer one with advice on making the view writable, and not with "permission denied".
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

-- Default privileges may have opened the relations above to other roles.
DO $$
DECLARE
    item record;
BEGIN
    FOR item IN
        SELECT DISTINCT c.oid::regclass AS relation,
               CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS grantee
        FROM pg_extension AS e
        JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        JOIN pg_class AS c ON (c.tableoid, c.oid) = (d.classid, d.objid), aclexplode(c.relacl) AS a
        WHERE e.extname = 'lrbn' AND a.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', item.relation, item.grantee);
    END LOOP;
END $$;

-- The owner of the database dumps and restores every model. Row security would lose some.
GRANT SELECT, INSERT ON @extschema@._lrbn_catalog TO pg_database_owner;
GRANT SELECT ON @extschema@._lrbn_readable, @extschema@.lrbn_models, @extschema@.lrbn_variables,
    @extschema@.lrbn_edges TO PUBLIC;
GRANT SELECT, UPDATE (owner, readers, public, relations, options, rows, learned_at, body)
ON @extschema@._lrbn_owned TO PUBLIC;
GRANT SELECT, UPDATE (model) ON @extschema@._lrbn_dropping TO PUBLIC;
GRANT INSERT ON @extschema@._lrbn_new TO PUBLIC;
