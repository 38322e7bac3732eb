//! The workloads that draw, and their reference pictures.

use crate::benchmark::{Benchmark, PICTURE};
use ash::vk::Format;
use glam::{Mat2, Vec2, Vec3, Vec4, vec2, vec3};
use std::f32::consts::TAU;
use std::ops::RangeInclusive;
use tachylite_harness::tools::to_bytes;

const WIDTH: usize = PICTURE[0] as usize;
const HEIGHT: usize = PICTURE[1] as usize;

const SUN: Vec3 = vec3(0.48, 0.36, 0.8);

/// The clip coordinates of each pixel's centre.
fn centres() -> impl Iterator<Item = Vec2> {
    let centre = |at: usize| vec2((at % WIDTH) as f32, (at / WIDTH) as f32) + 0.5;
    (0..WIDTH * HEIGHT).map(move |at| 2.0 * centre(at) / vec2(WIDTH as f32, HEIGHT as f32) - 1.0)
}

fn over(below: Vec4, above: Vec4) -> Vec4 {
    below.lerp(above.with_w(1.0), above.w)
}

/// Blends layers that cover the screen. `shade` does what the fragment shader does with its coordinates.
fn draw_layers(benchmark: &mut Benchmark, fragment: &str, shade: fn(Vec2) -> Vec3) {
    const LAYERS: u32 = 8;
    benchmark.draw("layers", fragment, [3, LAYERS], None, &[], &[]);
    let color = |corner: Vec2, layer: f32| {
        shade(Mat2::from_angle(0.4 * layer) * corner / (1.0 + 0.25 * corner.y) * (0.7 + 0.25 * layer)).extend(0.6)
    };
    let pixel = |corner| (0..LAYERS).fold(Vec4::ZERO, |below, layer| over(below, color(corner, layer as f32)));
    benchmark.expect_picture(false, centres().map(pixel).collect());
}

pub fn layers(benchmark: &mut Benchmark) {
    draw_layers(benchmark, "layers", |uv| {
        let wave = (2.0 * (3.0 * uv).fract_gl() - 1.0).abs();
        wave.extend(wave.x * wave.y)
    });
}

pub fn textures(benchmark: &mut Benchmark) {
    const SIDE: u32 = 1024;
    // The pattern is so smooth that sampling any mip level in use reproduces it.
    let pattern = |uv: Vec2| 0.5 + 0.5 * (TAU * uv.extend(uv.x + uv.y)).map(f32::sin);
    let level = |side: u32| {
        let centre = move |at: u32| (vec2((at % side) as f32, (at / side) as f32) + 0.5) / side as f32;
        (0..side * side).flat_map(move |at| pattern(centre(at)).extend(1.0).to_array())
    };
    let components = (0..=SIDE.ilog2()).flat_map(|number| level(SIDE >> number));
    benchmark.texture =
        Some((SIDE, benchmark.bytes(components.map(|component| (255.0 * component).round() as u8).collect())));
    draw_layers(benchmark, "textures", pattern);
}

/// The points of a jittered grid of so many cells, row by row. It starts at the screen's corner, and is `screens` wide.
fn jittered_grid(benchmark: &mut Benchmark, [columns, rows]: [u32; 2], screens: f32) -> Vec<Vec2> {
    let (pitch, cells_on_screen) = (columns + 1, vec2(columns as f32 / screens, rows as f32));
    let point = |at: u32| {
        let jitter = 0.4 * (vec2(benchmark.random.f32(), benchmark.random.f32()) - 0.5);
        2.02 * (vec2((at % pitch) as f32, (at / pitch) as f32) + jitter) / cells_on_screen - 1.01
    };
    (0..pitch * (rows + 1)).map(point).collect()
}

/// The indices of the triangles of a grid of so many cells.
fn grid_indices([columns, rows]: [u32; 2]) -> Vec<u32> {
    let pitch = columns + 1;
    let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| row * pitch + column));
    cells.flat_map(|first| [0, 1, pitch, pitch, 1, pitch + 1].map(|step| first + step)).collect()
}

