//! The events of a Responses stream.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ENCRYPTED_CONTENT, ID, PHASE};
use crate::reply::{CONTENT_FILTER, CallFragment, ItemHandle, ItemKind, LENGTH, ReplyBuilder, TokenCounts};
use crate::wire::Decoder;
use crate::wire::lenient::{Present, SmallList, Text, parse};
use crate::{ModelError, http};

/// The API refuses a longer item id. Proxies produce such ids when they add their own routing data.
const MAX_ID_BYTES: usize = 64;

/// The fields of all event types. A field whose shape depends on the event's type is parsed only once that type is
/// known.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    item_id: Text<'a>,
    delta: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    response: Option<&'a RawValue>,
    /// Present if the server ignores `stream`, and sends the whole response.
    output: Present,
    error: Present,
    /// Present if the server ignores the URL's path, and answers in the chat completions format.
    choices: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    model: Text<'a>,
    status: Text<'a>,
    output: SmallList<&'a RawValue>,
    usage: Option<Usage>,
    incomplete_details: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    id: Text<'a>,
    phase: Text<'a>,
    content: SmallList<Part<'a>>,
    summary: SmallList<Part<'a>>,
    encrypted_content: Option<Text<'a>>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(alias = "refusal")]
    text: Text<'a>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

#[derive(Default)]
pub(crate) struct ResponsesDecoder {
    items: Vec<OutputItem>,
    /// The position in `items` and the `summary_index` of the last reasoning text. When either changes, a blank line is
    /// inserted before the next reasoning text.
    last_summary: Option<(usize, Option<u64>)>,
}

/// The decoder's state for one output item.
struct OutputItem {
    kind: ItemKind,
    handle: ItemHandle,
    output_index: Option<u64>,
    id: String,
    call_id: String,
    arguments: String,
    has_text: bool,
    has_encrypted_content: bool,
    is_done: bool,
}

impl Decoder for ResponsesDecoder {
    fn decode(&mut self, json: &str, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        if json == "[DONE]" {
            return Ok(());
        }
        let event: Event = parse(json)?;
        match event.kind.strip_prefix("response.").unwrap_or(&event.kind) {
            "output_text.delta" | "refusal.delta" => self.add_delta(ItemKind::Text, &event, builder),
            "function_call_arguments.delta" => self.add_delta(ItemKind::Call, &event, builder),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.add_delta(ItemKind::Reasoning, &event, builder)
            }
            stage @ ("output_item.added" | "output_item.done") => {
                let Some(item_json) = event.item else {
                    return Ok(());
                };
                let Some((kind, item)) = parse_item(item_json)? else {
                    return Ok(());
                };
                let known = self.find_by_id(kind, &item.id, &item.call_id);
                let is_done = stage == "output_item.done";
                let known = if is_done {
                    known.or(self.find_open(kind, event.output_index))
                } else {
                    known
                };
                let position = known.unwrap_or_else(|| self.begin(kind, event.output_index, builder));
                self.update(position, item, is_done, builder);
                Ok(())
            }
            status @ ("completed" | "incomplete" | "failed") => {
                self.finish(status, parse(event.response.map_or("{}", RawValue::get))?, builder)
            }
            "" if event.output.is_some() => self.finish("", parse(json)?, builder),
            "" if event.choices.is_some() => Err(ModelError::unreadable(
                "the provider answered with chat completions; check `base_url`",
            )),
            kind if kind == "error" || kind.is_empty() && event.error.is_some() => {
                let body: Value = parse(json)?;
                Err(http::failed_response_error(
                    body.get("error").filter(|error| !error.is_null()).unwrap_or(&body),
                ))
            }
            _ => Ok(()),
        }
    }
}

