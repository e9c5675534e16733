//! Writes an equation on one line. Its characters alone would turn ½ into 12.

use super::xml::Element;

pub fn linear(element: &Element) -> String {
    let part = |name| element.child(name).map(linear).unwrap_or_default();
    let group = |name| match part(name) {
        text if text.chars().count() > 1 => format!("({text})"),
        text => text,
    };
    let script = |mark, name| match group(name) {
        text if text.is_empty() => text,
        text => format!("{mark}{text}"),
    };
    let property = |name, default: &str| {
        let properties = element.children.first().filter(|first| first.name().ends_with("Pr"));
        properties.and_then(|properties| properties.value(name)).map_or(default.to_owned(), Into::into)
    };
    let list = |name, separator: &str| element.all(name).map(linear).collect::<Vec<_>>().join(separator);
    match element.name() {
        "t" => element.text.clone(),
        "del" => String::new(),
        "f" => format!("{}/{}", group("num"), group("den")),
        "sSup" | "sSub" | "sSubSup" => part("e") + &script('_', "sub") + &script('^', "sup"),
        "sPre" => script('_', "sub") + &script('^', "sup") + &part("e"),
        "limLow" => part("e") + &script('_', "lim"),
        "limUpp" => part("e") + &script('^', "lim"),
        "rad" => match group("deg").as_str() {
            "" => format!("√{}", group("e")),
            degree => format!("{}^(1/{degree})", group("e")),
        },
        "nary" => {
            format!("{}{}{} {}", property("chr", "∫"), script('_', "sub"), script('^', "sup"), part("e"))
        }
        "d" => property("begChr", "(") + &list("e", &property("sepChr", "|")) + &property("endChr", ")"),
        "acc" => part("e") + &property("chr", "\u{302}"),
        "func" => format!("{} {}", part("fName"), part("e")),
        "m" => list("mr", "; "),
        "mr" => list("e", ", "),
        "eqArr" => list("e", "; "),
        "oMathPara" => list("oMath", "; "),
        _ => element.children.iter().map(linear).collect(),
    }
}
