//! DOT, SVG and the report.

use super::{HOSTILE, hostile, seeded, uniform, variable};
use crate::error::Kind;
use crate::exchange::{self, Origin, export};
use crate::network::Network;
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use roxmltree::{Document, Node};

/// Constants, so that any number of parents makes a small table.
fn graph(names: &[String], parents: Vec<Vec<usize>>) -> Network {
    let variables = names.iter().enumerate().map(|(index, name)| variable(&format!("{index}{name}"), &["x"]));
    Network::new("m", uniform(variables.collect(), parents, &[("r", (0..names.len()).collect())])).unwrap()
}

fn uniform_marginals(network: &Network) -> Vec<Option<Vec<f64>>> {
    network.sizes().iter().map(|&size| Some(vec![1.0 / size as f64; size])).collect()
}

fn report(network: &Network, marginals: &[Option<Vec<f64>>]) -> String {
    exchange::report(network, marginals, &[], &Origin::default()).unwrap()
}

fn of_class<'a>(svg: &'a Document, class: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    svg.descendants().filter(move |node| node.attribute("class").is_some_and(|all| all.split(' ').contains(&class)))
}

fn number(node: Node, attribute: &str) -> f64 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

/// The left, top, right and bottom of a variable's box on the page.
fn corners(variable: Node) -> [f64; 4] {
    let shifts = variable.ancestors().filter_map(|node| node.attribute("transform")?.strip_prefix("translate("));
    let pairs =
        shifts.flat_map(|shift| shift.trim_end_matches(')').split(' ').map(|n| n.parse::<f64>().unwrap()).tuples());
    let (x, y) = pairs.fold((0.0, 0.0), |(x, y), (right, down)| (x + right, y + down));
    let rect = variable.children().find(|child| child.has_tag_name("rect")).unwrap();
    let left = x + number(rect, "x");
    [left, y, left + number(rect, "width"), y + number(rect, "height")]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn boxes_are_apart_on_the_page_and_below_their_parents(
        names in vec("[a-z_ 東]{0,40}", 1..30),
        arcs in vec((0..30usize, 0..30usize), 0..120),
    ) {
        let parents_of = |child| arcs.iter().filter(|arc| arc.1 == child && arc.0 < child).map(|arc| arc.0).unique().collect();
        let network = graph(&names, (0..names.len()).map(parents_of).collect());
        let text = export(&network, "svg").unwrap();
        prop_assert_eq!(&text, &export(&network, "SVG").unwrap());
        let svg = Document::parse(&text).unwrap();
        let (width, height) = (number(svg.root_element(), "width"), number(svg.root_element(), "height"));
        let boxes = of_class(&svg, "variable").map(corners).collect_vec();
        prop_assert_eq!(boxes.len(), names.len());
        for (index, a) in boxes.iter().enumerate() {
            prop_assert!(a[0] > 0.0 && a[1] > 0.0 && a[2] < width && a[3] < height);
            prop_assert!(boxes[..index].iter().all(|b| a[2] < b[0] || b[2] < a[0] || a[3] < b[1] || b[3] < a[1]));
            prop_assert!(network.parents(index).iter().all(|&parent| boxes[parent][3] < a[1]));
        }
    }
}

#[test]
fn a_network_too_large_to_draw_still_has_a_report() {
    let network = graph(&vec![String::new(); 100], (0..100).map(|child| (0..child).collect()).collect());
    assert_eq!(export(&network, "svg").unwrap_err().kind, Kind::Limit);
    assert_eq!(export(&network, "dot").unwrap().matches(" -> ").count(), 100 * 99 / 2);
    let page = report(&network, &vec![None; 100]);
    assert!(page.contains("too large to draw") && page.contains("too costly to compute"));
}

#[test]
fn hostile_text_stays_text() {
    let network = hostile();
    let text = export(&network, "svg").unwrap();
    let svg = Document::parse(&text).unwrap();
    let tags = svg.descendants().filter(Node::is_element).map(|node| node.tag_name().name()).unique().sorted();
    assert_eq!(tags.collect_vec(), ["g", "path", "rect", "svg", "text", "title"]);
    assert!(HOSTILE[..2].iter().all(|name| svg.descendants().any(|node| node.text() == Some(name))));
    assert_eq!(of_class(&svg, "link").count(), 2);

    let dot = export(&network, "dot").unwrap().replace("\\\\", "").replace("\\\"", "");
    assert_eq!(dot.split('"').step_by(2).join("").matches("->").count(), HOSTILE.len() - 1);

    let page = report(&network, &uniform_marginals(&network));
    assert!(!page.contains("<script") && page.matches("</svg>").count() == 1);
}

#[test]
fn a_report_gives_shares_of_known_values_and_sums_up_the_rarest() {
    let labels = (0..25).map(|state| format!("s{state}")).collect_vec();
    let mut many = variable("v", &labels.iter().map(String::as_str).collect_vec());
    many.nullable = true;
    let network = Network::new("m", uniform(vec![many], vec![vec![]], &[])).unwrap();
    let marginal = [&[0.01; 24][..], &[0.26, 0.5]].concat();
    let page = report(&network, &[Some(marginal)]);
    let row = |label: &str| page.lines().find(|line| line.contains(&format!("<th>{label}"))).unwrap();
    assert!(row("s24").contains(">52%<") && row("6 other values").contains(">12%<") && row("NULL").contains(">50%<"));
    assert!(page.contains("imported") && !page.contains("lrbn_check"));
}
