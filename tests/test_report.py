"""The pictures of lrbn_export, and the page of lrbn_report."""

import calendar
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from psycopg.sql import SQL, Identifier

from tests.cluster import ROOT
from tests.oracle import grid
from tests.support import TOO_LARGE, edges, fails, learn, repeated, table

SCRIPT, ARROW, QUOTE = "</svg><script>", '"]; a -> b', "it's \\ 100%"
DOT_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class Page(HTMLParser):
    """The tags and attributes of a page, and the text of each section as (tag, text) pairs."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.sections = [], set(), {"head": []}
        self._texts = self.sections["head"]
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag == "section":
            self._texts = self.sections[dict(attrs)["id"]] = []

    def handle_data(self, data):
        if data.strip():
            self._texts.append((self.tags[-1], data.strip()))

    def texts(self, section, tag=None):
        return [text for within, text in self.sections[section] if tag in (None, within)]

    def after(self, section, label, count):
        texts = self.texts(section)
        return texts[texts.index(label) + 1 :][:count]


def report(db, model="m"):
    return Page(db.one("SELECT lrbn_report(%s)", [model]))


def charts(page, section):
    """Each finding's variable and state, what it groups by, and the figures of each group."""
    text = "\n".join(page.texts(section))
    row = r"(.+)\n(.+%)\n(.+%) to (.+%)"
    for by, variable, state, rows in re.findall(
        r"(.+)\n(.+) is (.+)\ninterval((?:\n.+\n.+%\n.+%)+)", text
    ):
        yield variable, state, by, {group: figures for group, *figures in re.findall(row, rows)}


def export(db, form, model="m"):
    return db.one("SELECT lrbn_export(%s, %s)", [model, form])


def svg_titles(svg, kind):
    groups = ElementTree.fromstring(svg).iterfind(".//{*}g[@class]")
    return {g.findtext("{*}title") for g in groups if kind in g.get("class").split()}


def assert_queries_run(db, page):
    queries = page.texts("queries", "pre")
    assert any("lrbn_prob" in query for query in queries)
    for query in queries:
        rows = db.rows(query)
        assert "lrbn_check" in query or rows[0][0] is not None, query


@pytest.fixture
def shop(db):
    """Two relations that disagree about their link: 60% and 20% of rows are in the north."""
    sales = {("north", "skis"): 600, ("south", "sails"): 400}
    people = {("north", "cold"): 200, ("south", "warm"): 600, ("south", None): 200}
    table(db, "sales", "region text, product text", repeated(sales))
    table(db, "people", "region text, feeling text", repeated(people))
    learn(db, "sales", "people", population="sales", smoothing=0)


@pytest.fixture
def planted(db):
    """`car` and `yard` follow the link closely, `tea` and `cat` a little, and no others."""
    db.run("SELECT setseed(0.5)")
    for name, strong, weak in [("a", "car", "tea"), ("b", "yard", "cat")]:
        noise = ", ".join(f"'v' || floor(4 * random()) AS {name}{i}" for i in range(4))
        db.run(f"""CREATE TABLE {name} AS
                   SELECT 'r' || i % 2 AS region, 1 + random() AS wt, {noise},
                          CASE WHEN random() < 0.1 + 0.8 * (i % 2)
                               THEN 'big' ELSE 'small' END AS {strong},
                          CASE WHEN random() < 0.3 + 0.3 * (i % 2) THEN 'Yes'
                               WHEN random() < 0.9 THEN 'No' END AS {weak}
                   FROM generate_series(1, 8000) i""")


