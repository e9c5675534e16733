//! Reads XML as a stream of small trees, such as one paragraph or one row at a time.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;
use quick_xml::{Reader, XmlVersion};

use super::package::Budget;
use crate::error::{Error, Result};

/// The readers of a tree recurse.
const MAX_DEPTH: usize = 200;

/// Names are compared without their namespace, so that Office's strict and transitional formats read alike.
pub struct Element {
    tag: BytesStart<'static>,
    /// Its end tag has not been read yet.
    is_open: bool,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    fn new(tag: BytesStart, is_open: bool) -> Self {
        Self { tag: tag.into_owned(), is_open, children: Vec::new(), text: String::new() }
    }

    pub fn name(&self) -> &str {
        self.tag.local_name().into_inner()
    }

    pub fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.attribute_where(|key| key.local_name().into_inner() == name)
    }

    /// An attribute such as `r:id`, which may stand beside a plain one of the same name.
    pub fn prefixed_attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.attribute_where(|key| key.prefix().is_some() && key.local_name().into_inner() == name)
    }

    fn attribute_where(&self, is_wanted: impl Fn(QName) -> bool) -> Option<Cow<'_, str>> {
        let found = self.tag.attributes().with_checks(false).flatten().find(|found| is_wanted(found.key))?;
        found.normalized_value(XmlVersion::Implicit1_0).ok()
    }

    pub fn number(&self, attribute: &str) -> Option<usize> {
        self.attribute(attribute)?.parse().ok()
    }

    pub fn is_true(&self, attribute: &str) -> bool {
        matches!(self.attribute(attribute).as_deref(), Some("1" | "true"))
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name() == name)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name() == name)
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |element, name| element.child(name))
    }

    /// The `val` attribute of a child, which is how most properties are stored.
    pub fn value(&self, child: &str) -> Option<Cow<'_, str>> {
        self.child(child)?.attribute("val")
    }

    /// Whether a child that is a switch is there, and not turned off.
    pub fn is_on(&self, child: &str) -> bool {
        self.child(child).is_some() && !matches!(self.value(child).as_deref(), Some("0" | "false" | "off"))
    }

    /// The outermost descendants that have one of these names, in order.
    pub fn find(&self, names: &[&str]) -> Vec<&Self> {
        let mut found = Vec::new();
        for child in self.content() {
            if names.contains(&child.name()) { found.push(child) } else { found.extend(child.find(names)) }
        }
        found
    }

    /// Its children. Of the alternatives that `AlternateContent` has for different readers, only the first counts.
    pub fn content(&self) -> &[Self] {
        if self.children.len() > 1 && self.name() == "AlternateContent" {
            &self.children[..1]
        } else {
            &self.children
        }
    }
}

pub struct Xml<'a> {
    reader: Reader<Box<dyn BufRead + 'a>>,
    buffer: Vec<u8>,
    budget: &'a Budget,
    part: &'a str,
}

impl<'a> Xml<'a> {
    pub fn new(source: Box<dyn BufRead + 'a>, part: &'a str, budget: &'a Budget) -> Self {
        Self { reader: Reader::from_reader(source), buffer: Vec::new(), budget, part }
    }

    /// The next element inside the current one, still without its content. `None` at the current one's end.
    /// Go on with [`Self::complete`], or enter it with [`Self::next_child`].
    pub fn next_tag(&mut self) -> Result<Option<Element>> {
        self.next(&mut String::new())
    }

    pub fn next_child(&mut self, parent: &Element) -> Result<Option<Element>> {
        if parent.is_open { self.next_tag() } else { Ok(None) }
    }

    pub fn root(&mut self) -> Result<Element> {
        self.next_tag()?.ok_or_else(|| Error::damaged(format!("{} is empty", self.part)))
    }

    /// Reads the content of the element that was just opened.
    pub fn complete(&mut self, mut element: Element) -> Result<Element> {
        self.fill(&mut element, 0)?;
        Ok(element)
    }

    fn fill(&mut self, element: &mut Element, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::damaged(format!("{} is nested too deeply", self.part)));
        }
        while element.is_open {
            match self.next(&mut element.text)? {
                Some(mut child) => {
                    self.fill(&mut child, depth + 1)?;
                    self.budget.count_element();
                    element.children.push(child);
                }
                None => element.is_open = false,
            }
        }
        Ok(())
    }

    /// Reads up to the next tag, and adds the text before it to `text`.
    fn next(&mut self, text: &mut String) -> Result<Option<Element>> {
        let damaged = |cause: &dyn std::fmt::Display| Error::damaged(format!("{}: {cause}", self.part));
        loop {
            self.buffer.clear();
            let event = self.reader.read_event_into(&mut self.buffer);
            self.budget.check()?;
            match event.map_err(|error| damaged(&error))? {
                Event::Start(tag) => return Ok(Some(Element::new(tag, true))),
                Event::Empty(tag) => return Ok(Some(Element::new(tag, false))),
                Event::End(_) => return Ok(None),
                Event::Eof => return Err(damaged(&"it ends too early")),
                Event::Text(part) => text.push_str(&part),
                Event::CData(part) => text.push_str(&part),
                Event::GeneralRef(name) => match name.resolve_char_ref().map_err(|error| damaged(&error))? {
                    Some(character) => text.push(character),
                    None => {
                        text.push_str(resolve_xml_entity(&name).ok_or_else(|| damaged(&"unknown entity"))?)
                    }
                },
                _ => {}
            }
        }
    }
}
