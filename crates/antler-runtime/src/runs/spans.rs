//! Reads a run's spans, which show where it spent its time.

use antler_protocol::{RunId, Span, SpanOutcome, ThreadId, Timestamp};

use super::Runs;
use crate::{Result, waits};

impl Runs {
    /// Returns a run's spans, in the order in which they began. A run that was executed before data format version 13
    /// has none.
    pub async fn spans(&self, thread_id: ThreadId, run_id: RunId) -> Result<Vec<Span>> {
        // If this server is executing the run, its latest spans may still be buffered.
        let recorder = self.hub.recorder(self.storage.owner(), thread_id);
        if let Some(recorder) = recorder.filter(|recorder| recorder.live_run().run_id() == run_id) {
            recorder.writer().save_unless_finishing().await?;
        }
        // Read the times before the spans. If the times say that the run has ended, all of its spans are then already
        // stored.
        let times = self.storage.run_times(thread_id, run_id).await?;
        let mut spans = if times.was_claimed {
            self.storage.spans(run_id).await?
        } else {
            let until = times.ended_at.unwrap_or_else(Timestamp::now);
            waits::before_start(times.created_at, times.due_at, until)
        };
        if let Some(ended_at) = times.ended_at {
            // A span that was still open when the run ended counts as cancelled. `end` leaves the others unchanged.
            for span in &mut spans {
                span.end(ended_at, SpanOutcome::Cancelled);
            }
        }
        Ok(spans)
    }
}
