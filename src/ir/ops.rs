//! The table of operations. The builder's methods, the text form and the verifier's rules derive from it, and
//! [`super::evaluate`] gives the arithmetic ones their meaning.

use super::{Builder, Level, Levels, Type, Value, from_f64};

/// The types that an operand or a result may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeConstraint {
    /// Exactly this type.
    Is(Type),
    /// An integer type.
    Int,
    /// An integer type or `bool`.
    Bits,
    /// A floating-point type.
    Float,
    /// A pointer type.
    Ptr,
    /// Any type but `void`.
    Any,
    /// The type of the instruction's result.
    Same,
    /// The type of the first operand.
    First,
    /// Any number of further operands, of any type.
    Rest,
}

/// What an instruction's immediate holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Imm {
    /// Nothing: it is zero.
    None,
    /// The bits of a value of the result's type.
    Bits,
    /// A count or a size in bytes.
    Number,
    /// The index of the `block`, `loop` or `end` that the instruction refers to.
    Label,
    /// An index into the shader's variables.
    Variable,
    /// An index into the shader's functions.
    Function,
    /// A set (high half) and a binding (low half).
    Binding,
    /// A [`super::SystemValue`].
    SystemValue,
    /// A [`super::Slot`] and its [`super::Interpolation`].
    Slot,
    /// A component of a [`super::RayValue`].
    RayValue,
    /// A [`super::Service`], and the number of words that it works on.
    Service,
    /// A [`super::FenceOrder`].
    FenceOrder,
    /// An [`super::Access`].
    Access,
    /// An [`super::ImageAccess`].
    Image,
    /// A [`super::MatrixProduct`].
    MatrixProduct,
}

/// How freely an operation may be moved, merged and dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A function of its operands that [`super::evaluate`] computes. It runs on inactive lanes too.
    Arithmetic,
    /// Depends only on its operands (in any lane) and on what stays fixed during a workgroup. It runs on inactive
    /// lanes too.
    Pure,
    /// Reads memory.
    Reads,
    /// Depends on its position or on which lanes are active, so it cannot move. It can be dropped when unused.
    Pinned,
    /// Writes or orders memory.
    Writes,
    /// Control flow.
    Control,
}

/// One row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// The name in the text form.
    pub name: &'static str,
    /// The operands' types.
    pub operands: &'static [TypeConstraint],
    /// The result's type.
    pub result: TypeConstraint,
    /// The immediate's meaning.
    pub imm: Imm,
    /// The side effects.
    pub effect: Effect,
    /// Where the operation may appear.
    pub levels: Levels,
}

use TypeConstraint::{Any, Bits, First, Float, Int, Ptr, Rest, Same};
const VOID: TypeConstraint = TypeConstraint::Is(Type::Void);
const BOOL: TypeConstraint = TypeConstraint::Is(Type::Bool);
const I32: TypeConstraint = TypeConstraint::Is(Type::I32);
const I64: TypeConstraint = TypeConstraint::Is(Type::I64);
const F32: TypeConstraint = TypeConstraint::Is(Type::F32);
const RESOURCE: TypeConstraint = TypeConstraint::Is(Type::Resource);

const TRANSLATED: Levels = Level::Translated.only();
const LOWERED: Levels = Level::Lowered.only();
const WAVE: Levels = Level::Wave.only();
const BEFORE_WAVE: Levels = Level::Translated..=Level::Lowered;
const ALWAYS: Levels = Level::Translated..=Level::Wave;

