//! `test`, `draw`, `completions` and `--version`.

use crate::support::Folder;

#[test]
fn the_examples_pass_their_scenarios_also_across_restarts() {
    let folder = Folder::new();
    for option in ["", "--restart-each-step"] {
        let ran = folder.run(&format!("thresher test examples {option}")).exits(0);
        assert!(ran.stdout.ends_with("\n7 passed, 0 failed\n"), "{ran:?}");
    }
}

#[test]
fn a_failed_scenario_shows_its_step_and_both_values() {
    let (folder, file) = (Folder::new(), "examples/invoice.scenario.yaml");
    folder.write(file, folder.read(file).replace("10.3", "99"));
    let shown = folder.run("thresher test examples").exits(1).stdout;
    for part in ["FAIL  examples/invoice", "step 2", "99", "10.3", "\n6 passed, 1 failed\n"] {
        assert!(shown.contains(part), "{shown}");
    }
    let lines = folder.run("thresher test examples --json").exits(1).json_lines();
    let (failed, passed): (Vec<_>, Vec<_>) = lines.iter().partition(|it| it["passed"] == false);
    assert_eq!((failed.len(), passed.len(), failed[0]["file"].as_str()), (1, 6, Some(file)));
    assert!(failed[0]["message"].is_string() && passed[0]["message"].is_null());
    folder.run("thresher test exmaples").refuses("exmaples");
}

#[test]
fn a_drawing_goes_to_standard_output_or_to_a_file() {
    let folder = Folder::new();
    let svg = folder.run("thresher draw examples/board.bpmn").exits(0).stdout;
    assert!(svg.contains("<svg") && svg.contains(r#"data-element="review""#));
    folder.run("thresher draw examples/board.bpmn --out board.svg").prints("");
    folder.run("thresher draw examples/orders.json --out board.svg").refuses("orders.json");
    assert_eq!(folder.read("board.svg"), svg);
    folder.run("thresher draw each.bpmn --out ./each.bpmn").exits(2).says("overwrite");
    folder.run("thresher draw each.bpmn --out gone/each.svg").refuses("cannot write gone/each.svg");
}

#[test]
fn it_tells_its_version_and_completes_in_shells() {
    let folder = Folder::new();
    folder.run("thresher --version").prints(concat!("thresher ", env!("CARGO_PKG_VERSION")));
    for shell in ["bash", "zsh", "fish"] {
        let script = folder.run(&format!("thresher completions {shell}")).exits(0).stdout;
        assert!(script.contains("restart-each-step"));
    }
}
