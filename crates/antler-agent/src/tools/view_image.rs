//! `view_image`: loads an image into the state, where `ViewImageMiddleware` finds it and adds it to the model's
//! request.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use antler_sandbox::Sandbox;
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::state::{IMAGE_VIEWS, VIEWED_IMAGES, ViewedImage};
use crate::tool_names::VIEW_IMAGE;
use crate::transcript::{last_calls, last_reply};
use crate::workspace::thread_files;

const DESCRIPTION: &str =
    "Look at a PNG, JPEG, WebP or GIF image of up to 20 MiB, or 40 MiB divided among the images of one reply.";
const MAX_BYTES: u64 = 20 << 20;
const MAX_BYTES_PER_REPLY: u64 = 40 << 20;

pub(crate) struct ViewImage {
    pub(crate) sandbox: Sandbox,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    #[serde(alias = "path")]
    image_path: String,
}

#[async_trait]
impl Tool for ViewImage {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(VIEW_IMAGE, DESCRIPTION));
        &SPEC
    }

    fn recovery(&self) -> Recovery {
        Recovery::Repeat
    }

    async fn call(&self, call: &ToolCall, state: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let Args { image_path: path } = parse_args(call)?;
        let views = last_calls(state.messages())
            .iter()
            .filter(|call| call.name == VIEW_IMAGE)
            .count();
        let max_bytes = MAX_BYTES.min(MAX_BYTES_PER_REPLY / views.max(1) as u64);
        let bytes = match thread_files(&self.sandbox, context).read_bytes(&path, max_bytes).await {
            Ok(bytes) => bytes,
            Err(error) => return Ok(ToolOutput::error(error)),
        };
        let Some(mime_type) = mime_type(&bytes) else {
            return Ok(ToolOutput::error(format!(
                "{path} is not a PNG, JPEG, WebP or GIF image"
            )));
        };
        let image = ViewedImage {
            base64: BASE64_STANDARD.encode(bytes),
            mime_type: mime_type.to_owned(),
        };
        let reply_id = last_reply(state.messages())
            .map(|reply| reply.id.clone())
            .unwrap_or_default();
        Ok(ToolOutput::text("The image follows, unless you view it again later.")
            .writing(VIEWED_IMAGES.write(&BTreeMap::from([(path.clone(), image)])))
            .writing(IMAGE_VIEWS.write(&BTreeMap::from([(path, reply_id)]))))
    }
}

/// Detects the image's type from its content rather than its file name: providers refuse a mislabelled image, and would
/// refuse it on every later turn.
fn mime_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
