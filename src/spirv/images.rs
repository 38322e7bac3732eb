//! Translates image and sampler types, and the instructions that use them.
//!
//! As a value, an image or a sampler is one IR resource. A sampled image is two: the image and then the sampler.

use super::Result;
use super::fragment::{QuadValue, ScreenAxis};
use super::ids::Id;
use super::instructions::is_within;
use super::interface::flat_input;
use super::pointers::Pointer;
use super::reader::Operands;
use super::translator::Translator;
use super::types::{TypeId, TypeKind};
use super::values::ScalarClass;
use crate::image::Format;
use crate::ir::{
    AccessType, Dimension, ImageAccess, ImageOp, ImageOperand, Mode, Op, Port, Stage, Type, Value, Values,
};
use smallvec::smallvec;
use spirv::{Dim, ImageFormat, ImageOperands, Op as Spv};

#[derive(Clone, Copy)]
pub struct ImageType {
    dimension: Dimension,
    arrayed: bool,
    /// Whether it is an input attachment, which is treated as a 2D array that is read relative to the fragment.
    pub is_attachment: bool,
    /// The format that a storage image declares.
    format: Option<Format>,
    /// [`Mode::Image`] or [`Mode::Texture`].
    pub mode: Mode,
}

/// An image instruction whose operands are being collected.
#[derive(Clone)]
struct ImageRequest {
    access: ImageAccess,
    groups: [Values; ImageOperand::ALL.len()],
}

impl ImageRequest {
    fn group(&mut self, operand: ImageOperand) -> &mut Values {
        &mut self.groups[operand as usize]
    }
}

