//! Edits the records of real instances, and seals them again, so that no checksum stops them.

use std::sync::{Arc, OnceLock};

use rmpv::Value;
use thresher_conformance::{Model, ModelKind, Records, Restarts, Session};
use thresher_runtime::{DefinitionId, Environment, Instance};

use crate::drive::{World, environment};

const SCENES: usize = 64;
const EDGES: [u64; 8] =
    [255, 65_535, 10_000_000, 1 << 31, (1 << 32) - 1, 1 << 40, (1 << 63) - 1, u64::MAX];

/// A key, and a body without its checksum.
type Record = (Vec<u8>, Value);

/// An instance of a random model, stopped halfway.
struct Scene {
    env: Arc<Environment>,
    records: Vec<Record>,
    /// Each value in the records, with the name of the nearest field around it.
    stock: Vec<(String, Value)>,
}

fn scene(number: u8) -> &'static Scene {
    static BUILT: [OnceLock<Scene>; SCENES] = [const { OnceLock::new() }; SCENES];
    let number = usize::from(number) % SCENES;
    BUILT[number].get_or_init(|| {
        let (model, host) = (number as u64..)
            .step_by(SCENES)
            .find_map(|seed| {
                let model = Model::generate(seed, ModelKind::Racy);
                let session = Session::new(&model, seed, Restarts::Never);
                let mut host = session.and_then(Session::run_halfway).expect("it runs");
                host.save().expect("a real instance can be stored");
                (!host.has_ended()).then_some((model, host))
            })
            .expect("the seeds do not end");
        let mut env = environment();
        for (number, process) in (1..).zip(model.processes().iter().rev()) {
            let process = process.clone().build().expect("it has run");
            env.define(DefinitionId::new(number), 1, Arc::new(process));
        }
        let decode = |body: Vec<u8>| rmpv::decode::read_value(&mut &body[..]).expect("it is whole");
        let mut records: Vec<Record> =
            host.records.0.into_iter().map(|(key, body)| (key, decode(body))).collect();
        let mut stock = Vec::new();
        for (_, body) in &mut records {
            walk(body, "", &mut |field, value| stock.push((field.to_owned(), value.clone())));
        }
        Scene { env: Arc::new(env), records, stock }
    })
}

fn walk(value: &mut Value, field: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, field, visit)),
        Value::Map(entries) => {
            entries.iter_mut().for_each(|(key, it)| walk(it, key.as_str().unwrap_or(""), visit));
        }
        _ => {}
    }
    visit(field, value);
}

/// The first byte chooses a scene, and each five that follow are an edit. The records must be
/// refused, or else make an instance that can be read, run and cancelled.
pub fn check(input: &[u8]) {
    let Some((number, edits)) = input.split_first() else { return };
    let mut records = scene(*number).records.clone();
    for &[record, place, kind, high, low] in edits.as_chunks().0 {
        let Some(record) = usize::from(record).checked_rem(records.len()) else { break };
        edit(&mut records, record, place, (kind, high, low));
    }
    if records.iter_mut().any(|(_, body)| is_of_a_wide_instance(body)) {
        return;
    }
    let records = sealed(records);
    if let Ok(instance) = Instance::restore(scene(*number).env.clone(), 1, records.to_vec()) {
        let mut world = World::new(instance, records, input.len() as u64);
        world.play();
        world.cancel();
    }
}

/// One that has used this many ids may rightly hold billions of iterations.
fn is_of_a_wide_instance(body: &mut Value) -> bool {
    let mut is_wide = false;
    walk(body, "", &mut |field, value| {
        is_wide |=
            field == "next_id" && matches!(value.as_u64(), Some(100_000..=0x4000_0000_0000_0000));
    });
    is_wide
}

fn edit(
    records: &mut Vec<Record>,
    record: usize,
    place: u8,
    change @ (kind, _, low): (u8, u8, u8),
) {
    let (key, body) = &mut records[record];
    match kind % 16 {
        0 => drop(records.remove(record)),
        1 => {
            let mut copy = (key.clone(), body.clone());
            copy.0[key.len() - 1] = low;
            records.push(copy);
        }
        2 => {
            let place = usize::from(place) % key.len();
            key[place] = low;
        }
        _ => {
            let (mut count, mut index) = (0, 0);
            walk(body, "", &mut |_, _| count += 1);
            walk(body, "", &mut |field, value| {
                if index == usize::from(place) % count {
                    edit_value(field, value, change);
                }
                index += 1;
            });
        }
    }
}

fn edit_value(field: &str, value: &mut Value, (kind, high, low): (u8, u8, u8)) {
    let index = usize::from(low);
    let mut like = scene(high).stock.iter().filter(|it| it.0 == field).map(|it| &it.1);
    let like = index.checked_rem(like.clone().count()).and_then(|index| like.nth(index));
    match (kind % 16, value) {
        (3..=5, value) => *value = like.cloned().unwrap_or(Value::Nil),
        (6..=9, Value::Array(items)) if !items.is_empty() => {
            let item = items.remove(index % items.len());
            items.extend(vec![item; usize::from(high % 3)]);
        }
        (6..=9, Value::Map(entries)) if !entries.is_empty() => {
            entries.remove(index % entries.len());
        }
        (_, Value::Array(items)) => items.extend(like.cloned()),
        (_, Value::Map(entries)) => {
            let others = like.and_then(Value::as_map).into_iter().flatten();
            let others = others.filter(|(key, _)| entries.iter().all(|it| it.0 != *key));
            entries.extend(others.cloned().collect::<Vec<_>>());
        }
        (_, Value::Boolean(truth)) => *truth ^= true,
        (6..=8, value) => *value = EDGES[index % EDGES.len()].into(),
        (..=12, value) => *value = (low % 4).into(),
        (_, value) => *value = low.into(),
    }
}

/// Gives the header the right counts, and each record its checksum.
fn sealed(records: Vec<Record>) -> Records {
    let count = |kind| records.iter().filter(|(key, _)| key[0] == kind).count().into();
    let census = Value::Array([b'x', b'v', b'o'].map(count).into());
    let seal = |(key, mut value): Record| {
        if key == b"h" {
            walk(&mut value, "", &mut |field, it| {
                if field == "census" && it.is_array() {
                    *it = census.clone();
                }
            });
        }
        let mut body = Vec::new();
        rmpv::encode::write_value(&mut body, &value).expect("memory can be written");
        body.extend(crc32fast::hash(&[&key[..], &body].concat()).to_be_bytes());
        (key, body)
    };
    Records(records.into_iter().map(seal).collect())
}
