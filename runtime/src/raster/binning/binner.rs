//! Primitive processing: culls and clips assembled primitives, applies the polygon mode, and adds the results to the
//! bins.

use super::bins::Bins;
use super::clip::{
    Barycentrics, CLIP_PLANES, ClipVolume, GUARD_PLANES, Outcode, ProjectedVertex, SIDES, VERTICES, interpolate,
};
use super::setup::{Corner, Outline, PIXEL, PrimitiveInfo, PrimitiveType, ScreenPrimitive, doubled_area, major_axis};
use crate::raster::scene::{DrawCall, GeometryContext};
use crate::raster::{LineMode, MAX_WIDTH, PolygonMode, Rect, SUBPIXEL_BITS};
use fearless_simd::{i32x4, i64x2, prelude::*};
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// The pixels that a primitive may cover: the scissor within the render area and, except for points, the viewport.
pub(crate) fn allowed_pixels(context: GeometryContext, viewport: u8, kind: PrimitiveType) -> Rect {
    let viewport = &context.call.state.viewports[usize::from(viewport)];
    let allowed = viewport.scissor.intersect(context.target.area);
    if matches!(kind, PrimitiveType::Point { .. }) {
        return allowed;
    }
    let ends = [0, 1].map(|axis| [viewport.origin[axis], viewport.origin[axis] + viewport.extent[axis]]);
    // A pixel counts if its centre is inside.
    let pixel = |edge: f32| (edge - 0.5).ceil() as i32;
    allowed.intersect(Rect { min: ends.map(|[a, b]| pixel(a.min(b))), max: ends.map(|[a, b]| pixel(a.max(b))) })
}

/// A vertex of the current primitive.
#[derive(Clone, Copy)]
struct BinnerVertex {
    /// The index of its first word in [`Bins::vertices`].
    word: usize,
    projected: ProjectedVertex,
}

/// Bins primitives whose shaded vertices start at `first_word` of the bins.
pub(crate) struct Binner<'a> {
    context: GeometryContext<'a>,
    bins: &'a mut Bins,
    first_word: usize,
    layer: u32,
    viewport: u8,
    volume: ClipVolume<'a>,
    /// The pixels that triangles may cover.
    allowed: Rect,
    /// Whether the fast path applies: the primitives are filled triangles, all in viewport 0.
    is_plain: bool,
    /// Whether the fast path can bin them too: shaders write no layer or primitive id, and there is no depth bias.
    has_plain_info: bool,
    /// The stipple counter: the length in pixels of the line strip so far.
    stipple_counter: f32,
    /// The number of primitives that were not wholly clipped away.
    pub unclipped: u64,
}

impl<'a> Binner<'a> {
    pub fn new(context: GeometryContext<'a>, bins: &'a mut Bins, first_word: usize) -> Self {
        let DrawCall { pipeline, state, topology, .. } = context.call;
        let is_plain =
            topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill && pipeline.words.viewport.is_none();
        let has_plain_info =
            pipeline.words.layer.or(pipeline.words.primitive_id).is_none() && state.depth_bias.is_none();
        let (volume, allowed) = (
            ClipVolume::new(&pipeline.words, state, &state.viewports[0]),
            allowed_pixels(context, 0, PrimitiveType::Triangle),
        );
        Self {
            context,
            bins,
            first_word,
            layer: context.view,
            viewport: 0,
            volume,
            allowed,
            is_plain,
            has_plain_info,
            stipple_counter: 0.0,
            unclipped: 0,
        }
    }

    fn words_of(&self, vertices: [BinnerVertex; 3]) -> [&[u32]; 3] {
        vertices.map(|vertex| &self.bins.vertices[vertex.word..])
    }

