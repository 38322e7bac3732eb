//! Ray queries, and so the traversal.

use super::{FIRST_HIT, HitResult, NO_OPAQUE, OPAQUE, Ray, cast, triangles, try_cast, wall};
use crate::same_bits::as_host;
use crate::session::{STORAGE, Session, binding, range, write};
use crate::shaders;
use ash::vk::{self, GeometryInstanceFlagsKHR as InstanceFlags};
use tachylite_harness::{AccelerationStructure, ComputeOptions, Dispatch, Draw, Geometry, Instance, TriangleMesh};

fn wide(vector: [f32; 3]) -> glam::DVec3 {
    glam::Vec3::from(vector).as_dvec3()
}

/// Instances that overlap, each sheared in its own way and some mirrored, and rays through them.
fn overlapping_instances(knot: &AccelerationStructure) -> (Vec<Instance>, Vec<Ray>) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut within = |reach: f32| reach * (2.0 * random.f32() - 1.0);
    let instances = (0..20).map(|number| {
        let mut instance = Instance::new(knot, if number % 3 == 0 { -1.0 } else { 0.8 }, [(); 3].map(|()| within(3.0)));
        instance.transform.as_flattened_mut().iter_mut().for_each(|element| *element += within(0.25));
        Instance { custom_index: 0xff_ff00 + number, record: 3 * number, mask: 1 << (number % 8), ..instance }
    });
    let instances = instances.collect();
    let rays = (0..300).map(|number| {
        let (origin, target) = ([(); 3].map(|()| within(9.0)), [(); 3].map(|()| within(3.0)));
        let ray = Ray::new(origin, [0, 1, 2].map(|axis| target[axis] - origin[axis]));
        if number % 4 == 0 { Ray { near: 0.7, far: 1.2, mask: number, ..ray } } else { ray }
    });
    (instances, rays.collect())
}

/// Hits whose bits would show any difference in a structure's shape, in the order of its traversal, or in rounding.
pub fn sensitive_hits() -> Vec<u8> {
    let (session, mesh) = (as_host(Session::with_rays), TriangleMesh::knot(300, 12));
    let knot = as_host(|| session.gpu.structure(&[mesh.geometry(false)])).unwrap();
    let (instances, rays) = overlapping_instances(&knot);
    let world = as_host(|| session.gpu.structure(&[Geometry::Instances(&instances)])).unwrap();
    let rays: Vec<_> = rays.iter().flat_map(|&ray| [ray, Ray { flags: FIRST_HIT | OPAQUE, ..ray }]).collect();
    [bytemuck::cast_slice(&as_host(|| cast(&session, &world, &rays))), &knot.storage().read()[..]].concat()
}

#[test]
fn queries_find_what_trying_every_triangle_finds() {
    let (session, mesh) = (Session::with_rays(), TriangleMesh::knot(40, 5));
    let knot = session.gpu.structure(&[mesh.geometry(false)]).unwrap();
    let (instances, rays) = overlapping_instances(&knot);
    let world = session.gpu.structure(&[Geometry::Instances(&instances)]).unwrap();
    let seen = |ray: &Ray| {
        let mut all = mesh.reference_hits(&instances, [ray.origin, ray.direction].map(wide), ray.near..ray.far)?;
        all.retain(|hit| u32::from(instances[hit.instance as usize].mask) & ray.mask != 0);
        Some(all)
    };
    let expected: Vec<_> = rays.iter().map(seen).collect();
    assert!(expected.iter().flatten().filter(|all| all.len() > 4).count() > 100);
    for (flags, every) in [(OPAQUE, 1), (0, 1), (0, 3), (0, 0)] {
        let found = cast(&session, &world, &Vec::from_iter(rays.iter().map(|&ray| Ray { flags, every, ..ray })));
        for ((ray, found), all) in rays.iter().zip(found).zip(&expected) {
            let Some(all) = all else { continue };
            let Some(hit) = all.iter().find(|hit| every != 0 && hit.primitive % every == 0) else {
                assert_eq!((found.ty, found.candidates as usize), (0, all.len()), "each is offered once: {ray:?}");
                continue;
            };
            let HitResult { ty, instance, custom, record, primitive, is_front, .. } = found;
            let numbers =
                [1, hit.instance, 0xff_ff00 + hit.instance, 3 * hit.instance, hit.primitive, hit.is_front.into()];
            assert_eq!([ty, instance, custom, record, primitive, is_front], numbers, "{ray:?}");
            let errors = [
                f64::from(found.t) - hit.t,
                f64::from(found.weights[0]) - hit.weights[0],
                f64::from(found.weights[1]) - hit.weights[1],
                wide(found.object_point).distance(hit.object_point),
                wide(found.world_point).distance(wide(ray.origin) + hit.t * wide(ray.direction)),
            ];
            assert!(errors.iter().all(|error| error.abs() < 1e-3), "{found:?} is not {hit:?}");
        }
    }
}

