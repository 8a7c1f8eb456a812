//! Parses a cron pattern with its time zone, and computes the times at which it fires.

use antler_protocol::Timestamp;
use croner::parser::{CronParser, Year};
use jiff::tz::TimeZone;

use crate::{Result, RuntimeError};

/// This is far longer than a pattern that lists every value of every field.
const MAX_PATTERN_BYTES: usize = 1000;

pub(super) struct Schedule {
    pattern: croner::Cron,
    zone: TimeZone,
}

impl Schedule {
    pub(super) fn parse(pattern: &str, timezone: Option<&str>) -> Result<Self> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(RuntimeError::invalid(
                "schedule",
                format!("it is longer than {MAX_PATTERN_BYTES} characters"),
            ));
        }
        if !pattern.is_ascii() {
            return Err(RuntimeError::invalid(
                "schedule",
                "expected a cron pattern, such as `30 9 * * MON-FRI`",
            ));
        }
        // `sloppy_ranges` allows steps such as `0/10`, which most cron implementations accept.
        let parser = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true).build();
        let pattern = parser
            .parse(pattern)
            .map_err(|error| RuntimeError::invalid("schedule", error))?;
        let zone = match timezone {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name)
                .ok()
                .filter(|zone| !zone.is_unknown())
                .ok_or_else(|| {
                    RuntimeError::invalid(
                        "timezone",
                        format!("`{name}` is not an IANA time zone, such as Asia/Tokyo"),
                    )
                })?,
        };
        Ok(Self { pattern, zone })
    }

    /// Returns the first firing time after `time`, or `None` if the pattern never matches again.
    pub(super) fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole_second = jiff::Timestamp::from_second(jiff::Timestamp::from(time).as_second()).ok()?;
        let is_inclusive = false;
        let occurrence = self
            .pattern
            .find_next_occurrence(&whole_second.to_zoned_datetime(self.zone.clone()), is_inclusive)
            .ok()?;
        Some(occurrence.timestamp().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(pattern: &str, from: &str, expected: &[&str]) {
        let time = |text: &str| Timestamp::from(text.parse::<jiff::Timestamp>().unwrap());
        let schedule = Schedule::parse(pattern, Some("Europe/Berlin")).unwrap();
        let occurrences = std::iter::successors(schedule.next_after(time(from)), |occurrence| {
            schedule.next_after(*occurrence)
        });
        let expected: Vec<_> = expected.iter().map(|text| time(text)).collect();
        assert_eq!(
            occurrences.take(expected.len()).collect::<Vec<_>>(),
            expected,
            "{pattern}"
        );
    }

    #[test]
    fn a_leading_seconds_field_fires_on_whole_seconds() {
        check(
            "0/20 * * * * *",
            "2026-01-01T00:00:00.5Z",
            &["2026-01-01T00:00:20Z", "2026-01-01T00:00:40Z"],
        );
    }

    #[test]
    fn a_daily_cron_fires_once_on_daylight_saving_changes() {
        check(
            "30 2 * * *",
            "2026-03-28T12:00:00Z",
            &["2026-03-29T03:00:00+02", "2026-03-30T02:30:00+02"],
        );
        check(
            "30 2 * * *",
            "2026-10-24T12:00:00Z",
            &["2026-10-25T02:30:00+02", "2026-10-26T02:30:00+01"],
        );
        check("30 2 * * *", "2026-10-25T02:10:00+01", &["2026-10-26T02:30:00+01"]);
    }

    #[test]
    fn an_hourly_cron_fires_in_both_repeated_hours() {
        check(
            "0 * * * *",
            "2026-10-25T01:30:00+02",
            &["2026-10-25T00:00Z", "2026-10-25T01:00Z", "2026-10-25T02:00Z"],
        );
    }
}
