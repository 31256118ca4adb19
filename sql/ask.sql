
-- Asking a model, and looking at it.

-- Tells the planner the rows of lrbn_sample, and turns a call with a whole row as evidence into
-- one of the function's _lrbn_*_of twin, which takes the columns. That saves forming the row.
CREATE FUNCTION @extschema@._lrbn_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'lrbn_support' LANGUAGE c STRICT;

CREATE FUNCTION @extschema@.lrbn_prob(
    model text, event jsonb, given anycompatible DEFAULT '{}'::jsonb
) RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_prob(text, jsonb, anycompatible) IS
    'the probability of an event, given JSON or a row as evidence';

CREATE FUNCTION @extschema@._lrbn_prob_of(text, jsonb, names text[], VARIADIC "any") RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_prob' LANGUAGE c STABLE PARALLEL SAFE COST 10;

CREATE FUNCTION @extschema@.lrbn_predict(
    model text, variable text, given anycompatible DEFAULT '{}'::jsonb
) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_predict' LANGUAGE c STABLE PARALLEL SAFE COST 10
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_predict(text, text, anycompatible) IS
    'the most probable state of a variable';

CREATE FUNCTION @extschema@._lrbn_predict_of(text, text, names text[], VARIADIC "any") RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_predict' LANGUAGE c STABLE PARALLEL SAFE COST 10;

CREATE FUNCTION @extschema@.lrbn_expect(
    model text, variable text, given anycompatible DEFAULT '{}'::jsonb
) RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_expect' LANGUAGE c STABLE PARALLEL SAFE COST 20
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_expect(text, text, anycompatible) IS
    'the mean of a numeric variable';

CREATE FUNCTION @extschema@._lrbn_expect_of(text, text, names text[], VARIADIC "any") RETURNS float8
AS 'MODULE_PATHNAME', 'lrbn_expect' LANGUAGE c STABLE PARALLEL SAFE COST 20;

CREATE FUNCTION @extschema@.lrbn_map(
    model text, variables text[], given anycompatible DEFAULT '{}'::jsonb
) RETURNS jsonb
AS 'MODULE_PATHNAME', 'lrbn_map' LANGUAGE c STABLE PARALLEL SAFE COST 40
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_map(text, text[], anycompatible) IS
    'the most probable combination of variables, the rest summed out';

CREATE FUNCTION @extschema@._lrbn_map_of(text, text[], names text[], VARIADIC "any") RETURNS jsonb
AS 'MODULE_PATHNAME', 'lrbn_map' LANGUAGE c STABLE PARALLEL SAFE COST 40;

CREATE FUNCTION @extschema@.lrbn_impute(
    model text, variables text[], given anycompatible DEFAULT '{}'::jsonb
) RETURNS jsonb
AS 'MODULE_PATHNAME', 'lrbn_impute' LANGUAGE c PARALLEL RESTRICTED COST 40
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_impute(text, text[], anycompatible) IS
    'one joint random draw of variables; follows setseed()';

CREATE FUNCTION @extschema@._lrbn_impute_of(text, text[], names text[], VARIADIC "any")
RETURNS jsonb
AS 'MODULE_PATHNAME', 'lrbn_impute' LANGUAGE c PARALLEL RESTRICTED COST 40;

CREATE FUNCTION @extschema@.lrbn_sample(
    model text, n bigint, given anycompatible DEFAULT '{}'::jsonb
) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'lrbn_sample' LANGUAGE c PARALLEL RESTRICTED
SUPPORT @extschema@._lrbn_support;
COMMENT ON FUNCTION @extschema@.lrbn_sample(text, bigint, anycompatible) IS
    'n synthetic rows, whose columns are named by AS t(age int, ...); follows setseed()';

CREATE FUNCTION @extschema@.lrbn_fuse(
    model text, recipient text, variables text[], implicates int DEFAULT 1,
    method text DEFAULT 'donor'
) RETURNS SETOF record
AS 'MODULE_PATHNAME', 'lrbn_fuse' LANGUAGE c ROWS 10000;
COMMENT ON FUNCTION @extschema@.lrbn_fuse(text, text, text[], int, text) IS
    'the rows of a relation with variables from donors, once for each implicate; follows setseed()';

CREATE FUNCTION @extschema@.lrbn_dist(
    model text, variable text, given anycompatible DEFAULT '{}'::jsonb
) RETURNS TABLE (state text, probability float8)
AS 'MODULE_PATHNAME', 'lrbn_dist' LANGUAGE c STABLE PARALLEL SAFE COST 100 ROWS 6;
COMMENT ON FUNCTION @extschema@.lrbn_dist(text, text, anycompatible) IS
    'the distribution of a variable';

CREATE FUNCTION @extschema@.lrbn_joint(
    model text, variables text[], given anycompatible DEFAULT '{}'::jsonb
) RETURNS TABLE (states jsonb, probability float8)
AS 'MODULE_PATHNAME', 'lrbn_joint' LANGUAGE c STABLE PARALLEL SAFE COST 1000 ROWS 40;
COMMENT ON FUNCTION @extschema@.lrbn_joint(text, text[], anycompatible) IS
    'the joint distribution of variables';

CREATE FUNCTION @extschema@.lrbn_estimate(
    model text, event jsonb, given anycompatible DEFAULT '{}'::jsonb, level float8 DEFAULT 0.95,
    OUT probability float8, OUT ci_low float8, OUT ci_high float8,
    OUT lower_bound float8, OUT upper_bound float8, OUT basis text
) AS 'MODULE_PATHNAME', 'lrbn_estimate' LANGUAGE c STABLE PARALLEL SAFE COST 1000;
COMMENT ON FUNCTION @extschema@.lrbn_estimate(text, jsonb, anycompatible, float8) IS
    'a probability with its sampling interval, the bounds that the relations allow, and its basis';

-- An event as drivers send it. One without a type, or a varchar, is taken as text; without those
-- forms, json and jsonb would be ambiguous.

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

CREATE FUNCTION @extschema@.lrbn_cpt(model text, variable text)
RETURNS TABLE (parents jsonb, state text, probability float8, count float8)
AS 'MODULE_PATHNAME', 'lrbn_cpt' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000 ROWS 100;
COMMENT ON FUNCTION @extschema@.lrbn_cpt(text, text) IS
    'the conditional probability table of a variable';

CREATE FUNCTION @extschema@.lrbn_check(model text)
RETURNS TABLE (severity text, subject text, finding text, hint text)
AS 'MODULE_PATHNAME', 'lrbn_check' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 100 ROWS 10;
COMMENT ON FUNCTION @extschema@.lrbn_check(text) IS
    'what learning found out about links, columns and thin tables';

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

CREATE FUNCTION @extschema@.lrbn_diff(model text, other text)
RETURNS TABLE (kind text, subject text, before float8, after float8, finding text)
AS 'MODULE_PATHNAME', 'lrbn_diff' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 100;
COMMENT ON FUNCTION @extschema@.lrbn_diff(text, text) IS
    'the variables, labels, edges and shares in which two models differ, the largest first';

CREATE FUNCTION @extschema@.lrbn_export(model text, format text DEFAULT 'bif') RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_export' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION @extschema@.lrbn_export(text, text) IS
    'a model as bif, xmlbif, dot or svg';

CREATE FUNCTION @extschema@.lrbn_report(model text) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_report' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000;
COMMENT ON FUNCTION @extschema@.lrbn_report(text) IS
    'one self-contained HTML page about a model';
