//! The spans of a run that are open or not saved yet.
//!
//! Recording a span only changes memory. The runtime saves the changes in its next commit.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use antler_protocol::text::head;
use antler_protocol::{Span, SpanOutcome, Timestamp};
use parking_lot::Mutex;

/// Work that is usually instant gets a span only if it takes at least this long.
const MIN_RECORDED_DURATION: Duration = Duration::from_millis(100);
pub(crate) const MAX_ERROR_CHARS: usize = 1000;

#[derive(Default)]
pub struct SpanLog(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_id: BTreeMap<u32, Entry>,
    next_id: u32,
}

struct Entry {
    span: Span,
    save_status: SaveStatus,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SaveStatus {
    Never,
    Outdated,
    Current,
}

impl SpanLog {
    /// Records a span under the next id, and returns that id.
    pub fn add(&self, span: Span) -> u32 {
        let mut entries = self.0.lock();
        let id = entries.next_id;
        entries.next_id += 1;
        let entry = Entry {
            span: Span { id, ..span },
            save_status: SaveStatus::Never,
        };
        entries.by_id.insert(id, entry);
        id
    }

    /// Like [`Self::add`], for work that begins now.
    pub fn start(self: &Arc<Self>, span: Span) -> OpenSpan {
        OpenSpan {
            log: self.clone(),
            id: self.add(span),
        }
    }

    /// Continues from the spans that earlier attempts saved. Call this before recording any.
    pub fn restore(&self, spans: Vec<Span>) {
        let mut entries = self.0.lock();
        for span in spans {
            entries.next_id = entries.next_id.max(span.id + 1);
            if span.is_open() {
                let save_status = SaveStatus::Current;
                entries.by_id.insert(span.id, Entry { span, save_status });
            }
        }
    }

    /// Ends every span that is still open.
    pub fn end_all(&self, at: Timestamp, outcome: SpanOutcome) {
        for entry in self.0.lock().by_id.values_mut() {
            entry.update(|span| span.end(at, outcome));
        }
    }

    /// Returns the spans that have changed since the last call, and removes ended spans from the log.
    pub fn take_unsaved(&self) -> Vec<Span> {
        let mut entries = self.0.lock();
        let mut unsaved = Vec::new();
        entries.by_id.retain(|_, entry| {
            if entry.save_status != SaveStatus::Current {
                entry.save_status = SaveStatus::Current;
                unsaved.push(entry.span.clone());
            }
            entry.span.is_open()
        });
        unsaved
    }

    pub(crate) fn update(&self, id: u32, change: impl FnOnce(&mut Span)) {
        if let Some(entry) = self.0.lock().by_id.get_mut(&id) {
            entry.update(change);
        }
    }
}

impl Entry {
    /// Applies `change`, unless the span has already ended.
    fn update(&mut self, change: impl FnOnce(&mut Span)) {
        if !self.span.is_open() {
            return;
        }
        change(&mut self.span);
        if self.save_status == SaveStatus::Current {
            self.save_status = SaveStatus::Outdated;
        }
    }
}

/// A handle to a span in progress. Work is cancelled by dropping its future, so dropping this handle ends the span as
/// cancelled.
pub struct OpenSpan {
    log: Arc<SpanLog>,
    id: u32,
}

impl OpenSpan {
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Changes the span, unless it has ended.
    pub fn update(&self, change: impl FnOnce(&mut Span)) {
        self.log.update(self.id, change);
    }

    pub fn end(&self, outcome: SpanOutcome) {
        self.update(|span| span.end(Timestamp::now(), outcome));
    }

    pub fn fail(&self, error: &impl Display) {
        let error = head(&error.to_string(), MAX_ERROR_CHARS).to_owned();
        self.update(|span| span.error = Some(error));
        self.end(SpanOutcome::Error);
    }

    /// Ends the span as a success, or discards it if it was too brief to explain any delay.
    pub fn end_or_discard(self) {
        let cutoff = Timestamp::now().minus(MIN_RECORDED_DURATION);
        let can_discard = |entry: &Entry| entry.save_status == SaveStatus::Never && entry.span.started_at > cutoff;
        {
            let mut entries = self.log.0.lock();
            if entries.by_id.get(&self.id).is_some_and(can_discard) {
                entries.by_id.remove(&self.id);
            }
        }
        self.end(SpanOutcome::Success);
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        self.end(SpanOutcome::Cancelled);
    }
}

#[cfg(test)]
mod tests {
    use antler_protocol::SpanKind;

    use super::*;

    fn unsaved(log: &SpanLog) -> Vec<(u32, Option<SpanOutcome>)> {
        Vec::from_iter(log.take_unsaved().into_iter().map(|span| (span.id, span.outcome)))
    }

    #[test]
    fn each_change_is_saved_once_and_the_first_end_is_final() {
        let log = Arc::<SpanLog>::default();
        let [rejected, dropped] = [(); 2].map(|()| log.start(Span::new(SpanKind::Tool, "bash")));
        assert_eq!(unsaved(&log), [(0, None), (1, None)]);
        assert_eq!(unsaved(&log), []);

        rejected.end(SpanOutcome::Rejected);
        rejected.end(SpanOutcome::Error);
        drop(dropped);
        assert_eq!(
            unsaved(&log),
            [(0, Some(SpanOutcome::Rejected)), (1, Some(SpanOutcome::Cancelled))]
        );
        drop(rejected);
        assert_eq!(unsaved(&log), []);
    }

    #[test]
    fn a_brief_span_is_discarded_unless_it_was_saved_while_open() {
        let log = Arc::<SpanLog>::default();
        let setup = |started_at| {
            log.start(Span {
                started_at,
                ..Span::new(SpanKind::Setup, "")
            })
        };
        // A span that starts in the future counts as brief, however slowly the test runs.
        let future_start = Timestamp::now().plus(Duration::from_secs(3600));
        let saved = setup(future_start);
        log.take_unsaved();
        saved.end_or_discard();
        setup(future_start).end_or_discard();
        setup(Timestamp::now().minus(MIN_RECORDED_DURATION)).end_or_discard();
        let success = Some(SpanOutcome::Success);
        assert_eq!(unsaved(&log), [(0, success), (2, success)]);
    }
}
