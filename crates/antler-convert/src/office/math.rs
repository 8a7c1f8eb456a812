//! Writes an Office formula in the notation of LaTeX, with its symbols left as Unicode.

use roxmltree::Node;

use super::xml::Element;

/// Converts an element of Office Math Markup Language (OMML). In OMML, `t` is text, `f` a fraction, `d` a group in
/// delimiters, `m` a matrix and `mr` its row, and `e` an operand. An element `x` has its properties in the child `xPr`.
pub(super) fn to_latex<'a>(node: Node<'a, 'a>) -> String {
    let part = |name| node.child(name).map(to_latex).unwrap_or_default();
    let parts = |name, separator| {
        node.children_named(name)
            .map(to_latex)
            .collect::<Vec<_>>()
            .join(separator)
    };
    let properties = node.child(&format!("{}Pr", node.name()));
    let property = |name, default| {
        properties
            .and_then(|properties| properties.property(name))
            .unwrap_or(default)
    };
    let scripts = || {
        let scripts = [('_', part("sub")), ('^', part("sup"))]
            .into_iter()
            .filter(|(_, text)| !text.is_empty());
        scripts
            .map(|(mark, text)| format!("{mark}{{{text}}}"))
            .collect::<String>()
    };
    match node.name() {
        "t" => node.text().unwrap_or_default().to_owned(),
        // A tracked deletion.
        "del" => String::new(),
        "f" if property("type", "bar") == "noBar" => format!(r"{{{} \atop {}}}", part("num"), part("den")),
        "f" => format!(r"\frac{{{}}}{{{}}}", part("num"), part("den")),
        "sSup" | "sSub" | "sSubSup" => part("e") + &scripts(),
        "sPre" => format!("{{}}{}{}", scripts(), part("e")),
        "rad" => match part("deg").as_str() {
            "" => format!(r"\sqrt{{{}}}", part("e")),
            degree => format!(r"\sqrt[{degree}]{{{}}}", part("e")),
        },
        "nary" => format!("{}{} {}", property("chr", "∫"), scripts(), part("e")),
        "d" => format!(
            "{}{}{}",
            property("begChr", "("),
            parts("e", property("sepChr", "|")),
            property("endChr", ")")
        ),
        "func" => format!("{} {}", part("fName"), part("e")),
        "limLow" => format!("{}_{{{}}}", part("e"), part("lim")),
        "limUpp" => format!("{}^{{{}}}", part("e"), part("lim")),
        "acc" => format!("{{{}{}}}", part("e"), property("chr", "\u{302}")),
        "bar" if property("pos", "bot") == "top" => format!(r"\overline{{{}}}", part("e")),
        "bar" => format!(r"\underline{{{}}}", part("e")),
        "m" => format!(r"\begin{{matrix}}{}\end{{matrix}}", parts("mr", r" \\ ")),
        "mr" => parts("e", " & "),
        "eqArr" => parts("e", r" \\ "),
        "oMathPara" => parts("oMath", r" \\ "),
        _ => node.children().map(to_latex).collect(),
    }
}
