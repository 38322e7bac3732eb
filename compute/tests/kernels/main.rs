//! OpenCL C from `shaders/kernels`, compiled for both address widths and run on every back end.

mod bad_input;
mod checked;
mod control_flow;
mod integers;
mod language;
mod maths;
mod mpfr;
mod running;
mod tools;
