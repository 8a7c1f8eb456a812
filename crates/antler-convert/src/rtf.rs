//! Reads the text and tables of an RTF file.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use encoding_rs::{Encoding, WINDOWS_1252};

use crate::markdown::{self, OpenTag};
use crate::symbol_font;

/// Groups that contain metadata or binary data rather than document text.
const DATA_GROUPS: [&str; 8] = [
    "colortbl",
    "stylesheet",
    "info",
    "pict",
    "objdata",
    "fldinst",
    "nonshppict",
    "nonesttables",
];
/// Groups that hold text, although their `\*` tells a reader that it may skip them.
const OPTIONAL_TEXT_GROUPS: [&str; 5] = ["annotation", "footnote", "shpinst", "shptxt", "shppict"];

/// The settings that last until the end of a group.
#[derive(Clone, Copy, Default)]
struct Group {
    is_data: bool,
    is_font_table: bool,
    in_table: bool,
    font: i32,
    /// How many characters follow each `\u`, as a substitute for readers without Unicode.
    substitute_length: i32,
    /// The HTML tag that encloses the text.
    tag: Option<&'static str>,
    /// The text to write when the group ends.
    closing: &'static str,
}

#[derive(Default)]
struct Reader {
    group: Group,
    default_encoding: Option<&'static Encoding>,
    font_encodings: HashMap<i32, &'static Encoding>,
    symbol_fonts: HashSet<i32>,
    substitutes_to_skip: i32,
    /// Text that is not decoded yet, because a character can span several bytes or two UTF-16 units.
    pending_bytes: Vec<u8>,
    pending_utf16: Vec<u16>,
    open_tag: OpenTag,
    paragraph: String,
    cells: Vec<String>,
    rows: Vec<Vec<String>>,
    blocks: Vec<String>,
}

pub(crate) fn read(mut input: &[u8]) -> String {
    let mut reader = Reader {
        group: Group {
            substitute_length: 1,
            ..Group::default()
        },
        ..Reader::default()
    };
    let mut outer_groups = Vec::new();
    let mut is_optional = false;
    while let Some(&byte) = input.split_off_first() {
        match (byte, input.first()) {
            (b'{', _) => {
                reader.flush();
                outer_groups.push(reader.group);
                reader.group.closing = "";
            }
            (b'}', _) => {
                reader.write(reader.group.closing);
                reader.group = outer_groups.pop().unwrap_or_default();
            }
            (b'\\', Some(letter)) if letter.is_ascii_alphabetic() => {
                let word = take_while(&mut input, |byte| byte.is_ascii_alphabetic());
                let sign = if input.starts_with(b"-") { -1 } else { 1 };
                input = input.strip_prefix(b"-").unwrap_or(input);
                let number = take_while(&mut input, |byte| byte.is_ascii_digit())
                    .parse()
                    .ok()
                    .map(|n: i32| n * sign);
                input = input.strip_prefix(b" ").unwrap_or(input);
                if word == "bin" {
                    input = input
                        .get(number.unwrap_or(0).unsigned_abs() as usize..)
                        .unwrap_or_default();
                }
                reader.control_word(word, number, take(&mut is_optional));
            }
            (b'\\', Some(&symbol)) => {
                input = &input[1..];
                match symbol {
                    b'\'' => {
                        let hex = input.split_off(..2).and_then(|hex| str::from_utf8(hex).ok());
                        reader.push_byte(hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()).unwrap_or(b'?'));
                    }
                    b'*' => is_optional = true,
                    b'~' => reader.write("\u{a0}"),
                    b'_' => reader.write("\u{2011}"),
                    b'\n' | b'\r' => reader.control_word("par", None, false),
                    b'\\' | b'{' | b'}' => reader.push_byte(symbol),
                    _ => {}
                }
            }
            (b'\n' | b'\r' | 0, _) => {}
            _ => reader.push_byte(byte),
        }
    }
    reader.end_paragraph();
    markdown::join(reader.blocks)
}

fn take_while<'a>(input: &mut &'a [u8], predicate: fn(&u8) -> bool) -> &'a str {
    let (taken, after) = input.split_at(input.iter().take_while(|byte| predicate(byte)).count());
    *input = after;
    str::from_utf8(taken).unwrap_or_default()
}

