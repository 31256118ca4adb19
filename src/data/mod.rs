//! Values, variables and their states; reading rows; counting.

pub mod bins;
pub mod codes;
pub mod column;
pub mod counter;
pub mod encoder;
mod kernels;
pub mod label;
pub mod message;
pub mod notation;
pub mod recount;
pub mod rows;
pub mod scan;
pub mod sketch;
pub mod source;
pub mod table;
pub mod value;
pub mod variable;
pub mod weight;
pub mod witnesses;
