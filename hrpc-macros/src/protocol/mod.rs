//! `#[protocol]`: `cfg` settles what the trait holds, `attr` reads the options, `valid` checks the rest,
//! `ast` is the model, and `expand` writes the glue.

mod ast;
mod attr;
mod automock;
mod borrow;
mod cfg;
mod docs;
mod expand;
mod valid;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Item;

use self::ast::Protocol;
use self::attr::Options;
use crate::report::Errors;

pub(crate) fn expand(option_tokens: TokenStream, item: TokenStream) -> TokenStream {
    let item = match syn::parse2(item.clone()) {
        Ok(Item::Trait(item)) => item,
        Ok(other) => {
            let krate = Options::parse(option_tokens, &mut Errors::default()).krate;
            if let Some(expansion) = automock::expand(&other, &krate) {
                return expansion;
            }
            let message = "`#[protocol]` goes on a trait; an impl of one takes `#[hrpc::async_trait]`";
            let error = syn::Error::new(Span::call_site(), message).into_compile_error();
            return quote!(#error #item);
        }
        Err(_) if automock::is_statement(&item) => return item,
        Err(error) => return error.into_compile_error(),
    };
    let mut errors = Errors::default();
    let options = Options::parse(option_tokens.clone(), &mut errors);
    if let Some(both_ways) = cfg::fork(&item, &options.krate, &option_tokens) {
        return both_ways;
    }
    let protocol = Protocol::new(options, item, &mut errors);
    let expansion = expand::protocol(&protocol, errors.echo());
    quote!(#errors #expansion)
}
