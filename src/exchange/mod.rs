//! Networks in the formats of other tools, and pictures of them.

mod picture;
mod property;
mod read;
mod report;
#[cfg(test)]
mod tests;
mod write;

pub use report::{Origin, report};

use crate::error::{Error, Result};
use crate::network::{Model, Network};
use crate::text::{grouped, quoted, quoted_list};

/// The longest text returned, in bytes. It leaves room for a copy in another encoding.
const MAX_BYTES: f64 = 500e6;

type Writer = fn(&Network) -> Result<String>;
type Reader = fn(&str) -> Result<Model>;

const WRITERS: [(&str, Writer); 4] =
    [("bif", write::bif), ("xmlbif", write::xmlbif), ("dot", picture::dot), ("svg", picture::svg)];
const READERS: [(&str, Reader); 2] = [("bif", read::bif), ("xmlbif", read::xmlbif)];

/// The network as a file of the named format.
pub fn export(network: &Network, format: &str) -> Result<String> {
    choose(&WRITERS, "export", format)?(network)
}

/// The model that a file of the named format describes. [`Network::new`] accepts it.
pub fn import(source: &str, format: &str) -> Result<Model> {
    choose(&READERS, "import", format)?(source)
}

fn choose<T: Copy>(formats: &[(&str, T)], purpose: &str, wanted: &str) -> Result<T> {
    let found = formats.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
    found.map(|(_, format)| *format).ok_or_else(|| {
        Error::invalid(format!("unknown {purpose} format {}", quoted(wanted)))
            .hint(format!("The formats are {}.", quoted_list(formats.iter().map(|(name, _)| name))))
    })
}

/// Fails if `what`, a text of about this many bytes, is too large to return.
fn check_size(network: &Network, what: &str, bytes: f64) -> Result<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let (name, size) = (quoted(network.name()), grouped(bytes / 1e6));
    Err(Error::limit(format!("the {what} of model {name} would take about {size} MB"))
        .detail(format!("The limit is {} MB.", grouped(MAX_BYTES / 1e6))))
}

fn render(template: &impl askama::Template) -> String {
    template.render().expect("the templates only write to a string")
}
