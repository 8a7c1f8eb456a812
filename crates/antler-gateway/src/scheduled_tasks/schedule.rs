//! Turns a task's schedule into the fields of a cron.

use std::time::Duration;

use antler_protocol::{CronPatch, Timestamp};
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::invalid;
use crate::error::Result;

/// A cron pattern has no year, so a one-off task is stored as a yearly pattern that ends before its second match. Its
/// time must therefore be less than a year ahead.
const MAX_TIME_AHEAD: Duration = Duration::from_secs(364 * 24 * 3600);

#[derive(PartialEq, Serialize, Deserialize, ToSchema)]
pub(super) struct Schedule {
    pub(super) schedule_type: ScheduleType,
    pub(super) schedule_spec: ScheduleSpec,
    pub(super) timezone: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ScheduleType {
    Cron,
    Once,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub(super) struct ScheduleSpec {
    /// For the type `cron`: minute, hour, day, month and weekday.
    #[serde(skip_serializing_if = "Option::is_none")]
    cron: Option<String>,
    /// For the type `once`. Without an offset, it is in the task's time zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    run_at: Option<String>,
}

impl Schedule {
    pub(super) fn to_cron_fields(&self) -> Result<CronPatch> {
        match (self.schedule_type, &self.schedule_spec) {
            (ScheduleType::Cron, ScheduleSpec { cron: Some(cron), .. }) => Ok(CronPatch {
                schedule: Some(cron.clone()),
                timezone: Some(self.timezone.clone()),
                ..CronPatch::default()
            }),
            (ScheduleType::Once, ScheduleSpec { run_at: Some(time), .. }) => {
                one_off_cron_fields(self.parse_time(time)?)
            }
            _ => Err(invalid(
                "schedule_spec: the type `cron` needs `cron`, and `once` needs `run_at`",
            )),
        }
    }

    fn parse_time(&self, text: &str) -> Result<jiff::Timestamp> {
        let zone = TimeZone::get(&self.timezone).ok().filter(|zone| !zone.is_unknown());
        let zone = zone.ok_or_else(|| {
            invalid(&format!(
                "timezone: `{}` is not an IANA time zone, such as Asia/Tokyo",
                self.timezone
            ))
        })?;
        // A time with an offset parses as a timestamp. A time without one is read in the task's time zone.
        text.parse()
            .or_else(|_| zone.to_timestamp(text.parse()?))
            .map_err(|_| invalid("schedule_spec.run_at: expected a time, such as 2027-01-31T09:30:00Z"))
    }
}

fn one_off_cron_fields(time: jiff::Timestamp) -> Result<CronPatch> {
    let now = Timestamp::now();
    // The time must be at least two seconds ahead, because a pattern has only whole seconds, and storing the cron takes
    // time. If the time passed before the cron was stored, the pattern would next match a year later.
    let earliest = now.plus(Duration::from_secs(2));
    if !(earliest..now.plus(MAX_TIME_AHEAD)).contains(&time.into()) {
        return Err(invalid(
            "schedule_spec.run_at: must be in the future, and at most 364 days from now",
        ));
    }
    let yearly_pattern = Offset::UTC
        .to_datetime(time)
        .strftime("%-S %-M %-H %-d %-m *")
        .to_string();
    Ok(CronPatch {
        schedule: Some(yearly_pattern),
        end_time: Some(Some(Timestamp::from(time).plus(MAX_TIME_AHEAD))),
        ..CronPatch::default()
    })
}
