//! A column of small numbers, in as few bytes as they need.

use serde::{Deserialize, Serialize, Serializer};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Packed")]
pub enum Codes {
    Narrow(Vec<u8>),
    Wide(Vec<u16>),
}

/// Evaluates `$body` with `$codes` bound to the vector of either width.
macro_rules! either_width {
    ($value:expr, $codes:ident => $body:expr) => {
        match $value {
            $crate::data::codes::Codes::Narrow($codes) => $body,
            $crate::data::codes::Codes::Wide($codes) => $body,
        }
    };
}
pub(crate) use either_width;

/// A code of either width as an index.
pub fn index(code: impl Into<usize>) -> usize {
    code.into()
}

impl Default for Codes {
    fn default() -> Self {
        Self::Narrow(Vec::new())
    }
}

impl Codes {
    /// Collects codes that are all below `size`.
    pub fn collect(size: usize, codes: impl Iterator<Item = u16>) -> Self {
        if size <= 256 { Self::Narrow(codes.map(|code| code as u8).collect()) } else { Self::Wide(codes.collect()) }
    }

    pub fn len(&self) -> usize {
        either_width!(self, codes => codes.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        either_width!(self, codes => size_of_val(&codes[..]))
    }

    pub fn get(&self, row: usize) -> usize {
        either_width!(self, codes => index(codes[row]))
    }

    pub fn largest(&self) -> Option<usize> {
        either_width!(self, codes => codes.iter().copied().max().map(index))
    }

    /// The mass of each code below `size`. A row has mass one unless `masses` are given.
    pub fn histogram(&self, size: usize, masses: Option<&[f64]>) -> Vec<f64> {
        let mut sums = vec![0.0; size];
        match (self, masses) {
            (Self::Narrow(codes), None) if size <= 16 => {
                (0..).zip(&mut sums).for_each(|(code, sum)| *sum = super::kernels::count_equal(codes, code) as f64);
            }
            _ => (0..self.len()).for_each(|row| sums[self.get(row)] += masses.map_or(1.0, |masses| masses[row])),
        }
        sums
    }

    #[inline]
    pub fn push(&mut self, code: u16) {
        match self {
            Self::Narrow(codes) if code < 256 => codes.push(code as u8),
            _ => self.widened().push(code),
        }
    }

    pub fn append(&mut self, other: Self) {
        match (&mut *self, other) {
            (codes, other) if codes.is_empty() => *codes = other,
            (Self::Narrow(codes), Self::Narrow(other)) => codes.extend(other),
            (_, mut other) => self.widened().append(other.widened()),
        }
    }

    /// Replaces each code by its entry in `table`.
    pub fn translate(self, table: &[u16]) -> Self {
        let size = table.iter().max().map_or(0, |&largest| usize::from(largest) + 1);
        match self {
            Self::Narrow(mut codes) if size <= 256 => {
                super::kernels::translate(&mut codes, table);
                Self::Narrow(codes)
            }
            _ => either_width!(self, codes => Self::collect(size, codes.iter().map(|&code| table[index(code)]))),
        }
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        match self {
            Self::Narrow(codes) => Self::Narrow(select(codes, rows)),
            Self::Wide(codes) => Self::Wide(select(codes, rows)),
        }
    }

    fn widened(&mut self) -> &mut Vec<u16> {
        if let Self::Narrow(codes) = self {
            *self = Self::Wide(codes.iter().map(|&code| code.into()).collect());
        }
        let Self::Wide(codes) = self else { unreachable!() };
        codes
    }
}

pub(super) fn select<T: Copy>(cells: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| cells[row as usize]).collect()
}

/// Codes of 1, 2, 4, 8 or 16 bits. Below 8, the column is cut into `8 / bits` equal runs that
/// lie on top of each other, so that packing is a loop which the compiler can vectorise.
#[derive(Serialize, Deserialize)]
struct Packed {
    bits: usize,
    len: usize,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Serialize for Codes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let len = self.len();
        let packed = match self {
            Self::Wide(codes) => Packed { bits: 16, len, bytes: codes.iter().flat_map(|c| c.to_le_bytes()).collect() },
            Self::Narrow(codes) => {
                let bits = (self.largest().unwrap_or(0).max(1).ilog2() as usize + 1).next_power_of_two();
                let mut bytes = vec![0; len.div_ceil(8 / bits)];
                for (run, codes) in codes.chunks(bytes.len().max(1)).enumerate() {
                    bytes.iter_mut().zip(codes).for_each(|(byte, code)| *byte |= code << (run * bits));
                }
                Packed { bits, len, bytes }
            }
        };
        packed.serialize(serializer)
    }
}

impl TryFrom<Packed> for Codes {
    type Error = &'static str;

    fn try_from(Packed { bits, len, bytes }: Packed) -> Result<Self, Self::Error> {
        match bits {
            16 => Ok(Self::Wide(bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect())),
            1 | 2 | 4 | 8 if bytes.len() == len.div_ceil(8 / bits) => {
                let mut codes = Vec::with_capacity(bytes.len() * 8 / bits);
                for shift in (0..8).step_by(bits) {
                    codes.extend(bytes.iter().map(|byte| (byte >> shift) & (u8::MAX >> (8 - bits))));
                }
                codes.truncate(len);
                Ok(Self::Narrow(codes))
            }
            _ => Err("invalid packing"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::message;

    #[test]
    fn packing_loses_nothing() {
        for (size, len) in itertools::iproduct!([1, 2, 3, 5, 17, 256, 257, 65_536], [0, 1, 7, 8, 9, 1001]) {
            let wanted: Vec<usize> = (0..len).map(|row| (row * 7919 + size - 1) % size).collect();
            let codes = Codes::collect(size, wanted.iter().map(|&code| code as u16));
            let read: Codes = message::decode(&message::encode(&codes).unwrap()).unwrap();
            assert_eq!((0..read.len()).map(|row| read.get(row)).collect::<Vec<_>>(), wanted);
        }
    }
}
