//! An argument with places for an item and its fields.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use thresher::data::json;
use thresher::{Name, Value};

use crate::output::some_of;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Literal(String),
    Item,
    Field(Name),
}

#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Part>);

/// Which words in braces are fields.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    /// Those that the items have.
    pub(super) known: &'a [Name],
    /// Whether any other name is a mistake. In a script, braces have their own meanings.
    pub(super) is_strict: bool,
}

impl Fields<'_> {
    fn part(self, name: &str) -> Result<Option<Part>> {
        if name.is_empty() {
            return Ok(Some(Part::Item));
        } else if self.known.iter().any(|known| known == name) {
            return Ok(Some(Part::Field(name.into())));
        } else if !(self.is_nearly_known(name) || (self.is_strict && self.looks_like_field(name))) {
            return Ok(None);
        }
        let known = match self.known {
            [] => "they have no fields; for a table, give --format csv".to_owned(),
            known => format!("they have {}", some_of(known.iter().map(|it| format!("`{it}`")))),
        };
        bail!(
            "the items have no field or column `{name}`: {known}. `{{{{{name}}}}}` gives the braces themselves"
        )
    }

    fn is_nearly_known(self, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        let typos = usize::from(name.len() > 3 && name.chars().all(char::is_alphanumeric));
        self.known.iter().any(|known| strsim::osa_distance(&known.to_lowercase(), &name) <= typos)
    }

    fn looks_like_field(self, name: &str) -> bool {
        let is_letter = |it: char| it.is_alphanumeric() || "_-".contains(it);
        let is_joiner =
            |it: char| !self.known.is_empty() && (" .()%/#".contains(it) || !it.is_ascii());
        name.starts_with(|it: char| it.is_alphabetic() || it == '_')
            && name.chars().all(|it| is_letter(it) || is_joiner(it))
    }
}

impl Template {
    pub(super) fn parse(text: &str, fields: Fields<'_>) -> Result<Self> {
        let (mut parts, mut literal_start, mut position) = (Vec::new(), 0, 0);
        while let Some(close) = text[position..].find('}').map(|at| position + at) {
            let open = text[position..close].rfind('{').map(|at| position + at);
            position = close + 1;
            // `${HOME}` and curl's `%{http_code}` are other programs' own.
            let is_foreign = |open: usize| {
                text[..open].ends_with(['$', '%'])
                    && !fields
                        .known
                        .iter()
                        .any(|it| *it == text[open + 1..close] && fields.is_strict)
                    && (open + 1 < close || !fields.is_strict)
            };
            let Some(open) = open.filter(|open| !is_foreign(*open)) else { continue };
            let part = fields.part(&text[open + 1..close]);
            let is_doubled =
                text[literal_start..open].ends_with('{') && text[position..].starts_with('}');
            if is_doubled && !matches!(part, Ok(None)) {
                let unescaped = [&text[literal_start..open - 1], &text[open..position]].concat();
                parts.push(Part::Literal(unescaped));
                position += 1;
            } else if let Some(part) = part? {
                parts.extend([Part::Literal(text[literal_start..open].to_owned()), part]);
            } else {
                continue;
            }
            literal_start = position;
        }
        parts.push(Part::Literal(text[literal_start..].to_owned()));
        Ok(Self(parts))
    }

    pub(super) fn literal(text: &str) -> Self {
        Self(vec![Part::Literal(text.to_owned())])
    }

    pub(super) fn whole_item() -> Self {
        Self(vec![Part::Item])
    }

    pub(super) fn is_constant(&self) -> bool {
        self.0.iter().all(|part| matches!(part, Part::Literal(_)))
    }

    /// `check` sees each value that goes in.
    pub(super) fn render(
        &self,
        item: &Value,
        check: impl Fn(&[u8]) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let mut rendered = Vec::new();
        for part in &self.0 {
            let value = match part {
                Part::Literal(text) => {
                    rendered.extend(text.as_bytes());
                    continue;
                }
                Part::Item => item,
                Part::Field(name) => (item.as_map().and_then(|fields| fields.get(name)))
                    .with_context(|| format!("the item has no field `{name}`"))?,
            };
            let start = rendered.len();
            write_bare(value, &mut rendered);
            check(&rendered[start..])?;
        }
        Ok(rendered)
    }
}

/// Text and bytes as they are, and anything else as JSON.
pub(super) fn write_bare(value: &Value, into: &mut Vec<u8>) {
    match value.plain() {
        Value::Text(text) => into.extend(text.as_bytes()),
        Value::Bytes(bytes) => into.extend(&**bytes),
        other => into.extend(json::to_string(other).as_bytes()),
    }
}

#[cfg(unix)]
pub(super) fn os_string(bytes: Vec<u8>) -> OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

#[cfg(not(unix))]
pub(super) fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

#[cfg(test)]
mod tests {
    use thresher::Map;

    use super::*;

    fn render(text: &str, is_strict: bool) -> Result<String> {
        let item = Map::from_iter([("id", "007"), ("Preis (€)", "{id}")]).into();
        let known = ["id".into(), "Preis (€)".into()];
        let template = Template::parse(text, Fields { known: &known, is_strict })?;
        Ok(String::from_utf8(template.render(&item, |_| Ok(()))?)?)
    }

    #[test]
    fn only_the_item_and_its_fields_are_filled_in() {
        for (text, expected) in [
            ("/a/{id}/{Preis (€)}", "/a/007/{id}"),
            (r#"{"customer": {"id": "{id}"}}"#, r#"{"customer": {"id": "007"}}"#),
            (r#"{"id": {id}}"#, r#"{"id": 007}"#),
            ("{{id}} {{}} {{other}} {{.Id}}", "{id} {} {other} {{.Id}}"),
            (
                "${HOME} %{http_code} {print $1} a{2} ${id}",
                "${HOME} %{http_code} {print $1} a{2} $007",
            ),
        ] {
            assert_eq!(render(text, true).unwrap(), expected);
        }
    }

    #[test]
    fn an_unknown_name_is_a_mistake_except_in_a_script() {
        assert!(render("{Id}", true).unwrap_err().to_string().contains("they have `id`"));
        assert!(render("{Preis ($)} {Preis (£)}", true).is_err());
        assert!(render("echo {Id}", false).is_err() && render("{ id }", true).is_err());
        let known = Fields { known: &["name".into()], is_strict: false };
        assert!(Template::parse("echo out/{nmae}.txt", known).is_err());
        assert_eq!(render("{print} ${id}", false).unwrap(), "{print} ${id}");
    }
}