#[test]
fn a_ray_through_an_edge_or_a_vertex_hits_exactly_one_triangle() {
    const CELLS: u32 = 24;
    let point = |x: f32, y: f32| [x * 0.37, y * 1.3, 5.0 + 0.01 * x * y];
    let vertices: Vec<_> =
        (0..(CELLS + 1).pow(2)).map(|at| point((at % (CELLS + 1)) as f32, (at / (CELLS + 1)) as f32)).collect();
    let cell = |at: u32| {
        let [a, b, c, d] = [0, 1, CELLS + 1, CELLS + 2].map(|step| at + at / CELLS + step);
        [[a, b, c], [c, b, d]]
    };
    let indices: Vec<_> = (0..CELLS * CELLS).flat_map(cell).collect();
    let session = Session::with_rays();
    let sheet = session
        .gpu
        .structure(&[Geometry::Triangles { vertices: &vertices, indices: &indices, is_opaque: false }])
        .unwrap();
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance::new(&sheet, 1.0, [0.0; 3])])]).unwrap();
    let halves = || (1..2 * CELLS).map(|half| half as f32 / 2.0);
    let targets = halves().flat_map(|x| halves().map(move |y| point(x, y)));
    let rays: Vec<_> = targets
        .flat_map(|[x, y, z]| [Ray::at(x, y), Ray::new([3.0, 7.0, -900.0], [x - 3.0, y - 7.0, z + 900.0])])
        .flat_map(|ray| [Ray { every: 0, ..ray }, Ray { flags: OPAQUE, ..ray }])
        .collect();
    for (ray, found) in rays.iter().zip(cast(&session, &world, &rays)) {
        assert_eq!(found.candidates + found.ty, 1, "{ray:?}");
    }
}

