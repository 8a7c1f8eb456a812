//! Bounds the total memory of large JSON bodies. A body that does not fit is not read until earlier ones are released.
//!
//! Bytes and JSON values have separate budgets, because `[0,0,…]` takes about forty times as much memory parsed as it
//! does as text. A request acquires all its bytes first and all its values second, so requests cannot deadlock.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, mpsc};

use antler_protocol::Owner;
use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::error::{ApiError, Result};
use crate::fair_semaphore::{FairPermit, FairSemaphore};

pub(crate) const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_BODY_VALUES: usize = 500_000;
/// A body below both of these thresholds needs no budget and never waits. It parses too quickly to delay other
/// requests.
pub(crate) const UNMETERED_BYTES: usize = 256 << 10;
const UNMETERED_VALUES: usize = 10_000;

#[derive(Clone)]
pub(crate) struct BodyBudget {
    bytes: Arc<FairSemaphore>,
    values: Arc<FairSemaphore>,
    parser: Arc<LazyLock<mpsc::Sender<Job>>>,
}

type Job = Box<dyn FnOnce() + Send>;

/// Starts the thread that parses all large bodies. There is only one, because the allocator caches freed memory per
/// thread: in a pool, every thread would hold on to the memory of the largest body that it had parsed.
fn start_parser() -> mpsc::Sender<Job> {
    let (parser, jobs) = mpsc::channel::<Job>();
    std::thread::spawn(move || {
        for job in jobs {
            // A panic must not end the thread. The job's request still fails, because it receives no result.
            let _ = catch_unwind(AssertUnwindSafe(job));
        }
    });
    parser
}

impl Default for BodyBudget {
    fn default() -> Self {
        Self {
            bytes: FairSemaphore::new(4 * MAX_BODY_BYTES).into(),
            values: FairSemaphore::new(MAX_BODY_VALUES).into(),
            parser: Arc::new(LazyLock::new(start_parser)),
        }
    }
}

impl BodyBudget {
    pub(crate) fn reservation(&self) -> Reservation {
        Reservation {
            budget: self.clone(),
            owner: Owner::default(),
            permits: Arc::default(),
        }
    }
}

/// One request's part of the budget. It is released when the last clone is dropped.
#[derive(Clone)]
pub(crate) struct Reservation {
    budget: BodyBudget,
    owner: Owner,
    permits: Arc<Mutex<Vec<FairPermit>>>,
}

impl Reservation {
    /// Charges the reservation to `owner`, who is not known until the request has been authenticated.
    pub(crate) fn for_owner(self, owner: Owner) -> Self {
        Self { owner, ..self }
    }

    pub(crate) async fn reserve_bytes(&self, bytes: usize) -> Result<()> {
        self.acquire(&self.budget.bytes, bytes.min(MAX_BODY_BYTES)).await
    }

    /// Runs `parse` on `json` once there is room for its values.
    pub(crate) async fn parse<T: Send + 'static>(&self, json: Vec<u8>, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
        if json.len() <= UNMETERED_BYTES {
            self.reserve_values(count_values(&json)).await?;
            return parse(&json);
        }
        let (values, json) = self.on_parser_thread(move || (count_values(&json), json)).await?;
        self.reserve_values(values).await?;
        self.on_parser_thread(move || parse(&json)).await?
    }

    /// Runs `work` on the parser thread. The job holds the permits even if its client disconnects, so the budget also
    /// bounds the parser's queue.
    async fn on_parser_thread<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        let permits = self.permits.clone();
        let job = move || {
            // The receiver is gone if the client has disconnected.
            let _ = sender.send(work());
            drop(permits);
        };
        self.budget.parser.send(Box::new(job)).map_err(ApiError::internal)?;
        receiver
            .await
            .map_err(|_| ApiError::internal("parsing the body panicked"))
    }

    async fn reserve_values(&self, values: usize) -> Result<()> {
        if values <= UNMETERED_VALUES {
            return Ok(());
        }
        if values > MAX_BODY_VALUES {
            return Err(ApiError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body holds more than {MAX_BODY_VALUES} JSON values"),
            ));
        }
        self.acquire(&self.budget.values, values).await
    }

    async fn acquire(&self, semaphore: &FairSemaphore, amount: usize) -> Result<()> {
        let permit = semaphore.acquire(&self.owner, amount as u32).await?;
        self.permits.lock().push(permit);
        Ok(())
    }
}

/// How many values `json` holds, without parsing it. An empty array or object counts twice.
fn count_values(mut json: &[u8]) -> usize {
    let mut values = 1;
    while let [byte, rest @ ..] = json {
        values += usize::from(matches!(byte, b',' | b'[' | b'{'));
        json = if *byte == b'"' { skip_string(rest) } else { rest };
    }
    values
}

fn skip_string(mut text: &[u8]) -> &[u8] {
    loop {
        match memchr::memchr2(b'"', b'\\', text).map(|at| &text[at..]) {
            Some([b'"', rest @ ..]) => return rest,
            Some([_backslash, _escaped, rest @ ..]) => text = rest,
            _ => return &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_outside_strings_only() {
        for (json, values) in [
            ("1", 1),
            (r#"{"a": [1, 2], "b": null}"#, 5),
            (r#"["a,[{\",", "\\", ","]"#, 4),
        ] {
            assert_eq!(count_values(json.as_bytes()), values, "{json}");
        }
    }
}
