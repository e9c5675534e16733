//! Takes the words, the ruled lines and the size of the images from a page as it is drawn.

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::kurbo::{BezPath, PathEl, PathSeg, Point, Rect, Shape, Vec2};
use hayro_interpret::{BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask};

use super::annotations;
use super::span::{Span, is_right_to_left};
use crate::error::Error;
use crate::guard;

/// The most glyphs, paths and images on one page. Forms that draw each other can make any number from a few bytes.
const MAX_DRAWN: usize = 400_000;
/// A form, which starts with a clip path, takes about as long as this many glyphs.
const DRAWN_PER_FORM: usize = 16;
/// A glyph's own coordinates have this many units to the em.
const UNITS_PER_EM: f64 = 1000.0;
/// In points.
const MAX_RULE_THICKNESS: f64 = 3.0;
/// Text that is turned by fewer degrees than this counts as straight, as that of a scan often is.
const MAX_SKEW: f64 = 5.0;

#[derive(Default)]
pub struct Collector {
    /// Words, in the order in which they were drawn.
    pub spans: Vec<Span>,
    /// Horizontal and vertical lines, which may be a table's.
    pub rules: Vec<Rect>,
    pub image_area: f64,
    pub drawn: usize,
    pub glyphs: usize,
    pub undecodable: usize,
    pub has_invisible_text: bool,
    last_glyph: Option<Span>,
    follows_space: bool,
    /// For each open section of marked content, the text that replaces its glyphs. Its first glyph takes that.
    replacements: Vec<Option<String>>,
}

impl Collector {
    fn count(&mut self, things: usize) {
        self.drawn += things;
        if self.drawn > MAX_DRAWN {
            guard::stop(&Error::TooComplex);
        }
    }

    fn text_of(&mut self, glyph: &Glyph) -> String {
        let text = match self.replacements.iter_mut().flatten().next() {
            Some(replacement) => std::mem::take(replacement),
            None => match glyph.as_unicode() {
                Some(BfString::String(text)) => text,
                Some(BfString::Char(character)) => match character {
                    // Word's bullets come from symbol fonts.
                    '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' => "•".into(),
                    '\u{f0fc}' => "✓".into(),
                    _ if character.is_whitespace() || character == '\u{f020}' => " ".into(),
                    '\0'..' ' | '\u{e000}'..='\u{f8ff}' => "\u{fffd}".into(),
                    _ => character.into(),
                },
                None => "\u{fffd}".into(),
            },
        };
        // A span is in the page's order, but the letters of one glyph are in reading order.
        if !text.is_ascii() && text.contains(is_right_to_left) { text.chars().rev().collect() } else { text }
    }

    fn add(&mut self, mut glyph: Span) {
        if self.last_glyph.as_ref().is_some_and(|last| last.repeats(&glyph)) {
            return;
        }
        if glyph.text == " " {
            self.follows_space = true;
            return;
        }
        self.glyphs += 1;
        self.undecodable += usize::from(glyph.text == "\u{fffd}");
        let follows_space = std::mem::take(&mut self.follows_space);
        match self.spans.last_mut() {
            Some(word) if word.touches(&glyph) && !follows_space => word.append(&glyph),
            last => {
                // A narrow space would otherwise be lost when the words are joined.
                if follows_space && last.is_some_and(|word| word.touches(&glyph) && glyph.left >= word.right)
                {
                    glyph.text.insert(0, ' ');
                }
                self.spans.push(glyph.clone());
            }
        }
        self.last_glyph = Some(glyph);
    }

    fn add_rule(&mut self, bounds: Rect) {
        let (long, short) = (bounds.width().max(bounds.height()), bounds.width().min(bounds.height()));
        if short <= MAX_RULE_THICKNESS && long > MAX_RULE_THICKNESS {
            self.rules.push(bounds);
        }
    }
}

/// The coordinates of a point on a page that is turned by `angle` degrees.
pub fn turned(point: Point, angle: i32) -> Point {
    if angle == 0 {
        return point;
    }
    let along = Vec2::from_angle(f64::from(angle).to_radians());
    Point::new(along.dot(point.to_vec2()), along.cross(point.to_vec2()))
}

fn angle_of(direction: Vec2) -> i32 {
    let degrees = direction.atan2().to_degrees();
    let straight = (degrees / 90.0).round() * 90.0;
    (if (degrees - straight).abs() < MAX_SKEW { straight } else { degrees.round() } as i32).rem_euclid(360)
}

fn advance_of(glyph: &Glyph) -> f64 {
    let advance = match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    };
    advance.map_or(UNITS_PER_EM / 2.0, f64::from)
}

impl<'a> Device<'a> for Collector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let glyphs = run.glyphs();
        let Some(first) = glyphs.first() else { return };
        self.count(glyphs.len());
        self.has_invisible_text |= matches!(mode, DrawMode::Invisible);
        let [a, b, c, d, ..] = (props.transform * first.transform()).as_coeffs();
        let (across, up) = (Vec2::new(a, b), Vec2::new(c, d));
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let angle = angle_of(if is_vertical { -up } else { across });
        let mut size = up.hypot() * UNITS_PER_EM;
        if matches!(**first, Glyph::Type3(_)) {
            // A bitmap font, such as old TeX files have, may take any size for its em.
            let mean = glyphs.iter().map(|glyph| advance_of(glyph)).sum::<f64>() / glyphs.len() as f64;
            if mean > 0.0 && !(0.15..1.5).contains(&(mean / UNITS_PER_EM)) {
                size = 2.0 * mean * across.hypot();
            }
        }
        for glyph in glyphs {
            let transform = props.transform * glyph.transform();
            let start = turned(transform * Point::ZERO, angle);
            let (left, right) = match is_vertical {
                true => (start.x - size, start.x),
                false => (start.x, turned(transform * Point::new(advance_of(glyph), 0.0), angle).x),
            };
            let text = self.text_of(glyph);
            if (left + right + start.y + size).is_finite() && size > 0.0 {
                self.add(Span { text, left, right, y: start.y, size, angle, spaces: Vec::new() });
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.count(1 + path.elements().len() / 8);
        if matches!(mode, DrawMode::Fill(_)) {
            // Word draws a border as a thin filled rectangle.
            let outlines = path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)));
            for outline in outlines.filter(|outline| outline.len() <= 6) {
                self.add_rule(props.transform.transform_rect_bbox(outline.bounding_box()));
            }
            return;
        }
        for segment in path.segments() {
            if let PathSeg::Line(line) = segment {
                self.add_rule(Rect::from_points(props.transform * line.p0, props.transform * line.p1));
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.count(1);
        self.image_area +=
            props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| properties.get::<object::String>("ActualText"));
        self.replacements.push(text.map(|text| annotations::decode(&text)));
    }

    fn end_marked_content(&mut self) {
        self.replacements.pop();
    }

    fn push_clip_path(&mut self, _: &ClipPath) {
        self.count(DRAWN_PER_FORM);
    }

    fn push_clip_rect(&mut self, _: &Rect) {
        self.count(1);
    }

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
