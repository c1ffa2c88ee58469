//! The rules that a protocol must keep, each with its message.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{
    FnArg, GenericParam, ItemTrait, ReceiverKind, ReturnType, Safety, Signature, TraitItem, TraitItemFn, Type,
    TypeParamBound, TypeReference,
};

use super::ast::Method;
use super::attr::{Engine, MethodOptions, take_rpc};
use super::borrow::Borrow;
use crate::report::Errors;
use crate::ty::bare;

/// Well-known supertraits that rule out `dyn Trait`.
const NOT_DYN: [&str; 8] = ["Clone", "Copy", "Default", "Eq", "Hash", "Ord", "PartialEq", "Sized"];

/// Checks all but the methods, and says whether the trait can stand behind `dyn`.
pub(super) fn check_trait(item: &mut ItemTrait, errors: &mut Errors) -> bool {
    for attr in take_rpc(&mut item.attrs) {
        errors.add(attr, "`#[rpc]` goes on a method; the trait's options go in `#[protocol(…)]`");
    }
    item.supertraits = std::mem::take(&mut item.supertraits)
        .into_iter()
        .filter(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return true };
            let name = bound.path.segments.last().and_then(|last| NOT_DYN.iter().find(|name| last.ident == name));
            if let Some(name) = name {
                errors
                    .add(bound, format!("a protocol is used as `dyn Trait`, so it cannot require `{name}`; remove it"));
            }
            name.is_none()
        })
        .collect();
    if item.items.iter().any(|member| matches!(member, TraitItem::Fn(method) if is_desugared(&method.sig))) {
        errors.add(&item.ident, "`#[protocol]` does the work of `#[async_trait]`; remove that from this trait");
    }

    let before = errors.count();
    if let Some(unsafety) = item.unsafety {
        errors.add(unsafety, "a protocol cannot be `unsafe`, as nothing holds a peer to its contract");
    }
    for parameter in item.generics.lifetimes() {
        errors.add(parameter, "a protocol cannot have a lifetime; borrow in the parameters of its methods instead");
    }
    for member in &item.items {
        match member {
            TraitItem::Fn(_) => {}
            TraitItem::Type(member) => {
                errors.add(member, "a protocol cannot have an associated type; give the trait a type parameter");
            }
            TraitItem::Const(member) => {
                errors.add(member, "a protocol cannot have a constant; move it out of the trait")
            }
            _ => errors.add(member, "a protocol holds only methods, written out; a macro may generate the whole trait"),
        }
    }
    errors.count() == before
}

/// Says whether glue can be generated for the method.
pub(super) fn check_method(
    method: &mut TraitItemFn,
    options: &MethodOptions,
    engine: Option<Engine>,
    errors: &mut Errors,
) -> bool {
    let sig = &mut method.sig;
    if let (Some(_), Some(second)) = (&options.idempotent, &options.at_most_once) {
        errors.add(second, "a method is either `idempotent` or `at_most_once`; keep one");
    }
    if let (Some(_), Some(second)) = (&options.read_only, &options.at_most_once) {
        errors.add(second, "a `read_only` method can always be sent again; remove `at_most_once`");
    }
    if let (Some(cancel), None) = (&options.cancel, sig.asyncness) {
        errors.add(cancel, "a plain `fn` cannot be stopped once it runs; make it `async` or remove `cancel`");
    }
    for input in &mut sig.inputs {
        let FnArg::Typed(parameter) = input else { continue };
        for attr in take_rpc(&mut parameter.attrs) {
            errors.add(attr, "`#[rpc]` goes on a method, not on a parameter");
        }
    }
    if is_desugared(sig) {
        return false;
    }

    let before = errors.count();
    check_qualifiers(sig, errors);
    check_receiver(sig, errors);
    check_generics(sig, errors);
    let mut count = 0;
    for input in &sig.inputs {
        let FnArg::Typed(parameter) = input else { continue };
        check_parameter(&parameter.ty, errors);
        count += 1;
    }
    if engine == Some(Engine::Protobuf) && count != 1 {
        errors.add(&sig.inputs, "with `engine = protobuf` a method takes exactly one message");
    }
    check_result(sig, errors);
    errors.count() == before
}

/// Refuses the clashes that show in the trait's own text. `Table::check` finds the rest.
pub(super) fn check_wire_names(methods: &[Method], engine: Option<Engine>, errors: &mut Errors) {
    let types = |method: &Method| -> Vec<_> {
        method.parameters.iter().map(|parameter| parameter.ty.to_token_stream().to_string()).collect()
    };
    let overloads = engine == Some(Engine::Writable);
    for (index, method) in methods.iter().enumerate() {
        let clashes =
            |other: &&Method| other.wire_name == method.wire_name && (!overloads || types(other) == types(method));
        let Some(other) = methods[..index].iter().find(clashes) else { continue };
        let (name, other) = (&method.wire_name, &other.item.sig.ident);
        let rule =
            if overloads { "overloads must differ in their parameters" } else { "only `writable` has overloads" };
        let message = format!("the method `{other}` already has the wire name `{name}`, and {rule}; rename one");
        match &method.options.name {
            Some(name) => errors.add(name, message),
            None => errors.add(&method.item.sig.ident, message),
        }
    }
}

