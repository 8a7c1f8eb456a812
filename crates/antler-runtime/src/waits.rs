//! Builds the spans for the periods in which a run waits without a worker: delayed, queued, or between attempts.

use antler_graph::SpanLog;
use antler_protocol::{Span, SpanKind, SpanOutcome, Timestamp};

/// Returns the delay and queue spans of a run between its creation and `until`. The last span is left open.
pub(crate) fn before_start(created_at: Timestamp, due_at: Timestamp, until: Timestamp) -> Vec<Span> {
    let wait = |kind, started_at| Span {
        started_at,
        ..Span::new(kind, "")
    };
    if due_at <= created_at {
        return vec![wait(SpanKind::Queue, created_at)];
    }
    let mut delay = wait(SpanKind::Delay, created_at);
    if until < due_at {
        return vec![delay];
    }
    delay.end(due_at, SpanOutcome::Success);
    let queue = Span {
        id: 1,
        ..wait(SpanKind::Queue, due_at)
    };
    vec![delay, queue]
}

/// Records that the server is shutting down. The next attempt ends this span.
pub(crate) fn record_shutdown(log: &SpanLog) {
    log.end_all(Timestamp::now(), SpanOutcome::Cancelled);
    log.add(Span::new(SpanKind::Restart, "shutdown"));
}

/// Continues `log` from the spans of earlier attempts, and records the time since the last of them. The run is known to
/// have been alive at `last_seen`.
pub(crate) fn record_restart(log: &SpanLog, earlier: Vec<Span>, last_seen: Timestamp) {
    let was_shut_down = earlier
        .last()
        .is_some_and(|span| span.kind == SpanKind::Restart && span.is_open());
    let last_seen = earlier.iter().map(Span::last_activity).fold(last_seen, Ord::max);
    log.restore(earlier);
    if !was_shut_down {
        log.end_all(last_seen, SpanOutcome::CutOff);
        log.add(Span {
            started_at: last_seen,
            ..Span::new(SpanKind::Restart, "crash")
        });
    }
    log.end_all(Timestamp::now(), SpanOutcome::Success);
}
