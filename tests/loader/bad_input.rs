//! A bad module gives `VK_ERROR_UNKNOWN`, a null handle, and one message with the cause and the place.

use crate::everywhere::{Arguments, STAGES};
use crate::session::{STAGE, STORAGE, Session, binding};
use crate::settings::{CHILD, is_rerun_with};
use crate::shaders;
use ash::vk::{self, Handle};
use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::ptr::null;
use tachylite_harness::tools;

const HEADER_WORDS: usize = 5;
const OP_CAPABILITY: u32 = 17;
const OP_I_MUL: u32 = 132;

/// Tries to make a module and then a pipeline, and returns the message of the step that failed.
fn refusal(session: &Session, words: &[u32], name: &CStr) -> Option<String> {
    let set = session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding(0, STORAGE, 1)]));
    let (device, commands, layout) = (session.device.handle(), session.device.fp_v1_0(), session.layout(&[set]));
    let (mut module, mut pipeline) = (vk::ShaderModule::from_raw(1), vk::Pipeline::from_raw(1));
    // SAFETY: the driver promises to refuse any words. `ash` would hide the handles of a failed call.
    let (code, handle) = unsafe {
        match (commands.create_shader_module)(
            device,
            &vk::ShaderModuleCreateInfo::default().code(words),
            null(),
            &mut module,
        ) {
            vk::Result::SUCCESS => {
                let module = session.own(Ok(module), ash::Device::destroy_shader_module);
                let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module).name(name);
                let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
                let code =
                    (commands.create_compute_pipelines)(device, Default::default(), 1, &info, null(), &mut pipeline);
                (code, pipeline.as_raw())
            }
            code => (code, module.as_raw()),
        }
    };
    if code == vk::Result::SUCCESS {
        session.own(Ok(pipeline), ash::Device::destroy_pipeline);
        return None;
    }
    let mut messages = session.take_messages();
    assert_eq!((code, handle, messages.len()), (vk::Result::ERROR_UNKNOWN, 0, 1), "{messages:?}");
    messages.pop()
}

#[track_caller]
fn assert_refused(words: &[u32], name: &CStr, parts: &[&str]) {
    let message = refusal(&Session::new(), words, name).expect("the module was accepted");
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// A good module, and the offset of a multiplication in it.
fn good_module() -> (Vec<u32>, usize) {
    let words = shaders::compile("api/mark.comp");
    let mut starts = std::iter::successors(Some(HEADER_WORDS), |&at| Some(at + (words[at] >> 16) as usize));
    let at = starts.find(|&at| words[at] & 0xFFFF == OP_I_MUL).unwrap();
    (words, at)
}

#[test]
fn something_that_is_not_spirv() {
    assert_refused(&[0x4649_4C45; 8], c"main", &["magic", "word 0"]);
}

#[test]
fn a_module_that_ends_inside_an_instruction() {
    let (words, at) = good_module();
    assert_refused(&words[..at + 2], c"main", &["end", &format!("word {at}")]);
}

#[test]
fn an_operand_that_was_never_defined() {
    let (mut words, at) = good_module();
    words[at + 3] = 4321;
    assert_refused(&words, c"main", &["4321", "IMul", &format!("word {at}")]);
}

#[test]
fn a_missing_entry_point() {
    assert_refused(&good_module().0, c"absent", &["absent", "word"]);
}

#[test]
fn a_capability_that_is_not_offered_is_named() {
    for (number, name) in [(6, "Kernel"), (5010, "FragmentMaskAMD"), (5266, "MeshShadingNV")] {
        let (mut words, _) = good_module();
        words.splice(HEADER_WORDS..HEADER_WORDS, [2 << 16 | OP_CAPABILITY, number]);
        assert_refused(&words, c"main", &[name, "word 5"]);
    }
}

#[test]
fn a_damaged_module_compiles_or_is_refused_with_a_place() {
    let (session, (good, _), mut random) = (Session::new(), good_module(), fastrand::Rng::with_seed(2));
    let mut refused = 0;
    for _ in 0..500 {
        let (mut words, at) = (good.clone(), random.usize(..good.len()));
        words[at] = [random.u32(..64), words[at] ^ 1 << random.u32(..32), u32::MAX][random.usize(..3)];
        if let Some(message) = refusal(&session, &words, c"main") {
            assert!(message.contains("word ") || message.contains("limit"), "word {at} as {}: {message}", words[at]);
            refused += 1;
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

#[test]
fn a_message_names_the_command_the_pipeline_the_stage_and_the_saved_module() {
    if std::env::var_os(CHILD).is_none() {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("dump-{}", std::process::id()));
        is_rerun_with(&[&[("TACHYLITE_DUMP", folder.join("new").to_str().unwrap()), ("TACHYLITE_TIMEOUT", "0.3")]]);
        return fs::remove_dir_all(folder).unwrap();
    }
    let (session, folder) = (Session::with_rays(), PathBuf::from(std::env::var_os("TACHYLITE_DUMP").unwrap()));
    // Checks the text around the module's file, and gives that file's words.
    let saved = |message: &str, before: &str, after: &str| {
        let (file, rest) = message.strip_prefix(before).expect(message).split_at("0123456789abcdef.spv".len());
        assert!(rest.starts_with(after), "{message}");
        tools::to_words(&fs::read(folder.join(file)).unwrap())
    };
    let message = refusal(&session, &[7; 8], c"main").unwrap();
    assert_eq!(saved(&message, "tachylite: vkCreateShaderModule: module ", ": "), [7; 8]);

    let ((good, at), set) = (good_module(), [binding(0, STORAGE, 1)]);
    let bad = [&good[..at + 3], &[4321], &good[at + 4..]].concat();
    let layout = session.layout(&[session.set_layout(&vk::DescriptorSetLayoutCreateInfo::default().bindings(&set))]);
    let first = session.pipeline_info(&good, layout);
    let mut inline = vk::ShaderModuleCreateInfo::default().code(&bad);
    let mut name = vk::DebugUtilsObjectNameInfoEXT::default().object_name(c"blur");
    let second = first.stage(first.stage.module(vk::ShaderModule::null()).push_next(&mut inline).push_next(&mut name));
    // SAFETY: the driver promises to refuse any words.
    let created = unsafe { session.device.create_compute_pipelines(vk::PipelineCache::null(), &[first, second], None) };
    session.own(Ok(created.unwrap_err().0[0]), ash::Device::destroy_pipeline);
    let before = "tachylite: vkCreateComputePipelines: pCreateInfos[1]: compute shader \"main\" of module ";
    assert_eq!(saved(&session.take_messages().concat(), before, " (\"blur\"): "), bad);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);

    let fragment = STAGES.into_iter().find(|stage| stage.suffix == "frag").unwrap();
    fragment.run(&session, "endless.glsl", &session.buffer(&[0]), &[Arguments::default()]).unwrap_err();
    let before = format!("tachylite: the device is lost: {} (module ", fragment.label());
    assert_eq!(saved(&session.take_messages().concat(), &before, ") has run")[0], good[0]);
}
