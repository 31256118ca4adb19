//! Variables, states and bins; encoded rows; counting.

pub mod bins;
pub mod codes;
pub mod column;
pub mod counter;
mod kernels;
pub mod label;
pub mod notation;
pub mod recount;
pub mod rows;
pub mod scan;
pub mod table;
pub mod value;
pub mod variable;
pub mod weight;
