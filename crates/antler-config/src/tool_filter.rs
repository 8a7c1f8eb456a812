//! Which of an MCP server's tools the agent is offered.

use globset::Glob;

use crate::error::Result;
use crate::section::Section;

/// The first key in each list is Antler's own. The rest are other MCP clients' names for the same setting, so that an
/// entry copied from such a client keeps its restrictions.
pub(crate) const ALLOW_KEYS: [&str; 4] = ["allowed_tools", "allowedTools", "enabled_tools", "includeTools"];
pub(crate) const DENY_KEYS: [&str; 4] = ["denied_tools", "disabledTools", "disabled_tools", "excludeTools"];

/// Patterns for the server's own tool names, without the prefix that Antler adds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolFilter {
    /// `None` allows every tool, and an empty list allows none.
    allowed: Option<Vec<Glob>>,
    denied: Vec<Glob>,
}

impl ToolFilter {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        let allowed = read_patterns(section, &ALLOW_KEYS)?;
        let denied = read_patterns(section, &DENY_KEYS)?.unwrap_or_default();
        Ok(Self { allowed, denied })
    }

    /// Returns a predicate for whether a tool name is permitted. If a name is both allowed and denied, it is denied.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let allowed = self.allowed.as_deref().map(matches_any);
        let is_denied = matches_any(&self.denied);
        move |name| allowed.as_ref().is_none_or(|is_allowed| is_allowed(name)) && !is_denied(name)
    }

    /// The patterns that match none of `names`, and so are probably misspelt.
    pub fn unmatched(&self, names: &[&str]) -> Vec<&str> {
        let is_unmatched = |pattern: &&Glob| {
            let matcher = pattern.compile_matcher();
            !names.iter().any(|name| matcher.is_match(name))
        };
        self.allowed
            .iter()
            .flatten()
            .chain(&self.denied)
            .filter(is_unmatched)
            .map(Glob::glob)
            .collect()
    }
}

fn matches_any(patterns: &[Glob]) -> impl Fn(&str) -> bool + use<> {
    let matchers: Vec<_> = patterns.iter().map(Glob::compile_matcher).collect();
    move |name| matchers.iter().any(|matcher| matcher.is_match(name))
}

fn read_patterns<'a>(section: &mut Section<'a>, keys: &[&'a str]) -> Result<Option<Vec<Glob>>> {
    let key = section.alias(keys);
    let Some(patterns) = section.texts(key)? else {
        return Ok(None);
    };
    let parse = |pattern: &String| Glob::new(pattern.trim()).map_err(|error| section.error(key, error.kind()));
    patterns.iter().map(parse).collect::<Result<_>>().map(Some)
}
