//! Names for MCP tools that every provider accepts and no two tools share.

use std::collections::HashMap;

use antler_protocol::text::head;
use uuid::Uuid;

const MAX_CHARS: usize = 64;
const HASH_CHARS: usize = 8;

pub(super) struct ToolName<'a> {
    pub(super) server: &'a str,
    pub(super) tool: &'a str,
    pub(super) prefixed: bool,
}

/// Returns an alias for each tool. If several tools have the same preferred alias, all of them get a hash suffix, so
/// the result does not depend on their order.
pub(super) fn assign(names: &[ToolName], is_reserved: impl Fn(&str) -> bool) -> Vec<String> {
    let preferred: Vec<_> = names.iter().map(ToolName::preferred_alias).collect();
    let mut counts = HashMap::<&str, usize>::new();
    for preferred_alias in &preferred {
        *counts.entry(preferred_alias).or_default() += 1;
    }
    let alias = |(tool_name, preferred_alias): (&ToolName, &String)| {
        if preferred_alias.len() <= MAX_CHARS && counts[preferred_alias.as_str()] == 1 && !is_reserved(preferred_alias)
        {
            return preferred_alias.clone();
        }
        format!(
            "{}_{}",
            head(preferred_alias, MAX_CHARS - HASH_CHARS - 1),
            tool_name.hash_suffix()
        )
    };
    names.iter().zip(&preferred).map(alias).collect()
}

impl ToolName<'_> {
    fn preferred_alias(&self) -> String {
        let name = if self.prefixed {
            &format!("{}_{}", self.server, self.tool)
        } else {
            self.tool
        };
        let safe = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        // Gemini refuses a name that does not start with a letter or an underscore.
        if safe.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            safe
        } else {
            format!("_{safe}")
        }
    }

    fn hash_suffix(&self) -> String {
        let hash = Uuid::new_v5(
            &Uuid::NAMESPACE_OID,
            format!("{}\0{}", self.server, self.tool).as_bytes(),
        );
        head(&hash.simple().to_string(), HASH_CHARS).to_owned()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn aliases(names: &[(&str, &str)]) -> Vec<String> {
        let names: Vec<_> = names
            .iter()
            .map(|&(server, tool)| ToolName {
                server,
                tool,
                prefixed: true,
            })
            .collect();
        assign(&names, |name| name == "read_file")
    }

    #[test]
    fn a_unique_name_is_sanitised_without_a_hash_suffix() {
        assert_eq!(
            aliases(&[("web", "get"), ("my web", "a.b"), ("1st", "鹿")]),
            ["web_get", "my_web_a_b", "_1st__"]
        );
    }

    #[test]
    fn collisions_are_resolved_the_same_way_in_any_order() {
        let (long, longer) = ("x".repeat(100), "x".repeat(101));
        let mut names = [
            ("s", "a.b"),
            ("s", "a_b"),
            ("s", &long),
            ("s", &longer),
            ("web", "x_y"),
            ("web_x", "y"),
            ("read", "file"),
        ];
        let mut first = aliases(&names);
        assert_eq!(first.iter().collect::<HashSet<_>>().len(), names.len());
        assert!(
            first
                .iter()
                .all(|alias| alias.len() <= MAX_CHARS && alias != "read_file")
        );
        names.reverse();
        first.reverse();
        assert_eq!(aliases(&names), first);
    }
}
