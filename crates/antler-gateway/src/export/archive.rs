//! Streams a zip archive in chunks, so that it is never stored whole in memory or on disk, and a slow reader does not
//! block a thread.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::SystemTime;

use antler_sandbox::Workspace;
use futures::Stream;
use parking_lot::Mutex;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{DateTime, ZipWriter};

use crate::error::Result;

const CHUNK_BYTES: u64 = 1 << 20;
/// A file above this size uses the ZIP64 format. The threshold is below 4 GiB because compression can enlarge a file.
const LARGE_FILE_BYTES: u64 = 3 << 30;

/// Streams an archive of `documents`, which are (name, text) pairs, and of the files at `paths`. `name_of` maps a path
/// to its name in the archive. Files that cannot be opened are listed in `left-out.txt`, with the reason.
pub(super) fn stream(
    documents: Vec<(&'static str, String)>,
    files: Workspace,
    paths: Vec<String>,
    name_of: impl Fn(&str) -> String,
) -> impl Stream<Item = Result<Vec<u8>>> {
    async_stream::try_stream! {
        let archive = Archive::new();
        for (name, text) in documents {
            yield archive.add_text(name, text).await?;
        }
        let mut left_out = String::new();
        for path in paths {
            let file = match files.open(&path).await {
                Ok(file) => file,
                Err(error) => {
                    left_out += &format!("{error}\n");
                    continue;
                }
            };
            let name = name_of(&path);
            let options = file_options(file.modified).large_file(file.size > LARGE_FILE_BYTES);
            let content = Arc::new(file.file);
            let source = content.clone();
            yield archive.write_with(move |zip| {
                let mode = source.metadata()?.permissions().mode();
                Ok(zip.start_file(name, options.unix_permissions(mode))?)
            }).await?;
            // Copy only as many bytes as the file had when it was opened, because a command may still be appending to
            // it.
            for offset in (0..file.size).step_by(CHUNK_BYTES as usize) {
                let mut chunk = content.clone().take(CHUNK_BYTES.min(file.size - offset));
                yield archive.write_with(move |zip| io::copy(&mut chunk, zip).map(drop)).await?;
            }
        }
        if !left_out.is_empty() {
            yield archive.add_text("left-out.txt", left_out).await?;
        }
        yield archive.finish().await?;
    }
}

type Zip = ZipWriter<StreamWriter<Output>>;

struct Archive {
    zip: Arc<Mutex<Zip>>,
    output: Output,
}

/// The bytes that have been written and not yet sent.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Archive {
    fn new() -> Self {
        let output = Output::default();
        Self {
            zip: Arc::new(Mutex::new(ZipWriter::new_stream(output.clone()))),
            output,
        }
    }

    /// Runs `write` on a blocking thread, and returns the bytes that it added to the archive.
    async fn write_with(&self, write: impl FnOnce(&mut Zip) -> io::Result<()> + Send + 'static) -> Result<Vec<u8>> {
        let zip = self.zip.clone();
        tokio::task::spawn_blocking(move || write(&mut zip.lock())).await??;
        Ok(std::mem::take(&mut self.output.0.lock()))
    }

    async fn add_text(&self, name: &'static str, text: String) -> Result<Vec<u8>> {
        self.write_with(move |zip| {
            zip.start_file(name, file_options(SystemTime::now()))?;
            zip.write_all(text.as_bytes())
        })
        .await
    }

    async fn finish(self) -> Result<Vec<u8>> {
        self.write_with(|zip| {
            // `ZipWriter::finish` consumes the writer, so an unused writer takes its place in the mutex.
            let written = std::mem::replace(zip, ZipWriter::new_stream(Output::default()));
            Ok(written.finish().map(drop)?)
        })
        .await
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn file_options(modified: SystemTime) -> SimpleFileOptions {
    SimpleFileOptions::default().last_modified_time(zip_time(modified).unwrap_or_default())
}

/// Converts `time` to a zip timestamp in UTC, because the format has no time zones. Returns `None` outside the format's
/// range, 1980 to 2107.
fn zip_time(time: SystemTime) -> Option<DateTime> {
    let time = jiff::tz::Offset::UTC.to_datetime(time.try_into().ok()?);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i8::unsigned_abs);
    DateTime::from_date_and_time(time.year().try_into().ok()?, month, day, hour, minute, second).ok()
}
