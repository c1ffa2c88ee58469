//! Writes the expansion: `declaration` what the user sees, `callers` and `server` the hidden impls.

mod callers;
mod declaration;
mod desugar;
mod prost;
mod server;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Generics, Ident, Meta, Type, parse_quote};

use super::ast::{Method, Parameter, Protocol};
use super::attr::Engine;
use super::borrow::{Borrow, referent, with_lifetime};

/// `echo` fills the places that a mistake leaves empty.
pub(super) fn protocol(protocol: &Protocol, echo: Option<TokenStream>) -> TokenStream {
    let glue = Glue::new(protocol, echo);
    let declaration = glue.declaration();
    let aliases = glue.aliases();
    if !protocol.is_dyn_compatible {
        return quote!(#declaration #aliases);
    }
    let allowed = allowed_lints(protocol);
    let codec = (protocol.options.engine == Some(Engine::Protobuf)).then(|| prost::codec(&protocol.options.krate));
    let impls = [glue.impl_for_proxy(), glue.impl_for_arc(), glue.impl_protocol(), glue.impl_implements()];
    quote! {
        #declaration
        #aliases
        #(#allowed)*
        const _: () = { #codec #(#impls)* };
    }
}

/// A protocol, with the pieces that every part of its expansion uses.
struct Glue<'a> {
    protocol: &'a Protocol,
    echo: Option<TokenStream>,
    /// The trait's own, with the bounds that a server needs of type parameters.
    generics: Generics,
    /// `Trait<T>`
    the_trait: TokenStream,
    private: TokenStream,
    engine: TokenStream,
    /// The two traits through which all values pass.
    value_trait: TokenStream,
    returned_trait: TokenStream,
    /// Their first parameter: the engine, or the codec of the user's prost.
    carrier: TokenStream,
}

impl<'a> Glue<'a> {
    fn new(protocol: &'a Protocol, echo: Option<TokenStream>) -> Self {
        let krate = &protocol.options.krate;
        let mut generics = protocol.item.generics.clone();
        for parameter in generics.type_params_mut() {
            let bounds = parameter.bounds.iter();
            parameter.bounds = parse_quote!(#(#bounds +)* ::core::marker::Send + ::core::marker::Sync + 'static);
        }
        let (name, arguments) = (&protocol.item.ident, generics.split_for_impl().1);
        // Written by the user, it would draw a suggestion to add a type parameter for each unknown type.
        let mut name = name.clone();
        name.set_span(Span::call_site().located_at(name.span()));
        let the_trait = quote!(#name #arguments);
        let marker = protocol.options.engine.unwrap_or(Engine::Msgpack).marker();
        let private = quote!(#krate::__private);
        let engine = quote!(#krate::engine::#marker);
        let (value_trait, returned_trait, carrier) = match protocol.options.engine {
            Some(Engine::Protobuf) => (quote!(#private::Message), quote!(#private::ReturnedMessage), quote!(__Prost)),
            _ => (quote!(#private::Value), quote!(#private::Returned), engine.clone()),
        };
        Self { protocol, echo, generics, the_trait, value_trait, returned_trait, private, engine, carrier }
    }

    /// `impl<…> implemented for target where …`
    fn header(
        &self,
        parameter: Option<TokenStream>,
        implemented: &TokenStream,
        target: &TokenStream,
        bounds: Vec<TokenStream>,
    ) -> TokenStream {
        let mut generics = self.generics.clone();
        generics.params.extend(parameter.map(|parameter| -> syn::GenericParam { parse_quote!(#parameter) }));
        let own = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let parameters = generics.split_for_impl().0;
        quote! {
            #[automatically_derived]
            impl #parameters #implemented for #target where #(#own,)* #(#bounds,)*
        }
    }

    // Each use of a type goes through one of the next two paths. If the type does not qualify, the compiler
    // finds the same error on the same tokens at each use, and reports it once.

    fn value(&self, parameter: &Parameter) -> TokenStream {
        let (sent, value) = self.value_bound(parameter, "'_", self.shape(quote!(_)));
        quote!(<#sent as #value>)
    }

    fn returned(&self, method: &Method) -> TokenStream {
        let (Self { returned_trait, carrier, .. }, returned) = (self, &method.returned);
        let shape = self.shape(quote!(_));
        quote!(<#returned as #returned_trait<#carrier #shape>>)
    }

    /// The last parameter of those two traits, which only `protobuf` has: whether cells go with the message.
    fn shape(&self, shape: TokenStream) -> Option<TokenStream> {
        (self.protocol.options.engine == Some(Engine::Protobuf)).then(|| quote!(, #shape))
    }

    /// A bound cannot leave the shape to inference, so there the type must spell out `WithCells`.
    fn written_shape(&self, ty: impl ToTokens) -> Option<TokenStream> {
        let private = &self.private;
        self.shape(quote!(#private::Celled)).filter(|_| mentions(ty.into_token_stream(), &|name| name == "WithCells"))
    }

    fn value_bound(&self, parameter: &Parameter, lifetime: &str, shape: Option<TokenStream>) -> (Type, TokenStream) {
        let Self { private, carrier, value_trait, .. } = self;
        let sent = with_lifetime(referent(&parameter.ty).unwrap_or(&parameter.ty), lifetime);
        let owned = Borrow::of(&parameter.ty).owned(private);
        (sent, quote!(#value_trait<#carrier, #owned #shape>))
    }

    /// What the engine must be able to carry, of the types that depend on the trait's parameters.
    fn value_bounds(&self) -> Vec<TokenStream> {
        let Self { protocol, carrier, returned_trait, .. } = self;
        let mut bounds = Vec::new();
        for method in &protocol.methods {
            for parameter in method.parameters.iter().filter(|parameter| self.is_generic(&parameter.ty)) {
                let (sent, value) = self.value_bound(parameter, "'__any", self.written_shape(&parameter.ty));
                bounds.push(quote!(for<'__any> #sent: #value));
            }
            let returned = Some(&method.returned).filter(|returned| self.is_generic(returned));
            let shape = self.written_shape(returned);
            bounds.extend(returned.map(|returned| quote!(#returned: #returned_trait<#carrier #shape>)));
        }
        bounds
    }

    fn is_generic(&self, tokens: impl ToTokens) -> bool {
        let is_parameter = |name: &Ident| {
            self.generics.type_params().any(|parameter| parameter.ident == *name)
                || self.generics.const_params().any(|parameter| parameter.ident == *name)
        };
        !self.generics.params.is_empty() && mentions(tokens.into_token_stream(), &is_parameter)
    }
}

fn mentions(tokens: TokenStream, is_wanted: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), is_wanted),
        TokenTree::Ident(name) => is_wanted(&name),
        _ => false,
    })
}

/// The glue repeats the user's types and names, so it is allowed what they are allowed, and their deprecations.
fn allowed_lints(protocol: &Protocol) -> Vec<TokenStream> {
    let of_methods = protocol.methods.iter().flat_map(|method| &method.item.attrs);
    let attrs = protocol.item.attrs.iter().chain(of_methods);
    attrs
        .filter_map(|attr| match &attr.meta {
            Meta::List(list) if list.path.is_ident("allow") || list.path.is_ident("expect") => {
                let lints = &list.tokens;
                Some(quote!(#[allow(#lints)]))
            }
            _ => is_deprecated(attr).then(|| quote!(#[allow(deprecated)])),
        })
        .collect()
}

fn is_deprecated(attr: &Attribute) -> bool {
    attr.path().is_ident("deprecated")
}

fn local(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}
