//! The fixed-function tessellator: divides a patch's domain into a *pattern* of points and primitives.
//!
//! Coordinates are whole multiples of 2^-22, so one minus any of them is exact. The second half of an edge is the
//! mirror image of the first, and depends on that edge's level alone, so patches that share an edge agree on its
//! points.

use crate::OutOfMemory;
use crate::fallible::TryGrow;
use std::hash::{DefaultHasher, Hash, Hasher};
use tachylite::graphics::Tessellation;
use tachylite::ir::{PrimitiveKind, Spacing, VertexOrder};

/// The highest tessellation level.
pub const MAX_LEVEL: u32 = 64;
/// The coordinate 1.0.
const ONE: u32 = 1 << 22;
/// Vulkan's 1 + ε, which replaces an inner level of one when any other level is higher. Its short segments round to
/// zero length.
const JUST_OVER_ONE: f32 = 1.0 + f32::EPSILON;
/// The size of a thread's pattern cache. The largest pattern takes about 100 kB.
const CACHED_PATTERNS: usize = 64;

/// All that a pattern depends on, besides the levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tessellator {
    pub domain: PrimitiveKind,
    pub spacing: Spacing,
    pub point_mode: bool,
    /// Whether triangles have a negative area in (u, v).
    pub is_reversed: bool,
}

/// Four outer and two inner tessellation levels, clamped and rounded for the spacing. Those that the domain ignores are
/// one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TessellationLevels([f32; 6]);

#[derive(Default)]
pub(crate) struct DomainPattern {
    /// Each point's u and v.
    pub points: Vec<[f32; 2]>,
    /// The points of each primitive. A line or a point repeats its last.
    pub primitives: Vec<[u16; 3]>,
}

/// The fixed-point coordinates that divide an edge into segments, both ends included.
struct EdgeDivision {
    segments: usize,
    coordinates: [u32; MAX_LEVEL as usize + 1],
}

fn segments(level: f32, spacing: Spacing) -> usize {
    let whole = level.ceil() as usize;
    match spacing {
        Spacing::Equal => whole,
        Spacing::FractionalEven => whole + whole % 2,
        Spacing::FractionalOdd => whole | 1,
    }
}

impl EdgeDivision {
    /// A fractional level blends the even divisions into the number of segments below it and above it. Vulkan leaves
    /// open where the two new segments grow, and programs expect the places that Direct3D gave to GPUs.
    fn new(level: f32, spacing: Spacing) -> Self {
        let segments = segments(level, spacing);
        let missing = (segments as f64 - f64::from(level)) / 2.0;
        // The last point that both divisions have on its own. It steps through the odd ones as the level doubles.
        let split = (segments / 2).checked_sub(1).filter(|&pairs| pairs != 0);
        let split = split.map_or(0, |pairs| 2 * (pairs - (1 << pairs.ilog2())) + 1);
        let mut coordinates = [0; _];
        for at in 0..=segments / 2 {
            let fine = at as f64 / segments as f64;
            let coarse =
                if missing > 0.0 { (at - usize::from(at > split)) as f64 / (segments - 2) as f64 } else { fine };
            let position = (fine + missing * (coarse - fine)) * f64::from(ONE);
            coordinates[at] = (position + 0.5) as u32;
            coordinates[segments - at] = ONE - coordinates[at];
        }
        Self { segments, coordinates }
    }
}

impl Tessellator {
    pub fn new(
        &Tessellation { domain, spacing, vertex_order, point_mode, .. }: &Tessellation,
        is_lower_left: bool,
    ) -> Self {
        Self { domain, spacing, point_mode, is_reversed: (vertex_order == VertexOrder::Clockwise) == is_lower_left }
    }

