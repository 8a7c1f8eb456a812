//! Long-term memory: a JSON file for the default agent, and one for each custom agent.

mod document;
mod edit;
mod prompt;
mod revision;
mod store;
mod update;

pub use document::Memory;
pub use edit::{FactFields, MemoryEdit, MemoryEditError};
pub use store::Memories;
pub(crate) use update::MemoryJob;
pub use update::MemoryUpdate;
