//! Withdraws content that the provider refuses, so that one bad attachment or message cannot fail every later turn.
//!
//! An error rarely says what was refused. So the request is sent again with more and more withdrawn, and only the
//! first withdrawal that is accepted is kept. The thread's messages stay whole, and other models still get them.

use std::collections::BTreeMap;

use antler_graph::{Channel, Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::{ChatRequest, ModelError};
use antler_protocol::{Content, Message, SharedMessage, State};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::prompts::{self, fill};

/// What has been withdrawn, by [`RefusedContent::key`].
const WITHDRAWN: Channel<Withdrawals> = Channel::merging("_withdrawn_content");
/// How many new attachments are withdrawn one at a time, before all of them are.
const MAX_SINGLE_ATTEMPTS: usize = 4;
/// How providers say that their content policy refused a request, in lower case.
const POLICY_PHRASES: [&str; 8] =
    ["content_filter", "invalid_prompt", "flagged", "policy", "blocked", "moderation", "inappropriate", "sensitive"];

type Withdrawals = BTreeMap<String, Withdrawal>;

#[derive(Serialize, Deserialize)]
struct Withdrawal {
    /// The positions of the withdrawn blocks in the message's content. `None` withdraws the whole message.
    blocks: Option<Vec<usize>>,
    reason: String,
}

/// A whole message, or one of its blocks, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Target {
    message: usize,
    block: Option<usize>,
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
        let request = self.without(&stored, &original);
        let error = match next.run(request.clone(), state, context).await {
            Err(GraphError::Model(error)) if may_be_about_content(&error) => error,
            outcome => return outcome,
        };
        for targets in candidates(&request.messages, &error) {
            let added = self.withdrawals(&targets, &original.messages, &stored, &error);
            let mut retry = request.clone();
            for target in &targets {
                let message = &original.messages[target.message];
                retry.messages[target.message] = added[&self.key(message)].apply_to(message);
            }
            match next.run(retry, state, context).await {
                Ok(response) => {
                    report(&targets, &original.messages, &error, context);
                    return Ok(ModelResponse { update: WITHDRAWN.write(&added).and(response.update), ..response });
                }
                Err(GraphError::Model(error)) if may_be_about_content(&error) => {}
                Err(other) => return Err(other),
            }
        }
        Err(error.into())
    }
}

impl RefusedContent {
    /// The size is part of the key, so that a message that a client edits in place is sent again.
    fn key(&self, message: &SharedMessage) -> String {
        format!("{}/{}/{}", self.model_name, message.id, message.json().len())
    }

    fn without(&self, withdrawals: &Withdrawals, original: &ChatRequest) -> ChatRequest {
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
        error: &ModelError,
    ) -> Withdrawals {
        let mut withdrawals = Withdrawals::new();
        for target in targets {
            let withdrawal =
                withdrawals.entry(self.key(&messages[target.message])).or_insert_with_key(|key| Withdrawal {
                    blocks: stored.get(key).map_or(Some(Vec::new()), |earlier| earlier.blocks.clone()),
                    reason: error.to_string(),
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
        let replacement = Message::new(message.role.clone(), content);
        Message { id: message.id.clone(), name: message.name.clone(), ..replacement }.into()
    }
}

fn may_be_about_content(error: &ModelError) -> bool {
    matches!(error, ModelError::Refused { status: 400 | 415 | 422, .. } | ModelError::ContextOverflow { .. })
}

/// The sets of content to try withdrawing, smallest first. What the model has not answered yet is the most suspect.
fn candidates(messages: &[SharedMessage], error: &ModelError) -> Vec<Vec<Target>> {
    let first_unanswered = messages.iter().rposition(|message| message.as_reply().is_some()).map_or(0, |last| last + 1);
    let all_attachments = attachments(messages);
    let new_attachments = Vec::from_iter(all_attachments.iter().copied().filter(|it| it.message >= first_unanswered));

    let mut candidates = Vec::new();
    if !error.is_context_overflow() {
        candidates.extend(new_attachments.iter().take(MAX_SINGLE_ATTEMPTS).map(|attachment| vec![*attachment]));
    }
    candidates.extend([new_attachments, all_attachments]);
    // The user's newest message is never withdrawn: if that is refused, the user has to see the error.
    let is_new_turn = messages.last().is_some_and(|last| last.is_human());
    let reason = error.to_string().to_lowercase();
    if is_new_turn || POLICY_PHRASES.iter().any(|phrase| reason.contains(phrase)) {
        let unanswered = first_unanswered..messages.len() - usize::from(is_new_turn);
        candidates.push(unanswered.map(|message| Target { message, block: None }).collect());
    }
    candidates.retain(|targets| !targets.is_empty());
    candidates.dedup();
    candidates
}

fn attachments(messages: &[SharedMessage]) -> Vec<Target> {
    let mut found = Vec::new();
    for (position, message) in messages.iter().enumerate().filter(|(_, message)| message.as_reply().is_none()) {
        let Content::Blocks(blocks) = &message.content else { continue };
        let attached = blocks.iter().enumerate().filter(|(_, block)| block.is_object() && block["type"] != "text");
        found.extend(attached.map(|(block, _)| Target { message: position, block: Some(block) }));
    }
    found
}

fn report(targets: &[Target], messages: &[SharedMessage], error: &ModelError, context: &Context) {
    let mut message_ids: Vec<_> = targets.iter().map(|target| &messages[target.message].id).collect();
    message_ids.dedup();
    let message = format!("{error}; the refused content was left out of the request");
    tracing::warn!(thread = %context.thread_id(), "{message}");
    context.report(&json!({"type": "content_withdrawn", "message_ids": message_ids, "message": message}));
}

#[cfg(test)]
mod tests {
    use antler_protocol::ToolStatus;

    use super::*;

    /// Each candidate as its targets: `1.0` is the first block of the second message, and `1` all of that message.
    fn check(messages: Vec<Message>, reason: &str, expected: &[&str]) {
        let messages: Vec<SharedMessage> = messages.into_iter().map(Into::into).collect();
        let error = ModelError::Refused { status: 400, message: reason.to_owned() };
        let name = |target: &Target| match target.block {
            Some(block) => format!("{}.{block}", target.message),
            None => target.message.to_string(),
        };
        let found = candidates(&messages, &error);
        assert_eq!(Vec::from_iter(found.iter().map(|set| Vec::from_iter(set.iter().map(name)).join(" "))), expected);
    }

    #[test]
    fn the_least_is_withdrawn_first() {
        let images = |count| Message::human(vec![json!({"type": "image"}); count]);
        let result = || Message::tool("c", "bash", ToolStatus::Success, "output");
        check(vec![Message::human("Hi")], "no", &[]);
        check(vec![images(1)], "no", &["0.0"]);
        check(vec![images(1), Message::ai("Ok"), images(2)], "no", &["2.0", "2.1", "2.0 2.1", "0.0 2.0 2.1"]);
        check(vec![Message::human("Refused"), Message::human("Hi")], "no", &["0"]);
        check(vec![Message::human("Hi"), Message::ai("Ok"), result()], "no", &[]);
        check(vec![Message::human("Hi"), Message::ai("Ok"), result()], "It was flagged", &["2"]);
    }
}
