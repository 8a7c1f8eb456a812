//! `str_replace`: exact edits of a text file.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{encoding, labelled_spec};
use super::nearest_text::nearest_text;
use super::{FileTool, ToolResult};
use crate::tools::lenient;
use crate::transcript::shorten;

const DESCRIPTION: &str = "Edit a text file of up to 32 MiB by replacing an exact piece of it. \
    `old_str` is plain text, not a pattern: copy it from the file, whitespace included, with enough of its \
    surroundings to occur only once. If it occurs never, or several times without `replace_all`, nothing changes.";

/// Without this limit, replacing many short matches with a long text could take any amount of memory.
const MAX_INSERTED_BYTES: usize = 32 << 20;
const MAX_EDITS: usize = 100;
const MAX_NEAREST_CHARS: usize = 2000;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("str_replace", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    path: String,
    old_str: String,
    /// The text to put in its place; empty to delete it.
    new_str: String,
    #[serde(default, deserialize_with = "lenient::optional")]
    replace_all: Option<bool>,
    /// Further edits, made in order after the first. If one fails, none is made.
    #[serde(default, deserialize_with = "lenient::list")]
    more_edits: Vec<Edit>,
    /// The file's encoding, if it is not UTF-8.
    #[serde(default, deserialize_with = "lenient::optional")]
    encoding: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Edit {
    old_str: String,
    new_str: String,
    #[serde(default, deserialize_with = "lenient::optional")]
    replace_all: Option<bool>,
}

pub(super) struct StrReplace;

impl FileTool for StrReplace {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::ReportUnknown;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let mut edits = vec![Edit {
            old_str: args.old_str,
            new_str: args.new_str,
            replace_all: args.replace_all,
        }];
        edits.extend(args.more_edits);
        if edits.len() > MAX_EDITS {
            return Err(format!("one call can make at most {MAX_EDITS} edits").into());
        }
        let path = args.path;
        let encoding = encoding(args.encoding.as_deref())?;
        let edited = files.edit(&path, encoding, move |text| apply_all(text, &edits)).await?;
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

fn apply_all(original: &str, edits: &[Edit]) -> Result<String, String> {
    let mut text = original.to_owned();
    for (number, edit) in (1..).zip(edits) {
        let explain = |error: EditError| {
            let mut message = if edits.len() > 1 {
                format!("in edit {number}, {error}")
            } else {
                format!("{error}")
            };
            if error == EditError::NoMatch
                && let Some((line, nearest)) = nearest_text(&text, &edit.old_str)
            {
                message += &format!(
                    ". The nearest text is at line {line}:\n{}",
                    shorten(nearest, MAX_NEAREST_CHARS)
                );
            }
            message
        };
        let edited = replace(&text, &edit.old_str, &edit.new_str, edit.replace_all == Some(true)).map_err(explain)?;
        if edited.len() > original.len() + MAX_INSERTED_BYTES {
            return Err(explain(EditError::TooLarge));
        }
        text = edited;
    }
    Ok(text)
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
    fn only_an_unambiguous_edit_is_applied() {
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
