//! The events of a hosted graph, which its worker has serialised already.

use std::sync::Arc;

use antler_protocol::Interrupt;

use super::encoder::EventBuffer;
use super::event::{Payload, Template};
use super::{EventScope, modes};

pub(crate) enum HostedEvent<'a> {
    /// From now on the worker encodes the stream modes, and the server encodes only the run's start and end.
    Started,
    /// An event with all of its JSON data, which needs no template.
    Complete {
        name: String,
        /// Whether the event goes to the thread's [`EventScope::Channels`], rather than to the run's own stream.
        is_on_channel: bool,
        data: &'a str,
    },
    /// The JSON text that goes before and after the payload of each following `Token`.
    Template {
        name: String,
        before: String,
        after: &'a str,
    },
    Token(&'a str),
    Interrupt(&'a Interrupt),
}

#[derive(Default)]
pub(super) struct HostedEncoder {
    token_template: Option<Arc<Template>>,
}

impl HostedEncoder {
    pub(super) fn encode(&mut self, event: &HostedEvent<'_>, out: &mut EventBuffer) {
        let channels = EventScope::Channels(out.run.run_id);
        match event {
            HostedEvent::Started => {}
            HostedEvent::Complete {
                name,
                is_on_channel,
                data,
            } => {
                let scope = if *is_on_channel { channels } else { EventScope::Run };
                out.push(
                    Template::payload_only(replace_line_breaks(name), scope),
                    Payload::Json((*data).into()),
                );
            }
            HostedEvent::Template { name, before, after } => {
                self.token_template = Some(Template::from_parts(
                    replace_line_breaks(name),
                    before.clone(),
                    (*after).to_owned(),
                ));
            }
            HostedEvent::Token(payload) => {
                if let Some(template) = &self.token_template {
                    out.push(template.clone(), Payload::Json((*payload).into()));
                }
            }
            HostedEvent::Interrupt(interrupt) => {
                let request = Payload::json(&modes::channels::input_request(interrupt));
                out.push(Template::payload_only("input.requested".to_owned(), channels), request);
            }
        }
    }
}

/// Replaces line breaks in an event's name. The name includes node names, and a line break would start a new SSE field.
fn replace_line_breaks(name: &str) -> String {
    name.replace(['\n', '\r'], " ")
}
