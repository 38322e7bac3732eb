//! The lowering and optimisation passes on the code of one invocation. [`crate::pass_list`] has their order.

mod color_private_memory;
mod compile_cost;
mod deref_analysis;
mod fuse_ffma;
pub(crate) mod inline_functions;
pub(crate) mod legalize;
mod lower_addresses;
mod lower_arrayed_io;
mod lower_checks;
mod lower_constant_arrays;
mod lower_copies;
mod lower_descriptors;
pub(crate) mod lower_images;
mod lower_pointers;
mod lower_vars_to_ssa;
pub(crate) mod opt_dce;
mod opt_licm;
mod opt_loop_bound_counters;
mod opt_loop_unroll;
mod opt_workgroup_zero_init;
pub(crate) mod pack_workgroups;
#[cfg(test)]
mod tests;
mod widen_half_chains;

pub(crate) use color_private_memory::color_private_memory;
pub(crate) use compile_cost::check_work;
pub(crate) use fuse_ffma::fuse_ffma;
pub(crate) use inline_functions::inline_functions;
pub(crate) use legalize::legalize;
pub(crate) use lower_addresses::lower_addresses;
pub(crate) use lower_arrayed_io::lower_arrayed_io;
pub(crate) use lower_checks::lower_checks;
pub(crate) use lower_constant_arrays::lower_constant_arrays;
pub(crate) use lower_copies::lower_copies;
pub(crate) use lower_descriptors::lower_descriptors;
pub(crate) use lower_images::lower_images;
pub(crate) use lower_pointers::{LARGE_ARRAY_BYTES, lower_pointers};
pub(crate) use lower_vars_to_ssa::lower_vars_to_ssa;
pub(crate) use lower_vars_to_ssa::promote_within_limit;
pub(crate) use opt_dce::opt_dce;
pub(crate) use opt_licm::opt_licm;
pub(crate) use opt_loop_bound_counters::opt_loop_bound_counters;
pub(crate) use opt_loop_unroll::opt_loop_unroll;
pub(crate) use opt_workgroup_zero_init::opt_workgroup_zero_init;
pub(crate) use pack_workgroups::pack_workgroups;
pub(crate) use widen_half_chains::widen_half_chains;
