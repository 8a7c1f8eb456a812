//! The changes that the memory model proposes. A malformed part is skipped, and the other parts still apply.

use std::collections::HashSet;
use std::sync::LazyLock;

use antler_config::MemoryConfig;
use antler_protocol::JsonObject;
use regex::Regex;
use serde_json::Value;

use super::Memory;
use super::document::Fact;
use crate::reply_json;

const PARTS: [&str; 4] = ["user", "history", "newFacts", "factsToRemove"];
const CATEGORIES: [&str; 5] = ["preference", "knowledge", "context", "behavior", "goal"];
const DEFAULT_CONFIDENCE: f64 = 0.5;

/// Matches sentences about a thread's files. Other threads cannot reach those files, so remembering them only misleads
/// the agent.
static THREAD_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let file_word = r"\b(file|document|attachment|image|pdf)s?\b";
    let file_name = r"\w\.[a-z]{2,4}\b";
    Regex::new(&format!(
        r"(?i)/mnt/user-data/|<uploaded_files>|\b(uploaded|attached)\b.*({file_word}|{file_name})"
    ))
    .expect("the pattern is valid")
});

pub(super) struct Revision(Value);

impl Revision {
    pub(super) fn in_reply(reply: &str) -> Option<Self> {
        let is_revision =
            |object: &JsonObject| object.is_empty() || PARTS.iter().any(|part| object.contains_key(*part));
        reply_json::candidates(reply)
            .find(|value| value.as_object().is_some_and(is_revision))
            .map(Self)
    }

    /// `source` is the id of the thread that the facts come from, and `now` is a timestamp in the memory file's
    /// format.
    pub(super) fn apply(&self, memory: &mut Memory, limits: &MemoryConfig, source: &str, now: &str) {
        let user = &self.0["user"];
        let history = &self.0["history"];
        for (section, change) in [
            (&mut memory.user.work_context, &user["workContext"]),
            (&mut memory.user.personal_context, &user["personalContext"]),
            (&mut memory.user.top_of_mind, &user["topOfMind"]),
            (&mut memory.history.recent_months, &history["recentMonths"]),
            (&mut memory.history.earlier_context, &history["earlierContext"]),
            (&mut memory.history.long_term_background, &history["longTermBackground"]),
        ] {
            let summary = without_thread_files(change["summary"].as_str().unwrap_or_default());
            if change["shouldUpdate"] == true && !summary.is_empty() {
                section.summary = summary;
                section.updated_at = now.to_owned();
            }
        }

        memory
            .facts
            .retain(|fact| self.items("factsToRemove").all(|id| *id != fact.id));
        let mut known: HashSet<_> = memory.facts.iter().map(|fact| normalized(&fact.content)).collect();
        let proposed = self.items("newFacts").filter_map(|fact| new_fact(fact, source, now));
        let confident = proposed.filter(|fact| fact.confidence >= limits.fact_confidence_threshold);
        memory
            .facts
            .extend(confident.filter(|fact| known.insert(normalized(&fact.content))));
        while memory.facts.len() > limits.max_facts {
            // Among facts of equal confidence the oldest is dropped, since otherwise a full memory could never take a
            // new fact.
            let confidence = |index: &usize| memory.facts[*index].confidence;
            let least_confident = (0..memory.facts.len()).min_by(|a, b| confidence(a).total_cmp(&confidence(b)));
            memory.facts.remove(least_confident.unwrap_or_default());
        }
    }

    fn items(&self, part: &str) -> impl Iterator<Item = &Value> {
        self.0[part].as_array().into_iter().flatten()
    }
}

fn new_fact(fact: &Value, source: &str, now: &str) -> Option<Fact> {
    let content = without_thread_files(fact["content"].as_str()?);
    if content.is_empty() {
        return None;
    }
    let confidence = fact["confidence"]
        .as_f64()
        .or_else(|| fact["confidence"].as_str()?.parse().ok());
    Some(Fact {
        id: Fact::generate_id(),
        content,
        category: CATEGORIES
            .into_iter()
            .find(|name| fact["category"] == *name)
            .unwrap_or("context")
            .to_owned(),
        confidence: confidence.unwrap_or(DEFAULT_CONFIDENCE).clamp(0.0, 1.0),
        created_at: now.to_owned(),
        source: source.to_owned(),
        other: JsonObject::new(),
    })
}

