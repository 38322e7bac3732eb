//! Building, updating, copying and storing acceleration structures, and what happens to a bad one.

use super::{Ray, assert_lost, cast, triangles, try_cast, wall};
use crate::session::Session;
use ash::vk::{self, BuildAccelerationStructureFlagsKHR as BuildFlags, CopyAccelerationStructureModeKHR as Mode};
use tachylite_harness::{AccelerationStructure, Buffer, Geometry, Instance, TriangleMesh};

fn world_of<'a>(session: &'a Session, part: &AccelerationStructure) -> AccelerationStructure<'a> {
    session.gpu.structure(&[Geometry::Instances(&[Instance::new(part, 1.0, [0.0; 3])])]).unwrap()
}

/// Small triangles along x, each at its own depth.
fn steps(count: u32, depth: impl Fn(f32) -> f32) -> Vec<[[f32; 3]; 3]> {
    (0..count)
        .map(|at| at as f32)
        .map(|x| [[x, 0.0], [x + 1.0, 0.0], [x, 1.0]].map(|[u, v]| [u, v, depth(x)]))
        .collect()
}

fn depths(session: &Session, world: &AccelerationStructure, count: u32) -> Vec<f32> {
    let rays: Vec<_> = (0..count).map(|at| Ray::at(at as f32 + 0.25, 0.25)).collect();
    cast(session, world, &rays).iter().map(|found| found.t).collect()
}

/// Queries a size of an acceleration structure.
pub fn measure(session: &Session, structure: &AccelerationStructure, ty: vk::QueryType) -> u64 {
    let (device, mut size) = (&session.device, [0u64]);
    // SAFETY: valid usage.
    unsafe {
        let created = device.create_query_pool(&vk::QueryPoolCreateInfo::default().query_type(ty).query_count(1), None);
        let pool = session.own(created, ash::Device::destroy_query_pool);
        session.run(|commands| {
            device.cmd_reset_query_pool(commands, pool, 0, 1);
            session.gpu.structure_commands().cmd_write_acceleration_structures_properties(
                commands,
                &[structure.raw()],
                ty,
                pool,
                0,
            );
        });
        device.get_query_pool_results(pool, 0, &mut size, vk::QueryResultFlags::TYPE_64).unwrap();
    }
    size[0]
}

fn serialize<'a>(session: &'a Session, structure: &AccelerationStructure) -> Buffer<'a> {
    let size = measure(session, structure, vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR);
    let data = session.buffer(&vec![0; size as usize / 4]);
    let info = vk::CopyAccelerationStructureToMemoryInfoKHR::default().src(structure.raw()).mode(Mode::SERIALIZE);
    let info = info.dst(vk::DeviceOrHostAddressKHR { device_address: data.address() });
    // SAFETY: valid usage.
    session.run(|commands| unsafe {
        session.gpu.structure_commands().cmd_copy_acceleration_structure_to_memory(commands, &info)
    });
    data
}

/// Deserialises into a structure that has room for `like`.
pub(super) fn deserialize<'a>(session: &'a Session, data: &Buffer, like: Geometry) -> AccelerationStructure<'a> {
    let (commands, version) = (session.gpu.structure_commands(), *data.read().first_chunk().unwrap());
    // SAFETY: valid usage.
    let compatibility = unsafe {
        commands.get_device_acceleration_structure_compatibility(
            &vk::AccelerationStructureVersionInfoKHR::default().version_data(&version),
        )
    };
    assert!(compatibility == vk::AccelerationStructureCompatibilityKHR::COMPATIBLE);
    let structure = session.gpu.unbuilt_structure(&[like], BuildFlags::empty()).unwrap();
    let info = vk::CopyMemoryToAccelerationStructureInfoKHR::default().dst(structure.raw()).mode(Mode::DESERIALIZE);
    let info = info.src(vk::DeviceOrHostAddressConstKHR { device_address: data.address() });
    // SAFETY: valid usage.
    session.run(|buffer| unsafe { commands.cmd_copy_memory_to_acceleration_structure(buffer, &info) });
    structure
}

#[test]
fn any_arrangement_fits_in_the_size_that_was_asked_for() {
    let session = Session::with_rays();
    for count in [1, 2, 8, 9, 17, 64, 65, 230] {
        // These distributions make each split plane separate only one primitive from the rest, or none.
        let spreads: [fn(u32) -> f32; 3] = [|at| 2f32.powi(at as i32 / 2 - 60), |at| (at / 2) as f32, |_| 1.0];
        for depth in spreads {
            let walls: Vec<_> = (0..count).map(|at| wall(1e-20 + depth(at))).collect();
            let boxes: Vec<_> = walls.iter().map(|&[low, ..]| [low, [2.0, 2.0, low[2]]]).collect();
            for geometry in [triangles(&walls, false), Geometry::Boxes(&boxes)] {
                let part = session.gpu.structure(&[geometry]).unwrap();
                let ray = Ray { every: 0, ..Ray::at(1.0, 1.0) };
                assert_eq!(cast(&session, &world_of(&session, &part), &[ray])[0].candidates, count);
            }
        }
    }
}

