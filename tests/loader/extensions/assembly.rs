//! Assembles small compute shaders with instructions that are newer than CI's `spirv-as`.

use tachylite_harness::tools;

/// The opcodes and enumerants that it lacks, and the storage classes, which it cannot name in those instructions.
const NUMBERS: &[(&str, u32)] = &[
    ("OpTypeUntypedPointerKHR", 4417),
    ("OpUntypedVariableKHR", 4418),
    ("OpUntypedAccessChainKHR", 4419),
    ("OpUntypedPtrAccessChainKHR", 4423),
    ("OpUntypedArrayLengthKHR", 4425),
    ("OpExtInstWithForwardRefsKHR", 4433),
    ("OpConstantCompositeReplicateEXT", 4461),
    ("OpSpecConstantCompositeReplicateEXT", 4462),
    ("OpCompositeConstructReplicateEXT", 4463),
    ("UntypedPointersKHR", 4473),
    ("ReplicatedCompositesEXT", 6024),
    ("FPFastMathDefault", 6028),
    ("FloatControls2", 6029),
    ("Workgroup", 4),
    ("StorageBuffer", 12),
];

fn number(name: &str) -> Option<u32> {
    NUMBERS.iter().find(|&&(known, _)| known == name).map(|&(_, number)| number)
}

/// A line with the names in [`NUMBERS`] replaced by the assembler's raw words.
fn with_raw_words(line: &str) -> String {
    let raw = |token: &str| number(token).map_or(token.to_owned(), |number| format!("!{number}"));
    let tokens: Vec<&str> = line.split_whitespace().collect();
    let [result, "=", name, ref operands @ ..] = tokens[..] else {
        return Vec::from_iter(tokens.into_iter().map(raw)).join(" ");
    };
    let Some(opcode) = number(name) else { return line.to_owned() };
    let mut words = Vec::from_iter(operands.iter().copied().map(raw));
    words.insert(usize::from(!name.starts_with("OpType")), result.to_owned());
    // `OpNoLine` takes no operands, so the raw words cannot be mistaken for those of the instruction before.
    format!("OpNoLine !{} {}", (words.len() as u32 + 1) << 16 | opcode, words.join(" "))
}

/// The parts of a module of one invocation, in their order there. `%buffer` is the words at binding 0, `%w0` to `%w7`
/// point to the first of them, and `%c0` to `%c7` are small constants.
#[derive(Default)]
pub struct Module<'a> {
    /// Capabilities, extensions and imports.
    pub header: &'a str,
    /// The global variables other than `%buffer`.
    pub interface: &'a str,
    /// Execution modes, strings and decorations.
    pub annotations: &'a str,
    pub declarations: &'a str,
    pub body: &'a str,
}

impl Module<'_> {
    pub fn assemble(&self) -> Vec<u32> {
        let Self { header, interface, annotations, declarations, body } = self;
        let constants: String = (0..8).map(|n| format!("%c{n} = OpConstant %uint {n}\n")).collect();
        let words: String = (0..8).map(|n| format!("%w{n} = OpAccessChain %word %buffer %c0 %c{n}\n")).collect();
        let text = format!(
            r#"OpCapability Shader
            {header}
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main "main" %buffer {interface}
            OpExecutionMode %main LocalSize 1 1 1
            {annotations}
            OpDecorate %Words ArrayStride 4
            OpDecorate %Block Block
            OpMemberDecorate %Block 0 Offset 0
            OpDecorate %buffer DescriptorSet 0
            OpDecorate %buffer Binding 0
            %void = OpTypeVoid
            %procedure = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %Words = OpTypeRuntimeArray %uint
            %Block = OpTypeStruct %Words
            %block = OpTypePointer StorageBuffer %Block
            %word = OpTypePointer StorageBuffer %uint
            %buffer = OpVariable %block StorageBuffer
            {constants}
            {declarations}
            %main = OpFunction %void None %procedure
            %entry = OpLabel
            {words}
            {body}
            OpReturn
            OpFunctionEnd"#
        );
        let text = Vec::from_iter(text.lines().map(with_raw_words)).join("\n");
        tools::assemble_text(&text, "1.5").unwrap_or_else(|why| panic!("{why}"))
    }
}
