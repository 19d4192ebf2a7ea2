//! Generated values go in by each door, through a restart, and come out with their kinds and digits.

use std::future::ready;

use fastrand::Rng;
use serde_json::json;
use thresher::data::{Bytes, File, Typed, json};
use thresher::{Builder, Engine, Handler, InstanceFilter, Map, Paging, Value};

use crate::cluster::nodes::{Client, location};
use crate::serve::SERVE;
use crate::support::Folder;

const SEED: u64 = 13;
const VALUES: usize = 150;

fn digits(random: &mut Rng, count: usize) -> String {
    (0..count).map(|place| random.char(if place == 0 { '1' } else { '0' }..='9')).collect()
}

fn number(random: &mut Rng) -> Value {
    let count = random.usize(1..=34);
    let mut text = digits(random, count);
    if let point @ 1.. = random.usize(..count) {
        text.insert(point, '.');
    }
    let sign = if random.bool() { "-" } else { "" };
    Value::Number(format!("{sign}{text}").parse().unwrap())
}

fn day(random: &mut Rng) -> String {
    format!("{}-{:02}-{:02}", random.u32(1900..2200), random.u32(1..=12), random.u32(1..=28))
}

fn json_value(random: &mut Rng, depth: u32) -> Value {
    let inner = |random: &mut Rng| json_value(random, depth + 1);
    match random.u32(..if depth < 2 { 9 } else { 7 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => ["", "007", "é \"'\n$(x)", "1e400"][random.usize(..4)].into(),
        3..7 => number(random),
        7 => (0..random.usize(..4)).map(|_| inner(random)).collect::<Vec<_>>().into(),
        _ => ["a", "$type"].map(|key| (key, inner(random))).into_iter().collect::<Map>().into(),
    }
}

/// A value that JSON has no kind for.
fn other_value(random: &mut Rng) -> Value {
    let clock = format!("{:02}:{:02}:07", random.u32(4..24), random.u32(..60));
    let time = |text: String| Value::Time(text.parse().unwrap());
    let bytes = Bytes::from((0..random.usize(3..9)).map(|_| random.u8(..)).collect::<Vec<_>>());
    match random.u32(..9) {
        0 => time(day(random)),
        1 => time(format!("{clock}+02:00")),
        2 => time(format!("{}T{clock}", day(random))),
        3 => time(format!("{}T{clock}.123456789-08:00", day(random))),
        4 => time(format!("{}T{clock}@Europe/Berlin", day(random))),
        5 => Value::Duration(format!("P{}DT1.5S", random.u32(1..900)).parse().unwrap()),
        6 => Value::Duration(format!("P{}M", random.u32(1..99)).parse().unwrap()),
        7 => Typed::new("Long", Map::new(), random.i32(..)).into(),
        _ => bytes.into(),
    }
}

fn variables(mut value: impl FnMut(&mut Rng) -> Value) -> Map {
    let mut random = Rng::with_seed(SEED);
    (0..VALUES).map(|index| (format!("v{index}"), value(&mut random))).collect()
}

fn json_variables() -> Map {
    variables(|random| json_value(random, 0))
}

fn scalar_or_json(random: &mut Rng) -> Value {
    if random.bool() { other_value(random) } else { json_value(random, 0) }
}

fn variables_of_every_kind() -> Map {
    let mut all = variables(|random| match random.u32(..5) {
        0 => vec![other_value(random), number(random)].into(),
        _ => scalar_or_json(random),
    });
    all.insert("file", File::new("a.pdf", vec![0, 255]));
    all.insert("object", Typed::from_json("Object", Map::new(), "[ 1.50 ]").unwrap());
    all
}

/// Equality looks past scales, offsets and declared types, and this does not.
fn describe(value: &Value) -> String {
    match value {
        Value::List(list) => format!("{:?}", list.iter().map(describe).collect::<Vec<_>>()),
        Value::Map(map) => {
            format!("{:?}", map.iter().map(|(key, it)| (key, describe(it))).collect::<Vec<_>>())
        }
        Value::Typed(it) => format!("{} {:?} {}", it.type_name(), it.json(), describe(it.value())),
        _ => format!("{} {}", value.kind(), json::to_string(value)),
    }
}

#[track_caller]
fn assert_same(found: &Map, sent: &Map) {
    for (name, value) in sent.iter() {
        assert_eq!(found.get(name).map(describe), Some(describe(value)), "{name}");
    }
}

/// A store that each call opens anew, in a folder with the models.
struct Site {
    folder: Folder,
    store: String,
}

impl Site {
    fn on_each_database() -> impl Iterator<Item = Self> {
        let postgres = thresher_testkit::postgres_url().map(|url| Some(location(&url, "10s")));
        [None].into_iter().chain(postgres).map(|url| {
            let folder = Folder::new();
            Self { store: url.unwrap_or(folder.path("s.db").display().to_string()), folder }
        })
    }

    fn engine<T>(&self, builder: Builder, act: impl AsyncFnOnce(&Engine) -> T) -> T {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let store = thresher::store::open(&self.store).await.unwrap();
            let engine = builder.store(store).build().await.unwrap();
            engine.deploy_file(self.folder.path("doors.bpmn")).await.unwrap();
            let answer = act(&engine).await;
            engine.shutdown().await;
            answer
        })
    }

    fn start(&self, process: &str, variables: &Map) {
        self.engine(Engine::builder(), async |it| {
            drop(it.start(process, variables).await.unwrap())
        });
    }

    /// The variables of the latest instance.
    fn stored(&self) -> Map {
        self.engine(Engine::builder(), async |engine| {
            let latest = engine.instances(&InstanceFilter::default(), Paging::first(1)).await;
            engine.instance(latest.unwrap().items[0].id).variables().await.unwrap()
        })
    }

    fn run(&self, arguments: &str) -> crate::support::Ran {
        self.folder.run(&format!("thresher {arguments} --store '{}'", self.store))
    }

    fn serve(&self, act: impl FnOnce(&Client)) {
        let server = self.folder.spawn(&format!("{SERVE} --store '{}' 2>&1", self.store));
        act(&Client::of(&server));
        server.signal("TERM");
        server.finish();
    }
}

