//! The input geometry of an acceleration structure build, and the reading of its primitives.

use super::aabb::Aabb;
use crate::bvh::layout::{Bvh, BvhHeader, GeometryType, from_halves};
use crate::bvh::{Fault, apply};
use crate::memory::span::ByteSpan;
use crate::memory::tables::AddressMap;
use bytemuck::{Pod, Zeroable};
use tachylite::abi::rays::{Instance, Transform};
use tachylite::image::{Format, Numeric};

/// One geometry of a build. Addresses are device addresses, and what lies outside their buffers reads as zeros.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Where its primitives are.
    pub primitives: GeometryData,
    /// Which of them are used.
    pub range: BuildRange,
    /// Whether its hits skip the any-hit shader.
    pub is_opaque: bool,
}

/// An array of primitives.
#[derive(Clone, Copy, Debug)]
pub enum GeometryData {
    /// A list of triangles.
    Triangles(Triangles),
    /// Axis-aligned boxes, each a minimum and a maximum corner.
    Boxes {
        /// The address of the first box.
        address: u64,
        /// The bytes from one to the next.
        stride: u32,
    },
    /// Vulkan's instance records.
    Instances {
        /// The address of the first record, or of the first pointer to one.
        address: u64,
        /// Whether the array holds addresses.
        are_pointers: bool,
    },
}

/// A list of triangles.
#[derive(Clone, Copy, Debug)]
pub struct Triangles {
    /// The address of the first vertex.
    pub vertices: u64,
    /// The bytes from one to the next.
    pub stride: u32,
    /// A format for which [`is_vertex_format`] holds.
    pub format: Format,
    /// The address of the first index.
    pub indices: u64,
    /// The size of an index; zero if there are none.
    pub index_bytes: u8,
    /// The address of a matrix that is applied to the vertices, or zero.
    pub transform: u64,
}

/// `VkAccelerationStructureBuildRangeInfoKHR`, in the layout that an indirect build reads.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct BuildRange {
    /// How many primitives there are.
    pub count: u32,
    /// The byte offset into the indices if there are any, and otherwise into the vertices, boxes or instances.
    pub offset: u32,
    /// Added to each vertex's number.
    pub first_vertex: u32,
    /// Added to the address of the matrix.
    pub transform_offset: u32,
}

/// Whether triangles can have vertices of this format.
pub fn is_vertex_format(format: Format) -> bool {
    let info = format.info();
    let is_known = match info.numeric {
        Numeric::Sfloat => info.channels[0].bits <= 32,
        numeric => matches!(numeric, Numeric::Unorm | Numeric::Snorm),
    };
    is_known && format.is_vertex_format() && info.channels[1].bits >= 8
}

/// `VkAccelerationStructureInstanceKHR`
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct InstanceRecord {
    transform: Transform,
    custom_index_and_mask: u32,
    record_offset_and_flags: u32,
    structure: [u32; 2],
}

/// A geometry whose device addresses have been resolved to host memory.
pub(super) enum GeometrySource<'a> {
    Triangles(TriangleSource<'a>),
    Boxes { corners: ByteSpan<'a>, stride: usize },
    Instances { records: ByteSpan<'a>, are_pointers: bool, addresses: AddressMap<'a> },
}

pub(super) struct TriangleSource<'a> {
    vertices: ByteSpan<'a>,
    indices: ByteSpan<'a>,
    layout: Triangles,
    transform: Option<Transform>,
}

/// An active primitive, as read from a geometry.
pub(super) enum BuildPrimitive {
    Triangle([[f32; 3]; 3]),
    Box,
    Instance(Instance),
}

impl Geometry {
    /// The type of its primitives.
    pub(super) fn geometry_type(&self) -> GeometryType {
        match self.primitives {
            GeometryData::Triangles(_) => GeometryType::Triangles,
            GeometryData::Boxes { .. } => GeometryType::Boxes,
            GeometryData::Instances { .. } => GeometryType::Instances,
        }
    }