#[test]
fn an_update_moves_primitives_and_wakes_degenerate_ones() {
    let session = Session::with_rays();
    let mut before = steps(200, |x| 1.0 + x);
    before[77] = [[0.0; 3]; 3];
    let mut part = session.gpu.unbuilt_structure(&[triangles(&before, true)], BuildFlags::ALLOW_UPDATE).unwrap();
    part.record_build().unwrap().run().unwrap();
    let instance = Instance::new(&part, 1.0, [0.0; 3]);
    let mut world =
        session.gpu.unbuilt_structure(&[Geometry::Instances(&[instance])], BuildFlags::ALLOW_UPDATE).unwrap();
    world.record_build().unwrap().run().unwrap();
    assert_eq!(depths(&session, &world, 200)[76..79], [77.0, 0.0, 79.0]);

    let mut after = steps(200, |x| 900.0 - x);
    after.reverse();
    part.update(&[triangles(&after, true)]).unwrap();
    world.update(&[Geometry::Instances(&[Instance::new(&part, 1.0, [0.0, 0.0, 50.0])])]).unwrap();
    assert_eq!(depths(&session, &world, 200), Vec::from_iter((0..200).map(|x| 950.0 - x as f32)));
}

#[test]
fn a_compacted_copy_takes_just_the_size_that_was_measured() {
    let (session, all) = (Session::with_rays(), steps(500, |x| 1.0 + x));
    let original = session.gpu.unbuilt_structure(&[triangles(&all, true)], BuildFlags::ALLOW_COMPACTION).unwrap();
    original.record_build().unwrap().run().unwrap();
    let size = measure(&session, &original, vk::QueryType::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR) as usize;
    let copy = session.gpu.unbuilt_structure(&[triangles(&all, true)], BuildFlags::empty()).unwrap();
    copy.storage().write(&vec![0xcd; copy.storage().read().len()]);
    let info = vk::CopyAccelerationStructureInfoKHR::default().src(original.raw()).dst(copy.raw()).mode(Mode::COMPACT);
    // SAFETY: valid usage.
    session
        .run(|commands| unsafe { session.gpu.structure_commands().cmd_copy_acceleration_structure(commands, &info) });
    drop(original);
    let spare = copy.storage().read().split_off(size);
    assert!(spare.len() > size / 4 && spare.iter().all(|&byte| byte == 0xcd));
    assert_eq!(depths(&session, &world_of(&session, &copy), 500), Vec::from_iter((1..=500).map(|x| x as f32)));
}

#[test]
fn a_serialised_world_takes_the_addresses_that_the_application_puts_in() {
    let (session, all) = (Session::with_rays(), steps(30, |x| 1.0 + x));
    let part = session.gpu.structure(&[triangles(&all, true)]).unwrap();
    let instances = [Instance::new(&part, 1.0, [0.0; 3])];
    let (lower, upper) = (serialize(&session, &part), serialize(&session, &world_of(&session, &part)));
    let moved = deserialize(&session, &lower, triangles(&all, true));
    let mut bytes = upper.read();
    let [size, _, count, address] = bytemuck::pod_read_unaligned::<[u64; 4]>(&bytes[32..64]);
    assert_eq!([size, count, address], [bytes.len() as u64, 1, part.address()]);
    bytes[56..64].copy_from_slice(&moved.address().to_ne_bytes());
    upper.write(&bytes);
    drop(part);
    let world = deserialize(&session, &upper, Geometry::Instances(&instances));
    assert_eq!(depths(&session, &world, 30), Vec::from_iter((1..=30).map(|x| x as f32)));
}