fn without_thread_files(text: &str) -> String {
    let sentences = text
        .split_inclusive(". ")
        .flat_map(|part| part.split_inclusive(['。', '\n']));
    sentences
        .filter(|sentence| !THREAD_FILE.is_match(sentence))
        .collect::<String>()
        .trim()
        .to_owned()
}

/// Lower-cases a fact and removes its whitespace and final full stop, for finding duplicates.
fn normalized(content: &str) -> String {
    content
        .trim()
        .trim_end_matches(['.', '。'])
        .to_lowercase()
        .split_whitespace()
        .collect()
}

#[cfg(test)]
mod tests {
    use antler_protocol::json;
    use serde_json::{from_value, json};

    use super::*;

    fn revised(memory: Value, reply: &str) -> Value {
        let limits = MemoryConfig {
            enabled: true,
            storage_path: "memory.json".into(),
            debounce_seconds: 1,
            model_name: None,
            max_facts: 2,
            fact_confidence_threshold: 0.7,
            injection_enabled: true,
            max_injection_tokens: 100,
        };
        let mut memory: Memory = from_value(memory).unwrap();
        Revision::in_reply(reply)
            .unwrap()
            .apply(&mut memory, &limits, "thread", "now");
        json::to_value(&memory)
    }

    fn contents(memory: &Value) -> Vec<&Value> {
        memory["facts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|fact| &fact["content"])
            .collect()
    }

    #[test]
    fn a_revision_applies_despite_code_fences_and_nulls() {
        let reply = r#"Here {it} is: ```json
            {"user": null, "factsToRemove": null, "newFacts": [null, {"content": "Unsure", "confidence": null},
             {"content": "Sure", "category": null, "confidence": "0.9"}]}```"#;
        assert_eq!(contents(&revised(json!({}), reply)), ["Sure"]);
    }

    #[test]
    fn a_truncated_reply_is_not_a_revision() {
        assert!(Revision::in_reply(r#"{"newFacts": [{"content": "A", "confidence": 1}, {"cont"#).is_none());
    }

    #[test]
    fn duplicates_are_skipped_and_the_least_confident_facts_are_evicted() {
        let fact = |content, confidence| json!({"content": content, "confidence": confidence});
        let memory = json!({"facts": [fact("Old", 0.8), fact("Likes oak", 0.9)]});
        let reply = json!({"newFacts": [fact("likes  oak.", 1.0), fact("New", 0.8)]}).to_string();
        assert_eq!(contents(&revised(memory, &reply)), ["Likes oak", "New"]);
    }

    #[test]
    fn unknown_keys_survive() {
        let memory = revised(
            json!({"revision": 4, "facts": [{"content": "A", "pinned": true}]}),
            "{}",
        );
        assert_eq!(
            (&memory["revision"], &memory["facts"][0]["pinned"]),
            (&json!(4), &json!(true))
        );
        let memory = revised(json!({"user": {"topOfMind": {"summary": "Oak", "pinned": true}}}), "{}");
        assert_eq!(memory["user"]["topOfMind"]["pinned"], true);
    }

    #[test]
    fn only_sentences_about_a_threads_files_are_scrubbed() {
        for (text, expected) in [
            (
                "Is a joiner. Uploaded ledger.csv today. Likes oak.",
                "Is a joiner. Likes oak.",
            ),
            ("Wants /mnt/user-data/uploads/a summarised", ""),
            ("The user uploaded a file about bees", ""),
            ("Builds a file upload service", "Builds a file upload service"),
        ] {
            assert_eq!(without_thread_files(text), expected);
        }
    }
}
