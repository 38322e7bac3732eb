//! Out-of-bounds accesses are harmless, checked mode reports them, and `debugPrintfEXT` works.

use crate::everywhere::{self, Arguments, STAGES};
use crate::image::{self, Image, ImageShader};
use crate::session::{STORAGE, Session, binding, range, words, write};
use crate::settings::{is_rerun_with, rerun};
use crate::shaders;
use ash::vk::{self, DescriptorType as Type, ImageUsageFlags as Usage};
use tachylite_harness::{Buffer, ComputeOptions, Dispatch, tools};

pub const CHECKED: &[(&str, &str)] = &[("TACHYLITE_CHECK", "1")];
const FILL: u32 = 0x5a5a_5a5a;

/// The resources in set 1 of `wild.glsl`. Its buffers are ranges of one larger buffer, with guard words between them.
struct WildResources<'a> {
    memory: Buffer<'a>,
    near: Buffer<'a>,
    image: Image<'a>,
}

impl<'a> WildResources<'a> {
    /// The word offsets of those three ranges, each 16 words long.
    const STARTS: [usize; 3] = [1024, 2048, 3072];

    fn new(session: &'a Session) -> Self {
        let (memory, near) = (session.buffer(&[FILL; 4096]), session.buffer(&[FILL; 16]));
        let image =
            Image::new(session, image::describe(vk::Format::R32_UINT, [4, 2, 1], Usage::STORAGE | Usage::SAMPLED));
        image.write(image.whole(0), &tools::to_bytes(&[FILL; 8]));
        let types =
            [(STORAGE, 3), (Type::UNIFORM_BUFFER, 1), (Type::STORAGE_IMAGE, 2), (Type::COMBINED_IMAGE_SAMPLER, 2)];
        let bindings: Vec<_> = (0..)
            .zip(types)
            .map(|(at, (ty, len))| binding(at, ty, len).stage_flags(vk::ShaderStageFlags::ALL))
            .collect();
        let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default()
            .binding_flags(&[vk::DescriptorBindingFlags::PARTIALLY_BOUND; 4]);
        let layout =
            session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags));
        // SAFETY: valid usage.
        let sampler = session
            .own(unsafe { session.device.create_sampler(&Default::default(), None) }, ash::Device::destroy_sampler);
        let (set, ranges) = (session.set(layout), Self::STARTS.map(|start| range(&memory, 4 * start as u64, 64)));
        let view = [image.view_with(|_| ()).sampler(sampler)];
        session.update(&[
            write(set, 0, types[0].0).buffer_info(&ranges[..2]),
            write(set, 1, types[1].0).buffer_info(&ranges[2..]),
            write(set, 2, types[2].0).image_info(&view),
            write(set, 3, types[3].0).image_info(&view),
        ]);
        // SAFETY: the session owns the set, and each test keeps these resources until its last run.
        unsafe { session.gpu.share_set(layout, set) };
        Self { memory, near, image }
    }

    fn arguments(&self, far: i32, stray: u64) -> Arguments {
        Arguments { near: self.near.address(), stray, far }
    }

    fn is_untouched(&self) -> bool {
        let texels = tools::to_words(&self.image.read(0, 4));
        [words(&self.memory), words(&self.near), texels].concat().iter().all(|&word| word == FILL)
    }
}

/// The file, the line number and the text of each trailing comment in a shader source.
fn remarks(name: &str, wants: impl Fn(&str) -> bool) -> Vec<(String, u32, String)> {
    let path = shaders::path(name);
    let source = std::fs::read_to_string(&path).unwrap();
    let remark = |(number, line): (u32, &str)| {
        Some((path.display().to_string(), number, line.split_once("; // ")?.1.to_owned()))
    };
    (1..).zip(source.lines()).filter_map(remark).filter(|(.., text)| wants(text)).collect()
}

#[test]
fn wild_accesses_harm_nothing_in_any_stage() {
    is_rerun_with(&[&[("TACHYLITE_BACKEND", "interpreter")]]);
    let session = Session::with_rays();
    let resources = WildResources::new(&session);
    let strays = [0, 0x7fff_0000_1000, resources.near.address() + 64, u64::MAX - 3];
    // Offsets wrap modulo 2^32. The last two indices overflow, and do not wrap into range.
    let runs: Vec<_> = [1000, -1000, i32::MAX - 999, i32::MIN + 999]
        .into_iter()
        .zip(strays)
        .map(|(far, stray)| resources.arguments(far, stray))
        .collect();
    for stage in STAGES {
        let result = session.buffer(&[0, FILL, 0]);
        stage.run(&session, "wild.glsl", &result, &runs).unwrap();
        assert_eq!(words(&result)[..2], [runs.len() as u32, 0], "{}", stage.suffix);
        assert!(resources.is_untouched(), "{}", stage.suffix);
    }
}

