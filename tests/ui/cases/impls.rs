#[hrpc::protocol(version = 1)]
trait Math {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
}

struct NoAttribute;

impl Math for NoAttribute {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64> { Ok(a + b) }
}

struct NoImpl;

fn main() {
    MathServer::new(NoImpl);
    hrpc::Server::builder().serve(NoAttribute);
}

fn foreign_error(text: &str) -> hrpc::Result<u32> {
    Ok(text.parse::<u32>()?)
}
