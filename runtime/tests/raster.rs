//! Tests the rasteriser directly, without Vulkan, against results that are computed here.

use std::sync::Arc;
use tachylite::graphics::{Attribute, Blend, BlendEquation, BlendFactor, BlendOp, OutputState, sample_positions};
use tachylite::image::ResolveMode;
use tachylite::image::{Format, MipLayout};
use tachylite::ir::{Builder, Interpolation, Op, OptLevel, Port, Shader, Slot, Stage, Type};
use tachylite::{Options, PreparedShader, abi};
use tachylite_runtime::raster::*;
use tachylite_runtime::{Backend, Cancellation, Dispatcher, Memory, Workers};

/// Not a multiple of a tile or of a stamp.
const SIDE: u32 = 150;

/// Clip coordinates, and a value that is added to the samples that are covered.
type Vertex = [f32; 5];

/// A shader that copies words from its inputs to its outputs.
fn copying(
    stage: Stage,
    interpolation: Interpolation,
    copies: &[(Slot, Slot)],
    backend: Backend,
) -> Arc<GraphicsShader> {
    let mut b = Builder::new(OptLevel::Fold, 0);
    for &(from, to) in copies {
        let word = b.emit(Op::Input, Type::F32, &[], from.encode(interpolation));
        b.emit(Op::Output, Type::Void, &[word], to.encode(Interpolation::Flat));
    }
    b.emit(Op::Return, Type::Void, &[], 0);
    let shader = Shader { functions: vec![b.finish()], ..Shader::new("main", stage, 8) };
    let prepared = PreparedShader::new(shader, &abi::Layout::default(), &Options::default()).unwrap();
    GraphicsShader::new(prepared, tachylite_runtime::Compiler::new(Options::default(), backend))
}

/// Draws with additive blending. Gives the sum at each sample, as one row-major image for each sample index.
fn draw(vertices: &[Vertex], samples: u32, backend: Backend, adjust: impl FnOnce(&mut DrawState)) -> Vec<f32> {
    draw_with(vertices, samples, backend, |state, _| adjust(state))
}

fn plane_of(picture: &Memory) -> AttachmentPlane {
    let level = MipLayout { row_pitch: 4 * SIDE, sample_pitch: 4 * SIDE * SIDE, ..MipLayout::default() };
    AttachmentPlane { memory: picture.record(), format: Format::R32_SFLOAT, level }
}

