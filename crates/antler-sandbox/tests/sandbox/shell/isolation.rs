//! What a confined command can and cannot reach.

use std::io::Write;
use std::net::TcpListener;

use antler_sandbox::{Mount, ShellError};

use super::*;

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
