use proptest::prelude::*;
use thresher_data_plane::rust_decimal::Decimal;
use thresher_data_plane::*;

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn shown(result: Option<Number>) -> String {
    result.map_or("none".to_owned(), |number| number.to_string())
}

#[test]
fn v1_a_number_keeps_its_digits_and_its_scale() {
    let longest = "-1234567890123456789012345678.901234";
    for text in ["19.90", "3.0", "0.00", "1234567890123456.78", "98765432109876543211", longest] {
        assert_eq!(number(text).to_string(), text);
    }
    for (text, written) in [("1e3", "1000"), ("1.50E-3", "0.00150"), ("15e399", "1.5e400")] {
        assert_eq!(number(text).to_string(), written);
    }
    assert_eq!(number("3.0"), number("3"));
    assert_eq!(number("3.0").as_i64(), Some(3));
    assert_ne!(number("98765432109876543210"), number("98765432109876543211"));
    assert!(number("-1e6000") < number("-1e-6000") && number("1e-6000") < number("1e6000"));
}

#[test]
fn v1_a_number_that_cannot_be_held_is_refused() {
    for text in ["12345678901234567890123456789012345", "1e6145", "1e-6177", "1e99999999999"] {
        assert!(text.parse::<Number>().unwrap_err().is_out_of_range(), "{text}");
    }
    for text in ["", ".", "-", "1e", "1.2.3", "NaN", "inf", "0x10", "--1", "1 "] {
        assert!(!text.parse::<Number>().unwrap_err().is_out_of_range(), "{text}");
    }
}

#[test]
fn arithmetic_is_exact_as_far_as_34_digits_reach() {
    let nines = "9".repeat(34);
    for (left, operator, right, result) in [
        ("0.1", '+', "0.2", "0.3"),
        ("19.90", '+', "0.1", "20.00"),
        ("19.90", '*', "3", "59.70"),
        ("4", '/', "2", "2"),
        ("1", '/', "4", "0.25"),
        ("10.00", '/', "4", "2.50"),
        ("100", '/', "0.5", "200"),
        ("0", '/', "3.5", "0"),
        ("2", '/', "3", "0.6666666666666666666666666666666667"),
        ("1", '/', "0.0", "none"),
        ("-9223372036854775808", '/', "-1", "9223372036854775808"),
        ("9223372036854775807", '+', "1", "9223372036854775808"),
        (&nines, '+', "0.4", &nines),
        (&nines, '+', "0.5", "1.000000000000000000000000000000000e34"),
        ("1e6000", '-', "1e-6000", "1.000000000000000000000000000000000e6000"),
        ("1e-20", '*', "1e-60", "1e-80"),
        ("1e6144", '*', "10", "none"),
        ("1e-6176", '/', "3", "none"),
        ("-7.5", '%', "2", "-1.5"),
        ("1e100", '%', "7", "4"),
        ("2", '^', "100", "1267650600228229401496703205376"),
        ("-2", '^', "-3", "-0.125"),
        ("4", '^', "0.5", "2"),
        ("-4", '^', "0.5", "none"),
        ("2", '^', "1e30", "none"),
    ] {
        let operate = match operator {
            '+' => Number::checked_add,
            '-' => Number::checked_sub,
            '*' => Number::checked_mul,
            '/' => Number::checked_div,
            '%' => Number::checked_rem,
            _ => Number::checked_pow,
        };
        assert_eq!(shown(operate(number(left), number(right))), result, "{left}{operator}{right}");
    }
    assert_eq!(shown(number("2").sqrt()), "1.414213562373095048801688724209698");
    assert_eq!(shown(number("1").exp()), "2.718281828459045235360287471352662");
    assert_eq!(shown(number("10").ln()), "2.302585092994045684017991454684364");
    assert_eq!([number("1").ln(), number("0").sqrt()].map(shown), ["0", "0"]);
}

#[test]
fn rounding_gives_the_places_that_are_asked_for() {
    use Rounding::*;
    let all = |text, places| {
        [Up, Down, Ceiling, Floor, HalfUp, HalfDown, HalfEven]
            .map(|rounding| shown(number(text).round(places, rounding)))
    };
    assert_eq!(all("-2.5", 0), ["-3", "-2", "-2", "-3", "-3", "-2", "-2"]);
    assert_eq!(all("0.135", 2), ["0.14", "0.13", "0.14", "0.13", "0.14", "0.13", "0.14"]);
    assert_eq!(all("1251", -2), ["1300", "1200", "1300", "1200", "1300", "1300", "1300"]);
    assert_eq!(all("1e-90", 0), ["1", "0", "1", "0", "0", "0", "0"]);
    assert_eq!(all("12.5", 2), ["12.50"; 7]);
}

fn any_number() -> impl Strategy<Value = Number> {
    let coefficient = (any::<i128>(), 1..=34_u32).prop_map(|(it, digits)| it % 10_i128.pow(digits));
    (coefficient, prop_oneof![0..40, -6000..6000])
        .prop_map(|(coefficient, scale)| Number::new(coefficient, scale).unwrap())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn v1_any_number_keeps_its_digits_in_json_and_in_storage(number in any_number()) {
        let value = Value::from(number);
        let stored: Value = rmp_serde::from_slice(&rmp_serde::to_vec(&value).unwrap()).unwrap();
        let read = json::parse(&json::to_string(&value)).unwrap();
        prop_assert_eq!([stored.to_string(), read.to_string()], [number.to_string(), number.to_string()]);
    }

    #[test]
    fn short_arithmetic_agrees_with_another_decimal(a: i32, b: i32, scales in [0..9_u32, 0..9_u32]) {
        let (a, b) = (Decimal::new(a.into(), scales[0]), Decimal::new(b.into(), scales[1]));
        let (left, right) = (Number::from(a), Number::from(b));
        prop_assert_eq!(left.checked_add(right), Some((a + b).into()));
        prop_assert_eq!(left.checked_mul(right), Some((a * b).into()));
        prop_assert_eq!(left.checked_rem(right), a.checked_rem(b).map(Number::from));
        prop_assert_eq!(left.cmp(&right), a.cmp(&b));
    }

    #[test]
    fn a_quotient_times_its_divisor_is_the_dividend_but_for_the_last_digit(
        left in any_number(), right in any_number()
    ) {
        let (left, right) = (left.round(0, Rounding::Up).unwrap(), right.round(0, Rounding::Up).unwrap());
        prop_assume!(!left.is_zero() && !right.is_zero());
        let back = left.checked_div(right).unwrap().checked_mul(right).unwrap();
        prop_assert!(back.checked_sub(left).unwrap().checked_div(left).unwrap().abs() < number("2e-33"));
    }

    #[test]
    fn the_order_is_the_sign_of_the_difference(left in any_number(), right in any_number()) {
        prop_assert_eq!(left.cmp(&right), left.checked_sub(right).unwrap().cmp(&0.into()));
    }
}
