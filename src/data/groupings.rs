//! The two ways to group a binned variable's values: by bins, and by the finer pieces of its histogram.
//!
//! An *axis* is a variable under one grouping. Of `n` variables, the axis `v` is variable `v` by its
//! states, and `n + v` is the same by its pieces. Scopes and rows take axes as they take variables.

use super::bins::Piece;
use super::table::{Scope, Table};
use super::variable::{Domain, Variable};

/// In place of a piece: the value says no more than which bin it is in.
pub const WHOLE_BIN: u16 = u16::MAX;
/// In place of a piece: the value lies beyond all that were seen.
pub const BEYOND: u16 = u16::MAX - 1;
/// In place of a piece: the evidence is no single value of a binned variable.
pub const NO_VALUE: u16 = u16::MAX - 2;
/// In place of a piece: the value is a band, which is a range of values.
pub const BAND: u16 = u16::MAX - 3;

/// The pieces of all bins of one variable, in order, and then its NULL if it has one.
#[derive(Debug)]
pub struct Fine {
    pub pieces: Vec<Piece>,
    lows: Vec<f64>,
    /// The state that each lies in.
    pub states: Vec<u16>,
    /// The part of that state's rows that each has.
    pub shares: Vec<f64>,
    /// What all values are multiples of, such as 1,000. Zero if that is no more than their unit.
    pub step: f64,
}

impl Fine {
    /// `None` unless the variable is binned.
    pub fn of(variable: &Variable) -> Option<Self> {
        let Domain::Bins(bins) = &variable.domain else { return None };
        let (mut states, mut shares) = (Vec::new(), Vec::new());
        for (bin, pieces) in (0..).zip(&bins.pieces) {
            states.extend(pieces.iter().map(|_| bin));
            shares.extend(
                pieces.iter().scan(0.0, |sum, piece| Some(piece.cumulative - std::mem::replace(sum, piece.cumulative))),
            );
        }
        if variable.nullable {
            states.push(variable.states.len() as u16);
            shares.push(1.0);
        }
        let pieces = bins.pieces.concat();
        let lows = pieces.iter().map(|piece| piece.low).collect();
        (states.len() < usize::from(BAND)).then_some(Self { step: bins.common_step(), pieces, lows, states, shares })
    }

    /// The piece of a value that was learned from. NaN stands for NULL.
    #[inline]
    pub fn group(&self, point: f64) -> u16 {
        if point.is_nan() {
            self.pieces.len() as u16
        } else {
            self.lows.partition_point(|&low| low <= point).saturating_sub(1) as u16
        }
    }

    /// The piece of any value, or [`WHOLE_BIN`] or [`BEYOND`].
    #[inline]
    pub fn locate(&self, point: f64) -> u16 {
        let group = self.group(point);
        match self.pieces.get(usize::from(group)) {
            Some(piece) if (piece.low..=piece.high).contains(&point) => group,
            _ if point < self.lows[0] || point > self.pieces[self.pieces.len() - 1].high => BEYOND,
            _ => WHOLE_BIN,
        }
    }
}

#[derive(Debug)]
pub struct Groupings {
    fine: Vec<Option<Fine>>,
    /// The number of groups on each axis.
    pub sizes: Vec<usize>,
}

impl Groupings {
    pub fn new(variables: &[Variable]) -> Self {
        let fine: Vec<Option<Fine>> = variables.iter().map(Fine::of).collect();
        let sizes = variables
            .iter()
            .map(Variable::size)
            .chain(fine.iter().map(|own| own.as_ref().map_or(0, |own| own.states.len())));
        Self { sizes: sizes.collect(), fine }
    }

    #[inline]
    pub fn pieces(&self, variable: usize) -> Option<&Fine> {
        self.fine[variable].as_ref()
    }

    /// The axis of a variable that has the most groups.
    #[inline]
    pub fn finest(&self, variable: usize) -> usize {
        let axis = self.fine.len() + variable;
        if self.sizes[axis] > self.sizes[variable] { axis } else { variable }
    }

