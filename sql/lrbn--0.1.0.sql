-- This file overwrites the install script of 0.1.0, which a tarball cannot delete. That script
-- ran a plain user's operators as a superuser.

\echo Use "CREATE EXTENSION lrbn" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
BEGIN
    RAISE feature_not_supported USING
        MESSAGE = 'version "0.1.0" of extension "lrbn" can no longer be installed',
        DETAIL = 'Its install script is unsafe.',
        HINT = 'Leave out VERSION. Models and dumps of 0.1.0 work in later versions.';
END $$;
