//! What a shader before the rasteriser says about primitives: the ones that it takes and makes, the variables through
//! which it sees their vertices, and the outputs that transform feedback keeps.

use super::parse::{Parsed, Words};
use super::{Port, Slot};
use std::fmt;

named_enum! {
    /// What a geometry shader takes or emits strips of, or the domain that a tessellator divides.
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

/// The execution modes of a tessellation or geometry shader. Those that it does not state are absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PrimitiveModes {
    /// A geometry shader's input, or the tessellator's domain.
    pub takes: Option<PrimitiveKind>,
    /// A geometry shader's output.
    pub emits: Option<PrimitiveKind>,
    /// The vertices of the patch that the control stage makes, or the most that a geometry shader emits.
    pub output_vertices: Option<u32>,
    /// How often a geometry shader runs for each primitive.
    pub invocations: Option<u32>,
    /// How edges are divided.
    pub spacing: Option<Spacing>,
    /// How triangles wind.
    pub vertex_order: Option<VertexOrder>,
    /// Whether the tessellator makes a point of each vertex instead.
    pub point_mode: bool,
}

impl PrimitiveModes {
    /// The most vertices in a patch.
    pub const MAX_PATCH_VERTICES: u32 = 32;
    /// The most vertices that a geometry shader may declare.
    pub const MAX_EMITTED_VERTICES: u32 = 1024;
    /// The most invocations of a geometry shader for one primitive.
    pub const MAX_INVOCATIONS: u32 = 32;

    /// These modes, and those of the other tessellation stage where these are silent.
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
    /// What a [`Window`] shows.
    WindowKind {
        /// The inputs of each vertex of the patch or primitive.
        VertexInputs = "vertex_inputs",
        /// A control shader's outputs for each vertex of its patch.
        VertexOutputs = "vertex_outputs",
        /// A control shader's outputs for the whole patch.
        PatchOutputs = "patch_outputs",
    }
}

/// Inputs or outputs that belong to a primitive and not to one invocation, and so are never copied.
///
/// The front end gives each such variable a window. Lowering replaces the accesses to them, and leaves one window of
/// each kind, which has no variable and lays out the words that are in use.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Window {
    /// What it shows.
    pub kind: WindowKind,
    /// The private variable that stands for it: an array with an element for each vertex, unless it is of the patch.
    pub variable: Option<u64>,
    /// The words of one vertex, or of the patch.
    pub slots: Vec<Slot>,
}

/// An output word that transform feedback keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Capture {
    /// The word.
    pub slot: Slot,
    /// The stream whose vertices have it.
    pub stream: u8,
    /// The buffer that it goes to.
    pub buffer: u8,
    /// Its place among a vertex's bytes there.
    pub offset: u32,
    /// The bytes from one vertex to the next there.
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

/// All that a shader says about primitives.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Primitives {
    /// Its execution modes.
    pub modes: PrimitiveModes,
    /// Its windows.
    pub windows: Vec<Window>,
    /// What transform feedback keeps, if the shader has the `Xfb` mode.
    pub captures: Vec<Capture>,
}

impl Primitives {
    /// Once the shader is lowered, the words of a kind of window.
    pub fn window(&self, kind: WindowKind) -> &[Slot] {
        self.windows.iter().find(|window| window.kind == kind).map_or(&[], |window| &window.slots)
    }

    /// Reads a header line of the text form, if `first` starts one of ours.
    pub(super) fn read_line(&mut self, first: &str, words: &mut Words) -> Parsed<bool> {
        let modes = &mut self.modes;
        match first {
            "takes" => modes.takes = Some(words.expect("a primitive", PrimitiveKind::from_name)?),
            "emits" => modes.emits = Some(words.expect("a primitive", PrimitiveKind::from_name)?),
            "output_vertices" => modes.output_vertices = Some(words.number()?),
            "invocations" => modes.invocations = Some(words.number()?),
            "spacing" => modes.spacing = Some(words.expect("a spacing", Spacing::from_name)?),
            "vertex_order" => modes.vertex_order = Some(words.expect("an order", VertexOrder::from_name)?),
            "point_mode" => modes.point_mode = true,
            "window" => {
                let kind = words.expect("a kind of window", WindowKind::from_name)?;
                let (variable, mut slots) = (words.index('$').ok(), Vec::new());
                while let Some(port) = words.optional(Port::from_name) {
                    slots.push(Slot::new(port, words.number()?));
                }
                self.windows.push(Window { kind, variable, slots });
            }
            "capture" => self.captures.push(Capture {
                slot: Slot::new(words.expect("a port", Port::from_name)?, words.number()?),
                stream: field(words, "stream")?,
                buffer: field(words, "buffer")?,
                offset: field(words, "offset")?,
                stride: field(words, "stride")?,
            }),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn field<T: std::str::FromStr>(words: &mut Words, name: &str) -> Parsed<T> {
    words.expect(&format!("`{name}`"), |word| (word == name).then_some(()))?;
    words.number()
}

/// Header lines of the text form.
impl fmt::Display for Primitives {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn line(out: &mut fmt::Formatter, name: &str, value: Option<impl fmt::Display>) -> fmt::Result {
            value.map_or(Ok(()), |value| writeln!(out, "{name} {value}"))
        }
        line(out, "takes", self.modes.takes.map(PrimitiveKind::name))?;
        line(out, "emits", self.modes.emits.map(PrimitiveKind::name))?;
        line(out, "output_vertices", self.modes.output_vertices)?;
        line(out, "invocations", self.modes.invocations)?;
        line(out, "spacing", self.modes.spacing.map(Spacing::name))?;
        line(out, "vertex_order", self.modes.vertex_order.map(VertexOrder::name))?;
        out.write_str(if self.modes.point_mode { "point_mode\n" } else { "" })?;
        for Window { kind, variable, slots } in &self.windows {
            write!(out, "window {}", kind.name())?;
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
invocations 2
spacing fractional_odd
vertex_order clockwise
point_mode
window vertex_inputs $0 [position 0] [padding 0]
window patch_outputs [location 7]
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