fn expect_lit_grid(benchmark: &mut Benchmark) {
    let pixel = |at: Vec2| {
        let normal = vec3(0.5 * (9.0 * at.x).sin(), 0.5 * (7.0 * at.y).sin(), 1.0).normalize();
        let halfway = (SUN + (-at).extend(3.0).normalize()).normalize();
        let albedo = 0.55 + 0.35 * (3.0 * at.y + vec3(0.0, 2.0, 4.0)).map(f32::cos);
        (albedo * (0.15 + normal.dot(SUN).max(0.0)) + 0.4 * normal.dot(halfway).powi(40)).extend(1.0)
    };
    benchmark.expect_picture(true, centres().map(pixel).collect());
}

pub fn mesh(benchmark: &mut Benchmark) {
    const CELLS: [u32; 2] = [640, 400];
    let (points, indices) = (jittered_grid(benchmark, CELLS, 1.0), grid_indices(CELLS));
    let positions = benchmark.floats(&Vec::from_iter(points.iter().flat_map(Vec2::to_array)));
    let index_buffer = benchmark.bytes(to_bytes(&indices));
    benchmark.draw("mesh", "mesh", [indices.len() as u32, 1], Some(index_buffer), &[positions], &[]);
    expect_lit_grid(benchmark);
}

/// As many triangles on the screen as [`mesh`] has, and as many again beside it for a task shader to cull.
pub fn meshlets(benchmark: &mut Benchmark) {
    const SIDE: u32 = 7;
    const MESHLETS: [u32; 2] = [192, 56];
    let (cells, local) = (MESHLETS.map(|count| SIDE * count), grid_indices([SIDE; 2]));
    let points = jittered_grid(benchmark, cells, 2.0);
    let (mut meshlets, mut vertices, mut triangles) = (Vec::new(), Vec::new(), Vec::new());
    for (row, column) in (0..MESHLETS[1]).flat_map(|row| (0..MESHLETS[0]).map(move |column| (row, column))) {
        let rows = (SIDE * row..=SIDE * (row + 1)).map(|y| y * (cells[0] + 1) + SIDE * column);
        let own = Vec::from_iter(rows.flat_map(|first| first..=first + SIDE));
        let own_points = own.iter().map(|&at| points[at as usize]);
        let centre = own_points.clone().sum::<Vec2>() / own.len() as f32;
        let radius = own_points.map(|point| point.distance(centre)).fold(0.0, f32::max);
        meshlets.extend([centre.x, centre.y, radius].map(f32::to_bits));
        meshlets.extend([vertices.len(), triangles.len(), own.len() | (local.len() / 3) << 16].map(|it| it as u32));
        vertices.extend(own);
        triangles.extend(local.chunks(3).map(|corners| corners[0] | corners[1] << 8 | corners[2] << 16));
    }
    let positions = Vec::from_iter(points.iter().flat_map(Vec2::to_array).map(f32::to_bits));
    let buffers = [meshlets, vertices, triangles, positions].map(|words| benchmark.words(&words));
    let workgroups = [MESHLETS[0] * MESHLETS[1] / 32, 1];
    benchmark.draw_stages(&["meshlets.task", "meshlets.mesh", "mesh.frag"], 1, workgroups, &buffers);
    expect_lit_grid(benchmark);
}

pub fn widgets(benchmark: &mut Benchmark) {
    let mut picture = vec![Vec4::ZERO; WIDTH * HEIGHT];
    let mut draw = |benchmark: &mut Benchmark,
                    shader,
                    [left, top, width, height]: [usize; 4],
                    shade: fn(Vec2, Vec4) -> Vec4| {
        let tint = Vec4::from_slice(&benchmark.random_floats(4, 0.5, 1.0));
        let constants = [[left, top, width, height].map(|it| it as f32), tint.to_array()];
        benchmark.draw(
            "widget",
            shader,
            [6, 1],
            None,
            &[],
            &Vec::from_iter(constants.as_flattened().iter().map(|it| it.to_bits())),
        );
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let (uv, pixel) =
                ((vec2(x as f32, y as f32) + 0.5) / vec2(width as f32, height as f32), (top + y) * WIDTH + left + x);
            picture[pixel] = over(picture[pixel], shade(uv, tint));
        }
    };
    for _ in 0..500 {
        let (left, top) = (benchmark.random.usize(..WIDTH - 140), benchmark.random.usize(..HEIGHT - 36));
        draw(benchmark, "panel", [left, top, 140, 36], |uv, tint| tint * Vec3::splat(1.0 - 0.3 * uv.y).extend(1.0));
        for icon in 0..5 {
            let disc = |uv: Vec2, tint: Vec4| tint.with_w((6.0 - 12.0 * (uv - 0.5).length()).clamp(0.0, 1.0));
            draw(benchmark, "icon", [left + 6 + 26 * icon, top + 6, 24, 24], disc);
        }
    }
    benchmark.expect_picture(false, picture);
}

