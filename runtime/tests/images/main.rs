//! Image instructions, from GLSL to results, against values that are computed here. Every run also checks that the
//! general path, the variant, routines and the interpreter give the same bits.

mod compressed;
mod formats;
mod harness;
mod instructions;
mod model;
mod packing;
mod sampling;
mod transfers;
mod wild;
