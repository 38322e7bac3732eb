//! Every pass, in the order in which they run, from the front end's output to wave code.
//!
//! The list is split into several functions, at the points where the compiler must wait: for the descriptors that a
//! variant is made for, and for the state of a draw, from which [`crate::graphics`] generates a stage kernel.

use crate::abi::Layout;
use crate::image::specialization::KnownStates;
use crate::ir::Level::{Lowered, Translated, Wave};
use crate::ir::{Op, OptLevel, Shader, Stage};
use crate::limits::IMAGE_INSTRUCTIONS;
use crate::passes::guard_accesses::{Guards, has_texel_buffers};
use crate::passes::lower_images::has_images;
use crate::passes::*;
use crate::{LimitError, PassManager, rays, wave};

named_enum! {
    /// A pass. They are declared in the order of their first runs.
    Pass {
        /// Copies every callee into the entry point.
        InlineFunctions = "inline_functions",
        /// With descriptor heaps, turns bindings into the handles and pointers that they are mapped to.
        LowerHeapMappings = "lower_heap_mappings",
        /// In checked mode, turns each `mark_access` into a `check`.
        LowerChecks = "lower_checks",
        /// Turns copies into loops, or into other names for constant data.
        LowerCopies = "lower_copies",
        /// In a ray tracing stage, turns traces and calls into requests and barriers.
        LowerRayStage = "lower_ray_stage",
        /// Packs the variables of a whole patch or primitive into words.
        LowerArrayedIo = "lower_arrayed_io",
        /// Finds the memory behind each physical address.
        LowerAddresses = "lower_addresses",
        /// Turns variables that have only constant offsets into SSA values.
        LowerVarsToSsa = "lower_vars_to_ssa",
        /// Moves arrays that are filled with constants to read-only data.
        LowerConstantArrays = "lower_constant_arrays",
        /// Lets arrays that are never live together share memory.
        ColorPrivateMemory = "color_private_memory",
        /// Keeps the intermediate results of half arithmetic in singles.
        WidenHalfChains = "widen_half_chains",
        /// Makes fused multiply-adds.
        FuseFfma = "fuse_ffma",
        /// Drops the counters with which compilers for the web bound their loops.
        OptLoopBoundCounters = "opt_loop_bound_counters",
        /// Drops the stores that clear workgroup memory.
        OptWorkgroupZeroInit = "opt_workgroup_zero_init",
        /// Drops dead code.
        OptDce = "opt_dce",
        /// Unrolls constant loops.
        OptLoopUnroll = "opt_loop_unroll",
        /// Turns resources into handles.
        LowerDescriptors = "lower_descriptors",
        /// Lays out variables, and turns pointers into a handle and an offset.
        LowerPointers = "lower_pointers",
        /// Merges small or narrow workgroups, so that they fill a wave.
        PackWorkgroups = "pack_workgroups",
        /// Turns image instructions into arithmetic, loads and stores.
        LowerImages = "lower_images",
        /// While there is sparse or unpadded memory, guards the accesses that might reach it.
        GuardAccesses = "guard_accesses",
        /// Leaves only the types and operations that a back end has.
        Legalize = "legalize",
        /// Chooses the width of a wave, and turns the subgroup operations that cross waves into exchanges.
        LowerSubgroups = "lower_subgroups",
        /// Splits the code at barriers, into loops over the waves.
        SplitPhases = "split_phases",
        /// Unrolls loops in which each lane walks along its own words.
        ReadAhead = "read_ahead",
        /// Turns values into scalars and vectors, divergent branches into masks, and accesses into vector forms.
        Vectorize = "vectorize",
        /// Hoists what does not change out of its loop.
        OptLicm = "opt_licm",
        /// Moves loads down to their first use.
        OptSink = "opt_sink",
    }
}

