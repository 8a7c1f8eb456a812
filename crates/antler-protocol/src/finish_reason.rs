//! The values of a reply's [`finish_reason`](crate::Message::finish_reason) that Antler acts on. [`LENGTH`] and
//! [`CONTENT_FILTER`] are OpenAI's names, and other providers' values are translated to them.

/// The reply reached the limit on output tokens.
pub const LENGTH: &str = "length";
/// The provider's filter stopped the reply.
pub const CONTENT_FILTER: &str = "content_filter";
/// The run was cancelled while the model was writing.
pub const CANCELLED: &str = "cancelled";
/// Antler ended the turn, because its budget of tokens or cost was spent.
pub const BUDGET_EXHAUSTED: &str = "budget_exhausted";
/// Antler ended the turn, because the model kept repeating itself.
pub const LOOP_DETECTED: &str = "loop_detected";
