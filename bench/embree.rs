//! The ray tracing workloads on Embree 4's single-ray API, if its library can be loaded. It has its default settings,
//! with which it is not watertight.

use crate::benchmark::{milliseconds, par_chunks, steady_time};
use crate::rays::{ENDS, RayScene, RayWorkload, TO_LIGHT};
use anyhow::ensure;
use glam::Vec3;
use libloading::Library;
use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut};
use std::time::Instant;
use tachylite_harness::{Instance, TriangleMesh};

const LIBRARY: &str = "libembree4.so.4";

// Enumerants of Embree's headers.
const TRIANGLES: u32 = 0;
const INSTANCE: u32 = 121;
const INDICES: [u32; 2] = [0, 0x5003];
const VERTICES: [u32; 2] = [1, 0x9003];
const ROW_MAJOR_3X4: u32 = 0x9134;
const NO_HIT: u32 = u32::MAX;

/// A device, a scene or a geometry, all of which threads may share.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Handle(usize);

/// `RTCRayHit`, with room for the instance stack of any build of Embree.
#[repr(C, align(16))]
struct RayHit {
    origin: [f32; 3],
    near: f32,
    direction: [f32; 3],
    time: f32,
    far: f32,
    mask: u32,
    id_and_flags: [u32; 2],
    hit: [u32; 32],
}

/// The words of a hit that hold its primitive and its geometry.
const PRIMITIVE: usize = 5;
const GEOMETRY: usize = 6;

/// The start of `RTCFilterFunctionNArguments`.
#[repr(C)]
struct FilterArguments {
    is_valid: *mut i32,
    unused: [*const c_void; 3],
    hit: *const u32,
}

/// Ignores every other triangle, for a single ray.
unsafe extern "C" fn cut_out(arguments: &FilterArguments) {
    // SAFETY: Embree passes one hit, and its flag.
    unsafe {
        if !(*arguments.hit.add(PRIMITIVE)).is_multiple_of(2) {
            *arguments.is_valid = 0;
        }
    }
}

