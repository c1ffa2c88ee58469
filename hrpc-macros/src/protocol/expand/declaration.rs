//! What the user sees: the trait, and the aliases for its client and its server.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{AttrStyle, Attribute, GenericParam, Ident, ItemTrait, TraitItemFn, parse_quote};

use super::{Glue, allowed_lints, desugar, is_deprecated};
use crate::protocol::docs;
use crate::protocol::valid::is_dyn_callable;

impl Glue<'_> {
    pub(super) fn declaration(&self) -> TokenStream {
        let Self { protocol, generics, .. } = self;
        let ItemTrait { attrs, vis, unsafety, trait_token, ident, supertraits, brace_token, items, .. } =
            &protocol.item;
        let attrs = attrs.iter().map(|attr| Attribute { style: AttrStyle::Outer, ..attr.clone() });
        let attrs = attrs.chain(protocol.is_dyn_compatible.then(|| docs::of_trait(protocol)).into_iter().flatten());
        let (parameters, where_clause, supertraits) = (&generics.params, &generics.where_clause, supertraits.iter());
        // Our own `<>` keeps the compiler from reporting an unknown type twice, with and without a suggestion.
        let mut tokens = quote! {
            #(#attrs)*
            #vis #unsafety #trait_token #ident<#parameters>:
                #(#supertraits +)* ::core::marker::Send + ::core::marker::Sync + 'static
            #where_clause
        };
        let methods = protocol.methods.iter().map(|method| {
            let mut declared = desugar::declaration(&method.item);
            declared.attrs.extend(docs::of_method(method));
            declared
        });
        let methods = methods.chain(protocol.refused.iter().map(stand_in));
        brace_token.surround(&mut tokens, |body| quote!(#(#items)* #(#methods)*).to_tokens(body));
        tokens
    }

    pub(super) fn aliases(&self) -> TokenStream {
        let Self { protocol, echo, the_trait, .. } = self;
        let (krate, item) = (&protocol.options.krate, &protocol.item);
        let (visibility, name) = (&item.vis, item.ident.unraw());
        let parameters = item.generics.params.iter().cloned().map(|mut parameter| {
            if let GenericParam::Type(parameter) = &mut parameter {
                parameter.bounds.clear();
            }
            parameter
        });
        let parameters = quote!(<#(#parameters),*>);
        let is_hidden = |attr: &Attribute| {
            attr.path().is_ident("doc") && attr.parse_args::<Ident>().is_ok_and(|word| word == "hidden")
        };
        let inherited: Vec<_> = item.attrs.iter().filter(|attr| is_deprecated(attr) || is_hidden(attr)).collect();
        let allowed = allowed_lints(protocol);
        let aliases = [
            ("Client", quote!(#krate::Proxy), docs::of_client(protocol)),
            ("Server", quote!(#krate::Service), docs::of_server(protocol)),
        ];
        let aliases = aliases.into_iter().map(|(suffix, wrapper, doc)| {
            let alias = format_ident!("{name}{suffix}", span = Span::call_site().located_at(name.span()));
            let target =
                if protocol.is_dyn_compatible { quote!(#wrapper<dyn #the_trait>) } else { quote!([(); #echo]) };
            quote! {
                #[doc = #doc]
                #(#inherited)*
                #(#allowed)*
                #visibility type #alias #parameters = #target;
            }
        });
        aliases.collect()
    }
}

/// A refused method, declared so that the trait stays usable as `dyn Trait`.
fn stand_in(method: &TraitItemFn) -> TraitItemFn {
    let mut declared = desugar::declaration(method);
    if !is_dyn_callable(&method.sig) {
        declared.sig.generics.make_where_clause().predicates.push(parse_quote!(Self: ::core::marker::Sized));
    }
    declared
}
