//! Checked mode: finds out-of-range accesses, unbound or stale descriptors, and mismatched image formats.

use super::memory::Memories;
use super::reports::{Violation, binding_name, variable_name};
use tachylite::abi::{allocation_address, allocation_of};
use tachylite::image::Format;
use tachylite::ir::{AccessRoot, AccessType, AddressFormat, Check, Checks, Mode, Shader, Type};

pub(super) struct BoundsChecker<'a> {
    pub shader: &'a Shader,
    pub checks: &'a Checks,
    pub memories: &'a Memories<'a>,
}

type CheckResult = Result<(), Violation>;

impl BoundsChecker<'_> {
    /// Evaluates a check on one lane's operands.
    pub fn check(&self, check: &Check, operands: &[u64]) -> CheckResult {
        match (check, operands) {
            (
                &Check::Memory { access_type, bytes, ref root, ref lengths },
                &[element, start, offset, ref indices @ ..],
            ) => {
                let (handle, start) = match root {
                    AccessRoot::Unknown(Mode::Global) => {
                        (allocation_of(start), start.wrapping_sub(allocation_address(allocation_of(start))))
                    }
                    _ => ((start >> 32) as u32, (start as u32).into()),
                };
                let accessed = Accessed { access_type, root, element: element as u32, handle };
                self.memory(accessed, bytes, offset.wrapping_add(start) as i64, indices, lengths)
            }
            (&Check::Image { access_type, ref root }, &[element, handle, ref pairs @ ..]) => self.image(
                Accessed { access_type, root, element: element as u32, handle: handle as u32 },
                pairs.as_chunks().0,
            ),
            (&Check::Format { access_type, ref root, declared, texel }, &[element, handle, id]) => {
                let accessed = Accessed { access_type, root, element: element as u32, handle: handle as u32 };
                // A null descriptor has no format.
                Format::from_id(id as u8).map_or(Ok(()), |format| self.format(accessed, format, declared, texel))
            }
            (&Check::Address { access_type, bytes }, &[address, root, variable, stack]) => {
                self.address(access_type, bytes, [address, root], variable as usize, stack)
            }
            _ => Ok(()),
        }
    }

    fn name(&self, accessed: Accessed) -> String {
        let has_handle = |at: &usize| {
            let binding = &self.checks.bindings[*at];
            accessed.handle.wrapping_sub(binding.first) < binding.count
        };
        match *accessed.root {
            AccessRoot::Variable(ref variable) => variable_name(variable),
            AccessRoot::Binding(at) => binding_name(&self.checks.bindings[at]),
            AccessRoot::Unknown(Mode::Global) => "device memory".into(),
            AccessRoot::Unknown(Mode::Workgroup) => "workgroup memory".into(),
            AccessRoot::Unknown(Mode::Uniform) if self.shader.stage.is_ray_tracing() => "the shader record".into(),
            AccessRoot::Unknown(_) => (0..self.checks.bindings.len())
                .find(has_handle)
                .map_or("a descriptor".into(), |at| binding_name(&self.checks.bindings[at])),
        }
    }

    /// Adds which descriptor is meant, if the binding has several.
    fn with_element(&self, accessed: Accessed, detail: String) -> String {
        let is_array = matches!(*accessed.root, AccessRoot::Binding(at) if self.checks.bindings[at].count > 1);
        if is_array { format!("{detail}, in descriptor {}", accessed.element) } else { detail }
    }

    fn out_of_range(&self, accessed: Accessed, detail: String) -> CheckResult {
        let detail = self.with_element(accessed, detail);
        let in_workgroup = matches!(accessed.root, AccessRoot::Unknown(Mode::Workgroup))
            || matches!(accessed.root, AccessRoot::Variable(variable) if variable.mode == Mode::Workgroup);
        Err(Violation { in_workgroup, ..Violation::out_of_range(accessed.access_type, &self.name(accessed), detail) })
    }

    /// The size of a descriptor's memory. That of a null descriptor is zero.
    fn descriptor(&self, accessed: Accessed) -> Result<u64, Violation> {
        let (addresses, index) = (self.memories.addresses(), accessed.element as i32);
        if addresses.has_no_address(accessed.handle) {
            return Ok(0);
        }
        let (descriptor, size) = (addresses.descriptor(accessed.handle), addresses.buffer(accessed.handle).size);
        let count =
            if let AccessRoot::Binding(at) = *accessed.root { Some(self.checks.bindings[at].count) } else { None };
        let written = descriptor.filter(|descriptor| descriptor.is_written != 0);
        let (what, detail) = match count {
            _ if size != 0 || written.is_some_and(|descriptor| descriptor.size == 0) => return Ok(size),
            _ if written.is_some() => ("stale descriptor", format!("uses descriptor {index}, whose memory was freed")),
            None => ("unbound descriptor", "uses it".into()),
            Some(0) => ("unbound descriptor", "uses it, but the pipeline layout lacks it".into()),
            Some(count) if accessed.element >= count => {
                ("out-of-range descriptor", format!("uses descriptor {index} of {count}"))
            }
            Some(count) => ("unbound descriptor", format!("uses descriptor {index} of {count}, which holds nothing")),
        };
        Err(Violation::new(format!("{what} in {}", self.name(accessed)), detail))
    }

    /// Checks an access to a variable or a buffer: each array index against its length, and then the byte range.
    fn memory(&self, accessed: Accessed, bytes: u32, offset: i64, indices: &[u64], lengths: &[u32]) -> CheckResult {
        let size = match *accessed.root {
            // Checking its array indices is enough to bound the access.
            AccessRoot::Variable(ref variable) if variable.mode.is_per_invocation() => u64::MAX,
            AccessRoot::Variable(ref variable) => variable.size.into(),
            AccessRoot::Unknown(Mode::Workgroup) => self.shader.workgroup_bytes.into(),
            AccessRoot::Unknown(Mode::Global) => self.allocation(accessed, offset)?,
            _ => match self.descriptor(accessed)? {
                0 => return Ok(()),
                size => size,
            },
        };

        for (&index, &length) in indices.iter().zip(lengths) {
            if index >= length.into() && length != Checks::RUN_TIME_LENGTH {
                return self.out_of_range(
                    accessed,
                    format!("{} index {} of {length} elements", does(accessed.access_type), index as i32),
                );
            }
        }
        let is_negative = indices.iter().any(|&index| (index as i32) < 0);
        if accessed.access_type == AccessType::DescriptorOnly || !is_negative && fits(offset, bytes, size) {
            return Ok(());
        }
        let index = indices.first().map_or(String::new(), |&index| format!("index {}, which is ", index as i32));
        self.out_of_range(accessed, format!("{} {index}{}", does(accessed.access_type), range(offset, bytes, size)))
    }

    /// The size of the allocation that a device address is in.
    fn allocation(&self, accessed: Accessed, offset: i64) -> Result<u64, Violation> {
        match self.memories.addresses().allocation(accessed.handle).size {
            0 => Err(stray(accessed.access_type, allocation_address(accessed.handle).wrapping_add_signed(offset))),
            size => Ok(size),
        }
    }

    /// Checks a texel access. `pairs` holds a value and its limit for the level, the sample and then each coordinate.
    fn image(&self, accessed: Accessed, pairs: &[[u64; 2]]) -> CheckResult {
        self.descriptor(accessed)?;
        let &[[level, levels], ref in_level @ ..] = pairs else { return Ok(()) };
        let (&[sample, samples], coordinates) = in_level.split_first().unwrap_or((&[0, 1], &[]));
        let list = |side: usize, between| {
            coordinates.iter().map(|pair| (pair[side] as i32).to_string()).collect::<Vec<_>>().join(between)
        };
        let detail = match () {
            // Only a null descriptor has no levels.
            _ if levels == 0 || pairs.iter().all(|[number, limit]| number < limit) => return Ok(()),
            _ if level >= levels => format!("level {} of {levels}", level as i32),
            _ if sample >= samples => format!("sample {} of {samples}", sample as i32),
            _ => format!("texel ({}) of {}", list(0, ", "), list(1, " x ")),
        };
        self.out_of_range(accessed, format!("{} {detail}", does(accessed.access_type)))
    }

    fn format(&self, accessed: Accessed, format: Format, declared: Option<Format>, texel: Option<Type>) -> CheckResult {
        let expected = match (declared, texel) {
            (Some(declared), _) if declared != format => declared.name(),
            (_, Some(Type::F32)) if format.info().numeric.is_integer() => "floats",
            (_, Some(Type::I32)) if !format.info().numeric.is_integer() => "integers",
            (_, Some(Type::I32)) if format.info().channels[0].bits == 64 => "32-bit integers",
            (_, Some(Type::I64)) if format.info().channels[0].bits != 64 => "64-bit integers",
            _ => return Ok(()),
        };
        let detail = format!("{} a view of {} as {expected}", does(accessed.access_type), format.name());
        Err(Violation::new(
            format!("mismatched format of {}", self.name(accessed)),
            self.with_element(accessed, detail),
        ))
    }

    /// Checks a physical address of an OpenCL kernel against the variable or the region that it was derived from.
    fn address(
        &self,
        access_type: AccessType,
        bytes: u32,
        [address, root]: [u64; 2],
        variable: usize,
        stack: u64,
    ) -> CheckResult {
        let Some(addresses) = self.shader.addresses else { return Ok(()) };
        let (region, variable) = (addresses.region_of(root), self.shader.variables.get(variable));
        let parameter = region.checked_sub(AddressFormat::GLOBALS + 1);
        let parameter = parameter.and_then(|at| self.checks.buffer_parameters.get(at as usize));
        let size = match (variable, region) {
            (Some(variable), _) => variable.size.into(),
            (_, AddressFormat::PRIVATE) => stack,
            (_, AddressFormat::WORKGROUP) => self.shader.workgroup_bytes.into(),
            (_, AddressFormat::CONSTANT) => self.shader.data.len() as u64,
            _ if parameter.is_some() || region == AddressFormat::GLOBALS => {
                self.memories.addresses().allocation(region).size
            }
            _ => return Err(stray(access_type, address)),
        };
        let start = if variable.is_some() { root } else { addresses.start(region) };
        let offset = addresses.ty().signed(address.wrapping_sub(start));
        if fits(offset, bytes, size) {
            return Ok(());
        }
        let name = match (variable, parameter, region) {
            (Some(variable), ..) => variable_name(variable),
            (_, Some((number, name)), _) if name.is_empty() => format!("argument {number}"),
            (_, Some((number, name)), _) => format!("{name:?} (argument {number})"),
            (.., AddressFormat::PRIVATE) => "private memory".into(),
            (.., AddressFormat::WORKGROUP) => "workgroup memory".into(),
            (.., AddressFormat::CONSTANT) => "constant memory".into(),
            _ => "the global variables".into(),
        };
        let index = match offset.checked_rem(bytes.into()) {
            Some(0) => format!("index {}, which is ", offset / i64::from(bytes)),
            _ => String::new(),
        };
        Err(Violation::out_of_range(
            access_type,
            &name,
            format!("{} {index}{}", does(access_type), range(offset, bytes, size)),
        ))
    }
}

/// The variable or descriptor that an access refers to.
#[derive(Clone, Copy)]
struct Accessed<'a> {
    access_type: AccessType,
    root: &'a AccessRoot,
    /// The array element of the binding.
    element: u32,
    handle: u32,
}

fn fits(offset: i64, bytes: u32, size: u64) -> bool {
    u64::try_from(offset).is_ok_and(|offset| offset + u64::from(bytes) <= size)
}

fn does(access_type: AccessType) -> String {
    format!("{}s", access_type.name())
}

fn range(offset: i64, bytes: u32, size: u64) -> String {
    format!("{bytes} bytes at offset {offset} of {size}")
}

fn stray(access_type: AccessType, address: u64) -> Violation {
    let detail = format!("{} address {address:#x}, which is in no allocation", does(access_type));
    Violation::new(format!("{} at a stray address", access_type.name()), detail)
}
