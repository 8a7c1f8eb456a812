//! The sandbox on real folders, with real commands. The shell's tests need bubblewrap.
#![cfg(test)]

mod files;
mod shell;
mod uploads;

use std::path::PathBuf;
use std::time::Duration;

use antler_sandbox::{Confinement, Sandbox, SandboxOptions, Workspace};
use tempfile::TempDir;

/// A data folder, a skill, and beside them a file that no thread may reach.
struct Fixture {
    root: TempDir,
    sandbox: Sandbox,
    files: Workspace,
}

impl Fixture {
    fn new() -> Self {
        Self::with(|options| {
            Sandbox::with_confinement(
                options,
                Confinement::None {
                    reason: "a test".into(),
                },
            )
        })
    }

    fn with(sandbox: impl FnOnce(SandboxOptions) -> Sandbox) -> Self {
        // The root is outside `/tmp`, because the sandbox maps every path under `/tmp` to the thread's own `/tmp`.
        let root = TempDir::new_in("/var/tmp").unwrap();
        std::fs::create_dir(root.path().join("skills")).unwrap();
        std::fs::write(root.path().join("skills/SKILL.md"), "fold").unwrap();
        std::fs::write(root.path().join("config.yaml"), "canary").unwrap();
        let sandbox = sandbox(SandboxOptions {
            home: root.path().join("home"),
            toolbox_dir: root.path().join("toolbox"),
            skills_dir: root.path().join("skills"),
            skills_container_path: "/mnt/skills".into(),
        });
        Self {
            files: sandbox.thread("one").unwrap(),
            root,
            sandbox,
        }
    }

    fn host(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Runs `command` in the workspace, to create files as a command of the agent would.
    async fn set_up(&self, command: &str) {
        let options = antler_sandbox::ShellOptions {
            allow_host_bash: true,
            ..Default::default()
        };
        let output = self
            .files
            .shell()
            .run(command, Duration::from_secs(60), &options)
            .await
            .unwrap();
        assert_eq!(output.exit, antler_sandbox::Exit::Code(0), "{output:?}");
    }

    async fn text(&self, path: &str) -> String {
        String::from_utf8(self.files.read_bytes(path, 1 << 20).await.unwrap()).unwrap()
    }
}

fn workspace(name: &str) -> String {
    format!("{}/{name}", antler_sandbox::WORKSPACE)
}
