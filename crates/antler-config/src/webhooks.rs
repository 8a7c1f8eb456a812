//! `webhooks` in `langgraph.json`: which URLs may be notified when a run ends, and what is sent to them.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::section::Section;
use crate::{Environment, Secret};

const DEFAULT_PREFIX: &str = "LG_WEBHOOK_";
const DEFAULT_MAX_URL_LENGTH: usize = 2048;
const PAYLOAD_FIELDS: [&str; 14] = [
    "run_id",
    "thread_id",
    "assistant_id",
    "status",
    "created_at",
    "updated_at",
    "multitask_strategy",
    "metadata",
    "kwargs",
    "error",
    "values",
    "run_started_at",
    "run_ended_at",
    "webhook_sent_at",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WebhooksConfig {
    /// `http.disable_webhooks`
    pub disabled: bool,
    pub url: WebhookUrlPolicy,
    /// The headers, with their variables expanded.
    pub headers: BTreeMap<String, Secret>,
    /// The payload fields to send. `None` sends all of them.
    pub allowed_fields: Option<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebhookUrlPolicy {
    pub require_https: bool,
    /// The allowed domains, in lower case. `*.example.com` matches that domain's subdomains. An empty list allows every
    /// domain.
    pub allowed_domains: Vec<String>,
    /// An empty list allows every port.
    pub allowed_ports: Vec<u16>,
    pub max_url_length: usize,
    pub disable_loopback: bool,
    pub disable_private_ips: bool,
}

impl Default for WebhookUrlPolicy {
    fn default() -> Self {
        Self {
            require_https: false,
            allowed_domains: Vec::new(),
            allowed_ports: Vec::new(),
            max_url_length: DEFAULT_MAX_URL_LENGTH,
            disable_loopback: true,
            disable_private_ips: true,
        }
    }
}

impl WebhooksConfig {
    pub(crate) fn read(root: &mut Section, env: &Environment) -> Result<Self> {
        let disabled = root
            .section("http", |http| http.flag("disable_webhooks"))?
            .unwrap_or(false);
        root.section("webhooks", |section| {
            let prefix = section.text("env_prefix")?.unwrap_or_else(|| DEFAULT_PREFIX.to_owned());
            let headers = section.map("headers", |headers, name| {
                let expanded = headers
                    .text(name)?
                    .map(|template| expand_header(&template, &prefix, env));
                expanded.transpose().map_err(|reason| headers.error(name, reason))
            })?;
            let allowed_fields = section.texts("allowed_fields")?;
            if allowed_fields
                .iter()
                .flatten()
                .any(|field| !PAYLOAD_FIELDS.contains(&field.as_str()))
            {
                return Err(section.error(
                    "allowed_fields",
                    format!("expected some of {}", PAYLOAD_FIELDS.join(", ")),
                ));
            }
            let url = section.optional("url", WebhookUrlPolicy::read)?.unwrap_or_default();
            Ok(Self {
                disabled,
                url,
                headers,
                allowed_fields,
            })
        })
    }
}

impl WebhookUrlPolicy {
    fn read(section: &mut Section) -> Result<Self> {
        let domains = section.texts("allowed_domains")?.unwrap_or_default();
        if domains
            .iter()
            .any(|domain| domain.strip_prefix("*.").unwrap_or(domain).contains('*'))
        {
            return Err(section.error("allowed_domains", "a `*` can only come first, as in *.example.com"));
        }
        let ports = section.texts("allowed_ports")?.unwrap_or_default();
        let ports: Option<Vec<u16>> = ports.iter().map(|port| port.parse().ok()).collect();
        let disable_loopback = section.flag("disable_loopback")?.unwrap_or(true);
        let disable_private_ips = section.flag("disable_private_ips")?.unwrap_or(true);
        Ok(Self {
            // As in LangGraph, HTTPS is required by default only when a `url` policy is configured. A policy that
            // allows local addresses is exempt, because local receivers rarely use HTTPS.
            require_https: section
                .flag("require_https")?
                .unwrap_or(disable_loopback && disable_private_ips),
            allowed_domains: domains.iter().map(|domain| domain.to_lowercase()).collect(),
            allowed_ports: ports.ok_or_else(|| section.error("allowed_ports", "expected port numbers"))?,
            max_url_length: section
                .integer("max_url_length", 1..)?
                .unwrap_or(DEFAULT_MAX_URL_LENGTH),
            disable_loopback,
            disable_private_ips,
        })
    }
}

/// Replaces each `${{ env.NAME }}`. Users choose the URL that receives the headers, so a header may use only variables
/// whose names start with `prefix`.
fn expand_header(template: &str, prefix: &str, env: &Environment) -> std::result::Result<Secret, String> {
    let mut pieces = template.split("${{");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let invalid = || format!("expected a variable as in ${{{{ env.{prefix}TOKEN }}}}, with that prefix");
        let (reference, text_after) = piece.split_once("}}").ok_or_else(invalid)?;
        let name = reference.trim().strip_prefix("env.").ok_or_else(invalid)?;
        if !name.starts_with(prefix) {
            return Err(invalid());
        }
        let value = env.get(name).ok_or_else(|| format!("the variable {name} is not set"))?;
        expanded.extend([value, text_after]);
    }
    Ok(Secret::new(expanded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_takes_only_variables_with_the_prefix() {
        let env = Environment::from_pairs([("HOOK_A", "a"), ("API_KEY", "k")], "/");
        let expand = |template| {
            expand_header(template, "HOOK_", &env)
                .ok()
                .map(|header| header.expose().to_owned())
        };
        assert_eq!(
            expand("Bearer ${{ env.HOOK_A }}-${{env.HOOK_A}}").as_deref(),
            Some("Bearer a-a")
        );
        for template in [
            "${{ env.API_KEY }}",
            "${{ env.HOOK_UNSET }}",
            "${{ HOOK_A }}",
            "${{ env.HOOK_A",
        ] {
            assert_eq!(expand(template), None, "{template}");
        }
    }
}
