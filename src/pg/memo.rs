//! Remembers what raw datums were turned into, so that a repeated one is not decoded again.

use foldhash::HashMap;

/// Numbers are no longer remembered past this many entries.
const MANY: usize = 4096;
/// Nothing is past this many entries, or this many bytes of long keys.
const MOST: usize = 1 << 17;
const MOST_BYTES: usize = 16 << 20;

/// The slots of the table that is tried first.
const SLOTS: usize = 64;

pub struct Memo<T> {
    /// The first short key that fell into each slot. Most columns have no others.
    first: Box<[Option<(u128, T)>; SLOTS]>,
    short: HashMap<u128, T>,
    long: HashMap<Box<[u8]>, T>,
    long_bytes: usize,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self {
            first: Box::new([const { None }; SLOTS]),
            short: HashMap::default(),
            long: HashMap::default(),
            long_bytes: 0,
        }
    }
}

/// Up to 15 bytes and their length as one number, from four overlapping reads, so that the exact
/// length costs no branch. The first byte of the third read is in another too, and makes room.
#[inline(always)]
fn short_key(bytes: &[u8]) -> Option<u128> {
    let len = bytes.len();
    let word = |at: usize| bytes[at..].first_chunk().map_or(0, |word| u128::from(u32::from_le_bytes(*word)));
    let content = match len {
        4..16 => {
            let inner = len / 8 * 4;
            word(0) | word(inner) << 32 | (word(len - 4 - inner) & !0xff) << 64 | word(len - 4) << 96
        }
        1..4 => u128::from(u32::from_le_bytes([bytes[0], bytes[len / 2], bytes[len - 1], 0])),
        0 => 0,
        _ => return None,
    };
    Some(content | (len as u128) << 64)
}

#[inline(always)]
fn slot(key: u128) -> usize {
    let folded = key as u64 ^ ((key >> 64) as u64).rotate_left(19);
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

impl<T: Copy> Memo<T> {
    #[inline(always)]
    fn short(&self, key: u128) -> Option<T> {
        match self.first[slot(key)] {
            Some((known, made)) if known == key => Some(made),
            _ => self.short.get(&key).copied(),
        }
    }

    fn keep_short(&mut self, key: u128, made: T) {
        self.first[slot(key)].get_or_insert((key, made));
        self.short.insert(key, made);
    }

    #[inline(always)]
    pub fn word(&self, word: u64) -> Option<T> {
        self.short(word.into())
    }

    #[inline(always)]
    pub fn bytes(&self, bytes: &[u8]) -> Option<T> {
        short_key(bytes).map_or_else(|| self.long.get(bytes).copied(), |key| self.short(key))
    }

    pub fn keep_word(&mut self, word: u64, made: T) {
        if self.len() < MOST {
            self.keep_short(word.into(), made);
        }
    }

    pub fn keep_bytes(&mut self, bytes: &[u8], made: T) {
        if self.len() >= MOST {
            return;
        }
        if let Some(key) = short_key(bytes) {
            self.keep_short(key, made);
        } else if self.long_bytes + bytes.len() <= MOST_BYTES {
            self.long_bytes += bytes.len();
            self.long.insert(bytes.into(), made);
        }
    }

    fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    pub fn has_some(&self) -> bool {
        self.len() >= SLOTS
    }

    pub fn has_many(&self) -> bool {
        self.len() >= MANY
    }
}
