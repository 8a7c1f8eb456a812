//! The fixtures that run the shell's tests under each kind of confinement.

mod commands;
mod isolation;
mod lifetime;
mod limits;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use antler_config::ContainerConfig;
use antler_sandbox::{Confinement, Containers, Exit, Finished, Sandbox, ShellOptions};

use crate::{Fixture, workspace};

const MINUTE: Duration = Duration::from_secs(60);

/// The container provider, if `make container-test` has named an engine and an image.
fn container() -> Option<Fixture> {
    let containers = Containers::new(ContainerConfig {
        engine: Some(std::env::var("ANTLER_TEST_ENGINE").ok()?),
        image: std::env::var("ANTLER_TEST_IMAGE").unwrap(),
        name_prefix: "antler-test".into(),
        cpus: 1.0,
        max_idle: 3,
    });
    Some(Fixture::with(|options| {
        Sandbox::with_confinement(options, Confinement::Container(containers))
    }))
}

/// Returns a fixture for bubblewrap, and one for containers if there is an engine.
fn with_own_network() -> Vec<Fixture> {
    let bubblewrap = Fixture::with(Sandbox::new);
    let confinement = bubblewrap.sandbox.confinement();
    assert!(confinement.has_virtual_paths(), "{confinement}");
    [bubblewrap].into_iter().chain(container()).collect()
}

/// Returns the fixtures of [`with_own_network`], and one for Landlock if the kernel has it.
fn confined() -> Vec<Fixture> {
    let mut fixtures = with_own_network();
    if let landlock @ Confinement::Landlock { .. } = Confinement::without_bubblewrap("a test".into()) {
        fixtures.push(Fixture::with(|options| Sandbox::with_confinement(options, landlock)));
    }
    fixtures
}

fn all_confinements() -> impl Iterator<Item = Fixture> {
    confined().into_iter().chain([Fixture::new()])
}

fn options() -> ShellOptions {
    ShellOptions {
        allow_host_bash: true,
        ..ShellOptions::default()
    }
}

impl Fixture {
    async fn run(&self, command: &str) -> Finished {
        self.run_with(command, &options()).await
    }

    async fn run_with(&self, command: &str, options: &ShellOptions) -> Finished {
        self.files.shell().run(command, MINUTE, options).await.unwrap()
    }

    async fn printed(&self, command: &str) -> String {
        self.run(command).await.output.text.head
    }

    /// Starts [`BACKGROUND_JOBS`] in the background, and waits until they run.
    async fn start_jobs(&self, lifetime: Duration) -> Arc<antler_sandbox::BackgroundCommand> {
        let command = format!("{BACKGROUND_JOBS}; echo up; sleep 99");
        let shell = self.files.shell();
        let started = shell.start_in_background(&command, lifetime, &options()).await.unwrap();
        started.wait_for_output().await;
        assert_eq!(started.take_output().text.head, "up\n");
        started
    }

    fn is_container(&self) -> bool {
        matches!(self.sandbox.confinement(), Confinement::Container(_))
    }

    fn lock_of_background_jobs(&self) -> File {
        File::open(self.host("home/threads/one/user-data/workspace/held")).unwrap()
    }

    fn cannot_block(&self, gap: &str) -> bool {
        matches!(self.sandbox.confinement(), Confinement::Landlock { gaps, .. } if gaps.contains(&gap))
    }

    /// Waits until every process started by [`BACKGROUND_JOBS`] has exited and so released the lock.
    async fn wait_for_background_jobs(&self) {
        let lock = self.lock_of_background_jobs();
        eventually(|| lock.try_lock().is_ok()).await;
    }
}

/// A command that starts processes that are hard to kill. They all hold one file lock.
const BACKGROUND_JOBS: &str =
    "exec 9> held; flock 9; sleep 99 & (setsid sleep 99 &); (trap '' TERM HUP; sleep 99) & touch ready";

async fn eventually(condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), wait).await.unwrap();
}
