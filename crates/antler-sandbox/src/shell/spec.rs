//! What a thread's sandbox consists of: its mounts, environment, network and limits. Every provider builds from this.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use antler_config::HostPattern;

use super::{Confinement, ShellError, ShellOptions};
use crate::sandbox::exposes_data_folder;
use crate::thread::if_present;
use crate::{Mount, Workspace};

/// The port of the proxy, on the sandbox's own loopback.
pub(super) const PROXY_PORT: u16 = 3128;
/// Programs differ in whether they read the lower-case or the upper-case name.
pub(super) const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
/// Where a sandbox with its own file system sees [`Spec::pipes`].
pub(super) const PIPES: &str = "/run/antler";

/// The description of a sandbox. A running sandbox is reused only for a command with an equal spec.
#[derive(PartialEq)]
pub(super) struct Spec {
    pub(super) user_data: PathBuf,
    pub(super) tmp: PathBuf,
    /// The folder of the pipes and sockets that connect the server to the sandbox. Commands cannot add files to it.
    pub(super) pipes: PathBuf,
    /// Every folder that commands see besides the system's, outermost first.
    pub(super) mounts: Vec<Mount>,
    /// The inode of each mount. If a folder is replaced on the host, a running sandbox still sees the old one, so a new
    /// inode must start a new sandbox.
    inodes: Vec<u64>,
    /// The commands' environment variables. The provider supplies `PATH`, unless it is set here.
    pub(super) environment: BTreeMap<String, OsString>,
    pub(super) network: Network,
    pub(super) max_processes: usize,
    pub(super) max_memory_bytes: u64,
}

#[derive(PartialEq)]
pub(super) enum Network {
    None,
    /// The sandbox has its own network, and can reach only these hosts, through a proxy.
    Proxy(Vec<HostPattern>),
    Full,
}

impl Spec {
    /// Creates the thread's folders, and describes the sandbox around them. Does blocking I/O.
    pub(super) fn prepare(workspace: &Workspace, options: &ShellOptions) -> Result<Self, ShellError> {
        let confinement = workspace.sandbox.confinement();
        if let Confinement::None { reason } = confinement
            && !options.allow_host_bash
        {
            return Err(ShellError::Unavailable(reason.clone()));
        }
        let mut mounts = mounts(workspace)?;
        let user_data = workspace.user_data().host_path;
        let tmp = workspace.tmp().host_path;
        let pipes = workspace.folder.join("pipes");
        for folder in [&user_data, &tmp, &pipes] {
            create_or_restore_access(folder)?;
        }
        workspace.create_folders()?;

        let sandbox = &workspace.sandbox;
        let launchers = sandbox.shells().launchers.mount(sandbox.home(), confinement)?;
        let toolbox = match confinement {
            // The toolbox is built for this machine's Python and libraries, and may not work with an image's.
            Confinement::Container(_) => None,
            _ => sandbox.toolbox().mount(),
        };

        let network = network(confinement, options);
        let environment = environment(workspace, &launchers, toolbox.as_ref(), &network, options);
        mounts.extend(toolbox.into_iter().chain([launchers]));
        let inodes = mounts.iter().map(|mount| Ok(mount.host_path.metadata()?.ino()));
        Ok(Self {
            user_data,
            tmp,
            pipes,
            inodes: inodes.collect::<io::Result<_>>()?,
            mounts,
            environment,
            network,
            max_processes: options.max_processes,
            max_memory_bytes: options.max_memory_bytes,
        })
    }
}

fn mounts(workspace: &Workspace) -> Result<Vec<Mount>, ShellError> {
    let mut mounts = vec![workspace.user_data(), workspace.tmp()];
    for mount in workspace.shared_mounts(|_| true) {
        if exposes_data_folder(&mount.host_path, workspace.sandbox.home()) {
            return Err(ShellError::MountExposesData(mount.container_path.clone()));
        }
        match mount.host_path.canonicalize() {
            Ok(host_path) => mounts.push(Mount {
                host_path,
                ..mount.clone()
            }),
            // A skills folder need not exist, unlike a configured mount.
            Err(_) if workspace.sandbox.skill_mounts().includes(mount) => {}
            Err(_) => return Err(ShellError::MissingMount(mount.container_path.clone())),
        }
    }
    Ok(mounts)
}

fn environment(
    workspace: &Workspace,
    launchers: &Mount,
    toolbox: Option<&Mount>,
    network: &Network,
    options: &ShellOptions,
) -> BTreeMap<String, OsString> {
    let has_virtual_paths = workspace.sandbox.confinement().has_virtual_paths();
    let path_of = |mount: &Mount| {
        if has_virtual_paths {
            OsString::from(&mount.container_path)
        } else {
            OsString::from(&mount.host_path)
        }
    };
    let inside = |mount: &Mount, path: &str| Path::new(&path_of(mount)).join(path).into_os_string();
    let mut program_folders = vec![inside(launchers, "bin"), inside(&workspace.tmp(), ".local/bin")];
    program_folders.extend(toolbox.map(|toolbox| inside(toolbox, "bin")));
    let outermost_skills_mount = &workspace.sandbox.skill_mounts().current()[0];
    let mut variables = vec![
        // `run.sh` puts these folders before the provider's `PATH`.
        ("__path_prefix", program_folders.join(OsStr::new(":"))),
        ("GIT_CONFIG_SYSTEM", inside(launchers, "gitconfig")),
        // Python would otherwise buffer its standard output, which would then appear after its errors. The output of a
        // long-running server might never appear.
        ("PYTHONUNBUFFERED", "1".into()),
        ("LANG", "C.UTF-8".into()),
        ("TERM", "dumb".into()),
        ("HOME", path_of(&workspace.tmp())),
        ("TMPDIR", path_of(&workspace.tmp())),
        ("SKILLS_DIR", path_of(outermost_skills_mount)),
    ];
    variables.extend(toolbox.map(|toolbox| ("TOOLBOX_DIR", path_of(toolbox))));
    if let Network::Proxy(_) = network {
        variables.extend(PROXY_VARIABLES.map(|name| (name, format!("http://127.0.0.1:{PROXY_PORT}").into())));
        // Without this, the `fetch` of Node.js ignores the proxy. Versions before 22.21 ignore it either way.
        variables.push(("NODE_USE_ENV_PROXY", "1".into()));
        // The thread's own servers are reached directly.
        variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, "localhost,127.0.0.1,::1".into())));
    }
    variables.extend(options.environment.iter().map(|(name, value)| (&**name, value.into())));
    variables
        .into_iter()
        .map(|(name, value)| (name.into(), value))
        .collect()
}

fn network(confinement: &Confinement, options: &ShellOptions) -> Network {
    if options.allow_network {
        Network::Full
    } else if confinement.can_limit_hosts() && !options.allowed_hosts.is_empty() {
        Network::Proxy(options.allowed_hosts.clone())
    } else {
        Network::None
    }
}

/// Creates `folder`, or restores its owner's permissions. Otherwise, after a careless `chmod -R`, no command could
/// start, not even one to undo it.
fn create_or_restore_access(folder: &Path) -> io::Result<()> {
    match if_present(folder.metadata())?.map(|metadata| metadata.permissions().mode()) {
        None => fs::create_dir_all(folder),
        Some(mode) if mode & 0o700 != 0o700 => fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)),
        Some(_) => Ok(()),
    }
}
