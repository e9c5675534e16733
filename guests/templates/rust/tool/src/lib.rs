use alice_sdk::{export, manifest, tool};

/// Greets someone by name.
#[tool(read_only)]
fn greet(
    /// Who to greet.
    name: &str,
) -> String {
    format!("Hello, {name}!")
}

export! {
    manifest: manifest!(),
    tools: [greet],
}

#[cfg(test)]
mod tests {
    #[test]
    fn greets_by_name() {
        assert_eq!(super::greet("world"), "Hello, world!");
    }
}
