//! Serialised acceleration structures that releases have written. Applications keep such data, so the files in
//! `stored/` never change, and every later release must open them whole.
//!
//! Version 1 has these structures:
//!
//! | File | Contents |
//! |---|---|
//! | `triangles` | Two geometries of 100 triangles. Number `n` of geometry `g` has its right angle at `(n, g, 1 + n + 200 g)`. The first geometry is opaque |
//! | `boxes` | 70 unit cubes. Number `n` starts at `(n, 0, 2 + n)` |
//! | `empty` | A bottom-level structure with no primitive |
//! | `instances` | 20 instances of those three in turn. Number `n` is scaled by two and moved to `(0, 10 n, n)`. Its custom index is `1000 + n`, its record `3 n`, and its mask `1 << n % 8` |

use super::structures::deserialize;
use super::{Ray, cast, triangles, wall};
use crate::session::Session;
use tachylite_harness::{Geometry, Instance};

/// Where the addresses of a top-level structure's bottom-level structures start, after Vulkan's header.
const ADDRESSES: usize = 56;
/// The addresses that `triangles`, `boxes` and `empty` had when `instances` was serialised.
const STORED_ADDRESSES: [u64; 3] = [0x5_0000_0000, 0x8_0000_0000, 0xb_0000_0000];

#[test]
fn version_1_opens_whole() {
    let session = Session::with_rays();
    let open = |bytes: &[u8], like| deserialize(&session, &session.buffer(&bytemuck::pod_collect_to_vec(bytes)), like);
    let walls = [wall(1.0); 200];
    let parts = [
        open(include_bytes!("stored/1-triangles.bin"), triangles(&walls, true)),
        open(include_bytes!("stored/1-boxes.bin"), Geometry::Boxes(&[[[0.0; 3]; 2]; 70])),
        open(include_bytes!("stored/1-empty.bin"), triangles(&walls[..1], true)),
    ];

    // As an application does, replace each stored address with that of the structure which was loaded in its place.
    let mut bytes = include_bytes!("stored/1-instances.bin").to_vec();
    let count = bytemuck::pod_read_unaligned::<u64>(&bytes[ADDRESSES - 8..ADDRESSES]) as usize;
    for address in bytes[ADDRESSES..].as_chunks_mut::<8>().0.iter_mut().take(count) {
        let part = STORED_ADDRESSES.iter().position(|&stored| stored == u64::from_le_bytes(*address)).unwrap();
        *address = parts[part].address().to_le_bytes();
    }
    let world = open(&bytes, Geometry::Instances(&[Instance::new(&parts[0], 1.0, [0.0; 3]); 20]));

    let (mut rays, mut expected) = (Vec::new(), Vec::new());
    for instance in 0..20 {
        for (geometry, primitive) in (0..2).flat_map(|geometry| (0..101).map(move |primitive| (geometry, primitive))) {
            let (x, y) = (2 * primitive, 10 * instance + 2 * geometry);
            let ray = Ray { mask: 1 << (instance % 8), ..Ray::at(x as f32 + 0.5, y as f32 + 0.5) };
            rays.extend([ray, Ray { mask: !ray.mask & 0xff, ..ray }]);
            let hit = match instance % 3 {
                0 if primitive < 100 => Some((1, 2 * (1 + primitive + 200 * geometry) + instance)),
                // The shader chooses the distance of a hit in a box.
                1 if primitive < 70 && geometry == 0 => Some((2, 1 + primitive)),
                _ => None,
            };
            let ids = [instance, 1000 + instance, 3 * instance, geometry, primitive];
            expected.extend([hit.map(|(ty, distance)| (ty, ids, distance as f32)), None]);
        }
    }
    for ((ray, expected), it) in rays.iter().zip(expected).zip(cast(&session, &world, &rays)) {
        let found =
            (it.ty != 0).then_some((it.ty, [it.instance, it.custom, it.record, it.geometry, it.primitive], it.t));
        assert_eq!(found, expected, "{ray:?}");
    }
}