#[test]
fn flags_decide_what_is_culled_and_what_is_opaque() {
    const CULL_BACK: u32 = 0x10;
    const CULL_FRONT: u32 = 0x20;
    const CULL_OPAQUE: u32 = 0x40;
    const CULL_NO_OPAQUE: u32 = 0x80;
    const SKIP_TRIANGLES: u32 = 0x100;
    const SKIP_BOXES: u32 = 0x200;
    let session = Session::with_rays();
    let [a, b, c] = wall(6.0);
    let walls = session.gpu.structure(&[triangles(&[wall(5.0)], true), triangles(&[[a, c, b]], false)]).unwrap();
    let boxes = session.gpu.structure(&[Geometry::Boxes(&[[[0.0; 3], [9.0; 3]]; 9])]).unwrap();
    let none = InstanceFlags::empty();
    // Each expectation is the hit's type and distance, the number of candidates, and how many of those are opaque
    // boxes.
    for (structure, instance_flags, flags, expected) in [
        (&walls, none, OPAQUE, (1, 5.0, 0, 0)),
        (&walls, none, CULL_BACK, (1, 6.0, 1, 0)),
        (&walls, none, CULL_FRONT, (1, 5.0, 0, 0)),
        (&walls, none, CULL_FRONT | NO_OPAQUE, (1, 5.0, 1, 0)),
        (&walls, none, CULL_OPAQUE, (1, 6.0, 1, 0)),
        (&walls, none, CULL_NO_OPAQUE | CULL_BACK, (0, 0.0, 0, 0)),
        (&walls, none, SKIP_TRIANGLES, (0, 0.0, 0, 0)),
        (&walls, InstanceFlags::TRIANGLE_FLIP_FACING, CULL_FRONT, (1, 6.0, 1, 0)),
        (&walls, InstanceFlags::TRIANGLE_FACING_CULL_DISABLE, CULL_BACK | OPAQUE, (1, 5.0, 0, 0)),
        (&walls, InstanceFlags::FORCE_OPAQUE, CULL_BACK, (1, 6.0, 0, 0)),
        (&walls, InstanceFlags::FORCE_NO_OPAQUE, CULL_NO_OPAQUE, (0, 0.0, 0, 0)),
        (&walls, InstanceFlags::FORCE_NO_OPAQUE, OPAQUE, (1, 5.0, 0, 0)),
        (&boxes, none, SKIP_TRIANGLES, (2, 1.0, 9, 0)),
        (&boxes, none, OPAQUE, (2, 1.0, 9, 9)),
        (&boxes, none, SKIP_BOXES, (0, 0.0, 0, 0)),
        (&boxes, none, CULL_NO_OPAQUE, (0, 0.0, 0, 0)),
    ] {
        let instance = Instance { flags: instance_flags, ..Instance::new(structure, 1.0, [0.0; 3]) };
        let world = session.gpu.structure(&[Geometry::Instances(&[instance])]).unwrap();
        let rays = [Ray { flags, ..Ray::at(1.0, 1.0) }, Ray { flags: flags | FIRST_HIT, ..Ray::at(1.0, 1.0) }];
        let [found, first] = cast(&session, &world, &rays)[..] else { unreachable!() };
        assert_eq!((found.ty, found.t, found.candidates, found.opaque_boxes), expected, "flags {flags:#x}");
        assert_eq!((first.ty, first.candidates), (found.ty, found.candidates.min(1)), "flags {flags:#x}");
    }
}

#[test]
fn bad_rays_and_empty_or_degenerate_geometry_give_misses() {
    const NAN: f32 = f32::NAN;
    let session = Session::with_rays();
    let unhittable = [
        [[1.0, 1.0, 1.0]; 3],
        [[0.0, 0.0, 0.0], [1.0, 1.0, 1.0], [3.0, 3.0, 3.0]],
        [[NAN, 0.0, 2.0], [9.0, 0.0, 2.0], [0.0, 9.0, 2.0]],
        [[0.0, 0.0, 2.0], [f32::INFINITY, 0.0, 2.0], [0.0, 9.0, 2.0]],
    ];
    let walls = [&unhittable[..], &[wall(7.0)]].concat();
    let parts = [triangles(&walls, true), triangles(&[], true), Geometry::Boxes(&[[[NAN, 0.0, 0.0], [9.0; 3]]])];
    let parts = parts.map(|geometry| session.gpu.structure(&[geometry]).unwrap());
    let [solid, empty, inactive] = parts.each_ref().map(|part| Instance::new(part, 1.0, [0.0; 3]));
    let instances =
        [Instance { structure: 0, ..solid }, Instance::new(&parts[0], 0.0, [1.0; 3]), empty, inactive, solid];
    let world = session.gpu.structure(&[Geometry::Instances(&instances)]).unwrap();
    let good = Ray::at(1.0, 1.0);
    let found = cast(&session, &world, &[good, Ray::new([0.7, 0.9, 0.0], [0.3, 0.1, 1.0])]);
    assert!(found.iter().all(|it| (it.instance, it.primitive, it.t, it.candidates) == (4, 4, 7.0, 0)), "{found:?}");
    let bad = [
        Ray::at(NAN, 1.0),
        Ray::at(f32::INFINITY, 1.0),
        Ray { direction: [0.0, NAN, 1.0], ..good },
        Ray { direction: [0.0, 0.0, f32::INFINITY], ..good },
        Ray { direction: [0.0; 3], ..good },
        Ray { near: NAN, ..good },
        Ray { far: NAN, ..good },
        Ray { near: 9.0, far: 1.0, ..good },
        Ray { near: -9.0, far: -1.0, ..good },
        Ray { mask: 0x100, ..good },
    ];
    assert_eq!(Vec::from_iter(cast(&session, &world, &bad).iter().map(|it| it.ty + it.candidates)), [0; 10]);
    let nothing = session.gpu.structure(&[Geometry::Instances(&[])]).unwrap();
    for address in [nothing.address(), 0] {
        assert_eq!(try_cast(&session, address, &[good]).unwrap()[0].ty, 0);
    }
}

