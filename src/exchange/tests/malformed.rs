//! Files that must be refused, each with its line and cause.

use super::{seeded, uniform, variable};
use crate::error::Kind;
use crate::exchange::{export, import};
use crate::network::Network;
use crate::network::conditional::{Parameters, Prior};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{Index, select};

const BIF: &str = "network n { property p = \"q\"; }
variable a { type discrete [ 2 ] { x, y }; }
variable b { type discrete [ 2 ] { p, q }; }
probability ( a ) { table 0.4, 0.6; }
probability ( b | a ) {
  (x) 0.1, 0.9;
  (y) 0.2, 0.8;
}
";
const XMLBIF: &str = "<BIF><NETWORK>
<VARIABLE TYPE=\"nature\"><NAME>a</NAME>
<OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
<DEFINITION><FOR>a</FOR>
<TABLE>0.4
0.6</TABLE></DEFINITION>
</NETWORK></BIF>
";

#[track_caller]
fn assert_refused(source: &str, format: &str, kind: Kind, line: usize, cause: &str) {
    let error = import(source, format).expect_err(cause);
    assert!(error.message.contains(&format!(" at line {line}: ")) && error.message.contains(cause), "{error}");
    assert_eq!(error.kind, kind);
}

#[test]
fn bif() {
    for (old, new, line, cause) in [
        ("0.8;", "0.8", 8, "expected \";\", found \"}\""),
        ("0.8;\n}", "0.8;", 7, "expected \"}\", found the end of the file"),
        ("0.8", "0.5", 7, "row (\"y\") of variable \"b\" sums to 0.7, not 1"),
        ("0.8", "NaN", 7, "expected a probability, found \"NaN\""),
        ("0.2, 0.8", "-0.2, 1.2", 7, "found \"-0.2\""),
        ("0.2, 0.8", "1", 7, "needs 2 probabilities but has 1"),
        ("0.4, 0.6", "0.4, 0.6, 0", 4, "more than 2 probabilities"),
        ("(y)", "(z)", 7, "variable \"a\" has no state \"z\""),
        ("(y)", "(x)", 7, "is given twice"),
        ("(y)", "(y, x)", 7, "states: expected 1, found 2"),
        ("  (y) 0.2, 0.8;\n", "", 5, "row (\"y\") of variable \"b\" is missing"),
        ("(x)", "property function plus; (x)", 6, "found \"plus\""),
        ("b | a", "b | c", 5, "variable \"c\" is not declared"),
        ("b | a", "b | a, a", 5, "the parent \"a\" twice"),
        ("( b | a )", "( a | b )", 5, "two tables"),
        ("( a ) { table", "( a | a ) { default", 4, "cycle through variable \"a\""),
        ("probability ( a ) { table 0.4, 0.6; }", "", 2, "variable \"a\" has no table"),
        ("variable b", "variable a", 3, "declared twice"),
        ("p, q", "1, 1", 3, "the state \"1\" twice"),
        ("p, q", "p, \" \"", 3, "a blank state"),
        ("p, q", "p, q, r", 3, "states: expected 2, found 3"),
        ("[ 2 ] { p, q }", "[ 0 ] { }", 3, "no states"),
        ("p, q", "p, \0", 3, "NUL"),
        ("discrete [ 2 ] { p", "continuous [ 2 ] { p", 3, "found \"continuous\""),
        ("variable b", "/* variable b", 3, "never closed"),
        (BIF, "", 1, "no variables"),
    ] {
        assert_refused(&BIF.replace(old, new), "bif", Kind::Syntax, line, cause);
    }
}

#[test]
fn xmlbif() {
    for (old, new, line, cause) in [
        ("0.6", "six", 6, "found \"six\""),
        ("0.6", "0.1", 5, "sums to 0.5"),
        ("</NAME>", "</NAMES>", 2, "NAMES"),
        ("<NAME>a</NAME>", "", 2, "no name"),
        ("nature", "decision", 2, "found \"decision\""),
        (">y<", ">&#0;<", 3, "unknown entity"),
        ("<FOR>a</FOR>", "", 4, "needs a <FOR>"),
        ("</NETWORK></BIF>", "</NETWORK>", 7, "ends before </BIF>"),
        ("</BIF>", "</BIF><BIF/>", 7, "expected the end of the file"),
        (XMLBIF, BIF, 1, "expected <BIF>"),
    ] {
        assert_refused(&XMLBIF.replace(old, new), "xmlbif", Kind::Syntax, line, cause);
    }
}

