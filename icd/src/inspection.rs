//! Compiles one shader and keeps every intermediate form, for `tachylite compile` and pipeline executable properties.

use iced_x86::{Decoder, DecoderOptions, FastFormatter};
use std::fmt::Write;
use tachylite::{Architecture, LimitError, Options, abi, backend, ir, wave};

/// A shader at each stage of its compilation.
pub struct Inspection {
    /// As the front end translated it.
    pub translated: ir::Shader,
    /// After the passes.
    pub lowered: ir::Shader,
    /// As wave code.
    pub wave: wave::Wave,
    /// As machine code.
    pub code: backend::Code,
}

/// A number that describes a compiled shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistic {
    /// A short name.
    pub name: &'static str,
    /// What it counts.
    pub description: &'static str,
    /// The count.
    pub value: u64,
}

impl Inspection {
    /// Whether a shader of this stage can be compiled alone. The code of a graphics stage depends on each draw's state.
    pub fn supports_stage(stage: ir::Stage) -> bool {
        !stage.is_graphics()
    }

    /// Compiles `translated`, and keeps every stage.
    ///
    /// # Panics
    /// If [`Self::supports_stage`] is false for the shader's stage.
    pub fn new(translated: ir::Shader, layout: &abi::Layout, options: &Options) -> Result<Self, LimitError> {
        assert!(
            Self::supports_stage(translated.stage),
            "a {} shader cannot be compiled alone",
            translated.stage.name()
        );
        let lowered = tachylite::lower(translated.clone(), layout, options)?;
        let wave = tachylite::widen(&lowered, options);
        let code = backend::compile(&wave);
        Ok(Self { translated, lowered, wave, code })
    }

    /// The machine code, each instruction after its offset. That of x86 is in Intel syntax.
    pub fn assembly(&self) -> String {
        let code = &self.code.bytes[..self.code.text_len];
        match self.wave.target.architecture() {
            Architecture::X86 => x86_assembly(code),
            Architecture::Aarch64 => aarch64_assembly(code),
        }
    }

    /// The sizes and counts that explain a shader's speed.
    pub fn statistics(&self) -> impl Iterator<Item = Statistic> + use<> {
        let Self { lowered, wave, code, .. } = self;
        [
            ("Invocations", "Invocations in a workgroup", lowered.invocations().into()),
            ("Wave lanes", "Invocations that run together in vector registers", wave.lanes.into()),
            ("Instructions", "Machine instructions", code.instructions.into()),
            ("Spills", "Values moved from registers to the frame", code.spills.into()),
            ("Code bytes", "The size of the instructions", code.text_len as u64),
            ("Data bytes", "The size of the constants that follow them", (code.bytes.len() - code.text_len) as u64),
            ("Workgroup bytes", "The size of workgroup memory", lowered.workgroup_bytes.into()),
            ("Private bytes", "One invocation's variables that stayed in memory", lowered.private_bytes.into()),
            (
                "Frame bytes",
                "All the memory that a worker needs to run a workgroup",
                (code.frame_bytes + code.private_bytes) as u64,
            ),
        ]
        .into_iter()
        .map(|(name, description, value)| Statistic { name, description, value })
    }
}

fn x86_assembly(code: &[u8]) -> String {
    let mut formatter = FastFormatter::new();
    let style = formatter.options_mut();
    style.set_space_after_operand_separator(true);
    style.set_use_hex_prefix(true);
    style.set_uppercase_hex(false);
    let mut text = String::new();
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        // Writing to a string cannot fail.
        let _ = write!(text, "{:6x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text.push('\n');
    }
    text
}

fn aarch64_assembly(code: &[u8]) -> String {
    use yaxpeax_arch::{Decoder as _, U8Reader};
    let line = |(offset, word): (usize, &[u8])| {
        let decoded = yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(word));
        format!("{offset:6x}  {}\n", decoded.map_or("(bad)".into(), |instruction| instruction.to_string()))
    };
    (0..).step_by(4).zip(code.chunks(4)).map(line).collect()
}
