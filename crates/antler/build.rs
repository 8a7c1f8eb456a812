//! Lays the release binary out so that less of it is in memory. Most of a quiet server's memory is its own file.

use std::env::var;
use std::process::Command;

/// A function goes with the first that names it.
const SCRIPTS: [&str; 2] = ["often-run.ld", "seldom-run.ld"];

fn main() {
    for script in SCRIPTS {
        println!("cargo::rerun-if-changed={script}");
    }
    let [profile, target, host, flags, linker] =
        ["PROFILE", "TARGET", "HOST", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_LINKER"]
            .map(|name| var(name).unwrap_or_default());
    // Not every linker reads scripts, and another machine's C library is unknown.
    let is_usual = target == host && target.ends_with("-linux-gnu") && linker.is_empty() && !flags.contains("link");
    if profile != "release" || !is_usual {
        return;
    }
    for script in SCRIPTS {
        println!("cargo::rustc-link-arg-bins=-T{}/{script}", env!("CARGO_MANIFEST_DIR"));
    }
    // The loader reads every relocation, and glibc has known the packed form since 2.36.
    if glibc_minor_version().is_some_and(|minor| minor >= 36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_minor_version() -> Option<u32> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    str::from_utf8(&answer).ok()?.trim().strip_prefix("glibc 2.")?.parse().ok()
}
