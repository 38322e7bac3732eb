//! Modules and arguments that are refused.

use crate::tools::{compile, source};
use tachylite::ir::Stage;
use tachylite::spirv;
use tachylite_compute::{Arg, Buffer, Module, Range, Settings};

#[test]
fn what_is_not_supported_is_named() {
    for (feature, cause) in [
        ("-DIMAGE", "capability ImageBasic is not supported"),
        ("-DPIPE", "capability Pipes is not supported"),
        ("-DENQUEUE", "capability DeviceEnqueue is not supported"),
        ("-DRECURSION", "the function is recursive"),
        ("-DIMPORT", "function \"elsewhere\" has no body"),
    ] {
        let module = Module::new(&compile(&source("refused.cl"), 64, &[feature])).unwrap();
        let message = module.kernel(Some("refused")).err().expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn vulkan_refuses_kernels() {
    let words = tachylite_harness::tools::to_words(&compile(&source("../saxpy.cl"), 64, &[]));
    let capabilities = spirv::Capabilities::vulkan();
    assert!(spirv::check(&words, &capabilities).unwrap_err().to_string().contains("capability Addresses"));
    assert!(!capabilities.contains(spirv::Capability::Kernel));
}

#[test]
fn wrong_arguments_are_shown_the_signature() {
    let mut kernel = Module::new(&compile(&source("../saxpy.cl"), 32, &[])).unwrap().kernel(None).unwrap();
    let mut refuse = |range: Range, first: Option<Arg>, bytes: usize| {
        let [mut x, mut y] = [bytes, 4].map(|bytes| Buffer::zeroed(bytes).unwrap());
        let arguments = [(&mut x).into(), (&mut y).into()];
        match first {
            Some(Arg::Value(ty, bytes)) => kernel.run(&range, [Arg::Value(ty, bytes)].into_iter().chain(arguments)),
            Some(_) => kernel.run(&range, [Arg::Local(4)].into_iter().chain(arguments)),
            None => kernel.run(&range, arguments),
        }
        .unwrap_err()
        .to_string()
    };
    for (first, bytes, cause) in [
        (None, 4, "the number of arguments is 2, but must be 3"),
        (Some(1.into()), 4, "argument 1 is an i32 value, which does not fit `f32`"),
        (Some([1f32, 2.0].into()), 4, "argument 1 is 2 f32 values (8 bytes), which does not fit `f32`"),
        (Some(Arg::Local(4)), 4, "argument 1 is 4 bytes of local memory, which does not fit `f32`"),
        (Some(1f32.into()), 1 << 30, "argument 2 has 1073741824 bytes, and 32-bit addresses leave it 402653184"),
    ] {
        assert_eq!(
            refuse(Range::new([1]), first, bytes),
            format!("{cause}\nthe kernel is saxpy(f32, global f32*, global f32*)")
        );
    }
    for (range, cause) in [
        (Range::new([]), "one to three axes"),
        (Range::new([4, 4]).local([2]), "the local size has 1 numbers, but the global size has 2"),
        (Range::new([4]).local([0]), "1 to 4096 work-items"),
        (Range::new([4, 4]).local([u32::MAX; 2]), "1 to 4096 work-items"),
    ] {
        let message = refuse(range, Some(1f32.into()), 4);
        assert!(message.contains(cause), "{message}");
    }
}

/// Damage gives an error or a kernel that compiles. In a debug build, the verifier sees each pass's output.
#[test]
fn damaged_modules_never_panic() {
    let (mut random, capabilities) = (fastrand::Rng::with_seed(3), spirv::OpenClKernel::capabilities());
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap());
    let mut accepted = 0;
    for (file, bits) in [("pointers.cl", 64), ("layout.cl", 32), ("groups.cl", 32), ("vectors.cl", 64)] {
        let original = tachylite_harness::tools::to_words(&compile(&source(file), bits, &[]));
        let entries = spirv::entry_points(&original).unwrap();
        for _ in 0..rounds {
            let mut words = original.clone();
            for _ in 0..3 {
                // An id of the same neighbourhood often makes sense.
                let at = random.usize(5..words.len() - 40);
                let other =
                    if random.bool() { words[at + random.usize(..40)] } else { words[at] ^ 1 << random.u32(..4) };
                words[at] = if (words[at] | other) >> 16 == 0 { other } else { words[at] };
            }
            let entry_point = &random.choice(&entries).unwrap().0;
            let options = spirv::Options {
                is_checked: false,
                entry_point,
                stage: Stage::Kernel,
                specialization: &[],
                capabilities: &capabilities,
                subgroup_size: 8,
            };
            if let Ok(shader) = spirv::translate(&words, &options) {
                tachylite::ir::verify(&shader, tachylite::ir::Level::Translated).unwrap_or_else(|why| panic!("{why}"));
                accepted += u32::from(tachylite::lower(shader, &Default::default(), &Default::default()).is_ok());
            }
        }
    }
    assert!(accepted > rounds / 4, "only {accepted} damaged modules got as far as the passes");
}

#[test]
fn settings_that_no_code_can_have_are_refused() {
    let usual = Settings::from_env().unwrap();
    for settings in [Settings { subgroup_size: 0, ..usual }, Settings { wave_lanes: Some(64), ..usual }] {
        let message = Module::with_settings(&[], settings).err().unwrap().to_string();
        assert!(message.contains("a subgroup or a wave cannot have"), "{message}");
    }
}
