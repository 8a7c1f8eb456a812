//! Computes the labels that Word puts before numbered paragraphs, such as `3.2(a)`. A file stores only the rules.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::xml::Element;

const LEVELS: usize = 9;
/// Limits the walk up a style's `basedOn` chain, which can contain a cycle.
const MAX_STYLE_DEPTH: usize = 20;

/// Child elements with the same tag name, keyed by their id attribute.
type Index<'a> = HashMap<&'a str, Node<'a, 'a>>;

pub(super) struct Numbering<'a> {
    styles: Index<'a>,
    lists: Index<'a>,
    definitions: Index<'a>,
    /// The last number used at each level, by definition id. Lists that share a definition share their counters.
    counters: HashMap<&'a str, [Option<u32>; LEVELS]>,
    /// The (list id, level) pairs that already have an item. A `startOverride` applies only to the first item.
    started: HashSet<(&'a str, usize)>,
}

impl<'a> Numbering<'a> {
    /// Takes the root elements of `styles.xml` and `numbering.xml`.
    pub(super) fn new(styles: Option<Node<'a, 'a>>, numbering: Option<Node<'a, 'a>>) -> Self {
        let index = |root: Option<Node<'a, 'a>>, name, id| {
            let children = root.into_iter().flat_map(|root| root.children_named(name));
            children.filter_map(|child| Some((child.attr(id)?, child))).collect()
        };
        Self {
            styles: index(styles, "style", "styleId"),
            lists: index(numbering, "num", "numId"),
            definitions: index(numbering, "abstractNum", "abstractNumId"),
            counters: HashMap::new(),
            started: HashSet::new(),
        }
    }

    /// Advances the counters for the paragraph with these properties, and returns its label, indented by its level.
    pub(super) fn next_label(&mut self, properties: Node<'a, 'a>) -> Option<String> {
        let list_id = self.inherited(properties, "numId")?;
        let list = *self.lists.get(list_id)?;
        let (definition_id, definition) = self.definition(list)?;
        let depth = self
            .inherited(properties, "ilvl")
            .or_else(|| depth_of_style(properties, definition))
            .unwrap_or("0");
        let depth = depth.parse::<usize>().ok()?.min(LEVELS - 1);

        let child_at_depth = |parent: Node<'a, 'a>, name, depth: usize| {
            parent
                .children_named(name)
                .find(|level| level.attr("ilvl") == Some(&depth.to_string()))
        };
        let override_at = |depth| child_at_depth(list, "lvlOverride", depth);
        let level_at = |depth| {
            override_at(depth)
                .and_then(|node| node.child("lvl"))
                .or(child_at_depth(definition, "lvl", depth))
        };
        let start_override_at = |depth| override_at(depth)?.property("startOverride")?.parse::<u32>().ok();
        let first_number_at = |depth| {
            start_override_at(depth)
                .or_else(|| level_at(depth)?.property("start")?.parse().ok())
                .unwrap_or(0)
        };

        let counters = self.counters.entry(definition_id).or_default();
        if self.started.insert((list_id, depth)) && start_override_at(depth).is_some() {
            counters[depth] = None;
        }
        // Outer levels keep their numbers, the paragraph's own level advances, and inner levels restart. An inner level
        // whose `lvlRestart` is N restarts only after an item in one of the N outermost levels.
        for (counter_depth, counter) in counters.iter_mut().enumerate() {
            let restart_after = level_at(counter_depth).and_then(|level| level.property("lvlRestart")?.parse().ok());
            if counter_depth < depth {
                counter.get_or_insert(first_number_at(counter_depth));
            } else if counter_depth == depth {
                *counter = Some(counter.map_or(first_number_at(counter_depth), |last| last.saturating_add(1)));
            } else if depth < restart_after.unwrap_or(counter_depth) {
                *counter = None;
            }
        }

        let item_level = level_at(depth)?;
        let is_bullet = item_level.property("numFmt") == Some("bullet");
        let pattern = if is_bullet {
            "-"
        } else {
            item_level.property("lvlText")?
        };
        // In the pattern, `%1` to `%9` stand for the numbers of the levels. `isLgl` shows all of them in digits.
        let mut label = pattern.to_owned();
        for (counter_depth, counter) in counters.iter().enumerate() {
            let format = level_at(counter_depth)
                .and_then(|level| level.property("numFmt"))
                .unwrap_or("decimal");
            let format = if item_level.has_flag("isLgl") && format != "decimalZero" {
                "decimal"
            } else {
                format
            };
            label = label.replace(
                &format!("%{}", counter_depth + 1),
                &format_number(counter.unwrap_or(first_number_at(counter_depth)), format),
            );
        }
        Some(format!("{}{label} ", "  ".repeat(depth)))
    }

