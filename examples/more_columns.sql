-- The tables of shop.sql with more of the columns that a shop and a survey would have.
-- The rows are the same on every run.

DO $$ BEGIN PERFORM setseed(0.43); END $$;

CREATE TABLE purchases_full AS
SELECT *,
       to_char(created_at AT TIME ZONE 'UTC', 'FMMonth') AS month,
       to_char(created_at AT TIME ZONE 'UTC', 'FMDay') AS weekday,
       CASE WHEN random() < 1.1 - age / 80.0 THEN 'online' ELSE 'store' END AS channel,
       CASE WHEN random() < age / 200.0 THEN 'cash'
            WHEN random() < 0.9 - age / 90.0 THEN 'wallet' ELSE 'card' END AS payment,
       random() < CASE WHEN region IN ('city', 'suburb') THEN 0.5 ELSE 0.2 END
                  + CASE product WHEN 'television' THEN 0.1 ELSE 0 END AS delivered,
       random() < 0.1 + price / 10000 AS warranty,
       random() < CASE product WHEN 'headphones' THEN 0.2 ELSE 0.12 END AS gift
FROM (SELECT * FROM purchases ORDER BY id) AS sale;

CREATE TABLE demographics_full AS
SELECT *,
       CASE WHEN random() < age / 100.0 + CASE region WHEN 'city' THEN -0.15 ELSE 0.15 END
                            + coalesce(income, 0) / 1e6
            THEN 'owned' ELSE 'rented' END AS home,
       CASE WHEN random() < CASE region WHEN 'city' THEN 0.3 WHEN 'suburb' THEN 0.65 ELSE 0.9 END
            THEN 'car' WHEN random() < 0.7 THEN 'transit' ELSE 'bicycle' END AS transport,
       CASE WHEN random() < 1.05 - age / 75.0 THEN 'social media'
            WHEN random() < 0.7 THEN 'television' ELSE 'newspaper' END AS news,
       random() < CASE WHEN age BETWEEN 28 AND 52 THEN 0.6 ELSE 0.1 END AS children,
       random() < CASE region WHEN 'city' THEN 0.15 WHEN 'rural' THEN 0.85 ELSE 0.6 END AS garden,
       random() < CASE region WHEN 'city' THEN 0.25 ELSE 0.45 END AS pet
FROM (SELECT * FROM demographics ORDER BY id) AS person;