impl Translator<'_> {
    /// Reads an `OpTypeImage`. Returns none for an attachment that this stage cannot read.
    pub fn image_type(&self, mut operands: Operands) -> Result<Option<ImageType>> {
        let _sampled_type = self.ids.ty(operands.word()?)?;
        let dim = operands.enumerant("dimensionality", Dim::from_u32)?;
        let is_attachment = dim == Dim::DimSubpassData && self.shader.stage == Stage::Fragment;
        let dimension = match dim {
            Dim::Dim1D | Dim::DimBuffer => Dimension::One,
            Dim::Dim2D | Dim::DimRect => Dimension::Two,
            Dim::Dim3D => Dimension::Three,
            Dim::DimCube => Dimension::Cube,
            _ if is_attachment => Dimension::Two,
            _ => return Ok(None),
        };
        let [_depth, arrayed, _multisampled, sampled] = operands.words()?;
        ensure!(arrayed == 0 || dimension != Dimension::Three, "a 3D image cannot be arrayed");
        let mode = if sampled == 2 { Mode::Image } else { Mode::Texture };
        let format = Format::from_spirv(operands.enumerant("image format", ImageFormat::from_u32)?);
        let (arrayed, format) = (arrayed != 0 || is_attachment, format.filter(|_| mode == Mode::Image));
        Ok(Some(ImageType { dimension, arrayed, is_attachment, format, mode }))
    }

    /// Loads the images, samplers or acceleration structures of type `ty` whose descriptors start at `resource`.
    pub fn load_descriptors(&mut self, resource: Value, ty: TypeId) -> Result<Values> {
        self.check_value_type(ty)?;
        let (element, count) = self.types.innermost(ty);
        let mode = self.descriptor_mode(element)?;
        let mut values = Values::new();
        for index in 0..count {
            let index = self.b.i32(index);
            let mut descriptor = if count == 1 { resource } else { self.reindex(resource, index, element) };
            if mode == Mode::Descriptor {
                // An acceleration structure's value is the device address in the first bytes of its descriptor.
                let bytes = self.b.emit(Op::LoadDescriptor, Type::Ptr(mode), &[descriptor], 0);
                self.mark_access(AccessType::DescriptorOnly, bytes, 0);
                descriptor = self.b.load(Type::I64, bytes);
            }
            values.extend(std::iter::repeat_n(descriptor, self.types[element].scalars as usize));
        }
        Ok(values)
    }

    /// The mode of a `UniformConstant` variable that holds one or more of `ty`.
    pub fn descriptor_mode(&self, ty: TypeId) -> Result<Mode> {
        match self.types[ty].kind {
            TypeKind::Image(image) | TypeKind::SampledImage(image) => Ok(image.mode),
            TypeKind::Sampler => Ok(Mode::Sampler),
            TypeKind::AccelerationStructure => Ok(Mode::Descriptor),
            TypeKind::Opaque if let Some(unusable_reason) = self.types[ty].unusable_reason => {
                fail!("{unusable_reason}")
            }
            _ => fail!("storage class UniformConstant can only hold images, samplers and acceleration structures"),
        }
    }

    /// Translates an image instruction that has a result.
    pub fn image(&mut self, op: Spv, ty: TypeId, mut operands: Operands) -> Result<Values> {
        let image = operands.word()?;
        let op = match op {
            Spv::SampledImage => return Ok(smallvec![self.resource(image)?, self.resource(operands.word()?)?]),
            Spv::Image => return Ok(smallvec![self.resource(image)?]),
            Spv::ImageTexelPointer => {
                let image = self.pointer(image)?;
                return self.texel_pointer(image, operands);
            }
            Spv::UntypedImageTexelPointerEXT => {
                let image = self.pointer_to(operands.word()?, self.ids.ty(image)?)?;
                return self.texel_pointer(image, operands);
            }
            Spv::ImageSparseTexelsResident => {
                let code = self.scalar(image, ScalarClass::Int)?;
                return Ok(smallvec![self.b.with_constant(Op::Ieq, code, 0)]);
            }
            _ if let Some(plain) = without_residency(op) => return self.sparse_texel(plain, ty, image, operands),
            Spv::ImageQuerySize | Spv::ImageQuerySizeLod => ImageOp::Size,
            Spv::ImageQueryLevels => ImageOp::Levels,
            Spv::ImageQuerySamples => ImageOp::Samples,
            _ => {
                let request = self.texel_request(op, ty, image, operands)?;
                return self.texel(request, ty);
            }
        };
        let mut request = self.request(op, image, Type::I32)?;
        if let (ImageOp::Size, Some(lod)) = (op, operands.optional()) {
            self.add_operand(&mut request, ImageOperand::Lod, lod)?;
        }
        let results = self.emit_request(request)?;
        self.convert_all(&results, self.component(ty, ScalarClass::Int)?)
    }

    pub fn image_write(&mut self, mut operands: Operands) -> Result<()> {
        let [image, coordinates, texel] = operands.words()?;
        let given = self.vector(texel, ScalarClass::Any)?;
        let ty = texel_type(self.b.ty(given[0]))?;
        let mut request = self.request(ImageOp::Write, image, ty)?;
        self.add_operand(&mut request, ImageOperand::Coordinates, coordinates)?;
        let flags = self.add_optional_operands(&mut request, operands)?;
        let is_signed = flags.contains(ImageOperands::SIGN_EXTEND)
            || !flags.contains(ImageOperands::ZERO_EXTEND) && self.types[self.type_of(texel)?].signed;
        let mut texel = self.convert_numbers(&given, ty, is_signed)?;
        texel.resize(4, self.b.constant(ty, 0));
        *request.group(ImageOperand::Texel) = texel;
        self.emit_request(request).map(drop)
    }

    /// The result of a read, a fetch, a sample or a gather.
    fn texel(&mut self, request: ImageRequest, ty: TypeId) -> Result<Values> {
        let texel = self.emit_request(request)?;
        self.convert_all(
            &texel[..texel.len().min(self.types[ty].scalars as usize)],
            self.component(ty, ScalarClass::Any)?,
        )
    }

    /// Translates the sparse form of `op`. Its residency code is zero if all the texels that it reads have memory.
    fn sparse_texel(&mut self, op: Spv, ty: TypeId, image: Id, operands: Operands) -> Result<Values> {
        let TypeKind::Struct(members) = &self.types[ty].kind else { fail!("the result type must be a struct") };
        let [code, texel] = members[..] else { fail!("the result type must have two members") };
        let request = self.texel_request(op, texel.ty, image, operands)?;
        let mut query = request.clone();
        query.access = query.access.of_residency();
        query.group(ImageOperand::Reference).clear();
        let missing = self.emit_request(query)?;
        let any = missing[1..].iter().fold(missing[0], |any, &each| self.b.fmax(any, each));
        let code = self.b.ftos(self.component(code.ty, ScalarClass::Int)?, any);
        Ok([code].into_iter().chain(self.texel(request, texel.ty)?).collect())
    }

    /// Reads the operands of a read, a fetch, a sample or a gather.
    fn texel_request(&mut self, op: Spv, ty: TypeId, image: Id, mut operands: Operands) -> Result<ImageRequest> {
        use ImageOperand::{Component, Coordinates, Reference};
        let (kind, extra) = match op {
            Spv::ImageRead => (ImageOp::Read, None),
            Spv::ImageFetch => (ImageOp::Fetch, None),
            Spv::ImageSampleImplicitLod
            | Spv::ImageSampleExplicitLod
            | Spv::ImageSampleProjImplicitLod
            | Spv::ImageSampleProjExplicitLod => (ImageOp::Sample, None),
            Spv::ImageSampleDrefImplicitLod
            | Spv::ImageSampleDrefExplicitLod
            | Spv::ImageSampleProjDrefImplicitLod
            | Spv::ImageSampleProjDrefExplicitLod => (ImageOp::Sample, Some(Reference)),
            Spv::ImageQueryLod => (ImageOp::Lod, None),
            Spv::ImageGather => (ImageOp::Gather, Some(Component)),
            Spv::ImageDrefGather => (ImageOp::Gather, Some(Reference)),
            _ => fail!("the instruction is not supported"),
        };
        let component = self.component(ty, ScalarClass::Any)?;
        let mut request = self.request(kind, image, texel_type(component)?)?;
        let coordinates = operands.word()?;
        self.add_operand(&mut request, Coordinates, coordinates)?;
        if let TypeKind::Image(ImageType { is_attachment: true, .. }) = self.types[self.type_of(image)?].kind {
            ensure!(kind == ImageOp::Read, "an input attachment can only be read");
            self.move_to_fragment(request.group(Coordinates));
        }
        if let Some(extra) = extra {
            self.add_operand(&mut request, extra, operands.word()?)?;
        }
        ensure!(extra != Some(Reference) || component.is_float(), "a depth comparison must give floats");
        if op == Spv::ImageDrefGather {
            request.group(Component).push(self.b.i32(0));
        }
        if is_within(op, Spv::ImageSampleProjImplicitLod, Spv::ImageSampleProjDrefExplicitLod) {
            self.project(&mut request, coordinates)?;
        }
        if has_implicit_lod(op) {
            self.add_derivatives(&mut request)?;
        }
        self.add_optional_operands(&mut request, operands)?;
        Ok(request)
    }

    /// Turns an offset from the fragment into the coordinates of a texel of an attachment.
    fn move_to_fragment(&mut self, coordinates: &mut Values) {
        for (axis, coordinate) in (0..).zip(coordinates.iter_mut()) {
            let position = flat_input(&mut self.b, Type::F32, Port::FragCoord, axis);
            let pixel = self.b.ftos(Type::I32, position);
            *coordinate = self.b.iadd(pixel, *coordinate);
        }
        coordinates.push(flat_input(&mut self.b, Type::I32, Port::AttachmentLayer, 0));
    }

    /// Makes an implicit level of detail explicit, by adding the coordinates' derivatives as gradients.
    fn add_derivatives(&mut self, request: &mut ImageRequest) -> Result<()> {
        ensure!(self.has_derivatives(), "an implicit level of detail needs derivatives, which this stage lacks");
        let len = request.access.dimension.coordinates();
        let position = request.group(ImageOperand::Coordinates).iter().take(len);
        let quads: Vec<_> = position.map(|&coordinate| QuadValue::new(&mut self.b, coordinate)).collect();
        request.access = request.access.with(ImageOperand::Gradients);
        for axis in [ScreenAxis::X, ScreenAxis::Y] {
            request.group(ImageOperand::Gradients).extend(quads.iter().map(|quad| quad.fine(&mut self.b, axis)));
        }
        Ok(())
    }

    /// For the `Proj` instructions, divides the coordinates and the depth reference by the extra coordinate.
    fn project(&mut self, request: &mut ImageRequest, coordinates: Id) -> Result<()> {
        let coordinates = self.vector(coordinates, ScalarClass::Float)?;
        let Some(&divisor) = coordinates.get(request.group(ImageOperand::Coordinates).len()) else {
            fail!("a projection needs one more coordinate");
        };
        let divisor = self.b.fconvert(Type::F32, divisor);
        for operand in [ImageOperand::Coordinates, ImageOperand::Reference] {
            request.group(operand).iter_mut().for_each(|value| *value = self.b.fdiv(*value, divisor));
        }
        Ok(())
    }

    fn texel_pointer(&mut self, pointer: Pointer, mut operands: Operands) -> Result<Values> {
        let resources = self.load(pointer)?;
        let mut request = self.request_on(ImageOp::Locate, pointer.pointee, &resources, Type::I32)?;
        self.add_operand(&mut request, ImageOperand::Coordinates, operands.word()?)?;
        self.add_operand(&mut request, ImageOperand::Sample, operands.word()?)?;
        let address = self.emit_request(request)?;
        Ok(smallvec![self.b.pack(Type::Ptr(Mode::Image), address[0], address[1])])
    }

    /// The IR resource of an image or a sampler. For a sampled image, that of its image.
    fn resource(&mut self, id: Id) -> Result<Value> {
        self.descriptor_mode(self.type_of(id)?)?;
        Ok(self.value(id)?[0])
    }

    fn request(&mut self, op: ImageOp, image: Id, texel: Type) -> Result<ImageRequest> {
        let resources = self.value(image)?;
        self.request_on(op, self.type_of(image)?, &resources, texel)
    }

    fn request_on(&self, op: ImageOp, ty: TypeId, resources: &[Value], texel: Type) -> Result<ImageRequest> {
        let needs_sampler = op.needs_sampler();
        let image = match self.types[ty].kind {
            TypeKind::SampledImage(image) => image,
            _ if needs_sampler => fail!("found another type where a sampled image is needed"),
            TypeKind::Image(image) => image,
            _ => fail!("found another type where an image is needed"),
        };
        ensure!(op != ImageOp::Gather || image.dimension.axes() == 2, "a gather needs a 2D or cube image");
        let (dimension, arrayed) = match image.dimension {
            Dimension::Cube if !needs_sampler && op != ImageOp::Size => (Dimension::Two, true),
            dimension => (dimension, image.arrayed && op != ImageOp::Lod),
        };
        let mut access = ImageAccess::new(op, dimension, arrayed, texel);
        access.format = image.format;
        // It is not known here which variable an image came from, so one coherent image makes all accesses volatile.
        // Such images are rare.
        access.volatile = self.modes.has_coherent_images && matches!(op, ImageOp::Read | ImageOp::Write);
        let mut request = ImageRequest { access, groups: Default::default() };
        request.group(ImageOperand::Image).push(resources[0]);
        request.group(ImageOperand::Sampler).extend(needs_sampler.then(|| resources[1]));
        Ok(request)
    }

    /// Reads a mask of image operands, if there is one, and the operands that it announces.
    fn add_optional_operands(&mut self, request: &mut ImageRequest, mut operands: Operands) -> Result<ImageOperands> {
        use ImageOperands as Flag;
        let flags = Flag::from_bits_retain(operands.optional().unwrap_or(0));
        for flag in (0..u32::BITS).map(|bit| Flag::from_bits_retain(1 << bit)).filter(|&flag| flags.contains(flag)) {
            let operand = match flag {
                Flag::BIAS => ImageOperand::Bias,
                Flag::LOD => ImageOperand::Lod,
                Flag::GRAD => {
                    self.add_operand(request, ImageOperand::Gradients, operands.word()?)?;
                    ImageOperand::Gradients
                }
                Flag::CONST_OFFSET | Flag::OFFSET => ImageOperand::Offset,
                Flag::CONST_OFFSETS | Flag::OFFSETS => ImageOperand::Offsets,
                Flag::SAMPLE => ImageOperand::Sample,
                Flag::MIN_LOD => ImageOperand::MinLod,
                Flag::MAKE_TEXEL_AVAILABLE | Flag::MAKE_TEXEL_VISIBLE => {
                    let _scope = operands.word()?;
                    continue;
                }
                Flag::NON_PRIVATE_TEXEL | Flag::VOLATILE_TEXEL => {
                    request.access.volatile = true;
                    continue;
                }
                Flag::SIGN_EXTEND | Flag::ZERO_EXTEND | Flag::NONTEMPORAL => continue,
                _ => fail!("image operand {:#x} is not supported", flag.bits()),
            };
            self.add_operand(request, operand, operands.word()?)?;
        }
        Ok(flags)
    }

    /// Adds the scalars of `id` as `operand`. Components beyond those that the image needs are ignored.
    fn add_operand(&mut self, request: &mut ImageRequest, operand: ImageOperand, id: Id) -> Result<()> {
        request.access = request.access.with(operand);
        let (ty, len) = request.access.signature(operand);
        let given = self.value(id)?;
        let converted =
            self.convert_numbers(&given[..given.len().min(len)], ty, self.types[self.type_of(id)?].signed)?;
        request.group(operand).extend(converted);
        Ok(())
    }

    fn convert_all(&mut self, values: &[Value], ty: Type) -> Result<Values> {
        self.convert_numbers(values, ty, false)
    }

    /// Converts floats or integers to the width of `ty`. A 64-bit integer saturates, so that a coordinate that is out
    /// of range stays so.
    fn convert_numbers(&mut self, values: &[Value], ty: Type, is_signed: bool) -> Result<Values> {
        let b = &mut self.b;
        let convert = |&value: &Value| {
            Ok(match b.ty(value) {
                from if from.is_float() && ty.is_float() => b.fconvert(ty, value),
                from if !from.is_int() || !ty.is_int() => fail!("found {from:?} where {ty:?} is needed"),
                Type::I64 if ty == Type::I32 => {
                    let capped = b.with_constant(Op::Smin, value, i32::MAX as u64);
                    let clamped = b.with_constant(Op::Smax, capped, i32::MIN as u64);
                    b.uconvert(ty, clamped)
                }
                _ if is_signed => b.sconvert(ty, value),
                _ => b.uconvert(ty, value),
            })
        };
        values.iter().map(convert).collect()
    }

    fn emit_request(&mut self, ImageRequest { access, groups }: ImageRequest) -> Result<Values> {
        for operand in access.operands() {
            let (given, needed) = (groups[operand as usize].len(), access.signature(operand).1);
            ensure!(
                given == needed,
                "the operand `{}` has {given} components where {needed} are needed",
                operand.name()
            );
        }
        let args: Values = groups.into_iter().flatten().collect();
        Ok(self.b.emit_with_projs(Op::Image, &access.results(), &args, access.encode()))
    }
}

