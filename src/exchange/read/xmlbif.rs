//! The elements of XMLBIF 0.3.
//!
//! The file is read as a stream and its DTD is ignored, so nesting takes no stack and no entity
//! is ever expanded or fetched.

use super::builder::{Builder, Declaration, Family, check_variables};
use super::draft::Draft;
use super::{Fault, Parsed, malformed, weka};
use crate::error::Error;
use crate::interrupt;
use crate::network::Model;
use crate::text::quoted;
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use std::error::Error as _;

/// How deep elements that mean nothing here may nest.
const MAX_DEPTH: usize = 100;
/// The most characters of the XML reader's message, which may quote any length of the file.
const MAX_CAUSE: usize = 200;

struct Stream<'s> {
    reader: Reader<&'s [u8]>,
    /// Where the latest event began.
    offset: usize,
}

/// The text of a `TABLE`, and where it begins.
struct Numbers {
    offset: usize,
    text: String,
}

pub fn parse(source: &str) -> Parsed<Model> {
    let mut stream = Stream::new(source);
    let mut builder = Builder::default();
    let mut tables = Vec::new();
    let mut networks = 0;
    stream.open_root()?;
    stream.children(|stream, name, _| match name {
        "NETWORK" if networks > 0 => Err(stream.fault("the file has more than one <NETWORK>")),
        "NETWORK" => {
            networks += 1;
            stream.children(|stream, name, element| match name {
                "VARIABLE" => builder.declare(variable(stream, element)?),
                "DEFINITION" => {
                    tables.push(definition(stream)?);
                    check_variables(tables.len()).map_err(|error| error.at(stream.offset))
                }
                _ => stream.skip(),
            })
        }
        _ => stream.skip(),
    })?;
    stream.close_root()?;
    for (family, numbers) in tables {
        builder.define(&family, |draft| numbers.fill(draft))?;
    }
    builder.finish(source.len())
}

fn variable(stream: &mut Stream, element: &BytesStart) -> Parsed<Declaration> {
    let mut attributes = element.attributes();
    for attribute in attributes.with_checks(false) {
        let attribute = attribute.map_err(|_| stream.fault("<VARIABLE> has a malformed attribute"))?;
        if attribute.key.as_ref().eq_ignore_ascii_case("TYPE") && !attribute.value.eq_ignore_ascii_case("nature") {
            let found = quoted(&attribute.value);
            return Err(stream.fault(format!("expected a variable of type \"nature\", found {found}")));
        }
    }
    let mut declaration = Declaration::new(stream.offset);
    stream.children(|stream, name, _| {
        let offset = stream.offset;
        match name {
            "NAME" => stream.only_name(name, &mut declaration.name),
            "OUTCOME" => declaration.add_state(stream.name()?).map_err(|error| error.at(offset)),
            "PROPERTY" => stream.text().map(|text| declaration.add_property(offset, &text)),
            _ => stream.skip(),
        }
    })?;
    Ok(declaration)
}

fn definition(stream: &mut Stream) -> Parsed<(Family, Numbers)> {
    let start = stream.offset;
    let mut family = Family::new(start);
    let mut numbers = None;
    stream.children(|stream, name, _| match name {
        "FOR" => stream.only_name(name, &mut family.child),
        "GIVEN" => family.add_parent(stream.name()?).map_err(|error| error.at(start)),
        "TABLE" if numbers.is_some() => Err(stream.fault("<TABLE> is given twice")),
        "TABLE" => {
            numbers = Some(Numbers { offset: stream.position(), text: stream.text()? });
            Ok(())
        }
        _ => stream.skip(),
    })?;
    match numbers {
        Some(numbers) if !family.child.is_empty() => Ok((family, numbers)),
        _ => Err(malformed("<DEFINITION> needs a <FOR> and a <TABLE>").at(start)),
    }
}

impl Numbers {
    fn fill(&self, draft: &mut Draft) -> Parsed<()> {
        let mut numbers = Vec::new();
        let mut offset = self.offset;
        for word in self.text.split([' ', '\t', '\r', '\n', ',']) {
            if !word.is_empty() {
                interrupt::check();
                draft.push(&mut numbers, word).map_err(|error| error.at(offset))?;
            }
            offset += word.len() + 1;
        }
        draft.set_table(&numbers, true).map_err(|error| error.at(self.offset))
    }
}

