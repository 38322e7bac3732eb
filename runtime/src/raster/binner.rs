//! Culls and clips primitives, and bins what is left of them.

use super::bins::Bins;
use super::clip::{CUTTING, GUARDS, Planes, Projected, SIDES, VERTICES, Volume, Weights, interpolate};
use super::geometry::Context;
use super::scene::Call;
use super::setup::{Corner, Kind, Outline, PIXEL, Shape, Source, doubled_area, major_axis};
use super::{LineMode, MAX_WIDTH, PolygonMode, Rect, SUBPIXEL_BITS};
use fearless_simd::{i32x4, i64x2, prelude::*};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// The pixels that a shape of some kind may cover in a viewport. Only points may reach out of its rectangle.
pub(super) fn allowed_pixels(context: Context, viewport: u8, kind: Kind) -> Rect {
    let viewport = &context.call.state.viewports[usize::from(viewport)];
    let allowed = viewport.scissor.intersect(context.target.area);
    if matches!(kind, Kind::Point { .. }) {
        return allowed;
    }
    let ends = [0, 1].map(|axis| [viewport.origin[axis], viewport.origin[axis] + viewport.extent[axis]]);
    // A pixel counts if its centre is inside.
    let pixel = |edge: f32| (edge - 0.5).ceil() as i32;
    allowed.intersect(Rect { min: ends.map(|[a, b]| pixel(a.min(b))), max: ends.map(|[a, b]| pixel(a.max(b))) })
}

/// A vertex of the primitive at hand.
#[derive(Clone, Copy)]
struct Vertex {
    /// Where its words start in the bins.
    word: usize,
    projected: Projected,
}

pub(super) struct Binner<'a> {
    context: Context<'a>,
    bins: &'a mut Bins,
    first_word: usize,
    layer: u32,
    viewport: u8,
    volume: Volume<'a>,
    /// The pixels that triangles may cover.
    allowed: Rect,
    /// Whether the primitives are filled triangles of the first viewport.
    is_plain: bool,
    /// Whether none has a layer, an id or a depth bias of its own.
    has_plain_source: bool,
    /// The pixels of the strip that the stipple has already used.
    stippled: f32,
    /// The primitives that were not wholly clipped away.
    pub unclipped: u64,
}

impl<'a> Binner<'a> {
    pub fn new(context: Context<'a>, bins: &'a mut Bins, first_word: usize) -> Self {
        let Call { pipeline, state, topology, .. } = context.call;
        let is_plain =
            topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill && pipeline.words.viewport.is_none();
        let has_plain_source =
            pipeline.words.layer.or(pipeline.words.primitive_id).is_none() && state.depth_bias.is_none();
        let (volume, allowed) =
            (Volume::new(&pipeline.words, state, &state.viewports[0]), allowed_pixels(context, 0, Kind::Triangle));
        Self {
            context,
            bins,
            first_word,
            layer: context.view,
            viewport: 0,
            volume,
            allowed,
            is_plain,
            has_plain_source,
            stippled: 0.0,
            unclipped: 0,
        }
    }

    fn words_of(&self, vertices: [Vertex; 3]) -> [&[u32]; 3] {
        vertices.map(|vertex| &self.bins.vertices[vertex.word..])
    }

