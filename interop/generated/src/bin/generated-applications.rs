//! Lists a ResourceManager's applications.

use generated::hadoop::yarn::*;

#[tokio::main]
async fn main() -> hrpc::Result<()> {
    let (builder, address) = hrpc::HadoopConf::from_env()?.resource_manager(hrpc::YarnService::Client)?;
    let manager: ApplicationClientProtocolServiceClient = builder.build().lazy_proxy(address);
    for application in manager.get_applications(Default::default()).await?.applications {
        println!("{} {} {:?}", application.name(), application.user(), application.final_application_status());
    }
    Ok(())
}
