//! When a sandbox and its processes end.

use super::*;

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
