//! Copies what the project's code prints into the server's log.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// A longer line is logged in pieces.
const MAX_LINE_BYTES: u64 = 64 << 10;
/// `output.py` puts this between the run's id and the text. The output of native code and child processes has neither a
/// run's id nor this separator.
const SEPARATOR: char = '\x1e';

pub(crate) async fn log_lines(pipe: impl AsyncRead + Unpin) {
    let mut pipe = BufReader::new(pipe);
    let mut line = Vec::new();
    while let Ok(1..) = (&mut pipe).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await {
        let text = String::from_utf8_lossy(&line);
        let (run_id, text) = text.split_once(SEPARATOR).unwrap_or(("", &text));
        let run_id = (!run_id.is_empty()).then_some(run_id);
        tracing::info!(target: "python", run_id, "{}", text.trim_end());
        line.clear();
    }
}
