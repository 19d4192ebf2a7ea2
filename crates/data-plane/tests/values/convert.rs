use std::ops::Bound;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use thresher_data_plane::rust_decimal::Decimal;
use thresher_data_plane::*;

fn every_kind() -> Map {
    let info = Map::from_iter([("objectTypeName", "java.util.ArrayList")]);
    let file = File::new("a.pdf", &b"%PDF"[..]).with_media_type(Some("application/pdf".into()));
    let kinds: [Value; 11] = [
        Range::equality(1.into(), false).into(),
        "19.90".parse::<Number>().unwrap().into(),
        "2030-07-01T10:00:00@Europe/Berlin".parse::<Time>().unwrap().into(),
        "P0Y".parse::<Duration>().unwrap().into(),
        Bytes::from(vec![0, 255]).into(),
        Bytes::default().into(),
        file.into(),
        Range::new(Bound::Included(1.into()), Bound::Excluded(5.into())).into(),
        Range::new(Bound::Unbounded, Bound::Included("m".into())).into(),
        Typed::new("Long", Map::new(), 5).into(),
        Typed::from_json("Object", info, r#"[{"b": 1e0, "a": 2}]"#).unwrap().into(),
    ];
    // Each kind is the first of a list once, where a binary format looks for a tag.
    kinds.iter().enumerate().map(|(at, it)| (at.to_string(), vec![it.clone(); 2])).collect()
}

#[test]
fn v2_v3_storage_and_serde_keep_every_kind() {
    #[derive(Serialize)]
    struct Flattened {
        #[serde(flatten)]
        all: Map,
    }
    let all = every_kind();
    let stored: Map = rmp_serde::from_slice(&rmp_serde::to_vec(&all).unwrap()).unwrap();
    let passed: Map = from_value(&to_value(&Some(&all)).unwrap()).unwrap();
    let flattened: Map = from_value(&to_value(&Flattened { all: all.clone() }).unwrap()).unwrap();
    assert_eq!(passed.identity(), all.identity());
    for back in [stored, passed, flattened] {
        assert_eq!(format!("{back:?}"), format!("{all:?}"));
    }
}

#[test]
fn v3_a_typed_value_reads_as_the_value_inside() {
    let typed = Value::from(Typed::from_json("Json", Map::new(), r#"{"a": [1]}"#).unwrap());
    assert_eq!(typed, json::parse(r#"{"a": [1]}"#).unwrap());
    assert_eq!(typed.at(&["a".into()]).unwrap().kind(), "a list");
    assert_eq!(json::to_string(&typed), r#"{"a":[1]}"#);
}

#[test]
fn v1_v2_rust_types_keep_their_kinds_and_digits() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Booking {
        amount: Option<Decimal>,
        at: jiff::Timestamp,
        day: jiff::civil::Date,
        id: u128,
        local: jiff::ZonedDateTime,
        scan: Bytes,
        wait: std::time::Duration,
    }
    let booking = Booking {
        amount: Some("1234567890123456.780".parse().unwrap()),
        at: "2030-01-01T00:00:00Z".parse().unwrap(),
        day: jiff::civil::date(2030, 1, 31),
        id: 98_765_432_109_876_543_211,
        local: "2030-07-01T10:00:00[Europe/Berlin]".parse().unwrap(),
        scan: vec![1, 2].into(),
        wait: std::time::Duration::from_millis(1500),
    };
    let value = to_value(&booking).unwrap();
    let kinds: Vec<_> = value.as_map().unwrap().iter().map(|(_, it)| it.kind()).collect();
    assert_eq!(
        kinds,
        ["a number", "a time", "a time", "a number", "a time", "bytes", "a duration"]
    );
    assert_eq!(format!("{:?}", from_value::<Booking>(&value).unwrap()), format!("{booking:?}"));
    assert!(to_value(&u128::MAX).is_err());
    assert_eq!(from_value::<Vec<u8>>(&booking.scan.into()).unwrap(), [1, 2]);
}

#[test]
fn v1_only_a_float_gets_a_rounded_number() {
    let long = json::parse("0.1234567890123456789012345678901").unwrap();
    assert_eq!(from_value::<f64>(&long).unwrap(), 0.123_456_789_012_345_68);
    assert_eq!(from_value::<serde_json::Value>(&long).unwrap(), long.to_string());
    assert!(from_value::<Decimal>(&long).is_err());
    assert_eq!(from_value::<u8>(&json::parse("3.0").unwrap()).unwrap(), 3);
}

#[test]
fn v1_serde_json_keeps_the_digits_of_a_field() {
    #[derive(Serialize, Deserialize)]
    struct Body {
        values: Vec<Value>,
    }
    let text = r#"{"values":[19.90,{"a\"é":[98765432109876543211,[],{}]},1e400]}"#;
    let body: Body = serde_json::from_reader(text.as_bytes()).unwrap();
    assert_eq!(serde_json::to_string(&body).unwrap(), text);
}

#[test]
fn json_that_cannot_be_held_is_refused_by_place() {
    let error = json::parse("[1,\n 0.12345678901234567890123456789012345]").unwrap_err();
    assert!(error.to_string().ends_with("digits of a number at line 2 column 2"), "{error}");
    assert_eq!(json::parse("[1,]").unwrap_err().column(), 4);
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert!(json::parse(&nested(100)).is_ok() && json::parse(&nested(100_000)).is_err());
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Payment {
    Cash,
    Card { digits: u16 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    payments: Vec<Payment>,
    note: Option<String>,
}

#[test]
fn rust_types_convert_both_ways_and_errors_name_the_place() {
    let order = Order { payments: vec![Payment::Cash, Payment::Card { digits: 42 }], note: None };
    assert_eq!(from_value::<Order>(&to_value(&order).unwrap()).unwrap(), order);

    let wrong = serde_json::from_str(r#"{"payments": ["Cash", {"Card": {"digits": "x"}}]}"#);
    let error = from_context::<Order>(&wrong.unwrap_or(Map::new()), &Map::new).unwrap_err();
    assert!(error.to_string().starts_with("`payments[1].Card.digits`: invalid type"), "{error}");
}

#[test]
fn size_limits_hold_just_past_them() {
    let nested = |levels| (0..levels).fold(Value::Null, |inner, _| vec![inner].into());
    assert_eq!(nested(MAX_DEPTH).check_size(), Ok(()));
    assert_eq!(nested(MAX_DEPTH + 1).check_size(), Err(ValueTooLarge::Deep));
    let doubled = (0..70).fold(Value::Null, |inner, _| vec![inner.clone(), inner].into());
    assert_eq!(doubled.check_size(), Err(ValueTooLarge::Heavy));

    let parts = vec![Value::from("a".repeat(1 << 20)); 4095];
    let with = |bytes| Value::from([&parts[..], &["a".repeat(bytes).into()]].concat());
    let room = (thresher_data_plane::MAX_WEIGHT - with(0).weight()) as usize;
    assert_eq!(with(room).check_size(), Ok(()));
    assert_eq!(with(room + 1).check_size(), Err(ValueTooLarge::Heavy));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_double_survives_json(bits: u64, small in -1e6..1e6f64) {
        for double in [f64::from_bits(bits), small].into_iter().filter(|double| double.is_finite()) {
            let value: Value = serde_json::from_str(&format!("{double:e}")).unwrap();
            let back: f64 = serde_json::to_string(&value).unwrap().parse().unwrap();
            prop_assert_eq!(back, double);
        }
    }
}
