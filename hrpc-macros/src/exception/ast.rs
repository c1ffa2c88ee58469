//! Our model of an error enum.

use syn::{Attribute, Data, DeriveInput, Field, LitStr, Path, Type};

use crate::attr::{crate_path, default_crate, key, set_flag, set_once, wire_name};
use crate::report::Errors;
use crate::ty::bare;

pub(super) struct Exception<'a> {
    /// All but the fallback.
    pub(super) variants: Vec<Variant<'a>>,
    /// Where every other failure lands. It has one field.
    pub(super) fallback: Variant<'a>,
}

pub(super) struct Variant<'a> {
    pub(super) item: &'a syn::Variant,
    pub(super) class: Option<LitStr>,
    /// The tokens of `#[exception(opaque)]`: only its text travels.
    pub(super) opaque: Option<Path>,
    /// The tokens of `#[exception(fallback)]`.
    marked_fallback: Option<Path>,
}

pub(super) fn krate(input: &DeriveInput, errors: &mut Errors) -> Path {
    let mut krate = None;
    for attr in ours(&input.attrs) {
        errors.keep(attr.parse_nested_meta(|meta| match key(&meta).as_str() {
            "crate" => set_once(&meta, &mut krate, crate_path(&meta)?),
            "class" | "fallback" | "opaque" => Err(meta.error("this option goes on a variant")),
            _ => Err(meta.error("unknown option; the enum takes only `crate`")),
        }));
    }
    krate.unwrap_or_else(default_crate)
}

impl<'a> Exception<'a> {
    pub(super) fn new(input: &'a DeriveInput, krate: &Path, errors: &mut Errors) -> Option<Self> {
        let Data::Enum(data) = &input.data else {
            errors.add(&input.ident, "an exception is an enum, with one variant that holds an `hrpc::Error`");
            return None;
        };
        let before = errors.count();
        let mut variants: Vec<_> = data.variants.iter().map(|variant| Variant::new(variant, errors)).collect();
        check_classes(&variants, errors);
        let Some(position) = find_fallback(&variants, krate, errors) else {
            // A misspelt `fallback` is one mistake, not two.
            if errors.count() == before {
                let message = "a call can fail on its way too; add a variant `Rpc(hrpc::Error)`, \
                               or mark the one that is meant with `#[exception(fallback)]`";
                errors.add(&input.ident, message);
            }
            return None;
        };
        let fallback = variants.remove(position);
        if let Some(class) = &fallback.class {
            errors.add(class, "the fallback travels as the error that it holds; remove `class`");
        }
        if let Some(opaque) = &fallback.opaque {
            errors.add(opaque, "the fallback travels as the error that it holds; remove `opaque`");
        }
        if fallback.only_field().is_none() {
            errors.add(&fallback.item.ident, "the fallback holds exactly one field, an `hrpc::Error`");
            return None;
        }
        Some(Self { variants, fallback })
    }
}

impl<'a> Variant<'a> {
    fn new(item: &'a syn::Variant, errors: &mut Errors) -> Self {
        let (mut class, mut opaque, mut marked_fallback) = (None, None, None);
        for attr in ours(&item.attrs) {
            errors.keep(attr.parse_nested_meta(|meta| match key(&meta).as_str() {
                "class" => set_once(&meta, &mut class, wire_name(&meta)?),
                "fallback" => set_flag(&meta, &mut marked_fallback),
                "opaque" => set_flag(&meta, &mut opaque),
                _ => Err(meta.error("unknown option; a variant takes `class`, `fallback` and `opaque`")),
            }));
        }
        for attr in item.fields.iter().flat_map(|field| ours(&field.attrs)) {
            errors.add(attr, "`#[exception]` goes on a variant, not on a field");
        }
        Self { item, class, opaque, marked_fallback }
    }

    pub(super) fn only_field(&self) -> Option<&'a Field> {
        self.item.fields.iter().next().filter(|_| self.item.fields.len() == 1)
    }

    /// Whether it has a class, and nothing but that exception's message.
    pub(super) fn is_message(&self) -> bool {
        self.class.is_some() && self.opaque.is_none() && self.field_path().last().is_some_and(|name| name == "String")
    }

    /// Its class, if that and a message are enough to rebuild it.
    pub(super) fn recognised_class(&self) -> Option<&LitStr> {
        self.class.as_ref().filter(|_| self.opaque.is_none() && (self.item.fields.is_empty() || self.is_message()))
    }

    /// The path of its only field's type; empty if there is none.
    fn field_path(&self) -> Vec<String> {
        self.only_field().map(type_path).unwrap_or_default()
    }
}

/// Whether its type is spelt `io::Error`.
pub(super) fn is_io_error(field: &Field) -> bool {
    matches!(&type_path(field)[..], [.., module, name] if module == "io" && name == "Error")
}

fn type_path(field: &Field) -> Vec<String> {
    if let Type::Path(ty) = bare(&field.ty) { names(&ty.path) } else { Vec::new() }
}

/// A derive cannot resolve names, so this goes from the surest spelling to the least sure.
fn find_fallback(variants: &[Variant<'_>], krate: &Path, errors: &mut Errors) -> Option<usize> {
    let through_crate = [names(krate), vec!["Error".to_owned()]].concat();
    let tests: [&dyn Fn(&Variant<'_>) -> bool; 3] = [
        &|variant| variant.marked_fallback.is_some(),
        &|variant| variant.field_path() == ["hrpc", "Error"] || variant.field_path() == through_crate,
        &|variant| variant.field_path() == ["Error"] && variant.opaque.is_none(),
    ];
    let test = tests.into_iter().find(|test| variants.iter().any(test))?;
    if let Some(second) = variants.iter().filter(|variant| test(variant)).nth(1) {
        let message = "only one variant takes the failures that fit no other; mark just it `#[exception(fallback)]`";
        errors.add(&second.item.ident, message);
        return None;
    }
    variants.iter().position(test)
}

fn check_classes(variants: &[Variant<'_>], errors: &mut Errors) {
    for (index, variant) in variants.iter().enumerate() {
        let Some(class) = variant.recognised_class() else { continue };
        let same = |other: &&Variant<'_>| other.recognised_class().is_some_and(|other| other.value() == class.value());
        if let Some(other) = variants[..index].iter().find(same) {
            let other = &other.item.ident;
            errors.add(class, format!("an exception of this class already becomes `{other}`; give each its own class"));
        }
    }
}

fn ours(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("exception"))
}

fn names(path: &Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}
