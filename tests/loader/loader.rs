//! End-to-end tests. The system's Vulkan loader opens the library that this build made, and results are compared with
//! values computed here. The shaders are in `shaders/tests`.

mod allocation;
mod amplification;
mod arithmetic;
mod bad_input;
mod cache;
mod canvas;
mod commands;
mod compressed;
mod debugging;
mod derivatives;
mod descriptors;
mod draws;
mod everywhere;
mod execution;
mod feedback;
mod hangs;
mod image;
mod image_descriptors;
mod invocations;
mod library;
mod lifetimes;
mod memory;
mod passes;
mod pipelines;
mod presentation;
mod rasterization;
mod rays;
mod same_bits;
mod session;
mod settings;
mod shaders;
mod stages;
mod synchronization;
mod transfers;
mod x_server;
