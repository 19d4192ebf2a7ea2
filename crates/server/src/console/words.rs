//! Numbers, times and values as people read them.

use std::fmt::{self, Write};

use maud::{Markup, html};
use thresher::Timestamp;
use thresher::data::{Time, Zone};

/// With commas between the thousands.
pub(super) fn number(number: u64) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// "1 incident", "1,200 incidents".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and c"; past `shown` of them, "a, b, c and 7 more".
pub(super) fn listed(names: &[String], total: u64, shown: usize) -> String {
    let mut names = names[..names.len().min(shown)].to_vec();
    let others = total.saturating_sub(names.len() as u64);
    names.extend((others > 0).then(|| format!("{} more", number(others))));
    match names.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => names.concat(),
    }
}

/// In its two largest units.
pub(super) fn span(seconds: u64) -> String {
    let pair = |large: u64, unit: &str, small: u64, part: &str| match small {
        0 => format!("{} {unit}", number(large)),
        _ => format!("{} {unit} {small} {part}", number(large)),
    };
    match seconds {
        0..60 => format!("{seconds} s"),
        60..3600 => pair(seconds / 60, "min", seconds % 60, "s"),
        3600..86_400 => pair(seconds / 3600, "h", seconds % 3600 / 60, "min"),
        _ => pair(seconds / 86_400, "d", seconds % 86_400 / 3600, "h"),
    }
}

pub(super) fn between(start: Timestamp, end: Timestamp) -> String {
    match end.duration_since(start).as_secs() {
        ..=0 => "under 1 s".to_owned(),
        seconds => span(seconds.unsigned_abs()),
    }
}

pub(super) fn clock(at: Timestamp, zone: Zone) -> String {
    zone.rules().to_datetime(at).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// "5 min ago" or "in 2 days", with the exact time in the zone of `now` as its tooltip.
pub(super) fn relative(at: Timestamp, now: Time) -> Markup {
    let (zone, now) = (now.zone().unwrap_or_default(), now.timestamp());
    let seconds = now.duration_since(at).as_secs().unsigned_abs();
    let distance = match seconds {
        0..3600 => format!("{} min", seconds / 60),
        3600..86_400 => format!("{} h", seconds / 3600),
        _ => counted(seconds / 86_400, "day"),
    };
    html! {
        time datetime=(at) title={ (clock(at, zone)) " " (zone) } {
            @if seconds < 60 { @if at <= now { "just now" } @else { "within a minute" } }
            @else if at < now { (distance) " ago" }
            @else { "in " (distance) }
        }
    }
}

/// [`relative`], with the time beside it, for what is due and for screens that cannot hover.
pub(super) fn exact(at: Timestamp, now: Time) -> Markup {
    let zone = now.zone().unwrap_or_default();
    html! { (relative(at, now)) " (" (zone.rules().to_datetime(at).strftime("%Y-%m-%d %H:%M")) " " (zone) ")" }
}

/// An engine's message, with a capital and a full stop.
pub(super) fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    let stop = (!message.is_empty() && !message.ends_with(['.', '…'])).then_some('.');
    first.chain(letters).chain(stop).collect()
}

/// What stands between two backticks is code.
pub(super) fn prose(text: &str) -> Markup {
    let paired = text.matches('`').count() / 2 * 2;
    html! {
        @for (index, part) in text.splitn(paired + 1, '`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// At most `limit` characters, and "…" where there are more. What is cut off is never formatted,
/// so a list of millions costs no more than a short one.
pub(super) fn abridged(whole: impl fmt::Display, limit: usize) -> String {
    struct Head {
        text: String,
        room: usize,
    }

    impl Write for Head {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            for letter in part.chars() {
                self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
                self.text.push(letter);
            }
            Ok(())
        }
    }

    let mut head = Head { text: String::new(), room: limit };
    if write!(head, "{whole}").is_err() {
        head.text.push('…');
    }
    head.text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_have_two_units_at_most() {
        let shown = [0, 59, 60, 61, 3599, 3660, 86_400, 90_061].map(span);
        assert_eq!(
            shown,
            ["0 s", "59 s", "1 min", "1 min 1 s", "59 min 59 s", "1 h 1 min", "1 d", "1 d 1 h"]
        );
    }

    #[test]
    fn text_is_cut_between_characters_and_only_where_it_is_longer() {
        assert_eq!([abridged("añø", 3), abridged("añøs", 3)], ["añø", "añø…"]);
    }

    #[test]
    fn a_backtick_without_a_partner_stays() {
        assert_eq!(prose("`<a>` or `b").into_string(), "<code>&lt;a&gt;</code> or `b");
    }

    #[test]
    fn a_long_list_ends_in_a_count() {
        let names = ["a", "b", "c"].map(String::from);
        let shown = [listed(&names[..1], 1, 2), listed(&names, 3, 3), listed(&names, 1002, 2)];
        assert_eq!(shown, ["a", "a, b and c", "a, b and 1,000 more"]);
    }
}
