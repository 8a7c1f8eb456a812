//! The event path. The [`StreamEncoder`] words each [`RunEvent`] of a run once, in the modes that were asked for. The events go to
//! the run's [`EventLog`], from which each [`RunSubscription`] reads at its own pace, and to the [`archive`] if they must last. A
//! [`ThreadSubscription`] reads both, for one run after another.

pub(crate) mod archive;
mod encoder;
mod event;
mod event_log;
mod event_logs;
mod modes;
mod run_subscription;
mod thread_notifier;
mod thread_subscription;

pub(crate) use encoder::{RunEvent, StreamEncoder};
pub(crate) use event::StateAt;
pub use event::{EventId, EventScope, StreamEvent};
pub(crate) use event_log::{EventLog, RunEnd};
pub(crate) use event_logs::EventLogs;
pub use run_subscription::RunSubscription;
pub(crate) use thread_notifier::ThreadNotifier;
pub use thread_subscription::ThreadSubscription;