#[test]
fn a_descriptor_holds_a_structure_or_nothing() {
    const STRUCTURE: vk::DescriptorType = vk::DescriptorType::ACCELERATION_STRUCTURE_KHR;
    let session = Session::with_rays();
    let walls = session.gpu.structure(&[triangles(&[wall(3.0)], true)]).unwrap();
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance::new(&walls, 2.0, [0.0; 3])])]).unwrap();
    let (rays, results) = (session.buffer(bytemuck::cast_slice(&[Ray::at(1.0, 1.0); 2])), session.buffer(&[9; 40]));
    let bindings = [binding(0, STORAGE, 1), binding(1, STORAGE, 1), binding(2, STRUCTURE, 2)];
    let set_layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, layout) = (session.set(set_layout), session.layout(&[set_layout]));
    let structures = [vk::AccelerationStructureKHR::null(), world.raw()];
    let mut list = vk::WriteDescriptorSetAccelerationStructureKHR::default().acceleration_structures(&structures);
    let buffers = [&rays, &results].map(|buffer| range(buffer, 0, vk::WHOLE_SIZE));
    session.update(&[
        write(set, 0, STORAGE).buffer_info(&buffers),
        write(set, 2, STRUCTURE).descriptor_count(2).push_next(&mut list),
    ]);
    let pipeline = session.pipeline(session.pipeline_info(&shaders::compile("rays/bound.comp"), layout));
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        session.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
        session.device.cmd_bind_descriptor_sets(commands, vk::PipelineBindPoint::COMPUTE, layout, 0, &[set], &[]);
        session.device.cmd_dispatch(commands, 1, 1, 1);
    });
    let found: Vec<HitResult> = bytemuck::pod_collect_to_vec(&results.read());
    assert_eq!(
        [(found[0].ty, found[0].object_point), (found[1].ty, found[1].object_point)],
        [(0, [0.0; 3]), (1, [0.5, 0.5, 3.0])]
    );
}

#[test]
fn a_graphics_stage_can_query() {
    let session = Session::with_rays();
    let walls = session.gpu.structure(&[triangles(&[wall(3.0), wall(2.0)], false)]).unwrap();
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance::new(&walls, 1.0, [0.0; 3])])]).unwrap();
    let rays: Vec<_> = (0..30).map(|at| Ray { every: at % 3, ..Ray::at(at as f32 - 4.5, 1.0) }).collect();
    let (input, output) = (session.buffer(bytemuck::cast_slice(&rays)), session.buffer(&[9; 20 * 30]));
    let target = session.gpu.target([4, 4], false).unwrap();
    let pipeline =
        target.graphics_pipeline(&[(vk::ShaderStageFlags::VERTEX, &shaders::compile("rays/cast.vert"))], 3, 2).unwrap();
    let push_constants = &world.address().to_ne_bytes();
    let draw =
        Draw { pipeline: &pipeline, buffers: &[&input, &output], push_constants, indices: None, counts: [30, 1] };
    session.gpu.record_pass(&target, &[draw]).unwrap().run().unwrap();
    let found: Vec<HitResult> = bytemuck::pod_collect_to_vec(&output.read());
    let expected = (0..30).map(|at| if at < 5 { 0.0 } else { [0.0, 2.0, 3.0][at % 3] });
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.t)), Vec::from_iter(expected));
}

