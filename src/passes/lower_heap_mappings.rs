//! Turns the bindings of a shader that uses descriptor heaps into the handles and pointers that its mappings describe.

use crate::abi::handle;
use crate::abi::heaps::{
    Heap, HeapIndex, HeapOffset, HeapUse, IndexBits, Location, Mapping, PLACEHOLDER_TABLE, PUSH_DATA_HANDLE, Source,
    WINDOW_TABLES, Window,
};
use crate::ir::{
    BindingName, Builder, Function, ImageOperand, Mode, Op, OptLevel, RayValue, Resource, ResourceKind, Rewriter,
    Shader, Stage, Type, Value, rewrite,
};

/// The elements of an array of input attachments whose handles are listed. Any further ones are read from memory.
const MAX_LISTED_ATTACHMENTS: u32 = 256;

struct HeapLowering<'a> {
    mappings: &'a [Mapping],
    stage: Stage,
    input_attachments: &'a [Resource],
    found: HeapUse,
}

/// One descriptor of a mapped binding.
#[derive(Clone, Copy)]
struct Element {
    name: BindingName,
    /// The index of its mapping.
    mapping: usize,
    /// Its number among the mapping's elements.
    number: Value,
}

pub(crate) fn lower_heap_mappings(shader: &mut Shader, mappings: &[Mapping]) {
    let (function, input_attachments) = (shader.entry(), &shader.input_attachments[..]);
    let mut lowering = HeapLowering { mappings, stage: shader.stage, input_attachments, found: HeapUse::default() };
    lowering.list_input_attachments(function);
    let lowered = rewrite(function, OptLevel::Fold, |rewriter, value| lowering.instruction(rewriter, value));
    shader.heaps = lowering.found;
    shader.set_entry(lowered);
}

/// The position of `item` in `items`, to which it is added if it is new.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> u32 {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    }) as u32
}

/// The distinct bindings that a function names.
fn names(function: &Function) -> Vec<BindingName> {
    let mut names = Vec::from_iter(function.find_all(Op::ResourceIndex).map(|value| function[value].imm));
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(BindingName::decode).collect()
}

