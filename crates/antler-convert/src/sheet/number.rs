//! Formats a cell's number with its number format, and corrects results that would be misleading as plain text.

use office_oxide::xlsx::date::is_date_format_string;
use ssfmt::{DateSystem, FormatOptions};

/// If the formatted number differs from the value by more than this fraction, the exact value is appended.
const MAX_ROUNDING_ERROR: f64 = 0.01;
/// The serial number of 1 January 10000, the first day that Excel cannot show as a date.
const END_OF_DATES: f64 = 2_958_466.0;

pub(crate) struct NumberFormat {
    kind: Kind,
    options: FormatOptions,
}

enum Kind {
    General,
    /// A date or a time of day. Both are written as in ISO 8601, because `3/4/26` means different days in different
    /// countries.
    Date,
    Duration,
    Number(ssfmt::NumberFormat),
}

pub(crate) struct FormattedNumber {
    pub(crate) text: String,
    /// Whether the number format dropped digits. False if `text` has the exact value appended.
    pub(crate) is_rounded: bool,
}

impl NumberFormat {
    /// The format with the given `code`, or else the built-in format `id`.
    pub(crate) fn new(id: u32, code: Option<&str>, is_1904: bool) -> Self {
        let kind = match (code, id) {
            (Some(code), _) => Kind::of(code),
            // Chinese, Japanese, Korean and Thai dates, whose codes depend on the language of Excel.
            (None, 27..=36 | 50..=58 | 71..=78 | 80 | 81) => Kind::Date,
            // Currency formats. The symbol is left out, because it depends on the computer's regional settings.
            (None, 5 | 6 | 41 | 42) => Kind::of("#,##0"),
            (None, 7 | 8 | 43 | 44) => Kind::of("#,##0.00"),
            (None, _) => ssfmt::format_code_from_id(id).map_or(Kind::General, Kind::of),
        };
        let date_system = if is_1904 {
            DateSystem::Date1904
        } else {
            DateSystem::Date1900
        };
        Self {
            kind,
            options: FormatOptions {
                date_system,
                ..FormatOptions::default()
            },
        }
    }

    pub(crate) fn is_date(&self) -> bool {
        matches!(self.kind, Kind::Date)
    }

    pub(crate) fn format(&self, value: f64) -> FormattedNumber {
        let with_code = |value, code| ssfmt::format(value, code, &self.options).ok();
        let text = match &self.kind {
            Kind::Number(format) if value.is_finite() => return clarify(&format.format(value, &self.options), value),
            Kind::Date if (0.0..1.0).contains(&value) => with_code(value, time_code(value)),
            Kind::Date if (1.0..END_OF_DATES).contains(&value) && value.fract() == 0.0 => {
                with_code(value, "yyyy-mm-dd")
            }
            Kind::Date if (1.0..END_OF_DATES).contains(&value) => {
                with_code(value, &format!("yyyy-mm-dd {}", time_code(value)))
            }
            Kind::Duration if value.abs() < END_OF_DATES => {
                with_code(value.abs(), "[h]:mm:ss").map(|text| if value < 0.0 { format!("-{text}") } else { text })
            }
            _ => None,
        };
        FormattedNumber {
            text: text.unwrap_or_else(|| general(value)),
            is_rounded: false,
        }
    }
}

impl Kind {
    fn of(code: &str) -> Self {
        // `aaa` is the day of the week in Chinese, Japanese and Korean. It may follow a locale in brackets.
        let is_weekday = code.rsplit(']').next().is_some_and(|code| code.starts_with("aaa"));
        match ssfmt::NumberFormat::parse(code) {
            _ if code.eq_ignore_ascii_case("general") || code == "@" => Self::General,
            Ok(format)
                if format
                    .sections()
                    .iter()
                    .any(|section| section.metadata.has_elapsed_time) =>
            {
                Self::Duration
            }
            // The letters of an unquoted currency code, as in `#,##0 USD`, look like parts of a date.
            _ if code.contains("#,#") && is_date_format_string(code) => Self::General,
            _ if is_date_format_string(code) || is_weekday => Self::Date,
            Ok(format) => Self::Number(format),
            Err(_) => Self::General,
        }
    }
}

fn time_code(serial: f64) -> &'static str {
    let milliseconds = (serial.fract() * 86_400_000.0).round();
    if milliseconds % 1000.0 == 0.0 {
        "hh:mm:ss"
    } else {
        "hh:mm:ss.000"
    }
}

/// Formats a number with Excel's precision of 15 digits, which hides floating-point rounding errors.
fn general(value: f64) -> String {
    let rounded = if value.fract() == 0.0 {
        value
    } else {
        format!("{value:.14e}").parse().unwrap_or(value)
    };
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:E}")
    }
}