#[test]
fn nesting_and_entities_go_nowhere() {
    let nested = XMLBIF.replace("<NETWORK>", &"<a>".repeat(1_000_000));
    assert_refused(&nested, "xmlbif", Kind::Syntax, 1, "nested too deeply");
    assert_refused(&"{(".repeat(1_000_000), "bif", Kind::Syntax, 1, "expected");
    let entity = format!("<!DOCTYPE BIF [<!ENTITY e \"&e;&e;\">]>{}", XMLBIF.replace(">y<", ">&e;<"));
    assert_refused(&entity, "xmlbif", Kind::Syntax, 3, "unknown entity \"e\"");
}

#[test]
fn sizes_are_checked_before_memory_is_taken() {
    let declare = |count| (0..count).map(|i| format!("variable v{i} {{ type discrete [2] {{ a, b }}; }}\n")).join("");
    let parents = (1..2000).map(|i| format!("v{i}")).join(", ");
    let wide = format!("{}probability (v0 | {parents}) {{ default 1, 0; }}", declare(2000));
    assert_refused(&wide, "bif", Kind::Limit, 2001, "too many cells");
    assert_refused(&declare(5001), "bif", Kind::Limit, 5001, "too many variables");
    assert_refused(&BIF.replace("[ 2 ] { p", "[ 4000000000 ] { p"), "bif", Kind::Limit, 3, "too many states");
}

#[test]
fn an_export_too_large_to_return_is_refused() {
    let labels = (0..320).map(|state| format!("s{state}")).collect_vec();
    let labels = labels.iter().map(String::as_str).collect_vec();
    let mut model = uniform(["a", "b", "c"].map(|name| variable(name, &labels)).to_vec(), vec![vec![]; 3], &[]);
    let prior = Prior { base: vec![1.0; 320], effects: Vec::new() };
    model.tables[2].parents = vec![0, 1];
    model.tables[2].parameters = Parameters::Learned { counts: Vec::new(), smoothing: 1.0, prior, tilt: Vec::new() };
    let network = Network::new("m", model).unwrap();
    for format in ["bif", "xmlbif"] {
        let error = export(&network, format).unwrap_err();
        assert!(error.kind == Kind::Limit && error.message.contains(" MB"), "{error}");
    }
}

#[test]
fn an_unknown_format_lists_the_choices() {
    let error = import(BIF, "svg").unwrap_err();
    assert_eq!(
        (error.kind, error.hint.unwrap().as_str()),
        (Kind::InvalidParameter, "The formats are \"bif\", \"xmlbif\".")
    );
}

/// Replaces a few characters at some place with a piece of syntax, or with nothing.
fn edit() -> impl Strategy<Value = (Index, usize, String)> {
    let pieces = "{ } ( ) | , ; \" / /* // \n 0 1 1e999 a x é table default property < > & </ <!-- <![CDATA[ <a>";
    let piece = select(pieces.split(' ').collect_vec()).prop_map(str::to_owned);
    (any::<Index>(), 0..6usize, prop_oneof![piece, ".{0,2}"])
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_mutated_file_is_valid_or_refused(file in 0..4usize, edits in prop::collection::vec(edit(), 1..4)) {
        let format = ["bif", "xmlbif"][file % 2];
        let labelled = uniform(vec![variable("a b", &["<1", "é"]), variable("c", &["k"])], vec![vec![], vec![0]], &[]);
        let exported = export(&Network::new("m", labelled).unwrap(), format).unwrap();
        let mut text = [BIF, XMLBIF, &exported, &exported][file].chars().collect_vec();
        for (place, length, piece) in edits {
            let start = place.index(text.len());
            text.splice(start..text.len().min(start + length), piece.chars());
        }
        match import(&String::from_iter(text), format) {
            Ok(model) => prop_assert!(Network::new("m", model).is_ok()),
            Err(error) => prop_assert!(matches!(error.kind, Kind::Syntax | Kind::Limit) && !error.message.contains('\0')),
        }
    }
}
