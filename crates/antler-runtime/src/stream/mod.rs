//! Stream events. The [`StreamEncoder`] serialises each [`RunEvent`] once, in the stream modes that the run asked for.
//! The results go to the run's [`EventLog`], which each subscriber reads at its own pace, and to the [`archive`] if they
//! must be stored.

pub(crate) mod archive;
mod encoder;
mod event;
mod event_log;
mod hosted;
mod modes;
mod partial_reply;

pub(crate) use encoder::{RunEvent, StreamEncoder};
pub(crate) use event::StateAt;
pub use event::{EventId, EventScope, StreamEvent};
pub(crate) use event_log::{EventLog, Read, RunEnd};
pub(crate) use hosted::HostedEvent;
