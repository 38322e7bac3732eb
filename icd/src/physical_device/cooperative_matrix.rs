//! The shapes and types of the cooperative matrix products that the device offers.

use super::PhysicalDevice;
use crate::vk::{self, ComponentTypeKHR as Component};
use crate::{Result, ffi};

/// The shape that every device has, and that some programs insist on, has this size and this depth.
const COMMON_SIZE: u32 = 16;

/// The types of A, of B and of the accumulator, and whether the sum saturates.
type Arithmetic = (Component, Component, Component, bool);

/// What the kernel computes as it is. Sums of floats are singles.
const NATIVE: &[Arithmetic] = &[
    (Component::FLOAT16, Component::FLOAT16, Component::FLOAT32, false),
    (Component::BFLOAT16, Component::BFLOAT16, Component::FLOAT32, false),
    (Component::FLOAT32, Component::FLOAT32, Component::FLOAT32, false),
    (Component::SINT8, Component::SINT8, Component::SINT32, false),
    (Component::UINT8, Component::UINT8, Component::UINT32, false),
    (Component::SINT8, Component::UINT8, Component::SINT32, false),
    (Component::UINT8, Component::SINT8, Component::SINT32, false),
];

/// What costs a clamp or a conversion of each sum, and so is offered only in the common shape. The CTS crashes on a
/// list that ends with a saturating product.
const SLOWER: &[Arithmetic] = &[
    (Component::SINT8, Component::SINT8, Component::SINT32, true),
    (Component::UINT8, Component::UINT8, Component::UINT32, true),
    (Component::FLOAT16, Component::FLOAT16, Component::FLOAT16, false),
    (Component::BFLOAT16, Component::BFLOAT16, Component::BFLOAT16, false),
];

/// Programs take the first product that suits them, so the fastest come first: those with a row for each invocation.
pub unsafe fn properties(
    device: &PhysicalDevice,
    count: &mut u32,
    out: *mut vk::CooperativeMatrixPropertiesKHR,
) -> Result {
    let fastest = device.instance.settings.subgroup_size;
    let of_size = |size: u32, all: &'static [Arithmetic]| all.iter().map(move |&arithmetic| (size, arithmetic));
    let products = of_size(fastest, if fastest == COMMON_SIZE { &[] } else { NATIVE })
        .chain(of_size(COMMON_SIZE, NATIVE))
        .chain(of_size(COMMON_SIZE, SLOWER));
    let fill = |(size, (a_type, b_type, c_type, saturates)): (u32, Arithmetic), out: &mut _| {
        *out = vk::CooperativeMatrixPropertiesKHR {
            m_size: size,
            n_size: size,
            k_size: COMMON_SIZE,
            a_type,
            b_type,
            c_type,
            result_type: c_type,
            saturating_accumulation: saturates.into(),
            scope: vk::ScopeKHR::SUBGROUP,
            ..*out
        }
    };
    // SAFETY: the application's array has room for `count`.
    unsafe { ffi::enumerate_with(products, count, out, fill) }
}