    /// Takes the primitives of a strip or a patch, whose ids go up in steps. Most triangles of a fine mesh lie within the view
    /// volume and need nothing special, and many of those are culled or slip between the samples.
    #[inline(always)]
    pub fn take_all<S: Simd>(
        &mut self,
        simd: S,
        primitives: &[[u32; 3]],
        projected: &[Projected],
        first_id: u32,
        id_step: u32,
    ) {
        let Call { pipeline, state, .. } = self.context.call;
        let (is_plain, has_plain_source, front_is_clockwise) =
            (self.is_plain, self.has_plain_source, state.front_is_clockwise);
        // For an area that is negative, and for one that is positive.
        let culls = [state.culls[usize::from(front_is_clockwise)], state.culls[usize::from(!front_is_clockwise)]];
        let (first_offset, vertex_bytes) = (4 * self.first_word as u32, 4 * pipeline.words.count as u32);
        let provoking = if state.last_vertex_provokes { 2 } else { 0 };
        let [below, above] = Outline::margins(state.output.samples);
        let Rect { min: [left, top], max: [right, bottom] } = self.allowed;
        let vector = |numbers| i32x4::load_array(simd, numbers);
        let (margins, least) = (vector([below, below, above, above]), vector([left, top, i32::MIN, i32::MIN]));
        let greatest = vector([i32::MAX, i32::MAX, right, bottom]);
        self.stippled = 0.0;
        self.unclipped += primitives.len() as u64;
        for (number, &slots) in (0u32..).zip(primitives) {
            let (a, b, c) =
                (&projected[slots[0] as usize], &projected[slots[1] as usize], &projected[slots[2] as usize]);
            let id = first_id.wrapping_add(number * id_step);
            // The position of a vertex outside the volume may be too large to compute with.
            if !is_plain || a.outside | b.outside | c.outside != 0 {
                self.primitive(slots, projected, id);
                continue;
            }
            let area = doubled_area([a.corner.position, b.corner.position, c.corner.position]);
            if culls[usize::from(area > 0)] {
                continue;
            }
            let (a, b, c) =
                (vector(bytemuck::cast(a.corner)), vector(bytemuck::cast(b.corner)), vector(bytemuck::cast(c.corner)));
            let (low, high): (i64x2<S>, i64x2<S>) = (a.min(b).min(c).bitcast(), a.max(b).max(c).bitcast());
            let extremes: i32x4<S> = low.zip_low(high).bitcast();
            let [left, top, right, bottom] =
                ((extremes + margins) >> SUBPIXEL_BITS).max(least).min(greatest).to_array();
            if (area == 0) | (left >= right) | (top >= bottom) {
                continue;
            }
            if !has_plain_source {
                self.primitive(slots, projected, id);
                continue;
            }
            let offset = |slot: u32| first_offset + slot * vertex_bytes;
            let [second, third] = select_unpredictable(area < 0, [slots[2], slots[1]], [slots[1], slots[2]]);
            let is_front = (area > 0) == front_is_clockwise;
            let shape = Shape {
                kind: Kind::Triangle,
                corners: [
                    bytemuck::cast(a.to_array()),
                    projected[second as usize].corner,
                    projected[third as usize].corner,
                ],
                vertices: [offset(slots[0]), offset(second), offset(third)],
                weights: None,
                source: Source { provoking: offset(slots[provoking]), id, depth_bias: 0.0, viewport: 0, is_front },
            };
            self.bins.add(shape, Rect { min: [left, top], max: [right, bottom] }, self.layer);
        }
    }

    #[inline(never)]
    fn primitive(&mut self, [a, b, c]: [u32; 3], projected: &[Projected], id: u32) {
        let (Call { pipeline, state, topology, .. }, target) = (self.context.call, self.context.target);
        let start = |slot: u32| self.first_word + slot as usize * pipeline.words.count;
        let mut vertices = [a, b, c].map(|slot| Vertex { word: start(slot), projected: projected[slot as usize] });
        let provoking = start(if state.last_vertex_provokes { c } else { a });
        let id = pipeline.words.primitive_id.map_or(id, |word| self.bins.vertices[provoking + word]);
        if let Some(word) = pipeline.words.layer.filter(|_| target.view_mask == 0) {
            self.layer = self.bins.vertices[provoking + word];
            if self.layer >= target.layers {
                self.unclipped -= 1;
                return;
            }
        }
        if let Some(word) = pipeline.words.viewport {
            let index = self.bins.vertices[provoking + word] as usize;
            self.viewport = if index < state.viewports.len() { index as u8 } else { 0 };
            self.volume = Volume::new(&pipeline.words, state, &state.viewports[usize::from(self.viewport)]);
            self.allowed = allowed_pixels(self.context, self.viewport, Kind::Triangle);
            vertices = vertices
                .map(|vertex| Vertex { projected: self.volume.project(&self.bins.vertices[vertex.word..]), ..vertex });
        }
        if Volume::drops(vertices.map(|vertex| vertex.projected.outside)) {
            self.unclipped -= 1;
            return;
        }
        let source =
            Source { provoking: 4 * provoking as u32, id, depth_bias: 0.0, viewport: self.viewport, is_front: true };
        match topology.corners() {
            3 => self.triangle(vertices, source),
            2 => {
                self.stippled = if topology.is_list() { 0.0 } else { self.stippled };
                let [from, to, _] = vertices;
                let planes = (from.projected.outside | to.projected.outside) & (CUTTING | SIDES);
                self.line([from, to, from], planes, [VERTICES[0], VERTICES[1]], source);
            }
            _ => self.point(vertices[0], source),
        }
    }

