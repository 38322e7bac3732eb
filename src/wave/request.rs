//! Wave code for `request_at`: fills in [`Header::request`] and calls the runtime.

use super::frame::FrameLayout;
use super::memory::{LaneOffsets, WaveAccess};
use crate::abi::Header;
use crate::ir::{Access, Builder, Mode, Op, Service, Type, Value, Values};
use std::mem::offset_of;

/// Requests a service on the private memory at a uniform `offset`, for the lanes in `mask`. `first` is the local
/// invocation index of the wave's first lane.
pub(super) fn request(b: &mut Builder, frame: &FrameLayout, imm: u64, first: Value, offset: Value, mask: Value) {
    let (service, words) = Service::decode(imm).expect("the immediate is a service");
    let Some(last) = u64::from(frame.private_bytes).checked_sub(4 * u64::from(words)) else { return };
    let offset = b.with_constant(Op::And, offset, !3);
    let is_inside = b.with_constant(Op::Ule, offset, last);
    b.when(is_inside, &[], |b| {
        let (row, zero) = (b.with_constant(Op::Imul, offset, frame.lanes.into()), b.i32(0));
        let (start, row) = (frame.private_address(b, first), b.pack(Type::I64, row, zero));
        let address = b.iadd(start, row);
        // In the order of `abi::Request`.
        let fields = [
            b.i32(service as u32),
            b.i32(words),
            b.i32(frame.lanes),
            first,
            b.emit(Op::LaneBits, Type::I32, &[mask], 0),
            b.low(address),
            b.high(address),
        ];
        let (start, all) = (LaneOffsets::Affine { first: b.i32(0), stride: 0 }, b.bool(true));
        let header =
            WaveAccess::in_frame(b, Access::new(Mode::Private, Type::I32), offset_of!(Header, request) as u64, start);
        header.store(b, frame, &fields, true, all);
        b.emit(Op::CallHost, Type::Void, &[], 0);
        b.emit(Op::Poll, Type::Void, &[], 0);
        Values::new()
    });
}
