//! Export and then import.

use super::{HOSTILE, hostile, read, seeded, uniform, variable};
use crate::data::bins::{Bins, Piece, Unit};
use crate::data::encoder::Encoder;
use crate::data::notation::Notation;
use crate::data::variable::{Domain, MAX_STATES, Variable};
use crate::exchange::{export, import};
use crate::network::Network;
use crate::network::conditional::{Parameters, normalize};
use itertools::Itertools;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::sample::select;

fn assert_survives(network: &Network) {
    for format in ["bif", "xmlbif"] {
        let file = export(network, format).unwrap();
        assert!(file.is_ascii() && !file.contains("<script"));
        let copy = read(&file, format);
        let to_json = |network: &Network| serde_json::to_string(network.variables()).unwrap();
        assert_eq!(to_json(&copy), to_json(network));
        for variable in 0..network.variables().len() {
            assert_eq!(copy.parents(variable), network.parents(variable));
            assert_eq!(copy.cells(variable), network.cells(variable));
        }
    }
}

fn binned(edges: Vec<f64>) -> Variable {
    let lows = [edges[0] - 1.0].into_iter().chain(edges.iter().copied());
    let pieces = lows.map(|low| vec![Piece { low, mean: low, high: low, cumulative: 1.0 }]).collect_vec();
    let bins = Bins { unit: Unit::Real, edges, pieces };
    let labels = (0..bins.pieces.len()).map(|bin| bins.label(bin)).collect();
    let mut variable = Variable::new("age".into(), "numeric(8,2)".into(), labels, Domain::Bins(bins));
    variable.encoders = vec![Encoder { notation: Some(Notation::DecimalComma), ..Encoder::default() }];
    variable
}

fn text() -> impl Strategy<Value = String> {
    let known =
        [&HOSTILE[..], &["(10,20]", "<=50K", "a b", "a_b", "NULL", "1", "1.0", "-1", "table", "", " "]].concat();
    prop_oneof![select(known).prop_map(str::to_owned), "[aAb_2 ]{1,3}", "[^\0]{1,6}"]
}

fn any_variable() -> impl Strategy<Value = Variable> {
    let labelled =
        btree_set(text(), 1..5).prop_map(|labels| Variable::from_labels(String::new(), Vec::from_iter(labels)));
    let edges = btree_set(-999..999, 1..4).prop_map(|edges| edges.iter().map(|&edge| f64::from(edge) / 7.0).collect());
    let boolean = Variable::new(String::new(), "boolean".into(), vec!["false".into(), "true".into()], Domain::Boolean);
    (prop_oneof![3 => labelled, 1 => edges.prop_map(binned), 1 => Just(boolean)], any::<bool>()).prop_map(
        |(mut variable, nullable)| {
            variable.nullable = nullable;
            variable
        },
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn export_then_import_is_the_identity(
        names in btree_set(text(), 1..6),
        mut variables in vec(any_variable(), 5),
        mut arcs in vec(any::<bool>(), 10),
        weights in vec(prop_oneof![Just(0.0), Just(1e-200), 0.0..1.0], 37),
    ) {
        variables.truncate(names.len());
        variables.iter_mut().zip(names).for_each(|(variable, name)| variable.name = name);
        let count = variables.len();
        let parents = (0..count).map(|child| (child + 1..count).rev().filter(|_| arcs.pop().unwrap()).collect()).collect();
        let mut model = uniform(variables, parents, &[]);
        let mut weights = weights.into_iter().cycle();
        for (table, variable) in model.tables.iter_mut().zip(&model.variables) {
            let Parameters::Given(cells) = &mut table.parameters else { unreachable!() };
            for row in cells.chunks_mut(variable.size()) {
                row[1..].fill_with(|| weights.next().unwrap());
                normalize(row);
            }
        }
        assert_survives(&Network::new("m", model).unwrap());
    }
}

#[test]
fn hostile_text_survives() {
    assert_survives(&hostile());
}

#[test]
fn the_most_states_survive_with_null() {
    let labels = (0..MAX_STATES).map(|state| char::from_u32(0x20000 + state as u32).unwrap().to_string());
    let mut variable = Variable::from_labels("v".into(), labels.collect());
    variable.nullable = true;
    assert_survives(&Network::new("m", uniform(vec![variable], vec![vec![]], &[])).unwrap());
}

fn exported() -> String {
    let variables = vec![binned(vec![10.0, 20.0]), variable("country", &["US"]), variable("plain", &["x", "y"])];
    export(&Network::new("m", uniform(variables, vec![vec![]; 3], &[])).unwrap(), "bif").unwrap()
}

#[test]
fn only_variables_that_need_a_property_have_one() {
    assert_eq!(exported().matches("property").count(), 2);
}

#[test]
fn a_renamed_variable_keeps_its_bins() {
    let network = read(&exported().replace(" age ", " years "), "bif");
    assert_eq!(network.variables()[0].name, "years");
    assert_eq!(network.variables()[0].domain, binned(vec![10.0, 20.0]).domain);
}

#[test]
fn a_property_that_no_longer_fits_is_refused() {
    for (old, new) in [
        ("lt_10, _10_20", "_10_20, lt_10"),
        ("[ 3 ] { lt_10,", "[ 4 ] { lt_5, lt_10,"),
        ("[10.0,20.0]", "[10.0,25.0]"),
        ("table 1.0, 0.0", "table 0.9, 0.1"),
        ("( plain ) {\n  table", "( plain | country ) {\n  default"),
    ] {
        let error = import(&exported().replace(old, new), "bif").expect_err(new);
        assert!(error.message.contains("property lrbn does not fit"), "{error}");
    }
}
