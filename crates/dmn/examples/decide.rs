//! Evaluates a decision of a file with variables that are given as JSON.
//!
//! ```sh
//! cargo run -p thresher-dmn --example decide -- examples/discount.dmn discount '{"total": 750}'
//! ```

use thresher_dmn::data::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [file, id, variables] = &arguments[..] else {
        return Err("usage: decide FILE DECISION VARIABLES".into());
    };
    let definitions = thresher_dmn::read(&std::fs::read(file)?);
    definitions.diagnostics().iter().for_each(|found| eprintln!("{file}:{found}"));
    let decision = definitions.decision(id).ok_or("the file has no such decision")?;
    let variables = json::parse(variables)?;
    let outcome = decision.evaluate(variables.as_map().ok_or("the variables are no object")?)?;
    println!("{}", json::to_string(outcome.value()));
    Ok(())
}