#[test]
fn checked_mode_reports_each_wild_access_once_in_any_stage() {
    if !is_rerun_with(&[CHECKED]) {
        return;
    }
    let session = Session::with_rays();
    let (resources, result) = (WildResources::new(&session), session.buffer(&[0; 3]));
    let (tame, wild) = (resources.arguments(0, resources.near.address()), resources.arguments(1000, 0x7fff_0000_1000));
    for stage in STAGES {
        stage.run(&session, "wild.glsl", &result, &[tame, wild, wild]).unwrap();
        let report = |(file, line, text): (String, u32, String)| {
            let (title, detail) = text.split_once(": ").unwrap();
            format!("tachylite: {title} at {file}:{line}\n  once in {}\n  {} {detail}", stage.label(), stage.invocation)
        };
        let remarks = remarks("debugging/wild.glsl", |text| stage.suffix == "comp" || !text.contains("workgroup"));
        assert_eq!(session.take_messages(), Vec::from_iter(remarks.into_iter().map(report)));
    }
}

#[test]
fn checked_mode_tells_races_from_sharing() {
    if !is_rerun_with(&[CHECKED]) {
        return;
    }
    let session = Session::new();
    let (gpu, result) = (&session.gpu, session.buffer(&[0; 64]));
    let options = ComputeOptions { buffers: 1, subgroup_size: Some(8), ..Default::default() };
    let pipeline = gpu.compute_pipeline(&shaders::compile_with("debugging/workgroup.comp", &["-g"]), &options).unwrap();
    everywhere::name(&session, &pipeline);
    let dispatch =
        Dispatch { pipeline: &pipeline, buffers: &[&result], images: &[], push_constants: &[], workgroups: [2, 1, 1] };
    gpu.record(&[dispatch]).unwrap().run().unwrap();
    let report = |(file, line, text): (String, u32, String)| {
        let ((times, title), detail) =
            text.split_once(": ").and_then(|(it, detail)| Some((it.split_once(", ")?, detail))).unwrap();
        let detail = detail.replace('^', &format!("{file}:{}", line - 1)).replace("at .", &format!("at {file}:{line}"));
        format!("tachylite: {title} at {file}:{line}\n  {times} in {}\n  {detail}", STAGES[0].label())
    };
    let remarks = remarks("debugging/workgroup.comp", |_| true);
    assert_eq!(session.take_messages(), Vec::from_iter(remarks.into_iter().map(report)));
}

#[test]
fn checked_mode_reports_a_view_that_a_shader_mistakes() {
    if !is_rerun_with(&[CHECKED]) {
        return;
    }
    let (session, name) = (Session::new(), "debugging/views.comp");
    let image =
        Image::new(&session, image::describe(vk::Format::R8G8B8A8_UNORM, [1; 3], Usage::STORAGE | Usage::SAMPLED));
    let types = [Type::STORAGE_IMAGE, Type::COMBINED_IMAGE_SAMPLER];
    let bindings = [0, 1, 2, 3].map(|at| binding(at, types[at as usize / 2], 1));
    let layout = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings));
    let (set, view) = (session.set(layout), [image.view().sampler(image::sampler(&session, Default::default()))]);
    session.update(&bindings.map(|it| write(set, it.binding, it.descriptor_type).image_info(&view)));
    let shader = ImageShader::new(&session, name, &[0], layout);
    session.run(|commands| shader.dispatch(commands, Some(set), [1; 3]));
    let (messages, remarks) = (session.take_messages(), remarks(name, |_| true));
    assert_eq!(messages.len(), remarks.len(), "{messages:#?}");
    for (.., text) in remarks {
        let (title, detail) = text.split_once(": ").unwrap();
        assert!(messages.iter().any(|it| it.contains(title) && it.ends_with(detail)), "{text}: {messages:#?}");
    }
}

#[test]
fn correct_shaders_raise_no_report() {
    // Any report would fail the session.
    let tests = [
        "arithmetic::",
        "execution::",
        "memory::",
        "image_descriptors::a",
        "derivatives::",
        "rays::pipelines::",
        "stages::",
    ];
    // The last of these is too slow in checked mode, and the others go out of bounds on purpose.
    let skipped = ["::out_of_bounds", "::device_addresses", "::descriptor_memory::", "::emitted_strips"]
        .map(|name| ["--skip", name]);
    rerun(CHECKED, &[&tests, skipped.as_flattened()].concat());
}

#[test]
fn a_shader_of_any_stage_prints_in_every_mode() {
    is_rerun_with(&[CHECKED]);
    let mut session = Session::with_rays();
    let heard = session.gpu.listen(vk::DebugUtilsMessageSeverityFlagsEXT::INFO).unwrap();
    for stage in STAGES {
        let arguments = Arguments { far: 2, ..Default::default() };
        stage.run(&session, "print.glsl", &session.buffer(&[0]), &[arguments]).unwrap();
        let expected = [
            "plain",
            "0%  0.00 <0, 1, 4294967295> 0xfe",
            "-1%  0.25 <1, 1, 4294967295> 0xff",
            "2199023255552 7 1 0 \\x1b[2J %f\n",
        ];
        assert_eq!(heard.take(), expected, "{}", stage.suffix);
    }
}
