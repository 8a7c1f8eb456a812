//! Shows the model the images that it asked to see, in a user message, since tool results carry only text.
//!
//! Each image appears once, after the call that last asked for it.

use std::collections::BTreeMap;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, SharedMessage, State, Update, json};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::notes::{MessageCache, Notes, insert_after};
use super::refused_content::may_be_about_content;
use crate::prompts;
use crate::state::{IMAGE_VIEWS, VIEWED_IMAGES};

const REFUSALS: Notes = Notes::named("_image_refusals");

#[derive(Default)]
pub(crate) struct ViewImageMiddleware {
    image_messages: MessageCache,
}

impl ViewImageMiddleware {
    fn with_images(&self, mut request: ChatRequest, state: &State) -> ChatRequest {
        if IMAGE_VIEWS.raw(state).is_some() {
            REFUSALS.insert_into(&mut request.messages, state);
            insert_after(&mut request.messages, |message| self.image_message_for(message, state));
        }
        request
    }

    /// The update that replaces the viewed images in `request` with a note, or `None` if it has no such images.
    fn withdrawal(&self, request: &ChatRequest, state: &State) -> Option<Update> {
        let requesting_replies = request
            .messages
            .iter()
            .filter(|message| self.image_message_for(message, state).is_some());
        let notes: Update = requesting_replies
            .map(|reply| REFUSALS.write(reply, prompts::IMAGE_REFUSED.to_owned()))
            .collect();
        if notes.is_empty() {
            return None;
        }
        // Writing an empty map clears the channel, so that no image is sent again.
        Some(notes.and(IMAGE_VIEWS.write(&BTreeMap::new())))
    }

    fn image_message_for(&self, reply: &Message, state: &State) -> Option<SharedMessage> {
        let images = VIEWED_IMAGES.raw(state)?;
        let views = IMAGE_VIEWS.raw(state)?.as_object()?;
        let requested = views
            .iter()
            .filter(|&(path, reply_id)| *reply_id == reply.id && images.get(path).is_some());
        let paths: Vec<_> = requested.map(|(path, _)| path).collect();
        if paths.is_empty() {
            return None;
        }
        let make = || {
            let content: Vec<_> = paths.iter().flat_map(|path| blocks(path, &images[path])).collect();
            Message::human(content)
        };
        let cache_key = json::to_text(&(&reply.id, &paths));
        Some(self.image_messages.get_or_make(&cache_key, make))
    }
}

#[async_trait]
impl Middleware for ViewImageMiddleware {
    fn name(&self) -> &'static str {
        "ViewImageMiddleware"
    }

    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let outcome = next.run(self.with_images(request.clone(), state), state, context).await;
        // An image that is damaged, or too large for the provider, would be refused on every later turn too, so the
        // call is retried without the images. A context overflow is handled the same way, since summarizing cannot make
        // an image smaller.
        if let Err(GraphError::Model(error)) = &outcome
            && may_be_about_content(error)
            && let Some(withdrawal) = self.withdrawal(&request, state)
        {
            let request = self.with_images(request, &state.with(&withdrawal));
            let ModelResponse { message, update } = next.run(request, state, context).await?;
            return Ok(ModelResponse {
                message,
                update: withdrawal.and(update),
            });
        }
        outcome
    }
}

fn blocks(path: &str, image: &Value) -> [Value; 2] {
    let field = |name| image[name].as_str().unwrap_or_default();
    let url = format!("data:{};base64,{}", field("mime_type"), field("base64"));
    [
        json!({"type": "text", "text": format!("{path}:")}),
        json!({"type": "image_url", "image_url": {"url": url}}),
    ]
}
