//! A presentation's slides, in the order in which they are shown.

use super::drawing;
use super::package::{Package, Part};
use crate::block::{self, Block};
use crate::error::Result;
use crate::output::Pages;

pub struct Slides<'a> {
    package: &'a Package<'a>,
    paths: Vec<String>,
}

impl<'a> Slides<'a> {
    pub fn open(presentation: &Part<'a>) -> Result<Self> {
        let tree = presentation.package.tree(&presentation.path)?;
        let slides = tree.all("sldIdLst").flat_map(|list| list.all("sldId"));
        let paths = slides.map(|slide| presentation.required_target(slide, "id").map(str::to_owned));
        Ok(Self { package: presentation.package, paths: paths.collect::<Result<_>>()? })
    }

    fn notes(&self, path: &str) -> Result<String> {
        let (part, tree) = (self.package.part(path)?, self.package.tree(path)?);
        let shapes = tree.find(&["sp"]).into_iter();
        let spoken =
            shapes.filter(|shape| matches!(drawing::placeholder(shape).as_deref(), None | Some("body")));
        let texts = spoken
            .filter_map(|shape| shape.child("txBody"))
            .map(|body| drawing::paragraphs(body, &part, false));
        Ok(texts.collect::<Vec<_>>().join("\n"))
    }
}

impl Pages for Slides<'_> {
    const NOUN: &'static str = "Slide";

    fn count(&self) -> usize {
        self.paths.len()
    }

    fn text(&mut self, page: usize) -> Result<String> {
        let part = self.package.part(&self.paths[page - 1])?;
        let (slide, mut blocks) = (self.package.tree(&part.path)?, Vec::new());
        if matches!(slide.attribute("show").as_deref(), Some("0" | "false")) {
            blocks.push(Block::Text("[This slide is hidden.]".into()));
        }
        let mut shapes: Vec<_> =
            slide.find(&["spTree"]).into_iter().flat_map(|tree| &tree.children).collect();
        shapes.sort_by_key(|shape| !drawing::is_title(shape));
        for shape in shapes {
            blocks.extend(drawing::blocks(shape, &part)?);
        }
        for path in part.related("notesSlide") {
            let notes = self.notes(path)?;
            if !notes.trim().is_empty() {
                blocks.push(Block::Text(format!("[Speaker notes]\n{}", notes.trim())));
            }
        }
        for path in part.related("comments") {
            for comment in self.package.tree(path)?.find(&["text", "txBody"]) {
                let text = comment.text.trim().to_owned() + &drawing::paragraphs(comment, &part, false);
                blocks.push(Block::Text(format!("[Comment: {text}]")));
            }
        }
        let text = block::join(&blocks, "\n\n");
        Ok(if text.is_empty() { "[This slide has no text.]".into() } else { text })
    }
}
