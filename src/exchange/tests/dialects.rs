//! Files as other tools write them.

use super::read;
use crate::exchange::import;
use crate::network::Network;

const VARIABLES: &str = "variable a { type discrete [2] { x, y }; }
    variable b { type discrete [3] { <5, 5-12, n/a }; }
    probability (a) { table 0.25, 0.75; }";
const B_GIVEN_A: [f64; 6] = [0.5, 0.25, 0.25, 0.0, 0.125, 0.875];

fn with_table(table: &str) -> Network {
    read(&format!("{VARIABLES} {table}"), "bif")
}

fn assert_near(found: &[f64], wanted: &[f64]) {
    assert!(found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
}

#[test]
fn one_table_in_every_spelling() {
    for table in [
        "probability ( b | a ) { (x) 0.5, 0.25, 0.25; (y) 0, 0.125, 0.875; }",
        "probability(b|a){(y)0 1.25e-1 .875;(x)0.5 0.25 0.25;}",
        "probability (b | a) { (y) 0 0.125 0.875; default 0.5 0.25 0.25; }",
        "probability ( \"b\" \"a\" ) { // 6 values }\r\n table 0.5 0 /* } */ 0.25 0.125 0.25 0.875 ; }",
        "probability (b | a) { property note = \"};\"\n (x) 0.5 0.25 0.25; property p on\n two lines; (y) 0 0.125 0.875; }",
    ] {
        let network = with_table(table);
        assert_eq!(network.variables()[1].states, ["<5", "5-12", "n/a"]);
        assert_eq!((network.parents(1), network.cells(1)), (&[0][..], &B_GIVEN_A[..]), "{table}");
    }
}

#[test]
fn a_table_may_precede_its_variables() {
    let source = format!("\u{feff}probability (b | a) {{ table 0.5 0 0.25 0.125 0.25 0.875; }} {VARIABLES}");
    assert_eq!(read(&source, "BIF").cells(1), B_GIVEN_A);
}

#[test]
fn states_may_have_spaces_between_commas() {
    let source = "variable a { type discrete [2] { New York, Los Angeles }; } probability (a) { table 1, 0; }
        variable b { type discrete [2] { on off }; } probability (b | a) { (Los Angeles) 0, 1; (New York) 1, 0; }";
    let network = read(source, "bif");
    assert_eq!(network.variables()[0].states, ["New York", "Los Angeles"]);
    assert_eq!(network.cells(1), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn rounded_rows_are_scaled() {
    let network = with_table("probability (b) { table 0.33 0.33 0.33; }");
    assert_near(network.cells(1), &[1.0 / 3.0; 3]);
}

#[test]
fn a_noisy_max_gives_the_rows_that_are_not_listed() {
    // The leak stays at or below the first two states with 0.8 and 0.9, and the causes with
    // 0.5 and 0.8, and 0.25 and 0.5. Together: 0.1 and 0.36.
    let network = with_table(
        "variable c { type discrete [2] { x, y }; } probability (c) { table 1 0; }
         probability (b | a, c) { property function max; (x, x) .8 .1 .1; (y, x) .4 .32 .28; (x, y) .2 .25 .55; }",
    );
    assert_near(network.cells(1), &[0.8, 0.1, 0.1, 0.2, 0.25, 0.55, 0.4, 0.32, 0.28, 0.1, 0.26, 0.64]);
}

#[test]
fn dxpress_leaves_out_semicolons_and_the_table_of_a_variable_without_edges() {
    let source = "network n {\n property Source = \"n\"\n property size = (1, 2);\n}
        variable a { type discrete [2] { 0, 1 }; property observable = true\n}";
    assert_eq!(read(source, "bif").cells(0), [0.5, 0.5]);
    let with_child =
        format!("{source} variable b {{ type discrete [1] {{ x }}; }} probability (b | a) {{ default 1; }}");
    assert!(import(&with_child, "bif").unwrap_err().message.contains("\"a\" has no table"));
}

#[test]
fn xmlbif_with_a_dtd_and_no_name() {
    let source = r#"<?xml version="1.0"?>
        <!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST BIF VERSION CDATA #REQUIRED> ]>
        <BIF VERSION="0.3"><NETWORK>
        <DEFINITION><FOR>b</FOR><GIVEN> a </GIVEN><TABLE>0.5 0.25 0.25 <!-- y --> 0 0.125 0.875</TABLE></DEFINITION>
        <VARIABLE TYPE="nature"><NAME>a</NAME><PROPERTY/><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
        <VARIABLE><NAME>b</NAME><OUTCOME>&lt; 5</OUTCOME><OUTCOME><![CDATA[<9]]></OUTCOME><OUTCOME>&#233;</OUTCOME></VARIABLE>
        <DEFINITION><FOR>a</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
        </NETWORK></BIF>"#;
    let network = read(source, "xmlbif");
    assert_eq!(network.variables()[1].states, ["< 5", "<9", "é"]);
    assert_eq!(network.cells(1), B_GIVEN_A);
}

/// A network of one variable, which is certain to be in its first state.
fn with_outcomes(name: &str, states: &[&str]) -> Network {
    let outcomes: String = states.iter().map(|state| format!("<OUTCOME>{state}</OUTCOME>")).collect();
    let zeros = " 0".repeat(states.len() - 1);
    let source = format!(
        "<BIF><NETWORK><VARIABLE><NAME>{name}</NAME>{outcomes}</VARIABLE>
         <DEFINITION><FOR>{name}</FOR><TABLE>1{zeros}</TABLE></DEFINITION></NETWORK></BIF>"
    );
    read(&source, "xmlbif")
}

#[test]
fn only_the_quotes_that_weka_adds_are_removed() {
    let network = with_outcomes("'a b'", &[r"'it\'s'", r"'5\%'", r"'c:\\new'", "'x,y'", "'?'", r#"'\"q\"'"#]);
    assert_eq!(network.variables()[0].name, "a b");
    assert_eq!(network.variables()[0].states, ["it's", "5%", r"c:\new", "x,y", "?", "\"q\""]);
    let kept = ["'a'", "'a' or 'b'", "'", "''", "' '", r"'a\d'", r"'a b\'", "'80s"];
    assert_eq!(with_outcomes("v", &kept).variables()[0].states, kept);
}

#[test]
fn weka_intervals_are_bins() {
    for (states, labels) in [
        (&[r"'\'(-inf--3]\''", r"'\'(-3--0.5]\''", r"'\'(-0.5-inf)\''"][..], &["<=-3", "(-3,-0.5]", ">-0.5"][..]),
        (&["'(-inf--2.5E-1]'", "'(-2.5E-1-1.0E3]'", "'(1.0E3-inf)'"], &["<=-0.25", "(-0.25,1000]", ">1000"]),
        (&["'(-inf--0]'", "'(-0-inf)'"], &["<=0", ">0"]),
        (&[r"'\'All\''"], &["any"]),
        (&["'All'"], &["any"]),
    ] {
        let network = with_outcomes("v", states);
        assert_eq!(network.variables()[0].states, labels);
        assert!(network.variables()[0].unit().is_some());
    }
}

#[test]
fn intervals_that_do_not_cover_all_numbers_in_order_are_labels() {
    for states in [
        &["'(-inf-1]'", "'(2-inf)'"][..],
        &["'(1-inf)'", "'(-inf-1]'"],
        &["'(0-1]'", "'(1-2]'"],
        &["'(-inf-1]'", "'(1-1]'", "'(1-inf)'"],
        &["'(-inf-NaN]'", "'(NaN-inf)'"],
        &["'(-inf-1]'", "'(1-inf)'", "other"],
        &["All"],
    ] {
        let network = with_outcomes("v", states);
        assert_eq!(network.variables()[0].states, states);
        assert!(network.variables()[0].unit().is_none());
    }
}
