//! Runs a project's own Python code in worker processes.
//!
//! A template process imports the project and forks the workers. The [`Host`] picks one for each [`Call`], which is an
//! exchange of messages over that worker's socket. What the messages mean is up to the caller and the worker's source,
//! which is in `python/` and is embedded in the binary.

mod connection;
mod error;
mod frame;
mod host;
mod interpreter;
mod output;
mod pool;
mod scope;
mod template;

pub use connection::{Call, Incoming};
pub use error::{Failure, HostError, Result};
pub use frame::Message;
pub use host::Host;
pub use scope::Scope;
pub use template::{AppDescription, AppRoute, ProjectDescription};
