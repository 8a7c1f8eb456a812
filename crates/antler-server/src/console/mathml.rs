//! Converts LaTeX formulas to MathML, which browsers render without any extra script or font.

use std::thread;

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};

use super::formulas::Formula;

const MAX_FORMULA_BYTES: usize = 4000;
/// MathML is tens of times as long as its LaTeX, so at most this many bytes of LaTeX are converted per text.
const MAX_TOTAL_BYTES: usize = 256 << 10;
/// The converter has no recursion limit, and at worst recurses once per input byte, so its stack is sized by the input.
/// Unused stack pages cost no memory.
const STACK_BYTES_PER_INPUT_BYTE: usize = 64 << 10;
const MIN_STACK_BYTES: usize = 1 << 20;

/// Returns the MathML of each formula, or `None` for a formula that is invalid or too long. The list is shorter than
/// `formulas` if they exceed `MAX_TOTAL_BYTES`, or if the conversion thread fails.
pub(super) fn convert_all(formulas: &[Formula<'_>]) -> Vec<Option<String>> {
    let Some(longest) = formulas.iter().map(|formula| formula.latex.len()).max() else {
        return Vec::new();
    };
    let stack_size = MIN_STACK_BYTES + STACK_BYTES_PER_INPUT_BYTE * longest.min(MAX_FORMULA_BYTES);
    let convert_each = || {
        let converter = converter();
        let mut total_bytes = 0;
        let within_total = formulas.iter().take_while(|formula| {
            total_bytes += formula.latex.len();
            total_bytes <= MAX_TOTAL_BYTES
        });
        within_total.map(|formula| convert(&converter, formula)).collect()
    };
    // If the thread cannot start, or panics, the formulas are shown as their source.
    thread::scope(|scope| {
        let converting = thread::Builder::new()
            .stack_size(stack_size)
            .spawn_scoped(scope, convert_each);
        converting.ok()?.join().ok()
    })
    .unwrap_or_default()
}

fn converter() -> LatexToMathML {
    let config = MathCoreConfig {
        // Models put their final answers in `\boxed`, for which MathML Core has no element.
        macros: vec![("boxed".to_owned(), r"\underline{#1}".to_owned())],
        allow_unreliable_rendering: true,
        ..MathCoreConfig::default()
    };
    LatexToMathML::new(config).expect("the macro is valid")
}

fn convert(converter: &LatexToMathML, formula: &Formula<'_>) -> Option<String> {
    if formula.latex.len() > MAX_FORMULA_BYTES {
        return None;
    }
    let display = if formula.is_display {
        MathDisplay::Block
    } else {
        MathDisplay::Inline
    };
    let latex = without_quote_markers(formula.latex);
    let mathml = converter.convert_with_local_state(&latex, display).ok()?.mathml;
    // `\href` and `\label` would let the text choose a link's target and an element's id.
    if mathml.contains("<a ") || mathml.contains(" id=\"") {
        return None;
    }
    // The page's Content-Security-Policy forbids inline styles, so the page's script applies them from `data-style`.
    Some(mathml.replace(" style=\"", " data-style=\""))
}

/// In a block quote, every line of a formula after its first begins with `>`.
fn without_quote_markers(latex: &str) -> String {
    let mut lines = Vec::from_iter(latex.split('\n'));
    if lines[1..].iter().all(|line| line.trim_start().starts_with('>')) {
        for line in &mut lines[1..] {
            *line = line.trim_start_matches([' ', '>']);
        }
    }
    lines.join("\n")
}
