use std::fmt;

use serde::{Deserialize, Serialize};

/// A language that expressions are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Thresher's own, which converts nothing by itself.
    Native,
    /// The Java Unified Expression Language of Camunda 7, Operaton, Flowable and Activiti.
    Juel,
    /// FEEL as Camunda has it.
    Feel,
    /// FEEL as DMN 1.5 defines it. It is stricter than Camunda's, and its names may have signs.
    StandardFeel,
    /// The part of XPath 1.0 that needs no XML document.
    XPath,
}

impl Language {
    /// The language that a declared name, URI or script format stands for, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let address = ["https://", "http://"].iter().find_map(|scheme| name.strip_prefix(scheme));
        match address.unwrap_or(&name).trim_start_matches("www.").trim_end_matches('/') {
            "thresher" | "gobpm:lite" => Some(Self::Native),
            "juel" | "uel" | "el" | "java.sun.com/products/jsp" => Some(Self::Juel),
            "feel" | "feel-scala" => Some(Self::Feel),
            "xpath" | "w3.org/1999/xpath" => Some(Self::XPath),
            uri if uri.starts_with("w3.org/tr/xpath") => Some(Self::XPath),
            uri if uri.starts_with("omg.org/spec/") && uri.split('/').any(|it| it == "feel") => {
                Some(Self::Feel)
            }
            _ => None,
        }
    }

    /// Whether it is a dialect of FEEL.
    pub fn is_feel(self) -> bool {
        matches!(self, Self::Feel | Self::StandardFeel)
    }

    /// The language that a text shows by itself: JUEL if it has `${` or `#{`, FEEL if it starts
    /// with `=`. A text with both is FEEL only where a quote comes before the brace.
    pub fn of_text(text: &str) -> Option<Self> {
        let juel = [text.find("${"), text.find("#{")].into_iter().flatten().min();
        let quoted = juel.is_none_or(|brace| text[..brace].contains('"'));
        if text.trim_start().starts_with('=') && quoted {
            Some(Self::Feel)
        } else {
            juel.map(|_| Self::Juel)
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Native => "native",
            Self::Juel => "JUEL",
            Self::Feel | Self::StandardFeel => "FEEL",
            Self::XPath => "XPath",
        })
    }
}
