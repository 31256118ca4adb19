-- What `make demo` shows. Run it with `psql -f` in an empty database.
\set ON_ERROR_STOP on
\pset footer off

CREATE EXTENSION lrbn;
\ir shop.sql

\echo
\echo 'Two tables about different people, with no key to join them on:'
\echo
SELECT * FROM purchases ORDER BY id LIMIT 3;
SELECT * FROM demographics ORDER BY id LIMIT 3;

\set ECHO queries
SELECT lrbn_learn('purchases', 'demographics');
\set ECHO none

\echo 'What do people of each education buy? Neither table says, but one call estimates it:'
\echo
\echo '  SELECT * FROM lrbn_crosstab(''purchases_demographics'', ''product'', by => ''{education}'');'
\echo
SELECT state AS product,
       groups ->> 'education' AS education,
       format('%s%% (%s-%s)', round(100 * probability), round(100 * ci_low), round(100 * ci_high)),
       array_position('{school,college,bachelors,masters,doctorate}', groups ->> 'education')
FROM lrbn_crosstab('purchases_demographics', 'product', by => '{education}')
ORDER BY product \crosstabview 1 2 3 4

\echo 'The estimates come through the shared columns, and have 95% intervals in brackets. To size'
\echo 'those, lrbn rehearses the method on pairs that one table holds. Here it had only product with'
\echo 'price and education with income, which the shared columns explain badly, so they are wide.'
\echo 'More columns give it more to rehearse on:'
\echo
\ir more_columns.sql
\set ECHO queries
SELECT lrbn_learn(ARRAY['purchases_full', 'demographics_full'], 'full_shop');
\set ECHO none

\echo 'Laptops again, where lift compares a group with everyone:'
\echo
SELECT groups ->> 'education' AS education,
       to_char(100 * probability, '990.0%') AS laptop,
       format('%s to %s', to_char(100 * ci_low, '90.0'), to_char(100 * ci_high, '90.0%'))
           AS "95% interval",
       round(lift::numeric, 2) AS lift,
       split_part(basis, ';', 1) AS basis
FROM lrbn_crosstab('full_shop', 'product', by => '{education}')
WHERE state = 'laptop'
ORDER BY probability;

\echo 'The rehearsal also says how often such intervals held the counted shares:'
\echo
SELECT (regexp_matches(finding, '(.{1,90})(?: |$)', 'g'))[1] AS rehearsal
FROM lrbn_validate('full_shop')
WHERE kind = 'rehearsal';