macro_rules! functions {
    ($($field:ident: $name:literal fn($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Embree {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Embree {
            pub fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the library is Embree 4, whose functions have these types.
                unsafe {
                    // It is never unloaded, since its worker threads outlive its devices.
                    let library = ManuallyDrop::new(Library::new(LIBRARY)?);
                    Ok(Self { $($field: *library.get($name)?,)* })
                }
            }
        }
    };
}

functions! {
    new_device: b"rtcNewDevice" fn(*const c_char) -> Handle;
    release_device: b"rtcReleaseDevice" fn(Handle);
    new_scene: b"rtcNewScene" fn(Handle) -> Handle;
    commit_scene: b"rtcCommitScene" fn(Handle);
    release_scene: b"rtcReleaseScene" fn(Handle);
    new_geometry: b"rtcNewGeometry" fn(Handle, u32) -> Handle;
    new_buffer: b"rtcSetNewGeometryBuffer" fn(Handle, u32, u32, u32, usize, usize) -> *mut u8;
    set_filter: b"rtcSetGeometryIntersectFilterFunction" fn(Handle, unsafe extern "C" fn(&FilterArguments));
    set_instanced_scene: b"rtcSetGeometryInstancedScene" fn(Handle, Handle);
    set_transform: b"rtcSetGeometryTransform" fn(Handle, u32, u32, &[[f32; 4]; 3]);
    commit_geometry: b"rtcCommitGeometry" fn(Handle);
    attach_geometry: b"rtcAttachGeometry" fn(Handle, Handle) -> u32;
    release_geometry: b"rtcReleaseGeometry" fn(Handle);
    intersect: b"rtcIntersect1" fn(Handle, &mut RayHit, *mut c_void);
}

impl Embree {
    /// The steady time of a workload, on all cores. Its results are checked as a driver's are.
    pub fn measure(&self, workload: RayWorkload) -> anyhow::Result<f64> {
        let scene = RayScene::new(workload);
        let (distances, is_cutout) = (RefCell::new(vec![0.0; scene.rays.len()]), workload == RayWorkload::Cutout);
        // SAFETY: each call gets live handles from the calls before it.
        let steady = unsafe {
            let device = (self.new_device)(null());
            ensure!(device.0 != 0, "Embree has no device");
            let (knot, world) = (self.mesh(device, &scene.mesh, is_cutout), (self.new_scene)(device));
            for Instance { transform, .. } in RayScene::instances(0) {
                let instance = (self.new_geometry)(device, INSTANCE);
                (self.set_instanced_scene)(instance, knot);
                (self.set_transform)(instance, 0, ROW_MAJOR_3X4, &transform);
                self.attach(world, instance);
            }
            (self.commit_scene)(world);
            let trace = || {
                par_chunks(&mut distances.borrow_mut(), 256, |start, chunk| {
                    for (distance, &ray @ [origin, direction]) in chunk.iter_mut().zip(&scene.rays[start..]) {
                        *distance = self.distance(world, ray);
                        if is_cutout && *distance != 0.0 {
                            *distance += self.distance(world, [origin + *distance * direction, TO_LIGHT]);
                        }
                    }
                })
            };
            trace();
            let steady = steady_time(|| {
                let start = Instant::now();
                match workload {
                    RayWorkload::Build => (self.release_scene)(self.mesh(device, &scene.mesh, false)),
                    _ => trace(),
                }
                anyhow::Ok(milliseconds(start))
            });
            [world, knot].into_iter().for_each(|scene| (self.release_scene)(scene));
            (self.release_device)(device);
            steady?
        };
        scene.check(&distances.into_inner()).map(|()| steady)
    }

    /// Builds a scene of one mesh.
    ///
    /// # Safety
    /// The device must be live.
    unsafe fn mesh(&self, device: Handle, mesh: &TriangleMesh, is_cutout: bool) -> Handle {
        // SAFETY: the handles are live, and each buffer has room for its elements, which take 12 bytes each.
        unsafe {
            let (scene, geometry) = ((self.new_scene)(device), (self.new_geometry)(device, TRIANGLES));
            let contents: [&[u8]; 2] = [bytemuck::cast_slice(&mesh.indices), bytemuck::cast_slice(&mesh.vertices)];
            for ([kind, format], bytes) in [INDICES, VERTICES].into_iter().zip(contents) {
                (self.new_buffer)(geometry, kind, 0, format, 12, bytes.len() / 12)
                    .copy_from(bytes.as_ptr(), bytes.len());
            }
            if is_cutout {
                (self.set_filter)(geometry, cut_out);
            }
            self.attach(scene, geometry);
            (self.commit_scene)(scene);
            scene
        }
    }

    /// Finishes a geometry, and gives it to a scene.
    ///
    /// # Safety
    /// Both must be live.
    unsafe fn attach(&self, scene: Handle, geometry: Handle) {
        // SAFETY: the caller's promise.
        unsafe {
            (self.commit_geometry)(geometry);
            (self.attach_geometry)(scene, geometry);
            (self.release_geometry)(geometry);
        }
    }

    /// The distance to the nearest hit, or zero.
    ///
    /// # Safety
    /// The scene must be live and committed.
    unsafe fn distance(&self, scene: Handle, ray: [Vec3; 2]) -> f32 {
        let ([origin, direction], (near, far)) = (ray.map(Into::into), (ENDS.start, ENDS.end));
        let mut ray =
            RayHit { origin, near, direction, time: 0.0, far, mask: !0, id_and_flags: [0; 2], hit: [NO_HIT; _] };
        // SAFETY: the caller's promise.
        unsafe { (self.intersect)(scene, &mut ray, null_mut()) };
        if ray.hit[GEOMETRY] == NO_HIT { 0.0 } else { ray.far }
    }
}
