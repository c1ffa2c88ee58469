//! The macros of `hadoop-rpc`. Depend on that package instead.

mod attr;
mod exception;
mod protocol;
mod report;
mod ty;
mod writable;

use proc_macro::TokenStream;

/// Makes a trait callable over the network.
///
/// ```
/// #[hrpc::protocol(version = 1)]
/// pub trait Math {
///     #[rpc(idempotent)]
///     async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
/// }
/// ```
///
/// This also declares `MathClient`, which is `Proxy<dyn Math>`, and `MathServer`, which is `Service<dyn Math>`.
/// The proxy implements the trait, as does `Arc<T>` for any `T: Math`. Your own impls take `#[hrpc::async_trait]`.
///
/// A method takes `&self`, and returns a `Result` whose error is an `Exception`. It may borrow its arguments, and
/// may have a default body, which runs on the server. A plain `fn` blocks its caller, and runs on a handler thread.
/// The trait may be generic, and may extend protocols of the same engine.
///
/// | On the trait | Meaning |
/// |---|---|
/// | `version = N` | required; an integer or a constant |
/// | `name = "…"` | the name on the wire; by default the trait's own |
/// | `engine = …` | how values are written: `msgpack` (the default), `postcard`, `json` (a feature), `writable` or `protobuf` |
/// | `crate = path` | for a renamed or re-exported dependency |
///
/// | On a method, in `#[rpc(…)]` | Meaning |
/// |---|---|
/// | `name = "…"` | the name on the wire; under `writable`, methods that share one are overloads |
/// | `idempotent` | safe to send again when its fate is unknown |
/// | `read_only` | `idempotent`, and an observer may answer it |
/// | `at_most_once` | sent again only for the server to answer from its retry cache |
/// | `cancel` | the handler is dropped when its caller gives up or its deadline passes |
#[proc_macro_attribute]
pub fn protocol(options: TokenStream, item: TokenStream) -> TokenStream {
    protocol::expand(options.into(), item.into()).into()
}

/// Lets a remote method return an error enum of your own, which must implement `Display`.
///
/// ```
/// #[derive(Debug, thiserror::Error, hrpc::Exception)]
/// pub enum BankError {
///     #[error("{missing} short")]
///     InsufficientFunds { missing: u64 },
///     #[error("no account {0}")]
///     #[exception(class = "java.io.FileNotFoundException")]
///     NoAccount(String),
///     #[error(transparent)]
///     Rpc(#[from] hrpc::Error),
/// }
/// ```
///
/// The variant that holds an `hrpc::Error` takes every failure that fits no other. Under `msgpack` and `postcard`
/// the others arrive whole, and their fields need serde. Under `writable` and `protobuf` only a class and a message
/// travel, which rebuild a variant that has that `class` and either one `String` or no fields.
///
/// | In `#[exception(…)]` | On | Meaning |
/// |---|---|---|
/// | `class = "…"` | a variant | its Java class; by default `java.io.IOException` |
/// | `fallback` | a variant | takes the other failures, if its field is not spelt `hrpc::Error`; any `Exception` will do |
/// | `opaque` | a variant | its fields need no serde, and the caller gets its text in the fallback |
/// | `crate = path` | the enum | for a renamed or re-exported dependency |
#[proc_macro_derive(Exception, attributes(exception))]
pub fn derive_exception(input: TokenStream) -> TokenStream {
    exception::expand(&syn::parse_macro_input!(input)).into()
}

/// Implements `Writable` for a struct, a Java enum or a family of subclasses.
///
/// | On the type, in `#[writable(…)]` | Meaning |
/// |---|---|
/// | `class = "…"` | the Java class of a struct, or the one that an enum's variants are subclasses of |
/// | `enum = "…"` | a Java enum; `DarkGreen` is `DARK_GREEN`, unless the variant has `name = "…"` |
/// | `generic` | with `class`: a `GenericWritable`, whose variants are its types in order |
/// | `crate = path` | for a renamed or re-exported dependency |
///
/// A variant of a family has a `class = "…"` and fields, or holds just one Writable.
///
/// Fields are written in order. A primitive or a Writable needs no option, and a `Vec` is a count and
/// then its elements, to which an encoding applies. A pair is its two halves, so a map is a `Vec<(K, V)>`.
///
/// | On a field | Meaning |
/// |---|---|
/// | `text`, `utf8`, `java_utf`, `string` | a `String` as `Text`, `UTF8`, `writeUTF` or `WritableUtils.writeString` |
/// | `vint`, `vlong` | an `i32` or an `i64` of variable length |
/// | `object` | an `ObjectWritable`: any type that a method can return, class name included |
/// | `count = i8`, `i16`, `i32`, `vint` | how the length of a `Vec` is written; by default `i32` |
/// | `optional` | an `Option`, as a boolean and then the value |
/// | `two_d` | a `Vec<Vec<T>>` as `TwoDArrayWritable` |
/// | `with = module` | by the module's `write(&T, &mut Writer)` and `read(&mut Reader)` |
/// | `skip` | not sent, and read as its `Default` |
#[proc_macro_derive(Writable, attributes(writable))]
pub fn derive_writable(input: TokenStream) -> TokenStream {
    writable::derive(&syn::parse_macro_input!(input)).into()
}
