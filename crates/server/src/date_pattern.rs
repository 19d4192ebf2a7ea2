//! Dates as the forms of Camunda 7 and its relatives write them.

use jiff::fmt::strtime;
use thresher::data::Time;

/// What those engines assume where a field names no pattern.
pub(crate) const DEFAULT: &str = "dd/MM/yyyy";

/// Reads a date by a pattern of Java's `SimpleDateFormat`.
pub(crate) fn parse(pattern: &str, text: &str) -> Option<Time> {
    let parts = strtime::parse(to_strftime(pattern)?, text).ok()?;
    match (parts.offset(), parts.hour()) {
        (Some(offset), _) => Some(Time::from(parts.to_datetime().ok()?).at_offset(offset)),
        (None, Some(_)) => parts.to_datetime().ok().map(Time::from),
        (None, None) => parts.to_date().ok().map(Time::from),
    }
}

fn to_strftime(pattern: &str) -> Option<String> {
    let (mut format, mut is_quoted) = (String::new(), false);
    let characters: Vec<_> = pattern.chars().collect();
    for run in characters.chunk_by(|one, next| one == next && one.is_ascii_alphabetic()) {
        match (run[0], run.len()) {
            ('\'', _) => is_quoted = !is_quoted,
            ('%', _) => format.push_str("%%"),
            (letter, _) if is_quoted || !letter.is_ascii_alphabetic() => format.extend(run),
            field => format.push_str(match field {
                ('y', 2) => "%y",
                ('y', _) => "%Y",
                ('M', ..=2) => "%m",
                ('M', 3) => "%b",
                ('M', _) => "%B",
                ('d', _) => "%d",
                ('H', _) => "%H",
                ('h', _) if pattern.contains('a') => "%I",
                // Models often have `hh:mm` alone, which Java's lenient parser reads as 24 hours.
                ('h', _) => "%H",
                ('a', _) => "%p",
                ('m', _) => "%M",
                ('s', _) => "%S",
                ('S', _) => "%f",
                ('Z', _) => "%z",
                ('X', _) => "%:z",
                _ => return None,
            }),
        }
    }
    Some(format)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_read_by_its_pattern() {
        let read = |pattern, text| parse(pattern, text).map(|time| time.to_string());
        assert_eq!(read(DEFAULT, "02/01/2027").unwrap(), "2027-01-02");
        assert_eq!(read("MM-dd-yyyy hh:mm", "02-01-2027 17:30").unwrap(), "2027-02-01T17:30:00");
        assert_eq!(read("d MMM yy 'at' h a", "2 Jan 27 at 5 PM").unwrap(), "2027-01-02T17:00:00");
        assert_eq!(read(DEFAULT, "01/31/2027"), None);
    }
}
