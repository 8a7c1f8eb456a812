//! `auth.quotas`: how much each user may run, spend and store.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::section::Section;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct QuotasConfig {
    /// The quota of each user who is not in `users`.
    pub default: Quota,
    /// The quotas of individual users. A key is a user name, an account id or an account's email address. A limit that
    /// an entry does not set is copied from `default`.
    pub users: BTreeMap<String, Quota>,
}

/// One user's limits. `None` means unlimited.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quota {
    pub max_live_runs: Option<u32>,
    pub max_tokens_per_day: Option<u64>,
    /// This limit applies to each currency separately.
    pub max_cost_per_day: Option<f64>,
    pub max_disk_bytes: Option<u64>,
}

impl QuotasConfig {
    pub(crate) fn read(section: &mut Section) -> Result<Self> {
        let default = Quota::read(section, Quota::default())?;
        let users = section.map("users", |users, name| {
            users.section(name, |user| Quota::read(user, default)).map(Some)
        })?;
        // Unknown keys get a warning, because a misspelt limit would otherwise be ignored silently.
        section.warn_about_unread_keys();
        Ok(Self { default, users })
    }

    /// Returns the entry of `users` for an account's email address, ignoring case.
    pub fn for_email(&self, email: &str) -> Option<&Quota> {
        let mut overrides = self.users.iter();
        overrides
            .find(|(name, _)| name.eq_ignore_ascii_case(email))
            .map(|(_, quota)| quota)
    }
}

impl Quota {
    /// A key that is absent keeps its value in `inherited`, and a key that is null removes the limit.
    fn read(section: &mut Section, inherited: Self) -> Result<Self> {
        Ok(Self {
            max_live_runs: read_limit(section, "max_live_runs", inherited.max_live_runs, |section, name| {
                section.integer(name, 0..)
            })?,
            max_tokens_per_day: read_limit(
                section,
                "max_tokens_per_day",
                inherited.max_tokens_per_day,
                |section, name| section.integer(name, 0..),
            )?,
            max_cost_per_day: read_limit(
                section,
                "max_cost_per_day",
                inherited.max_cost_per_day,
                |section, name| section.number(name, 0.0..),
            )?,
            max_disk_bytes: read_limit(section, "max_disk_bytes", inherited.max_disk_bytes, |section, name| {
                section.integer(name, 0..)
            })?,
        })
    }
}

fn read_limit<'a, T>(
    section: &mut Section<'a>,
    name: &'a str,
    inherited: Option<T>,
    read: impl FnOnce(&mut Section<'a>, &'a str) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let written = read(section, name)?;
    Ok(if section.has(name) { written } else { inherited })
}
