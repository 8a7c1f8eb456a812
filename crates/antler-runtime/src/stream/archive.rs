//! The format in which a batch of events is stored: JSON, compressed with LZ4.
//!
//! An event consists of a payload and a [`Template`], the name and surrounding JSON that it shares with other events.
//! Each template, and the text of each streamed reply, is stored once per batch. A payload that a checkpoint already
//! holds is stored as a reference to that checkpoint, and a subagent's state as an update to its previous state.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use antler_protocol::{CheckpointId, History, State, ThreadId, Update, json};
use antler_storage::{EventBatch, Storage, StorageError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::event::{NestedState, Payload, Template};
use super::partial_reply::{PartialReply, ReplyLength, ReplyText};
use super::{EventId, StateAt, StreamEvent};
use crate::{Result, RuntimeError};

/// How many stored batches a subscriber loads at a time.
pub(crate) const MAX_BATCHES_PER_READ: u32 = 8;
/// Events up to this total size are packed on the async thread, because handing them to the blocking pool would take at
/// least as long.
const MAX_INLINE_BYTES: usize = 32 << 10;

#[derive(Default, Serialize, Deserialize)]
struct Packed {
    #[serde(rename = "frames")]
    templates: Vec<Arc<Template>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replies: Vec<ReplyText>,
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
    /// The index of a reply in `replies`, and how much of it the event shows.
    PartialReply(usize, ReplyLength),
    NestedState {
        series: EventId,
        update: Update,
    },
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
        history
            .checkpoints()
            .iter()
            .rev()
            .take_while(|checkpoint| checkpoint.run_id == run_id)
            .find_map(|checkpoint| {
                Some(Self {
                    checkpoint: checkpoint.id,
                    messages: find_range(&update.messages, &checkpoint.update.messages)?,
                    channels: find_range(&update.channels, &checkpoint.update.channels)?,
                })
            })
    }

    fn read(self, history: &History) -> Option<Update> {
        let Update { messages, channels } = &history.get(self.checkpoint)?.update;
        Some(Update {
            messages: messages.get(self.messages)?.into(),
            channels: channels.get(self.channels)?.into(),
        })
    }
}

fn find_range<T: PartialEq>(part: &[T], whole: &[T]) -> Option<Range<usize>> {
    (0..=whole.len())
        .find(|&start| whole[start..].starts_with(part))
        .map(|start| start..start + part.len())
}

/// Packs `events` into a batch, or returns `None` if there are none. The batch refers to checkpoints of `history`, so
/// those must be committed before it or together with it.
pub(crate) async fn pack(events: &[StreamEvent], history: &History) -> Result<Option<EventBatch>, StorageError> {
    if events.iter().map(StreamEvent::memory_size).sum::<usize>() <= MAX_INLINE_BYTES {
        return Ok(encode(events, history));
    }
    let events = events.to_vec();
    let history = history.clone();
    Ok(spawn_blocking(move || encode(&events, &history)).await?)
}

fn encode(events: &[StreamEvent], history: &History) -> Option<EventBatch> {
    let last_event_id = events.last()?.id.into();
    let mut packed = Packed::default();
    let mut template_indexes = HashMap::new();
    let mut reply_indexes = HashMap::new();
    for event in events {
        let template = *template_indexes.entry(Arc::as_ptr(&event.template)).or_insert_with(|| {
            packed.templates.push(event.template.clone());
            packed.templates.len() - 1
        });
        let payload = match &event.payload {
            Payload::Json(text) => PackedPayload::Json(text.clone()),
            Payload::State(state_at) => PackedPayload::State(state_at.checkpoint_id),
            Payload::Messages(state_at) => PackedPayload::Messages(state_at.checkpoint_id),
            Payload::PartialReply(partial) => {
                let index = *reply_indexes.entry(Arc::as_ptr(&partial.text)).or_insert_with(|| {
                    packed.replies.push(partial.text.lock().clone());
                    packed.replies.len() - 1
                });
                PackedPayload::PartialReply(index, partial.length.clone())
            }
            Payload::NestedState(nested) => PackedPayload::NestedState {
                series: nested.series,
                update: nested.update.clone(),
            },
            Payload::Update(update) => match UpdateSlice::find(update, history) {
                Some(slice) => PackedPayload::Update(slice),
                None => PackedPayload::Json(json::to_text(&update.for_clients()).into()),
            },
        };
        packed.events.push((event.id, template, payload));
    }
    Some(EventBatch {
        last_event_id,
        events: lz4_flex::compress_prepend_size(json::to_text(&packed).as_bytes()),
    })
}