pub fn terrain(benchmark: &mut Benchmark) {
    benchmark.draw_stages(&["terrain.vert", "terrain.tesc", "terrain.tese", "terrain.frag"], 4, [32, 18], &[]);
    let pixel = |at: Vec2| {
        let (mut height, mut slope, mut wave) = (0.0, Vec2::ZERO, vec2(4.0, 3.0));
        for amplitude in [0.5, 0.25, 0.125] {
            height += amplitude * wave.dot(at).sin();
            slope += 0.1 * amplitude * wave.dot(at).cos() * wave;
            wave = vec2(1.2, 1.4).rotate(wave);
        }
        let albedo = vec3(0.2, 0.5, 0.1).lerp(vec3(0.8, 0.7, 0.6), 0.5 + 0.5 * height);
        (albedo * (-slope).extend(1.0).normalize().dot(SUN).max(0.0)).extend(1.0)
    };
    benchmark.expect_picture(true, centres().map(pixel).collect());
}

pub fn sprites(benchmark: &mut Benchmark) {
    const PARTICLES: u32 = 100_000;
    let (mut picture, mut particles) = (vec![Vec4::ZERO; WIDTH * HEIGHT], Vec::new());
    for _ in 0..PARTICLES {
        let (size, life) = (benchmark.random.usize(2..=6), benchmark.random.f32() - 0.1);
        let (left, top) = (benchmark.random.usize(..WIDTH - size), benchmark.random.usize(..HEIGHT - size));
        let tint = Vec4::from_slice(&benchmark.random_floats(4, 0.5, 1.0));
        particles.extend([[left as f32, top as f32, size as f32, life], tint.to_array()]);
        for (x, y) in (0..size).flat_map(|y| (0..size).map(move |x| (x, y))).filter(|_| life > 0.0) {
            let (uv, pixel) = ((vec2(x as f32, y as f32) + 0.5) / size as f32, (top + y) * WIDTH + left + x);
            picture[pixel] = over(picture[pixel], tint.with_w(tint.w * (1.0 - 2.0 * (uv - 0.5).length_squared())));
        }
    }
    let particles = benchmark.floats(particles.as_flattened());
    benchmark.draw_stages(&["sprites.vert", "sprites.geom", "sprites.frag"], 1, [PARTICLES, 1], &[particles]);
    benchmark.expect_picture(false, picture);
}

/// What the nearest of the squares of `squares.vert` has at a pixel.
#[derive(Clone, Copy)]
struct Surface {
    depth: f32,
    uv: Vec2,
    tint: Vec3,
}

impl Surface {
    fn normal(self) -> Vec3 {
        (self.uv - 0.5).extend(0.7).normalize()
    }
}

