//! Tests of the SPIR-V front end on its own. They need `spirv-as`, `spirv-opt` and `glslangValidator`.

mod arithmetic;
mod bad_input;
mod control_flow;
mod growth;
mod images;
mod interpreter;
mod memory;
mod modules;
mod primitives;
mod rays;
mod stages;
mod subgroups;
mod tools;
