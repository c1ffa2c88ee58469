use hrpc::{Result, Streaming};

#[hrpc::protocol(version = 1)]
trait Rules {
    async fn two(&self, one: Streaming<u8>, other: Streaming<u8>) -> Result<()>;
    #[rpc(at_most_once)]
    async fn cached(&self) -> Result<Streaming<u8>>;
}

#[hrpc::protocol(version = 1)]
trait Types {
    async fn inside(&self, streams: Vec<Streaming<u8>>) -> Result<()>;
    async fn channel(&self) -> Result<std::sync::mpsc::Receiver<u8>>;
}

trait Stream {
    type Item;
}

#[hrpc::protocol(version = 1)]
trait Abstract {
    async fn anonymous(&self) -> Result<impl Stream<Item = u8>>;
}

#[hrpc::protocol(version = 1, engine = writable)]
trait Java {
    async fn watch(&self) -> Result<Streaming<i32>>;
}

fn main() {}
