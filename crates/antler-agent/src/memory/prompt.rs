//! Formats a memory for the system prompt.

use super::Memory;
use crate::prompts::BYTES_PER_TOKEN;

impl Memory {
    /// The summaries and then the facts with the highest confidence, one to a line, up to `max_tokens`.
    pub(super) fn for_prompt(&self, max_tokens: usize) -> String {
        let summaries = [
            ("Work: ", &self.user.work_context),
            ("Personal: ", &self.user.personal_context),
            ("On their mind: ", &self.user.top_of_mind),
            ("Recent months: ", &self.history.recent_months),
            ("Earlier: ", &self.history.earlier_context),
            ("Background: ", &self.history.long_term_background),
        ];
        let summaries = summaries.into_iter().map(|(label, section)| (label, &section.summary));
        let facts = self.facts_by_confidence().into_iter().map(|fact| ("", &fact.content));
        let mut text = String::new();
        for (label, content) in summaries.chain(facts).filter(|(_, content)| !content.trim().is_empty()) {
            let line = format!("- {label}{}\n", content.trim().replace('\n', " "));
            if text.len() + line.len() <= max_tokens * BYTES_PER_TOKEN {
                text += &line;
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn summaries_come_first_and_the_least_confident_facts_are_dropped() {
        let memory: Memory = from_value(json!({
            "history": {"longTermBackground": {"summary": "Joiner"}},
            "facts": [{"content": "May sail", "confidence": 0.7}, {"content": "Likes\noak", "confidence": 0.9}],
        }))
        .unwrap();
        assert_eq!(
            memory.for_prompt(100),
            "- Background: Joiner\n- Likes oak\n- May sail\n"
        );
        assert_eq!(memory.for_prompt(9), "- Background: Joiner\n- Likes oak\n");
        assert_eq!(Memory::default().for_prompt(100), "");
    }
}
