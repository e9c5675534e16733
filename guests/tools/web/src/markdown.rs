//! HTML as Markdown.

use alice_sdk::Result;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use url::Url;

/// Elements with nothing for a reader.
const SKIPPED: [&str; 9] =
    ["head", "script", "style", "template", "svg", "iframe", "nav", "select", "canvas"];
/// The converter recurses, so a deeper page would overflow the stack.
const DEEPEST: usize = 200;

pub fn convert(html: &str, address: &Url) -> Result<String> {
    let tree = HtmlToMarkdown::builder().scripting_enabled(false).build().html_to_tree(html)?;
    let root = tree.root();
    if nodes(&root).any(|(depth, _)| depth > DEEPEST) {
        return Ok(text_of(&root));
    }
    let element = |name| nodes(&root).map(|(_, node)| node).find(|node| node.tag_name() == Some(name));
    let base = element("base").and_then(|base| address.join(&base.attr("href")?).ok());
    let base = base.unwrap_or_else(|| address.clone());
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(SKIPPED.into())
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, &base)
        })
        .build();
    let body = converter.convert(&root)?;
    let title = element("title").map(|title| text_of(&title)).unwrap_or_default();
    Ok(if title.is_empty() || body.starts_with("# ") { body } else { format!("# {title}\n\n{body}") })
}

/// The words of a piece of HTML, on one line.
pub fn plain(html: &str) -> Result<String> {
    Ok(text_of(&HtmlToMarkdown::new().html_to_tree(html)?.root()))
}

/// A link or an image with its whole address, so that it can be fetched. Otherwise only its words.
fn link(handlers: &dyn Handlers, element: &Element, base: &Url) -> Option<HandlerResult> {
    let (mark, target, content) = match element.tag {
        "img" => ("!", element.node.attr("src"), element.node.attr("alt")?.to_string()),
        _ => ("", element.node.attr("href"), handlers.walk_children_content(element.node, Context::INLINE)),
    };
    let target = target.filter(|target| !target.starts_with('#')).and_then(|target| base.join(&target).ok());
    let words = one_line(&content);
    let Some(target) = target.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto")) else {
        return Some(content.into());
    };
    if words.is_empty() || element.context.literal {
        return Some(content.into());
    }
    let target = target.as_str().replace('(', "%28").replace(')', "%29");
    let [before, after] =
        [content.starts_with(' '), content.ends_with(' ')].map(|gap| if gap { " " } else { "" });
    Some(format!("{before}{mark}[{words}]({target}){after}").into())
}

/// Every node with its depth, in the document's order and without recursion.
fn nodes<'a>(root: &Node<'a>) -> impl Iterator<Item = (usize, Node<'a>)> {
    let mut pending: Vec<_> = root.first_child().map(|child| (1, child)).into_iter().collect();
    std::iter::from_fn(move || {
        let (depth, node) = pending.pop()?;
        pending.extend(node.next_sibling().map(|next| (depth, next)));
        pending.extend(node.first_child().map(|child| (depth + 1, child)));
        Some((depth, node))
    })
}

fn text_of(root: &Node) -> String {
    let mut text = String::new();
    for (_, node) in nodes(root) {
        let is_code =
            node.parent().is_some_and(|parent| matches!(parent.tag_name(), Some("script" | "style")));
        match node.tag_name() {
            Some("p" | "div" | "br" | "li" | "td" | "body") => text.push(' '),
            None if !is_code => text.extend(node.text().as_deref()),
            _ => {}
        }
    }
    one_line(&text)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
