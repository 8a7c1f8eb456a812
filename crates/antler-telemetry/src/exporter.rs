//! Sets up OpenTelemetry's SDK, which samples, batches and sends spans according to the standard `OTEL_*` variables.

use std::time::Duration;

use antler_config::Environment;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::SdkTracerProvider;
use uuid::Uuid;

use crate::SpanLayer;

const NAME: &str = "antler";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROTOCOL: &str = "http/protobuf";
/// How long a shutdown waits for the collector.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends spans from a background thread. Dropping it blocks while the remaining spans are flushed.
pub struct Exporter(SdkTracerProvider);

#[derive(Debug, thiserror::Error)]
pub enum ExporterError {
    #[error("{0}: the OTEL_* variables are read from the process's environment, and not from .env")]
    OnlyInDotenv(String),
    #[error("{0}: expected {PROTOCOL}")]
    UnsupportedProtocol(String),
    #[error(transparent)]
    Build(#[from] ExporterBuildError),
}

impl Exporter {
    /// Starts the exporter. Returns `None` if no endpoint is set, or if tracing is disabled.
    pub fn start(env: &Environment) -> Result<Option<Self>, ExporterError> {
        if !is_enabled(env)? {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().with_http().build()?;
        Ok(Some(Self(
            SdkTracerProvider::builder()
                .with_resource(resource(env))
                .with_batch_exporter(exporter)
                .build(),
        )))
    }

    pub fn layer(&self) -> SpanLayer {
        SpanLayer(
            self.0
                .tracer_with_scope(InstrumentationScope::builder(NAME).with_version(VERSION).build()),
        )
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(SHUTDOWN_TIMEOUT) {
            tracing::warn!(%error, "the last spans did not reach the collector");
        }
    }
}

/// Whether to export. Without this check the SDK would send to a default address, and ignore the requested protocol.
fn is_enabled(env: &Environment) -> Result<bool, ExporterError> {
    let find_variable = |name: &str| {
        let variables = [
            format!("OTEL_EXPORTER_OTLP_TRACES_{name}"),
            format!("OTEL_EXPORTER_OTLP_{name}"),
        ];
        variables.into_iter().find(|variable| env.get(variable).is_some())
    };
    let is_sdk_disabled = env
        .get("OTEL_SDK_DISABLED")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let is_otlp_excluded = env
        .get("OTEL_TRACES_EXPORTER")
        .is_some_and(|list| !list.split(',').any(|name| name.trim() == "otlp"));
    if is_sdk_disabled || is_otlp_excluded {
        return Ok(false);
    }
    let Some(endpoint_variable) = find_variable("ENDPOINT") else {
        return Ok(false);
    };
    if let Some(protocol_variable) = find_variable("PROTOCOL")
        && env.get(&protocol_variable) != Some(PROTOCOL)
    {
        return Err(ExporterError::UnsupportedProtocol(protocol_variable));
    }
    // `env` includes `.env`, but the SDK reads only the process's environment.
    if std::env::var(&endpoint_variable).unwrap_or_default().trim().is_empty() {
        return Err(ExporterError::OnlyInDotenv(endpoint_variable));
    }
    Ok(true)
}

/// Describes this process to the collector. Later attributes replace earlier ones.
fn resource(env: &Environment) -> Resource {
    Resource::builder_empty()
        .with_service_name(NAME)
        .with_attribute(KeyValue::new("service.version", VERSION))
        .with_attribute(KeyValue::new("service.instance.id", Uuid::new_v4().to_string()))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(
            env.get("OTEL_SERVICE_NAME")
                .map(|name| KeyValue::new("service.name", name.to_owned())),
        )
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_sent_without_an_endpoint_or_when_it_is_switched_off() {
        let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.test");
        for variables in [
            vec![("OTEL_SERVICE_NAME", "a")],
            vec![endpoint, ("OTEL_SDK_DISABLED", "TRUE")],
            vec![endpoint, ("OTEL_TRACES_EXPORTER", "none")],
        ] {
            assert!(!is_enabled(&Environment::from_pairs(variables, "/")).unwrap());
        }
    }
}
