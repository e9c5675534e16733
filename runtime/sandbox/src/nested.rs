//! What a call passes on to the tools that it calls.

#[derive(Clone)]
pub struct Nested {
    read_only: bool,
}

impl Nested {
    pub fn read_only(&self) -> bool {
        self.read_only
    }
}
