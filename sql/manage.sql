
-- Sharing, copying, dropping and importing models. These use the views, with the caller's rights.

CREATE FUNCTION @extschema@.lrbn_grant(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_grant' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_grant(text, text) IS
    'let a role, or public, ask and see a model, without any right on its relations';

CREATE FUNCTION @extschema@.lrbn_revoke(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_revoke' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_revoke(text, text) IS 'take back what lrbn_grant gave';

CREATE FUNCTION @extschema@.lrbn_reassign(model text, role text) RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_reassign' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_reassign(text, text) IS
    'give a model to a role whose privileges you have';

CREATE FUNCTION @extschema@.lrbn_copy(model text, new_model text, replace boolean DEFAULT false)
RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_copy' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_copy(text, text, boolean) IS
    'store a model of yours under a second name, and return that';

CREATE FUNCTION @extschema@.lrbn_drop(model text, if_exists boolean DEFAULT false)
RETURNS void
AS 'MODULE_PATHNAME', 'lrbn_drop' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_drop(text, boolean) IS 'remove a model';

CREATE FUNCTION @extschema@.lrbn_import(
    model text, source text, format text DEFAULT 'bif', replace boolean DEFAULT false
) RETURNS text
AS 'MODULE_PATHNAME', 'lrbn_import' LANGUAGE c;
COMMENT ON FUNCTION @extschema@.lrbn_import(text, text, text, boolean) IS
    'store the text of a bif or xmlbif file as a model';
