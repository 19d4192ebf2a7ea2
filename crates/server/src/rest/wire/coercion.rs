//! What Jackson accepts in a body, and Camunda's clients have therefore come to send.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Reads a scalar that may come as another kind: a number or a boolean as text or for text, and a
/// fraction for a whole number.
pub(in crate::rest) fn coerced<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<T, D::Error> {
    let raw = <&RawValue>::deserialize(from)?.get();
    serde_json::from_str(raw).or_else(|error| {
        let unquoted = serde_json::from_str::<String>(raw).ok();
        let word = unquoted.as_deref().map_or(raw, str::trim).to_ascii_lowercase();
        let is_scalar = !raw.starts_with(['[', '{']) && word != "null";
        let as_text = format!("\"{raw}\"");
        let whole = word.parse::<f64>().map(|number| number.trunc().to_string());
        let spellings = [Some(as_text), Some(word), whole.ok()].into_iter().flatten();
        let mut values =
            spellings.filter(|_| is_scalar).filter_map(|it| serde_json::from_str(&it).ok());
        values.next().ok_or_else(|| {
            // The place is that within the scalar, and the body's own follows.
            let message = error.to_string();
            Error::custom(message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
        })
    })
}

/// The JSON text with U+FFFD for each half of a surrogate pair, if it has one. JavaScript and Java
/// leave those where they cut a message short.
pub(super) fn without_lone_surrogates(text: &[u8]) -> Option<Vec<u8>> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let (mut mended, mut position) = (None, 0);
    while let Some(offset) =
        text.get(position..).and_then(|it| it.iter().position(|byte| *byte == b'\\'))
    {
        position += offset;
        position += match (unit(position), unit(position + 6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            (Some(0xD800..0xE000), _) => {
                let mended = mended.get_or_insert_with(|| text.to_vec());
                mended[position..position + 6].copy_from_slice(br"\uFFFD");
                6
            }
            _ => 2,
        };
    }
    mended
}
