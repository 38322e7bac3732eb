//! Primitive processing: culls and clips assembled primitives, applies the polygon mode, and adds the results to the
//! bins.

use super::bins::Bins;
use super::clip::{
    Barycentrics, CLIP_PLANES, ClipVolume, GUARD_PLANES, Outcode, ProjectedVertex, ProjectedVertices, SIDES, VERTICES,
    interpolate,
};
use super::cull::{BATCH, CullScratch, Culler};
use super::setup::{
    Corner, PIXEL, PrimitiveDetails, PrimitiveInfo, PrimitiveType, ScreenPrimitive, VERTEX_WEIGHTS, doubled_area,
    major_axis,
};
use crate::OutOfMemory;
use crate::raster::scene::{DrawCall, GeometryContext};
use crate::raster::{DrawState, LineMode, MAX_WIDTH, PolygonMode, Rect, RenderTarget};
use fearless_simd::Simd;
use smallvec::SmallVec;
use std::hint::select_unpredictable;

/// The pixels that a primitive may cover: the scissor within the render area and, except for points, the viewport.
#[inline(always)]
pub(crate) fn allowed_pixels(state: &DrawState, target: &RenderTarget, viewport: u8, kind: PrimitiveType) -> Rect {
    let viewport = &state.viewports[usize::from(viewport)];
    let allowed = viewport.scissor.intersect(target.area);
    if matches!(kind, PrimitiveType::Point { .. }) {
        return allowed;
    }
    let mut inside = Rect::default();
    for axis in 0..2 {
        let (start, end) = (viewport.origin[axis], viewport.origin[axis] + viewport.extent[axis]);
        // A pixel counts if its centre is inside.
        (inside.min[axis], inside.max[axis]) =
            ((start.min(end) - 0.5).ceil() as i32, (start.max(end) - 0.5).ceil() as i32);
    }
    allowed.intersect(inside)
}

/// A vertex of the current primitive.
#[derive(Clone, Copy)]
struct BinnerVertex {
    /// The index of its first word in [`Bins::vertices`].
    word: usize,
    projected: ProjectedVertex,
}

/// One thread's scratch memory for binning.
#[derive(Default)]
pub(crate) struct BinnerScratch {
    projected: ProjectedVertices,
    cull: CullScratch,
}

/// Finds the ids of a list's primitives, which must be asked for in order.
struct PrimitiveIds<'a> {
    /// For each strip or patch from the current one on: the index of its first primitive, and that primitive's id.
    groups: &'a [(usize, u32)],
    step: u32,
}

impl PrimitiveIds<'_> {
    /// Also says whether the primitive is the first of its group.
    #[inline(always)]
    fn of(&mut self, index: usize) -> (u32, bool) {
        while self.groups.get(1).is_some_and(|&(first, _)| first <= index) {
            self.groups = &self.groups[1..];
        }
        let (first, id) = self.groups[0];
        (id.wrapping_add((index - first) as u32 * self.step), index == first)
    }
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
    /// Whether the fast path can bin them too: shaders write no layer or primitive id.
    has_plain_info: bool,
    /// The stipple counter: the length in pixels of the line strip so far.
    stipple_counter: f32,
    /// The number of primitives that were not wholly clipped away.
    pub clipper_outputs: u64,
}

impl<'a> Binner<'a> {
    #[inline(always)]
    pub fn new(context: GeometryContext<'a>, bins: &'a mut Bins, first_word: usize) -> Self {
        let DrawCall { pipeline, state, topology, .. } = context.call;
        let is_plain =
            topology.corners() == 3 && state.polygon_mode == PolygonMode::Fill && pipeline.words.viewport.is_none();
        let has_plain_info = pipeline.words.layer.or(pipeline.words.primitive_id).is_none();
        let (volume, allowed) = (
            ClipVolume::new(&pipeline.words, state, &state.viewports[0]),
            allowed_pixels(state, context.target, 0, PrimitiveType::Triangle),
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
            clipper_outputs: 0,
        }
    }

    fn words_of(&self, vertices: [BinnerVertex; 3]) -> [&[u32]; 3] {
        vertices.map(|vertex| &self.bins.vertices[vertex.word..])
    }

