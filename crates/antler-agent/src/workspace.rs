//! Finds a thread's files in the sandbox.

use antler_config::{AppConfig, MountConfig};
use antler_graph::Context;
use antler_sandbox::{Mount, Sandbox, WORKSPACE, Workspace};

/// The sandbox with the extra folders that `config` mounts in every thread.
pub(crate) fn with_mounts(sandbox: Sandbox, config: &AppConfig) -> Sandbox {
    let to_mount = |MountConfig {
                        host_path,
                        container_path,
                        read_only,
                    }| Mount {
        host_path,
        container_path,
        read_only,
    };
    sandbox.with_mounts(config.sandbox.mounts.iter().cloned().map(to_mount).collect())
}

/// The files of the thread that `context` runs on.
pub(crate) fn thread_files(sandbox: &Sandbox, context: &Context) -> Workspace {
    sandbox
        .thread(&context.thread_id().to_string())
        .expect("a UUID is a valid folder name")
}

/// Resolves `path` against the workspace, and removes `.`, `..` and doubled slashes. Links are not followed.
pub(crate) fn absolute_path(path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { WORKSPACE };
    let mut names = Vec::new();
    for name in base.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}
