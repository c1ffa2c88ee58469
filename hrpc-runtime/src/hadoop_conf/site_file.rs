//! The properties of one XML file and of the files that it includes, in order.
//!
//! Hadoop's reader goes by local names and ignores how elements nest, and its XInclude is its own. This one does
//! the same, because a file must mean here what it means to the cluster.

use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use hrpc_core::error::{Error, Result};
use percent_encoding::percent_decode_str;
use xml::attribute::OwnedAttribute;
use xml::common::Position;
use xml::reader::{ParserConfig, XmlEvent};

use super::{Place, invalid, value};

/// For a file with all its includes: once as stored, and once with entities expanded.
const MAX_BYTES: usize = 8 << 20;
const MAX_INCLUDES: usize = 256;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_NESTING: usize = 128;

pub(super) struct Property {
    pub(super) name: String,
    /// An empty `<value>` is no value: it leaves an earlier one in place.
    pub(super) value: Option<String>,
    pub(super) is_final: bool,
    pub(super) place: Place,
}

pub(super) fn read(file: &Path) -> Result<Vec<Property>> {
    let base = file.parent().unwrap_or(file);
    let mut loader = Loader { base, properties: Vec::new(), open: Vec::new(), includes: 0, stored: 0, expanded: 0 };
    loader.load(file.into())?;
    Ok(loader.properties)
}

struct Loader<'a> {
    /// Hadoop looks for every include beside the outermost file, not beside the one that names it.
    base: &'a Path,
    properties: Vec<Property>,
    /// The files that are being read, outermost first.
    open: Vec<Arc<Path>>,
    includes: usize,
    stored: usize,
    expanded: usize,
}

/// What is known of the property and the include that are being read.
#[derive(Default)]
struct Draft {
    name: Option<String>,
    value: Option<String>,
    is_final: bool,
    line: u64,
    text: String,
    missing_include: Option<PathBuf>,
    in_fallback: bool,
}

