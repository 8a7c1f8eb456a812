//! The host paths that a confined command may read.
//!
//! These do not include all of `/usr` and `/etc`, because commands must not read the server's own files. The server
//! may be installed in a place like `/usr/src/app`, and configured in `/etc`.

use std::path::{Path, PathBuf};

use crate::programs;

pub(in crate::shell) const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The size of the largest file that a command may write.
pub(in crate::shell) const MAX_FILE_BYTES: u64 = 16 << 30;

const INSTALL_PREFIXES: [&str; 3] = ["/", "/usr", "/usr/local"];
const PROGRAM_FOLDERS: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];

#[rustfmt::skip]
const ETC_ENTRIES: &[&str] = &[
    "alternatives", "ld.so.cache", "os-release", "localtime", "passwd", "group", "mime.types", "fonts",
    "debian_version", "chromium.d", "hosts", "resolv.conf", "nsswitch.conf", "services", "protocols",
    "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/tls/certs", "pki/ca-trust", "crypto-policies",
];
/// Prefixes of the entries in `/etc` that some programs need in order to start. Their names often include a version.
const ETC_NAME_PREFIXES: &[&str] = &["python3", "java", "ImageMagick", "libreoffice", "matplotlibrc", "texmf"];

/// Finds a program on the server's `PATH`. `name` may also be an absolute path.
pub(in crate::shell) fn find_program(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_else(|| PATH.into());
    programs::find(name, &search_path)
}

/// Returns the readable paths that exist on this host.
pub(in crate::shell) fn visible_paths() -> Vec<PathBuf> {
    let etc = Path::new("/etc");
    let programs = INSTALL_PREFIXES
        .iter()
        .flat_map(|prefix| PROGRAM_FOLDERS.map(|folder| Path::new(prefix).join(folder)));
    let settings = ETC_ENTRIES.iter().map(|name| etc.join(name));
    let has_listed_prefix = |name: &str| ETC_NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let etc_entries = etc.read_dir().into_iter().flatten().flatten();
    let prefixed_settings = etc_entries
        .filter(|entry| entry.file_name().to_str().is_some_and(has_listed_prefix))
        .map(|entry| entry.path());
    programs
        .chain(settings)
        .chain(prefixed_settings)
        .filter(|path| path.exists())
        .collect()
}
