//! The bytes around a stored model, and around a message between processes.
//!
//! They are the magic `LRBN`, a version and a CRC-32 of the payload, each of four bytes and
//! little-endian, and then the payload in bincode's standard configuration. Models and messages
//! number their versions apart.

use crate::error::{Error, Result, verify};
use bincode::config::{self, Config};
use serde::{Serialize, de::DeserializeOwned};

const MAGIC: [u8; 4] = *b"LRBN";
const HEADER: usize = 12;
/// No value of PostgreSQL's is larger.
const MAX_BYTES: usize = (1 << 30) - 1024;
/// The most that decoding may allocate, whatever lengths the bytes claim. bincode counts an
/// integer at its full width, which is up to eight times what it takes in the payload.
const MAX_DECODED: usize = MAX_BYTES.saturating_mul(8);

fn configuration() -> impl Config {
    config::standard().with_limit::<MAX_DECODED>()
}

pub fn seal(version: u32, payload: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; HEADER];
    write(payload, &mut bytes)?;
    let checksum = crc32fast::hash(&bytes[HEADER..]);
    bytes[..HEADER].copy_from_slice([MAGIC, version.to_le_bytes(), checksum.to_le_bytes()].as_flattened());
    Ok(bytes)
}

pub fn version(bytes: &[u8]) -> Result<u32> {
    let header = bytes.first_chunk::<HEADER>().ok_or_else(|| Error::corrupt("The header is cut short."))?;
    let (words, _) = header.as_chunks::<4>();
    let version = u32::from_le_bytes(words[1]);
    verify(words[0] == MAGIC && version > 0, "header").map(|()| version)
}

/// The caller has chosen `T` by the [`version`], and validates the result: a right checksum does
/// not prove who wrote the bytes.
pub fn open<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (header, payload) = version(bytes).map(|_| bytes.split_at(HEADER))?;
    verify(crc32fast::hash(payload).to_le_bytes() == header[8..], "checksum")?;
    read(payload)
}

/// Appends a bare payload.
pub fn write(payload: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    let is_written = bincode::serde::encode_into_std_write(payload, bytes, configuration()).is_ok();
    if is_written && bytes.len() <= MAX_BYTES {
        Ok(())
    } else {
        Err(Error::limit("the model or its rows take more than 1 GB"))
    }
}

pub fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let (value, length) =
        bincode::serde::decode_from_slice(payload, configuration()).map_err(|_| Error::corrupt("Invalid encoding."))?;
    verify(length == payload.len(), "length").map(|()| value)
}
