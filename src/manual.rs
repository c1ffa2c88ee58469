//! The manual, one topic a page. Start with [`protocols`].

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
    access cli configuration evolving failures hadoop hadoop3 hbase hbase0 http import middleware native operating performance protobuf
    protocols security servers sharing streams writables yarn
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
