//! What a scan keeps of one column: its distinct values, a cell for each kept row, and the mass
//! of the other rows. It keeps values as they are, and guesses nothing about them.

use super::bins::Unit;
use super::codes::{self, Codes};
use super::counting::Numbers;
use super::encoder::Encoder;
use super::sketch::Sketch;
use super::value::Value;
use super::weight::Weight;
use super::witnesses::Witnesses;
use crate::error::{Result, verify};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Past so many distinct numbers, they are kept in their cells and not in the dictionary.
const LISTED_NUMBERS: usize = 4096;
/// As many values as 16 bits can number.
const LISTED_VALUES: usize = 1 << 16;
/// A dictionary of up to so many values is kept however short memory is.
pub const FEW_VALUES: usize = 1000;
/// The most bytes in the labels of one column.
pub const MAX_LABEL_BYTES: usize = 16 << 20;
/// What an entry takes in the dictionary, its index and a decoder's memo, beside its text.
const ENTRY_BYTES: usize = 128;

/// How a column is to be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Wanted {
    /// It has a notation only if an earlier scan, or the model, has settled that.
    pub encoder: Encoder,
    /// Its numbers are labels, so each of them is listed.
    pub lists_numbers: bool,
    /// If it spells more timestamps than can be listed, it is of no use.
    pub skips_times: bool,
    /// The edges of its bins, if the user gave any.
    pub cuts: Vec<f64>,
    /// The masses of its values are real rows, whatever those weigh.
    pub counts_heads: bool,
}

impl Wanted {
    /// What a row adds to the mass of its value.
    #[inline]
    pub fn mass(&self, row: Weight) -> f64 {
        if self.counts_heads { row.copies } else { row.mass() }
    }
}

/// The bits of a finite number, or a position in the dictionary behind the bits of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell([u8; 8]);

impl Cell {
    const LISTED: u64 = u64::MAX << 16;

    fn listed(code: usize) -> Self {
        Self((Self::LISTED | code as u64).to_le_bytes())
    }

    fn bits(self) -> u64 {
        u64::from_le_bytes(self.0)
    }

