//! Runs conversions, in a child process or in this one, with a concurrency limit and a timeout for each.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use url::Url;

use crate::job::{self, ConversionError};
use crate::{Page, PdfPage};

const MAX_CONCURRENT: usize = 2;
const MAX_OUTPUT_MIB: u64 = 32;
const MAX_REASON_BYTES: u64 = 1000;

/// Runs conversions. Documents and web pages have separate queues, so that a batch of uploads does not delay a page
/// fetch.
pub struct Converter {
    /// The program and the arguments that start a child process, or `None` to convert in this process.
    child: Option<(PathBuf, Vec<OsString>)>,
    documents: Arc<Semaphore>,
    pages: Arc<Semaphore>,
}

impl Converter {
    /// Converts in a child process. When it is started with `arguments`, `program` must call
    /// [`run_as_child`](crate::run_as_child).
    pub fn in_child(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            child: Some((program.into(), arguments.into_iter().map(Into::into).collect())),
            ..Self::in_process()
        }
    }

    /// Converts in this process, for an application that has no executable to start as a child. Memory is not limited,
    /// and a conversion keeps running after its timeout has been reported.
    pub fn in_process() -> Self {
        let queue = || Arc::new(Semaphore::new(MAX_CONCURRENT));
        Self {
            child: None,
            documents: queue(),
            pages: queue(),
        }
    }

    /// Converts a PDF, Word, Excel or PowerPoint file, detected by its content. Time in the queue counts toward
    /// `timeout`.
    pub async fn document(&self, content: impl AsyncRead, timeout: Duration) -> Result<String, ConversionError> {
        self.run(
            &self.documents,
            job::header_line(None).as_bytes().chain(content),
            timeout,
        )
        .await
    }

    /// Renders one page of a PDF as SVG. `number` counts from 1. The job shares the queue of document conversions.
    pub async fn pdf_page(
        &self,
        content: impl AsyncRead,
        number: NonZeroUsize,
        timeout: Duration,
    ) -> Result<PdfPage, ConversionError> {
        let header = format!("{number}\n");
        let job = header.as_bytes().chain(content);
        PdfPage::decode(&self.run(&self.documents, job, timeout).await?)
    }

    /// Converts the article in `html`, or the whole page if it has no article. Links are resolved against `url`.
    pub async fn page(&self, url: &Url, html: &str, timeout: Duration) -> Result<Page, ConversionError> {
        let encoded = self
            .run(
                &self.pages,
                job::header_line(Some(url)).as_bytes().chain(html.as_bytes()),
                timeout,
            )
            .await?;
        Ok(Page::decode(&encoded))
    }

    async fn run(
        &self,
        queue: &Arc<Semaphore>,
        job: impl AsyncRead,
        timeout: Duration,
    ) -> Result<String, ConversionError> {
        let work = async {
            let permit = queue.clone().acquire_owned().await;
            if let Some((program, arguments)) = &self.child {
                return run_child(Command::new(program).args(arguments), job).await;
            }
            let mut input = Vec::new();
            pin!(job).read_to_end(&mut input).await?;
            let convert = move || {
                let _permit = permit;
                job::run(&input)
            };
            tokio::task::spawn_blocking(convert)
                .await
                .map_err(ConversionError::failed)?
        };
        tokio::time::timeout(timeout, work)
            .await
            .map_err(|_| ConversionError::TimedOut(timeout))?
    }
}

/// Sends `job` to a child process and returns its output. Dropping the future kills the child.
async fn run_child(command: &mut Command, job: impl AsyncRead) -> Result<String, ConversionError> {
    command.env_clear().current_dir("/").kill_on_drop(true);
    // Keeps the gigabyte that mimalloc reserves at startup from counting against the child's memory limit. The same
    // option is set at build time in .cargo/config.toml, but `cargo install --git` does not read that file.
    command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let stdout = child.stdout.take().expect("stdout is piped");
    let mut stderr = child.stderr.take().expect("stderr is piped");

    let send = async move {
        match tokio::io::copy(&mut pin!(job), &mut stdin).await {
            // A broken pipe is ignored, because the child's exit status explains why it stopped reading.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    };
    let receive = async {
        let mut limited = stdout.take(MAX_OUTPUT_MIB << 20);
        let mut output = Vec::new();
        limited.read_to_end(&mut output).await?;
        match limited.limit() {
            0 => Err(ConversionError::Failed(format!(
                "its text is over {MAX_OUTPUT_MIB} MiB"
            ))),
            _ => Ok(output),
        }
    };
    let read_stderr = async {
        let mut reason = Vec::new();
        (&mut stderr).take(MAX_REASON_BYTES).read_to_end(&mut reason).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        Ok(reason)
    };
    let ((), output, reason) = tokio::try_join!(send, receive, read_stderr)?;

    let status = child.wait().await?;
    let reason = String::from_utf8_lossy(&reason);
    match status.code() {
        Some(0) => String::from_utf8(output).map_err(ConversionError::failed),
        Some(1) => Err(ConversionError::failed(reason.trim())),
        _ => Err(ConversionError::Failed(format!(
            "the converter ended with {status}: {}",
            reason.trim()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);

    fn shell(script: &str) -> Converter {
        Converter::in_child("/bin/sh", ["-c", script])
    }

    #[tokio::test]
    async fn the_child_inherits_no_variables() {
        let variables = shell("export").document(&b""[..], TIMEOUT).await.unwrap();
        assert!(!variables.contains("CARGO"), "{variables}");
    }

    #[tokio::test]
    async fn a_child_failure_is_reported_with_its_cause() {
        let unread = vec![0; 1 << 20];
        for (script, reason) in [
            ("echo torn >&2; exit 1", "torn"),
            ("echo half; kill -9 $$", "SIGKILL"),
            ("exec yes", "over 32 MiB"),
        ] {
            let error = shell(script).document(&unread[..], TIMEOUT).await.unwrap_err();
            assert!(error.to_string().contains(reason), "{script}: {error}");
        }
    }

    #[tokio::test]
    async fn the_timeout_covers_the_conversion_and_the_queue() {
        let short_timeout = Duration::from_millis(50);
        assert!(matches!(
            shell("exec sleep 600").document(&b""[..], short_timeout).await,
            Err(ConversionError::TimedOut(_))
        ));

        let busy = shell("echo title");
        let _permits = busy.documents.acquire_many(MAX_CONCURRENT as u32).await.unwrap();
        assert!(matches!(
            busy.document(&b""[..], short_timeout).await,
            Err(ConversionError::TimedOut(_))
        ));
        assert_eq!(
            busy.page(&"http://a.test".parse().unwrap(), "", TIMEOUT)
                .await
                .unwrap()
                .title,
            "title"
        );
    }

    #[tokio::test]
    async fn conversion_works_without_a_child_process() {
        let url = "http://a.test/b/".parse().unwrap();
        let html = "<title>Elk</title><p><a href=c>More</a>";
        let page = Converter::in_process().page(&url, html, TIMEOUT).await.unwrap();
        assert_eq!(
            (page.title.as_str(), page.markdown.as_str()),
            ("Elk", "[More](http://a.test/b/c)")
        );
    }
}
