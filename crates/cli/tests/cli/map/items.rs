//! Files of items as people save them, and tables as spreadsheets open them.

use serde_json::json;

use crate::support::{Folder, Ran};

const CLEAN: &str = "id,name,amount\n007,\"Doe, \"\"J\"\"\",19.90\n8,Zoë,\n";

fn read(name: &str, content: impl AsRef<[u8]>, options: &str) -> Ran {
    let folder = Folder::new();
    folder.write(name, content);
    folder.run(&format!("thresher map --items {name} {options} --stdin -- cat"))
}

#[test]
fn csv_reads_the_same_however_it_was_saved() {
    let semicolons = "id;name;amount\n007;\"Doe, \"\"J\"\"\";19.90\n8;Zoë;\n";
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 12] = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "\n\n,,\n").into(),
        CLEAN.replace('\n', ",,\n").into(),
        semicolons.into(),
        semicolons.replace(';', "\t").into(),
        format!("sep=;\n{semicolons}").into(),
        format!("Customers, by id;;\n;;\n{semicolons}").into(),
        format!("Customers\n\n{CLEAN}").into(),
        utf16,
    ];
    let expected = [
        json!({"id": "007", "name": "Doe, \"J\"", "amount": "19.90"}),
        json!({"id": "8", "name": "Zoë", "amount": ""}),
    ];
    for content in saved {
        assert_eq!(read("t.csv", content, "").exits(0).json_lines(), expected);
    }
    assert_eq!(
        read("t.csv", format!("Customers\n{CLEAN}"), "--header-line 2").json_lines(),
        expected
    );
    read("t.csv", b"name\nZo\xeb\n", "--encoding windows-1252").prints(r#"{"name":"Zoë"}"#);
}

#[test]
fn csv_that_could_be_misread_is_refused_with_the_cause_and_the_flag() {
    read("t.csv", "a,b\n1,2\n3\n", "")
        .refuses("t.csv: line 3 has 1 cell, and line 1 names 2 columns");
    read("t.csv", "a,b\n1,2,3\n", "").refuses("line 2 has 3 cells");
    read("t.csv", "a,b\n1,\"2\n3,4\n", "").refuses("line 2 opens a quote");
    read("t.csv", "a,b\n1,\"big\n2,nut\n3,\"small\n", "")
        .refuses("line 2 opens a quote that closes");
    read("t.csv", "a,b\n1,\"nut", "").refuses("line 2 opens a quote that is never closed");
    for noted in ["email,\na@x,\nb@x,call later\nc@x,\n", "id,\n1,a\n2,c\n", "Sum\n\n19,90\n5,00\n"]
    {
        read("t.csv", noted, "").refuses("--header-line");
    }
    for titled in ["Customers\n\nemail\na@x\n", "Report:,Customers\n,\nid,name\n1,a\n"] {
        read("t.csv", titled, "").refuses("line 1 or line 3 may name the columns");
    }
    for list in ["name\nann\n\nDoe, Jane\nRoe, Max\n", "name\na\nb\nc\n\nDoe,Jane\nRoe,Max\n"] {
        read("t.csv", list, "").refuses("may name the columns");
    }
    read("t.csv", "a,a\n1,2\n", "").refuses("`a` twice");
    read("t.csv", "a;b,c\n1;2,3\n", "").refuses("--delimiter");
    read("t.csv", "name\nDoe, Jane\nRoe, Max\n", "").refuses("--header-line");
    read("t.csv", b"name\nZo\xeb\n", "").says("line 2 is not valid UTF-8").refuses("--encoding");
}

#[test]
fn lines_read_the_same_however_they_were_saved() {
    for content in ["a b\n007\n", "a b\n007", "\u{feff}a b\r\n\r\n007\r\n \r\n", "a b\r007\r"] {
        read("list.txt", content, "").prints("a b\n007");
    }
    read("list.txt", "a\0b\0", "").refuses("-0");
    let folder = Folder::new();
    let odd_names =
        r#"printf 'a\nb\0\351\0' | thresher map -0 -- sh -c 'printf %s "$1" | od -An -tx1' sh"#;
    folder.run(&format!("{odd_names} | xargs")).prints("61 0a 62 e9");
}

#[test]
fn run_takes_csv_too() {
    let run = "thresher run processes.bpmn --process idle --items rows=examples/customers.csv";
    assert_eq!(Folder::new().run(run).result("rows")[0]["id"], "007");
}

#[test]
fn a_table_has_the_items_columns_first_and_no_formula() {
    let folder = Folder::new();
    folder.write("t.csv", "state;id\r\n=cmd();-19.90\r\n\"@x\";+1-2\r\nbad;\"3\"\r\n");
    folder.write("work.sh", r#"[ "$1" != bad ] && echo '{"id": 1.50, "note": "-A1"}'"#);
    let options = "--items t.csv --json --out out.csv --failed again.csv";
    folder.run(&format!("thresher map {options} -- sh work.sh {{state}}")).exits(3);
    folder.run("cut -d, -f1-6 out.csv").prints(
        "state,id,result_id,note,ordinal,thresher_state
'=cmd(),-19.90,1.50,'-A1,0,completed
'@x,'+1-2,1.50,'-A1,1,completed
bad,3,,,2,failed",
    );
    assert_eq!(folder.read("again.csv"), "state;id\r\nbad;\"3\"\r\n");
}

#[test]
fn the_failed_items_keep_the_encoding_of_their_file() {
    let utf16 = "\u{feff}n\r\nZoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [b"n\r\nZo\xeb\r\n".to_vec(), "\u{feff}n\r\nZoë\r\n".into(), utf16] {
        let folder = Folder::new();
        folder.write("t.csv", &saved);
        folder.run("thresher map --items t.csv --encoding latin1 --failed f.csv -- false").exits(3);
        assert_eq!(std::fs::read(folder.path("f.csv")).unwrap(), saved);
    }
}
