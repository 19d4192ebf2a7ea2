//! Reads words, symbols and literals on demand. There is no pass that makes tokens, because where
//! a token ends depends on the grammar: FEEL's names have spaces, and JUEL lies within plain text.

use thresher_data_plane::{Name, Number};

use super::{Parsed, Scope};
use crate::error::excerpt;
use crate::limits::too_deep;
use crate::{Language, MAX_NESTING, ParseError, ParseErrorKind};

/// A place in a source. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) language: Language,
    pub(super) scope: &'a Scope,
    /// Whether a name here may be a key of the item that is filtered.
    pub(super) is_in_filter: bool,
    source: &'a str,
    position: usize,
    nesting: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a str, language: Language, scope: &'a Scope) -> Self {
        Self { language, scope, is_in_filter: false, source, position: 0, nesting: 0 }
    }

    fn starts_word(&self, character: char) -> bool {
        character.is_alphabetic()
            || matches!(character, '_' | '$')
            || (self.language.is_feel() && matches!(character, '?' | '\u{10000}'..='\u{EFFFF}'))
    }

    fn continues_word(&self, character: char) -> bool {
        let is_mark = matches!(character, '\u{B7}' | '\u{300}'..='\u{36F}');
        self.starts_word(character) || character.is_numeric() || is_mark
    }

    pub(super) fn position(&self) -> usize {
        self.position
    }

    /// All that is read.
    pub(super) fn before(&self) -> &'a str {
        &self.source[..self.position]
    }

    /// All that is unread, with its leading space.
    pub(super) fn rest(&self) -> &'a str {
        &self.source[self.position..]
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.position += bytes;
        taken
    }

    /// Where the next token starts.
    pub(super) fn offset(&mut self) -> usize {
        self.upcoming();
        self.position
    }

    /// Skips space and comments, and shows what follows.
    pub(super) fn upcoming(&mut self) -> &'a str {
        loop {
            let rest =
                self.rest().trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            self.position = self.source.len() - rest.len();
            let comment = match rest.as_bytes() {
                _ if !self.language.is_feel() => None,
                [b'/', b'/', ..] => Some(rest.find('\n').unwrap_or(rest.len())),
                [b'/', b'*', ..] => rest[2..].find("*/").map(|end| end + 4),
                _ => None,
            };
            match comment {
                Some(length) => self.position += length,
                None => return rest,
            }
        }
    }

    pub(super) fn at_end(&mut self) -> bool {
        self.upcoming().is_empty()
    }

    /// Whether a symbol or a whole word is next.
    pub(super) fn sees(&mut self, token: &str) -> bool {
        self.upcoming().strip_prefix(token).is_some_and(|after| {
            let continues_word = |character| self.continues_word(character);
            !(token.ends_with(continues_word) && after.starts_with(continues_word))
        })
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.position += if seen { token.len() } else { 0 };
        seen
    }

    /// Reads all of the tokens, or none.
    pub(super) fn eat_all(&mut self, tokens: &[&str]) -> bool {
        self.attempt(|ahead| tokens.iter().all(|token| ahead.eat(token)).then_some(())).is_some()
    }

    /// Moves on only where `read` finds something.
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub(super) fn expected(&mut self, wanted: &str) -> ParseError {
        let found = match self.upcoming().split_whitespace().next() {
            Some(token) => format!("found `{}`", excerpt(token)),
            None => "the expression ends".to_owned(),
        };
        let place = self.source[..self.position].chars().count() + 1;
        let message = format!("expected {wanted} at character {place}, but {found}");
        ParseError::syntax(self.position, message)
    }

    /// Every recursion of a grammar passes through here, which bounds the depth of the tree.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting > MAX_NESTING {
            return Err(ParseError::new(ParseErrorKind::Limit, self.offset(), too_deep()));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Reads items with commas between them, up to and including `close`.
    pub(super) fn separated<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.sees(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    pub(super) fn word(&mut self) -> Option<&'a str> {
        let rest = self.upcoming();
        rest.starts_with(|first| self.starts_word(first)).then(|| self.name_part())?
    }

    /// A run of letters and digits, or any one other character.
    pub(super) fn name_part(&mut self) -> Option<&'a str> {
        let rest = self.upcoming();
        let end = rest.find(|it| !self.continues_word(it)).unwrap_or(rest.len());
        Some(self.take(end.max(rest.chars().next()?.len_utf8())))
    }

    /// A name in backticks, which may hold any other character.
    pub(super) fn quoted_name(&mut self) -> Parsed<Option<Name>> {
        if self.sees("`") { self.quoted('`', false).map(Some) } else { Ok(None) }
    }

    pub(super) fn number(&mut self) -> Parsed<Option<Number>> {
        let rest = self.upcoming().as_bytes();
        let digits =
            |from: usize| rest.iter().skip(from).take_while(|it| it.is_ascii_digit()).count();
        let mut end = digits(0);
        if rest.get(end) == Some(&b'.') && digits(end + 1) > 0 {
            end += 1 + digits(end + 1);
        }
        if end == 0 {
            return Ok(None);
        }
        if matches!(rest.get(end), Some(b'e' | b'E')) {
            let exponent = end + 1 + usize::from(matches!(rest.get(end + 1), Some(b'+' | b'-')));
            end = if digits(exponent) > 0 { exponent + digits(exponent) } else { end };
        }
        let (offset, literal) = (self.position, self.take(end));
        literal.parse::<Number>().map(Some).map_err(|it| ParseError::syntax(offset, it.to_string()))
    }

    pub(super) fn text(&mut self) -> Parsed<Option<Name>> {
        match self.upcoming().chars().next() {
            Some(quote @ ('"' | '\'')) => {
                self.quoted(quote, self.language != Language::XPath).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn quoted(&mut self, quote: char, escapes: bool) -> Parsed<Name> {
        let (start, mut text) = (self.position, String::new());
        self.take(1);
        while let Some(end) = self.rest().find(|c| c == quote || (escapes && c == '\\')) {
            text.push_str(self.take(end));
            if self.take(1) != "\\" {
                return Ok(text.into());
            }
            // An unknown escape keeps its backslash, so that patterns such as "\d+" read well.
            text.push(self.attempt(Self::escape).unwrap_or('\\'));
        }
        let message = format!("the quote {} is never closed", excerpt(&self.source[start..]));
        Err(ParseError::syntax(start, message))
    }

    fn escape(&mut self) -> Option<char> {
        let letter = self.rest().chars().next()?;
        self.take(letter.len_utf8());
        match letter {
            '"' | '\'' | '\\' => Some(letter),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'U' => char::from_u32(self.hexadecimal(6)?),
            'u' => self.utf16(),
            _ => None,
        }
    }

    fn utf16(&mut self) -> Option<char> {
        let first = self.hexadecimal(4)?;
        char::from_u32(first).or_else(|| {
            self.rest().starts_with("\\u").then(|| self.take(2))?;
            let units = [first.try_into().ok()?, self.hexadecimal(4)?.try_into().ok()?];
            char::decode_utf16(units).next()?.ok()
        })
    }

    fn hexadecimal(&mut self, digits: usize) -> Option<u32> {
        self.rest().get(..digits).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        u32::from_str_radix(self.take(digits), 16).ok()
    }
}