fn wrapped(variables: &Map) -> Map {
    Map::from_iter([("all", variables.clone())])
}

#[test]
fn v1_an_item_file_a_var_and_an_input_file_keep_every_digit() {
    let sent = json_variables();
    let items: Vec<_> = sent.iter().map(|(_, value)| value.clone()).collect();
    let lines: String = items.iter().map(|item| json::to_string(item) + "\n").collect();
    let mut expected = sent.clone();
    expected.insert("items", items);
    expected.insert("all", sent.clone());
    for site in Site::on_each_database() {
        site.folder.write("items.jsonl", &lines);
        site.folder.write("all.json", json::to_string(&sent.clone().into()));
        let options = r#"--items items=items.jsonl --input all.json --var "all=$(cat all.json)""#;
        let report = site.run(&format!("run doors.bpmn {options}")).exits(3).stdout;
        let report = json::parse(&report).unwrap();
        assert_same(report.at(&["variables".into()]).unwrap().as_map().unwrap(), &expected);
        assert_same(&site.stored(), &expected);
    }
}

#[test]
fn v2_a_command_that_passes_values_on_changes_none() {
    let sent = variables_of_every_kind();
    for site in Site::on_each_database() {
        site.start("relay", &sent);
        site.run("resume --exec carry=cat").exits(0);
        assert_same(&site.stored(), &sent);

        // Under another name, only what JSON shows can tell the kind.
        let mut moved = sent.clone();
        for (name, _) in sent.iter().filter(|(_, it)| describe(it).contains("Long")) {
            moved.remove(name);
        }
        moved.remove("file");
        moved.remove("object");
        site.start("relay", &moved);
        site.run(r#"resume --exec 'carry=echo {\"all\":; cat; echo }'"#).exits(0);
        assert_same(&site.stored(), &wrapped(&moved));
    }
}

#[test]
fn v2_each_call_of_the_library_keeps_every_kind() {
    let sent = variables_of_every_kind();
    for site in Site::on_each_database() {
        site.start("relay", &sent);
        let handler = Handler::new(|seen: Map| ready(Ok(wrapped(&seen))));
        site.engine(Engine::builder().on_topic("carry", handler), async |engine| {
            let all = engine.instances(&InstanceFilter::default(), Paging::first(1)).await;
            engine.instance(all.unwrap().items[0].id).outcome().await.unwrap();
        });
        assert_same(&site.stored(), &wrapped(&sent));

        site.engine(Engine::builder(), async |engine| {
            let instance = engine.start("form", ()).await.unwrap();
            instance.set(wrapped(&sent)).await.unwrap();
            let task = engine.tasks(&Default::default(), Paging::ALL).await.unwrap().items[0].id;
            engine.task(task).complete(&sent).await.unwrap();
        });
        assert_same(&site.stored(), &sent);
        assert_same(&site.stored(), &wrapped(&sent));
    }
}

#[test]
fn v2_what_rest_shows_can_be_sent_back_unchanged() {
    let sent = variables(scalar_or_json);
    for site in Site::on_each_database() {
        site.start("relay", &sent);
        site.serve(|client| {
            let id = &client.column("process-instance", "id")[0];
            let path = format!("process-instance/{id}/variables?deserializeValues=false");
            let start = format!(r#"{{"variables": {}}}"#, client.send(&path, None).text);
            assert!(client.send_text("process-definition/key/relay/start", start).is_success());
        });
        // A list or a map was sent as the type `Json`, which it now has.
        let found = site.stored();
        let found = found.iter().map(|(name, it)| {
            (name.clone(), if it.depth() > 0 { it.plain().clone() } else { it.clone() })
        });
        assert_same(&found.collect(), &sent);
    }
}

#[test]
fn v2_a_form_keeps_digits_dates_and_what_it_was_filled_with() {
    let mut random = Rng::with_seed(SEED);
    for site in Site::on_each_database() {
        for is_console in [true, false, true, true] {
            let (amount, day, kept) =
                (number(&mut random), day(&mut random), other_value(&mut random));
            site.start("form", &Map::from_iter([("kept", kept.clone())]));
            site.serve(|client| {
                let id = &client.column("task", "id")[0];
                let (amount, kept) = (amount.to_string(), json::to_string(&kept));
                if is_console {
                    let fields =
                        [("field.amount", &amount), ("field.day", &day), ("field.kept", &kept)];
                    client.submit(&format!("/console/tasks/{id}"), fields);
                } else {
                    let answers = json!({"amount": {"value": amount}, "day": {"value": day}});
                    client.post(&format!("task/{id}/submit-form"), json!({"variables": answers}));
                }
            });
            let day = Value::Time(day.parse().unwrap());
            let expected = Map::from_iter([("amount", amount), ("day", day), ("kept", kept)]);
            assert_same(&site.stored(), &expected);
        }
    }
}
