//! `bash`: commands in the thread's confined shell, in the foreground or the background.

mod report;

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use antler_config::SandboxConfig;
use antler_graph::{Context, Reservation, Tool, ToolError, ToolOutput, parse_args};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use antler_sandbox::{BackgroundCommand, Exit, MAX_SAVED_BYTES, Sandbox, Shell, ShellOptions};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

pub(crate) use self::report::Reporter;
use super::arguments::{labelled_spec, with_description};
use crate::tools::lenient;
use crate::workspace::thread_files;

const VIRTUAL_PATHS: &str = "It starts in /mnt/user-data/workspace and sees the same paths as the file tools.";
const RELATIVE_PATHS: &str = "The /mnt paths of the file tools do not exist for commands or for the scripts that they \
    run, so use relative paths: it starts in the workspace, beside ../uploads and ../outputs. \
    Skills are in $SKILLS_DIR, and temporary files belong in $TMPDIR.";
/// How long to wait after starting a background command, so that an immediate failure is reported in the same call.
const EARLY_EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// This spec has no description, because that depends on the configuration. It exists so that the schema is generated
/// only once.
static BASE_SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("bash", ""));

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The command, which may have several lines. Empty for an `action` other than `run`.
    #[schemars(required)]
    command: Option<String>,
    /// Seconds until the command is killed, or `read` or `wait` returns.
    #[serde(default, deserialize_with = "lenient::optional")]
    timeout: Option<f64>,
    /// Return at once with an id, and keep running across calls and turns. Later commands reach its ports.
    #[serde(default, deserialize_with = "lenient::optional")]
    background: Option<bool>,
    /// Instead of `run`: `list` the background commands, `read` the new output of one, `wait` for its end, or `stop` it.
    #[serde(default, deserialize_with = "lenient::optional")]
    action: Option<Action>,
    /// The background command's id.
    id: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Run,
    List,
    Read,
    Wait,
    Stop,
}

type Outcome = Result<ToolOutput, Box<dyn Error + Send + Sync>>;

pub(super) struct Bash {
    spec: Arc<ToolSpec>,
    sandbox: Sandbox,
    options: ShellOptions,
    reporter: Reporter,
    max_timeout: Duration,
    max_lifetime: Duration,
}

impl Bash {
    pub(super) fn new(config: &SandboxConfig, sandbox: &Sandbox) -> Self {
        let variables = config
            .environment
            .iter()
            .map(|(name, value)| (name.clone(), value.expose().to_owned()));
        Self {
            spec: with_description(&BASE_SPEC, description(config, sandbox)),
            sandbox: sandbox.clone(),
            options: ShellOptions {
                environment: variables.collect(),
                allow_network: config.allow_network,
                allowed_hosts: config.allowed_hosts.clone(),
                allow_host_bash: config.allow_host_bash,
                idle_timeout: config.idle_timeout,
                max_output_chars: config.bash_output_max_chars,
                max_processes: config.max_processes,
                max_memory_bytes: config.max_memory_bytes,
            },
            reporter: Reporter::new(config),
            max_timeout: config.bash_command_timeout,
            max_lifetime: config.bash_background_timeout,
        }
    }

    fn shell(&self, context: &Context) -> Shell {
        thread_files(&self.sandbox, context).shell()
    }

    async fn run_action(&self, args: Args, context: &Context) -> Outcome {
        let shell = &self.shell(context);
        let requested = args.requested_timeout()?;
        let timeout_up_to = |limit: Duration| requested.map_or(limit, |requested| requested.min(limit));
        let background = match args.action.unwrap_or_default() {
            Action::Run if args.is_background() => {
                let lifetime = timeout_up_to(self.max_lifetime);
                let started = shell
                    .start_in_background(args.command()?, lifetime, &self.options)
                    .await?;
                let _ = timeout(EARLY_EXIT_TIMEOUT, started.wait_for_exit()).await;
                started
            }
            Action::Run => {
                let timeout = timeout_up_to(self.max_timeout);
                let finished = shell.run(args.command()?, timeout, &self.options).await?;
                if let Exit::Code(code) = finished.exit
                    && code != 0
                {
                    context.update_span(|span| span.exit_code = Some(code));
                }
                return Ok(self.reporter.foreground(finished, timeout));
            }
            Action::List => return Ok(ToolOutput::text(self.reporter.list(&shell.background_commands()))),
            Action::Read => {
                let background = self.find(&args, shell)?;
                if requested.is_some() {
                    let _ = timeout(timeout_up_to(self.max_timeout), background.wait_for_output()).await;
                }
                background
            }
            Action::Wait => {
                let background = self.find(&args, shell)?;
                let _ = timeout(timeout_up_to(self.max_timeout), background.wait_for_exit()).await;
                background
            }
            Action::Stop => {
                let background = self.find(&args, shell)?;
                background.stop().await;
                background
            }
        };
        Ok(self.reporter.background(&background))
    }

    fn find(&self, args: &Args, shell: &Shell) -> Result<Arc<BackgroundCommand>, String> {
        let id = args.id.as_deref().unwrap_or_default().trim();
        shell.background_command(id).ok_or_else(|| {
            let known = self.reporter.list(&shell.background_commands());
            format!("no background command has the `id` {id:?}.\n{known}")
        })
    }
}

impl Args {
    fn command(&self) -> Result<&str, &'static str> {
        self.command.as_deref().ok_or("`command` is missing")
    }

    fn is_background(&self) -> bool {
        self.background.unwrap_or(false)
    }

    /// A timeout of 0 counts as unset, because some models fill in every argument and write 0 for "none".
    fn requested_timeout(&self) -> Result<Option<Duration>, &'static str> {
        match self.timeout {
            None | Some(0.0) => Ok(None),
            Some(..0.0) => Err("`timeout` must be a number of seconds above 0"),
            Some(seconds) => Ok(Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))),
        }
    }
}

fn description(config: &SandboxConfig, sandbox: &Sandbox) -> String {
    let paths = if sandbox.confinement().has_virtual_paths() {
        VIRTUAL_PATHS
    } else {
        RELATIVE_PATHS
    };
    format!(
        "Run a bash command and get its output and errors and, unless it is 0, its exit code. Each call is a new shell \
         with no input: files persist, but variables and `cd` do not. What it leaves running is killed, so start a \
         server with `background`. {paths} The longest and default timeout is {} s, or {} s in the background. Output \
         over {} characters loses its middle, and is saved to a file (up to {} MiB).",
        config.bash_command_timeout.as_secs_f64(),
        config.bash_background_timeout.as_secs_f64(),
        config.bash_output_max_chars,
        MAX_SAVED_BYTES >> 20,
    )
}

#[async_trait]
impl Tool for Bash {
    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    async fn reserve(&self, call: &ToolCall, context: &Context) -> Option<Reservation> {
        let args: Args = parse_args(call).ok()?;
        if args.action.unwrap_or_default() != Action::Run || args.is_background() {
            return None;
        }
        Some(Box::new(self.shell(context).command_slot().await))
    }

    async fn call(&self, call: &ToolCall, _: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let outcome = self.run_action(parse_args(call)?, context).await;
        Ok(outcome.unwrap_or_else(ToolOutput::error))
    }
}
