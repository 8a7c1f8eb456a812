//! The format in which a batch of events is stored: JSON, compressed with LZ4.
//!
//! Each template is stored once per batch. A payload that a checkpoint already holds is stored as a reference to that
//! checkpoint.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use antler_protocol::{CheckpointId, History, Update, json};
use antler_storage::EventBatch;
use serde::{Deserialize, Serialize};

use super::event::{Payload, Template};
use super::{EventId, StateAt, StreamEvent};
use crate::{Result, RuntimeError};

/// How many stored batches a subscriber loads at a time.
pub(crate) const MAX_BATCHES_PER_READ: u32 = 8;

#[derive(Default, Serialize, Deserialize)]
struct Packed {
    #[serde(rename = "frames")]
    templates: Vec<Arc<Template>>,
    /// Each event's id, the index of its template in `templates`, and its payload.
    events: Vec<(EventId, usize, PackedPayload)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PackedPayload {
    Json(Arc<str>),
    State(CheckpointId),
    Messages(CheckpointId),
    Update(UpdateSlice),
}

/// A reference to a contiguous part of a checkpoint's update.
#[derive(Serialize, Deserialize)]
struct UpdateSlice {
    checkpoint: CheckpointId,
    messages: Range<usize>,
    channels: Range<usize>,
}

impl UpdateSlice {
    /// Finds `update` in the checkpoints of the latest run in `history`. A subagent's updates are in no checkpoint, so
    /// they are not found.
    fn find(update: &Update, history: &History) -> Option<Self> {
        let run_id = history.head()?.run_id;
        history.checkpoints().iter().rev().take_while(|checkpoint| checkpoint.run_id == run_id).find_map(|checkpoint| {
            Some(Self {
                checkpoint: checkpoint.id,
                messages: find_range(&update.messages, &checkpoint.update.messages)?,
                channels: find_range(&update.channels, &checkpoint.update.channels)?,
            })
        })
    }

    fn read(self, history: &History) -> Option<Update> {
        let Update { messages, channels } = &history.get(self.checkpoint)?.update;
        Some(Update { messages: messages.get(self.messages)?.into(), channels: channels.get(self.channels)?.into() })
    }
}

fn find_range<T: PartialEq>(part: &[T], whole: &[T]) -> Option<Range<usize>> {
    (0..=whole.len()).find(|&start| whole[start..].starts_with(part)).map(|start| start..start + part.len())
}

/// Packs `events` into a batch, or returns `None` if there are none. The batch refers to checkpoints of `history`, so
/// those must be committed before it or together with it.
pub(crate) fn pack(events: &[StreamEvent], history: &History) -> Option<EventBatch> {
    let last_event_id = events.last()?.id.into();
    let mut packed = Packed::default();
    let mut index_of = HashMap::new();
    for event in events {
        let template = *index_of.entry(Arc::as_ptr(&event.template)).or_insert_with(|| {
            packed.templates.push(event.template.clone());
            packed.templates.len() - 1
        });
        let payload = match &event.payload {
            Payload::Json(text) => PackedPayload::Json(text.clone()),
            Payload::State(at) => PackedPayload::State(at.checkpoint_id),
            Payload::Messages(at) => PackedPayload::Messages(at.checkpoint_id),
            Payload::Update(update) => match UpdateSlice::find(update, history) {
                Some(slice) => PackedPayload::Update(slice),
                None => PackedPayload::Json(json::to_text(&update.for_clients()).into()),
            },
        };
        packed.events.push((event.id, template, payload));
    }
    Some(EventBatch { last_event_id, events: lz4_flex::compress_prepend_size(json::to_text(&packed).as_bytes()) })
}

/// Returns the events of `batches` that come after `cursor`. Their states are rebuilt from `history`.
pub(crate) fn unpack_after(cursor: EventId, batches: &[EventBatch], history: &History) -> Result<Vec<StreamEvent>> {
    let mut events = Vec::new();
    for batch in batches {
        events.extend(unpack(batch, history)?.into_iter().filter(|event| event.id > cursor));
    }
    Ok(events)
}

fn unpack(batch: &EventBatch, history: &History) -> Result<Vec<StreamEvent>> {
    let damaged = |cause: &dyn std::fmt::Display| RuntimeError::Internal(format!("stored events are damaged: {cause}"));
    let text = lz4_flex::decompress_size_prepended(&batch.events).map_err(|error| damaged(&error))?;
    let packed: Packed = serde_json::from_slice(&text).map_err(|error| damaged(&error))?;
    let at = |checkpoint_id| StateAt { checkpoint_id, state: history.state_at(checkpoint_id) };
    let unpack = |(id, template, payload): (EventId, usize, _)| {
        let template = packed.templates.get(template).ok_or_else(|| damaged(&"a frame is missing"))?.clone();
        let payload = match payload {
            PackedPayload::Json(text) => Payload::Json(text),
            PackedPayload::State(checkpoint_id) => Payload::State(at(checkpoint_id)),
            PackedPayload::Messages(checkpoint_id) => Payload::Messages(at(checkpoint_id)),
            // The checkpoint is missing if the run was rolled back after the batch was read. The update is then empty,
            // as a state would be.
            PackedPayload::Update(slice) => Payload::Update(slice.read(history).unwrap_or_default().into()),
        };
        Ok(StreamEvent { id, template, payload })
    };
    packed.events.into_iter().map(unpack).collect()
}
