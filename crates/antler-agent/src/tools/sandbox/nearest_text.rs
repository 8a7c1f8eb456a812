//! Finds the closest match in a file for a text that does not occur in it exactly.

use std::collections::HashSet;

/// Lines are offered only if they have at least this share of the wanted text's trigrams.
const MIN_COVERAGE: f64 = 0.4;

type Trigram = [char; 3];

/// Returns the line number at which the best match starts, and its text, which has as many lines as `wanted`.
pub(super) fn nearest_text<'a>(text: &'a str, wanted: &str) -> Option<(usize, &'a str)> {
    let wanted = wanted.trim();
    let wanted_trigrams: HashSet<_> = wanted.lines().flat_map(trigrams).collect();
    let wanted_count = wanted.lines().flat_map(trigrams).count();
    let window_lines = wanted.lines().count();

    // A line's counts are how many of its trigrams also occur in `wanted`, and how many it has in total.
    let counts = |line| {
        trigrams(line).fold((0, 0), |(shared, total), trigram| {
            (shared + usize::from(wanted_trigrams.contains(&trigram)), total + 1)
        })
    };
    // The window slides over the file: a line's counts are added when it enters, and subtracted when it leaves.
    let mut leaving_lines = text.split_inclusive('\n');
    let mut window = 0..0;
    let mut first_line = 1;
    let (mut shared, mut total) = (0, 0);
    let mut best = None;
    let mut best_score = 0.0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let (entering_shared, entering_total) = counts(line);
        shared += entering_shared;
        total += entering_total;
        window.end += line.len();
        if index >= window_lines {
            let line = leaving_lines.next()?;
            let (leaving_shared, leaving_total) = counts(line);
            shared -= leaving_shared;
            total -= leaving_total;
            window.start += line.len();
            first_line += 1;
        }
        let matched = shared.min(wanted_count) as f64;
        let dice_score = 2.0 * matched / (wanted_count + total) as f64;
        if matched >= MIN_COVERAGE * wanted_count as f64 && dice_score > best_score {
            best_score = dice_score;
            best = Some((first_line, &text[window.clone()]));
        }
    }
    best
}

/// Whitespace is ignored, because wrong indentation is the commonest reason why a text is not found.
fn trigrams(line: &str) -> impl Iterator<Item = Trigram> {
    let visible = line.chars().filter(|character| !character.is_whitespace());
    visible.scan([' '; 3], |trigram, character| {
        *trigram = [trigram[1], trigram[2], character];
        Some(*trigram)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_similar_lines_are_found() {
        let text = "import os\n\ndef side(n):\n    return n\n\ndef area(r):\n    return 3.14 * r**2\n";
        for (wanted, expected) in [
            (
                "def area(r):\n\treturn 3.14*r",
                Some((6, "def area(r):\n    return 3.14 * r**2\n")),
            ),
            ("imprt os", Some((1, "import os\n"))),
            ("class Zebra", None),
            (" ", None),
        ] {
            assert_eq!(nearest_text(text, wanted), expected, "{wanted}");
        }
    }
}
