//! Reads a provider's error, in any vendor's format, and classifies it by how the caller can recover.

use std::time::{Duration, SystemTime};

use antler_net::error_chain;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use serde_json::Value;

use crate::{ModelError, Outage};

const MAX_ERROR_BODY_BYTES: usize = 64 * 1024;
/// The phrases, in lower case, with which providers report that a request exceeds the context window.
const OVERFLOW_PHRASES: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum prompt length",
    "maximum model length",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "range of input length",
    "context_window_exceeded",
    "exceed max message tokens",
    "exceeds max length",
    "reduce the length of the messages",
    "input token count",
];
/// The phrases with which local servers reject an image. Those servers respond with status 500, although a retry cannot
/// help.
const IMAGE_REFUSAL_PHRASES: &[&str] = &["image", "failed to process inputs"];

/// Returns the response if it holds a reply, and otherwise the failure that it reports.
pub(crate) async fn error_for_status(mut response: Response) -> Result<Response, ModelError> {
    let status = response.status();
    if status.is_success() {
        if header(response.headers(), CONTENT_TYPE.as_str()).is_some_and(|kind| kind.starts_with("text/html")) {
            return Err(ModelError::unreadable(
                "the provider answered with a web page; check `base_url`",
            ));
        }
        return Ok(response);
    }
    // An error while reading the body is ignored, because it only shortens the error message.
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BODY_BYTES
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).trim().into());
    let heading = format!(
        "the provider answered {} {}",
        status.as_u16(),
        status.canonical_reason().unwrap_or_default()
    );
    let error = classify(
        status.as_u16(),
        heading.trim_end(),
        &body,
        retry_after(response.headers()),
    );
    // With this header, OpenAI and Anthropic override whether the status is worth a retry.
    Err(match (header(response.headers(), "x-should-retry"), error) {
        (Some("false"), ModelError::Unavailable { message, .. }) => ModelError::Refused {
            status: status.as_u16(),
            message,
        },
        (Some("true"), ModelError::Refused { message, .. }) => ModelError::unavailable(Outage::Server, message),
        (_, error) => error,
    })
}

/// Classifies an error that arrives inside a stream, after the response began with status 200.
pub(crate) fn error_event(event: &str) -> ModelError {
    let body = serde_json::from_str(event).unwrap_or_else(|_| Value::from(event));
    let error = unwrap_error(&body);
    let code = &error["code"];
    let code = code
        .as_u64()
        .and_then(|code| u16::try_from(code).ok())
        .or_else(|| code.as_str()?.parse().ok());
    let status = match (code, error["type"].as_str()) {
        (Some(status @ 400..600), _) => status,
        (_, Some("invalid_request_error")) => 400,
        (_, Some("authentication_error")) => 401,
        (_, Some("rate_limit_error")) => 429,
        _ => 500,
    };
    classify(status, "the provider's reply broke off with an error", &body, None)
}

/// Classifies the `error` of a failed response in OpenAI's Responses API. Only its `code` says whether a retry can
/// help.
pub(crate) fn failed_response_error(error: &Value) -> ModelError {
    let code = [&error["code"], &error["type"]]
        .into_iter()
        .filter_map(Value::as_str)
        .find(|code| *code != "error");
    let status = match code {
        Some("rate_limit_exceeded" | "too_many_requests" | "insufficient_quota") => 429,
        Some("server_error" | "server_is_overloaded" | "slow_down") | None => 500,
        Some(code) => code
            .parse()
            .ok()
            .filter(|status| (400..600).contains(status))
            .unwrap_or(400),
    };
    classify(status, "the provider's reply failed", error, None)
}

/// Classifies an event or a body that is not valid JSON. Truncated JSON counts as a connection failure, which can be
/// retried.
pub(crate) fn invalid_json(error: &serde_json::Error, json: &str) -> ModelError {
    if error.is_eof() {
        ModelError::unavailable(Outage::Connection, "the reply broke off in the middle of an event")
    } else {
        ModelError::unreadable(format!(
            "the provider's reply is not in the expected format ({error}): {json}"
        ))
    }
}

pub(crate) fn connection_error(error: reqwest::Error) -> ModelError {
    let peer = error
        .url()
        .map_or_else(|| "the provider".into(), |url| url.origin().ascii_serialization());
    let message = format!("the connection to {peer} failed: {}", error_chain(&error.without_url()));
    ModelError::unavailable(Outage::Connection, message)
}

fn classify(status: u16, heading: &str, body: &Value, retry_after: Option<Duration>) -> ModelError {
    let error = unwrap_error(body);
    let error_json = error.to_string();
    let cause = describe(error).unwrap_or_else(|| error_json.clone());
    let message = if cause.is_empty() {
        heading.to_owned()
    } else {
        format!("{heading}: {cause}")
    };
    let error_json = error_json.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| error_json.contains(phrase));
    let retry_after = retry_after.or_else(|| retry_delay_in_body(error));
    match status {
        429 if error_json.contains("insufficient_quota") => ModelError::Refused { status, message },
        429 => ModelError::Unavailable {
            outage: Outage::RateLimit,
            retry_after,
            message,
        },
        413 => ModelError::ContextOverflow { message },
        _ if mentions(OVERFLOW_PHRASES) => ModelError::ContextOverflow { message },
        500 if mentions(IMAGE_REFUSAL_PHRASES) => ModelError::Refused { status: 400, message },
        408 => ModelError::Unavailable {
            outage: Outage::Timeout,
            retry_after,
            message,
        },
        409 | 500.. => ModelError::Unavailable {
            outage: Outage::Server,
            retry_after,
            message,
        },
        _ => ModelError::Refused { status, message },
    }
}

