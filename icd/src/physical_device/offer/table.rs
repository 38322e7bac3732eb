//! The rows of the tables of offers and of properties, and the macros in which they are written.

use crate::extensions::Extension;
use crate::ffi::StructLayout;
use crate::vk;
use std::ffi::c_void;
use tachylite::spirv::Capability;
use tachylite_runtime::Settings;

/// A supported extension or part of core Vulkan, with the features and capabilities that it brings.
pub struct Offer {
    pub extension: Option<Extension>,
    pub capabilities: &'static [Capability],
    pub features: &'static [&'static [Features]],
}

/// The supported members of one feature structure, as byte offsets.
pub struct Features {
    /// The structure's name without `Vk`, for messages.
    pub structure: &'static str,
    pub layout: StructLayout,
    pub members_end: unsafe fn() -> usize,
    pub offsets: &'static [usize],
    pub capabilities: &'static [Capability],
}

/// An offer is `extension / revision [capabilities] { (Structure, ..) { feature [capabilities], .. } .. };`, where the
/// revision is 1 if it is left out. A feature that is in several structures is listed once, under all of them. `core`
/// in place of an extension stands for core Vulkan.
macro_rules! offers {
    ($(
        $name:ident $(/ $revision:literal)? $([$($capability:ident)*])? $({ $(($($structure:ident),+) $features:tt)* })?;
    )*) => {
        &[$(Offer {
            extension: offers!(@extension $name $($revision)?),
            capabilities: &[$($(tachylite::spirv::Capability::$capability),*)?],
            features: &[$($(&[$(offers!(@features $structure $features)),+]),*)?],
        }),*]
    };
    (@extension core) => { None };
    (@extension $name:ident) => { offers!(@extension $name 1) };
    (@extension $name:ident $revision:literal) => { Some((stringify!($name), $revision)) };
    (@features $structure:ident { $($($member:ident).+ $([$($capability:ident)*])?),* $(,)? }) => {
        super::table::Features {
            structure: stringify!($structure),
            layout: $crate::ffi::struct_layout!($structure),
            members_end: super::table::members_end::<vk::$structure>,
            offsets: &[$(std::mem::offset_of!(vk::$structure, $($member).+)),*],
            capabilities: &[$($($(tachylite::spirv::Capability::$capability,)*)?)*],
        }
    };
}
pub(super) use offers;

/// The end of a feature structure's last member. After an odd number of members comes a word of padding, in which an
/// application may leave anything. It is the word that makes no difference to a comparison.
///
/// # Safety
/// `T` must be a feature structure.
pub unsafe fn members_end<T: Default + PartialEq>() -> usize {
    let last_word = size_of::<T>() - size_of::<vk::Bool32>();
    let mut probe = T::default();
    // SAFETY: the word is a `VkBool32` or padding.
    unsafe { (&raw mut probe).byte_add(last_word).cast::<vk::Bool32>().write(vk::TRUE) };
    if probe == T::default() { last_word } else { size_of::<T>() }
}

/// A function that sets some members of one property structure.
pub struct PropertyGroup {
    pub layout: StructLayout,
    /// The pointer must be to a structure of that type.
    pub fill: unsafe fn(*mut c_void, &Settings),
}

/// A group is `(Structure, ..) { member: value, .. }`, where values may use the named settings. Members that no group
/// sets are zero.
macro_rules! property_groups {
    (|$settings:ident| $(($($structure:ident),+) $members:tt)*) => {
        &[$($(property_groups!(@part $settings $structure $members)),+),*]
    };
    (@part $settings:ident $structure:ident { $($member:ident: $value:expr),* $(,)? }) => {
        PropertyGroup {
            layout: $crate::ffi::struct_layout!($structure),
            fill: |node, $settings| {
                // SAFETY: `fill` is called only on a node with this structure's `sType`.
                let structure = unsafe { &mut *node.cast::<vk::$structure>() };
                let _ = (&structure, $settings);
                $(structure.$member = $value;)*
            },
        }
    };
}
pub(crate) use property_groups;
