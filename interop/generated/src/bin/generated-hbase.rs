//! Asks an HBase 2 master where `hbase:meta` is, and reads a row of that in a cell block.

use generated::hbase::pb::{self, ClientMetaService, ClientService, MasterService};

#[tokio::main]
async fn main() -> hrpc::Result<()> {
    let address = std::env::args().nth(1).expect("give the master's address");
    let client = hrpc::Client::builder().dialect(hrpc::Dialect::HBASE_2).build();

    // One name on the wire starts with a capital, and the other does not.
    let master: pb::MasterServiceClient = client.lazy_proxy(&address);
    println!("running: {}", master.is_master_running(Default::default()).await?.is_master_running);
    println!("{:?}", master.get_procedure_result(pb::GetProcedureResultRequest { proc_id: 1 << 40 }).await?.state());

    let registry: pb::ClientMetaServiceClient = client.lazy_proxy(&address);
    let mut locations = registry.get_meta_region_locations(Default::default()).await?.meta_locations;
    let server = locations.remove(0).server_name.expect("the region is assigned");
    let regions: pb::ClientServiceClient = client.lazy_proxy(format!("{}:{}", server.host_name, server.port()));
    let region = pb::RegionSpecifier { r#type: 1, value: "hbase:meta,,1".into() };
    let get = pb::Get { row: "hbase:namespace".into(), ..Default::default() };
    for cell in &regions.get(pb::GetRequest { region, get }.into()).await?.cells {
        println!("{}:{}", cell.family.escape_ascii(), cell.qualifier.escape_ascii());
    }
    Ok(())
}