// Declares `Op`, the table, and a `Builder` method for each arithmetic operation. In `same`, the operands and the
// result share one type. In `fixed`, the result's type is given here. In `convert`, the caller chooses it. `other` rows
// give the operands, the result, the immediate, the effect and the levels, and get no method.
macro_rules! operations {
    (
        same { $($(#[$sd:meta])* $so:ident $sn:ident($s0:ident $(, $sa:ident)*): $sk:expr;)* }
        fixed { $($(#[$fd:meta])* $fo:ident $fn:ident($($fa:ident: $fk:expr),*) -> $ft:ident;)* }
        convert { $($(#[$cd:meta])* $co:ident $cn:ident($($ca:ident: $ck:expr),*) -> $cr:expr;)* }
        other { $($(#[$od:meta])* $oo:ident $on:literal($($ok:expr),*) -> $or:expr, $oi:ident, $oe:ident, $ol:expr;)* }
    ) => {
        /// An operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Op {
            $($(#[$sd])* $so,)* $($(#[$fd])* $fo,)* $($(#[$cd])* $co,)* $($(#[$od])* $oo,)*
        }

        impl Op {
            /// Every operation, indexed by its discriminant.
            pub const ALL: &[Op] = &[$(Op::$so,)* $(Op::$fo,)* $(Op::$co,)* $(Op::$oo,)*];
        }

        static TABLE: [OpInfo; Op::ALL.len()] = [
            $(arithmetic(stringify!($sn), &[Same $(, { stringify!($sa); Same })*], $sk),)*
            $(arithmetic(stringify!($fn), &[$($fk),*], TypeConstraint::Is(Type::$ft)),)*
            $(arithmetic(stringify!($cn), &[$($ck),*], $cr),)*
            $(OpInfo {
                name: $on, operands: &[$($ok),*], result: $or, imm: Imm::$oi, effect: Effect::$oe, levels: $ol,
            },)*
        ];

        impl Builder {
            $($(#[$sd])* pub fn $sn(&mut self, $s0: Value $(, $sa: Value)*) -> Value {
                self.emit(Op::$so, self.ty($s0), &[$s0 $(, $sa)*], 0)
            })*
            $($(#[$fd])* pub fn $fn(&mut self $(, $fa: Value)*) -> Value {
                self.emit(Op::$fo, Type::$ft, &[$($fa),*], 0)
            })*
            $($(#[$cd])* pub fn $cn(&mut self, ty: Type $(, $ca: Value)*) -> Value {
                self.emit(Op::$co, ty, &[$($ca),*], 0)
            })*
        }
    };
}

const fn arithmetic(name: &'static str, operands: &'static [TypeConstraint], result: TypeConstraint) -> OpInfo {
    OpInfo { name, operands, result, imm: Imm::None, effect: Effect::Arithmetic, levels: ALWAYS }
}

operations! {
    same {
        /// Wrapping addition.
        Iadd iadd(a, b): Int;
        /// Wrapping subtraction.
        Isub isub(a, b): Int;
        /// The low half of the product.
        Imul imul(a, b): Int;
        /// The high half of the unsigned product.
        Umulhi umulhi(a, b): Int;
        /// The high half of the signed product.
        Smulhi smulhi(a, b): Int;
        /// Unsigned division. Dividing by zero gives all ones.
        Udiv udiv(a, b): Int;
        /// `a - udiv(a, b) * b`.
        Urem urem(a, b): Int;
        /// `udiv` of the magnitudes, negated when the signs differ.
        Sdiv sdiv(a, b): Int;
        /// `a - sdiv(a, b) * b`.
        Srem srem(a, b): Int;
        /// The signed minimum.
        Smin smin(a, b): Int;
        /// The signed maximum.
        Smax smax(a, b): Int;
        /// The unsigned minimum.
        Umin umin(a, b): Int;
        /// The unsigned maximum.
        Umax umax(a, b): Int;
        /// Bitwise and.
        And and(a, b): Bits;
        /// Bitwise or.
        Or or(a, b): Bits;
        /// Bitwise exclusive or.
        Xor xor(a, b): Bits;
        /// Bitwise complement.
        Not not(a): Bits;
        /// Left shift. Every shift takes its count modulo the width.
        Shl shl(a, count): Int;
        /// Logical right shift.
        Ushr ushr(a, count): Int;
        /// Arithmetic right shift.
        Sshr sshr(a, count): Int;
        /// The number of set bits.
        Popcount popcount(a): Int;
        /// The number of leading zeros; the width for zero.
        Clz clz(a): Int;
        /// The number of trailing zeros; the width for zero.
        Ctz ctz(a): Int;
        /// The bits in reverse order.
        BitReverse bit_reverse(a): Int;

        /// Addition. Float arithmetic rounds to nearest even and keeps denormals. It returns its first NaN operand,
        /// made quiet, and an invalid operation makes the negative quiet NaN. On Arm, every NaN that arithmetic or a
        /// conversion gives is the positive quiet one instead. Halves are computed as singles and then rounded.
        Fadd fadd(a, b): Float;
        /// Subtraction.
        Fsub fsub(a, b): Float;
        /// Multiplication.
        Fmul fmul(a, b): Float;
        /// Division.
        Fdiv fdiv(a, b): Float;
        /// The square root.
        Fsqrt fsqrt(a): Float;
        /// `a * b + c`, rounded once.
        Ffma ffma(a, b, c): Float;
        /// `a * b - c`, rounded once.
        Ffms ffms(a, b, c): Float;
        /// `c - a * b`, rounded once.
        Ffnma ffnma(a, b, c): Float;
        /// Flips the sign bit.
        Fneg fneg(a): Float;
        /// Clears the sign bit.
        Fabs fabs(a): Float;
        /// `a < b ? a : b`, so `b` when either is a NaN or both are zeros.
        Fmin fmin(a, b): Float;
        /// `a > b ? a : b`.
        Fmax fmax(a, b): Float;
        /// Rounds down.
        Floor floor(a): Float;
        /// Rounds up.
        Ceil ceil(a): Float;
        /// Rounds towards zero.
        Trunc trunc(a): Float;
        /// Rounds to the nearest integer, ties to even.
        RoundEven round_even(a): Float;
    }

    fixed {
        /// Integer equality.
        Ieq ieq(a: Int, b: First) -> Bool;
        /// Integer inequality.
        Ine ine(a: Int, b: First) -> Bool;
        /// Signed `<`.
        Slt slt(a: Int, b: First) -> Bool;
        /// Signed `<=`.
        Sle sle(a: Int, b: First) -> Bool;
        /// Unsigned `<`.
        Ult ult(a: Int, b: First) -> Bool;
        /// Unsigned `<=`.
        Ule ule(a: Int, b: First) -> Bool;
        /// Ordered `==`.
        Feq feq(a: Float, b: First) -> Bool;
        /// Unordered `!=`.
        Fne fne(a: Float, b: First) -> Bool;
        /// Ordered `<`.
        Flt flt(a: Float, b: First) -> Bool;
        /// Ordered `<=`.
        Fle fle(a: Float, b: First) -> Bool;
        /// The low 32 bits of a 64-bit value.
        Low low(a: Any) -> I32;
        /// The high 32 bits of a 64-bit value.
        High high(a: Any) -> I32;
        /// Two packed 16-bit multiplications, each keeping the low 16 bits of its product.
        MultiplyHalves multiply_halves(a: I32, b: I32) -> I32;
        /// Two packed unsigned 16-bit multiplications, each keeping the high 16 bits of its product.
        UmulhiHalves umulhi_halves(a: I32, b: I32) -> I32;
        /// Two packed signed 16-bit maxima.
        SmaxHalves smax_halves(a: I32, b: I32) -> I32;
        /// The dot product of two vectors of two signed 16-bit integers. The sum wraps.
        Sdot2 sdot2(a: I32, b: I32) -> I32;
        /// Two packed 16-bit shifts right by eight.
        HighBytes high_bytes(a: I32) -> I32;
        /// The dot product of two vectors of four signed bytes.
        Sdot4 sdot4(a: I32, b: I32) -> I32;
        /// The dot product of two vectors of four unsigned bytes.
        Udot4 udot4(a: I32, b: I32) -> I32;
        /// The dot product of four signed bytes and four unsigned bytes.
        Sudot4 sudot4(signed: I32, unsigned: I32) -> I32;
        /// Converts the half in the low 16 bits of `bits` to a single. The upper 16 bits must be zero.
        UnpackHalf unpack_half(bits: I32) -> F32;
        /// The bits of the nearest half, zero-extended.
        PackHalf pack_half(a: F32) -> I32;
    }

    convert {
        /// Zero-extends or truncates.
        Uconvert uconvert(a: Int) -> Int;
        /// Sign-extends or truncates.
        Sconvert sconvert(a: Int) -> Int;
        /// Changes a float's width, rounding once.
        Fconvert fconvert(a: Float) -> Float;
        /// The float nearest to a signed integer.
        StoF stof(a: Int) -> Float;
        /// The float nearest to an unsigned integer.
        UtoF utof(a: Int) -> Float;
        /// Truncates to a signed integer. NaN and values out of range give the minimum integer. A result under 32 bits
        /// is the 32-bit result, truncated.
        FtoS ftos(a: Float) -> Int;
        /// Truncates to an unsigned integer, saturating; NaN gives zero. A result under 32 bits is the 32-bit one,
        /// truncated.
        FtoU ftou(a: Float) -> Int;
        /// The same bits as another type of the same width.
        Bitcast bitcast(a: Any) -> Any;
        /// A 64-bit value from its halves.
        Pack pack(low: I32, high: I32) -> Any;
    }

    other {
        /// A constant. Unlike other values, it stays visible after its construct has ended.
        Const "const"() -> Any, Bits, Pure, ALWAYS;
        /// The second operand where the first is true, else the third.
        Select "select"(BOOL, Same, Same) -> Any, None, Arithmetic, ALWAYS;
        /// A value that the caller supplies.
        System "system"() -> I32, SystemValue, Pure, BEFORE_WAVE;
        /// What a removed instruction leaves behind.
        Nop "nop"() -> VOID, None, Pinned, ALWAYS;

        /// Opens a block. Lanes leave it only by branching, and those that branch to it reconverge at its `end`.
        Block "block"() -> VOID, Label, Control, ALWAYS;
        /// Opens a loop. The operands are the first values of the `phi`s that follow. Lanes leave it only by
        /// branching to an enclosing block.
        Loop "loop"(Rest) -> VOID, Label, Control, ALWAYS;
        /// Closes the innermost construct. After a block come its `phi`s.
        End "end"() -> VOID, Label, Control, ALWAYS;
        /// Where the first operand is true, leaves an enclosing block or repeats a loop; the other operands go to the
        /// target's `phi`s. A loop has at most one branch to it, unconditional and last in its body.
        Branch "br"(BOOL, Rest) -> VOID, Label, Control, ALWAYS;
        /// A value that branches supply. It directly follows a `loop`, a block's `end` or another `phi`.
        Phi "phi"() -> Any, None, Pinned, ALWAYS;
        /// A function's parameter. These are the function's first instructions.
        Param "param"() -> Any, None, Pinned, TRANSLATED;
        /// Calls a function. A `proj` follows for each value that it returns.
        Call "call"(Rest) -> VOID, Function, Writes, TRANSLATED;
        /// A projection: one result of an instruction that has several. It directly follows that instruction or another
        /// `proj`.
        Proj "proj"() -> Any, None, Pinned, ALWAYS;
        /// Ends a function, outside every construct. It is missing only where the end is unreachable.
        Return "return"(Rest) -> VOID, None, Control, ALWAYS;

        /// The descriptor at an array index of a binding.
        ResourceIndex "resource_index"(I32) -> RESOURCE, Binding, Pure, TRANSLATED;
        /// Advances a descriptor's array index by the second operand.
        ResourceReindex "resource_reindex"(RESOURCE, I32) -> RESOURCE, None, Pure, TRANSLATED;
        /// The start of a descriptor's buffer.
        LoadDescriptor "load_descriptor"(RESOURCE) -> Ptr, None, Pure, TRANSLATED;
        /// Starts the lifetime of a function variable, whose earlier contents are dead. The `declare`s that remain
        /// after `color_private_memory` also zero their variable.
        Declare "declare"() -> VOID, Variable, Writes, TRANSLATED;
        /// The start of a variable that has no descriptor.
        DerefVar "deref_var"() -> Ptr, Variable, Pure, TRANSLATED;
        /// A pointer advanced by the immediate's bytes, which are signed. Offsets wrap at 2^32, but a `global` pointer
        /// is a device address, and carries into its high half.
        DerefMember "deref_member"(Same) -> Ptr, Number, Pure, TRANSLATED;
        /// A pointer advanced by an index times a stride; see [`super::Inst::element`].
        DerefElement "deref_element"(Same, I32) -> Ptr, Number, Pure, TRANSLATED;
        /// The physical address of a variable; see [`super::AddressFormat`].
        AddressOf "address_of"() -> Int, Variable, Pure, TRANSLATED;
        /// An address plus an index times the immediate's bytes, like LLVM's `getelementptr`. Unlike an `iadd`, it
        /// keeps the address's provenance.
        Advance "advance"(Same, Same) -> Int, Number, Pure, TRANSLATED;
        /// Turns an address into a pointer, for an access of the immediate's bytes. Only a `deref_member` may come
        /// between it and the access.
        DerefAddress "deref_address"(Int) -> Ptr, Number, Pure, TRANSLATED;
        /// The bytes from a pointer to the end of its buffer; zero past the end.
        BytesLeft "bytes_left"(Ptr) -> I32, None, Pure, TRANSLATED;
        /// Reads through a pointer. Out of bounds, each 32-bit or narrower piece reads as zero.
        Load "load"(Ptr) -> Any, Access, Reads, TRANSLATED;
        /// Writes through a pointer. Out of bounds, each 32-bit or narrower piece is dropped. Where lanes write the
        /// same address, the highest lane wins.
        Store "store"(Ptr, Any) -> VOID, Access, Writes, TRANSLATED;
        /// Copies the immediate's bytes, which are whole words, to private memory from private or constant memory. The
        /// destination comes first. The two ranges are identical or disjoint.
        Copy "copy"(Ptr, Ptr) -> VOID, Number, Writes, TRANSLATED;
        /// Zeroes the immediate's bytes, which are whole words, of private memory.
        Clear "clear"(Ptr) -> VOID, Number, Writes, TRANSLATED;
        /// Combines memory with a 32 or 64-bit value, lowest lane first, and gives what was there. The last operand
        /// is the expected value of a compare-exchange, and zero otherwise. Out of bounds or misaligned, it gives
        /// zero and changes nothing.
        Atomic "atomic"(Ptr, Same, Same) -> Any, Access, Writes, TRANSLATED;
        /// Reads, writes, samples or queries an image. Its immediate says which operands and `proj`s it has.
        Image "image"(Rest) -> VOID, Image, Pinned, TRANSLATED;
        /// Checked mode: marks that the module is about to access memory through a pointer. The immediate has an
        /// [`super::AccessType`] (high half) and the size in bytes (low half).
        MarkAccess "mark_access"(Ptr) -> VOID, Number, Writes, TRANSLATED;
        /// Checked mode: the interpreter carries out the check of [`super::Checks::sites`] that the immediate indexes.
        Check "check"(Rest) -> VOID, Number, Writes, BEFORE_WAVE;

        /// The size of the buffer with a handle.
        BufferSize "buffer_size"(I32) -> I32, None, Pure, LOWERED;
        /// Where the buffer with a handle starts: the index of its allocation if the immediate is zero, and else its
        /// offset in that.
        BufferOrigin "buffer_origin"(I32) -> I32, Number, Pure, LOWERED;
        /// `load` at a handle and an offset. The handle is zero in modes that are not buffers.
        LoadAt "load_at"(I32, I32) -> Any, Access, Reads, LOWERED;
        /// `store` at a handle and an offset.
        StoreAt "store_at"(I32, I32, Any) -> VOID, Access, Writes, LOWERED;
        /// `atomic` at a handle and an offset.
        AtomicAt "atomic_at"(I32, I32, Same, Same) -> Any, Access, Writes, LOWERED;
        /// A memory barrier: no access to shared memory moves across it. The immediate says what other workgroups see.
        Fence "fence"() -> VOID, FenceOrder, Writes, ALWAYS;
        /// Makes earlier writes visible to other workgroups before any later read, which a `fence` does not.
        StoreLoadFence "store_load_fence"() -> VOID, None, Writes, ALWAYS;
        /// A control barrier for the workgroup, which is also a `fence`.
        Barrier "barrier"() -> VOID, None, Writes, BEFORE_WAVE;

        /// An `i32` or `f32` input of a graphics stage. A fragment's is taken at the pixel's centre or the shaded
        /// sample.
        Input "input"() -> Any, Slot, Pure, BEFORE_WAVE;
        /// A fragment's input at an offset from its pixel's centre.
        Interpolate "interpolate"(F32, F32) -> F32, Slot, Pure, BEFORE_WAVE;
        /// The offset from a pixel's centre to the operand's sample, along the immediate's axis.
        SampleOffset "sample_offset"(I32) -> F32, Number, Pure, BEFORE_WAVE;
        /// A word of the operand's sample of an attachment, at the fragment's pixel. The immediate is four times the
        /// attachment's number in the tile, plus the word. A sample out of range gives zero.
        AttachmentInput "attachment_input"(I32) -> I32, Number, Pure, LOWERED;
        /// Sets an `i32` or `f32` output. These lie just before an `emit_vertex`, or in the other stages outside every
        /// construct of the entry point, just before it returns.
        Output "output"(Any) -> VOID, Slot, Writes, BEFORE_WAVE;
        /// An `i32` or `f32` input of the patch or primitive, at (vertex, word). Out of range it is zero.
        VertexInput "vertex_input"(I32, I32) -> Any, None, Pure, BEFORE_WAVE;
        /// A word of the outputs that a patch's control invocations share. Out of range it is zero.
        ReadPatch "read_patch"(I32) -> Any, None, Reads, BEFORE_WAVE;
        /// Writes a word of those shared outputs, if it is in range.
        WritePatch "write_patch"(I32, Any) -> VOID, None, Writes, BEFORE_WAVE;
        /// A word of a mesh shader's outputs, at (element, word). The elements are vertices if the immediate is zero,
        /// and otherwise primitives. Out of range it is any of the outputs, or zero.
        ReadMesh "read_mesh"(I32, I32) -> Any, Number, Reads, BEFORE_WAVE;
        /// Writes a word of those outputs.
        WriteMesh "write_mesh"(I32, I32, Any) -> VOID, Number, Writes, BEFORE_WAVE;
        /// Sets how many vertices and primitives a mesh workgroup makes, or the size of the grid that a task workgroup
        /// launches. Only the first invocation's operands count.
        SetMeshCounts "set_mesh_counts"(I32, I32, I32) -> VOID, None, Writes, BEFORE_WAVE;
        /// Adds a vertex of the `output`s just before it to the immediate's stream, unless the shader has emitted as
        /// many as it declared.
        EmitVertex "emit_vertex"() -> VOID, Number, Writes, BEFORE_WAVE;
        /// Ends the strip of the immediate's stream.
        EndPrimitive "end_primitive"() -> VOID, Number, Writes, BEFORE_WAVE;
        /// Demotes the invocation to a helper: it keeps running, but changes no memory and yields no fragment.
        Demote "demote"() -> VOID, None, Writes, BEFORE_WAVE;
        /// Ends the invocation, which yields no fragment.
        Terminate "terminate"() -> VOID, None, Writes, BEFORE_WAVE;
        /// Whether the invocation is a helper at this point.
        IsHelper "is_helper"() -> BOOL, None, Pinned, BEFORE_WAVE;

        /// A system value of a ray tracing stage.
        RayValue "ray_value"() -> Any, RayValue, Pinned, TRANSLATED;
        /// Traces a ray, with a payload of the immediate's bytes. The other operands are a [`crate::abi::rays::Trace`].
        Trace "trace"(Ptr, Rest) -> VOID, Number, Writes, TRANSLATED;
        /// Runs the callable shader with a record index, passing callable data of the immediate's bytes.
        ExecuteCallable "execute_callable"(Ptr, I32) -> VOID, Number, Writes, TRANSLATED;
        /// Reports an intersection with a distance and a hit kind, and gives whether it was accepted.
        ReportIntersection "report_intersection"(F32, I32) -> BOOL, None, Writes, TRANSLATED;
        /// Drops the candidate hit, and ends the invocation.
        IgnoreIntersection "ignore_intersection"() -> VOID, None, Writes, TRANSLATED;
        /// Accepts the candidate hit, and ends the traversal and the invocation.
        TerminateRay "terminate_ray"() -> VOID, None, Writes, TRANSLATED;
        /// Calls a [`super::Service`] of the runtime on words of private memory. Out of bounds, it does nothing.
        Request "request"(Ptr) -> VOID, Service, Writes, TRANSLATED;
        /// `request` at a handle, which is zero, and an offset.
        RequestAt "request_at"(I32, I32) -> VOID, Service, Writes, LOWERED;

        /// A bit for each active lane of the subgroup in which the operand is true.
        Ballot "ballot"(BOOL) -> I32, None, Pinned, BEFORE_WAVE;
        /// The first operand in active lanes and the second, a constant, in the others. Shuffles read inactive lanes
        /// too, so their source must come from a `set_inactive`, through arithmetic and other shuffles alone.
        SetInactive "set_inactive"(Same, Same) -> Any, None, Pinned, BEFORE_WAVE;
        /// The first operand's value in the lane whose index is the second operand, modulo the subgroup size.
        Shuffle "shuffle"(Same, I32) -> Any, None, Pure, ALWAYS;
        /// The operand of the lane whose number is this lane's xor the immediate, which is below the subgroup size.
        ShuffleXor "shuffle_xor"(Same) -> Any, Number, Pure, ALWAYS;
        /// The first operand's value in the lane whose index is lower by the immediate. Where the subgroup has no such
        /// lane, the second operand, a constant.
        ShuffleUp "shuffle_up"(Same, Same) -> Any, Number, Pure, ALWAYS;
        /// A × B + C, for matrices that are spread over the subgroup. Its immediate says which operands and `proj`s it
        /// has. What inactive lanes hold of A and B counts as zero.
        MatrixMultiplyAdd "matrix_multiply_add"(Rest) -> VOID, MatrixProduct, Pinned, BEFORE_WAVE;

        /// Wave code: the lane's number in the wave, times the immediate.
        Lane "lane"() -> I32, Number, Pure, WAVE;
        /// Wave code: the vector whose lanes are the operands, which are constants.
        LaneTable "lane_table"(Rest) -> I32, None, Pure, WAVE;
        /// Wave code: the operand's first lane, as a scalar.
        FirstLane "first_lane"(I32) -> I32, None, Pure, WAVE;
        /// Wave code: saves a value across a barrier, in the immediate's slot. The first operand is the local
        /// invocation index of the wave's first lane.
        Save "save"(I32, Any) -> VOID, Number, Writes, WAVE;
        /// Wave code: loads what `save` stored.
        Restore "restore"(I32) -> Any, Number, Pinned, WAVE;
        /// Wave code: `save` of a value that is uniform across the workgroup.
        SaveUniform "save_uniform"(Any) -> VOID, Number, Writes, WAVE;
        /// Wave code: loads what `save_uniform` stored.
        RestoreUniform "restore_uniform"() -> Any, Number, Pinned, WAVE;
        /// Wave code: a uniform value copied to every lane.
        Splat "splat"(Same) -> Any, None, Pure, WAVE;
        /// Wave code: a mask as a uniform integer, with a bit for each lane of the wave.
        LaneBits "lane_bits"(BOOL) -> I32, None, Pure, WAVE;
        /// Wave code: whether the operand is true in any lane of the wave.
        AnyLane "any_lane"(BOOL) -> BOOL, None, Pure, WAVE;
        /// Wave code: returns from the shader if it was cancelled.
        Poll "poll"() -> VOID, None, Writes, WAVE;
        /// Wave code: calls the runtime to serve [`crate::abi::Header::request`].
        CallHost "call_host"() -> VOID, None, Writes, WAVE;
        /// Wave code: the host address of the frame, plus the immediate.
        FrameAddress "frame_address"() -> I64, Number, Pure, WAVE;
        /// Wave code: the host address of the shader's constant data.
        DataAddress "data_address"() -> I64, None, Pure, WAVE;
        /// Wave code: an unchecked load of read-only memory, at a host address plus an offset plus the immediate.
        LoadInvariant "load_invariant"(I64, I32) -> Any, Number, Pure, WAVE;
        /// Wave code: a bounds-checked strided load at (base, size, uniform offset). A `proj` follows for each
        /// consecutive component. A constant size of all ones means that the access is known to be in bounds.
        LoadLanes "load_lanes"(I64, I32, I32) -> VOID, Access, Reads, WAVE;
        /// Wave code: the store that matches `load_lanes`, for the lanes in a mask.
        StoreLanes "store_lanes"(I64, I32, I32, BOOL, Rest) -> VOID, Access, Writes, WAVE;
        /// Wave code: an unchecked load of a word at (base, offset) by every lane. A stride of four is a hint that the
        /// offsets are likely to be contiguous.
        Gather "gather"(I64, I32) -> Any, Access, Reads, WAVE;
        /// Wave code: an unchecked load of a *row* of two to four consecutive words by every lane, at a base plus the
        /// lane's offset. The offsets are in the frame, at the immediate. A `proj` follows for each word. The second
        /// operand, a constant, has a bit for each lane that prefetches in the direction from the first lane to the
        /// last.
        GatherRows "gather_rows"(I64, I32) -> VOID, Number, Pinned, WAVE;
        /// Wave code: an unchecked load of one to four consecutive words by every lane, at (base, uniform offset) plus
        /// the lane's entry in the third operand, a `lane_table`. A `proj` follows for each word.
        LoadPattern "load_pattern"(I64, I32, I32) -> VOID, Access, Pinned, WAVE;
        /// Wave code: an unchecked write of consecutive components by every lane, lowest first, at a base plus the
        /// lane's offset. The second operand, a constant, says where in the frame the offsets lie.
        ScatterRows "scatter_rows"(I64, I32, Rest) -> VOID, Access, Writes, WAVE;
        /// Wave code: each lane's word of a small read-only table, by (base, index), with no bounds check. The
        /// immediate is the table's length, 8 or 16, and indices are taken modulo that.
        TableLookup "table_lookup"(I64, I32) -> Any, Number, Pure, WAVE;
        /// Wave code: a single unchecked atomic add or compare-exchange at (base, offset), as the CPU provides it.
        ScalarAtomic "scalar_atomic"(I64, I32, Same, Same) -> Int, Access, Writes, WAVE;
    }
}

impl Op {
    /// The operation's row of the table.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &TABLE[self as usize]
    }

    /// Whether it gives its results as `proj`s.
    pub(crate) fn has_projs(self) -> bool {
        use Op::*;
        matches!(self, Call | Image | MatrixMultiplyAdd | LoadLanes | GatherRows | LoadPattern)
    }

    /// The bits of the identity element of a reduction operation.
    pub(crate) fn identity(self, ty: Type) -> u64 {
        match self {
            Self::Imul => 1,
            Self::Umin | Self::And => ty.mask(),
            Self::Smin => ty.mask() >> 1,
            Self::Smax => 1 << (ty.bits() - 1),
            Self::Fmul => from_f64(ty, 1.0),
            Self::Fmin => from_f64(ty, f64::INFINITY),
            Self::Fmax => from_f64(ty, f64::NEG_INFINITY),
            _ => 0,
        }
    }

    /// Whether swapping the two operands never changes the result. Floats do not qualify: the first NaN wins.
    pub(crate) fn is_commutative(self) -> bool {
        use Op::*;
        matches!(
            self,
            Iadd | Imul | Umulhi | Smulhi | Smin | Smax | Umin | Umax | And | Or | Xor | Ieq | Ine | Feq | Fne
        )
    }
}
