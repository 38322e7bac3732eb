//! The extensions through which invocations work together: subgroups, quads, reconvergence and float atomics.

use super::Features;
use crate::image::{Image, describe, float_bytes, sampler};
use crate::invocations::{Expected, GROUP, INPUTS, TOTAL, compare, reals, results, run, workgroup};
use crate::session::{COMPUTE, STORAGE, Session, binding, range, words, write};
use crate::shaders;
use ash::vk;
use std::ops::Range;
use vulkanalia_sys as sys;

/// The aligned run of `size` invocations that `id` is in, cut short at the end of its workgroup.
fn cluster(id: usize, size: usize) -> Range<usize> {
    let first = id - id % GROUP % size;
    first..(first + size).min(workgroup(id).end)
}

/// The ballot of the invocations in `subgroup` for which `vote` holds.
fn ballot(subgroup: &Range<usize>, vote: impl Fn(usize) -> bool) -> u32 {
    subgroup.clone().filter(|&id| vote(id)).map(|id| 1 << (id - subgroup.start)).sum()
}

/// Checks a shader at the narrowest and the widest subgroup size.
fn check_subgroups(session: &Session, name: &str, model: impl Fn(usize, usize) -> Vec<Expected>) {
    let module = shaders::compile_with(name, &["-S", "comp"]);
    for size in [8, 32] {
        let outputs = &run(session, &module, Some(size as u32), &[])[0];
        compare(&format!("{name} with subgroups of {size}"), outputs, |id| model(id, size));
    }
}

#[test]
fn lanes_rotate_and_vote() {
    let mut hints = Features::<sys::PhysicalDeviceShaderExpectAssumeFeatures>::default();
    let mut rotation = Features::<sys::PhysicalDeviceShaderSubgroupRotateFeatures>::default();
    let mut quads = vk::PhysicalDeviceShaderQuadControlFeaturesKHR::default();
    let extensions = [
        c"VK_EXT_shader_subgroup_ballot",
        c"VK_EXT_shader_subgroup_vote",
        c"VK_KHR_shader_expect_assume",
        c"VK_KHR_shader_maximal_reconvergence",
        c"VK_KHR_shader_quad_control",
        c"VK_KHR_shader_subgroup_rotate",
    ];
    let session = Session::with(&extensions, vec![&mut hints, &mut rotation, &mut quads]);
    check_subgroups(&session, "extensions/subgroups.glsl", |id, size| {
        let rotated = |size: usize, delta: usize| {
            let cluster = cluster(id, size);
            let source = cluster.start + (id - cluster.start + delta) % size;
            if cluster.contains(&source) { INPUTS[source][0] } else { 0 }
        };
        let (subgroup, vote) = (cluster(id, size), |id: usize| !INPUTS[id][1].is_multiple_of(4));
        let (all, none) = (subgroup.clone().all(vote), !subgroup.clone().any(vote));
        let mut expected = results![INPUTS[id][0], rotated(size, id / GROUP), rotated(4, 3), ballot(&subgroup, vote)];
        expected.extend(results![INPUTS[subgroup.start][0], INPUTS[subgroup.start + 2][0], all, !all, all || none]);
        let is_active = |&id: &usize| !INPUTS[id][2].is_multiple_of(4);
        if is_active(&id) {
            let all = cluster(id, 4).filter(is_active).all(vote);
            expected.extend(results![all, !all]);
        }
        expected
    });
}

#[test]
fn lanes_reconverge_exactly_where_the_source_says() {
    let mut maximal = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default();
    let mut uniform = vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR::default();
    let extensions = [c"VK_KHR_shader_maximal_reconvergence", c"VK_KHR_shader_subgroup_uniform_control_flow"];
    let session = Session::with(&extensions, vec![&mut maximal, &mut uniform]);
    check_subgroups(&session, "extensions/reconvergence.glsl", |id, size| {
        let alike = |word: usize, modulus: u32| {
            ballot(&cluster(id, size), |other| INPUTS[other][word] % modulus == INPUTS[id][word] % modulus)
        };
        let all = alike(0, 1);
        let mut expected = results![alike(0, 2), alike(0, 5), all, alike(1, 4), all];
        for word in [2, 3] {
            expected.extend((INPUTS[id][word] % 2 == 1).then(|| Expected::from(alike(word, 2))));
            expected.push(all.into());
        }
        expected
    });
}

