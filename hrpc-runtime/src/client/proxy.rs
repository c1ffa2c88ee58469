//! The typed face of a `Stub`, and what the methods that `#[protocol]` writes for it call.

use std::convert::identity;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hrpc_core::glue::{Call, Calling};
use hrpc_core::protocol::Protocol;
use hrpc_core::reader::Reader;
use hrpc_core::table::{MethodId, Table};
use hrpc_core::writer::Writer;
use hrpc_core::{Error, Result};

use super::Client;
use super::stub::{Reply, Stub};
use super::unframed::Decoder;
use crate::blocking::block_on_call;
use crate::transport::Address;

/// A remote implementation of protocol `P`: Java's dynamic proxy. `MathClient` is `Proxy<dyn Math>`.
///
/// It implements the protocol's trait, is cheap to clone, and reconnects by itself. Its own operations
/// are associated functions, so that they cannot hide a remote method.
///
/// Dropping a call's future frees what it held. The server still runs the call to its end if it has
/// started, unless the method is marked `cancel`.
pub struct Proxy<P: ?Sized> {
    stub: Arc<Stub>,
    protocol: PhantomData<fn(&P)>,
}

impl<P: Protocol + ?Sized> Proxy<P> {
    /// Connects with a default [`Client`] of its own, and checks the server's version.
    pub async fn connect(address: impl Into<Address>) -> Result<Self> {
        Client::new().proxy(address).await
    }
}

/// Not an associated function: even a private one would hide a protocol's method in `MathClient::name(..)`.
pub(super) fn proxy_of<P: ?Sized>(stub: Stub) -> Proxy<P> {
    Proxy { stub: Arc::new(stub), protocol: PhantomData }
}

/// A call of `method`, whose arguments `encode` writes.
#[inline]
pub fn prepare<'a, 'e, P: ?Sized>(
    proxy: &'a Proxy<P>,
    method: MethodId,
    encode: &'e dyn Fn(&mut Writer) -> Result<()>,
) -> impl Call<'a> + use<'a, 'e, P> {
    Prepared { stub: &proxy.stub, method, encode }
}

struct Prepared<'a, 'e> {
    stub: &'a Stub,
    method: MethodId,
    encode: &'e dyn Fn(&mut Writer) -> Result<()>,
}

impl<'a> Call<'a> for Prepared<'a, '_> {
    fn start<T: Send + 'static, X: 'a>(
        self,
        read: fn(&mut Reader) -> Result<T>,
        convert: fn(Error) -> X,
    ) -> Calling<'a, Result<T, X>> {
        Box::pin(invoke(self.stub, self.method, self.encode, read, convert))
    }

    fn wait<T: Send + 'static>(self, read: fn(&mut Reader) -> Result<T>) -> Result<T> {
        block_on_call(invoke(self.stub, self.method, self.encode, read, identity))
    }
}

/// For the `hrpc` command, which learns its types as it runs: calls the first method of `table`.
pub async fn call_dynamic<T: Send + 'static>(
    client: &Client,
    address: &Address,
    table: Table,
    encode: &dyn Fn(&mut Writer) -> Result<()>,
    decode: impl Fn(&mut Reader) -> Result<T> + Clone + Send + Sync + 'static,
) -> Result<T> {
    let method = table.methods[0].id;
    invoke(&client.stub(address.clone(), table), method, encode, decode, identity).await
}

/// Compiled once for each result type, so it holds as little as it can.
#[inline]
fn invoke<'a, T: Send + 'static, X, D: Fn(&mut Reader) -> Result<T> + Clone + Send + Sync + 'static>(
    stub: &'a Stub,
    method: MethodId,
    encode: &dyn Fn(&mut Writer) -> Result<()>,
    decode: D,
    convert: fn(Error) -> X,
) -> impl Future<Output = Result<T, X>> + Send + use<'a, T, X, D> {
    let decoder = || -> Decoder {
        let decode = decode.clone();
        Arc::new(move |reader| Ok(Box::new(decode(reader)?)))
    };
    let encoded = stub.encode(method, encode, &decoder);
    async move {
        match stub.call(encoded).await.map_err(convert)? {
            Reply::Encoded(response) => decode(&mut stub.reader(response)).map_err(unreadable).map_err(convert),
            Reply::Decoded(value) => Ok(*value.downcast().expect("the call's own decoder made the value")),
        }
    }
}

fn unreadable(error: Error) -> Error {
    error.context("cannot read the reply").with_may_have_run(true).out_of_call()
}

impl<P: ?Sized> Clone for Proxy<P> {
    fn clone(&self) -> Self {
        Self { stub: self.stub.clone(), protocol: PhantomData }
    }
}

impl<P: ?Sized> fmt::Debug for Proxy<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("protocol", &self.stub.table.name).field("address", &self.stub.address).finish()
    }
}