    /// Says which way a polygon faces and what its bias is, unless it is culled. `triangle` is the largest piece of it,
    /// and has that `area`.
    #[inline]
    fn face(
        &self,
        depths: impl Iterator<Item = f32>,
        triangle: [Corner; 3],
        area: i64,
        source: Source,
    ) -> Option<Source> {
        let state = &self.context.call.state;
        let is_front = area != 0 && (area > 0) == state.front_is_clockwise;
        if state.culls[usize::from(!is_front)] {
            return None;
        }
        let format = self.context.target.depth.map(|plane| plane.format);
        Some(Source {
            is_front,
            depth_bias: state.depth_bias.map_or(0.0, |bias| bias.of(triangle, depths, format)),
            ..source
        })
    }

    #[inline]
    fn triangle(&mut self, mut vertices: [Vertex; 3], source: Source) {
        let planes = vertices.iter().fold(0, |planes, vertex| planes | vertex.projected.outside) & CUTTING;
        if planes != 0 {
            return self.cut_triangle(vertices, planes, source);
        }
        let corners = vertices.map(|vertex| vertex.projected.corner);
        let area = doubled_area(corners.map(|corner| corner.position));
        let Some(source) = self.face(corners.iter().map(|corner| corner.depth), corners, area, source) else { return };
        if self.context.call.state.polygon_mode != PolygonMode::Fill {
            return self.wireframe(vertices, source);
        }
        if area < 0 {
            vertices.swap(1, 2);
        }
        if area != 0 {
            self.add(Kind::Triangle, vertices, None, source);
        }
    }

