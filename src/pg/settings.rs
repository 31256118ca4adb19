//! The `lrbn.*` settings.

use super::sys::guc;
use crate::infer::engine::Limits;
use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};
use std::time::Duration;

const MEGABYTE: i32 = 1024;

static LEARN_MEMORY: GucSetting<i32> = GucSetting::<i32>::new(256 * MEGABYTE);
static QUERY_MEMORY: GucSetting<i32> = GucSetting::<i32>::new(256 * MEGABYTE);
static CACHE_MEMORY: GucSetting<i32> = GucSetting::<i32>::new(128 * MEGABYTE);
static PROGRESS_INTERVAL: GucSetting<i32> = GucSetting::<i32>::new(5000);

pub fn define() {
    // A process's rows must fit in one value of 1 GB to reach the leader.
    let memories = [
        (
            c"lrbn.learn_memory",
            c"Memory for the rows of lrbn_learn; past it, the search uses a sample.",
            &LEARN_MEMORY,
            1536,
        ),
        (c"lrbn.query_memory", c"Memory for answering one question.", &QUERY_MEMORY, 65_536),
        (c"lrbn.cache_memory", c"Memory for the models and plans that a session keeps.", &CACHE_MEMORY, 65_536),
    ];
    for (name, description, setting, most) in memories {
        GucRegistry::define_int_guc(
            name,
            description,
            c"",
            setting,
            MEGABYTE,
            most * MEGABYTE,
            GucContext::Userset,
            GucFlags::UNIT_KB,
        );
    }
    let (name, description) =
        (c"lrbn.progress_interval", c"Time between the progress notices of lrbn_learn; 0 for none.");
    GucRegistry::define_int_guc(
        name,
        description,
        c"",
        &PROGRESS_INTERVAL,
        0,
        i32::MAX,
        GucContext::Userset,
        GucFlags::UNIT_MS,
    );
    guc::reserve_prefix(c"lrbn");
}

fn bytes(setting: &GucSetting<i32>) -> usize {
    setting.get() as usize * 1024
}

/// What the kept rows of all relations may take. The other half is for merging and searching.
pub fn row_bytes() -> usize {
    bytes(&LEARN_MEMORY) / 2
}

pub fn cache_bytes() -> usize {
    bytes(&CACHE_MEMORY)
}

pub fn limits() -> Limits {
    Limits { query_bytes: bytes(&QUERY_MEMORY), cache_bytes: cache_bytes() / 2, is_rough: false }
}

pub fn progress_interval() -> Option<Duration> {
    Some(Duration::from_millis(PROGRESS_INTERVAL.get() as u64)).filter(|interval| !interval.is_zero())
}
