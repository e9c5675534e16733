//! The meaning of a text as a vector, with a byte for each number.

// These three were chosen on `tests/fixtures/recall/tuning.txt`.
const NEIGHBOURS: usize = 10;
const CROWDED_SIMILARITY: f32 = 0.5;
const CROWDING_WEIGHT: f32 = 0.3;

#[derive(Clone, Debug)]
pub struct Vector(pub(crate) Vec<u8>);

impl Vector {
    pub fn new(numbers: &[f32]) -> Self {
        let largest = numbers.iter().fold(f32::MIN_POSITIVE, |largest, number| largest.max(number.abs()));
        Self(
            numbers.iter().map(|number| ((number / largest * 127.0).round() as i8).cast_unsigned()).collect(),
        )
    }

    /// The cosine of the angle between the two. It is 0 if one is all zeros.
    pub fn similarity(&self, other: &Self) -> f32 {
        let dot = |a: &Self, b: &Self| {
            let products =
                a.0.iter().zip(&b.0).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed()));
            products.sum::<i32>() as f32
        };
        dot(self, other) / (dot(self, self) * dot(other, other)).sqrt().max(1.0)
    }

    /// Adds `weight` times its own length of `direction`, whose length is 1.
    pub fn turned_towards(&self, direction: &[f32], weight: f32) -> Self {
        let numbers = || self.0.iter().map(|number| f32::from(number.cast_signed()));
        let step = numbers().map(|number| number * number).sum::<f32>().sqrt() * weight;
        Self::new(&Vec::from_iter(numbers().zip(direction).map(|(own, other)| own + other * step)))
    }

    /// A bit for each number, set if it is positive, in whole words of 64. Close vectors differ in few bits.
    pub(crate) fn signs(&self) -> Vec<u8> {
        let word = |numbers: &[u8]| {
            numbers.iter().fold(0_u64, |bits, number| bits << 1 | u64::from(number.cast_signed() > 0))
        };
        self.0.chunks(64).flat_map(|numbers| word(numbers).to_le_bytes()).collect()
    }
}

/// How many bits differ between two results of [`Vector::signs`].
pub(crate) fn distance(a: &[u8], b: &[u8]) -> u32 {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    words.map(|(a, b)| (u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b)).count_ones()).sum()
}

/// What to take off the similarity of a text that has many others like it. Such a crowd is fairly close to many
/// queries, and would fill the results. `own` and `others` are the signs of vectors of this many `dimensions`.
pub(crate) fn crowding_penalty<'a>(
    own: &[u8],
    others: impl Iterator<Item = &'a [u8]>,
    dimensions: usize,
) -> f32 {
    let mut distances: Vec<_> = others.map(|other| distance(own, other)).collect();
    distances.sort_unstable();
    // The share of the signs that differ tells the angle.
    let similarity = |distance: &u32| (std::f32::consts::PI * *distance as f32 / dimensions as f32).cos();
    let mean = distances.iter().take(NEIGHBOURS).map(similarity).sum::<f32>() / NEIGHBOURS as f32;
    (mean - CROWDED_SIMILARITY).max(0.0) * CROWDING_WEIGHT
}
