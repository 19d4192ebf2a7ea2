//! libpq's password file, `.pgpass`: lines of `host:port:database:user:password`.

use std::{fs, io};

use super::parameters::File;

/// The password on the first line that matches a host, a port, a database and a user.
pub(super) fn look_up(file: &File, login: [&str; 4]) -> Result<Option<Vec<u8>>, String> {
    let text = match fs::read(&file.path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| file.refusal(error))?,
    };
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if fs::metadata(&file.path).map_err(|error| file.refusal(error))?.mode() & 0o077 != 0 {
            return Err(file.refusal("others may read it, so it is ignored; run `chmod 600` on it"));
        }
    }
    Ok(text.split(|byte| *byte == b'\n').find_map(|line| password_on(line, login)))
}

fn password_on(line: &[u8], login: [&str; 4]) -> Option<Vec<u8>> {
    let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
    if rest.starts_with(b"#") {
        return None;
    }
    for wanted in login {
        rest = match (rest.strip_prefix(b"*:"), field(rest)) {
            (Some(after), _) => after,
            (None, (value, after)) if value == wanted.as_bytes() => after?,
            _ => return None,
        };
    }
    Some(field(rest).0)
}

/// The first field without its backslashes, and what follows its colon.
fn field(text: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut value, mut bytes) = (Vec::new(), text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (value, Some(bytes.as_slice())),
            b'\\' => value.push(*bytes.next().unwrap_or(byte)),
            _ => value.push(*byte),
        }
    }
    (value, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_wildcards_and_escapes() {
        for (line, password) in [
            (r"\:\:1:5432:orders:ann:a\:b\\c", Some(r"a:b\c")),
            ("*:*:*:*:one:two\r", Some("one")),
            ("*:*:*:bob:one", None),
            (r"\*:*:*:*:one", None),
            ("*:*:*:ann", None),
            ("#*:*:*:*:one", None),
        ] {
            let found = password_on(line.as_bytes(), ["::1", "5432", "orders", "ann"]);
            assert_eq!(found.as_deref(), password.map(str::as_bytes), "{line}");
        }
    }
}
