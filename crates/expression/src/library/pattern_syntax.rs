//! The patterns of Java and of XPath, rewritten in the syntax of the `regex` crates.

use crate::Language;

/// Java's classes, which know only ASCII, and the blocks that both it and XPath name.
const CLASSES: [(&str, &str); 18] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("Alpha", "a-zA-Z"),
    ("Digit", "0-9"),
    ("Alnum", "a-zA-Z0-9"),
    ("Punct", "[:punct:]"),
    ("Graph", "[:graph:]"),
    ("Print", "[:print:]"),
    ("Blank", "[:blank:]"),
    ("Cntrl", "[:cntrl:]"),
    ("XDigit", "[:xdigit:]"),
    ("Space", "[:space:]"),
    ("IsBasicLatin", r"\x00-\x7F"),
    ("InBasicLatin", r"\x00-\x7F"),
    ("IsLatin-1Supplement", r"\x80-\xFF"),
    ("InLatin-1Supplement", r"\x80-\xFF"),
    ("IsLatinExtended-A", r"\x{100}-\x{17F}"),
    ("InLatinExtended-A", r"\x{100}-\x{17F}"),
];

/// Standard FEEL has XPath's patterns, and the other languages have Java's. `None` for a name of a
/// class with a space in it, which neither has.
pub(super) fn translate(language: Language, pattern: &str) -> Option<String> {
    let is_xpath = language == Language::StandardFeel;
    let (mut rest, mut written, mut classes) = (pattern, String::new(), 0_usize);
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' => escape(is_xpath, &mut rest, &mut written)?,
            '-' if is_xpath && classes > 0 && rest.starts_with('[') => written.push_str("--"),
            other => {
                classes =
                    (classes + usize::from(other == '[')).saturating_sub((other == ']').into());
                written.push(other);
            }
        }
    }
    Some(written)
}

fn take(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

fn escape(is_xpath: bool, rest: &mut &str, written: &mut String) -> Option<()> {
    let Some(letter) = take(rest) else {
        written.push('\\');
        return Some(());
    };
    let class = |members: &str| {
        format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })
    };
    match letter {
        'd' | 'D' if !is_xpath => written.push_str(&class("0-9")),
        'w' | 'W' if !is_xpath => written.push_str(&class("a-zA-Z0-9_")),
        's' | 'S' => written.push_str(&class("[:space:]")),
        '<' | '>' => written.push(letter),
        'Q' => {
            let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            written.push_str(&regex_syntax::escape(quoted));
            *rest = after;
        }
        'p' | 'P' if rest.starts_with('{') => {
            let (name, after) =
                rest[1..].split_once('}').filter(|(name, _)| !name.contains(' '))?;
            match CLASSES.iter().find(|(known, _)| *known == name) {
                Some((_, members)) => written.push_str(&class(members)),
                None => written.push_str(&format!(r"\{letter}{{{name}}}")),
            }
            *rest = after;
        }
        _ => written.extend(['\\', letter]),
    }
    Some(())
}

/// What XPath's flag `x` does: it drops the white space that is outside of classes.
pub(super) fn without_spaces(pattern: &str) -> String {
    let (mut is_in_class, mut is_escaped) = (false, false);
    let is_kept = |next: &char| {
        if next.is_ascii_whitespace() && !is_in_class {
            return false;
        }
        if !is_escaped && matches!(next, '[' | ']') {
            is_in_class = *next == '[';
        }
        is_escaped = !is_escaped && *next == '\\';
        true
    };
    pattern.chars().filter(is_kept).collect()
}