/// Whether the compiler accepts the method in a trait that is used as `dyn Trait`.
pub(super) fn is_dyn_callable(sig: &Signature) -> bool {
    let mut found = Findings::default();
    found.visit_signature(sig);
    sig.receiver().is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(..)))
        && sig.generics.params.iter().all(|parameter| matches!(parameter, GenericParam::Lifetime(_)))
        && (found.abstract_type.is_none() || is_desugared(sig))
}

fn is_desugared(sig: &Signature) -> bool {
    sig.generics.lifetimes().any(|parameter| parameter.lifetime.ident == "async_trait")
}

fn check_qualifiers(sig: &Signature, errors: &mut Errors) {
    if let Safety::Unsafe(token) = sig.safety {
        errors.add(token, "a remote method cannot be `unsafe`, as nothing holds a peer to its contract");
    }
    if let Some(abi) = &sig.abi {
        errors.add(abi, "a remote method cannot be `extern`; remove it");
    }
}

fn check_receiver(sig: &Signature, errors: &mut Errors) {
    let Some(receiver) = sig.receiver() else {
        return errors.add(&sig.ident, "a remote method takes `&self` first; add it");
    };
    match &receiver.kind {
        ReceiverKind::Reference(_, _, None) => {}
        ReceiverKind::Reference(..) => errors.add(
            receiver,
            "a remote method cannot take `&mut self`; take `&self` and keep mutable state behind a lock",
        ),
        _ => errors.add(receiver, "a remote method shares its receiver with other calls; take `&self`"),
    }
}

fn check_generics(sig: &Signature, errors: &mut Errors) {
    match sig.generics.params.iter().find(|parameter| !matches!(parameter, GenericParam::Lifetime(_))) {
        Some(parameter) => errors.add(parameter, "a remote method cannot be generic; put the parameter on the trait"),
        None => {
            if let Some(clause) = sig.generics.where_clause.as_ref().filter(|clause| !clause.predicates.is_empty()) {
                errors.add(clause, "a remote method cannot have a `where` clause; put the bound on the trait");
            }
        }
    }
}

fn check_parameter(ty: &Type, errors: &mut Errors) {
    let found = Findings::in_type(ty);
    if let Some(reference) = found.references.iter().find(|reference| reference.mutability.is_some()) {
        errors.add(reference, "changes to an argument do not travel back; take it by value and return it");
    } else if let Some(reference) = found.references.iter().find(|reference| is_static(reference)) {
        errors.add(reference, "an argument lives only as long as its call; remove `'static`");
    } else if let Some(reference) = Findings::in_type(Borrow::of(ty).innermost()).references.first() {
        errors.add(reference, "a parameter can borrow only as `&T`, `Option<&T>` or `&[&T]`; use an owned type here");
    } else {
        found.refuse_abstract(errors);
    }
}

fn check_result(sig: &Signature, errors: &mut Errors) {
    let rule = "a remote call can fail, so the method must return a `Result`";
    let ReturnType::Type(_, ty) = &sig.output else {
        return errors.add(&sig.ident, format!("{rule}; add `-> hrpc::Result<()>`"));
    };
    let found = Findings::in_type(ty);
    if let Some(reference) = found.references.first() {
        errors.add(reference, "a result cannot borrow from the server; return an owned type");
    } else if matches!(bare(ty), Type::ImplTrait(_)) && !is_impl_stream(bare(ty)) {
        errors.add(ty, format!("{rule}; write `async fn` and `-> hrpc::Result<T>`"));
    } else {
        found.refuse_abstract(errors);
    }
}

fn is_impl_stream(ty: &Type) -> bool {
    let is_stream = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(bound) if bound.path.segments.last().is_some_and(|last| last.ident == "Stream"));
    matches!(ty, Type::ImplTrait(ty) if ty.bounds.iter().any(is_stream))
}

fn is_static(reference: &TypeReference) -> bool {
    reference.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static")
}

/// The parts of a type that a peer could not rebuild.
#[derive(Default)]
struct Findings<'a> {
    references: Vec<&'a TypeReference>,
    /// The first `impl Trait` or `Self`.
    abstract_type: Option<&'a Type>,
}

impl<'a> Findings<'a> {
    fn in_type(ty: &'a Type) -> Self {
        let mut found = Self::default();
        found.visit_type(ty);
        found
    }

    fn refuse_abstract(&self, errors: &mut Errors) {
        if let Some(ty) = self.abstract_type {
            let way_out = if is_impl_stream(ty) { "write `hrpc::Streaming<T>`" } else { "name a concrete one" };
            errors.add(ty, format!("both sides must know the type of a value; {way_out}"));
        }
    }
}

impl<'a> Visit<'a> for Findings<'a> {
    fn visit_type(&mut self, ty: &'a Type) {
        match ty {
            Type::Reference(reference) => self.references.push(reference),
            Type::ImplTrait(_) => return self.abstract_type = self.abstract_type.or(Some(ty)),
            Type::Path(path) if path.path.segments.first().is_some_and(|first| first.ident == "Self") => {
                self.abstract_type = self.abstract_type.or(Some(ty));
            }
            _ => {}
        }
        visit::visit_type(self, ty);
    }
}
