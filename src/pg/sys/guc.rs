//! The session's settings.

use super::text;
use crate::error::Result;
use pgrx::pg_sys;
use std::ffi::CStr;

/// Makes it an error to set an unknown setting that starts with `prefix`.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: it takes a C string, and copies it.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}

/// The value of a setting, which is empty if there is none of that name or only superusers see it.
pub fn get(name: &str) -> Result<String> {
    // SAFETY: the result is null or a C string.
    unsafe {
        let name = text::to_c(name);
        let is_secret = pg_sys::GetConfigOptionFlags(name, true) & pg_sys::GUC_SUPERUSER_ONLY as i32 != 0;
        let value = pg_sys::GetConfigOption(name, true, false);
        if is_secret || value.is_null() { Ok(String::new()) } else { text::from_c(value) }
    }
}

/// The settings that the role, the database or the session has set.
pub fn set_names() -> Result<Vec<String>> {
    // SAFETY: the server lists so many settings, each with a name.
    unsafe {
        #[cfg(feature = "pg15")]
        let (all, count) = (pg_sys::get_guc_variables(), pg_sys::GetNumConfigOptions());
        #[cfg(not(feature = "pg15"))]
        let (all, count) = {
            let mut count = 0;
            (pg_sys::get_guc_variables(&raw mut count), count)
        };
        let all = std::slice::from_raw_parts(all, count as usize).iter().map(|&setting| &*setting);
        all.filter(|setting| setting.source >= pg_sys::GucSource::PGC_S_GLOBAL)
            .map(|setting| text::from_c(setting.name))
            .collect()
    }
}

/// Runs `work`, and then undoes whatever it or `settings` set. After an error, the abort does.
pub fn with<T>(settings: &[(&str, &str)], work: impl FnOnce() -> T) -> T {
    let (context, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
    // SAFETY: the levels nest as those of a function's SET clause do.
    unsafe {
        let (level, action) = (pg_sys::NewGUCNestLevel(), pg_sys::GucAction::GUC_ACTION_SAVE);
        for (name, value) in settings {
            pg_sys::set_config_option(text::to_c(name), text::to_c(value), context, source, action, true, 0, false);
        }
        let result = work();
        pg_sys::AtEOXact_GUC(false, level);
        result
    }
}
