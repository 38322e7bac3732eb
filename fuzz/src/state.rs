//! Random state of the kinds that the driver compiles into a shader.

use fastrand::Rng;
use std::array::from_fn;
use tachylite::Guards;
use tachylite::abi::heaps::{HeapIndex, HeapOffset, IndexBits, Location, Mapping, Source};
use tachylite::graphics::*;
use tachylite::image::{
    AddressMode, CompareOp, DescriptorState, Filter, Format, Reduction, Sampler, StaticState, View,
};
use tachylite::ir::ResourceKind;

pub fn any<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn maybe<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    random.bool().then(|| make(random))
}

fn format(random: &mut Rng, fits: impl Fn(Format) -> bool) -> Format {
    std::iter::repeat_with(|| any(random, Format::ALL)).find(|&format| fits(format)).expect("it has no end")
}

fn compare(random: &mut Rng) -> CompareOp {
    any(random, &[CompareOp::Never, CompareOp::Less, CompareOp::NotEqual, CompareOp::GreaterOrEqual, CompareOp::Always])
}

/// The static state of a random image and sampler, which need not match the shader's declaration.
pub fn static_state(random: &mut Rng) -> StaticState {
    use AddressMode::*;
    let view = View {
        base_layer: random.u32(..2),
        samples: any(random, &[1, 1, 1, 4]),
        levels: random.u32(1..3),
        ..View::packed(any(random, Format::ALL), [4; 3])
    };
    let [mag_filter, min_filter, mip_filter] = from_fn(|_| any(random, &[Filter::Nearest, Filter::Linear]));
    let mut state = DescriptorState::of_view(&view);
    state.set_sampler(&Sampler {
        mag_filter,
        min_filter,
        mip_filter,
        address: from_fn(|_| any(random, &[Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge])),
        max_anisotropy: any(random, &[1.0, 1.0, 8.0]),
        compare: compare(random),
        reduction: any(random, &[Reduction::Average, Reduction::Min]),
        unnormalized: random.u8(..4) == 0,
        non_seamless_cube_map: random.bool(),
        ..Sampler::default()
    });
    state.static_state()
}

pub fn guards(random: &mut Rng) -> Guards {
    Guards { sparse_writes: random.u8(..4) == 0, tails: random.u8(..4) == 0 }
}

/// A mapping of one binding, which need not suit its kind of resource.
pub fn heap_mapping(random: &mut Rng, set: u32, binding: u32) -> Mapping {
    let number = |random: &mut Rng| any(random, &[0, 0, 4, 8, 32, 64, 64, 252, 256, 1 << 31, u32::MAX]);
    let location = |random: &mut Rng| {
        let [a, b] = from_fn(|_| number(random));
        any(random, &[Location::Push(a), Location::Indirect(a, b), Location::Record(a), Location::Heap(a, b)])
    };
    let index = |random: &mut Rng| HeapIndex {
        location: location(random),
        is_per_element: random.bool(),
        bits: any(random, &[IndexBits::All, IndexBits::Image, IndexBits::Sampler]),
        stride: number(random),
    };
    let [offset, sampler_offset] =
        from_fn(|_| HeapOffset { base: number(random), array_stride: number(random), index: maybe(random, index) });
    let embedded_sampler = maybe(random, |_| Sampler::default().encode());
    let source = match random.u8(..4) {
        0 => Source::Data(location(random)),
        1 => Source::Address(location(random)),
        _ => Source::Descriptor { offset, sampler_offset, embedded_sampler },
    };
    Mapping { set, bindings: binding..binding.saturating_add(1), kinds: ResourceKind::ALL.into(), source }
}

pub fn attributes(random: &mut Rng) -> Vec<Attribute> {
    let attribute = |random: &mut Rng, location| Attribute {
        location,
        format: format(random, Format::is_vertex_format),
        per_instance: random.bool(),
    };
    [0, 1, 2, 3, 30].into_iter().filter_map(|location| maybe(random, |random| attribute(random, location))).collect()
}

pub fn formats(random: &mut Rng) -> Formats {
    let is_color = |format: Format| format.is_convertible() && format.info().depth.or(format.info().stencil).is_none();
    let mut formats = Formats {
        depth: maybe(random, |random| format(random, |it| it.info().depth == Some(it))),
        stencil: maybe(random, |random| format(random, |it| it.info().stencil == Some(it))),
        ..Formats::default()
    };
    for attachment in [0, random.usize(..MAX_COLOR_ATTACHMENTS)] {
        formats.colors[attachment] = Some(format(random, is_color));
    }
    formats
}

pub fn output(random: &mut Rng) -> OutputState {
    let equation = |random: &mut Rng| {
        let [source, destination] = from_fn(|_| any(random, BlendFactor::ALL));
        BlendEquation { source, destination, op: any(random, BlendOp::ALL) }
    };
    let face = |random: &mut Rng| {
        let [fail, depth_fail, pass] = from_fn(|_| any(random, StencilOp::ALL));
        StencilFace { compare: compare(random), fail, depth_fail, pass }
    };
    let advanced = |random: &mut Rng| AdvancedBlend {
        op: any(random, AdvancedBlendOp::ALL),
        source_is_premultiplied: random.bool(),
        destination_is_premultiplied: random.bool(),
        overlap: any(random, BlendOverlap::ALL),
    };
    OutputState {
        samples: any(random, &[1, 1, 1, 2, 4, 8]),
        sample_locations: maybe(random, |random| from_fn(|_| [random.u8(..16), random.u8(..16)])),
        sample_shading: random.bool(),
        alpha_to_coverage: random.bool(),
        alpha_to_one: random.bool(),
        depth_test: maybe(random, compare),
        depth_write: random.bool(),
        depth_bounds: random.bool(),
        stencil: maybe(random, |random| from_fn(|_| face(random))),
        logic_op: maybe(random, |random| any(random, LogicOp::ALL)).filter(|_| random.bool()),
        blends: from_fn(|_| Blend {
            equations: maybe(random, |random| from_fn(|_| equation(random))),
            advanced: maybe(random, advanced).filter(|_| random.u8(..4) == 0),
            write_mask: random.u8(..16) | any(random, &[0, 15]),
        }),
        locations: maybe(random, |random| ColorLocations(from_fn(|_| maybe(random, |it| it.u8(..2)))))
            .unwrap_or_default(),
        counts_samples: random.bool(),
    }
}
