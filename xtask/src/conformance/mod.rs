//! `cargo xtask conformance`: scenarios and tests, summed up by suite and by rule.

mod binaries;
mod deviations;
mod rules;
mod suites;
mod tck;

use anyhow::{Context, Result, ensure};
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

    let own =
        Suite::run(binaries.command(), &crate::root().join("conformance/scenarios"), own_modes)?;
    problems.extend(own.cases().flat_map(|case| coverage.add_scenario(case)));
    let mut suites = vec![own];
    if let Some(shared) = thresher_testkit::shared() {
        for folder in suites::folders(&shared.join("cases"))? {
            suites.push(Suite::run(binaries.command(), &folder, outside_modes)?);
        }
        for name in ACCEPTED {
            let folder = shared.join("acceptance").join(name);
            suites.push(Suite::run(binaries.command(), &folder, outside_modes)?);
        }
        problems.extend(deviations.without_a_case(&suites));
    }
    problems.extend(suites.iter().flat_map(|suite| deviations.judge(suite)));
    problems.extend(coverage.gaps());
    if let Some(shared) = thresher_testkit::shared() {
        let (kit, failures) = tck::run(binaries.command(), &shared.join("files/dmn-tck"))?;
        problems.extend(failures);
        suites.push(kit);
    }

    println!("{coverage}\n{}", suites::table(&suites, own_modes));
    ensure!(problems.is_empty(), "conformance failed:\n{}", problems.join("\n"));
    Ok(())
}
