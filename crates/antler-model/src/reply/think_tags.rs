//! Separates reasoning that arrives as text, between `<think>` tags.
//!
//! Only a tag at the very start of the reply is recognised, so a tag that the answer quotes stays in the answer.

use antler_protocol::MessageDelta;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

pub(super) struct ThinkTags {
    section: Section,
    /// Text that may turn out to be the start of a tag.
    buffered: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    /// The start of the reply. `in_reasoning` means that the model's chat template has already opened the tag.
    Start {
        in_reasoning: bool,
    },
    Reasoning,
    BeforeAnswer,
    Answer,
}

impl ThinkTags {
    pub(super) fn new(in_reasoning: bool) -> Self {
        Self {
            section: Section::Start { in_reasoning },
            buffered: String::new(),
        }
    }

    pub(super) fn split(&mut self, text: &str, emit: &mut impl FnMut(MessageDelta<'_>)) {
        if self.buffered.is_empty() {
            self.scan(text, emit);
        } else {
            let text = std::mem::take(&mut self.buffered) + text;
            self.scan(&text, emit);
        }
    }

    /// Emits the buffered text, which did not turn out to be a tag.
    pub(super) fn flush(self, emit: &mut impl FnMut(MessageDelta<'_>)) {
        let in_reasoning = matches!(self.section, Section::Reasoning | Section::Start { in_reasoning: true });
        emit(if in_reasoning {
            MessageDelta::Reasoning(&self.buffered)
        } else {
            MessageDelta::Text(&self.buffered)
        });
    }

    fn scan(&mut self, mut text: &str, emit: &mut impl FnMut(MessageDelta<'_>)) {
        while !text.is_empty() {
            (self.section, text) = match self.section {
                Section::Answer => return emit(MessageDelta::Text(text)),
                Section::Start { in_reasoning } => match text.trim_start().strip_prefix(OPEN) {
                    Some(rest) => (Section::Reasoning, rest),
                    None if OPEN.starts_with(text.trim_start()) => return self.buffered.push_str(text),
                    None if in_reasoning => (Section::Reasoning, text),
                    None => (Section::Answer, text),
                },
                Section::Reasoning => {
                    let Some((reasoning, rest)) = text.split_once(CLOSE) else {
                        let partial_tag_start = text.rfind('<').filter(|&start| CLOSE.starts_with(&text[start..]));
                        let (reasoning, buffered) = text.split_at(partial_tag_start.unwrap_or(text.len()));
                        self.buffered.push_str(buffered);
                        return emit(MessageDelta::Reasoning(reasoning));
                    };
                    emit(MessageDelta::Reasoning(reasoning));
                    (Section::BeforeAnswer, rest)
                }
                Section::BeforeAnswer => match text.trim_start() {
                    "" => return,
                    answer => (Section::Answer, answer),
                },
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ReplySink;
    use crate::testing::RecordingSink;

    #[test]
    fn the_split_is_the_same_however_the_text_arrives() {
        for (in_reasoning, text, reasoning, answer) in [
            (false, "\n<think>a < 鹿</think>\n\nb </think>", "a < 鹿", "b </think>"),
            (false, "Use `<think>x</think>`", "", "Use `<think>x</think>`"),
            (false, " <thin", "", " <thin"),
            (false, "<think>cut off </th", "cut off </th", ""),
            (true, "why</think>so", "why", "so"),
            (true, "<think>why</think>so", "why", "so"),
        ] {
            let characters: Vec<char> = text.chars().collect();
            for step in 1..=characters.len() {
                let mut tags = ThinkTags::new(in_reasoning);
                let mut seen = RecordingSink::default();
                for piece in characters.chunks(step) {
                    tags.split(&String::from_iter(piece), &mut |delta| seen.delta(delta));
                }
                tags.flush(&mut |delta| seen.delta(delta));
                assert_eq!(
                    (&*seen.reasoning, &*seen.text),
                    (reasoning, answer),
                    "{text:?} in pieces of {step}"
                );
            }
        }
    }
}