impl ResponsesDecoder {
    fn find_by_id(&self, kind: ItemKind, id: &str, call_id: &str) -> Option<usize> {
        self.items.iter().rposition(|item| {
            // Some servers give all calls one item id, so call ids are compared instead when both are known.
            let is_same = match (call_id, &*item.call_id) {
                ("", _) | (_, "") => !id.is_empty() && (item.id == id || item.call_id == id),
                (wanted, known) => wanted == known,
            };
            item.kind == kind && is_same
        })
    }

    /// Finds the unfinished item at `output_index`, or else the last unfinished item, since some servers omit or reuse
    /// indexes.
    fn find_open(&self, kind: ItemKind, output_index: Option<u64>) -> Option<usize> {
        let is_open = |item: &OutputItem| item.kind == kind && !item.is_done;
        let at_index = self
            .items
            .iter()
            .rposition(|item| is_open(item) && item.output_index == output_index);
        at_index.or_else(|| self.items.iter().rposition(is_open))
    }

    fn begin(&mut self, kind: ItemKind, output_index: Option<u64>, builder: &mut ReplyBuilder<'_>) -> usize {
        self.items.push(OutputItem {
            kind,
            handle: builder.begin_item(kind),
            output_index,
            id: String::new(),
            call_id: String::new(),
            arguments: String::new(),
            has_text: false,
            has_encrypted_content: false,
            is_done: false,
        });
        self.items.len() - 1
    }

    fn add_delta(&mut self, kind: ItemKind, event: &Event, builder: &mut ReplyBuilder<'_>) -> Result<(), ModelError> {
        let delta: Text = parse(event.delta.map_or("null", RawValue::get))?;
        let known = self
            .find_by_id(kind, &event.item_id, "")
            .or_else(|| self.find_open(kind, event.output_index));
        let position = known.unwrap_or_else(|| self.begin(kind, event.output_index, builder));
        // A delta for a finished item is one that a proxy has repeated.
        if !self.items[position].is_done {
            self.add_content(position, event.summary_index, &delta, builder);
        }
        Ok(())
    }

    fn add_content(&mut self, position: usize, summary_index: Option<u64>, text: &str, builder: &mut ReplyBuilder<'_>) {
        if text.is_empty() {
            return;
        }
        let item = &mut self.items[position];
        item.has_text = true;
        match item.kind {
            ItemKind::Text => builder.text(text),
            ItemKind::Reasoning => {
                let summary = (position, summary_index);
                let previous_summary = self.last_summary.replace(summary);
                if previous_summary.is_some_and(|previous| previous != summary) {
                    builder.reasoning("\n\n");
                }
                builder.reasoning(text);
            }
            ItemKind::Call => {
                item.arguments.push_str(text);
                builder.call(CallFragment {
                    index: Some(position as u64),
                    args: text,
                    ..CallFragment::default()
                });
            }
        }
    }

    /// Fills in, from a snapshot of an item, whatever its deltas have not delivered.
    fn update(&mut self, position: usize, item: Item<'_>, is_done: bool, builder: &mut ReplyBuilder<'_>) {
        let known = &mut self.items[position];
        known.is_done |= is_done;
        if !item.id.is_empty() {
            known.id = item.id.to_owned();
        }
        if known.kind == ItemKind::Call && known.call_id.is_empty() {
            known.call_id = item.call_id.to_owned();
            let index = Some(position as u64);
            builder.call(CallFragment {
                index,
                id: &item.call_id,
                name: &item.name,
                ..CallFragment::default()
            });
        }
        if !item.phase.is_empty() {
            builder.set_item_field(known.handle, PHASE, &item.phase);
        }
        // Until an item is done, its encrypted content may be partial, and its text is still to come as deltas.
        if !is_done {
            return;
        }
        if !known.has_encrypted_content
            && let Some(content) = item.encrypted_content
        {
            known.has_encrypted_content = !content.is_empty();
            builder.set_item_field(known.handle, ENCRYPTED_CONTENT, &content);
            builder.set_item_field(known.handle, ID, &known.id);
        }
        if known.kind == ItemKind::Call {
            match item.arguments.strip_prefix(&known.arguments) {
                Some(rest) => self.add_content(position, None, rest, builder),
                // A delta was lost or repeated in transit, so the finished item's arguments replace the streamed ones.
                None if !item.arguments.is_empty() => builder.replace_call_args(position as u64, &item.arguments),
                None => {}
            }
        } else if !known.has_text {
            for (index, part) in (0..).zip(item.summary.into_iter().chain(item.content)) {
                self.add_content(position, Some(index), &part.text, builder);
            }
        }
    }

