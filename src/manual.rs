//! The manual, one topic a page. Start with the [`tutorial`].
//!
//! # Between Rust programs
//!
//! | To | Read |
//! |---|---|
//! | begin | [`tutorial`] |
//! | write a service | [`protocols`], [`streams`], [`evolving`], [`middleware`] |
//! | make it reliable | [`failures`], [`limits`], [`sharing`], [`shutdown`], [`servers`] |
//! | deploy it | [`transports`], [`tls`], [`operating`] |
//! | call it from outside Rust | [`cli`], [`http`] |
//! | look inside | [`performance`], [`native`] |
//!
//! # With Hadoop and HBase
//!
//! | To | Read |
//! |---|---|
//! | begin | [`dialects`], [`import`] |
//! | talk to Hadoop 2 and 3 | [`hadoop3`], [`configuration`], [`yarn`], [`protobuf`] |
//! | talk to HBase 2 | [`hbase`] |
//! | use tokens, Kerberos and ACLs, between Rust programs too | [`security`], [`access`] |
//! | talk to older releases | [`hadoop`], [`writables`], [`hbase0`] |

/// Makes a module of each page in `docs/`, and so a doctest of each snippet.
macro_rules! pages {
    ($($page:ident)*) => {
        // A page defines its links as files. The first definition counts, so here they lead to modules.
        macro_rules! links {
            () => { concat!($("[", stringify!($page), "]: crate::manual::", stringify!($page), "\n",)*) };
        }
        $(
            #[doc = concat!(links!(), "\n", include_str!(concat!("../docs/", stringify!($page), ".md")))]
            pub mod $page {}
        )*
    };
}

pages! {
    tutorial protocols streams evolving middleware failures limits sharing shutdown servers transports tls operating
    cli http performance native
    dialects import hadoop3 configuration yarn protobuf hbase security access hadoop writables hbase0
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

/// Follows the tutorial as a reader would: writes its files, applies its changes, and runs its commands.
///
/// ```
/// use std::io::{BufRead, BufReader};
/// use std::process::{Child, Command, Stdio};
/// use std::{env, fs, net::TcpListener, path::Path};
///
/// struct Running(Child);
///
/// impl Drop for Running {
///     fn drop(&mut self) {
///         let _ = (self.0.kill(), self.0.wait());
///     }
/// }
///
/// /// The lines of a hunk as they stand before or after it: all but those that start with `other_side`.
/// fn side(hunk: &str, other_side: char) -> String {
///     hunk.lines().filter(|line| !line.starts_with(other_side)).map(|line| format!("{}\n", &line[1..])).collect()
/// }
///
/// let root = Path::new(env!("CARGO_MANIFEST_DIR"));
/// let work = root.join(env::var("CARGO_TARGET_DIR").unwrap_or("target".into())).join("tutorial");
/// let shop = work.join("shop");
/// let _ = fs::remove_dir_all(&shop);
/// fs::create_dir_all(&shop)?;
/// fs::copy(root.join("Cargo.lock"), shop.join("Cargo.lock"))?;
///
/// let free_address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
/// let page = fs::read_to_string(root.join("docs/tutorial.md"))?.replace("127.0.0.1:9000", &free_address);
/// let page = page.replace(r#""../../hrpc""#, &format!("{root:?}")).replace(r#""../hrpc""#, &format!("{root:?}"));
///
/// let mut server = None;
/// for block in page.split("```").skip(1).step_by(2) {
///     let (language, text) = block.split_once('\n').unwrap();
///     if language != "console" {
///         let (heading, rest) = text.split_once('\n').unwrap();
///         let file = shop.join(heading.trim_start_matches([' ', '/', '#']));
///         let mut content = if language == "diff" { fs::read_to_string(&file)? } else { rest.to_owned() };
///         for hunk in rest.split("@@\n").filter(|_| language == "diff") {
///             assert_eq!(content.matches(&side(hunk, '+')).count(), 1, "{hunk}");
///             content = content.replace(&side(hunk, '+'), &side(hunk, '-'));
///         }
///         fs::create_dir_all(file.parent().unwrap())?;
///         fs::write(file, content)?;
///         continue;
///     }
///     for (arguments, expected) in text.split("$ cargo ").skip(1).map(|step| step.split_once('\n').unwrap()) {
///         let mut cargo = Command::new(env!("CARGO"));
///         cargo.args(arguments.split(' ')).current_dir(&shop);
///         cargo.env("CARGO_TARGET_DIR", work.join("target")).env("CARGO_PROFILE_DEV_DEBUG", "false");
///         let mut printed = String::new();
///         if arguments.ends_with("server") {
///             drop(server.take());
///             let Running(child) = server.insert(Running(cargo.stdout(Stdio::piped()).spawn()?));
///             BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut printed)?;
///         } else {
///             let output = cargo.output()?;
///             printed = String::from_utf8([output.stdout, output.stderr].concat())?;
///         }
///         assert!(printed.contains(expected.trim_end()), "cargo {arguments}\n{printed}\nlacks\n{expected}");
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[cfg(doctest)]
mod following_the_tutorial {}
