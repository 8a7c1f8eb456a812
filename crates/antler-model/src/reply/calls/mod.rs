//! Assembles a reply's tool calls from streamed fragments. Providers and proxies differ in how they identify, split and
//! repeat those fragments.

use antler_protocol::{InvalidToolCall, JsonObject, Reply, ToolCall, ToolCallDelta};
use serde::de::IgnoredAny;

use super::{CONTENT_FILTER, LENGTH};
use crate::ChatRequest;

pub(crate) fn new_call_id() -> String {
    format!("call_{}", uuid::Uuid::new_v4().simple())
}

/// The part of a tool call that one event carries. Fields that the provider omitted are empty.
#[derive(Default)]
pub(crate) struct CallFragment<'a> {
    pub(crate) index: Option<u64>,
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) args: &'a str,
    /// Provider-specific fields that must be sent back with the call in later requests.
    pub(crate) extra: JsonObject,
}

pub(super) struct Calls<'a> {
    request: &'a ChatRequest,
    calls: Vec<Call>,
    /// The number of calls that have been streamed to clients.
    emitted_count: usize,
    size: usize,
}

#[derive(Default)]
struct Call {
    provider_index: Option<u64>,
    provider_id: String,
    /// The provider's id, unless that is missing or already used in the thread.
    id: String,
    /// The call's index in the deltas that clients see. It is `None` if the call is withheld from clients because it
    /// may be a repeat of an earlier one.
    delta_index: Option<usize>,
    name: String,
    args: String,
    /// The offset in `args` at which the arguments last started over. Some servers repeat all the arguments so far in
    /// every fragment.
    restart_offset: usize,
    extra: JsonObject,
}