@pytest.mark.parametrize(
    ("relations", "options", "section", "first"),
    [
        ("ab", {}, "across", {"car", "yard"}),
        ("ab", {"adjust": False}, "across", {"car", "yard"}),
        ("ab", {"population": "b"}, "across", {"car", "yard"}),
        ("a", {}, "within", {"car", "region"}),
    ],
)
def test_a_planted_tie_comes_first_with_the_figures_of_the_crosstab(
    db, planted, relations, options, section, first
):
    learn(db, *relations, weights=dict.fromkeys(relations, "wt"), **options)
    found = list(charts(report(db), section))
    pairs = [frozenset((variable, by)) for variable, _, by, _ in found]
    assert pairs[0] == first and len(set(pairs)) == len(pairs) > 2
    assert set().union(*pairs) <= {"car", "yard", "tea", "cat", "region"}
    for variable, state, by, bars in found:
        query = """SELECT groups ->> %s, probability, ci_low, ci_high
                   FROM lrbn_crosstab('m', %s, ARRAY[%s]) WHERE state = %s"""
        cells = {
            group: shares for group, *shares in db.rows(query, [by, variable, by, state]) if group
        }
        assert bars == {
            group: [f"{share:.{int(share < 0.0995)}%}" for share in shares]
            for group, shares in cells.items()
        }


def test_the_report_opens_in_plain_words(db, planted):
    learn(db, "a", "b", weights={"a": "wt"}, exclude=["b.wt"], population="b")
    page = report(db)
    assert list(page.sections)[:5] == ["head", "across", "rehearsal", "warnings", "network"]
    head = " ".join(page.texts("head"))
    day = db.one("SELECT to_char(learned_at, 'FMDD FMMonth YYYY') FROM lrbn_models")
    total = db.one("SELECT sum(wt) FROM a")
    for phrase in (day, "8,000", "population of b", "weighted by wt in a", f"{total:,.0f} in all"):
        assert phrase in head
    opening = " ".join(text for part in list(page.sections)[:4] for text in page.texts(part))
    assert not re.search(r"\bbits\b|Hellinger", opening)
    assert "needs to be done" not in db.one("SELECT lrbn_report('m')")


def test_the_report_names_published_totals(db, planted):
    table(db, "census", "region text, n int", [("r0", 700_000), ("r1", 300_000)])
    learn(db, "a", exclude=["wt"], margins=["census"], counts={"census": "n"})
    page = report(db)
    head = " ".join(page.texts("head"))
    assert "totals are in census" in head and "1,000,000 in all" in head
    assert list(charts(page, "within"))


def test_noise_is_no_finding(db, planted):
    learn(db, "a", "b", exclude=["wt", "car", "tea", "yard", "cat"])
    page = report(db)
    for section in ("across", "within"):
        assert page.texts(section, "p")[0].startswith("Nothing stands out")


def test_a_tie_is_found_among_many_columns(db):
    db.run("SELECT setseed(0.5)")
    for name in "ab":
        noise = ", ".join(f"random() < 0.5 AS {name}{i}" for i in range(100))
        db.run(f"""CREATE TABLE {name} AS
                   SELECT i % 2 = 0 AS link, {noise}, random() < 0.1 + 0.8 * (i % 2) AS {name}_tied
                   FROM generate_series(1, 2000) i""")
    learn(db, "a", "b")
    page = report(db)
    assert [{variable, by} for variable, _, by, _ in charts(page, "across")] == [
        {"a_tied", "b_tied"}
    ]
    assert "too many columns" in page.texts("across", "p")[-1]


@pytest.mark.parametrize(
    "labels",
    [
        calendar.month_name[1:],
        [*calendar.month_abbr[1:], "other"],
        [name.upper() for name in calendar.day_name],
        ["under 5", "5-9", "10-19", "20+"],
    ],
)
def test_groups_come_in_their_own_order(db, labels):
    counts = {(label, "sun"): 20 + 40 * i for i, label in enumerate(labels)}
    counts |= {(label, "rain"): 20 + 40 * i for i, label in enumerate(reversed(labels))}
    table(db, "t", "period text, sky text", repeated(counts))
    learn(db, "t")
    assert db.one("SELECT states FROM lrbn_variables WHERE variable = 'period'") == labels
    *_, bars = next(charts(report(db), "within"))
    assert len(bars) >= min(len(labels), 12) and list(bars) == [
        own for own in labels if own in bars
    ]


def test_the_report_of_a_model_of_format_1(db):
    body = (ROOT / "tests" / "fixtures" / "format-1.model").read_bytes()
    db.run("INSERT INTO _lrbn_catalog (model, body) VALUES ('m', %s)", [body])
    page = report(db)
    assert "The figures describe the rows of t." in " ".join(page.texts("head"))
    assert_queries_run(db, page)


