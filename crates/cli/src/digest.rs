//! Short names for data, by which a later command recognizes it.

use std::io::{self, BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The first 128 bits of the SHA-256 of its JSON, in hexadecimal.
pub(crate) fn digest(data: &impl Serialize) -> Result<String> {
    let mut hasher = Hasher(Sha256::new());
    let mut buffered = BufWriter::new(&mut hasher);
    serde_json::to_writer(&mut buffered, data)?;
    buffered.flush()?;
    drop(buffered);
    Ok(hasher.0.finalize().iter().take(16).map(|byte| format!("{byte:02x}")).collect())
}

struct Hasher(Sha256);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
