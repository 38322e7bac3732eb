//! A shader that does not end loses its device, and no more than that.

use crate::session::Session;
use crate::settings::is_rerun_with;
use crate::shaders::compile_part;
use ash::vk::{self, ShaderStageFlags as Stages};
use tachylite_harness::{Dispatch, Draw, Error, Kernel, KernelOptions, RayOptions, Record};

/// Runs a pipeline whose `stage` goes on for as long as `go` is zero.
fn run(session: &Session, stage: &str, go: u32) -> Result<(), Error> {
    let module = |stage, choice| compile_part("api/endless.glsl", stage, choice);
    let (gpu, endless, word) = (&session.gpu, module(stage, stage), session.buffer(&[go]));
    let name = |kernel: &Kernel| {
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(kernel.raw()).object_name(c"spin\x1b[2J");
        // SAFETY: valid usage.
        unsafe { ash::ext::debug_utils::Device::new(gpu.instance(), gpu.device()).set_debug_utils_object_name(&info) }
            .unwrap();
    };
    let (target, buffers) = (gpu.target([8, 8], false)?, &[&word]);
    let kernel = match stage {
        "comp" => gpu.kernel(&endless, &KernelOptions { buffers: 1, ..Default::default() }),
        "vert" => target.kernel(&[(Stages::VERTEX, &endless)], 3, 1),
        "frag" => target.kernel(&[(Stages::VERTEX, &module("vert", "cover")), (Stages::FRAGMENT, &endless)], 3, 1),
        _ => {
            let shaders = [(Stages::RAYGEN_KHR, &module("rgen", "rgen")[..]), (Stages::CALLABLE_KHR, &endless)];
            let [generation, callable] = [0, 1].map(|at| [Record { shaders: &shaders[at..=at], data: &[] }]);
            gpu.ray_kernel(&RayOptions { tables: [&generation, &[], &[], &callable], recursion: 0, buffers: 1 })
        }
    }?;
    name(&kernel);
    if let "vert" | "frag" = stage {
        gpu.record_pass(
            &target,
            &[Draw { kernel: &kernel, buffers, push_constants: &[], indices: None, counts: [3, 1] }],
        )?
        .run()
    } else {
        gpu.record(&[Dispatch { kernel: &kernel, buffers, images: &[], push_constants: &[], workgroups: [9; 3] }])?
            .run()
    }
}

fn fault_description(session: &Session) -> String {
    // SAFETY: valid usage.
    unsafe {
        let load = |name: &std::ffi::CStr| {
            std::mem::transmute(session.gpu.instance().get_device_proc_addr(session.device.handle(), name.as_ptr()))
        };
        let (mut counts, mut info) = (vk::DeviceFaultCountsEXT::default(), vk::DeviceFaultInfoEXT::default());
        (ash::ext::device_fault::DeviceFn::load(load).get_device_fault_info_ext)(
            session.device.handle(),
            &mut counts,
            &mut info,
        )
        .result()
        .unwrap();
        info.description_as_c_str().unwrap().to_string_lossy().into()
    }
}

#[test]
fn an_endless_shader_loses_the_device_and_is_named() {
    if !is_rerun_with(&[
        &[("TACHYLITE_TIMEOUT", "0.3")],
        &[("TACHYLITE_TIMEOUT", "0.3"), ("TACHYLITE_BACKEND", "interpreter")],
    ]) {
        return;
    }
    for (suffix, stage) in [("comp", "compute"), ("vert", "vertex"), ("frag", "fragment"), ("rcall", "callable")] {
        let session = Session::with_rays();
        assert_eq!(run(&session, suffix, 0).unwrap_err().code, vk::Result::ERROR_DEVICE_LOST);
        let cause = format!(
            r#"{stage} shader "main" of pipeline "spin\u{{1b}}[2J" has run for 0.3 s without ending (TACHYLITE_TIMEOUT)"#
        );
        assert_eq!(session.take_messages(), [format!("tachylite: the device is lost: {cause}")]);
        assert_eq!(fault_description(&session), cause);
    }
    run(&Session::with_rays(), "comp", 1).unwrap();
}
