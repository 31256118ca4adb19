//! The settings that decided which rows a model was learned from.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// A setting may be a secret, so only a salted hash of its value is kept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub salt: [u8; 16],
    /// By the name of the setting, in lower case.
    pub hashes: BTreeMap<String, [u8; 32]>,
    /// Whether those include every custom setting that had a value.
    pub has_all_custom: bool,
    /// The search path, if a function that the relations call looks up names when it runs.
    pub search_path: Option<String>,
    /// That of the extension, quoted. It shows when the schema has been renamed since.
    pub schema: Option<String>,
}

impl Session {
    pub fn hash(&self, name: &str, value: &str) -> [u8; 32] {
        Sha256::new().chain_update(self.salt).chain_update(name).chain_update([0]).chain_update(value).finalize().into()
    }
}
