//! Applies the input that clients have sent to a run in progress.

use antler_graph::MODEL;
use antler_protocol::Source;
use antler_storage::{Steering, Storage};

use crate::Result;
use crate::branch::Branch;
use crate::outage::retry_while_unavailable;
use crate::recorder::Recorder;
use crate::stream::{RunEvent, StateAt};

pub(super) async fn waiting_steering(storage: &Storage, recorder: &Recorder) -> Result<Steering> {
    let thread_id = recorder.live_run().thread_id();
    Ok(retry_while_unavailable(|| storage.waiting_steering(thread_id)).await?)
}

/// Adds the waiting steering input to `branch`, as a checkpoint whose next node is the model. Returns false if there
/// was no such input.
pub(super) async fn apply_steering(storage: &Storage, recorder: &Recorder, branch: &mut Branch) -> Result<bool> {
    let Steering { ids, update } = waiting_steering(storage, recorder).await?;
    if ids.is_empty() {
        return Ok(false);
    }
    recorder.writer().mark_steering_applied(ids);
    branch.add_checkpoint(Source::Input, update, Some(MODEL.to_owned()));
    recorder.extend_history(branch.history());
    recorder.publish(&RunEvent::State(&StateAt {
        checkpoint_id: branch.tip().id,
        state: branch.state().clone(),
    }));
    // Until this commit the input still counts as waiting, and would be applied again.
    recorder.writer().save().await?;
    Ok(true)
}
