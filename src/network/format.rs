//! The bytes of a model, and of the summaries that travel between processes.
//!
//! Both are the magic `LRBN`, a format version and a CRC-32 of the payload, each of four bytes
//! and little-endian, and then the payload in bincode's standard configuration. The payload of a
//! model is a [`Model`], so any change to that type or to one it holds is a change of format.

use super::{Model, Network};
use crate::error::{Error, Kind, Result, verify};
use crate::text::quoted;
use bincode::config::{self, Config};
use serde::{Serialize, de::DeserializeOwned};

pub const VERSION: u32 = 2;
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

pub fn encode(payload: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; HEADER];
    let written = bincode::serde::encode_into_std_write(payload, &mut bytes, configuration());
    if !written.is_ok_and(|length| length <= MAX_BYTES) {
        return Err(Error::limit("the model or its rows take more than 1 GB"));
    }
    let checksum = crc32fast::hash(&bytes[HEADER..]);
    bytes[..HEADER].copy_from_slice([MAGIC, VERSION.to_le_bytes(), checksum.to_le_bytes()].as_flattened());
    Ok(bytes)
}

/// Decodes a summary or a job, which only a process of the same format can use. The caller
/// validates the result: a right checksum does not prove who wrote the bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match unpack(bytes)? {
        (VERSION, payload) => deserialize(payload),
        _ => Err(Error::new(Kind::Unsupported, "another process runs an older version of lrbn").hint("Connect again.")),
    }
}

/// The version and the payload.
fn unpack(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let Some((header, payload)) = bytes.split_at_checked(HEADER) else {
        return Err(Error::corrupt("The header is cut short."));
    };
    let (words, _) = header.as_chunks::<4>();
    let (version, checksum) = (u32::from_le_bytes(words[1]), u32::from_le_bytes(words[2]));
    verify(words[0] == MAGIC && version > 0, "header")?;
    if version > VERSION {
        return Err(Error::new(Kind::Unsupported, format!("stored data has format {version}"))
            .detail(format!("This version of lrbn reads formats up to {VERSION}."))
            .hint("Install a newer lrbn."));
    }
    verify(crc32fast::hash(payload) == checksum, "checksum").map(|()| (version, payload))
}

fn deserialize<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    let (value, length) =
        bincode::serde::decode_from_slice(payload, configuration()).map_err(|_| Error::corrupt("Invalid encoding."))?;
    verify(length == payload.len(), "length").map(|()| value)
}

fn model(bytes: &[u8]) -> Result<Model> {
    match unpack(bytes)? {
        (1, payload) => {
            let (variables, tables, elimination, provenance) = deserialize(payload)?;
            Ok(Model { variables, tables, elimination, provenance, session: Default::default(), skips: None })
        }
        (_, payload) => deserialize(payload),
    }
}

/// Decodes and validates the stored model `name`.
pub fn open(name: &str, bytes: &[u8]) -> Result<Network> {
    model(bytes).and_then(|model| Network::new(name, model)).map_err(|mut error| {
        error.message = error.message.replace("stored data", &format!("model {}", quoted(name)));
        error.hint.get_or_insert_with(|| "Drop the model with lrbn_drop, and learn it again.".into());
        error
    })
}
