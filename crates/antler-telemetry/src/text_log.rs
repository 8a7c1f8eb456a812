//! Keeps each event of the text log on one line. Events quote providers, models and clients, whose text could otherwise
//! forge a log line or send commands to the terminal.

use std::fmt::{self, Write};

use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::FormatFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};

/// Formats fields like [`DefaultFields`], with line breaks and other control characters escaped.
pub struct EscapedFields;

impl<'writer> FormatFields<'writer> for EscapedFields {
    fn format_fields<R: RecordFields>(&self, writer: Writer<'writer>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(Writer::new(&mut Escaper(writer)), fields)
    }
}

struct Escaper<W>(W);

impl<W: Write> Write for Escaper<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            // The last two are Unicode's line and paragraph separators.
            if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
                write!(self.0, "{}", character.escape_default())?;
            } else {
                self.0.write_char(character)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_line_breaks_and_control_characters_are_escaped() {
        let mut escaper = Escaper(String::new());
        escaper.write_str("鹿 \"a\"\r\nb\x1b[31m\u{85}\u{2028}").unwrap();
        assert_eq!(escaper.0, r#"鹿 "a"\r\nb\u{1b}[31m\u{85}\u{2028}"#);
    }
}
