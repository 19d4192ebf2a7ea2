//! `thresher deploy` and `thresher start`.

use std::path::PathBuf;

use anyhow::Result;

use super::check::ImportFlags;
use super::operation::CatalogOperation;
use super::repair::Arrival;
use super::{Operation, Version};
use crate::input::{Models, Variables};
use crate::store::Writable;

#[derive(Debug, clap::Args)]
pub(crate) struct Deploy {
    /// The BPMN and DMN files, and their forms
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The tenant that they belong to
    #[arg(long)]
    tenant: Option<String>,
    #[command(flatten)]
    import: ImportFlags,
    #[command(flatten)]
    store: Writable,
}

impl Deploy {
    pub(super) async fn run(self) -> Result<()> {
        let options = self.import.options();
        let files = Models::read_with(&self.files, options)?.faultless()?.into_files();
        self.store.create().await?;
        self.store
            .operate(Operation::OnCatalog(CatalogOperation::Deploy {
                files,
                options,
                tenant: self.tenant,
            }))
            .await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Start {
    /// A deployed process; by default in its latest version
    #[arg(value_name = "PROCESS[:VERSION]")]
    process: Version,
    /// Starts a token before this element, in place of the start event
    #[arg(long, value_name = "ID")]
    at: Vec<String>,
    #[command(flatten)]
    arrival: Arrival,
    /// Your own name for the instance
    #[arg(long, value_name = "KEY")]
    business_key: Option<String>,
    #[command(flatten)]
    store: Writable,
    #[command(flatten)]
    variables: Variables,
}

impl Start {
    pub(super) async fn run(self) -> Result<()> {
        let Self { process: version, business_key, .. } = self;
        let (points, variables) = (self.arrival.before(&self.at, &[]), self.variables.read()?);
        let start = CatalogOperation::Start { version, variables, points, business_key };
        self.store.operate(Operation::OnCatalog(start)).await
    }
}
