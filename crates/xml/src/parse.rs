use std::collections::BTreeSet;
use std::error::Error;
use std::fmt::Display;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{NamespaceError, ResolveResult};
use quick_xml::{NsReader, Reader, XmlVersion};
use smol_str::SmolStr as Name;

use crate::{
    Attribute, Document, Element, MAX_FILE_BYTES, MAX_NAMESPACE_BYTES, MAX_XML_DEPTH,
    MAX_XML_NAMESPACES, MAX_XML_NODES,
};

const SPLIT: &str = "Split the file: a process can call one in another file.";

/// Why a file is not read at all.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) code: &'static str,
    /// Byte offsets into the decoded text.
    pub(crate) span: Range<usize>,
    pub(crate) message: String,
    pub(crate) help: &'static str,
}

/// A file's text without its byte order mark, and the fault if it could not all be decoded.
pub(crate) fn decode(bytes: &[u8]) -> (String, Option<Fault>) {
    let fault = |code, span, message, help| Some(Fault { code, span, message, help });
    if bytes.len() > MAX_FILE_BYTES {
        let message = format!("the file is past the size limit of {} MiB", MAX_FILE_BYTES >> 20);
        return (String::new(), fault("file-too-large", 0..0, message, SPLIT));
    }
    let help = "Save the file as UTF-8, and declare that encoding.";
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding.name().to_owned());
    let label = marked.or_else(|| declared_encoding(bytes));
    let label = label.unwrap_or_else(|| UTF_8.name().to_owned());
    let Some(declared) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        let message = format!("the declared encoding `{label}` is unknown");
        return (String::new(), fault("bad-encoding", 0..0, message, help));
    };
    // A declaration that was legible as ASCII is not in UTF-16, whatever it says.
    let (text, used, damaged) = declared.output_encoding().decode(bytes);
    let damage = damaged.then(|| text.find(char::REPLACEMENT_CHARACTER)).flatten();
    let fault = damage.and_then(|at| {
        let span = at..at + char::REPLACEMENT_CHARACTER.len_utf8();
        let message = format!("the file has bytes that are not {}", used.name());
        fault("bad-encoding", span, message, help)
    });
    (text.into_owned(), fault)
}

fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes).read_event() else { return None };
    Some(declaration.encoding()?.ok()?.into_owned())
}

pub(crate) fn parse(source: &str) -> Result<Document, Fault> {
    let mut reader = NsReader::from_str(source);
    reader.config_mut().expand_empty_elements = true;
    reader.resolver_mut().set_max_namespace_bindings(MAX_XML_NAMESPACES);
    let (open, namespaces) = Default::default();
    Parser { source, reader, open, namespaces, root: None, nodes: 0 }.run()
}

struct Parser<'s> {
    source: &'s str,
    reader: NsReader<&'s [u8]>,
    open: Vec<Element>,
    root: Option<Element>,
    namespaces: BTreeSet<Name>,
    nodes: usize,
}

