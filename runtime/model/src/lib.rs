//! The model trait, hosted providers and the embedded model.