/// Adds a minus sign to `formatted` if only its colour marks it as negative, and appends the exact value if the format
/// scales or hides it.
fn clarify(formatted: &str, value: f64) -> FormattedNumber {
    let formatted = formatted.trim();
    if value == 0.0 && !formatted.contains('0') {
        // Accounting formats show a dash, which could be taken for a missing value.
        return FormattedNumber {
            text: "0".to_owned(),
            is_rounded: false,
        };
    }
    let displayed = displayed_value(formatted);
    let rounding_error = (displayed - value.abs()).abs();
    let before_digits = formatted
        .split(|character: char| character.is_ascii_digit())
        .next()
        .unwrap_or_default();
    let opens_parenthesis = before_digits
        .rsplit_once('(')
        .is_some_and(|(_, after_parenthesis)| !after_parenthesis.contains(')'));
    let has_sign = before_digits.contains(['-', '−']) || (opens_parenthesis && formatted.contains(')'));
    let text = if value < 0.0 && !has_sign && displayed != 0.0 {
        // The minus sign replaces other marks of a negative number: the triangle used in Japanese accounting, and a
        // trailing minus.
        format!("-{}", formatted.trim_matches(['▲', '△', '▼', '▽', '-', ' ']))
    } else {
        formatted.to_owned()
    };
    if rounding_error > value.abs() * MAX_ROUNDING_ERROR || text.is_empty() {
        FormattedNumber {
            text: format!("{text} [={}]", general(value)),
            is_rounded: false,
        }
    } else {
        FormattedNumber {
            text,
            is_rounded: rounding_error > value.abs() * 1e-12,
        }
    }
}

/// The absolute value that the digits of `text` appear to show.
fn displayed_value(text: &str) -> f64 {
    let parse_digits = |text: &str| {
        // The full stop of an abbreviation, as in `Rs. 500`, is not a decimal point.
        let text = text.replace(". ", " ");
        let digits: String = text
            .chars()
            .filter(|&character| character.is_ascii_digit() || character == '.')
            .collect();
        digits.trim_end_matches('.').parse::<f64>().unwrap_or(0.0)
    };
    let displayed = text.parse::<f64>().map_or_else(|_| parse_digits(text), f64::abs);
    if text.contains('%') {
        displayed / 100.0
    } else {
        displayed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_its_sign_and_size_in_every_format() {
        for (value, code, expected) in [
            (-480.0, "0.00;[Red]0.00", "-480.00"),
            (-480.0, r##""$"#,##0.00;[Red]"$"#,##0.00"##, "-$480.00"),
            (-480.0, "[Red][<0]0;0", "-480"),
            (-480.0, "#,##0_);(#,##0)", "(480)"),
            (-480.0, r##"#,##0;"▲"#,##0"##, "-480"),
            (-0.05, "0.0%;(0.0)%", "(5.0)%"),
            (1234.0, "#,##0 USD", "1234"),
            (-0.25, "0%;[Red]0%", "-25%"),
            (1234.5, "[$€-407]#,##0.00", "€1,234.50"),
            (-5.0, "0;;", "-5"),
            (0.0, r#"0;-0;"-""#, "0"),
            (1_234_000.0, "#,##0,", "1,234 [=1234000]"),
            (0.004, "0.00", "0.00 [=0.004]"),
            (123.0, "00000", "00123"),
            (12300.0, "0.00E+00", "1.23E+04"),
            (12.0, r#"General" kg""#, "12 kg"),
            (0.1 + 0.2, "General", "0.3"),
            (123_456_789_012_345.0, "General", "123456789012345"),
            (46085.0, "m/d/yy", "2026-03-04"),
            (46085.0, r#"yyyy"年"m"月"d"日""#, "2026-03-04"),
            (46085.0, r#"[$-411]ggge"年"m"月"d"日""#, "2026-03-04"),
            (46085.0, r#"yyyy"년" m"월" d"일""#, "2026-03-04"),
            (46085.0, "[DBNum1][$-804]m月d日;@", "2026-03-04"),
            (46085.0, "[$-ja-JP]ge.m.d", "2026-03-04"),
            (46085.0, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2026-03-04"),
            (46085.0, "aaaa", "2026-03-04"),
            (0.75, r#"上午/下午h"时"mm"分""#, "18:00:00"),
            (-500.0, r#""Rs. "0;[Red]"Rs. "0"#, "-Rs. 500"),
            (1500.0, "#,##0円", "1,500円"),
            (46085.5, "d-mmm h:mm", "2026-03-04 12:00:00"),
            (0.75, "h:mm AM/PM", "18:00:00"),
            (1.5, "[h]:mm", "36:00:00"),
            (-1.0, "m/d/yy", "-1"),
        ] {
            assert_eq!(
                NumberFormat::new(164, Some(code), false).format(value).text,
                expected,
                "{value} as {code}"
            );
        }
    }

    #[test]
    fn built_in_dates_are_dates_in_both_date_systems() {
        for id in [14, 15, 22, 27, 31, 36, 50, 57, 58, 71, 81] {
            assert_eq!(
                NumberFormat::new(id, None, false).format(46085.0).text,
                "2026-03-04",
                "{id}"
            );
            assert_eq!(
                NumberFormat::new(id, None, true).format(44623.0).text,
                "2026-03-04",
                "{id}"
            );
        }
    }
}
