//! Records the nodes, model calls and tool calls that a worker reports for a run.

use std::collections::HashMap;
use std::sync::Arc;

use antler_graph::{OpenSpan, SpanLog};
use antler_protocol::{Span, SpanKind, SpanOutcome};
use serde::Deserialize;

/// The open spans, indexed by the keys that the worker gave them.
#[derive(Default)]
pub(super) struct HostedSpans(HashMap<String, OpenSpan>);

#[derive(Deserialize)]
pub(super) struct SpanStart {
    key: String,
    parent_key: Option<String>,
    kind: SpanKind,
    name: String,
}

#[derive(Deserialize)]
pub(super) struct SpanEnd {
    key: String,
    outcome: SpanOutcome,
    error: Option<String>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl HostedSpans {
    pub(super) fn start(&mut self, log: &Arc<SpanLog>, start: SpanStart) {
        let span = Span {
            parent_id: start.parent_key.and_then(|key| self.0.get(&key)).map(OpenSpan::id),
            ..Span::new(start.kind, start.name)
        };
        self.0.insert(start.key, log.start(span));
    }

    pub(super) fn end(&mut self, end: SpanEnd) {
        let Some(open) = self.0.remove(&end.key) else { return };
        open.update(|span| {
            span.input_tokens = end.input_tokens;
            span.output_tokens = end.output_tokens;
        });
        match end.error {
            Some(error) => open.fail(&error),
            None => open.end(end.outcome),
        }
    }
}
