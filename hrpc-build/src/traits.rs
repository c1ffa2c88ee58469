//! Writes a `#[protocol]` trait for each service.

use std::collections::HashSet;

use prost_build::{Method, Service, ServiceGenerator};

use crate::protocol::{Mark, Protocol};

pub(crate) struct Traits {
    pub protocols: Vec<Protocol>,
    pub blocking: bool,
}

impl ServiceGenerator for Traits {
    fn generate(&mut self, service: Service, code: &mut String) {
        let is_it =
            |it: &&Protocol| it.service.package_name() == service.package && it.service.name() == service.proto_name;
        let Some(protocol) = self.protocols.iter().find(is_it) else { return };
        let name = protocol.name();
        let version = protocol.stored.version.unwrap_or(1);

        service.comments.append_with_indent(0, code);
        for paragraph in summary(protocol) {
            *code += &format!("#[doc = \"\"] #[doc = {:?}]\n", format!(" {paragraph}"));
        }
        *code += &format!("#[::hrpc::protocol(version = {version}, engine = protobuf, name = {name:?})]\n");
        *code += &format!("pub trait {} {{\n", protocol.trait_name);
        let mut taken = HashSet::new();
        for method in &service.methods {
            // Two names on the wire may differ only in their case.
            let mut rust_name = method.name.clone();
            while !taken.insert(rust_name.clone()) {
                rust_name.push('_');
            }
            method.comments.append_with_indent(1, code);
            *code += &self.method(method, &rust_name, protocol);
        }
        *code += "}\n";
    }
}

impl Traits {
    /// The default body is what lets a server implement only some methods.
    fn method(&self, method: &Method, rust_name: &str, protocol: &Protocol) -> String {
        let Method { proto_name, input_type, output_type, .. } = method;
        let mark = match protocol.marks[proto_name] {
            Some(Mark::Idempotent) => ", idempotent",
            Some(Mark::AtMostOnce) => ", at_most_once",
            Some(Mark::ReadOnly) => ", read_only",
            None => "",
        };
        let [input_type, output_type] = [input_type, output_type]
            .map(|message| if protocol.has_cells { format!("::hrpc::WithCells<{message}>") } else { message.clone() });
        let deprecated = if method.options.deprecated() { "#[deprecated]" } else { "" };
        let asyncness = if self.blocking { "" } else { "async" };
        let unknown = format!("protocol {} has no method {proto_name}", protocol.name());
        format!(
            "{deprecated} #[rpc(name = {proto_name:?}{mark})]
            {asyncness} fn {rust_name}(&self, request: {input_type}) -> ::hrpc::Result<{output_type}> {{
                let _ = request;
                ::core::result::Result::Err(::hrpc::Error::unknown_method({unknown:?}))
            }}\n"
        )
    }
}

/// What a user needs to know to make a client.
fn summary(protocol: &Protocol) -> Vec<String> {
    let stored = &protocol.stored;
    let mut paragraphs = vec![format!("The protocol `{}`.", protocol.name())];
    if stored.dialect() == "hbase-2" {
        paragraphs.push("Call it with `Dialect::HBASE_2`.".to_owned());
    }
    if !stored.server_principal_keys.is_empty() {
        paragraphs.push(format!("Its server's principal is in `{}`.", stored.server_principal_keys.join("` or `")));
    }
    paragraphs.extend(stored.token_kind.iter().map(|kind| format!("It takes tokens of the kind `{kind}`.")));
    paragraphs
}