impl Loader<'_> {
    fn load(&mut self, file: Arc<Path>) -> Result<()> {
        let bytes = self.contents(&file).map_err(|error| invalid(format_args!("{}: {error}", file.display())))?;
        let text = decode(&bytes, &file)?;
        let mut reader = ParserConfig::new()
            .override_encoding(Some(xml::Encoding::Utf8))
            .ignore_invalid_encoding_declarations(true)
            .allow_multiple_root_elements(false)
            .whitespace_to_characters(true)
            .cdata_to_characters(true)
            .max_attribute_length(MAX_BYTES)
            .max_data_length(MAX_BYTES)
            .create_reader(text.as_bytes());
        self.open.push(file.clone());
        let (mut draft, mut nesting) = (Draft::default(), 0);
        loop {
            let event = reader.next().map_err(|error| invalid(format_args!("{}:{error}", file.display())))?;
            let place = Place { file: file.clone(), line: reader.position().row + 1 };
            let outcome = match event {
                XmlEvent::StartElement { .. } if nesting == MAX_NESTING => {
                    Err(invalid(format_args!("elements nest past the limit of {MAX_NESTING}")))
                }
                XmlEvent::StartElement { name, attributes, .. } => {
                    nesting += 1;
                    self.start(&name.local_name, &attributes, place.line, &mut draft)
                }
                XmlEvent::EndElement { name } => {
                    nesting -= 1;
                    self.end(&name.local_name, &file, &mut draft)
                }
                XmlEvent::Characters(text) => self.charge(text.len()).map(|()| draft.text += &text),
                XmlEvent::Doctype { syntax } if declares_external_entity(&syntax) => {
                    Err(invalid("external entities are not read; use xi:include"))
                }
                XmlEvent::EndDocument => break,
                _ => Ok(()),
            };
            outcome.map_err(|error| error.context(place))?;
        }
        self.open.pop();
        Ok(())
    }

    fn contents(&mut self, file: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stored += File::open(file)?.take((MAX_BYTES - self.stored + 1) as u64).read_to_end(&mut bytes)?;
        if self.stored > MAX_BYTES {
            return Err(io::Error::other(too_large()));
        }
        Ok(bytes)
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.expanded += bytes;
        if self.expanded > MAX_BYTES { Err(too_large()) } else { Ok(()) }
    }

    fn start(&mut self, element: &str, attributes: &[OwnedAttribute], line: u64, draft: &mut Draft) -> Result<()> {
        self.charge(element.len() + attributes.iter().map(|attribute| attribute.value.len()).sum::<usize>())?;
        let attribute = |name| attributes.iter().find(|it| it.name.local_name == name).map(|it| it.value.clone());
        match element {
            "property" => {
                draft.name = attribute("name");
                draft.value = attribute("value");
                draft.is_final = attribute("final").is_some_and(|text| text == "true");
                draft.line = line;
            }
            "name" | "value" | "final" => draft.text.clear(),
            "include" => {
                if let Some(href) = attribute("href") {
                    self.include(&href, draft)?;
                }
            }
            "fallback" => draft.in_fallback = true,
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, element: &str, file: &Arc<Path>, draft: &mut Draft) -> Result<()> {
        match element {
            "name" if !draft.text.is_empty() => draft.name = Some(value::trim(&draft.text).to_owned()),
            "value" if !draft.text.is_empty() => draft.value = Some(mem::take(&mut draft.text)),
            "final" => draft.is_final = draft.text == "true",
            "property" if !draft.in_fallback || draft.missing_include.is_some() => {
                if let Some(name) = draft.name.take() {
                    let place = Place { file: file.clone(), line: draft.line };
                    self.properties.push(Property { name, value: draft.value.take(), is_final: draft.is_final, place });
                }
            }
            "include" => {
                if let (Some(file), false) = (draft.missing_include.take(), mem::take(&mut draft.in_fallback)) {
                    return Err(invalid(format_args!(
                        "{} is missing, and its include has no fallback",
                        file.display()
                    )));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, href: &str, draft: &mut Draft) -> Result<()> {
        let file = self.base.join(path_of(href)?);
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            Err(invalid(format_args!("includes exceed the limit of {MAX_INCLUDES}")))
        } else if self.open.iter().any(|open| **open == file) {
            Err(invalid(format_args!("{} includes itself", file.display())))
        } else if self.open.len() > MAX_INCLUDE_DEPTH {
            Err(invalid(format_args!("includes nest past the limit of {MAX_INCLUDE_DEPTH}")))
        } else if file.try_exists().unwrap_or(true) {
            self.load(file.into())
        } else {
            draft.missing_include = Some(file);
            Ok(())
        }
    }
}

/// The text of a file, in the encoding that its byte order mark or else its declaration names.
fn decode(bytes: &[u8], file: &Arc<Path>) -> Result<String> {
    let fault = |line, why: String| invalid(why).context(Place { file: file.clone(), line });
    let encoding = match ParserConfig::new().ignore_invalid_encoding_declarations(true).create_reader(bytes).next() {
        Ok(XmlEvent::StartDocument { encoding, .. }) => Encoding::for_label_no_replacement(encoding.as_bytes())
            .ok_or_else(|| fault(1, format!("the encoding {encoding:?} is unknown; save the file as UTF-8")))?,
        _ => UTF_8,
    };
    let mut decoder = encoding.new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    if decoder.decode_to_string_without_replacement(bytes, &mut text, true).0 != DecoderResult::InputEmpty {
        let (line, name) = (text.matches('\n').count() as u64 + 1, decoder.encoding().name());
        return Err(fault(line, format!("this is not {name}; name the file's encoding in its XML declaration")));
    }
    Ok(text)
}

fn path_of(href: &str) -> Result<PathBuf> {
    match href.strip_prefix("file://localhost").or(href.strip_prefix("file:")) {
        Some(path) => Ok(percent_decode_str(path).decode_utf8_lossy().as_ref().into()),
        // Not "missing": Hadoop would fetch it, so its fallback would give other settings than the cluster's.
        None if href.contains(":/") => Err(invalid(format_args!("cannot include {href}: only files can be included"))),
        None => Ok(href.into()),
    }
}

/// Hadoop would read it, and the parser would leave it out without a word.
fn declares_external_entity(doctype: &str) -> bool {
    let mut declarations = doctype.split("<!ENTITY").skip(1);
    declarations
        .any(|text| matches!(text.split_whitespace().filter(|word| *word != "%").nth(1), Some("SYSTEM" | "PUBLIC")))
}

fn too_large() -> Error {
    invalid(format_args!("the settings exceed the limit of {MAX_BYTES} bytes"))
}