impl Parser<'_> {
    fn run(mut self) -> Result<Document, Fault> {
        loop {
            let start = self.offset();
            let event = self.reader.read_event().map_err(|why| unreadable(start..start, &why))?;
            let span = start..self.offset();
            match event {
                Event::Start(tag) => self.start(&tag, span)?,
                Event::End(_) => self.end(),
                Event::Text(text) => self.text(&text.xml10_content(), span)?,
                Event::CData(text) => self.text(&text.xml10_content(), span)?,
                Event::GeneralRef(_) => {
                    let text = unescape(self.source.get(span.clone()).unwrap_or_default());
                    self.text(&text.map_err(|why| rejected(span.clone(), &why))?, span)?;
                }
                Event::DocType(_) => {
                    let message = "the file has a DOCTYPE, which is not allowed".to_owned();
                    let help = "Remove it, and write out any entities that it defines.";
                    return Err(Fault { code: "doctype", span, message, help });
                }
                Event::Eof => return self.finish(),
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) => {}
            }
        }
    }

    fn offset(&self) -> usize {
        self.source.floor_char_boundary(self.reader.buffer_position() as usize)
    }

    fn start(&mut self, tag: &BytesStart<'_>, span: Range<usize>) -> Result<(), Fault> {
        if self.open.len() == MAX_XML_DEPTH {
            let message = format!("elements are past the nesting limit of {MAX_XML_DEPTH}");
            return Err(Fault { code: "file-too-deep", span, message, help: SPLIT });
        }
        if self.root.is_some() {
            return Err(malformed(span, "there is a second root element"));
        }
        self.count(&span)?;
        let attributes = self.attributes(tag, &span)?;
        let (namespace, name) = self.reader.resolver().resolve_element(tag.name());
        let namespace = intern(&mut self.namespaces, namespace, &span)?;
        let (children, text) = Default::default();
        let name = name.into_inner().into();
        self.open.push(Element { namespace, name, attributes, children, span, text });
        Ok(())
    }

    fn attributes(
        &mut self,
        tag: &BytesStart<'_>,
        tag_span: &Range<usize>,
    ) -> Result<Vec<Attribute>, Fault> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            self.count(tag_span)?;
            let attribute = attribute.map_err(|why| rejected(tag_span.clone(), &why))?;
            // Both are slices of the source, which is the only way in which the reader tells where.
            let offset = |part: &str| part.as_ptr().addr() - self.source.as_ptr().addr();
            let span =
                offset(attribute.key.0)..offset(&attribute.value) + attribute.value.len() + 1;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|why| rejected(span.clone(), &why))?.into_owned();
            if attribute.key.as_namespace_binding().is_some() {
                check_namespace(&attribute.value, span)?;
                self.namespaces.insert(value.into());
                continue;
            }
            let (namespace, name) = self.reader.resolver().resolve_attribute(attribute.key);
            let namespace = intern(&mut self.namespaces, namespace, &span)?;
            attributes.push(Attribute { namespace, name: name.into_inner().into(), value, span });
        }
        Ok(attributes)
    }

    fn count(&mut self, span: &Range<usize>) -> Result<(), Fault> {
        self.nodes += 1;
        if self.nodes <= MAX_XML_NODES {
            return Ok(());
        }
        let message =
            format!("the file is past the size limit of {MAX_XML_NODES} elements and attributes");
        Err(Fault { code: "file-too-large", span: span.clone(), message, help: SPLIT })
    }

    fn end(&mut self) {
        let closed = self.open.pop();
        match self.open.last_mut() {
            Some(parent) => {
                // White space before the first child is only layout.
                if parent.children.is_empty() && parent.text.trim().is_empty() {
                    parent.text = String::new();
                }
                parent.children.extend(closed);
            }
            None => self.root = closed,
        }
    }

    fn text(&mut self, text: &str, span: Range<usize>) -> Result<(), Fault> {
        let blank = text.trim().is_empty();
        match self.open.last_mut() {
            Some(element) if !blank || !element.text.is_empty() || element.children.is_empty() => {
                element.text.push_str(text)
            }
            None if !blank => {
                return Err(malformed(span.start..span.start, "there is text outside any element"));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Document, Fault> {
        if let Some(open) = self.open.pop() {
            return Err(malformed(open.span, format!("`<{}>` is never closed", open.name)));
        }
        let root = self.root.ok_or_else(|| malformed(0..0, "it is empty"))?;
        Ok(Document { root, namespaces: self.namespaces })
    }
}

/// Each element and attribute in a namespace pays for the length of its name.
fn check_namespace(name: &str, span: Range<usize>) -> Result<(), Fault> {
    if name.len() <= MAX_NAMESPACE_BYTES {
        return Ok(());
    }
    let message = format!("a namespace is past the size limit of {MAX_NAMESPACE_BYTES} bytes");
    Err(Fault { code: "file-too-large", span, message, help: "Give it a shorter name." })
}

/// One shared copy of a namespace's name for all that are in it.
fn intern(
    known: &mut BTreeSet<Name>,
    resolved: ResolveResult<'_>,
    span: &Range<usize>,
) -> Result<Name, Fault> {
    match resolved {
        ResolveResult::Unbound => Ok(Name::default()),
        // The reader does not resolve the references in a namespace's name.
        ResolveResult::Bound(it) => {
            let name = unescape(it.0).map_err(|why| rejected(span.clone(), &why))?;
            Ok(known.get(&*name).cloned().unwrap_or_else(|| {
                let name = Name::from(name);
                known.insert(name.clone());
                name
            }))
        }
        ResolveResult::Unknown(prefix) => Err(Fault {
            help: "Declare it with an xmlns attribute on the root element.",
            ..malformed(span.clone(), format!("the prefix `{prefix}` is not declared"))
        }),
    }
}

fn unreadable(span: Range<usize>, error: &quick_xml::Error) -> Fault {
    let quick_xml::Error::Namespace(NamespaceError::TooManyBindings(limit)) = error else {
        return rejected(span, error);
    };
    let message = format!("an element is past the size limit of {limit} declared namespaces");
    Fault { code: "file-too-large", span, message, help: "Remove those that are not used." }
}

/// The reader's outer errors only name a category; the innermost has the cause.
fn rejected(span: Range<usize>, error: &dyn Error) -> Fault {
    match error.source() {
        Some(cause) => rejected(span, cause),
        None => malformed(span, error),
    }
}

fn malformed(span: Range<usize>, why: impl Display) -> Fault {
    let message = format!("the file is not well-formed XML: {why}");
    Fault { code: "xml-syntax", span, message, help: "Correct the XML, or save the file again." }
}
