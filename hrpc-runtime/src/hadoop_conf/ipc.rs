//! The `ipc.*` keys and the calling user, which hold for a client of any Hadoop service.

use std::time::Duration;

use hrpc_core::Result;
use hrpc_core::user::User;

use super::{HadoopConf, value};
use crate::client::identity::login_user;
use crate::client::{ClientBuilder, RetryPolicy};

const PING_INTERVAL: &str = "ipc.ping.interval";

impl HadoopConf {
    /// A builder with the `ipc.*` keys applied, for any Hadoop service. Where a key is unset, hrpc's default stays.
    ///
    /// For HDFS use [`namenode`](Self::namenode), which starts from this. For another service of a secure cluster,
    /// give the builder [`credentials`](Self::credentials) with that service's principal or tokens.
    pub fn client_builder(&self) -> Result<ClientBuilder> {
        let mut builder = ClientBuilder::default();
        if let Some(name) = self.proxy_user() {
            builder = builder.user(User::new(name).via(login_user()?.name()));
        }
        if self.is_secure()? {
            builder = builder.credentials(self.credentials()?);
        }
        if let Some(timeout) = self.call_timeout()? {
            builder = builder.timeout(timeout);
        }
        if let Some(timeout) = self.time_limit("ipc.client.connect.timeout")? {
            builder = builder.connect_timeout(timeout);
        }
        if let Some(idle) = self.millis("ipc.client.connection.maxidletime")? {
            builder = builder.idle_timeout(idle);
        }
        if !self.pings()? {
            builder = builder.ping_interval(Duration::MAX);
        } else if let Some(interval) = self.time_limit(PING_INTERVAL)? {
            builder = builder.ping_interval(interval);
        }
        if let Some(bytes) = self.get_int("ipc.maximum.response.length")? {
            // Hadoop's "no limit" is still bound by the signed length of a frame.
            builder =
                builder.max_frame_size(i32::try_from(bytes).ok().filter(|&it| it > 0).unwrap_or(i32::MAX) as usize);
        }
        // As a policy, since `connect_retries` would be repeated by the default one.
        let retries = self.count("ipc.client.connect.max.retries")?;
        if retries.is_some() || self.connect_pause()?.is_some() {
            let pause = self.connect_pause()?.unwrap_or(Duration::from_secs(1));
            builder = builder.retry(RetryPolicy::fixed(retries.unwrap_or(10), pause));
        }
        Ok(builder)
    }

    pub(super) fn proxy_user(&self) -> Option<&String> {
        self.env.get("HADOOP_PROXY_USER").filter(|name| !name.is_empty())
    }

    /// With no limit of its own and no pings, a Hadoop call ends when a ping would have been due.
    pub(super) fn call_timeout(&self) -> Result<Option<Duration>> {
        match self.time_limit("ipc.client.rpc-timeout.ms")? {
            Some(Duration::MAX) if !self.pings()? => {
                Ok(self.time_limit(PING_INTERVAL)?.or(Some(Duration::from_secs(60))))
            }
            timeout => Ok(timeout),
        }
    }

    pub(super) fn connect_pause(&self) -> Result<Option<Duration>> {
        self.millis("ipc.client.connect.retry.interval")
    }

    pub(super) fn millis(&self, key: &str) -> Result<Option<Duration>> {
        self.get_duration(key, Duration::from_millis(1))
    }

    /// To Hadoop, a count below zero is as good as zero.
    pub(super) fn count(&self, key: &str) -> Result<Option<u32>> {
        Ok(self.get_int(key)?.map(|count| count.clamp(0, u32::MAX.into()) as u32))
    }

    fn pings(&self) -> Result<bool> {
        Ok(self.get_bool("ipc.client.ping")?.unwrap_or(true))
    }

    /// Milliseconds, where zero or less means no limit.
    pub(super) fn time_limit(&self, key: &str) -> Result<Option<Duration>> {
        self.parse(key, |text| {
            let limit = match value::integer(text) {
                Ok(millis) => Duration::from_millis(millis.max(0).cast_unsigned()),
                Err(_) => value::duration(text, Duration::from_millis(1))?,
            };
            Ok(if limit.is_zero() { Duration::MAX } else { limit })
        })
    }
}