/// Returns the events of a thread's consecutive `batches` that come after `cursor`. States are rebuilt from `history`,
/// and subagents' states from earlier batches.
pub(crate) async fn unpack_after(
    cursor: EventId,
    batches: Vec<EventBatch>,
    history: &History,
    storage: &Storage,
    thread_id: ThreadId,
) -> Result<Vec<StreamEvent>> {
    let Some(first_batch_end) = batches.first().map(|batch| batch.last_event_id) else {
        return Ok(Vec::new());
    };
    let batches = decode_all(batches).await?;
    let mut unpacker = Unpacker {
        history: history.clone(),
        nested_states: HashMap::new(),
    };
    // A subagent's series of states may have begun in an earlier batch, whose updates must then be applied first. The
    // id of a series is the cursor just before its first event, so the lowest id is where the replay starts.
    let oldest_series = batches
        .iter()
        .flat_map(Packed::nested_updates)
        .map(|(series, _)| series)
        .min();
    if let Some(oldest_series) = oldest_series {
        unpacker
            .replay_nested_states(storage, thread_id, oldest_series.into()..first_batch_end)
            .await?;
    }
    let unpack = move || {
        let mut events = Vec::new();
        for batch in batches {
            events.extend(unpacker.unpack(batch)?.into_iter().filter(|event| event.id > cursor));
        }
        Ok(events)
    };
    spawn_blocking(unpack).await.map_err(StorageError::from)?
}

async fn decode_all(batches: Vec<EventBatch>) -> Result<Vec<Packed>> {
    let decode = |batch: &EventBatch| {
        let text = lz4_flex::decompress_size_prepended(&batch.events).map_err(corruption_error)?;
        json::from_stored(str::from_utf8(&text).map_err(corruption_error)?).map_err(corruption_error)
    };
    spawn_blocking(move || batches.iter().map(decode).collect())
        .await
        .map_err(StorageError::from)?
}

fn corruption_error(cause: impl std::fmt::Display) -> RuntimeError {
    RuntimeError::Internal(format!("stored events are damaged: {cause}"))
}

impl Packed {
    fn nested_updates(&self) -> impl Iterator<Item = (EventId, &Update)> {
        self.events.iter().filter_map(|(_, _, payload)| match payload {
            PackedPayload::NestedState { series, update } => Some((*series, update)),
            _ => None,
        })
    }
}

struct Unpacker {
    history: History,
    /// The latest state of each series of [`NestedState`]s.
    nested_states: HashMap<EventId, State>,
}

impl Unpacker {
    /// Applies the subagents' updates in the batches whose last event id lies strictly within `ids`.
    async fn replay_nested_states(
        &mut self,
        storage: &Storage,
        thread_id: ThreadId,
        mut ids: Range<i64>,
    ) -> Result<()> {
        loop {
            let mut batches = storage
                .thread_event_batches_after(thread_id, ids.start, MAX_BATCHES_PER_READ)
                .await?;
            batches.retain(|batch| batch.last_event_id < ids.end);
            let Some(last) = batches.last() else { return Ok(()) };
            ids.start = last.last_event_id;
            for (series, update) in decode_all(batches).await?.iter().flat_map(Packed::nested_updates) {
                self.apply(series, update);
            }
        }
    }

    fn apply(&mut self, series: EventId, update: &Update) -> State {
        let state = self.nested_states.entry(series).or_default();
        *state = state.with(update);
        state.clone()
    }

    fn unpack(&mut self, batch: Packed) -> Result<Vec<StreamEvent>> {
        let replies = Vec::from_iter(batch.replies.into_iter().map(|text| Arc::new(Mutex::new(text))));
        let mut events = Vec::with_capacity(batch.events.len());
        for (id, template, payload) in batch.events {
            let template = batch
                .templates
                .get(template)
                .ok_or_else(|| corruption_error("a template is missing"))?
                .clone();
            let state_at = |checkpoint_id| StateAt {
                checkpoint_id,
                state: self.history.state_at(checkpoint_id),
            };
            let payload = match payload {
                PackedPayload::Json(text) => Payload::Json(text),
                PackedPayload::State(checkpoint_id) => Payload::State(state_at(checkpoint_id).into()),
                PackedPayload::Messages(checkpoint_id) => Payload::Messages(state_at(checkpoint_id).into()),
                // The checkpoint is missing if the run was rolled back after the batch was read. The event then carries
                // an empty update instead of failing the read.
                PackedPayload::Update(slice) => Payload::Update(slice.read(&self.history).unwrap_or_default().into()),
                PackedPayload::PartialReply(index, length) => {
                    let text = replies
                        .get(index)
                        .ok_or_else(|| corruption_error("a reply is missing"))?
                        .clone();
                    Payload::PartialReply(Arc::new(PartialReply { text, length }))
                }
                PackedPayload::NestedState { series, update } => {
                    let state = self.apply(series, &update);
                    Payload::NestedState(Arc::new(NestedState { series, update, state }))
                }
            };
            events.push(StreamEvent { id, template, payload });
        }
        Ok(events)
    }
}
