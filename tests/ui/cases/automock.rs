#[mockall::automock]
#[hrpc::protocol(version = 1)]
pub trait Math {
    async fn add(&self, a: f64, b: f64) -> hrpc::Result<f64>;
}

fn main() {}
