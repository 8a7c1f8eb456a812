//! Collects the glyphs that a page draws, each with its text and its position.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro_interpret::font::{self, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, SoftMask, TransformExt, interpret_page,
};
use unicode_normalization::UnicodeNormalization;

use super::annotations;
use crate::symbol_font;

/// `hayro` measures glyphs in thousandths of the font size.
const EM: f64 = 1000.0;
const MIN_STACKED_GLYPHS: usize = 3;
/// The value of [`Glyph::font`] for all Type 3 fonts.
const TYPE3_FONT_KEY: u128 = 0;

/// A glyph drawn on the page. Positions are in points from the page's top left corner.
pub(super) struct Glyph {
    pub(super) text: String,
    pub(super) origin: Point,
    /// The unit vector along which the line runs.
    pub(super) direction: Vec2,
    pub(super) advance: f64,
    pub(super) size: f64,
    /// Identifies the glyph run (the glyphs that one text operator draws) by the index of its first glyph.
    pub(super) run_start: usize,
    /// The key that identifies the glyph's font.
    font: u128,
    /// The horizontal scale factor, relative to the glyph's width in its font.
    stretch: f64,
}

#[derive(Default)]
pub(super) struct PageContent {
    /// The glyphs in drawing order, which is usually the reading order.
    pub(super) glyphs: Vec<Glyph>,
    /// The total area of the page's pictures, as a fraction of the page's area.
    pub(super) picture_coverage: f64,
    pub(super) has_unreadable_font: bool,
    page_area: f64,
    /// For each open marked-content sequence, its first glyph and the text that replaces its glyphs.
    marked_content: Vec<(usize, Option<String>)>,
    substituted_fonts: HashSet<u128>,
}

impl PageContent {
    pub(super) fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let has_unreadable_font = Arc::new(AtomicBool::new(false));
        let warning_seen = has_unreadable_font.clone();
        let warning_sink = Arc::new(move |warning| {
            warning_seen.fetch_or(
                matches!(warning, InterpreterWarning::UnsupportedFont),
                Ordering::Relaxed,
            );
        });
        let settings = InterpreterSettings {
            warning_sink,
            ..InterpreterSettings::default()
        };
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let mut context = Context::new(
            page.initial_transform(true).to_kurbo(),
            bounds,
            cache,
            page.xref(),
            settings,
        );

        let mut content = Self {
            page_area: bounds.area(),
            ..Self::default()
        };
        interpret_page(page, &mut context, &mut content);
        content.has_unreadable_font |= has_unreadable_font.load(Ordering::Relaxed);
        content.apply_stretch();
        content.rotate_vertical_lines();
        content
    }

    /// Scales each glyph's advance by the horizontal stretch that the page specifies. `hayro` also stretches the glyphs
    /// of a substitute font to fit their advance, and that stretch must be ignored. Such a font is recognised because
    /// its stretch varies from one glyph to the next.
    fn apply_stretch(&mut self) {
        // A font's score is positive if most of its glyphs have a different stretch from the glyph before them.
        let mut scores: HashMap<u128, i64> = HashMap::new();
        for [glyph, next] in self.glyphs.array_windows() {
            *scores.entry(next.font).or_default() += if stretch_differs(glyph, next) { 1 } else { -1 };
        }
        self.substituted_fonts
            .extend(scores.into_iter().filter(|&(_, score)| score > 0).map(|(font, _)| font));
        for glyph in self
            .glyphs
            .iter_mut()
            .filter(|glyph| !self.substituted_fonts.contains(&glyph.font))
        {
            glyph.advance *= glyph.stretch;
        }
    }

    /// Some PDFs write vertical Chinese or Japanese in a horizontal font, by placing each glyph below the previous one.
    /// This finds such lines, and sets their glyphs' direction to vertical.
    fn rotate_vertical_lines(&mut self) {
        let is_below = |glyph: &Glyph, next: &Glyph| {
            let step = (next.origin - glyph.origin) / glyph.size;
            let ems_sideways = glyph.direction.dot(step).abs();
            let ems_down = glyph.direction.cross(step);
            ems_sideways < 0.7 && (0.3..1.7).contains(&ems_down)
        };
        for line in self.glyphs.chunk_by_mut(is_below) {
            let ideograph_count = line
                .iter()
                .filter(|glyph| glyph.text.starts_with(is_ideographic))
                .count();
            if ideograph_count >= MIN_STACKED_GLYPHS {
                for glyph in line {
                    glyph.direction = glyph.direction.turn_90();
                    glyph.advance = glyph.size;
                }
            }
        }
    }
}

pub(super) fn is_ideographic(character: char) -> bool {
    matches!(character, '\u{3000}'..='\u{9FFF}' | '\u{FF00}'..='\u{FFEF}')
}

fn stretch_differs(glyph: &Glyph, other: &Glyph) -> bool {
    glyph.font == other.font && (glyph.stretch - other.stretch).abs() > 0.001
}

