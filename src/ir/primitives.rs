//! What the pre-rasterisation stages declare about primitives: their execution modes, their per-vertex and per-patch
//! variables, and the outputs that transform feedback captures.

use super::parse::{Parsed, Tokens};
use super::{Port, Slot};
use std::fmt;

named_enum! {
    /// A geometry shader's input or output primitive, or a tessellation domain.
    #[expect(missing_docs, reason = "SPIR-V defines each")]
    PrimitiveKind {
        Points = "points",
        Lines = "lines",
        LinesWithAdjacency = "lines_with_adjacency",
        Triangles = "triangles",
        TrianglesWithAdjacency = "triangles_with_adjacency",
        Quads = "quads",
        Isolines = "isolines",
    }
}

named_enum! {
    /// How a tessellation level divides an edge.
    Spacing {
        /// Into a whole number of equal segments.
        Equal = "equal",
        /// Into an even number, of which two may be shorter.
        FractionalEven = "fractional_even",
        /// Into an odd number, of which two may be shorter.
        FractionalOdd = "fractional_odd",
    }
}

named_enum! {
    /// The winding of a tessellator's triangles, as the module states it. What that means depends on the pipeline's
    /// domain origin.
    VertexOrder {
        /// Clockwise.
        Clockwise = "clockwise",
        /// Counter-clockwise.
        CounterClockwise = "counter_clockwise",
    }
}

/// The execution modes of a tessellation, geometry or mesh shader. Modes that the module does not declare are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PrimitiveModes {
    /// A geometry shader's input, or the tessellator's domain.
    pub takes: Option<PrimitiveKind>,
    /// A geometry or mesh shader's output.
    pub emits: Option<PrimitiveKind>,
    /// The size of the control shader's output patch, or the maximum vertices of a geometry or mesh shader.
    pub output_vertices: Option<u32>,
    /// The maximum primitives of a mesh shader.
    pub output_primitives: Option<u32>,
    /// How often a geometry shader runs for each primitive.
    pub invocations: Option<u32>,
    /// How edges are divided.
    pub spacing: Option<Spacing>,
    /// How triangles wind.
    pub vertex_order: Option<VertexOrder>,
    /// Whether the tessellator generates points instead of lines or triangles.
    pub point_mode: bool,
}

impl PrimitiveModes {
    /// The maximum vertices in a patch.
    pub const MAX_PATCH_VERTICES: u32 = 32;
    /// The maximum vertices that a geometry shader may declare.
    pub const MAX_EMITTED_VERTICES: u32 = 1024;
    /// The maximum invocations of a geometry shader for one primitive.
    pub const MAX_INVOCATIONS: u32 = 32;
    /// The maximum vertices that a mesh shader may declare, and the maximum primitives.
    pub const MAX_MESH_OUTPUTS: u32 = 512;
    /// The maximum size of a task shader's payload, in bytes.
    pub const MAX_PAYLOAD_BYTES: u32 = 32 << 10;

    /// Merges the modes of the two tessellation stages, either of which may declare each. `self` wins.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            takes: self.takes.or(other.takes),
            output_vertices: self.output_vertices.or(other.output_vertices),
            spacing: self.spacing.or(other.spacing),
            vertex_order: self.vertex_order.or(other.vertex_order),
            point_mode: self.point_mode || other.point_mode,
            ..self
        }
    }
}

named_enum! {
    /// Which interface an [`ArrayedIo`] belongs to.
    ArrayedIoKind {
        /// The inputs of each vertex of the patch or primitive.
        VertexInputs = "vertex_inputs",
        /// A control or mesh shader's outputs for each vertex.
        VertexOutputs = "vertex_outputs",
        /// A control shader's outputs for the whole patch.
        PatchOutputs = "patch_outputs",
        /// A mesh shader's outputs for each primitive.
        PrimitiveOutputs = "primitive_outputs",
    }
}

/// Inputs or outputs that belong to a patch or primitive and not to one invocation. They are accessed in place, and
/// never copied to private memory.
///
/// The front end makes an entry for each such variable. `lower_arrayed_io` replaces the accesses to the variables, and
/// leaves one entry of each kind, which has no variable and lists the words that are in use.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct ArrayedIo {
    /// The interface.
    pub kind: ArrayedIoKind,
    /// The private variable that stands for it until lowering: an array, except for per-patch outputs.
    pub variable: Option<u64>,
    /// The words of one vertex or primitive, or of the patch.
    pub slots: Vec<Slot>,
}

/// An output word that transform feedback captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Capture {
    /// The output.
    pub slot: Slot,
    /// The vertex stream.
    pub stream: u8,
    /// `XfbBuffer`.
    pub buffer: u8,
    /// The byte offset within a vertex in the buffer.
    pub offset: u32,
    /// `XfbStride`.
    pub stride: u32,
}