/// Formats an error's message and code, followed by the upstream provider's error if OpenRouter included one.
fn describe(error: &Value) -> Option<String> {
    let mut text = [error, &error["message"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str)?
        .to_owned();
    if let Some(code) = error["code"].as_str().filter(|code| !text.contains(code)) {
        text += &format!(" ({code})");
    }
    let upstream = match &error["metadata"]["raw"] {
        Value::Null => return Some(text),
        Value::String(raw) => serde_json::from_str(raw).unwrap_or_else(|_| raw.as_str().into()),
        raw => raw.clone(),
    };
    Some(format!(
        "{text}: {}",
        describe(unwrap_error(&upstream)).unwrap_or_else(|| upstream.to_string())
    ))
}

/// Unwraps the error from `{"error": …}`, or from the first item of a list of such objects.
fn unwrap_error(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").filter(|error| !error.is_null()).unwrap_or(body)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(delay) = header(headers, "retry-after-ms").and_then(seconds) {
        // The header is in milliseconds, but was parsed as seconds.
        return Some(delay / 1000);
    }
    let value = header(headers, RETRY_AFTER.as_str())?;
    seconds(value).or_else(|| {
        httpdate::parse_http_date(value)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    })
}

/// Reads the retry delay from the error's body, which is where Google puts it.
fn retry_delay_in_body(error: &Value) -> Option<Duration> {
    error["details"]
        .as_array()?
        .iter()
        .find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn failures_are_classified_and_keep_their_cause() {
        let error_body = |message: &str| json!({"error": {"message": message}});
        let upstream = |raw: String| json!({"error": {"message": "outer", "metadata": {"raw": raw}}});
        for (status, body, kind, cause) in [
            (401, error_body("bad key"), "AuthenticationError", "bad key"),
            (404, json!({"error": "no such model"}), "NotFoundError", "no such model"),
            (422, json!({"detail": [{"loc": "x"}]}), "APIStatusError", "loc"),
            (502, json!("<h1>Bad Gateway</h1>"), "InternalServerError", "Bad Gateway"),
            (
                429,
                error_body("the context window of your rate limit"),
                "RateLimitError",
                "rate limit",
            ),
            (
                400,
                json!([error_body("input exceeds the maximum number of tokens")]),
                "ContextOverflowError",
                "input",
            ),
            (
                400,
                json!({"error": {"code": "context_length_exceeded", "message": "no"}}),
                "ContextOverflowError",
                "no",
            ),
            (
                400,
                error_body("request exceeds the available context size"),
                "ContextOverflowError",
                "available",
            ),
            (
                400,
                error_body("prompt is too long: 9 tokens > 8 maximum"),
                "ContextOverflowError",
                "9 tokens",
            ),
            (
                400,
                error_body("Please reduce the length of the messages."),
                "ContextOverflowError",
                "reduce",
            ),
            (
                400,
                json!({"error": {"message": "no", "code": "bad_image"}}),
                "BadRequestError",
                "no (bad_image)",
            ),
            (
                400,
                upstream(error_body("low credit").to_string()),
                "BadRequestError",
                "failed: outer: low credit",
            ),
            (
                400,
                upstream("prompt is too long".to_owned()),
                "ContextOverflowError",
                "outer: prompt is too long",
            ),
            (408, error_body("slow"), "APITimeoutError", "slow"),
            (409, error_body("locked"), "InternalServerError", "locked"),
            (
                500,
                error_body("image input is not supported"),
                "BadRequestError",
                "image input",
            ),
        ] {
            let error = classify(status, "failed", &body, None);
            assert_eq!(error.kind(), kind, "{body}");
            assert!(error.to_string().contains(cause), "{error}");
        }
        let out_of_quota = classify(429, "", &json!({"error": {"code": "insufficient_quota"}}), None);
        assert!(
            matches!(out_of_quota, ModelError::Refused { .. }),
            "a retry cannot restore a quota"
        );
    }

    #[test]
    fn an_error_in_a_stream_is_classified_by_its_code_or_type() {
        for (error, kind) in [
            (json!({"code": 400}), "BadRequestError"),
            (json!({"code": "429"}), "RateLimitError"),
            (json!({"type": "rate_limit_error"}), "RateLimitError"),
            (json!({"type": "overloaded_error"}), "InternalServerError"),
        ] {
            assert_eq!(error_event(&json!({"error": error}).to_string()).kind(), kind);
        }
    }

    #[test]
    fn a_retry_delay_is_parsed_in_every_format() {
        let wait = |name: &'static str, value: &str| {
            retry_after(&HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]))
        };
        assert_eq!(wait("retry-after", "3"), Some(Duration::from_secs(3)));
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(100));
        assert!(wait("retry-after", &date).is_some_and(|wait| (50..=100).contains(&wait.as_secs())));
        assert_eq!(
            ["-1", "NaN", "1e99", "soon"].map(|value| wait("retry-after", value)),
            [None; 4]
        );
        assert_eq!(
            retry_delay_in_body(&json!({"details": [{}, {"retryDelay": "1.5s"}]})),
            Some(Duration::from_millis(1500))
        );
    }
}
