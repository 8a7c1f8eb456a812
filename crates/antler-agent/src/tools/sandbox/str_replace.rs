//! `str_replace`: an exact edit of a text file.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{encoding, labelled_spec};
use super::{FileTool, ToolResult};
use crate::tools::lenient;

const DESCRIPTION: &str = "Edit a text file by replacing an exact piece of it. \
    `old_str` is plain text, not a pattern: copy it from the file, whitespace included, with enough of its \
    surroundings to occur only once. If it occurs never, or several times without `replace_all`, nothing changes.";

/// Replacing many short matches with a long text could otherwise ask for any amount of memory.
const MAX_INSERTED_BYTES: usize = 32 << 20;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("str_replace", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file's absolute path.
    path: String,
    /// The text to find.
    old_str: String,
    /// The text to put in its place; empty to delete it.
    new_str: String,
    /// Replace every occurrence.
    #[serde(default, deserialize_with = "lenient::optional")]
    replace_all: Option<bool>,
    /// The file's encoding, if it is not UTF-8.
    #[serde(default, deserialize_with = "lenient::optional")]
    encoding: Option<String>,
}

pub(super) struct StrReplace;

impl FileTool for StrReplace {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::ReportUnknown;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let Args {
            path,
            old_str,
            new_str,
            replace_all,
            encoding: label,
        } = args;
        let edited = files
            .edit(&path, encoding(label.as_deref())?, move |text| {
                replace(text, &old_str, &new_str, replace_all == Some(true))
            })
            .await?;
        edited.map_err(|error| format!("{path} is unchanged: {error}"))?;
        Ok("OK".to_owned())
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum EditError {
    #[error("old_str is empty")]
    Empty,
    #[error("old_str does not occur in it; read the file and copy the text exactly")]
    NoMatch,
    #[error("old_str occurs {0} times; include more of its surroundings, or set replace_all")]
    Ambiguous(usize),
    #[error("the replacements would add up to more than {MAX_INSERTED_BYTES} bytes")]
    TooLarge,
}

fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<String, EditError> {
    // Models write plain line feeds, also for a file that was saved on Windows.
    let is_crlf = text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count();
    let as_in_file = |piece: &str| match is_crlf {
        true => piece.replace("\r\n", "\n").replace('\n', "\r\n"),
        false => piece.to_owned(),
    };
    let (old, new) = (as_in_file(old), as_in_file(new));
    if old.is_empty() {
        return Err(EditError::Empty);
    }
    match text.matches(&old).count() {
        0 => Err(EditError::NoMatch),
        count if count > 1 && !all => Err(EditError::Ambiguous(count)),
        count if count.saturating_mul(new.len()) > MAX_INSERTED_BYTES => Err(EditError::TooLarge),
        _ => Ok(text.replace(&old, &new)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_edit_is_made() {
        for (text, old, new, all, expected) in [
            ("x.y cat", "x.y", "$1", false, Ok("$1 cat")),
            ("cat cat", "cat", "dog", true, Ok("dog dog")),
            ("a\r\nb\r\n", "a\nb", "a\nc\r\nb", false, Ok("a\r\nc\r\nb\r\n")),
            ("a\r\nb\nc", "b\nc", "d\n", false, Ok("a\r\nd\n")),
            ("cat cat", "cat", "dog", false, Err(EditError::Ambiguous(2))),
            ("", "cat", "dog", false, Err(EditError::NoMatch)),
            ("cat", "", "dog", true, Err(EditError::Empty)),
            (
                &"a".repeat(9000),
                "a",
                &"b".repeat(9000),
                true,
                Err(EditError::TooLarge),
            ),
        ] {
            assert_eq!(replace(text, old, new, all), expected.map(str::to_owned));
        }
    }
}