impl HeapLowering<'_> {
    fn element(&self, b: &mut Builder, name: BindingName, index: Value) -> Option<Element> {
        let applies =
            |it: &Mapping| it.set == name.set && it.bindings.contains(&name.binding) && it.kinds.contains(&name.kind);
        let mapping = self.mappings.iter().position(applies)?;
        let number = b.with_constant(Op::Iadd, index, (name.binding - self.mappings[mapping].bindings.start).into());
        Some(Element { name, mapping, number })
    }

    /// The element that a resource of the old function is, unless it has no mapping or was chosen at run time.
    fn trace(&self, rewriter: &mut Rewriter, mut resource: Value) -> Option<Element> {
        let (function, mut index) = (rewriter.old, rewriter.b.i32(0));
        while let Some([first, distance]) = function.matches(resource, Op::ResourceReindex) {
            let distance = rewriter.get(distance);
            (resource, index) = (first, rewriter.b.iadd(index, distance));
        }
        let [first] = function.matches(resource, Op::ResourceIndex)?;
        let first = rewriter.get(first);
        let index = rewriter.b.iadd(first, index);
        self.element(&mut rewriter.b, BindingName::decode(function[resource].imm), index)
    }

    fn input_attachment(&self, name: BindingName) -> Option<&Resource> {
        let is_image = matches!(name.kind, ResourceKind::StorageImage | ResourceKind::ReadOnlyStorageImage);
        self.input_attachments.iter().find(|it| is_image && (it.set, it.binding) == (name.set, name.binding))
    }

    fn list_input_attachments(&mut self, function: &Function) {
        let b = &mut Builder::new(OptLevel::Fold, 0);
        for name in names(function) {
            let Some(&Resource { count, .. }) = self.input_attachment(name) else { continue };
            for index in 0..count.min(MAX_LISTED_ATTACHMENTS) {
                let index = b.i32(index);
                let handle = self.element(b, name, index).map(|element| self.handle(b, element, false));
                self.found.input_attachments.push(handle.and_then(|it| b.as_constant(it)).unwrap_or(0) as u32);
            }
            self.found.input_attachments.extend((count == 0 || count > MAX_LISTED_ATTACHMENTS).then_some(0));
        }
    }

    fn instruction(&mut self, rewriter: &mut Rewriter, value: Value) -> Option<Value> {
        let function = rewriter.old;
        let (inst, args) = (&function[value], function.args(value));
        match inst.op {
            Op::ResourceIndex | Op::ResourceReindex => match self.trace(rewriter, value) {
                Some(element) => Some(self.handle(&mut rewriter.b, element, false)),
                None => (inst.op == Op::ResourceIndex).then(|| rewriter.b.constant(Type::Resource, 0)),
            },
            // The value of an acceleration structure, which is its address.
            Op::Load if inst.access().mode == Mode::Descriptor => {
                let [resource] = function.matches(args[0], Op::LoadDescriptor)?;
                let Source::Address(location) = self.mappings[self.trace(rewriter, resource)?.mapping].source else {
                    return None;
                };
                let address = self.pointer(&mut rewriter.b, location, Type::Ptr(Mode::Uniform));
                Some(rewriter.b.load(inst.ty, address))
            }
            Op::LoadDescriptor => match self.trace(rewriter, args[0]) {
                Some(element) => self.buffer(&mut rewriter.b, element.mapping, inst.ty),
                None if function[args[0]].op == Op::Bitcast => None,
                None => Some(self.chosen_buffer(rewriter, args[0], inst.ty)),
            },
            Op::Image => {
                let &sampler = inst.image().group(args, ImageOperand::Sampler).first()?;
                let (element, mut args) = (self.trace(rewriter, sampler)?, rewriter.args(value));
                args[1] = self.handle(&mut rewriter.b, element, true);
                let results = rewriter.b.emit_with_projs(Op::Image, &inst.image().results(), &args, inst.imm);
                rewriter.set_all(function.projs(value), &results);
                Some(Value::default())
            }
            _ => None,
        }
    }

    /// The resource of an element or, if it is a combined image sampler and `wants_sampler`, that of its sampler.
    fn handle(&mut self, b: &mut Builder, element: Element, wants_sampler: bool) -> Value {
        let placeholder = |b: &mut Builder, index| b.constant(Type::Resource, handle(PLACEHOLDER_TABLE, index).into());
        let Source::Descriptor { mut offset, sampler_offset, embedded_sampler } = self.mappings[element.mapping].source
        else {
            return placeholder(b, element.mapping as u32);
        };
        let is_combined = element.name.kind == ResourceKind::CombinedImageSampler;
        if !is_combined {
            offset.index = offset.index.map(|index| HeapIndex { bits: IndexBits::All, ..index });
        }
        let is_sampler = element.name.kind == ResourceKind::Sampler || is_combined && wants_sampler;
        match embedded_sampler {
            Some(words) if is_sampler => placeholder(b, intern(&mut self.found.samplers, words)),
            _ if is_sampler => {
                self.in_heap(b, element, Heap::Sampler, if is_combined { sampler_offset } else { offset })
            }
            _ => self.in_heap(b, element, Heap::Resource, offset),
        }
    }

    fn in_heap(&mut self, b: &mut Builder, element: Element, heap: Heap, offset: HeapOffset) -> Value {
        let in_array = b.with_constant(Op::Imul, element.number, offset.array_stride.into());
        let (mut table, mut bytes) = (heap.table(), b.with_constant(Op::Iadd, in_array, offset.base.into()));
        if let Some(index) = offset.index {
            if let Some(window) = self.window(b, element, heap, index) {
                table = window;
            } else {
                let mut word = self.pointer(b, index.location, Type::Ptr(Mode::Uniform));
                if index.is_per_element {
                    word = b.emit(Op::DerefElement, b.ty(word), &[word, element.number], 4);
                }
                let (word, (shift, mask)) = (b.load(Type::I32, word), index.bits.shift_and_mask());
                bytes = b.expr([word, bytes], |[word, bytes]| ((word >> shift) & mask) * index.stride + bytes);
            }
        }
        b.heap_resource(table, heap, bytes)
    }

    /// The table of the window for the index of an input attachment, if it can have one.
    fn window(&mut self, b: &Builder, element: Element, heap: Heap, mut index: HeapIndex) -> Option<u32> {
        self.input_attachment(element.name)?;
        match &mut index.location {
            Location::Push(_) => {}
            Location::Indirect(_, offset) => {
                if std::mem::take(&mut index.is_per_element) {
                    *offset = offset.wrapping_add((b.as_constant(element.number)? as u32).wrapping_mul(4));
                }
            }
            _ => return None,
        }
        let (window, windows) = (Window { heap, index }, &mut self.found.windows);
        (windows.len() < WINDOW_TABLES.len() || windows.contains(&window))
            .then(|| WINDOW_TABLES.start + intern(windows, window))
    }

    /// The start of a mapping's buffer, unless a descriptor gives it.
    fn buffer(&self, b: &mut Builder, mapping: usize, ty: Type) -> Option<Value> {
        match self.mappings[mapping].source {
            Source::Descriptor { .. } => None,
            Source::Data(location) => Some(self.pointer(b, location, ty)),
            Source::Address(location) => Some(self.follow(b, location, ty)),
        }
    }

    /// The start of a buffer that a variable pointer has chosen, which may be one of those that have no descriptor.
    fn chosen_buffer(&self, rewriter: &mut Rewriter, resource: Value, ty: Type) -> Value {
        let (resource, function, b) = (rewriter.get(resource), rewriter.old, &mut rewriter.b);
        let (chosen, zero) = (b.bitcast(Type::I32, resource), b.i32(0));
        names(function).into_iter().fold(b.emit(Op::LoadDescriptor, ty, &[resource], 0), |others, name| {
            let Some(Element { mapping, .. }) = self.element(b, name, zero) else { return others };
            let Some(start) = self.buffer(b, mapping, ty) else { return others };
            let is_chosen = b.with_constant(Op::Ieq, chosen, handle(PLACEHOLDER_TABLE, mapping as u32).into());
            b.select(is_chosen, start, others)
        })
    }

    /// A pointer of type `ty` to the memory whose device address lies at a location.
    fn follow(&self, b: &mut Builder, location: Location, ty: Type) -> Value {
        let address = self.pointer(b, location, Type::Ptr(Mode::Uniform));
        let [offset, high] = [0, 4].map(|half| {
            let half = b.member(address, half);
            b.load(Type::I32, half)
        });
        let handle = b.allocation_handle(high);
        b.pack(ty, offset, handle)
    }

    /// A pointer of type `ty` to a location.
    fn pointer(&self, b: &mut Builder, location: Location, ty: Type) -> Value {
        let (start, offset) = match location {
            Location::Push(offset) => (b.constant(ty, u64::from(PUSH_DATA_HANDLE) << 32), offset),
            Location::Indirect(address, offset) => (self.follow(b, Location::Push(address), ty), offset),
            Location::Record(offset) if self.stage.is_ray_tracing() => {
                let which = RayValue::ShaderRecord;
                let record = b.emit(Op::RayValue, which.signature().0, &[], which.encode(0));
                (b.bitcast(ty, record), offset)
            }
            Location::Record(offset) => (b.constant(ty, 0), offset),
            Location::Heap(word, offset) => {
                let word = self.pointer(b, Location::Push(word), Type::Ptr(Mode::Uniform));
                let (start, heap) = (b.load(Type::I32, word), b.i32(Heap::Resource.data_handle()));
                (b.pack(ty, start, heap), offset)
            }
        };
        b.member(start, offset)
    }
}
