//! `VK_EXT_private_data`: one 64-bit value for each pair of object and slot, stored in the object's header.

use crate::Result;
use crate::device::Device;
use crate::ffi::{self, HostAllocator, Out, OutHandle, object};
use crate::vk;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct PrivateDataSlot {
    /// Never reused, so that a new slot does not see the values of a destroyed one.
    key: u64,
}
object!(PrivateDataSlot, vk::PrivateDataSlot);

pub fn create_slot(
    device: &Device,
    _: &vk::PrivateDataSlotCreateInfo,
    allocator: HostAllocator,
    out: OutHandle<vk::PrivateDataSlot>,
) -> Result {
    static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
    device.create(allocator, out, PrivateDataSlot { key: NEXT_KEY.fetch_add(1, Relaxed) })
}

pub unsafe fn set(_: vk::Device, _: vk::ObjectType, object: u64, slot: &PrivateDataSlot, value: u64) -> Result {
    // SAFETY: the object is live.
    let mut values = unsafe { ffi::header(object) }.private_data.lock();
    values.retain(|&(key, _)| key != slot.key);
    values.try_reserve(1).map_err(|_| vk::Result::ERROR_OUT_OF_HOST_MEMORY)?;
    values.push((slot.key, value));
    Ok(())
}

pub unsafe fn get(_: vk::Device, _: vk::ObjectType, object: u64, slot: &PrivateDataSlot, out: Out<u64>) {
    // SAFETY: the object is live.
    let values = unsafe { ffi::header(object) }.private_data.lock();
    out.write(values.iter().find(|&&(key, _)| key == slot.key).map_or(0, |&(_, value)| value));
}
