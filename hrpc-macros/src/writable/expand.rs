//! Writes the impl.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{DeriveInput, Generics, Ident, LitStr, Member, Path, parse_quote};

use super::ast::{Field, Kind, Layout, Shape, Variant};

pub(super) fn implement(input: &DeriveInput, root: &Path, shape: &Shape<'_>) -> TokenStream {
    let names = Names::new(root);
    let items = match &shape.kind {
        Kind::Struct(fields) => {
            let (pattern, write, read) = names.layout(&quote!(Self), fields);
            names.write_and_read(quote!(let #pattern = self; #write), quote!(::core::result::Result::Ok(#read)))
        }
        Kind::Constants(constants) => names.constants(constants),
        Kind::Family(variants) => names.family(variants),
        Kind::Generic(variants) => names.generic(variants),
    };
    names.implement(&input.ident, &names.bounded(input, shape), shape.class, items)
}

/// Stands in beside an error, so that uses of the type cause no more.
pub(super) fn stub(input: &DeriveInput, root: &Path) -> TokenStream {
    let names = Names::new(root);
    let never = quote!(::core::unreachable!());
    names.implement(&input.ident, &input.generics, "", names.write_and_read(never.clone(), never))
}

/// The paths and locals that an expansion uses.
struct Names<'a> {
    root: &'a Path,
    support: TokenStream,
    reader: Ident,
    writer: Ident,
    name: Ident,
}

impl<'a> Names<'a> {
    fn new(root: &'a Path) -> Self {
        let support = quote!(#root::__private::writable);
        Self { root, support, reader: local("reader"), writer: local("writer"), name: local("name") }
    }

    fn implement(&self, ident: &Ident, generics: &Generics, class: impl ToTokens, items: TokenStream) -> TokenStream {
        let root = self.root;
        let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            #[allow(deprecated)]
            impl #impl_generics #root::Writable for #ident #type_generics #where_clause {
                const CLASS: &'static ::core::primitive::str = #class;
                #items
            }
        }
    }

    fn write_and_read(&self, write: TokenStream, read: TokenStream) -> TokenStream {
        let Self { root, reader, writer, .. } = self;
        quote! {
            fn write(&self, #writer: &mut #root::writable::Writer) -> #root::Result<()> { #write }
            fn read(#reader: &mut #root::writable::Reader) -> #root::Result<Self> { #read }
        }
    }

    /// As a field, an enum is what `WritableUtils.writeEnum` makes it.
    fn constants(&self, constants: &[(&Ident, LitStr)]) -> TokenStream {
        let Self { support, reader, writer, name, .. } = self;
        let (variants, names): (Vec<_>, Vec<_>) = constants.iter().cloned().unzip::<&Ident, LitStr, _, _>();
        let constant = quote!(match self { #(Self::#variants { .. } => #names,)* });
        let bare = self.write_and_read(
            quote!(#writer.write_text(#constant)),
            quote!(#support::constant_named(&#reader.read_text()?)),
        );
        quote! {
            const IS_ENUM: ::core::primitive::bool = true;
            #bare
            fn constant(&self) -> ::core::option::Option<&'static ::core::primitive::str> {
                ::core::option::Option::Some(#constant)
            }
            fn from_constant(#name: &::core::primitive::str) -> ::core::option::Option<Self> {
                match #name {
                    #(#names => ::core::option::Option::Some(Self::#variants {}),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    }

    fn family(&self, variants: &[Variant<'_>]) -> TokenStream {
        let Self { root, support, reader, name, .. } = self;
        let (mut writes, mut classes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        let (value, found) = (local("value"), quote!(::core::option::Option::Some));
        for Variant { ident, class, fields } in variants {
            if let Some(class) = class {
                let (pattern, write, read) = self.layout(&quote!(Self::#ident), fields);
                writes.push(quote!(#pattern => { #write }));
                classes.push(quote!(Self::#ident { .. } => #class));
                reads.push(quote!(if #name == #class { return ::core::result::Result::Ok(#found(#read)); }));
            } else {
                let (ty, writer) = (fields[0].ty, &self.writer);
                let member = quote!(<#ty as #root::Writable>);
                writes.push(quote!(Self::#ident(#value) => #member::write(#value, #writer)));
                classes.push(quote!(Self::#ident(#value) => #member::class(#value)));
                reads.push(quote! {
                    if let #found(#value) = #member::read_subclass(#name, #reader)? {
                        return ::core::result::Result::Ok(#found(Self::#ident(#value)));
                    }
                });
            }
        }
        let bare = self.write_and_read(
            quote!(match self { #(#writes,)* }),
            quote!(::core::result::Result::Err(#support::subclass_unknown::<Self>())),
        );
        quote! {
            #bare
            fn class(&self) -> &'static ::core::primitive::str {
                match self { #(#classes,)* }
            }
            fn read_subclass(
                #name: &::core::primitive::str,
                #reader: &mut #root::writable::Reader,
            ) -> #root::Result<::core::option::Option<Self>> {
                #(#reads)*
                ::core::result::Result::Ok(::core::option::Option::None)
            }
        }
    }

    fn generic(&self, variants: &[Variant<'_>]) -> TokenStream {
        let Self { support, reader, writer, .. } = self;
        let (mut writes, mut reads) = (Vec::new(), Vec::new());
        for (index, Variant { ident, fields, .. }) in (0..=u8::MAX).zip(variants) {
            let (pattern, write, read) = self.layout(&quote!(Self::#ident), fields);
            writes.push(quote!(#pattern => { #writer.write_u8(#index); #write }));
            reads.push(quote!(#index => ::core::result::Result::Ok(#read)));
        }
        let index = local("index");
        let unknown = quote!(#index => ::core::result::Result::Err(#support::index_unknown::<Self>(#index)));
        self.write_and_read(
            quote!(match self { #(#writes,)* }),
            quote!(match #reader.read_u8()? { #(#reads,)* #unknown }),
        )
    }

    /// A pattern that binds the fields of `path`, statements that write them, and an expression that reads it.
    fn layout(&self, path: &TokenStream, fields: &[Field<'_>]) -> (TokenStream, TokenStream, TokenStream) {
        let Self { root, reader, writer, .. } = self;
        let (mut bindings, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Field { member, ty, layout }) in fields.iter().enumerate() {
            let value = local(&format!("field{index}"));
            let (write, read) = match layout {
                Layout::Skipped => {
                    reads.push(quote!(#member: <#ty as ::core::default::Default>::default()));
                    continue;
                }
                // The module may lead back to this type, so it counts as a level of nesting.
                Layout::With(module) => {
                    let (write, read) = (at(module, "write"), at(module, "read"));
                    (
                        quote!(#writer.nested(|#writer| #module::#write(#value, #writer))),
                        quote!(#reader.nested(|#reader| #module::#read(#reader))),
                    )
                }
                Layout::Encoded { count, .. } => {
                    let (bound, count) = (self.bound(layout), format_ident!("{count}"));
                    let count = quote!(#root::writable::Count::#count);
                    (
                        quote!(<#ty as #bound>::write_field(#value, #writer, #count)),
                        quote!(<#ty as #bound>::read_field(#reader, #count)),
                    )
                }
            };
            bindings.push(quote!(#member: #value));
            let step = match member {
                Member::Named(name) => name.unraw().to_string(),
                // As in serde, a newtype is no step of a path.
                Member::Unnamed(_) if fields.len() == 1 => String::new(),
                Member::Unnamed(_) => format!("[{index}]"),
            };
            let error = local("error");
            let locate = quote!(map_err(|#error| #error.within(#step)));
            writes.push(quote!(#write.#locate));
            reads.push(quote!(#member: #read.#locate?));
        }
        (
            quote!(#path { #(#bindings,)* .. }),
            quote!(#(#writes?;)* ::core::result::Result::Ok(())),
            quote!(#path { #(#reads,)* }),
        )
    }

    /// The trait that the type of a field needs, if any.
    fn bound(&self, layout: &Layout) -> Option<TokenStream> {
        let support = &self.support;
        match *layout {
            Layout::With(_) => None,
            Layout::Skipped => Some(quote!(::core::default::Default)),
            Layout::Encoded { marker, optional, two_d, .. } => {
                let wrappers = [(two_d, "TwoD"), (optional, "Optional")].into_iter().filter(|wrapper| wrapper.0);
                let marker = format_ident!("{marker}");
                let encoding = wrappers.fold(quote!(#support::field::#marker), |inner, (_, wrapper)| {
                    let wrapper = format_ident!("{wrapper}");
                    quote!(#support::field::#wrapper<#inner>)
                });
                Some(quote!(#support::field::Field<#encoding>))
            }
        }
    }

    /// The input's generics, with a bound on each field whose type is generic.
    fn bounded(&self, input: &DeriveInput, shape: &Shape<'_>) -> Generics {
        let root = self.root;
        let is_parameter = |ident: &Ident| input.generics.type_params().any(|parameter| parameter.ident == *ident);
        // A bound on a field that holds the type itself would require itself.
        let is_own = |ident: &Ident| *ident == input.ident || ident == "Self";
        let mut generics = input.generics.clone();
        let mut require = |fields: &[Field<'_>], is_member: bool| {
            for Field { ty, layout, .. } in fields {
                let bound = if is_member { Some(quote!(#root::Writable)) } else { self.bound(layout) };
                if let Some(bound) = bound
                    && mentions(ty.to_token_stream(), &is_parameter)
                    && !mentions(ty.to_token_stream(), &is_own)
                {
                    generics.make_where_clause().predicates.push(parse_quote!(#ty: #bound));
                }
            }
        };
        match &shape.kind {
            Kind::Struct(fields) => require(fields, false),
            Kind::Constants(_) => {}
            Kind::Family(variants) => {
                variants.iter().for_each(|variant| require(&variant.fields, variant.class.is_none()))
            }
            Kind::Generic(variants) => variants.iter().for_each(|variant| require(&variant.fields, false)),
        }
        generics
    }
}

/// Hygiene does not keep a local from being taken for a user's constant or unit struct; the prefix does.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// `name`, placed so that an error about it points at `module`.
fn at(module: &Path, name: &str) -> Ident {
    Ident::new(name, module.span())
}

fn mentions(tokens: TokenStream, wanted: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => wanted(&ident),
        TokenTree::Group(group) => mentions(group.stream(), wanted),
        _ => false,
    })
}
