//! The limits on output, time, processes and memory.

use antler_sandbox::{MAX_SAVED_BYTES, OutputFile};

use super::*;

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