#[test]
fn the_shader_clock_goes_forward() {
    let session = Session::with_rays();
    let (gpu, times) = (&session.gpu, session.buffer(&[0; 6]));
    let pipeline = gpu
        .compute_pipeline(&shaders::compile("rays/clock.comp"), &ComputeOptions { buffers: 1, ..Default::default() })
        .unwrap();
    let dispatch =
        Dispatch { pipeline: &pipeline, buffers: &[&times], images: &[], push_constants: &[], workgroups: [1; 3] };
    let read = || {
        gpu.record(&[dispatch]).unwrap().run().unwrap();
        bytemuck::pod_collect_to_vec::<u8, u64>(&times.read())
    };
    let times = [read(), read()].concat();
    assert!(times.is_sorted() && times[2] < times[3], "{times:?}");
}

#[test]
fn a_ray_finds_the_same_in_a_packet_and_alone() {
    let (session, mesh) = (Session::with_rays(), TriangleMesh::knot(24, 4));
    // Every hit has an equal one in the other geometry, and two in the other instance.
    let part = session.gpu.structure(&[mesh.geometry(false), mesh.geometry(true)]).unwrap();
    let world = session.gpu.structure(&[Geometry::Instances(&[Instance::new(&part, 1.0, [0.0; 3]); 2])]).unwrap();
    let mut rays = Vec::new();
    for flags in [0, OPAQUE, OPAQUE | FIRST_HIT] {
        // Bundles of sixteen, each aimed at a vertex from another side. Their first rays meet its edges.
        for &[x, y, z] in mesh.vertices.iter().step_by(23) {
            let aimed = |at: u8| [-2.0 * x + 0.03 * f32::from(at % 4), -3.0 * y + 0.03 * f32::from(at / 4), 8.0 * x];
            rays.extend((0..16).map(|at| Ray { flags, ..Ray::new([3.0 * x, 4.0 * y, z - 8.0 * x], aimed(at)) }));
        }
    }
    let idle = Ray::new([0.0; 3], [0.0; 3]);
    let apart = Vec::from_iter(rays.iter().flat_map(|&ray| [ray, idle, idle, idle, idle, idle, idle, idle]));
    let together = cast(&session, &world, &rays);
    assert!(together.iter().filter(|found| found.ty != 0).count() > rays.len() / 2);
    assert_eq!(together, Vec::from_iter(cast(&session, &world, &apart).into_iter().step_by(8)));
}

#[test]
fn a_ray_that_is_not_finite_leaves_its_packet_alone() {
    let session = Session::with_rays();
    let part = session.gpu.structure(&[triangles(&[wall(200.0)], true)]).unwrap();
    let instances = Vec::from_iter((0..64u8).map(|at| Instance::new(&part, 0.005, [at.into(), 0.0, 0.0])));
    let world = session.gpu.structure(&[Geometry::Instances(&instances)]).unwrap();
    // The NaN is in another lane of each workgroup of 24. The first ray of each lies far from the others.
    let x = |at: u16| if at.is_multiple_of(25) { f32::NAN } else { f32::from((at % 24).min(1) * 60) + 0.25 };
    let rays = Vec::from_iter((0..384).map(|at| Ray::new([x(at), 0.25, 0.0], [0.01, 0.01, 1.0])));
    for (ray, found) in rays.iter().zip(cast(&session, &world, &rays)) {
        assert_eq!(found.ty, u32::from(!ray.origin[0].is_nan()), "{ray:?}");
    }
}