fn floats_of(picture: &mut Memory) -> Vec<f32> {
    picture.bytes_mut().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

fn draw_with(
    vertices: &[Vertex],
    samples: u32,
    backend: Backend,
    adjust: impl FnOnce(&mut DrawState, &mut RenderTarget),
) -> Vec<f32> {
    let location = |index| Slot::new(Port::Location, index);
    let mut copies: Vec<_> = (0..4).map(|index| (location(index), Slot::new(Port::Position, index))).collect();
    copies.push((location(4), location(0)));
    let vertex = copying(Stage::Vertex, Interpolation::Flat, &copies, backend);
    let fragment = copying(Stage::Fragment, Interpolation::Perspective, &[(location(0), location(0))], backend);
    let pipeline = Shaders { vertex: Some(vertex), fragment: Some(fragment), ..Shaders::default() }.link().unwrap();

    let bytes: Vec<u8> = vertices.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    let mut buffer = Memory::new(bytes.len()).unwrap();
    buffer.bytes_mut().copy_from_slice(&bytes);
    let source = |location, format, offset| VertexSource {
        attribute: Attribute { location, format, per_instance: false },
        buffer: abi::Buffer { base: buffer.record().base + offset, size: buffer.record().size - offset },
        stride: size_of::<Vertex>() as u32,
        divisor: 1,
    };
    let area = Rect { min: [0; 2], max: [SIDE as i32; 2] };
    let adding = BlendEquation { source: BlendFactor::One, destination: BlendFactor::One, op: BlendOp::Add };
    let mut state = DrawState {
        sources: vec![source(0, Format::R32G32B32A32_SFLOAT, 0), source(1, Format::R32_SFLOAT, 16)],
        viewports: vec![Viewport { origin: [0.0; 2], extent: [SIDE as f32; 2], depth: [0.0, 1.0], scissor: area }],
        depth_clip: true,
        line_width: 1.0,
        sample_mask: u32::MAX,
        output: OutputState {
            samples,
            blends: [Blend { equations: Some([adding; 2]), advanced: None, write_mask: 1 }; 8],
            ..Default::default()
        },
        ..DrawState::default()
    };

    let mut picture = Memory::new((4 * SIDE * SIDE * samples) as usize).unwrap();
    let mut target = RenderTarget { samples, area, layers: 1, ..RenderTarget::default() };
    target.colors[0] = Some(plane_of(&picture));
    adjust(&mut state, &mut target);
    let mut dispatcher = Dispatcher::new(Arc::new(Workers::new(3)), Cancellation::default());
    let mut renderer = Renderer::new(tachylite_runtime::Compiler::new(Options::default(), backend));
    let draw = Draw { count: vertices.len() as u32, instances: 1, ..Draw::default() };
    // SAFETY: the picture and the vertices outlive the pass.
    unsafe {
        renderer.begin(target);
        renderer.draw(&mut dispatcher, &pipeline, &Arc::new(state), draw).unwrap();
    }
    renderer.end(&mut dispatcher).and(renderer.finish(&mut dispatcher)).unwrap();
    floats_of(&mut picture)
}

/// Numbers from -1 to 1.
fn numbers(seed: u64) -> impl FnMut() -> f32 {
    let mut random = fastrand::Rng::with_seed(seed);
    move || 2.0 * random.f32() - 1.0
}

fn at_pixel(x: f32, y: f32) -> Vertex {
    [x * 2.0 / SIDE as f32 - 1.0, y * 2.0 / SIDE as f32 - 1.0, 0.5, 1.0, 1.0]
}

fn covered_pixels(picture: &[f32]) -> Vec<[u32; 2]> {
    (0..SIDE * SIDE).filter(|&at| picture[at as usize] != 0.0).map(|at| [at % SIDE, at / SIDE]).collect()
}

#[test]
fn a_mesh_covers_every_sample_exactly_once() {
    const CELLS: usize = 24;
    let mut random = numbers(1);
    // Inner points lie on pixel centres and corners, where ties happen. The outer ones are far past the guard band.
    let mut coordinate = |at: usize| match at {
        0 => -1e6,
        CELLS => 1e6,
        _ => (2.0 * (at as f32 + 0.2 * random()) * SIDE as f32 / CELLS as f32).round() / 2.0,
    };
    let points: Vec<Vec<Vertex>> =
        (0..=CELLS).map(|y| (0..=CELLS).map(|x| at_pixel(coordinate(x), coordinate(y))).collect()).collect();
    let corners = [(0, 0), (1, 0), (0, 1), (1, 1), (1, 0), (0, 1)];
    let cells = (0..CELLS * CELLS).map(|cell| (cell % CELLS, cell / CELLS));
    let mesh: Vec<Vertex> = cells.flat_map(|(x, y)| corners.map(|(right, down)| points[y + down][x + right])).collect();
    for samples in [1, 2, 4, 8] {
        let picture = draw(&mesh, samples, Backend::detect(), |_| {});
        assert_eq!(picture.iter().position(|&sum| sum != 1.0), None, "{samples} samples");
    }
}

#[test]
fn clipped_triangles_cover_and_interpolate_as_homogeneous_coordinates_say() {
    let mut random = numbers(2);
    for round in 0..40 {
        let samples = [1, 4][round % 2];
        let triangle =
            [(); 3].map(|()| [2.0 * random(), 2.0 * random(), random() + 0.5, random() + 0.8, random() + 2.0]);
        let picture = draw(&triangle, samples, Backend::detect(), |_| {});
        // The vertices' barycentric weights, each divided by `w`, at a point on the screen.
        let weights = |x: f64, y: f64| {
            let ray = [x * 2.0 / f64::from(SIDE) - 1.0, y * 2.0 / f64::from(SIDE) - 1.0, 1.0];
            let rows = triangle.map(|[x, y, _, w, _]| [x, y, w].map(f64::from));
            let volume = |[a, b, c]: [[f64; 3]; 3]| {
                (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum::<f64>()
            };
            [0, 1, 2]
                .map(|vertex| volume([0, 1, 2].map(|row| if row == vertex { ray } else { rows[row] })) / volume(rows))
        };
        let mix = |weights: [f64; 3], word: usize| {
            (0..3).map(|vertex| weights[vertex] * f64::from(triangle[vertex][word])).sum::<f64>()
        };
        let is_inside =
            |x, y| weights(x, y).iter().all(|&weight| weight > 0.0) && (0.0..1.0).contains(&mix(weights(x, y), 2));
        for (at, &got) in (0..).zip(&picture).step_by(7) {
            let (x, y) = (f64::from(at % SIDE), f64::from(at / SIDE % SIDE));
            let [right, down] =
                sample_positions(samples)[(at / SIDE / SIDE) as usize].map(|place| f64::from(place) / 16.0);
            let nearby = [(-0.01, -0.01), (0.01, -0.01), (-0.01, 0.01), (0.01, 0.01)]
                .map(|(dx, dy)| is_inside(x + right + dx, y + down + dy));
            if nearby == [false; 4] {
                assert_eq!(got, 0.0, "round {round}, sample {at}");
            } else if nearby == [true; 4] && is_inside(x + 0.5, y + 0.5) {
                let centre = weights(x + 0.5, y + 0.5);
                let want = mix(centre, 4) / centre.iter().sum::<f64>();
                assert!((f64::from(got) - want).abs() < 0.01, "round {round}, sample {at}: {got} for {want}");
            }
        }
    }
}

#[test]
fn a_resolve_averages_the_samples_whether_they_are_kept_or_not() {
    let triangle = [at_pixel(3.3, 1.7), at_pixel(140.2, 30.6), at_pixel(50.9, 148.1)];
    let pixels = (SIDE * SIDE) as usize;
    let samples = draw(&triangle, 4, Backend::detect(), |_| {});
    let averages = Vec::from_iter((0..pixels).map(|at| samples[at..].iter().step_by(pixels).sum::<f32>() / 4.0));
    assert!(averages.contains(&0.25));
    for discards in [vec![], vec![AttachmentId::Color(0)]] {
        let (mut resolved, is_kept) = (Memory::new(4 * pixels).unwrap(), discards.is_empty());
        let stored = draw_with(&triangle, 4, Backend::detect(), |_, target| {
            (target.resolves, target.discards) =
                (vec![(AttachmentId::Color(0), plane_of(&resolved), ResolveMode::Average)], discards);
        });
        assert!(floats_of(&mut resolved) == averages);
        assert!(stored == if is_kept { samples.clone() } else { vec![0.0; 4 * pixels] });
    }
}

#[test]
fn a_bresenham_line_has_its_first_pixel_and_not_its_last() {
    let line = |from: [f32; 2], to: [f32; 2], stipple| {
        let vertices = [from, to].map(|[x, y]| at_pixel(x + 0.5, y + 0.5));
        covered_pixels(&draw(&vertices, 1, Backend::detect(), |state| {
            (state.topology, state.line_mode, state.stipple) = (Topology::LineList, LineMode::Bresenham, stipple);
        }))
    };
    assert_eq!(line([62.0, 5.0], [65.0, 6.0], None), [[62, 5], [63, 5], [64, 6]]);
    assert_eq!(line([65.0, 6.0], [62.0, 5.0], None), [[63, 5], [64, 6], [65, 6]]);
    assert_eq!(
        line([9.0, 8.0], [9.0, 0.0], Some(Stipple { factor: 2, pattern: 0b1001 })),
        [[9, 1], [9, 2], [9, 7], [9, 8]]
    );
}

#[test]
fn a_smooth_line_shares_its_width_among_the_pixels_that_it_touches() {
    let picture = draw(&[at_pixel(10.75, 20.25), at_pixel(30.5, 20.25)], 1, Backend::detect(), |state| {
        (state.topology, state.line_mode, state.line_width) = (Topology::LineList, LineMode::Smooth, 2.0);
        state.output.blends[0]
            .equations
            .iter_mut()
            .flatten()
            .for_each(|equation| equation.source = BlendFactor::SrcAlpha);
    });
    assert_eq!([18, 19, 20, 21, 22].map(|y| picture[y * SIDE as usize + 15]), [0.0, 0.75, 1.0, 0.25, 0.0]);
    assert_eq!([9, 10, 11, 29, 30, 31].map(|x| picture[20 * SIDE as usize + x]), [0.0, 0.25, 1.0, 1.0, 0.5, 0.0]);
}

#[test]
fn wild_vertices_harm_nothing_and_the_interpreter_agrees() {
    let mut random = numbers(3);
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 1e-40, 0.0, -0.0, 1e20];
    let mut word = || if random() > 0.7 { wild[(random().abs() * 8.9) as usize] } else { random() + 0.5 };
    let vertices: Vec<Vertex> = (0..48).map(|_| [(); 5].map(|()| word())).collect();
    for topology in [Topology::PointList, Topology::LineStrip, Topology::TriangleList] {
        let [native, interpreted] = [Backend::detect(), Backend::Interpreter].map(|backend| {
            draw(&vertices, 1, backend, |state| state.topology = topology)
                .into_iter()
                .map(f32::to_bits)
                .collect::<Vec<_>>()
        });
        assert!(native == interpreted && native.iter().any(|&bits| bits != 0), "{topology:?}");
    }
}

#[test]
fn any_set_of_shaders_is_linked_once_and_freed_with_them() {
    let shader = |stage| copying(stage, Interpolation::Flat, &[], Backend::Interpreter);
    let link = |vertex: &Arc<GraphicsShader>, fragment: Option<&Arc<GraphicsShader>>| {
        let shaders = Shaders { vertex: Some(vertex.clone()), fragment: fragment.cloned(), ..Shaders::default() };
        Arc::downgrade(&shaders.link().unwrap())
    };
    let ([first, second, third], fragment) = ([Stage::Vertex; 3].map(shader), shader(Stage::Fragment));
    let sets = [(&first, Some(&fragment)), (&second, Some(&fragment)), (&second, None)];
    let links = sets.map(|(vertex, fragment)| link(vertex, fragment));
    for (index, (vertex, fragment)) in sets.into_iter().enumerate() {
        let again = link(vertex, fragment);
        assert_eq!(links.each_ref().map(|link| link.ptr_eq(&again)), [0, 1, 2].map(|at| at == index));
    }

    let are_alive = || links.each_ref().map(|link| link.strong_count() != 0);
    drop(first);
    link(&third, Some(&fragment));
    assert_eq!(are_alive(), [false, true, true]);
    drop(fragment);
    assert_eq!(are_alive(), [false, false, true]);
    assert!(Shaders::default().link().is_err_and(|cause| cause.contains("no vertex shader")));
}
