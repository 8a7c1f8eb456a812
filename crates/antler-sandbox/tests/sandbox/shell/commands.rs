//! What a command sees and returns.

use antler_sandbox::ShellError;

use super::*;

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
