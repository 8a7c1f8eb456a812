//! Antler's database. The only crate that knows SQL; its API is the same over SQLite and PostgreSQL.
//!
//! Every method that writes is one atomic operation, and returns once that is on disk.

mod assistants;
mod checkpoints;
mod crons;
mod database;
mod error;
mod events;
mod jobs;
mod migrations;
mod postgres;
mod runs;
mod scan;
mod signals;
mod sql;
mod sqlite;
mod store;
mod tenure;
mod thread_search;
mod threads;
mod transfer;
mod usage;
mod vectors;

pub use checkpoints::Tip;
pub use database::Storage;
pub use error::{Result, StorageError};
pub use events::EventBatch;
pub use jobs::{ClaimedJob, NewJob};
pub use runs::{Admission, Admitted, Attempt, Backlog, Cancelled, Claim, Finished, Progress, RunSelection};
pub use signals::Signal;
pub use store::{ItemSearch, NewItem};
pub use tenure::Tenure;
pub use threads::{NewThread, Rest, ThreadRecord};
pub use transfer::TransferProgress;
pub use usage::UsageRecord;
pub use vectors::Vectors;

#[cfg(test)]
mod tests;
