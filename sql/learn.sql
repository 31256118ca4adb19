
-- Learning, and reading relations.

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

CREATE FUNCTION @extschema@.lrbn_learn(relation text, VARIADIC others text[] DEFAULT '{}')
RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_learn_plainly' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_learn(text, text[]) IS
    'learn one model from the relations and return its name';

-- Names and then options, as in lrbn_learn('t', model => 'x'). PostgreSQL prefers text to a domain
-- over it, so a call without options still means the form above, and is not ambiguous.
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

CREATE FUNCTION @extschema@.lrbn_refresh(model text) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_refresh' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_refresh(text) IS
    'learn a model again from its relations and options';

CREATE FUNCTION @extschema@.lrbn_evaluate(
    model text, relation text, OUT rows bigint, OUT log_likelihood float8, OUT kl float8
) AS 'MODULE_PATHNAME', 'lrbn_evaluate' LANGUAGE c STABLE STRICT COST 100000;
COMMENT ON FUNCTION @extschema@.lrbn_evaluate(text, text) IS
    'how well a model fits the rows of a relation, in bits';

CREATE FUNCTION @extschema@.lrbn_evaluate_query(
    model text, relation text, variable text, given anycompatible DEFAULT '{}'::jsonb,
    OUT rows bigint, OUT kl float8, OUT mad float8
) AS 'MODULE_PATHNAME', 'lrbn_evaluate_query' LANGUAGE c STABLE COST 100000;
COMMENT ON FUNCTION @extschema@.lrbn_evaluate_query(text, text, text, anycompatible) IS
    'how far the distribution of a variable is from that of the matching rows of a relation';

-- One pass over a relation. The job says what to keep of the columns; see src/pg/aggregate.rs.

CREATE FUNCTION @extschema@._lrbn_add_row(internal, bytea, "any", "any", VARIADIC "any")
RETURNS internal
AS 'MODULE_PATHNAME', 'lrbn_add_row' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20;

CREATE FUNCTION @extschema@._lrbn_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'lrbn_combine' LANGUAGE c IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'lrbn_serialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'lrbn_deserialize' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE FUNCTION @extschema@._lrbn_finish(internal) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_finish' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

CREATE AGGREGATE @extschema@._lrbn_summarize(job bytea, weight "any", count "any", VARIADIC "any") (
    SFUNC = @extschema@._lrbn_add_row,
    STYPE = internal,
    COMBINEFUNC = @extschema@._lrbn_combine,
    SERIALFUNC = @extschema@._lrbn_serialize,
    DESERIALFUNC = @extschema@._lrbn_deserialize,
    FINALFUNC = @extschema@._lrbn_finish,
    FINALFUNC_MODIFY = READ_WRITE,
    PARALLEL = SAFE
);

-- postgres_fdw ships an aggregate only from a query on the foreign table itself. So this lists
-- the partitions of a table that has foreign ones, if reading them one by one is allowed and gives
-- the same rows.
CREATE FUNCTION @extschema@._lrbn_shards(relation oid) RETURNS text[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT array_agg(c.oid::regclass::text ORDER BY c.oid) FILTER (WHERE tree.isleaf)
    FROM pg_partition_tree(relation) AS tree JOIN pg_class AS c ON c.oid = tree.relid
    HAVING bool_or(c.relkind = 'f')
       AND bool_and(has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid)
                    AND has_schema_privilege(c.relnamespace, 'USAGE'))
$$;
