//! Rewrites the draft of a user's message to be clearer.

use std::sync::Arc;

use antler_config::AppConfig;
use antler_graph::GraphError;
use antler_protocol::UsageEntry;

use crate::auxiliary_calls::AuxiliaryCalls;
use crate::prompts::fill;
use crate::{CallerKind, Services};

/// Returns the new text, and the call's usage. `locale` is the language of the user's interface, such as `zh-CN`.
pub async fn polish_draft(
    config: Arc<AppConfig>,
    services: &Services,
    draft: &str,
    locale: &str,
) -> Result<(String, UsageEntry), GraphError> {
    let prompt = fill(
        include_str!("prompts/polish.md"),
        &[("draft", draft), ("locale", locale)],
    );
    let auxiliary_calls = AuxiliaryCalls::outside_run(config.clone(), services.models().clone());
    let model_name = config.input_polish.model_name.as_deref();
    let (reply, usage) = auxiliary_calls.ask(CallerKind::InputPolish, model_name, prompt).await?;
    Ok((reply.text().trim().to_owned(), usage))
}