/// The instruction of which `op` is the sparse form. Those with a projection are reserved.
fn without_residency(op: Spv) -> Option<Spv> {
    Some(match op {
        Spv::ImageSparseSampleImplicitLod => Spv::ImageSampleImplicitLod,
        Spv::ImageSparseSampleExplicitLod => Spv::ImageSampleExplicitLod,
        Spv::ImageSparseSampleDrefImplicitLod => Spv::ImageSampleDrefImplicitLod,
        Spv::ImageSparseSampleDrefExplicitLod => Spv::ImageSampleDrefExplicitLod,
        Spv::ImageSparseFetch => Spv::ImageFetch,
        Spv::ImageSparseGather => Spv::ImageGather,
        Spv::ImageSparseDrefGather => Spv::ImageDrefGather,
        Spv::ImageSparseRead => Spv::ImageRead,
        _ => return None,
    })
}

fn has_implicit_lod(op: Spv) -> bool {
    matches!(
        op,
        Spv::ImageSampleImplicitLod
            | Spv::ImageSampleDrefImplicitLod
            | Spv::ImageSampleProjImplicitLod
            | Spv::ImageSampleProjDrefImplicitLod
            | Spv::ImageQueryLod
    )
}

/// The type in which image instructions hold components of type `ty`.
fn texel_type(ty: Type) -> Result<Type> {
    match ty {
        Type::F16 | Type::F32 => Ok(Type::F32),
        Type::I8 | Type::I16 | Type::I32 => Ok(Type::I32),
        Type::I64 => Ok(Type::I64),
        _ => fail!("a texel cannot be made of {ty:?}"),
    }
}