    pub(super) fn source<'a>(&self, addresses: AddressMap<'a>) -> GeometrySource<'a> {
        // An address may lie before its buffer until the range's offsets have been added.
        let past = |address: u64, bytes: u64| addresses.span(address.wrapping_add(bytes));
        let start = |address| past(address, self.range.offset.into());
        match self.primitives {
            GeometryData::Triangles(layout) => {
                let offset = if layout.index_bytes == 0 { self.range.offset } else { 0 };
                let skipped = u64::from(offset) + u64::from(self.range.first_vertex) * u64::from(layout.stride);
                let matrix = || past(layout.transform, self.range.transform_offset.into()).get_or_zero(0);
                GeometrySource::Triangles(TriangleSource {
                    vertices: past(layout.vertices, skipped),
                    indices: start(layout.indices),
                    layout,
                    transform: (layout.transform != 0).then(matrix),
                })
            }
            GeometryData::Boxes { address, stride } => {
                GeometrySource::Boxes { corners: start(address), stride: stride as usize }
            }
            GeometryData::Instances { address, are_pointers } => {
                GeometrySource::Instances { records: start(address), are_pointers, addresses }
            }
        }
    }
}

impl GeometrySource<'_> {
    /// A primitive and its bounds, or `None` if it is inactive or not finite.
    #[inline(always)]
    pub fn primitive(&self, index: u32) -> Result<Option<(BuildPrimitive, Aabb)>, Fault> {
        let at = index as usize;
        Ok(match *self {
            Self::Triangles(ref mesh) => {
                let vertices = [mesh.vertex(3 * at), mesh.vertex(3 * at + 1), mesh.vertex(3 * at + 2)];
                Aabb::around(vertices).map(|bounds| (BuildPrimitive::Triangle(vertices), bounds))
            }
            Self::Boxes { corners, stride } => {
                let corners: [[f32; 3]; 2] = corners.get_or_zero(at * stride);
                Aabb::around(corners.map(finite)).map(|bounds| (BuildPrimitive::Box, bounds))
            }
            Self::Instances { records, are_pointers, addresses } => {
                let record = if are_pointers {
                    addresses.span(records.get_or_zero(at * size_of::<u64>()))
                } else {
                    records.skip(at * size_of::<InstanceRecord>())
                };
                instance(record.get_or_zero(0), index, addresses)?
            }
        })
    }
}

/// Brings infinities within range. A NaN stays.
fn finite(point: [f32; 3]) -> [f32; 3] {
    point.map(|coordinate| coordinate.clamp(f32::MIN, f32::MAX))
}

impl TriangleSource<'_> {
    #[inline(always)]
    fn vertex(&self, corner: usize) -> [f32; 3] {
        let index = match self.layout.index_bytes {
            0 => corner,
            2 => self.indices.get_or_zero::<u16>(2 * corner).into(),
            _ => self.indices.get_or_zero::<u32>(4 * corner) as usize,
        };
        let bytes = self.vertices.skip(index.saturating_mul(self.layout.stride as usize));
        let point = match self.layout.format {
            Format::R32G32B32_SFLOAT => bytes.get_or_zero(0),
            format => decode(bytes, format),
        };
        if let Some(transform) = &self.transform { apply(transform, point) } else { point }
    }
}

#[inline(never)]
fn decode(bytes: ByteSpan, format: Format) -> [f32; 3] {
    let info = format.info();
    let vertex =
        (0..info.block_bytes as usize).rfold(0, |bits, at| bits << 8 | u128::from(bytes.get_or_zero::<u8>(at)));
    [0, 1, 2].map(|axis| info.channels[axis]).map(|channel| {
        if channel.bits == 0 {
            return 0.0;
        }
        let (unused, bits) = (32 - u32::from(channel.bits), (vertex >> channel.offset) as u32);
        let max = u32::MAX >> unused;
        match info.numeric {
            Numeric::Unorm => (bits & max) as f32 / max as f32,
            Numeric::Snorm => (((bits << unused) as i32 >> unused) as f32 / (max / 2) as f32).max(-1.0),
            _ if channel.bits == 16 => half::f16::from_bits(bits as u16).to_f32(),
            _ => f32::from_bits(bits),
        }
    })
}

