//! What a user's rustdoc says beyond the user's own words: signatures as written, marks, and how to start.
//!
//! Examples are fenced as `text`, since any other fence would become a doctest of the user's crate.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Meta, parse_quote};

use crate::protocol::ast::{Method, Protocol};

pub(super) fn of_trait(protocol: &Protocol) -> Vec<Attribute> {
    let (name, options) = (protocol.item.ident.unraw(), &protocol.options);
    let version = written(options.version.to_token_stream());
    let engine = options.engine.map(|engine| engine.marker().to_string().to_lowercase()).unwrap_or_default();
    let text = format!(
        "# Protocol\n\n\
         `{}`, version `{version}`, engine `{engine}`. Call it with a [`{name}Client`](type@{name}Client), and serve \
         it with a [`{name}Server`](type@{name}Server). An impl takes `#[hrpc::async_trait]`, and writes each method \
         as the method's docs show it.",
        protocol.wire_name()
    );
    appended(&protocol.item.attrs, &text)
}

pub(super) fn of_method(method: &Method) -> Vec<Attribute> {
    let mut text = format!("# Signature\n\n```text\n{}\n```\n", written(method.item.sig.to_token_stream()));
    let options = &method.options;
    let marks = [
        (options.idempotent.is_some(), "`idempotent`: it may be sent again when its fate is unknown."),
        (options.read_only.is_some(), "`read_only`: it may be sent again, and an observer may answer it."),
        (options.at_most_once.is_some(), "`at_most_once`: a repeat is answered from the server's retry cache."),
        (options.cancel.is_some(), "`cancel`: its handler is dropped when the caller gives up."),
        (method.is_blocking(), "It blocks its caller, and runs on a thread of the server's."),
    ];
    text.extend(marks.iter().filter(|(is_set, _)| *is_set).map(|(_, meaning)| format!("\n- {meaning}")));
    if method.item.sig.ident.unraw() != method.wire_name {
        text += &format!("\n- Its name on the wire is `{}`.", method.wire_name);
    }
    appended(&method.item.attrs, &text)
}

pub(super) fn of_client(protocol: &Protocol) -> String {
    let name = protocol.item.ident.unraw();
    let first = protocol.methods.first().map_or_else(String::new, |method| {
        let arguments = Vec::from_iter(method.parameters.iter().map(|parameter| &*parameter.name)).join(", ");
        let wait = if method.is_blocking() { "" } else { ".await" };
        format!("client.{}({arguments}){wait}?;\n", method.item.sig.ident)
    });
    format!(
        "Calls a [`{name}`](trait@{name}) that runs on a server.\n\n\
         Its methods are the trait's, so import the trait too. It is cheap to clone, and reconnects by itself.\n\n\
         ```text\n\
         let client = {name}Client::connect(\"127.0.0.1:9000\").await?;\n\
         {first}\n\
         // Or, with settings:\n\
         let client: {name}Client = hrpc::Client::builder().timeout(limit).build().proxy(\"127.0.0.1:9000\").await?;\n\
         ```"
    )
}

pub(super) fn of_server(protocol: &Protocol) -> String {
    let name = protocol.item.ident.unraw();
    format!(
        "Wraps a [`{name}`](trait@{name}) for a server to serve.\n\n\
         ```text\n\
         #[hrpc::async_trait]\n\
         impl {name} for My{name} {{ /* the methods */ }}\n\n\
         let service = {name}Server::new(My{name});\n\
         let server = hrpc::Server::builder().serve(service).bind(\"127.0.0.1:9000\").await?;\n\
         server.wait().await;\n\
         ```"
    )
}

/// `text`, as docs that follow those in `attrs`.
fn appended(attrs: &[Attribute], text: &str) -> Vec<Attribute> {
    // Indented as `///` lines are, because rustdoc takes the least indentation off them all.
    let text: String = text.lines().flat_map(|line| ["\n ", line]).collect();
    let has_docs = attrs.iter().any(|attr| matches!(&attr.meta, Meta::NameValue(doc) if doc.path.is_ident("doc")));
    // Only rustdoc may see them on an item without docs, or `missing_docs` would no longer find that item.
    let docs = [quote!(doc = ""), quote!(doc = #text)].into_iter();
    docs.map(|doc| if has_docs { parse_quote!(#[#doc]) } else { parse_quote!(#[cfg_attr(doc, #doc)]) }).collect()
}

/// A signature or a constant, spaced as people write it.
fn written(tokens: TokenStream) -> String {
    let mut text = String::new();
    for token in tokens {
        let is_word = matches!(token, TokenTree::Ident(_) | TokenTree::Literal(_));
        let follows_word = text.ends_with(|last: char| last.is_alphanumeric() || last == '_' || last == ')');
        let last_word = text.rsplit(['&', ' ', '(', '<']).next().unwrap_or_default();
        let follows_prefix = follows_word && (last_word == "mut" || last_word.starts_with('\''));
        if (is_word && follows_word) || (follows_prefix && !matches!(token, TokenTree::Punct(_))) {
            text.push(' ');
        }
        match token {
            TokenTree::Group(group) => {
                let inner = written(group.stream());
                // A lone comma makes a tuple. Any other that ends a list is the formatter's.
                let inner = if inner.contains(": ") { inner.trim_end_matches(", ") } else { inner.trim_end() };
                text += &match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inner})"),
                    Delimiter::Bracket => format!("[{inner}]"),
                    Delimiter::Brace => format!("{{ {inner} }}"),
                    Delimiter::None => inner.to_owned(),
                };
            }
            TokenTree::Punct(mark) => match mark.as_char() {
                '-' if mark.spacing() == Spacing::Joint => text += " -",
                '>' if text.ends_with(" -") => text += "> ",
                ':' if mark.spacing() == Spacing::Alone && !text.ends_with(':') => text += ": ",
                mark @ (',' | ';') => text.extend([mark, ' ']),
                mark @ ('+' | '=') => text.extend([' ', mark, ' ']),
                mark => text.push(mark),
            },
            word => text += &word.to_string(),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_name_the_version_the_marks_and_how_to_start() {
        let item = quote!(
            trait Jobs {
                #[rpc(idempotent)]
                async fn take(&self, id: u64) -> hrpc::Result<()>;
            }
        );
        let expansion = crate::protocol::expand(quote!(version = 3), item).to_string();
        for words in
            ["version `3`", "async fn take(&self, id: u64)", "`idempotent`", "client.take(id)", "JobsServer::new"]
        {
            assert!(expansion.contains(words), "{words}");
        }
        assert!(!expansion.contains("`cancel`"));
    }

    #[test]
    fn a_signature_reads_as_it_was_written() {
        for signature in [
            "async fn add(&self, a: f64, b: &str) -> hrpc::Result<Vec<(u8, String)>>",
            "fn get<'a>(&'a self, keys: &'a [&'a str], id: [u8; 16], one: (u8,)) -> Result<(), ::std::io::Error>",
        ] {
            assert_eq!(written(syn::parse_str::<syn::Signature>(signature).unwrap().to_token_stream()), signature);
        }
    }
}
