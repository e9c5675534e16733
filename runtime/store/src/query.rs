//! A query, and how its words and its meaning join in one score.

use crate::vector::Vector;

/// What a query means, and how close a text must come to match by that alone.
#[derive(Clone)]
pub struct Meaning {
    pub vector: Vector,
    pub min_similarity: f32,
}

pub struct Query {
    pub text: String,
    pub meaning: Option<Meaning>,
}

impl Query {
    pub fn by_words(text: &str) -> Self {
        Self { text: text.into(), meaning: None }
    }
}

/// A text's score from that of its words and its similarity, or `None` if it matches by neither. One that has no
/// vector yet is taken to be just close enough.
pub(crate) fn score(words: Option<f64>, meaning: Option<&Meaning>, similarity: Option<f32>) -> Option<f64> {
    let Some(&Meaning { min_similarity, .. }) = meaning else { return words };
    let is_close = similarity.is_some_and(|similarity| similarity >= min_similarity);
    Some(words.or(is_close.then_some(0.0))? + f64::from(similarity.unwrap_or(min_similarity)))
}