#[test]
fn atomics_find_the_extremes_of_floats() {
    let mut features = vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT::default();
    let session = Session::with(&[c"VK_EXT_shader_atomic_float2"], vec![&mut features]);
    let buffers = run(&session, &shaders::compile("extensions/float_atomics.comp"), None, &[&[0; 4]]);
    let least = |ids: Range<usize>, n: usize| ids.map(|id| reals(id)[n]).fold(4.0, f32::min);
    compare("workgroup memory", &buffers[0], |id| {
        results![least(workgroup(id), 2), workgroup(id).map(|id| reals(id)[3]).fold(-4.0, f32::max)]
    });
    let greatest = (0..TOTAL).filter(|id| id % 3 != 0).map(|id| reals(id)[0]).fold(0.0, f32::max);
    let wide = f64::from(least(0..TOTAL, 1)).to_bits();
    assert_eq!(buffers[2], [least(0..TOTAL, 0).to_bits(), greatest.to_bits(), wide as u32, (wide >> 32) as u32]);
}

#[test]
fn compute_shaders_take_derivatives_in_squares_or_rows() {
    const SAMPLED: vk::DescriptorType = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
    const WIDTH: usize = 6;
    const INVOCATIONS: usize = WIDTH * 4 * 2;
    let mut features = Features::<sys::PhysicalDeviceComputeShaderDerivativesFeaturesKHR>::default();
    let extensions = [c"VK_KHR_compute_shader_derivatives", c"VK_NV_compute_shader_derivatives"];
    let session = Session::with(&extensions, vec![&mut features]);
    let sampler = sampler(&session, vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE));
    // A step of a quarter is level 1 of the first image, and level 2 of the second. Each level holds its number.
    let images = [8, 16].map(|side| {
        let info = describe(vk::Format::R32_SFLOAT, [side, side, 1], vk::ImageUsageFlags::SAMPLED);
        let image = Image::new(&session, info.mip_levels(4));
        for level in 0..4 {
            image.write(image.whole(level), &float_bytes(vec![level as f32; (side >> level).pow(2) as usize]));
        }
        image.view().sampler(sampler)
    });
    let bindings = [binding(0, STORAGE, 1), binding(1, SAMPLED, 2)];
    let set_layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, layout) = (session.set(set_layout), session.layout(&[set_layout]));
    let buffer = session.buffer(&[0; 4 * INVOCATIONS]);
    let whole = [range(&buffer, 0, vk::WHOLE_SIZE)];
    session.update(&[write(set, 0, STORAGE).buffer_info(&whole), write(set, 1, SAMPLED).image_info(&images)]);

    for (grouping, row_step) in [("QUADS", WIDTH), ("LINEAR", 2)] {
        let module = shaders::compile_part("extensions/derivatives.comp", "comp", grouping);
        let pipeline = session.pipeline(session.pipeline_info(&module, layout));
        // SAFETY: valid usage.
        session.run(|commands| unsafe {
            session.device.cmd_bind_pipeline(commands, COMPUTE, pipeline);
            session.device.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &[set], &[]);
            session.device.cmd_dispatch(commands, 1, 1, 1);
        });
        let expected = (0..INVOCATIONS).flat_map(|index| {
            let difference = |step: usize| {
                let first = index - index / step % 2 * step;
                (first + step).pow(2) - first.pow(2)
            };
            [difference(1), difference(row_step), 1 + index % 2, index].map(|number| number as f32)
        });
        let actual = words(&buffer).into_iter().map(f32::from_bits);
        assert_eq!(Vec::from_iter(actual), Vec::from_iter(expected), "{grouping}");
    }
}
