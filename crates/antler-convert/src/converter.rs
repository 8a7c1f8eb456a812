//! The parent's side: a few conversions at a time, each with a deadline.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use url::Url;

use crate::Page;
use crate::job::{self, ConversionError};

const AT_ONCE: usize = 2;
const MAX_MARKDOWN_MIB: u64 = 32;
const MAX_REASON_BYTES: u64 = 1000;

/// Documents and pages queue apart, so that a batch of uploads holds up nobody's reading.
pub struct Converter {
    child: Option<(PathBuf, Vec<OsString>)>,
    documents: Arc<Semaphore>,
    pages: Arc<Semaphore>,
}

impl Converter {
    /// Runs `program`, which with these `arguments` must call [`run_as_child`](crate::run_as_child).
    pub fn in_child(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { child: Some((program.into(), arguments.into_iter().map(Into::into).collect())), ..Self::in_process() }
    }

    /// For a host that has no program to run. Nothing limits the memory, and a deadline ends the wait but not the work.
    pub fn in_process() -> Self {
        let queue = || Arc::new(Semaphore::new(AT_ONCE));
        Self { child: None, documents: queue(), pages: queue() }
    }

    /// A PDF, Word, Excel or PowerPoint file, told apart by content. The wait for a turn counts toward `patience`.
    pub async fn document(&self, content: impl AsyncRead, patience: Duration) -> Result<String, ConversionError> {
        self.run(&self.documents, job::first_line(None).as_bytes().chain(content), patience).await
    }

    /// The article in `html`, or all of its text if it holds none. Links are resolved against `url`.
    pub async fn page(&self, url: &Url, html: &str, patience: Duration) -> Result<Page, ConversionError> {
        let encoded =
            self.run(&self.pages, job::first_line(Some(url)).as_bytes().chain(html.as_bytes()), patience).await?;
        Ok(Page::decode(&encoded))
    }

    async fn run(
        &self,
        queue: &Arc<Semaphore>,
        job: impl AsyncRead,
        patience: Duration,
    ) -> Result<String, ConversionError> {
        let work = async {
            let turn = queue.clone().acquire_owned().await;
            if let Some((program, arguments)) = &self.child {
                return exchange(Command::new(program).args(arguments), job).await;
            }
            let mut input = Vec::new();
            pin!(job).read_to_end(&mut input).await?;
            let convert = move || {
                let _turn = turn;
                job::run(&input)
            };
            tokio::task::spawn_blocking(convert).await.map_err(ConversionError::failed)?
        };
        tokio::time::timeout(patience, work).await.map_err(|_| ConversionError::TimedOut(patience))?
    }
}

/// Dropping the future kills the child.
async fn exchange(command: &mut Command, job: impl AsyncRead) -> Result<String, ConversionError> {
    // A thread for each core of a large machine would spend the child's memory on stacks.
    command.env_clear().env("RAYON_NUM_THREADS", "2").current_dir("/").kill_on_drop(true);
    // As in .cargo/config.toml, which `cargo install --git` does not read.
    command.env("MIMALLOC_ARENA_EAGER_COMMIT", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.expect("all three are piped");

    let send = async move {
        match tokio::io::copy(&mut pin!(job), &mut stdin).await {
            // The child's exit says why it stopped reading.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    };
    let receive = async {
        let (mut limited, mut markdown) = (stdout.take(MAX_MARKDOWN_MIB << 20), Vec::new());
        limited.read_to_end(&mut markdown).await?;
        match limited.limit() {
            0 => Err(ConversionError::Failed(format!("its text is over {MAX_MARKDOWN_MIB} MiB"))),
            _ => Ok(markdown),
        }
    };
    let listen = async {
        let mut reason = Vec::new();
        (&mut stderr).take(MAX_REASON_BYTES).read_to_end(&mut reason).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
        Ok(reason)
    };
    let ((), markdown, reason) = tokio::try_join!(send, receive, listen)?;

    let (status, reason) = (child.wait().await?, String::from_utf8_lossy(&reason));
    match status.code() {
        Some(0) => String::from_utf8(markdown).map_err(ConversionError::failed),
        Some(1) => Err(ConversionError::failed(reason.trim())),
        _ => Err(ConversionError::Failed(format!("the converter ended with {status}: {}", reason.trim()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn shell(script: &str) -> Converter {
        Converter::in_child("/bin/sh", ["-c", script])
    }

    #[tokio::test]
    async fn the_child_inherits_no_variables() {
        let variables = shell("export").document(&b""[..], PATIENCE).await.unwrap();
        assert!(!variables.contains("CARGO"), "{variables}");
    }

    #[tokio::test]
    async fn a_child_that_misbehaves_is_an_error_that_says_how() {
        let unread = vec![0; 1 << 20];
        for (script, reason) in
            [("echo torn >&2; exit 1", "torn"), ("echo half; kill -9 $$", "SIGKILL"), ("exec yes", "over 32 MiB")]
        {
            let error = shell(script).document(&unread[..], PATIENCE).await.unwrap_err();
            assert!(error.to_string().contains(reason), "{script}: {error}");
        }
    }

    #[tokio::test]
    async fn the_deadline_covers_the_work_and_the_wait_for_a_turn() {
        let brief = Duration::from_millis(50);
        assert!(matches!(shell("exec sleep 600").document(&b""[..], brief).await, Err(ConversionError::TimedOut(_))));

        let busy = shell("echo title");
        let _turns = busy.documents.acquire_many(AT_ONCE as u32).await.unwrap();
        assert!(matches!(busy.document(&b""[..], brief).await, Err(ConversionError::TimedOut(_))));
        assert_eq!(busy.page(&"http://a.test".parse().unwrap(), "", PATIENCE).await.unwrap().title, "title");
    }

    #[tokio::test]
    async fn a_host_without_a_program_converts_too() {
        let (url, html) = ("http://a.test/b/".parse().unwrap(), "<title>Elk</title><p><a href=c>More</a>");
        let page = Converter::in_process().page(&url, html, PATIENCE).await.unwrap();
        assert_eq!((page.title.as_str(), page.markdown.as_str()), ("Elk", "[More](http://a.test/b/c)"));
    }
}