    /// Clamps and rounds a control shader's levels, or gives `None` if they discard the patch.
    pub fn levels(self, given: [f32; 6]) -> Option<TessellationLevels> {
        let (outer, inner) = match self.domain {
            PrimitiveKind::Quads => (0..4, 4..6),
            PrimitiveKind::Isolines => (0..2, 4..4),
            _ => (0..3, 4..5),
        };
        if !given[outer.clone()].iter().all(|&level| level > 0.0) {
            return None;
        }
        let (mut levels, max) = ([1.0; 6], MAX_LEVEL as f32);
        for at in outer.chain(inner.clone()) {
            // `max` also replaces a NaN.
            let level = given[at].max(1.0);
            levels[at] = match self.spacing_of(at) {
                Spacing::Equal => level.min(max).ceil(),
                Spacing::FractionalEven => level.clamp(2.0, max),
                Spacing::FractionalOdd => level.min(max - 1.0),
            };
        }
        if levels != [1.0; 6] {
            let min = if self.spacing == Spacing::Equal { 2.0 } else { JUST_OVER_ONE };
            levels[inner].iter_mut().for_each(|level| *level = level.max(min));
        }
        Some(TessellationLevels(levels))
    }

    /// The first outer level of isolines, which is the number of lines, always has equal spacing.
    fn spacing_of(self, level: usize) -> Spacing {
        if (self.domain, level) == (PrimitiveKind::Isolines, 0) { Spacing::Equal } else { self.spacing }
    }

    /// The number of primitives in a pattern.
    pub fn primitives(self, levels: TessellationLevels) -> u32 {
        let [a, b, c, d, across, down] = std::array::from_fn(|at| segments(levels.0[at], self.spacing_of(at)) as u32);
        let (outside, inside) = match (self.domain, across / 2) {
            (PrimitiveKind::Isolines, _) => return a * (b + u32::from(self.point_mode)),
            (PrimitiveKind::Quads, _) => (a + b + c + d, (across - 1) * (down - 1)),
            (_, rings) if across % 2 == 0 => (a + b + c, 3 * rings * (rings - 1) + 1),
            (_, rings) => (a + b + c, 3 * rings * rings),
        };
        // Euler's formula gives the number of triangles from the points on the border and inside it.
        if self.point_mode { outside + inside } else { outside + 2 * inside - 2 }
    }

    fn generate(self, levels: TessellationLevels, pattern: &mut DomainPattern) {
        pattern.points.clear();
        pattern.primitives.clear();
        let divide = |at: usize| EdgeDivision::new(levels.0[at], self.spacing_of(at));
        match self.domain {
            PrimitiveKind::Isolines => pattern.isolines(&divide(0), &divide(1)),
            PrimitiveKind::Quads => pattern.quad([1, 2, 3, 0].map(divide), [4, 5].map(divide)),
            _ => pattern.triangle([0, 1, 2].map(divide), &divide(4)),
        }
        if self.point_mode {
            pattern.primitives.clear();
            pattern.primitives.extend((0..pattern.points.len() as u16).map(|point| [point; 3]));
        } else if self.is_reversed && self.domain != PrimitiveKind::Isolines {
            pattern.primitives.iter_mut().for_each(|triangle| triangle.swap(1, 2));
        }
    }
}

/// Points that run once around the domain: a quad's from (0, 0) along v = 0, and a triangle's from (0, 1) along u = 0.
/// Vulkan leaves the order open, but where points overlap, programs expect the one that Direct3D gave to GPUs.
#[derive(Clone, Copy)]
struct Ring<const SIDES: usize> {
    first: usize,
    segments: [usize; SIDES],
}

impl<const SIDES: usize> Ring<SIDES> {
    /// A side's number of segments, and a function from a step along it, both ends included, to the point's index.
    fn side(self, side: usize) -> (usize, impl Fn(usize) -> usize) {
        let (start, len) = (self.segments[..side].iter().sum::<usize>(), self.segments.iter().sum::<usize>());
        (self.segments[side], move |at| self.first + if start + at == len { 0 } else { start + at })
    }
}

impl DomainPattern {
    fn point(&mut self, position: [u32; 2]) {
        self.points.push(position.map(|coordinate| coordinate as f32 / ONE as f32));
    }

    fn primitive(&mut self, points: [usize; 3]) {
        self.primitives.push(points.map(|point| point as u16));
    }

