//! `#[mockall::automock]` above `#[protocol]` copies our attribute onto every item that it generates.
//!
//! It also copies it onto a statement and a field, which the compiler refuses before any macro runs.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, ImplItem, Item, Path, Type, parse_quote};

/// The expansion for such an item. The mock's own struct reports the mistake, and the rest is left to compile.
pub(super) fn expand(item: &Item, krate: &Path) -> Option<TokenStream> {
    let is_ours = |attr: &Attribute| attr.path().segments.last().is_some_and(|name| name.ident == "protocol");
    match item.clone() {
        Item::Mod(module) if module.ident.to_string().starts_with("__mock_") => Some(module.into_token_stream()),
        Item::Struct(mut mock) if mock.ident.to_string().starts_with("Mock") => {
            if !mock.fields.iter().any(|field| field.attrs.iter().any(is_ours)) {
                let is_inner = mock.ident.to_string().contains('_');
                return is_inner.then(|| mock.into_token_stream());
            }
            mock.fields.iter_mut().for_each(|field| field.attrs.retain(|attr| !is_ours(attr)));
            let message = "`#[automock]` cannot be used on a protocol, which causes the next errors too; write `mockall::mock!` with an \
                           `#[hrpc::async_trait] impl` in it, as the manual shows under \"Mocks\"";
            let error = syn::Error::new(Span::call_site(), message).into_compile_error();
            Some(quote!(#error #mock))
        }
        Item::Impl(mut block) if is_mock(&block.self_ty) => {
            if block.items.iter().any(|item| matches!(item, ImplItem::Fn(method) if method.sig.asyncness.is_some())) {
                block.attrs.push(parse_quote!(#[#krate::async_trait]));
            }
            Some(block.into_token_stream())
        }
        _ => None,
    }
}

/// Whether it is the statement by which a mock checks its expectations.
pub(super) fn is_statement(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().next().is_some_and(|first| first.to_string() == "self")
}

fn is_mock(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|name| name.ident.to_string().starts_with("Mock")))
}
