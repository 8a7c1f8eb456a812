//! The limit on the number of results, which the search tools share.

/// The lower of the model's `requested` number and the `configured` one, or `default` if neither is set. The result is
/// never over `max`.
pub(super) fn result_limit(requested: Option<usize>, configured: Option<usize>, default: usize, max: usize) -> usize {
    let requested = requested.filter(|&requested| requested > 0);
    requested
        .into_iter()
        .chain(configured)
        .min()
        .unwrap_or(default)
        .min(max)
}