/// Applications store serialised structures, so this data must load for as long as its format's UUID is accepted.
#[test]
fn the_first_stored_format_opens() {
    let floats = |floats: &[f32]| Vec::from_iter(floats.iter().map(|float| float.to_bits()));
    let stored = |shape: u32, addresses: &[u32], contents: &[u32]| {
        let (low, high) = ([0.0, 0.0, 4.0], [200.0, 200.0, 4.0]);
        let bytes = 64 + 256 + 16 + 4 * contents.len() as u32 + 32;
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(b"another release\0tachylite bvh 1\0");
        words.extend([56 + 4 * addresses.len() as u32 + bytes, 0, bytes, 0, addresses.len() as u32 / 2, 0]);
        words.extend(addresses.iter().chain(&bytemuck::cast::<_, [u32; 2]>(*b"TachyBV1")).chain(&[shape, bytes, 1, 1]));
        words.extend(floats(&[low, high].concat()).into_iter().chain([0; 4]));
        for (side, missing) in (0..3).flat_map(|axis| [(low[axis], f32::INFINITY), (high[axis], f32::NEG_INFINITY)]) {
            words.extend(floats(&[&[side], &[missing; 7][..]].concat()));
        }
        words.extend([[64 + 256 + 1, 0, 0, 0, 0, 0, 0, 0], [64, 0, 0, 0, 0, 0, 0, 0]].as_flattened());
        // One primitive: number 9 of geometry 2, which is opaque.
        [words, vec![64, 1, 2 << 1 | 1, 9], contents.into(), vec![0; 8]].concat()
    };
    let session = Session::with_rays();
    let lower = session.buffer(&stored(0, &[], &floats(wall(4.0).as_flattened())));
    let part = deserialize(&session, &lower, triangles(&[wall(4.0)], true));
    let like = Instance::new(&part, 1.0, [0.0; 3]);
    let identity = floats(like.transform.as_flattened());
    let instance = [&[0, 0, 0xff, 0], &identity[..], &identity[..], &[5, 6, 7]].concat();
    let upper = session.buffer(&stored(2, &bytemuck::cast::<_, [u32; 2]>(part.address()), &instance));
    let found = cast(&session, &deserialize(&session, &upper, Geometry::Instances(&[like])), &[Ray::at(1.0, 1.0)])[0];
    assert_eq!(
        (found.t, [found.geometry, found.primitive, found.instance, found.custom, found.record]),
        (4.0, [2, 9, 5, 6, 7])
    );
}

#[test]
fn an_address_with_no_structure_loses_the_device() {
    for case in 0..4 {
        let session = Session::with_rays();
        let (part, plain) =
            (session.gpu.structure(&[triangles(&[wall(1.0)], true)]).unwrap(), session.buffer(&[1; 99]));
        let (world, rays) = (world_of(&session, &part), [Ray::at(1.0, 1.0)]);
        match case {
            0 => assert_lost(&session, try_cast(&session, plain.address(), &rays), "shader \"main\" of pipeline 0x"),
            1 => assert_lost(&session, try_cast(&session, 0x0123_4567_89ab_cdef, &rays), "no top-level"),
            2 => {
                let instance = Instance { structure: world.address(), ..Instance::new(&part, 1.0, [0.0; 3]) };
                assert_lost(&session, session.gpu.structure(&[Geometry::Instances(&[instance])]), "no bottom-level");
            }
            _ => {
                drop(part);
                assert_lost(&session, try_cast(&session, world.address(), &rays), "no bottom-level");
            }
        }
    }
}

#[test]
fn a_structure_that_was_overwritten_does_no_harm() {
    let (mut random, mesh, mut lost) = (fastrand::Rng::with_seed(3), TriangleMesh::knot(30, 4), 0);
    let rays: Vec<_> =
        (0..400).map(|at| Ray::new([0.0, 0.0, -9.0], [(at % 20) as f32 - 9.5, (at / 20) as f32 - 9.5, 27.0])).collect();
    for _ in 0..30 {
        let session = Session::with_rays();
        let part = session.gpu.structure(&[mesh.geometry(false)]).unwrap();
        let world = world_of(&session, &part);
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&part.storage().read());
        for _ in 0..40 {
            // Among these are links to the root, to other nodes and to places that are no leaves.
            words[random.usize(16..900)] =
                [64, 64 + 256 * random.u32(..9), random.u32(..9000), random.u32(..)][random.usize(..4)];
        }
        part.storage().write(bytemuck::cast_slice(&words));
        if let outcome @ Err(_) = try_cast(&session, world.address(), &rays) {
            assert_lost(&session, outcome, "overwritten");
            lost += 1;
        }
    }
    assert!(lost > 10, "only {lost} were noticed");
}

#[test]
fn a_structure_may_be_created_before_its_buffer_has_memory() {
    let session = Session::with_rays();
    let (device, commands) = (&session.device, session.gpu.structure_commands());
    let usage = vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let mut addressed = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    // SAFETY: valid usage.
    unsafe {
        let info = vk::MemoryAllocateInfo::default().allocation_size(1024).push_next(&mut addressed);
        let memory = session.own(device.allocate_memory(&info, None), ash::Device::free_memory);
        let created = device.create_buffer(&vk::BufferCreateInfo::default().size(1024).usage(usage), None);
        let buffer = session.own(created, ash::Device::destroy_buffer);
        let info = vk::AccelerationStructureCreateInfoKHR::default().buffer(buffer).offset(256).size(512);
        let structure = commands.create_acceleration_structure(&info, None).unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        let info = vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(structure);
        let start = device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
        assert_eq!(commands.get_acceleration_structure_device_address(&info), start + 256);
        commands.destroy_acceleration_structure(structure, None);
    }
}