    /// The number, or else the position in the dictionary.
    #[inline]
    fn number(self) -> std::result::Result<f64, usize> {
        let bits = self.bits();
        if bits >= Self::LISTED { Err((bits as u16).into()) } else { Ok(f64::from_bits(bits)) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
enum Cells {
    Coded(Codes),
    /// The dictionary has no numbers. The sketch has those of the rows that are not kept.
    Mixed(#[serde(with = "flat")] Vec<Cell>, Box<Sketch>),
    Lost(Loss),
}

/// What remains of a column whose dictionary was given up.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loss {
    pub witnesses: Witnesses,
    /// Whether it has more values than any dictionary holds. Otherwise memory was short.
    pub is_too_large: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Column {
    pub wanted: Wanted,
    /// Every value of any row read, kept or not, but for the numbers of mixed cells.
    pub values: Vec<Value>,
    /// For each of those, the mass of the rows that are not kept.
    passed_over: Vec<f64>,
    cells: Cells,
    #[serde(skip)]
    index: HashMap<Value, u16>,
    #[serde(skip)]
    label_bytes: usize,
    #[serde(skip)]
    numbers: usize,
    /// The cells that `intern` gave before the last one mean nothing any more.
    #[serde(skip)]
    is_renumbered: bool,
}

impl Column {
    pub fn new(wanted: Wanted) -> Self {
        let (values, passed_over, index, label_bytes, numbers, is_renumbered) = Default::default();
        Self {
            wanted,
            values,
            passed_over,
            cells: Cells::Coded(Codes::default()),
            index,
            label_bytes,
            numbers,
            is_renumbered,
        }
    }

    /// The cell that stands for `value`, until [`Self::take_renumbered`] says otherwise.
    #[inline]
    pub fn intern(&mut self, value: Value) -> Cell {
        let encoder = &self.wanted.encoder;
        let is_raw = encoder.notation.is_none() && encoder.missing.is_empty();
        // Markers of missing values stay, since the user is told which there were.
        let read = (!is_raw).then(|| encoder.read(&value).into_owned());
        self.list(read.filter(|read| *read != Value::Null || *encoder.spelled(&value) != Value::Null).unwrap_or(value))
    }

    #[inline]
    fn list(&mut self, value: Value) -> Cell {
        match (&mut self.cells, &value) {
            (Cells::Mixed(..), Value::Number(number)) => Cell(number.to_le_bytes()),
            (Cells::Lost(loss), _) => {
                loss.witnesses.add(&value);
                Cell::listed(0)
            }
            _ => self.index.get(&value).map(|&code| Cell::listed(code.into())).unwrap_or_else(|| self.list_new(value)),
        }
    }

    fn list_new(&mut self, value: Value) -> Cell {
        match &value {
            Value::Text(text) => self.label_bytes += text.len(),
            Value::Number(_) => self.numbers += 1,
            _ => {}
        }
        if self.numbers > LISTED_NUMBERS && !self.wanted.lists_numbers {
            self.mix();
        } else if self.values.len() == LISTED_VALUES || self.label_bytes > MAX_LABEL_BYTES {
            self.give_up(true);
        } else {
            self.index.insert(value.clone(), self.values.len() as u16);
            self.values.push(value);
            self.passed_over.push(0.0);
            return Cell::listed(self.values.len() - 1);
        }
        self.list(value)
    }

    /// Whether the cells that [`Self::intern`] gave earlier have gone stale since this was last asked.
    #[inline]
    pub fn take_renumbered(&mut self) -> bool {
        self.is_renumbered && std::mem::take(&mut self.is_renumbered)
    }

    /// Whether further rows can be left unread.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.loss().is_some_and(|loss| loss.witnesses.are_complete()) || self.has_unwanted_times()
    }

    /// Whether its dictionary was given up, and it spells timestamps that nobody asked for.
    #[inline]
    pub fn has_unwanted_times(&self) -> bool {
        self.loss().is_some_and(|loss| loss.witnesses.has_times && self.wanted.skips_times)
    }

    /// Adds a row that is kept.
    #[inline]
    pub fn push(&mut self, cell: Cell) {
        match &mut self.cells {
            Cells::Coded(codes) => codes.push(cell.bits() as u16),
            Cells::Mixed(cells, _) => cells.push(cell),
            Cells::Lost(_) => {}
        }
    }

    /// Adds a row that is not kept.
    #[inline]
    pub fn pass_over(&mut self, cell: Cell, mass: f64) {
        match (&mut self.cells, cell.number()) {
            (Cells::Mixed(_, sketch), Ok(number)) => sketch.extend([(number, mass)]),
            (Cells::Coded(_) | Cells::Mixed(..), Err(code)) => self.passed_over[code] += mass,
            _ => {}
        }
    }

    fn cell(&self, row: usize) -> Cell {
        match &self.cells {
            Cells::Coded(codes) => Cell::listed(codes.get(row)),
            Cells::Mixed(cells, _) => cells[row],
            Cells::Lost(_) => Cell::listed(0),
        }
    }

    /// Starts again with these `cells`, and returns the column as it was.
    fn restart(&mut self, cells: Cells) -> Self {
        std::mem::replace(self, Self { cells, is_renumbered: true, ..Self::new(self.wanted.clone()) })
    }

    /// Takes the numbers out of the dictionary.
    fn mix(&mut self) {
        if let Cells::Coded(_) = self.cells {
            let before = self.restart(Cells::Mixed(Vec::new(), Box::new(Sketch::new(&self.wanted.cuts))));
            self.append(before);
        }
    }

    fn give_up(&mut self, is_too_large: bool) {
        let before = self.restart(Cells::Lost(Loss { witnesses: Witnesses::default(), is_too_large }));
        self.append(before);
    }

    /// Whether [`Self::shrink`] would free memory.
    pub fn can_shrink(&self) -> bool {
        self.values.len() > FEW_VALUES || matches!(&self.cells, Cells::Mixed(_, sketch) if sketch.bytes() > 0)
    }

    /// Gives up the dictionary's numbers if that helps, or else all of it, or else the sketch.
    pub fn shrink(&mut self) {
        match &mut self.cells {
            Cells::Mixed(_, sketch) if self.values.len() <= FEW_VALUES => sketch.abandon(),
            _ if !self.wanted.lists_numbers && 2 * self.numbers > self.values.len() => self.mix(),
            _ => self.give_up(false),
        }
    }

    /// Puts the numbers back in the dictionary, which needs every row to have been kept.
    pub fn list_numbers(&mut self) -> bool {
        let Cells::Mixed(cells, passed_over) = &self.cells else { return true };
        let (rows, is_whole) = (cells.len(), passed_over.is_empty());
        if is_whole {
            self.wanted.lists_numbers = true;
            let before = self.restart(Cells::Coded(Codes::default()));
            let listed = self.adopt_values(&before);
            for row in 0..rows {
                let cell = before
                    .cell(row)
                    .number()
                    .map_or_else(|code| listed[code], |number| self.list(Value::Number(number)));
                self.push(cell);
            }
        }
        is_whole
    }

    /// Adds the dictionary of `other`, and gives the cell that each of its entries has here.
    fn adopt_values(&mut self, other: &Self) -> Vec<Cell> {
        let intern_all = |column: &mut Self| other.values.iter().map(|value| column.list(value.clone())).collect();
        let was_renumbered = std::mem::take(&mut self.is_renumbered);
        let mut listed: Vec<Cell> = intern_all(self);
        if self.is_renumbered {
            listed = intern_all(self);
        }
        self.is_renumbered |= was_renumbered;
        for (&cell, &mass) in listed.iter().zip(&other.passed_over).filter(|(_, mass)| **mass > 0.0) {
            self.pass_over(cell, mass);
        }
        listed
    }

    /// Adds the values and rows of `other`.
    pub fn append(&mut self, other: Self) {
        match (&self.cells, &other.cells) {
            (Cells::Lost(_), _) | (_, Cells::Coded(_)) => {}
            (_, Cells::Mixed(..)) => self.mix(),
            (_, Cells::Lost(loss)) => self.give_up(loss.is_too_large),
        }
        let listed = self.adopt_values(&other);
        match (&mut self.cells, other) {
            (Cells::Lost(loss), other) => {
                loss.is_too_large |= other.loss().is_some_and(|theirs| theirs.is_too_large);
                other
                    .unlisted_witnesses(other.census(None).1.as_ref())
                    .iter()
                    .for_each(|value| loss.witnesses.add(value));
            }
            (Cells::Coded(codes), Self { cells: Cells::Coded(more), .. }) => {
                codes.append(more.translate(&listed.iter().map(|cell| cell.bits() as u16).collect::<Vec<_>>()));
            }
            (Cells::Mixed(cells, _), Self { cells: Cells::Coded(more), .. }) => {
                cells.extend((0..more.len()).map(|row| listed[more.get(row)]));
            }
            (Cells::Mixed(cells, sketch), Self { cells: Cells::Mixed(mut more, passed_over), .. }) => {
                sketch.merge(&passed_over);
                if !listed.iter().enumerate().all(|(code, cell)| *cell == Cell::listed(code)) {
                    // Without a branch, since NULLs come at random.
                    for cell in &mut more {
                        let moved = listed.get(usize::from(cell.bits() as u16)).unwrap_or(cell);
                        *cell = std::hint::select_unpredictable(cell.bits() >= Cell::LISTED, *moved, *cell);
                    }
                }
                if cells.is_empty() { *cells = more } else { cells.extend(more) }
            }
            _ => unreachable!("this column was first made as general as the other"),
        }
    }

    /// Keeps only these `rows`, and passes over the `others`, which come with their masses.
    pub fn keep(&mut self, rows: &[u32], others: impl Iterator<Item = (usize, f64)>) {
        others.for_each(|(row, mass)| self.pass_over(self.cell(row), mass));
        match &mut self.cells {
            Cells::Coded(codes) => *codes = codes.select(rows),
            Cells::Mixed(cells, _) => *cells = codes::select(cells, rows),
            Cells::Lost(_) => {}
        }
    }

    pub fn loss(&self) -> Option<&Loss> {
        if let Cells::Lost(loss) = &self.cells { Some(loss) } else { None }
    }

    /// Values that fit the same notations as those outside the dictionary, of which `unlisted`
    /// is the sketch.
    pub fn unlisted_witnesses(&self, unlisted: Option<&Sketch>) -> Vec<Value> {
        let numbers = unlisted.into_iter().flat_map(|sketch| {
            let some = sketch.buckets().into_iter().take(FEW_VALUES / 10).map(|bucket| bucket.low);
            some.chain(sketch.are_dates.then_some(20_000_101.0))
                .chain((sketch.unit != Unit::Decimals(0)).then_some(0.5))
                .chain((!sketch.are_dates).then_some(0.0))
        });
        numbers.map(Value::Number).chain(self.loss().into_iter().flat_map(|loss| loss.witnesses.values())).collect()
    }

    /// The `code` of each kept row's value, which is below `size`.
    pub fn encode(self, size: usize, code: impl Fn(&Value) -> u16) -> Codes {
        let listed: Vec<u16> = self.values.iter().map(&code).collect();
        match self.cells {
            Cells::Coded(codes) => codes.translate(&listed),
            Cells::Mixed(cells, _) => {
                let code =
                    |cell: &Cell| cell.number().map_or_else(|at| listed[at], |number| code(&Value::Number(number)));
                Codes::collect(size, cells.iter().map(code))
            }
            Cells::Lost(_) => Codes::default(),
        }
    }

    /// The `point` of each kept row's value.
    pub fn numbers(&self, point: impl Fn(&Value) -> f64) -> Numbers {
        let listed: Vec<f64> = self.values.iter().map(&point).collect();
        match &self.cells {
            Cells::Coded(codes) => Numbers::Listed(codes.clone(), listed),
            Cells::Mixed(cells, _) => Numbers::Plain(
                cells
                    .iter()
                    .map(|cell| cell.number().map_or_else(|at| listed[at], |number| point(&Value::Number(number))))
                    .collect(),
            ),
            Cells::Lost(_) => Numbers::Plain(Vec::new()),
        }
    }

    /// Over all rows, the mass of each value in the dictionary, and the numbers outside it. A kept
    /// row has mass one unless `masses` are given.
    pub fn census(&self, masses: Option<&[f64]>) -> (Vec<f64>, Option<Sketch>) {
        let mut listed = self.passed_over.clone();
        match &self.cells {
            Cells::Coded(codes) => {
                listed.iter_mut().zip(codes.histogram(self.values.len(), masses)).for_each(|(sum, mass)| *sum += mass);
                (listed, None)
            }
            Cells::Mixed(cells, passed_over) => {
                let mut sketch = Sketch::clone(passed_over);
                sketch.extend(cells.iter().enumerate().filter_map(|(row, cell)| {
                    let mass = masses.map_or(1.0, |masses| masses[row]);
                    cell.number().map(|number| (number, mass)).map_err(|code| listed[code] += mass).ok()
                }));
                (listed, Some(sketch))
            }
            Cells::Lost(_) => (listed, None),
        }
    }

    /// Of the kept rows whose value is known, the share that differs from all before it.
    pub fn distinct_share(&self, rows: usize) -> f64 {
        let null = self.values.iter().position(|value| *value == Value::Null).map(Cell::listed);
        let mut known: Vec<u64> =
            (0..rows).map(|row| self.cell(row)).filter(|&cell| Some(cell) != null).map(Cell::bits).collect();
        known.sort_unstable();
        known.chunk_by(PartialEq::eq).count() as f64 / known.len() as f64
    }

    pub fn cell_bytes(&self) -> usize {
        match &self.cells {
            Cells::Coded(codes) => codes.bytes(),
            Cells::Mixed(cells, _) => size_of_val(&cells[..]),
            Cells::Lost(_) => 0,
        }
    }

    pub fn dictionary_bytes(&self) -> usize {
        let sketch = if let Cells::Mixed(_, sketch) = &self.cells { sketch.bytes() } else { 0 };
        self.values.len() * ENTRY_BYTES + 3 * self.label_bytes + sketch
    }

    /// Checks a column that came from another process. Only [`Self::append`] may then take it.
    pub fn validate(&self, rows: usize) -> Result<()> {
        let is_listed = |code: usize| code < self.values.len();
        let is_cell = |cell: &Cell| {
            f64::from_bits(cell.bits()).is_finite()
                | (cell.bits().wrapping_sub(Cell::LISTED) < self.values.len().min(LISTED_VALUES) as u64)
        };
        let is_value = |value: &Value| !matches!(value, Value::Number(number) if !number.is_finite());
        let fits = match &self.cells {
            Cells::Coded(codes) => codes.len() == rows && codes.largest().is_none_or(is_listed),
            Cells::Mixed(cells, sketch) => {
                sketch.validate().map(|()| cells.len() == rows && cells.iter().all(is_cell))?
            }
            Cells::Lost(_) => true,
        };
        let has_masses = self.passed_over.len() == self.values.len()
            && self.passed_over.iter().all(|mass| (0.0..1e90).contains(mass));
        verify(fits && has_masses && self.values.iter().all(is_value), "column")
    }
}

/// Mixed cells as one run of bytes.
mod flat {
    use super::Cell;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(cells: &[Cell], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(cells.iter().map(|cell| cell.0).collect::<Vec<_>>().as_flattened())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Cell>, D::Error> {
        let bytes: Vec<u8> = serde_bytes::deserialize(deserializer)?;
        Ok(bytes.as_chunks().0.iter().copied().map(Cell).collect())
    }
}