impl PassManager<'_> {
    /// [`crate::lower`], with this manager's options and observer.
    pub fn lower(&mut self, translated: Shader, layout: &Layout) -> Result<Shader, LimitError> {
        let mut shader = self.prepare(translated, layout)?;
        if has_images(&shader) {
            self.specialize(&mut shader, None, Guards::default());
        }
        Ok(shader)
    }

    /// Lowers all but the image instructions of a translated shader.
    pub(crate) fn prepare(&mut self, mut shader: Shader, layout: &Layout) -> Result<Shader, LimitError> {
        let (s, opt_level) = (&mut shader, self.options.opt_level());
        self.levels = Translated..=Lowered;

        // These passes decide what undefined variables hold and which multiplies are fused, so no option affects them.
        let calls = self.try_run(Pass::InlineFunctions, s, inline_functions)?;
        check_work(s.entry())?;
        if let Some(mappings) = &layout.heap_mappings {
            self.run(Pass::LowerHeapMappings, s, |s| lower_heap_mappings(s, mappings));
        }
        self.run(Pass::LowerChecks, s, |s| lower_checks(s, layout));
        self.run(Pass::LowerCopies, s, lower_copies);
        if s.stage.is_ray_tracing() {
            self.try_run(Pass::LowerRayStage, s, rays::stage::lower_stage)?;
        }
        self.run(Pass::LowerArrayedIo, s, lower_arrayed_io);
        self.try_run(Pass::LowerAddresses, s, |s| lower_addresses(s, &calls))?;
        self.try_run(Pass::LowerVarsToSsa, s, |s| promote_within_limit(s, OptLevel::Fold))?;
        self.run(Pass::LowerConstantArrays, s, lower_constant_arrays);
        self.run(Pass::ColorPrivateMemory, s, color_private_memory);
        // OpenCL rounds every result.
        if s.stage != Stage::Kernel {
            self.run(Pass::WidenHalfChains, s, |s| s.set_entry(widen_half_chains(s.entry())));
        }
        self.run(Pass::FuseFfma, s, |s| s.set_entry(fuse_ffma(s.entry(), s.stage)));

        // From here on, no pass changes a result.
        if self.options.optimize {
            self.run(Pass::OptLoopBoundCounters, s, |s| s.set_entry(opt_loop_bound_counters(s.entry())));
            // Checked mode must see that the memory was initialised.
            if s.checks.is_none() {
                self.run(Pass::OptWorkgroupZeroInit, s, |s| opt_workgroup_zero_init(&mut s.functions[0]));
            }
            self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), opt_level)));
            let has_unrolled = self.run(Pass::OptLoopUnroll, s, |s| {
                opt_loop_unroll(s.entry(), &s.variables).map(|unrolled| s.set_entry(unrolled)).is_some()
            });
            if has_unrolled {
                // If promoting the arrays that unrolling freed would cost too much, they stay in memory.
                self.run(Pass::LowerVarsToSsa, s, |s| _ = promote_within_limit(s, opt_level));
            }
        }
        self.run(Pass::LowerDescriptors, s, |s| s.set_entry(lower_descriptors(s.entry(), layout, opt_level)));
        if !has_images(s) {
            self.levels = Lowered.only();
        }
        self.try_run(Pass::LowerPointers, s, |s| lower_pointers(s, opt_level))?;
        check_work(s.entry())?;
        IMAGE_INSTRUCTIONS.check(s.entry().find_all(Op::Image).count() as u64)?;
        Ok(shader)
    }

    /// Makes each workgroup of a prepared shader do the work of several.
    pub(crate) fn pack(&mut self, s: &mut Shader, packing: pack_workgroups::Packing) {
        self.levels = Translated..=Lowered;
        self.run(Pass::PackWorkgroups, s, |s| pack_workgroups(s, packing));
    }

    /// Lowers the image instructions of a prepared shader. Without `known`, they take the general path.
    pub(crate) fn specialize(&mut self, s: &mut Shader, known: Option<KnownStates>, guards: Guards) {
        self.levels = Lowered.only();
        let has_texel_buffers = guards.tails && has_texel_buffers(s.entry());
        self.run(Pass::LowerImages, s, |s| lower_images(s, known, guards));
        if guards != Guards::default() {
            self.run(Pass::GuardAccesses, s, |s| guard_accesses(s, guards, has_texel_buffers));
        }
        self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), OptLevel::Simplify)));
    }

    /// Lowers a generated shader, such as a stage kernel, which may have variables but nothing else of the translated
    /// level. `cleanup` is how hard the last pass simplifies.
    pub(crate) fn finish_kernel(&mut self, s: &mut Shader, cleanup: OptLevel) {
        if !s.variables.is_empty() {
            self.levels = Translated..=Lowered;
            self.run(Pass::LowerVarsToSsa, s, |s| {
                s.set_entry(lower_vars_to_ssa(s.entry(), &s.variables, OptLevel::Simplify))
            });
        }
        self.clean_up(s, cleanup);
        s.variables.clear();
    }

    /// Drops what a rewrite of a lowered shader has left dead.
    pub(crate) fn clean_up(&mut self, s: &mut Shader, cleanup: OptLevel) {
        self.levels = Lowered.only();
        self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), cleanup)));
    }

    /// [`crate::widen`], with this manager's options and observer.
    pub fn widen(&mut self, lowered: &Shader) -> wave::Wave {
        // The algebraic rules that undo `pack` and `splat` are not optional here.
        let (options, simplify) = (self.options, OptLevel::Simplify);
        let mut shader = lowered.clone();
        let s = &mut shader;

        self.levels = Lowered.only();
        self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), options.opt_level())));
        self.run(Pass::Legalize, s, |s| s.set_entry(legalize(s.entry(), options.target, simplify)));
        self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), simplify)));
        let width = self.run(Pass::LowerSubgroups, s, |s| wave::lower_subgroups(s, &options));

        self.levels = Lowered..=Wave;
        let mut plan = self.run(Pass::SplitPhases, s, |s| wave::split_phases(s, width));
        if options.optimize {
            self.run(Pass::ReadAhead, s, |s| plan.read_ahead(s));
        }

        // The vectoriser keeps masks and blended values in variables, as translated code would.
        self.levels = Translated..=Wave;
        self.run(Pass::Vectorize, s, |s| plan.vectorize(s));
        if !s.variables.is_empty() {
            self.run(Pass::LowerVarsToSsa, s, |s| s.set_entry(lower_vars_to_ssa(s.entry(), &s.variables, simplify)));
        }

        self.levels = Wave.only();
        self.run(Pass::OptDce, s, |s| s.set_entry(opt_dce(s.entry(), simplify)));
        s.variables.clear();
        if options.optimize {
            self.run(Pass::OptLicm, s, |s| s.set_entry(opt_licm(s.entry())));
            self.run(Pass::OptSink, s, |s| s.set_entry(wave::opt_sink(s.entry())));
        }
        plan.finish(shader, &options)
    }
}