/// Draws squares of 32 triangles each, in no order of depth, to a target of `extent`. Gives what is at each pixel.
fn draw_squares(
    benchmark: &mut Benchmark,
    fragment: Option<&str>,
    extent: [u32; 2],
    count: u32,
    sides: RangeInclusive<usize>,
) -> Vec<Option<Surface>> {
    let [width, height] = extent.map(|side| side as usize);
    let mut depths = Vec::from_iter((0..count).map(|at| (at as f32 + 0.5) / count as f32));
    benchmark.random.shuffle(&mut depths);
    let (mut surfaces, mut squares) = (vec![None::<Surface>; width * height], Vec::new());
    for depth in depths {
        let side = benchmark.random.usize(sides.clone());
        let (left, top) = (benchmark.random.usize(..=width - side), benchmark.random.usize(..=height - side));
        let tint = Vec3::from_slice(&benchmark.random_floats(3, 0.3, 1.0));
        squares.extend([[left as f32, top as f32, side as f32, depth], tint.extend(1.0).to_array()]);
        for (y, x) in (0..side).flat_map(|y| (0..side).map(move |x| (y, x))) {
            let surface = &mut surfaces[(top + y) * width + left + x];
            if surface.is_none_or(|old| depth < old.depth) {
                *surface = Some(Surface { depth, uv: (vec2(x as f32, y as f32) + 0.5) / side as f32, tint });
            }
        }
    }
    let cells = (0..4).flat_map(|row| (0..4).map(move |column| 5 * row + column));
    let indices: Vec<u32> = cells.flat_map(|first| [0, 1, 5, 5, 1, 6].map(|step| first + step)).collect();
    let (squares, index_buffer) = (benchmark.floats(squares.as_flattened()), benchmark.words(&indices));
    let push = extent.map(|side| (side as f32).to_bits());
    benchmark.draw("squares", fragment, [indices.len() as u32, count], Some(index_buffer), &[squares], &push);
    surfaces
}

pub fn pebbles(benchmark: &mut Benchmark) {
    let surfaces = draw_squares(benchmark, Some("pebbles"), PICTURE, 20_000, 4..=16);
    let lit = |surface: Surface| (surface.tint * (0.15 + surface.normal().dot(SUN).max(0.0))).extend(1.0);
    benchmark.expect_picture(true, surfaces.into_iter().map(|surface| surface.map_or(Vec4::ZERO, lit)).collect());
}

pub fn deferred(benchmark: &mut Benchmark) {
    const LIGHTS: usize = 8;
    let surfaces = draw_squares(benchmark, Some("g_buffer"), PICTURE, 1000, 24..=96);
    let formats = &[Format::R16G16B16A16_SFLOAT, Format::R16G16B16A16_SFLOAT, Format::R32G32B32A32_SFLOAT];
    benchmark.end_first_pass(PICTURE, formats);
    benchmark.draw("screen", "deferred", [3, 1], None, &[], &[]);
    let lit = |at: usize, surface: Surface| {
        let position = vec3(((at % WIDTH) as f32 + 0.5) / 640.0, ((at / WIDTH) as f32 + 0.5) / 640.0, -surface.depth);
        let light = |number: usize| {
            let to_light = vec3(0.25 * number as f32, 0.3 + 0.5 * (number % 2) as f32, 0.5) - position;
            0.25 * surface.normal().dot(to_light.normalize()).max(0.0) / (0.5 + to_light.length_squared())
        };
        (surface.tint * (0..LIGHTS).map(light).sum::<f32>()).extend(1.0)
    };
    let pixels = surfaces.into_iter().enumerate().map(|(at, surface)| surface.map_or(Vec4::W, |it| lit(at, it)));
    benchmark.expect_picture(false, pixels.collect());
}

pub fn shadow_map(benchmark: &mut Benchmark) {
    const SIDE: usize = 4096;
    let surfaces = draw_squares(benchmark, None, [SIDE as u32; 2], 3000, 16..=128);
    benchmark.end_first_pass([SIDE as u32; 2], &[]);
    benchmark.draw("screen", "shadow_map", [3, 1], None, &[], &[]);
    let pixel = |at: usize| {
        let texel = (5 * (at / WIDTH) + 248) * SIDE + 3 * (at % WIDTH) + 128;
        let is_lit = |step: &usize| surfaces[texel + step].is_none_or(|caster| caster.depth > 0.75);
        Vec3::splat(0.2 + 0.2 * [0, 1, SIDE, SIDE + 1].into_iter().filter(is_lit).count() as f32).extend(1.0)
    };
    benchmark.expect_picture(false, (0..WIDTH * HEIGHT).map(pixel).collect());
}
