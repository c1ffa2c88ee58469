//! Implements the trait for what hands a call on: a proxy, and an `Arc`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::desugar::{self, argument};
use super::{Glue, local, mentions};
use crate::protocol::borrow::referent;

impl Glue<'_> {
    pub(super) fn impl_for_proxy(&self) -> TokenStream {
        let Self { protocol, private, engine, the_trait, .. } = self;
        let krate = &protocol.options.krate;
        let writer = local("writer");
        let methods = protocol.methods.iter().enumerate().map(|(index, method)| {
            let sig = desugar::for_impl(&method.item.sig);
            let count = method.parameters.len();
            let writes = method.parameters.iter().enumerate().map(|(index, parameter)| {
                let (value, name, argument) = (self.value(parameter), &parameter.name, argument(index));
                let ampersand = referent(&parameter.ty).is_none().then(|| quote!(&));
                let offer = mentions(parameter.ty.to_token_stream(), &|name| name == "Bytes")
                    .then(|| quote!(#private::Offered(#ampersand #argument).offer_to(#writer);));
                quote!(#offer #value::write(#ampersand #argument, #name, #writer)?;)
            });
            let returned = self.returned(method);
            let call = if method.is_blocking() { quote!(call_blocking) } else { quote!(call) };
            quote! {
                #sig {
                    #returned::#call(#private::prepare(
                        self,
                        #private::MethodId::of::<dyn #the_trait>(#index),
                        &|#writer| {
                            <#engine as #private::Engine>::begin_arguments(#writer, #count);
                            #(#writes)*
                            ::core::result::Result::Ok(())
                        },
                    ))
                }
            }
        });
        self.impl_for_wrapper(quote!(#krate::Proxy<__Inner>), self.value_bounds(), methods.collect())
    }

    pub(super) fn impl_for_arc(&self) -> TokenStream {
        let the_trait = &self.the_trait;
        let methods = self.protocol.methods.iter().map(|method| {
            let sig = desugar::for_impl(&method.item.sig);
            let (name, arguments) = (&sig.ident, (0..method.parameters.len()).map(argument));
            quote!(#sig { <__Inner as #the_trait>::#name(&**self, #(#arguments),*) })
        });
        self.impl_for_wrapper(quote!(::std::sync::Arc<__Inner>), Vec::new(), methods.collect())
    }

    /// Being generic over `__Inner` is what gives a child's proxy the methods of its parents.
    fn impl_for_wrapper(
        &self,
        wrapper: TokenStream,
        mut bounds: Vec<TokenStream>,
        methods: TokenStream,
    ) -> TokenStream {
        let Self { the_trait, echo, .. } = self;
        bounds.extend(self.protocol.parents.iter().map(|parent| quote!(#wrapper: #parent)));
        let header =
            self.header(Some(quote!(__Inner: ?::core::marker::Sized + #the_trait)), the_trait, &wrapper, bounds);
        let stubs = self.protocol.refused.iter().map(|method| desugar::for_impl(&method.sig));
        quote!(#header { #methods #(#stubs { #echo })* })
    }
}
