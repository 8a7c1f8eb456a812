//! Withdraws (omits from requests) content that the provider refuses, so that one bad attachment or message cannot fail
//! every later turn.
//!
//! An error rarely says which content was refused. So the request is retried with more content withdrawn each time, and
//! the first withdrawal that succeeds is stored. The thread's messages are not changed, and other models still receive
//! them in full.

mod candidates;

use std::collections::BTreeMap;

use antler_graph::{Channel, Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Content, Message, Role, SharedMessage, State};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) use self::candidates::may_be_about_content;
use self::candidates::{Target, is_filtered};
use crate::prompts::{self, fill};

/// The stored withdrawals, keyed by [`RefusedContent::key`].
const WITHDRAWN: Channel<Withdrawals> = Channel::merging("_withdrawn_content");

type Withdrawals = BTreeMap<String, Withdrawal>;

#[derive(Serialize, Deserialize)]
struct Withdrawal {
    /// The positions of the withdrawn blocks in the message's content. `None` withdraws the whole message.
    blocks: Option<Vec<usize>>,
    reason: String,
}

pub(crate) struct RefusedContent {
    pub(crate) model_name: String,
}

#[async_trait]
impl Middleware for RefusedContent {
    fn name(&self) -> &'static str {
        "RefusedContentMiddleware"
    }

    async fn wrap_model_call(
        &self,
        original: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let stored = WITHDRAWN.get(state).unwrap_or_default();
        let request = self.apply_withdrawals(&stored, &original);
        let mut outcome = next.run(request.clone(), state, context).await;
        let (reason, candidates) = match &outcome {
            Err(GraphError::Model(error)) if may_be_about_content(error) => (
                error.to_string(),
                candidates::after_error(&request.messages, error, &self.model_name),
            ),
            Ok(response) if is_filtered(&response.message) => {
                let reason = "the provider's content filter stopped another reply".to_owned();
                (reason, vec![candidates::filtered_turns(&request.messages)])
            }
            _ => return outcome,
        };
        for targets in candidates.iter().filter(|targets| !targets.is_empty()) {
            let new_withdrawals = self.withdrawals(targets, &original.messages, &stored, &reason);
            let mut retry = request.clone();
            for target in targets {
                let message = &original.messages[target.message];
                retry.messages[target.message] = new_withdrawals[&self.key(message)].apply_to(message);
            }
            match next.run(retry, state, context).await {
                Ok(response) if !is_filtered(&response.message) => {
                    report(targets, &original.messages, &reason, context);
                    return Ok(ModelResponse {
                        update: WITHDRAWN.write(&new_withdrawals).and(response.update),
                        ..response
                    });
                }
                // This is the last reply that was streamed to the client, so it is the one to store.
                Ok(filtered) => outcome = Ok(filtered),
                Err(GraphError::Model(error)) if may_be_about_content(&error) => {}
                Err(other) => return Err(other),
            }
        }
        outcome
    }
}

impl RefusedContent {
    /// The key of a message's withdrawal. It includes the message's size, so that a withdrawal stops applying once a
    /// client edits the message in place.
    fn key(&self, message: &SharedMessage) -> String {
        format!("{}/{}/{}", self.model_name, message.id, message.json().len())
    }

    fn apply_withdrawals(&self, withdrawals: &Withdrawals, original: &ChatRequest) -> ChatRequest {
        let mut request = original.clone();
        if !withdrawals.is_empty() {
            for message in &mut request.messages {
                if let Some(withdrawal) = withdrawals.get(&self.key(message)) {
                    *message = withdrawal.apply_to(message);
                }
            }
        }
        request
    }

    /// A withdrawal for each message among `targets`, which includes what was withdrawn from that message before.
    fn withdrawals(
        &self,
        targets: &[Target],
        messages: &[SharedMessage],
        stored: &Withdrawals,
        reason: &str,
    ) -> Withdrawals {
        let mut withdrawals = Withdrawals::new();
        for target in targets {
            let withdrawal = withdrawals
                .entry(self.key(&messages[target.message]))
                .or_insert_with_key(|key| Withdrawal {
                    blocks: stored
                        .get(key)
                        .map_or(Some(Vec::new()), |earlier| earlier.blocks.clone()),
                    reason: reason.to_owned(),
                });
            match (target.block, &mut withdrawal.blocks) {
                (Some(block), Some(blocks)) => blocks.push(block),
                _ => withdrawal.blocks = None,
            }
        }
        withdrawals
    }
}

impl Withdrawal {
    fn apply_to(&self, message: &Message) -> SharedMessage {
        let note = |template| fill(template, &[("reason", &self.reason)]);
        let content = match (&self.blocks, &message.content) {
            (Some(withdrawn), Content::Blocks(blocks)) => {
                let replace = |(position, block): (usize, &Value)| match withdrawn.contains(&position) {
                    true => json!({"type": "text", "text": note(prompts::ATTACHMENT_REFUSED)}),
                    false => block.clone(),
                };
                Content::Blocks(blocks.iter().enumerate().map(replace).collect())
            }
            // The reason is left out here, because it may quote the text that was refused.
            _ => prompts::MESSAGE_REFUSED.trim_end().into(),
        };
        let mut role = message.role.clone();
        if let Role::Ai(reply) = &mut role {
            // Only the arguments are removed. The tool calls must stay, because the tool results refer to them.
            reply.tool_calls.iter_mut().for_each(|call| call.args.clear());
        }
        let replacement = Message::new(role, content);
        Message {
            id: message.id.clone(),
            name: message.name.clone(),
            ..replacement
        }
        .into()
    }
}

fn report(targets: &[Target], messages: &[SharedMessage], reason: &str, context: &Context) {
    let mut message_ids: Vec<_> = targets.iter().map(|target| &messages[target.message].id).collect();
    message_ids.dedup();
    let message = format!("{reason}; the refused content was left out of the request");
    tracing::warn!(thread = %context.thread_id(), "{message}");
    context.report(&json!({"type": "content_withdrawn", "message_ids": message_ids, "message": message}));
}
