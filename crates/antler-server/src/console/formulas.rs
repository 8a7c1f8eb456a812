//! Finds the LaTeX formulas in a Markdown text: `$…$` and `\(…\)` inline, `$$…$$` and `\[…\]` for display.
//!
//! Formulas are found before the Markdown is parsed, because the parser would drop their backslashes and read `_`, `*`,
//! `|` and `-` as markup.

use std::ops::Range;

#[derive(Debug)]
pub(super) struct Formula<'a> {
    /// The formula's byte range in the text, including its delimiters.
    pub(super) range: Range<usize>,
    pub(super) latex: &'a str,
    pub(super) is_display: bool,
}

const DELIMITERS: [(&str, &str); 4] = [("$$", "$$"), ("$", "$"), (r"\(", r"\)"), (r"\[", r"\]")];

/// A cheap check that rules out most texts without parsing them.
pub(super) fn may_have_formulas(text: &str) -> bool {
    DELIMITERS.iter().any(|(opening, _)| text.contains(opening))
}

/// The formulas that neither begin nor end in one of the `excluded` ranges, which are sorted and disjoint.
pub(super) fn find<'a>(text: &'a str, excluded: &[Range<usize>]) -> Vec<Formula<'a>> {
    let is_excluded = |index: usize| {
        let candidate = excluded.partition_point(|range| range.end <= index);
        excluded.get(candidate).is_some_and(|range| range.contains(&index))
    };
    let mut formulas = Vec::new();
    let mut position = 0;
    while let Some(start) = next_dollar_or_backslash(text, position) {
        let formula = if is_excluded(start) {
            None
        } else {
            formula_at(text, start)
        };
        match formula.filter(|formula| !is_excluded(formula.range.end - 1)) {
            Some(formula) => {
                position = formula.range.end;
                formulas.push(formula);
            }
            None => position = skip_dollar_or_escape(text, start),
        }
    }
    formulas
}

/// Overwrites each byte of each formula with `$`. The Markdown parser treats `$` as plain text, and all offsets stay
/// the same.
pub(super) fn mask(text: &str, formulas: &[Formula<'_>]) -> String {
    let mut masked = text.to_owned();
    for Formula { range, .. } in formulas {
        masked.replace_range(range.clone(), &"$".repeat(range.len()));
    }
    masked
}

fn next_dollar_or_backslash(text: &str, from: usize) -> Option<usize> {
    Some(from + text[from..].find(['$', '\\'])?)
}

/// The index after the `$` or the backslash at `index`, and after the character that a backslash escapes.
fn skip_dollar_or_escape(text: &str, index: usize) -> usize {
    let is_escape = text[index..].starts_with('\\');
    text.ceil_char_boundary(index + 1 + usize::from(is_escape))
}

fn formula_at(text: &str, start: usize) -> Option<Formula<'_>> {
    let (opening, closing) = *DELIMITERS
        .iter()
        .find(|(opening, _)| text[start..].starts_with(opening))?;
    let latex_start = start + opening.len();
    // The search stops at the next opening delimiter too, which keeps the time linear.
    let mut latex_end = next_dollar_or_backslash(text, latex_start)?;
    while !text[latex_end..].starts_with(closing) {
        if text[latex_end..].starts_with(opening) {
            return None;
        }
        latex_end = next_dollar_or_backslash(text, skip_dollar_or_escape(text, latex_end))?;
    }
    let latex = &text[latex_start..latex_end];
    let end = latex_end + closing.len();
    let is_plausible = match opening {
        "$" => is_dollar_formula(&text[..start], latex, &text[end..]),
        r"\[" => is_bracket_formula(latex),
        _ => true,
    };
    let mut whole_lines = latex.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    let has_blank_line = whole_lines.any(|line| line.trim().is_empty());
    if !is_plausible || latex.trim().is_empty() || has_blank_line || latex.contains('`') {
        return None;
    }
    Some(Formula {
        range: start..end,
        latex,
        is_display: matches!(opening, "$$" | r"\["),
    })
}

/// Distinguishes a formula from prices, as in `$5 to $9`, and from shell variables, as in `$HOME/$USER`.
fn is_dollar_formula(before: &str, latex: &str, after: &str) -> bool {
    latex.trim() == latex
        && !latex.contains('\n')
        && !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
        && !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '{' || c == '(')
}

/// Distinguishes a formula from escaped brackets, as in `\[1\]`.
fn is_bracket_formula(latex: &str) -> bool {
    let has_command = |after_backslash: &str| after_backslash.starts_with(|c: char| c.is_ascii_alphabetic());
    latex.starts_with(char::is_whitespace)
        || latex.replace(r"\_", "").contains(['^', '_', '='])
        || latex.split('\\').skip(1).any(has_command)
}
