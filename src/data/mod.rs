//! Values, variables and their states; reading rows; counting.

pub mod band;
pub mod bins;
pub mod codes;
pub mod column;
pub mod counter;
pub mod counting;
pub mod encoder;
pub mod groupings;
pub mod kernels;
pub mod label;
pub mod matrix;
pub mod message;
pub mod notation;
pub mod rake;
pub mod recount;
pub mod rows;
pub mod scan;
pub mod sketch;
pub mod source;
pub mod spreading;
pub mod table;
pub mod value;
pub mod variable;
pub mod weight;
pub mod witnesses;