    #[cold]
    fn cut_triangle(&mut self, vertices: [Vertex; 3], planes: u32, source: Source) {
        let words = self.words_of(vertices);
        let polygon = self.volume.cut_triangle(planes, words);
        let corners: SmallVec<[_; 8]> =
            polygon.iter().filter_map(|&place| Some((self.volume.corner_at(place, words)?, place))).collect();
        let pieces = (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]);
        let area = |piece: &[(Corner, Weights); 3]| doubled_area(piece.map(|(corner, _)| corner.position));
        // Snapping may turn a sliver over, so the largest piece speaks for all.
        let Some(largest) = pieces.clone().max_by_key(|piece| area(piece).abs()) else { return };
        let depths = corners.iter().map(|(corner, _)| corner.depth);
        let Some(source) = self.face(depths, largest.map(|(corner, _)| corner), area(&largest), source) else { return };
        if self.context.call.state.polygon_mode != PolygonMode::Fill {
            return self.wireframe(vertices, source);
        }
        for mut piece in pieces.filter(|piece| area(piece).signum() * area(&largest).signum() > 0) {
            if area(&piece) < 0 {
                piece.swap(1, 2);
            }
            self.add(Kind::Triangle, vertices, Some(piece), source);
        }
    }

    /// Draws the edges or the vertices of what clipping leaves of a triangle. The depth planes and the clip distances
    /// make new ones. The sides of the view volume only cut them off, as on GPUs, whose guard band hides any there.
    #[cold]
    fn wireframe(&mut self, vertices: [Vertex; 3], source: Source) {
        let outside = vertices.iter().fold(0, |planes, vertex| planes | vertex.projected.outside);
        let polygon = self.volume.cut_triangle(outside & CUTTING & !GUARDS, self.words_of(vertices));
        let sides = outside & (SIDES | GUARDS);
        self.stippled = 0.0;
        for (&place, &next) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            match (self.context.call.state.polygon_mode, VERTICES.iter().position(|&vertex| vertex == place)) {
                (PolygonMode::Point, Some(vertex)) => self.point(vertices[vertex], source),
                (PolygonMode::Point, None) => self.point_between(vertices, sides, place, source),
                _ => self.line(vertices, sides, [place, next], source),
            }
        }
    }

    /// Draws what lies inside `planes` of the line between two places.
    fn line(&mut self, vertices: [Vertex; 3], planes: Planes, ends: [Weights; 2], source: Source) {
        let words = self.words_of(vertices);
        let Some(places) = self.volume.cut_line(planes, words, ends) else { return };
        let [Some(start), Some(end)] = places.map(|place| Some((self.volume.corner_at(place, words)?, place))) else {
            return;
        };
        let (from, to) = (start.0.position, end.0.position);
        if from == to {
            return;
        }
        self.add(Kind::Line { stippled: self.stippled }, vertices, Some([start, end, start]), source);
        let [x, y] = [0, 1].map(|axis| (to[axis] - from[axis]).abs() as f32 / PIXEL as f32);
        self.stippled += match self.context.call.state.line_mode {
            LineMode::Bresenham => [x, y][major_axis(from, to)].round(),
            LineMode::Rectangular | LineMode::Smooth => (x * x + y * y).sqrt(),
        };
    }

    fn point(&mut self, vertex: Vertex, source: Source) {
        if vertex.projected.outside & (CUTTING | SIDES) == 0 {
            let kind = self.point_of_size(|word| f32::from_bits(self.bins.vertices[vertex.word + word]));
            self.add(kind, [vertex; 3], None, source);
        }
    }

    /// Draws a point at a place that clipping has made, if it is inside `planes`.
    fn point_between(&mut self, vertices: [Vertex; 3], planes: Planes, place: Weights, source: Source) {
        let words = self.words_of(vertices);
        if self.volume.contains(planes, words, place)
            && let Some(corner) = self.volume.corner_at(place, words)
        {
            let kind = self.point_of_size(|word| interpolate(place, words, word) as f32);
            self.add(kind, vertices, Some([(corner, place); 3]), source);
        }
    }

    /// A point whose size is what `read` gives for the word of `PointSize`.
    fn point_of_size(&self, read: impl FnOnce(usize) -> f32) -> Kind {
        let size = self.context.call.pipeline.words.point_size.map_or(1.0, read);
        Kind::Point { size: if size > 1.0 { size.min(MAX_WIDTH) } else { 1.0 } }
    }

    /// Bins a shape whose corners are its vertices, unless they were `cut`.
    #[inline]
    fn add(&mut self, kind: Kind, vertices: [Vertex; 3], cut: Option<[(Corner, Weights); 3]>, source: Source) {
        let state = &self.context.call.state;
        let shape = Shape {
            kind,
            corners: cut.map_or(vertices.map(|vertex| vertex.projected.corner), |cut| cut.map(|(corner, _)| corner)),
            vertices: vertices.map(|vertex| 4 * vertex.word as u32),
            weights: cut.map(|_| self.bins.weights.len() as u32),
            source,
        };
        let allowed =
            if let Kind::Triangle = kind { self.allowed } else { allowed_pixels(self.context, self.viewport, kind) };
        let bounds = shape.outline(state).bounds(state.output.samples).intersect(allowed);
        if !bounds.is_empty() {
            self.bins.add_weights(cut.map(|cut| cut.map(|(_, [_, second, third])| [second as f32, third as f32])));
            self.bins.add(shape, bounds, self.layer);
        }
    }
}