def test_the_svg_shows_relations_links_and_strengths(db, shop):
    svg = export(db, "svg")
    link = "region (sales, people)"
    assert svg_titles(svg, "variable") == {link, "product (sales)", "feeling (people)"}
    assert svg_titles(svg, "link") == {link}
    drawn = dict(title.removesuffix(" bits").split(": ") for title in svg_titles(svg, "edge"))
    stored = db.rows("SELECT parent || ' -> ' || child, strength FROM lrbn_edges")
    assert {edge: float(bits) for edge, bits in drawn.items()} == pytest.approx(
        dict(stored), abs=0.0051
    )


def test_dot_shows_relations_links_and_strengths(db, shop):
    dot = export(db, "dot")
    assert r'label="region\n(sales, people)"' in dot
    assert r'label="product\n(sales)"' in dot
    assert set(re.findall(r'"(\w+)" -> "(\w+)" .*label=" [\d.]+"', dot)) == edges(db)


def test_the_report_has_every_part(db, shop):
    page = report(db)
    assert "svg" in page.tags
    assert page.after("links", "north", 2) == ["60%", "20%"]
    assert page.after("variables", "skis", 1) == ["60%"]
    found = db.rows("SELECT finding, hint FROM lrbn_check('m')")
    assert found
    shown = {text for part in ("warnings", "notes") for text in page.texts(part)}
    assert {text.split(": Hellinger")[0] for row in found for text in row if text} <= shown
    assert_queries_run(db, page)


def test_the_report_needs_no_network_and_no_script(db, shop):
    html = db.one("SELECT lrbn_report('m')")
    page = Page(html)
    assert not {"script", "link", "img", "iframe", "object"} & set(page.tags)
    assert not {"src", "href", "xlink:href"} & page.attributes
    assert "url(" not in html and "@import" not in html


def test_markup_in_names_and_labels_stays_text(db):
    rows = repeated({(SCRIPT, ARROW): 300, (ARROW, QUOTE): 100, (QUOTE, SCRIPT): 100})
    names = {name: Identifier(name).as_string(db.conn) for name in (SCRIPT, ARROW, QUOTE)}
    for relation, column in [(SCRIPT, ARROW), (ARROW, QUOTE)]:
        table(db, "t", f"{names[SCRIPT]} text, {names[column]} text", rows)
        db.run(SQL("ALTER TABLE t RENAME TO {}").format(Identifier(relation)))
    model = learn(db, names[SCRIPT], names[ARROW], model=SCRIPT + QUOTE)

    svg = ElementTree.fromstring(export(db, "svg", model))
    assert svg.find(".//{*}script") is None
    assert set(names) <= {text.text for text in svg.iterfind(".//{*}text")}

    syntax = DOT_STRING.sub("", export(db, "dot", model))
    assert syntax.count("->") == len(edges(db, model)) and "<script" not in syntax

    page = report(db, model)
    assert "script" not in page.tags and page.tags.count("svg") == 1
    assert set(names) <= set(page.texts("variables", "h3")) & set(page.texts("variables", "th"))
    assert_queries_run(db, page)
    db.run("SET standard_conforming_strings = off")
    assert_queries_run(db, page)


def test_a_variable_with_many_values_is_summed_up(db):
    table(db, "t", "code text", repeated({(f"c{i}",): 20 for i in range(100)}))
    learn(db, "t", columns=["code"], smoothing=0)
    assert report(db).after("variables", "81 other values", 1) == ["81%"]


def test_the_report_of_an_imported_model(db):
    grid(3).store(db)
    page = report(db)
    assert "imported" in " ".join(page.texts("head", "p"))
    assert set(page.sections) == {"head", "network", "variables", "queries"}
    assert_queries_run(db, page)


def test_a_network_too_large_to_draw_is_refused(db):
    grid(32).store(db)
    with fails(TOO_LARGE, "1,024 variables", "dot"):
        export(db, "svg")
    assert export(db, "dot").count(" -> ") == 2 * 32 * 31
