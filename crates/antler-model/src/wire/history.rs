//! Views of the history that several wire formats need.

use std::borrow::Cow;
use std::sync::LazyLock;

use antler_protocol::{JsonObject, Message};
use uuid::Uuid;

/// What stands in for the user where a format wants the user to speak first or last.
pub(super) const FILLER_USER_TEXT: &str = "Continue.";
/// Gemini's documented stand-in for the signature of a call that it did not make.
pub(super) const UNSIGNED_GEMINI_CALL: &str = "skip_thought_signature_validator";
/// The most that OpenAI accepts.
const MAX_CALL_ID_BYTES: usize = 40;

pub(super) struct Call<'a> {
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    pub(super) args: &'a JsonObject,
}

/// All calls of a message. A malformed one goes without its arguments, which providers would refuse.
pub(super) fn calls(message: &Message) -> impl Iterator<Item = Call<'_>> {
    static NO_ARGS: LazyLock<JsonObject> = LazyLock::new(JsonObject::new);
    let malformed = message.as_reply().into_iter().flat_map(|reply| &reply.invalid_tool_calls);
    let valid = message.tool_calls().iter().map(|call| Call { id: &call.id, name: &call.name, args: &call.args });
    valid.chain(malformed.map(|call| Call { id: &call.id, name: &call.name, args: &NO_ARGS }))
}

/// An id that the strictest providers accept, and always the same one for `id`, which another provider may have made.
pub(super) fn portable_id(id: &str) -> Cow<'_, str> {
    if id.len() <= MAX_CALL_ID_BYTES && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        return id.into();
    }
    format!("call_{}", Uuid::new_v5(&Uuid::NAMESPACE_OID, id.as_bytes()).simple()).into()
}