    #[inline]
    pub fn variable(&self, axis: usize) -> usize {
        if self.is_fine(axis) { axis - self.fine.len() } else { axis }
    }

    #[inline]
    pub fn is_fine(&self, axis: usize) -> bool {
        axis >= self.fine.len()
    }

    /// The state that a group of an axis lies in, and its part of that state's rows.
    #[inline]
    pub fn state(&self, axis: usize, group: usize) -> (usize, f64) {
        match self.is_fine(axis).then(|| self.pieces(self.variable(axis))).flatten() {
            Some(fine) => (fine.states[group].into(), fine.shares[group]),
            None => (group, 1.0),
        }
    }

    pub fn scope(&self, axes: impl IntoIterator<Item = usize>) -> Scope {
        Scope::new(axes, &self.sizes)
    }

    /// The same variables by their states.
    pub fn coarse(&self, scope: &Scope) -> Scope {
        self.scope(scope.variables().iter().map(|&axis| self.variable(axis)))
    }

    /// Whether each axis of `part` is one of `whole`, or a coarser one.
    pub fn refines(&self, whole: &Scope, part: &Scope) -> bool {
        part.variables()
            .iter()
            .all(|&axis| whole.variables().iter().any(|&own| own == axis || self.variable(own) == axis))
    }

    /// For each axis of `whole` and each of its groups, how far that moves a cell of `part`.
    fn steps(&self, whole: &Scope, part: &Scope) -> Vec<Vec<u32>> {
        let strides = part.strides();
        let of_axis = |(axis, size): (usize, usize)| {
            let place = part.variables().iter().position(|&other| self.variable(other) == self.variable(axis));
            let step = |group: usize| match place {
                Some(place) if part.variables()[place] == axis => group * strides[place],
                Some(place) => self.state(axis, group).0 * strides[place],
                None => 0,
            };
            (0..size).map(|group| step(group) as u32).collect()
        };
        whole.axes().map(of_axis).collect()
    }

    /// For every cell of `whole`, the cell of `part` that it lies in. `whole` [refines](Self::refines) it.
    pub fn cells_in(&self, whole: &Scope, part: &Scope) -> Vec<u32> {
        self.steps(whole, part).iter().fold(vec![0], |cells, steps| {
            let mut longer = Vec::with_capacity(cells.len() * steps.len());
            cells.iter().for_each(|cell| longer.extend(steps.iter().map(|step| cell + step)));
            longer
        })
    }

    /// Sums a table over `whole` to one over `part`.
    pub fn sum_to(&self, table: &Table, part: Scope) -> Table {
        let steps = self.steps(table.scope(), &part);
        let project = |cell: u32| {
            let step =
                |(rest, sum): (usize, u32), steps: &Vec<u32>| (rest / steps.len(), sum + steps[rest % steps.len()]);
            steps.iter().rev().fold((cell as usize, 0), step).1 as usize
        };
        Table::summed(part, table.nonzero().iter().map(|&(cell, value)| (project(cell), value)))
    }

    /// Shares the cells of a table over the states of `scope`'s variables out among their pieces.
    pub fn spread(&self, coarse: &[f64], scope: &Scope) -> Vec<f64> {
        if !scope.variables().iter().any(|&axis| self.is_fine(axis)) {
            return coarse.to_vec();
        }
        let shares =
            product(scope.axes().map(|(axis, size)| (0..size).map(|group| self.state(axis, group).1).collect()));
        self.cells_in(scope, &self.coarse(scope))
            .iter()
            .zip(shares)
            .map(|(&cell, share)| coarse[cell as usize] * share)
            .collect()
    }
}

/// The table that has the product of one factor from each list in every cell.
pub fn product(factors: impl IntoIterator<Item = Vec<f64>>) -> Vec<f64> {
    factors.into_iter().fold(vec![1.0], |cells, own| {
        cells.iter().flat_map(|cell| own.iter().map(move |factor| cell * factor)).collect()
    })
}