#[inline(never)]
fn instance(
    record: InstanceRecord,
    index: u32,
    addresses: AddressMap,
) -> Result<Option<(BuildPrimitive, Aabb)>, Fault> {
    const LOW_24: u32 = (1 << 24) - 1;
    let InstanceRecord { transform, custom_index_and_mask, record_offset_and_flags, structure } = record;
    let address = from_halves(structure);
    if address == 0 {
        return Ok(None);
    }
    let sides = Bvh::bottom_level(addresses.span(address), address)?.bytes.get_or_zero::<BvhHeader>(0).bounds;
    // An instance of an empty structure is a point, which an update may grow.
    let sides = if sides[0][0] <= sides[1][0] { sides.map(finite) } else { [[0.0; 3]; 2] };
    let corner = |number: usize| finite(apply(&transform, std::array::from_fn(|axis| sides[number >> axis & 1][axis])));
    let instance = Instance {
        structure,
        mask: custom_index_and_mask >> 24,
        flags: record_offset_and_flags >> 24,
        world_to_object: inverse(&transform),
        object_to_world: transform,
        index,
        custom_index: custom_index_and_mask & LOW_24,
        record_offset: record_offset_and_flags & LOW_24,
    };
    Ok(Aabb::around::<8>(std::array::from_fn(corner)).map(|bounds| (BuildPrimitive::Instance(instance), bounds)))
}

