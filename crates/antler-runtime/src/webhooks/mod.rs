//! Delivers webhooks.
//!
//! A run's final commit queues a job that holds the whole request body, so the webhook is delivered even if the thread
//! is deleted or the process restarts.

mod policy;

use std::error::Error;
use std::time::Duration;

use antler_config::WebhooksConfig;
use antler_graph::{Job, JobError, JobHandler, JobUsage, RunEnv};
use antler_net::{Clients, NotPublic, error_chain};
use antler_protocol::{JsonObject, Run, State, Timestamp, json};
use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::outcome::RunOutcome;
use crate::{Result, RuntimeError};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Webhooks {
    config: WebhooksConfig,
    headers: HeaderMap,
    clients: Clients,
}

/// The payload of a webhook job.
#[derive(Serialize, Deserialize)]
struct Delivery<Body> {
    url: String,
    body: Body,
}

#[derive(Serialize)]
struct WebhookBody<'a> {
    #[serde(flatten)]
    run: Run,
    values: &'a State,
    run_started_at: Timestamp,
    run_ended_at: Timestamp,
}

enum Failure {
    /// A retry may succeed.
    Transient(String),
    /// A retry would fail in the same way.
    Permanent(String),
}

impl Webhooks {
    pub(crate) const KIND: &str = "webhook";

    pub fn new(config: WebhooksConfig) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &config.headers {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.expose()))
            else {
                return Err(RuntimeError::invalid(
                    "webhooks.headers",
                    format!("`{name}` has a character that HTTP forbids"),
                ));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(Self {
            clients: Clients::with_policy(policy::address_policy(&config.url)),
            config,
            headers,
        })
    }

    pub(crate) fn check(&self, url: &str) -> Result<Url> {
        policy::check(&self.config, url).map_err(|reason| RuntimeError::invalid("webhook", reason))
    }

    /// Builds the job that reports a run's end. `claimed` is the run as it was claimed, so its `updated_at` is its
    /// start time.
    pub(crate) fn job(claimed: Run, outcome: &RunOutcome, values: &State) -> Job {
        let url = claimed.kwargs.webhook.clone().unwrap_or_default();
        let key = claimed.run_id.to_string();
        let run_started_at = claimed.updated_at;
        let now = Timestamp::now();
        let error = if let RunOutcome::Failed(error) = outcome {
            Some(error.clone())
        } else {
            None
        };
        let run = Run {
            status: outcome.status(),
            error,
            updated_at: now,
            ..claimed
        };
        let body = WebhookBody {
            run,
            values,
            run_started_at,
            run_ended_at: now,
        };
        let payload = json::to_value(&Delivery { url, body });
        Job {
            kind: Self::KIND,
            key,
            payload,
            delay: Duration::ZERO,
        }
    }

    async fn deliver(&self, Delivery { url, mut body }: Delivery<JsonObject>) -> Result<(), Failure> {
        // The policy may have changed since the run was admitted.
        let url = policy::check(&self.config, &url).map_err(Failure::Permanent)?;
        body.insert("webhook_sent_at".to_owned(), Timestamp::now().to_string().into());
        if let Some(allowed) = &self.config.allowed_fields {
            body.retain(|field, _| allowed.contains(field));
        }
        let client = self
            .clients
            .for_url(&url)
            .await
            .map_err(|error| Failure::from_error(&error))?;
        let sent = client
            .post(url)
            .headers(self.headers.clone())
            .timeout(DELIVERY_TIMEOUT)
            .json(&body)
            .send()
            .await;
        // The URL is removed from the error because it often contains a secret token.
        let status = sent
            .map_err(|error| Failure::from_error(&error.without_url()))?
            .status();
        let answer = format!("the receiver answered {status}");
        match status {
            _ if status.is_success() => Ok(()),
            _ if status.is_server_error() => Err(Failure::Transient(answer)),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(Failure::Transient(answer)),
            _ => Err(Failure::Permanent(answer)),
        }
    }
}

impl Failure {
    fn from_error(error: &(dyn Error + 'static)) -> Self {
        let is_forbidden =
            std::iter::successors(Some(error), |&error| error.source()).any(|cause| cause.is::<NotPublic>());
        if is_forbidden {
            Self::Permanent(error_chain(error))
        } else {
            Self::Transient(error_chain(error))
        }
    }
}

#[async_trait]
impl JobHandler for Webhooks {
    async fn run(&self, payload: Value, _: &RunEnv, _: &JobUsage) -> Result<(), JobError> {
        let delivery: Delivery<JsonObject> = serde_json::from_value(payload)?;
        let run_id = delivery.body.get("run_id").and_then(Value::as_str).map(str::to_owned);
        match self.deliver(delivery).await {
            Ok(()) => Ok(()),
            Err(Failure::Transient(reason)) => Err(reason.into()),
            Err(Failure::Permanent(reason)) => {
                tracing::warn!(
                    run = run_id,
                    reason,
                    "a webhook was not delivered, and will not be tried again"
                );
                Ok(())
            }
        }
    }
}
