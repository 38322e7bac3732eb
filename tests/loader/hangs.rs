//! A shader that never ends causes device loss, and no other harm.

use crate::everywhere::{Arguments, STAGES, TestStage};
use crate::session::Session;
use crate::settings::is_rerun_with;
use ash::vk;
use tachylite_harness::Error;

/// Runs a pipeline whose shader for `stage` loops for as long as `go` is zero.
fn run(session: &Session, stage: TestStage, go: u32) -> Result<(), Error> {
    stage.run(session, "endless.glsl", &session.buffer(&[go]), &[Arguments::default()])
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
    const TIMEOUT: (&str, &str) = ("TACHYLITE_TIMEOUT", "0.3");
    if !is_rerun_with(&[&[TIMEOUT], &[TIMEOUT, ("TACHYLITE_CHECK", "1")]]) {
        return;
    }
    for stage in STAGES {
        let session = Session::with_rays();
        assert_eq!(run(&session, stage, 0).unwrap_err().code, vk::Result::ERROR_DEVICE_LOST);
        let cause = format!("{} has run for 0.3 s without ending (TACHYLITE_TIMEOUT)", stage.label());
        let mut messages = session.take_messages();
        // One invocation waits alone at the compute shader's barrier, and checked mode says so afterwards.
        let report = messages.pop_if(|last| last.starts_with("tachylite: barrier that not all invocations reach"));
        assert_eq!(report.is_some(), stage.suffix == "comp" && std::env::var_os("TACHYLITE_CHECK").is_some());
        assert_eq!(messages, [format!("tachylite: the device is lost: {cause}")]);
        assert_eq!(fault_description(&session), cause);
    }
    run(&Session::with_rays(), STAGES[0], 1).unwrap();
}