    /// Looks up a numbering property on the paragraph, then on its style, then on that style's base styles.
    fn inherited(&self, properties: Node<'a, 'a>, name: &str) -> Option<&'a str> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let styles = std::iter::successors(style(properties.property("pStyle")), |derived| {
            style(derived.property("basedOn"))
        });
        let inherited = styles.take(MAX_STYLE_DEPTH).filter_map(|style| style.child("pPr"));
        [properties]
            .into_iter()
            .chain(inherited)
            .find_map(|properties| properties.child("numPr")?.property(name))
    }

    /// The id and the element of the definition that `list` uses. A definition with a `numStyleLink` only refers to
    /// another definition, which is returned instead.
    fn definition(&self, list: Node<'a, 'a>) -> Option<(&'a str, Node<'a, 'a>)> {
        let (&id, &definition) = self.definitions.get_key_value(list.property("abstractNumId")?)?;
        let Some(style) = definition.property("numStyleLink") else {
            return Some((id, definition));
        };
        let linked = self
            .definitions
            .iter()
            .find(|(_, other)| other.property("styleLink") == Some(style));
        linked.map(|(&id, &definition)| (id, definition))
    }
}

/// The depth of the level of `definition` that is tied to the style of the paragraph with these properties.
fn depth_of_style<'a>(properties: Node<'a, 'a>, definition: Node<'a, 'a>) -> Option<&'a str> {
    let style = properties.property("pStyle")?;
    let level = definition
        .children_named("lvl")
        .find(|level| level.property("pStyle") == Some(style))?;
    level.attr("ilvl")
}

/// Writes `number` in one of Word's numbering formats, or in digits if the format is a rare one.
fn format_number(number: u32, format: &str) -> String {
    let nth = |symbols: &str| symbols.chars().nth(number.checked_sub(1)? as usize).map(String::from);
    let formatted = match format {
        "none" => Some(String::new()),
        "decimalZero" => Some(format!("{number:02}")),
        "lowerLetter" => letters(number),
        "upperLetter" => letters(number).map(|letters| letters.to_uppercase()),
        "lowerRoman" => roman(number),
        "upperRoman" => roman(number).map(|numeral| numeral.to_uppercase()),
        "chineseCounting"
        | "chineseCountingThousand"
        | "japaneseCounting"
        | "taiwaneseCounting"
        | "taiwaneseCountingThousand" => chinese(number),
        "decimalEnclosedCircle" | "decimalEnclosedCircleChinese" => nth("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
        "ideographTraditional" => nth("甲乙丙丁戊己庚辛壬癸"),
        "ideographLegalTraditional" => nth("壹貳參肆伍陸柒捌玖拾"),
        "chineseLegalSimplified" => nth("壹贰叁肆伍陆柒捌玖拾"),
        "aiueo" | "aiueoFullWidth" => nth("アイウエオカキクケコサシスセソタチツテト"),
        "iroha" | "irohaFullWidth" => nth("イロハニホヘトチリヌルヲワカヨタレソツネ"),
        "ganada" => nth("가나다라마바사아자차카타파하"),
        "chosung" => nth("ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ"),
        "russianLower" => nth("абвгдежзиклмнопрстуфхцчшщыэюя"),
        _ => None,
    };
    formatted.unwrap_or_else(|| number.to_string())
}

/// Formats `number` as letters. After `z`, Word continues with `aa`, `bb` and so on.
fn letters(number: u32) -> Option<String> {
    const MAX_NUMBER: u32 = 30 * 26;
    if !(1..=MAX_NUMBER).contains(&number) {
        return None;
    }
    let index = number - 1;
    Some(
        char::from(b'a' + (index % 26) as u8)
            .to_string()
            .repeat(index as usize / 26 + 1),
    )
}

fn roman(number: u32) -> Option<String> {
    const DIGITS: [[&str; 10]; 3] = [
        ["", "c", "cc", "ccc", "cd", "d", "dc", "dcc", "dccc", "cm"],
        ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"],
        ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"],
    ];
    let n = number as usize;
    if !(1..1000).contains(&n) {
        return None;
    }
    Some([DIGITS[0][n / 100], DIGITS[1][n / 10 % 10], DIGITS[2][n % 10]].concat())
}

fn chinese(number: u32) -> Option<String> {
    const DIGITS: [&str; 10] = ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"];
    let n = number as usize;
    match n {
        1..10 => Some(DIGITS[n].to_owned()),
        10..20 => Some(["十", DIGITS[n % 10]].concat()),
        20..100 => Some([DIGITS[n / 10], "十", DIGITS[n % 10]].concat()),
        _ => None,
    }
}