impl<'a> Calls<'a> {
    pub(super) fn new(request: &'a ChatRequest) -> Self {
        Self {
            request,
            calls: Vec::new(),
            emitted_count: 0,
            size: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// The total size of the fragments so far, in bytes.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Adds a fragment, and returns the delta to stream to clients, if any.
    pub(super) fn push<'s>(&'s mut self, fragment: CallFragment<'s>) -> Option<ToolCallDelta<'s>> {
        self.size += fragment.id.len() + fragment.name.len() + fragment.args.len();
        let continued = match fragment.name {
            "" => self.find_call_for_unnamed_fragment(&fragment),
            _ => self.find_call_for_named_fragment(&fragment),
        };
        let has_only_extra = fragment.id.is_empty() && fragment.name.is_empty() && fragment.args.is_empty();
        if continued.is_none() && has_only_extra {
            self.calls.last_mut()?.extra.extend(fragment.extra);
            return None;
        }
        let position = continued.unwrap_or_else(|| self.start_call(&fragment));
        let call = &mut self.calls[position];
        let extends_name = !fragment.name.is_empty() && call.name != fragment.name;
        if extends_name {
            call.name.push_str(fragment.name);
        }
        if !call.args.is_empty() && fragment.args.starts_with(&call.args[call.restart_offset..]) {
            call.restart_offset = call.args.len();
        }
        call.args.push_str(fragment.args);
        call.extra.extend(fragment.extra);
        call.provider_index = fragment.index.or(call.provider_index);

        let id = continued.is_none().then_some(call.id.as_str());
        let name = extends_name.then_some(fragment.name);
        let delta = ToolCallDelta {
            index: call.delta_index?,
            id,
            name,
            args: fragment.args,
        };
        let has_content = id.is_some() || extends_name || !fragment.args.is_empty();
        has_content.then_some(delta)
    }

    /// Replaces the arguments of the call whose provider index is `index`. Some formats end a call by sending all of it
    /// again.
    pub(super) fn replace_args(&mut self, index: u64, args: &str) {
        if let Some(call) = self.calls.iter_mut().rfind(|call| call.provider_index == Some(index)) {
            args.clone_into(&mut call.args);
            call.restart_offset = 0;
        }
    }

    /// The latest call whose id and index do not contradict the fragment's.
    fn find_by_id_and_index(&self, fragment: &CallFragment<'_>) -> Option<usize> {
        let same_id = |call: &Call| fragment.id.is_empty() || call.provider_id == fragment.id;
        self.calls
            .iter()
            .rposition(|call| same_id(call) && call.is_compatible_with_index(fragment.index))
    }

    /// Finds the call that a fragment without a name continues. A new call normally sends its name first, so arguments
    /// without a name are matched to an earlier call, even if the ids or indexes differ.
    fn find_call_for_unnamed_fragment(&self, fragment: &CallFragment<'_>) -> Option<usize> {
        let matching = self.find_by_id_and_index(fragment);
        if fragment.args.is_empty() {
            return matching;
        }
        let first_without_args = || self.calls.iter().position(|call| call.args.is_empty());
        if let Some(position) = matching {
            // An object that opens after the matching call's arguments are complete belongs to another call, if some
            // call still has no arguments.
            let starts_other_args =
                fragment.id.is_empty() && fragment.opens_object() && self.calls[position].has_complete_args();
            return if starts_other_args {
                first_without_args().or(matching)
            } else {
                matching
            };
        }
        let has_same_id = |call: &Call| !fragment.id.is_empty() && call.provider_id == fragment.id;
        let is_incomplete_at_index =
            |call: &Call| call.is_compatible_with_index(fragment.index) && !call.has_complete_args();
        let could_be_continued = |call: &Call| !call.has_complete_args() && !fragment.opens_object();
        self.calls
            .iter()
            .rposition(has_same_id)
            .or_else(|| self.calls.iter().rposition(is_incomplete_at_index))
            .or_else(first_without_args)
            .or_else(|| self.calls.iter().rposition(could_be_continued))
    }

    /// Finds the call that a fragment with a name continues, if any. Some servers repeat the name in every fragment,
    /// some split the name, and some send several complete calls with the same id and index.
    fn find_call_for_named_fragment(&self, fragment: &CallFragment<'_>) -> Option<usize> {
        let Some(position) = self.find_by_id_and_index(fragment) else {
            if !fragment.args.is_empty() {
                return None;
            }
            let lacks_name_and_id = |call: &Call| call.name.is_empty() && call.provider_id.is_empty();
            return self.calls.iter().position(lacks_name_and_id);
        };
        let call = &self.calls[position];
        let continues = if call.name == fragment.name {
            // A repeated name starts a new call only if the fragment looks like the beginning of a call, and the
            // earlier call has complete arguments that are not just a `{}` placeholder.
            let begins_call = fragment.opens_object() || fragment.args.is_empty() && fragment.id.is_empty();
            let has_placeholder_args = !fragment.id.is_empty() && call.args == "{}";
            !begins_call || !call.has_complete_args() || has_placeholder_args
        } else {
            // A different name continues the call only if it is the call's missing name, or the next piece of its name.
            call.name.is_empty() || call.args.is_empty() && self.is_start_of_tool_name(&call.name, fragment.name)
        };
        continues.then_some(position)
    }

    fn is_start_of_tool_name(&self, name_so_far: &str, next_piece: &str) -> bool {
        self.request.tools.iter().any(|tool| {
            tool.name
                .strip_prefix(name_so_far)
                .is_some_and(|rest| rest.starts_with(next_piece))
        })
    }

    fn start_call(&mut self, fragment: &CallFragment<'_>) -> usize {
        let mut results = self
            .request
            .messages
            .iter()
            .filter_map(|message| message.as_tool_result());
        let is_taken = self.calls.iter().any(|call| call.id == fragment.id)
            || results.any(|result| result.tool_call_id == fragment.id);
        let id = if is_taken || fragment.id.trim().is_empty() {
            new_call_id()
        } else {
            fragment.id.to_owned()
        };
        let mut call = Call {
            provider_index: fragment.index,
            provider_id: fragment.id.into(),
            id,
            ..Call::default()
        };
        let may_be_repeat = self
            .calls
            .iter()
            .any(|earlier| earlier.name == fragment.name && earlier.has_same_id_or_index(&call));
        if !may_be_repeat {
            call.delta_index = Some(self.emitted_count);
            self.emitted_count += 1;
        }
        self.calls.push(call);
        self.calls.len() - 1
    }

    /// Drops each call that only repeats an earlier one, and emits the calls that were withheld as possible repeats but
    /// turned out to differ.
    pub(super) fn resolve_repeats(&mut self, emit: &mut impl FnMut(ToolCallDelta<'_>)) {
        for call in std::mem::take(&mut self.calls) {
            if call.delta_index.is_none() {
                if self.calls.iter().any(|earlier| call.repeats(earlier)) {
                    continue;
                }
                emit(ToolCallDelta {
                    index: self.emitted_count,
                    id: Some(call.id.as_str()),
                    name: Some(call.name.as_str()),
                    args: &call.args,
                });
                self.emitted_count += 1;
            }
            self.calls.push(call);
        }
    }

    /// Returns a reply with the calls divided into valid and invalid ones, and the calls' extra fields by call id.
    pub(super) fn finish(self, finish_reason: &str) -> (Reply, JsonObject) {
        let mut reply = Reply::default();
        let mut extras = JsonObject::new();
        let count = self.calls.len();
        for (position, call) in (1..).zip(self.calls) {
            // In a truncated reply, arguments that parse may still be incomplete: some servers close the open quotes
            // and braces.
            let parsed = match finish_reason {
                CONTENT_FILTER => Err("the provider's content filter stopped the reply".to_owned()),
                LENGTH if position == count => {
                    Err("the reply reached its token limit; send less in one call".to_owned())
                }
                _ if call.name.is_empty() => Err("the call names no tool".to_owned()),
                _ => call
                    .parse_args()
                    .map_err(|error| format!("the arguments are not a JSON object: {error}")),
            };
            let Call {
                id,
                name,
                args,
                mut extra,
                ..
            } = call;
            extra.retain(|_, value| !value.is_null());
            if !extra.is_empty() {
                extras.insert(id.clone(), extra.into());
            }
            match parsed {
                Ok(args) => reply.tool_calls.push(ToolCall { id, name, args }),
                Err(error) => reply.invalid_tool_calls.push(InvalidToolCall { id, name, args, error }),
            }
        }
        (reply, extras)
    }
}

impl CallFragment<'_> {
    fn opens_object(&self) -> bool {
        self.args.trim_start().starts_with('{')
    }
}

impl Call {
    fn is_compatible_with_index(&self, index: Option<u64>) -> bool {
        index.is_none() || self.provider_index.is_none() || self.provider_index == index
    }

    /// Whether the provider gave both calls the same id, or no id and the same index.
    fn has_same_id_or_index(&self, other: &Self) -> bool {
        let same_index = self.provider_index.is_some() && self.provider_index == other.provider_index;
        self.provider_id == other.provider_id && (!self.provider_id.is_empty() || same_index)
    }

    fn has_complete_args(&self) -> bool {
        self.args.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.args).is_ok()
    }

    fn repeats(&self, earlier: &Self) -> bool {
        let same_args = || match (self.parse_args(), earlier.parse_args()) {
            (Ok(args), Ok(earlier_args)) => args == earlier_args,
            _ => false,
        };
        self.name == earlier.name
            && self.has_same_id_or_index(earlier)
            && (earlier.args.starts_with(&self.args) || same_args())
    }

    fn parse_args(&self) -> serde_json::Result<JsonObject> {
        if self.args.trim().is_empty() {
            return Ok(JsonObject::new());
        }
        serde_json::from_str(&self.args).or_else(|error| {
            let after_restart = || serde_json::from_str(&self.args[self.restart_offset..]).ok();
            only_distinct_object(&self.args).or_else(after_restart).ok_or(error)
        })
    }
}

/// Extracts the object from `{"a":1}{"a":1}` or `{}{"a":1}`. Proxies produce these when they repeat the arguments, or
/// send a placeholder first.
fn only_distinct_object(text: &str) -> Option<JsonObject> {
    let objects = serde_json::Deserializer::from_str(text).into_iter();
    let mut objects: Vec<JsonObject> = objects.collect::<Result<_, _>>().ok()?;
    objects.retain(|object| !object.is_empty());
    objects.dedup();
    if objects.len() > 1 {
        return None;
    }
    Some(objects.pop().unwrap_or_default())
}

#[cfg(test)]
mod tests;
