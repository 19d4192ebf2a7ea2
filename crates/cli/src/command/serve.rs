//! `thresher serve`.

use std::path::PathBuf;

use anyhow::Result;
use thresher::store::display_location;
use thresher::{Bundle, Engine};
use thresher_server::{Server, Users};

use super::check::ImportFlags;
use crate::control::ControlSocket;
use crate::input::Models;
use crate::store::{self, History, Retention};
use crate::{logs, signals};

#[derive(Debug, clap::Args)]
pub(crate) struct Serve {
    /// BPMN files to deploy first
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The address; port 0 takes any free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// The SQLite file, or the URL of the PostgreSQL database
    #[arg(long, value_name = "PATH|URL", default_value = "thresher.db")]
    #[arg(env = store::VARIABLE, hide_env_values = true)]
    store: String,
    /// Admits only the users in this file; without it, only this machine is served
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// Answers a proxy though there are no users; with users, believes its X-Forwarded-For
    #[arg(long)]
    trust_proxy: bool,
    /// Lets any user take the tasks that declare nobody in Camunda 7, Flowable and Activiti files
    #[arg(long)]
    open_undeclared_tasks: bool,
    #[command(flatten)]
    import: ImportFlags,

    #[command(flatten)]
    history: History,
    #[command(flatten)]
    retention: Retention,
    /// The memory for instances, requests and answers, such as 512M or 2G [default: a quarter of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,

    /// How logs are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(super) log_format: logs::Format,
}

fn parse_memory(text: &str) -> std::result::Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let (digits, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let unit: u64 = match unit.trim_start() {
        "" => 1,
        "M" | "MB" | "MIB" => 1 << 20,
        "G" | "GB" | "GIB" => 1 << 30,
        _ => 0,
    };
    let bytes = digits.parse().ok().and_then(|count| unit.checked_mul(count));
    bytes
        .filter(|bytes| *bytes >= 16 << 20)
        .ok_or("write a whole size from 16M, such as 512M or 2G")
}

impl Serve {
    pub(super) async fn run(self) -> Result<()> {
        let bundle = match self.files.is_empty() {
            true => None,
            false => Some(
                Models::read_with(&self.files, self.import.options())?.faultless()?.into_bundle(),
            ),
        };
        let users = self.users.as_ref().map(Users::load).transpose()?;
        let builder = self.retention.apply(self.history.builder());
        let builder = self.memory.into_iter().fold(builder, thresher::Builder::memory);
        let engine = builder.store(thresher::store::open(&self.store).await?).build().await?;
        let control = ControlSocket::listen(&engine, Some(&self.store));
        let served = self.serve(&engine, bundle, users).await;
        drop(control);
        engine.shutdown().await;
        served.inspect(|()| tracing::info!("stopped"))
    }

    async fn serve(
        &self,
        engine: &Engine,
        bundle: Option<Bundle>,
        users: Option<Users>,
    ) -> Result<()> {
        let signal = signals::catch_first()?;
        let server = users.into_iter().fold(Server::new(engine.clone()), Server::users);
        let server =
            server.trust_proxy(self.trust_proxy).open_undeclared_tasks(self.open_undeclared_tasks);
        let server = server.bind(&self.listen).await?;
        if let Some(bundle) = bundle {
            for it in engine.deploy(bundle.at_startup()).await?.definitions {
                tracing::info!(process = %it.process_id(), version = it.version(), "deployed");
            }
        }
        tracing::info!(store = %display_location(&self.store), "opened the store");
        // Scripts wait for this line, so no setting of the log level hides it.
        tracing::info!(target: logs::ALWAYS, "listening on http://{}", server.local_addr());
        let stop = async {
            let signal = signal.await;
            tracing::info!(?signal, "stopping");
        };
        Ok(server.serve(stop).await?)
    }
}
