//! Hadoop's metrics, through the `metrics` facade.
//!
//! Every series is registered when the server binds, so nothing that a peer sends can add one.

use hrpc_core::catalog::{Catalog, Entry};
use hrpc_core::security::AuthMethod;
use hrpc_core::{ErrorKind, class, health};
use metrics::{Counter, Gauge, Histogram, Label, Unit};

use super::{Event, Metrics, Refusals};
use crate::span::OTHER;

pub(in crate::server) fn register(server: &str, catalog: &Catalog) -> Box<Metrics> {
    let series = Series::register(&Label::new("server", server.to_owned()), catalog);
    Box::new(move |event| series.note(event))
}

struct Series {
    open_connections: Gauge,
    queue_length: Gauge,
    received_bytes: Counter,
    sent_bytes: Counter,
    authentication_successes: Counter,
    authentication_failures: Counter,
    authorization_successes: Counter,
    authorization_failures: Counter,
    refused_calls: Vec<Counter>,
    methods: Vec<Vec<MethodSeries>>,
    other_methods: MethodSeries,
}

struct MethodSeries {
    queue_time: Histogram,
    processing_time: Histogram,
    failed_calls: Counter,
}

impl Series {
    fn register(server: &Label, catalog: &Catalog) -> Self {
        let labels = [server.clone()];
        let refused = |(cause, _)| {
            counter("refused_calls", "Calls that the server refused.", &[server.clone(), Label::new("cause", cause)])
        };
        let refused_calls = Refusals::default().by_cause().into_iter().map(refused).collect();
        let (gauge, counter) = (|name, help| gauge(name, help, &labels), |name, help| counter(name, help, &labels));
        let of_entry = |Entry { table, .. }: &Entry| {
            let counted = table.methods.iter().filter(|_| !health::is_built_in(table));
            counted.map(|method| MethodSeries::register(server, &table.name, &method.name)).collect()
        };
        Self {
            open_connections: gauge("open_connections", "Connections that are open."),
            queue_length: gauge("queue_length", "Calls that wait to start."),
            received_bytes: counter("received_bytes", "Bytes read from connections."),
            sent_bytes: counter("sent_bytes", "Bytes written to connections."),
            authentication_successes: counter("authentication_successes", "Connections that proved their user."),
            authentication_failures: counter("authentication_failures", "Connections that failed to prove a user."),
            authorization_successes: counter("authorization_successes", "Connections that were admitted."),
            authorization_failures: counter("authorization_failures", "Connections and calls that a rule refused."),
            refused_calls,
            methods: catalog.entries().iter().map(of_entry).collect(),
            other_methods: MethodSeries::register(server, OTHER, OTHER),
        }
    }

    fn note(&self, event: Event<'_>) {
        match event {
            Event::Accepted => self.open_connections.increment(1),
            Event::Closed => self.open_connections.decrement(1),
            Event::Identified(method) => self.authentication_successes.increment((method != AuthMethod::Simple).into()),
            Event::Admitted => self.authorization_successes.increment(1),
            Event::Dismissed(error) => match error.class() {
                class::AUTHORIZATION => self.authorization_failures.increment(1),
                class::ACCESS_CONTROL | class::INVALID_TOKEN | class::SASL => self.authentication_failures.increment(1),
                _ => {}
            },
            Event::Traffic { received, sent } => {
                self.received_bytes.increment(received);
                self.sent_bytes.increment(sent);
            }
            Event::Queue { from, to } => self.queue_length.increment(to as f64 - from as f64),
            Event::Refused(cause) => self.refused_calls[cause].increment(1),
            Event::Call { route, record, started } => {
                let method = route.and_then(|route| self.methods[route.entry].get(route.method));
                let method = method.unwrap_or(&self.other_methods);
                method.queue_time.record(record.time_queued());
                if started {
                    method.processing_time.record(record.time_running());
                }
                if let Some(error) = record.error() {
                    method.failed_calls.increment(1);
                    self.authorization_failures.increment((!started && error.kind() == ErrorKind::Unauthorized).into());
                }
            }
        }
    }
}

impl MethodSeries {
    fn register(server: &Label, protocol: &str, method: &str) -> Self {
        let labels =
            [server.clone(), Label::new("protocol", protocol.to_owned()), Label::new("method", method.to_owned())];
        Self {
            queue_time: seconds("queue_time", "Time from a call's arrival to the start of its method.", &labels),
            processing_time: seconds("processing_time", "Time from the start of a method to its end.", &labels),
            failed_calls: counter("failed_calls", "Calls that ended with an error.", &labels),
        }
    }
}

fn gauge(name: &str, help: &'static str, labels: &[Label]) -> Gauge {
    let name = format!("hrpc_server_{name}");
    metrics::describe_gauge!(name.clone(), help);
    metrics::gauge!(name, labels.iter())
}

fn counter(name: &str, help: &'static str, labels: &[Label]) -> Counter {
    let name = format!("hrpc_server_{name}_total");
    metrics::describe_counter!(name.clone(), help);
    metrics::counter!(name, labels.iter())
}

fn seconds(name: &str, help: &'static str, labels: &[Label]) -> Histogram {
    let name = format!("hrpc_server_{name}_seconds");
    metrics::describe_histogram!(name.clone(), Unit::Seconds, help);
    metrics::histogram!(name, labels.iter())
}
