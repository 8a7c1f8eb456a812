//! Paginates rows by a predicate that SQL cannot evaluate, such as a filter on user-supplied JSON.

use futures::{Stream, TryStreamExt};

use crate::Result;

/// Skips the first `skip` matching rows, and returns up to `take` more. Stops reading as soon as the page is full.
pub(crate) async fn page_of_matches<T>(
    mut rows: impl Stream<Item = Result<T>> + Unpin,
    matches: impl Fn(&T) -> bool,
    mut skip: usize,
    take: usize,
) -> Result<Vec<T>> {
    let mut page = Vec::new();
    while page.len() < take
        && let Some(row) = rows.try_next().await?
    {
        if !matches(&row) {
            continue;
        }
        if skip > 0 {
            skip -= 1;
        } else {
            page.push(row);
        }
    }
    Ok(page)
}
