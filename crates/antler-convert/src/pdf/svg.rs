//! Renders one page of a PDF as SVG, for display.

use std::num::NonZeroUsize;

use hayro_interpret::InterpreterSettings;
use hayro_svg::{RenderCache, SvgRenderSettings};

use crate::ConversionError;

#[derive(Debug)]
pub struct PdfPage {
    /// How many pages the whole PDF has.
    pub page_count: usize,
    pub svg: String,
}

impl PdfPage {
    pub(crate) fn draw(content: &[u8], number: NonZeroUsize) -> Result<Self, ConversionError> {
        let pdf = super::open(content)?;
        let pages = pdf.pages();
        let page = pages
            .get(number.get() - 1)
            .ok_or_else(|| ConversionError::Failed(format!("it has no page {number}")))?;
        let svg = hayro_svg::convert(
            page,
            &RenderCache::new(),
            &InterpreterSettings::default(),
            &SvgRenderSettings::default(),
        );
        Ok(Self {
            page_count: pages.len(),
            svg,
        })
    }

    /// Encodes the page as the output of the child process that renders it: the page count on one line, then the SVG.
    pub(crate) fn encode(&self) -> String {
        format!("{}\n{}", self.page_count, self.svg)
    }

    pub(crate) fn decode(encoded: &str) -> Result<Self, ConversionError> {
        let (page_count, svg) = encoded.split_once('\n').unwrap_or_default();
        Ok(Self {
            page_count: page_count.parse().map_err(ConversionError::failed)?,
            svg: svg.to_owned(),
        })
    }
}