    /// Completes the reply from the final response. `event_status` is the status in the event's type, such as
    /// `completed`. It is empty if the server sent the response without an event around it.
    fn finish(
        &mut self,
        event_status: &str,
        response: Response,
        builder: &mut ReplyBuilder<'_>,
    ) -> Result<(), ModelError> {
        let has_status = |status: &str| event_status == status || &*response.status == status;
        if has_status("failed") {
            return Err(http::failed_response_error(&response.error));
        }
        let finish_reason = match response.incomplete_details["reason"].as_str() {
            Some(CONTENT_FILTER) => CONTENT_FILTER,
            _ if has_status("incomplete") => LENGTH,
            _ => "stop",
        };
        let streamed_kinds: Vec<_> = self.items.iter().map(|item| item.kind).collect();
        for item in response.output {
            let Some((kind, item)) = parse_item(item)? else {
                continue;
            };
            let position = match self.find_by_id(kind, &item.id, &item.call_id) {
                Some(position) => position,
                // Assume that this item was already streamed under another id. Proxies that translate from another API
                // change the ids in the final response.
                None if streamed_kinds.contains(&kind) => continue,
                None => self.begin(kind, None, builder),
            };
            self.update(position, item, true, builder);
        }
        self.store_item_ids(builder);
        builder.set_model_name(&response.model);
        builder.tokens = response.usage.map(Usage::into_tokens).unwrap_or_default();
        builder.finish(finish_reason);
        builder.close();
        Ok(())
    }

    /// Stores the ids of messages and calls, but only if all the reasoning can be sent back too. An id links its item
    /// to the reasoning before it, and the API rejects the id without that reasoning.
    fn store_item_ids(&self, builder: &mut ReplyBuilder<'_>) {
        let (reasoning, others): (Vec<_>, Vec<_>) =
            self.items.iter().partition(|item| item.kind == ItemKind::Reasoning);
        if reasoning.is_empty() || reasoning.iter().any(|item| !item.has_encrypted_content) {
            return;
        }
        for item in others {
            let prefix = if item.kind == ItemKind::Call { "fc" } else { "msg" };
            if item.id.starts_with(prefix) && item.id.len() <= MAX_ID_BYTES {
                builder.set_item_field(item.handle, ID, &item.id);
            }
        }
    }
}

/// Returns `None` for the items of OpenAI's built-in tools, and for kinds that are newer than this code.
fn parse_item(json: &RawValue) -> Result<Option<(ItemKind, Item<'_>)>, ModelError> {
    // `Event` is used here only to read the item's `type`, since an unknown kind of item may not parse as an `Item`.
    let kind = match &*parse::<Event>(json.get())?.kind {
        "message" => ItemKind::Text,
        "reasoning" => ItemKind::Reasoning,
        "function_call" => ItemKind::Call,
        _ => return Ok(None),
    };
    Ok(Some((kind, parse(json.get())?)))
}

impl Usage {
    fn into_tokens(self) -> TokenCounts {
        let input_details = self.input_tokens_details.unwrap_or_default();
        TokenCounts {
            input: self.input_tokens.unwrap_or(0),
            output: self.output_tokens.unwrap_or(0),
            cache_read: input_details.cached_tokens,
            cache_creation: input_details.cache_write_tokens,
            reasoning: self.output_tokens_details.and_then(|details| details.reasoning_tokens),
        }
    }
}