impl<'a> Device<'a> for PageContent {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let start = self.glyphs.len();
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let is_unmapped = |glyph: &font::Glyph| matches!(glyph, font::Glyph::Type3(_)) && glyph.as_unicode().is_none();
        self.has_unreadable_font |= run.glyphs().iter().any(|glyph| is_unmapped(glyph));
        let glyphs = run.glyphs().iter();
        self.glyphs.extend(
            glyphs.filter_map(|glyph| positioned_glyph(glyph, props.transform * glyph.transform(), start, is_vertical)),
        );
        if let Some([glyph, _]) = self.glyphs[start..]
            .array_windows()
            .find(|[glyph, next]| stretch_differs(glyph, next))
        {
            self.substituted_fonts.insert(glyph.font);
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = f64::from(image.width()) * f64::from(image.height());
        self.picture_coverage += props.transform.determinant().abs() * pixels / self.page_area;
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| properties.get::<object::String>("ActualText"));
        self.marked_content
            .push((self.glyphs.len(), text.map(|text| annotations::decode(text.as_bytes()))));
    }

    fn end_marked_content(&mut self) {
        if let Some((start, Some(text))) = self.marked_content.pop()
            && let Some([first, others @ ..]) = self.glyphs.get_mut(start..)
            && !text.is_empty()
        {
            first.text = normalize_text(&text);
            others.iter_mut().for_each(|glyph| glyph.text.clear());
        }
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}

fn positioned_glyph(glyph: &font::Glyph, transform: Affine, run_start: usize, is_vertical: bool) -> Option<Glyph> {
    let origin = transform * Point::ZERO;
    let along = transform * Point::new(EM, 0.0) - origin;
    let up = transform * Point::new(0.0, EM) - origin;
    let size = along.cross(up).abs() / along.length();
    if !size.is_normal() || !origin.is_finite() {
        return None;
    }
    let (font, width) = match glyph {
        font::Glyph::Outline(glyph) => (glyph.identifier().font_key(), glyph.advance_width()),
        font::Glyph::Type3(glyph) => (TYPE3_FONT_KEY, glyph.advance_width()),
    };
    let text = match glyph.as_unicode() {
        Some(BfString::Char(code @ '\u{F020}'..='\u{F0FF}')) if is_symbol_font(glyph) => {
            symbol_font::decode(code).into()
        }
        Some(BfString::Char(character)) => normalize_text(character.encode_utf8(&mut [0; 4])),
        Some(BfString::String(text)) => normalize_text(&text),
        None => fallback_character(glyph).to_string(),
    };
    let width = width.map_or(0.5, |width| f64::from(width) / EM);
    Some(if is_vertical {
        Glyph {
            text,
            origin,
            direction: -up.normalize(),
            advance: size,
            size,
            run_start,
            font,
            stretch: 1.0,
        }
    } else {
        let stretch = along.length() / size;
        // A Type 3 font may define its own scale, which shows as an implausible glyph width. The font size is then
        // estimated by assuming that the glyph is half an em wide.
        let has_own_scale = font == TYPE3_FONT_KEY && width > 0.0 && !(0.15..2.0).contains(&width);
        let apparent_size = if has_own_scale { 2.0 * width * size } else { size };
        Glyph {
            text,
            origin,
            direction: along.normalize(),
            advance: width * size,
            size: apparent_size,
            run_start,
            font,
            stretch,
        }
    })
}

fn is_symbol_font(glyph: &font::Glyph) -> bool {
    let font::Glyph::Outline(glyph) = glyph else {
        return false;
    };
    glyph
        .font_data()
        .and_then(|font| font.postscript_name)
        .is_none_or(|name| name.contains("Symbol"))
}

/// The fallback character for a glyph that has no Unicode mapping.
fn fallback_character(glyph: &font::Glyph) -> char {
    match (glyph, u8::try_from(glyph.char_code())) {
        // The bitmap fonts of TeX and of printer drivers have no names for their glyphs, but keep the codes of ASCII.
        (font::Glyph::Type3(_), Ok(code @ b' '..=b'~')) => code.into(),
        // A glyph that draws nothing is a space, except for glyph 0, which fonts reserve for a missing character.
        (font::Glyph::Outline(glyph), _) if glyph.outline().is_empty() && glyph.glyph_id().to_u32() != 0 => ' ',
        _ => char::REPLACEMENT_CHARACTER,
    }
}

/// Normalises ligatures, Arabic positional forms and CJK radicals to the characters that a person would search for.
fn normalize_text(text: &str) -> String {
    let mut normalized = String::new();
    for character in text.chars() {
        match character {
            '\u{2E80}'..='\u{2FDF}' | '\u{FB00}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}' => {
                normalized.extend([character].into_iter().nfkc());
            }
            '\u{ad}' => normalized.push('-'),
            _ if character.is_whitespace() => normalized.push(' '),
            _ if character.is_control() => normalized.push(char::REPLACEMENT_CHARACTER),
            _ => normalized.push(character),
        }
    }
    normalized
}
