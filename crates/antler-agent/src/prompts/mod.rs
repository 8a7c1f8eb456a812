//! The prompts and reminders that Antler sends to models. The texts are the Markdown files in this folder.

/// Used to estimate token counts. Exact counts would need each provider's tokenizer.
pub(crate) const BYTES_PER_TOKEN: usize = 4;

pub(crate) const ATTACHMENT_REFUSED: &str = include_str!("attachment_refused.md");
pub(crate) const BACKGROUND_ENDED: &str = include_str!("background_ended.md");
pub(crate) const BUDGET_STOP: &str = include_str!("budget_stop.md");
pub(crate) const BUDGET_WARNING: &str = include_str!("budget_warning.md");
pub(crate) const CLIPPED: &str = include_str!("clipped.md");
pub(crate) const IMAGE_REFUSED: &str = include_str!("image_refused.md");
pub(crate) const LOOP_STOP: &str = include_str!("loop_stop.md");
pub(crate) const LOOP_WARNING: &str = include_str!("loop_warning.md");
pub(crate) const MEMORY: &str = include_str!("memory.md");
pub(crate) const MEMORY_ADDED: &str = include_str!("memory_added.md");
pub(crate) const MEMORY_REMOVED: &str = include_str!("memory_removed.md");
pub(crate) const MESSAGE_REFUSED: &str = include_str!("message_refused.md");
pub(crate) const UPDATE_MEMORY: &str = include_str!("update_memory.md");
pub(crate) const NUDGE_EMPTY: &str = include_str!("nudge_empty.md");
pub(crate) const NUDGE_STOPPED: &str = include_str!("nudge_stopped.md");
pub(crate) const NUDGE_TODOS: &str = include_str!("nudge_todos.md");
pub(crate) const RESULT_SAVED: &str = include_str!("result_saved.md");
pub(crate) const SKILL_LOADED: &str = include_str!("skill_loaded.md");
pub(crate) const SKILL_TOO_LONG: &str = include_str!("skill_too_long.md");
pub(crate) const SKILLS_KEPT: &str = include_str!("skills_kept.md");
pub(crate) const SUGGESTIONS: &str = include_str!("suggestions.md");
pub(crate) const SUMMARIZE: &str = include_str!("summarize.md");
pub(crate) const SUMMARY: &str = include_str!("summary.md");
pub(crate) const TITLE: &str = include_str!("title.md");
pub(crate) const TODAY: &str = include_str!("today.md");
pub(crate) const TODO_REMINDER: &str = include_str!("todo_reminder.md");
pub(crate) const UPLOADS: &str = include_str!("uploads.md");

/// Replaces each `{name}` that is in `values`, as in the templates of `config.yaml`. Other braces are left as they are,
/// and so are names inside the inserted values.
pub(crate) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.trim_end().split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let placeholder = values.iter().find_map(|&(name, value)| {
            let text_after = piece.strip_prefix(name)?.strip_prefix('}')?;
            Some((value, text_after))
        });
        match placeholder {
            Some((value, text_after)) => text.extend([value, text_after]),
            None => text.extend(["{", piece]),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_templates_own_names_are_filled() {
        assert_eq!(
            fill("{a} {\"k\": {b}} {ab} {\n", &[("a", "{b}"), ("b", "2")]),
            "{b} {\"k\": 2} {ab} {"
        );
    }
}
