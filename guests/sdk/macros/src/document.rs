//! Expands `#[document]`: camelCase names, and `#[optional]` fields left out when they hold the default.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Field, parse_quote};

pub fn expand(mut item: DeriveInput) -> TokenStream {
    let names = if let Data::Enum(data) = &mut item.data {
        data.variants.iter_mut().flat_map(|variant| &mut variant.fields).for_each(expand_optional);
        quote!(rename_all = "camelCase", rename_all_fields = "camelCase")
    } else {
        if let Data::Struct(data) = &mut item.data {
            data.fields.iter_mut().for_each(expand_optional);
        }
        quote!(rename_all = "camelCase")
    };
    quote! {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(#names)]
        #item
    }
}

fn expand_optional(field: &mut Field) {
    for attribute in field.attrs.iter_mut().filter(|attribute| attribute.path().is_ident("optional")) {
        *attribute = parse_quote!(#[serde(default, skip_serializing_if = "crate::documents::is_default")]);
    }
}
