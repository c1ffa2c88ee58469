//! The signal to shut down.

use tokio::sync::SetOnce;

/// Every connection looks at it in each turn, so looking takes no lock, as it would on a `CancellationToken`.
#[derive(Debug, Default)]
pub(super) struct Stop(SetOnce<()>);

impl Stop {
    pub(super) fn raise(&self) {
        let _raised_before = self.0.set(());
    }

    pub(super) fn is_raised(&self) -> bool {
        self.0.initialized()
    }

    pub(super) async fn raised(&self) {
        self.0.wait().await;
    }
}
