//! Writes `impl Exception`, for every engine at once.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{DeriveInput, Ident, Member, Path, parse_quote};

use super::ast::{Exception, Variant, is_io_error};

pub(super) fn exception(input: &DeriveInput, krate: &Path, exception: &Exception<'_>) -> TokenStream {
    let Exception { variants, fallback } = exception;
    let private = quote!(#krate::__private);
    let [error, caught] = ["__error", "__caught"].map(|name| Ident::new(name, Span::mixed_site()));
    let fallback_type = fallback.only_field().map(|field| &field.ty);
    let as_exception = quote!(<#fallback_type as #krate::Exception<__Engine>>);
    let wrap = |content: TokenStream| construct(fallback, [content]);

    let throws = variants.iter().map(|variant| throw(variant, &input.ident, krate));
    let unwrapped = wrap(quote!(#error));
    let into_error = quote! {
        match self {
            #(#throws)*
            #unwrapped => #as_exception::into_error(#error),
        }
    };

    let whole = || variants.iter().filter(|variant| variant.opaque.is_none());
    let by_name = whole().map(|variant| {
        let name = variant.item.ident.unraw().to_string();
        let fields = variant.item.fields.iter().zip(field_names(variant)).map(|(field, name)| {
            let value = quote!(#caught.field(#name)?);
            if is_io_error(field) { quote!(#private::from_io_field(#value)) } else { value }
        });
        let rebuilt = construct(variant, fields);
        quote!(if #caught.is_variant(#name) { return ::core::result::Result::Ok(::core::option::Option::Some(#rebuilt)); })
    });
    let by_class = variants.iter().filter_map(|variant| {
        let (class, rebuilt) = (variant.recognised_class()?, construct(variant, [quote!(#caught.message())]));
        Some(quote!(if #caught.is_class(#class) { return ::core::result::Result::Ok(::core::option::Option::Some(#rebuilt)); }))
    });
    let wrapped = wrap(quote!(#as_exception::from_error(#error)));
    let from_error = quote! {
        #private::Caught::<__Engine>::rebuild(#error, |#caught| {
            #(#by_name)*
            #(#by_class)*
            ::core::result::Result::Ok(::core::option::Option::None)
        })
        .unwrap_or_else(|#error| #wrapped)
    };

    let carried = |variant: &Variant<'_>, field: &syn::Field| {
        let ty = if is_io_error(field) { parse_quote!(#private::IoField) } else { field.ty.clone() };
        // With the user's own span, the compiler points at the variant when the bound does not hold.
        let bound = quote!(#private::Field<__Engine>).into_iter().map(|mut token| {
            token.set_span(variant.item.ident.span());
            token
        });
        quote!(#ty: #(#bound)*)
    };
    let mut bounds: Vec<_> =
        whole().flat_map(|variant| variant.item.fields.iter().map(|field| carried(variant, field))).collect();
    if !input.generics.params.is_empty() {
        bounds.push(quote!(Self: ::core::fmt::Display));
        bounds.push(quote!(#fallback_type: #krate::Exception<__Engine>));
    }
    implement(input, krate, &bounds, &into_error, &from_error)
}

/// An impl for an enum that was refused, so that the protocols that use it report nothing more.
pub(super) fn stub(input: &DeriveInput, krate: &Path) -> TokenStream {
    implement(input, krate, &[], &quote!(loop {}), &quote!(loop {}))
}

fn implement(
    input: &DeriveInput,
    krate: &Path,
    bounds: &[TokenStream],
    into_error: &TokenStream,
    from_error: &TokenStream,
) -> TokenStream {
    let (name, arguments) = (&input.ident, input.generics.split_for_impl().1);
    let mut generics = input.generics.clone();
    generics.params.push(parse_quote!(__Engine: #krate::__private::Engine));
    let parameters = generics.split_for_impl().0;
    let own = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let error = Ident::new("__error", Span::mixed_site());
    quote! {
        #[automatically_derived]
        #[allow(deprecated)]
        impl #parameters #krate::Exception<__Engine> for #name #arguments
        where
            Self: ::core::marker::Send + 'static,
            #(#own,)*
            #(#bounds,)*
        {
            fn into_error(self) -> #krate::Error {
                #into_error
            }

            fn from_error(#error: #krate::Error) -> Self {
                #from_error
            }
        }
    }
}

/// The arm of `into_error` for one variant.
fn throw(variant: &Variant<'_>, the_enum: &Ident, krate: &Path) -> TokenStream {
    let private = quote!(#krate::__private);
    let (name, fields) = (variant.item.ident.unraw().to_string(), &variant.item.fields);
    let bindings: Vec<_> =
        (0..fields.len()).map(|index| format_ident!("__field{index}", span = Span::mixed_site())).collect();
    let pattern = construct(variant, bindings.iter().map(|binding| quote!(ref #binding)));
    let names = field_names(variant);
    let values = fields.iter().zip(&bindings).map(|(field, binding)| {
        if is_io_error(field) { quote!(&#private::to_io_field(#binding)) } else { quote!(#binding) }
    });
    let class = match &variant.class {
        Some(class) => quote!(#class),
        None if variant.only_field().is_some_and(is_io_error) => quote!(#private::io_class(#(#bindings)*)),
        None => quote!(#private::IO_EXCEPTION),
    };
    // A missing `Display` is then reported at the enum's name.
    let displayed = quote_spanned!(Span::call_site().located_at(the_enum.span())=> &self);
    let message = if variant.is_message() { quote!(#(#bindings)*) } else { displayed };
    if variant.opaque.is_some() {
        return quote!(#pattern => #krate::Error::new(#class, ::std::string::ToString::to_string(#message)),);
    }
    quote! {
        #pattern => #private::Thrown::<__Engine>::new(#name)#(.field(#names, #values))*.finish(#class, #message),
    }
}

/// The variant with `contents` in its fields, as an expression or a pattern.
fn construct(variant: &Variant<'_>, contents: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let name = &variant.item.ident;
    let fields = variant.item.fields.members().zip(contents).map(|(member, content)| quote!(#member: #content));
    quote!(Self::#name { #(#fields),* })
}

fn field_names(variant: &Variant<'_>) -> impl Iterator<Item = String> {
    variant.item.fields.members().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    })
}
