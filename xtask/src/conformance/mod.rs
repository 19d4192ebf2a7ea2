//! `cargo xtask conformance`: scenarios and tests, summed up by suite and by rule.

mod binaries;
mod deviations;
mod rules;
mod suites;
mod tck;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use thresher_testkit::Postgres;

use self::binaries::Binaries;
use self::deviations::Deviations;
use self::rules::Coverage;
use self::suites::{Mode, Suite};

/// The folders of the outside acceptance cases that must pass.
const ACCEPTED: &[&str] = &["defaults", "dialects", "people", "repair"];

pub(crate) fn run() -> Result<()> {
    let binaries = Binaries::build()?;
    let server = Postgres::start_or_skip().context("cannot start PostgreSQL")?;
    let url = server.as_ref().map(Postgres::url);
    binaries.run_tests(url.as_deref(), |name| rules::labels(name).next().is_some())?;
    check(&binaries, &Mode::own(url.clone()), &Mode::all(url))
}

/// What is left to do once every test has passed. Outside suites run in memory only.
pub(crate) fn after_tests(postgres: Option<String>) -> Result<()> {
    check(&Binaries::build()?, &Mode::own(postgres), &[Mode::Memory])
}

fn check(binaries: &Binaries, own_modes: &[Mode], outside_modes: &[Mode]) -> Result<()> {
    let mut coverage = Coverage::of_documented_rules()?;
    binaries.test_names()?.iter().for_each(|name| coverage.add_test(name));
    let deviations = Deviations::read()?;
    let mut problems = deviations.without_a_rule(&coverage);

    // Ours mostly wait for a disk, and the others for a processor.
    let (own, outside) = std::thread::scope(|scope| {
        let folder = crate::root().join("conformance/scenarios");
        let own = scope.spawn(move || Suite::run(binaries.command(), &folder, own_modes));
        let outside =
            thresher_testkit::shared().map(|it| run_outside(binaries, &it, outside_modes));
        (own.join(), outside.transpose())
    });
    let own = own.map_err(|_| anyhow!("running the scenarios panicked"))??;
    problems.extend(own.cases().flat_map(|case| coverage.add_scenario(case)));
    problems.extend(coverage.gaps());
    let (mut suites, mut kits) = (vec![own], Vec::new());
    if let Some(Outside { cases, kit, kit_failures }) = outside? {
        suites.extend(cases);
        kits.push(kit);
        problems.extend(deviations.without_a_case(&suites).into_iter().chain(kit_failures));
    }
    problems.extend(suites.iter().flat_map(|suite| deviations.judge(suite)));
    suites.extend(kits);

    println!("{coverage}\n{}", suites::table(&suites, own_modes));
    ensure!(problems.is_empty(), "conformance failed:\n{}", problems.join("\n"));
    Ok(())
}

/// What came of the suites that are not this project's own.
struct Outside {
    cases: Vec<Suite>,
    kit: Suite,
    kit_failures: Vec<String>,
}

fn run_outside(binaries: &Binaries, shared: &Path, modes: &[Mode]) -> Result<Outside> {
    let accepted = ACCEPTED.iter().map(|name| shared.join("acceptance").join(name));
    let folders = suites::folders(&shared.join("cases"))?.into_iter().chain(accepted);
    let cases =
        folders.map(|it| Suite::run(binaries.command(), &it, modes)).collect::<Result<_>>()?;
    let (kit, kit_failures) = tck::run(binaries.command(), &shared.join("files/dmn-tck"))?;
    Ok(Outside { cases, kit, kit_failures })
}