impl Reader {
    /// `is_optional` says whether `\*` preceded the word, which lets a reader skip a group that it does not know.
    fn control_word(&mut self, word: &str, number: Option<i32>, is_optional: bool) {
        if word != "u" {
            self.flush();
        }
        if word == "pict" {
            self.write(&markdown::picture(None));
        }
        self.group.is_data |= DATA_GROUPS.contains(&word) || (is_optional && !OPTIONAL_TEXT_GROUPS.contains(&word));
        if self.group.is_data {
            return;
        }
        match (word, number) {
            ("ansicpg", Some(page)) => self.default_encoding = codepage::to_encoding(page as u16),
            ("fonttbl", _) => self.group.is_font_table = true,
            ("f", Some(font)) => self.group.font = font,
            ("fcharset", Some(charset)) => {
                if let Some(encoding) = encoding_of_charset(charset) {
                    self.font_encodings.insert(self.group.font, encoding);
                }
            }
            ("uc", Some(length)) => self.group.substitute_length = length,
            ("u", Some(unit)) if !self.group.is_font_table => {
                if !self.pending_bytes.is_empty() {
                    self.flush();
                }
                self.pending_utf16.push(unit as u16);
                self.substitutes_to_skip = self.group.substitute_length;
            }
            // These groups hold the name and the value of a shape's property.
            ("sn" | "sv", _) => self.group.is_data = true,
            ("nosupersub" | "plain", _) | ("super" | "sub" | "deleted" | "strike", Some(0)) => self.group.tag = None,
            ("up" | "dn", Some(0)) => {}
            ("super" | "up", _) => self.group.tag = Some("sup"),
            ("sub" | "dn", _) => self.group.tag = Some("sub"),
            ("deleted", _) => self.group.tag = Some("del"),
            ("strike", _) => self.group.tag = Some("s"),
            ("footnote" | "annotation", _) => {
                self.write(if word == "footnote" {
                    " [Footnote: "
                } else {
                    " [Comment: "
                });
                self.group.closing = "]";
            }
            ("pard", _) => self.group.in_table = false,
            ("intbl", _) => self.group.in_table = true,
            ("cell", _) => {
                let text = self.take_text();
                self.cells.push(text);
            }
            ("row", _) => self.rows.push(take(&mut self.cells)),
            ("par" | "page" | "sect", _) if !self.group.in_table => self.end_paragraph(),
            ("par" | "line" | "nestrow", _) => self.write("\n"),
            ("tab" | "nestcell", _) => self.write("\t"),
            ("emspace" | "enspace" | "qmspace", _) => self.write(" "),
            ("emdash", _) => self.write("—"),
            ("endash", _) => self.write("–"),
            ("bullet", _) => self.write("•"),
            ("lquote", _) => self.write("‘"),
            ("rquote", _) => self.write("’"),
            ("ldblquote", _) => self.write("“"),
            ("rdblquote", _) => self.write("”"),
            _ => {}
        }
    }

    fn push_byte(&mut self, byte: u8) {
        if self.substitutes_to_skip > 0 {
            self.substitutes_to_skip -= 1;
        } else if !self.group.is_data {
            self.pending_bytes.push(byte);
        }
    }

    /// Appends the pending text to the paragraph.
    fn flush(&mut self) {
        self.write("");
    }

    /// Appends the pending text to the paragraph, and then `text`.
    fn write(&mut self, text: &str) {
        if self.group.is_font_table {
            if take(&mut self.pending_bytes).starts_with(b"Symbol") {
                self.symbol_fonts.insert(self.group.font);
            }
            return;
        }
        let is_symbol = self.symbol_fonts.contains(&self.group.font);
        if is_symbol {
            // `symbol_font::decode` expects the font's codes in Unicode's private use area, from U+F000 on.
            self.pending_utf16
                .extend(self.pending_bytes.drain(..).map(|code| 0xF000 | u16::from(code)));
        }
        let encoding = self
            .font_encodings
            .get(&self.group.font)
            .copied()
            .or(self.default_encoding);
        let mut pending = String::from_utf16_lossy(&take(&mut self.pending_utf16));
        pending += &encoding
            .unwrap_or(WINDOWS_1252)
            .decode_without_bom_handling(&take(&mut self.pending_bytes))
            .0;
        if is_symbol {
            pending = pending.chars().map(symbol_font::decode).collect();
        }
        if !self.group.is_data {
            pending += text;
        }
        if !pending.is_empty() {
            self.open_tag.switch(self.group.tag, &mut self.paragraph);
            self.paragraph += &pending;
        }
    }

    fn take_text(&mut self) -> String {
        self.flush();
        self.open_tag.switch(None, &mut self.paragraph);
        take(&mut self.paragraph)
    }

    fn end_paragraph(&mut self) {
        let text = self.take_text();
        self.blocks.extend([markdown::table(&take(&mut self.rows)), text]);
    }
}

/// The encoding of a Windows character set.
fn encoding_of_charset(charset: i32) -> Option<&'static Encoding> {
    codepage::to_encoding(match charset {
        0 => 1252,
        77 => 10000,
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}
