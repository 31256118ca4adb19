//! Reads BIF and XMLBIF. Each has its own parser, and both feed a [`builder::Builder`], which
//! checks what the file says.

mod bif;
mod builder;
mod draft;
mod scanner;
mod weka;
mod xmlbif;

use crate::error::{Error, Kind, Result};
use crate::network::Model;
use crate::text::grouped;

/// An error, and the byte of the file that caused it.
struct Fault {
    offset: usize,
    error: Error,
}

type Parsed<T> = std::result::Result<T, Fault>;

impl Error {
    fn at(self, offset: usize) -> Fault {
        Fault { offset, error: self }
    }
}

pub fn bif(source: &str) -> Result<Model> {
    read(source, "BIF", bif::parse).map_err(|error| match source.trim_start_matches(['\u{feff}', ' ', '\r', '\n']) {
        text if text.starts_with('<') => error.hint("For an XML file, use format => 'xmlbif'."),
        _ => error,
    })
}

pub fn xmlbif(source: &str) -> Result<Model> {
    read(source, "XMLBIF", xmlbif::parse)
}

fn read(source: &str, format: &str, parse: fn(&str) -> Parsed<Model>) -> Result<Model> {
    let source = source.trim_start_matches('\u{feff}');
    let parsed = match source.find('\0') {
        Some(offset) => Err(malformed("the text has a NUL character").at(offset)),
        None => parse(source),
    };
    parsed.map_err(|Fault { offset, mut error }| {
        // The end of the file counts as its last line that has text.
        let line = 1 + source.trim_end().bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let problem = if error.kind == Kind::Limit { "cannot import" } else { "malformed" };
        error.message = format!("{problem} {format} at line {line}: {}", error.message);
        error
    })
}

fn malformed(cause: impl Into<String>) -> Error {
    Error::new(Kind::Syntax, cause)
}

/// Fails if there are more than `limit` of something.
fn check_count(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::limit(format!("too many {what}")).detail(format!("The limit is {}.", grouped(limit as f64))))
}
