//! Expands `#[tool]` into the function itself and a type of the same name that describes and calls it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, Expr, ExprArray, FnArg, ItemFn, LitStr, Meta, Pat, Result, Type};

#[derive(Default)]
pub struct Options {
    read_only: bool,
    offered_with: Vec<Expr>,
    name: Option<String>,
}

impl Options {
    pub fn parse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        if meta.path.is_ident("read_only") {
            self.read_only = true;
        } else if meta.path.is_ident("offered_with") {
            self.offered_with.extend(meta.value()?.parse::<ExprArray>()?.elems);
        } else if meta.path.is_ident("name") {
            self.name = Some(meta.value()?.parse::<LitStr>()?.value());
        } else {
            return Err(meta.error("expected `read_only`, `offered_with = [...]` or `name = \"...\"`"));
        }
        Ok(())
    }
}

pub fn expand(options: Options, mut function: ItemFn) -> Result<TokenStream> {
    let Options { read_only, offered_with, name } = options;
    let (fields, arguments): (Vec<_>, Vec<_>) =
        function.sig.inputs.iter_mut().map(parameter).collect::<Result<_>>()?;
    let ItemFn { attrs, vis, sig, .. } = &function;
    let ident = &sig.ident;
    let name = name.unwrap_or_else(|| ident.unraw().to_string());
    let doc_lines: Vec<_> = attrs
        .iter()
        .filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(&doc.value),
            _ => None,
        })
        .collect();
    if doc_lines.is_empty() {
        return Err(Error::new_spanned(
            ident,
            "a tool needs a doc comment, which tells the model what it does",
        ));
    }
    if sig.asyncness.is_some() || !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(sig, "a tool cannot be async or generic"));
    }

    Ok(quote! {
        #function

        // A struct with braces is only a type, so it can share the function's name.
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #ident {}

        const _: () = {
            #[derive(::alice_sdk::serde::Deserialize, ::alice_sdk::schemars::JsonSchema)]
            #[serde(crate = "::alice_sdk::serde", rename_all = "camelCase", deny_unknown_fields)]
            #[schemars(crate = "::alice_sdk::schemars")]
            struct ToolArguments { #(#fields),* }

            impl ::alice_sdk::ToolFunction for #ident {
                const NAME: &'static str = #name;

                fn describe() -> ::alice_sdk::documents::Tool {
                    ::alice_sdk::documents::Tool {
                        name: #name.into(),
                        description: ::alice_sdk::glue::unwrap_lines(concat!(#(#doc_lines, "\n"),*)),
                        input_schema: ::alice_sdk::glue::compact_schema::<ToolArguments>(),
                        read_only: #read_only,
                        offered_with: ::std::vec![#(#offered_with.into()),*],
                    }
                }

                fn call(json: &str) -> ::alice_sdk::Result<::alice_sdk::ToolOutput> {
                    let _arguments: ToolArguments = ::alice_sdk::glue::arguments(#name, json)?;
                    ::alice_sdk::IntoOutput::into_output(#ident(#(#arguments),*))
                }
            }
        };
    })
}

/// Turns a parameter into a field and the expression that passes it. Its attributes move to the
/// field, since Rust allows no doc comment on a parameter.
fn parameter(input: &mut FnArg) -> Result<(TokenStream, TokenStream)> {
    let FnArg::Typed(input) = input else {
        return Err(Error::new_spanned(input, "a tool cannot take `self`"));
    };
    let attributes = std::mem::take(&mut input.attrs);
    let Pat::Ident(pattern) = &*input.pat else {
        return Err(Error::new_spanned(&input.pat, "give this parameter a plain name, for the model to use"));
    };
    let name = &pattern.ident;
    Ok(match &*input.ty {
        Type::Reference(reference) => {
            let borrowed = &reference.elem;
            let owned = quote!(<#borrowed as ::std::borrow::ToOwned>::Owned);
            (quote!(#(#attributes)* #name: #owned), quote!(&_arguments.#name))
        }
        owned => (quote!(#(#attributes)* #name: #owned), quote!(_arguments.#name)),
    })
}