impl<'s> Stream<'s> {
    fn new(source: &'s str) -> Self {
        let mut reader = Reader::from_str(source);
        reader.config_mut().expand_empty_elements = true;
        Self { reader, offset: 0 }
    }

    fn position(&self) -> usize {
        self.reader.buffer_position() as usize
    }

    fn fault(&self, cause: impl Into<String>) -> Fault {
        malformed(cause).at(self.offset)
    }

    fn next(&mut self) -> Parsed<Event<'s>> {
        interrupt::check();
        self.offset = self.position();
        self.reader.read_event().map_err(|error| {
            let cause = error.source().unwrap_or(&error).to_string().replace('`', "\"");
            malformed(cause.chars().take(MAX_CAUSE).collect::<String>()).at(self.reader.error_position() as usize)
        })
    }

    /// The next event of an element that is still open.
    fn next_inside(&mut self) -> Parsed<Event<'s>> {
        match self.next()? {
            Event::Eof => Err(self.fault("the file ends before </BIF>")),
            event => Ok(event),
        }
    }

    /// The next event outside the root element that is not blank, a comment or a declaration.
    fn next_outside(&mut self) -> Parsed<Event<'s>> {
        loop {
            match self.next()? {
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Comment(_) | Event::Decl(_) | Event::DocType(_) | Event::PI(_) => {}
                event => return Ok(event),
            }
        }
    }

    fn open_root(&mut self) -> Parsed<()> {
        match self.next_outside()? {
            Event::Start(element) if tag(&element) == "BIF" => Ok(()),
            _ => Err(self.fault("expected <BIF>")),
        }
    }

    fn close_root(&mut self) -> Parsed<()> {
        match self.next_outside()? {
            Event::Eof => Ok(()),
            _ => Err(self.fault("expected the end of the file after </BIF>")),
        }
    }

    /// Reads to the end of the open element. `visit` must do the same for each child.
    fn children(&mut self, mut visit: impl FnMut(&mut Self, &str, &BytesStart) -> Parsed<()>) -> Parsed<()> {
        loop {
            match self.next_inside()? {
                Event::Start(element) => visit(self, &tag(&element), &element)?,
                Event::End(_) => return Ok(()),
                _ => {}
            }
        }
    }

    fn skip(&mut self) -> Parsed<()> {
        let mut depth = 1;
        while depth > 0 {
            match self.next_inside()? {
                Event::Start(_) if depth == MAX_DEPTH => return Err(self.fault("elements are nested too deeply")),
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        Ok(())
    }

    /// The text of the open element. A comment in it leaves blanks, so that later offsets hold.
    fn text(&mut self) -> Parsed<String> {
        let mut text = String::new();
        loop {
            match self.next_inside()? {
                Event::Text(part) => text.push_str(&part),
                Event::CData(part) => text.push_str(&part),
                Event::GeneralRef(reference) => {
                    resolve(&reference, &mut text).map_err(|error| error.at(self.offset))?
                }
                Event::Start(element) => {
                    return Err(self.fault(format!("expected text, found the element {}", quoted(&tag(&element)))));
                }
                Event::End(_) => return Ok(text),
                _ => text.extend(std::iter::repeat_n(' ', self.position() - self.offset)),
            }
        }
    }

    /// The text of the open element, as the name of a variable or a state.
    fn name(&mut self) -> Parsed<String> {
        self.text().map(|text| weka::unquoted(text.trim()))
    }

    /// Reads the name in an element that may occur only once.
    fn only_name(&mut self, name: &str, target: &mut String) -> Parsed<()> {
        if !target.is_empty() {
            return Err(self.fault(format!("<{name}> is given twice")));
        }
        self.name().map(|text| *target = text)
    }
}

fn tag(element: &BytesStart) -> String {
    element.local_name().as_ref().to_ascii_uppercase()
}

fn resolve(reference: &BytesRef, text: &mut String) -> Result<(), Error> {
    match (reference.resolve_char_ref(), resolve_xml_entity(reference)) {
        (Ok(Some(character)), _) if character != '\0' => text.push(character),
        (_, Some(predefined)) => text.push_str(predefined),
        _ => {
            return Err(malformed(format!("unknown entity {}", quoted(reference)))
                .detail("Only character references and the five entities built into XML are read."));
        }
    }
    Ok(())
}
