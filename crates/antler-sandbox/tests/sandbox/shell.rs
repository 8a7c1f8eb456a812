use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use antler_config::ContainerConfig;
use antler_sandbox::{
    Confinement, Containers, Exit, Finished, MAX_SAVED_BYTES, Mount, OutputFile, Sandbox, ShellError, ShellOptions,
};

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
            fixture.printed("cat $SKILLS_DIR/{public/a,custom/b}").await,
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
        for (command, printed, code) in [
            (
                "echo out; echo err > /dev/stderr; echo end; exit 37",
                "out\nerr\nend\n",
                37,
            ),
            ("basename $PWD; cat; wait", "workspace\n", 0),
            ("cat <(echo a) $SKILLS_DIR/SKILL.md; mktemp > /dev/null", "a\nfold", 0),
            ("cat <<'E'\n  \\$é \nE\n", "  \\$é \n", 0),
            ("printf 'a\\0\\377'", "a\0\u{fffd}", 0),
            ("true\nnonesuch", "bash: line 2: nonesuch: command not found\n", 127),
            ("yes | head -1; exec echo last", "y\nlast\n", 0),
            ("cd /; export KEPT=1; echo $#", "0\n", 0),
            ("echo ${KEPT-new} ${PWD##*/}; trap -p", "new workspace\n", 0),
            ("kill -9 $$; sleep 99", "", 137),
            ("kill 0; sleep 99", "", 143),
            ("", "", 0),
            (&long, "200001\n", 0),
        ] {
            let Finished { output, exit } = fixture.run(command).await;
            assert_eq!(
                (&*output.text.head, exit, output.killed_leftovers),
                (printed, Exit::Code(code), false),
                "{}",
                fixture.sandbox.confinement()
            );
        }
    }
}

