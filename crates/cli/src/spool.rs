//! Data of any size that is written once and then read: in memory while it is small, and otherwise
//! in a temporary file that has no name.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

const RESIDENT_BYTES: usize = 4 << 20;

pub(crate) struct SpoolWriter(BufWriter<SpooledTempFile>);

impl SpoolWriter {
    pub(crate) fn new() -> Self {
        Self(BufWriter::with_capacity(1 << 16, SpooledTempFile::new(RESIDENT_BYTES)))
    }

    pub(crate) fn finish(self) -> io::Result<Spool> {
        let mut file = self.0.into_inner().map_err(|error| explained(&error.into_error()))?;
        Ok(Spool { length: file.stream_position()?, file: Mutex::new(file) })
    }
}

impl Write for SpoolWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(|error| explained(&error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(|error| explained(&error))
    }
}

fn explained(error: &io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let folder = folder.display();
    io::Error::other(format!(
        "cannot write a temporary file in {folder}: {error}; TMPDIR names another folder"
    ))
}

pub(crate) struct Spool {
    file: Mutex<SpooledTempFile>,
    length: u64,
}

impl Spool {
    pub(crate) fn len(&self) -> u64 {
        self.length
    }

    /// Each reader has its own position.
    pub(crate) fn reader(&self, position: u64) -> BufReader<SpoolReader<'_>> {
        BufReader::with_capacity(1 << 14, SpoolReader { spool: self, position })
    }

    /// As much of a span as there is.
    pub(crate) fn bytes(&self, span: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; span.end.min(self.length).saturating_sub(span.start) as usize];
        SpoolReader { spool: self, position: span.start }.read_exact(&mut bytes).map(|()| bytes)
    }
}

pub(crate) struct SpoolReader<'a> {
    spool: &'a Spool,
    position: u64,
}

impl Read for SpoolReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.spool.file.lock();
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|count| self.position += *count as u64)
    }
}
