//! `--var`, `--input` and `--items`.

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

const RUN: &str = "thresher run processes.bpmn --process idle";

fn items(file: &str, content: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::new();
    folder.write(file, content);
    folder.run(&format!("{RUN} --items xs={file}"))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_var_is_json_or_else_text() {
    let options = r#"--var n=1.5 --var zip=01234 --var 'q="7"' --var t=a=b --var e= --var 'l=[1,'"#;
    let ran = Folder::new().run(&format!("{RUN} {options}")).exits(0).says("`l` is taken as text");
    let expected = json!({"n": 1.5, "zip": "01234", "q": "7", "t": "a=b", "e": "", "l": "[1,"});
    assert_eq!(ran.json()["variables"], expected);
}

#[test]
fn var_overrides_items_which_override_input() {
    let folder = Folder::new();
    folder.write("xs", "2\n");
    let options = "--var c=3 --items b=xs --items c=xs --input -";
    let ran = folder.run(&format!(r#"echo '{{"a": 1, "b": 1, "c": 1}}' | {RUN} {options}"#));
    assert_eq!(ran.json()["variables"], json!({"a": 1, "b": [2], "c": 3}));
}

#[test]
fn a_list_is_read_however_it_was_saved() {
    let lines = "1\n\"é\"\n{\"a\": [2]}\n";
    let saved = [
        lines.into(),
        lines.trim().into(),
        lines.replace('\n', " \r\n\r\n").into(),
        format!("\u{feff}{lines}").into(),
        lines.replace('{', "{\n  ").into(),
        utf16(lines),
        "[\n 1, \"é\",\n {\"a\": [2]}\n]".into(),
    ];
    for content in saved {
        assert_eq!(items("xs.jsonl", content).result("xs"), json!([1, "é", {"a": [2]}]));
    }
    assert_eq!(items("xs.jsonl", "").result("xs"), json!([]));
}

#[test]
fn the_name_decides_whether_one_line_with_an_array_is_one_item() {
    assert_eq!(items("xs.jsonl", "[1, 2]\n").says("one item").result("xs"), json!([[1, 2]]));
    assert_eq!(items("xs.json", "[1, 2]\n").result("xs"), json!([1, 2]));
    assert_eq!(items("xs", "[1, 2]\n").result("xs"), json!([1, 2]));
    assert_eq!(items("xs", "[1]\n[2]\n").result("xs"), json!([[1], [2]]));
}

#[test]
fn a_bad_list_is_refused_with_its_line() {
    items("xs.jsonl", "1\n2\nthree\n").refuses("line 3");
    items("xs.jsonl", "1\n1 000\n").refuses("xs.jsonl: line 2");
    items("xs.jsonl", "{}\n{\"a\":").refuses("line 2");
    items("xs.jsonl", b"1\n\"\xe9\"\n").refuses("line 2 is not valid UTF-8");
    items("xs.json", r#"{"xs": [1]}"#).refuses("a map and no array");
    items("xs.json", "[".repeat(100_000)).refuses("EOF while parsing a list");
    items("xs.jsonl", "1\r{\"a\": 1\n{}\n").refuses("begins on line 2");
    items("xs.jsonl", "1\n\"open\n2\n").refuses("line 2 is not valid JSON");
    items("xs.json", "[1,\n2,\n]").refuses("at line 3");
}

#[test]
fn an_array_is_cut_only_between_its_elements() {
    let all = json!([" ,]\"\\", [], [[1, 2], {"}": "["}], -1.5, null, {}]);
    for written in [all.to_string(), format!("\n {all:#} \n")] {
        assert_eq!(items("xs.json", written).result("xs"), all);
    }
    assert_eq!(items("xs.json", "[ ]").result("xs"), json!([]));
}

#[test]
fn input_is_one_object() {
    let (folder, run) = (Folder::new(), format!("{RUN} --input in.json"));
    folder.run(&run).refuses("cannot read in.json");
    folder.write("in.json", utf16("{\"a\": \"é\"}\r\n"));
    assert_eq!(folder.run(&run).result("a"), Value::from("é"));
    folder.write("in.json", "[1]");
    folder.run(&run).refuses("--items");
    folder.write("in.json", "{\n\"a\": 1,\n}");
    folder.run(&run).refuses("in.json: trailing comma at line 3");
    std::fs::File::create(folder.path("in.json")).unwrap().set_len((1 << 30) + 1).unwrap();
    folder.run(&run).refuses("limit of 1 GiB");
}
