//! Implements `Protocol` for `dyn Trait`: the method table and the dispatcher.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Path};

use super::desugar::argument;
use super::{Glue, local};
use crate::protocol::ast::Method;
use crate::protocol::attr::Engine;
use crate::protocol::borrow::Borrow;

impl Glue<'_> {
    pub(super) fn impl_protocol(&self) -> TokenStream {
        let Self { protocol, private, the_trait, .. } = self;
        let krate = &protocol.options.krate;
        let header = self.header(None, &quote!(#krate::Protocol), &quote!(dyn #the_trait), self.protocol_bounds());
        let (describe, dispatch) = (self.describe(), self.dispatch());
        let parents = protocol.parents.iter().map(|parent| self.as_protocol(parent));
        let method = local("method");
        quote! {
            #header {
                #describe
                #dispatch
                fn includes(#method: #private::MethodId) -> ::core::primitive::bool {
                    #method.is_of::<Self>() #(|| #parents::includes(#method))*
                }
            }
        }
    }

    fn describe(&self) -> TokenStream {
        let Self { protocol, private, engine, .. } = self;
        let methods = protocol.methods.iter().map(|method| {
            let Method { wire_name, options, parameters, .. } = method;
            let names = parameters.iter().map(|parameter| &parameter.name);
            let values = parameters.iter().map(|parameter| self.value(parameter));
            let returned = self.returned(method);
            let repeat = match (&options.idempotent, &options.at_most_once) {
                _ if options.read_only.is_some() => quote!(ReadOnly),
                (Some(_), _) => quote!(Idempotent),
                (_, Some(_)) => quote!(AtMostOnce),
                _ => quote!(Never),
            };
            let streams = self.streams(method);
            let (cancel, blocking) = (options.cancel.is_some(), method.is_blocking());
            quote! {
                #private::Declaration {
                    name: #wire_name,
                    parameters: &[#((#names, #values::type_name)),*],
                    result: #returned::type_name,
                    repeat: #private::Repeat::#repeat,
                    cancel: #cancel,
                    blocking: #blocking,
                    streams: #streams,
                }
            }
        });
        let name = protocol.wire_name();
        let version = match &protocol.options.version {
            Expr::Lit(literal) => quote!(#literal as ::core::primitive::i64),
            constant => quote!(const { (#constant) as ::core::primitive::i64 }),
        };
        let parents = protocol.parents.iter().map(|parent| self.as_protocol(parent));
        quote! {
            fn describe() -> #private::Table {
                #private::describe::<Self, #engine>(#name, #version, &[#(#methods),*], &[#(#parents::describe),*])
            }
        }
    }

    /// Only its type tells a stream from a value, so the compiler must find them, and check their rules.
    fn streams(&self, method: &Method) -> TokenStream {
        let private = &self.private;
        if !self.has_serde_engine() {
            return quote!(#private::Streams::NONE);
        }
        let (values, returned) =
            (method.parameters.iter().map(|parameter| self.value(parameter)), self.returned(method));
        let is_at_most_once = method.options.at_most_once.is_some();
        let (values, span) = (Vec::from_iter(values), method.item.sig.ident.span());
        let arguments = quote!(&[#(#values::IS_STREAM),*], #returned::IS_STREAM, #is_at_most_once);
        let streams = quote_spanned!(span=> #private::Streams::of(#arguments));
        if !is_at_most_once && values.len() < 2 {
            return streams;
        }
        // `cargo check` evaluates a constant item, which cannot name the trait's parameters.
        match method.parameters.iter().any(|parameter| self.is_generic(&parameter.ty))
            || self.is_generic(&method.returned)
        {
            true => quote!(const { #streams }),
            false => quote!({ const __STREAMS: #private::Streams = #streams; __STREAMS }),
        }
    }

    fn has_serde_engine(&self) -> bool {
        !matches!(self.protocol.options.engine, Some(Engine::Protobuf | Engine::Writable))
    }

    fn dispatch(&self) -> TokenStream {
        let Self { protocol, private, engine, the_trait, .. } = self;
        let krate = &protocol.options.krate;
        let [service, id, reader, writer, arguments] = ["service", "id", "reader", "writer", "arguments"].map(local);
        let shared = quote!(<::std::sync::Arc<Self> as ::core::clone::Clone>::clone(#service));
        let parents = protocol.parents.iter().map(|parent| {
            let as_protocol = self.as_protocol(parent);
            quote! {
                if #as_protocol::includes(#id) {
                    return #as_protocol::dispatch(&(#shared as _), #id, #reader);
                }
            }
        });
        let arms = protocol.methods.iter().enumerate().map(|(index, method)| {
            let count = method.parameters.len();
            let reads = method.parameters.iter().enumerate().map(|(index, parameter)| {
                let (value, name, argument) = (self.value(parameter), &parameter.name, argument(index));
                quote!(let #argument = #value::read(#name, &mut #arguments)?;)
            });
            let mutable = (count > 0).then(|| quote!(mut));
            let lent = method.parameters.iter().enumerate();
            let lent = lent.map(|(index, parameter)| Borrow::of(&parameter.ty).lend(&argument(index), private));
            let (name, returned) = (&method.item.sig.ident, self.returned(method));
            let call = quote!(<Self as #the_trait>::#name(&*#service, #(#lent),*));
            let job = match method.is_blocking() {
                true => quote!(Blocking(::std::boxed::Box::new(move || #returned::write(#call, #writer)))),
                false => quote!(Async(::std::boxed::Box::pin(async move { #returned::write(#call.await, #writer) }))),
            };
            quote! {
                #index => |#service, #reader| {
                    let #mutable #arguments = #private::Arguments::<#engine>::begin(#reader, #count)?;
                    #(#reads)*
                    let #writer = #arguments.end()?;
                    ::core::result::Result::Ok(#private::Job::#job)
                },
            }
        });
        let bind = local("bind");
        // A closure for each method keeps the stack frame small, and the time to compile linear.
        quote! {
            fn dispatch(
                #service: &::std::sync::Arc<Self>,
                #id: #private::MethodId,
                #reader: &mut #private::Reader,
            ) -> #krate::Result<#private::Job> {
                #(#parents)*
                let #bind: #private::Bind<Self> = match #id.index {
                    #(#arms)*
                    _ => #private::bind_nothing,
                };
                #bind(#shared, #reader)
            }
        }
    }

    pub(super) fn impl_implements(&self) -> TokenStream {
        let Self { private, the_trait, .. } = self;
        let (parameter, implements) = (quote!(__Service: #the_trait), quote!(#private::Implements<__Service>));
        let header = self.header(Some(parameter), &implements, &quote!(dyn #the_trait), self.protocol_bounds());
        let service = local("service");
        quote! {
            #header {
                fn erase(#service: __Service) -> ::std::sync::Arc<Self> {
                    ::std::sync::Arc::new(#service)
                }
            }
        }
    }

    fn as_protocol(&self, parent: &Path) -> TokenStream {
        let (krate, parent) = (&self.protocol.options.krate, quote_spanned!(parent.span()=> dyn #parent));
        quote!(<#parent as #krate::Protocol>)
    }

    fn protocol_bounds(&self) -> Vec<TokenStream> {
        let krate = &self.protocol.options.krate;
        let parents = self.protocol.parents.iter().filter(|parent| self.is_generic(parent));
        parents.map(|parent| quote!(dyn #parent: #krate::Protocol)).chain(self.value_bounds()).collect()
    }
}