impl Capture {
    /// How many streams there are.
    pub const STREAMS: usize = 4;
    /// How many buffers there are.
    pub const BUFFERS: usize = 4;
    /// The largest stride.
    pub const MAX_STRIDE: u32 = 2048;
}

/// Everything that a shader declares about primitives.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PrimitiveInfo {
    /// Its execution modes.
    pub modes: PrimitiveModes,
    /// Its per-vertex and per-patch variables.
    pub arrayed_io: Vec<ArrayedIo>,
    /// What transform feedback captures, if the shader has the `Xfb` mode.
    pub captures: Vec<Capture>,
}

impl PrimitiveInfo {
    /// The words in use in one interface. The shader must be lowered.
    pub fn arrayed_slots(&self, kind: ArrayedIoKind) -> &[Slot] {
        self.arrayed_io.iter().find(|io| io.kind == kind).map_or(&[], |io| &io.slots)
    }

    /// Parses a header line of the text form. Returns `false` if `first` is not a keyword of this type.
    pub(super) fn read_line(&mut self, first: &str, tokens: &mut Tokens) -> Parsed<bool> {
        let modes = &mut self.modes;
        match first {
            "takes" => modes.takes = Some(tokens.expect("a primitive", PrimitiveKind::from_name)?),
            "emits" => modes.emits = Some(tokens.expect("a primitive", PrimitiveKind::from_name)?),
            "output_vertices" => modes.output_vertices = Some(tokens.number()?),
            "output_primitives" => modes.output_primitives = Some(tokens.number()?),
            "invocations" => modes.invocations = Some(tokens.number()?),
            "spacing" => modes.spacing = Some(tokens.expect("a spacing", Spacing::from_name)?),
            "vertex_order" => modes.vertex_order = Some(tokens.expect("an order", VertexOrder::from_name)?),
            "point_mode" => modes.point_mode = true,
            "arrayed_io" => {
                let kind = tokens.expect("a kind of arrayed I/O", ArrayedIoKind::from_name)?;
                let (variable, mut slots) = (tokens.index('$').ok(), Vec::new());
                while let Some(port) = tokens.optional(Port::from_name) {
                    slots.push(Slot::new(port, tokens.number()?));
                }
                self.arrayed_io.push(ArrayedIo { kind, variable, slots });
            }
            "capture" => self.captures.push(Capture {
                slot: Slot::new(tokens.expect("a port", Port::from_name)?, tokens.number()?),
                stream: field(tokens, "stream")?,
                buffer: field(tokens, "buffer")?,
                offset: field(tokens, "offset")?,
                stride: field(tokens, "stride")?,
            }),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn field<T: std::str::FromStr>(tokens: &mut Tokens, name: &str) -> Parsed<T> {
    tokens.expect(&format!("`{name}`"), |word| (word == name).then_some(()))?;
    tokens.number()
}

/// Header lines of the text form.
impl fmt::Display for PrimitiveInfo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn line(out: &mut fmt::Formatter, name: &str, value: Option<impl fmt::Display>) -> fmt::Result {
            value.map_or(Ok(()), |value| writeln!(out, "{name} {value}"))
        }
        line(out, "takes", self.modes.takes.map(PrimitiveKind::name))?;
        line(out, "emits", self.modes.emits.map(PrimitiveKind::name))?;
        line(out, "output_vertices", self.modes.output_vertices)?;
        line(out, "output_primitives", self.modes.output_primitives)?;
        line(out, "invocations", self.modes.invocations)?;
        line(out, "spacing", self.modes.spacing.map(Spacing::name))?;
        line(out, "vertex_order", self.modes.vertex_order.map(VertexOrder::name))?;
        out.write_str(if self.modes.point_mode { "point_mode\n" } else { "" })?;
        for ArrayedIo { kind, variable, slots } in &self.arrayed_io {
            write!(out, "arrayed_io {}", kind.name())?;
            variable.map_or(Ok(()), |variable| write!(out, " ${variable}"))?;
            slots.iter().try_for_each(|slot| write!(out, " [{} {}]", slot.port.name(), slot.index))?;
            writeln!(out)?;
        }
        self.captures.iter().try_for_each(|Capture { slot: Slot { port, index }, stream, buffer, offset, stride }| {
            let port = port.name();
            writeln!(out, "capture [{port} {index}] stream={stream} buffer={buffer} offset={offset} stride={stride}")
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_header_round_trips() {
        let text = r#"shader "main" geometry
takes lines_with_adjacency
emits triangles
output_vertices 4
output_primitives 3
invocations 2
spacing fractional_odd
vertex_order clockwise
point_mode
arrayed_io vertex_inputs $0 [position 0] [padding 0]
arrayed_io patch_outputs [location 7]
capture [location 1] stream=1 buffer=2 offset=4 stride=16
var $0 private 32
fn @0
  %0: f32 = vertex_input 1, 0
  output [location 1] %0
  emit_vertex [1]
  return
"#;
        assert_eq!(text.parse::<crate::ir::Shader>().unwrap().to_string(), text);
    }
}
