use std::fs::File;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use antler_sandbox::{Confinement, Exit, Mount, Sandbox, ShellError, ShellOptions, ShellOutput};

use crate::{Fixture, workspace};

/// Returns a fixture for bubblewrap, and one for Landlock if the kernel has it.
fn confined() -> Vec<Fixture> {
    let mut fixtures = vec![Fixture::with(Sandbox::new)];
    assert!(
        fixtures[0].sandbox.confinement().has_virtual_paths(),
        "{}",
        fixtures[0].sandbox.confinement()
    );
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
        timeout: Duration::from_secs(60),
        ..ShellOptions::default()
    }
}

impl Fixture {
    async fn run(&self, command: &str) -> ShellOutput {
        self.files.run(command, &options()).await.unwrap()
    }

    fn cannot_block(&self, gap: &str) -> bool {
        matches!(self.sandbox.confinement(), Confinement::Landlock { gaps, .. } if gaps.contains(&gap))
    }

    /// Waits until every process started by [`BACKGROUND_JOBS`] has exited and so released the lock.
    async fn wait_for_background_jobs(&self) {
        let lock = File::open(self.host("home/threads/one/user-data/workspace/held")).unwrap();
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

#[tokio::test]
async fn built_in_skills_appear_beside_the_custom_ones() {
    for fixture in all_confinements() {
        let fallback = fixture.host("home/built-in-skills");
        std::fs::create_dir_all(fallback.join("public")).unwrap();
        // Simulate the link left by an earlier start that had another skills folder and a shell without mounts.
        std::os::unix::fs::symlink("moved", fallback.join("custom")).unwrap();
        assert_eq!(fixture.sandbox.create_built_in_skills_folder().unwrap(), fallback);

        std::fs::write(fallback.join("public/a"), "ours ").unwrap();
        std::fs::create_dir(fixture.host("skills/custom")).unwrap();
        std::fs::write(fixture.host("skills/custom/b"), "theirs").unwrap();
        assert_eq!(
            fixture.run("cat $SKILLS_DIR/{public/a,custom/b}").await.stdout.head,
            "ours theirs"
        );
        assert_eq!(
            fixture.text("/mnt/skills/public/a").await + &fixture.text("/mnt/skills/custom/b").await,
            "ours theirs"
        );
    }
}

#[tokio::test]
async fn commands_behave_as_in_any_bash() {
    for fixture in all_confinements() {
        let long = format!("wc -c <<< {}", "x".repeat(200_000));
        for (command, stdout, stderr, code) in [
            ("echo out; echo err > /dev/stderr; exit 37", "out\n", "err\n", 37),
            ("basename $PWD; cat; wait", "workspace\n", "", 0),
            (
                "cat <(echo a) $SKILLS_DIR/SKILL.md; mktemp > /dev/null",
                "a\nfold",
                "",
                0,
            ),
            ("cat <<'E'\n  \\$é \nE\n", "  \\$é \n", "", 0),
            ("printf 'a\\0\\377'", "a\0\u{fffd}", "", 0),
            ("true\nnonesuch", "", "bash: line 2: nonesuch: command not found\n", 127),
            ("yes | head -1; exec echo last", "y\nlast\n", "", 0),
            ("kill -9 $BASHPID", "", "", 137),
            ("", "", "", 0),
            (&long, "200001\n", "", 0),
        ] {
            let output = fixture.run(command).await;
            assert_eq!(
                (&*output.stdout.head, &*output.stderr.head, output.exit),
                (stdout, stderr, Exit::Code(code))
            );
        }
        assert_eq!(fixture.run("kill -9 $$; sleep 99").await.exit, Exit::Code(137));
    }
}

#[tokio::test]
async fn commands_that_cannot_run_say_why() {
    let files = Fixture::new().files;
    assert!(matches!(
        files.run("a\0b", &options()).await,
        Err(ShellError::NulInCommand)
    ));
    assert!(matches!(
        files.run(&"#".repeat(2 << 20), &options()).await,
        Err(ShellError::CommandTooLong)
    ));
    assert!(matches!(
        files.run("true", &ShellOptions::default()).await,
        Err(ShellError::Unavailable(_))
    ));
}

#[tokio::test]
async fn the_environment_is_only_what_was_configured() {
    for fixture in all_confinements() {
        let options = ShellOptions {
            environment: vec![("GIVEN".into(), "a b".into())],
            ..options()
        };
        let output = fixture
            .files
            .run("echo $GIVEN; compgen -e | xargs", &options)
            .await
            .unwrap();
        let names = "GIVEN HOME LANG OLDPWD PATH PWD SHLVL SKILLS_DIR TERM TMPDIR";
        assert_eq!(output.stdout.head, format!("a b\n{names}\n"));
    }
}

#[tokio::test]
async fn a_command_reaches_nothing_of_the_server() {
    for fixture in confined() {
        fixture
            .sandbox
            .thread("two")
            .unwrap()
            .write(&workspace("note"), "canary")
            .await
            .unwrap();
        let root = fixture.root.path().display();
        let server = std::process::id();
        for command in [
            "cat ../../../two/user-data/workspace/note".to_owned(),
            format!("cat {root}/config.yaml"),
            format!("ln {root}/config.yaml here"),
            format!("ls {root}/home"),
            format!("echo > {root}/home/new"),
            format!("cat /proc/{server}/environ"),
            "echo > $SKILLS_DIR/SKILL.md".to_owned(),
        ] {
            assert_ne!(fixture.run(&command).await.exit, Exit::Code(0), "{command}");
        }
        let signalled = fixture.run(&format!("kill -0 {server}")).await.exit == Exit::Code(0);
        assert_eq!(signalled, fixture.cannot_block("signals"));
    }
}

#[tokio::test]
async fn the_network_is_there_only_if_allowed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    for fixture in confined() {
        for allow_network in [false, true] {
            let output = fixture
                .files
                .run(
                    &connect,
                    &ShellOptions {
                        allow_network,
                        ..options()
                    },
                )
                .await
                .unwrap();
            assert_eq!(
                output.exit == Exit::Code(0),
                allow_network || fixture.cannot_block("TCP"),
                "{output:?}"
            );
        }
    }
}

#[tokio::test]
async fn mounts_appear_at_their_paths() {
    let fixture = Fixture::with(Sandbox::new);
    let run = async |host: &str, read_only| {
        let mount = Mount {
            host_path: fixture.host(host),
            container_path: "/data/set".into(),
            read_only,
        };
        let files = fixture
            .sandbox
            .clone()
            .with_mounts(Arc::new([mount]))
            .thread("one")
            .unwrap();
        files
            .run("cat /data/set/SKILL.md; touch /data/set/new", &options())
            .await
    };
    for (read_only, code) in [(true, 1), (false, 0)] {
        let output = run("skills", read_only).await.unwrap();
        assert_eq!((&*output.stdout.head, output.exit), ("fold", Exit::Code(code)));
    }
    assert!(matches!(run("", true).await, Err(ShellError::MountExposesData(_))));
    assert!(matches!(run("missing", true).await, Err(ShellError::MissingMount(_))));
}

#[tokio::test]
async fn no_process_outlives_its_shell() {
    for fixture in all_confinements() {
        assert_eq!(fixture.run(BACKGROUND_JOBS).await.exit, Exit::Code(0));
        fixture.wait_for_background_jobs().await;
    }
}

#[tokio::test]
async fn no_process_outlives_a_cancel() {
    let command = format!("{BACKGROUND_JOBS}; sleep 99");
    for fixture in all_confinements() {
        tokio::select! {
            output = fixture.run(&command) => panic!("{output:?}"),
            () = eventually(|| fixture.host("home/threads/one/user-data/workspace/ready").exists()) => {}
        }
        fixture.wait_for_background_jobs().await;
    }
}

#[tokio::test]
async fn endless_output_is_bounded_and_ends_at_the_time_limit() {
    for fixture in all_confinements() {
        let options = ShellOptions {
            timeout: Duration::from_secs(2),
            kept_output_bytes: 4,
            ..options()
        };
        let ShellOutput { stdout, exit, .. } = fixture.files.run("yes", &options).await.unwrap();
        assert_eq!((&*stdout.head, stdout.tail.len(), exit), ("y\ny\n", 4, Exit::TimedOut));
    }
}

#[tokio::test]
async fn processes_and_memory_are_limited() {
    let options = ShellOptions {
        max_processes: 20,
        max_memory_bytes: 64 << 20,
        ..options()
    };
    let hog = "dd if=/dev/zero bs=30M count=1 | sleep 99";
    for fixture in all_confinements() {
        for (command, exit) in [
            ("for i in {1..30}; do sleep 99 & done; wait", Exit::TooManyProcesses),
            (&format!("{hog} & {hog} & {hog}"), Exit::OutOfMemory),
            ("dd if=/dev/zero of=/dev/null bs=100M count=1", Exit::Code(1)),
        ] {
            assert_eq!(
                fixture.files.run(command, &options).await.unwrap().exit,
                exit,
                "{command}"
            );
        }
    }
}
