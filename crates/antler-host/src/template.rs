//! The template process, which imports the project once and forks a worker for each socket that it is sent.

use std::collections::BTreeMap;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as StdUnixStream;
use std::path::Path;
use std::process::Stdio;

use antler_config::PythonProject;
use antler_protocol::json;
use include_dir::{Dir, include_dir};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio_util::task::TaskTracker;

use crate::{Failure, HostError, Result, interpreter, output};

const BOOTSTRAP: &str = include_str!("../python/bootstrap.py");
static WORKER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/python/antler_worker");

/// What the template process reports about the project after importing it.
#[derive(Clone, Debug, Deserialize)]
pub struct ProjectDescription {
    /// The interpreter's path.
    #[serde(skip)]
    pub python: String,
    /// The imports that failed, by the entry's key in `langgraph.json`, such as `graphs.agent`. The key `langgraph`
    /// means the library itself.
    pub failures: BTreeMap<String, Failure>,
    pub app: Option<AppDescription>,
    /// Whether the `authenticate` handler takes the request's body.
    pub auth_reads_body: bool,
    /// Whether the template can safely fork. If it cannot, it becomes the worker itself, and the next worker needs a
    /// new template.
    pub(crate) can_fork: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AppDescription {
    pub routes: Vec<AppRoute>,
    pub has_middleware: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct AppRoute {
    /// A regular expression for the whole path.
    pub pattern: String,
    /// Empty if the route takes every method.
    pub methods: Vec<String>,
}

/// Dropping this kills the process, and with it the workers that it has forked.
pub(crate) struct Template {
    control: UnixStream,
    _process: Child,
}

impl Template {
    pub(crate) async fn start(project: &PythonProject, tasks: &TaskTracker) -> Result<(Self, ProjectDescription)> {
        let env = project.env.clone();
        let folder = project.folder.clone();
        let python = tokio::task::spawn_blocking(move || interpreter::find(&env, &folder)).await;
        let python = python.map_err(|error| HostError::CannotStart(error.to_string()))??;
        let cannot_start =
            |cause: &dyn std::fmt::Display| HostError::CannotStart(format!("{}: {cause}", python.display()));
        let mut template = Self::spawn(&python, project, tasks).map_err(|error| cannot_start(&error))?;
        let reply = template.load(project).await.unwrap_or_default();
        if reply.is_empty() {
            return Err(cannot_start(
                &"it exited while importing the project; the log has its output",
            ));
        }
        let description = ProjectDescription {
            python: python.display().to_string(),
            ..json::from_stored(&reply).map_err(|error| cannot_start(&error))?
        };
        Ok((template, description))
    }

    /// Asks the template process for a new worker, and returns the server's end of that worker's socket.
    pub(crate) async fn fork(&self) -> io::Result<UnixStream> {
        let (server_end, python_end) = socket_pair()?;
        let send = || {
            let descriptors = [python_end.as_fd()];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut ancillary = SendAncillaryBuffer::new(&mut space);
            ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
            Ok(sendmsg(
                &self.control,
                &[IoSlice::new(b"\n")],
                &mut ancillary,
                SendFlags::empty(),
            )?)
        };
        self.control.async_io(Interest::WRITABLE, send).await?;
        Ok(server_end)
    }

    fn spawn(python: &Path, project: &PythonProject, tasks: &TaskTracker) -> io::Result<Self> {
        let (control, python_end) = socket_pair()?;
        let (output_pipe, stdout) = io::pipe()?;
        let process = Command::new(python)
            .args(["-c", BOOTSTRAP])
            .current_dir(&project.folder)
            .env_clear()
            .envs(project.env.variables())
            .stdin(Stdio::from(python_end))
            .stderr(stdout.try_clone()?)
            .stdout(stdout)
            // In a separate process group, Python does not get Ctrl-C, so the server can let short runs finish.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let output_pipe = tokio::net::unix::pipe::Receiver::from_owned_fd(output_pipe.into())?;
        tasks.spawn(output::log_lines(output_pipe));
        Ok(Self {
            control,
            _process: process,
        })
    }

    /// Sends the worker's source and the project's settings, and returns the template's one-line JSON reply.
    async fn load(&mut self, project: &PythonProject) -> io::Result<String> {
        let settings = json!({
            "folder": project.folder.to_string_lossy(),
            "dependencies": project.dependencies,
            "graphs": project.graphs,
            "auth": project.auth,
            "app": project.app,
            "embed": project.embed,
        });
        let line = format!("{}\n", json!({"sources": sources(), "settings": settings}));
        self.control.write_all(line.as_bytes()).await?;
        let mut reply = String::new();
        BufReader::new(&mut self.control).read_line(&mut reply).await?;
        Ok(reply)
    }
}

/// The source of each of the worker's modules, by the module's name.
fn sources() -> BTreeMap<String, &'static str> {
    let module = |file: &'static include_dir::File<'static>| {
        let name = match file.path().to_str()?.strip_suffix(".py")? {
            "__init__" => "antler_worker".to_owned(),
            stem => format!("antler_worker.{stem}"),
        };
        Some((name, file.contents_utf8()?))
    };
    WORKER.files().filter_map(module).collect()
}

/// Returns the server's end of a new socket pair, and the end for the other process, which is in blocking mode.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (server_end, python_end) = StdUnixStream::pair()?;
    server_end.set_nonblocking(true)?;
    Ok((UnixStream::from_std(server_end)?, python_end.into()))
}
