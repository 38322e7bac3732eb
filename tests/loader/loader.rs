//! End-to-end tests. The system's Vulkan loader opens the library that this build made, and results are compared with
//! values computed here. The shaders are in `shaders/tests`.

mod allocation;
mod arithmetic;
mod bad_input;
mod commands;
mod descriptors;
mod execution;
mod invocations;
mod library;
mod memory;
mod pipelines;
mod session;
mod settings;
mod shaders;
mod synchronization;
