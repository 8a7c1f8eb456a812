//! The child process, which lowers its own resource limits and then runs one conversion.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::job::{self, ConversionError};

const LIMITS: [(Resource, u64); 4] = [
    (Resource::Data, 1 << 30),
    // CPU time in seconds. The parent enforces the timeout; this limit ends a child whose parent was killed.
    (Resource::Cpu, 600),
    (Resource::Core, 0),
    // The standard streams stay open, but no other file or socket can be opened.
    (Resource::Nofile, 0),
];

/// The entry point of the child process. Converts standard input to standard output, and reports a failure on standard
/// error.
pub fn run_as_child() -> ExitCode {
    match convert() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn convert() -> Result<(), ConversionError> {
    for (resource, limit) in LIMITS {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |allowed| allowed.min(limit)));
        setrlimit(
            resource,
            Rlimit {
                current: limit,
                maximum: limit,
            },
        )
        .map_err(io::Error::from)?;
    }
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let mut output = io::stdout();
    output.write_all(job::run(&input)?.as_bytes())?;
    Ok(output.flush()?)
}