/// The inverse of an affine transform. A singular one gives zeros, so that no ray hits the instance.
fn inverse(transform: &Transform) -> Transform {
    let m = transform.map(|row| row.map(f64::from));
    let cofactor = |row: usize, column: usize| {
        let ([a, b], [c, d]) = ([1, 2].map(|step| (row + step) % 3), [1, 2].map(|step| (column + step) % 3));
        m[a][c] * m[b][d] - m[a][d] * m[b][c]
    };
    let determinant: f64 = (0..3).map(|column| m[0][column] * cofactor(0, column)).sum();
    let inverse = [0, 1, 2].map(|row| {
        let [x, y, z] = [0, 1, 2].map(|column| cofactor(column, row) / determinant);
        [x, y, z, -(x * m[0][3] + y * m[1][3] + z * m[2][3])].map(|element| element as f32 + 0.0)
    });
    if inverse.as_flattened().iter().all(|element| element.is_finite()) { inverse } else { Transform::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tachylite::abi::{self, allocation_address as address};

    /// The first primitive, where allocation `n` is buffer `n - 1`.
    fn first(primitives: GeometryData, range: BuildRange, buffers: &[&[u8]]) -> Option<Aabb> {
        let records = buffers.iter().map(|it| abi::Buffer { base: it.as_ptr() as u64, size: it.len() as u64 });
        let records: Vec<_> =
            [abi::Buffer::default()].into_iter().chain(records).chain([abi::Buffer::default()]).collect();
        let tables = [crate::table_of(&records); abi::TABLE_COUNT];
        // SAFETY: the records are those of the buffers, which are only read.
        let source = Geometry { primitives, range, is_opaque: true }.source(unsafe { AddressMap::new(&tables) });
        source.primitive(0).unwrap().map(|(_, bounds)| bounds)
    }

    const LIST: Triangles = Triangles {
        vertices: address(1),
        stride: 0,
        format: Format::R32G32B32_SFLOAT,
        indices: 0,
        index_bytes: 0,
        transform: 0,
    };

    #[test]
    fn each_vertex_format_is_decoded() {
        for (format, words, expected) in [
            (Format::R32G32_SFLOAT, [1.5f32.to_bits(), (-2f32).to_bits()], [1.5, -2.0, 0.0]),
            (Format::R16G16_SFLOAT, [0xc000_3e00, 0x3c00], [1.5, -2.0, 0.0]),
            (Format::R16G16B16A16_SFLOAT, [0xc000_3e00, 0x7e00_3c00], [1.5, -2.0, 1.0]),
            (Format::R16G16_SNORM, [0x8000_7fff, 1], [1.0, -1.0, 0.0]),
            (Format::R16G16B16A16_SNORM, [0x8001_0000, 0x4000], [0.0, -1.0, 16384.0 / 32767.0]),
            (Format::R8G8B8A8_UNORM, [0x0033_00ff, 0], [1.0, 0.0, 0.2]),
            (Format::A2B10G10R10_UNORM_PACK32, [0x3ff << 20, 0], [0.0, 0.0, 1.0]),
        ] {
            assert!(is_vertex_format(format));
            let bounds = first(
                GeometryData::Triangles(Triangles { format, ..LIST }),
                BuildRange::default(),
                &[bytemuck::bytes_of(&words)],
            );
            assert_eq!(bounds.unwrap().corners(), [expected; 2], "{format:?}");
        }
    }

    #[test]
    fn a_range_moves_the_indices_the_vertices_and_the_matrix() {
        let vertices: Vec<[f32; 4]> = (0..9).map(|at| [at as f32, 1.0, 0.0, f32::NAN]).collect();
        let matrices: [Transform; 2] =
            [Transform::default(), [[2.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 7.0], [0.0, 1.0, 0.0, 0.0]]];
        let buffers =
            [bytemuck::cast_slice(&vertices), bytemuck::bytes_of(&[8u16, 1, 5, 2]), bytemuck::bytes_of(&matrices)];
        let indexed = Triangles { stride: 16, indices: address(2), index_bytes: 2, transform: address(3), ..LIST };
        let range = BuildRange { count: 1, offset: 2, first_vertex: 3, transform_offset: 48 };
        let corners = |list, range| first(GeometryData::Triangles(list), range, &buffers).unwrap().corners();
        assert_eq!(corners(indexed, range), [[8.0, 8.0, 1.0], [16.0, 8.0, 1.0]]);
        assert_eq!(
            corners(Triangles { stride: 16, ..LIST }, BuildRange { offset: 16, ..range }),
            [[4.0, 1.0, 0.0], [6.0, 1.0, 0.0]]
        );
        let [vertices, indices, transform] = [1, 2, 3].map(|buffer| address(buffer) - 64);
        let early = Triangles { vertices, indices, transform, ..indexed };
        let range = BuildRange { count: 1, offset: 66, first_vertex: 7, transform_offset: 112 };
        assert_eq!(corners(early, range), [[8.0, 8.0, 1.0], [16.0, 8.0, 1.0]]);
    }

    #[test]
    fn instances_may_be_reached_through_pointers() {
        let mut header = BvhHeader::new(GeometryType::Boxes, size_of::<BvhHeader>() as u32, 0, 0);
        header.bounds = [[0.0; 3], [1.0; 3]];
        let transform = [[1.0, 0.0, 0.0, 5.0], [0.0, -2.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
        let records = [
            InstanceRecord::zeroed(),
            InstanceRecord { transform, structure: crate::bvh::layout::halves(address(3)), ..InstanceRecord::zeroed() },
        ];
        let pointers = [0, address(2) + 64];
        let buffers = [bytemuck::bytes_of(&pointers), bytemuck::bytes_of(&records), bytemuck::bytes_of(&header)];
        let at = |offset| {
            first(
                GeometryData::Instances { address: address(1), are_pointers: true },
                BuildRange { offset, ..BuildRange::default() },
                &buffers,
            )
        };
        assert!(at(0).is_none());
        assert_eq!(at(8).unwrap().corners(), [[5.0, -2.0, 0.0], [6.0, 0.0, 1.0]]);
    }
}
