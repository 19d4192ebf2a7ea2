//! Bytes and files.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use base64::display::Base64Display;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Map, Name};

/// Bytes. A clone shares them. As text, and so in JSON, they are Base64.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Bytes(Arc<[u8]>);

impl Bytes {
    /// Reads Base64, which may be broken into lines.
    pub fn from_base64(text: &str) -> Option<Self> {
        let joined: String = text.split_ascii_whitespace().collect();
        BASE64_STANDARD.decode(joined).ok().map(Self::from)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64Display::new(self, &BASE64_STANDARD).fmt(f)
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bytes({self})")
    }
}

/// Bytes with a name. A clone shares them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct File(Arc<Described>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Described {
    name: Name,
    media_type: Option<Name>,
    encoding: Option<Name>,
    content: Bytes,
}

impl File {
    /// A file with no media type and no encoding.
    pub fn new(name: impl Into<Name>, content: impl Into<Bytes>) -> Self {
        let (name, content) = (name.into(), content.into());
        Self(Arc::new(Described { name, media_type: None, encoding: None, content }))
    }

    /// The same with a media type, such as `application/pdf`.
    #[must_use]
    pub fn with_media_type(mut self, media_type: Option<Name>) -> Self {
        Arc::make_mut(&mut self.0).media_type = media_type;
        self
    }

    /// The same with the encoding of its text, such as `UTF-8`.
    #[must_use]
    pub fn with_encoding(mut self, encoding: Option<Name>) -> Self {
        Arc::make_mut(&mut self.0).encoding = encoding;
        self
    }

    /// Its name, as its sender gave it.
    pub fn name(&self) -> &Name {
        &self.0.name
    }

    /// Its media type, as its sender gave it.
    pub fn media_type(&self) -> Option<&Name> {
        self.0.media_type.as_ref()
    }

    /// The encoding of its text, as its sender gave it.
    pub fn encoding(&self) -> Option<&Name> {
        self.0.encoding.as_ref()
    }

    /// What is in it.
    pub fn content(&self) -> &Bytes {
        &self.0.content
    }

    /// What expressions and JSON see of it: `filename`, `base64`, and where it has them,
    /// `mimeType` and `encoding`.
    pub fn properties(&self) -> Map {
        let mut map = Map::from_iter([("filename", self.name().clone())]);
        map.insert("base64", self.content().clone());
        for (key, text) in [("mimeType", self.media_type()), ("encoding", self.encoding())] {
            if let Some(text) = text {
                map.insert(key, text.clone());
            }
        }
        map
    }

    pub(crate) fn weight(&self) -> u64 {
        let texts = [Some(self.name()), self.media_type(), self.encoding()];
        texts.into_iter().flatten().fold(self.content().len() + 8, |sum, it| sum + it.len()) as u64
    }

    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}