#[tokio::test]
async fn commands_that_cannot_run_say_why() {
    let fixture = Fixture::new();
    let run = async |command: &str, options| fixture.files.shell().run(command, MINUTE, &options).await;
    assert!(matches!(run("a\0b", options()).await, Err(ShellError::NulInCommand)));
    assert!(matches!(
        run(&"#".repeat(2 << 20), options()).await,
        Err(ShellError::CommandTooLong)
    ));
    assert!(matches!(
        run("true", ShellOptions::default()).await,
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
        // Ignore `SHELL`, which the local provider adds, and `HOSTNAME` and `container`, which a container engine adds.
        let names = "compgen -e | grep -vx -e SHELL -e HOSTNAME -e container | xargs";
        let finished = fixture.run_with(&format!("echo $GIVEN; {names}"), &options).await;
        let names = "GIT_CONFIG_SYSTEM GIVEN HOME LANG OLDPWD PATH PWD PYTHONUNBUFFERED SHLVL SKILLS_DIR TERM TMPDIR";
        assert_eq!(finished.output.text.head, format!("a b\n{names}\n"));
    }
}

#[tokio::test]
async fn the_file_tools_share_the_shells_tmp() {
    for fixture in all_confinements() {
        fixture.files.write("/tmp/a/b", "from the tool").await.unwrap();
        assert_eq!(
            fixture.printed("cat $TMPDIR/a/b; echo back > $TMPDIR/c").await,
            "from the tool"
        );
        assert_eq!(fixture.text("/tmp/c").await, "back\n");
        assert!(
            fixture
                .files
                .clone()
                .user_data_only()
                .read_bytes("/tmp/c", 9)
                .await
                .is_err()
        );
    }
}

#[tokio::test]
async fn a_command_cannot_access_the_servers_files_or_process() {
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
async fn the_network_is_available_only_if_allowed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    for fixture in confined() {
        // Containers are tested only with the network off. Even with it on, a container has its own loopback, so it
        // could not reach the listener.
        for allow_network in [false, !fixture.is_container()] {
            let output = fixture
                .run_with(
                    &connect,
                    &ShellOptions {
                        allow_network,
                        ..options()
                    },
                )
                .await;
            assert_eq!(
                output.exit == Exit::Code(0),
                allow_network || fixture.cannot_block("TCP"),
                "{output:?}"
            );
        }
    }
}

#[tokio::test]
async fn the_proxy_is_available_only_where_hosts_can_be_limited() {
    let site = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = site.local_addr().unwrap();
    let options = ShellOptions {
        allowed_hosts: vec![address.to_string().parse().unwrap()],
        ..options()
    };
    std::thread::spawn(move || site.incoming().try_for_each(|client| client?.write_all(b"welcome\n")));
    let tunnel = format!(
        r#"exec 5<> /dev/tcp/127.0.0.1/${{https_proxy##*:}} && printf 'CONNECT {address} HTTP/1.1\r\n\r\n' >&5 && cat <&5"#
    );
    for fixture in confined() {
        let printed = fixture.run_with(&tunnel, &options).await.output.text.head;
        assert_eq!(
            printed.ends_with("welcome\n"),
            fixture.sandbox.confinement().can_limit_hosts(),
            "{printed}"
        );
        let direct = fixture
            .run_with(&format!(": > /dev/tcp/127.0.0.1/{}", address.port()), &options)
            .await;
        assert_eq!(direct.exit == Exit::Code(0), fixture.cannot_block("TCP"));
    }
}

#[tokio::test]
async fn mounts_appear_at_their_paths() {
    for fixture in with_own_network() {
        let run = async |host: &str, read_only| {
            let mount = Mount {
                host_path: fixture.host(host),
                container_path: "/data/set".into(),
                read_only,
            };
            let sandbox = fixture.sandbox.clone().with_mounts(Arc::new([mount]));
            let shell = sandbox.thread("one").unwrap().shell();
            shell
                .run("cat /data/set/SKILL.md; touch /data/set/new 2>&-", MINUTE, &options())
                .await
        };
        for (read_only, code) in [(true, 1), (false, 0)] {
            let Finished { output, exit } = run("skills", read_only).await.unwrap();
            assert_eq!((&*output.text.head, exit), ("fold", Exit::Code(code)));
        }
        assert!(matches!(run("", true).await, Err(ShellError::MountExposesData(_))));
        assert!(matches!(run("missing", true).await, Err(ShellError::MissingMount(_))));
    }
}

#[tokio::test]
async fn a_sandbox_stays_up_until_it_is_idle() {
    let options = ShellOptions {
        idle_timeout: MINUTE / 2,
        ..options()
    };
    for fixture in with_own_network() {
        let start_time = async || {
            fixture
                .run_with("cut -d ' ' -f 22 /proc/1/stat", &options)
                .await
                .output
                .text
                .head
        };
        let first = start_time().await;
        assert_eq!(start_time().await, first);
        // Polling would need a command, which would reset the idle timer. The test advances the clock instead.
        tokio::time::pause();
        tokio::time::sleep(MINUTE).await;
        tokio::time::resume();
        assert_ne!(start_time().await, first);
    }
}

#[tokio::test]
async fn a_command_that_kills_the_sandbox_leaves_the_thread_usable() {
    // Landlock is left out because it denies access to `/proc`, where the command finds the shell that forked it.
    for fixture in with_own_network().into_iter().chain([Fixture::new()]) {
        let command = "exec 9> held; flock 9; kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat); sleep 99";
        assert_ne!(fixture.run(command).await.exit, Exit::TimedOut);
        fixture.wait_for_background_jobs().await;
        assert_eq!(fixture.printed("echo again").await, "again\n");
    }
}

#[tokio::test]
async fn no_process_outlives_its_shell() {
    for fixture in all_confinements() {
        let Finished { output, exit } = fixture.run(BACKGROUND_JOBS).await;
        assert_eq!((exit, output.killed_leftovers), (Exit::Code(0), true));
        fixture.wait_for_background_jobs().await;
    }
}

#[tokio::test]
async fn a_background_command_outlives_other_commands_until_it_is_stopped() {
    for fixture in all_confinements() {
        let background = fixture.start_jobs(MINUTE).await;
        assert!(
            fixture
                .run("(setsid sleep 99 &); sleep 99 &")
                .await
                .output
                .killed_leftovers
        );
        assert_eq!(background.exit(), None);
        assert!(fixture.lock_of_background_jobs().try_lock().is_err());
        assert!(
            fixture
                .sandbox
                .thread("two")
                .unwrap()
                .shell()
                .background_commands()
                .is_empty()
        );

        background.stop().await;
        assert_eq!(background.exit(), Some(Exit::Stopped));
        fixture.wait_for_background_jobs().await;
    }
}

#[tokio::test]
async fn a_background_command_ends_on_a_settings_change_a_thread_deletion_or_a_shutdown() {
    for fixture in all_confinements() {
        let other_settings = ShellOptions {
            max_processes: 100,
            ..options()
        };
        for cause in ["settings", "thread", "another node", "server"] {
            let background = fixture.start_jobs(MINUTE).await;
            let lock = fixture.lock_of_background_jobs();
            match cause {
                "settings" => drop(fixture.run_with("true", &other_settings).await),
                "thread" => fixture.files.remove().await.unwrap(),
                "another node" => std::fs::rename(fixture.host("home/threads/one"), fixture.host("gone")).unwrap(),
                _ => fixture.sandbox.shut_down().await,
            }
            background.wait_for_exit().await;
            let expected = if cause == "settings" {
                Exit::SettingsChanged
            } else {
                Exit::SandboxEnded
            };
            assert_eq!(background.exit(), Some(expected), "{cause}");
            eventually(|| lock.try_lock().is_ok()).await;
        }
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
    let options = ShellOptions {
        max_output_chars: 1,
        ..options()
    };
    for fixture in all_confinements() {
        let timeout = Duration::from_secs(if fixture.is_container() { 10 } else { 1 });
        let Finished { output, exit } = fixture.files.shell().run("yes", timeout, &options).await.unwrap();
        assert_eq!(
            (&*output.text.head, output.text.tail.len(), exit),
            ("y\ny\n", 4, Exit::TimedOut)
        );
    }
}

#[tokio::test]
async fn long_output_is_saved_up_to_a_limit() {
    for fixture in with_own_network() {
        assert_eq!(fixture.run("echo short").await.output.file, OutputFile::None);
        let OutputFile::Complete(whole) = fixture.run("seq 99999").await.output.file else {
            panic!("the output was not saved")
        };
        let too_long = format!("head -c {} /dev/zero", MAX_SAVED_BYTES + 1);
        let OutputFile::Truncated(start) = fixture.run(&too_long).await.output.file else {
            panic!("the output was not cut")
        };
        let check = format!("seq 99999 | cmp - {whole}; wc -c < {start}");
        assert_eq!(fixture.printed(&check).await, format!("{MAX_SAVED_BYTES}\n"));

        let blocked = fixture
            .run("rm -r .tool-results; ln -s /tmp .tool-results; seq 99999")
            .await
            .output;
        assert!(matches!(blocked.file, OutputFile::Failed(_)) && blocked.text.tail.ends_with("99999\n"));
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
    for fixture in all_confinements().filter(|fixture| !fixture.is_container()) {
        for (command, exit) in [
            ("for i in {1..30}; do sleep 99 & done; wait", Exit::TooManyProcesses),
            (
                "for i in {1..30}; do (setsid sleep 99 &); done; sleep 99",
                Exit::TooManyProcesses,
            ),
            (&format!("{hog} & {hog} & {hog}"), Exit::OutOfMemory),
            ("dd if=/dev/zero of=/dev/null bs=100M count=1", Exit::Code(1)),
        ] {
            assert_eq!(fixture.run_with(command, &options).await.exit, exit, "{command}");
        }
    }
    // In a container, the kernel refuses the fork, and kills the largest process.
    if let Some(fixture) = container() {
        let forks = "python3 -c 'import subprocess; [subprocess.Popen([\"sleep\", \"99\"]) for _ in range(30)]'";
        let output = fixture.run_with(forks, &options).await.output;
        assert!(
            output.text.head.contains("BlockingIOError") && output.killed_leftovers,
            "{output:?}"
        );
        let finished = fixture
            .run_with("dd if=/dev/zero of=/dev/null bs=100M count=1", &options)
            .await;
        assert_eq!(finished.exit, Exit::Code(137));
    }
}
