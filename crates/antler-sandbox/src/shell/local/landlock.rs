//! Confinement by Landlock: the command sees host paths, and may access only those that the ruleset allows.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use super::system;
use crate::shell::spec::{Network, Spec};

/// The Landlock ABI version to request. An older kernel enforces the subset that it supports.
const REQUESTED_ABI: ABI = ABI::V10;

const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Only these parts of `/proc` and `/sys` are readable. The rest of `/proc` describes other processes, including the
/// server.
const SYSTEM_INFO_PATHS: [&str; 5] = [
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/loadavg",
    "/sys/devices/system/cpu",
];

/// Returns the operations that this kernel's Landlock cannot block, or the reason Landlock is unavailable.
pub(in crate::shell) fn probe() -> Result<Vec<&'static str>, String> {
    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let is_supported = |ruleset: Result<Ruleset, RulesetError>| ruleset.and_then(Ruleset::create).is_ok();
    if !is_supported(required().handle_access(AccessFs::from_all(ABI::V1))) {
        return Err("the kernel has no Landlock".to_owned());
    }
    let features = [
        ("truncating files", required().handle_access(AccessFs::Truncate)),
        ("TCP", required().handle_access(AccessNet::ConnectTcp)),
        ("signals", required().scope(Scope::Signal)),
        ("Unix sockets", required().handle_access(AccessFs::ResolveUnix)),
        ("UDP", required().handle_access(AccessNet::ConnectSendUdp)),
    ];
    let mut gaps = Vec::new();
    for (name, ruleset) in features {
        if !is_supported(ruleset) {
            gaps.push(name);
        }
    }
    Ok(gaps)
}

/// Builds a command that runs bash with access to the host paths of the mounts in `spec`.
pub(super) fn bash(spec: &Spec) -> io::Result<Command> {
    let mut ruleset = Some(ruleset(spec).map_err(io::Error::other)?);
    let confine = move || {
        // Drop all capabilities, in case the server runs as root. Landlock sets `no_new_privs`, so `exec` cannot
        // restore them.
        let none = CapabilitySet::empty();
        set_capabilities(
            None,
            CapabilitySets {
                effective: none,
                permitted: none,
                inheritable: none,
            },
        )?;
        match ruleset.take().map(RulesetCreated::restrict_self) {
            Some(Ok(status)) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
            _ => Err(io::Error::from(rustix::io::Errno::PERM)),
        }
    };
    let mut command = Command::new("bash");
    // SAFETY: between fork and exec, `confine` only makes system calls. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        command.pre_exec(confine)
    };
    Ok(command)
}

fn ruleset(spec: &Spec) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(REQUESTED_ABI);
    let read = AccessFs::from_read(REQUESTED_ABI);
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(REQUESTED_ABI))?;
    if spec.network != Network::Full {
        ruleset = ruleset.handle_access(AccessNet::from_all(REQUESTED_ABI))?;
    }
    let read_only_paths = spec
        .mounts
        .iter()
        .filter(|mount| mount.read_only)
        .map(|mount| &mount.host_path);
    let writable_paths = spec
        .mounts
        .iter()
        .filter(|mount| !mount.read_only)
        .map(|mount| &mount.host_path);
    ruleset
        .create()?
        .add_rules(path_beneath_rules(system::visible_paths(), read))?
        .add_rules(path_beneath_rules(SYSTEM_INFO_PATHS, read))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::ReadFile | AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(read_only_paths, read))?
        .add_rules(path_beneath_rules([&spec.pipes], AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(writable_paths, all))
}