    /// Projects the vertices from `first_word` on, and bins primitives of them. `groups` has the index and the id of
    /// the first primitive of each strip or patch, and within one the ids go up by `id_step`.
    ///
    /// Filled triangles take a fast path, since a fine mesh has many, and most are culled or cover no sample. All else
    /// goes to [`Self::primitive`].
    #[inline(always)]
    pub fn bin_all<S: Simd>(
        &mut self,
        simd: S,
        primitives: &[[u32; 3]],
        (groups, id_step): (&[(usize, u32)], u32),
        BinnerScratch { projected, cull }: &mut BinnerScratch,
    ) -> Result<(), OutOfMemory> {
        let DrawCall { pipeline, state, .. } = self.context.call;
        let vertices = &self.bins.vertices[self.first_word..self.bins.vertices.used];
        self.volume.project_all(simd, vertices, pipeline.words.count, projected)?;
        let mut ids = PrimitiveIds { groups, step: id_step };
        self.clipper_outputs += primitives.len() as u64;
        if !self.is_plain {
            for (index, &slots) in primitives.iter().enumerate() {
                let (id, starts_group) = ids.of(index);
                self.stipple_counter = if starts_group { 0.0 } else { self.stipple_counter };
                self.primitive(slots, projected, id);
            }
            return Ok(());
        }
        let (culler, corners, layer) = (Culler::new(state, self.allowed), &projected.corners[..], self.layer);
        let (first_word, vertex_words) = (self.first_word as u32, pipeline.words.count as u32);
        let (front_is_clockwise, last_provokes) = (state.front_is_clockwise, state.last_vertex_provokes);
        for (first, batch) in (0..).step_by(BATCH).zip(primitives.chunks(BATCH)) {
            let mut verdict = culler.cull(simd, batch, projected, cull);
            self.clipper_outputs -= u64::from(verdict.outside.count_ones());
            while verdict.kept != 0 {
                let at = verdict.kept.trailing_zeros() as usize;
                verdict.kept &= verdict.kept - 1;
                let (slots @ [a, b, c], (id, _)) = (batch[at], ids.of(first + at));
                if (verdict.undecided >> at & 1 != 0) | !self.has_plain_info | (id > ScreenPrimitive::MAX_PLAIN_ID) {
                    self.primitive(slots, projected, id);
                    continue;
                }
                let is_clockwise = verdict.clockwise >> at & 1 != 0;
                let [b, c] = [select_unpredictable(is_clockwise, b, c), select_unpredictable(is_clockwise, c, b)];
                self.bins.add(
                    cull.bounds(at),
                    layer,
                    #[inline(always)]
                    |primitive| {
                        for (at, slot) in [a, b, c].into_iter().enumerate() {
                            primitive.corners[at] = corners[slot as usize];
                            primitive.vertices[at] = first_word + slot * vertex_words;
                        }
                        let provoking = u32::from(last_provokes) << u32::from(is_clockwise);
                        primitive.set_info(is_clockwise == front_is_clockwise, provoking, id);
                    },
                );
            }
        }
        Ok(())
    }

    /// The general path, for any point, line or triangle.
    #[inline(never)]
    fn primitive(&mut self, [a, b, c]: [u32; 3], projected: &ProjectedVertices, id: u32) {
        let (DrawCall { pipeline, state, topology, .. }, target) = (self.context.call, self.context.target);
        let start = |slot: u32| self.first_word + slot as usize * pipeline.words.count;
        let mut vertices = [a, b, c].map(|slot| BinnerVertex { word: start(slot), projected: projected.get(slot) });
        let provoking = start(if state.last_vertex_provokes { c } else { a });
        let id = pipeline.words.primitive_id.map_or(id, |word| self.bins.vertices[provoking + word]);
        if let Some(word) = pipeline.words.layer.filter(|_| target.view_mask == 0) {
            // Vulkan leaves one that is out of range open. Direct3D takes the first, as OpenGL does if there is no other.
            self.layer = Some(self.bins.vertices[provoking + word]).filter(|&layer| layer < target.layers).unwrap_or(0);
        }
        if let Some(word) = pipeline.words.viewport {
            let index = self.bins.vertices[provoking + word] as usize;
            self.viewport = if index < state.viewports.len() { index as u8 } else { 0 };
            self.volume = ClipVolume::new(&pipeline.words, state, &state.viewports[usize::from(self.viewport)]);
            self.allowed = allowed_pixels(state, self.context.target, self.viewport, PrimitiveType::Triangle);
            vertices = vertices.map(|vertex| BinnerVertex {
                projected: self.volume.project(&self.bins.vertices[vertex.word..]),
                ..vertex
            });
        }
        if ClipVolume::is_trivially_rejected(vertices.map(|vertex| vertex.projected.outside)) {
            self.clipper_outputs -= 1;
            return;
        }
        let info = PrimitiveInfo {
            provoking: provoking as u32,
            id,
            depth_bias: 0.0,
            viewport: self.viewport,
            is_front: true,
            is_swapped: false,
        };
        match topology.corners() {
            3 => self.triangle(vertices, info),
            2 => {
                self.stipple_counter = if topology.is_list() { 0.0 } else { self.stipple_counter };
                let [from, to, _] = vertices;
                let planes = (from.projected.outside | to.projected.outside) & (CLIP_PLANES | SIDES);
                self.line([from, to, to], planes, [VERTICES[0], VERTICES[1]], info);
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
            self.add(PrimitiveType::Triangle, vertices, None, PrimitiveInfo { is_swapped: area < 0, ..info });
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
        let corners =
            clipped.map_or(vertices.map(|vertex| vertex.projected.corner), |clipped| clipped.map(|(corner, _)| corner));
        let is_triangle = matches!(kind, PrimitiveType::Triangle);
        let allowed =
            if is_triangle { self.allowed } else { allowed_pixels(state, self.context.target, self.viewport, kind) };
        let bounds = kind.outline(&corners, state).bounds(state.output.samples).intersect(allowed);
        if bounds.is_empty() {
            return;
        }
        let vertices = vertices.map(|vertex| vertex.word as u32);
        let is_plain =
            is_triangle && clipped.is_none() && info.viewport == 0 && info.id <= ScreenPrimitive::MAX_PLAIN_ID;
        let mut primitive = ScreenPrimitive::ZERO;
        (primitive.corners, primitive.vertices) = (corners, vertices);
        match vertices.iter().position(|&vertex| vertex == info.provoking) {
            Some(provoking) if is_plain => primitive.set_info(info.is_front, provoking as u32, info.id),
            _ => {
                let weights =
                    clipped.map(|clipped| clipped.map(|(_, [_, second, third])| [second as f32, third as f32]));
                let details = PrimitiveDetails { kind, weights: weights.unwrap_or(VERTEX_WEIGHTS), info };
                primitive.set_details(self.bins.add_details(details));
            }
        }
        self.bins.add(bounds, self.layer, |own| *own = primitive);
    }
}
