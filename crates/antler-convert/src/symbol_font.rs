//! Decodes the Symbol font, which has Greek letters and mathematical signs in place of the usual characters. For
//! example, it displays `m` as `μ`.

/// What the font draws for the codes from 0x20 to 0x7E.
const LOW: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
/// What the font draws for the codes from 0xA0 to 0xE5. Most later codes are parts of large brackets.
const HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑";

/// Office stores the font's codes in Unicode's private use area, from U+F020 on. Other characters stay as they are.
pub(crate) fn decode(character: char) -> char {
    let symbol = match character as usize {
        code @ 0xF020..=0xF07E => LOW.chars().nth(code - 0xF020),
        code @ 0xF0A0..=0xF0E5 => HIGH.chars().nth(code - 0xF0A0),
        0xF0F2 => Some('∫'),
        _ => None,
    };
    symbol.unwrap_or(character)
}

#[test]
fn the_tables_line_up_with_their_codes() {
    let decoded: String = "\u{F02D}\u{F06D}\u{F07E}\u{F0A3}\u{F0B1}\u{F0B7}\u{F0E5}m"
        .chars()
        .map(decode)
        .collect();
    assert_eq!(decoded, "−μ∼≤±•∑m");
}
