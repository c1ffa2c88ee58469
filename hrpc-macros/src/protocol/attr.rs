//! The options of `#[protocol(…)]` and `#[rpc(…)]`.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Path, parse_quote};

use crate::attr::{crate_path, default_crate, key, set_flag, set_once, wire_name};
use crate::report::Errors;

/// What `#[protocol(…)]` says. Defaults stand in for whatever is wrong, so that other mistakes still show.
pub(super) struct Options {
    pub(super) version: Expr,
    pub(super) name: Option<LitStr>,
    /// `None` if a mistake leaves it unknown.
    pub(super) engine: Option<Engine>,
    pub(super) krate: Path,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Engine {
    Msgpack,
    Postcard,
    Json,
    Writable,
    Protobuf,
}

/// What `#[rpc(…)]` says. A flag is kept as its tokens, for errors to point at.
#[derive(Default)]
pub(super) struct MethodOptions {
    pub(super) name: Option<LitStr>,
    pub(super) idempotent: Option<Path>,
    pub(super) read_only: Option<Path>,
    pub(super) at_most_once: Option<Path>,
    pub(super) cancel: Option<Path>,
}

impl Options {
    pub(super) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let (mut version, mut name, mut engine, mut krate) = (None, None, None, None);
        let parser = syn::meta::parser(|meta| match key(&meta).as_str() {
            "version" => set_once(&meta, &mut version, parse_version(&meta)?),
            "name" => set_once(&meta, &mut name, wire_name(&meta)?),
            "engine" => set_once(&meta, &mut engine, Engine::parse(&meta)?),
            "crate" => set_once(&meta, &mut krate, crate_path(&meta)?),
            _ => Err(meta.error("unknown option; a protocol takes `version`, `name`, `engine` and `crate`")),
        });
        let all_read = errors.keep(parser.parse2(tokens)).is_some();
        if all_read && version.is_none() {
            let message = "a protocol needs a version; write `#[hrpc::protocol(version = 1)]`";
            errors.keep::<()>(Err(syn::Error::new(Span::call_site(), message)));
        }
        Self {
            version: version.unwrap_or_else(|| parse_quote!(0)),
            name,
            engine: engine.or(all_read.then_some(Engine::Msgpack)),
            krate: krate.unwrap_or_else(default_crate),
        }
    }
}

impl Engine {
    fn parse(meta: &ParseNestedMeta<'_>) -> syn::Result<Self> {
        let value = meta.value()?;
        let span = value.span();
        match value.parse::<Ident>().map(|name| name.to_string()).as_deref() {
            Ok("msgpack") => Ok(Self::Msgpack),
            Ok("postcard") => Ok(Self::Postcard),
            Ok("json") => Ok(Self::Json),
            Ok("writable") => Ok(Self::Writable),
            Ok("protobuf") => Ok(Self::Protobuf),
            _ => Err(syn::Error::new(
                span,
                "expected `msgpack`, `postcard`, `json`, `writable` or `protobuf`, without quotes",
            )),
        }
    }

    /// Its type in `hrpc::engine`.
    pub(super) fn marker(self) -> Ident {
        let name = match self {
            Self::Msgpack => "Msgpack",
            Self::Postcard => "Postcard",
            Self::Json => "Json",
            Self::Writable => "Writable",
            Self::Protobuf => "Protobuf",
        };
        Ident::new(name, Span::call_site())
    }

    pub(super) fn is_java(self) -> bool {
        matches!(self, Self::Writable | Self::Protobuf)
    }
}

impl MethodOptions {
    /// Reads every `#[rpc(…)]`, and removes it from `attrs`.
    pub(super) fn take(attrs: &mut Vec<Attribute>, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        for attr in take_rpc(attrs) {
            errors.keep(attr.parse_nested_meta(|meta| match key(&meta).as_str() {
                "name" => set_once(&meta, &mut options.name, wire_name(&meta)?),
                "idempotent" => set_flag(&meta, &mut options.idempotent),
                "read_only" => set_flag(&meta, &mut options.read_only),
                "at_most_once" => set_flag(&meta, &mut options.at_most_once),
                "cancel" => set_flag(&meta, &mut options.cancel),
                _ => Err(meta.error(
                    "unknown option; a method takes `name`, `idempotent`, `read_only`, `at_most_once` and `cancel`",
                )),
            }));
        }
        options
    }
}

/// Removes every `#[rpc(…)]` from `attrs`.
pub(super) fn take_rpc(attrs: &mut Vec<Attribute>) -> Vec<Attribute> {
    attrs.extract_if(.., |attr| attr.path().is_ident("rpc")).collect()
}

fn parse_version(meta: &ParseNestedMeta<'_>) -> syn::Result<Expr> {
    match meta.value()?.parse()? {
        Expr::Lit(ExprLit { lit, .. }) if !matches!(&lit, Lit::Int(int) if int.base10_parse::<i64>().is_ok()) => {
            Err(syn::Error::new_spanned(lit, "a version is an integer that fits an `i64`, or a constant"))
        }
        version => Ok(version),
    }
}
