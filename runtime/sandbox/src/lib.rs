//! Runs WebAssembly addons under pinned limits and grants.
