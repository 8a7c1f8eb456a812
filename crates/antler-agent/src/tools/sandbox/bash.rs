//! `bash`: a command in the confined shell.

use std::sync::{Arc, LazyLock};

use antler_config::SandboxConfig;
use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_protocol::text;
use antler_sandbox::{Captured, Confinement, Exit, ShellOptions, ShellOutput, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::labelled_spec;
use super::{FileTool, ToolResult};

const DESCRIPTION: &str = "Run a bash command and get its output, its errors and, unless it is 0, its exit code. \
    Each call is a new shell with no input: files last, but variables and `cd` do not, and background processes are \
    killed when the command ends, so start a server and use it in the same call. \
    Long output loses its middle; send it to a file if you need it all.";
const VIRTUAL_PATHS: &str = "It starts in /mnt/user-data/workspace and sees the same paths as the file tools.";
const RELATIVE_PATHS: &str = "The /mnt paths of the file tools do not exist for commands or for the scripts that they \
    run, so use relative paths: it starts in the workspace, beside ../uploads and ../outputs. \
    Skills are in $SKILLS_DIR, and temporary files belong in $TMPDIR.";

static WITH_VIRTUAL_PATHS: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| spec(VIRTUAL_PATHS));
static WITH_RELATIVE_PATHS: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| spec(RELATIVE_PATHS));

fn spec(paths: &str) -> Arc<ToolSpec> {
    labelled_spec::<Args>("bash", &format!("{DESCRIPTION} {paths}"))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The command, which may have several lines.
    command: String,
}

pub(super) struct Bash {
    options: ShellOptions,
    max_chars: usize,
    has_virtual_paths: bool,
}

impl Bash {
    pub(super) fn new(config: &SandboxConfig, confinement: &Confinement) -> Self {
        let max_chars = config.bash_output_max_chars;
        let variables = config
            .environment
            .iter()
            .map(|(name, value)| (name.clone(), value.expose().to_owned()));
        let options = ShellOptions {
            environment: variables.collect(),
            allow_network: config.allow_network,
            allow_host_bash: config.allow_host_bash,
            timeout: config.bash_command_timeout,
            // Each end keeps over half the limit even in four-byte characters, so `without_middle` always removes the
            // gap between them.
            kept_output_bytes: (max_chars / 2 + 1) * char::MAX_LEN_UTF8,
            ..ShellOptions::default()
        };
        Self {
            options,
            max_chars,
            has_virtual_paths: confinement.has_virtual_paths(),
        }
    }

    fn report(&self, output: ShellOutput) -> String {
        let omitted_bytes = output.stdout.omitted_bytes + output.stderr.omitted_bytes;
        let [stdout, stderr] = [output.stdout, output.stderr].map(|Captured { head, tail, .. }| head + &tail);
        let divider = if stdout.is_empty() || stderr.is_empty() {
            ""
        } else {
            "\nStd Error:\n"
        };
        let printed = self.without_middle(stdout + divider + &stderr, omitted_bytes);
        let ShellOptions {
            timeout,
            max_processes,
            max_memory_bytes,
            ..
        } = self.options;
        let cause = match output.exit {
            Exit::Code(0) if printed.is_empty() => return "(no output)".to_owned(),
            Exit::Code(0) => return printed,
            Exit::Code(code) => return format!("{printed}\nExit Code: {code}"),
            Exit::TimedOut => format!("timed out after {} seconds", timeout.as_secs_f64()),
            Exit::TooManyProcesses => format!("ran more than {max_processes} processes at once"),
            Exit::OutOfMemory => format!("used more than {} MiB of memory", max_memory_bytes >> 20),
        };
        let so_far = if printed.is_empty() {
            ""
        } else {
            " Its output until then:\n"
        };
        format!("Error: the command {cause} and was killed.{so_far}{printed}")
    }

    fn without_middle(&self, printed: String, omitted_bytes: u64) -> String {
        if text::head(&printed, self.max_chars).len() == printed.len() {
            return printed;
        }
        let (head, tail) = (
            text::head(&printed, self.max_chars / 2),
            text::tail(&printed, self.max_chars / 2),
        );
        let cut = omitted_bytes + (printed.len() - head.len() - tail.len()) as u64;
        format!("{head}\n[Output truncated: {cut} bytes are left out here. Send it to a file to read it all.]\n{tail}")
    }
}

impl FileTool for Bash {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::ReportUnknown;

    fn spec(&self) -> &Arc<ToolSpec> {
        if self.has_virtual_paths {
            &WITH_VIRTUAL_PATHS
        } else {
            &WITH_RELATIVE_PATHS
        }
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let _slot = files.command_slot().await;
        Ok(self.report(files.run(&args.command, &self.options).await?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_output_then_errors_then_the_exit_code() {
        let bash = Bash {
            options: ShellOptions::default(),
            max_chars: 20,
            has_virtual_paths: true,
        };
        let whole = |text: &str| Captured {
            head: text.to_owned(),
            ..Captured::default()
        };
        let ten = "🦌".repeat(10);
        let cut =
            format!("{ten}\n[Output truncated: 4 bytes are left out here. Send it to a file to read it all.]\n{ten}");
        for (stdout, stderr, exit, expected) in [
            ("", "", Exit::Code(0), "(no output)"),
            ("", "e\n", Exit::Code(0), "e\n"),
            ("o\n", "e\n", Exit::Code(3), "o\n\nStd Error:\ne\n\nExit Code: 3"),
            (
                "",
                "",
                Exit::TimedOut,
                "Error: the command timed out after 600 seconds and was killed.",
            ),
            (&ten.repeat(2), "", Exit::Code(0), &ten.repeat(2)),
            (&"🦌".repeat(21), "", Exit::Code(0), &cut),
        ] {
            assert_eq!(
                bash.report(ShellOutput {
                    stdout: whole(stdout),
                    stderr: whole(stderr),
                    exit
                }),
                expected
            );
        }
    }
}