    /// Bins the primitives of a strip or a patch, whose ids start at `first_id` and go up by `id_step`.
    ///
    /// The loop is a fast path for filled triangles inside the view volume, which are most of a fine mesh. Many of them
    /// are culled or cover no sample. All else goes to [`Self::primitive`].
    #[inline(always)]
    pub fn bin_all<S: Simd>(
        &mut self,
        simd: S,
        primitives: &[[u32; 3]],
        projected: &[ProjectedVertex],
        first_id: u32,
        id_step: u32,
    ) {
        let DrawCall { pipeline, state, .. } = self.context.call;
        let (is_plain, has_plain_info, front_is_clockwise) =
            (self.is_plain, self.has_plain_info, state.front_is_clockwise);
        // Indexed by whether the area is positive.
        let culls = [state.culls[usize::from(front_is_clockwise)], state.culls[usize::from(!front_is_clockwise)]];
        let (first_offset, vertex_bytes) = (4 * self.first_word as u32, 4 * pipeline.words.count as u32);
        let provoking = if state.last_vertex_provokes { 2 } else { 0 };
        let [below, above] = Outline::margins(state.output.samples);
        let Rect { min: [left, top], max: [right, bottom] } = self.allowed;
        let vector = |numbers| i32x4::load_array(simd, numbers);
        let (margins, min) = (vector([below, below, above, above]), vector([left, top, i32::MIN, i32::MIN]));
        let max = vector([i32::MAX, i32::MAX, right, bottom]);
        self.stipple_counter = 0.0;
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
            let bounding_box: i32x4<S> = low.zip_low(high).bitcast();
            let [left, top, right, bottom] = ((bounding_box + margins) >> SUBPIXEL_BITS).max(min).min(max).to_array();
            if (area == 0) | (left >= right) | (top >= bottom) {
                continue;
            }
            if !has_plain_info {
                self.primitive(slots, projected, id);
                continue;
            }
            let offset = |slot: u32| first_offset + slot * vertex_bytes;
            let [second, third] = select_unpredictable(area < 0, [slots[2], slots[1]], [slots[1], slots[2]]);
            let is_front = (area > 0) == front_is_clockwise;
            let primitive = ScreenPrimitive {
                kind: PrimitiveType::Triangle,
                corners: [
                    bytemuck::cast(a.to_array()),
                    projected[second as usize].corner,
                    projected[third as usize].corner,
                ],
                vertices: [offset(slots[0]), offset(second), offset(third)],
                weights: None,
                info: PrimitiveInfo { provoking: offset(slots[provoking]), id, depth_bias: 0.0, viewport: 0, is_front },
            };
            self.bins.add(primitive, Rect { min: [left, top], max: [right, bottom] }, self.layer);
        }
    }

    /// The general path, for any point, line or triangle.
    #[inline(never)]
    fn primitive(&mut self, [a, b, c]: [u32; 3], projected: &[ProjectedVertex], id: u32) {
        let (DrawCall { pipeline, state, topology, .. }, target) = (self.context.call, self.context.target);
        let start = |slot: u32| self.first_word + slot as usize * pipeline.words.count;
        let mut vertices =
            [a, b, c].map(|slot| BinnerVertex { word: start(slot), projected: projected[slot as usize] });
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
            self.volume = ClipVolume::new(&pipeline.words, state, &state.viewports[usize::from(self.viewport)]);
            self.allowed = allowed_pixels(self.context, self.viewport, PrimitiveType::Triangle);
            vertices = vertices.map(|vertex| BinnerVertex {
                projected: self.volume.project(&self.bins.vertices[vertex.word..]),
                ..vertex
            });
        }
        if ClipVolume::is_trivially_rejected(vertices.map(|vertex| vertex.projected.outside)) {
            self.unclipped -= 1;
            return;
        }
        let info = PrimitiveInfo {
            provoking: 4 * provoking as u32,
            id,
            depth_bias: 0.0,
            viewport: self.viewport,
            is_front: true,
        };
        match topology.corners() {
            3 => self.triangle(vertices, info),
            2 => {
                self.stipple_counter = if topology.is_list() { 0.0 } else { self.stipple_counter };
                let [from, to, _] = vertices;
                let planes = (from.projected.outside | to.projected.outside) & (CLIP_PLANES | SIDES);
                self.line([from, to, from], planes, [VERTICES[0], VERTICES[1]], info);
            }
            _ => self.point(vertices[0], info),
        }
    }

    /// Adds a polygon's facing and depth bias to `info`, or gives `None` if it is culled. `triangle` is the largest
    /// triangle of the polygon, and `area` is twice its signed area.
    #[inline]
    fn face(
        &self,
        depths: impl Iterator<Item = f32>,
        triangle: [Corner; 3],
        area: i64,
        info: PrimitiveInfo,
    ) -> Option<PrimitiveInfo> {
        let state = &self.context.call.state;
        let is_front = area != 0 && (area > 0) == state.front_is_clockwise;
        if state.culls[usize::from(!is_front)] {
            return None;
        }
        let format = self.context.target.depth.map(|plane| plane.format);
        Some(PrimitiveInfo {
            is_front,
            depth_bias: state.depth_bias.map_or(0.0, |bias| bias.of(triangle, depths, format)),
            ..info
        })
    }

    #[inline]
    fn triangle(&mut self, mut vertices: [BinnerVertex; 3], info: PrimitiveInfo) {
        let planes = vertices.iter().fold(0, |planes, vertex| planes | vertex.projected.outside) & CLIP_PLANES;
        if planes != 0 {
            return self.clip_triangle(vertices, planes, info);
        }
        let corners = vertices.map(|vertex| vertex.projected.corner);
        let area = doubled_area(corners.map(|corner| corner.position));
        let Some(info) = self.face(corners.iter().map(|corner| corner.depth), corners, area, info) else { return };
        if self.context.call.state.polygon_mode != PolygonMode::Fill {
            return self.wireframe(vertices, info);
        }
        if area < 0 {
            vertices.swap(1, 2);
        }
        if area != 0 {
            self.add(PrimitiveType::Triangle, vertices, None, info);
        }
    }

    #[cold]
    fn clip_triangle(&mut self, vertices: [BinnerVertex; 3], planes: u32, info: PrimitiveInfo) {
        let words = self.words_of(vertices);
        let polygon = self.volume.clip_triangle(planes, words);
        let corners: SmallVec<[_; 8]> =
            polygon.iter().filter_map(|&point| Some((self.volume.corner_at(point, words)?, point))).collect();
        let fan = (2..corners.len()).map(|last| [corners[0], corners[last - 1], corners[last]]);
        let area = |triangle: &[(Corner, Barycentrics); 3]| doubled_area(triangle.map(|(corner, _)| corner.position));
        // Snapping may flip the winding of a sliver, so the largest triangle of the fan decides the facing.
        let Some(largest) = fan.clone().max_by_key(|triangle| area(triangle).abs()) else { return };
        let depths = corners.iter().map(|(corner, _)| corner.depth);
        let Some(info) = self.face(depths, largest.map(|(corner, _)| corner), area(&largest), info) else { return };
        if self.context.call.state.polygon_mode != PolygonMode::Fill {
            return self.wireframe(vertices, info);
        }
        for mut triangle in fan.filter(|triangle| area(triangle).signum() * area(&largest).signum() > 0) {
            if area(&triangle) < 0 {
                triangle.swap(1, 2);
            }
            self.add(PrimitiveType::Triangle, vertices, Some(triangle), info);
        }
    }

    /// The line and point polygon modes: draws the edges or the vertices of a clipped triangle. The depth planes and
    /// clip distances make new edges and vertices. The sides of the view volume make none, as on GPUs, which have a
    /// guard band.
    #[cold]
    fn wireframe(&mut self, vertices: [BinnerVertex; 3], info: PrimitiveInfo) {
        let outside = vertices.iter().fold(0, |planes, vertex| planes | vertex.projected.outside);
        let polygon = self.volume.clip_triangle(outside & CLIP_PLANES & !GUARD_PLANES, self.words_of(vertices));
        let sides = outside & (SIDES | GUARD_PLANES);
        self.stipple_counter = 0.0;
        for (&point, &next) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            match (self.context.call.state.polygon_mode, VERTICES.iter().position(|&vertex| vertex == point)) {
                (PolygonMode::Point, Some(vertex)) => self.point(vertices[vertex], info),
                (PolygonMode::Point, None) => self.point_between(vertices, sides, point, info),
                _ => self.line(vertices, sides, [point, next], info),
            }
        }
    }

    /// Clips the line between two points of a primitive to `planes`, and bins it.
    fn line(&mut self, vertices: [BinnerVertex; 3], planes: Outcode, ends: [Barycentrics; 2], info: PrimitiveInfo) {
        let words = self.words_of(vertices);
        let Some(points) = self.volume.clip_line(planes, words, ends) else { return };
        let [Some(start), Some(end)] = points.map(|point| Some((self.volume.corner_at(point, words)?, point))) else {
            return;
        };
        let (from, to) = (start.0.position, end.0.position);
        if from == to {
            return;
        }
        self.add(
            PrimitiveType::Line { stipple_counter: self.stipple_counter },
            vertices,
            Some([start, end, start]),
            info,
        );
        let [x, y] = [0, 1].map(|axis| (to[axis] - from[axis]).abs() as f32 / PIXEL as f32);
        self.stipple_counter += match self.context.call.state.line_mode {
            LineMode::Bresenham => [x, y][major_axis(from, to)].round(),
            LineMode::Rectangular | LineMode::Smooth => (x * x + y * y).sqrt(),
        };
    }

    fn point(&mut self, vertex: BinnerVertex, info: PrimitiveInfo) {
        if vertex.projected.outside & (CLIP_PLANES | SIDES) == 0 {
            let kind = self.point_of_size(|word| f32::from_bits(self.bins.vertices[vertex.word + word]));
            self.add(kind, [vertex; 3], None, info);
        }
    }

    /// Bins a point that clipping has made, if it is inside `planes`.
    fn point_between(
        &mut self,
        vertices: [BinnerVertex; 3],
        planes: Outcode,
        point: Barycentrics,
        info: PrimitiveInfo,
    ) {
        let words = self.words_of(vertices);
        if self.volume.contains(planes, words, point)
            && let Some(corner) = self.volume.corner_at(point, words)
        {
            let kind = self.point_of_size(|word| interpolate(point, words, word) as f32);
            self.add(kind, vertices, Some([(corner, point); 3]), info);
        }
    }

    /// A point whose size is what `read` gives for the word of `PointSize`.
    fn point_of_size(&self, read: impl FnOnce(usize) -> f32) -> PrimitiveType {
        let size = self.context.call.pipeline.words.point_size.map_or(1.0, read);
        PrimitiveType::Point { size: if size > 1.0 { size.min(MAX_WIDTH) } else { 1.0 } }
    }

    /// Bins a primitive, unless it covers no sample's pixel. Its corners are those in `clipped`, or else its vertices.
    #[inline]
    fn add(
        &mut self,
        kind: PrimitiveType,
        vertices: [BinnerVertex; 3],
        clipped: Option<[(Corner, Barycentrics); 3]>,
        info: PrimitiveInfo,
    ) {
        let state = &self.context.call.state;
        let primitive = ScreenPrimitive {
            kind,
            corners: clipped
                .map_or(vertices.map(|vertex| vertex.projected.corner), |clipped| clipped.map(|(corner, _)| corner)),
            vertices: vertices.map(|vertex| 4 * vertex.word as u32),
            weights: clipped.map(|_| self.bins.weights.len() as u32),
            info,
        };
        let allowed = if let PrimitiveType::Triangle = kind {
            self.allowed
        } else {
            allowed_pixels(self.context, self.viewport, kind)
        };
        let bounds = primitive.outline(state).bounds(state.output.samples).intersect(allowed);
        if !bounds.is_empty() {
            self.bins.add_weights(
                clipped.map(|clipped| clipped.map(|(_, [_, second, third])| [second as f32, third as f32])),
            );
            self.bins.add(primitive, bounds, self.layer);
        }
    }
}
