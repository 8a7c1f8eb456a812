//! `antler._native`: [`antler::Client`] as blocking calls. The package in `python/` wraps them in DeerFlow's client
//! API.

#![cfg(feature = "extension")]

mod client;
mod executor;
mod tool;

use std::ffi::OsString;
use std::path::PathBuf;

use antler::Builder;
use pyo3::prelude::*;

/// How to start the `antler` command: a program, and its first arguments.
type Command = (PathBuf, Vec<OsString>);

/// Runs the command line, and returns its exit code.
#[pyfunction]
fn run(py: Python<'_>, arguments: Vec<OsString>, command: Option<Command>) -> u8 {
    py.detach(|| builder(command).run(arguments))
}

fn builder(command: Option<Command>) -> Builder {
    command.map_or_else(Builder::new, |(program, arguments)| {
        Builder::new().command(program, arguments)
    })
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::client::{Client, Turn};
    #[pymodule_export]
    use super::run;
    #[pymodule_export]
    use super::tool::Reply;
}
