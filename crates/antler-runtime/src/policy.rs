//! Authorizes requests by calling the auth handlers that the project's `auth.path` defines.

use std::sync::Arc;

use antler_host::{Host, HostError, Scope};
use antler_protocol::{AccessFilter, JsonObject, Owner, Requester};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Result, RuntimeError};

/// The client for whom a runtime handle acts, and the auth handlers that apply to it. The default policy is for the
/// server itself, and allows every action on the owner's objects.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    requester: Option<Arc<Requester>>,
    /// The host that runs the handlers. It is set only if `auth.path` authenticated the requester.
    handlers: Option<Host>,
}

#[derive(Deserialize)]
pub(crate) struct Decision {
    /// The request, as the handler has changed it.
    pub(crate) value: JsonObject,
    pub(crate) filter: AccessFilter,
}

impl Policy {
    pub(crate) fn new(requester: Arc<Requester>, host: &Host) -> Self {
        Self {
            handlers: if requester.user.is_some() {
                Some(host.clone())
            } else {
                None
            },
            requester: Some(requester),
        }
    }

    pub(crate) fn requester(&self) -> Option<&Arc<Requester>> {
        self.requester.as_ref()
    }

    pub(crate) fn scope(&self, owner: &Owner) -> Scope {
        Scope::new(owner, self.requester.clone())
    }

    pub(crate) fn has_handlers(&self) -> bool {
        self.handlers.is_some()
    }

    /// Calls the auth handler for `action` on `resource`, or returns `None` if no handlers apply. If the handler raises
    /// an exception, the request is refused.
    pub(crate) async fn decide(
        &self,
        resource: &str,
        action: &str,
        value: impl FnOnce() -> Value,
    ) -> Result<Option<Decision>> {
        let Some(host) = &self.handlers else { return Ok(None) };
        let scope = self.scope(&Requester::shared_owner());
        let request = json!({"resource": resource, "action": action, "value": value(), "scope": scope});
        // Few servers have auth handlers. Unboxed, this future would enlarge every request's future on every server.
        let answer = Box::pin(host.request("auth.authorize", &request)).await;
        let decision: Decision = answer.and_then(|answer| answer.json()).map_err(handler_error)?;
        Ok(Some(decision))
    }

    /// Authorizes the action, and returns the filter that limits which objects it may access.
    pub(crate) async fn filter(&self, resource: &str, action: &str, value: Value) -> Result<AccessFilter> {
        let decision = self.decide(resource, action, || value).await?;
        Ok(decision.map(|decision| decision.filter).unwrap_or_default())
    }

    /// Like [`Self::filter`], and lets the handler change `metadata`, for example to record an object's owner.
    pub(crate) async fn authorize_metadata(
        &self,
        resource: &str,
        action: &str,
        value: impl FnOnce() -> Value,
        metadata: &mut JsonObject,
    ) -> Result<AccessFilter> {
        let with_metadata = || {
            let mut value = value();
            value["metadata"] = metadata.clone().into();
            value
        };
        let Some(mut decision) = self.decide(resource, action, with_metadata).await? else {
            return Ok(AccessFilter::default());
        };
        *metadata = decision.take("metadata")?;
        Ok(decision.filter)
    }
}

impl Decision {
    /// Takes the field `key` out of the request. If the handler has removed it or set it to `None`, returns the
    /// default.
    pub(crate) fn take<T: for<'de> Deserialize<'de> + Default>(&mut self, key: &str) -> Result<T> {
        let entry: Option<T> = serde_json::from_value(self.value.remove(key).unwrap_or_default())
            .map_err(|error| RuntimeError::invalid(&format!("`{key}`, after the auth handler ran"), error))?;
        Ok(entry.unwrap_or_default())
    }
}

/// Converts an auth handler's error. Only a deliberate refusal is passed to the client, because the text of any other
/// exception may contain a secret.
pub fn handler_error(error: HostError) -> RuntimeError {
    match error {
        HostError::Raised(failure) if failure.status.is_none() => {
            failure.log_traceback();
            RuntimeError::Internal("The auth handler failed; the server's log has the cause".to_owned())
        }
        other => other.into(),
    }
}
