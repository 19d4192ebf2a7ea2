//! Changes to what is deployed, and starts of it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use thresher::{Bundle, Definition, Engine, Launch, Map, StartPoint};

/// `orders:3`, or `orders` with no version said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(super) process: String,
    pub(super) number: Option<u32>,
}

impl Version {
    pub(super) fn latest(process: &str) -> Self {
        Self { process: process.to_owned(), number: None }
    }

    pub(crate) fn of(definition: &Definition) -> Self {
        Self { number: Some(definition.version()), ..Self::latest(definition.process_id()) }
    }

    /// The version that it says, or else the latest.
    pub(super) async fn definition(&self, engine: &Engine) -> Result<Definition> {
        match self.number {
            None => Ok(engine.latest(&self.process).await?),
            Some(_) => Ok(self.definitions(engine).await?.remove(0)),
        }
    }

    /// The version that it says, or else all. There is at least one.
    async fn definitions(&self, engine: &Engine) -> Result<Vec<Definition>> {
        let mut all = engine.definitions().await?;
        all.retain(|it| {
            self.number.is_none_or(|number| number == it.version())
                && *it.process_id() == *self.process
        });
        Some(all)
            .filter(|it| !it.is_empty())
            .with_context(|| format!("there is no process `{self}`"))
    }
}

impl FromStr for Version {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbered =
            text.rsplit_once(':').and_then(|(id, number)| Some((id, number.parse().ok()?)));
        Ok(numbered.map_or_else(
            || Self::latest(text),
            |(id, number)| Self { number: Some(number), ..Self::latest(id) },
        ))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.process)?;
        self.number.map_or(Ok(()), |number| write!(f, ":{number}"))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum CatalogOperation {
    /// Each file has its name.
    Deploy {
        files: Vec<(String, Vec<u8>)>,
        options: thresher::import::Options,
        tenant: Option<String>,
    },
    Delete {
        deployment: u64,
        with_instances: bool,
    },
    SetSuspended(Version, bool),
    Start {
        version: Version,
        variables: Map,
        points: Vec<StartPoint>,
        business_key: Option<String>,
    },
}

impl CatalogOperation {
    pub(super) async fn apply(self, engine: &Engine) -> Result<String> {
        match self {
            Self::Deploy { files, options, tenant } => {
                let bundle =
                    files.into_iter().fold(Bundle::new().options(options), |all, (name, bytes)| {
                        all.file(name, bytes)
                    });
                let deployed =
                    engine.deploy(tenant.into_iter().fold(bundle, Bundle::tenant)).await?;
                let versions =
                    deployed.definitions.iter().map(|it| format!("\n  {}", Version::of(it)));
                let versions = versions.collect::<String>();
                Ok(match deployed.deployment {
                    Some(deployment) => {
                        format!("made deployment {}{versions}", deployment.number())
                    }
                    None => format!("nothing has changed{versions}"),
                })
            }
            Self::Delete { deployment, with_instances } => {
                engine.delete_deployment(deployment, with_instances).await?;
                Ok(format!("deleted deployment {deployment}"))
            }
            Self::SetSuspended(version, is_suspended) => {
                for definition in version.definitions(engine).await? {
                    engine.set_definition_suspended(definition.id(), is_suspended).await?;
                }
                Ok(format!(
                    "{} process {version}",
                    if is_suspended { "suspended" } else { "activated" }
                ))
            }
            Self::Start { version, variables, points, business_key } => {
                let launch = Launch::new(version.definition(engine).await?.id(), variables);
                let launch = business_key.into_iter().fold(launch, Launch::business_key);
                let instance = engine.launch(points.into_iter().fold(launch, Launch::at)).await?;
                Ok(format!("started instance {}", instance.id().short()))
            }
        }
    }
}
