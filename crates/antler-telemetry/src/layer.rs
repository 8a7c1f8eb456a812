//! Turns `tracing`'s spans into OpenTelemetry's.
//!
//! A span with the target `gen_ai` is exported with its fields as attributes, except `otel.name` and `otel.kind`, which
//! set its name and kind. An `error.type` field marks it as failed. Any span with a `traceparent` field makes its
//! children part of that trace.
//!
//! `tracing-opentelemetry` is not used, because every crate that has a span would then have to depend on the
//! OpenTelemetry SDK to set the span's status, its parent or a list of finish reasons.

use std::collections::HashMap;
use std::fmt;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{Context as OtelContext, KeyValue, StringValue, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

const TARGET: &str = "gen_ai";
const PARENT_FIELD: &str = "traceparent";

pub struct SpanLayer(pub(crate) SdkTracer);

impl SpanLayer {
    /// Restricts this layer to `gen_ai` spans and spans that have a `traceparent` field.
    pub fn filtered<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> impl Layer<S> {
        let is_relevant = |span: &Metadata<'_>| {
            span.is_span() && (span.target() == TARGET || span.fields().field(PARENT_FIELD).is_some())
        };
        self.with_filter(filter_fn(is_relevant).with_max_level_hint(LevelFilter::TRACE))
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SpanLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let otel = if attributes.metadata().target() == TARGET {
            let parent = span
                .scope()
                .skip(1)
                .find_map(|outer| outer.extensions().get::<OtelContext>().cloned());
            let builder = SpanBuilder::from_name(fields.name).with_attributes(fields.attributes);
            let builder = builder.with_kind(if fields.is_client {
                SpanKind::Client
            } else {
                SpanKind::Internal
            });
            OtelContext::new().with_span(builder.start_with_context(&self.0, &parent.unwrap_or_default()))
        } else {
            TraceContextPropagator::new().extract_with_context(&OtelContext::new(), &fields.headers)
        };
        span.extensions_mut().insert(otel);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some(otel) = otel_context(id, &context) else {
            return;
        };
        let mut fields = Fields::default();
        values.record(&mut fields);
        if fields
            .attributes
            .iter()
            .any(|attribute| attribute.key.as_str() == "error.type")
        {
            otel.span().set_status(Status::error(""));
        }
        otel.span().set_attributes(fields.attributes);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(otel) = otel_context(&id, &context) {
            otel.span().end();
        }
    }
}

fn otel_context<S: Subscriber + for<'a> LookupSpan<'a>>(id: &Id, context: &Context<'_, S>) -> Option<OtelContext> {
    context.span(id)?.extensions().get().cloned()
}

#[derive(Default)]
struct Fields {
    name: String,
    is_client: bool,
    headers: HashMap<String, String>,
    attributes: Vec<KeyValue>,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, text: &str) {
        let text = text.to_owned();
        match field.name() {
            "otel.name" => self.name = text,
            "otel.kind" => self.is_client = text == "client",
            PARENT_FIELD => drop(self.headers.insert(PARENT_FIELD.to_owned(), text)),
            key @ "gen_ai.response.finish_reasons" => {
                self.attributes
                    .push(KeyValue::new(key, Value::Array(vec![StringValue::from(text)].into())));
            }
            key => self.attributes.push(KeyValue::new(key, text)),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.attributes.push(KeyValue::new(field.name(), value));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.record_i64(field, value.try_into().unwrap_or(i64::MAX));
    }
}
