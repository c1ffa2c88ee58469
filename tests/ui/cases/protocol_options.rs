#[hrpc::protocol]
trait NoVersion {}

#[hrpc::protocol(version = "1")]
trait TextVersion {}

#[hrpc::protocol(version = 9223372036854775808)]
trait HugeVersion {}

#[hrpc::protocol(version = 1, version = 2)]
trait TwoVersions {}

#[hrpc::protocol(verison = 1)]
trait Misspelt {}

#[hrpc::protocol(version = 1, name = "")]
trait EmptyName {}

#[hrpc::protocol(version = 1, crate = "hrpc")]
trait QuotedCrate {}

struct Point;

#[hrpc::protocol(version = 1, engine = yaml)]
trait UnknownEngine {
    async fn get(&self) -> hrpc::Result<Point>;
}

#[hrpc::protocol(version = 1)]
#[rpc(idempotent)]
trait Misplaced {
    async fn get(&self, #[rpc(name = "k")] key: u8) -> hrpc::Result<()>;
}

#[hrpc::protocol(version = 1)]
impl NoVersion for Point {}

fn main() {
    NoVersionServer::new(Point);
}
