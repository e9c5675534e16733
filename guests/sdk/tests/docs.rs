//! The example in the authors' reference is the one that is compiled.

#[test]
fn the_reference_shows_the_compiled_example() {
    let (_, code) = include_str!("../examples/word_count.rs").split_once("\n\n").unwrap();
    let shown = include_str!("../../../docs/addons.md").contains(&format!("```rust\n{code}```"));
    assert!(shown, "Copy guests/sdk/examples/word_count.rs into docs/addons.md.");
}