    /// Triangulates the strip between a side of a ring and the parallel side of the next ring inwards.
    fn stitch(&mut self, outer: (usize, impl Fn(usize) -> usize), inner: (usize, impl Fn(usize) -> usize)) {
        let ((outer_len, outer), (inner_len, inner)) = (outer, inner);
        let (mut i, mut j) = (0, 0);
        while i < outer_len || j < inner_len {
            // Advance on the side whose next segment has the earlier midpoint. The inner side is inset by a segment at
            // each end.
            if j == inner_len || i < outer_len && (2 * i + 1) * (inner_len + 2) < (2 * j + 3) * outer_len {
                self.primitive([outer(i), outer(i + 1), inner(j)]);
                i += 1;
            } else {
                self.primitive([outer(i), inner(j + 1), inner(j)]);
                j += 1;
            }
        }
    }

    fn isolines(&mut self, lines: &EdgeDivision, along: &EdgeDivision) {
        for &v in &lines.coordinates[..lines.segments] {
            let first = self.points.len();
            along.coordinates[..=along.segments].iter().for_each(|&u| self.point([u, v]));
            (first..first + along.segments).for_each(|from| self.primitive([from, from + 1, from + 1]));
        }
    }

    fn quad(&mut self, edges: [EdgeDivision; 4], [across, down]: [EdgeDivision; 2]) {
        let outer = Ring { first: 0, segments: edges.each_ref().map(|edge| edge.segments) };
        for (side, edge) in edges.iter().enumerate() {
            for &at in &edge.coordinates[..edge.segments] {
                self.point([[at, 0], [ONE, at], [ONE - at, ONE], [0, ONE - at]][side]);
            }
        }
        if across.segments == 1 {
            return self.primitives.extend([[0, 1, 3], [1, 2, 3]]);
        }
        let (first, right, top) = (self.points.len(), across.segments - 2, down.segments - 2);
        for &v in &down.coordinates[1..down.segments] {
            across.coordinates[1..across.segments].iter().for_each(|&u| self.point([u, v]));
        }
        let grid = |x: usize, y: usize| first + y * (right + 1) + x;
        self.stitch(outer.side(0), (right, |at| grid(at, 0)));
        self.stitch(outer.side(1), (top, |at| grid(right, at)));
        self.stitch(outer.side(2), (right, |at| grid(right - at, top)));
        self.stitch(outer.side(3), (top, |at| grid(0, top - at)));
        for y in 0..top {
            for x in 0..right {
                let [a, b, c, d] = [grid(x, y), grid(x + 1, y), grid(x + 1, y + 1), grid(x, y + 1)].map(|it| it as u16);
                // Diagonals point to the centre, so that the pattern is made of rings as it is on GPUs. That of
                // the central cell runs as in an undivided quad.
                let is_central = [2 * x + 1, 2 * y + 1] == [right, top];
                let rises = (2 * x < right) == (2 * y < top) && !is_central;
                self.primitives.extend(if rises { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] });
            }
        }
    }

    /// Adds a point of the triangle domain, given the barycentric weights of the corner at which `side` ends and of the
    /// opposite corner.
    fn point_by_side(&mut self, side: usize, end: u32, opposite: u32) {
        let start = ONE - end - opposite;
        self.point([[opposite, start], [end, opposite], [start, end]][side]);
    }

    fn triangle(&mut self, edges: [EdgeDivision; 3], inner: &EdgeDivision) {
        let mut outer = Ring { first: 0, segments: edges.each_ref().map(|edge| edge.segments) };
        for (side, edge) in edges.iter().enumerate() {
            edge.coordinates[..edge.segments].iter().for_each(|&at| self.point_by_side(side, at, 0));
        }
        for depth in 1..=inner.segments / 2 {
            // A ring's points lie straight inwards from the points of an edge that the inner level divides.
            let (segments, inset) = (inner.segments - 2 * depth, inner.coordinates[depth] / 3);
            let ring = Ring { first: self.points.len(), segments: [segments; 3] };
            for side in 0..if segments == 0 { 1 } else { 3 } {
                self.point_by_side(side, 2 * inset, 2 * inset);
                (1..segments).for_each(|at| self.point_by_side(side, inner.coordinates[depth + at] - inset, 2 * inset));
            }
            (0..3).for_each(|side| self.stitch(outer.side(side), ring.side(side)));
            outer = ring;
        }
        if inner.segments % 2 == 1 {
            self.primitive([0, 1, 2].map(|corner| outer.first + corner));
        }
    }
}

