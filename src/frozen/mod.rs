//! What released versions stored, and what those bytes mean.
//!
//! Nothing here may change, or users' models would stop opening or would answer differently. So it
//! depends on no other part of the crate. While the rest of the crate still means the same by a
//! table or a label it calls these functions, and when it comes to mean something else it gets its own.

pub mod v1;