/// One thread's direct-mapped cache of recent patterns.
#[derive(Default)]
pub(crate) struct PatternCache(Vec<(Option<(Tessellator, TessellationLevels)>, DomainPattern)>);

impl PatternCache {
    pub fn get(&mut self, tessellator: Tessellator, levels: TessellationLevels) -> Result<&DomainPattern, OutOfMemory> {
        self.0.try_grow(CACHED_PATTERNS - self.0.len())?;
        self.0.resize_with(CACHED_PATTERNS, Default::default);
        let mut hasher = DefaultHasher::new();
        levels.0.map(f32::to_bits).hash(&mut hasher);
        let (key, pattern) = &mut self.0[hasher.finish() as usize % CACHED_PATTERNS];
        if *key != Some((tessellator, levels)) {
            // No pattern has more than three points for each of its primitives.
            let primitives = tessellator.primitives(levels) as usize;
            pattern.primitives.try_grow(primitives.saturating_sub(pattern.primitives.len()))?;
            pattern.points.try_grow((3 * primitives).saturating_sub(pattern.points.len()))?;
            tessellator.generate(levels, pattern);
            *key = Some((tessellator, levels));
        }
        Ok(pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::{BTreeMap, BTreeSet};

    const SURFACES: [PrimitiveKind; 2] = [PrimitiveKind::Triangles, PrimitiveKind::Quads];
    const LEVELS: [f32; 11] = [0.3, 1.0, 1.000001, 1.5, 2.0, 3.0, 4.2, 7.0, 12.9, 63.5, f32::INFINITY];

    /// Every spacing with many combinations of levels.
    fn cases(domain: PrimitiveKind, point_mode: bool) -> impl Iterator<Item = (Tessellator, [f32; 6])> {
        let mixed =
            (0..150usize).map(|seed| [1, 2, 3, 5, 7, 11].map(|step| LEVELS[(seed / step + step) % LEVELS.len()]));
        let levels = LEVELS.into_iter().map(|level| [level; 6]).chain(mixed);
        levels.flat_map(move |levels| {
            Spacing::ALL
                .iter()
                .map(move |&spacing| (Tessellator { domain, spacing, point_mode, is_reversed: false }, levels))
        })
    }

    fn pattern(tessellator: Tessellator, levels: [f32; 6]) -> DomainPattern {
        let mut pattern = DomainPattern::default();
        tessellator.generate(tessellator.levels(levels).unwrap(), &mut pattern);
        pattern
    }

    /// The number of segments of all outer edges.
    fn border(tessellator: Tessellator, levels: [f32; 6]) -> usize {
        let outer =
            &tessellator.levels(levels).unwrap().0[..3 + usize::from(tessellator.domain == PrimitiveKind::Quads)];
        outer.iter().map(|&level| segments(level, tessellator.spacing)).sum()
    }

    fn fixed(point: [f32; 2]) -> [i64; 2] {
        point.map(|coordinate| (coordinate * ONE as f32) as i64)
    }

    #[test]
    fn the_count_is_that_of_the_pattern() {
        let domains = SURFACES.into_iter().chain([PrimitiveKind::Isolines]);
        for (tessellator, levels) in domains.flat_map(|domain| cases(domain, false).chain(cases(domain, true))) {
            let count = tessellator.primitives(tessellator.levels(levels).unwrap());
            assert_eq!(count as usize, pattern(tessellator, levels).primitives.len(), "{tessellator:?} {levels:?}");
        }
    }

    #[test]
    fn triangles_cover_the_domain_once_and_meet_edge_to_edge() {
        for (tessellator, levels) in SURFACES.into_iter().flat_map(|domain| cases(domain, false)) {
            let DomainPattern { points, primitives } = pattern(tessellator, levels);
            let (mut total, mut edges) = (0, BTreeMap::new());
            for triangle in primitives {
                let [a, b, c] = triangle.map(|point| fixed(points[usize::from(point)]));
                let area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
                assert!(area >= 0, "{tessellator:?} {levels:?}");
                total += area;
                for [from, to] in [0, 1, 2].map(|at| [triangle[at], triangle[(at + 1) % 3]]) {
                    *edges.entry([from.min(to), from.max(to)]).or_insert(0) += if from < to { 1 } else { -1 };
                }
            }
            let halves = if tessellator.domain == PrimitiveKind::Quads { 2 } else { 1 };
            assert_eq!(total, halves * i64::from(ONE).pow(2), "{tessellator:?} {levels:?}");
            assert_eq!(
                edges.values().filter(|&&uses| uses != 0).count(),
                border(tessellator, levels),
                "{tessellator:?} {levels:?}"
            );
        }
    }

    #[test]
    fn an_edge_is_symmetric_and_depends_only_on_its_own_level() {
        let mut seen = BTreeMap::new();
        for (tessellator, levels) in SURFACES.into_iter().flat_map(|domain| cases(domain, false)) {
            // The inner points of a level that is just over one may lie on the edges too, and do not count.
            let points: Vec<_> =
                pattern(tessellator, levels).points.into_iter().take(border(tessellator, levels)).map(fixed).collect();
            let (one, is_quad) = (i64::from(ONE), tessellator.domain == PrimitiveKind::Quads);
            for edge in 0..3 + usize::from(is_quad) {
                let along = |&[u, v]: &[i64; 2]| {
                    [(u == 0, v), (v == 0, u), (u + if is_quad { 0 } else { v } == one, v), (v == one, u)][edge]
                };
                let coordinates: BTreeSet<i64> = points.iter().map(along).filter(|it| it.0).map(|it| it.1).collect();
                assert!(
                    coordinates.iter().all(|position| coordinates.contains(&(one - position))),
                    "{tessellator:?} {levels:?}"
                );
                let first = seen.entry((tessellator.spacing, levels[edge].to_bits())).or_insert(coordinates.clone());
                assert_eq!(*first, coordinates, "{tessellator:?} {levels:?}");
            }
        }
    }

    #[test]
    fn the_points_of_a_triangle_start_at_v_and_end_at_u() {
        let (tessellator, _) = cases(PrimitiveKind::Triangles, true).next().unwrap();
        let in_order = |levels| {
            let DomainPattern { points, primitives } = pattern(tessellator, levels);
            Vec::from_iter(primitives.iter().map(|&[point, ..]| points[usize::from(point)]))
        };
        assert_eq!(in_order([1.0; 6]), [[0.0, 1.0], [0.0, 0.0], [1.0, 0.0]]);
        assert_eq!(in_order([2.0, 1.0, 1.0, 1.0, 1.0, 1.0])[..4], [[0.0, 1.0], [0.0, 0.5], [0.0, 0.0], [1.0, 0.0]]);
    }

    #[test]
    fn a_fractional_level_has_two_short_segments() {
        let lengths = |level, spacing| {
            let EdgeDivision { segments, coordinates } = EdgeDivision::new(level, spacing);
            Vec::from_iter(
                coordinates[..=segments].windows(2).map(|ends| (ends[1] - ends[0] + ONE / 200) / (ONE / 100)),
            )
        };
        assert_eq!(lengths(2.5, Spacing::FractionalEven), [44, 6, 6, 44]);
        assert_eq!(lengths(2.5, Spacing::FractionalOdd), [25, 50, 25]);
        assert_eq!(lengths(5.0, Spacing::FractionalEven), [21, 8, 21, 21, 8, 21]);
        assert_eq!(lengths(5.0, Spacing::FractionalOdd), [20; 5]);
    }

    #[test]
    fn only_an_outer_level_that_counts_discards() {
        let (triangles, _) = cases(PrimitiveKind::Triangles, false).next().unwrap();
        for bad in [0.0, -1.0, f32::NAN, f32::NEG_INFINITY] {
            assert_eq!(triangles.levels([1.0, 1.0, bad, 1.0, 1.0, 1.0]), None);
            assert_eq!(triangles.levels([1.0, 1.0, 1.0, bad, bad, bad]), Some(TessellationLevels([1.0; 6])));
        }
    }
}
